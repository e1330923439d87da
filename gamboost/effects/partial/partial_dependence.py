"""Trees on more than two variables are shown by their partial dependence on each."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeGuard

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import some
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.expression import Expression, title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.btree import Trees
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.trees.dependence import dependence, shares
from gamboost.trees.features import Features
from gamboost.trees.forest import Forest


def needs_partial_dependence(basis: Basis) -> TypeGuard[Trees]:
    return isinstance(basis, Trees) and len(basis.levels) > 2


def focal_variables(
    structure: Structure, terms: Sequence[int], named: Collection[str]
) -> list[Expression]:
    """The variables that all the terms have or, if any of them is `named`, only such."""
    bases = [structure.terms[term] for term in terms]
    columns = structure.scope.column_names
    first, *others = (basis.split_on for basis in bases if needs_partial_dependence(basis))
    read = [set(columns(basis.variables)) for basis in bases]
    shared = [v for v in first if all(v in x for x in others)]
    if not (shared := [v for v in shared if all(x.intersection(columns([v])) for x in read)]):
        raise ValueError(f"{some([basis.label for basis in bases])} have no variable in common.")
    return [v for v in shared if any(x in named for x in (title(v), *columns([v])))] or shared


def leading_variables(fit: Fit, term: int) -> list[Expression]:
    """The variables that the term's trees have gained most from, as many as a figure holds."""
    basis, forest = fit.structure.terms[term], fit.total(term)
    if not (needs_partial_dependence(basis) and isinstance(forest, Forest)):
        return []
    gains = forest.gains(len(basis.levels))
    count = min(np.count_nonzero(gains) or MOST_PANELS, MOST_PANELS)
    return [basis.split_on[j] for j in np.argsort(-gains, kind="stable")[:count]]


@dataclass(frozen=True, eq=False)
class PartialDependence:
    """A term on some values of one variable, averaged over the training rows for the others."""

    structure: Structure
    term: int
    variable: int
    points: Features
    summary: TrainingSummary

    def add(self, forest: Forest, out: Array) -> None:
        j = self.variable
        if self.summary.frame is None:  # the model can only be shortened, to its first trees
            found = self.summary.shares.get(f"{self.structure.key(self.term)} {j}", np.zeros(0))
        else:
            found = shares(forest, j, *_training_rows(self.structure, self.term, self.summary))
        out += dependence(forest, j, self.points, found)


def all_shares(fit: Fit, summary: TrainingSummary) -> Iterator[tuple[str, Array]]:
    """What a file keeps in place of the rows: the shares of one predictor's leaves, by key."""
    for term, forest in fit.totals.items():
        if isinstance(forest, Forest) and needs_partial_dependence(fit.structure.terms[term]):
            rows = _training_rows(fit.structure, term, summary)
            for j in sorted(set().union(*forest.variables)):
                yield f"{fit.structure.key(term)} {j}", shares(forest, j, *rows)


def _training_rows(
    structure: Structure, term: int, summary: TrainingSummary
) -> tuple[Features, Array]:
    basis = structure.terms[term]
    assert isinstance(basis, Trees) and summary.frame is not None and summary.weights is not None
    return basis.on(summary.frame), summary.weights
