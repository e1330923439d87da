"""Three ways to hold a design matrix, none of them dense.

Each adds its product with coefficients to a vector, forms X'v and X'WX, and becomes sparse.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from gamboost.arrays import Array
from gamboost.jit.compile import kernel, view
from gamboost.jit.simd import aligned, alike, four, load, store, transposed

_POWERS = np.add.outer(range(4), range(4))


@dataclass(frozen=True, eq=False)
class SparseRows:
    """Equally many entries in every row: `values[i, a]` stands in column `columns[i, a]`."""

    columns: Array
    values: Array
    width: int

    def __post_init__(self) -> None:
        # One memory layout, so that each kernel is compiled once.
        object.__setattr__(self, "columns", np.require(self.columns, np.uint32, ["C", "W"]))
        object.__setattr__(self, "values", np.require(self.values, float, ["C", "W"]))

    @classmethod
    def dense(cls, matrix: Array) -> "SparseRows":
        columns = np.empty(matrix.shape, np.uint32)
        columns[:] = np.arange(matrix.shape[1])
        return cls(columns, matrix, matrix.shape[1])

    @classmethod
    def indicators(cls, codes: Array, width: int) -> "SparseRows":
        """A column per code. A negative code gives a row of zeros."""
        return cls(np.maximum(codes, 0)[:, None], (codes >= 0)[:, None], width)

    @classmethod
    def of_sparse(cls, matrix: sparse.csr_array) -> "SparseRows":
        """Shorter rows are filled up with zeros."""
        counts = np.diff(matrix.indptr)
        filled = np.arange(counts.max(initial=1)) < counts[:, None]
        columns, values = np.zeros(filled.shape, np.uint32), np.zeros(filled.shape)
        columns[filled], values[filled] = matrix.indices, matrix.data
        return cls(columns, values, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.values)

    def rows(self) -> "SparseRows":
        return self

    def take(self, rows: Array) -> "SparseRows":
        return SparseRows(
            self.columns.take(rows, axis=0), self.values.take(rows, axis=0), self.width
        )

    def times(self, other: "SparseRows") -> "SparseRows":
        """The row-wise Kronecker product, in which the other's columns run fastest."""
        shape = len(self), self.values.shape[1] * other.values.shape[1]
        columns = self.columns[:, :, None] * np.uint32(other.width) + other.columns[:, None, :]
        values = np.einsum("ia,ib->iab", self.values, other.values)
        return SparseRows(columns.reshape(shape), values.reshape(shape), self.width * other.width)

    def beside(self, other: "SparseRows") -> "SparseRows":
        columns = np.hstack([self.columns, other.columns + np.uint32(self.width)])
        return SparseRows(columns, np.hstack([self.values, other.values]), self.width + other.width)

    def add(self, coef: Array, out: Array) -> None:
        add_rows(self.columns, self.values, coef, out)

    def dot(self, matrix: Array) -> Array:
        out = np.zeros((len(self), matrix.shape[1]))
        multiply_rows(self.columns, self.values, np.ascontiguousarray(matrix), out)
        return out

    def crossprod(self, vector: Array) -> Array:
        sums = np.zeros(self.width)
        sum_rows(self.columns, self.values, vector, sums)
        return sums

    def gram(self, weights: Array) -> Array:
        """X'WX or, with one entry a row, only its diagonal."""
        if self.values.shape[1] == 1:
            return np.bincount(self.columns[:, 0], weights * self.values[:, 0] ** 2, self.width)
        gram_rows(self.columns, self.values, weights, gram := np.zeros((self.width, self.width)))
        return gram

    def to_sparse(self) -> sparse.csr_array:
        starts = np.arange(len(self) + 1) * self.values.shape[1]
        entries = self.values.ravel(), self.columns.ravel(), starts
        return sparse.csr_array(entries, shape=(len(self), self.width), copy=True)


