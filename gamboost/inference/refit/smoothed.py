"""Quantile, robust and expectile losses, smoothed so that they have a curvature."""

from typing import Self

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Family, has_information, has_own_loss
from gamboost.families.continuous import Huber, Location
from gamboost.families.loss import Loss
from gamboost.families.quantiles import Quantile
from gamboost.linalg.minimise import minimise_scalar
from gamboost.linalg.quantiles import weighted_median, weighted_quantile

_LEAST_CURVATURE = 0.02  # of the mean, so that a level without a row near its fit stays finite
_WIDTH = 2.0  # of half the window, in standard deviations, if the terms took all df
_THRESHOLD = 2.0  # of the pilot, likewise


def needs_smoothing(family: Family) -> bool:
    return isinstance(family, Location) and not (has_information(family) or has_own_loss(family))


class SmoothedLoss(Loss):
    """Its derivatives are those of the loss's mean over a window around f (He et al. 2023)."""

    reach: float  # half the window
    shift = 0.0  # of the window, so that smoothing does not move a quantile
    typical: tuple[float, float] | None = None  # a row's mean squared score and curvature, if fixed

    def scores(self) -> Array:
        below, above = (self.family.loss(self.y, f) for f in self._ends())
        return ((below - above) / (2 * self.reach))[None]

    def fisher(self) -> Array:
        below, above = (self.family.ngradient(self.y, f) for f in self._ends())
        slopes = (below - above) / (2 * self.reach)
        return np.maximum(slopes, _LEAST_CURVATURE * (slopes.mean() or 1 / self.reach))[None]

    def _ends(self) -> tuple[Array, Array]:
        return self.f[0] + self.shift - self.reach, self.f[0] + self.shift + self.reach

    def moments(self) -> tuple[float, float]:
        """A row's mean squared score, and its mean curvature."""
        squares, curvature = (
            np.average(x[0], weights=self.w) for x in (self.scores() ** 2, self.fisher())
        )
        return float(squares), float(curvature)

    @classmethod
    def after(cls, family: Family, pilot: Loss, df: float) -> Self:
        """Where a `pilot` fit of so many df stands, with all that its residuals say held fixed.

        An outer quantile's own residuals would shrink the window, and λ with it, without end.
        """
        y, w, count = pilot.y, pilot.w, pilot.total_weight
        residuals = (y - pilot.f[0]) * np.sqrt(count / max(count - df, count / 10))
        found = cls(family, residuals, w)
        found.reach = _WIDTH * ((df + np.log(count + 1)) / count) ** 0.4 * _spread(residuals, w, y)
        nuisance = family.first_nuisance(residuals)

        def at(constant: float) -> "SmoothedLoss":
            return found.placed((np.full(len(y), constant),), nuisance)

        best = minimise_scalar(lambda x: -float(w @ at(x).ngradient()), 0, found.reach)
        found.typical = at(best).moments()
        if isinstance(family, Quantile):
            found.shift = best - weighted_quantile(residuals, w, family.tau)
        found.y = y
        return found.at(pilot.f, nuisance)

    def with_best_nuisance(self) -> Self:
        return self


class PilotLoss(SmoothedLoss):
    """Huber's loss, with a threshold that follows the residuals."""

    def __init__(self, y: Array, w: Array) -> None:
        super().__init__(Huber(), y, w)

    def with_best_nuisance(self) -> Self:
        spread = _spread(self.y - self.f[0], self.w, self.y)
        found = self.with_nuisance(np.array([_THRESHOLD * spread]))
        found.reach = spread / 2
        return found


def _spread(residuals: Array, w: Array, y: Array) -> float:
    """A robust standard deviation. Where most responses are equal, the median distance is 0."""
    distances = np.abs(residuals - weighted_median(residuals, w))
    return max(1.48 * weighted_median(distances, w), distances.mean() / 4, 1e-9 * y.std()) or 1.0
