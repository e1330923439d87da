"""The models whose files are kept in saved/, and the user's code that some of them need."""

from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, simulated, squares

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressorCV


class Tweedie(gb.Family):
    def __init__(self, power=1.9):
        self.power = power

    def loss(self, y, f):
        p = self.power
        return y * np.exp((1 - p) * f) / (p - 1) + np.exp((2 - p) * f) / (2 - p)

    def ngradient(self, y, f):
        return (y - np.exp(f)) * np.exp((1 - self.power) * f)

    def response(self, f):
        return np.exp(f)


class Hinges(gb.extend.Columns):
    def __init__(self, x, knots):
        self.cuts = np.quantile(x, np.linspace(0, 1, knots + 2)[1:-1])

    def design(self, x):
        return np.column_stack([np.ones(len(x)), x, np.maximum(x[:, None] - self.cuts, 0)])

    def penalty(self):
        return np.diag([0, 0] + [1] * len(self.cuts))


@gb.extend.learner
def bhinges(x, knots=5, *, by=None, df=None):
    return Hinges.term(x, knots=int(knots), by=by, df=df)


def soften(x, by=1):
    return np.tanh(x / by)


CODE = {
    "own-family": {"family": Tweedie(1.2)},
    "own-function": {"objects": {"soften": soften}},
}


def table():
    return simulated().round(6).assign(day=pd.date_range("2020-01-01", periods=90), k=1)


def training_rows(name, data):
    """What `gb.load` needs to bring a model back to work."""
    if name.endswith("gaps"):
        return {"data": with_gaps(data)}
    if name == "matrix-column":
        return {"data": with_matrix(data)}
    if name == "matrix-of-counts":
        return {"data": (data[["x", "v"]], data["count"])}
    grid = {"x": data["x"][:10], "z": data["z"][:9], "y": data["y"]}
    arrays = {"weights": np.arange(90) % 3, "offset": data["z"]} if name == "arrays" else {}
    return {
        "data": {"matrix": (data[["x", "v"]], data["y"]), "grid": grid}.get(name, data)
    } | arrays


def with_gaps(data):
    return data.assign(x=data["x"].mask(data["h"]), g=data["g"].mask(data["z"] > 0.8))


def with_matrix(data):
    return dict(data.items(), m=data[["x", "z"]].to_numpy())


def predicted(name, model, data):
    if name == "matrix-column":
        return model.predict(with_matrix(data.head(3))).tolist()
    data = with_gaps(data) if name.endswith("gaps") else data
    return np.ravel(model.predict(data.head(3), offset=0.5 if name == "arrays" else None)).tolist()


def of_every_kind(data):
    models = {
        f"learner-{number}": gb.gamboost(f"y ~ {learner}", data, mstop=4, objects=OBJECTS)
        for number, learner in enumerate(LEARNERS)
    }
    for number, (family, response) in enumerate(FAMILIES):
        models[f"family-{number}"] = gb.gamboost(f"{response} ~ bols(x)", data, family, mstop=4)
    formula = "count ~ bbs(day) + bols(scale(x)) + bols(poly(v, 2)) + bbs(k) + offset(z)"
    recipe = "grade ~ bols(x) %O% bols(class)"
    grid = "y ~ bbs(x, knots = 2, df = 3) %O% bols(z, df = 2)"
    return models | {
        "expressions": gb.gamboost(
            formula, data, gb.Poisson(), mstop=20, weights="v", balance=True
        ),
        "recipe": gb.gamboost(recipe, data, gb.Multinomial(), mstop=4),
        "glmboost": gb.glmboost("y ~ x * g + o", data, mstop=20),
        "matrix": gb.glmboost(data[["x", "v"]], data["y"], mstop=4),
        "grid": gb.gamboost(grid, **training_rows("grid", data), mstop=4),
    }


