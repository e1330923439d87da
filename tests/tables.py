"""Small tables for the tests, all simulated, with one term of every kind and every family."""

import warnings
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import pandas as pd

import gamboost as gb

G = pd.DataFrame({"g": list("abc") * 4, "y": [1.0, 5, 9] * 4})
D = pd.DataFrame(
    {
        "x": np.arange(1.0, 13),
        "z": [3.0, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8],
        "g": list("abc") * 4,
        "y": [2.0, 1, 4, 3, 7, 8, 6, 10, 9, 9, 12, 14],
    }
)
OBJECTS = {
    "neighbours": {"a": ["b"], "b": ["a", "c"], "c": ["b", "d"], "d": ["c"]},
    "K": np.array([[2.0, -1], [-1, 2]]),
}
# For frame/expressions/cases.txt
EXPRESSION_TABLE = pd.DataFrame(
    {
        "x": [-2.5, -1, 0, 0.15, 0.5, 1, 2.675, 8],
        "p": [0.001, 0.1, 0.25, 0.35, 0.5, 0.65, 0.9, 0.999],
        "k": [3, 1, 2, 2, 1000, 0, 1, 3],
        "big": [1e15 + 2, -3e9, 2147483647, 2147483648, 1e300, 123456789.125, 5400001, 1e-300],
        "north": 5400000.5 + np.array([0, 1, 3, 6, 8, 11, 15, 19]),
        "b": [True, False, True, True, False, False, True, False],
        "s": list("bacabcaa"),
        "n": ["10", "2", "2.5", "10", "1e3", "-1", "2", "7"],
        "g": pd.Categorical(list("zmaazmza"), ["z", "unused", "m", "a"]),
        "o": pd.Categorical.from_codes([0, 3, 2, 0, 3, 2, 0, 0], ["lo", "rare", "mid", "hi"], True),
        "d": pd.Timestamp("2020-02-27") + pd.to_timedelta([0, 1, 2, 3, 40, 400, -20000, 7], "D"),
    }
)
EXPRESSION_OBJECTS = {"v": [6, 3, 9], "l": {"a": 2, "b": [4, 5]}}
LEARNERS = [
    "bols(x)",
    "bols(x, z, g)",
    'bols(g, df = 2, contrasts.arg = "contr.sum")',
    "bols(o, df = 2)",
    "bols(o, df = 2, cyclic = TRUE)",
    "bols(x, by = h)",
    "brandom(g, df = 2)",
    "bbs(x, knots = 6)",
    "bbs(x, knots = 6, center = TRUE, df = 1)",
    "bbs(x, knots = 6, degree = 4, by = z)",
    'bbs(x, knots = 6, by = g, by_levels = "all")',
    "bbs(x, knots = 6, cyclic = TRUE)",
    "bspatial(x, z, knots = 3)",
    "bspatial(x, z, knots = 3, center = TRUE, df = 1, by = h)",
    "bmono(x, knots = 6)",
    "bmono(o, df = 2)",
    'bmono(x, knots = 6, type = "iterative", niter = 50)',
    'bmono(x, knots = 6, type = "cumulative", constraint = c("increasing", "concave"))',
    'bmono(x, z, knots = 2, df = 5, constraint = list("increasing", "none"))',
    "bdecomp(x)",
    "bdecomp(g)",
    "bdecomp(x, z, knots = 3)",
    "bmrf(g, bnd = neighbours, df = 2)",
    "buser(cbind(x, z), K, df = 1)",
    "bols(g, df = 2) %+% bbs(x, knots = 6)",
    "bols(g, df = 2) %X% bbs(x, knots = 4)",
    "brad(x, z, knots = 12)",
    "bspatial(x, z, knots = 3, df = c(2.5, 4))",
    "bdecomp(x, by = h)",
    "bmono(x, knots = 4) %X% bols(h)",
]
SURVIVAL = "Surv(time, event)"
FAMILIES = [
    (gb.Gaussian(), "y"),
    (gb.Laplace(), "y"),
    (gb.Huber(), "y"),
    (gb.Huber(d=1), "y"),
    (gb.QuantReg(0.8), "y"),
    (gb.ExpectReg(0.8), "y"),
    (gb.GammaReg(), "time"),
    (gb.RCG(), "share"),
    (gb.Poisson(), "count"),
    (gb.NBinomial(), "count"),
    (gb.Hurdle(), "I(count + 1)"),
    (gb.Binomial(), "yes"),
    *((gb.Binomial(link=link), "yes") for link in ("probit", "cloglog", "cauchit")),
    (gb.Binomial("glm"), "cbind(count, 3)"),
    (gb.Binomial("glm", "log"), "cbind(yes, 9)"),
    (gb.AdaExp(), "yes"),
    (gb.AUC(), "yes"),
    (gb.PropOdds(), "grade"),
    (gb.Multinomial(), "grade"),
    *((family(), SURVIVAL) for family in (gb.CoxPH, gb.Weibull, gb.Loglog, gb.Lognormal)),
    (gb.Gehan(), SURVIVAL),
    (gb.Cindex(0.5), SURVIVAL),
    (gb.Tweedie(), "I(time * event)"),
]
LSS_FAMILIES = [
    (gb.GaussianLSS(), "y"),
    (gb.StudentTLSS(), "y"),
    (gb.GammaLSS(), "time"),
    (gb.BetaLSS(), "share"),
    *((family(), "count") for family in (gb.NBinomialLSS, gb.ZIPoLSS, gb.ZINBLSS, gb.HurdleLSS)),
    *((family(), SURVIVAL) for family in (gb.LogNormalLSS, gb.LogLogLSS, gb.WeibullLSS)),
    (gb.BetaBinomialLSS(), "cbind(count, 3)"),
    (gb.ZAGALSS(), "I(time * event)"),
    (gb.BCTLSS(), "time"),
    (gb.as_families("gumbel_r", loc="identity", scale="log"), "y"),
]


