"""A learner for many linear terms, which finds the best by a compiled sweep."""

import math

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.candidates import Candidates, is_packed
from gamboost.engine.search.pack import SCORE, Pack, read_scores, write_fit
from gamboost.engine.search.sweep import (
    BEST,
    DEFERRED,
    TOTAL,
    GainBounds,
    History,
    Kernels,
    advance,
    choose,
    move_cone,
    sweep,
)
from gamboost.engine.solvers.banded import Banded
from gamboost.jit.compile import address, fixed
from gamboost.jit.simd import aligned
from gamboost.learners.learner import BaseFit, LeastSquares, Position, require_finite
from gamboost.linalg.cone import project
from gamboost.linalg.constraints import Cumulative, EachStep

_NO_WORK = np.zeros(0)


class PrunedSearch:
    """A term whose solver is no kernel is `deferred`: the sweep stops, and Python solves it."""

    def __init__(self, candidates: Candidates, pack: Pack) -> None:
        self.candidates, self.pack = candidates, pack
        count, shrinkage = len(candidates.terms), candidates.shrinkage
        scales = np.sqrt(candidates.balance)
        slopes = scales * candidates.stretch
        solvers, cone_rates = np.zeros((count, 2), np.int64), np.zeros(count)
        works, end = [_NO_WORK], 0  # the solvers' arrays, and their total length
        self.deferred: dict[int, LeastSquares] = {}
        scalable = True
        for j, learner in enumerate(candidates.each):
            where, work = _solver(learner)
            solvers[j, 0], solvers[j, 1] = where, end
            works.append(work)
            end += len(work)
            if isinstance(learner, LeastSquares) and where == DEFERRED:
                self.deferred[j] = learner
            if isinstance(learner, LeastSquares) and learner.solver:
                slopes[j] *= learner.solver.slope
                scalable &= learner.solver.scalable
                if isinstance(learner.solver, Cumulative) and where != DEFERRED:
                    cone_rates[j] = 1 / learner.solver.nu
        self.history = History.empty(candidates.weights, slopes, scalable)
        self.bounds = GainBounds(
            np.where(scales > 0, np.inf, -np.inf), np.zeros(count, np.uint32), slopes, scales,
            cone_rates, np.empty(count + 1, np.uint32), solvers, np.zeros(len(shrinkage)),
            np.zeros(len(shrinkage)), shrinkage, np.concatenate(works, out=aligned(end)),
        )  # fmt: skip
        vector = np.zeros(len(candidates.weights) + 1)
        self.kernels = Kernels(
            address(advance, self.history, self.bounds, vector),
            address(sweep, 0, pack, self.history, self.bounds),
            0 if pack.dense else address(read_scores, pack, 0, vector, 0.0, vector),
            address(write_fit, pack, 0, vector, vector),
        )

    def best_fit(self, u: Array) -> BaseFit:
        fitted = np.empty(len(u) + 1)
        state = self.kernels, self.pack, self.history, self.bounds, u, fitted
        compiled = fixed(choose, *state, True)
        found = compiled(*state, True)
        while (j := self.checked(found)) < 0:
            self._solve_deferred(-1 - j)
            found = compiled(*state, False)
        self._winner = j
        zeta, gain = self._zeta(j), float(self.history.status[BEST]) ** 2
        if j in self.deferred:
            return self.deferred[j].fit(zeta, gain)
        coefficients = self.candidates.coefficients(j, zeta)
        return BaseFit(self.candidates.terms[j], coefficients, fitted[:-1], gain)

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        move_cone(self.bounds, self._winner, self._zeta(self._winner), length)
        if (learner := self.deferred.get(self._winner)) and learner.solver:
            learner.taken(fit, length, there)
            if not learner.solver.scalable:  # its cone has moved, so its last root bounds nothing
                self.bounds.roots[self._winner] = np.inf

    def checked(self, found: float) -> int:
        """A sweep's result as a position. Any other becomes an error."""
        require_finite(self.history.status[TOTAL])
        if not math.isfinite(found):
            raise ArithmeticError(
                "No term has a finite gain, or a constrained fit did not converge."
            )
        return int(found)

    def _zeta(self, j: int) -> Array:
        return self.bounds.zeta[self.pack.layout[j, SCORE] : self.pack.layout[j + 1, SCORE]]

    def _solve_deferred(self, j: int) -> None:
        """Finds a deferred term's ζ and root."""
        learner, history = self.deferred[j], self.history
        scores = learner.scores(history.weighted[: len(history.weights)])
        self._zeta(j)[:], gain = learner.solved(scores)
        self.bounds.roots[j] = gain**0.5
        history.status[BEST] = max(history.status[BEST], gain**0.5)


def _solver(learner: LeastSquares | Banded) -> tuple[int, Array]:
    """A kernel's address and its work. It writes ζ, and returns what ζ'Sζ lacks of β'Gβ."""
    if isinstance(learner, Banded):
        return address(learner.solve, *3 * [_NO_WORK]), learner.work
    if is_packed(learner) and isinstance(solver := learner.solver, EachStep):
        return address(project, *3 * [_NO_WORK]), solver.cone.work
    return 0 if is_packed(learner) and not learner.solver else DEFERRED, _NO_WORK
