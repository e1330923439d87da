"""Counts, with a log link."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import warn
from gamboost.families.base import Encoded, built_in, require
from gamboost.families.gamma_ratios import digamma_rise, log_gamma_gap
from gamboost.families.scaled import LogLink, Scaled
from gamboost.frame.columns import Column, as_numbers


def warn_of_fractions(y: Array, name: str) -> None:
    if len(fractions := y[y % 1 > 0]):
        found = f"{len(fractions)} value(s) are not whole, such as {float(fractions[0])}"
        warn(f"The response {name!r} should hold counts, but {found}.")


def are_rates(y: Array, exposures: Array) -> bool:
    """Are they counts per exposure, as far as a file's digits show?"""
    counts = (y * exposures)[y > 0]
    if not (len(counts) and ((y % 1).any() or (exposures % 1).any())):
        return False
    # By chance a number lies 0.25 from a whole one. A few could come closer, but not exactly.
    distance = np.abs(counts - np.maximum(np.rint(counts), 1)).mean()
    return bool(distance < (0.05 if len(counts) >= 10 else 1e-4))


class Counts(LogLink):
    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        require(y >= 0, y, name, f"counts for {type(self).__name__}(), never negative")
        if not y.any():
            raise ValueError(f"The response {name!r} is 0 in every row: there is nothing to fit.")
        if not self.takes_rates:  # whose check needs the weights
            warn_of_fractions(y, name)
        return y, ()

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """The rate at which the expected total is the observed one."""
        return self.offset(y, w) - float(scipy.special.logsumexp(known, b=w / w.sum()))

    def mean_target(self, y: Array) -> Array | None:
        return y


@built_in
class Poisson(Counts):
    """The Poisson log-likelihood. Write an exposure into the formula, as `offset(log(exposure))`.

    Or give rates as the response, and their exposures as weights.

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds, family=gb.Poisson())
    >>> model.predict(forest_birds.head(3), type="response").round(1).tolist()
    [1.7, 1.9, 1.8]
    """

    takes_rates = True

    def curvature(self, f: Array) -> Array:
        return np.exp(f)

    def loss(self, y: Array, f: Array) -> Array:
        return np.exp(f) - y * f + scipy.special.gammaln(y + 1)

    def ngradient(self, y: Array, f: Array) -> Array:
        return y - np.exp(f)

    def fisher(self, y: Array, f: Array) -> Array:
        return np.exp(f)


@built_in
class NBinomial(Scaled, Counts):
    """The negative binomial log-likelihood, with mean μ and variance μ + μ²/σ.

    σ is estimated, within `nuirange` if that is given. `Model.nuisance` reports it.

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds, family=gb.NBinomial())
    >>> round(model.nuisance(), 1)
    8.6
    """

    @property
    def _size(self) -> float:
        return self._sigma

    def loss(self, y: Array, f: Array) -> Array:
        size = self._size
        constant = scipy.special.gammaln(y + 1) - log_gamma_gap(y, np.array(size))
        return constant - y * f + (size + y) * np.logaddexp(0, f - np.log(size))

    def ngradient(self, y: Array, f: Array) -> Array:
        mean = np.exp(f)
        return self._size * (y - mean) / (mean + self._size)

    def fisher(self, y: Array, f: Array) -> Array:
        return 1 / (np.exp(-f) + 1 / self._size)

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        return np.log1p(mean / sigma) + (y - mean) / (mean + sigma) - digamma_rise(y, sigma)


@built_in
class Hurdle(NBinomial):
    """The negative binomial truncated at zero, for the positive part of a hurdle model.

    Before truncation the mean is μ, which is the response scale, and the variance μ + σμ².

    >>> model = gb.gamboost("SG5 ~ GST + DBH", forest_birds.query("SG5 > 0"), family=gb.Hurdle())
    >>> round(model.nuisance(), 2)
    0.05
    """

    def encode(self, column: Column, name: str) -> Encoded:
        y, levels = super().encode(column, name)
        require(y > 0, y, name, "positive for Hurdle (model the zeros with Binomial)")
        return y, levels

    def mean_target(self, y: Array) -> None:
        return None  # μ is the mean before truncation

    @property
    def _size(self) -> float:
        return 1 / self._sigma

    def loss(self, y: Array, f: Array) -> Array:
        log_zero = -np.log1p(self._sigma * np.exp(f)) / self._sigma
        return super().loss(y, f) + np.log(-np.expm1(log_zero))

    def ngradient(self, y: Array, f: Array) -> Array:
        mean, sigma = np.exp(f), self._sigma
        return super().ngradient(y, f) - _odds_of_zero(mean, sigma) * mean / (1 + sigma * mean)

    def fisher(self, y: Array, f: Array) -> Array:
        whole, odds = super().fisher(y, f), _odds_of_zero(np.exp(f), self._sigma)
        return (1 + odds) * whole * (1 - odds * whole)

    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        mean = np.exp(f)
        zero_slope = sigma * mean / (1 + sigma * mean) - np.log1p(sigma * mean)
        return _odds_of_zero(mean, sigma) * zero_slope - super().sigma_slope(y, f, 1 / sigma)


def _odds_of_zero(mean: Array, sigma: float) -> Array:
    return 1 / np.expm1(np.minimum(np.log1p(sigma * mean) / sigma, 700))
