"""Sorting designs into a `Pack`, and taking a fold's rows from one."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.engine.classes import ByClass
from gamboost.engine.search.pack import (
    CUBIC,
    ENTRY,
    FORM,
    SCORE,
    SEGMENT,
    SINGLE,
    VALUE,
    WIDTH,
    Pack,
)
from gamboost.jit.compile import fixed, kernel, view
from gamboost.jit.simd import aligned, alike, load, store
from gamboost.linalg.storage import Cubics, Grid, Storage

_BLOCK = 4096  # rows sorted at a time: their gradient then fits the first-level cache


def can_pack(storage: Storage) -> bool:
    """True but for a grid of covariates, which is quicker through its margins."""
    return isinstance(storage, ByClass) or not isinstance(storage, Grid)


def pack_terms(storages: Sequence[Storage], size: int, classes: int) -> Pack:
    """A pack with only the entries, which no weights change. `scored_by` completes it.

    With several classes, the storages are those of one.
    """
    capacities = [
        _capacity(storage) for storage in storages
    ]  # what is never written costs no memory
    most_segments, most_entries, most_values = map(sum, zip(*capacities, strict=True))
    segments, rows = np.empty((most_segments, 2), np.int64), np.empty(most_entries, np.uint32)
    values = aligned(most_values + 3)  # `select` reads in fours
    layout = []
    counts = np.empty(max([1, *(x.width for x in storages if can_pack(x))]), np.int64)
    segment = entry = value = 0
    for term in (_Entries.of(storage, classes) for storage in storages):
        layout.append((segment, entry, value, 0, term.width, term.form, term.ones))
        own = segments[segment:], rows[entry:], values[value:], counts[: term.width]
        made, end = sort_entries(
            term.keys, term.values, term.size, term.form == CUBIC, _block(term.width), *own
        )
        segment, entry, value = segment + made, entry + end, value + end * term.size
    table = np.array([*layout, (segment, entry, value, 0, 0, 0, 0)], np.int64)
    means, sums = np.zeros(len(storages)), np.empty(classes * len(counts))
    entries = segments, rows, values
    return Pack(table, *entries, np.zeros(0), table[:0], means, sums, False, size, classes)


def on_rows(pack: Pack, rows: Array, per_row: int) -> Pack:
    """The pack of some of its rows, in rising order, of at most `per_row` values each."""
    places = np.full(pack.size + 1, len(rows), np.uint32)
    places[rows] = np.arange(len(rows))
    segments, entries, values = pack.layout[-1, :SCORE].tolist()
    padding = 3 * segments * (16 if values > entries else 1)  # three entries, of 16 values or one
    most = per_row * len(rows) + padding
    entries, values = min(entries, most), min(values, most)
    part = pack._replace(
        layout=pack.layout.copy(), segments=np.empty((segments, 2), np.int64),
        rows=np.empty(entries + 4, np.uint32), values=aligned(values + 64), size=len(rows),
    )  # fmt: skip
    fixed(select, pack, places, part)(pack, places, part)
    return part


def pack_columns(columns: DenseOrSparse, factors: Array, means: Array) -> Pack:
    """A pack with one term per row of `columns`, the transposed design.

    Dense ones must come centred, and may be padded with up to seven finite values.
    """
    (count, length) = columns.shape
    layout = np.zeros((columns.shape[0] + 1, 7), np.int64)
    layout[:, [SEGMENT, SCORE]] = np.arange(count + 1)[:, None]
    layout[:, WIDTH] = 1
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
    rest = factors, lines, means.copy(), np.empty(1)
    return Pack(layout, segments, rows, values, *rest, dense, int(length), 1)


class _Entries(NamedTuple):
    """One term's design. Entry [i, a] of row i has the key `keys[i, a]`, and `size` values."""

    keys: Array  # the first column that it feeds, or the cell of a cubic
    values: Array
    width: int
    form: int = SINGLE
    ones: bool = False  # whether the first column is all ones, and needs no entries

    @classmethod
    def of(cls, storage: Storage, classes: int) -> "_Entries":
        if isinstance(storage, Cubics):
            return cls(storage.cells.astype(np.uint32)[:, None], storage.t, storage.width, CUBIC)
        if isinstance(storage, Grid):
            return cls(np.zeros((len(storage), 0), np.uint32), np.zeros(0), 0)
        columns, values = (rows := storage.rows()).columns, rows.values
        if columns.shape[1] == 16 and (stride := int(columns[0, 4]) - int(columns[0, 0])) >= 4:
            patch = np.add.outer(stride * np.arange(4), np.arange(4)).ravel().astype(np.uint32)
            if (columns - columns[:, :1] == patch).all():
                return cls(columns[:, :1].copy(), values.ravel(), rows.width, stride)
        starts_with_ones = (
            columns.shape[1] and not columns[:, 0].any() and (values[:, 0] == 1).all()
        )
        if starts_with_ones and classes == 1:
            return cls(columns[:, 1:].copy(), values[:, 1:].flatten(), rows.width, ones=True)
        return cls(columns, values.ravel(), rows.width)

    @property
    def size(self) -> int:
        return 16 if self.form > CUBIC else 1


def _block(width: int) -> int:
    return max(_BLOCK, 12 * width)


def values_per_row(storage: Storage) -> int:
    if isinstance(storage, Grid):
        return 0
    return 1 if isinstance(storage, Cubics) else storage.values.shape[1]


def _capacity(storage: Storage) -> tuple[int, int, int]:
    """The most segments, entries and values that a design can need."""
    if not (each := values_per_row(storage)):
        return 0, 0, 0
    segments = storage.width * (len(storage) // _block(storage.width) + 1)
    entries = each * len(storage) + 3 * segments
    return segments, entries, entries + 45 * segments * (each == 16)


@kernel
def sort_entries(
    keys: Array, given: Array, size: int, cubic: bool, block: int,
    segments: Array, rows: Array, values: Array, places: Array,
) -> tuple[int, int]:  # fmt: skip
    """A counting sort in each block of rows, without zeros. Returns its segments and entries."""
    length, each = keys.shape
    made = end = 0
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
    """Copies the entries of the rows that have a place. `places[-1]` stands for none."""
    spare = places[-1]
    made = entry = value = 0
    for term in range(len(pack.layout) - 1):
        own, following = pack.layout[term], part.layout[term + 1]
        start = end = 0
        size = 16 if own[FORM] > CUBIC else 1
        for s in range(own[SEGMENT], pack.layout[term + 1, SEGMENT]):
            first = end
            for k in range(start, pack.segments[s, 0]):
                place = places[pack.rows[np.uint64(own[ENTRY] + k)]]
                part.rows[np.uint64(entry + end)] = place
                source, target = own[VALUE] + size * k, value + size * end
                for b in range(0, size, 4):  # a single value brings three others, for now
                    store(part.values, target + b, load(pack.values, source + b))
                end += place != spare
            while end % 4:
                part.rows[entry + end] = spare
                for b in range(0, size, 4):
                    store(part.values, value + size * end + b, alike(0.0))
                end += 1
            part.segments[made, 0], part.segments[made, 1] = end, pack.segments[s, 1]
            start = pack.segments[s, 0]
            made = made + (end > first)
        entry, value = entry + end, value + size * end
        following[SEGMENT], following[ENTRY], following[VALUE] = made, entry, value
