"""Where the descent stands. The two ways to keep track of that take the same path."""

from typing import Protocol

import numpy as np

from gamboost.boosting.search import Search
from gamboost.boosting.tracking import Tracking
from gamboost.families.family import NO_NUISANCE, Objective
from gamboost.linalg.native import Array

_ROUNDING = 1e-10  # a relative rise of the risk that does not count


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
        self, search: Search | Tracking, objective: Objective, f: Array, nuisance: Array
    ) -> None:
        self._search, self._objective = search, objective
        self._f, self._trial = f, np.empty_like(f)
        self._gradient, self.risk, self.nuisance = objective.evaluate(f, nuisance)

    def best(self) -> tuple[int, Array]:
        return self._search.best(self._gradient)

    def move(self, term: int, step: Array) -> bool:
        f, objective = self._trial, self._objective
        f[:] = self._f
        self._search.add(term, step, f)
        # A new nuisance value could hide a rise, so the old one judges the step.
        if self.nuisance.size and self._is_refused(objective.risk(f, self.nuisance)):
            return False
        gradient, risk, nuisance = objective.evaluate(f, self.nuisance)
        if not nuisance.size and self._is_refused(risk):
            return False
        self._search.taken(term, step, (self._f, f), (self._gradient, gradient))
        self._f, self._trial = f, self._f
        self._gradient, self.risk, self.nuisance = gradient, risk, nuisance
        return True

    def _is_refused(self, risk: float) -> bool:
        highest = self.risk + _ROUNDING * abs(self.risk)
        return self._objective.family.shortens and not risk <= highest


class OnScores:
    """For squared error: a step changes all scores linearly, so an iteration needs no rows."""

    nuisance = NO_NUISANCE

    def __init__(self, tracking: Tracking, residuals: Array, weights: Array) -> None:
        self._tracking, self._residuals, self._weights = tracking, residuals, weights
        self._pending: list[tuple[int, Array]] = []  # steps that the residuals have not seen
        self._return_to_rows()

    def best(self) -> tuple[int, Array]:
        return self._tracking.leader()

    def move(self, term: int, step: Array) -> bool:
        self.risk -= self._tracking.shift(term, step)
        self._pending.append((term, step))
        if self.risk < 1e-4 * self._last_exact_risk:  # differences lose digits as the risk falls
            self._return_to_rows()
        return True

    def _return_to_rows(self) -> None:
        totals: dict[int, Array] = {}
        while self._pending:
            term, step = self._pending.pop()
            totals[term] = totals.get(term, 0) + step
        for term, total in totals.items():
            self._tracking.add(term, -total, self._residuals)
        self._tracking.read_all(self._residuals)
        self.risk = self._last_exact_risk = float(self._weights @ self._residuals**2)
