"""Many steps in one compiled call. Under squared error the tracked scores need no rows at all."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.drivers.compiled_steps import StepBatch
from gamboost.engine.search.gram_updates import GramUpdates, TrackedScores, leader, shift
from gamboost.jit.compile import kernel
from gamboost.linalg.penalties import apply

_LONGEST_RUN = 100  # steps, between which Python can show progress and hear Ctrl-C


def tracked_stretches(
    tracking: GramUpdates, residuals: Array, nu: float, count: int
) -> Iterator[StepBatch]:
    each, state, residuals = tracking.each, tracking.state, residuals.copy()
    sizes, unseen = np.diff(state.starts), np.zeros(len(state.scores))  # by the residuals

    def return_to_rows() -> float:
        for learner, span in zip(each, tracking.spans, strict=True):
            if unseen[span].any():
                learner.design.add(-apply(learner.smoother.factor, unseen[span]), residuals)
        unseen[:], weighted = 0, tracking.weights * residuals
        state.scores[:] = np.concatenate([learner.scores(weighted) for learner in each])
        return float(weighted @ residuals)

    risk = exact_risk = return_to_rows()
    while count:
        tracking.cross(tracking.leader())
        length = 1 if tracking.constrained else min(count, _LONGEST_RUN)  # solvers run in Python
        stretch = StepBatch.empty(length, sizes.max())
        chosen, lengths, risks, moves = stretch[:4]
        lengths[:], lowest = nu, 1e-4 * exact_risk  # differences lose digits as the risk falls
        taken = run(state, nu, risk, lowest, chosen, risks, moves, unseen)
        if risks[taken - 1] < lowest:
            risks[taken - 1] = exact_risk = return_to_rows()
        if solver := each[chosen[0]].solver:
            solver.taken(nu)
        yield stretch.first(taken)._replace(converged=not solver or solver.converged)
        risk = float(risks[taken - 1])
        count -= taken


@kernel
def run(
    state: TrackedScores, nu: float, risk: float, lowest: float,
    chosen: Array, risks: Array, moves: Array, unseen: Array,
) -> int:  # fmt: skip
    """Fill `chosen`, `risks` and `moves`, unless a term's products are missing or the risk falls
    below `lowest`. Returns the number of steps."""
    end = 0
    for m in range(chosen.size):
        term = chosen[m] = leader(state)
        if not state.crossed[term]:
            return m
        start, stop = state.starts[term], state.starts[term + 1]
        zeta = state.zeta if state.constrained[term] else state.scores
        for k in range(start, stop):
            moves[end + k - start] = nu * zeta[k]
            unseen[k] += nu * zeta[k]
        risk = risks[m] = risk - shift(state, term, moves[end : end + stop - start])
        end += stop - start
        if risk < lowest:
            return m + 1
    return chosen.size
