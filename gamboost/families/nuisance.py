"""Nuisance parameters, which minimise the risk anew before each gradient.

A step moves them only a little, so two or three of Newton's steps find them. Where those are not
sure of their way they return None, and the family's full search takes over.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT
from gamboost.errors import interval, number
from gamboost.families.base import has_own_loss
from gamboost.families.loss import Loss
from gamboost.families.rowwise import Rowwise
from gamboost.families.scaled_loss import FAR, NEAR, ScaledLoss, SigmaRows
from gamboost.linalg.minimise import minimise_scalar

_MOST_ROUNDS = 8
_SMALLEST_SIGMA = 1e-6


def newton_pair(
    derivatives: Callable[[float, float], tuple[float, ...]],
    start: Array, x_range: tuple[float, float], y_range: tuple[float, float],
) -> Array | None:  # fmt: skip
    """The same for a scale x and a share y, from both slopes and the curvatures xx, xy and yy."""
    x, y = start.tolist()
    for _ in range(_MOST_ROUNDS):
        by_x, by_y, xx, xy, yy = derivatives(x, y)
        # What is pushed against its bound stays there.
        xx += 1e100 * (x <= x_range[0] if by_x > 0 else x >= x_range[1])
        yy += 1e100 * (y <= y_range[0] if by_y > 0 else y >= y_range[1])
        if not (xx > 0 and (determinant := xx * yy - xy * xy) > 0):
            return None
        dx, dy = (yy * by_x - xy * by_y) / determinant, (xx * by_y - xy * by_x) / determinant
        if not (size := abs(dx) / x + abs(dy)) < FAR:
            return None
        x, y = min(max(x - dx, x_range[0]), x_range[1]), min(max(y - dy, y_range[0]), y_range[1])
        if size < NEAR:
            return np.array([x, y], float)
    return None


def newton_vector(derivatives: Callable[[Array], tuple[Array, Array]], x: Array) -> Array | None:
    """The same for many without bounds, from the slopes and the upper half of the curvatures."""
    for _ in range(_MOST_ROUNDS):
        slopes, curvatures = derivatives(x)
        _, step, failed = lapack.dposv(curvatures, slopes)
        if failed or not (size := math.sqrt(step.dot(step))) < FAR:
            return None
        x = x - step
        if size < NEAR:
            return x
    return None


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

    def sigma_rows(self, y: Array) -> SigmaRows:
        raise NotImplementedError

    def sigma_derivatives(self, loss: Loss, sigma: float) -> tuple[float, float]:
        """The risk's first and second, with respect to log σ."""
        to_parameters, by_row, by_value = self.sigma_rows(loss.y)
        parameters = to_parameters(sigma)
        found = np.dot(by_row(*loss.columns, *loss.f, *parameters), loss.w)
        if by_value:
            values, weights = loss.distinct
            found += np.dot(by_value(values, *parameters)[1:], weights)
        return float(found[0]), float(found[1])

    def first_nuisance(self, y: Array) -> Array:
        return Scaled.nuisance

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        ends = [*self.log_range, *self._range]
        return ScaledLoss(self, y, w, self.sigma_rows(y), ends)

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
