"""The prediction on the response scale as some columns move, and the others are held."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum, at_points
from gamboost.effects.partial.curves import Effect, View, grouped
from gamboost.effects.partial.evaluation_grid import (
    EvaluationGrid,
    checked,
    evaluation_grids,
    for_display,
)
from gamboost.effects.partial.partial_dependence import leading_variables, needs_partial_dependence
from gamboost.effects.parts import Part
from gamboost.effects.prediction.tables import own_offset
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import suggestion, warn
from gamboost.families.laws import responds_by_class
from gamboost.fit.designs import TermDesign
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, Level, Matrix, is_missing
from gamboost.frame.expression import Name
from gamboost.frame.frame import Frame
from gamboost.frame.reading import read_new_column
from gamboost.frame.series import ordinary, single
from gamboost.frame.table import Table
from gamboost.plotting.canvas import MOST_PANELS


@dataclass(frozen=True, eq=False, kw_only=True)
class ResponseEffect(Effect):
    """Its `terms` are those that read a column of the grid."""

    fit: Fit
    held: Mapping[str, Column] = field(default_factory=dict)  # at the user's single values

    @property
    def classes(self) -> list[Level]:
        return list(self.structure.levels) if responds_by_class(self.structure.family) else []

    @property
    def per_unit(self) -> None:
        return None

    def _typical_group(self, term: int) -> bool:
        """Is it a random effect whose group is not named? The typical group has the effect 0."""
        groups = self.structure.terms[term].random_groups
        return bool(set(self.structure.scope.column_names(groups)) - self._named)

    @property
    def _named(self) -> set[str]:
        return {*self.held, *self.grid.values}

    def _others(self) -> dict[str, Column]:
        read = self.structure.columns(sorted({*self.fit.totals, *self.terms}))
        names = [x for x in read + offset_columns(self.structure) if x not in self._named]
        return {name: self.summary.typical(name) for name in names} | dict(self.held)

    def linear_predictor(self, view: View) -> LinearPredictor:
        structure, moving = self.structure, self.grid.frame()
        fixed = {name: x[np.zeros(len(moving), int)] for name, x in self._others().items()}
        frame = replace(moving, columns={**fixed, **moving.columns})
        designs = {t: self._on(t, frame) for t in sorted({*self.fit.totals, *self.terms})}
        given = self.summary.typical_offset() if structure.roles.given_offset else None
        offset = own_offset(self.fit, frame, given)
        return LinearPredictor.of(structure, len(frame), designs, offset)

    def _on(self, term: int, frame: Frame) -> TermDesign:
        design = at_points(self.structure, term, frame)
        return WeightedSum([], self.structure.outputs) if self._typical_group(term) else design

    def to_frame(self) -> pd.DataFrame:
        table, structure = super().to_frame(), self.structure
        counted = [term for term in self.fit.totals if not self._typical_group(term)]
        read = {*structure.columns(counted), *offset_columns(structure), *self.held}
        table.attrs["at"] = {
            name: x.values[0].tolist()
            if isinstance(x, Matrix)
            else for_display(x, name, structure.scope).tolist()[0]
            for name, x in self._others().items()
            if name in read
        }
        return table


def offset_columns(structure: Structure) -> list[str]:
    roles = structure.roles
    return [] if roles.given_offset else structure.scope.column_names(roles.offsets)


def read_at(structure: Structure, at: object, summary: TrainingSummary) -> dict[str, Column]:
    if not isinstance(at, Mapping | pd.Series):
        raise ValueError(f"at must map columns to their values, unlike {at!r}.")
    known, found = structure.all_columns + offset_columns(structure), {}
    for name, given in ((str(name), given) for name, given in at.items()):
        if name not in known:
            raise ValueError(
                f"at has {name!r}, which the model does not read.{suggestion(name, known)}"
            )
        values = ordinary(given) if np.ndim(given) else single(given)
        values = np.atleast_2d(values) if name in structure.scope.matrices else pd.Series(values)
        found[name] = column = read_new_column(Table({name: values}), name, structure.scope)
        if not len(column) or is_missing(column).any():
            raise ValueError(f"at has a missing value, or none, for {name!r}.")
        if isinstance(column, Matrix) and len(column) > 1:
            raise ValueError(f"at takes one row of the matrix {name!r}.")
        if name in structure.all_columns and summary.is_outside(name, column):
            warn(f"at puts {name!r} beyond the training range, so effects are extrapolated.")
    return found


def moving_columns(part: Part, terms: Sequence[int]) -> list[tuple[str, ...]]:
    """For each panel: the columns that `which` names, or else all those of a term."""
    structure, found = part.fit.structure, list[tuple[str, ...]]()
    for group in grouped(structure, terms).values():
        own, basis = structure.columns(group), structure.terms[group[0]]
        if named := [name for name in part.named if name in own]:
            found += [(name,) for name in named]
        elif needs_partial_dependence(basis):
            leading = leading_variables(part.fit, group[0], MOST_PANELS)
            found += [tuple(structure.scope.column_names([v])) for v in leading]
        elif own:
            found.append(tuple(own))
    unique = {frozenset(columns): columns for columns in reversed(found)}
    return [x for x in dict.fromkeys(found) if x in unique.values()]


def response_effects(
    part: Part, summary: TrainingSummary, moving: Collection[str], at: Mapping[str, Column]
) -> Iterator[ResponseEffect]:
    """A column with one value in `at` stays there, unless no other is left to move."""
    fit, structure = part.fit, part.fit.structure
    if matrices := [name for name in moving if name in structure.scope.matrices]:
        raise ValueError(f"{matrices[0]!r} is a matrix, so it cannot move along an axis.")
    free = [name for name in moving if len(at.get(name, ())) != 1] or list(moving)
    several = {name: x for name, x in at.items() if len(x) > 1}
    held = {name: x for name, x in at.items() if name not in several and name not in free}
    candidates = sorted({*fit.totals, *(part.terms or ())})
    terms = [t for t in candidates if set(structure.columns([t])).intersection(free)]
    bases = [structure.terms[term] for term in terms]
    if len(free) > 1:  # a number in `by` is held, so that a curve stays a curve
        by = {x.by.name for x in bases if isinstance(x.by, Name) and len(x.variables) > 1}
        free = [x for x in free if x not in by or summary.is_factor(x) or x in part.named] or free
    for grid in evaluation_grids(bases, structure.scope, summary, free):
        shown = _with_values(grid, several)
        yield ResponseEffect(structure, ", ".join(free), terms, shown, summary, fit=fit, held=held)


def _with_values(grid: EvaluationGrid, several: Mapping[str, Column]) -> EvaluationGrid:
    """Several values replace those of a moving column. Of any other, each gets a line."""
    values = {x: grid.values[x] for x in grid.values if x in grid.axes + grid.factors}
    lines = [name for name in several if name not in values or len(grid.axes) == 2]
    given = {name: x for name, x in several.items() if isinstance(x, np.ndarray | Factor)}
    factors = list(dict.fromkeys(grid.factors + lines))
    axes = [name for name in grid.axes if name not in lines]
    return checked(grid._replace(values=values | given, factors=factors, axes=axes), "at")