def of_rarer_kinds(data):
    sums = """y ~ bols(x, z) %+% bbs(v, knots = 4, lambda = 2) %+% bols(h)
        + bols(o, df = 2) %+% brandom(g, df = 2)"""
    limits = {"cap": np.inf, "floor": -np.inf, "gap": np.nan, "ends": [-np.inf, 0.5, np.inf]}
    unbounded = """y ~ bols(pmin(x, cap)) + bols(pmax(v, floor)) + bols(cut(v, ends))
        + bols(ifelse(z > 2, gap, z))"""
    # A label rounds this number to 15 digits, which would move the first row across it.
    just_below = float(np.nextafter(data["x"][0], 0))
    texts = rf"""y ~ bols(I(x > {just_below!r})) + bols(ifelse(v > 0.5, "a\"\\b", "ä\n"))
        + bols(I(-(x - v)^-2 > -9)) + bols(I(o >= "x")) + bols(I(g %in% chosen))"""
    return {
        "sums": gb.gamboost(sums, data, mstop=8, nu=0.5),
        "own-family": gb.gamboost("count ~ x + g", data, mstop=8, **CODE["own-family"]),
        "own-function": gb.gamboost(
            "y ~ bbs(soften(x, by = 2)) + g", data, mstop=8, **CODE["own-function"]
        ),
        "not-finite": gb.gamboost(unbounded, data, mstop=60, nu=0.5, objects=limits),
        "texts": gb.gamboost(texts, data, mstop=60, nu=0.5, objects={"chosen": ["b", "d"]}),
        "arrays": gb.gamboost("y ~ x + g", **training_rows("arrays", data), mstop=8),
        "settings": gb.gamboost(
            "y ~ bmono(x, boundary.constraints = TRUE) + v", data, offset=1, df_method="trace"
        ),
    }


def since_format_2(data):
    several = {
        type(family).__name__: gb.gamboostLSS(
            f"{response} ~ bols(x)", data, family, mstop=4, method="noncyclic", descent="fisher"
        )
        for family, response in LSS_FAMILIES
    }
    counts = {"mu": "count ~ x + g + offset(z)", "sigma": "~ v"}
    return several | {
        "matrix-column": gb.gamboost("y ~ bols(m) + v", with_matrix(data), mstop=8),
        "gaps": gb.gamboost(
            "y ~ bstick(x) + btree(x, g) + z", with_gaps(data), mstop=20, missing="keep"
        ),
        "linear-gaps": gb.glmboost("y ~ x + g", with_gaps(data), mstop=20, missing="keep"),
        "own-learner": gb.gamboost("y ~ bhinges(x, df = 3) + g", data, mstop=8),
        "fisher": gb.gamboost("count ~ x + g", data, gb.Poisson(), mstop=9, descent="fisher"),
        "trees": gb.blackboost("y ~ x + g + o", data, mstop=8),
        "tree-by-class": gb.gamboost(
            "grade ~ btree(x, by = h) + v", data, gb.Multinomial(), mstop=8, offset=[0.1, -0.2]
        ),
        "glmboost-by-class": gb.glmboost("grade ~ x + g", data, gb.Multinomial(), mstop=8),
        "bases": gb.glmboost("y ~ bs(x, df = 4) + ns(v, df = 3) + FP(z)", data, mstop=20),
        "index": gb.gamboost("y ~ bbs(x, index = seq(90, 1)) + v", data, mstop=8),
        "episodes": gb.gamboost(
            "Surv(time / 2, time, event) ~ x + strata(h)", data, gb.CoxPH(), mstop=8
        ),
        "regions": gb.gamboost(gb.Formula("y", [gb.bmrf("g", bnd=squares(), df=2)]), data, mstop=4),
        "cyclic": gb.glmboostLSS(
            counts, data, gb.NBinomialLSS("MAD"), mstop={"mu": 6, "sigma": 3}, offset={"sigma": 1}
        ),
    }


