"""Cross-validation in two stages: an additive model, and then pairs on top of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.descent import Run, boost
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.importance import importance
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.fit.terms import AdditiveTerms
from gamboost.inference.interactions import Screen, pair_term, screenable, standardised
from gamboost.learners.basis.basis import Basis
from gamboost.learners.term import Context, Term
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split
from gamboost.training.additive import bases_of

MOST_STEPS = 3000  # in each stage
_PATIENCE = 40
# The share of the first risk that so many steps must gain. Separable classes would gain for ever.
_GAIN, _GAIN_OF_CLASSES = 1e-5, 3e-4
_LEVEL = 0.05  # at which the best pair must be significant, for any to be tried
_MOST_SCREENED = 50  # variables
_EXACT = 1e-6  # the share of the first risk below which no pair has anything left to explain
_NEGLIGIBLE = 1e-9  # a relative difference of risks that is rounding


class Stage(NamedTuple):
    """What the folds say about one set of terms."""

    mstop: int
    risks: Array  # folds × iterations
    shares: Array  # how much each fold counts
    ends: list[Estimate]  # each fold's, at mstop

    @property
    def risk(self) -> float:
        return float(self.shares @ self.risks[:, self.mstop])

    @property
    def is_a_clear_gain(self) -> bool:
        """Whether the risk falls by more than the standard error between the folds."""
        gains = self.risks[:, 0] - self.risks[:, self.mstop]
        mean = self.shares @ gains
        return bool(mean > np.sqrt(self.shares @ (gains - mean) ** 2 / max(len(gains) - 1, 1)))


class TwoStageSearch(NamedTuple):
    splits: list[Split]
    workers: Workers

    def best(self, problems: Sequence[Problem], most_pairs: int) -> tuple[int, Fit, list[Term]]:
        """Which of some problems wins, its fit to all rows, and the pairs that were added."""
        stages = list(map(self.additive, problems))
        risks = np.array([stage.risk for stage in stages])
        chosen = int(np.argmax(risks <= risks.min() + _NEGLIGIBLE * abs(risks.min())))
        problem, stage = problems[chosen], stages[chosen]
        fit = boost(problem, stage.mstop).fit
        is_exact = abs(fit.path.risk[-1]) < _EXACT * abs(fit.path.risk[0])
        variables = _free_variables(fit) if most_pairs and not is_exact else []
        pairs = Pairs(problem, variables, most_pairs)
        found = pairs.best(fit.path.end, problem.weights, _LEVEL)
        if not (found and (second := self.with_pairs(pairs, stage)).is_a_clear_gain):
            return chosen, fit, []
        further = boost(pairs.added(found), second.mstop, fit.path.end).fit
        path = replace(fit.path, steps=fit.path.steps + further.path.steps)
        return chosen, replace(further, path=path), found

    def additive(self, problem: Problem) -> Stage:
        return self._stage([problem.for_refits()] * len(self.splits), [None] * len(self.splits))

    def with_pairs(self, pairs: "Pairs", after: Stage) -> Stage:
        """The second stage. Each fold screens its own pairs, without its held-out rows."""
        chosen = (
            pairs.best(x, split.weights) for x, split in zip(after.ends, self.splits, strict=True)
        )
        return self._stage([pairs.added(terms).for_refits() for terms in chosen], after.ends)

    def _stage(self, problems: list[Problem], starts: Sequence[Estimate | None]) -> Stage:
        jobs = list(zip(problems, self.splits, starts, strict=True))
        first = problems[0]
        null = abs(first.loss(first.start()).risk) / first.weights.sum()
        least_gain = null * (_GAIN_OF_CLASSES if first.structure.levels else _GAIN)
        runs = self.workers.map(partial(_run, least_gain), jobs, MOST_STEPS // 10, "tuning")
        length = max(len(run.held_out_risk) for run in runs)
        # A fold that has given up keeps its last risk.
        risks = np.array([np.pad(x, (0, length - len(x)), "edge") for _, x, _ in runs])
        held = np.array([problems[0].weights @ split.scored for split in self.splits])
        mean = np.nan_to_num(held @ risks / held.sum(), nan=np.inf)
        mstop = int(np.argmax(mean <= mean.min() + _NEGLIGIBLE * abs(mean[0])))
        return Stage(mstop, risks, held / held.sum(), [run.fit.path.at(mstop) for run in runs])


def search_again(
    problems: Sequence[Problem], most_pairs: int, weights: Array, splits: list[Split]
) -> tuple[Problem, Estimate]:
    """The search's result on one fold, so that `evaluate` scores rows that it has not seen."""
    own = [problem.reweighted(weights) for problem in problems]
    chosen, fit, _ = TwoStageSearch(splits, Workers(1, False)).best(own, most_pairs)
    designs = fit.structure.terms.on(own[chosen].sample.frame)
    return replace(own[chosen], structure=fit.structure, designs=designs), fit.path.end


def _run(least_gain: float, job: tuple[Problem, Split, Estimate | None]) -> Run:
    problem, (weights, scored, _), start = job
    return boost(
        problem.reweighted(weights),
        MOST_STEPS,
        start,
        held_out=problem.restricted(scored),
        patience=_PATIENCE,
        least_gain=least_gain,
    )


def _free_variables(fit: Fit) -> list[str]:
    """The variables without a constraint, which a pair could break, by importance."""
    structure = fit.structure
    constrained = (
        x for term in range(len(structure.labels)) for x in structure.terms[term].constrained
    )
    held = structure.scope.column_names(constrained)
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
            context = Context(sample.frame, sample.weights, structure.conventions)
            self._bases[str(term)] = bases_of([term], context, structure.classes)
        return self._bases[str(term)]
