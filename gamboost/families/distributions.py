"""Distributions that scipy.stats lacks, built on those that it has, with parameters by row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.frame.columns import Level

# As a frozen distribution of SciPy's, with mean, var, cdf, sf, ppf, rvs, and logpdf or logpmf.
Frozen: TypeAlias = Any


class ByInversion(ABC):
    @abstractmethod
    def ppf(self, q: Array, /) -> Array: ...

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        return self.ppf(1 - random_state.random(size))


@dataclass(frozen=True)
class ZeroAltered(ByInversion):
    """Positive counts are `ratio` times as likely as under `counts`, and zero takes the rest."""

    counts: Frozen
    positive: Array  # the probability of a count above zero

    @property
    def ratio(self) -> Array:
        return self.positive / self.counts.sf(np.zeros(1))

    def mean(self) -> Array:
        return self.ratio * self.counts.mean()

    def var(self) -> Array:
        square = self.ratio * (self.counts.var() + self.counts.mean() ** 2)
        return np.maximum(square - self.mean() ** 2, 0)

    def cdf(self, x: Array, /) -> Array:
        return 1 - self.sf(x)

    def sf(self, x: Array, /) -> Array:
        return np.where(x < 1, np.where(x < 0, 1, self.positive), self.ratio * self.counts.sf(x))

    def ppf(self, q: Array, /) -> Array:
        count = np.maximum(self.counts.isf(np.minimum((1 - q) / self.ratio, 1)), 1)
        count -= (count > 1) & (self.cdf(count - 1) >= q)  # rounding, where q is a value of the cdf
        return np.where((q <= 1 - self.positive) & (self.positive < 1), 0, count)

    def logpmf(self, x: Array, /) -> Array:
        above_zero = np.log(self.ratio) + self.counts.logpmf(x)
        return np.where(x == 0, np.log1p(-self.positive), above_zero)


@dataclass(frozen=True)
class Categorical(ByInversion):
    values: Array  # what each class stands for, in rising order
    probabilities: Array  # rows × classes

    @classmethod
    def of(cls, levels: tuple[Level, ...], probabilities: Array) -> "Categorical":
        values = class_values(levels or tuple(range(probabilities.shape[1])))
        order = np.argsort(values)
        return cls(values[order], probabilities[:, order])

    def mean(self) -> Array:
        return self.probabilities @ self.values

    def var(self) -> Array:
        return self._expected((self.values - self.mean()[:, None]) ** 2)

    def cdf(self, x: Array, /) -> Array:
        return np.minimum(self._expected(self.values <= x[..., None]), 1)

    def sf(self, x: Array, /) -> Array:
        return np.minimum(self._expected(self.values > x[..., None]), 1)

    def ppf(self, q: Array, /) -> Array:
        passed = self.probabilities.cumsum(axis=1)[:, :-1] < q[..., None] * (1 - 1e-14)
        return self.values[passed.sum(axis=-1)]

    def logpmf(self, x: Array, /) -> Array:
        return np.log(self._expected(self.values == x[..., None]))

    def _expected(self, per_class: Array) -> Array:
        return (self.probabilities * per_class).sum(axis=-1)


def class_values(levels: tuple[Level, ...]) -> Array:
    """Numbers stand for themselves, and other classes for their positions."""
    is_numeric = not any(isinstance(level, str) for level in levels)
    return np.array(levels if is_numeric else range(len(levels)), float)


def negative_binomial(mu: Array, size: Array | float) -> Frozen:
    # SciPy takes size/(size + mu), which loses mu's digits. At this size it is Poisson's.
    size = np.minimum(size, 1e7 * mu)
    return scipy.stats.nbinom(size, size / (size + mu))


def marginals(found: Frozen | list[Frozen]) -> list[Frozen]:
    """What a family's `distribution` has returned, as one for each column of the response."""
    return list(found) if isinstance(found, list | tuple) else [found]


def is_discrete(distribution: Frozen) -> bool:
    """One with a mass at 0 among continuous values has both `logpmf` and `logpdf`."""
    return not hasattr(distribution, "logpdf")


def log_density(distribution: Frozen, x: Array) -> Array:
    return distribution.logpmf(x) if is_discrete(distribution) else distribution.logpdf(x)


def in_support(x: Array, one: Frozen, other: Frozen) -> Array:
    """A mask of the values within those ends of the support that two distributions share."""
    is_inside = x % 1 == 0 if is_discrete(one) else np.ones(len(x), bool)
    for sign, end, again in zip((1, -1), one.support(), other.support(), strict=True):
        if np.array_equal(end, again):
            is_inside &= (sign * x > sign * end) | ((x == end) & (log_density(one, end) > -np.inf))
    return is_inside
