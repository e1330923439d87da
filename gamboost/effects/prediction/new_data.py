"""Rows to predict for. Each term reads only its own columns, and only when its turn comes."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import AverageEffects, TermOnRows, frame_without
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.prediction.few_rows import plain_sum
from gamboost.effects.prepared_terms import PreparedTerm, prepared
from gamboost.effects.training_summary import distinct_rows, typical_row
from gamboost.errors import some, warn
from gamboost.fit.fit import Structure
from gamboost.frame.columns import (
    FEW,
    Column,
    Factor,
    Matrix,
    as_numbers,
    is_missing,
    is_surely_finite,
)
from gamboost.frame.expression import Expression, Name, title
from gamboost.frame.frame import CompleteFrame, Frame, require_finite
from gamboost.frame.layers import with_scalars_repeated
from gamboost.frame.matrix import MatrixColumns, is_array
from gamboost.frame.reading import Sample, read_new_column
from gamboost.frame.series import length
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, per_row
from gamboost.learners.basis.encoders import OnGrid
from gamboost.learners.learner import Update

_MOST_POINTS = 400  # of a profile
_MOST_KEPT = 2**15  # rows, up to which all columns are kept for the next term
_WITHOUT_GROUPS = (
    "For a new group, fill that column with any new label. "
    "To leave out the random effects, use predict(random=False)."
)


class NewData:
    """The rows of `data`, or if that is None the training rows.

    Of a lazy table, the `expected` columns are collected together. Any other costs a further run.
    """

    def __init__(
        self, structure: Structure, data: object, training: Sample | None, averages: AverageEffects,
        expected: Iterable[str] = (),
    ) -> None:  # fmt: skip
        self._structure = structure
        self._training = training
        self._averages = averages
        self.extrapolated: dict[str, int] = {}  # how many values of each variable, so far
        self._source: Table | MatrixColumns | None = None
        if data is None:
            assert training is not None
            self.index = training.index[training.used]
        elif structure.from_matrix and is_array(data):
            self._source = MatrixColumns.of(data, structure.training_columns)
            self.index = pd.RangeIndex(self._source.transposed.shape[1])
        else:
            if not structure.on_grid:
                data = with_scalars_repeated(data, structure.single_columns)
            self._source = table = Table(data)
            table.collect(structure.scope.with_parts(expected))
            self.index = self._grid_index(table) if structure.on_grid else self._index(table)
        self._start_reading()
        self._is_short = data is not None and 0 < self._size <= FEW and not structure.on_grid

    def _start_reading(self) -> None:
        self._size = len(self.index)
        self._none = np.zeros(self._size, bool)
        self._columns: dict[str, Column] = {}  # those that have been read, and are complete
        self._frame = CompleteFrame(self._columns, self._structure.scope, self._size)
        self._incomplete: dict[str, tuple[Column, Array]] = {}  # the others, with their masks

    def __len__(self) -> int:
        return self._size

    @property
    def are_training(self) -> bool:
        return self._source is None

    @property
    def columns_read(self) -> list[str]:
        """Those of a table that have been read so far."""
        return list(self._source.asked) if isinstance(self._source, Table) else []

    def _index(self, table: Table) -> pd.Index:
        """The table's index. A mapping may hold columns of other lengths, which no term reads."""
        if table.is_lazy or table.is_frame:
            return table.index()
        per_term = (self._structure.columns([term]) for term in range(len(self._structure.labels)))
        sizes = (length(table.as_given(x)) for names in per_term for x in names if x in table)
        return table.index(next((size for size in sizes if size is not None), None))

    def _grid_index(self, table: Table) -> pd.Index:
        encoders = (self._structure.terms[term].encoder for term in itertools.count())
        grid = next(encoder for encoder in encoders if isinstance(encoder, OnGrid))
        variables = ((leaf.variable for leaf in part.leaves()) for part in grid.parts)
        margins = map(self._structure.scope.column_names, variables)
        needed = self._structure.all_columns
        if not any(name in table for name in needed):
            raise ValueError(f"The new data has none of the grid's columns, {some(needed)}.")
        return pd.RangeIndex(math.prod(len(self.column(names[0])) for names in margins))

    def column(self, name: str, copy: bool = True) -> Column:
        source, training = self._source, self._training
        optional = training and self._structure.on_grid
        if isinstance(source, Table) and (not optional or name in source):
            try:
                return read_new_column(source, name, self._structure.scope, copy=copy)
            except ValueError as error:
                if name not in source and name in self._structure.grouping_columns:
                    raise ValueError(f"{error} {_WITHOUT_GROUPS}") from None
                raise
        if isinstance(source, MatrixColumns) and name in source:
            require_finite(column := source[name], name)
            return column
        if training and not isinstance(source, MatrixColumns) and name in training.frame.columns:
            return training.frame.column(name)  # also a grid's margin that is not given
        raise ValueError(f"These rows have no column {name!r}. Give its values as an array.")

    def lacks(self, name: str) -> bool:
        source, parts = self._source, self._structure.scope.matrices.get(name, ())
        if not isinstance(source, Table) or self._structure.on_grid:
            return False
        return not any(own in source for own in (name, *parts))

    def read(self, variables: Iterable[Expression], of_terms: bool = True) -> tuple[Frame, Array]:
        """A frame with some variables' columns, and a mask of the rows that give NaN.

        Those are the rows with a missing value, unless terms read them under missing="keep".
        """
        return self._read(self._structure.scope.column_names(variables), of_terms)

    def _read(self, names: Sequence[str], of_terms: bool = True) -> tuple[Frame, Array]:
        scope = self._structure.scope
        if self._structure.on_grid:
            return Frame(self._margins(names), scope, self._size), self._none
        if self._size > _MOST_KEPT:
            self._forget_columns()
        complete, incomplete = self._columns, self._incomplete
        for name in names:
            if name not in complete and name not in incomplete:
                self._keep(name, self.column(name, copy=False))
        if not incomplete or incomplete.keys().isdisjoint(names):
            return self._frame, self._none
        columns = {x: complete[x] if x in complete else incomplete[x][0] for x in names}
        missing = self._none
        if scope.gaps is None or not of_terms:
            missing = reduce(np.logical_or, (incomplete[x][1] for x in names if x in incomplete))
        return Frame(columns, scope, self._size), missing

    def _keep(self, name: str, column: Column) -> None:
        if len(column) != self._size:
            raise ValueError(f"{name!r} has {len(column)} values, but others have {self._size}.")
        if is_surely_finite(column) or not np.count_nonzero(missing := is_missing(column)):
            self._columns[name] = column
        else:
            self._incomplete[name] = column, missing

    def _forget_columns(self) -> None:
        """Many rows keep only their text, which is slow to read. The rest may not fit in memory."""
        self._columns = {name: x for name, x in self._columns.items() if self._is_text(name, x)}
        self._frame = CompleteFrame(self._columns, self._structure.scope, self._size)
        self._incomplete = {k: x for k, x in self._incomplete.items() if self._is_text(k, x[0])}

    def _is_text(self, name: str, column: Column) -> bool:
        table = self._source
        is_factor = isinstance(column, Factor)
        return is_factor and isinstance(table, Table) and not table.has_categories(name)

    def _margins(self, names: Sequence[str]) -> dict[str, Column]:
        columns = {name: self.column(name) for name in names}
        for name, column in columns.items():
            if is_missing(column).any():
                raise ValueError(f"{name!r} has missing values, but a grid must be complete.")
        return columns

    def numbers(
        self, variable: Expression, read: Callable[[Frame, Expression], Array] = Frame.numbers
    ) -> Array:
        """A variable's value in each row, or NaN."""
        frame, missing = self.read([variable], of_terms=False)
        values = np.full(len(self), np.nan)
        if not missing.all():
            values[~missing] = read(frame_without(frame, missing), variable)
        return values

    def argument(self, given: PerRow, name: str) -> Array:
        """A number for each row, from a column's name or from an array."""
        if isinstance(given, str):
            return self.numbers(Name(given))
        return as_numbers(per_row(given, name, self.index), name)

    def linear_predictor(
        self, structure: Structure, terms: Iterable[int], offset: Offset | None = None
    ) -> LinearPredictor:
        """The sum of some terms of one predictor on these rows."""
        shape, own = (structure.outputs, len(self)), set(terms)
        add_all = partial(self._add_all, structure) if self._is_short and len(own) > 1 else None
        return LinearPredictor(shape, own, partial(self.design, structure), offset, {}, add_all)

    def _add_all(self, structure: Structure, totals: Mapping[int, Update], out: Array) -> None:
        """In the terms' order, so that digits and messages are those of going one by one."""
        assert self._source is not None
        plain = plain_sum(structure, totals)
        x, left = plain.read(self._source, self._size)
        start = 0
        for end in (*left, len(totals)):
            if start < end and plain.add(x, start, end, out):
                for term, _ in plain.totals[start:end]:
                    if (own := prepared(structure, term)).extrapolating:
                        self._count_extrapolated(own, *self._read(own.columns))
            if end < len(totals):
                term, total = plain.totals[end]
                self.design(structure, term).add(total, out.ravel())
            start = end + 1

    def design(
        self, structure: Structure, term: int, read: tuple[Frame, Array] | None = None
    ) -> TermOnRows:
        """One term on these rows. It reads its own columns, unless they have been `read`."""
        frame, missing = read or self._read(prepared(structure, term).columns)
        own = self._averages.on_rows(structure, term, frame, missing)
        if own.term.extrapolating and self._source is not None:
            self._count_extrapolated(own.term, frame, missing)
        if structure.on_grid and len(self) and len(own.design) != len(self):
            raise ValueError(f"{own.basis.label} has {len(own.design)} rows, the grid {len(self)}.")
        return own

    def _count_extrapolated(self, term: PreparedTerm, frame: Frame, missing: Array) -> None:
        for leaf in term.extrapolating:
            known = frame
            if not (frame.is_complete or self._structure.on_grid):
                known = frame_without(frame, missing | frame.missing_rows([leaf.variable]))
            if known.size and (count := leaf.spline.count_beyond(known.numbers(leaf.variable))):
                name = title(leaf.variable)
                self.extrapolated[name] = max(int(count), self.extrapolated.get(name, 0))


