"""Values that the user gives for a model's rows, by a column's name or one by one."""

from collections.abc import Sequence, Sized
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.frame.columns import Column, as_factor, as_numbers, is_missing
from gamboost.frame.frame import require_finite
from gamboost.frame.reading import Sample, named_column
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, per_row
from gamboost.linalg.native import Array

Coordinates: TypeAlias = Sequence[str] | Sequence[ArrayLike] | ArrayLike


def label_codes(sample: Sample, labels: PerRow, argument: str) -> Array | None:
    """A number for each row's label."""
    return None if labels is None else as_factor(_column(sample, labels, argument), argument).codes


def read_places(sample: Sample, coordinates: Coordinates) -> pd.DataFrame:
    """From two names, two columns, or a table of two columns."""
    each: list[PerRow] = []
    if isinstance(coordinates, pd.DataFrame):
        each = [column for _, column in coordinates.items()]
    elif isinstance(coordinates, tuple | list) and len(coordinates) == 2:
        each = list(coordinates)
    elif (table := np.asarray(coordinates)).ndim == 2:
        each = list(table.T)
    if len(each) != 2:
        raise ValueError('coordinates must be two columns, as in ("lon", "lat").')
    names = [
        x if isinstance(x, str) else getattr(x, "name", None) or axis
        for x, axis in zip(each, "xy", strict=True)
    ]
    columns = (_column(sample, x, "coordinates") for x in each)
    places = np.column_stack([as_numbers(x, name) for x, name in zip(columns, names, strict=True)])
    require_finite(places, "coordinates")
    return pd.DataFrame(places, columns=names)


def _column(sample: Sample, given: PerRow, argument: str) -> Column:
    if isinstance(given, str) and given in sample.frame.columns:
        column = sample.frame.column(given)
    elif isinstance(given, str):
        table = Table({} if sample.others is None else sample.others)
        values = named_column(table, given, argument, sample.frame.columns)
        column = per_row(values, argument, sample.index)
    else:
        rows = sample.positions_of(len(given)) if isinstance(given, Sized) else None
        column = per_row(given, argument, sample.index if rows is None else sample.index[rows])
    if (rows := sample.positions_of(len(column))) is None:
        facts = f"{argument} has {len(column)} values"
        raise ValueError(f"{facts}, but the data has {len(sample.index)} rows.")
    column = column[rows.searchsorted(sample.used)]
    if missing := np.count_nonzero(is_missing(column)):
        raise ValueError(f"{argument} is missing in {missing} of the rows used.")
    return column
