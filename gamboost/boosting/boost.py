"""The one way to run the loop: it sets the loop up, and knows when to stop."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from gamboost.boosting.learners import Learners
from gamboost.boosting.loop import descend
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.engine.losses import SquaredError, fastest_loss
from gamboost.engine.squared_error import compiled_steps
from gamboost.engine.tracking import Tracking
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate, Path, Step
from gamboost.linalg.native import Array
from gamboost.linalg.threads import numerics

_MOST_HELD_OUT = 2 * 10**7  # rows, summed over the designs that are kept


class Run(NamedTuple):
    fit: Fit
    held_out_risk: Array  # per unit of weight, at the start and after each step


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
    progress: bool | None = False,
    plain: bool = False,
) -> Run:
    """Take `count` steps, or fewer: until `patience` in a row have not lowered the risk on the
    `held_out` rows by `least_gain`, or until `most_terms` terms are selected `among` some or all.
    `plain` takes no shortcut."""
    start, problem = start or problem.start(), problem.in_bag()
    loss = problem.loss(start, plain)
    if not np.isfinite(loss.risk):
        raise ValueError("The risk is not finite at the start. Check the response and offset.")
    start, predictors = replace(start, nuisance=loss.nuisance), problem.structure.predictors
    expected, squared = min(count, 10 * (most_terms or count)), isinstance(loss, SquaredError)
    learners = Learners(problem, start, expected, squared, plain)
    steps, strengths = descend(problem, start, loss, learners), learners.strengths
    if squared and isinstance(learners[0], Tracking):
        steps = compiled_steps(learners[0], loss.ngradient(), predictors[0].nu, count)

    taken, terms, best = [], set(), 0
    follow = _follower(held_out.in_bag(), start) if held_out else None
    risks = [follow(None)] if follow else []
    wanted = shown(islice(steps, count), count, "boosting", progress)
    # Unless they decide when to stop, held-out rows wait, so that each job stays in the cache.
    for step in list(wanted) if follow and not patience else wanted:
        taken.append(step)
        if among is None or step.term in among:
            terms.add(step.term)
        if follow:
            risks.append(follow(step))
            best = len(taken) if risks[-1] < risks[best] - least_gain else best
        if len(terms) == most_terms or len(taken) - best == patience:
            break
    path = Path(start, loss.risk, tuple(taken))
    return Run(Fit(problem.structure, path, *strengths.T), np.array(risks))


def _follower(rows: Problem, start: Estimate) -> Callable[[Step | None], float]:
    """A function that takes a step on other rows, and returns their risk."""
    loss, f = fastest_loss(rows.family, rows.y, rows.weights), rows.predictors(start)
    design = lru_cache(_MOST_HELD_OUT // len(f[0]))(rows.designs.__getitem__)
    total, fixed = float(rows.weights.sum()), None
    if start.nuisance.size and not rows.family.is_likelihood:
        # Only a likelihood can be compared across nuisance values. Huber's loss falls with its own.
        fixed = rows.loss(replace(start, totals={})).nuisance

    def follow(step: Step | None) -> float:
        if step:
            design(step.term).add(step.update, f[step.parameter])
        return loss.at(f, (step or start).nuisance if fixed is None else fixed).risk / total

    return follow
