"""Which predictor moves next."""

from collections.abc import Callable

import numpy as np

from gamboost.boosting.learners import Learners
from gamboost.boosting.problem import Problem
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate, cycle

Schedule = Callable[[int, Loss], int]  # the predictor that moves after m steps, at this loss


def schedule(problem: Problem, start: Estimate, loss: Loss, learners: Learners) -> Schedule:
    predictors = problem.structure.predictors
    if len(predictors) == 1:
        return lambda m, loss: 0
    if problem.structure.is_cyclic:
        order = cycle(problem.mstops)
        return lambda m, loss: order[m]
    if not (problem.is_fisher or problem.structure.shrinkage):
        return _ByTrial(problem, start, loss, learners)

    def by_gain(m: int, loss: Loss) -> int:
        """Under Fisher's weights, the gains of all parameters are on one scale."""
        gains = [learners[k].best_fit(loss.ngradient(k)).gain for k in range(len(predictors))]
        return gains.index(max(gains))

    return by_gain


class _ByTrial:
    """The predictor whose trial step lowers the risk most.

    As in gamboostLSS, a trial uses the gradient from before the last step, unless that step was
    its own predictor's.
    """

    def __init__(self, problem: Problem, start: Estimate, loss: Loss, learners: Learners) -> None:
        self._nus = [predictor.nu for predictor in problem.structure.predictors]
        self._learners = learners
        self._before, self._last = loss, 0  # the loss before the last step, and its predictor
        if last := start.last:
            taken = problem.designs[last.term].dot(last.update)
            self._before, self._last = loss.moved(last.parameter, -1.0, taken), last.parameter

    def __call__(self, m: int, loss: Loss) -> int:
        risks = []
        for k, nu in enumerate(self._nus):
            u = (loss if k == self._last else self._before).ngradient(k)
            risk = loss.moved(k, nu, self._learners[k].best_fit(u).fitted).risk
            risks.append(risk if risk < np.inf else np.inf)
        self._before, self._last = loss, risks.index(min(risks))
        return self._last
