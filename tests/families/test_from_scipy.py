"""`as_families`, on simulated data."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from tables import quiet, simulated

import gamboost as gb

BOTH = {"loc": "identity", "scale": "log"}
# The first parameter is linear in x, from the first of the constants.
CASES = [
    (gb.as_families(stats.gumbel_r, **BOTH), [1, -1]),
    (gb.as_families(stats.genextreme, **BOTH, c="identity"), [1, -1, 0.25]),
    (gb.as_families(stats.genextreme, c=-0.3, **BOTH), [1, -1]),
    (gb.as_families(stats.genpareto, scale="log", c="identity"), [1, -0.2]),
    (gb.as_families(stats.skewnorm, **BOTH, a="identity"), [1, 0, 3]),
    (gb.as_families(stats.t(4), **BOTH), [1, -1]),
    (gb.as_families(stats.exponnorm, **BOTH, K="log"), [1, -1, 1]),
    (gb.as_families("weibull_min", c="log", scale="log"), [5, 1]),
    (gb.as_families(stats.beta, a="log", b="log"), [1, 1]),
    (gb.as_families(stats.nbinom, p="logit", n="log"), [-1, 1]),
    (gb.as_families(stats.binom, n=7, p="probit"), [-1]),
    (gb.as_families(stats.rayleigh, scale="log"), [-8]),
]
cases = pytest.mark.parametrize(("family", "truth"), CASES, ids=[str(x) for x, _ in CASES])


def predictors(x, slope, constants):
    return np.squeeze(np.outer(x, np.eye(len(constants))[0] * slope) + constants)


def drawn(family, truth, size=600):
    x = np.random.default_rng(0).uniform(-1, 1, size)
    y = family.distribution(predictors(x, 0.8, truth)).rvs(random_state=1)
    return pd.DataFrame({"x": x, "y": y})


def log_density(found, y):
    return found.logpmf(y) if hasattr(found.dist, "logpmf") else found.logpdf(y)


@cases
def test_the_refit_is_the_maximum_of_scipys_likelihood(family, truth, tmp_path):
    data = drawn(family, truth)
    formulas = dict.fromkeys(family.links, "y ~ 1") | {next(iter(family.links)): "y ~ x"}
    model = gb.glmboostLSS(formulas, data, family, mstop=120, nu=0.5)

    def risk(b):
        found = family.distribution(predictors(data["x"], b[0], b[1:]))
        return -log_density(found, data["y"]).sum()

    best = optimize.minimize(risk, [0.8, *truth], method="Nelder-Mead", tol=1e-4)
    assert model.loglik() == pytest.approx(-best.fun, abs=0.01)
    first = model.parameters[0]
    band = model.contrast("x", 0.5, reference=-0.5, parameter=first, level=0.999).to_frame().iloc[0]
    assert band["lower"] < 0.8 < band["upper"] < band["lower"] + 0.7
    assert band["estimate"] == pytest.approx(best.x[0], abs=band["se"] / 4)
    assert stats.kstest(model.residuals("quantile", seed=2), "norm").pvalue > 0.01
    model[5].save(tmp_path / "model.gamboost")
    again = gb.load(tmp_path / "model.gamboost")
    assert again.family == family
    assert_allclose(again.distribution(data).ppf(0.9), model[5].distribution().ppf(0.9))


@cases
def test_the_information_is_the_variance_of_the_score(family, truth):
    """Where the support moves, a few rows beside its end make much of that variance."""
    count = 400 if "exponnorm" in repr(family) else 20_000  # whose quantiles are slow
    levels = (np.arange(count) + 0.5) / count
    f = predictors(np.zeros(len(levels)), 0, np.add(truth, 0.03))
    y = family.distribution(f[:1]).ppf(levels)
    variances = np.mean(family.ngradient(y, f) ** 2, axis=0)
    assert_allclose(
        family.fisher(y[:1], f[:1])[0], variances, rtol=0.15 if "'gen" in repr(family) else 0.03
    )


@pytest.mark.parametrize(
    ("own", "built_in", "response"),
    [
        (gb.as_families(stats.norm, **BOTH), gb.GaussianLSS(), "y"),
        (gb.as_families(stats.t, **BOTH, df="log"), gb.StudentTLSS(), "y"),
        (gb.as_families(stats.poisson, mu="log"), gb.Poisson(), "count"),
        (gb.as_families(stats.bernoulli, p="logit"), gb.Binomial(), "I(1 * yes)"),
    ],
    ids=str,
)
def test_it_takes_the_path_of_a_built_in_family(own, built_in, response):
    formula, data = f"{response} ~ x + v + g", simulated(300)
    expected = gb.gamboost(formula, data, built_in, descent="fisher")
    start = expected.offset
    start = dict(zip(own.links, start.values(), strict=True)) if isinstance(start, dict) else start
    found = gb.gamboost(formula, data, own, offset=start)
    assert_allclose(found.distribution().ppf(0.9), expected.distribution().ppf(0.9), atol=0.005)
    assert_allclose(found.risk(), expected.risk(), rtol=3e-4)
    assert_allclose(
        *(x.tune().predict(type="mean") for x in (found.update(offset=None), expected)),
        rtol=0.005,
        atol=0.005,
    )


def test_the_unit_and_origin_of_the_response_change_nothing():
    family, truth = CASES[1]
    data = drawn(family, truth)
    first, second = (
        gb.gamboostLSS(f"I({unit} * (y + {origin})) ~ x", data, family).distribution().ppf(0.9)
        / unit
        - origin
        for unit, origin in [(1, 0), (1e-5, 1000)]
    )
    assert_allclose(first, second, atol=1e-3)


@pytest.mark.parametrize("case", [1, 3])
def test_held_out_rows_beyond_the_support_do_not_stop_the_fit(case):
    family, truth = CASES[case]
    data = drawn(family, truth, 300)
    model = gb.gamboostLSS("y ~ x", data, family, method="noncyclic", nu=0.4, mstop=25)
    folds = gb.cv(model, "kfold", 4, seed=0)
    with quiet("end of the grid"):
        tuned = model.cvrisk(folds).model, model.tune(), model.tune(folds)
    for best in tuned:
        assert np.abs(best.predict().iloc[:, 0] - truth[0] - 0.8 * data["x"]).mean() < 0.15
        assert np.isfinite(best.loglik())
    beyond = data.assign(y=data["y"] + 100 * (data.index == 0))
    assert model.distribution(beyond).pdf(beyond["y"])[0] == 0
    rise = model.evaluate(beyond).scores["loss"] - model.evaluate(data).scores["loss"]
    assert 15 < rise * len(data) < 22


def test_an_exposure_belongs_to_the_first_parameter():
    family, truth = CASES[7]
    data = drawn(family, truth).assign(size=lambda d: np.exp(9 + d.index % 4))
    model = gb.gamboost("I(y * size) ~ bols(x) + offset(log(size))", data, family)
    assert_allclose(model.predict()["scale"], np.log(data["size"]) + 5 + 0.8 * data["x"], atol=0.1)


def test_a_users_own_distribution_is_given_again_to_load(tmp_path):
    class Peaked(stats.rv_continuous):
        def _pdf(self, x):
            return 1 / (np.pi * np.cosh(x))

    peaked, data = Peaked(name="norm"), simulated(1000)
    model = gb.gamboost("y ~ bols(x)", data, gb.as_families(peaked, **BOTH))
    known = model.update(family=gb.as_families(stats.hypsecant, **BOTH))
    assert_allclose(model.predict(), known.predict(), atol=1e-6)
    model.save(tmp_path / "model.gamboost")
    with pytest.raises(ValueError, match="objects="):
        gb.load(tmp_path / "model.gamboost")
    again = gb.load(tmp_path / "model.gamboost", objects={"rv": peaked})
    assert_allclose(again.distribution(data).pdf(1), known.distribution().pdf(1), atol=1e-6)


@pytest.mark.parametrize(
    ("distribution", "parameters", "message"),
    [
        ("describe", BOTH, "takes a distribution such as"),
        (stats.multivariate_normal, BOTH, "takes a distribution such as"),
        (stats.norm, {"mu": "identity"}, "got 'mu', but norm has the parameters 'loc', 'scale'"),
        (stats.t, BOTH, "Give 'df' a link, or a number"),
        (stats.norm, {"loc": 3}, "at least one a link"),
        (stats.norm, {"loc": "sqrt"}, "The link of loc"),
        (stats.norm, {"loc": "identity", "scale": -1}, "scale"),
        (stats.poisson, {"mu": "log", "loc": "identity"}, "cannot have a link"),
    ],
)
def test_bad_arguments(distribution, parameters, message):
    with pytest.raises(ValueError, match=message):
        gb.as_families(distribution, **parameters)


@pytest.mark.parametrize(
    ("family", "response", "message"),
    [
        (gb.as_families(stats.expon, **BOTH), "time", "ends abruptly, at a place that 'loc'"),
        (gb.as_families(stats.uniform, scale="log"), "time", "ends abruptly"),
        (gb.as_families(stats.binom, n="log", p="logit"), "count", "whole number"),
        (gb.as_families(stats.t, df=-1, **BOTH), "y", "No start was found"),
        (gb.as_families(stats.norm, **BOTH), "I(0 * y)", "is constant"),
    ],
    ids=str,
)
def test_what_gradients_cannot_fit_is_refused(family, response, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"{response} ~ x", simulated(), family)


@pytest.mark.parametrize("shape", [-0.3, 0.3])
def test_a_strong_signal_does_not_pin_the_support_to_the_rows(shape):
    random = np.random.default_rng(506)
    x, z = random.uniform(-1, 1, (2, 500))
    truth = 6 * np.sin(2 * x)
    y = stats.genextreme(shape, truth, np.exp(0.4 * z)).rvs(random_state=random)
    tuned = gb.gamboost("y ~ x + z", pd.DataFrame({"x": x, "z": z, "y": y}), CASES[1][0]).tune()
    for model in tuned, tuned.refit():
        assert np.abs(model.predict()["loc"] - truth).mean() < 0.2
