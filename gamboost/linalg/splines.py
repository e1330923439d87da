"""B-splines, held as one polynomial per knot interval."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import fixed, inlined, kernel
from gamboost.linalg.design import Design
from gamboost.linalg.storage import Cubics, SparseRows

_MOST_CUBIC_CELLS = 64  # beyond this, four stored columns per cell cost more than they save
_VECTOR = np.zeros(0)  # stands for the type of a kernel's argument, which may be read-only too


@dataclass(frozen=True, eq=False)
class Spline:
    """The B-splines on `breaks`: the two boundary knots, with the inner knots between them.

    The line is cut into cells: one below the range, the knot intervals, and one above.
    In the two outer cells the B-splines go on linearly.
    """

    breaks: Array
    degree: int
    cyclic: bool = False
    flat: bool = False  # whether they keep their last values instead

    @property
    def width(self) -> int:
        return len(self.breaks) - 1 + (0 if self.cyclic else self.degree)

    @cached_property
    def mesh(self) -> Array:
        """The breaks, with `degree` more knots on either side."""
        intervals = len(self.breaks) - 1
        span = self.breaks[-1] - self.breaks[0]
        if self.cyclic:
            turns, index = divmod(np.arange(-self.degree, intervals + self.degree + 1), intervals)
            return self.breaks[index] + turns * span
        beyond = np.arange(1, self.degree + 1) * (span / intervals)
        return np.hstack([self.breaks[0] - beyond[::-1], self.breaks, self.breaks[-1] + beyond])

    @property
    def centres(self) -> Array:
        """The coefficients that reproduce x itself (the Greville abscissae)."""
        if not self.degree:
            return (self.breaks[1:] + self.breaks[:-1]) / 2
        return np.convolve(self.mesh[1:-1], np.full(self.degree, 1 / self.degree), "valid")

    def overlaps(self, low: float, high: float, derivative: int) -> Array:
        """Which differences of coefficients shape that derivative between `low` and `high`."""
        index = np.arange(derivative, self.width)
        ends = self.mesh[np.maximum(index + self.degree + 1 - derivative, index)]
        return (self.mesh[index] < high) & (ends > low)

    @cached_property
    def is_even(self) -> bool:
        spacings = self.breaks[1:] - self.breaks[:-1]
        return bool(spacings.max() - spacings.min() < 1e-13 * spacings[0])

    def wrapped(self, x: Array) -> Array:
        """The values or, under `cyclic`, their places in the first period."""
        if self.cyclic:
            low, high = self.breaks[0], self.breaks[-1]
            x = np.where((x < low) | (x > high), low + np.mod(x - low, high - low), x)
        return x

    def locate(self, x: Array) -> tuple[Array, Array]:
        """Each value's cell, and its position t there, in lengths of the nearest interval."""
        cells = np.empty(len(x), np.uint8 if len(self.breaks) < 255 else np.uint32)
        x, breaks = (np.require(own, float, ["C", "W"]) for own in (self.wrapped(x), self.breaks))
        locate(x, breaks, int(self.flat), cells, t := np.empty(len(x)))
        return cells, t

    def count_beyond(self, x: Array) -> int:
        """How many values lie outside the range by more than rounding."""
        x, breaks = np.ascontiguousarray(x, float), np.ascontiguousarray(self.breaks, float)
        return fixed(count_beyond, _VECTOR, _VECTOR)(x, breaks)

    def rows(self, x: Array) -> SparseRows:
        cells, t = self.locate(x)
        values = self._polynomials[cells, :, -1]
        for power in reversed(range(self._polynomials.shape[2] - 1)):
            values = values * t[:, None] + self._polynomials[cells, :, power]
        return SparseRows(self._columns[cells], values, self.width)

    def polynomials(self, coef: Array) -> Array:
        """Σ coef[j] · Bⱼ as cells × powers of t, and then any further axes of `coef`."""
        own = coef.reshape(len(coef), -1)[self._columns]
        powers = self._polynomials[:, :, : self.degree + 1].swapaxes(1, 2)
        return (powers @ own).reshape(*own.shape[:2], *coef.shape[1:])

    def pieces(self, coef: Array) -> Array:
        """Σ coef[j] · Bⱼ as cells × powers of x − start, and then any further axes of `coef`.

        A cell starts at the break to its left, but that below the range at the first break.
        """
        lengths = np.pad(np.diff(self.breaks), 1, "edge")
        found = (self.polynomials(coef).T / lengths ** np.arange(self.degree + 1)[:, None]).T
        if self.flat:
            found[[0, -1], 1:] = 0
        return found

    def design(self, x: Array) -> Design:
        if self.degree > 3 or len(self.breaks) + 1 > _MOST_CUBIC_CELLS:
            return Design(self.rows(x))
        # Where the breaks are even, their scale is no matter.
        alike = _even(len(self.breaks), self.degree, self.cyclic) if self.is_even else self
        return Design(Cubics(*self.locate(x), 4 * len(alike._columns)), alike._from_powers)

    @cached_property
    def _columns(self) -> Array:
        """For each cell, the B-splines that do not vanish in it."""
        intervals = len(self.breaks) - 1
        first = np.concatenate([[0], np.arange(intervals), [intervals - 1]])
        return (first[:, None] + np.arange(self.degree + 1)) % self.width

    @cached_property
    def _polynomials(self) -> Array:
        """Entry [cell, a, d] is the coefficient of tᵈ in the cell's a-th B-spline."""
        q, mesh = self.degree, self.mesh
        left = np.arange(len(self.breaks) - 1)[:, None] + q
        start, length = mesh[left], mesh[left + 1] - mesh[left]
        pieces = np.zeros((len(left), q + 1, max(q + 1, 2)))
        pieces[:, 0, 0] = 1
        for order in range(1, q + 1):  # the recursion of Cox and de Boor, on polynomials in t
            low = mesh[left + np.arange(1 - order, 1)]
            span = mesh[left + np.arange(1, order + 1)] - low
            rising = pieces[:, :order] * ((start - low) / span)[:, :, None]
            rising[:, :, 1:] += pieces[:, :order, :-1] * (length / span)[:, :, None]
            pieces[:, :order] -= rising
            pieces[:, 1 : order + 1] += rising
        below, above = np.zeros((2, 1, *pieces.shape[1:]))
        below[0, :, :2] = pieces[0, :, :2]
        above[0, :, 0] = pieces[-1].sum(axis=1)
        above[0, :, 1] = pieces[-1] @ np.arange(pieces.shape[2])
        return np.concatenate([below, pieces, above])

    @cached_property
    def _from_powers(self) -> Array:
        """The matrix that turns the columns of `Cubics` into B-splines."""
        cells, _, powers = self._polynomials.shape
        matrix = np.zeros((cells, self.width, 4))
        index = np.arange(cells)[:, None], self._columns
        np.add.at(matrix[:, :, :powers], index, self._polynomials)
        return matrix.transpose(0, 2, 1).reshape(4 * cells, self.width)


