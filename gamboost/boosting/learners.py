"""For each predictor, the learner that finds its best term, as the strategy has chosen it."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.all_classes import AgainstLast
from gamboost.boosting.problem import Metric, Problem
from gamboost.boosting.shrinking import shrunken
from gamboost.boosting.strategy import Search, Strategy
from gamboost.engine.search.candidates import BareColumns, Smoothers
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.solvers.banded import Banded
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate
from gamboost.fit.terms import ColumnDesigns, design_of
from gamboost.learners.btree import TreeLearner
from gamboost.learners.learner import BaseFit, Best, Learner, LeastSquares, LevelMeans, Position
from gamboost.mixed.loss import ProfiledDesign
from gamboost.shrinkage.learner import Shrunken
from gamboost.shrinkage.prior import Prior


class Learners:
    def __init__(self, problem: Problem, start: Estimate, strategy: Strategy, loss: Loss) -> None:
        """`loss` stands at the start."""
        self._problem, self.strategy = problem, strategy
        self._rates: dict[int, float] = {}  # λ per unit of weight, which renewals hardly change
        self._priors = defaultdict[int, Prior](Prior)  # by predictor
        self._build(start, loss)

    def __getitem__(self, parameter: int) -> Learner:
        return self._each[parameter]

    @property
    def strengths(self) -> Array:
        """Each term's λ and df, as of the last renewal. A shrunken term has no one λ."""
        found = self._strengths.copy()
        for terms, learner in self._shrunken:
            found[terms] = np.c_[np.full(len(terms), np.nan), learner.dfs[terms]]
        if self._problem.is_symmetric:
            found[:, 1] *= self._share_of_df
        return found

    def renew(self, estimate: Estimate, loss: Loss) -> None:
        """Under Fisher's weights at this estimate, where `loss` stands."""
        self.strategy = self.strategy.renewed(self._problem, estimate.mstop)
        self._build(estimate, loss)

    def _build(self, at: Estimate, loss: Loss) -> None:
        problem, strategy = self._problem, self.strategy
        structure = problem.structure
        self.metrics = metrics = problem.metrics(at, loss)
        self.searches: list[Learner] = []  # which know neither the metric nor the last class
        is_asked_twice = structure.method == "noncyclic" and not strategy.is_plain
        self._each: list[Learner] = []
        self._shrunken: list[tuple[list[int], Shrunken]] = []
        strengths = []
        for k, (search, metric) in enumerate(zip(strategy.searches, metrics, strict=True)):
            if search == "shrunken":
                learner, found = self._with_shrinkage(k, metric, at, loss)
            else:
                learner, found = self._best_of(structure.predictors[k].terms, search, metric, at)
            self.searches.append(learner)
            learner = learner if metric.to_working is None else _InMetric(learner, metric)
            if problem.is_symmetric:
                learner = AgainstLast(learner, structure)
            self._each.append(_Cached(learner) if is_asked_twice else learner)
            strengths.append(found)
        self._strengths = np.concatenate(strengths)

    @cached_property
    def _share_of_df(self) -> list[float]:
        """Of each term's df for all classes, the share that the differences have."""
        own, wider = self._problem.structure, self._problem.for_learners.structure
        return [own.terms[t].width / (wider.terms[t].width or 1) for t in range(len(own.labels))]

    def _with_shrinkage(
        self, k: int, metric: Metric, at: Estimate, loss: Loss
    ) -> tuple[Learner, Array]:
        """As `_best_of`. Terms that cannot be shrunken compete with the best of those that are."""
        terms, solvers = self._problem.structure.predictors[k].terms, self.strategy.solvers
        each: list[Learner] = []
        if own := [term for term in terms if solvers.get(term) == "shrunken"]:
            each.append(
                learner := shrunken(self._problem, k, own, metric, at, loss, self._priors[k])
            )
            self._shrunken.append((own, learner))
        strengths = np.zeros((len(terms), 2))
        for term in (term for term in terms if solvers.get(term, "shrunken") != "shrunken"):
            each.append(other := self._of_term(term, terms, metric, at))
            strengths[term - terms.start] = other.strength
        return Best(each) if each[1:] else each[0], strengths

    def _best_of(
        self, terms: range, search: Search, metric: Metric, at: Estimate
    ) -> tuple[Learner, Array]:
        """Returns one learner for all these terms, and each term's λ and df."""
        problem, weights = self._problem.for_learners, metric.weights
        balance, selectable = problem.structure.balance, problem.selectable
        if isinstance(problem.designs, ColumnDesigns) and search == "pruned":
            factors = selectable * (1.0 if balance is None else balance)
            columns = BareColumns(
                problem.designs,
                terms,
                weights,
                factors,
                *metric.columns(problem.designs, terms),
            )
            return PrunedSearch(columns, columns.pack), np.outer(columns.shrinkage, [0, 1])
        banded = self._banded(terms, weights)
        own = [term for term in terms if term in self.strategy.solvers]
        each = [banded.get(term) or self._of_term(term, terms, metric, at) for term in own]
        strengths = np.zeros((len(terms), 2))
        strengths[np.subtract(own, terms.start)] = [learner.strength for learner in each]
        each = [learner for learner in each if selectable[learner.term]]
        if search == "exhaustive":
            return Best([x for x in each if not isinstance(x, Banded)]), strengths
        linear = [x for x in each if isinstance(x, LeastSquares | Banded)]
        others = [x for x in each if not isinstance(x, LeastSquares | Banded)]
        stretch = np.array(list(map(_stretch, linear))) if metric.profile else 1.0
        smoothers = Smoothers(linear, weights, balance, problem.prepared(terms), stretch)
        if search == "gram updates":
            found: Learner = GramUpdates(smoothers)
        else:
            found = PrunedSearch(smoothers, smoothers.pack_on(problem.designs))
        return Best([found, *others]) if others else found, strengths

    def _banded(self, terms: range, weights: Array) -> dict[int, Banded]:
        """These are set up together."""
        if not any(self.strategy.solvers.get(term) == "banded" for term in terms):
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
        self, term: int, among: range, metric: Metric, at: Estimate
    ) -> LeastSquares | TreeLearner | WideRidge:
        problem, solver = self._problem.for_learners, self.strategy.solvers[term]
        weights = metric.weights
        if solver == "tree":
            return problem.learner(term, weights)
        if isinstance(problem.designs, ColumnDesigns):
            design = design_of(problem.designs, term)
        else:
            design = problem.prepared(among).design(term, problem.designs.rows)
        if solver == "wide ridge" and (ridge := problem.wide_ridge(term, weights, design)):
            return ridge
        if solver == "level means":
            return LevelMeans.of(term, design, weights, problem.balance(term))
        return problem.dense(term, weights, at.totals.get(term), metric.measuring(design))


def _stretch(learner: LeastSquares | Banded) -> float:
    if isinstance(learner, LeastSquares) and isinstance(learner.design, ProfiledDesign):
        return learner.design.stretch(learner.smoother, learner.weights)
    return 1.0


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
