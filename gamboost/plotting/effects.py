"""Effects as curves and as levels, and the figure that holds their panels."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.plotting.canvas import (
    GREY,
    PALE,
    axis_name,
    colour,
    label,
    legend,
    name_rows,
    panels,
    pin_title,
    plottable,
    scale_x_axis,
    wrapped,
    zero_line,
)
from gamboost.plotting.look import Look, Style
from gamboost.plotting.maps import Map, RegionMap
from gamboost.results import Ax, Axes, Figure

MOST_NAMED = 30  # levels on an axis
_MOST_IN_LEGEND = 8
_FEW_LEVELS = 4
_LINES_IN_A_PANEL = 12
_EFFECT = "effect"  # marks our lines, so that a later plot on the same axes takes other colours


class Line(NamedTuple):
    """Values at the panel's points, with a band if `lower` and `upper` are given."""

    name: str
    values: Array
    lower: Array | None = None
    upper: Array | None = None
    boosted: Array | None = None  # where the values are those of a refit


class Quantity(NamedTuple):
    """Panels of one quantity share a scale."""

    name: str
    signed: bool = True  # whether 0 is special
    units: str = ""  # the variable in whose units it is, if that sets it apart


class Curves(NamedTuple):
    title: str
    quantity: Quantity
    x: pd.Index
    lines: Sequence[Line]
    legend_title: str
    rug: pd.Series  # each value's share of the rows
    logarithmic: bool
    missing: Sequence[Line] = ()  # each line's value where x is missing

    def draw(self, ax: Axes, look: Look) -> None:
        x, handles = plottable(self.x), []
        for position, line in enumerate(self.lines, _drawn_before(ax)):
            style = look.marks(color=colour(position), linewidth=1.6, gid=_EFFECT)
            handles += ax.plot(x, line.values, **style)
            if line.lower is not None and line.upper is not None:
                ax.fill_between(x, line.lower, line.upper, color=style["color"], alpha=0.2, lw=0)
            if line.boosted is not None:
                ax.plot(x, line.boosted, color=style["color"], linewidth=0.8, linestyle="--")
        self._draw_rug(ax)
        scale_x_axis(ax, x, self.logarithmic)
        if self.missing:
            self._draw_missing(ax, [handle.get_color() for handle in handles], look)
        _finish(self, ax, handles, look)

    def _draw_rug(self, ax: Axes) -> None:
        """As `vlines` would, whose masked arrays take longer than the rest of the panel."""
        from matplotlib.collections import LineCollection

        ties = np.sqrt(self.rug.to_numpy())
        ends = np.zeros((len(ties), 2, 2))
        ends[:, :, 0] = np.asarray(ax.convert_xunits(plottable(self.rug.index)))[:, None]
        ends[:, 1, 1] = np.maximum(0.2 * ties, 0.025)
        rug = LineCollection(
            list(ends), colors=GREY, linewidths=np.maximum(4 * ties, 0.5), alpha=0.5
        )
        rug.set(transform=ax.get_xaxis_transform(), in_layout=False)
        ax.add_collection(rug, autolim=False)
        ax.update_datalim(ends[:, 0], updatey=False)

    def _draw_missing(self, ax: Axes, colours: Sequence[object], look: Look) -> None:
        """Draw the values for a missing x in a strip on the right, which no x can reach."""
        scale, x = ax.xaxis.get_transform(), ax.convert_xunits(plottable(self.x)[[0, -1]])
        low, high = scale.transform(np.asarray(x, float))
        high = high if high > low else low + 1
        shares = np.array(
            [-0.04, 1.06, 1.2, *(1.06 + 0.14 * (np.arange(len(colours)) + 1) / (len(colours) + 1))]
        )
        left, edge, right, *places = scale.inverted().transform(low + (high - low) * shares)
        ax.set_xticks([tick for tick in ax.get_xticks() if left <= tick <= edge])
        ax.axvspan(edge, right, color="#F2F2F2", zorder=0, linewidth=0)
        for place, hue, (_, value, lower, upper, _) in zip(
            places, colours, self.missing, strict=True
        ):
            ax.plot([place], value, "o", color=hue, markersize=4)
            if lower is not None and upper is not None:
                ax.plot([place, place], [*lower, *upper], color=hue, alpha=0.5)
        ax.text(
            float(np.mean(places)), 0.02, look.text("missing"), transform=ax.get_xaxis_transform(),
            rotation=90, ha="center", size="x-small", color=GREY, parse_math=False,
        )  # fmt: skip
        ax.set_xlim(left, right)


