"""Several designs side by side, for the cross-products of all their columns at once.

A cubic spline has four neighbouring entries in a row, a *run*, and a surface has four runs. A pair
of runs costs as much as a hundred pairs of dense columns, so runs pay where they stand for many.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import kernel
from gamboost.jit.simd import alike, load, store, total, transposed
from gamboost.linalg.storage import Cubics, RowWise, SparseRows

_ROWS = 1024  # that a kernel takes at a time, so that they stay in cache
SPARE = 3  # columns at the end, into which a run that is filled up with zeros may reach


@dataclass(frozen=True, eq=False)
class InRuns:
    """How a design's stored rows fall into runs."""

    storage: RowWise
    edges: Array  # of the runs, among a row's entries
    splines: int = 0  # if the runs hold B-splines in the place of a storage's powers
    firsts: Array | None = None  # for each cell, the first of its four B-splines
    pieces: Array | None = None  # and their polynomials: 4 × the stored columns

    @classmethod
    def of(cls, storage: RowWise, transform: Array | None) -> Self:
        if isinstance(storage, SparseRows):
            follows = (np.diff(storage.columns, axis=1) == 1).all(axis=0)
            ends = [0, *(1 + np.flatnonzero(~follows)), storage.values.shape[1]]
            edges = [np.arange(start, stop, 4) for start, stop in pairwise(ends)]
            return cls(storage, np.append(np.concatenate(edges), ends[-1]))
        if transform is not None and transform.shape[1] >= 4:  # B-splines are fewer than powers
            by_cell = transform.reshape(-1, 4, transform.shape[1])
            firsts = by_cell.any(axis=1).argmax(axis=1).clip(max=transform.shape[1] - 4)
            pieces = np.take_along_axis(by_cell, firsts[:, None, None] + np.arange(4), 2)
            if np.count_nonzero(pieces) == np.count_nonzero(transform):
                pieces = pieces.reshape(-1, 4).T.copy()
                return cls(storage, np.array([0, 4]), transform.shape[1], firsts, pieces)
        return cls(storage, np.array([0, 4]))

    @property
    def count(self) -> int:
        """Of the runs in a row."""
        return len(self.edges) - 1

    @property
    def width(self) -> int:
        return self.splines or self.storage.width

    def write(self, rows: Array, starts: Array, values: Array) -> None:
        """Some rows' runs, into zeros: runs × rows, and runs × 4 × rows."""
        own = self.storage.take(rows)
        if isinstance(own, Cubics) and self.firsts is not None and self.pieces is not None:
            starts[0] = self.firsts[own.cells]
            for piece, out in zip(self.pieces, values[0], strict=True):
                own.add(piece, out)
            return
        own = own.rows()
        starts[:] = own.columns.T[self.edges[:-1]]
        for out, (start, stop) in zip(values, pairwise(self.edges), strict=True):
            out[: stop - start] = own.values.T[start:stop]


