"""A matrix of covariates, which glmboost takes in place of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.errors import some
from gamboost.frame.columns import Column, as_numbers
from gamboost.frame.table import Data, Table, unique_positions

Covariates: TypeAlias = Data | ArrayLike | sparse.sparray | sparse.spmatrix
Observations: TypeAlias = Data | tuple[Covariates, ArrayLike]  # a table, or (X, y)


class MatrixColumns(Mapping[str, Column]):
    """The columns of a dense or sparse matrix, by name. A sparse one stays sparse."""

    def __init__(self, names: Sequence[str], transposed: DenseOrSparse) -> None:
        self._positions = unique_positions(names)
        self.transposed = transposed
        self.beside: dict[str, Column] = {}  # can be looked up, but is not listed: the response

    @classmethod
    def of(cls, matrix: Any, names: Sequence[str] | None = None) -> "MatrixColumns":
        """The columns of a matrix. Unnamed ones take `names`, by default V1, V2, … as in R."""
        if sparse.issparse(matrix):
            transposed = sparse.csr_array(matrix.T, dtype=float, copy=True)
            transposed.sum_duplicates()
        elif is_array(matrix):
            if np.ndim(matrix) != 2:
                raise ValueError("A matrix of covariates must have two dimensions.")
            values: Any = np.ma.asarray(matrix)
            if values.dtype.kind not in "biuf":  # read one by one, so that an error can name it
                found = cls.of({f"V{j + 1}": column for j, column in enumerate(values.data.T)})
                values = np.ma.masked_array(found.transposed.T, values.mask)
            transposed = np.array(values.astype(float, copy=False).filled(np.nan).T, order="C")
        else:
            table = Table(matrix)
            if names is None:
                added = table.artefacts()
                names = [name for name in table.positions if name not in added]
            if absent := [name for name in names if name not in table]:
                raise ValueError(f"The data has no column {some(absent)}, which the model needs.")
            columns, clocks = table.read(names)
            if clocks:
                raise ValueError(f"{some(list(clocks))} holds times. Use a formula, or numbers.")
            transposed = np.array([as_numbers(columns[name], name) for name in names], ndmin=2)
        count = transposed.shape[0]
        if names is not None and len(names) != count:
            raise ValueError(f"The matrix has {count} columns, where {len(names)} are needed.")
        return cls(names or [f"V{j + 1}" for j in range(count)], transposed)

    def __getitem__(self, name: str) -> Column:
        if name in self.beside:
            return self.beside[name]
        position = self._positions[name]
        if isinstance(self.transposed, np.ndarray):
            return self.transposed[position]
        entries = slice(*self.transposed.indptr[position : position + 2])
        column = np.zeros(self.transposed.shape[1])
        column[self.transposed.indices[entries]] = self.transposed.data[entries]
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._positions or name in self.beside

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def some(self, names: Sequence[str]) -> DenseOrSparse:
        """The transpose of these columns, which keep their order."""
        if len(names) == len(self):
            return self.transposed
        return self.transposed[[self._positions[name] for name in names]]

    def dense(self, names: Sequence[str]) -> Array:
        """The transpose of these columns, as an array."""
        part = self.transposed[[self._positions[name] for name in names]]
        return part if isinstance(part, np.ndarray) else part.toarray()

    def take(self, rows: Array) -> "MatrixColumns":
        return MatrixColumns(list(self), self.transposed[:, rows])

    def not_finite(self) -> list[str]:
        """The columns that hold a missing or an infinite value."""
        with np.errstate(invalid="ignore"):
            sums = np.ravel(self.transposed.sum(axis=1))
        return [name for name, fine in zip(self, np.isfinite(sums), strict=True) if not fine]


def is_array(data: object) -> bool:
    return isinstance(data, np.ndarray | list | tuple) or sparse.issparse(data)
