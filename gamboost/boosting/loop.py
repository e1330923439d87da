"""Component-wise functional gradient descent, as it is written in the books."""

from collections.abc import Iterator
from itertools import count
from math import inf

from scipy.linalg.blas import idamax

from gamboost.arrays import Array
from gamboost.boosting.learners import Learners
from gamboost.boosting.problem import Problem
from gamboost.boosting.schedule import schedule
from gamboost.engine.halving import step_length
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate, Step
from gamboost.learners.learner import BaseFit

_LEAP = 3.0  # on a log or logit scale


def descend(problem: Problem, start: Estimate, loss: Loss, learners: Learners) -> Iterator[Step]:
    """Yields the steps from `start`, where `loss` stands. Each predictor has a learner."""
    next_predictor = schedule(problem, start, loss, learners)
    nus = [predictor.nu for predictor in problem.structure.predictors]
    may_leap = list(map(problem.may_leap, range(len(nus))))
    steps: list[Step] = []
    for m in count(start.mstop):
        if steps and problem.renews(m):  # Fisher's weights
            learners.renew(start.after(steps))
        k = next_predictor(m, loss)
        fit = learners[k].best_fit(loss.ngradient(k))
        loss, length = stepped(loss, k, fit, nus[k], may_leap[k])
        loss = loss.with_best_nuisance()  # only now, since a new value could hide a rise
        learners[k].taken(fit, length, loss)
        update = length * fit.update
        steps.append(Step(k, fit.term, update, length, loss.risk, loss.nuisance, fit.converged))
        yield steps[-1]


def stepped(loss: Loss, k: int, fit: BaseFit, nu: float, may_leap: bool) -> tuple[Loss, float]:
    """Returns the loss after predictor k has moved along a fit, and the step's length."""
    moved = loss

    def risk_after(direction: Array, length: float) -> float:
        nonlocal moved
        moved = loss.moved(k, length, direction)
        return inf if may_leap and _leaps(moved, k, length, direction) else moved.risk

    length, _ = step_length(risk_after, fit.fitted, nu, loss.risk, loss.family.shortens)
    return moved, length


def _leaps(moved: Loss, k: int, length: float, direction: Array) -> bool:
    """Has a row gone further than `_LEAP`, to where its loss clearly pulls it back?"""
    if length * abs(direction[idamax(direction)]) <= _LEAP:
        return False
    move = length * direction
    return bool(((abs(move) > _LEAP) & (moved.ngradient(k) * move < -0.1)).any())
