"""Partial effects on their evaluation_grids, as they are or centred, and their slopes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import mean_of
from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum, at_points
from gamboost.effects.partial.band import Band, sorted_if_monotone, with_ends
from gamboost.effects.partial.evaluation_grid import EvaluationGrid, evaluation_grids, for_display
from gamboost.effects.partial.partial_dependence import (
    PartialDependence,
    moving_variables,
    needs_partial_dependence,
)
from gamboost.effects.parts import Part
from gamboost.effects.prediction.tables import response_of
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.designs import TermDesign
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Level, Matrix
from gamboost.frame.expression import Expression, Name, title
from gamboost.frame.frame import Frame


class View(NamedTuple):
    """How effects are to be shown."""

    derivative: int = 0
    center: bool = False
    response: bool = False
    at: Mapping[str, Column] = {}
    band: Band | None = None


@dataclass(frozen=True, eq=False)
class Effect:
    """The sum of some terms. `values` holds "effect", and perhaps "lower" and "upper"."""

    structure: Structure
    title: str
    terms: list[int]
    grid: EvaluationGrid
    summary: TrainingSummary
    moving: Expression | None = None  # the variable of a partial dependence
    values: dict[str, Array] = field(default_factory=dict)
    gap: "Effect | None" = None  # where the first variable is missing, if it ever was

    @property
    def classes(self) -> list[Level]:
        return self.structure.classes

    @property
    def is_curve(self) -> bool:
        return len(self.grid.axes) == 1 and "tree" not in self.structure.terms.kinds[self.terms]

    @property
    def per_unit(self) -> str | None:
        """The number in `by`, if it multiplies all the terms and stands at 1."""
        by, *others = {self.structure.terms[term].by for term in self.terms}
        fixed = self.grid.values.keys() - {*self.grid.axes, *self.grid.factors}
        return by.name if isinstance(by, Name) and not others and by.name in fixed else None

    def linear_predictor(self, view: View) -> LinearPredictor:
        """The effect, or its derivative, at the points of the grid."""
        frame = self.grid.frame()
        designs = {term: self._design(term, frame, view.derivative) for term in self.terms}
        predictor = LinearPredictor.of(self.structure, len(frame), designs)
        if not view.center or view.derivative or self.per_unit:  # a slope has its own zero
            return predictor
        means = {term: mean_of(self.structure, term, self.summary) for term in self.terms}
        return replace(predictor, means=means)

    def evaluated(self, part: Part, view: View) -> "Effect":
        grid = None if view.derivative else self.grid.at_missing()
        gap = grid and replace(self, grid=grid)._with_values(part, view, [])
        return replace(
            self._with_values(part, view, [] if view.derivative else self.terms), gap=gap
        )

    def _with_values(self, part: Part, view: View, terms: list[int]) -> "Effect":
        """A band is sorted if all of `terms` are monotone."""
        predictor = self.linear_predictor(view)
        if view.band:
            arrange = partial(sorted_if_monotone, self.structure, terms, self.grid, predictor)
            found = list(with_ends(view.band, part, predictor, view.response, arrange))
        else:
            f = predictor.values(part.fit.totals)
            found = [response_of(part.fit, f).T if view.response else f]
        named = zip(["effect", "lower", "upper"], found, strict=False)
        return replace(self, values={name: x.ravel() for name, x in named})

    def _design(self, term: int, frame: Frame, derivative: int) -> TermDesign:
        if derivative:
            stencil = self._stencil(frame, derivative)
            summands = [(weight, at_points(self.structure, term, x)) for x, weight in stencil]
            return WeightedSum(summands, self.structure.outputs)
        if needs_partial_dependence(basis := self.structure.terms[term]):
            j = basis.split_on.index(self.moving)
            return PartialDependence(self.structure, term, j, basis.along(j, frame), self.summary)
        return at_points(self.structure, term, frame)

    def _stencil(self, frame: Frame, order: int) -> list[tuple[Frame, Array | float]]:
        """Central differences, which also see through a transformation such as log(x)."""
        if not self.is_curve:
            raise ValueError(
                f"A derivative needs a smooth curve in one variable, unlike {self.title}."
            )
        (name,) = self.grid.axes
        x, points = np.asarray(frame.column(name)), np.asarray(self.grid.values[name])
        if points[0] == points[-1]:
            return [(frame, 0.0)]
        h = np.resize(np.gradient(points), len(x)) * (1e-4 if order == 1 else 1e-2)
        x = np.clip(x, points[0] + h, points[-1] - h)
        weights = {-1: -0.5, 1: 0.5} if order == 1 else {-1: 1, 0: -2, 1: 1}
        return [
            (replace(frame, columns={**frame.columns, name: x + side * h}), weight / h**order)
            for side, weight in weights.items()
        ]

    def to_frame(self) -> pd.DataFrame:
        frame, classes = self.grid.frame(), self.classes
        rows = np.tile(np.arange(len(frame)), len(classes) or 1)
        added = {"class": np.repeat(np.array(classes, object), len(frame))} if classes else {}
        added |= self.values
        columns = {}
        for name, column in frame.columns.items():
            assert not isinstance(column, Matrix)
            columns[name + "_" * (name in added)] = for_display(column[rows], name, frame.scope)
        table = pd.DataFrame(columns | added)
        return pd.concat([table, self.gap.to_frame()], ignore_index=True) if self.gap else table


def group_of(structure: Structure, term: int) -> str:
    """In glmboost, the columns of a factor or of a basis say little one by one."""
    label, variables = structure.terms.labels[term], structure.terms.variables[term]
    if not structure.linear or structure.scope.matrices.keys() & structure.columns([term]):
        return structure.terms.groups.get(term, label)
    return ":".join(map(title, variables)) or label


def grouped(structure: Structure, terms: Sequence[int]) -> dict[str, list[int]]:
    """The parts of a decomposed variable go together, under the name of the whole."""
    groups: dict[str, list[int]] = {}
    for term in terms:
        groups.setdefault(group_of(structure, term), []).append(term)
    return {name if len(x) > 1 else structure.labels[x[0]]: x for name, x in groups.items()}


def effects(
    structure: Structure, summary: TrainingSummary, title: str, terms: list[int],
    named: Collection[str] = (),
) -> list[Effect]:  # fmt: skip
    """Not yet evaluated. A term on a matrix has no grid, and gives none."""
    if any(name in structure.scope.matrices for name in structure.columns(terms)):
        return []
    bases = [structure.terms[term] for term in terms]
    if not any(map(needs_partial_dependence, bases)):
        found = evaluation_grids(bases, structure.scope, summary)
        return [Effect(structure, title, terms, grid, summary) for grid in found]
    return [
        Effect(structure, title, terms, grid, summary, variable)
        for variable in moving_variables(structure, terms, named)
        for alone in [[x.only(variable) if needs_partial_dependence(x) else x for x in bases]]
        for grid in evaluation_grids(alone, structure.scope, summary)
    ]
