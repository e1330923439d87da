"""Centiles of the response against one variable."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import (
    GREY,
    axis_name,
    colour,
    dots,
    footnote,
    label,
    legend,
    panels,
    plottable,
    scale_x_axis,
    values_in_words,
)
from gamboost.plotting.level_axis import LevelAxis, jittered, reading_order
from gamboost.plotting.look import PLAIN, Look, Style
from gamboost.results import Ax, Axes, Figure

_LETTERS_IN_A_TITLE = 76
_REMARK: Style = {"size": "x-small", "color": GREY, "va": "top", "parse_math": False}


class Response(NamedTuple):
    name: str
    is_discrete: bool
    classes: Sequence[str]  # if it has any that are not numbers


class Centiles(NamedTuple):
    curves: pd.DataFrame  # a row per value of the variable, and a column per centile
    held: Mapping[str, object]  # the values of the other columns
    log_shift: float | None
    observed: pd.Series | None  # by the variable's value
    is_adjusted: bool = False  # whether those were moved to the `held` values
    is_sampled: bool = False  # whether they were drawn by their weights

    def _order(self) -> Array:
        index = self.curves.index
        return reading_order(list(map(str, index)), index.ordered)

    def axis(self, look: Look) -> LevelAxis | None:
        if not isinstance(index := self.curves.index, pd.CategoricalIndex):
            return None
        return LevelAxis([look.text(x) for x in index[self._order()]])

    def draw(self, ax: Axes, response: Response, look: Look) -> list[object]:
        index, axis = self.curves.index, self.axis(look)
        x = np.argsort(self._order()) if axis else plottable(index)
        turn = -1 if axis and axis.runs_down else 1  # which swaps x and y
        if self.observed is not None:
            places, y = self.observed.index, self.observed.to_numpy()
            own = (
                jittered(x[index.astype(object).get_indexer(places.astype(object))], 0.6)
                if axis
                else plottable(places)
            )
            y = jittered(y, 0.5, seed=1) if response.is_discrete else y
            across, up = (own, y)[::turn]
            dots(ax, across, up)
        handles = []
        for position, (_, values) in enumerate(self.curves.items()):
            steps = "steps-mid" if response.is_discrete and not axis else "default"
            style = look.marks(color=colour(position), drawstyle=steps, markersize=5)
            handles += ax.plot(*(x, values.to_numpy())[::turn], "o" if axis else "-", **style)
        if axis:
            axis.draw(ax)
        else:
            scale_x_axis(ax, x, self.log_shift)
        if response.classes:
            set_ticks = ax.set_yticks if turn > 0 else ax.set_xticks
            set_ticks(range(len(response.classes)), response.classes, parse_math=False)
        name = axis_name(index, look) + f": {len(x)} levels" * bool(axis and not axis.is_named)
        held = values_in_words(self.held, look)
        below, beside = (name, look.text(response.name))[::turn]
        label(ax, below, beside, held and f"at {held}")
        if look.ylim:
            (ax.set_ylim if turn > 0 else ax.set_xlim)(look.ylim)
        return list(handles)


def draw(
    drawn: Sequence[Centiles], response: Response, ax: Ax | None, look: Look = PLAIN
) -> Figure | Ax:
    each = [one.axis(look) for one in drawn]
    sizes = {j: axis.size for j, axis in enumerate(each) if axis and axis.size}
    result, axes = panels(len(drawn), ax, (3.6, 3.0), sizes)
    handles = [one.draw(x, response, look) for one, x in zip(drawn, axes, strict=True)]
    upright = [x for x, axis in zip(axes, each, strict=True) if not (axis and axis.runs_down)]
    ends = [end for x in upright for end in x.get_ylim()]
    for x in upright:
        x.set_ylim(min(ends), max(ends))
    order = np.argsort(-drawn[0].curves.columns)
    texts = [f"{100 * level:g}%" for level in drawn[0].curves.columns[order]]
    # A figure of our own has space beside the curves, which fill their panel.
    place = {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {}
    corner = max(axes, key=lambda x: (round(x.get_position().y1, 3), x.get_position().x1))
    legend(
        corner if ax is None else axes[0],
        [handles[0][j] for j in order],
        texts,
        title=look.text("centile"),
        **place,
    )
    if ax is None:
        footnote(axes[0], _note(drawn, look), look)
    for one, x in zip(drawn, axes, strict=True):
        if ax is not None and one.is_adjusted:  # the user's figure gets no note
            x.text(0.02, 0.98, look.text("dots adjusted"), transform=x.transAxes, **_REMARK)
    return result


def _note(drawn: Sequence[Centiles], look: Look) -> str:
    sentences = []
    if any(one.is_adjusted for one in drawn):
        sentences.append("Dots: each row's response, adjusted to the values above its panel.")
    if any(one.is_sampled for one in drawn):
        sentences.append("The dots are a sample of the rows, drawn by weight.")
    if max(len(values_in_words(one.held, look)) for one in drawn) > _LETTERS_IN_A_TITLE:
        held = [one.held for one in drawn]
        every = {name: x for own in held for name, x in own.items()}
        same = {name: x for name, x in every.items() if all(y.get(name, x) == x for y in held)}
        sentences.append(f"Other columns are held at {values_in_words(same, look)}.")
    return " ".join(sentences)
