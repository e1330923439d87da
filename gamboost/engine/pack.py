"""The designs of many terms in flat arrays, so that one compiled call can score them all.

A term's entries are sorted into *segments*, each of which feeds the same stored columns. It holds
a multiple of four entries, filled up with a spare row, so vectors have one place after their last.
A small matrix per term then turns the columns' sums into its scores.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.linalg.lanes import aligned, alike, gather, load, scatter, store, total, transposed
from gamboost.linalg.native import Array, DenseOrSparse, fixed, inner, kernel, view
from gamboost.linalg.storage import Cubics, Grid, Storage

_BLOCK = 4096  # rows sorted at a time: their gradient then fits the first-level cache
_FEW_CLASSES = 8  # up to which a grid's cells are packed, once for each

# The columns of a pack's layout: where a term's parts start, and then what the term is like.
SEGMENT, ENTRY, VALUE, SCORE, WIDTH, FORM, ONES = range(7)
# An entry is one value, or the t of a cubic. A form above those is a surface's patch of 4 × 4
# values, and says how many columns lie from the start of one four to that of the next.
SINGLE, CUBIC = range(2)


class _Entries(NamedTuple):
    """One term's. Entry [i, a] of row i has the key `keys[i, a]`, and `size` values."""

    keys: Array  # the first column that it feeds, or the cell of a cubic
    values: Array
    width: int
    form: int = SINGLE
    ones: bool = False  # whether the first column is all ones, and needs no entries

    @classmethod
    def of(cls, storage: Storage) -> "_Entries":
        if isinstance(storage, Cubics):
            return cls(storage.cells.astype(np.uint32)[:, None], storage.t, storage.width, CUBIC)
        if not Pack.takes(storage):
            return cls(np.zeros((len(storage), 0), np.uint32), np.zeros(0), 0)
        columns, values = (rows := storage.rows()).columns, rows.values
        if columns.shape[1] == 16 and (stride := int(columns[0, 4]) - int(columns[0, 0])) >= 4:
            patch = np.add.outer(stride * np.arange(4), np.arange(4)).ravel().astype(np.uint32)
            if (columns - columns[:, :1] == patch).all():
                return cls(columns[:, :1].copy(), values.ravel(), rows.width, stride)
        if columns.shape[1] and not columns[:, 0].any() and (values[:, 0] == 1).all():
            return cls(columns[:, 1:].copy(), values[:, 1:].flatten(), rows.width, ones=True)
        return cls(columns, values.ravel(), rows.width)

    @property
    def size(self) -> int:
        return 16 if self.form > CUBIC else 1


