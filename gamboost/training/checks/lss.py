"""The signs that gradient steps have left one of several parameters behind."""

from collections.abc import Iterator

import numpy as np

from gamboost.boosting.learners import Learners
from gamboost.boosting.problem import Problem
from gamboost.boosting.strategy import choose_strategy
from gamboost.families.lss.base import WELL_INSIDE, LSSFamily
from gamboost.fit.fit import Fit

_WAY = 'Use descent="fisher"'
_UNIT_FREE = f"{_WAY}, whose steps do not depend on the unit of the response"
_CLEAR_GAIN = 5.0  # in log-likelihood, which chance hardly brings


def neglected_parameters(fit: Fit, problem: Problem) -> Iterator[str]:
    if problem.is_fisher:
        return
    family, problem = problem.family, problem.in_bag()
    assert isinstance(family, LSSFamily)
    recent = {step.parameter for step in fit.path.steps[len(fit.path) // 2 :]}
    for k, name in enumerate(family.parameters):
        passed_over = not fit.structure.is_cyclic and k not in recent
        if passed_over and not fit.path.mstops[k]:
            yield f"The parameter {name!r} was never updated. {_UNIT_FREE}, or raise mstop."
        elif passed_over and _overshoots(fit, problem, k):
            yield f"Steps of {name!r} overshoot, so it is no longer updated. {_WAY}, or lower nu."
        elif name in family.may_vanish and _is_stuck_at_limit(fit, problem, k):
            yield f"{name!r} started at the limit of a simpler family, and cannot leave it. {_WAY}."
    lengths = [step.length for step in fit.path.steps if step.parameter == 0]
    has_location = list(family.links.items())[:2] == [("mu", "identity"), ("sigma", "log")]
    if lengths and has_location and family.stabilization == "none":
        # The gradient of a location is about its residual over the variance.
        variance = np.exp(2 * np.median(problem.predictors(fit.path.end)[1]))
        if (share := sum(lengths) / variance) < 0.01:
            yield f"All steps of 'mu' together go only {share:.1g} of the way. {_UNIT_FREE}."


def _overshoots(fit: Fit, problem: Problem, k: int) -> bool:
    """A trial takes the full step, and then loses where a shorter one would gain."""
    problem, end = problem.sharing(), fit.path.end
    loss = problem.loss(end)
    learners = Learners(problem, end, choose_strategy(problem, 0, 1), loss)
    direction, nu = learners[k].best_fit(loss.ngradient(k)).fitted, fit.structure.predictors[k].nu
    full, *shorter = (loss.moved(k, nu / 3**j, direction).risk for j in range(20))
    return not full < loss.risk and min(shorter) < loss.risk - _CLEAR_GAIN


def _is_stuck_at_limit(fit: Fit, problem: Problem, k: int) -> bool:
    """There the gradient vanishes, however much better a moderate value would be."""
    if abs(start := fit.path.start.offsets[k]) < 2 * WELL_INSIDE:
        return False
    loss = problem.loss(fit.path.end)
    moderate = (np.sign(start) * WELL_INSIDE * share - loss.f[k] for share in (0.5, 1))
    return min(loss.moved(k, 1.0, way).risk for way in moderate) < loss.risk - _CLEAR_GAIN
