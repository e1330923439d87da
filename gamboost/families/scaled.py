"""Likelihoods with a log link, and those of them with one positive nuisance parameter σ."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT
from gamboost.errors import interval, number
from gamboost.families.base import Family, has_own_loss
from gamboost.families.minimise import minimise_scalar

_SMALLEST_SIGMA = 1e-6


def log_mean(y: Array, w: Array) -> float:
    """A fold may hold only zeros. Half a count then keeps the logarithm finite."""
    return float(np.log((w @ y or 0.5) / (w.sum() or 1)))


class LogLink(Family):
    is_likelihood = True
    link_scale = "log"

    def offset(self, y: Array, w: Array) -> float:
        return log_mean(y, w)

    def response(self, f: Array) -> Array:
        return np.exp(f)


@dataclass(frozen=True)
class Scaled(LogLink, ABC):
    """Before each gradient, σ minimises the risk, within `nuirange` if that is given."""

    nuirange: tuple[float, float] | None = None
    nuisance = np.ones(1)

    def __post_init__(self) -> None:
        if self.nuirange is not None:
            object.__setattr__(self, "nuirange", interval("nuirange", self.nuirange))
            number("The lower end of nuirange", self.nuirange[0], ends="[)")

    @property
    def _range(self) -> tuple[float, float]:
        return self.nuirange or (0, self.conventions.largest_nuisance)

    @property
    def _sigma(self) -> float:
        return self.nuisance[0]

    @abstractmethod
    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        """The derivative of the loss with respect to σ, up to a positive factor."""

    def first_nuisance(self, y: Array) -> Array:
        return Scaled.nuisance

    def nuisance_is_on_bound(self) -> bool:
        low, high = self.log_range
        return not low + 1e-9 < math.log(self._sigma) < high - 1e-9

    def nuisance_doubt(self) -> str:
        """The widest bounds stand for a limit of the law, such as Poisson's, which is no fault."""
        is_narrow = 2 * _SMALLEST_SIGMA < self._sigma < DEFAULT.largest_nuisance / 2
        if not (is_narrow and self.nuisance_is_on_bound()):
            return ""
        facts = f"The nuisance parameter of {self!r} lies on its bound, {self._sigma:g}"
        return f"{facts}. Widen nuirange."

    def best_nuisance(self, y: Array, f: Array, w: Array) -> Array:
        def slope(log_sigma: float) -> float:
            return float(w @ self.sigma_slope(y, f, np.exp(log_sigma)))

        def difference(log_sigma: float) -> float:
            low, high = (self.with_nuisance(np.exp([log_sigma + h])) for h in (-1e-5, 1e-5))
            return float(w @ (high.loss(y, f) - low.loss(y, f)))

        derivative = difference if has_own_loss(self) else slope
        best = minimise_scalar(derivative, np.log(self._sigma), 0.05, *self.log_range)
        return self.within_range(best)

    @property
    def log_range(self) -> tuple[float, float]:
        low, high = (math.log(max(end, _SMALLEST_SIGMA)) for end in self._range)
        return low, high

    def within_range(self, log_sigma: float) -> Array:
        return np.array([min(max(math.exp(log_sigma), self._range[0]), self._range[1])], float)
