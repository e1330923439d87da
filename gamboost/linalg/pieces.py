"""Sums of piecewise polynomials: splines, lines and levels that have met their coefficients."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import fixed, inlined, kernel, view
from gamboost.jit.simd import Four, load, store, transposed
from gamboost.linalg.splines import Spline, find_cells

POWERS = 4  # of a cubic
_CHUNK = 256  # rows, whose cells and positions stay in the cache
_LEVELS, _LINE, _EVEN, _UNEVEN = range(4)
# A spline, the number of levels, or the centre of a number that multiplies the rest.
Margin: TypeAlias = Spline | int | float


class Piece(NamedTuple):
    """A product of margins, of which at most two are splines. Those come last."""

    margins: Sequence[Margin]
    table: Array  # cells × outputs × falling powers of a first spline × rising powers of the last

    @classmethod
    def of(cls, margins: Sequence[Margin], coef: Array) -> "Piece":
        """`coef` has an axis for each margin, and then one for the outputs."""
        splines = [x for x in margins if isinstance(x, Spline)]
        table = coef.reshape(-1, *(spline.width for spline in splines), coef.shape[-1])
        for spline in splines:
            table = spline.polynomials(table.swapaxes(0, 1))
            table = table.transpose(*range(2, table.ndim), 0, 1)
        missing = 2 - len(splines)
        table = table.reshape(*table.shape[:2], *[1, 1] * missing, *table.shape[2:])
        table = table.transpose(0, 2, 4, 1, 3, 5)[..., ::-1, :]
        padded = np.zeros((*table.shape[:5], POWERS))
        padded[..., : table.shape[5]] = table
        return cls(margins, padded.reshape(-1, *padded.shape[3:]))


class Pieces:
    """Some pieces, laid out for one call of the kernel."""

    def __init__(self, pieces: Sequence[Piece], inputs: Sequence[int], outputs: int) -> None:
        """`inputs` says for each margin of each piece which row of the values it reads."""
        margins: list[tuple[int, ...]] = []
        heads, numbers, size = [], [np.zeros(0)], 0
        for piece in pieces:
            first = len(margins)
            for margin in piece.margins:
                kind, count, is_flat, own = _described(margin)
                margins.append((kind, inputs[len(margins)], size, count, is_flat))
                numbers.append(own)
                size += len(own)
            heads.append((first, len(margins), size, piece.table.shape[2]))
            numbers.append(piece.table.ravel())
            size += piece.table.size
        self._heads = np.array(heads, np.int64).reshape(-1, 4)
        self._margins = np.array(margins, np.int64).reshape(-1, 5)
        self._numbers = np.concatenate(numbers)
        self._shape = max(inputs, default=-1) + 1, outputs

    def add(self, x: Array, out: Array, some: slice = slice(None), start: int = 0) -> bool:
        """Add some pieces to `out`, which is outputs × rows, from the row `start` on.

        `x` is inputs × rows, and finite wherever it is read. Levels count from 0, and a new one
        is −1. A cyclic spline's values are `wrapped`. Returns whether a spline may extrapolate.
        """
        x = np.ascontiguousarray(x, float)
        fits = (len(x), len(out)) == self._shape and 0 <= start <= out.shape[1] - x.shape[1]
        if not (fits and out.flags.c_contiguous and out.dtype == float):  # the kernel trusts us
            raise ValueError("The rows do not match the design.")
        layout = self._heads[some], self._margins, self._numbers
        rest: tuple[Any, ...] = np.empty(2 * _CHUNK, np.int32), np.zeros(4 * _CHUNK), out, start
        # Compiled for an x like `out`, since the user's may be read-only, which is another type.
        return fixed(add_pieces, *layout, out, *rest)(*layout, x, *rest) > 0


def _described(margin: Margin) -> tuple[int, int, bool, Array]:
    """Its kind, its number of cells, whether it is flat outside, and the numbers that it needs."""
    if isinstance(margin, Spline):
        # On a knot the quick way may pick either cell, so the spline must not jump there.
        kind = _EVEN if margin.is_even and margin.degree else _UNEVEN
        return kind, len(margin.breaks) + 1, margin.flat, margin.breaks
    if isinstance(margin, int):
        return _LEVELS, margin + 1, True, np.zeros(0)
    return _LINE, 1, False, np.array([margin])


@kernel
def add_pieces(
    heads: Array, margins: Array, numbers: Array, x: Array,
    places: Array, room: Array, out: Array, first_row: int,
) -> int:  # fmt: skip
    """It is positive if a value lies outside the range of a spline that is not flat there."""
    cells, parts = view(places, 0, (_CHUNK,)), view(places, _CHUNK, (_CHUNK,))
    s, t = view(room, 0, (_CHUNK,)), view(room, _CHUNK, (_CHUNK,))
    weights, values = view(room, 2 * _CHUNK, (_CHUNK,)), view(room, 3 * _CHUNK, (_CHUNK,))
    rows, outside = x.shape[1], 0
    for start in range(0, rows, _CHUNK):
        size = min(_CHUNK, rows - start)
        padded = (size + 3) // 4 * 4  # so that the last rows are summed as all others
        for h in range(len(heads)):
            end, powers = heads[h, 1], heads[h, 3]
            for i in range(padded):
                cells[i], t[i], weights[i] = 0, 0.0, 1.0
            for m in range(heads[h, 0], end):
                kind, at, count, is_flat = (
                    margins[m, 0],
                    margins[m, 2],
                    margins[m, 3],
                    margins[m, 4],
                )
                own = view(x, margins[m, 1] * rows + start, (size,))
                position = s if m < end - 1 else t
                if kind == _LINE:
                    centre = numbers[at]
                    for i in range(size):
                        weights[i] *= own[i] - centre
                    continue
                if kind == _LEVELS:
                    for i in range(size):
                        parts[i] = np.int32(own[i] + 1)
                elif kind == _EVEN:
                    _find_even_cells(own, view(numbers, at, (count - 1,)), is_flat, parts, position)
                else:
                    find_cells(own, view(numbers, at, (count - 1,)), is_flat, parts, position)
                ends = 0
                for i in range(size):
                    cells[i] = cells[i] * count + parts[i]
                    ends |= (parts[i] == 0) | (parts[i] == count - 1)
                outside += ends * (1 - is_flat)
            stride = POWERS * powers * len(out)
            for k in range(len(out)):
                at = heads[h, 2] + POWERS * powers * k
                for i in range(0, padded, 4):
                    store(values, i, _cubics(numbers, at, stride, cells, t, i))
                for at_power in range(at + POWERS, at + POWERS * powers, POWERS):  # Horner's rule
                    for i in range(0, padded, 4):
                        lower = _cubics(numbers, at_power, stride, cells, t, i)
                        store(values, i, load(values, i) * load(s, i) + lower)
                sums = view(out, k * out.shape[1] + first_row + start, (size,))
                for i in range(size):
                    sums[i] += weights[i] * values[i]
    return outside


@inlined
def _find_even_cells(x: Array, breaks: Array, is_flat: int, cells: Array, t: Array) -> None:
    """As `find_cells` up to rounding, without a search."""
    low, count = breaks[0], breaks.size - 1.0
    scale = count / (breaks[breaks.size - 1] - low)
    least, most = (0.0, count) if is_flat else (-np.inf, np.inf)
    for i in range(x.size):
        place = min(max((x[i] - low) * scale, least), most)
        k = np.floor(min(max(place, -1.0), count))
        cells[i], t[i] = np.int32(k + 1), place - max(k, 0.0)


@inlined
def _cubics(table: Array, at: int, stride: int, cells: Array, t: Array, i: int) -> Four:
    """Those of four rows, from the i-th on."""
    own, x = view(cells, i, (4,)), load(t, i)
    c0, c1, c2, c3 = transposed(
        load(table, at + stride * int(own[0])),
        load(table, at + stride * int(own[1])),
        load(table, at + stride * int(own[2])),
        load(table, at + stride * int(own[3])),
    )
    return c0 + x * (c1 + x * (c2 + x * c3))
