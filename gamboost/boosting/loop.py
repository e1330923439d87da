"""Component-wise functional gradient descent, as it is written in the books."""

from collections.abc import Iterator, Sequence
from itertools import count

from gamboost.boosting.problem import Problem
from gamboost.families.family import Loss
from gamboost.fit.path import Step
from gamboost.learners.learner import BaseFit, Learner

_ROUNDING = 1e-10  # a relative rise of the risk that does not count


def descend(problem: Problem, loss: Loss, learners: Sequence[Learner], done: int) -> Iterator[Step]:
    """Go on from `loss`, which stands where `done` steps have led. Each predictor has a learner."""
    for m in count(done):
        k = problem.turn(m)
        fit = learners[k].best_fit(loss.ngradient(k))
        loss, length = stepped(loss, k, fit, problem.structure.predictors[k].nu)
        loss = loss.with_best_nuisance()  # only now, since a new value could hide a rise
        learners[k].taken(fit, length, loss)
        update = length * fit.update
        yield Step(k, fit.term, update, length, loss.risk, loss.nuisance, fit.converged)


def stepped(loss: Loss, k: int, fit: BaseFit, length: float) -> tuple[Loss, float]:
    """Move predictor k along a fit. A step that raises the risk is halved until it does not."""
    highest = loss.risk + _ROUNDING * abs(loss.risk)
    while True:
        moved = loss.moved(k, length, fit.fitted)
        if moved.risk <= highest or not loss.family.shortens:
            return moved, length
        length /= 2
