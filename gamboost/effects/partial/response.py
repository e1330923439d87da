"""The prediction on the response scale as some columns move, and the others are held."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from gamboost.effects.linear_predictor import Form, Piece, at_points
from gamboost.effects.partial.curves import Effect, View, grouped
from gamboost.effects.partial.evaluation_grid import Lattice, checked, for_display, lattices
from gamboost.effects.partial.partial_dependence import is_averaged, leading_variables
from gamboost.effects.parts import Part
from gamboost.effects.prediction.tables import own_offset
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import suggestion, warn
from gamboost.families.laws import responds_by_class
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, Level, Matrix, is_missing
from gamboost.frame.expression import Name
from gamboost.frame.reading import read_new_column
from gamboost.frame.series import ordinary, single
from gamboost.frame.table import Table
from gamboost.plotting.canvas import MOST_PANELS


@dataclass(frozen=True, eq=False, kw_only=True)
class ResponseEffect(Effect):
    """Its `terms` are those that read a column of the lattice."""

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
        return {*self.held, *self.lattice.values}

    def _others(self) -> dict[str, Column]:
        read = self.structure.columns(sorted({*self.fit.totals, *self.terms}))
        names = [x for x in read + offset_columns(self.structure) if x not in self._named]
        return {name: self.support.typical(name) for name in names} | dict(self.held)

    def form(self, view: View) -> Form:
        structure, moving = self.structure, self.lattice.frame()
        fixed = {name: x[np.zeros(len(moving), int)] for name, x in self._others().items()}
        frame = replace(moving, columns={**fixed, **moving.columns})
        pieces = (
            Piece(term, at_points(structure, term, frame), 1.0 - self._typical_group(term))
            for term in sorted({*self.fit.totals, *self.terms})
        )
        given = self.support.typical_offset() if structure.roles.given_offset else None
        start = own_offset(self.fit, frame, given)
        return replace(Form.of(structure, len(frame), pieces), start=start)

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


def read_at(structure: Structure, at: object, support: TrainingSummary) -> dict[str, Column]:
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
        if name in structure.all_columns and support.is_outside(name, column):
            warn(f"at puts {name!r} beyond the training range, so effects are extrapolated.")
    return found


def moving_columns(part: Part, terms: Sequence[int]) -> list[tuple[str, ...]]:
    """For each panel: the columns that `which` names, or else all those of a term."""
    structure, found = part.fit.structure, list[tuple[str, ...]]()
    for group in grouped(structure, terms).values():
        own, basis = structure.columns(group), structure.terms[group[0]]
        if named := [name for name in part.named if name in own]:
            found += [(name,) for name in named]
        elif is_averaged(basis):
            leading = leading_variables(part.fit, group[0], MOST_PANELS)
            found += [tuple(structure.scope.column_names([v])) for v in leading]
        elif own:
            found.append(tuple(own))
    unique = {frozenset(columns): columns for columns in reversed(found)}
    return [x for x in dict.fromkeys(found) if x in unique.values()]


def response_effects(
    part: Part, support: TrainingSummary, moving: Collection[str], at: Mapping[str, Column]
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
        free = [x for x in free if x not in by or support.is_factor(x) or x in part.named] or free
    for lattice in lattices(bases, structure.scope, support, free):
        shown = _with_values(lattice, several)
        yield ResponseEffect(structure, ", ".join(free), terms, shown, support, fit=fit, held=held)


def _with_values(lattice: Lattice, several: Mapping[str, Column]) -> Lattice:
    """Several values replace those of a moving column. Of any other, each gets a line."""
    values = {x: lattice.values[x] for x in lattice.values if x in lattice.axes + lattice.factors}
    lines = [name for name in several if name not in values or len(lattice.axes) == 2]
    given = {name: x for name, x in several.items() if isinstance(x, np.ndarray | Factor)}
    factors = list(dict.fromkeys(lattice.factors + lines))
    axes = [name for name in lattice.axes if name not in lines]
    return checked(lattice._replace(values=values | given, factors=factors, axes=axes), "at")
