"""The mathematics of the families with several parameters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats
from tables import LSS_FAMILIES, simulated

import gamboost as gb

families = pytest.mark.parametrize(("family", "response"), LSS_FAMILIES, ids=str)
T = np.linspace(-12, 12, 24001)
COUNTS = np.arange(2000.0), 1
# Points, and the weights that integrate over them.
OUTCOMES = {
    gb.GaussianLSS(): (np.sinh(T), 0.001 * np.cosh(T)),
    gb.StudentTLSS(): (np.sinh(T), 0.001 * np.cosh(T)),
    gb.GammaLSS(): (np.exp(2 * T), 0.002 * np.exp(2 * T)),
    gb.BetaLSS(): (special.expit(3 * T), 0.003 * stats.logistic.pdf(3 * T)),
    **{kind(): COUNTS for kind in (gb.NBinomialLSS, gb.ZIPoLSS, gb.ZINBLSS, gb.HurdleLSS)},
}


@families
def test_the_gradient_is_that_of_the_loss(family, response):
    y = gb.gamboostLSS(f"{response} ~ x", simulated(), family, mstop=0)._problem.y
    f = np.random.default_rng(0).normal(0, 0.7, (len(y), len(family.parameters)))
    steps = 1e-6 * np.eye(f.shape[1])
    slopes = [(family.loss(y, f - h) - family.loss(y, f + h)) / 2e-6 for h in steps]
    assert_allclose(family.ngradient(y, f), np.transpose(slopes), rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("family", OUTCOMES, ids=str)
@pytest.mark.parametrize("at", [(0.4, 0.9, 0.8), (-0.3, 1.3, 1.9)])
def test_the_information_is_the_variance_of_the_score(family, at):
    y, width = OUTCOMES[family]
    f = np.tile(at[: len(family.parameters)], (len(y), 1))
    mass = width * np.exp(-family.loss(y, f))
    assert mass.sum() == pytest.approx(1)
    assert_allclose(family.fisher(y[:1], f[:1])[0], mass @ family.ngradient(y, f) ** 2, rtol=1e-6)


@pytest.mark.parametrize("family", [gb.LogNormalLSS(), gb.LogLogLSS(), gb.WeibullLSS()], ids=str)
def test_under_censoring_the_information_is_right_on_average(family):
    law = {gb.LogNormalLSS: stats.norm, gb.LogLogLSS: stats.logistic, gb.WeibullLSS: stats.gumbel_l}
    times = 0.4 + 2 * law[type(family)].ppf((np.arange(10**5) + 0.5) / 10**5)
    y, f = np.c_[np.minimum(times, 1), times < 1], np.tile([0.4, np.log(2)], (10**5, 1))
    assert_allclose(family.fisher(y, f).mean(0), (family.ngradient(y, f) ** 2).mean(0), rtol=2e-3)


@pytest.mark.parametrize("log_size", [15, 30, 60])
def test_the_limits_are_the_simpler_laws(log_size):
    y = np.arange(9.0)
    f = np.tile([0.7, 0.2, log_size], (9, 1))
    assert_allclose(gb.StudentTLSS().loss(y, f), gb.GaussianLSS().loss(y, f[:, :2]), rtol=1e-4)
    assert_allclose(gb.NBinomialLSS().loss(y, f[:, ::2]), gb.Poisson().loss(y, 0.7), rtol=1e-5)
    assert np.abs(gb.NBinomialLSS().ngradient(y, f[:, ::2])[:, 1]).max() < 20 * np.exp(-log_size)


def test_a_hurdle_is_a_binary_model_and_a_truncated_one():
    y, f = np.arange(9.0), np.tile([0.7, -0.5, 0.3], (9, 1))
    zeros = gb.Binomial("glm").loss(np.where(y == 0, 1, -1), f[:, 2])
    positive = gb.Hurdle().with_nuisance(np.exp([-0.5])).loss(y, f[:, 0])
    assert_allclose(gb.HurdleLSS().loss(y, f), zeros + (y > 0) * positive)


@pytest.mark.parametrize(
    ("family", "response", "message"),
    [
        (gb.GaussianLSS(), "I(0 * y)", "is constant"),
        (gb.GammaLSS(), "count", "'count' must be positive for GammaLSS"),
        (gb.BetaLSS(), "time", "'time' must be strictly between 0 and 1"),
        (gb.NBinomialLSS(), "time", "'time' must be counts for NBinomialLSS"),
        (gb.ZIPoLSS(), "I(count - 1)", "must be counts for ZIPoLSS"),
        (gb.HurdleLSS(), "I(0 * count)", "is 0 in every row"),
        (gb.WeibullLSS(), "time", r"needs the response Surv\(time, event\)"),
        (gb.LogLogLSS(), "Surv(y, event)", "positive in its times"),
        (gb.StudentTLSS(), "g", "'g'"),
    ],
)
def test_a_response_outside_the_support_is_refused(family, response, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboostLSS(f"{response} ~ x", simulated(), family)