class Scoring(NamedTuple):
    """The terms' matrices, without the zeros at either end of a line."""

    starts: Array
    numbers: Array
    lines: Array

    @classmethod
    def of(cls, matrices: Sequence[Array]) -> "Scoring":
        """Each is scores × width, or only its diagonal. One that is given again is held once."""
        distinct, lines, end = {id(matrix): matrix for matrix in matrices}, {}, 0
        for key, matrix in distinct.items():
            own = lines[key] = np.ones((len(matrix), 3), np.int64)
            if matrix.ndim == 1:
                own[:, 1] = np.arange(len(matrix))
                own[:, 0] = end + own[:, 1]
            else:
                used, width = matrix != 0, matrix.shape[1]
                own[:, 1] = first = used.argmax(axis=1) // 4 * 4  # whole fours are quicker
                own[:, 0] = np.arange(end, end + matrix.size, width) + first
                own[:, 2] = width - used[:, ::-1].argmax(axis=1) // 4 * 4 - first
            end += matrix.size
        numbers = np.concatenate([matrix.ravel() for matrix in distinct.values()])
        every = np.concatenate([lines[id(matrix)] for matrix in matrices])
        return cls(np.cumsum([0, *map(len, matrices)]), numbers, every)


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

    @staticmethod
    def takes(storage: Storage) -> bool:
        """Other grids are quicker through their margins. In a pack they have no columns."""
        if not isinstance(storage, Grid):
            return True
        values = storage.second.values
        return values.size <= 4 * _FEW_CLASSES and int(np.count_nonzero(values)) <= _FEW_CLASSES

    @classmethod
    def of_terms(cls, storages: Sequence[Storage]) -> "Pack":
        """Only the entries, which no weights change. `scored_by` completes it."""
        rooms = [_room(storage) for storage in storages]  # what is never written costs no memory
        most_segments, most_entries, most_values = map(sum, zip(*rooms, strict=True))
        segments, rows = np.empty((most_segments, 2), np.int64), np.empty(most_entries, np.uint32)
        values, layout = aligned(most_values + 3), []  # `select` reads in fours
        counts = np.empty(max([1, *(x.width for x in storages if cls.takes(x))]), np.int64)
        segment = entry = value = 0
        for term in map(_Entries.of, storages):
            layout.append((segment, entry, value, 0, term.width, term.form, term.ones))
            own = segments[segment:], rows[entry:], values[value:], counts[: term.width]
            made, end = sort_entries(
                term.keys, term.values, term.size, term.form == CUBIC, _block(term.width), *own
            )
            segment, entry, value = segment + made, entry + end, value + end * term.size
        table = np.array([*layout, (segment, entry, value, 0, 0, 0, 0)], np.int64)
        means, sums = np.zeros(len(storages)), np.empty(len(counts))
        return cls(table, segments, rows, values, np.zeros(0), table[:0], means, sums, False)

    def on(self, rows: Array, size: int) -> "Pack":
        """Only some of its `size` rows, in rising order."""
        places = np.full(size + 1, len(rows), np.uint32)
        places[rows] = np.arange(len(rows))
        segments, entries, values = self.layout[-1, :SCORE].tolist()
        part = self._replace(
            layout=self.layout.copy(), segments=np.empty((segments, 2), np.int64),
            rows=np.empty(entries + 4, np.uint32), values=aligned(values + 64),
        )  # fmt: skip
        fixed(select, self, places, part)(self, places, part)
        return part

    def scored_by(self, scoring: "Scoring") -> "Pack":
        layout = self.layout.copy()
        layout[:, SCORE] = scoring.starts
        sums = np.empty(len(self.sums))  # since folds may share the rest
        return self._replace(
            layout=layout, to_scores=scoring.numbers, lines=scoring.lines, sums=sums
        )

    @classmethod
    def of_columns(cls, columns: DenseOrSparse, factors: Array, means: Array) -> "Pack":
        """One term per row of `columns`, the transposed design. Dense ones must come centred,
        and may go on for up to seven finite values."""
        (count, length), layout = columns.shape, np.zeros((columns.shape[0] + 1, 7), np.int64)
        layout[:, [SEGMENT, SCORE]], layout[:, WIDTH] = np.arange(count + 1)[:, None], 1
        segments = np.zeros((count, 2), np.int64)
        if dense := isinstance(columns, np.ndarray):
            rows, values = np.zeros(0, np.uint32), np.require(columns, float, ["C", "W"]).ravel()
        else:
            counts = np.diff(columns.indptr)
            segments[:, 0] = counts + -counts % 4
            layout[1:, ENTRY] = layout[1:, VALUE] = segments[:, 0].cumsum()
            shifts = np.repeat(layout[:-1, ENTRY] - columns.indptr[:-1], counts)
            rows, values = (
                np.full(layout[-1, ENTRY], length, np.uint32),
                np.zeros(layout[-1, ENTRY]),
            )
            places = np.arange(len(shifts)) + shifts
            rows[places], values[places] = columns.indices, columns.data
        lines = np.column_stack([np.arange(count), segments[:, 1], layout[1:, WIDTH]])
        return cls(layout, segments, rows, values, factors, lines, means.copy(), np.empty(1), dense)


def _block(width: int) -> int:
    return max(_BLOCK, 12 * width)


