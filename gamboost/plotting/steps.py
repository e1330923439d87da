"""One iteration, seen from each term."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import (
    PALE,
    axis_name,
    colour,
    label,
    legend,
    panels,
    plottable,
    scale_x_axis,
)
from gamboost.plotting.level_axis import LevelAxis, reading_order
from gamboost.plotting.lines import Quantity
from gamboost.plotting.look import PLAIN
from gamboost.results import Ax, Figure


class Candidate(NamedTuple):
    """All arrays have a value per row shown."""

    title: str
    x: pd.Index
    residuals: Array
    fit: Array
    effect: Array
    is_curve: bool  # whether the fit is a function of x alone
    log_shift: float | None
    won: bool


def draw(candidates: Sequence[Candidate], ax: Ax | None) -> Figure | Ax:
    result, axes = panels(len(candidates), ax)
    for position, (candidate, one) in enumerate(zip(candidates, axes, strict=True)):
        x, axis = candidate.x, None
        points = plottable(x)
        if isinstance(x, pd.CategoricalIndex):
            names = list(map(str, x.categories))
            order = reading_order(names, x.ordered)
            axis, points = (
                LevelAxis([names[j] for j in order]),
                np.append(np.argsort(order), -1)[points],
            )
        turn = -1 if axis and axis.runs_down else 1  # which swaps x and y
        level_mark = "_" if turn > 0 else "|"
        style, size = (level_mark, 10) if axis else ("-" if candidate.is_curve else ".", 3)
        order = np.argsort(points)
        handles = one.plot(*(points, candidate.residuals)[::turn], ".", color=PALE, markersize=4)
        for values, hue in ((candidate.fit, colour(1)), (candidate.effect, colour(0))):
            line = (points[order], values[order])[::turn]
            handles += one.plot(*line, style, color=hue, mew=1.6, ms=size)
        if axis:
            axis.draw(one)
        else:
            scale_x_axis(one, points, candidate.log_shift)
        Quantity("pseudo-residual").set_axis(one, PLAIN, across=turn < 0)
        across, up = (axis_name(x), "pseudo-residual")[::turn]
        label(one, across, up, candidate.title)
        one.title.set_fontweight("bold" if candidate.won else "normal")
        if not position:
            legend(one, handles, ["pseudo-residuals", "candidate's fit", "effect so far"])
    return result