@dataclass(frozen=True, eq=False)
class Cubics:
    """Piecewise cubics: row i holds 1, t, t², t³ in the four columns of its cell."""

    cells: Array  # uint8
    t: Array
    width: int

    def __len__(self) -> int:
        return len(self.t)

    def rows(self) -> SparseRows:
        columns = np.arange(self.width, dtype=np.uint32).reshape(-1, 4).take(self.cells, axis=0)
        t, squares = self.t, self.t * self.t
        return SparseRows(
            columns, np.stack([np.ones(len(t)), t, squares, squares * t], 1), self.width
        )

    def take(self, rows: Array) -> "Cubics":
        return Cubics(self.cells[rows], self.t[rows], self.width)

    def add(self, coef: Array, out: Array) -> None:
        add_cubics(self.cells, self.t, np.ascontiguousarray(coef, float), out)

    def crossprod(self, vector: Array) -> Array:
        sums = np.zeros(5 * self.width + 8)
        vector = np.ascontiguousarray(vector, float)
        sum_cubics(self.cells, self.t, vector, self.width, sums)
        return sums[: self.width]

    def gram(self, weights: Array) -> Array:
        return cross(self, self, weights)

    def to_sparse(self) -> sparse.csr_array:
        return self.rows().to_sparse()


@dataclass(frozen=True, eq=False)
class Grid:
    """The Kronecker product X₂ ⊗ X₁, worked on through its margins. The first runs fastest."""

    first: SparseRows
    second: SparseRows

    def __len__(self) -> int:
        return len(self.first) * len(self.second)

    @property
    def width(self) -> int:
        return self.first.width * self.second.width

    def take(self, rows: Array) -> "Grid":
        """Some rows of the first margin: the observations, where the second holds the classes."""
        return Grid(self.first.take(rows), self.second)

    def rows(self, cells: Array | None = None) -> SparseRows:
        """The rows of some cells, by default of all."""
        second, first = divmod(np.arange(len(self)) if cells is None else cells, len(self.first))
        return self.second.take(second).times(self.first.take(first))

    @cached_property
    def _margins(self) -> tuple[sparse.csr_array, sparse.csr_array]:
        return self.first.to_sparse(), self.second.to_sparse()

    @cached_property
    def _transposes(self) -> tuple[sparse.csc_array, sparse.csc_array]:
        return self._margins[0].T, self._margins[1].T

    def add(self, coef: Array, out: Array) -> None:
        first, second = self._margins
        out += (second @ (first @ coef.reshape(self.second.width, -1).T).T).ravel()

    def crossprod(self, vector: Array) -> Array:
        first, second = self._transposes
        return (first @ (second @ vector.reshape(len(self.second), -1)).T).T.ravel()

    def gram(self, weights: Array) -> Array:
        table = weights.reshape(len(self.second), -1)
        if self.first.values.shape[1] == self.second.values.shape[1] == 1:
            squares = [
                SparseRows(x.columns, x.values**2, x.width) for x in (self.first, self.second)
            ]
            return Grid(*squares).crossprod(weights)
        first, second = (x.times(x).to_sparse().T for x in (self.first, self.second))
        p1, p2 = self.first.width, self.second.width
        pairs = (second @ (first @ table.T).T).reshape(p2, p2, p1, p1)
        return pairs.transpose(0, 2, 1, 3).reshape(self.width, self.width)

    def to_sparse(self) -> sparse.csr_array:
        return sparse.csr_array(sparse.kron(self._margins[1], self._margins[0]))


RowWise: TypeAlias = SparseRows | Cubics
Storage: TypeAlias = SparseRows | Cubics | Grid