def _room(storage: Storage) -> tuple[int, int, int]:
    """At most how many segments, entries and values."""
    if not Pack.takes(storage):
        return 0, 0, 0
    margins = (storage.first, storage.second) if isinstance(storage, Grid) else (storage,)
    each = math.prod(1 if isinstance(x, Cubics) else x.values.shape[1] for x in margins)
    segments = storage.width * (len(storage) // _block(storage.width) + 1)
    entries = each * len(storage) + 3 * segments
    return segments, entries, entries + 45 * segments * (each == 16)


@kernel
def sort_entries(
    keys: Array, given: Array, size: int, cubic: bool, block: int,
    segments: Array, rows: Array, values: Array, places: Array,
) -> tuple[int, int]:  # fmt: skip
    """A counting sort in each block of rows, without zeros. Returns its segments and entries."""
    (length, each), made, end = keys.shape, 0, 0
    for start in range(0, length, block):
        for key in range(places.size):
            places[key] = 0
        for writing in range(2):
            for i in range(start, min(start + block, length)):
                for a in range(each):
                    own, used = view(given, (i * each + a) * size, (size,)), cubic
                    for b in range(size):
                        used |= own[b] != 0
                    place = places[keys[i, a]]
                    places[keys[i, a]] += used
                    if writing and used:
                        rows[place] = i
                        for b in range(size):
                            values[place * size + b] = own[b]
            for key in range(0 if writing else places.size):
                count, places[key] = places[key], end
                if count:
                    end += count + -count % 4
                    segments[made, 0], segments[made, 1] = end, 4 * key if cubic else key
                    made += 1
                    for spare in range(4 * size):
                        rows[end - 1 - spare % 4], values[end * size - 1 - spare] = length, 0.0
    return made, end


@kernel
def select(pack: Pack, places: Array, part: Pack) -> None:
    """Copy the entries whose rows have a place. The others' is the spare one, as is the last."""
    spare, made, entry, value = places[-1], 0, 0, 0
    for term in range(len(pack.layout) - 1):
        own, following, start, end = pack.layout[term], part.layout[term + 1], 0, 0
        size = 16 if own[FORM] > CUBIC else 1
        for s in range(own[SEGMENT], pack.layout[term + 1, SEGMENT]):
            first = end
            for k in range(start, pack.segments[s, 0]):
                place = part.rows[np.uint64(entry + end)] = places[
                    pack.rows[np.uint64(own[ENTRY] + k)]
                ]
                for b in range(0, size, 4):  # a single value brings three others, for now
                    store(
                        part.values,
                        value + size * end + b,
                        load(pack.values, own[VALUE] + size * k + b),
                    )
                end += place != spare
            while end % 4:
                part.rows[entry + end] = spare
                for b in range(0, size, 4):
                    store(part.values, value + size * end + b, alike(0.0))
                end += 1
            part.segments[made, 0], part.segments[made, 1] = end, pack.segments[s, 1]
            start, made = pack.segments[s, 0], made + (end > first)
        entry, value = entry + end, value + size * end
        following[SEGMENT], following[ENTRY], following[VALUE] = made, entry, value


@inner
def read_scores(pack: Pack, term: int, vector: Array, vector_sum: float, scores: Array) -> float:
    """Write a term's scores for the weighted gradient, whose spare place holds 0."""
    layout, segments, all_rows, all_values, to_scores, lines, means, sums, _ = pack
    width, form, start = layout[term, WIDTH], layout[term, FORM], 0
    rows = view(all_rows, layout[term, ENTRY], (layout[term + 1, ENTRY] - layout[term, ENTRY],))
    values = view(all_values, layout[term, VALUE], (layout[term + 1, VALUE] - layout[term, VALUE],))
    for column in range(width):
        sums[column] = 0.0
    sums[0] = (layout[term, ONES] - means[term]) * vector_sum
    for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
        stop, target = segments[s, 0], segments[s, 1]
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
def move(pack: Pack, term: int, zeta: Array, length: float, f: Array, out: Array) -> float:
    """Write f + length · the fitted values of a term's ζ: the transpose of `read_scores`."""
    layout, segments, all_rows, all_values, to_scores, lines, means, coef, dense = pack
    width, form, start = layout[term, WIDTH], layout[term, FORM], 0
    if dense:
        column = view(all_values, term * (all_values.size // means.size), (out.size - 1,))
        slope = length * to_scores[term] * zeta[0]
        for i in range(column.size):
            out[i] = f[i] + slope * column[i]
        return 0.0
    for j in range(width):
        coef[j] = 0.0
    for i in range(zeta.size):
        line, own = lines[layout[term, SCORE] + i], length * zeta[i]
        at, first, count = line[0], line[1], line[2]
        for j in range(0, count - 3, 4):
            store(coef, first + j, load(coef, first + j) + alike(own) * load(to_scores, at + j))
        for j in range(count & 3):
            coef[first + count - 1 - j] += own * to_scores[at + count - 1 - j]
    constant = (layout[term, ONES] - means[term]) * coef[0]
    for i in range(out.size):
        out[i] = f[i] + constant
    rows = view(all_rows, layout[term, ENTRY], (layout[term + 1, ENTRY] - layout[term, ENTRY],))
    values = view(all_values, layout[term, VALUE], (layout[term + 1, VALUE] - layout[term, VALUE],))
    for s in range(layout[term, SEGMENT], layout[term + 1, SEGMENT]):
        stop, target = segments[s, 0], segments[s, 1]
        if form == CUBIC:
            c = (
                alike(coef[target]),
                alike(coef[target + 1]),
                alike(coef[target + 2]),
                alike(coef[target + 3]),
            )
            for k in range(start, stop, 4):
                t = load(values, k)
                scatter(
                    out, rows, k, gather(out, rows, k) + c[0] + t * (c[1] + t * (c[2] + t * c[3]))
                )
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