@dataclass(frozen=True, eq=False)
class Runs:
    """Rows whose entries come in runs of four. What it adds to must be contiguous."""

    entries: SparseRows

    @classmethod
    def of(cls, parts: Sequence[InRuns], rows: Array, dense: Array) -> Self:
        """Some rows of the parts, then further `dense` columns, and then the `SPARE` ones."""
        count, first, end = sum(part.count for part in parts), 0, 0
        starts = np.zeros((count - (-dense.shape[1] // 4), len(rows)), np.uint32)
        values = np.zeros((len(starts), 4, len(rows)))
        for part in parts:
            span = slice(first, first + part.count)
            part.write(rows, starts[span], values[span])
            starts[span] += end
            first, end = span.stop, end + part.width
        starts[count:] = end + np.arange(0, dense.shape[1], 4)[:, None]
        entries = values.reshape(-1, len(rows))
        entries[4 * count :][: dense.shape[1]] = dense.T
        columns = starts.T.repeat(4, axis=1) + np.tile(np.arange(4, dtype=np.uint32), len(starts))
        return cls(SparseRows(columns, entries.T, end + dense.shape[1] + SPARE))

    def rows(self) -> SparseRows:
        return self.entries

    def dot(self, coef: Array) -> Array:
        self.entries.add(coef, out := np.zeros(len(self.entries)))
        return out

    def crossprod(self, vector: Array) -> Array:
        return self.entries.crossprod(vector)

    def add_cross(self, other: Self, weights: Array, out: Array) -> None:
        """Add X'WZ or, if the other is the same, a half U of X'WX = U + U'."""
        x, z = self.entries, other.entries
        cross_runs(x.columns, x.values, z.columns, z.values, weights, other is self, out)

    def squares(self, root: Array) -> Array:
        """For each row x, x'RR'x."""
        out = np.zeros(len(self.entries))
        square_runs(self.entries.columns, self.entries.values, root @ root.T, out)
        return out


@dataclass(frozen=True, eq=False)
class Dense:
    """The same calls, where BLAS is quicker."""

    values: Array

    def rows(self) -> SparseRows:
        return SparseRows.dense(self.values)

    def dot(self, coef: Array) -> Array:
        return self.values @ coef

    def crossprod(self, vector: Array) -> Array:
        return vector @ self.values

    def add_cross(self, other: Self, weights: Array, out: Array) -> None:
        if other is self and weights.min() >= 0:  # the symmetric product costs half
            scaled = self.values * np.sqrt(weights / 2)[:, None]
            out += scaled.T @ scaled
        else:
            out += (self.values.T * (weights / 2 if other is self else weights)) @ other.values

    def squares(self, root: Array) -> Array:
        return np.square(self.values @ root).sum(axis=1)


@kernel
def cross_runs(
    columns: Array, values: Array, other_columns: Array, others: Array, weights: Array,
    is_half: bool, out: Array,
) -> None:  # fmt: skip
    size, own, theirs, width = weights.size, values.shape[1], others.shape[1], out.shape[1]
    for low in range(0, size, _ROWS):
        for a in range(0, own, 4):
            for i in range(low, min(low + _ROWS, size)):
                w, row = weights[i], int(columns[i, a]) * width
                x0, x1 = alike(w * values[i, a]), alike(w * values[i, a + 1])
                x2, x3 = alike(w * values[i, a + 2]), alike(w * values[i, a + 3])
                for b in range(a * is_half, theirs, 4):
                    z, at = load(others, i * theirs + b), row + int(other_columns[i, np.uint64(b)])
                    if is_half and a == b:
                        z = z * alike(0.5)
                    store(out, at, load(out, at) + x0 * z)
                    store(out, at + width, load(out, at + width) + x1 * z)
                    store(out, at + 2 * width, load(out, at + 2 * width) + x2 * z)
                    store(out, at + 3 * width, load(out, at + 3 * width) + x3 * z)


@kernel
def square_runs(columns: Array, values: Array, matrix: Array, out: Array) -> None:
    """x'Mx for a symmetric M, from each pair of runs once."""
    size, count, width = out.size, values.shape[1], matrix.shape[1]
    for low in range(0, size, _ROWS):
        for a in range(0, count, 4):
            for i in range(low, min(low + _ROWS, size)):
                row = int(columns[i, a]) * width
                s0 = s1 = s2 = s3 = alike(0.0)
                for b in range(a, count, 4):
                    z, at = load(values, i * count + b), row + int(columns[i, np.uint64(b)])
                    z = z if a == b else z + z
                    s0, s1 = s0 + load(matrix, at) * z, s1 + load(matrix, at + width) * z
                    s2 = s2 + load(matrix, at + 2 * width) * z
                    s3 = s3 + load(matrix, at + 3 * width) * z
                t0, t1, t2, t3 = transposed(s0, s1, s2, s3)
                out[i] += total((t0 + t1 + t2 + t3) * load(values, i * count + a))
