"""Each loss against SciPy's log density, in NumPy and as a kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special, stats

import gamboost as gb

RNG = np.random.default_rng(0)
F = np.append(RNG.normal(0, 1.5, 200), [0.0, 1e-300])
W = np.arange(len(F)) % 7.0
COUNT, AMOUNT, SHARE = (
    RNG.poisson(3, len(F)) * 1.0,
    RNG.gamma(2, size=len(F)),
    RNG.beta(2, 3, len(F)),
)
SIGNS, TRIALS = np.resize([1.0, -1, -1], len(F)), np.column_stack([COUNT, COUNT[::-1]])
TIMES = np.column_stack([8 * np.log(AMOUNT), SIGNS > 0])
CLASSES = np.eye(3, dtype=bool)[np.arange(len(F)) % 3]


def censored(standard, sigma):
    def log_density(y, f):
        own = standard(f, sigma)
        return np.where(y[:, 1], own.logpdf(y[:, 0]), own.logsf(y[:, 0]))

    return log_density


def nbinom(f, size):
    return stats.nbinom(size, size / (size + np.exp(f)))


def trials(y, f):
    return stats.binom.logpmf(y[:, 0], y.sum(axis=1), special.expit(f))


def ratio_of_gammas(y, f, alpha=2.5, rho=0.6):
    t, scale = special.logit(y) + f, np.sqrt((1 - rho) / (2 * alpha))
    return stats.t.logpdf(np.sinh(t / 2), 2 * alpha, 0, scale) + np.log(
        np.cosh(t / 2) / (2 * y * (1 - y))
    )


def ordinal(y, f):
    return np.log(
        np.diff(stats.logistic.cdf(np.array([-1, 0.5]) - f[:, None]), prepend=0, append=1)[y]
    )


# The family, its nuisance, y, and the loss negated.
CASES = [
    (gb.Gaussian(), [], AMOUNT, lambda y, f: 2 * stats.norm.logpdf(y, f) + np.log(2 * np.pi)),
    (gb.Laplace(), [], COUNT, lambda y, f: stats.laplace.logpdf(y, f) + np.log(2)),
    (
        gb.QuantReg(0.8),
        [],
        COUNT,
        lambda y, f: stats.laplace_asymmetric.logpdf(y, 2, f, 2.5) - np.log(0.16),
    ),
    (gb.ExpectReg(0.8), [], AMOUNT, lambda y, f: -np.where(y > f, 0.8, 0.2) * (y - f) ** 2),
    (gb.Huber(0.7), [0.7], AMOUNT, lambda y, f: -special.huber(0.7, y - f)),
    (
        gb.GammaReg(),
        [3],
        AMOUNT,
        lambda y, f: stats.gamma.logpdf(y, 3, 0, np.exp(f) / 3) + np.log(y),
    ),
    (gb.RCG(), [2.5, 0.6], SHARE, ratio_of_gammas),
    (gb.Poisson(), [], COUNT, lambda y, f: stats.poisson.logpmf(y, np.exp(f))),
    (gb.NBinomial(), [2], COUNT, lambda y, f: nbinom(f, 2).logpmf(y)),
    (gb.Hurdle(), [2], COUNT + 1, lambda y, f: nbinom(f, 0.5).logpmf(y) - nbinom(f, 0.5).logsf(0)),
    (gb.Binomial(), [], SIGNS, lambda y, f: stats.logistic.logcdf(y * f)),
    (gb.Binomial("glm"), [], TRIALS, trials),
    (gb.Binomial(link="probit"), [], SIGNS, lambda y, f: stats.norm.logcdf(y * f)),
    (gb.Binomial(link="cauchit"), [], SIGNS, lambda y, f: stats.cauchy.logcdf(y * f)),
    (gb.AdaExp(), [], SIGNS, lambda y, f: -np.exp(-y * f)),
    (gb.PropOdds(), [-1, 0.5], CLASSES, ordinal),
    (gb.Weibull(), [3], TIMES, censored(stats.gumbel_l, 3)),
    (gb.Loglog(), [0.7], TIMES, censored(stats.logistic, 0.7)),
    (gb.Lognormal(), [0.7], TIMES, censored(stats.norm, 0.7)),  # whose z goes past ±9
]


@pytest.mark.parametrize(
    ("family", "nuisance", "y", "log_density"),
    CASES,
    ids=lambda x: str(x)[:20] if isinstance(x, gb.Family) else "",
)
@pytest.mark.parametrize("w", [W, W / 3], ids=["whole", "fractions"])
def test_both_forms_are_scipys(family, nuisance, y, log_density, w):
    family = family.with_nuisance(np.array(nuisance, float))
    assert_allclose(family.loss(y, F), -log_density(y, F), rtol=1e-11, atol=1e-13)
    with np.errstate(all="ignore"):
        plain, compiled = (
            bind(y, w + 1).at((F,), family.nuisance) for bind in (family.bind, family.bind_compiled)
        )
    assert compiled.is_compiled and not plain.is_compiled
    assert compiled.risk == pytest.approx(-(w + 1) @ log_density(y, F), rel=1e-12)
    assert_allclose(compiled.ngradient(), plain.ngradient(), rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("family", [gb.WeibullLSS(), gb.LogLogLSS(), gb.LogNormalLSS()], ids=str)
def test_a_fold_without_events_has_a_start(family):
    """The slope must vanish somewhere, as it does when NumPy's exp underflows."""
    y = TIMES * [1, 0]
    with np.errstate(all="ignore"):
        starts = family.starting_values(y, W, [None, None], None, True, False)
    assert np.isfinite(starts).all() and starts[0] > y[:, 0].max()


