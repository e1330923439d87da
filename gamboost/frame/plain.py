"""A few rows of many columns, read at once. Whatever needs a closer look comes back as NaN."""

from collections.abc import Sequence
from itertools import chain
from math import nan
from typing import Any

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.frame.columns import FEW, Levels, usual_column
from gamboost.frame.matrix import MatrixColumns
from gamboost.frame.series import SCALARS
from gamboost.frame.table import Table

_DISTINCT = "string", "integer", "boolean"  # categories of which no two can read alike


def plain_numbers(source: Table | MatrixColumns, names: Sequence[str], size: int) -> Array:
    """Some columns of `size` numbers each, as names × rows."""
    if isinstance(source, MatrixColumns):
        return source.dense(names)
    columns = source.peek(names)
    kinds = set(map(type, columns))
    if kinds == {list} and set(map(len, columns)) == {size}:
        cells = list(chain.from_iterable(columns))
        if set(map(type, cells)) == {float}:
            return np.array(cells).reshape(-1, size)
    elif kinds == {np.ndarray} and {(x.dtype.char, x.shape) for x in columns} == {("d", (size,))}:
        return np.concatenate(columns).reshape(-1, size)
    values = np.full((len(names), size), nan)
    for j, name in enumerate(names):
        if isinstance(column := _numbers(columns[j], name), np.ndarray) and len(column) == size:
            values[j] = column
    return values


def _numbers(values: Any, name: str) -> object:
    return usual_column(values, name) if type(values) in (list, np.ndarray) else None


def plain_codes(source: Table | MatrixColumns, name: str, levels: Levels, size: int) -> list[float]:
    """Each row's position among some levels."""
    cells = _cells(source.peek([name])[0], size) if isinstance(source, Table) else []
    if len(cells) != size:
        return [nan] * size
    codes = levels.by_value
    return [codes.get((type(x), x), nan) if type(x) in SCALARS else nan for x in cells]


def _cells(values: Any, size: int) -> list[Any]:
    if type(values) is list:
        return values
    if type(values) is pd.Categorical:
        categories, codes = values.categories, values.codes.tolist()
        if min(codes, default=-1) < 0 or categories.inferred_type not in _DISTINCT:
            return []
        if len(categories) > FEW:
            return categories.array.take(codes).tolist()
        return list(map(categories.tolist().__getitem__, codes))
    if type(values) is np.ndarray:
        return values.tolist() if values.shape == (size,) and values.dtype.kind in "fiubOU" else []
    return values.tolist() if isinstance(getattr(values, "dtype", 0), pd.StringDtype) else []
