"""Positions that follow a variable's values, whatever its unit and origin, but give none away."""

import numpy as np

from gamboost.arrays import Array

SHORT_GRID = 100  # steps. Values on such a grid, as ages are, tell no more than a histogram.
_NUDGE = 1e-9  # so that rounding errors break no tie


def common_step(distinct: Array, most_steps: int) -> float | None:
    """The step of the coarsest even grid that holds some rising values, such as 1 for ages."""
    if not 2 <= len(distinct) <= most_steps + 1:
        return None
    span = distinct[-1] - distinct[0]
    shares, fewest = (distinct - distinct[0]) / span, span / np.diff(distinct).min()
    for multiple in range(1, 13):
        if (count := np.rint(multiple * fewest)) > most_steps:
            break
        if np.abs(shares * count - np.rint(shares * count)).max() < 1e-6:
            return float(span / count)
    return None


def rounded_breaks(breaks: Array, distinct: Array) -> Array:
    """Each inner break moves by up to an eighth of the way to its nearer neighbour.

    It lands on a multiple of the range over a power of two, and so is no row's value. Values on
    a short grid stay.
    """
    if len(breaks) < 3 or common_step(distinct, max(SHORT_GRID, 2 * len(breaks))):
        return breaks
    low, span = breaks[0], breaks[-1] - breaks[0]
    gaps = np.diff(shares := (breaks - low) / span)
    steps = 2 ** np.floor(np.log2(np.minimum(gaps[:-1], gaps[1:]) / 4) + _NUDGE)
    inner = low + span * steps * np.floor(shares[1:-1] / steps + 0.5 + _NUDGE)
    return np.unique([low, *inner, breaks[-1]])


def grid_cells(points: Array, count: int) -> tuple[Array, Array]:
    """Of a grid of cubes, `count` along its longest side: those with points, and their centres."""
    low, side = points.min(axis=0), np.ptp(points, axis=0).max() / count
    cells = np.unique(np.minimum(np.floor((points - low) / side + _NUDGE), count - 1), axis=0)
    return cells, low + side * (cells + 0.5)


@np.errstate(all="ignore")
def as_typed(values: Array) -> Array:
    """The decimals that numbers were before float32 held them: 0.1 for 0.10000000149011612.

    Other numbers stay as they are. The test goes by value, since a join or a row loses the type.
    """
    single = values.astype(np.float32)
    was_single = np.abs(single - values) <= 1e-14 * np.abs(values)  # files hold 15 digits
    if not (was_single := was_single & (values != np.rint(values))).any():
        return values
    scale = 10.0 ** np.clip(np.floor(-np.log10(np.spacing(np.abs(single)).astype(float))), 0, 22)
    decimal = np.rint(values * scale) / scale
    return np.where(was_single & (decimal.astype(np.float32) == single), decimal, values)
