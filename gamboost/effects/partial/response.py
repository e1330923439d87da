"""Effects through all terms of a variable, with the other columns held: predictions and ratios."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from gamboost.effects.linear_predictor import LinearPredictor, WeightedSum
from gamboost.effects.partial.band import (
    Predictors,
)
from gamboost.effects.partial.effect import Effect, EffectOptions, grouped
from gamboost.effects.partial.evaluation_grid import (
    default_reference,
    evaluation_grids,
    single_value,
)
from gamboost.effects.partial.partial_dependence import (
    leading_variables,
    needs_partial_dependence,
)
from gamboost.effects.prediction.tables import own_offset
from gamboost.effects.scales import ratio_of
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.fit.fit import Fit
from gamboost.fit.terms import TermDesign
from gamboost.frame.columns import Column, Level, Matrix
from gamboost.frame.expression import Name
from gamboost.frame.frame import Frame


@dataclass(frozen=True, eq=False, kw_only=True)
class ResponseEffect(Effect):
    """The prediction as the grid's columns vary. Its `terms` are those that read one of them."""

    fit: Fit
    held: Mapping[str, Column] = field(default_factory=dict)  # at the user's single values

    @property
    def classes(self) -> list[Level]:
        return list(self.structure.levels) if self.structure.family.responds_by_class else []

    @property
    def per_unit(self) -> None:
        return None

    def _typical_group(self, term: int) -> bool:
        """Is it a random effect whose group is not named? The typical group has the effect 0."""
        groups = self.structure.scope.column_names(self.structure.terms[term].random_groups)
        return any(name not in self.held and name not in self.grid.values for name in groups)

    def _fixed(self) -> dict[str, Column]:
        """The single value of each column outside the grid: the user's, or a typical one."""
        read = self.structure.columns(self.fit.totals) + self.structure.offset_columns
        others = (name for name in read if name not in self.held and name not in self.grid.values)
        return {name: self.summary.typical(name) for name in others} | dict(self.held)

    def _under(self, refit: Fit) -> Self:
        """A refit may have further terms, whose columns must be held too."""
        return replace(self, fit=refit)

    def predictors(self, fit: Fit, options: EffectOptions) -> Predictors:
        """Each one's prediction on the link scale, at the points of the grid."""
        frame, found = self._frame(), []
        for own, (span, _, _) in zip(fit.each, self.structure.predictors, strict=True):
            designs: dict[int, TermDesign] = {
                term - span.start: self._at_points(term, frame)
                for term in self.fit.totals
                if term in span and not self._typical_group(term)
            }
            given = self.summary.typical_offset() if own.structure.roles.given_offset else None
            offset = own_offset(own, frame, given)
            found.append((own, LinearPredictor.of(self.structure, len(frame), designs, offset)))
        return found

    def _columns_that_matter(self) -> set[str]:
        counted = [term for term in self.fit.totals if not self._typical_group(term)]
        return {*self.structure.columns(counted), *self.structure.offset_columns, *self.held}

    @property
    def fixed_values(self) -> dict[str, object]:
        """Those of the columns outside the grid, as the user would write them."""
        read = self._columns_that_matter()
        return self._shown({name: x for name, x in self._fixed().items() if name in read})

    def _shown(self, single: Mapping[str, Column]) -> dict[str, object]:
        return {
            name: x.values[0].tolist()
            if isinstance(x, Matrix)
            else single_value(x, name, self.structure.scope)
            for name, x in single.items()
        }

    def _frame(self, replaced: Mapping[str, Column] = {}) -> Frame:
        """The grid's points with all columns, of which some may be `replaced` by one value."""
        frame = self.grid.frame()
        fixed, own = (
            {name: x[np.zeros(len(frame), int)] for name, x in single.items()}
            for single in (self._fixed(), replaced)
        )
        return replace(frame, columns={**fixed, **frame.columns, **own})

    def to_frame(self) -> pd.DataFrame:
        """The effect's table, with the values of the fixed columns in `attrs["at"]`."""
        table = super().to_frame()
        table.attrs["at"] = self.fixed_values
        return table


