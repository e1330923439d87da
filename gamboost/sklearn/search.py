"""The stages of a self-tuning fit: the first terms, finer curves, and then pairs.

Each stage goes on from the last, and stays only if held-out rows gain by it.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import with_random_effects
from gamboost.effects.summaries.importance import importance
from gamboost.families.base import has_likelihood
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.fit.terms import AdditiveTerms
from gamboost.learners.basis.basis import Basis
from gamboost.learners.term import Term
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split
from gamboost.sklearn.automatic_terms import MANY_ROWS
from gamboost.sklearn.detail import Scores
from gamboost.sklearn.refinements import Names, Refinement, Refinements
from gamboost.training.additive import bases_of, context_of
from gamboost.training.tuning import Trial, best_trial, fitted, trial, with_shrinkage

_SLOW = 2e-3  # on a large table, a gain that is not worth the wait, as a share of the noise
_EXACT = 1e-6  # the share of the first risk below which nothing is left to explain
# Of a stage's fall in the held-out risk, for a term to stay. On few rows, chance gives more.
_LEAST_SHARE, _LEAST_SHARE_OF_FEW = 0.002, 0.01
_FIRST_PAIRS = 10
Chooser: TypeAlias = Callable[[Scores, Sequence[Refinement]], list[Refinement]]


class Scope(NamedTuple):
    """What a search may add."""

    curves: bool
    pairs: int


def is_large(problem: Problem) -> bool:
    return int(np.count_nonzero(problem.weights)) >= MANY_ROWS


def first_trial(problem: Problem, splits: Sequence[Split], workers: Workers) -> Trial:
    if not is_large(problem):
        return best_trial(problem, splits, workers, only_predicts=True)
    plain = with_shrinkage(problem, 0.0).sharing()
    each = [plain.for_refits()] * len(splits)
    return trial(plain, each, splits, workers, least_gain=_least_gain(problem, 0.0))


def _least_gain(problem: Problem, risk: float) -> float:
    """What some steps on a large table must gain. With many classes they take longer."""
    noise = 0.5 if has_likelihood(problem.family) else abs(risk)  # a likelihood has it as its unit
    if problem.family.are_rates(problem.y, problem.weights):  # whose risk is per unit of exposure
        noise /= problem.weights.mean()
    return is_large(problem) * _SLOW * noise * problem.structure.outputs


def searched(
    first: Trial, scope: Scope, splits: Sequence[Split], workers: Workers
) -> tuple[Fit, list[Term]]:
    """The tuned fit, and the terms that were added to those of the `first` trial."""
    search = _Search(first, splits, workers)
    risks = search.fit.path.risk
    if not any(scope) or abs(risks[-1]) < _EXACT * abs(risks[0]):
        return search.fit, []
    candidates = Refinements(first.problem, _free_variables(search.fit))
    if not is_large(first.problem):
        if scope.pairs and candidates.has_pair(Scores.of(first.problem, search.fit.path.end)):
            search.extend(partial(candidates.coarse_pairs, scope.pairs))
    else:
        if scope.curves:
            search.extend(candidates.curves)
        count = min(scope.pairs, _FIRST_PAIRS)
        if count and search.extend(partial(candidates.pairs, count)):
            search.extend(partial(candidates.pairs, scope.pairs))  # what the first round had hidden
    return search.fit, [x.term for x in search.whole.added]


def search_again(
    problem: Problem, scope: Scope, weights: Array, splits: list[Split]
) -> tuple[Problem, Estimate]:
    """The result on one fold, so that `evaluate` scores rows that it has not seen."""
    problem, workers = problem.reweighted(weights), Workers(1, False)
    fit, _ = searched(first_trial(problem, splits, workers), scope, splits, workers)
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


class _Terms(NamedTuple):
    problem: Problem
    added: tuple[Refinement, ...] = ()


def _shares(folds: Sequence[_Terms], tried: Trial) -> defaultdict[Names, float]:
    """Each added term's part of the fall in the held-out risk. One that fits noise has none."""
    gains, total = defaultdict[Names, float](float), 0.0
    for fold, (fit, risks, _), share in zip(folds, tried.runs, tried.shares, strict=True):
        falls = np.nan_to_num(-share * np.diff(risks))[: tried.mstop]
        selected, total = fit.path.selected[: tried.mstop], total + falls.sum()
        for names, term in fold.added:
            gains[names] += falls[selected == fit.structure.positions[str(term)]].sum()
    return defaultdict(float, {names: gain / total for names, gain in gains.items() if total > 0})


class _Search:
    """The fit to all rows and, beside it, that of each fold, which chooses its terms for itself."""

    def __init__(self, first: Trial, splits: Sequence[Split], workers: Workers) -> None:
        self._trial, self._splits, self._workers = first, splits, workers
        self.fit = fitted(first.problem, first.mstop)
        # A prior would take terms that were screened for their evidence at face value.
        self.whole = _Terms(with_shrinkage(first.problem, 0.0))
        self._folds = [self.whole] * len(splits)
        self._bases: dict[str, tuple[Basis, ...]] = {}

    def extend(self, choose: Chooser) -> bool:
        """Goes on with the chosen terms, if held-out rows gain by that."""
        start, ends = self.fit.path.end, self._trial.ends
        if not (found := choose(Scores.of(self.whole.problem, start), self.whole.added)):
            return False
        folds = []
        for own, end, split in zip(self._folds, ends, self._splits, strict=True):
            scores = Scores.of(own.problem.reweighted(split.weights), end)
            folds.append(self._with(own, choose(scores, own.added)))
        before, each = self.whole.problem, [fold.problem.for_refits() for fold in folds]
        least = _least_gain(before, self._trial.risk)
        tried = trial(before, each, self._splits, self._workers, ends, least)
        if not (tried.mstop and tried.clearly_beats(self._trial, 1)):
            return False
        shares = _shares(folds, tried)
        least_share = _LEAST_SHARE if is_large(before) else _LEAST_SHARE_OF_FEW
        if not (strong := [x for x in found if shares[x.names] >= least_share]):
            return False
        whole = self._with(self.whole, strong)
        further = boost(whole.problem, tried.mstop, start).fit
        path = replace(self.fit.path, steps=self.fit.path.steps + further.path.steps)
        self.fit = with_random_effects(replace(further, path=path), whole.problem)
        self._trial, self._folds, self.whole = tried, folds, whole
        return True

    def _with(self, terms: _Terms, found: Sequence[Refinement]) -> _Terms:
        """Terms compete by their gain per df, or the most flexible would win by its noise."""
        problem, structure = terms.problem, terms.problem.structure
        new = (x for own in found for x in self._built(own.term))
        bases = AdditiveTerms([
            *structure.terms.parts(structure.predictors[0].terms),
            *(x for x in new if x.label not in structure.positions),
        ])  # fmt: skip
        predictor = structure.predictors[0]._replace(terms=range(len(bases)))
        dfs = np.array([basis.df or basis.width or 1 for basis in bases])
        balance = 1 / dfs if is_large(problem) else None
        structure = replace(structure, terms=bases, predictors=(predictor,), balance=balance)
        designs = bases.on(problem.sample.frame).kept()
        problem = replace(problem, structure=structure, designs=designs, shared=None)
        return _Terms(problem.sharing(), (*terms.added, *found))

    def _built(self, term: Term) -> tuple[Basis, ...]:
        if str(term) not in self._bases:
            sample, structure = self.whole.problem.sample, self.whole.problem.structure
            context = context_of(sample.frame, sample.weights, structure.family)
            self._bases[str(term)] = bases_of([term], context, structure.classes)
        return self._bases[str(term)]
