"""Partial effects: curves, level effects, and maps of surfaces and of regions."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from gamboost.linalg.native import Array
from gamboost.plotting.canvas import GREY, colour, label, legend, panels, tidy_dates, zero_line
from gamboost.results import Ax, Axes, Figure

if TYPE_CHECKING:
    from matplotlib.collections import Collection

_NO_DATA = "#E4E4E4"  # white means an effect of 0
_MOST_NAMED = 30  # levels on an axis
_MOST_IN_LEGEND = 8


class Line(NamedTuple):
    """Values at the panel's points, with a band if `lower` and `upper` are given."""

    name: str
    values: Array
    lower: Array | None = None
    upper: Array | None = None


class Curves(NamedTuple):
    title: str
    x: pd.Index
    lines: Sequence[Line]
    rug: pd.Index
    legend_title: str
    logarithmic: bool

    def draw(self, ax: Axes, scale: str) -> None:
        x, handles = plottable(self.x), []
        for position, line in enumerate(self.lines):
            handles += ax.plot(x, line.values, color=colour(position), linewidth=1.6)
            if line.lower is not None and line.upper is not None:
                ax.fill_between(x, line.lower, line.upper, color=colour(position), alpha=0.2, lw=0)
        foot = ax.get_xaxis_transform()
        ax.vlines(plottable(self.rug), 0, 0.035, GREY, transform=foot, linewidth=0.5, alpha=0.5)
        if self.logarithmic:
            ax.set_xscale("log")
        tidy_dates(ax, x)
        _finish(self, ax, handles, scale)


class Levels(NamedTuple):
    title: str
    x: pd.Index
    lines: Sequence[Line]
    legend_title: str = ""

    def draw(self, ax: Axes, scale: str) -> None:
        count, named, handles = len(self.x), len(self.x) <= _MOST_NAMED, []
        order = np.arange(count) if named else np.argsort(self.lines[0].values)
        for position, line in enumerate(self.lines):
            x = np.arange(count) + 0.6 * ((position + 0.5) / len(self.lines) - 0.5)
            handles += ax.plot(x, line.values[order], "o", c=colour(position), ms=5 if named else 2)
            if line.lower is not None and line.upper is not None:
                ends = line.lower[order], line.upper[order]
                ax.vlines(x, *ends, color=colour(position), alpha=0.5)
        _finish(self, ax, handles, scale)
        if named:
            texts = list(map(str, self.x))
            ax.set_xticks(range(count), texts, parse_math=False)
            for text in ax.get_xticklabels() if count * max(map(len, texts)) > 30 else ():
                text.set(rotation=45, ha="right", rotation_mode="anchor")
            ax.set_xlim(-0.6, count - 0.4)
        else:
            ax.set_xlabel(f"{self.x.name}: {count} levels, by effect", parse_math=False)


class Map(NamedTuple):
    """`values` has a row per x and a column per y. Only those that are `near` data are drawn."""

    title: str
    x: pd.Index
    y: pd.Index
    values: Array
    near: Array
    limit: float  # of the colour scale, on either side of 0

    def draw(self, ax: Axes, scale: str) -> None:
        x, y, limit = plottable(self.x), plottable(self.y), self.limit or 1.0
        values = np.ma.masked_array(self.values, ~self.near).T
        mesh = ax.pcolormesh(x, y, values, cmap="RdBu_r", vmin=-limit, vmax=limit, rasterized=True)
        if np.ptp(values) > 1e-9 * limit:
            ax.contour(x, y, values, 6, colors=GREY, linewidths=0.4, linestyles="solid", alpha=0.6)
        ax.set_facecolor(_NO_DATA)
        _colour_bar(mesh, ax, scale)
        tidy_dates(ax, x)
        label(ax, axis_name(self.x), axis_name(self.y), self.title)


class RegionMap(NamedTuple):
    """`rings` holds a region and a number of `points` for each outline or hole."""

    title: str
    points: Array
    rings: Array
    aspect: float
    values: Array  # for each region, or NaN
    limit: float

    def draw(self, ax: Axes, scale: str) -> None:
        from matplotlib import colormaps
        from matplotlib.collections import PathCollection
        from matplotlib.path import Path

        outlines: list[list[Path]] = [[] for _ in self.values]
        regions, counts = self.rings.T
        for region, ring in zip(regions, np.split(self.points, counts.cumsum()[:-1]), strict=True):
            outlines[region].append(Path(ring, closed=True))
        colours, limit = colormaps["RdBu_r"].with_extremes(bad=_NO_DATA), self.limit or 1.0
        shapes = PathCollection([Path.make_compound_path(*own) for own in outlines], cmap=colours)
        shapes.set(array=self.values, clim=(-limit, limit), edgecolor=GREY, linewidth=0.3)
        ax.add_collection(shapes, autolim=False)
        ax.update_datalim(self.points)
        ax.autoscale_view()
        ax.set_aspect(self.aspect)
        ax.set_axis_off()
        _colour_bar(shapes, ax, scale)
        label(ax, title=self.title)


def _colour_bar(drawn: "Collection", ax: Axes, scale: str) -> None:
    bar = ax.figure.colorbar(drawn, ax=ax, pad=0.02)
    bar.set_label(scale, fontsize="small", parse_math=False)
    bar.ax.tick_params(labelsize="small")


Panel = Curves | Levels | Map | RegionMap


def draw(
    groups: Mapping[str, Sequence[Panel]], ax: Ax | None, same_scale: bool = True
) -> Figure | Ax:
    """The panels of one quantity, which is their key, share a scale."""
    result, axes = panels(max(sum(map(len, groups.values())), 1), ax)
    if not any(groups.values()):
        axes[0].text(0.5, 0.5, "No term is selected.", ha="center", transform=axes[0].transAxes)
    free = iter(axes)
    for scale, drawn in groups.items():
        placed = [(panel, next(free)) for panel in drawn]
        for panel, one in placed:
            panel.draw(one, scale)
        shared = [one for panel, one in placed if isinstance(panel, Curves | Levels)]
        if same_scale and shared:
            _share_limits(shared)
    return result


def _share_limits(axes: Sequence[Axes]) -> None:
    for one in axes:
        one.autoscale(axis="y")  # the user's axes may have limits from an earlier plot
    lows, highs = zip(*(one.get_ylim() for one in axes), strict=True)
    low, high = min(lows), max(highs)
    for one in axes:
        one.set_ylim(low - 0.04 * (high - low), high)  # with room for the rug


def _finish(panel: Curves | Levels, ax: Axes, handles: Sequence[object], scale: str) -> None:
    zero_line(ax)
    label(ax, axis_name(panel.x), scale, panel.title)
    if panel.legend_title and len(handles) <= _MOST_IN_LEGEND:
        legend(ax, handles, [line.name for line in panel.lines], title=panel.legend_title)


def plottable(values: pd.Index) -> Array:
    if isinstance(values, pd.DatetimeIndex):
        return values.tz_localize(None).to_numpy()
    return np.asarray(values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values)


def axis_name(values: pd.Index) -> str:
    return f"{values.name} (days)" if values.dtype.kind == "m" else str(values.name)
