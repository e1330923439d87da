"""Partial effects on their lattices, as they are or centred, and their slopes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.centring import mean_of
from gamboost.effects.linear_predictor import Form, Piece, at_points
from gamboost.effects.partial.band import Band, sorted_if_monotone, with_ends
from gamboost.effects.partial.evaluation_grid import Lattice, for_display, lattices
from gamboost.effects.partial.partial_dependence import Averaged, is_averaged, moving_variables
from gamboost.effects.parts import Part
from gamboost.effects.prediction.tables import response_of
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Level, Matrix
from gamboost.frame.expression import Expression, Name, title
from gamboost.frame.frame import Frame
from gamboost.learners.learner import OnRows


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
    lattice: Lattice
    support: TrainingSummary
    moving: Expression | None = None  # the variable of a partial dependence
    values: dict[str, Array] = field(default_factory=dict)
    gap: "Effect | None" = None  # where the first variable is missing, if it ever was

    @property
    def classes(self) -> list[Level]:
        return self.structure.classes

    @property
    def is_curve(self) -> bool:
        return len(self.lattice.axes) == 1 and "tree" not in self.structure.terms.kinds[self.terms]

    @property
    def per_unit(self) -> str | None:
        """The number in `by`, if it multiplies all the terms and stands at 1."""
        by, *others = {self.structure.terms[term].by for term in self.terms}
        fixed = self.lattice.values.keys() - {*self.lattice.axes, *self.lattice.factors}
        return by.name if isinstance(by, Name) and not others and by.name in fixed else None

    def form(self, view: View) -> Form:
        frame = self.lattice.frame()
        stencil = self._stencil(frame, view.derivative) if view.derivative else [(frame, 1.0)]
        pieces = (Piece(t, self._design(t, x), by) for x, by in stencil for t in self.terms)
        form = Form.of(self.structure, len(frame), pieces)
        if not view.center or view.derivative or self.per_unit:  # a slope has its own zero
            return form
        return replace(
            form, means={t: mean_of(self.structure, t, self.support) for t in self.terms}
        )

    def evaluated(self, part: Part, view: View) -> "Effect":
        lattice = None if view.derivative else self.lattice.at_gap()
        gap = lattice and replace(self, lattice=lattice)._with_values(part, view, [])
        return replace(
            self._with_values(part, view, [] if view.derivative else self.terms), gap=gap
        )

    def _with_values(self, part: Part, view: View, terms: list[int]) -> "Effect":
        """A band is sorted if all of `terms` are monotone."""
        form = self.form(view)
        if view.band:
            arrange = partial(sorted_if_monotone, self.structure, terms, self.lattice, form)
            found = list(with_ends(view.band, part, form, view.response, arrange))
        else:
            f = form.values(part.fit.totals)
            found = [response_of(part.fit, f).T if view.response else f]
        named = zip(["effect", "lower", "upper"], found, strict=False)
        return replace(self, values={name: x.ravel() for name, x in named})

    def _design(self, term: int, frame: Frame) -> OnRows | Averaged:
        if is_averaged(basis := self.structure.terms[term]):
            j = basis.split_on.index(self.moving)
            return Averaged(self.structure, term, j, basis.along(j, frame), self.support)
        return at_points(self.structure, term, frame)

    def _stencil(self, frame: Frame, order: int) -> list[tuple[Frame, Array | float]]:
        """Central differences, which also see through a transformation such as log(x)."""
        if not self.is_curve:
            raise ValueError(
                f"A derivative needs a smooth curve in one variable, unlike {self.title}."
            )
        (name,) = self.lattice.axes
        x, points = np.asarray(frame.column(name)), np.asarray(self.lattice.values[name])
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
        frame, classes = self.lattice.frame(), self.classes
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
    structure: Structure, support: TrainingSummary, title: str, terms: list[int],
    named: Collection[str] = (),
) -> list[Effect]:  # fmt: skip
    """Not yet evaluated. A term on a matrix has no lattice, and gives none."""
    if any(name in structure.scope.matrices for name in structure.columns(terms)):
        return []
    bases = [structure.terms[term] for term in terms]
    if not any(map(is_averaged, bases)):
        found = lattices(bases, structure.scope, support)
        return [Effect(structure, title, terms, lattice, support) for lattice in found]
    return [
        Effect(structure, title, terms, lattice, support, variable)
        for variable in moving_variables(structure, terms, named)
        for alone in [[x.only(variable) if is_averaged(x) else x for x in bases]]
        for lattice in lattices(alone, structure.scope, support)
    ]
