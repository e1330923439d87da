"""Likelihoods with a log link and one positive nuisance parameter σ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gamboost.errors import interval, number
from gamboost.families.family import Family, Objective, log_mean
from gamboost.families.roots import valley
from gamboost.linalg.native import Array

_SMALLEST_SIGMA = 1e-6


@dataclass(frozen=True)
class Scaled(Family, ABC):
    """Before each gradient, σ minimises the risk within `nuirange`."""

    nuirange: tuple[float, float] = (0, 100)
    is_likelihood: ClassVar[bool] = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "nuirange", interval("nuirange", self.nuirange))
        number("The lower end of nuirange", self.nuirange[0], ends="[)")

    @abstractmethod
    def loss_at(self, y: Array, f: Array, sigma: float) -> Array: ...

    @abstractmethod
    def ngradient_at(self, y: Array, f: Array, sigma: float) -> Array: ...

    @abstractmethod
    def sigma_slope(self, y: Array, f: Array, sigma: float) -> Array:
        """The derivative of the loss with respect to σ, up to a positive factor."""

    @property
    def link_scale(self) -> str:
        return "log"

    def offset(self, y: Array, w: Array) -> float:
        return log_mean(y, w)

    def response(self, f: Array) -> Array:
        return np.exp(f)

    def objective(self, y: Array, w: Array) -> Objective:
        return _WithSigma(self, y, w)


class _WithSigma(Objective):
    def first_nuisance(self) -> Array:
        return np.ones(1)

    def risk(self, f: Array, nuisance: Array) -> float:
        return float(self.w @ self.family.loss_at(self.y, f, nuisance[0]))

    def gradient(self, f: Array, nuisance: Array) -> Array:
        return np.asarray(self.family.ngradient_at(self.y, f, nuisance[0]))

    def best_nuisance(self, f: Array, nuisance: Array) -> Array:
        def slope(log_sigma: float) -> float:
            return float(self.w @ self.family.sigma_slope(self.y, f, np.exp(log_sigma)))

        low, high = np.log(np.maximum(self.family.nuirange, _SMALLEST_SIGMA))
        best = np.exp([valley(slope, np.log(nuisance[0]), 0.05, low, high)])
        return np.clip(best, *self.family.nuirange)
