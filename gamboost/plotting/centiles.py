"""Centiles of the response against one variable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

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
from gamboost.plotting.effects import MOST_NAMED
from gamboost.plotting.look import PLAIN, Look
from gamboost.results import Ax, Axes, Figure


class Response(NamedTuple):
    name: str
    is_discrete: bool
    classes: Sequence[str]  # if it has any that are not numbers


class Centiles(NamedTuple):
    curves: pd.DataFrame  # a row per value of the variable, and a column per centile
    title: str
    logarithmic: bool
    observed: pd.Series | None  # by the variable's value

    def draw(self, ax: Axes, response: Response, look: Look) -> list[object]:
        index = self.curves.index
        handles = []
        x, by_level = plottable(index), isinstance(index, pd.CategoricalIndex)
        if self.observed is not None:
            points = plottable(self.observed.index), self.observed.to_numpy()
            ax.plot(*points, ".", color=PALE, markersize=3, rasterized=len(self.observed) > 5000)
        steps = "steps-mid" if response.is_discrete else "default"
        for position, (_, values) in enumerate(self.curves.items()):
            style = look.marks(color=colour(position), drawstyle=steps)
            handles += ax.plot(x, values, "o" if by_level else "-", **style)
        if by_level and len(x) <= MOST_NAMED:  # more names cannot be read, and are slow to draw
            ax.set_xticks(
                x, list(map(look.text, index)), parse_math=False, rotation=90 * (len(x) > 6)
            )
            ax.margins(x=0.5 / len(x))
        elif by_level:
            ax.set_xticks([])
        scale_x_axis(ax, x, self.logarithmic)
        if response.classes:
            ax.set_yticks(range(len(response.classes)), response.classes, parse_math=False)
        count = f": {len(x)} levels" * (by_level and len(x) > MOST_NAMED)
        label(ax, axis_name(index, look) + count, look.text(response.name), self.title)
        ax.set_ylim(look.ylim)
        return list(handles)


def draw(
    drawn: Sequence[Centiles], response: Response, ax: Ax | None, look: Look = PLAIN
) -> Figure | Ax:
    result, axes = panels(len(drawn), ax)
    handles = [one.draw(x, response, look) for one, x in zip(drawn, axes, strict=True)]
    order = np.argsort(-drawn[0].curves.columns)
    texts = [f"{100 * level:g}%" for level in drawn[0].curves.columns[order]]
    legend(axes[0], [handles[0][j] for j in order], texts)
    return result
