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
    zero_line,
)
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
        x = candidate.x
        by_level = isinstance(x, pd.CategoricalIndex)
        if by_level and len(x.categories) <= 30:
            texts = list(map(str, x.categories))
            one.set_xticks(range(len(texts)), texts, rotation=45, ha="right", parse_math=False)
        style, size = ("_", 14) if by_level else ("-" if candidate.is_curve else ".", 3)
        points = plottable(x)
        order = np.argsort(points)
        handles = one.plot(points, candidate.residuals, ".", color=PALE, markersize=4)
        for values, hue in ((candidate.fit, colour(1)), (candidate.effect, colour(0))):
            handles += one.plot(points[order], values[order], style, color=hue, mew=1.6, ms=size)
        scale_x_axis(one, points, candidate.log_shift)
        zero_line(one)
        label(one, axis_name(x), "pseudo-residual", candidate.title)
        one.title.set_fontweight("bold" if candidate.won else "normal")
        if not position:
            legend(one, handles, ["pseudo-residuals", "candidate's fit", "effect so far"])
    return result
