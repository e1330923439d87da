"""A design matrix: sparse storage, times a small matrix for centring and contrasts."""

from dataclasses import dataclass

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.blocks import product, transformed
from gamboost.linalg.storage import Cubics, Grid, Storage, spline_grams


@dataclass(frozen=True, eq=False)
class Design:
    """X = storage · transform. No transform means the identity."""

    storage: Storage
    transform: Array | None = None

    def __len__(self) -> int:
        return len(self.storage)

    def take(self, rows: Array) -> "Design":
        return Design(self.storage.take(rows), self.transform)

    def stored(self, coef: Array) -> Array:
        """Coefficients of X's columns as coefficients of the stored columns."""
        return coef if self.transform is None else self.transform.dot(coef)

    def add(self, coef: Array, out: Array) -> None:
        stored, storage = self.stored(coef), self.storage
        if stored.size != storage.width or out.size != len(storage):  # kernels trust us
            raise ValueError("The coefficients or rows do not match the design.")
        storage.add(stored, out)

    def dot(self, coef: Array) -> Array:
        out = np.zeros(len(self.storage))
        self.add(coef, out)
        return out

    def crossprod(self, vector: Array) -> Array:
        sums = self.storage.crossprod(vector)
        return sums if self.transform is None else sums @ self.transform

    def times(self, matrix: Array, rows: Array) -> Array:
        """Some rows of storage · matrix, dense. See `stored`."""
        if isinstance(self.storage, Grid):
            return self.storage.rows(rows).dot(matrix)
        return self.storage.take(rows).rows().dot(matrix)

    def by_class(self, matrix: Array, rows: Array, classes: int) -> Array:
        """As `times`, where the classes' rows follow each other: classes × rows × columns."""
        places = np.add.outer(len(self) // classes * np.arange(classes), rows).ravel()
        return self.times(matrix, places).reshape(classes, len(rows), matrix.shape[1])

    def to_scores(self, factor: Array) -> Array:
        """(transform · factor)', which turns sums over the stored columns into scores."""
        if factor.ndim == 1:
            return factor if self.transform is None else (self.transform * factor).T
        return (factor if self.transform is None else product(self.transform, factor)).T

    def gram(self, weights: Array) -> Array:
        """X'WX, or just its diagonal where the storage guarantees that there is no more."""
        if isinstance(self.storage, Cubics) and self.transform is not None:
            cells, t = self.storage.cells[None], self.storage.t[None]
            return spline_grams(cells, t, weights, self.transform)[0]
        gram = self.storage.gram(weights)
        return gram if self.transform is None else transformed(gram, self.transform)
