"""Arguments with a value per row: weights, offsets (also by class), strata and groups."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import Column, Level, label, read_merged
from gamboost.frame.table import Table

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


def is_by_class(offset: object, rows: int, levels: Sequence[Level] = ()) -> bool:
    """Whether an offset is anything but a name, a number, or one number for each row."""
    texts = [level for level in levels if isinstance(level, str)]
    if isinstance(offset, pd.Series) and len(offset) and offset.index.isin(texts).all():
        return True
    return isinstance(offset, Mapping) or np.asarray(offset).shape not in [(), (rows,), (rows, 1)]


def is_table(offset: object) -> bool:
    """Whether an offset has a value for each row and class."""
    if isinstance(offset, Mapping):
        return any(map(np.ndim, offset.values()))
    return np.asarray(offset).ndim == 2


def by_class(offset: object, levels: Sequence[Level], index: pd.Index) -> Array:
    """Offsets against the last class: a column for each other class, and one row or all."""
    names = [label(level) for level in levels]
    size = len(index) if is_table(offset) else 1
    if (columns := _by_label(offset, index)) is not None:
        if sorted(columns) not in (sorted(names), sorted(names[:-1])):
            raise ValueError(
                f"offset names {some(list(columns))}, but the classes are {some(names)}."
            )
        values = np.column_stack([columns[name] for name in names[: len(columns)]])
    else:
        values = np.atleast_2d(np.asarray(in_order_of(index, offset, "offset")))
    count = len(names)
    if values.shape not in [(size, count - 1), (size, count)] or values.dtype.kind not in "iuf":
        raise ValueError(
            f"offset must have a number for each of {len(index)} rows, for each of the classes "
            f"{some(names[:-1])}, or a table of both. It has {values.shape} of {values.dtype}."
        )
    return 1.0 * values if values.shape[1] < count else 1.0 * values[:, :-1] - values[:, -1:]


def _by_label(offset: object, index: pd.Index) -> dict[str, Array] | None:
    """The offset's values by class label, or None if the classes go by position."""
    keys = getattr(offset, "columns", getattr(offset, "index", None))
    if isinstance(keys, pd.RangeIndex):
        return None
    if isinstance(offset, Mapping | pd.Series | pd.DataFrame):
        items = list(offset.items())
    elif hasattr(offset, "columns"):
        table = Table(offset)
        items = [(name, table[name]) for name in table.positions]
    else:
        return None
    return {label(key): np.asarray(in_order_of(index, x, "offset")) for key, x in items}
