"""Rows to predict for. Each term reads only its own columns, and only when its turn comes."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import AverageEffects, TermOnRows, frame_without
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.training_summary import distinct_rows, typical_row
from gamboost.errors import some, warn
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Factor, Matrix, as_numbers, is_missing
from gamboost.frame.expression import Expression, Name, title
from gamboost.frame.frame import Frame, require_finite
from gamboost.frame.layers import with_scalars_repeated
from gamboost.frame.matrix import MatrixColumns, is_array
from gamboost.frame.reading import Sample, read_new_column
from gamboost.frame.series import length
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, per_row
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import BSplines, OnGrid

_MOST_POINTS = 400  # of a profile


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

    def __len__(self) -> int:
        return len(self.index)

    @property
    def are_training(self) -> bool:
        return self._source is None

    @property
    def columns_read(self) -> list[str]:
        """Those of a table that have been read so far."""
        return self._source.converted if isinstance(self._source, Table) else []

    def _index(self, table: Table) -> pd.Index:
        """The table's index. A mapping may hold columns of other lengths, which no term reads."""
        if table.is_lazy:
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

    def column(self, name: str) -> Column:
        source, training = self._source, self._training
        optional = training and self._structure.on_grid
        if isinstance(source, Table) and (name in source or not optional):
            return read_new_column(source, name, self._structure.scope)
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
        """A frame of some variables' columns, and a mask of the rows that give NaN.

        Those are the rows with a missing value, unless terms read them under missing="keep".
        """
        scope = self._structure.scope
        columns = {name: self.column(name) for name in scope.column_names(variables)}
        missing = np.zeros(len(self), bool)
        for name, column in columns.items():
            if self._structure.on_grid:
                if is_missing(column).any():
                    raise ValueError(f"{name!r} has missing values, but a grid must be complete.")
            elif len(column) != len(self):
                raise ValueError(f"{name!r} has {len(column)} values, but others have {len(self)}.")
            elif scope.gaps is None or not of_terms:
                missing |= is_missing(column)
        return Frame(columns, scope, len(self)), missing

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
        shape = structure.outputs, len(self)
        return LinearPredictor(shape, set(terms), partial(self.design, structure), offset)

    def design(
        self, structure: Structure, term: int, read: tuple[Frame, Array] | None = None
    ) -> TermOnRows:
        """One term on these rows. It reads its own columns, unless they have been `read`."""
        frame, missing = read or self.read(structure.terms.variables[term])
        own = self._averages.on_rows(structure, term, frame, missing)
        if not self.are_training:
            self._count_extrapolated(own.basis, frame_without(frame, missing))
        if structure.on_grid and len(self) and len(own.design) != len(self):
            raise ValueError(f"{own.basis.label} has {len(own.design)} rows, the grid {len(self)}.")
        return own

    def _count_extrapolated(self, basis: Basis, frame: Frame) -> None:
        keeps_missing = frame.scope.gaps is not None and not self._structure.on_grid
        for leaf in basis.encoder.leaves():
            if isinstance(leaf, BSplines) and not (leaf.spline.cyclic or leaf.spline.flat):
                known = frame.take(frame.known([leaf.variable])) if keeps_missing else frame
                x = known.numbers(leaf.variable) if len(known) else np.zeros(0)
                low, high = leaf.spline.breaks[[0, -1]]
                rounding = 1e-12 * (high - low)
                if count := np.count_nonzero((x < low - rounding) | (x > high + rounding)):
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
    columns' typical values, which all profiles of those rows share. With `every_row`, the column
    stays as it is.
    """

    def __init__(
        self, rows: NewData, name: str, typical: dict[str, Column], every_row: bool
    ) -> None:
        vars(self).update(vars(rows))
        if self._structure.on_grid or isinstance(column := rows.column(name), Matrix):
            raise ValueError(f"{name!r} belongs to a matrix or a grid, so it cannot move alone.")
        self._rows = rows
        self._typical = typical
        self._rising = {name: column if every_row else column[_spread_rows(column)]}
        self.index = for_display(self._rising[name], name, self._structure.scope)

    def column(self, name: str) -> Column:
        if name in self._rising:
            return self._rising[name]
        if name not in self._typical:
            column = self._rows.column(name)
            self._typical[name] = column[np.array([typical_row(column)])]
        return self._typical[name][np.zeros(len(self), int)]


def _spread_rows(column: Column) -> Array:
    """Rows with rising values: all distinct ones, or some evenly spaced by value and by rank."""
    values, rows, _ = distinct_rows(column)
    if len(values) <= _MOST_POINTS or isinstance(column, Factor):
        return rows
    by_value = values.searchsorted(np.linspace(values[0], values[-1], _MOST_POINTS // 2))
    return rows[np.union1d(by_value, np.linspace(0, len(rows) - 1, _MOST_POINTS // 2, dtype=int))]
