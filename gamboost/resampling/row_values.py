"""Values that the user gives for a model's rows, by a column's name or one by one."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.fit.fit import Structure
from gamboost.frame.columns import (
    Clock,
    Column,
    Factor,
    as_factor,
    as_numbers,
    is_missing,
    read_column,
)
from gamboost.frame.frame import require_finite
from gamboost.frame.reading import Sample, named_column
from gamboost.frame.series import length, ordinary
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, in_order_of
from gamboost.learners.basis.encoders import OnGrid

Coordinates: TypeAlias = Sequence[str] | Sequence[ArrayLike] | ArrayLike


def label_codes(
    sample: Sample, structure: Structure | None, labels: PerRow, argument: str
) -> Array | None:
    """A number for each row's label."""
    if labels is None:
        return None
    return as_factor(_column(sample, structure, labels, argument), argument).merged().codes


def read_places(
    sample: Sample, structure: Structure | None, coordinates: Coordinates
) -> pd.DataFrame:
    """The coordinates of the rows used, from two names, two columns, or a table of two."""
    each: list[PerRow] = []
    if isinstance(coordinates, pd.DataFrame):
        each = [column for _, column in coordinates.items()]
    elif isinstance(coordinates, tuple | list) and len(coordinates) == 2:
        each = list(coordinates)
    elif (table := np.asarray(ordinary(coordinates))).ndim == 2:
        each = list(table.T)
    if len(each) != 2:
        raise ValueError('coordinates must be two columns, as in ("lon", "lat").')
    names = [
        x if isinstance(x, str) else getattr(x, "name", None) or axis
        for x, axis in zip(each, "xy", strict=True)
    ]
    columns = (_column(sample, structure, x, "coordinates") for x in each)
    places = np.column_stack([as_numbers(x, name) for x, name in zip(columns, names, strict=True)])
    require_finite(places, "coordinates")
    return pd.DataFrame(places, columns=names)


def read_times(sample: Sample, structure: Structure | None, time: PerRow) -> tuple[Array, bool]:
    """Returns the times of the rows used, and whether they count days, as dates do."""
    column, clock = _column_with_clock(sample, structure, time, "time")
    if isinstance(column, Factor):
        if not column.ordered:
            raise ValueError(
                "time must hold numbers, dates or ordered categories, unlike "
                f"{column.observed().labels[0]!r}. Convert text with pd.to_datetime."
            )
        return column.codes.astype(float), False
    require_finite(times := as_numbers(column, "time"), "time")
    return times, clock is not None


def _column(sample: Sample, structure: Structure | None, given: PerRow, argument: str) -> Column:
    return _column_with_clock(sample, structure, given, argument)[0]


def _column_with_clock(
    sample: Sample, structure: Structure | None, given: PerRow, argument: str
) -> tuple[Column, Clock | None]:
    name = given if isinstance(given, str) else None
    if name is not None and name in sample.frame.columns:
        column, clock = sample.frame.column(name), sample.frame.scope.clocks.get(name)
    else:
        values = given
        if name is not None:
            table = Table({} if sample.others is None else sample.others)
            values = named_column(table, name, argument, sample.frame.columns)
        rows = sample.positions_of(length(values) or 0)
        values = values if rows is None else in_order_of(sample.index[rows], values, argument)
        column, clock = read_column(values, argument)
    if structure and structure.on_grid and len(column) != len(sample.used):
        column = column[_entries_of_margin(sample, structure, name, len(column), argument)]
    if (rows := sample.positions_of(len(column))) is None:
        facts = f"{argument} has {len(column)} values"
        raise ValueError(f"{facts}, but the data has {len(sample.index)} rows.")
    column = column[rows.searchsorted(sample.used)]
    if missing := np.count_nonzero(is_missing(column)):
        raise ValueError(f"{argument} is missing in {missing} of the rows used.")
    return column, clock


def _entries_of_margin(
    sample: Sample, structure: Structure, name: str | None, count: int, argument: str
) -> Array:
    """For each cell of a grid, its entry in a margin that is known by name, or else by length."""
    encoders = (structure.terms[term].encoder for term in range(len(structure.labels)))
    named, sized = set[int](), set[int]()  # 0 for the margin that runs fastest
    for grid in (encoder for encoder in encoders if isinstance(encoder, OnGrid)):
        for side, part in enumerate(grid.parts):
            own = structure.scope.column_names(leaf.variable for leaf in part.leaves())
            if own and len(sample.frame.column(own[0])) == count:
                (named if name in own else sized).add(side)
    size, sides = len(sample.used), named or sized
    if len(sides) != 1:
        raise ValueError(
            f"{argument} has {count} values, which is the length of {len(sides)} of the grid's "
            f"margins. Name a margin, or give a value for each of the {size} cells."
        )
    return np.arange(size) // (size // count) if sides.pop() else np.arange(size) % count
