"""Effects on their evaluation grids: some terms' sum, or its derivatives."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import Mean
from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum, at_points
from gamboost.effects.partial.band import (
    Band,
    Predictors,
    narrowed_if_monotone,
    on_scale,
    with_ends,
)
from gamboost.effects.partial.evaluation_grid import (
    EvaluationGrid,
    evaluation_grids,
    for_display,
    signal_grid,
)
from gamboost.effects.partial.partial_dependence import (
    PartialDependence,
    focal_variables,
    needs_partial_dependence,
)
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.fit.fit import Fit, Structure
from gamboost.fit.terms import TermDesign
from gamboost.frame.columns import Column, Level, Matrix
from gamboost.frame.expression import Expression, Name, title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.signal import coefficient_basis
from gamboost.learners.learner import OnRows
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import full


class EffectOptions(NamedTuple):
    """The arguments of `effect` and `plot` that say what is to be shown."""

    derivative: int = 0
    center: bool = False
    type: str = "link"
    at: Mapping[str, Column] = {}
    band: Band | None = None
    reference: Mapping[str, Column] = {}  # of ratios

    @property
    def response(self) -> bool:
        """Does it go through all terms of a variable, with the other columns held?"""
        return self.type != "link"

    @property
    def random_by_level(self) -> bool:
        """Are random effects shown alone, and not as the levels of a prediction?"""
        return self.type in ("link", "ratio") and not self.at


@dataclass(frozen=True, eq=False)
class Effect:
    """The sum of some terms. `values` holds "effect", and the further columns of a band."""

    structure: Structure
    title: str
    terms: list[int]
    grid: EvaluationGrid
    summary: TrainingSummary
    focal: Expression | None = None  # the variable of a partial dependence
    values: dict[str, Array] = field(default_factory=dict)
    at_missing: "Effect | None" = None  # where the first variable is missing, if it ever was
    usual_grid: EvaluationGrid | None = None  # if `grid` has values that the user chose

    @property
    def classes(self) -> list[Level]:
        return self.structure.classes

    @property
    def is_curve(self) -> bool:
        return len(self.grid.axes) == 1 and "tree" not in self.structure.terms.kinds[self.terms]

    @property
    def per_unit(self) -> str | None:
        """The name of the number in `by`, if it multiplies all the terms and stands at 1."""
        by, *others = {self.structure.terms[term].by for term in self.terms}
        fixed = self.grid.values.keys() - self.grid.varying
        return by.name if isinstance(by, Name) and not others and by.name in fixed else None

    @property
    def _unchosen(self) -> "Effect":
        """On its usual grid, which decides all that must not depend on the user's values."""
        return replace(self, grid=self.usual_grid, usual_grid=None) if self.usual_grid else self

    def at(self, chosen: Mapping[str, Column]) -> "Effect":
        """This effect at the user's values, of those columns that its terms read."""
        read = self.structure.columns(self.terms)
        if not (own := {name: x for name, x in chosen.items() if name in read}):
            return self
        for name in sorted(own.keys() - self.grid.values.keys()) if self.focal else ():
            raise ValueError(f'Partial dependence averages over {name!r}. Use type="response".')
        return replace(self, grid=self.grid.with_values(own), usual_grid=self.grid)

    def linear_predictor(self, options: EffectOptions) -> LinearPredictor:
        """The effect, or its derivative, at the points of the grid."""
        frame = self.grid.frame()
        if options.derivative:
            return self._derivative(frame, options.derivative)
        designs = {term: self._design(term, frame) for term in self.terms}
        centred = self.terms if self._is_centred(options) else []
        means = {term: self._mean(term) for term in centred}
        return LinearPredictor.of(self.structure, len(frame), designs, means=means)

    def _mean(self, term: int) -> Mean:
        return Mean(self.structure, term, self.summary)

    def _is_centred(self, options: EffectOptions) -> bool:
        is_asked = options.center or (options.band and not self._is_difference())
        return bool(is_asked) and not self._unchosen.per_unit  # a slope has its 0

    def _is_difference(self) -> bool:
        """Is it what a level adds to another's curve? Such terms cannot make a constant."""
        for term in self.terms:
            if self.structure.terms[term].by is None:
                return False
            if not isinstance(design := self._design(term, self._unchosen.grid.frame()), Design):
                return False
            sums = design.crossprod(ones := np.ones(len(design)))
            best = np.linalg.lstsq(full(design.gram(ones)), sums, 1e-12)[0]
            if np.abs(design.dot(best) - 1).max() < 1e-3:
                return False
        return True

    def predictors(self, fit: Fit, options: EffectOptions) -> Predictors:
        return [(fit, self.linear_predictor(options))]

    def evaluated(self, part: Part, options: EffectOptions) -> Self:
        """This effect with its `values`, and with those `at_missing`."""
        if options.derivative:
            return self._with_values(part, options, [])
        grid = self.grid.at_missing(options.at)
        at_missing = grid and replace(self, grid=grid)._with_values(part, options, [])
        return replace(self._with_values(part, options, self.terms), at_missing=at_missing)

    def _with_values(self, part: Part, options: EffectOptions, terms: list[int]) -> Self:
        """This effect with its `values`. A band is narrowed if all of `terms` are monotone."""
        effect, predictors = self, self.predictors(part.fit, options)
        found = {"effect": on_scale(part.fit, predictors, options.type)}
        if band := options.band:
            effect = self._under(refit := band.refit_of(part, self.terms))
            if effect is self:
                predictors = [(refit, predictors[0][1])]
            else:
                predictors = effect.predictors(refit, options)
            arrange = partial(
                narrowed_if_monotone, self.structure, terms, self.grid, predictors[0][1]
            )
            ends = with_ends(band, refit, predictors, options.type, arrange)
            boosted = {} if part.fit.covariance else {"boosted": found["effect"]}
            found = dict(zip(["effect", "lower", "upper"], ends, strict=True)) | boosted
        return replace(effect, values={name: x.ravel() for name, x in found.items()})

    def _under(self, refit: Fit) -> Self:
        return self

    def _design(self, term: int, frame: Frame) -> TermDesign:
        if needs_partial_dependence(basis := self.structure.terms[term]):
            j = basis.split_on.index(self.focal)
            return PartialDependence(self.structure, term, j, basis.along(j, frame), self.summary)
        return self._at_points(term, frame)

    def _at_points(self, term: int, frame: Frame) -> OnRows:
        return at_points(self.structure, self.structure.terms[term], frame)

    def _derivative(self, frame: Frame, order: int) -> LinearPredictor:
        stencil = self._stencil(frame, order)
        designs = {
            term: WeightedSum([(w, self._at_points(term, x)) for w, x in stencil])
            for term in self.terms
        }
        return LinearPredictor.of(self.structure, len(frame), designs)

    def _stencil(self, frame: Frame, order: int) -> list[tuple[Array, Frame]]:
        """The weights and points of central differences, which also serve for log(x)."""
        if not self.is_curve:
            raise ValueError(
                f"A derivative needs a smooth curve in one variable, unlike {self.title}."
            )
        (name,) = self.grid.axes
        points = np.asarray(self._unchosen.grid.values[name])
        if points[0] == points[-1]:
            return []
        x = np.asarray(frame.column(name))
        h = np.interp(x, points, np.gradient(points)) * (1e-4 if order == 1 else 1e-2)
        x = np.where((x < points[0]) | (x > points[-1]), x, x.clip(points[0] + h, points[-1] - h))
        weights = {-1: -0.5, 1: 0.5} if order == 1 else {-1: 1, 0: -2, 1: 1}
        return [
            (weight / h**order, replace(frame, columns={**frame.columns, name: x + side * h}))
            for side, weight in weights.items()
        ]

    def to_frame(self) -> pd.DataFrame:
        """A row for each point and class: the variables, then the `values`."""
        frame = self.grid.frame()
        rows = np.tile(np.arange(len(frame)), len(self.classes) or 1)
        classes = np.repeat(np.array(self.classes, object), len(frame))
        added = ({"class": classes} if self.classes else {}) | self.values
        columns = {}
        for name, column in frame.columns.items():
            assert not isinstance(column, Matrix)
            columns[name + "_" * (name in added)] = for_display(column[rows], name, frame.scope)
        table = pd.DataFrame(columns | added)
        if self.at_missing:
            return pd.concat([table, self.at_missing.to_frame()], ignore_index=True)
        return table


