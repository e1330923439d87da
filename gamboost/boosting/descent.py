"""`boost`, which every fit and refit calls. It runs the driver that the strategy names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice, repeat
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.batches import Batch, batches
from gamboost.boosting.cancellation import THREAD_GROUP, interruptible
from gamboost.boosting.held_out import HeldOutRows, held_out_rows
from gamboost.boosting.learners import Learners
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.boosting.random_effects import started, with_random_effects
from gamboost.boosting.strategy import Strategy, choose_strategy
from gamboost.families.loss import Loss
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
    return np.array([descent.first_held_out_risk, *chain.from_iterable(descent.held_out_risks())])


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
        self.first_held_out_risk = self._held_out.first_risk if self._held_out else np.nan
        # Another table, and level means, have rules for new levels, which the kernels do not know.
        same_table = bool(held_out and held_out.designs is problem.designs)
        self._repeats_batches = same_table and "level means" not in self.strategy.solvers.values()

    def steps(self) -> Iterator[tuple[Step, float]]:
        """Yields each step, with the held-out risk after it."""
        batches = self._batches()
        # Unless they decide when to stop, held-out rows wait, so that each job stays in cache.
        waits = self._held_out and not self._may_stop and self.strategy.driver == "loop"
        while some := list(islice(batches, 100 if waits else 1)):
            for own in some:
                steps = own.steps if isinstance(own, Batch) else [own]
                yield from zip(steps, self._risks(own), strict=False)

    def held_out_risks(self) -> Iterator[Iterable[float]]:
        """Yields the risks of `steps`, some at a time, and sooner if it can skip the steps."""
        if self.strategy.driver == "loop":
            return ([risk] for _, risk in self.steps())
        return map(self._risks, self._batches())

    def _batches(self) -> Iterator[Batch | Step]:
        first = _FIRST_BATCH if self._may_stop else self._count
        state = self._problem, self.start, self.loss, self.learners
        return interruptible(batches(*state, self._count, first))

    def _risks(self, taken: Batch | Step) -> Iterable[float]:
        if not (rows := self._held_out):
            return repeat(np.nan)
        if not isinstance(taken, Batch):
            return [rows.risk_after(taken)]
        if self._repeats_batches and not rows.loss.needs_python:
            assert isinstance(rows, HeldOutRows)
            return rows.risks_after(taken).tolist()
        return map(rows.risk_after, taken.steps)
