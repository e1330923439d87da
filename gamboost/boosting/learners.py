"""For each predictor, what finds its best term: the engine's quickest search, in a metric."""

from dataclasses import dataclass, replace

import numpy as np

from gamboost.boosting.metric import Metric
from gamboost.boosting.problem import Problem
from gamboost.engine.banded import Banded
from gamboost.engine.pack import Pack
from gamboost.engine.search import Search
from gamboost.engine.tracking import MANY_ROWS, Tracking
from gamboost.engine.wide_ridge import WideRidge
from gamboost.fit.designs import ColumnDesigns
from gamboost.fit.path import Estimate
from gamboost.learners.learner import BaseFit, Best, Learner, LeastSquares, Position
from gamboost.learners.level_means import LevelMeans
from gamboost.linalg.native import Array


class Learners:
    """`expected` is the likely number of steps. `plain` takes no shortcut."""

    strengths: Array  # each term's λ and df, as of the last renewal

    def __init__(
        self, problem: Problem, start: Estimate, expected: int, squared: bool, plain: bool
    ) -> None:
        kept = replace(problem, designs=problem.designs.kept()) if problem.is_fisher else problem
        self._problem, self._squared, self._plain = kept, squared, plain
        self._end = start.mstop + expected
        self._packs: dict[tuple[tuple[int, bool], ...], Pack] = {}  # kept over renewals
        self._rates: dict[int, float] = {}  # λ per unit of weight, which hardly changes
        # Tracking needs the eigendecompositions, which many rows repay.
        self._banded = problem.is_fisher and len(problem.y) < MANY_ROWS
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
            tried = problem.structure.method == "noncyclic"
            self._each.append(_Remembering(learner) if tried else learner)
            strengths.append(own)
        self.strengths = np.concatenate(strengths)

    def _best_of(self, terms: range, weights: Array, at: Estimate) -> tuple[Learner, Array]:
        problem, structure, plain = self._problem, self._problem.structure, self._plain
        able = structure.terms.kinds != "inert"
        if isinstance(problem.designs, ColumnDesigns) and not plain:
            balance = able * (1.0 if structure.balance is None else structure.balance)
            return Search.of_columns(problem.designs, terms, weights, balance)
        quicker = {} if plain else {term: self._quicker(term, weights) for term in terms}
        each = [quicker.get(t) or problem.learner(t, weights, at.totals.get(t)) for t in terms]
        strengths = np.array([learner.strength for learner in each])
        each = [learner for learner in each if able[learner.term]]
        smoothers = [] if plain else [x for x in each if isinstance(x, LeastSquares)]
        if not smoothers:
            return Best(each), strengths
        lifetime = self._lifetime(at.mstop)
        pays = not self._banded and Tracking.pays(smoothers, lifetime, self._squared)
        fast: Learner = Tracking(smoothers) if pays else self._search(smoothers)
        others = [learner for learner in each if not isinstance(learner, LeastSquares)]
        return Best([fast, *others]) if others else fast, strengths

    def _quicker(self, term: int, weights: Array) -> WideRidge | Banded | None:
        found = self._problem.quicker_learner(term, weights)
        if found or not (self._banded and Banded.may_suit(self._problem.structure.terms[term])):
            return found
        total = float(weights.sum())
        banded = self._problem.banded_learner(term, weights, self._rates.get(term, 0) * total)
        self._rates[term] = banded.smoother.lambda_ / total if banded else 0
        return banded

    def _search(self, each: list[LeastSquares]) -> Search:
        key = tuple((learner.term, isinstance(learner, LevelMeans)) for learner in each)
        if key not in self._packs:
            self._packs[key] = Pack.of_terms([learner.design.storage for learner in each])
        return Search.of_terms(each, self._packs[key])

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