@pytest.mark.parametrize("link", ["probit", "cloglog", "cauchit", "log"])
def test_the_other_links_far_into_their_tails(link):
    f, (hits, misses) = np.linspace(-50, 50, 4001), np.random.default_rng(12).poisson(2, (2, 4001))
    p, q, slope = special.ndtr(f), special.ndtr(-f), stats.norm.pdf(f)
    if link == "cloglog":
        p, q, slope = -np.expm1(-np.exp(f)), np.exp(-np.exp(f)), np.exp(f - np.exp(f))
    if link == "cauchit":
        p, q, slope = stats.cauchy.cdf(f), stats.cauchy.sf(f), stats.cauchy.pdf(f)
    if link == "log":
        p, q, slope = np.minimum(np.exp(f), 1 - np.finfo(float).eps), -np.expm1(f), np.exp(f)
    p, q, slope = np.maximum([p, q, slope], np.finfo(float).eps)
    family, orders = gb.Binomial("glm", link), np.log(special.comb(hits + misses, hits)).sum()
    for bind in family.bind, family.bind_compiled:
        loss = bind(np.column_stack([hits, misses]) * 1.0, 1 + 0 * f).at((f,), family.nuisance)
        assert loss.risk == pytest.approx(
            -orders - hits @ np.log(p) - misses @ np.log(q), rel=1e-13
        )
        assert_allclose(loss.ngradient(), slope * (hits / p - misses / q), rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("share", [1, 0.5], ids=["products", "sums"])
@pytest.mark.parametrize("separated", [False, True])
def test_the_logit_far_into_its_tails(share, separated):
    f = np.append(np.linspace(-80, 80, 2001), [1e-300, -1e9, 1e9])
    y, w = np.resize([1.0, -1], len(f)), np.arange(len(f)) % 8.0 * share
    f, family = y * (abs(f) + 30) if separated else f, gb.Binomial()
    margins, loss = np.clip(-y * f, -72, 72), family.bind_compiled(y, w).at((f,), family.nuisance)
    assert (loss.kernel.__name__ == "_single_trials") == (share == 1)
    assert loss.risk == pytest.approx(w @ np.logaddexp(0, margins), rel=1e-14, abs=0)
    assert_allclose(loss.ngradient(), family.steepness * y * special.expit(margins), rtol=1e-13)


@pytest.mark.parametrize("spread", [0, 1, 30, 2000])
def test_the_softmax_loss(spread):
    rng, family = np.random.default_rng(13), gb.Multinomial()
    f, w = spread * rng.normal(size=(3, 99)), rng.uniform(size=99)
    hits = np.eye(4).take(rng.integers(0, 4, 99), axis=1)
    logs = special.log_softmax(np.vstack([f, 0 * w]), axis=0)
    loss = family.bind_compiled(hits.T, w).at((f.ravel(),), family.nuisance)
    assert loss.risk == pytest.approx(-np.sum(w * hits * logs), rel=1e-13)
    assert_allclose(loss.ngradient(), (hits - np.exp(logs))[:3].ravel(), atol=1e-14)


@pytest.mark.parametrize("size", [1, 2, 99, 1000])
@pytest.mark.parametrize("guess", [0, 0.5, 0.67, 40])
@pytest.mark.parametrize("digits", [0, 9])
def test_hubers_loss_finds_the_median(size, guess, digits):
    y, w = np.random.default_rng(size).normal(size=size).round(digits), np.linspace(1, 2, size)
    loss = gb.Huber().bind_compiled(y, w).at((0 * y,), np.array([guess])).with_best_nuisance()
    assert loss.risk == pytest.approx(w @ special.huber(np.median(abs(y)), y), rel=1e-13)
    assert_allclose(loss.ngradient(), np.clip(y, -guess, guess))


@pytest.mark.parametrize("shape", [0.02, 0.3, 1, 15, 17, 400, 1e5])
def test_the_gamma_loss_finds_the_shape(shape):
    rng, family = np.random.default_rng(3), gb.GammaReg((0, 1000))
    f, w = rng.normal(size=500), rng.uniform(size=500)
    ratio = rng.gamma(shape, 1 / shape, 500)
    y, excess = ratio * np.exp(f), np.average(ratio - 1 - np.log(ratio), weights=w)
    best = optimize.brentq(lambda a: np.log(a) - special.digamma(a) - excess, 1e-3, 1e7, xtol=1e-15)
    a = min(best, 1000)
    for bind in family.bind, family.bind_compiled:
        loss = bind(y, w).at((f,), np.array([2.0])).with_best_nuisance()
        each = special.gammaln(a) + a * (ratio - np.log(a * ratio))
        assert loss.risk == pytest.approx(w @ each, rel=1e-10)
        assert_allclose(loss.ngradient(), a * (ratio - 1), rtol=1e-10, atol=1e-11)


@pytest.mark.parametrize(
    "case",
    [x for x in CASES if isinstance(x[0], gb.NBinomial) or x[0].is_censored],
    ids=lambda x: str(x[0]),
)
def test_the_derivatives_in_sigma_are_those_of_the_risk(case):
    family, (sigma,), y, _ = case
    for bind in family.bind, family.bind_compiled:
        low, middle, high = (bind(y, W).at((F,), sigma * np.exp([h])) for h in (-1e-3, 0, 1e-3))
        slope, curvature = family.sigma_derivatives(middle, sigma)
        assert slope == pytest.approx((high.risk - low.risk) / 2e-3, rel=1e-5)
        assert curvature == pytest.approx((high.risk - 2 * middle.risk + low.risk) / 1e-6, rel=1e-5)