class CoefficientFunction(Effect):
    """β(s) of some terms on one signal, at its points. Those are the grid's only axis."""

    @classmethod
    def of(
        cls, structure: Structure, summary: TrainingSummary, terms: list[int], title: str
    ) -> "CoefficientFunction | None":
        """None unless the terms share a signal, and otherwise read only factors and `by`."""
        bases = [structure.terms[term] for term in terms]
        if not (found := signal_grid(bases, structure.scope, summary)):
            return None
        rugs = summary.rugs | {name: np.asarray(found.values[name]) for name in found.axes}
        return cls(structure, title, terms, found, replace(summary, rugs=rugs))

    def _is_centred(self, options: EffectOptions) -> bool:
        return False  # a slope has its 0

    def _at_points(self, term: int, frame: Frame) -> OnRows:
        basis = coefficient_basis(self.structure.terms[term], Name(self.grid.axes[0]))
        return at_points(self.structure, basis, frame)


def _group_of(structure: Structure, term: int) -> str:
    """The name of a term's group. In glmboost, the columns of a factor or a basis form one."""
    label = structure.terms.labels[term]
    if (
        not structure.linear
        or term in structure.linear.wholes
        or structure.scope.matrices.keys() & structure.columns([term])
    ):
        return structure.terms.groups.get(term, label)
    return ":".join(map(title, structure.terms.variables[term])) or label


def grouped(structure: Structure, terms: Sequence[int]) -> dict[str, list[int]]:
    """The terms by title. The parts of a decomposed variable go under the name of the whole."""
    groups: dict[str, list[int]] = {}
    for term in terms:
        groups.setdefault(_group_of(structure, term), []).append(term)
    return {name if len(x) > 1 else structure.labels[x[0]]: x for name, x in groups.items()}


def link_effects(
    structure: Structure, summary: TrainingSummary, terms: list[int], title: str = "",
    named: Collection[str] = (),
) -> list[Effect]:  # fmt: skip
    """The sum of some terms on each of its grids, not yet evaluated.

    Terms on a signal give their coefficient function, and those on another matrix nothing.
    """
    if function := CoefficientFunction.of(structure, summary, terms, title):
        return [function]
    if any(name in structure.scope.matrices for name in structure.columns(terms)):
        return []
    bases = [structure.terms[term] for term in terms]
    if not any(map(needs_partial_dependence, bases)):
        grids = evaluation_grids(bases, structure.scope, summary)
        return [Effect(structure, title, terms, grid, summary) for grid in grids]
    return [
        Effect(structure, title, terms, grid, summary, variable)
        for variable in focal_variables(structure, terms, named)
        for alone in [[x.only(variable) if needs_partial_dependence(x) else x for x in bases]]
        for grid in evaluation_grids(alone, structure.scope, summary)
    ]
