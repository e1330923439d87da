"""Exact minimisation for offsets and nuisance parameters."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from gamboost.arrays import Array

Slope = Callable[[float], float | Array]
OfVector = Callable[[Array], float | Array | Sequence[float]]
Bounds = Sequence[tuple[float, float]]


def minimise_scalar(
    slope: Slope, start: float, step: float, low: float = -np.inf, high: float = np.inf
) -> float:
    """Walk downhill from `start` to where the slope changes its sign, or to a bound."""
    from scipy.optimize import brentq

    @cache  # brentq asks again for both ends
    def bounded(x: float) -> float:
        return min(max(float(slope(x)), -1e100), 1e100)

    start, precision = min(max(start, low), high), 1e-13 * step
    direction = -np.sign(bounded(start))
    if not direction:
        return start
    for _ in range(200):
        end = float(min(max(start + direction * step, low), high))
        there = direction * bounded(end)
        if there >= 0:
            return float(brentq(bounded, start, end, xtol=precision, maxiter=500))
        if np.isnan(there):  # past the minimum, so far that the loss overflows
            step /= 16
            precision = min(precision, 1e-13 * step)
        elif end in (low, high):
            return end
        else:
            start, step = end, 4 * step
    raise ValueError("The risk has no minimum over constants. Check the family, or give an offset.")


def minimise(risk: OfVector, slopes: OfVector | None, start: Array, bounds: Bounds) -> Array:
    """Without `slopes`, by central differences."""
    from scipy.optimize import minimize

    options = {"ftol": 1e-16, "gtol": 1e-10, "maxiter": 500}
    jac = slopes or "3-point"
    best, least = start, np.inf
    for _ in range(20):  # L-BFGS-B can stall on its memory of the curvature, which a restart clears
        found = minimize(risk, best, (), "L-BFGS-B", jac, bounds=bounds, options=options)
        if not found.fun + 1e-12 * abs(found.fun) < least:
            break
        best, least = np.asarray(found.x), found.fun
    return best


def least_values(function: Callable[[Array], Array], x: Array) -> Array:
    """Each entry's minimum, downhill from x, in any unit. NaN marks the end of the domain.

    A step that helps is doubled. One that does not is cut to a third, and turned around.
    """
    least, step = function(x), 1 + np.abs(x) / 100
    for _ in range(400):
        helps = (trial := function(x + step)) < least
        if (~helps & (np.abs(trial - least) <= 1e-15 * (1 + np.abs(least)))).all():
            break
        x, least = np.where(helps, x + step, x), np.where(helps, trial, least)
        step *= np.where(helps, 2, -1 / 3)
    return least
