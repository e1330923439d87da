"""A root R of the covariance, such that RR' is the inverse of the penalised information."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from gamboost.arrays import Array


class Root:
    """The inverse of a Cholesky factor, on the `linked` columns.

    Any others stand *apart*, as if no information linked them to another column.
    """

    def __init__(self, matrix: Array, weights: Array, is_apart: Array) -> None:
        """`weights` is the diagonal of the penalties."""
        self.linked, self._apart = np.flatnonzero(~is_apart), np.flatnonzero(is_apart)
        self.size = len(matrix)
        own = matrix[self.linked].take(self.linked, 1) if is_apart.any() else matrix.copy()
        own = self._eliminated(matrix, weights, own)
        own[np.diag_indices(len(own))] += weights[self.linked]
        factor, failed = lapack.dpotrf(own.T, overwrite_a=True)
        if failed or not (np.isfinite(factor.diagonal()).all() and np.isfinite(self._scales).all()):
            raise np.linalg.LinAlgError
        self.triangle = lapack.dtrtri(factor, overwrite_c=True)[0]

    def _eliminated(self, matrix: Array, weights: Array, own: Array) -> Array:
        """What the columns apart leave of the others' information."""
        self._scales = (matrix.diagonal() + weights)[self._apart] ** -0.5
        return own

    def whitened(self, values: Array) -> Array:
        """xR, for a vector or for each row of a matrix."""
        found = np.empty(values.shape)
        found[..., self.linked] = values[..., self.linked] @ self.triangle
        found[..., self._apart] = values[..., self._apart] * self._scales
        return found

    def times(self, z: Array) -> Array:
        found = np.empty(self.size)
        found[self.linked] = self.triangle @ z[self.linked]
        found[self._apart] = self._scales * z[self._apart]
        return found

    def variances(self) -> Array:
        """The diagonal of RR'."""
        found = np.empty(self.size)
        found[self.linked] = np.einsum("ij,ij->i", self.triangle, self.triangle)
        found[self._apart] = self._scales**2
        return found

    @cached_property
    def matrix(self) -> Array:
        return self._whole() if self._apart.size else self.triangle

    def _whole(self) -> Array:
        found = np.zeros((self.size, self.size))
        found[np.ix_(self.linked, self.linked)] = self.triangle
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
        (is_apart := np.zeros(len(matrix), bool))[span] = True
        super().__init__(matrix, weights, is_apart)
        self._in_others = -self._of_levels(self._with_others) @ self.triangle

    def _eliminated(self, matrix: Array, weights: Array, own: Array) -> Array:
        span, m, constant = self._span, self._means, self._constant
        e = matrix[span, constant] + matrix[constant, constant] * m / 2  # centring took me' + em'
        self._scales = ((matrix.diagonal() + weights)[span] + 2 * m * e) ** -0.5
        q, r = np.linalg.qr(self._scales[:, None] * np.column_stack([m, e]))
        taken, rotation = np.linalg.eigh(r @ r[:, ::-1].T)
        self._q, self._f = q @ rotation, (1 - taken) ** -0.5 - 1
        self._with_others = self._mixed(self._scales[:, None] * matrix[span, self.linked])
        return own - self._with_others.T @ self._with_others

    def _mixed(self, values: Array) -> Array:
        return values + (self._q * self._f) @ (self._q.T @ values)

    def _of_levels(self, values: Array) -> Array:
        return (self._scales * self._mixed(values).T).T

    def whitened(self, values: Array) -> Array:
        found = super().whitened(values)
        found[..., self.linked] += values[..., self._span] @ self._in_others
        found[..., self._span] = self._mixed(found[..., self._span].T).T
        return found

    def times(self, z: Array) -> Array:
        found = super().times(z)
        found[self._span] = self._of_levels(z[self._span]) + self._in_others @ z[self.linked]
        return found

    def variances(self) -> Array:
        found = super().variances()
        found[self._span] *= 1 + self._q**2 @ (self._f * (2 + self._f))
        found[self._span] += np.square(self._in_others).sum(axis=1)
        return found

    def _whole(self) -> Array:
        found = super()._whole()
        found[self._span, self._span] += (self._scales[:, None] * self._q * self._f) @ self._q.T
        found[self._span, self.linked] = self._in_others
        return found
