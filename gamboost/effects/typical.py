"""A column's typical value: its commonest level, or its median."""

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.columns import Column, Factor, Matrix, is_missing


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


def rounded_median(values: Array, weights: Array | None) -> Array:
    """As one row. It keeps two digits of the quartiles' distance, and so is no row's own value.

    The columns of a matrix belong together, so they get their means.
    """
    if values.ndim > 1:
        known = ~np.isnan(values).any(axis=1)
        return np.average(
            values[known], 0, None if weights is None else weights[known], keepdims=True
        )
    median, known = values[[typical_row(values, weights)]], values[~np.isnan(values)]
    if not (known.size and (spread := np.ptp(np.quantile(known, [0.25, 0.75])))):
        return median
    return np.clip(median.round(2 - int(np.floor(np.log10(spread)))), known.min(), known.max())