def since_format_3(data):
    tuned = gb.gamboost("y ~ x + z + v + o", data, mstop=8).cvrisk(seed=1, grid=range(9)).model
    hurdle = "count ~ bols(x) + offset(z)"
    return {
        "deselected": tuned.deselect(0.1),
        "linear-deselected": gb.glmboost("y ~ x + z + g", data, mstop=8).deselect(0.1),
        "by-aic": gb.glmboost("y ~ x + v", data, mstop=8).aic().model,
        "exposed-zeros": gb.gamboostLSS(hurdle, data, gb.HurdleLSS(), mstop=4),
        "matrix-of-counts": gb.glmboost(data[["x", "v"]], data["count"], gb.Poisson(), mstop=30),
        "through-origin": gb.glmboost("y ~ x + v - 1", data, mstop=8),
        "as-in-mboost": gb.gamboost("yes ~ x", data, gb.Binomial(), mstop=4, reproduce="mboost"),
    }


def further(model):
    """Three iterations more, of each parameter if they have their own."""
    mstop = model.mstop
    return model[{k: m + 3 for k, m in mstop.items()} if isinstance(mstop, dict) else mstop + 3]


def with_corrected_expressions(data):
    """Later versions give these other values, or refuse them. The saved models keep their own."""
    terms = {
        "undefined": "bols(ifelse(log(x - 0.5) > -2, x, z)) + bols(!sqrt(v - 0.5) | h)",
        "in": "bols(ifelse(h %in% 1, x, z))",
        "cut": "bols(cut(x + 5400000, seq(5400000, 5400001, 0.25)))",
        "relevel": 'bols(relevel(g, ref = "B")) + bols(as.numeric(factor(h)))',
        "digits": "bols(factor(ifelse(h, 0.1 + 0.2, 0.3))) + bols(round(0.15 + 0 * x, 1), x)",
        "exposure": "bols(x) + offset(z + 3)",
    }
    return {name: gb.gamboost(f"y ~ {term}", data, mstop=9) for name, term in terms.items()}


def with_changed_conventions(data):
    """One for each default that format 3 corrects. The saved models keep mboost's."""
    fit, linear = partial(gb.gamboost, data=data, mstop=8), partial(gb.glmboost, data=data, mstop=8)
    several = partial(gb.gamboostLSS, data=data, mstop=8)
    tied, rare = "Surv(ceiling(time * 3) * 0.1 + x - x, event)", "I(count > 7)"
    return {
        "short-grid": fit("y ~ x + v"),
        "rare-events": fit(f"{rare} ~ bols(x)", family=gb.Binomial("glm"), weights="v"),
        "exposure": fit("count ~ bols(x) + offset(z)", family=gb.Poisson()),
        "several-predictors": several("I(100 * y) ~ bols(x)"),
        "median": fit("I(1000 * y) ~ x", family=gb.Laplace()),
        "quantile": fit("y ~ x", family=gb.QuantReg(0.9)),
        "monotone": fit("y ~ bmono(x)", nu=1),
        "sign": fit('y ~ bmono(x, constraint = "positive")'),
        "half-logit": fit("yes ~ x + g", family=gb.Binomial()),
        "offset-argument": fit("count ~ bols(x)", family=gb.Poisson(), offset="z"),
        "matrix-of-counts": gb.glmboost(data[["x", "v"]], data["count"], gb.Poisson(), mstop=30),
        "classes": fit("grade ~ bols(x) + btree(v)", family=gb.Multinomial()),
        "whole-weights": fit("y ~ x", weights="count"),
        "centring": linear("y ~ x + v", weights="count"),
        "threshold": fit("y ~ x", family=gb.Huber(), weights="count"),
        "ranks": fit("yes ~ x", family=gb.AUC(), weights="count"),
        "gehan": fit("Surv(time, event) ~ x", family=gb.Gehan(), weights="count"),
        "bare-factor": fit("y ~ o + x"),
        "by-factor": fit("y ~ bbs(x, by = h) + v + bbs(v, by = cut(z, 3))"),
        "penalised": fit("y ~ bols(x, df = 1) + bols(o, df = 2) + bols(g, df = 2)"),
        "no-intercept": fit("y ~ bols(g, intercept = FALSE)"),
        "product": fit("y ~ bbs(x, knots = 4) %X% bols(h) + bbs(z, v, knots = 2)"),
        "period": fit("y ~ bbs(round(6 * x), cyclic = TRUE, knots = 4)"),
        "ties": fit(f"{tied} ~ bols(x)", family=gb.CoxPH()),
        "nuisance-bound": fit("exp(x + z / 100) ~ bols(x)", family=gb.GammaReg(), nu=1),
        "cloglog": fit("yes ~ x", family=gb.Binomial(link="cloglog")),
        "two-classes": fit("yes ~ x"),
        "random": fit("y ~ brandom(o) + x"),
        "knots-on-rows": fit('y ~ bstick(x) + brad(z, v, knots = 9) + bbs(v, knots = "quantile")'),
        "deselected": fit("y ~ x + z + v + g", mstop=30).deselect(0.1),
        "hurdle": several("count ~ bols(x) + offset(z)", families=gb.HurdleLSS()),
        "constant-group": several(
            "I(y * (g != 'a')) ~ bols(g)", method="noncyclic", descent="fisher", mstop=600
        ),
    }


