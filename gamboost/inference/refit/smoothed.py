"""Quantile, robust and expectile losses, smoothed so that they have a curvature."""

from typing import Self

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Family, has_information, has_own_loss
from gamboost.families.continuous import Location
from gamboost.families.loss import Loss
from gamboost.linalg.quantiles import weighted_median

_LEAST_CURVATURE = 0.02  # of the mean, so that a level without a row near its fit stays finite
_WIDTH = 2.0


def needs_smoothing(family: Family) -> bool:
    return isinstance(family, Location) and not (has_information(family) or has_own_loss(family))


class SmoothedLoss(Loss):
    """Its derivatives are those of the loss's mean over a window around f (He et al. 2023).

    The window shrinks with the residuals, and with the share of the rows that the terms take.
    """

    def __init__(self, family: Family, y: Array, w: Array, df: float) -> None:
        super().__init__(family, y, w)
        self._share = _WIDTH * ((df + np.log(len(y))) / len(y)) ** 0.4
        self._reach = float(np.std(y)) or 1.0

    def scores(self) -> Array:
        below, above = (self.family.loss(self.y, f) for f in self._ends())
        return ((below - above) / (2 * self._reach))[None]

    def fisher(self) -> Array:
        below, above = (self.family.ngradient(self.y, f) for f in self._ends())
        slopes = (below - above) / (2 * self._reach)
        return np.maximum(slopes, _LEAST_CURVATURE * slopes.mean())[None]

    def _ends(self) -> tuple[Array, Array]:
        return self.f[0] - self._reach, self.f[0] + self._reach

    def with_best_nuisance(self) -> Self:
        found = super().with_best_nuisance()
        found = found.at(found.f, found.nuisance)
        residuals = self.y - self.f[0]
        distances = np.abs(residuals - weighted_median(residuals, self.w))
        # Where most responses are equal, the median distance is 0.
        spread = max(1.48 * weighted_median(distances, self.w), distances.mean() / 4)
        found._reach = max(self._share * spread, 1e-9 * self._reach)
        return found
