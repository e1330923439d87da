"""Nuisance parameters, which minimise the risk anew before each gradient."""

import math
from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT
from gamboost.errors import interval, number
from gamboost.families import newton
from gamboost.families.base import has_own_loss
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.linalg.minimise import minimise_scalar

_SMALLEST_SIGMA = 1e-6


class NewtonLoss(KernelLoss):
    """Of a `Scaled` family, whose σ Python finds between the calls of the kernel."""

    family: "Scaled"
    needs_python = True

    def newton_nuisance(self) -> Array | None:
        def derivatives(log_sigma: float) -> tuple[float, float]:
            return self.family.sigma_derivatives(self, math.exp(log_sigma))

        found = newton.scalar(derivatives, math.log(self.nuisance[0]), *self.family.log_range)
        return None if found is None else self.family.within_range(found)


def log_mean(y: Array, w: Array) -> float:
    """A fold may hold only zeros. Half a count then keeps the logarithm finite."""
    return float(np.log((w @ y or 0.5) / (w.sum() or 1)))


class LogLink(Rowwise):
    """A likelihood whose f is the logarithm of a mean."""

    is_likelihood = True
    link = "log"

    def offset(self, y: Array, w: Array) -> float:
        return log_mean(y, w)

    def mean_target(self, y: Array) -> Array | None:
        return y

    def least_loss(self, y: Array, f: Array) -> Array | float:
        if self.mean_target(y) is None:
            return super().least_loss(y, f)
        return self.loss(y, np.log(np.maximum(y, 1e-300)))


@dataclass(frozen=True)
class Scaled(LogLink):
    """With one positive parameter σ, within `nuirange` if that is given."""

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
        return float(self.nuisance[0])

    def sigma_derivatives(self, loss: Loss, sigma: float) -> tuple[float, float]:
        """The risk's first and second, with respect to log σ."""
        raise NotImplementedError

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return NewtonLoss(self, y, w)

    def best_nuisance(self, loss: Loss) -> Array:
        is_own = has_own_loss(self)

        def slope(log_sigma: float) -> float:
            if not is_own:
                return self.sigma_derivatives(loss, math.exp(log_sigma))[0]
            low, high = (self.with_nuisance(np.exp([log_sigma + h])) for h in (-1e-5, 1e-5))
            return float(loss.w @ (high.loss(loss.y, *loss.f) - low.loss(loss.y, *loss.f)))

        best = minimise_scalar(slope, math.log(self._sigma), 0.05, *self.log_range)
        return self.within_range(best)

    def nuisance_is_on_bound(self) -> bool:
        low, high = self.log_range
        return not low + 1e-9 < math.log(self._sigma) < high - 1e-9

    def nuisance_warning(self) -> str:
        """The widest bounds stand for a limit, such as Poisson's, which is no fault."""
        is_narrow = 2 * _SMALLEST_SIGMA < self._sigma < DEFAULT.largest_nuisance / 2
        if not (is_narrow and self.nuisance_is_on_bound()):
            return ""
        facts = f"The nuisance parameter of {self!r} lies on its bound, {self._sigma:g}"
        return f"{facts}. Widen nuirange."

    @property
    def log_range(self) -> tuple[float, float]:
        low, high = (math.log(max(end, _SMALLEST_SIGMA)) for end in self._range)
        return low, high

    def within_range(self, log_sigma: float) -> Array:
        return np.array([min(max(math.exp(log_sigma), self._range[0]), self._range[1])], float)
