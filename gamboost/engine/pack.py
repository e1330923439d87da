"""The designs of many terms in flat arrays, so that one compiled call can score them all.

Entries are sorted into *segments*, each of which feeds one stored column, or for `Cubics` the
four columns of one cell. A segment without entries stands for a column of ones. A small matrix
per term then turns the columns' sums into its scores.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.linalg.native import Array, DenseOrSparse, dot, kernel
from gamboost.linalg.storage import Cubics, Grid, Storage

_BLOCK = 4096  # rows sorted at a time: their gradient then fits the first-level cache

# The columns of a pack's layout: where a term's segments, matrix and scores start, and its form.
SEGMENT, MATRIX, SCORE, WIDTH, CUBIC = range(5)


class _Segments(NamedTuple):
    """One term's entries. Segment s has `counts[s]` of them, and feeds column `targets[s]`."""

    counts: Array
    targets: Array
    rows: Array
    values: Array
    width: int
    cubic: bool = False

    @classmethod
    def of(cls, storage: Storage) -> "_Segments":
        if isinstance(storage, Grid):  # which is quicker through its margins, and stays outside
            none = np.zeros(0, np.uint32)
            return cls(none, none, none, np.zeros(0), 0)
        if not isinstance(storage, Cubics):
            matrix = storage.to_sparse().tocsc()
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
            counts, size = np.diff(matrix.indptr), len(storage)
            targets = np.flatnonzero(counts)
            skip = size if counts[0] == size and (matrix.data[:size] == 1).all() else 0
            counts[0] -= skip
            rows, values = matrix.indices[skip:], matrix.data[skip:]
            return cls(counts[targets], targets, rows, values, storage.width)
        counts = np.zeros((-(-len(storage) // _BLOCK), storage.width // 4), np.int64)
        rows, values = np.empty(len(storage), np.uint32), np.empty(len(storage))
        sort_by_cell(storage.cells, storage.t, counts, rows, values, counts[0].copy())
        blocks, cells = counts.nonzero()
        return cls(counts[blocks, cells], 4 * cells, rows, values, storage.width, cubic=True)


class Pack(NamedTuple):
    layout: Array  # a row per term, and a last row that closes them
    segments: Array  # a row per segment and one more: its first entry, its target
    rows: Array
    values: Array
    to_scores: Array  # per term a scores × width matrix, or only its diagonal
    means: Array  # per term: what to subtract from a single sparse column, to centre it
    sums: Array  # scratch space, for the widest term
    dense: bool  # whether each term is one full column, which needs no row numbers

    @classmethod
    def of_terms(cls, storages: Sequence[Storage]) -> "Pack":
        """Only the entries, which no weights change. `scored_by` completes it."""
        terms = list(map(_Segments.of, storages))
        layout = np.zeros((len(terms) + 1, 5), np.int64)
        layout[1:, SEGMENT] = np.cumsum([len(term.counts) for term in terms])
        layout[:-1, [WIDTH, CUBIC]] = [(term.width, term.cubic) for term in terms]
        segments = np.zeros((layout[-1, SEGMENT] + 1, 2), np.uint64)
        segments[1:, 0] = np.concatenate([term.counts for term in terms]).cumsum()
        segments[:-1, 1] = np.concatenate([term.targets for term in terms])
        end = int(segments[-1, 0])
        rows, values = np.empty(end, np.uint32), np.empty(end)
        while terms:  # each is dropped once it is copied, to keep the peak of memory low
            term = terms.pop()
            start = end - len(term.rows)
            rows[start:end], values[start:end], end = term.rows, term.values, start
        means, sums = np.zeros(len(storages)), np.empty(layout[:, WIDTH].max())
        return cls(layout, segments, rows, values, np.zeros(0), means, sums, False)

    def scored_by(self, to_scores: Sequence[Array]) -> "Pack":
        layout, pairs = self.layout.copy(), zip(self.layout[:-1, WIDTH], to_scores, strict=True)
        matrices = [np.ravel(matrix if width else []) for width, matrix in pairs]
        layout[1:, MATRIX] = np.cumsum(list(map(len, matrices)))
        layout[1:, SCORE] = np.cumsum(list(map(len, to_scores)))
        return self._replace(layout=layout, to_scores=np.concatenate(matrices))

    @classmethod
    def of_columns(cls, columns: DenseOrSparse, factors: Array, means: Array) -> "Pack":
        """One term per row of `columns`, the transposed design. Dense ones must come centred."""
        count, length = columns.shape
        layout = np.zeros((count + 1, 5), np.int64)
        layout[:, [SEGMENT, MATRIX, SCORE]] = np.arange(count + 1)[:, None]
        layout[:, WIDTH] = 1
        segments = np.zeros((count + 1, 2), np.uint64)
        if dense := isinstance(columns, np.ndarray):
            segments[:, 0] = length * np.arange(count + 1)
            rows, values = np.zeros(0, np.uint32), columns.ravel()
        else:
            segments[:, 0] = columns.indptr
            rows, values = columns.indices.astype(np.uint32), columns.data
        values = np.require(values, float, ["C", "W"])
        return cls(layout, segments, rows, values, factors, means.copy(), np.empty(1), dense)


@kernel
def sort_by_cell(
    cells: Array, t: Array, counts: Array, rows: Array, values: Array, place: Array
) -> None:
    """A counting sort within each block of rows."""
    for block in range(len(counts)):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, t.size)
        for i in range(start, stop):
            counts[block, cells[i]] += 1
        position = start
        for cell in range(place.size):
            place[cell] = position
            position += counts[block, cell]
        for i in range(start, stop):
            rows[place[cells[i]]], values[place[cells[i]]] = i, t[i]
            place[cells[i]] += 1


@kernel
def read_scores(pack: Pack, term: int, vector: Array, vector_sum: float, scores: Array) -> None:
    """Write a term's scores for the weighted gradient into `scores`."""
    layout, segments, rows, values, to_scores, means, sums, _ = pack
    width, first, matrix = layout[term, WIDTH], layout[term, SCORE], layout[term, MATRIX]
    for column in range(width):
        sums[column] = -means[term] * vector_sum
    for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
        start, stop, target = segments[s, 0], segments[s + 1, 0], np.int64(segments[s, 1])
        m0 = m1 = m2 = m3 = 0.0
        if layout[term, CUBIC]:
            for k in range(start, stop):
                v, t = vector[rows[k]], values[k]
                m0, m1, m2, m3 = m0 + v, m1 + v * t, m2 + v * t * t, m3 + v * t * t * t
            sums[target + 1] += m1
            sums[target + 2] += m2
            sums[target + 3] += m3
        elif stop - start == vector.size:
            m0 = dot(vector, values[start:stop])
        else:
            m0 = vector_sum if start == stop else 0.0
            for k in range(start, stop):
                m0 += vector[rows[k]] * values[k]
        sums[target] += m0
    count = layout[term + 1, SCORE] - first
    diagonal = layout[term + 1, MATRIX] - matrix == count
    for i in range(count):
        if diagonal:
            scores[first + i] = to_scores[matrix + i] * sums[i]
        else:
            scores[first + i] = dot(to_scores[matrix + i * width : matrix + (i + 1) * width], sums)


@kernel
def add_fit(pack: Pack, term: int, fit: Array, out: Array) -> None:
    """Add the fitted values of a term's fit to `out`: the transpose of `read_scores`."""
    layout, segments, rows, values, to_scores, means, coef, _ = pack
    width, matrix = layout[term, WIDTH], layout[term, MATRIX]
    for column in range(width):
        coef[column] = 0.0
    diagonal = layout[term + 1, MATRIX] - matrix == fit.size
    for i in range(fit.size):
        if diagonal:
            coef[i] = to_scores[matrix + i] * fit[i]
        else:
            row = to_scores[matrix + i * width : matrix + (i + 1) * width]
            for column in range(width):
                coef[column] += row[column] * fit[i]
    constant = -means[term] * coef[0]
    for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
        start, stop, target = segments[s, 0], segments[s + 1, 0], np.int64(segments[s, 1])
        c0 = coef[target]
        constant += c0 * (start == stop)
        if layout[term, CUBIC]:
            c1, c2, c3 = coef[target + 1], coef[target + 2], coef[target + 3]
            for k in range(start, stop):
                out[rows[k]] += c0 + values[k] * (c1 + values[k] * (c2 + values[k] * c3))
        elif stop - start == out.size:
            column_values = values[start:stop]
            for i in range(out.size):
                out[i] += c0 * column_values[i]
        else:
            for k in range(start, stop):
                out[rows[k]] += c0 * values[k]
    for i in range(out.size if constant else 0):
        out[i] += constant
