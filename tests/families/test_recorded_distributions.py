"""Tweedie, BetaBinomialLSS, ZAGALSS and BCTLSS, against mgcv, gamlss.dist and SciPy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, optimize, special, stats

import gamboost as gb
from gamboost.families.base import RowContext
from gamboost.families.distributions import log_density
from gamboost.families.tweedie.distribution import CompoundPoisson

RECORDED = json.loads(Path(__file__).with_name("distributions.json").read_text())
POINTS = {name: pd.DataFrame(x).astype(float) for name, x in RECORDED["points"].items()}
LINKS = {"log": np.log, "logit": special.logit, "identity": np.asarray}


@pytest.fixture(scope="module")
def birds():
    birds = gb.datasets.load("forest_birds")
    return birds.assign(amount=birds["SG5"] * birds["AOT"], x=stats.zscore(birds["DBH"], ddof=1))


@pytest.mark.parametrize("family", [gb.BetaBinomialLSS(), gb.ZAGALSS(), gb.BCTLSS()], ids=str)
def test_the_distributions_are_those_of_gamlss(family):
    points = POINTS[type(family).__name__]
    f = np.column_stack([LINKS[link](points[name]) for name, link in family.links.items()])
    x = y = points["y"].to_numpy()
    if "bd" in points:
        y = np.c_[x, points["bd"] - x]
        family = family.with_row_context(RowContext(trials=points["bd"].to_numpy(int)))
    found = family.distribution(f)
    assert_allclose(-family.loss(y, f), points["log"], rtol=1e-9, atol=1e-8)
    assert_allclose(log_density(found, x), points["log"], atol=1e-8)
    assert_allclose(found.cdf(x), points["cdf"], atol=1e-10)
    assert_allclose(found.sf(x), 1 - points["cdf"], atol=1e-10)
    assert_allclose(found.ppf(np.array(0.9)), points["q90"], rtol=1e-7)
    w = np.ones(len(f))
    plain, compiled = (
        family.loss_on(y, w, x).at(tuple(f.T.copy()), family.nuisance) for x in (True, False)
    )
    assert_allclose(compiled.risk, plain.risk, rtol=1e-12)
    assert_allclose(compiled.scores(), plain.scores(), rtol=1e-9, atol=1e-9)


def test_tweedies_density_is_that_of_mgcv():
    for (dispersion, power), points in POINTS["Tweedie"].groupby(["phi", "p"]):
        family = gb.Tweedie(power).with_nuisance(np.array([dispersion]))
        y, f = points["y"].to_numpy(), np.log(points["mu"].to_numpy())
        assert_allclose(-family.loss(y, f), points["log"], rtol=1e-9)
        assert_allclose(family.distribution(f).logpdf(y), points["log"], rtol=1e-9)


@pytest.mark.parametrize(
    ("mu", "dispersion", "power"),
    [
        (2, 1.5, 1.5),
        (100, 1e-3, 1.3),
        (1e4, 3e3, 1.6),
        (3, 1, 1.02),
        (3, 0.5, 1.98),
        (500, 1, 1.01),
    ],
)
def test_tweedies_distribution_is_a_poisson_mixture_of_gammas(mu, dispersion, power):
    found = CompoundPoisson(np.array([mu], float), np.array([dispersion], float), power)
    rate = mu ** (2 - power) / dispersion / (2 - power)
    j = np.arange(1, 2 * rate + 500)
    parts = stats.gamma(j * (2 - power) / (power - 1), scale=mu / rate * (power - 1) / (2 - power))
    masses, levels = stats.poisson.pmf(j, rate), np.c_[[0.001, 0.3, 0.97, 0.999, 1 - 1e-10]]
    x = found.ppf(levels)
    assert_allclose(found.sf(x)[:, 0], parts.sf(x) @ masses, rtol=1e-8)
    assert_allclose(found.sf(x), np.minimum(1 - levels, -np.expm1(-rate)), rtol=1e-6)
    assert_allclose(
        found.logpdf(x[-3:] + 1)[:, 0], np.log(parts.pdf(x[-3:] + 1) @ masses), atol=1e-8
    )
    assert_allclose(found.cdf(np.c_[[-1, 0, np.inf]])[:, 0], [0, np.exp(-rate), 1])


@pytest.mark.parametrize(("case", "power"), [("Tweedie", None), ("given_power", 1.4)])
def test_a_long_tweedie_run_is_mgcvs_fit(birds, case, power):
    expected = RECORDED["fits"][case]
    model = gb.glmboost("amount ~ GST + DBH", birds, gb.Tweedie(power), mstop=500, nu=0.5)
    assert_allclose(model.coef(off2int=True), expected["mu"], rtol=1e-5)
    nuisance = [expected["dispersion"], expected["power"]][: 1 if power else 2]
    assert_allclose(model.nuisance(), nuisance, rtol=1e-5)
    assert model.loglik() == pytest.approx(expected["loglik"], abs=1e-5)


def test_an_exposure_divides_tweedies_dispersion():
    """A weight that only multiplied the loss would miss the share of zeros."""
    rng = np.random.default_rng(0)
    x, years = rng.uniform(size=(2, 4000))
    costs = rng.gamma(rng.poisson(years * np.exp(x / 2 - 1)), 5000 * np.exp(x / 2))
    policies = {"x": x, "years": years, "rate": costs / years}
    model = gb.glmboost("rate ~ x", policies, gb.Tweedie(), weights="years", mstop=300)
    assert model.nuisance()[1] == pytest.approx(1.5, abs=0.02)
    assert_allclose(model.distribution().pmf(0), np.exp(-years * np.exp(x / 2 - 1)), atol=0.03)
    assert_allclose(model.distribution(policies).pmf(0), model.distribution().pmf(0))
    assert model.loglik() == pytest.approx(model.distribution().logpdf(costs / years).sum())
    assert stats.kstest(model.residuals("quantile", seed=1), "norm").pvalue > 0.05
    assert_allclose(model.residuals("response"), costs / years - model.fitted("response"))

    def risk(values):
        family = model.family.with_nuisance(values * model.nuisance())
        return model.weights @ family.loss(model._problem.y, model.fitted().to_numpy())

    assert_allclose(optimize.fmin(risk, np.ones(2), xtol=1e-6, disp=False), 1, rtol=1e-4)


@pytest.mark.parametrize(("response", "other"), [("SG5", "Poisson"), ("exp(DBH / 10)", "GammaReg")])
def test_a_power_on_its_bound_names_the_family_beyond(birds, response, other):
    with pytest.warns(gb.GamboostWarning, match=f"Try {other}"):
        gb.gamboost(f"{response} ~ GST", birds, gb.Tweedie())


@pytest.mark.parametrize(
    ("power", "message"),
    [(1, "use Poisson"), (2.0, "use GammaReg"), (2.5, "power"), ("a", "power")],
)
def test_a_power_lies_between_1_and_2(power, message):
    with pytest.raises(ValueError, match=message):
        gb.Tweedie(power)


@pytest.mark.parametrize(
    ("family", "formulas"),
    [
        (gb.BetaBinomialLSS(), ["cbind(SG5, SG4) ~ x", "~ 1"]),
        (gb.ZAGALSS(), ["amount ~ x", "~ x", "~ x"]),
        (gb.BCTLSS(), ["lifeExp ~ x", "~ x", "~ 1", "~ 1"]),
    ],
    ids=str,
)
def test_a_long_run_and_the_maximum_of_gamlss(birds, family, formulas):
    world = gb.datasets.load("gapminder").query("year >= 1997")
    world = world.assign(x=stats.zscore(np.log(world["gdpPercap"]), ddof=1))
    data = world if family == gb.BCTLSS() else birds
    each = dict(zip(family.parameters, formulas, strict=True))
    model = gb.glmboostLSS(each, data, family, mstop=300, nu=0.5)
    expected = RECORDED["fits"][type(family).__name__]
    assert_allclose(pd.concat(model.coef(off2int=True)), expected["coef"], atol=1e-3)
    assert model.loglik() == pytest.approx(expected["loglik"], abs=1e-5)


@pytest.mark.parametrize(("nu", "tau"), [(-2.5, 4), (0.5, 12), (3, 2)])
def test_the_moments_of_the_box_cox_t(nu, tau):
    found = gb.BCTLSS().distribution(np.array([[1, -1.5, nu, np.log(tau)]]))
    mean, square = (
        integrate.quad(lambda y, k=k: y**k * np.exp(found.logpdf(np.array([y]))[0]), 0, np.inf)[0]
        for k in (1, 2)
    )
    assert_allclose([found.mean(), found.var()], [[mean], [square - mean**2]], rtol=1e-5)


def test_a_box_cox_t_near_the_log_t_has_no_mean():
    found = gb.BCTLSS().distribution(np.array([[1, -2, nu, 2] for nu in (-0.9, 0, 0.1)]))
    assert np.isposinf([found.mean(), found.var()]).all()


@pytest.mark.parametrize(("trials", "rtol"), [(2, 1e-9), (100, 1e-9), (3000, 0.3)])
@pytest.mark.parametrize("at", [(-2.0, -3.0), (1.0, 0.5)])
def test_the_beta_binomials_information(trials, rtol, at):
    family, hits = gb.BetaBinomialLSS(), np.arange(trials + 1.0)
    y, f = np.c_[hits, trials - hits], np.tile(at, (trials + 1, 1))
    variances = np.exp(-family.loss(y, f)) @ family.ngradient(y, f) ** 2
    assert_allclose(family.fisher(y[:1], f[:1])[0], variances, rtol=rtol)


def test_the_beta_binomial_is_read_as_shares_of_successes():
    rng = np.random.default_rng(0)
    x, trials = rng.uniform(-1, 1, 2000), rng.integers(1, 30, 2000)
    p = special.expit(x)
    hits = rng.binomial(trials, rng.beta(4 * p, 4 * (1 - p)))
    data = {"x": x, "hits": hits, "misses": trials - hits}
    model = gb.glmboostLSS("cbind(hits, misses) ~ x", data, gb.BetaBinomialLSS())
    assert_allclose(model.predict(type="mean"), p, atol=0.02)
    assert_allclose(model.distribution().mean(), trials * model.predict(type="mean"))
    assert model.residuals("pearson").std() == pytest.approx(1, abs=0.04)
    assert model.evaluate(data).scores["calibration_slope"] == pytest.approx(1, abs=0.06)
    band = model.predict({"x": [0.5]}, type="mean", bands=0.99).iloc[0]
    assert band["lower"] < special.expit(0.5) < band["upper"] < band["lower"] + 0.05
