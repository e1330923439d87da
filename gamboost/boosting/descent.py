"""A run of the loop, set up with the shortcuts that suit it, and followed on held-out rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import islice

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.cancellation import interruptible
from gamboost.boosting.learners import Learners
from gamboost.boosting.loop import descend
from gamboost.boosting.problem import Problem
from gamboost.engine.drivers.blockwise import blockwise_stretches
from gamboost.engine.drivers.compiled_steps import HeldOutRisk, StepBatch, stretches
from gamboost.engine.drivers.squared_error import tracked_stretches
from gamboost.engine.losses import Compiled, SquaredError, fastest_loss
from gamboost.engine.search.candidates import is_packed
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.errors import is_built_in
from gamboost.fit.designs import Designs
from gamboost.fit.path import Estimate, Step
from gamboost.learners.basis.basis import FEW_LEVELS, Basis

_MOST_HELD_OUT = 2 * 10**7  # rows, summed over the designs that are kept
_LONG_STEPS = 50_000  # rows from which even the plain loop spends little time in Python
_FIRST_STRETCH = 16  # steps, if the caller may stop early


class Descent:
    """Up to `count` steps, of which `expected` are likely. Held-out risks are per unit of weight,
    and NaN without such rows."""

    def __init__(
        self, problem: Problem, start: Estimate | None, held_out: Problem | None,
        count: int, expected: int, may_stop: bool, plain: bool,
    ) -> None:  # fmt: skip
        self._same_table = bool(held_out and held_out.designs is problem.designs)
        start, self._problem = start or problem.start(), problem.in_bag()
        self.loss = loss = self._problem.loss(start, plain)
        if not np.isfinite(loss.risk):
            raise ValueError("The risk is not finite at the start. Check the response and offset.")
        self.start = start = replace(start, nuisance=loss.nuisance)
        squared = isinstance(loss, SquaredError)
        self._learners = Learners(self._problem, start, expected, squared, plain)
        self.strengths, self._count, self._may_stop = self._learners.strengths, count, may_stop
        self._held_out = held_out and _HeldOut(held_out.in_bag(), start)
        self.first_held_out_risk = self._held_out.first_risk if self._held_out else np.nan

    def steps(self) -> Iterator[tuple[Step, float]]:
        """Each with the held-out risk after it."""
        if compiled := self._compiled():
            learner, each = compiled
            follow = self._follower(learner)
            for stretch in each:
                steps = stretch.steps(learner.candidates)
                if follow:
                    yield from zip(steps, follow(stretch).tolist(), strict=True)
                else:
                    yield from self._followed(steps)
            return
        loop = descend(self._problem, self.start, self.loss, self._learners)
        steps = interruptible(islice(loop, self._count))
        # Unless they decide when to stop, held-out rows wait, so that each job stays in the cache.
        while batch := list(islice(steps, 1 if self._may_stop or not self._held_out else 100)):
            yield from self._followed(batch)

    def held_out_risks(self) -> Iterator[Array]:
        if (compiled := self._compiled()) and (follow := self._follower(compiled[0])):
            return map(follow, compiled[1])
        return (np.array([risk]) for _, risk in self.steps())

    def _compiled(self) -> tuple[PrunedSearch | GramUpdates, Iterator[StepBatch]] | None:
        """If no step needs Python."""
        problem, loss, learner = self._problem, self.loss, self._learners[0]
        if not isinstance(loss, Compiled) or problem.is_fisher:
            return None
        nu, count = float(problem.structure.predictors[0].nu), self._count
        if isinstance(learner, GramUpdates) and isinstance(loss, SquaredError):
            return learner, interruptible(tracked_stretches(learner, loss.ngradient(), nu, count))
        if isinstance(learner, GramUpdates) and not loss.nuisance.size:
            return learner, interruptible(blockwise_stretches(learner, loss, nu, count))
        if isinstance(learner, PrunedSearch) and not learner.deferred:
            first = _FIRST_STRETCH if self._may_stop else count
            return learner, interruptible(stretches(learner, loss, nu, count, first))
        return None

    def _follower(self, learner: PrunedSearch | GramUpdates) -> Callable[[StepBatch], Array] | None:
        """Another table may need stand-ins, and a plain factor has its own rule for new levels."""
        rows, candidates = self._held_out, learner.candidates
        if not (rows and self._same_table and isinstance(rows.loss, Compiled)):
            return None
        if not all(map(is_packed, candidates.each)):
            return None
        follower = HeldOutRisk(candidates, rows.designs, rows.loss, rows.fixed is not None)
        return lambda stretch: follower.risks(stretch) / rows.total

    def _followed(self, steps: Iterable[Step]) -> Iterator[tuple[Step, float]]:
        rows = self._held_out
        return ((step, rows.risk_after(step) if rows else np.nan) for step in steps)


def frees_the_gil(problem: Problem) -> bool:
    """Do refits spend most of their time in kernels? A wrong answer costs only time."""
    structure, terms = problem.structure, problem.structure.terms
    if not is_built_in(type(problem.family)):
        return False
    if len(problem.y) >= _LONG_STEPS:
        return True
    loss = fastest_loss(problem.family, problem.y, problem.weights)
    if problem.is_fisher or structure.on_grid or not isinstance(loss, Compiled):
        return False
    return bool(structure.linear) or not any(_needs_python(terms[j]) for j in range(len(terms)))


def _needs_python(basis: Basis) -> bool:
    solved_there = basis.constraint and basis.constraint.method != "quad.prog"
    plain_factor = basis.width > FEW_LEVELS and not (basis.df or basis.lambda_)
    return basis.kind == "tree" or bool(solved_there or plain_factor)


class _HeldOut:
    """Rows that take each step, and have no say in it."""

    def __init__(self, rows: Problem, start: Estimate) -> None:
        self.designs: Designs = rows.designs
        self._f, self.total, self.fixed = rows.predictors(start), float(rows.weights.sum()), None
        self._design = lru_cache(_MOST_HELD_OUT // len(self._f[0]))(rows.designs.__getitem__)
        if start.nuisance.size and not rows.family.is_likelihood:
            # Only a likelihood can be compared across nuisance values. Huber's falls with its own.
            self.fixed = rows.loss(replace(start, totals={})).nuisance
        self.loss = fastest_loss(rows.family, rows.y, rows.weights)
        self.first_risk = self._risk(start.nuisance)

    def risk_after(self, step: Step) -> float:
        self._design(step.term).add(step.update, self._f[step.parameter])
        return self._risk(step.nuisance)

    def _risk(self, nuisance: Array) -> float:
        self.loss = self.loss.at(self._f, nuisance if self.fixed is None else self.fixed)
        return self.loss.risk / self.total
