"""The products of one term's Z with those of all terms, for weights that change at every step.

Each Z is a sparse X times a small matrix. The rows of all X are held in runs of four neighbouring
columns, which suits cubic splines and dense columns alike.
"""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.jit.compile import kernel
from gamboost.jit.simd import alike, load, store, total
from gamboost.linalg.design import Design

_NARROW = 64  # columns, up to which a dense product is faster than a sparse one
_BLOCK = 8192  # rows that are laid side by side at a time


class Factored(NamedTuple):
    """Z = X · to_scores'."""

    x: sparse.csr_array
    to_scores: DenseOrSparse

    @classmethod
    def of(cls, design: Design, factor: DenseOrSparse) -> "Factored":
        """`factor` is F, or only its diagonal."""
        x, transform = design.storage.to_sparse(), design.transform
        # B-splines have as few entries as the powers that are stored, and a quarter of the columns.
        if (
            transform is not None
            and np.count_nonzero(transform, axis=1).max() * len(design) <= x.nnz
        ):
            x, design = x @ sparse.csr_array(transform), Design(design.storage)
            x.sort_indices()
        x.eliminate_zeros()
        to_scores = factor.T if sparse.issparse(factor) else design.to_scores(factor)
        if to_scores.ndim == 1:
            to_scores = sparse.diags_array(to_scores, format="csr")
        if not isinstance(to_scores, np.ndarray) and x.shape[1] <= _NARROW:
            to_scores = to_scores.toarray()
        return cls(x, to_scores)

    @property
    def size(self) -> int:
        return self.to_scores.shape[0]

    @property
    def is_wide(self) -> bool:
        """As a factor of many levels, whose products must stay sparse."""
        return sparse.issparse(self.to_scores)

    @property
    def entries(self) -> tuple[Array, Array, Array]:
        """X for a kernel."""
        return self.x.indptr.astype(np.uint64), self.x.indices.astype(np.uint32), self.x.data


class _Runs(NamedTuple):
    starts: Array  # of each row's runs
    firsts: Array  # each run's first column
    values: Array


class _Alike(NamedTuple):
    """Neighbouring terms of one shape, which share a product."""

    scores: slice
    columns: slice
    to_scores: DenseOrSparse  # terms × scores × columns, or that of one wide term

    def times(self, matrix: Array, transposed: bool = False) -> Array:
        own = self.to_scores
        if sparse.issparse(own):
            return (own.T if transposed else own) @ matrix
        own = own.swapaxes(1, 2) if transposed else own
        return (own @ matrix.reshape(len(own), own.shape[2], -1)).reshape(-1, matrix.shape[1])


class SideBySide:
    """`spans` says where each term's columns lie in the Z of all."""

    def __init__(self, terms: Mapping[int, Factored]) -> None:
        def form(term: int) -> tuple[int, ...]:
            return term if terms[term].is_wide else -1, *terms[term].to_scores.shape

        self._terms = {term: terms[term] for term in sorted(terms, key=form)}
        self._entries = {term: own.entries for term, own in terms.items()}
        self.spans: dict[int, slice] = {}
        self.size = self._width = 0
        self._groups: list[_Alike] = []
        for _, members in groupby(self._terms, form):
            size, width, each = self.size, self._width, []
            for term in members:
                own = terms[term]
                self.spans[term] = slice(self.size, self.size + own.size)
                self.size, self._width = self.size + own.size, self._width + own.x.shape[1]
                each.append(own.to_scores)
            stacked = each[0] if own.is_wide else np.array(each)
            self._groups.append(_Alike(slice(size, self.size), slice(width, self._width), stacked))
        self._runs = _runs([own.x for own in self._terms.values()])

    def crosses(self, term: int, weights: Array) -> Array:
        """Z'WZ between all terms and one that is not wide."""
        own = self._terms[term]
        sums = np.zeros((own.x.shape[1], self._width + 3))  # a run may reach beyond the end
        starts, columns, values = self._entries[term]
        for first, runs in self._runs:
            cross_runs(starts[first:], columns, values, *runs, weights[first:], sums)
        half = sums.T @ own.to_scores.T
        return np.vstack([group.times(half[group.columns]) for group in self._groups])

    def sparse_crosses(self, term: int, weights: Array) -> list[tuple[slice, DenseOrSparse]]:
        """The same for a wide term, by spans of the others."""
        own = self._terms[term]
        weighted = sparse.diags_array(weights) @ own.x
        return [
            (self.spans[other], to_scores @ (sparse.csr_array(x.T @ weighted) @ own.to_scores.T))
            for other, (x, to_scores) in self._terms.items()
        ]

    def diagonal(self, term: int, middle: Array) -> Array:
        """Of (one term's Z) · middle · (all terms' Z)'."""
        own = self._terms[term]
        half = middle.T @ own.to_scores
        stored, out = np.zeros((own.x.shape[1], self._width + 3)), np.zeros(own.x.shape[0])
        for group in self._groups:
            stored[:, group.columns] = group.times(half[group.scores], transposed=True).T
        starts, columns, values = self._entries[term]
        for first, runs in self._runs:
            diagonal_of_runs(starts[first:], columns, values, *runs, stored, out[first:])
        return out


def _runs(matrices: list[sparse.csr_array]) -> list[tuple[int, _Runs]]:
    """Those of each block of rows, after the number of its first row."""
    blocks = []
    for first in range(0, matrices[0].shape[0] if matrices else 0, _BLOCK):
        x = sparse.hstack([own[first : first + _BLOCK] for own in matrices], format="csr")
        x.sum_duplicates()
        starts, columns = np.zeros(len(x.indptr), np.uint64), np.empty(x.nnz, np.uint32)
        places = np.empty(x.nnz, np.int64)
        find_runs(x.indptr.astype(np.int64), x.indices.astype(np.int64), starts, columns, places)
        values = np.zeros(4 * int(starts[-1]))
        values[places] = x.data
        blocks.append((first, _Runs(starts, columns[: starts[-1]].copy(), values)))
    return blocks


@kernel
def find_runs(ends: Array, columns: Array, starts: Array, firsts: Array, places: Array) -> None:
    """Cover each row's sorted columns by runs, and give each entry its place among their values."""
    count = 0
    for i in range(ends.size - 1):
        first = -4
        for a in range(ends[i], ends[i + 1]):
            if columns[a] >= first + 4:
                first = firsts[count] = columns[a]
                count += 1
            places[a] = 4 * (count - 1) + columns[a] - first
        starts[i + 1] = count


@kernel
def cross_runs(
    starts: Array, columns: Array, values: Array, run_starts: Array, firsts: Array, runs: Array,
    weights: Array, sums: Array,
) -> None:  # fmt: skip
    for i in range(run_starts.size - 1):
        for a in range(starts[i], starts[i + 1]):
            row, value = int(columns[a]) * sums.shape[1], alike(weights[i] * values[a])
            for b in range(run_starts[i], run_starts[i + 1]):
                at = row + int(firsts[b])
                store(sums, at, load(sums, at) + value * load(runs, 4 * int(np.int64(b))))


@kernel
def diagonal_of_runs(
    starts: Array, columns: Array, values: Array, run_starts: Array, firsts: Array, runs: Array,
    middle: Array, out: Array,
) -> None:  # fmt: skip
    for i in range(run_starts.size - 1):
        for a in range(starts[i], starts[i + 1]):
            row, sums = int(columns[a]) * middle.shape[1], alike(0.0)
            for b in range(run_starts[i], run_starts[i + 1]):
                sums = sums + load(middle, row + int(firsts[b])) * load(runs, 4 * int(np.int64(b)))
            out[i] += values[a] * total(sums)
