"""A column's typical value is one that a row holds, since a number may serve as a level."""

import numpy as np

from gamboost.frame.columns import Column, Factor, Matrix, is_missing
from gamboost.linalg.native import Array


def ranked(column: Column, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """The distinct values in rising order, a row that holds each, and the weight of all that do."""
    rows = np.flatnonzero(~is_missing(column))
    if isinstance(column, Factor | Matrix):
        column = column.codes if isinstance(column, Factor) else column.values[:, 0]
    values, first, places = np.unique(column[rows], return_index=True, return_inverse=True)
    return values, rows[first], np.bincount(places, None if weights is None else weights[rows])


def typical_row(column: Column, weights: Array | None = None) -> int:
    """One with the commonest level, or with the lower median."""
    _, rows, counts = ranked(column, weights)
    if not len(rows):
        return 0
    if isinstance(column, Factor):
        return rows[counts.argmax()]
    return rows[counts.cumsum().searchsorted(counts.sum() / 2)]
