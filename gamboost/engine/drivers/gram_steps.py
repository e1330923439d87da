"""Many steps in one compiled call. Under squared error the updated scores need no rows at all."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.drivers.batch import StepBatch
from gamboost.engine.search.gram_updates import GramUpdates, TrackedScores, leader, shift
from gamboost.jit.compile import kernel
from gamboost.linalg.penalties import apply

_LONGEST_RUN = 100  # steps, between which Python can show progress and hear Ctrl-C


def gram_steps(search: GramUpdates, residuals: Array, nu: float, count: int) -> Iterator[StepBatch]:
    """Yields the steps of the plain loop."""
    learners, state = search.each, search.state
    residuals = residuals.copy()
    pending = np.zeros(len(state.scores))  # the steps that the residuals do not yet hold

    def recomputed_risk() -> float:
        """From the rows, which also renews the scores."""
        for learner, span in zip(learners, search.spans, strict=True):
            if pending[span].any():
                learner.design.add(-apply(learner.smoother.factor, pending[span]), residuals)
        pending[:] = 0
        weighted = search.weights * residuals
        state.scores[:] = np.concatenate([learner.scores(weighted) for learner in learners])
        return float(weighted @ residuals)

    risk = exact_risk = recomputed_risk()
    widest = np.diff(state.starts).max()
    while count:
        search.cross(search.leader())
        length = 1 if search.constrained else min(count, _LONGEST_RUN)  # solvers run in Python
        batch = StepBatch.empty(length, widest)
        chosen, lengths, risks, moves = batch[1:5]
        lengths[:] = nu
        lowest = 1e-4 * exact_risk  # differences lose digits as the risk falls
        taken = take_steps(state, nu, risk, lowest, chosen, risks, moves, pending)
        if risks[taken - 1] < lowest:
            risks[taken - 1] = exact_risk = recomputed_risk()
        if solver := learners[chosen[0]].solver:
            solver.taken(nu)
        yield batch.first(taken)._replace(converged=not solver or solver.converged)
        risk = float(risks[taken - 1])
        count -= taken


@kernel
def take_steps(
    state: TrackedScores, nu: float, risk: float, lowest: float,
    chosen: Array, risks: Array, moves: Array, pending: Array,
) -> int:  # fmt: skip
    """Fills `chosen`, `risks` and `moves`, and returns the number of steps.

    It stops early where a term's products are missing, or the risk falls below `lowest`.
    """
    end = 0
    for m in range(chosen.size):
        term = chosen[m] = leader(state)
        if not state.crossed[term]:
            return m
        start, stop = state.starts[term], state.starts[term + 1]
        zeta = state.zeta if state.constrained[term] else state.scores
        for k in range(start, stop):
            moves[end + k - start] = nu * zeta[k]
            pending[k] += nu * zeta[k]
        risk = risks[m] = risk - shift(state, term, moves[end : end + stop - start])
        end += stop - start
        if risk < lowest:
            return m + 1
    return chosen.size
