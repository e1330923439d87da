"""The main effect of a variable that is in pairs: its own terms, and each pair's mean."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from gamboost.arrays import Array
from gamboost.effects.average_effect import Mean
from gamboost.effects.marginals import averaged, can_average, independent
from gamboost.effects.partial.effect import Effect
from gamboost.effects.partial.evaluation_grid import evaluation_grids
from gamboost.effects.partial.partial_dependence import focal_variables, needs_partial_dependence
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Structure
from gamboost.frame.frame import Frame
from gamboost.learners.learner import OnRows

_MAPS = "bspatial(", "brad("


@dataclass(frozen=True, eq=False, kw_only=True)
class MainEffect(Effect):
    """A sum of terms, averaged over the columns that its grid lacks."""

    names: Sequence[str]  # the columns whose effect it is

    @property
    def per_unit(self) -> None:
        return None

    def _is_difference(self) -> bool:
        return False

    def _at_points(self, term: int, frame: Frame) -> OnRows:
        return averaged(self.structure, self.summary, term, frame)

    def _mean(self, term: int) -> Mean:
        columns = self.structure.columns([term])
        own = [name for name in columns if name in self.names]
        if own == columns or needs_partial_dependence(self.structure.terms[term]):
            return super()._mean(term)
        return _MeanOfAveraged(self.structure, term, self.summary, own)


@dataclass(frozen=True, eq=False)
class _MeanOfAveraged(Mean):
    """It differs from the pair's mean over the rows if the two variables are dependent."""

    names: Sequence[str]

    @cached_property
    def _design(self) -> OnRows:
        points, _ = independent(self.structure, self.summary, self.names)
        return averaged(self.structure, self.summary, self.term, points)

    @property
    def _shares(self) -> Array:
        return independent(self.structure, self.summary, self.names)[1]


def paired_columns(structure: Structure, term: int) -> list[str]:
    """The columns of a pair, or of a term on still more. `by` alone makes no pair."""
    if not can_average(structure, term) or needs_partial_dependence(basis := structure.terms[term]):
        return []
    columns = structure.scope.column_names(x for x in basis.variables if x != basis.by)
    return structure.columns([term]) if len(columns) > 1 else []


def has_main_effect(
    structure: Structure, terms: Sequence[int], names: Collection[str], at: Collection[str]
) -> bool:
    """Are some named columns in a pair, and can all their terms be averaged over the others?"""
    each = [set(structure.columns([term])) for term in terms]
    if not all(own.intersection(names) for own in each):
        return False
    if structure.scope.matrices.keys() & structure.columns(terms):
        return False
    if not at and all(structure.terms.labels[term].startswith(_MAPS) for term in terms):
        return False  # a coordinate stands for its map
    if len(names) > 1 and any(needs_partial_dependence(structure.terms[term]) for term in terms):
        return False
    return any({*names} <= {*paired_columns(structure, term)} for term in terms)


def main_effects(
    structure: Structure, summary: TrainingSummary, terms: list[int], names: Sequence[str]
) -> list[Effect]:
    """The joint effect of some columns on each of its grids, not yet evaluated."""
    bases = [structure.terms[term] for term in terms]
    trees = [term for term in terms if needs_partial_dependence(structure.terms[term])]
    focal = focal_variables(structure, trees, names)[0] if trees else None
    return [
        MainEffect(structure, ", ".join(names), terms, grid, summary, focal, names=names)
        for grid in evaluation_grids(bases, structure.scope, summary, names)
    ]
