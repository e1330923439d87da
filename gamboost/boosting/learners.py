"""For each predictor, what finds its best term: the engine's quickest search, in a metric."""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.all_classes import AgainstLast
from gamboost.boosting.metric import Metric
from gamboost.boosting.problem import Problem
from gamboost.engine.search.candidates import BareColumns, Smoothers
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.prepared import Prepared
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.solvers.banded import Banded
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.fit.designs import ColumnDesigns
from gamboost.fit.path import Estimate
from gamboost.learners.learner import BaseFit, Best, Learner, LeastSquares, Position

_Quick: TypeAlias = LeastSquares | Banded | WideRidge


class Learners:
    """`expected` is the likely number of steps. `plain` takes no shortcut."""

    strengths: Array  # each term's λ and df, as of the last renewal

    def __init__(
        self, problem: Problem, start: Estimate, expected: int, squared: bool, plain: bool
    ) -> None:
        self._problem, self._squared, self._plain = problem, squared, plain
        self._end = start.mstop + expected
        self._prepared: dict[range, Prepared] = {}
        self._rates: dict[int, float] = {}  # λ per unit of weight, which renewals hardly change
        self.renew(start)

    def __getitem__(self, parameter: int) -> Learner:
        return self._each[parameter]

    def renew(self, estimate: Estimate) -> None:
        problem, strengths = self._problem, []
        self._each: list[Learner] = []
        metrics = problem.metrics(estimate)
        for predictor, metric in zip(problem.structure.predictors, metrics, strict=True):
            learner, own = self._best_of(predictor.terms, metric.weights, estimate)
            learner = learner if metric.to_working is None else _Scoring(learner, metric)
            if problem.is_symmetric:
                learner = AgainstLast(learner, problem.structure)
                own = own * np.c_[np.ones(len(own)), self._share_of_df]
            tried = problem.structure.method == "noncyclic"
            self._each.append(_Remembering(learner) if tried else learner)
            strengths.append(own)
        self.strengths = np.concatenate(strengths)

    @cached_property
    def _share_of_df(self) -> list[float]:
        """Of each term's df for all classes, the share that the differences have."""
        own, wider = self._problem.structure, self._problem.for_learners.structure
        terms = range(len(own.labels))
        return [own.terms[t].width / (wider.terms[t].width or 1) for t in terms]

    def _best_of(self, terms: range, weights: Array, at: Estimate) -> tuple[Learner, Array]:
        problem = self._problem.for_learners
        structure, able = problem.structure, problem.able
        if isinstance(problem.designs, ColumnDesigns) and not self._plain:
            balance = able * (1.0 if structure.balance is None else structure.balance)
            columns = BareColumns(problem.designs, terms, weights, balance)
            return PrunedSearch(columns, columns.pack), np.outer(columns.shrinkage, [0, 1])
        quick: dict[int, _Quick] = {}
        prepared, tracks = None, False
        if not self._plain:
            prepared = self._prepared[terms] = self._prepared.get(terms) or problem.prepared(terms)
            quick, tracks = self._quick(prepared, weights, at)
        each = [quick.get(t) or problem.learner(t, weights, at.totals.get(t)) for t in terms]
        strengths = np.array([learner.strength for learner in each])
        each = [learner for learner in each if able[learner.term]]
        linear = [x for x in each if isinstance(x, LeastSquares | Banded)]
        if not (prepared and linear):
            return Best([x for x in each if not isinstance(x, Banded)]), strengths
        smoothers = Smoothers(linear, weights, structure.balance, prepared)
        designs = problem.designs
        fast = (
            GramUpdates(smoothers)
            if tracks
            else PrunedSearch(smoothers, smoothers.pack_on(designs))
        )
        others = [x for x in each if not isinstance(x, LeastSquares | Banded)]
        return Best([fast, *others]) if others else fast, strengths

    def _quick(
        self, prepared: Prepared, weights: Array, at: Estimate
    ) -> tuple[dict[int, _Quick], bool]:
        """The linear terms in their quickest forms, and whether `GramUpdates` pays for them."""
        problem, bases = self._problem.for_learners, prepared.bases
        rows = problem.designs.rows
        found: dict[int, _Quick] = {}
        for term in bases if rows is None else ():
            bases[term].require_rows(prepared.designs[term], len(weights))
        wide = (
            [] if problem.family.per_class else [t for t in bases if WideRidge.may_suit(bases[t])]
        )
        for term in wide:
            options = weights, problem.structure.trace, problem.balance(term)
            if ridge := WideRidge.of(term, bases[term], prepared.design(term, rows), *options):
                found[term] = ridge
        rest = [(prepared.designs[t].storage, bases[t].width) for t in bases if t not in found]
        tracks = GramUpdates.pays(rest, len(weights), self._lifetime(at.mstop), self._squared)
        if not tracks:  # which needs the eigendecompositions
            total = float(weights.sum())
            guesses = {term: rate * total for term, rate in self._rates.items()}
            for banded in prepared.banded(weights, rows, guesses):
                found[banded.term], self._rates[banded.term] = banded, banded.strength[0] / total
        for term in [t for t in bases if t not in found]:
            design = prepared.design(term, rows)
            found[term] = problem.least_squares(term, weights, at.totals.get(term), design)
        return found, tracks

    def _lifetime(self, m: int) -> int:
        """About how many steps a learner will serve."""
        left = self._end - m
        return min(left, max(m, 10)) if self._problem.is_fisher else left


@dataclass(eq=False)
class _Scoring:
    """A learner under other weights than the rows', which is handed the gradient all the same."""

    learner: Learner
    metric: Metric

    def best_fit(self, u: Array) -> BaseFit:
        return self.learner.best_fit(self.metric.working(u))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self.learner.taken(fit, length, self)

    def curvature(self) -> None:
        """In this metric it is about 1 already."""


@dataclass(eq=False)
class _Remembering:
    """A learner that is asked for a trial, and then again with the very same gradient."""

    learner: Learner
    _last: tuple[Array, BaseFit] | None = None

    def best_fit(self, u: Array) -> BaseFit:
        if self._last is None or self._last[0] is not u:
            self._last = u, self.learner.best_fit(u)
        return self._last[1]

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self.learner.taken(fit, length, there)
        self._last = None
