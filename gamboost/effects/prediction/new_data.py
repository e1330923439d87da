"""Rows to predict for. Each term reads only its own columns, and only when its turn comes."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.prediction.average_effect import StandIns
from gamboost.errors import some, warn
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, as_numbers, is_missing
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
from gamboost.learners.learner import Update

_BLOCK = 2**15  # rows whose design is held at a time


class NewData:
    """`data`, or if that is None the training rows."""

    def __init__(
        self, structure: Structure, data: object, training: Sample | None, stand_ins: StandIns
    ) -> None:
        self._structure, self._training = structure, training
        self.stand_ins = stand_ins if stand_ins.may_serve(structure) else None
        self.beyond: dict[str, int] = {}
        self._source: Table | MatrixColumns | None = None
        if data is None:
            assert training is not None
            self.index = training.index[training.used]
        elif structure.from_matrix and is_array(data):
            self._source = MatrixColumns.of(data, structure.training_columns)
            self.index = pd.RangeIndex(self._source.transposed.shape[1])
        else:
            data = (
                data if structure.on_grid else with_scalars_repeated(data, structure.single_columns)
            )
            self._source = table = Table(data)
            self.index = self._grid_index(table) if structure.on_grid else self._index(table)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def are_training(self) -> bool:
        return self._source is None

    def _index(self, table: Table) -> pd.Index:
        """A mapping may hold columns of other lengths, which the model does not read."""
        structure = self._structure
        per_term = (structure.columns([term]) for term in range(len(structure.labels)))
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

    def complete(
        self, variables: Iterable[Expression], of_terms: bool = True
    ) -> tuple[Frame, Array | None]:
        """The rows that can be read, and their positions unless those are all rows."""
        scope = self._structure.scope
        columns = {name: self.column(name) for name in scope.column_names(variables)}
        frame = Frame(columns, scope, len(self))
        for name, column in columns.items():
            if self._structure.on_grid:
                if is_missing(column).any():
                    raise ValueError(f"{name!r} has missing values, but a grid must be complete.")
            elif len(column) != len(self):
                raise ValueError(f"{name!r} has {len(column)} values, but others have {len(self)}.")
        stay = self._structure.on_grid or (of_terms and scope.gaps is not None)
        gaps = [] if stay else list(map(is_missing, columns.values()))
        if not np.any(gaps):
            return frame, None
        rows = np.flatnonzero(~np.any(gaps, axis=0))
        return frame.take(rows), rows

    def numbers(
        self, variable: Expression, read: Callable[[Frame, Expression], Array] = Frame.numbers
    ) -> Array:
        frame, rows = self.complete([variable], of_terms=False)
        values = np.full(len(self), np.nan)
        if len(frame):
            values[slice(None) if rows is None else rows] = read(frame, variable)
        return values

    def argument(self, given: PerRow, name: str) -> Array:
        """From a column's name, or from a value per row."""
        if isinstance(given, str):
            return self.numbers(Name(given))
        return as_numbers(per_row(given, name, self.index), name)

    def add_effects(
        self, structure: Structure, term: int, updates: Sequence[Update], out: Array
    ) -> None:
        """Add each update's effect to its layer of `out`, which is updates × predictors × rows."""
        basis = structure.terms[term]
        frame, rows = self.complete(basis.variables)
        if rows is not None:
            out[:, :, np.setdiff1d(np.arange(len(self)), rows)] = np.nan
        if not len(frame):
            return
        self.count_beyond(basis, frame)
        if self.stand_ins and (needed := self.stand_ins.needed(basis, frame)).any():
            rows, mean = (
                np.arange(len(self)) if rows is None else rows,
                self.stand_ins.mean(structure, term),
            )
            # By differences of totals, since a file holds only the means of a term's first trees.
            means = np.reshape(list(map(mean, itertools.accumulate(updates))), out.shape[:2])
            out[:, :, rows[needed]] += np.diff(means, axis=0, prepend=0)[:, :, None]
            frame, rows = frame.take(np.flatnonzero(~needed)), rows[~needed]
        whole = self._structure.on_grid
        size = len(frame) if whole else _BLOCK
        for start in range(0, len(frame), size):
            block = slice(start, start + size)
            design = basis.on(frame if whole else frame.take(block))
            if whole and len(design) != len(self):
                raise ValueError(f"{basis.label} has {len(design)} rows, the grid {len(self)}.")
            place = block if rows is None else rows[block]
            for layer, update in zip(out, updates, strict=True):
                layer[:, place] += design.dot(update).reshape(len(layer), -1)

    def count_beyond(self, basis: Basis, frame: Frame) -> None:
        for leaf in () if self.are_training else basis.encoder.leaves():
            if isinstance(leaf, BSplines) and not (leaf.spline.cyclic or leaf.spline.flat):
                known = frame.take(frame.known([leaf.variable])) if self.stand_ins else frame
                x = known.numbers(leaf.variable) if len(known) else np.zeros(0)
                low, high = leaf.spline.breaks[[0, -1]]
                rounding = 1e-12 * (high - low)
                if count := np.count_nonzero((x < low - rounding) | (x > high + rounding)):
                    name = title(leaf.variable)
                    self.beyond[name] = max(int(count), self.beyond.get(name, 0))

    def warn_of_extrapolation(self) -> None:
        warn_of_extrapolation(self.beyond)


def warn_of_extrapolation(beyond: Mapping[str, int]) -> None:
    if beyond:
        counts = ", ".join(f"{n} value(s) of {name!r}" for name, n in beyond.items())
        warn(f"{counts} lie beyond the training range. Effects are extrapolated linearly.")
