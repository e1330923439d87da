"""Component-wise functional gradient descent, as it is written in the books."""

from collections.abc import Iterator
from itertools import count, repeat
from math import inf

from scipy.linalg.blas import idamax

from gamboost.arrays import Array
from gamboost.boosting.learners import Learners
from gamboost.boosting.problem import Problem
from gamboost.boosting.schedule import schedule
from gamboost.engine.halving import LEAP, step_length
from gamboost.families.base import is_squared_error
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate, Step
from gamboost.learners.learner import BaseFit
from gamboost.mixed.loss import MixedLoss

_ANY_RISK = 1e300
_MOST_CHECKS = 3  # renewals that are made because the terms have settled


def descend(problem: Problem, start: Estimate, loss: Loss, learners: Learners) -> Iterator[Step]:
    """Yields the steps from `start`, where `loss` stands. Each predictor has a learner."""
    next_predictor = schedule(problem, start, loss, learners)
    nus = [predictor.nu for predictor in problem.structure.predictors]
    may_leap = list(map(problem.may_leap, range(len(nus))))
    steps: list[Step] = []
    renewed, renewal = start.mstop, 0.0  # when, and what it has gained since the last step
    checks = _MOST_CHECKS * (problem.is_fisher or not is_squared_error(problem.family))

    def best_fit(m: int) -> tuple[int, BaseFit]:
        k = next_predictor(m, loss)
        return k, learners[k].best_fit(loss.ngradient(k))

    def renew(m: int) -> None:
        nonlocal renewed, loss, renewal
        before, loss = loss.risk, loss.renewed()
        renewal += before - loss.risk
        learners.renew(start.after(steps).as_renewed(), loss)
        renewed = m

    for m in count(start.mstop):
        if steps and problem.renews(m):  # Fisher's weights
            renew(m)
        k, fit = best_fit(m)
        if problem.structure.shrinkage and renewed < m and _is_stale(loss, k, fit, nus[k]):
            renew(m)
            k, fit = best_fit(m)
        if problem.structure.shrinkage and not fit.gain:  # shrunken terms have settled
            if renewed < m and checks:  # perhaps only under old weights
                checks -= 1
                renew(m)
                k, fit = best_fit(m)
            if not fit.gain:
                yield from repeat(_step(k, fit, 0.0, loss))
        loss, length = stepped(loss, k, fit, nus[k], may_leap[k])
        loss = loss.with_best_nuisance()  # only now, since a new value could hide a rise
        learners[k].taken(fit, length, loss)
        steps.append(_step(k, fit, length, loss, renewal))
        renewal = 0.0
        yield steps[-1]


def _is_stale(loss: Loss, k: int, fit: BaseFit, nu: float) -> bool:
    """Is a step long only because its rows have far more information than their weights say?

    Rows of a constant response come back from afar as a variance falls. Their gradient over the
    old weights would throw them out much further, and no risk would object.
    """
    if not isinstance(loss, MixedLoss) or nu * abs(fit.fitted[idamax(fit.fitted)]) <= LEAP:
        return False
    return loss.missed_curvature(k, fit.fitted) > fit.gain


def _step(k: int, fit: BaseFit, length: float, there: Loss, renewal: float = 0.0) -> Step:
    return Step(
        k, fit.term, length * fit.update, length, there.risk, there.nuisance, fit.converged,
        there.variances, renewal,
    )  # fmt: skip


def stepped(loss: Loss, k: int, fit: BaseFit, nu: float, may_leap: bool) -> tuple[Loss, float]:
    """Returns the loss after predictor k has moved along a fit, and the step's length."""
    moved = loss

    def risk_after(direction: Array, length: float) -> float:
        nonlocal moved
        moved = loss.moved(k, length, direction)
        return inf if may_leap and _leaps(moved, k, length, direction) else moved.risk

    # A step that follows a prior may raise the risk, but not leave the support.
    highest = loss.risk if fit.follows_risk else _ANY_RISK
    length, _ = step_length(risk_after, fit.fitted, nu, highest, loss.family.shortens)
    return moved, length


def _leaps(moved: Loss, k: int, length: float, direction: Array) -> bool:
    """Has a row gone further than `LEAP`, to where its loss clearly pulls it back?"""
    if length * abs(direction[idamax(direction)]) <= LEAP:
        return False
    move = length * direction
    return bool(((abs(move) > LEAP) & (moved.ngradient(k) * move < -0.1)).any())
