"""Knots and grids that follow a variable in any unit and origin, but reveal no row's value."""

import numpy as np

from gamboost.arrays import Array

SHORT_GRID = 100  # steps. Values on such a grid, as ages are, tell no more than a histogram.
_NUDGE = 1e-9  # so that rounding errors break no tie


def common_step(distinct: Array, most_steps: int) -> float | None:
    """The step of the coarsest even grid that holds some rising values, such as 1 for ages."""
    if not 2 <= len(distinct) <= most_steps + 1:
        return None
    span = distinct[-1] - distinct[0]
    shares = (distinct - distinct[0]) / span
    fewest = span / np.diff(distinct).min()
    for multiple in range(1, 13):
        if (count := np.rint(multiple * fewest)) > most_steps:
            break
        if np.abs(shares * count - np.rint(shares * count)).max() < 1e-6:
            return float(span / count)
    return None


def rounded_breaks(breaks: Array, distinct: Array) -> Array:
    """The breaks, each inner one moved by up to an eighth of the way to its nearer neighbour.

    It lands on a multiple of the range over a power of two, and so is no row's value. Values on
    a short grid stay.
    """
    if len(breaks) < 3 or common_step(distinct, max(SHORT_GRID, 2 * len(breaks))):
        return breaks
    low, span = breaks[0], breaks[-1] - breaks[0]
    spacings = np.diff(shares := (breaks - low) / span)
    steps = 2 ** np.floor(np.log2(np.minimum(spacings[:-1], spacings[1:]) / 4) + _NUDGE)
    inner = low + span * steps * np.floor(shares[1:-1] / steps + 0.5 + _NUDGE)
    return np.unique([low, *inner, breaks[-1]])


def grid_cells(points: Array, count: int) -> tuple[Array, Array]:
    """The cells that hold points, and their centres, in a grid `count` cubes long at most."""
    low, side = points.min(axis=0), np.ptp(points, axis=0).max() / count
    cells = np.unique(np.minimum(np.floor((points - low) / side + _NUDGE), count - 1), axis=0)
    return cells, low + side * (cells + 0.5)
