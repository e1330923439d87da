"""How much the scores vary by chance, as far as the working response u shows it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.shrinkage.candidates import Candidates

_FAR = 4.0  # standard deviations, from which a row is an outlier
_MOST_OUTLIERS = 30


@dataclass(frozen=True, eq=False)
class Noise:
    weights: Array  # H
    counts: Array  # the rows' own weights, each of which stands for that many rows
    size: float  # how many values were observed
    least: float  # the variance that the likelihood implies, if it does
    curvature: float  # of the risk, over that which H implies
    factor: float  # on the variance
    whole: Array | float  # what rows weigh in each score, before random effects take their share
    has_outliers: bool  # unlike a class, which may be rare but is never far out

    @cached_property
    def _shares(self) -> Array:
        return self.weights**2 / np.where(self.counts > 0, self.counts, 1) / self.weights.sum()

    def variance(self, u: Array, df: float) -> float:
        """That of a typical score, after a fit of so many df."""
        left = max(1 - (1 + df) / self.size, 0.01)
        return self.factor / self.curvature**2 * max(float(self._shares @ u**2) / left, self.least)

    def inflation(self, u: Array, candidates: Candidates) -> Array:
        """Each score's variance over the typical one. It is large where outliers make the score.

        So a single row cannot buy a curve the freedom to reach it, or a rare level its effect.
        """
        parts = self._shares * u**2
        total = max(float(parts.sum()), self.least)
        rows = np.flatnonzero(parts * self.weights.sum() > _FAR**2 * total * self.weights)
        # Overdispersion hardly reaches a covariate of the groups, as the random effects take it up.
        usual = np.ones(candidates.size) - (1 - self.least / (total or 1)) * (1 - 1 / self.whole)
        if not (self.has_outliers and rows.size):
            return usual
        rows = rows[np.argsort(-parts[rows])[:_MOST_OUTLIERS]]
        own = candidates.squares(rows, np.sqrt(parts[rows] * self.weights.sum()))
        return usual + np.maximum(own / self.whole - parts[rows].sum(), 0) / total / self.whole
