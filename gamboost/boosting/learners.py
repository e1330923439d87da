"""For each predictor, the learner that finds its best term, as the strategy has chosen it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.all_classes import AgainstLast
from gamboost.boosting.problem import Metric, Problem
from gamboost.boosting.strategy import Search, Strategy
from gamboost.engine.search.candidates import BareColumns, Smoothers
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.solvers.banded import Banded
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.fit.path import Estimate
from gamboost.fit.terms import ColumnDesigns
from gamboost.learners.btree import TreeLearner
from gamboost.learners.learner import BaseFit, Best, Learner, LeastSquares, LevelMeans, Position


class Learners:
    strengths: Array  # each term's λ and df, as of the last renewal

    def __init__(self, problem: Problem, start: Estimate, strategy: Strategy) -> None:
        self._problem, self.strategy = problem, strategy
        self._rates: dict[int, float] = {}  # λ per unit of weight, which renewals hardly change
        self._build(start)

    def __getitem__(self, parameter: int) -> Learner:
        return self._each[parameter]

    def renew(self, estimate: Estimate) -> None:
        """Under Fisher's weights at this estimate."""
        self.strategy = self.strategy.renewed(self._problem, estimate.mstop)
        self._build(estimate)

    def _build(self, at: Estimate) -> None:
        problem, strategy = self._problem, self.strategy
        structure, metrics = problem.structure, problem.metrics(at, strategy.loss)
        is_asked_twice = structure.method == "noncyclic" and not strategy.is_plain
        self._each: list[Learner] = []
        strengths = []
        for own, search, metric in zip(
            structure.predictors, strategy.searches, metrics, strict=True
        ):
            learner, found = self._best_of(own.terms, search, metric.weights, at)
            learner = learner if metric.to_working is None else _InMetric(learner, metric)
            if problem.is_symmetric:
                learner = AgainstLast(learner, structure)
                found = found * np.c_[np.ones(len(found)), self._share_of_df]
            self._each.append(_Cached(learner) if is_asked_twice else learner)
            strengths.append(found)
        self.strengths = np.concatenate(strengths)

    @cached_property
    def _share_of_df(self) -> list[float]:
        """Of each term's df for all classes, the share that the differences have."""
        own, wider = self._problem.structure, self._problem.for_learners.structure
        return [own.terms[t].width / (wider.terms[t].width or 1) for t in range(len(own.labels))]

    def _best_of(
        self, terms: range, search: Search, weights: Array, at: Estimate
    ) -> tuple[Learner, Array]:
        """Returns one learner for all these terms, and each term's λ and df."""
        problem = self._problem.for_learners
        balance, selectable = problem.structure.balance, problem.selectable
        if isinstance(problem.designs, ColumnDesigns) and search == "pruned":
            factors = selectable * (1.0 if balance is None else balance)
            columns = BareColumns(problem.designs, terms, weights, factors)
            return PrunedSearch(columns, columns.pack), np.outer(columns.shrinkage, [0, 1])
        banded = self._banded(terms, weights)
        each = [banded.get(term) or self._of_term(term, terms, weights, at) for term in terms]
        strengths = np.array([learner.strength for learner in each])
        each = [learner for learner in each if selectable[learner.term]]
        if search == "exhaustive":
            return Best([x for x in each if not isinstance(x, Banded)]), strengths
        linear = [x for x in each if isinstance(x, LeastSquares | Banded)]
        others = [x for x in each if not isinstance(x, LeastSquares | Banded)]
        smoothers = Smoothers(linear, weights, balance, problem.prepared(terms))
        if search == "gram updates":
            found: Learner = GramUpdates(smoothers)
        else:
            found = PrunedSearch(smoothers, smoothers.pack_on(problem.designs))
        return Best([found, *others]) if others else found, strengths

    def _banded(self, terms: range, weights: Array) -> dict[int, Banded]:
        """These are set up together."""
        if not any(self.strategy.solvers[term] == "banded" for term in terms):
            return {}
        problem, total = self._problem.for_learners, float(weights.sum())
        guesses = {term: rate * total for term, rate in self._rates.items()}
        found = {
            x.term: x
            for x in problem.prepared(terms).banded(weights, problem.designs.rows, guesses)
        }
        self._rates |= {term: x.strength[0] / total for term, x in found.items()}
        return found

    def _of_term(
        self, term: int, among: range, weights: Array, at: Estimate
    ) -> LeastSquares | TreeLearner | WideRidge:
        problem, solver = self._problem.for_learners, self.strategy.solvers[term]
        if solver == "tree":
            return problem.learner(term, weights)
        design = None
        if not isinstance(problem.designs, ColumnDesigns):
            design = problem.prepared(among).design(term, problem.designs.rows)
        if solver == "wide ridge" and (ridge := problem.wide_ridge(term, weights, design)):
            return ridge
        if design and solver == "level means":
            return LevelMeans.of(term, design, weights, problem.balance(term))
        return problem.dense(term, weights, at.totals.get(term), design)


@dataclass(eq=False)
class _InMetric:
    """A learner under Fisher's weights, which fits the gradient over the information."""

    learner: Learner
    metric: Metric

    def best_fit(self, u: Array) -> BaseFit:
        return self.learner.best_fit(self.metric.working(u))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self.learner.taken(fit, length, self)

    def curvature(self) -> None:
        """In this metric it is about 1 already."""


@dataclass(eq=False)
class _Cached:
    """A learner that keeps its last fit, since a trial and the step ask for the same one."""

    learner: Learner
    _last: tuple[Array, BaseFit] | None = None

    def best_fit(self, u: Array) -> BaseFit:
        if self._last is None or self._last[0] is not u:
            self._last = u, self.learner.best_fit(u)
        return self._last[1]

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self.learner.taken(fit, length, there)
        self._last = None
