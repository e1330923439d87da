"""`offset=` with a value for each class, under a family with a predictor per class."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gamboost.errors import some
from gamboost.frame.columns import Level, label
from gamboost.frame.weights import in_order_of
from gamboost.linalg.native import Array


def is_by_class(offset: object, rows: int) -> bool:
    """Is it anything but a name, a number, or one number for each row?"""
    shape = np.shape(np.asarray(offset))
    return isinstance(offset, Mapping) or shape not in [(), (rows,), (rows, 1)]


def by_class(offset: object, levels: Sequence[Level], index: pd.Index) -> Array:
    """A column for each class but the last, against which they count. One row, or one for each."""
    names, is_table = [label(level) for level in levels], np.ndim(np.asarray(offset)) == 2
    if isinstance(offset, Mapping | pd.Series):
        offset = pd.Series(offset).to_frame().T
    table = in_order_of(index, offset, "offset") if is_table else offset
    if isinstance(table, pd.DataFrame):
        table = table.rename(columns=label)
        if sorted(table.columns) in (sorted(names), sorted(names[:-1])):
            table = table[names[: table.shape[1]]]
        elif list(table.columns) != [str(j) for j in range(table.shape[1])]:
            raise ValueError(
                f"offset names {some(list(table))}, but the classes are {some(names)}."
            )
    values = np.array(table, float, ndmin=2)
    size, count = len(index) if is_table else 1, len(names)
    if values.shape not in [(size, count - 1), (size, count)]:
        raise ValueError(
            f"offset must have a value for each of {len(index)} rows, for each of the classes "
            f"{some(names[:-1])}, or a table of both. Its shape is {np.shape(np.asarray(table))}."
        )
    return values if values.shape[1] < count else values[:, :-1] - values[:, -1:]