def simulated(size=90, seed=0):
    return _small(size, seed).copy() if size <= 1000 else _simulated(size, seed)


def _simulated(size, seed):
    rng = np.random.default_rng(seed)
    x, z, v = rng.uniform(size=(3, size))
    g, o, h = (rng.permutation(size) % count for count in (4, 5, 2))
    f = 2 * np.sqrt(x) + 0.3 * (g == 1) + 0.15 * o + np.sin(5 * v) / 3 - 1.6
    return pd.DataFrame(
        {
            "x": x,
            "z": z,
            "v": v,
            "g": pd.Categorical.from_codes(g, list("abcd")),
            "o": pd.Categorical.from_codes(o, list("vwxyz"), ordered=True),
            "h": h == 1,
            "y": f + rng.normal(0, 0.5, size),
            "yes": f > rng.logistic(size=size) / 2,
            "count": rng.negative_binomial(3, 3 / (3 + np.exp(f + 0.7))),
            "share": 1 / (1 + np.exp(f + rng.normal(size=size))),
            "grade": pd.qcut(f + rng.logistic(size=size) / 2, 3, labels=["low", "mid", "high"]),
            "time": np.exp(f) * rng.weibull(2, size),
            "event": rng.uniform(size=size) < 0.75,
        }
    )


_small = lru_cache(_simulated)


def rendered(figure):
    """Laid out and drawn once, and coarsely. `savefig` would draw it twice."""
    figure.set_dpi(30)
    figure.canvas.draw()
    return figure


def squares(names="abcd", across=2):
    """A map of made-up regions, row by row."""
    import geopandas
    import shapely

    y, x = divmod(np.arange(len(names)), across)
    return geopandas.GeoDataFrame(geometry=shapely.box(x, y, x + 1, y + 1), index=list(names))


@contextmanager
def quiet(pattern=""):
    """For warnings that are expected, but are not what a test is about."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", f".*({pattern})", gb.GamboostWarning)
        yield
