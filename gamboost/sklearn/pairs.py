"""Pairs of variables, on top of a tuned additive model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import with_random_effects
from gamboost.effects.summaries.importance import importance
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.fit.terms import AdditiveTerms
from gamboost.inference.interactions import Screen, pair_term, screenable, standardised
from gamboost.learners.basis.basis import Basis
from gamboost.learners.term import Term
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split
from gamboost.training.additive import bases_of, context_of
from gamboost.training.tuning import best_trial, fitted, trial, with_shrinkage

_LEVEL = 0.05  # at which the best pair must be significant, for any to be tried
_MOST_SCREENED = 50  # variables
_EXACT = 1e-6  # the share of the first risk below which no pair has anything left to explain


def with_pairs(
    problem: Problem, most_pairs: int, splits: list[Split], workers: Workers
) -> tuple[Fit, list[Term]]:
    """The tuned fit, and the pairs that were added because held-out rows gained by them."""
    additive = best_trial(problem, splits, workers, only_predicts=True)
    problem, fit = additive.problem, fitted(additive.problem, additive.mstop)
    is_exact = abs(fit.path.risk[-1]) < _EXACT * abs(fit.path.risk[0])
    variables = _free_variables(fit) if most_pairs and not is_exact else []
    # A prior would take pairs that were screened for their evidence at face value.
    pairs = Pairs(with_shrinkage(problem, 0.0), variables, most_pairs)
    if not (found := pairs.best(fit.path.end, problem.weights, _LEVEL)):
        return fit, []
    # Each fold screens its own pairs, without its held-out rows.
    chosen = (pairs.best(x, split.weights) for x, split in zip(additive.ends, splits, strict=True))
    each = [pairs.added(terms).for_refits() for terms in chosen]
    second = trial(pairs.added(found), each, splits, workers, additive.ends)
    if not second.clearly_beats(additive, 1):
        return fit, []
    further = boost(second.problem, second.mstop or 0, fit.path.end).fit
    path = replace(fit.path, steps=fit.path.steps + further.path.steps)
    return with_random_effects(replace(further, path=path), second.problem), found


def search_again(
    problem: Problem, most_pairs: int, weights: Array, splits: list[Split]
) -> tuple[Problem, Estimate]:
    """The result on one fold, so that `evaluate` scores rows that it has not seen."""
    problem = problem.reweighted(weights)
    fit, _ = with_pairs(problem, most_pairs, splits, Workers(1, False))
    designs = fit.structure.terms.on(problem.sample.frame)
    return replace(problem, structure=fit.structure, designs=designs), fit.path.end


def _free_variables(fit: Fit) -> list[str]:
    """The variables by importance, but for groups and those whose constraint a pair could break."""
    structure = fit.structure
    constrained = (
        x for term in range(len(structure.labels)) for x in structure.terms[term].constrained
    )
    groups = (structure.terms.variables[term][0] for term in structure.random_terms)
    held = structure.scope.column_names([*constrained, *groups])
    names = [name for name in structure.all_columns if name not in held]
    shares = importance(fit, {name: name for name in names}).to_frame()["share"].round(9)
    return sorted(names, key=lambda name: -shares[name])


class Pairs:
    """The candidates for a problem's pairs, among the first of some variables."""

    def __init__(self, problem: Problem, variables: Sequence[str], count: int) -> None:
        self._problem = problem
        self._count = count
        frame = problem.sample.frame
        self._names = screenable(frame, variables)[:_MOST_SCREENED]
        columns = [frame.column(name) for name in self._names]
        self._screen = Screen(columns, problem.weights) if len(columns) > 1 else None
        self._bases: dict[str, tuple[Basis, ...]] = {}

    def best(self, estimate: Estimate, weights: Array, level: float = 1) -> list[Term]:
        """The strongest pairs, or none unless the first is significant after Bonferroni."""
        if self._screen is None:
            return []
        loss = self._problem.reweighted(weights).loss(estimate, plain=True)
        statistics = self._screen.statistics(*standardised(loss, slice(None))[:2])
        order = np.argsort(-statistics.round(5), kind="stable")[: self._count]
        if level < 1 and statistics.max() < scipy.special.chdtri(1, level / len(statistics)):
            return []
        frame = self._problem.sample.frame
        pairs = self._screen.pairs[order[statistics[order] > 1e-5]]
        return [pair_term(frame, self._names[a], self._names[b]) for a, b in pairs]

    def added(self, terms: Sequence[Term]) -> Problem:
        problem, structure = self._problem, self._problem.structure
        new = (x for term in terms for x in self._built(term) if x.label not in structure.positions)
        bases = AdditiveTerms([*structure.terms.parts(structure.predictors[0].terms), *new])
        predictor = structure.predictors[0]._replace(terms=range(len(bases)))
        structure = replace(structure, terms=bases, predictors=(predictor,))
        return replace(problem, structure=structure, designs=bases.on(problem.sample.frame))

    def _built(self, term: Term) -> tuple[Basis, ...]:
        if str(term) not in self._bases:
            sample, structure = self._problem.sample, self._problem.structure
            context = context_of(sample.frame, sample.weights, structure.family)
            self._bases[str(term)] = bases_of([term], context, structure.classes)
        return self._bases[str(term)]
