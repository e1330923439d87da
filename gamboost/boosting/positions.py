"""Where the descent stands. The two ways to keep track of that take the same path."""

from typing import Protocol

from gamboost.boosting.search import Search
from gamboost.boosting.tracking import Tracking
from gamboost.families.family import NO_NUISANCE, Loss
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
        self, search: Search | Tracking, objective: Loss, f: Array, nuisance: Array
    ) -> None:
        self._search, self._loss = search, objective.at((f,), nuisance).with_best_nuisance()
        self._gradient = self._loss.ngradient()
        self.risk, self.nuisance = self._loss.risk, self._loss.nuisance

    def best(self) -> tuple[int, Array]:
        return self._search.best(self._gradient)

    def move(self, term: int, step: Array) -> bool:
        f = self._loss.f[0].copy()
        self._search.add(term, step, f)
        # A new nuisance value could hide a rise, so the old one judges the step.
        loss = self._loss.at((f,), self.nuisance)
        if loss.family.shortens and not loss.risk <= self.risk + _ROUNDING * abs(self.risk):
            return False
        loss = loss.with_best_nuisance()
        gradient = loss.ngradient()
        self._search.taken(term, step, (self._loss.f[0], f), (self._gradient, gradient))
        self._loss, self._gradient, self.risk, self.nuisance = (
            loss,
            gradient,
            loss.risk,
            loss.nuisance,
        )
        return True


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
