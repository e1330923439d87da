"""The loop's steps from a compiled driver, which leaves renewals and rare steps to Python."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.all_classes import update_against_last
from gamboost.boosting.learners import Learners
from gamboost.boosting.loop import descend
from gamboost.boosting.problem import Problem
from gamboost.engine.drivers.batch import StepBatch
from gamboost.engine.drivers.compiled_steps import BY_GAIN, CompiledSteps, Predictor
from gamboost.engine.drivers.gram_steps import gram_steps
from gamboost.engine.search.candidates import Candidates
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss
from gamboost.fit.path import Estimate, Step, cycle, next_renewal


@dataclass(frozen=True, eq=False)
class Batch:
    """Some steps, whose coefficients are found only if they are needed."""

    problem: Problem
    candidates: Sequence[Candidates]  # by predictor
    record: StepBatch

    @cached_property
    def steps(self) -> list[Step]:
        steps, structure = self.record.steps(self.candidates), self.problem.structure
        if not self.problem.is_symmetric:
            return list(steps)
        return [x._replace(update=update_against_last(x.term, x.update, structure)) for x in steps]

    @property
    def is_read(self) -> bool:
        return "steps" in vars(self)


def batches(
    problem: Problem, start: Estimate, loss: Loss, learners: Learners, count: int, first: int
) -> Iterator[Batch | Step]:
    """Yields `count` steps from `start`. A driver's `first` batch has at most so many."""
    at, end, plain_steps = start, start.mstop + count, 1
    while learners.strategy.driver == "compiled steps":
        assert isinstance(loss, KernelLoss)
        stop = min(end, next_renewal(at.mstop)) if problem.is_fisher else end
        driver, candidates = _driver(problem, loss, learners)
        taken: list[Batch] = []  # beyond `at`
        for record in driver.batches(_parameters(problem, at.mstop, stop), first):
            if taken and taken[0].is_read:  # or else a long path would be held twice
                at = at.after(taken.pop(0).steps)
            taken.append(batch := Batch(problem, candidates, record))
            yield batch
        if at.mstop + sum(len(x.record.chosen) for x in taken) == end:
            return
        at = at.after([step for batch in taken for step in batch.steps])
        loss = loss.at(driver.f, at.earlier_nuisance).with_best_nuisance()
        if at.mstop < stop:  # Each time the loop takes more steps, in case most steps need it.
            loop = descend(problem, at, loss, learners)
            yield from (steps := list(islice(loop, min(plain_steps, stop - at.mstop))))
            at, plain_steps = at.after(steps), 2 * plain_steps
            if at.mstop == end:
                return
            loss = problem.placed(loss, at)
        if problem.renews(at.mstop):
            learners.renew(at, loss)
    if learners.strategy.driver == "loop":
        yield from islice(descend(problem, at, loss, learners), end - at.mstop)
        return
    (search,), nu = learners.searches, float(problem.structure.predictors[0].nu)
    assert isinstance(search, GramUpdates)
    for record in gram_steps(search, loss.ngradient(), nu, end - at.mstop):
        yield Batch(problem, [search.candidates], record)


def _driver(
    problem: Problem, loss: KernelLoss, learners: Learners
) -> tuple[CompiledSteps, list[Candidates]]:
    predictors, candidates = [], []
    for k, (search, metric) in enumerate(zip(learners.searches, learners.metrics, strict=True)):
        assert isinstance(search, PrunedSearch)
        nu = problem.structure.predictors[k].nu
        predictors.append(Predictor.of(search, metric.to_working, nu, problem.may_leap(k)))
        candidates.append(search.candidates)
    return CompiledSteps(predictors, loss, problem.is_symmetric), candidates


def _parameters(problem: Problem, start: int, stop: int) -> Array:
    """Those that move in these steps."""
    if len(problem.structure.predictors) > 1 and problem.structure.is_cyclic:
        return np.array(cycle(problem.mstops)[start:stop])
    return np.broadcast_to(BY_GAIN, stop - start)