@cache
def _even(breaks: int, degree: int, cyclic: bool) -> Spline:
    return Spline(np.arange(float(breaks)), degree, cyclic)


@partial(kernel, disjoint=True)
def locate(x: Array, breaks: Array, is_flat: int, cells: Array, t: Array) -> None:
    find_cells(x, breaks, is_flat, cells, t)


@inlined
def find_cells(x: Array, breaks: Array, is_flat: int, cells: Array, t: Array) -> None:
    """See `Spline.locate`. A bisection for all values at once needs no branches."""
    count, low, high = breaks.size - 1, breaks[0], breaks[-1]
    for i in range(x.size):
        cells[i] = 0  # at first, the nearest interval
    while count > 1:
        half = count // 2
        for i in range(x.size):
            cells[i] += half * (x[i] >= breaks[np.uint64(cells[i] + half)])
        count -= half
    for i in range(x.size):
        k, value = np.int64(cells[i]), min(max(x[i], low), high) if is_flat else x[i]
        start = breaks[np.uint64(k + (value > high))]
        t[i] = (value - start) / (breaks[np.uint64(k + 1)] - breaks[np.uint64(k)])
        cells[i] = k + 1 + (value > high) - (value < low)


@kernel
def count_beyond(x: Array, breaks: Array) -> int:
    rounding = 1e-12 * (breaks[-1] - breaks[0])
    low, high, count = breaks[0] - rounding, breaks[-1] + rounding, 0
    for i in range(x.size):
        count += (x[i] < low) | (x[i] > high)
    return count
