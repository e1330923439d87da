"""The laws that scipy.stats lacks, built on those it has. Each holds a law for every row."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.positive import RCG

Shape = tuple[int, ...]


class Law(Protocol):
    """As a frozen distribution of SciPy's. It also has `logpdf` or, if discrete, `logpmf`."""

    def mean(self) -> Array: ...
    def var(self) -> Array: ...
    def cdf(self, x: Array, /) -> Array: ...
    def sf(self, x: Array, /) -> Array: ...
    def ppf(self, q: Array, /) -> Array: ...
    def rvs(self, size: Shape, random_state: np.random.Generator) -> Array: ...


class CountLaw(Law, Protocol):
    def isf(self, q: Array, /) -> Array: ...
    def logpmf(self, x: Array, /) -> Array: ...


class _ByInversion(ABC):
    @abstractmethod
    def ppf(self, q: Array, /) -> Array: ...

    def rvs(self, size: Shape, random_state: np.random.Generator) -> Array:
        return self.ppf(1 - random_state.random(size))


@dataclass(frozen=True)
class ZeroAltered(_ByInversion):
    """Positive counts are `ratio` times as likely as under `counts`, and zero takes the rest."""

    counts: CountLaw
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
class Categorical(_ByInversion):
    values: Array  # what each class stands for, in rising order
    probabilities: Array  # rows × classes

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


@dataclass(frozen=True)
class GammaRatio(_ByInversion):
    """The law of `RCG`: sinh((logit y + f)/2) is a multiple of Student's t with 2α df."""

    family: RCG
    f: Array

    @property
    def _student(self) -> Law:
        alpha, rho = self.family.nuisance
        return scipy.stats.t(2 * alpha, scale=np.sqrt((1 - rho) / (2 * alpha)))

    def _transformed(self, x: Array) -> Array:
        return np.sinh((scipy.special.logit(np.clip(x, 0, 1)) + self.f) / 2)

    def mean(self) -> Array:
        return self.family.moment(self.f, 1)

    def var(self) -> Array:
        return self.family.moment(self.f, 2) - self.mean() ** 2

    def cdf(self, x: Array, /) -> Array:
        return self._student.cdf(self._transformed(x))

    def sf(self, x: Array, /) -> Array:
        return self._student.sf(self._transformed(x))

    def ppf(self, q: Array, /) -> Array:
        return scipy.special.expit(2 * np.arcsinh(self._student.ppf(q)) - self.f)

    def logpdf(self, x: Array, /) -> Array:
        return np.where((x > 0) & (x < 1), -self.family.loss(x, self.f), -np.inf)
