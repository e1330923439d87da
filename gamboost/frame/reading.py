"""From the user's table to a frame: which columns are read, and which rows are used."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import FormulaError, some, suggestion, warn
from gamboost.frame.columns import (
    Clock,
    Column,
    Factor,
    Matrix,
    as_numbers,
    is_missing,
    read_merged,
    read_numbers,
)
from gamboost.frame.expression import Call, Expression, Name, names, nodes
from gamboost.frame.frame import (
    BUILT_IN,
    DIALECTS,
    Frame,
    Objects,
    Scope,
    column_hint,
    require_finite,
    unknown_name,
)
from gamboost.frame.lazy_columns import LazyColumns
from gamboost.frame.ranges import ColumnRange
from gamboost.frame.series import length
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow, check_weights, in_order_of, per_row, rescaled


class Source(NamedTuple):
    columns: Mapping[str, Column]  # those that were read, with their incomplete rows
    order: Sequence[str]  # of all the table's columns
    weights: PerRow
    offset: PerRow
    objects: Objects


def as_given(column: Column, name: str, scope: Scope, index: pd.Index) -> ArrayLike:
    """The column in the type that the user's table had. A grid's margin has no row labels."""
    labels = index if len(column) == len(index) else None
    if isinstance(column, Matrix):
        return pd.DataFrame(column.values, labels, list(column.names))
    if isinstance(column, Factor):
        return pd.Series(column.to_pandas(), labels)
    clock = scope.clocks.get(name)
    return pd.Series(column if clock is None else clock.to_pandas(column).array, labels)


@dataclass(frozen=True, eq=False)
class Sample:
    """The rows that a model is fitted to."""

    frame: Frame
    index: pd.Index  # of all rows of the user's table
    used: Array  # the positions of those that are fitted
    weights: Array
    # Per row, and per class if it was given so: the sum of all offsets, unless that is a constant.
    offset: Array | None
    # The table's remaining columns, which may serve as strata or groups.
    others: Data | LazyColumns | None = None
    source: Source | None = None
    weight_unit: float = 1.0  # what the user's weights were divided by
    complete: Array | None = None  # the positions with those of weight 0, if any are left out

    @classmethod
    def of_weights(cls, weights: Array, index: pd.Index | None = None) -> "Sample":
        size = len(weights)
        index = pd.RangeIndex(size) if index is None else index
        return cls(Frame({}, Scope(), size), index, np.arange(size), weights, None)

    def positions_of(self, count: int) -> Array | None:
        """The rows that `count` values stand for: those used, the complete ones, all, or None."""
        each = (self.used, self.complete, np.arange(len(self.index)))
        return next((x for x in each if x is not None and len(x) == count), None)

    def take(self, rows: Array) -> "Sample":
        offset = None if self.offset is None else self.offset[rows]
        return Sample(
            self.frame.take(rows), self.index, self.used[rows], self.weights[rows], offset
        )


def length_of(table: Table, expression: Expression, objects: Mapping[str, Any]) -> int:
    """The length of the first vector in an expression."""
    for name in names(expression):
        values = table.as_given(name.name) if name.name in table else objects.get(name.name)
        if (size := length(values)) is not None:
            return size
    for name in names(expression):
        raise unknown_name(name, table.positions)
    raise FormulaError(f"{expression} must come from the data.", expression.place)


def columns_in(table: Table, expressions: Iterable[Expression]) -> Iterator[str]:
    """The names in some expressions, with each range of columns written out."""
    for name in (name for expression in expressions for name in names(expression)):
        yield name.name
        if isinstance(name, ColumnRange):
            yield from name.parts(table.positions)


def read_columns(
    table: Table, variables: Sequence[Expression], options: Sequence[Expression],
    objects: Mapping[str, Any], size: int,
) -> tuple[dict[str, Column], Scope]:  # fmt: skip
    """The columns that the names stand for, and a scope with the objects among them.

    Among the variables, an object with a value for each of `size` rows counts as a column.
    An option that is just a name, such as a signal's points, is no column, whatever its length.
    """
    scope, joined = Scope(), {}
    wanted: dict[str, None] = {}
    ranges: dict[str, Column] = {}
    for position, expression in enumerate([*variables, *options]):
        for node in nodes(expression) if isinstance(expression, Call) else [expression]:
            if isinstance(node, Call) and callable(objects.get(node.function)):
                scope.objects[node.function] = objects[node.function]
            elif not isinstance(node, Name):
                continue
            elif node.name in table.positions:
                if position < len(variables) or node is not expression or node.name in wanted:
                    wanted[node.name] = None
                else:
                    scope.objects[node.name] = objects.get(node.name, table[node.name])
            elif isinstance(node, ColumnRange):
                ranges[node.name] = _as_matrix(table, node.parts(table.positions))
            elif node.name not in objects and node.name not in BUILT_IN:
                raise unknown_name(node, [*table.positions, *objects])
            elif position < len(variables) and length(objects.get(node.name)) == size:
                joined[node.name] = in_order_of(table.index(size), objects[node.name], node.name)
            else:
                scope.objects[node.name] = objects.get(node.name, BUILT_IN.get(node.name))
    columns, clocks = table.read(list(wanted))
    further, further_clocks = Table(joined).read(list(joined))
    columns |= further | ranges
    scope.clocks.update(clocks | further_clocks)
    scope.matrices.update({n: c.names for n, c in columns.items() if isinstance(c, Matrix)})
    return columns, scope


def _as_matrix(table: Table, parts: Sequence[str]) -> Matrix:
    """Some columns side by side, without a second copy of them all."""
    values = np.empty((length(table[parts[0]]) or 0, len(parts)), order="F")
    for j, part in enumerate(parts):
        if len(column := read_numbers(table[part], part)) != len(values):
            raise ValueError(f"{part!r} has {len(column)} values, but others have {len(values)}.")
        values[:, j] = column
    return Matrix(values, tuple(parts))


class ZeroWeights(Enum):
    """What becomes of the rows of weight 0."""

    KEPT = auto()
    LEFT_OUT = auto()  # as if they were not there, so that nothing in them is checked
    RESTORED = auto()  # kept, in a table that has been read before and needs no more warnings


def complete_rows(
    columns: dict[str, Column], scope: Scope, index: pd.Index, weights: PerRow, offset: PerRow,
    zeros: ZeroWeights, optional: Container[str] = (),
) -> Sample:  # fmt: skip
    """The sample of the rows that miss no value, except in the `optional` columns."""
    if not (size := len(index)):
        raise ValueError("The data has no rows.")
    weights = np.ones(size) if weights is None else weights
    given = as_numbers(per_row(weights, "weights", index), "weights")
    counted = given != 0 if zeros is ZeroWeights.LEFT_OUT and given.any() else np.True_
    missing = np.zeros(size, bool)
    incomplete = []  # the names of the columns that cost rows
    for name in _maybe_not_finite(columns):
        column = columns[name]
        require_finite(column, name, counted)
        if (absent := is_missing(column)).any():
            if any(len(other) != size for other in columns.values()):
                raise ValueError(f"{name!r} has missing values, but a grid must be complete.")
            if name not in optional:
                missing |= absent
                incomplete += [name] * bool((absent & counted).any())
    used = np.flatnonzero(~missing & counted)
    if not len(used):
        raise ValueError(f"No complete rows are left. Values are missing in {some(incomplete)}.")
    if incomplete and zeros is not ZeroWeights.RESTORED:
        count = f"{np.sum(missing & counted)} of {size} rows"
        warn(f"Dropped {count} with missing values in {some(incomplete)}.")
    if len(used) < size:
        columns = {name: column[used] for name, column in columns.items()}
    check_weights(given := given[used])
    if offset is None or not np.ndim(offset):
        offset = None  # a number or a column's name is no part of the sample
    else:
        offset = as_numbers(per_row(offset, "offset", index), "offset")[used]
        if len(wrong := offset[~np.isfinite(offset)]):
            raise ValueError(f"offset must not be missing (NaN) or infinite, but has {wrong[0]}.")
    scaled = rescaled(given)
    frame = Frame(columns, scope, len(used))
    complete = np.flatnonzero(~missing) if missing.sum() + len(used) < size else None
    unit = float(given.sum() / scaled.sum())
    return Sample(frame, index, used, scaled, offset, weight_unit=unit, complete=complete)


def require_column(table: Table, name: str, argument: str, further: Iterable[str] = ()) -> None:
    if name not in table:
        hint = suggestion(name, [*table.positions, *further])
        raise ValueError(f"{argument}={name!r} is not a column of the data.{hint}")


def named_column(table: Table, name: str, argument: str, further: Iterable[str] = ()) -> ArrayLike:
    require_column(table, name, argument, further)
    return table[name]


def read_new_column(
    table: Table, name: str, scope: Scope, finite: bool = True, copy: bool = True
) -> Column:
    """A column of new data, which must count time if and only if the training column did.

    Without `copy`, it may be the user's own array.
    """
    parts = scope.matrices.get(name)
    column: Column
    if name in table.positions:
        values = table.unlabelled(name)
        if not copy and type(values) is np.ndarray and values.dtype == float and values.ndim == 1:
            column, clock = np.ascontiguousarray(values), None
        else:
            column, clock = (read_merged if parts else DIALECTS[scope.dialect].read)(values, name)
    elif parts and all(part in table for part in parts):
        column, clock = _as_matrix(table, parts), None
    elif parts and any(part in table for part in parts):
        absent = some([part for part in parts if part not in table])
        raise ValueError(f"The new data has no column {absent}, which is part of {name!r}.")
    else:
        hint = column_hint(name, list(table.positions))
        raise ValueError(f"The new data has no column {name!r}, which the model needs.{hint}")
    if parts and isinstance(column, Matrix):
        column = _in_order(column, parts)
    if finite:
        require_finite(column, name)
    if (trained := scope.clocks.get(name)) != clock and not is_missing(column).all():
        _require_same_clock(name, trained, clock)
    return column


def _in_order(matrix: Matrix, parts: tuple[str, ...]) -> Matrix:
    """The matrix with its columns in the training order, if they have the same names."""
    if matrix.names == parts or sorted(matrix.names) != sorted(set(parts)):
        return matrix
    return Matrix(matrix.values[:, pd.Index(matrix.names).get_indexer(list(parts))], parts)


def _require_same_clock(name: str, trained: Clock | None, given: Clock | None) -> None:
    old, new = (
        "other values" if x is None else "dates" if x.is_date else "durations"
        for x in (trained, given)
    )
    if old != new or not (trained and given):
        raise ValueError(f"{name!r} held {old} in training, but now holds {new}.")
    if trained.zone not in (None, "UTC") and not given.zone:  # which would count in UTC
        way = f"Say which, as with .dt.tz_localize({trained.zone!r})."
        raise ValueError(f"{name!r} had a time zone in training, but now has none. {way}")
    if given.zone and not trained.zone:
        way = "Convert to the training times' zone, and then use .dt.tz_localize(None)."
        raise ValueError(f"{name!r} had no time zone in training, but now has one. {way}")


@np.errstate(all="ignore")
def _maybe_not_finite(columns: Mapping[str, Column]) -> Iterable[str]:
    """The columns that may hold a missing or infinite value. One product checks a whole block."""
    finite: dict[int, bool] = {}

    def is_finite(column: Array) -> bool:
        block = (
            column.base
            if isinstance(column.base, np.ndarray) and column.base.dtype == float
            else column
        )
        if id(block) not in finite:
            finite[id(block)] = math.isfinite((flat := block.ravel("K")).dot(flat))
        return finite[id(block)] or math.isfinite(column.dot(column))

    return [name for name, x in columns.items() if not (isinstance(x, np.ndarray) and is_finite(x))]
