"""Everything that a fit needs. Resampling replaces only the weights."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gamboost.boosting.candidates import Candidates
from gamboost.boosting.terms import Selection, Terms
from gamboost.engine.losses import fastest_loss
from gamboost.families.family import Family, Loss
from gamboost.linalg.native import Array


@dataclass(frozen=True, eq=False)
class Problem:
    terms: Terms
    family: Family
    y: Array
    weights: Array
    offset: Array | float | None  # the user's, which replaces the family's
    nu: float
    on_grid: bool = False  # if so, the rows cannot be taken apart
    balance: Array | None = None  # a factor on each term's gain

    @property
    def predictors(self) -> int:
        """How many values of f each row has."""
        return self.y.shape[1] - 1 if self.family.per_class else 1

    def rows_for(self, weights: Array) -> Selection:
        """The rows that matter under some weights."""
        if self.on_grid or self.family.needs_all_rows or weights.all():
            return None
        return np.flatnonzero(weights)

    def objective(self, weights: Array, rows: Selection) -> Loss:
        return fastest_loss(self.family, _taken(self.y, rows), _taken(weights, rows))

    def candidates(self, rows: Selection, totals: Mapping[int, Array]) -> Candidates:
        weights = np.tile(_taken(self.weights, rows), self.predictors)
        return self.terms.candidates(rows, weights, totals, self.nu)

    def constant_offset(self) -> float:
        if self.offset is None:
            return float(self.family.offset(self.y, self.weights))
        return 0.0 if isinstance(self.offset, np.ndarray) else self.offset

    def predictor(self, constant: float, totals: Mapping[int, Array], rows: Selection) -> Array:
        """f on some rows, for the given coefficients."""
        f = np.full(len(self.y if rows is None else rows), constant)
        if isinstance(self.offset, np.ndarray):
            f += _taken(self.offset, rows)
        f = np.tile(f, self.predictors)
        for term, coef in totals.items():
            self.terms.design(term, rows).add(coef, f)
        return f


def _taken(values: Array, rows: Selection) -> Array:
    return values if rows is None else values[rows]
