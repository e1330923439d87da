"""Where the training rows lie, in summaries whose size does not grow with the rows."""

from dataclasses import dataclass, field, replace

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.histogram import histogram, rug
from gamboost.effects.typical import rounded_median, typical_row
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Column, Factor, Matrix
from gamboost.frame.frame import Frame
from gamboost.frame.reading import Sample
from gamboost.linalg.rounding import SHORT_GRID, common_step

POINTS = 100  # per variable, at which an effect is evaluated
_OFFSET = "(offset)"


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Filled from `frame` on demand. A saved model has the summaries, and no frame."""

    frame: Frame | None
    histograms: dict[str, Array] = field(default_factory=dict)
    rugs: dict[str, Array] = field(default_factory=dict)  # rows' values, from formats 1 and 2 only
    values: dict[str, Array | Factor] = field(default_factory=dict)
    masks: dict[str, Array] = field(default_factory=dict)
    fingerprint: dict[str, Array] = field(default_factory=dict)  # to know the rows again
    total_weight: float | None = None
    shares: dict[str, Array] = field(default_factory=dict)  # of trees' leaves: see `averaged`
    means: dict[str, Array] = field(default_factory=dict)  # of the terms: see `centring`
    typicals: dict[str, Column] = field(default_factory=dict)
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

    def is_factor(self, name: str) -> bool:
        if self.frame is None:
            return isinstance(self.values.get(name), Factor)
        return isinstance(self.frame.columns[name], Factor)

    def rug(self, name: str) -> Array:
        """About where the values lie, from the least to the greatest."""
        if name in self.rugs:
            return self.rugs[name]
        if name not in self.histograms:
            self.histograms[name] = histogram(self._known(name))
        return rug(self.histograms[name])

    def median(self, name: str) -> float:
        """Older files took it from the rug, and those of format 1 have no other."""
        if self.frame is None and (name in self.rugs or name not in self.typicals):
            return float(np.median(self.rug(name)))
        return float(np.asarray(self.typical(name))[0])

    def _are_levels(self, name: str) -> bool:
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
                are_plain = self._are_levels(name) or common_step(values, SHORT_GRID)
                self.values[name] = values if are_plain else np.unique(self.rug(name))
        return self.values[name]

    def typical(self, name: str) -> Column:
        """The commonest level, or the median, rounded."""
        if name not in self.typicals:
            column, weights = self._column(name), self.weights
            is_margin = weights is not None and len(column) != len(weights)  # of a grid
            weights = None if is_margin else weights
            if isinstance(column, Matrix):
                self.typicals[name] = replace(column, values=rounded_median(column.values, weights))
            elif isinstance(column, Factor) or self._are_levels(name):
                one = column[np.array([typical_row(column, weights)])]
                self.typicals[name] = one.observed() if isinstance(one, Factor) else one
            else:
                self.typicals[name] = rounded_median(column, weights)
        return self.typicals[name]

    def typical_offset(self) -> Array:
        """Of one that was given by row, as one row."""
        if self.offset is not None:
            self.typicals[_OFFSET] = rounded_median(self.offset, self.weights)
        return np.asarray(self.typical(_OFFSET))

    def is_outside(self, name: str, values: Column) -> bool:
        known = (
            name in self.rugs | self.histograms if self.frame is None else not self.is_factor(name)
        )
        if not (known and isinstance(values, np.ndarray)):
            return False
        return bool(values.min() < self.rug(name)[0] or values.max() > self.rug(name)[-1])

    def near(self, first: str, second: str) -> Array:
        """Which points of the two variables' lattice lie near a row."""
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
        if not (known := (values := self._numbers(name))[~np.isnan(values)]).size:
            raise ValueError(f"{name!r} has no values, so there is nothing to show.")
        return known

    def _numbers(self, name: str) -> Array:
        column = self._column(name)
        assert not isinstance(column, Factor | Matrix)
        return column


def _near(x: Array, y: Array) -> Array:
    """Growing by twice the reach and shrinking back closes the holes between rows."""
    from scipy.ndimage import distance_transform_edt

    known, ranges = ~np.isnan(x + y), [(np.nanmin(z), np.nanmax(z)) for z in (x, y)]
    occupied, border = np.histogram2d(x[known], y[known], POINTS, ranges)[0] > 0, POINTS // 4
    reach = np.clip(1.2 * POINTS / np.sqrt(occupied.sum() or 1), 3.5, 10)
    grown = distance_transform_edt(~np.pad(occupied, border)) <= 2 * reach
    return np.array(distance_transform_edt(grown)[border:-border, border:-border] > reach)
