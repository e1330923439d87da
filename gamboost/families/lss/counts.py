"""Counts whose dispersion, or whose share of zeros, has a predictor of its own."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import built_in
from gamboost.families.counts import (
    Poisson,
    nbinomial_row,
    nbinomial_size_score,
    nbinomial_zero,
)
from gamboost.families.distributions import Frozen, ZeroAltered, negative_binomial
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.lss.base import BuiltInLSS, by_column, mean_and_variance
from gamboost.families.lss.zeros import ZerosApart, log_odds_of_zero
from gamboost.families.nuisance import log_mean
from gamboost.families.rowwise import Rowwise
from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, exp, expit, log1p, softplus, where
from gamboost.jit.rows import Triple

_SPACING = 0.4  # of the nodes for the information on the size, which it gives to nine digits


class _Counts(BuiltInLSS):
    are_counts = True

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"counts": (y >= 0) & (y % 1 == 0)}

    def constant_loss(self, y: Array) -> Array:
        return Poisson().constant_loss(y)


_poisson_row = Poisson.row


@inlined
def _nbinomial_row(y: Real, f: Real, log_size: Real) -> Triple:
    size = exp(log_size)
    loss, score = nbinomial_row(y, f, size, log_size)
    of_size = size * digamma_gap(y, size) + nbinomial_size_score(y, exp(f), size)
    return loss - log_gamma_gap(y, size), score, of_size


@built_in
class NBinomialLSS(_Counts):
    """The negative binomial distribution, with the mean `mu` and the variance mu + mu²/`sigma`.

    >>> model = gb.gamboostLSS("SG5 ~ GST + DBH", forest_birds, gb.NBinomialLSS())
    >>> model.predict(forest_birds.head(3), type="response", parameter="mu").round(1).tolist()
    [1.8, 2.0, 1.9]
    """

    links: ClassVar = {"mu": "log", "sigma": "log"}
    searched = may_vanish = ("sigma",)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return log_mean(y, w), 0.0

    row = staticmethod(_nbinomial_row)

    def distribution(self, f: Array) -> Frozen:
        return negative_binomial(*np.exp(f.T))

    def fisher(self, y: Array, f: Array) -> Array:
        """For log s: s ∫ e⁻ˣ (−log(1 − qt) − qt)/t dx, with q = μ/(μ + s), t = 1 − e^(−x/s)."""
        mu, size = np.exp(f.T)
        q, integral = mu / (mu + size), np.zeros(len(mu))
        for x in np.exp(np.arange(-24, 3.7, _SPACING)):
            qt = -q * np.expm1(-x / size)
            ratio = np.where(qt > 1e-5, -np.log1p(-qt) / qt - 1, qt / 2 + qt**2 / 3)
            integral += _SPACING * x * np.exp(-x) * q * ratio
        return by_column(size * q, size * integral)


@inlined
def _inflated(y: Real, logit: Real, loss: Real) -> Triple:
    """From a count's loss to that with extra zeros, whose probability has this logit.

    Also returns the probability that y is no extra zero, and the negative gradient in the logit.
    """
    log_odds = where(y == 0, logit + loss, -np.inf)  # that it is one
    loss = where(y == 0, softplus(-logit) - softplus(-log_odds), softplus(logit) + loss)
    return loss, expit(-log_odds), expit(log_odds) - expit(logit)


class _ZeroInflated(_Counts):
    """The last parameter is the probability of an extra zero. The others are those of `counts`."""

    counts: ClassVar[Rowwise]

    def of_counts(self, f: Array) -> Array:
        raise NotImplementedError

    def fisher(self, y: Array, f: Array) -> Array:
        zeros, rest, logit = np.zeros(len(f)), self.of_counts(f), f[:, -1]
        loss = self.counts.loss(zeros, rest)
        of_zero, is_counted, _ = _inflated(zeros, logit, loss)
        zero, is_extra = np.exp(-of_zero), expit(logit + loss)
        lost = zero * is_counted * is_extra * self.counts.ngradient(zeros, rest).T ** 2
        own = expit(-logit) * self.counts.fisher(y, rest).T - lost
        return by_column(*np.atleast_2d(own), -zero * np.expm1(-of_zero) * is_extra**2)

    def distribution(self, f: Array) -> Frozen:
        counts = self.counts.distribution(self.of_counts(f))
        return ZeroAltered(counts, expit(-f[:, -1]) * counts.sf(np.zeros(1)))


def _by_size(f: Array) -> Array:
    """The predictors of `NBinomialLSS`, from those of the mean and of 1/size."""
    return f[:, :2] * [1, -1]


@built_in
class ZIPoLSS(_ZeroInflated):
    """Poisson counts with the mean `mu`, and extra zeros with the probability `sigma`.

    >>> model = gb.gamboostLSS("SG5 ~ GST + DBH", forest_birds, gb.ZIPoLSS())
    >>> model.predict(forest_birds.head(1), type="response").round(2).to_dict("records")
    [{'mu': 1.94, 'sigma': 0.06}]
    """

    links: ClassVar = {"mu": "log", "sigma": "logit"}
    may_vanish = ("sigma",)
    counts = Poisson()

    @staticmethod
    @inlined
    def row(y: Real, f: Real, logit: Real) -> Triple:
        loss, score = _poisson_row(y, f)
        loss, is_counted, of_logit = _inflated(y, logit, loss)
        return loss, is_counted * score, of_logit

    def of_counts(self, f: Array) -> Array:
        return f[:, 0]

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return log_mean(y, w), scipy.special.logit(0.1)


@built_in
class ZINBLSS(_ZeroInflated):
    """Negative binomial counts, and extra zeros with the probability `nu`.

    Without those, the mean is `mu` and the variance mu + `sigma` · mu².

    >>> gb.gamboostLSS("SG5 ~ GST + DBH", forest_birds, gb.ZINBLSS()).parameters
    ['mu', 'sigma', 'nu']
    """

    links: ClassVar = {"mu": "log", "sigma": "log", "nu": "logit"}
    may_vanish = ("sigma", "nu")
    counts = NBinomialLSS()
    of_counts = staticmethod(_by_size)

    @staticmethod
    @inlined
    def row(y: Real, f: Real, log_sigma: Real, logit: Real) -> tuple[Real, Real, Real, Real]:
        loss, score, of_size = _nbinomial_row(y, f, -log_sigma)
        loss, is_counted, of_logit = _inflated(y, logit, loss)
        return loss, is_counted * score, -is_counted * of_size, of_logit

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        (mean, variance), zeros = mean_and_variance(y, w), np.average(y == 0, weights=w)
        dispersion = max((variance - mean) / (mean**2 or 1), 0.1)
        return log_mean(y, w), np.log(dispersion), scipy.special.logit((zeros + 0.01) / 2)


@built_in
class HurdleLSS(ZerosApart, _Counts):
    """Zero with the probability `nu`, and otherwise a negative binomial count truncated at zero.

    Before truncation the mean is `mu`, and the variance mu + `sigma` · mu², as in `Hurdle`.
    An offset enters `mu` and, times a factor that is estimated at the start, the logit of `nu`.

    >>> model = gb.gamboostLSS("SG5 ~ GST + DBH", forest_birds, gb.HurdleLSS())
    >>> round(float(model.fitted("response", parameter="nu").mean()), 2)
    0.14
    """

    links: ClassVar = {"mu": "log", "sigma": "log", "nu": "logit"}
    searched = ("mu", "sigma")
    may_vanish = ("sigma",)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        return log_mean(y, w * (y > 0)), 0.0, log_odds_of_zero(y, w)

    @staticmethod
    @inlined
    def row(y: Real, f: Real, log_sigma: Real, logit: Real) -> tuple[Real, Real, Real, Real]:
        loss, score, of_size = _nbinomial_row(y, f, -log_sigma)
        odds, zero_score, zero_of_size = nbinomial_zero(f, exp(-log_sigma), -log_sigma)
        return (
            where(y > 0, softplus(logit) + loss - log1p(odds), softplus(-logit)),
            where(y > 0, score + odds * zero_score, 0.0),
            where(y > 0, -(of_size + odds * zero_of_size), 0.0),
            where(y > 0, -expit(logit), expit(-logit)),
        )

    def fisher(self, y: Array, f: Array) -> Array:
        odds, *of_zero = nbinomial_zero(f[:, 0], np.exp(-f[:, 1]), -f[:, 1])
        truncated = (1 + odds) * (
            NBinomialLSS().fisher(y, _by_size(f)).T - odds * np.square(of_zero)
        )
        return by_column(*(expit(-f[:, 2]) * truncated), expit(-f[:, 2]) * expit(f[:, 2]))

    def distribution(self, f: Array) -> Frozen:
        return ZeroAltered(NBinomialLSS().distribution(_by_size(f)), expit(-f[:, 2]))
