"""Where the training rows lie, in summaries whose size does not grow with the rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from gamboost.arrays import Array
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Factor, Matrix, is_missing
from gamboost.frame.frame import Frame
from gamboost.frame.reading import Sample
from gamboost.linalg.rounding import SHORT_GRID, common_step, rounded_breaks

POINTS = 100  # per variable, at which an effect is evaluated
OFFSET = "(offset)"
_EVEN_BINS = 32
_MOST_QUANTILES = 16  # further edges of a histogram, so that skewed values are resolved too
_TICKS = 256  # of a rug


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Summaries of the columns, made from `frame` on demand. A saved model has no frame."""

    frame: Frame | None
    histograms: dict[str, Array] = field(default_factory=dict)
    rugs: dict[str, Array] = field(default_factory=dict)  # rows' values, from formats 1 and 2 only
    values: dict[str, Array | Factor] = field(default_factory=dict)
    masks: dict[str, Array] = field(default_factory=dict)
    fingerprint: dict[str, Array] = field(default_factory=dict)  # to know the rows again
    total_weight: float | None = None
    inflation: float = 1.0  # of new rows' errors: see training/inflation.py
    # Of trees' leaves: see partial_dependence.py
    shares: dict[str, Array] = field(default_factory=dict)
    means: dict[str, Array] = field(default_factory=dict)  # of the terms: see average_effect.py
    typicals: dict[str, Column] = field(default_factory=dict)
    # The values and shares of the columns in pairs: see marginals.py
    marginals: dict[str, tuple[Array | Factor, Array]] = field(default_factory=dict)
    weights: Array | None = None  # of the frame's rows, as is the offset
    offset: Array | None = None
    structure: Structure | None = None  # which knows the numbers that serve as levels

    @classmethod
    def of(cls, sample: Sample, structure: Structure) -> "TrainingSummary":
        return cls(sample.frame, weights=sample.weights, offset=sample.offset, structure=structure)

    def without_rows(self) -> "TrainingSummary":
        """The summaries so far, as a file may hold them."""
        histograms = {name: histogram(values) for name, values in self.rugs.items()}
        return replace(
            self, frame=None, weights=None, offset=None, structure=None,
            rugs={}, histograms=self.histograms | histograms,
        )  # fmt: skip

    @property
    def weight_shares(self) -> Array:
        """The weights of the frame's rows, scaled to sum to 1."""
        assert self.weights is not None
        return self.weights / self.weights.sum()

    def is_factor(self, name: str) -> bool:
        if self.frame is None:
            return isinstance(self.values.get(name), Factor)
        return isinstance(self.frame.columns[name], Factor)

    def rug(self, name: str) -> Array:
        """Ticks that show about where the values lie, from the least to the greatest."""
        if name in self.rugs:
            return self.rugs[name]
        if name not in self.histograms:
            self.histograms[name] = histogram(self._known(name))
        return rug(self.histograms[name])

    def bin_widths(self, name: str, ticks: Array) -> Array:
        """Of the bins that some of the rug's ticks lie in."""
        if name not in self.histograms:
            return np.zeros(len(ticks))
        lower, upper, _ = self.histograms[name]
        return (upper - lower)[upper.searchsorted(ticks).clip(max=len(upper) - 1)]

    def median(self, name: str) -> float:
        """A column's median. Files of formats 1 and 2 take it from the rug."""
        if self.frame is None and (name in self.rugs or name not in self.typicals):
            return float(np.median(self.rug(name)))
        return float(np.asarray(self.typical(name))[0])

    def are_levels(self, name: str) -> bool:
        """Does each number have a level of its own, as in factor(x), and unlike in cut(x, 3)?"""
        most = self.structure.level_counts.get(name, 0) if self.structure else 0
        return bool(most) and len(np.unique(self._known(name))) <= most

    def distinct(self, name: str) -> Array | Factor:
        """Each level, or each number that serves as one."""
        if name not in self.values:
            if self.frame is not None and isinstance(column := self.frame.column(name), Factor):
                codes, rows = np.unique(column.codes, return_index=True)
                self.values[name] = column[rows[codes >= 0]].observed()
            else:
                values = np.unique(self._known(name))
                are_plain = self.are_levels(name) or common_step(values, SHORT_GRID)
                self.values[name] = values if are_plain else np.unique(self.rug(name))
        return self.values[name]

    def typical(self, name: str) -> Column:
        """The commonest level, or the median, rounded."""
        if name not in self.typicals:
            column = self._column(name)
            is_margin = self.weights is not None and len(column) != len(self.weights)  # of a grid
            weights = None if is_margin else self.weights
            if isinstance(column, Matrix):
                self.typicals[name] = replace(column, values=rounded_median(column.values, weights))
            elif isinstance(column, Factor) or self.are_levels(name):
                one = column[np.array([typical_row(column, weights)])]
                self.typicals[name] = one.observed() if isinstance(one, Factor) else one
            else:
                self.typicals[name] = rounded_median(column, weights)
        return self.typicals[name]

    def typical_offset(self) -> Array:
        """The rounded median of an offset that was given by row, as one row."""
        if self.offset is not None:
            self.typicals[OFFSET] = rounded_median(self.offset, self.weights)
        return np.asarray(self.typical(OFFSET))

    def is_outside(self, name: str, values: Column) -> bool:
        """Does any of the values lie beyond the column's training range?"""
        saved = self.rugs | self.histograms
        has_rug = name in saved if self.frame is None else not self.is_factor(name)
        if not (has_rug and isinstance(values, np.ndarray)):
            return False
        return bool(values.min() < self.rug(name)[0] or values.max() > self.rug(name)[-1])

    def near(self, first: str, second: str) -> Array:
        """Which points of the two variables' evaluation grid lie near a row."""
        key = repr((first, second))
        if key not in self.masks:
            x, y = self._numbers(first), self._numbers(second)
            on_grid = self.frame is None or not len(x) == len(y) == len(self.frame)
            self.masks[key] = np.ones((POINTS, POINTS), bool) if on_grid else _near(x, y)
        return self.masks[key]

    def _column(self, name: str) -> Column:
        if self.frame is None:
            raise ValueError(f"The file holds no summary of {name!r}. Load it with data=.")
        return self.frame.column(name)

    def _known(self, name: str) -> Array:
        """A column's numbers, without the missing ones."""
        if not (known := (values := self._numbers(name))[~np.isnan(values)]).size:
            raise ValueError(f"{name!r} has no values, so there is nothing to show.")
        return known

    def _numbers(self, name: str) -> Array:
        column = self._column(name)
        assert not isinstance(column, Factor | Matrix)
        return column