def warn_of_extrapolation(extrapolated: Mapping[str, int | None]) -> None:
    """From each variable's number of values, or None if that is not known."""
    if extrapolated:
        counts = ", ".join(f"{n or 'Some'} value(s) of {x!r}" for x, n in extrapolated.items())
        warn(f"{counts} lie beyond the training range. Effects are extrapolated linearly.")


class Profile(NewData):
    """Rows along which one column rises, while all others stay at a typical value.

    Every value is one that `rows` hold, since a number may serve as a level. `typical` gathers the
    columns' typical values, which all profiles of those rows share. With `chosen` rows, the column
    has their values.
    """

    def __init__(
        self, rows: NewData, name: str, typical: dict[str, Column], chosen: Array | None
    ) -> None:
        vars(self).update(vars(rows))
        if self._structure.on_grid or isinstance(column := rows.column(name), Matrix):
            raise ValueError(f"{name!r} belongs to a matrix or a grid, so it cannot move alone.")
        self._rows = rows
        self._typical = typical
        self._rising = {name: column[_spread_rows(column) if chosen is None else chosen]}
        self.index = for_display(self._rising[name], name, self._structure.scope)
        self._start_reading()
        self._is_short = False  # since its columns are not those of the source

    def column(self, name: str, copy: bool = True) -> Column:
        if name in self._rising:
            return self._rising[name]
        if name not in self._typical:
            column = self._rows.column(name)
            self._typical[name] = column[np.array([typical_row(column)])]
        own = self._typical[name]  # which may also have a value for each of the chosen rows
        return own if len(own) == len(self) else own[np.zeros(len(self), int)]


def _spread_rows(column: Column) -> Array:
    """Rows with rising values: all distinct ones, or some evenly spaced by value and by rank."""
    values, rows, _ = distinct_rows(column)
    if len(values) <= _MOST_POINTS or isinstance(column, Factor):
        return rows
    by_value = values.searchsorted(np.linspace(values[0], values[-1], _MOST_POINTS // 2))
    return rows[np.union1d(by_value, np.linspace(0, len(rows) - 1, _MOST_POINTS // 2, dtype=int))]