def cross(left: RowWise, right: RowWise, weights: Array) -> Array:
    """X'WZ, for two designs on the same rows."""
    if isinstance(left, Cubics) and isinstance(right, Cubics):
        blocks = aligned(left.width * right.width, np.zeros).reshape(left.width // 4, -1)
        cross_cubics(left.cells, left.t, right.cells, right.t, weights, blocks)
        return blocks.reshape(len(blocks), -1, 4, 4).swapaxes(1, 2).reshape(left.width, -1)
    left, right = left.rows(), right.rows()
    out = np.zeros((left.width, right.width))
    cross_rows(left.columns, left.values, right.columns, right.values, weights, out)
    return out


def spline_grams(cells: Array, t: Array, weights: Array, transform: Array) -> Array:
    """T'X'WXT for each row of `cells` and `t`, which hold the `Cubics` X of several splines.

    X'WX has a block per cell, whose entries are the sums of w times a power of t.
    """
    sums = np.zeros((len(t), len(transform) // 4, 8))
    sum_powers(cells, t, weights, sums)
    half = sums.take(_POWERS, axis=2) @ transform.reshape(sums.shape[1], 4, -1)
    return transform.T @ half.reshape(len(t), *transform.shape)


@kernel
def add_rows(columns: Array, values: Array, coef: Array, out: Array) -> None:
    for i in range(out.size):
        fitted = 0.0
        for a in range(values.shape[1]):
            fitted += values[i, a] * coef[columns[i, a]]
        out[i] += fitted


@kernel
def multiply_rows(columns: Array, values: Array, matrix: Array, out: Array) -> None:
    for i in range(len(out)):
        for a in range(values.shape[1]):
            row, value = matrix[columns[i, a]], values[i, a]
            for j in range(row.size):
                out[i, j] += value * row[j]


@kernel
def add_cubics(cells: Array, t: Array, coef: Array, out: Array) -> None:
    for i in range(0, out.size - 3, 4):
        a, x = view(cells, i, (4,)), load(t, i)
        c0, c1, c2, c3 = transposed(
            load(coef, 4 * int(a[0])),
            load(coef, 4 * int(a[1])),
            load(coef, 4 * int(a[2])),
            load(coef, 4 * int(a[3])),
        )
        store(out, i, load(out, i) + c0 + x * (c1 + x * (c2 + x * c3)))
    for i in range(out.size - out.size % 4, out.size):
        c = 4 * int(cells[i])  # in the same order, so that a row's place changes no digit
        out[i] = out[i] + coef[c] + t[i] * (coef[c + 1] + t[i] * (coef[c + 2] + t[i] * coef[c + 3]))


@kernel
def sum_rows(columns: Array, values: Array, vector: Array, sums: Array) -> None:
    for i in range(vector.size):
        for a in range(values.shape[1]):
            sums[columns[i, a]] += values[i, a] * vector[i]


@kernel
def sum_cubics(cells: Array, t: Array, vector: Array, width: int, sums: Array) -> None:
    """Each cell has four sets of sums, so that neighbouring rows do not wait for each other.
    They lie in `sums` after its first `width`, from the start of a cache line."""
    partial = view(sums, width + (-int(np.int64(sums.ctypes.data)) // 8 - width) % 8, (4 * width,))
    for i in range(0, vector.size - 3, 4):
        own, x, v = view(cells, i, (4,)), load(t, i), load(vector, i)
        rows = transposed(v, v * x, v * (x * x), v * x * (x * x))
        for k in range(4):
            at = 16 * int(own[k]) + 4 * k
            store(partial, at, load(partial, at) + rows[k])
    for i in range(vector.size - vector.size % 4, vector.size):
        powers = four(1.0, t[i], t[i] * t[i], t[i] * t[i] * t[i])
        at = 16 * int(cells[i])
        store(partial, at, load(partial, at) + alike(vector[i]) * powers)
    for at in range(0, 4 * width, 4):
        store(sums, at // 16 * 4, load(sums, at // 16 * 4) + load(partial, at))


@kernel
def sum_powers(cells: Array, t: Array, weights: Array, sums: Array) -> None:
    for j in range(len(t)):
        for i in range(weights.size):
            x, at = t[j, i], 8 * (j * sums.shape[1] + int(cells[j, i]))
            lower = alike(weights[i]) * four(1.0, x, x * x, x * x * x)
            store(sums, at, load(sums, at) + lower)
            store(sums, at + 4, load(sums, at + 4) + lower * alike(x * x * x * x))


@kernel
def cross_rows(
    columns: Array, values: Array, other_columns: Array, others: Array, weights: Array, out: Array
) -> None:
    for i in range(weights.size):
        for a in range(values.shape[1]):
            row, value = columns[i, a], weights[i] * values[i, a]
            for b in range(others.shape[1]):
                out[row, other_columns[i, b]] += value * others[i, b]


@kernel
def gram_rows(columns: Array, values: Array, weights: Array, out: Array) -> None:
    """Each pair of a row's entries once, and then the transpose is added."""
    for i in range(weights.size):
        for a in range(values.shape[1]):
            value = weights[i] * values[i, a]
            if value:
                row = out[columns[i, a]]
                row[columns[i, a]] += value * values[i, a] / 2
                for b in range(np.uint64(a)):
                    row[columns[i, b]] += value * values[i, b]
    for j in range(len(out)):
        for k in range(j + 1):
            out[j, k] = out[k, j] = out[j, k] + out[k, j]


@kernel
def cross_cubics(
    cells: Array, t: Array, other_cells: Array, s: Array, weights: Array, blocks: Array
) -> None:
    for i in range(weights.size):
        start, x, y = int(cells[i]) * blocks.shape[1] + 16 * int(other_cells[i]), t[i], s[i]
        row = alike(weights[i]) * four(1.0, y, y * y, y * y * y)
        for a in range(4):
            store(blocks, start + 4 * a, load(blocks, start + 4 * a) + row)
            row = row * alike(x)