@dataclass(frozen=True, eq=False, kw_only=True)
class RatioEffect(ResponseEffect):
    """The odds, rate or hazard at each point, over that with some columns at their `reference`."""

    reference: Mapping[str, Column]

    @property
    def classes(self) -> list[Level]:
        return self.structure.classes

    @property
    def reference_values(self) -> dict[str, object]:
        return self._shown(self.reference)

    @property
    def _changing(self) -> list[int]:
        """The terms that do not cancel."""
        return [
            term
            for term in self.fit.totals
            if self.reference.keys() & self.structure.columns([term])
            and not self._typical_group(term)
        ]

    def _columns_that_matter(self) -> set[str]:
        return set(self.structure.columns(self._changing))

    def predictors(self, fit: Fit, options: EffectOptions) -> Predictors:
        """The logarithm of the ratio, so that its band allows for the reference's error too."""
        frames = self._frame(), self._frame(self.reference)
        factor = np.full(len(frames[0]), ratio_of(self.structure.family)[1])
        designs = {
            term: WeightedSum(
                [
                    (sign * factor, self._at_points(term, x))
                    for sign, x in zip((1, -1), frames, strict=True)
                ]
            )
            for term in self._changing
        }
        return [(fit, LinearPredictor.of(self.structure, len(factor), designs))]

    def to_frame(self) -> pd.DataFrame:
        table = super().to_frame()
        table.attrs["reference"] = self.reference_values
        return table


def focal_columns(part: Part, terms: Sequence[int]) -> list[tuple[str, ...]]:
    """For each panel: the columns that `which` names, or else all those of a term."""
    found: list[tuple[str, ...]] = []
    names = part.named_columns
    for group in grouped(part.structure, terms).values():
        own = part.structure.columns(group)
        if named := [name for name in names if name in own]:
            found += [(name,) for name in named]
        elif needs_partial_dependence(part.structure.terms[group[0]]):
            leading = leading_variables(part.fit, group[0])
            found += [tuple(part.structure.scope.column_names([v])) for v in leading]
        elif own:
            found.append(tuple(own))
    unique = {frozenset(columns): columns for columns in reversed(found)}
    return [x for x in dict.fromkeys(found) if x in unique.values()]


def response_effects(
    part: Part, summary: TrainingSummary, focal: Collection[str], options: EffectOptions
) -> Iterator[ResponseEffect]:
    """The effects of some columns on the response scale or as ratios, not yet evaluated.

    A column with one value in `at` stays there, unless no other is left to vary.
    """
    structure, at = part.structure, options.at
    if matrices := [name for name in focal if name in structure.scope.matrices]:
        raise ValueError(f"{matrices[0]!r} is a matrix, so it cannot move along an axis.")
    free = [name for name in focal if len(at.get(name, ())) != 1] or list(focal)
    held = {name: x for name, x in at.items() if len(x) == 1 and name not in free}
    chosen = {name: x for name, x in at.items() if name not in held}
    terms = [t for t in range(len(structure.labels)) if set(structure.columns([t])) & {*free}]
    shown_terms = [term for term in terms if term in part.fit.totals or term in (part.terms or ())]
    bases = [structure.terms[term] for term in shown_terms]
    if len(free) > 1:  # a number in `by` is held, so that a curve stays a curve
        by = {x.by.name for x in bases if isinstance(x.by, Name) and len(x.variables) > 1}
        free = [x for x in free if x not in by or summary.is_factor(x) or x in part.named] or free
    for grid in evaluation_grids(bases, structure.scope, summary, free):
        varying = {name: x for name, x in grid.values.items() if name in grid.varying}
        shown = grid._replace(values=varying).with_values(chosen)
        effect = structure, ", ".join(free), terms, shown, summary
        if options.type != "ratio":
            yield ResponseEffect(*effect, fit=part.fit, held=held)
            continue
        moved = grid.axes or grid.factors[:1]
        reference = {x: default_reference(x, bases, structure.scope, summary) for x in moved}
        given = {name: x for name, x in options.reference.items() if name in moved}
        yield RatioEffect(*effect, fit=part.fit, held=held, reference=reference | given)
