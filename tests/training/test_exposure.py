"""`offset()` gets a constant beside it, and `offset=` does not. All data is simulated."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import PoissonRegressor
from tables import FAMILIES, quiet, simulated

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressorCV


def cases(size=500):
    rng = np.random.default_rng(1)
    x, noise = rng.normal(size=(2, size))
    population = 1e5 * rng.lognormal(0, 1, size)
    y = rng.poisson(population * 1e-4 * np.exp(0.5 * x))
    return pd.DataFrame({"x": x, "noise": noise, "population": population, "y": y})


def test_a_rate_model_reaches_the_glm():
    data = cases()
    glm = PoissonRegressor(alpha=0, tol=1e-12, solver="newton-cholesky")
    glm.fit(data[["x"]], data["y"] / data["population"], sample_weight=data["population"])
    model = gb.glmboost("y ~ x + offset(log(population))", data, gb.Poisson(), mstop=300)
    assert_allclose(model.coef(off2int=True), [glm.intercept_, *glm.coef_], rtol=1e-4)
    assert_allclose(model.predict(data, "response", offset=0), glm.predict(data[["x"]]), rtol=1e-3)
    assert_allclose(model.predict(data), model.fitted())
    assert_allclose(model.predict(data, offset=np.log(data["population"])), model.fitted())
    assert_allclose(model.predict(data, offset=model.offset), model.fitted())
    assert_allclose(model.offset + model.predict(which=model.terms).sum(axis=1), model.fitted())
    assert model.explain(data.iloc[0]).to_frame().sum().item() == pytest.approx(model.fitted()[0])


def test_noise_gets_no_credit_for_the_constant():
    model = gb.gamboost("y ~ noise + x + offset(log(population))", cases(), gb.Poisson())
    assert model.varimp("variable").to_frame().loc["noise", "share"] < 0.01


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
@settings(max_examples=3)
@given(st.floats(-25, 25), st.integers(0, 1000))
def test_the_unit_of_an_exposure_changes_nothing(family, response, shift, seed):
    data, results = simulated(seed=seed), []
    for known in data["z"] / 2, data["z"] / 2 + shift:
        table = data.assign(known=known)
        with quiet():
            model = gb.gamboost(f"{response} ~ x + g + offset(known)", table, family, mstop=6)
            risk = model.cvrisk(gb.cv(model, "kfold", 2, seed=1), grid=range(20), n_jobs=1).risk
        results.append([model.predict(table), model.risk(), risk])
    for first, second in zip(*results, strict=True):
        assert_allclose(first, second, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize(
    ("family", "response"),
    [
        (gb.Gaussian(), "y"),
        (gb.Laplace(), "y"),
        (gb.Poisson(), "count"),
        (gb.GammaReg(), "time"),
        (gb.Binomial(), "yes"),
        (gb.Binomial("glm", "cloglog"), "yes"),
        (gb.Multinomial(), "grade"),
    ],
    ids=str,
)
def test_the_constant_has_the_least_risk(family, response):
    data = simulated(91).assign(w=np.arange(91) % 3)

    def fit(**offset):
        return gb.gamboost(
            f"{response} ~ x + offset(z)", data, family, mstop=0, weights="w", **offset
        )

    constant, risk = fit().offset.sub(data["z"], axis=0).mean(), fit().risk()[0]
    assert fit(offset=constant).risk()[0] == pytest.approx(risk)
    assert risk <= min(fit(offset=constant + h).risk()[0] for h in (-0.003, 0.003)) + 1e-12


def test_each_fold_has_its_own_constant():
    data = cases()
    model = gb.gamboost("y ~ x + offset(log(population))", data, gb.Poisson(), mstop=0)
    folds = np.asarray(gb.cv(model, B=3, seed=1))
    rates = model.cvrisk(folds, fun=lambda m: m.predict(data.head(1), "response", offset=0)[0])
    assert_allclose(rates, (data["y"] @ folds) / (data["population"] @ folds))


def test_the_constant_is_saved(tmp_path):
    data = cases()
    model = gb.gamboost("y ~ x + offset(log(population))", data, gb.Poisson(), mstop=10)
    model.save(tmp_path / "rates")
    assert_allclose(gb.load(tmp_path / "rates").predict(data), model.fitted())
    assert_allclose(gb.load(tmp_path / "rates", data)[20].risk(), model[20].risk())


def test_a_start_without_a_constant_warns_far_from_the_best_one():
    data = cases()
    known = np.log(data["population"])
    with (
        quiet("mean prediction"),
        pytest.warns(gb.GamboostWarning, match=r"9.1\d above.*offset\(\)"),
    ):
        model = gb.gamboost("y ~ bols(x)", data, gb.Poisson(), offset=known, reproduce="mboost")
    assert_allclose(model.offset, known)
    gb.gamboost("y ~ bols(x)", data, gb.Poisson(), offset=known - 9, reproduce="mboost")
    with pytest.warns(gb.GamboostWarning, match=r"below.*offset\(\)"):
        gb.gamboost("I(x + 50) ~ noise", data, offset=0)


@pytest.mark.parametrize("exposure", ["population", "I(population / 6e4)"])
def test_an_exposure_without_its_logarithm_warns(exposure):
    with (
        quiet("mean prediction|collapsed"),
        pytest.warns(gb.GamboostWarning, match=r"log\(exposure"),
    ):
        gb.glmboost(f"y ~ x + offset({exposure})", cases(), gb.Poisson())


@pytest.mark.parametrize("unit", [1, 365])
def test_rates_with_their_exposures_as_weights_are_counts_with_an_offset(unit):
    rng = np.random.default_rng(0)
    x, exposure = rng.uniform(size=400), unit * rng.uniform(0.1, 1, 400)
    data = pd.DataFrame({"x": x, "w": exposure, "n": rng.poisson(exposure / unit * np.exp(x))})
    settings = {"family": gb.Poisson(), "descent": "fisher", "nu": 1, "mstop": 100}
    rates = gb.gamboost("I(n / w) ~ bols(x)", data, weights="w", **settings)
    counts = gb.gamboost("n ~ bols(x) + offset(log(w))", data, **settings)
    expected = counts.predict(data, offset=0, bands=0.9)
    assert_allclose(rates.predict(data, bands=0.9), expected, atol=1e-5)
    assert_allclose(rates.residuals("pearson"), counts.residuals("pearson"), atol=1e-5)
    found, right = (x.residuals("quantile", seed=1) for x in (rates, counts))
    assert_allclose(found, right, atol=1e-4)
    tuned = GAMBoostRegressorCV(family=gb.Poisson(), random_state=0)
    tuned.fit(data[["x"]], data["n"] / exposure, exposure)
    assert tuned.predict(data[["x"]]) @ exposure == pytest.approx(data["n"].sum(), rel=0.02)
    with pytest.warns(gb.GamboostWarning, match="should hold counts"):
        gb.gamboost("I(n / w) ~ bols(x)", data, weights="x", **settings)


def test_which_weights_are_exposures():
    rng = np.random.default_rng(0)
    x, days, quarters = (
        rng.uniform(size=300),
        rng.uniform(1, 50, 300),
        2.0 ** -rng.integers(3, size=300),
    )

    def mean_weight(y, weights):
        return gb.glmboost("y ~ x", {"x": x, "y": y}, gb.Poisson(), weights=weights).weights.mean()

    assert_allclose(mean_weight((rng.poisson(days) / days).round(3), days), days.mean())
    assert_allclose(mean_weight(rng.poisson(quarters) / quarters, quarters), quarters.mean())
    assert_allclose(mean_weight(rng.poisson(3, 300), quarters), 1)
    for unit in 1e-5, 1e6:
        with pytest.warns(gb.GamboostWarning, match="should hold counts"):
            assert_allclose(mean_weight(1 + x, unit * days), 1)
