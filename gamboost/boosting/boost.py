"""The one way to run the loop: it picks the engine's shortcuts, and knows when to stop."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np

from gamboost.boosting.loop import descend
from gamboost.boosting.problem import Problem
from gamboost.boosting.progress import shown
from gamboost.engine.losses import SquaredError, fastest_loss
from gamboost.engine.search import Search
from gamboost.engine.squared_error import compiled_steps
from gamboost.engine.tracking import Tracking
from gamboost.fit.designs import ColumnDesigns
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate, Path, Step
from gamboost.learners.learner import Best, Learner, LeastSquares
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
    most_terms: int | None = None,
    progress: bool | None = False,
    plain: bool = False,
) -> Run:
    """Take `count` steps, or fewer: until `patience` in a row have not lowered the risk on the
    `held_out` rows, or until `most_terms` terms are selected. `plain` takes no shortcut."""
    start, problem = start or problem.start(), problem.in_bag()
    loss = problem.loss(start, plain)
    if not np.isfinite(loss.risk):
        raise ValueError("The risk is not finite at the start. Check the response and offset.")
    start, predictors = replace(start, nuisance=loss.nuisance), problem.structure.predictors
    expected, squared = min(count, 10 * (most_terms or count)), isinstance(loss, SquaredError)
    pairs = (_learner(problem, p.terms, start, expected, squared, plain) for p in predictors)
    learners, strengths = zip(*pairs, strict=True)
    steps = descend(problem, loss, learners, start.mstop)
    if squared and isinstance(learners[0], Tracking):
        steps = compiled_steps(learners[0], loss.ngradient(), predictors[0].nu, count)

    taken, terms, best = [], set(), 0
    follow = _follower(held_out.in_bag(), start) if held_out else None
    risks = [follow(None)] if follow else []
    wanted = shown(islice(steps, count), count, "boosting", progress)
    # Unless they decide when to stop, held-out rows wait, so that each job stays in the cache.
    for step in list(wanted) if follow and not patience else wanted:
        taken.append(step)
        terms.add(step.term)
        if follow:
            risks.append(follow(step))
            best = len(taken) if risks[-1] < risks[best] else best
        if len(terms) == most_terms or len(taken) - best == patience:
            break
    path = Path(start, loss.risk, tuple(taken))
    return Run(Fit(problem.structure, path, *np.concatenate(strengths).T), np.array(risks))


def _learner(
    problem: Problem, terms: range, start: Estimate, expected: int, squared: bool, plain: bool
) -> tuple[Learner, Array]:
    """What finds the best of some terms, and each term's λ and df."""
    designs, able = problem.designs, problem.structure.terms.kinds != "inert"
    if isinstance(designs, ColumnDesigns) and not plain:
        balance = able * (1.0 if problem.structure.balance is None else problem.structure.balance)
        return Search.of_columns(designs, terms, problem.weights, balance)
    quicker = {} if plain else {term: problem.quicker_learner(term) for term in terms}
    each = [quicker.get(term) or problem.learner(term, start.totals.get(term)) for term in terms]
    strengths = np.array([learner.strength for learner in each])
    each = [learner for learner in each if able[learner.term]]
    smoothers = [] if plain else [learner for learner in each if isinstance(learner, LeastSquares)]
    if not smoothers:
        return Best(each), strengths
    pays = Tracking.pays(smoothers, expected, squared)
    fast: Learner = Tracking(smoothers) if pays else Search.of_terms(smoothers)
    others = [learner for learner in each if not isinstance(learner, LeastSquares)]
    return Best([fast, *others]) if others else fast, strengths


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
