"""An effect for each level of a factor, or of several small ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import GREY, colour, label, wrapped
from gamboost.plotting.level_axis import LevelAxis, jittered, reading_order
from gamboost.plotting.limits import Extent
from gamboost.plotting.lines import (
    EFFECT,
    Line,
    Quantity,
    Reference,
    Residuals,
    drawn_before,
    name_lines,
)
from gamboost.plotting.look import Look, Style
from gamboost.results import Axes


class Levels(NamedTuple):
    title: str
    quantity: Quantity
    x: pd.Index  # the levels' names
    lines: Sequence[Line]
    legend_title: str = ""
    is_ordered: bool = False
    is_random: bool = False  # such a panel comes last, and is never gathered
    reference: Reference | None = None
    residuals: Sequence[Residuals] = ()  # for each line

    def order(self, look: Look) -> Array:
        """As a reader expects them or, if they are too many to name, by their effects."""
        order = reading_order(list(self.x), self.is_ordered)
        if self.is_random or not self._axis(order, look).is_named:
            return np.argsort(self.lines[0].values, kind="stable")
        return order

    def axis(self, look: Look) -> LevelAxis:
        return self._axis(self.order(look), look)

    def _axis(self, order: Array, look: Look) -> LevelAxis:
        return LevelAxis([look.text(x) for x in self.x[order]])

    def extent(self) -> Extent:
        return Extent.of(self.quantity, self.lines, self.residuals)

    def draw(self, ax: Axes, look: Look) -> None:
        own, places = self._axis(order := self.order(look), look), np.argsort(order)
        if (axis := own.over(ax)) is not own:
            at = {text: j for j, text in enumerate(axis.texts)}
            places = np.array([at[text] for text in own.texts])[places]
        handles = self.draw_at(ax, places, axis, look, drawn_before(ax))
        axis.draw(ax)
        self.quantity.set_axis(ax, look, axis.runs_down)
        name, quantity = look.text(self.x.name), self.quantity.against(self.reference)
        if axis.runs_down:
            label(ax, quantity, "", self.title)
        else:
            count = f": {len(places)} levels, by effect" * (not axis.is_named)
            label(ax, wrapped(name + count, 32), quantity, self.title * (self.title != name))
        name_lines(ax, self.lines, handles, self.legend_title, look)

    def draw_at(
        self, ax: Axes, places: Array, axis: LevelAxis, look: Look, before: int = 0
    ) -> list[object]:
        """Each line's points and bars, side by side around the levels' places.

        They take the colours and the places that follow those of some lines `before`.
        """
        handles, count = [], len(self.lines)
        order, is_dense = np.argsort(places), len(places) * count > 30
        marks = _Marks(ax, axis.runs_down)
        for position, line in enumerate(self.lines):
            x = places + 0.6 * ((position + 0.5) / count - 0.5) + 0.1 * before / count
            style = look.marks(color=colour(before + position), markersize=2.5 if is_dense else 4.5)
            hue, style = style["color"], {"marker": "o", **style, "linestyle": "none"}
            handles += marks.points(x[order], line.values[order], style | {"gid": EFFECT})
            if line.lower is not None and line.upper is not None:
                ends = [
                    self.quantity.drawable(end[order], look) for end in (line.lower, line.upper)
                ]
                marks.bars(x[order], ends, hue, max(min(1.5, 100 / len(x)), 0.2), look)
            if line.boosted is not None and axis.is_named:
                tick = {"marker": "|" if axis.runs_down else "_", "ms": 8, "mew": 0.8}
                marks.points(x, line.boosted, {"color": hue, "linestyle": "none", **tick})
            for own in self.residuals[position : position + 1]:
                spread = own._replace(x=jittered(x[own.x], 0.5 / count))
                spread.draw(ax, hue if count > 1 else GREY, look, axis.runs_down)
            if self.reference:
                hollow = {"mfc": "white", "label": None}
                marks.points(own_x := x[self.reference.place], np.ones(len(own_x)), style | hollow)
        return handles


class _Marks(NamedTuple):
    """Draws with the levels on either axis."""

    ax: Axes
    runs_down: bool

    def pair(self, places: Array, values: Array) -> tuple[Array, Array]:
        return (values, places) if self.runs_down else (places, values)

    def points(self, places: Array, values: Array, style: Style) -> list[object]:
        return list(self.ax.plot(*self.pair(places, values), **style))

    def bars(self, places: Array, ends: list[Array], hue: str, width: float, look: Look) -> None:
        """A bar that leaves the axis ends in an arrow."""
        draw = self.ax.hlines if self.runs_down else self.ax.vlines
        draw(places, ends[0], ends[1], hue, alpha=0.55, lw=width)
        arrows = "<>" if self.runs_down else "v^"
        for end, limit, side, arrow in zip(ends, look.ylim or (), (-1, 1), arrows, strict=False):
            if len(cut := places[side * (end - limit) > 0]):
                style = {"marker": arrow, "color": hue, "ms": 4, "ls": "none", "clip_on": False}
                self.points(cut, np.full(len(cut), limit), style)


class SmallFactors(NamedTuple):
    """One panel for several factors, with a row for each level."""

    factors: Sequence[Levels]

    @property
    def quantity(self) -> Quantity:
        return self.factors[0].quantity

    def axis(self, look: Look) -> LevelAxis:
        texts = [
            f"{factor.title}: {look.text(factor.x[j])}"
            + " (ref.)" * bool(factor.reference and j in factor.reference.place)
            for factor in self.factors
            for j in factor.order(look)
        ]
        return LevelAxis(texts, down=True)

    def extent(self) -> Extent:
        return Extent.of(self.quantity, [factor.lines[0] for factor in self.factors])

    def draw(self, ax: Axes, look: Look) -> None:
        axis, first = self.axis(look), 0
        for position, factor in enumerate(self.factors):
            factor.draw_at(ax, first + np.argsort(factor.order(look)), axis, look)
            if position % 2:
                ax.axhspan(first - 0.5, first + len(factor.x) - 0.5, color="#F2F2F2", zorder=0)
            first += len(factor.x)
        axis.draw(ax)
        self.quantity.set_axis(ax, look, across=True)
        label(ax, self.quantity.name)
