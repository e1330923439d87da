"""Quadratic penalties β'Kβ, and the reparametrisations that centre them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from gamboost.arrays import Array
from gamboost.linalg.blocks import product


def full(matrix: Array) -> Array:
    """A square matrix, from itself or from its diagonal."""
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def apply(matrix: Array, other: Array) -> Array:
    """The product with a matrix that may be given by its diagonal."""
    if matrix.ndim == 2:
        return matrix.dot(other)
    return matrix * other if other.ndim == 1 else matrix[:, None] * other


def differences(size: int, order: int, cyclic: bool = False) -> Array:
    """The matrix that takes differences of neighbouring coefficients, `order` times."""
    matrix = np.eye(size)
    for _ in range(order):
        matrix = np.roll(matrix, -1, axis=0) - matrix if cyclic else matrix[1:] - matrix[:-1]
    return matrix


@dataclass(frozen=True, eq=False)
class Penalty:
    """K, or only its diagonal, and the dimension of the space that it leaves free."""

    matrix: Array
    nullity: int

    def __reduce__(self) -> tuple[Callable[..., "Penalty"], tuple[sparse.coo_array, int]]:
        """A surface's has a million entries, nearly all 0, which a pickle would hold in full."""
        return _unpickled, (sparse.coo_array(self.matrix), self.nullity)

    @classmethod
    def ridge(cls, size: int) -> "Penalty":
        return cls(np.ones(size), 0)

    @classmethod
    def of_differences(cls, size: int, order: int, cyclic: bool = False) -> "Penalty":
        matrix = differences(size, order, cyclic)
        return cls(product(matrix.T, matrix), min(order, 1 if cyclic else size))

    @classmethod
    def given(cls, matrix: Array) -> "Penalty":
        if not np.isfinite(matrix).all() or not np.allclose(matrix, matrix.T):
            raise ValueError("The penalty matrix must be finite and symmetric.")
        values = np.linalg.eigvalsh(matrix)
        negligible = 1e-13 * len(matrix) * np.abs(values).max()
        if values[0] < -1e4 * negligible:
            raise ValueError("The penalty matrix must not have negative eigenvalues.")
        return cls(matrix, int((values <= negligible).sum()))

    def __len__(self) -> int:
        return len(self.matrix)

    def scaled(self, factor: float) -> "Penalty":
        return Penalty(factor * self.matrix, self.nullity if factor else len(self))

    def repeated(self, blocks: int) -> "Penalty":
        identity = np.ones(blocks) if self.matrix.ndim == 1 else np.eye(blocks)
        return Penalty(np.kron(identity, self.matrix), blocks * self.nullity)

    def beside(self, other: "Penalty") -> "Penalty":
        matrix = block_diag(full(self.matrix), full(other.matrix))
        return Penalty(matrix, self.nullity + other.nullity)

    def times(self, other: "Penalty") -> "Penalty":
        """K₁ ⊗ I + I ⊗ K₂, for a product in which the other's columns run fastest."""
        nullity = self.nullity * other.nullity
        if self.matrix.ndim == other.matrix.ndim == 1:
            return Penalty(np.add.outer(self.matrix, other.matrix).ravel(), nullity)
        own, theirs = np.arange(len(self)), np.arange(len(other))
        matrix = np.zeros(2 * (len(self), len(other)))
        matrix[:, theirs, :, theirs] = full(self.matrix)
        matrix[own, :, own, :] += full(other.matrix)
        return Penalty(matrix.reshape(len(self) * len(other), -1), nullity)

    def spectral_centring(self) -> Array:
        """T with T'KT = I, whose columns leave out the free space."""
        values, vectors = np.linalg.eigh(full(self.matrix))
        return (vectors[:, self.nullity :] / np.sqrt(values[self.nullity :]))[:, ::-1].copy()


def _unpickled(matrix: sparse.coo_array, nullity: int) -> Penalty:
    return Penalty(matrix.toarray(), nullity)


def difference_centring(size: int, order: int) -> Array:
    """D'(DD')⁻¹: the new coefficients are the differences of the old."""
    return np.linalg.pinv(differences(size, order), rcond=0)