def _near(x: Array, y: Array) -> Array:
    """A mask of the cells of a POINTS × POINTS grid that lie near a point (x, y).

    Growing by twice the reach and shrinking back closes the holes between the points.
    """
    from scipy.ndimage import distance_transform_edt

    known = ~np.isnan(x + y)
    ranges = [(np.nanmin(z), np.nanmax(z)) for z in (x, y)]
    occupied = np.histogram2d(x[known], y[known], POINTS, ranges)[0] > 0
    border = POINTS // 4
    reach = np.clip(1.2 * POINTS / np.sqrt(occupied.sum() or 1), 3.5, 10)
    grown = distance_transform_edt(~np.pad(occupied, border)) <= 2 * reach
    return np.array(distance_transform_edt(grown)[border:-border, border:-border] > reach)


def histogram(values: Array) -> Array:
    """Three rows: each bin's lower and upper edge, and its count.

    The ends of the range have bins of no width. So have large heaps, and values on a short grid.
    """
    distinct, counts = np.unique(values, return_counts=True)
    is_exact = counts >= max(len(values) / 5, 10)
    is_exact[[0, -1]] = True
    if is_exact.all() or common_step(distinct, SHORT_GRID):
        return np.array([distinct, distinct, counts], float)
    exact, rest = distinct[is_exact], distinct[~is_exact].repeat(counts[~is_exact])
    shares = np.linspace(0, 1, min(len(rest) // 10, _MOST_QUANTILES) + 1)[1:-1]
    quantiles = rounded_breaks(
        np.unique([exact[0], *np.quantile(rest, shares), exact[-1]]), distinct
    )
    edges = np.unique([*np.linspace(exact[0], exact[-1], _EVEN_BINS + 1), *quantiles, *exact])
    inside = np.histogram(rest, edges)[0]
    bins = np.hstack([[exact, exact, counts[is_exact]], [edges[:-1], edges[1:], inside]])
    bins = bins[:, bins[2] > 0]
    return bins[:, np.lexsort(bins[1::-1])]


def rug(bins: Array) -> Array:
    """Evenly spaced order statistics, as if each bin's rows were spread evenly over it."""
    lower, upper, counts = bins
    ends = counts.cumsum()
    ranks = np.linspace(0, ends[-1] - 1, int(min(ends[-1], _TICKS))).round()
    own = ends.searchsorted(ranks, "right")
    return upper[own] - (upper - lower)[own] * (ends[own] - ranks - 0.5) / counts[own]


def distinct_rows(column: Column, weights: Array | None = None) -> tuple[Array, Array, Array]:
    """The distinct values in rising order, a row that holds each, and the weight of all that do."""
    rows = np.flatnonzero(~is_missing(column))
    if isinstance(column, Factor | Matrix):
        column = column.codes if isinstance(column, Factor) else column.values[:, 0]
    values, first, places = np.unique(column[rows], return_index=True, return_inverse=True)
    return values, rows[first], np.bincount(places, None if weights is None else weights[rows])


def typical_row(column: Column, weights: Array | None = None) -> int:
    """The position of a row with the commonest level, or with the lower median."""
    _, rows, counts = distinct_rows(column, weights)
    if not len(rows):
        return 0
    if isinstance(column, Factor):
        return rows[counts.argmax()]
    return rows[counts.cumsum().searchsorted(counts.sum() / 2)]


def rounded_median(values: Array, weights: Array | None) -> Array:
    """The median as one row, or for a matrix, whose columns belong together, their means.

    It keeps two digits of the quartiles' distance, and so is no row's own value.
    """
    if values.ndim > 1:
        known = ~np.isnan(values).any(axis=1)
        return np.average(
            values[known], 0, None if weights is None else weights[known], keepdims=True
        )
    median = values[[typical_row(values, weights)]]
    known = values[~np.isnan(values)]
    if not (known.size and (spread := np.ptp(np.quantile(known, [0.25, 0.75])))):
        return median
    return np.clip(median.round(2 - int(np.floor(np.log10(spread)))), known.min(), known.max())
