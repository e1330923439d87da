"""Which family suits a response, and which function fits a family."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from tables import simulated

import gamboost as gb
from gamboost.sklearn import GAMBoostClassifier, GAMBoostRegressor, GAMBoostRegressorCV


@pytest.mark.parametrize(
    ("family", "response", "suggested"),
    [
        (gb.GammaReg(), "I(time * yes)", "Tweedie"),
        (gb.BCTLSS(), "I(time * yes)", "ZAGALSS"),
        (gb.Tweedie(), "y", "GaussianLSS"),
        (gb.ZAGALSS(), "y", "StudentTLSS"),
        (gb.BetaLSS(), "time", "BCTLSS"),
        (gb.GammaLSS(), "count", "NBinomialLSS"),
        (gb.as_families(stats.poisson, mu="log"), "time", "GammaReg"),
        (gb.as_families(stats.gamma, scale="log", a="log"), "y", "Gaussian"),
    ],
    ids=str,
)
def test_the_error_names_a_family_that_takes_the_response(family, response, suggested):
    with pytest.raises(ValueError, match=rf"must be .* suits .*\b{suggested}\(\)"):
        gb.gamboost(f"{response} ~ x", simulated(), family)
    risk = gb.gamboost(f"{response} ~ x", simulated(), getattr(gb, suggested)(), mstop=5).risk()
    assert risk[-1] < risk[0]


def test_each_function_takes_either_kind_of_family():
    data, several, one = simulated(), gb.GaussianLSS(), gb.as_families(stats.poisson, mu="log")
    expected = gb.gamboostLSS("y ~ x", data, several).predict()
    for fit in gb.gamboost, gb.mboostLSS:
        assert fit("y ~ x", data, several).predict().equals(expected)
    assert_allclose(
        gb.glmboostLSS({"mu": "count ~ x"}, data, one).predict(),
        gb.glmboost("count ~ x", data, one).predict(),
    )


@pytest.mark.parametrize("kind", [GAMBoostRegressor, GAMBoostRegressorCV])
@pytest.mark.parametrize("family", [gb.ZAGALSS(), gb.Tweedie()], ids=str)
def test_an_estimator_predicts_the_mean_with_its_zeros(kind, family):
    random = np.random.default_rng(0)
    x = random.uniform(size=(3000, 1))
    chance = 0.2 + 0.6 * x[:, 0]
    y = random.binomial(1, chance) * random.gamma(5, 2, 3000)
    assert np.abs(kind(family=family).fit(x, y).predict(x) / (10 * chance) - 1).mean() < 0.08


def test_a_classifier_refuses_several_predictors():
    data = simulated()
    with pytest.raises(ValueError, match="has no classes"):
        GAMBoostClassifier(family=gb.BetaBinomialLSS()).fit(data[["x"]], data["yes"])


@pytest.mark.parametrize("zeros", ["rare claims", "frequent claims", "regardless"])
def test_the_mean_of_zero_adjusted_amounts_follows_an_exposure_once(zeros):
    random = np.random.default_rng(1)
    x, years = random.uniform(size=40_000), random.uniform(0.05, 1, 40_000)
    mean = (0.2 if zeros == "rare claims" else 3) * years * np.exp(x)
    y = random.gamma(2 * random.poisson(mean), 0.5)
    if zeros == "regardless":
        y = random.binomial(1, 0.5, len(x)) * random.gamma(2, mean)
    data = {"x": x, "years": years, "y": y}
    model = gb.gamboost("y ~ bols(x) + offset(log(years))", data, gb.ZAGALSS()).tune()
    found = model.distribution(data).mean()
    assert_allclose(found, model.distribution().mean())
    for rows in years < 0.3, years > 0.8:
        assert found[rows].mean() == pytest.approx(mean[rows].mean(), rel=0.1)
