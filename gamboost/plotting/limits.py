"""The range of the effect's axis: it holds every estimate, but not every end of a huge band."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.plotting.lines import Line, Quantity, Residuals

_WIDE = 4  # times a usual band, beyond which an estimate is too unsure to set other panels' scale
_WORTH_CUTTING = 2  # times the range without them, which whole bands may take
_FENCE = 2  # distances between the quartiles, beyond which residuals are outliers
_MARGIN = 0.06


class Extent(NamedTuple):
    """What one panel shows, on a scale on which its axis is linear."""

    values: Array
    lower: Array
    upper: Array
    boosted: Array
    usual_width: float  # of its bands, where the rows are
    residuals: Array  # the least and the greatest that are worth space

    @classmethod
    def of(
        cls, quantity: Quantity, lines: Sequence[Line], residuals: Sequence[Residuals] = (),
        usual: Array | slice = slice(None), further: Sequence[Line] = (),
    ) -> "Extent":  # fmt: skip
        """`usual` picks points of the `lines` as often as rows lie there."""
        each = [
            np.array([line.values if x is None else x for x in line[1:]], float)
            for line in [*lines, *further]
        ]
        each = [np.log(x) for x in each] if quantity.is_ratio else each
        widths = np.concatenate([(x[2] - x[1])[usual] for x in each[: len(lines)]])
        widths = widths[np.isfinite(widths) & (widths > 0)]
        values, lower, upper, boosted = (table := np.hstack(each))[:, np.isfinite(table[0])]
        width = float(np.median(widths)) if len(widths) else 0.0
        return cls(values, lower, upper, boosted, width, _within_fences(residuals))


def _within_fences(residuals: Sequence[Residuals]) -> Array:
    if not len(values := np.concatenate([[], *(x.values for x in residuals)])):
        return values
    weights = np.concatenate([x.weights for x in residuals])
    low, high = np.quantile(values, [0.25, 0.75], weights=weights, method="inverted_cdf")
    near = values[np.abs(values - (low + high) / 2) <= (_FENCE + 0.5) * (high - low)]
    return np.array([near.min(), near.max()])


def limits(extents: Sequence[Extent], quantity: Quantity) -> list[tuple[float, float] | None]:
    """One range for all panels. A panel whose unsure estimates lie beyond it gets a wider one."""
    values, lower, upper = (np.concatenate([x[j] for x in extents]) for j in range(3))
    if not len(values):
        return [None] * len(extents)
    always = [np.zeros(int(quantity.neutral is not None)), *(x.residuals for x in extents)]
    usual, widths = np.median([x.usual_width for x in extents]), upper - lower
    sure = values[widths <= max(_WIDE * usual, widths.min())]
    sure = values[widths <= max(_WIDE * usual, widths.min(), np.ptp(sure))]
    reach = max(np.ptp(sure) / 2, 1.5 * usual)
    cut = np.clip(_range(lower, upper), sure.min() - reach, sure.max() + reach)
    shared, whole = _range(cut, *always), _range(lower, upper, *always)
    # A single panel has no others to flatten, and its estimates take their space in any case.
    allowed = np.ptp(shared) if len(extents) > 1 else 1.75 * np.ptp(_range(shared, values))
    if np.ptp(whole) <= _WORTH_CUTTING * allowed:
        shared = whole
    found = [_range(shared, x.values, x.boosted) for x in extents]
    if np.ptp(common := _range(*found)) <= 1.25 * np.ptp(shared):
        found = [common] * len(found)
    return [_with_margins(x, quantity) for x in found]


def _range(*parts: Array | list[float]) -> Array:
    values = np.concatenate(parts)
    return np.array([np.nanmin(values), np.nanmax(values)])


def _with_margins(ends: Array, quantity: Quantity) -> tuple[float, float]:
    """The lower one is wider, for the rug."""
    span = np.ptp(ends) if np.ptp(ends) > 1e-12 * np.abs(ends).max() else abs(ends[0]) or 1
    ends = ends + _MARGIN * span * np.array([-1.5, 1])
    low, high = np.exp(ends.clip(-700, 700)) if quantity.is_ratio else ends
    return float(low), float(high)
