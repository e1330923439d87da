"""Linear constraints Cβ ≥ 0, and the three ways to fit under them.

Solvers work on scores (see `smoother`): given z, they return the ζ of the fit β = Fζ.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from gamboost.linalg.cone import Cone
from gamboost.linalg.native import Array


@dataclass(frozen=True, eq=False)
class Constraint:
    matrix: Array
    method: str = "quad.prog"
    lambda2: float = 1e6  # the asymmetric penalty of the iterative method
    niter: int = 10
    boundary: Array | None = None  # a further penalty, which the df do not count

    def repeated(self, blocks: int) -> "Constraint":
        identity = np.eye(blocks)
        boundary = None if self.boundary is None else np.kron(identity, self.boundary)
        return replace(self, matrix=np.kron(identity, self.matrix), boundary=boundary)

    def solver(self, factor: Array, total: Array | None, nu: float) -> "Solver":
        """A fresh solver, for a term whose coefficients so far are `total`."""
        if self.method == "iterative":
            return AsymmetricPenalty(self.matrix @ factor, self.lambda2, self.niter)
        if self.method == "quad.prog":
            return EachStep(self.matrix @ factor)
        start = np.zeros(factor.shape[1]) if total is None else np.linalg.lstsq(factor, total)[0]
        return Cumulative(self.matrix @ factor, start, nu)


class Solver(ABC):
    slope = np.inf  # of the root of the gain, against the distance between gradients
    scalable = True  # whether a multiple of a gradient gets that multiple of its fit
    converged = True

    @abstractmethod
    def solve(self, scores: Array) -> Array: ...

    def taken(self, length: float) -> None:  # noqa: B027
        """Hear that the last fit became a step."""


class EachStep(Solver):
    slope = np.sqrt(2)

    def __init__(self, normals: Array) -> None:
        self._cone = Cone(normals)

    def solve(self, scores: Array) -> Array:
        return self._cone.project(scores)


class Cumulative(EachStep):
    """C(total + νβ) ≥ 0: the same cone, with its tip moved to −total/ν."""

    scalable = False

    def __init__(self, normals: Array, total: Array, nu: float) -> None:
        super().__init__(normals)
        self._shift, self._nu = total / nu, nu

    def solve(self, scores: Array) -> Array:
        self._last = self._cone.project(scores + self._shift) - self._shift
        return self._last

    def taken(self, length: float) -> None:
        self._shift = self._shift + length / self._nu * self._last


class AsymmetricPenalty(Solver):
    """Penalise the rows of C that the last fit violated, until they stay the same."""

    def __init__(self, normals: Array, lambda2: float, niter: int) -> None:
        self._normals, self._lambda2, self._niter = normals, lambda2, niter

    def solve(self, scores: Array) -> Array:
        violated = np.zeros(len(self._normals), bool)
        for _ in range(self._niter):
            rows = self._normals[violated]
            fit = np.linalg.solve(np.eye(len(scores)) + self._lambda2 * rows.T @ rows, scores)
            violated, before = self._normals @ fit <= 0, violated
            self.converged = np.array_equal(violated, before)
            if self.converged:
                break
        return fit