def tuned_and_mixed(data):
    return {
        "self-tuned": GAMBoostRegressorCV(random_state=0).fit(data[["x", "g"]], data["y"]).model_,
        "tuned": gb.gamboost("y ~ x + v + z + g", data).tune(),
        "mixed": gb.gamboost("y ~ x + (1 + x | o)", data, mstop=12),
        "mixed-linear": gb.glmboost("count ~ x + v + (1 | o/h)", data, gb.Poisson()).tune(),
    }


def of_more_distributions(data):
    families = {
        "quantiles": (gb.QuantReg([0.2, 0.5, 0.9]), "y"),
        "scipy-single": (gb.as_families("nbinom", n=3, p="logit"), "count"),
        "given-power": (gb.Tweedie(1.3), "I(time * event)"),
        "left-censored": (gb.GaussianLSS(), 'Surv(pmax(y, 0), y > 0, type = "left")'),
    }
    return {
        name: gb.gamboost(f"{response} ~ bols(x)", data, family, mstop=4)
        for name, (family, response) in families.items()
    }


def of_later_families(data):
    """Those of the shared lists that the folder format-3 lacks."""
    names = "family-27", "BetaBinomialLSS", "ZAGALSS", "BCTLSS", "FromSciPyLSS"
    models = of_every_kind(data) | since_format_2(data)
    return {name: models[name] for name in names}


def with_signals(data):
    uneven = "y ~ bsignal(x:v, hours, knots = 2) + bsignal(x:v, hours, by = h, cyclic = TRUE)"
    return {
        "signal-range": gb.gamboost(uneven, data, mstop=20, objects={"hours": [6, 2, 1]}),
        "signal-bound": gb.gamboost("y ~ bsignal(cbind(x, z, v, x * v)) + g", data, mstop=20),
        "signal-gaps": gb.gamboost("y ~ bsignal(x:v)", with_gaps(data), mstop=8, missing="keep"),
    }


def going_on(model, data):
    """What a model with its rows gives beside its path."""
    found = {
        "tuned": model.cvrisk(gb.cv(model, B=3, seed=1), n_jobs=1).risk[:, -1],
        "updated": model.update(nu=0.2).risk()[-1],
    }
    for type in "response", "class":
        with suppress(ValueError):
            found[type] = model.predict(data.assign(x=2 * data["x"] - 0.5).head(12), type)
    return {key: np.ravel(values).tolist() for key, values in found.items()}


SPELT = (
    "y ~ brandom(name, df = 2) + brandom(factor(dose), df = 2) + bols(v, by = dose > 0.3) + kind"
)


def with_spellings(data):
    """For saved/format-2-spellings, which holds the model `SPELT` and its fitted values."""
    dose = np.float32([0.1, 0.3, 2.7, 0.7, 1.1])[data["o"].cat.codes]
    names = [name.encode() for name in data["g"]]
    return data.assign(name=names, dose=dose, kind=pd.Categorical(dose[::-1]))
