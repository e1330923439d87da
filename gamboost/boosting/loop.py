"""Component-wise functional gradient descent."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from gamboost.boosting.candidates import Candidates, Smoothers
from gamboost.boosting.positions import OnRows, OnScores, Position
from gamboost.boosting.problem import Problem
from gamboost.boosting.search import Search
from gamboost.boosting.tracking import Tracking
from gamboost.engine.losses import SquaredError
from gamboost.families.family import Loss
from gamboost.fit.path import Path, State, Step
from gamboost.linalg.native import Array


class Descent:
    """A fit in progress, from the start or from an earlier `state`. Use it within `numerics()`.

    `iterations` is how many are expected. It affects only the speed.
    """

    def __init__(self, problem: Problem, iterations: int, state: State | None = None) -> None:
        rows = problem.rows_for(problem.weights)
        objective = problem.objective(problem.weights, rows)
        state = state or State(
            problem.constant_offset(), {}, problem.family.first_nuisance(objective.y)
        )
        self.candidates = candidates = problem.candidates(rows, state.totals)
        f = problem.predictor(state.offset, state.totals, rows)
        self._position = _position(problem, candidates, iterations, objective, f, state.nuisance)
        if not np.isfinite(self._position.risk):
            raise ValueError("The risk is not finite at the start. Check the response and offset.")
        self._nu = problem.nu
        self.start = Path.start(
            state.offset, self._position.risk, [state.nuisance, self._position.nuisance]
        )

    def __iter__(self) -> Iterator[Step]:
        position, candidates = self._position, self.candidates
        while True:
            term, fit = position.best()
            length, step = self._nu, self._nu * fit
            while not position.move(term, step):
                length, step = length / 2, step / 2
            converged = term not in candidates.solvers or candidates.solvers[term].converged
            coef = candidates.coefficients(term, step)
            yield Step(term, coef, position.risk, position.nuisance, length, converged)

    def steps(self, count: int) -> Iterator[Step]:
        return islice(self, count)


def _position(
    problem: Problem,
    candidates: Candidates,
    iterations: int,
    objective: Loss,
    f: Array,
    nuisance: Array,
) -> Position:
    squared_error = isinstance(objective, SquaredError)
    if not (
        isinstance(candidates, Smoothers) and Tracking.pays(candidates, iterations, squared_error)
    ):
        return OnRows(Search(candidates, problem.balance), objective, f, nuisance)
    tracking = Tracking(candidates, problem.balance, problem.family.curvature)
    if squared_error:
        return OnScores(tracking, objective.y - f, candidates.weights)
    return OnRows(tracking, objective, f, nuisance)
