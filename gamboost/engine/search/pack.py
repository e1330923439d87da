"""The designs of many terms in flat arrays, so that one compiled call can score them all.

A term's entries are sorted into *segments*, each of which feeds the same stored columns. It holds
a multiple of four entries, filled up with a spare row, so vectors have one place after their last.
A small matrix per term then turns the columns' sums into its scores.
With a predictor per class, the entries are held once, and each class has its own columns.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import inner, view
from gamboost.jit.simd import alike, gather, load, scatter, store, total, transposed

# The columns of a pack's layout: where a term's parts start, and then what the term is like.
SEGMENT, ENTRY, VALUE, SCORE, WIDTH, FORM, ONES = range(7)
# An entry is one value, or the t of a cubic. A form above those is a surface's patch of 4 × 4
# values, and says how many columns lie from the start of one four to that of the next.
SINGLE, CUBIC = range(2)


class Scoring(NamedTuple):
    """The terms' matrices, without the zeros at either end of a line."""

    starts: Array
    numbers: Array
    lines: Array

    @classmethod
    def of(cls, matrices: Sequence[Array], copies: Sequence[int]) -> "Scoring":
        """From matrices of scores × width, or their diagonals. A repeated one is held once.

        One that has several `copies` serves each class alike.
        """
        distinct = {id(matrix): matrix for matrix in matrices}
        lines, end = {}, 0
        for key, matrix in distinct.items():
            own = lines[key] = np.ones((len(matrix), 3), np.int64)
            if matrix.ndim == 2 and len(matrix) <= 4:  # too few lines to be worth trimming
                width = matrix.shape[1]
                own[:] = [(end + i * width, 0, width) for i in range(len(matrix))]
            elif matrix.ndim == 1:
                own[:, 1] = np.arange(len(matrix))
                own[:, 0] = end + own[:, 1]
            else:
                used, width = matrix != 0, matrix.shape[1]
                own[:, 1] = first = used.argmax(axis=1) // 4 * 4  # whole fours are quicker
                own[:, 0] = np.arange(end, end + matrix.size, width) + first
                own[:, 2] = width - used[:, ::-1].argmax(axis=1) // 4 * 4 - first
            end += matrix.size
        numbers = np.concatenate([matrix.ravel() for matrix in distinct.values()])
        each = [lines[id(matrix)] for matrix in matrices]
        for j in np.flatnonzero(np.array(copies) > 1).tolist():
            shifts = np.outer(np.arange(copies[j]), [0, matrices[j].shape[-1], 0])
            each[j] = (each[j] + shifts[:, None]).reshape(-1, 3)
        return cls(np.cumsum([0, *map(len, each)]), numbers, np.concatenate(each))


class Pack(NamedTuple):
    layout: Array  # a row per term, and a last row that closes them
    segments: Array  # for each, where its entries end among the term's, and its first column
    rows: Array
    values: Array
    to_scores: Array  # the numbers of the terms' matrices
    lines: Array  # per score: where its numbers start, its first column, and how many there are
    means: Array  # per term: what to subtract from a single sparse column, to centre it
    sums: Array  # scratch space, for the widest term
    dense: bool  # whether each term is one full column, which needs no segments
    size: int  # of the rows, and so the spare place
    classes: int  # whose rows follow each other in a vector

    def scored_by(self, scoring: Scoring) -> "Pack":
        """The same entries, with the matrices that turn their sums into scores."""
        layout = self.layout.copy()
        layout[:, SCORE] = scoring.starts
        sums = np.empty(len(self.sums))  # since folds may share the rest
        return self._replace(
            layout=layout, to_scores=scoring.numbers, lines=scoring.lines, sums=sums
        )


