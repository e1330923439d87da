"""Arguments with a value per row: weights, offsets, strata and groups."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.frame.columns import Column, read_merged

PerRow: TypeAlias = str | ArrayLike | None  # a column's name, or the values


def in_order_of(index: pd.Index, values: Any, name: str) -> ArrayLike:
    """The values in the rows' order: by label if they have the data's, or else by position."""
    labelled = isinstance(values, pd.Series | pd.DataFrame) and len(values) == len(index)
    if not labelled or values.index.equals(index):
        return values
    if values.index.is_unique and index.is_unique and index.isin(values.index).all():
        return values.loc[index]
    if not values.index.equals(pd.RangeIndex(len(index))):
        raise ValueError(f"The index of {name} differs from the data's. Align it, or use arrays.")
    return values


def per_row(values: object, name: str, index: pd.Index) -> Column:
    column, _ = read_merged(in_order_of(index, values, name), name)
    if len(column) != len(index):
        raise ValueError(f"{name} has {len(column)} values, but the data has {len(index)} rows.")
    return column


def check_weights(weights: Array, name: str = "weights") -> None:
    if len(wrong := weights[~np.isfinite(weights)]):
        raise ValueError(f"{name} must not be missing (NaN) or infinite, but one is {wrong[0]}.")
    if (weights < 0).any():
        raise ValueError(f"{name} must not be negative, but one is {weights.min():g}.")
    if not weights.any():
        raise ValueError(f"{name} must not all be zero.")


def as_precisions(weights: Array) -> Array:
    """The weights scaled to a mean of 1 where they are positive, whatever their unit."""
    relative = weights / weights.max()  # equal weights become exactly 1
    return relative * (np.count_nonzero(relative) / relative.sum())


def rescaled(weights: Array) -> Array:
    """The weights as they are if whole (repeats), or else with a mean of 1 where positive."""
    weights = np.array(weights, float)
    if (weights != np.rint(weights)).any():
        weights *= np.count_nonzero(weights) / weights.sum()
    return weights