class Levels(NamedTuple):
    title: str
    quantity: Quantity
    x: pd.Index
    lines: Sequence[Line]
    legend_title: str = ""
    is_random: bool = False  # such a panel comes last, and is never gathered

    def draw(self, ax: Axes, look: Look) -> None:
        count = len(self.x)
        named = count <= MOST_NAMED
        handles = []
        order = np.arange(count) if named else np.argsort(self.lines[0].values)
        before = _drawn_before(ax)
        for position, line in enumerate(self.lines):
            x = np.arange(count) + 0.6 * ((position + 0.5) / len(self.lines) - 0.5)
            x += 0.1 * before / len(self.lines)
            style = look.marks(color=colour(before + position), markersize=5 if named else 2)
            handles += ax.plot(x, line.values[order], **_as_points(style), gid=_EFFECT)
            if line.lower is not None and line.upper is not None:
                ends, width = (line.lower[order], line.upper[order]), min(1.5, 150 / count)
                ax.vlines(x, *ends, style["color"], alpha=0.5 if named else 0.3, lw=max(width, 0.2))
            if line.boosted is not None and named:
                ax.plot(x, line.boosted, "_", color=style["color"], markersize=9, mew=0.8)
        _finish(self, ax, handles, look)
        if named:
            texts = list(map(str, self.x))
            ax.set_xticks(range(count), texts, parse_math=False)
            for text in ax.get_xticklabels() if count * max(map(len, texts)) > 30 else ():
                text.set(rotation=45, ha="right", rotation_mode="anchor")
            ax.set_xlim(-0.6, count - 0.4)
        else:
            ax.set_xlabel(f"{look.text(self.x.name)}: {count} levels, by effect", parse_math=False)


class SmallFactors(NamedTuple):
    """One panel for several factors, with a row for each level."""

    factors: Sequence[Levels]

    @property
    def height(self) -> int:
        return sum(len(factor.x) for factor in self.factors)

    def draw(self, ax: Axes, look: Look) -> None:
        style, texts = look.marks(color=colour(0), markersize=4), list[str]()
        for position, (title, _, levels, (line,), *_) in enumerate(self.factors):
            rows = len(texts) + np.arange(len(levels))
            texts += [wrapped(f"{title}: {level}", 32) for level in levels]
            ax.plot(line.values, rows, **_as_points(style))
            if line.lower is not None and line.upper is not None:
                ax.hlines(rows, line.lower, line.upper, style["color"], alpha=0.5)
            if line.boosted is not None:
                ax.plot(line.boosted, rows, "|", color=style["color"], markersize=8, mew=0.8)
            if position % 2:
                ax.axhspan(rows[0] - 0.5, rows[-1] + 0.5, color="#F2F2F2", zorder=0)
        if (quantity := self.factors[0].quantity).signed:
            ax.axvline(0, color=PALE, linewidth=0.6, zorder=1)
        name_rows(ax, texts, margin=0.5)
        if look.ylim:
            ax.set_xlim(look.ylim)
        label(ax, quantity.name)


Panel = Curves | Levels | Map | RegionMap


def draw(
    drawn: Sequence[Panel], ax: Ax | None, look: Look, same_scale: bool = True, gather: bool = False
) -> Figure | Ax:
    """With `gather`, small factors share a panel."""
    shared = _small_factors(drawn) if gather else []
    gathered = {id(factor) for one in shared for factor in one.factors}
    own = [panel for panel in drawn if id(panel) not in gathered]
    tall = [one.height for one in shared if one.height > _LINES_IN_A_PANEL]
    result, axes = panels(max(len(own) + len(shared) - len(tall), not tall), ax, tall=tall)
    if not drawn:
        axes[0].text(0.5, 0.5, "No term is selected.", ha="center", transform=axes[0].transAxes)
    scales: dict[object, list[Axes]] = defaultdict(list)
    every: list[Panel | SmallFactors] = [*own, *sorted(shared, key=lambda one: one.height)]
    # Tall panels have places of their own, at the end.
    every[: len(every) - len(tall)] = sorted(every[: len(every) - len(tall)], key=_is_random)
    for panel, one in zip(every, axes, strict=False):
        panel.draw(one, look)
        if isinstance(panel, Curves | Levels):
            scales[panel.quantity if same_scale and not _is_random(panel) else one].append(one)
    for alike in scales.values():
        _share_limits(alike, look)
    for one in axes if ax is None else ():
        pin_title(one)
    return result


def _small_factors(drawn: Sequence[Panel]) -> list[SmallFactors]:
    found: dict[Quantity, list[Levels]] = defaultdict(list)
    for panel in drawn:
        if (
            isinstance(panel, Levels)
            and len(panel.x) <= _FEW_LEVELS
            and len(panel.lines) == 1
            and not panel.is_random
        ):
            found[panel.quantity].append(panel)
    return [SmallFactors(factors) for factors in found.values() if len(factors) > 1]


def _is_random(panel: Panel | SmallFactors) -> bool:
    return isinstance(panel, Levels) and panel.is_random


def _as_points(style: Style) -> Style:
    return {"marker": "o", **style, "linestyle": "none"}


def _drawn_before(ax: Axes) -> int:
    return sum(line.get_gid() == _EFFECT for line in ax.lines)


def _share_limits(axes: Sequence[Axes], look: Look) -> None:
    for one in axes:
        one.autoscale(axis="y")  # the user's axes may have limits from an earlier plot
    lows, highs = zip(*(one.get_ylim() for one in axes), strict=True)
    low, high = min(lows), max(highs)
    for one in axes:
        one.set_ylim(look.ylim or (low - 0.04 * (high - low), high))  # with space for the rug


def _finish(panel: Curves | Levels, ax: Axes, handles: Sequence[object], look: Look) -> None:
    if panel.quantity.signed:
        zero_line(ax)
    label(ax, axis_name(panel.x, look), panel.quantity.name, panel.title)
    if panel.legend_title and len(handles) <= _MOST_IN_LEGEND:
        legend(ax, handles, [line.name for line in panel.lines], title=panel.legend_title)
    elif "label" in look.style:
        legend(ax, *ax.get_legend_handles_labels())
