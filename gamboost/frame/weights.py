"""Arguments with a value per row: weights, offsets, strata and groups."""

from typing import Any

import numpy as np
import pandas as pd

from gamboost.frame.columns import Column, read_column
from gamboost.linalg.native import Array


def per_row(values: Any, name: str, index: pd.Index) -> Column:
    """An array goes by position. A Series with the data's row labels goes by label."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if values.index.is_unique and index.is_unique and index.isin(values.index).all():
            values = values.loc[index]
        elif len(values) == len(index) and not isinstance(values.index, pd.RangeIndex):
            raise ValueError(
                f"The index of {name} differs from the data's. Align them, or pass an array."
            )
    column, _ = read_column(values, name)
    if len(column) != len(index):
        raise ValueError(f"{name} has {len(column)} values, but the data has {len(index)} rows.")
    return column


def check_weights(weights: Array, name: str = "weights") -> None:
    if not np.isfinite(weights).all():
        raise ValueError(f"{name} must not be missing (NaN) or infinite.")
    if (weights < 0).any():
        raise ValueError(f"{name} must not be negative.")
    if not weights.any():
        raise ValueError(f"{name} must not all be zero.")


def rescaled(weights: Array) -> Array:
    """Whole weights count repeats. Others are scaled to a mean of 1 where they are positive."""
    weights = np.array(weights, float)
    if (weights != np.round(weights)).any():
        weights *= np.count_nonzero(weights) / weights.sum()
    return weights
