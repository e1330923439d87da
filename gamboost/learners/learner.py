"""What competes for a gradient: a term that has met the weights, or the best of several."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.constraints import Solver
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, apply
from gamboost.linalg.smoother import Smoother, gain, with_lambda
from gamboost.linalg.storage import SparseRows
from gamboost.trees.forest import Forest

TIE = 1e-10  # gains this close are tied, and the first term wins
Update: TypeAlias = Array | Forest  # coefficients or trees. The loop only scales and adds them.


class OnRows(Protocol):
    """A term on some rows, which evaluates its own kind of update: a `Design`, or `Features`."""

    def __len__(self) -> int: ...

    def take(self, rows: Array) -> "OnRows": ...

    def add(self, update: Any, out: Array, /) -> None: ...

    def dot(self, update: Any, /) -> Array: ...


class BaseFit(NamedTuple):
    term: int
    update: Update  # what a step of length 1 would add to the term's total
    fitted: Array
    gain: float  # the fall in the residual sum of squares, times the term's balance
    converged: bool = True
    follows_risk: bool = True  # or else it follows a prior, and may raise the risk


class Position(Protocol):
    """Where a step has led."""

    def curvature(self) -> Array | None: ...


class Learner(Protocol):
    def best_fit(self, u: Array) -> BaseFit:
        """The fit to the negative gradient."""

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        """Take note that the last fit became a step."""


class Best:
    def __init__(self, learners: Sequence[Learner]) -> None:
        self._learners = learners

    def best_fit(self, u: Array) -> BaseFit:
        fits = {learner: learner.best_fit(u) for learner in self._learners}
        require_finite(sum(fit.gain for fit in fits.values()))
        least = (1 - TIE) * max(fit.gain for fit in fits.values())
        tied = (learner for learner, fit in fits.items() if fit.gain >= least)
        self._winner = min(tied, key=lambda learner: fits[learner].term)
        return fits[self._winner]

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        self._winner.taken(fit, length, there)


@dataclass(eq=False)
class LeastSquares:
    """A linear term, penalised or constrained. `linalg.smoother` explains the scores z and ζ."""

    term: int
    design: Design
    weights: Array
    smoother: Smoother
    strength: tuple[float, float]  # λ, and the df attained
    solver: Solver | None
    balance: float

    def best_fit(self, u: Array) -> BaseFit:
        return self.fit(*self.solved(self.scores(self.weights * u)))

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        if self.solver:
            self.solver.taken(length)

    @cached_property
    def to_scores(self) -> Array:
        return self.design.to_scores(self.smoother.factor)

    def scores(self, weighted: Array) -> Array:
        return apply(self.to_scores, self.design.storage.crossprod(weighted))

    def solved(self, z: Array) -> tuple[Array, float]:
        """The best ζ that the constraint allows, and its gain."""
        zeta = self.solver.solve(z) if self.solver else z
        return zeta, self.balance * gain(z, zeta, self.smoother.shrinkage)

    def coefficients(self, zeta: Array) -> Array:
        return apply(self.smoother.factor, zeta)

    def fit(self, zeta: Array, gain: float) -> BaseFit:
        coef = self.coefficients(zeta)
        converged = not self.solver or self.solver.converged
        return BaseFit(self.term, coef, self.design.dot(coef), gain, converged)


def require_finite(summary: float) -> None:
    if not math.isfinite(summary):
        raise ValueError("The negative gradient is not finite. Check the family and offset.")


@dataclass(eq=False)
class LevelMeans(LeastSquares):
    """A plain factor with an intercept, solved level by level and not as a dense system.

    `design` has an indicator per level. The coefficients are those of `contrasts`.
    """

    contrasts: Design

    @classmethod
    def of(cls, term: int, contrasts: Design, weights: Array, balance: float) -> "LevelMeans":
        rows = contrasts.storage  # each holds the intercept, and then its level's column
        assert isinstance(rows, SparseRows)
        codes = rows.columns[:, 1] * (rows.values[:, 1] != 0)
        design = Design(SparseRows(codes[:, None], rows.values[:, :1], rows.width))
        smoother = with_lambda(design.gram(weights), Penalty.ridge(rows.width), 0.0)
        return cls(term, design, weights, smoother, (0.0, smoother.df()), None, balance, contrasts)

    def coefficients(self, zeta: Array) -> Array:
        """The shortest coefficients that give the observed levels' means, as the dense system."""
        means = self.smoother.factor * zeta
        present = self.smoother.shrinkage > 0.5
        intercept = means[0] if present[0] else means.sum() / (present.sum() + 1)
        return np.append(intercept, (means - intercept)[1:] * present[1:])

    def fit(self, zeta: Array, gain: float) -> BaseFit:
        coef = self.coefficients(zeta)
        return BaseFit(self.term, coef, self.contrasts.dot(coef), gain)
