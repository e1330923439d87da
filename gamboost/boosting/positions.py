"""Where the descent stands. Two ways to keep track of that, which take the same path."""

from typing import Protocol

import numpy as np

from gamboost.boosting.candidates import Candidates, Smoothers
from gamboost.boosting.search import TIE, Search, apply
from gamboost.families.family import NO_NUISANCE, Objective
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import full
from gamboost.linalg.storage import Cubics, Rows, cross

_ROUNDING = 1e-10  # a relative rise of the risk that does not count
_MOST_SCORES = 4096  # whose cross-products are held, 134 MB


class Position(Protocol):
    risk: float
    nuisance: Array

    def best(self) -> tuple[int, Array]:
        """The term that fits the negative gradient best, and that fit."""

    def move(self, term: int, step: Array) -> bool:
        """Take a step, unless it raises the risk."""


class OnRows:
    """For any family: f and the gradient are kept for every row."""

    def __init__(
        self,
        candidates: Candidates,
        balance: Array | None,
        objective: Objective,
        f: Array,
        nuisance: Array,
    ) -> None:
        self._search, self._solvers = Search(candidates, balance), candidates.solvers
        self._objective, self._shortens = objective, objective.family.shortens
        self._f, self._trial = f, np.empty_like(f)
        self._gradient, self.risk, self.nuisance = objective.evaluate(f, nuisance)

    def best(self) -> tuple[int, Array]:
        return self._search.best(self._gradient)

    def move(self, term: int, step: Array) -> bool:
        f = self._trial
        f[:] = self._f
        self._search.add(term, step, f)
        highest = self.risk + _ROUNDING * abs(self.risk)
        # A new nuisance value could hide a rise.
        if self._shortens and self.nuisance.size:  # noqa: SIM102
            if not self._objective.risk(f, self.nuisance) <= highest:
                return False
        evaluation = self._objective.evaluate(f, self.nuisance)
        if self._shortens and not self.nuisance.size and not evaluation[1] <= highest:
            return False
        self._gradient, self.risk, self.nuisance = evaluation
        self._f, self._trial = f, self._f
        if term in self._solvers and self._solvers[term].record(step):
            self._search.forget(term)
        return True


class OnScores:
    """For squared error: a step changes all scores linearly, so an iteration needs no rows."""

    nuisance = NO_NUISANCE

    @staticmethod
    def pays(smoothers: Smoothers, iterations: int) -> bool:
        """The cross-products cost about as much as one iteration on rows per entry of a row."""
        if smoothers.grids or smoothers.starts[-1] > _MOST_SCORES or len(smoothers.weights) < 1000:
            return False
        entries = (s.values.shape[1] if isinstance(s, Rows) else 4 for s in smoothers.storages)
        return sum(entries) <= iterations

    def __init__(self, smoothers: Smoothers, balance: Array | None, residuals: Array) -> None:
        self._smoothers, self._residuals = smoothers, residuals
        self._storages = [s for s in smoothers.storages if isinstance(s, Rows | Cubics)]
        self._owners = np.repeat(np.arange(len(smoothers)), np.diff(smoothers.starts))
        self._worth, self._balance = 2 - smoothers.shrinkage, 1 if balance is None else balance
        self._blocks: dict[int, Array] = {}
        self._pending = np.zeros(len(self._owners))  # steps that the residuals have not seen
        self._return_to_rows()

    def _return_to_rows(self) -> None:
        smoothers = self._smoothers
        for term in self._blocks:
            coef = apply(smoothers.readers[term].T, self._pending[smoothers.span(term)])
            self._storages[term].add(-coef, self._residuals)
        self._pending[:] = 0
        vector = smoothers.weights * self._residuals
        pairs = zip(smoothers.readers, self._storages, strict=True)
        self._scores = np.concatenate([apply(reader, s.crossprod(vector)) for reader, s in pairs])
        self.risk = self._last_exact_risk = float(vector @ self._residuals)

    def best(self) -> tuple[int, Array]:
        smoothers, fits = self._smoothers, {}
        gains = np.bincount(self._owners, self._worth * self._scores**2, len(smoothers))
        for term, solver in smoothers.solvers.items():
            scores = self._scores[smoothers.span(term)]
            fits[term] = solver.solve(scores)
            gains[term] = smoothers.gain(term, scores, fits[term])
        gains = np.where(smoothers.eligible, self._balance * gains, -1)
        term = int((gains >= (1 - TIE) * gains.max()).argmax())
        return term, fits.get(term, self._scores[smoothers.span(term)])

    def move(self, term: int, step: Array) -> bool:
        span = self._smoothers.span(term)
        if term not in self._blocks:
            self._blocks[term] = np.vstack(
                [self._cross(j, term) for j in range(len(self._storages))]
            )
        self.risk -= self._smoothers.gain(term, self._scores[span], step)
        self._scores -= self._blocks[term].dot(step)
        self._pending[span] += step
        if term in self._smoothers.solvers:
            self._smoothers.solvers[term].record(step)
        if self.risk < 1e-4 * self._last_exact_risk:  # differences lose digits as the risk falls
            self._return_to_rows()
        return True

    def _cross(self, left: int, right: int) -> Array:
        smoothers = self._smoothers
        if left in self._blocks:
            return self._blocks[left][smoothers.span(right)].T
        stored = cross(self._storages[left], self._storages[right], smoothers.weights)
        return full(smoothers.readers[left]) @ stored @ full(smoothers.readers[right]).T
