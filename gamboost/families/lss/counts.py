"""Counts whose dispersion, or whose share of zeros, has a predictor of its own."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Encoded, built_in
from gamboost.families.counts import (
    Poisson,
    nbinomial_loss,
    nbinomial_score,
    nbinomial_size_score,
    odds_of_zero,
    size_score_of_zero,
)
from gamboost.families.distributions import Frozen, ZeroAltered, negative_binomial
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.lss.base import BuiltInLSS, by_column, mean_and_variance
from gamboost.families.nuisance import log_mean
from gamboost.families.responses import require_positive_counts
from gamboost.frame.columns import Column
from gamboost.linalg.minimise import minimise

_SPACING = 0.4  # of the nodes for the information on the size, which it gives to nine digits


class _Counts(BuiltInLSS):
    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        require_positive_counts(y, name)
        return y, levels

    def requirements(self, y: Array) -> Mapping[str, Array]:
        return {"counts": (y >= 0) & (y % 1 == 0)}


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

    def loss(self, y: Array, f: Array) -> Array:
        size = np.exp(f[:, 1])
        constant = scipy.special.gammaln(y + 1) - log_gamma_gap(y, size)
        return constant + nbinomial_loss(y, f[:, 0], size, f[:, 1])

    def ngradient(self, y: Array, f: Array) -> Array:
        mu, size = np.exp(f.T)
        of_size = size * digamma_gap(y, size) + nbinomial_size_score(y, mu, size)
        return by_column(nbinomial_score(y, f[:, 0], size, f[:, 1]), of_size)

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


class _PoissonCounts:
    """The count part of a mixture. Here and below, f lacks the column of the zeros."""

    def loss(self, y: Array, f: Array) -> Array:
        return Poisson().loss(y, f[:, 0])

    def ngradient(self, y: Array, f: Array) -> Array:
        return Poisson().ngradient(y[:, None], f)

    def fisher(self, y: Array, f: Array) -> Array:
        return Poisson().fisher(y, f)

    def distribution(self, f: Array) -> Frozen:
        return Poisson().distribution(f[:, 0])


class _DispersedCounts:
    """The negative binomial distribution in terms of 1/size."""

    _by_size, _signs = NBinomialLSS(), np.array([1, -1])

    def loss(self, y: Array, f: Array) -> Array:
        return self._by_size.loss(y, f * self._signs)

    def ngradient(self, y: Array, f: Array) -> Array:
        return self._by_size.ngradient(y, f * self._signs) * self._signs

    def fisher(self, y: Array, f: Array) -> Array:
        return self._by_size.fisher(y, f * self._signs)

    def distribution(self, f: Array) -> Frozen:
        return self._by_size.distribution(f * self._signs)


class _ZeroInflated(_Counts):
    """The last parameter is the probability π of an extra zero."""

    counts: ClassVar[_PoissonCounts | _DispersedCounts]

    def _parts(self, y: Array, f: Array) -> tuple[Array, Array]:
        """The logarithms of P(y as a count) and of P(y as an extra zero)."""
        counted = scipy.special.log_expit(-f[:, -1]) - self.counts.loss(y, f[:, :-1])
        return counted, np.where(y == 0, scipy.special.log_expit(f[:, -1]), -np.inf)

    def loss(self, y: Array, f: Array) -> Array:
        return -np.logaddexp(*self._parts(y, f))

    def ngradient(self, y: Array, f: Array) -> Array:
        counted, extra = self._parts(y, f)
        is_extra, own = scipy.special.expit(extra - counted), self.counts.ngradient(y, f[:, :-1]).T
        is_counted = scipy.special.expit(counted - extra)
        return by_column(*(is_counted * own), is_extra - scipy.special.expit(f[:, -1]))

    def fisher(self, y: Array, f: Array) -> Array:
        zeros, rest = np.zeros(len(f)), f[:, :-1]
        counted, extra = self._parts(zeros, f)
        is_extra, log_zero = scipy.special.expit(extra - counted), np.logaddexp(counted, extra)
        lost = np.exp(counted) * is_extra * self.counts.ngradient(zeros, rest).T ** 2
        own = scipy.special.expit(-f[:, -1]) * self.counts.fisher(y, rest).T - lost
        return by_column(*own, -np.exp(log_zero) * np.expm1(log_zero) * is_extra**2)

    def distribution(self, f: Array) -> Frozen:
        counts = self.counts.distribution(f[:, :-1])
        return ZeroAltered(counts, scipy.special.expit(-f[:, -1]) * counts.sf(np.zeros(1)))


@built_in
class ZIPoLSS(_ZeroInflated):
    """Poisson counts with the mean `mu`, and extra zeros with the probability `sigma`.

    >>> model = gb.gamboostLSS("SG5 ~ GST + DBH", forest_birds, gb.ZIPoLSS())
    >>> model.predict(forest_birds.head(1), type="response").round(2).to_dict("records")
    [{'mu': 1.94, 'sigma': 0.06}]
    """

    links: ClassVar = {"mu": "log", "sigma": "logit"}
    may_vanish = ("sigma",)
    counts = _PoissonCounts()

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
    counts = _DispersedCounts()

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        (mean, variance), zeros = mean_and_variance(y, w), np.average(y == 0, weights=w)
        dispersion = max((variance - mean) / (mean**2 or 1), 0.1)
        return log_mean(y, w), np.log(dispersion), scipy.special.logit((zeros + 0.01) / 2)


@built_in
class HurdleLSS(_Counts):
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
    exposed = (2,)  # nu
    counts: ClassVar = _DispersedCounts()

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        odds = (w @ (y == 0) or 0.5) / (w @ (y > 0) or 0.5)
        return log_mean(y, w * (y > 0)), 0.0, np.log(odds)

    def beside_exposure(self, y: Array, w: Array, known: Array) -> tuple[float, float]:
        """By a logistic regression of the zeros, since they may follow the exposure or ignore it.

        A standard normal prior around the factor −1, that of geometric counts, serves exposures
        that hardly vary. Half a row of each kind keeps the constant finite.
        """
        level = float(np.average(known, weights=w))
        x = np.column_stack([np.ones(len(y) + 1), np.append(known - level, 0)])
        zeros, w = np.append(y == 0, 0.5), np.append(w, 1)

        def risk(b: Array) -> float:
            return float(w @ (np.logaddexp(0, x @ b) - zeros * (x @ b)) + (b[1] + 1) ** 2 / 2)

        def slopes(b: Array) -> Array:
            return (w * (scipy.special.expit(x @ b) - zeros)) @ x + [0, b[1] + 1]

        constant, factor = minimise(risk, slopes, np.array([0.0, -1.0]), [(-50, 50)] * 2)
        return float(constant - factor * level), float(factor)

    def _at_zero(self, f: Array) -> tuple[Array, Array]:
        """Before truncation: the odds of a zero, and its gradient with a row per parameter."""
        at = f[:, 0], np.exp(-f[:, 1]), -f[:, 1]
        return odds_of_zero(*at), np.array([nbinomial_score(0, *at), -size_score_of_zero(*at)])

    def distribution(self, f: Array) -> Frozen:
        return ZeroAltered(self.counts.distribution(f[:, :2]), scipy.special.expit(-f[:, 2]))

    def loss(self, y: Array, f: Array) -> Array:
        truncated = self.counts.loss(y, f[:, :2]) - np.log1p(self._at_zero(f)[0])
        return np.logaddexp(0, np.where(y > 0, f[:, 2], -f[:, 2])) + np.where(y > 0, truncated, 0)

    def ngradient(self, y: Array, f: Array) -> Array:
        odds, of_zero = self._at_zero(f)
        own = np.where(y > 0, self.counts.ngradient(y, f[:, :2]).T + odds * of_zero, 0)
        return by_column(*own, (y == 0) - scipy.special.expit(f[:, 2]))

    def fisher(self, y: Array, f: Array) -> Array:
        (odds, of_zero), positive = self._at_zero(f), scipy.special.expit(-f[:, 2])
        truncated = (1 + odds) * (self.counts.fisher(y, f[:, :2]).T - odds * of_zero**2)
        return by_column(*(positive * truncated), positive * scipy.special.expit(f[:, 2]))