@inner
def read_scores(pack: Pack, term: int, whole: Array, vector_sum: float, scores: Array) -> float:
    """Writes a term's scores for the weighted gradient, whose spare place holds 0."""
    layout, segments, all_rows, all_values, to_scores, lines, means, sums, _, size, classes = pack
    width, form = layout[term, WIDTH], layout[term, FORM]
    rows = view(all_rows, layout[term, ENTRY], (layout[term + 1, ENTRY] - layout[term, ENTRY],))
    values = view(all_values, layout[term, VALUE], (layout[term + 1, VALUE] - layout[term, VALUE],))
    for column in range(classes * width):
        sums[column] = 0.0
    sums[0] = (layout[term, ONES] - means[term]) * vector_sum
    for c in range(classes):
        vector, start = view(whole, c * size, (size + 1,)), 0
        next_class, vector[size] = vector[size], 0.0
        for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
            stop, target = segments[s, 0], c * width + segments[s, 1]
            m0 = m1 = m2 = m3 = alike(0.0)
            if form == CUBIC:
                for k in range(start, stop, 4):
                    v, t = gather(vector, rows, k), load(values, k)
                    m0, m1, m2, m3 = m0 + v, m1 + v * t, m2 + v * (t * t), m3 + v * t * (t * t)
                m0, m1, m2, m3 = transposed(m0, m1, m2, m3)
                store(sums, target, load(sums, target) + ((m0 + m1) + (m2 + m3)))
            elif form == SINGLE:
                for k in range(start, stop, 4):
                    m0 = m0 + gather(vector, rows, k) * load(values, k)
                sums[target] += total(m0)
            else:
                for k in range(start, stop):
                    v, at = alike(vector[rows[k]]), 16 * k
                    m0, m1 = m0 + v * load(values, at), m1 + v * load(values, at + 4)
                    m2, m3 = m2 + v * load(values, at + 8), m3 + v * load(values, at + 12)
                for part in (m0, m1, m2, m3):
                    store(sums, target, load(sums, target) + part)
                    target += form
            start = stop
        vector[size] = next_class
    for i in range(scores.size):
        line = lines[layout[term, SCORE] + i]
        at, column, count = line[0], line[1], line[2]
        fours, rest = alike(0.0), 0.0
        for j in range(0, count - 3, 4):
            fours = fours + load(to_scores, at + j) * load(sums, column + j)
        for j in range(count & 3):
            rest += to_scores[at + count - 1 - j] * sums[column + count - 1 - j]
        scores[i] = total(fours) + rest
    return 0.0


@inner
def write_fit(pack: Pack, term: int, zeta: Array, whole: Array) -> float:
    """Writes the fitted values of a term's ζ: the transpose of `read_scores`."""
    layout, segments, all_rows, all_values, to_scores, lines, means, coef, dense, size, classes = (
        pack
    )
    width, form = layout[term, WIDTH], layout[term, FORM]
    if dense:
        column = view(all_values, term * (all_values.size // means.size), (whole.size - 1,))
        slope = to_scores[term] * zeta[0]
        for i in range(column.size):
            whole[i] = slope * column[i]
        return 0.0
    for j in range(classes * width):
        coef[j] = 0.0
    for i in range(zeta.size):
        line, own = lines[layout[term, SCORE] + i], zeta[i]
        at, first, count = line[0], line[1], line[2]
        for j in range(0, count - 3, 4):
            store(coef, first + j, load(coef, first + j) + alike(own) * load(to_scores, at + j))
        for j in range(count & 3):
            coef[first + count - 1 - j] += own * to_scores[at + count - 1 - j]
    constant = (layout[term, ONES] - means[term]) * coef[0]
    rows = view(all_rows, layout[term, ENTRY], (layout[term + 1, ENTRY] - layout[term, ENTRY],))
    values = view(all_values, layout[term, VALUE], (layout[term + 1, VALUE] - layout[term, VALUE],))
    for c in range(classes):  # in rising order, since one's spare place is the next one's first
        out, start = view(whole, c * size, (size + 1,)), 0
        for i in range(out.size):
            out[i] = constant
        for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
            stop, target = segments[s, 0], c * width + segments[s, 1]
            if form == CUBIC:
                c0, c1 = alike(coef[target]), alike(coef[target + 1])
                c2, c3 = alike(coef[target + 2]), alike(coef[target + 3])
                for k in range(start, stop, 4):
                    t = load(values, k)
                    scatter(out, rows, k, gather(out, rows, k) + c0 + t * (c1 + t * (c2 + t * c3)))
            elif form == SINGLE:
                slope = coef[target]
                for k in range(np.uint64(start), np.uint64(stop)):  # a row may come twice
                    out[rows[k]] += slope * values[k]
            else:
                p0, p1 = load(coef, target), load(coef, target + form)
                p2, p3 = load(coef, target + 2 * form), load(coef, target + 3 * form)
                for i in range(start, stop):
                    half = p0 * load(values, 16 * i) + p1 * load(values, 16 * i + 4)
                    rest = p2 * load(values, 16 * i + 8) + p3 * load(values, 16 * i + 12)
                    out[rows[i]] += total(half + rest)
            start = stop
    return 0.0
