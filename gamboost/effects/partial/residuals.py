"""Partial residuals: an effect's value in each training row, plus that row's working residual."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.effect import CoefficientFunction, Effect
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.frame.columns import Factor
from gamboost.plotting.canvas import plottable
from gamboost.plotting.lines import Residuals

_MOST_GROUPS, _ROWS_PER_GROUP = 12, 25


class WorkingResiduals(NamedTuple):
    """How far each training row would move one predictor, and how much its say counts."""

    values: Array
    weights: Array
    # Of some values and their weights. Under a quantile's loss, say, it is that quantile.
    centre: Callable[[Array, Array], float] = lambda x, w: float(w @ x / w.sum())


def partial_residuals(effect: Effect, working: WorkingResiduals) -> list[Residuals]:
    """For each line. There are none on a map, nor around a slope, which is no part of a row."""
    grid, frame = effect.grid, effect.summary.frame
    assert frame is not None
    if len(grid.axes) > 1 or not grid.varying or effect.per_unit:
        return []
    if isinstance(effect, CoefficientFunction):
        return []
    # Each row's position among the values of every factor, or -1.
    codes = [_positions(frame.column(name), grid.values[name]) for name in grid.factors]
    x = np.asarray(frame.column(grid.axes[0])) if grid.axes else codes.pop(0)
    lines = effect.values.get("boosted", effect.values["effect"]).reshape(grid.shape)
    lines = lines if grid.axes else np.moveaxis(lines, 0, -1)
    known = (working.weights > 0) & (~np.isnan(x) if grid.axes else x >= 0)
    known &= np.all([own >= 0 for own in codes], axis=0) & np.isfinite(working.values)
    rows = np.flatnonzero(known)
    of_row = np.ravel_multi_index([own[rows] for own in codes], lines.shape[:-1]) + 0 * rows
    lines, found = lines.reshape(-1, lines.shape[-1]), []
    ends = np.bincount(of_row, minlength=len(lines)).cumsum()[:-1]
    for line, own in zip(
        lines, np.split(rows[np.argsort(of_row, kind="stable")], ends), strict=True
    ):
        if grid.axes:
            (name,) = grid.axes
            fitted = np.interp(x[own], np.asarray(grid.values[name]), line)
            places = plottable(for_display(x[own], name, grid.scope))
        else:
            fitted, places = line[x[own]], x[own]
        mine = working._replace(values=working.values[own], weights=working.weights[own])
        centres = _centres(places, fitted, mine) if grid.axes else (places[:0], fitted[:0])
        found.append(Residuals(places, fitted + mine.values, mine.weights, centres))
    return found


def _centres(x: Array, fitted: Array, working: WorkingResiduals) -> tuple[Array, Array]:
    """Of neighbouring rows, in groups of equal weight and so of equal precision.

    The single residuals of classes, counts and events are too coarse to show a shape.
    """
    if (count := min(len(x) // _ROWS_PER_GROUP, _MOST_GROUPS)) < 2:
        return x[:0], fitted[:0]
    order, (values, w, centre) = np.argsort(x, kind="stable"), working
    before = (w[order].cumsum() - w[order])[x[order].searchsorted(x[order])]  # ties stay together
    starts = np.unique((count * before / w.sum()).astype(int), return_index=True)[1]
    groups = np.split(order, starts[1:])
    middles = [rows[w[rows].cumsum().searchsorted(w[rows].sum() / 2)] for rows in groups]
    heights = [np.average(fitted[j], weights=w[j]) + centre(values[j], w[j]) for j in groups]
    return x[middles], np.array(heights)


def _positions(column: object, levels: Array | Factor) -> Array:
    if isinstance(column, Factor) and isinstance(levels, Factor):
        return column.codes_in([levels.levels[j] for j in levels.codes])
    known = levels.to_pandas() if isinstance(levels, Factor) else levels
    return pd.Index(np.asarray(known)).get_indexer(np.asarray(column))
