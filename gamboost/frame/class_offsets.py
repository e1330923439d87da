"""`offset=` with a value for each class, under a family with a predictor per class."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import Level, label
from gamboost.frame.table import Table
from gamboost.frame.weights import in_order_of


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
