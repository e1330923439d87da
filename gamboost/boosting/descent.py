"""`boost`, which every fit and refit calls. It runs the driver that the strategy names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.cancellation import THREAD_GROUP, interruptible
from gamboost.boosting.held_out import held_out_rows
from gamboost.boosting.learners import Learners
from gamboost.boosting.loop import descend
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.boosting.random_effects import started, with_random_effects
from gamboost.boosting.strategy import Strategy, choose_strategy
from gamboost.engine.drivers.compiled_steps import HeldOutRisk, StepBatch, compiled_steps
from gamboost.engine.drivers.gram_steps import gram_steps
from gamboost.engine.search.candidates import Candidates
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate, Path, Step
from gamboost.linalg.threads import numerics

_FIRST_BATCH = 16  # steps, if the caller may stop early


class Run(NamedTuple):
    fit: Fit
    held_out_risk: Array  # per unit of weight, at the start and after each step
    strategy: Strategy  # at the start


@numerics()
def boost(
    problem: Problem,
    count: int,
    start: Estimate | None = None,
    *,
    held_out: Problem | None = None,
    patience: int | None = None,
    least_gain: float = 0.0,
    most_terms: int | None = None,
    among: range | None = None,
    until_settled: bool = False,
    progress: bool | None = False,
    plain: bool = False,
) -> Run:
    """Returns the fit after `count` steps, or fewer. `plain` takes no shortcut.

    It stops once `patience` steps in a row have not lowered the risk on the `held_out` rows by
    `least_gain`, or once `most_terms` terms are selected, `among` some or all. With
    `until_settled`, it stops where shrunken terms have nowhere left to go.
    """
    expected = min(count, 10 * (most_terms or count))
    may_stop = bool(patience or most_terms)
    with THREAD_GROUP.get().setting_up:
        descent = Descent(problem, start, held_out, count, expected, may_stop, plain)
    taken, terms = [], set()
    risks, best = [descent.first_held_out_risk], 0
    for step, risk in shown(descent.steps(), count, "boosting", progress):
        if until_settled and not step.length:
            break
        taken.append(step)
        risks.append(risk)
        if among is None or step.term in among:
            terms.add(step.term)
        best = len(taken) if risk < risks[best] - least_gain else best
        if len(terms) == most_terms or len(taken) - best == patience:
            break
    path = Path(descent.start, descent.loss.risk, tuple(taken))
    is_learned = bool(problem.structure.shrinkage)
    strengths = descent.learners.strengths if is_learned else descent.first_strengths
    fit = Fit(problem.structure, path, *strengths.T)
    fit = fit if held_out else with_random_effects(fit, problem)  # or else the caller picks mstop
    return Run(fit, np.array(risks if held_out else []), descent.strategy)


def held_out_risk(problem: Problem, count: int, held_out: Problem) -> Array:
    """The held-out risks of `boost`, found sooner without its fit. It is for `Workers` to call."""
    with THREAD_GROUP.get().setting_up:
        descent = Descent(problem, None, held_out, count, count, False, False)
        risks = descent.held_out_risks()
    return np.concatenate([[descent.first_held_out_risk], *risks])


class Descent:
    """Up to `count` steps, of which `expected` are likely.

    Held-out risks are per unit of weight, and NaN without such rows.
    """

    def __init__(
        self, problem: Problem, start: Estimate | None, held_out: Problem | None,
        count: int, expected: int, may_stop: bool, plain: bool,
    ) -> None:  # fmt: skip
        self._problem = problem.in_bag().sharing()
        self._count, self._may_stop = count, may_stop
        start = start or problem.start(plain)
        self.strategy = choose_strategy(self._problem, start.mstop, expected, plain)
        self.loss: Loss
        if problem.structure.random_terms:
            start, self.loss = started(self._problem, start, plain)
        else:
            self.loss = self._problem.placed(self.strategy.loss, start)
        if not np.isfinite(self.loss.risk):
            raise ValueError("The risk is not finite at the start. Check the response and offset.")
        self.start = replace(start, nuisance=self.loss.nuisance)
        self.learners = Learners(self._problem, self.start, self.strategy, self.loss)
        self.first_strengths = self.learners.strengths
        self._held_out = held_out and held_out_rows(held_out.in_bag(), self.start, plain)
        self._same_table = bool(held_out and held_out.designs is problem.designs)
        self.first_held_out_risk = self._held_out.first_risk if self._held_out else np.nan

    def steps(self) -> Iterator[tuple[Step, float]]:
        """Yields each step, with the held-out risk after it."""
        if self.strategy.driver == "loop":
            loop = descend(self._problem, self.start, self.loss, self.learners)
            steps = interruptible(islice(loop, self._count))
            # Unless they decide when to stop, held-out rows wait, so that each job stays in cache.
            while some := list(islice(steps, 1 if self._may_stop or not self._held_out else 100)):
                yield from self._with_risks(some)
            return
        candidates, batches = self._batches()
        held_out = self._compiled_held_out(candidates)
        for batch in batches:
            if held_out:
                yield from zip(batch.steps(candidates), held_out.risks(batch).tolist(), strict=True)
            else:
                yield from self._with_risks(batch.steps(candidates))

    def held_out_risks(self) -> Iterator[Array]:
        """Yields the risks of `steps`, some at a time, and sooner if it can skip the steps."""
        if self.strategy.driver != "loop":
            candidates, batches = self._batches()
            if held_out := self._compiled_held_out(candidates):
                return map(held_out.risks, batches)
        return (np.array([risk]) for _, risk in self.steps())

    def _batches(self) -> tuple[Candidates, Iterator[StepBatch]]:
        """Returns what a compiled driver chooses among, and its steps."""
        search, loss = self.learners[0], self.loss
        nu, count = float(self._problem.structure.predictors[0].nu), self._count
        if self.strategy.driver == "gram steps":
            assert isinstance(search, GramUpdates)
            return search.candidates, interruptible(gram_steps(search, loss.ngradient(), nu, count))
        assert isinstance(search, PrunedSearch) and isinstance(loss, KernelLoss)
        first = _FIRST_BATCH if self._may_stop else count
        return search.candidates, interruptible(compiled_steps(search, loss, nu, count, first))

    def _compiled_held_out(self, candidates: Candidates) -> HeldOutRisk | None:
        """None for another table, and beside level means: both have rules for new levels."""
        rows, solvers = self._held_out, self.strategy.solvers.values()
        if not (rows and self._same_table) or rows.loss.needs_python or "level means" in solvers:
            return None
        assert isinstance(rows.loss, KernelLoss)
        return HeldOutRisk(candidates, rows.designs, rows.loss, rows.fixed_nuisance is not None)

    def _with_risks(self, steps: Iterable[Step]) -> Iterator[tuple[Step, float]]:
        rows = self._held_out
        return ((step, rows.risk_after(step) if rows else np.nan) for step in steps)
