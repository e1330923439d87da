"""A root R of the covariance, such that RR' is the inverse of the penalised information."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array
from gamboost.linalg.cone import Cone


class Root:
    """The inverse of a Cholesky factor, on the `linked` columns.

    Any others stand *apart*, as if no information linked them to another column.
    """

    def __init__(self, matrix: Array, weights: Array, linked: Array) -> None:
        """`weights` is the penalties' diagonal. If all are `linked`, they keep their order."""
        self.size, self._linked = len(matrix), linked
        self._apart = np.delete(np.arange(self.size), linked)
        own = matrix[np.ix_(linked, linked)] if self._apart.size else matrix.copy()
        own = self._eliminated(matrix, weights, own)
        own[np.diag_indices(len(own))] += weights[self._linked]
        factor, failed = lapack.dpotrf(own.T, overwrite_a=True)
        if failed or not (np.isfinite(factor.diagonal()).all() and np.isfinite(self._scales).all()):
            raise np.linalg.LinAlgError
        self._triangle = lapack.dtrtri(factor, overwrite_c=True)[0]

    def _eliminated(self, matrix: Array, weights: Array, own: Array) -> Array:
        """What the columns apart leave of the others' information."""
        self._scales = (matrix.diagonal() + weights)[self._apart] ** -0.5
        return own

    def whitened(self, values: Array) -> Array:
        """xR, for a vector or for each row of a matrix."""
        found = np.empty(values.shape)
        found[..., self._linked] = values[..., self._linked] @ self._triangle
        found[..., self._apart] = values[..., self._apart] * self._scales
        return found

    def times(self, z: Array) -> Array:
        found = np.empty(self.size)
        found[self._linked] = self._triangle @ z[self._linked]
        found[self._apart] = self._scales * z[self._apart]
        return found

    def constrained(self, z: Array, here: Array, constraints: Array, is_bound: Array) -> Array:
        """The nearest z with C(here + Rz) ≥ 0. The mask of C's columns must hold linked ones."""
        places = np.flatnonzero(np.isin(self._linked, np.flatnonzero(is_bound)))
        first, last = places[0], self._linked[places[0] :]  # which alone reach those columns
        normals = constraints[:, self._linked[places]] @ self._triangle[places, first:]
        q, r = np.linalg.qr(normals.T)  # the cone has no more dimensions than faces
        free = (z[last] + lapack.dtrtrs(self._triangle[first:, first:], here[last])[0]) @ q
        (found := z.copy())[last] += q @ (Cone(r.T).project(free) - free)
        return found

    def variances(self) -> Array:
        """The diagonal of RR'."""
        found = np.empty(self.size)
        found[self._linked] = np.einsum("ij,ij->i", self._triangle, self._triangle)
        found[self._apart] = self._scales**2
        return found

    @cached_property
    def matrix(self) -> Array:
        return self._whole() if self._apart.size else self._triangle

    def _whole(self) -> Array:
        found = np.zeros((self.size, self.size))
        found[np.ix_(self._linked, self._linked)] = self._triangle
        found[self._apart, self._apart] = self._scales
        return found


class RootWithLevels(Root):
    """Exact, where the columns apart are the centred levels of a factor, in time linear in those.

    Before centring, their information is a diagonal. So their part of R is a diagonal D, times
    I + QFQ' with two columns in Q. They are eliminated first, which leaves a part in the others.
    """

    def __init__(
        self, matrix: Array, weights: Array, span: slice, means: Array, constant: int
    ) -> None:
        """`means` were taken from the levels, and `constant` is the place of that column."""
        self._span, self._means, self._constant = span, means, constant
        super().__init__(matrix, weights, np.delete(np.arange(len(matrix)), span))
        self._in_others = -self._of_levels(self._with_others) @ self._triangle

    def _eliminated(self, matrix: Array, weights: Array, own: Array) -> Array:
        span, m, constant = self._span, self._means, self._constant
        e = matrix[span, constant] + matrix[constant, constant] * m / 2  # centring took me' + em'
        self._scales = ((matrix.diagonal() + weights)[span] + 2 * m * e) ** -0.5
        q, r = np.linalg.qr(self._scales[:, None] * np.column_stack([m, e]))
        taken, rotation = np.linalg.eigh(r @ r[:, ::-1].T)
        self._q, self._f = q @ rotation, (1 - taken) ** -0.5 - 1
        self._with_others = self._mixed(self._scales[:, None] * matrix[span, self._linked])
        return own - self._with_others.T @ self._with_others

    def _mixed(self, values: Array) -> Array:
        return values + (self._q * self._f) @ (self._q.T @ values)

    def _of_levels(self, values: Array) -> Array:
        return (self._scales * self._mixed(values).T).T

    def whitened(self, values: Array) -> Array:
        found = super().whitened(values)
        found[..., self._linked] += values[..., self._span] @ self._in_others
        found[..., self._span] = self._mixed(found[..., self._span].T).T
        return found

    def times(self, z: Array) -> Array:
        found = super().times(z)
        found[self._span] = self._of_levels(z[self._span]) + self._in_others @ z[self._linked]
        return found

    def variances(self) -> Array:
        found = super().variances()
        found[self._span] *= 1 + self._q**2 @ (self._f * (2 + self._f))
        found[self._span] += np.square(self._in_others).sum(axis=1)
        return found

    def _whole(self) -> Array:
        found = super()._whole()
        found[self._span, self._span] += (self._scales[:, None] * self._q * self._f) @ self._q.T
        found[self._span, self._linked] = self._in_others
        return found
