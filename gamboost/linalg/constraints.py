"""Linear constraints Cβ ≥ 0, and the three ways to fit under them.

Solvers work on scores (see `smoother`): given z, they return the ζ of the fit β = Fζ.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.cone import Cone

_MOST_ENTRIES = 2 * 10**8  # of C, 1.6 GB


@dataclass(frozen=True, eq=False)
class Constraint:
    matrix: Array
    method: str = "quad.prog"
    lambda2: float = 1e6  # the asymmetric penalty of the iterative method
    niter: int = 10
    boundary: Array | None = None  # a further penalty, which the df do not count

    def repeated(self, blocks: int) -> "Constraint":
        return self.across(np.eye(blocks), is_slow=False)

    def across(self, rows: Array, is_slow: bool) -> "Constraint":
        """The constraint on a product, at some `rows` of the other term. `is_slow` if first."""
        if len(rows) * rows.shape[1] * self.matrix.size > _MOST_ENTRIES:
            raise ValueError("The constraint has too many conditions. Use fewer knots or levels.")

        def times(own: Array, other: Array) -> Array:
            return np.kron(own, other) if is_slow else np.kron(other, own)

        boundary = None if self.boundary is None else times(self.boundary, np.eye(rows.shape[1]))
        return replace(self, matrix=times(self.matrix, rows), boundary=boundary)

    def padded(self, before: int, after: int) -> "Constraint":
        """The constraint with free coefficients added on either side."""
        boundary = None if self.boundary is None else np.pad(self.boundary, (before, after))
        matrix = np.pad(self.matrix, [(0, 0), (before, after)])
        return replace(self, matrix=matrix, boundary=boundary)

    @staticmethod
    def of_all(each: "Sequence[Constraint | None]") -> "Constraint | None":
        if not (given := [constraint for constraint in each if constraint]):
            return None
        if len({(x.method, x.lambda2, x.niter) for x in given}) > 1:
            raise ValueError("The constraints in one term must have the same type.")
        ends = [x.boundary for x in given if x.boundary is not None]
        boundary = np.sum(ends, axis=0) if ends else None
        return replace(given[0], matrix=np.vstack([x.matrix for x in given]), boundary=boundary)

    def solver(self, factor: Array, total: Array | None, nu: float) -> "Solver":
        """A fresh solver, for a term whose coefficients so far are `total`."""
        if self.method == "iterative":
            return AsymmetricPenalty(self.matrix @ factor, self.lambda2, self.niter)
        if self.method == "quad.prog":
            return EachStep(self.matrix @ factor)
        start = np.zeros(factor.shape[1]) if total is None else np.linalg.lstsq(factor, total)[0]
        return Cumulative(self.matrix @ factor, start, nu)


class Solver(ABC):
    # Of the root of the gain, against the distance between gradients. ∞ times 0 would be NaN.
    slope = 1e150
    scalable = True  # whether a multiple of a gradient gets that multiple of its fit
    converged = True

    @abstractmethod
    def solve(self, scores: Array) -> Array: ...

    def solve_each(self, scores: Array) -> Array:
        """For each row of a matrix."""
        return np.array([self.solve(row) for row in np.ascontiguousarray(scores)])

    def taken(self, length: float) -> None:  # noqa: B027
        """Take note that the last fit became a step."""


class EachStep(Solver):
    slope = np.sqrt(2)

    def __init__(self, normals: Array) -> None:
        self.cone, self._inwards = Cone(normals), normals.sum(axis=0)

    def solve(self, scores: Array) -> Array:
        return self.cone.project(scores)

    def solve_each(self, scores: Array) -> Array:
        """Like fits follow each other, so that few of the active constraints change."""
        order, found = np.argsort(scores @ self._inwards), np.empty(scores.shape)
        found[order] = self.cone.project(scores[order])
        return found


class Cumulative(EachStep):
    """C(total + νβ) ≥ 0: the same cone, with its tip moved to −total/ν."""

    scalable = False

    def __init__(self, normals: Array, total: Array, nu: float) -> None:
        super().__init__(normals)
        self.cone.shift[:], self.nu = total / nu, nu

    def solve(self, scores: Array) -> Array:
        self._last = self.cone.project(scores)
        return self._last

    def taken(self, length: float) -> None:
        self.cone.shift += length / self.nu * self._last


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
