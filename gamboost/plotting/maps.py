"""Maps: of surfaces, of regions and of points."""

import re
from typing import TYPE_CHECKING, NamedTuple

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
    panels,
    plottable,
    scale_x_axis,
)
from gamboost.plotting.look import Look, Style
from gamboost.results import Ax, Axes, Figure

if TYPE_CHECKING:
    from matplotlib.collections import Collection

_NO_DATA = "#E4E4E4"  # white means an effect of 0


class Scale(NamedTuple):
    """What the colours stand for."""

    quantity: str
    low: float
    high: float
    signed: bool  # whether 0 is special, and so white

    @classmethod
    def of(cls, quantity: str, values: Array, signed: bool) -> "Scale":
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        if not signed:
            return cls(quantity, float(values.min()), float(values.max()), False)
        limit = float(np.abs(values).max()) or 1.0
        return cls(quantity, -limit, limit, True)

    def style(self, look: Look) -> Style:
        low, high = look.ylim or (self.low, self.high)
        return look.colours(cmap="RdBu_r" if self.signed else "viridis", vmin=low, vmax=high)

    def draw(self, drawn: "Collection", ax: Axes) -> None:
        bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.045, 1)))
        bar.set_label(self.quantity, fontsize="small", parse_math=False)
        bar.ax.tick_params(labelsize="small")


class Map(NamedTuple):
    """`values` has a row per x and a column per y. Only those that are `near` data are drawn."""

    title: str
    x: pd.Index
    y: pd.Index
    values: Array
    near: Array
    scale: Scale

    def draw(self, ax: Axes, look: Look) -> None:
        x, y = plottable(self.x), plottable(self.y)
        values = np.ma.masked_array(self.values, ~self.near).T
        self.scale.draw(ax.pcolormesh(x, y, values, rasterized=True, **self.scale.style(look)), ax)
        if np.ptp(values) > 1e-9 * max(-self.scale.low, self.scale.high):
            hue = "#222222" if self.scale.signed else "white"
            lines = ax.contour(x, y, values, 5, colors=hue, linewidths=0.4, linestyles="solid")
            ax.clabel(lines, fontsize="x-small", inline_spacing=2)
        ax.set_facecolor(_NO_DATA)
        as_map(ax, self.x, self.y, self.title, look)


class RegionMap(NamedTuple):
    """`rings` holds a region and a number of `points` for each outline or hole."""

    title: str
    points: Array
    rings: Array
    aspect: float
    values: Array  # for each region, or NaN
    scale: Scale

    def draw(self, ax: Axes, look: Look) -> None:
        from matplotlib.collections import PathCollection
        from matplotlib.path import Path

        outlines: list[list[Path]] = [[] for _ in self.values]
        regions, counts = self.rings.T
        for region, ring in zip(regions, np.split(self.points, counts.cumsum()[:-1]), strict=True):
            outlines[region].append(Path(ring, closed=True))
        style = self.scale.style(look)
        shapes = PathCollection([Path.make_compound_path(*own) for own in outlines])
        shapes.set(array=self.values, cmap=style["cmap"], clim=(style["vmin"], style["vmax"]))
        shapes.set(cmap=shapes.cmap.with_extremes(bad=_NO_DATA), edgecolor=GREY, linewidth=0.3)
        ax.add_collection(shapes, autolim=False)
        ax.update_datalim(self.points)
        ax.autoscale_view()
        ax.set_aspect(self.aspect)
        ax.set_axis_off()
        self.scale.draw(shapes, ax)
        label(ax, title=self.title)


def points(
    ax: Axes, x: pd.Index, y: pd.Index, values: Array, scale: Scale, look: Look, enlarged: float = 1
) -> None:
    style: Style = scale.style(look) | {
        "s": enlarged * dot_size(len(x)),
        "linewidths": 0,
        "rasterized": True,
    }
    scale.draw(ax.scatter(plottable(x), plottable(y), c=values, **style), ax)
    as_map(ax, x, y, "", look)


def dot_size(count: int) -> float:
    """A dot's area in square points, so that the rows fill a panel without hiding each other."""
    return float(np.clip(16_000 / count, 1, 30))


def fold_map(places: pd.DataFrame, roles: Array, ax: Ax | None, look: Look) -> Figure | Ax:
    """A panel for each row of `roles`, in which 0 is fitted, 1 in the buffer, and 2 held out."""
    result, axes = panels(len(roles), ax, (2.6, 2.4))
    x, y = (pd.Index(column) for _, column in places.items())
    colours = {"fitted": colour(5), "buffer": PALE, "held out": colour(1)}
    for fold, (one, own) in enumerate(zip(axes, roles, strict=True)):
        style: Style = {"s": dot_size(2 * len(x)), "linewidths": 0, "rasterized": True}
        shown = {
            look.text(name): one.scatter(x[own == k], y[own == k], color=hue, **style)
            for k, (name, hue) in enumerate(colours.items())
            if (roles == k).any()
        }
        as_map(one, x, y, f"fold {fold}", look)
    place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "markerscale": 7 / style["s"] ** 0.5}
    legend(axes[-1], list(shown.values()), list(shown), **place)
    return result


def as_map(ax: Axes, x: pd.Index, y: pd.Index, title: str, look: Look) -> None:
    """Set the labels, the aspect, and so few ticks that projected coordinates do not collide."""
    label(ax, axis_name(x, look), axis_name(y, look), title)
    if not {x.dtype.kind, y.dtype.kind} <= set("iuf"):
        scale_x_axis(ax, plottable(x))
        return
    ax.set_aspect(_aspect(x, y) or "auto")
    if max(np.nanmax(np.abs(x)), np.nanmax(np.abs(y))) >= 1e4:
        ax.locator_params(nbins=3)
        ax.ticklabel_format(scilimits=(-5, 8), useOffset=False)
        ax.tick_params(axis="y", labelrotation=90)
        for text in ax.get_yticklabels():
            text.set_verticalalignment("center")


def _aspect(x: pd.Index, y: pd.Index) -> float | None:
    """The aspect ratio for degrees, or for one unit on both axes. None for unlike extents."""
    names = f"{x.name} {y.name}".lower()
    in_degrees = re.search(r"l(on|ng).* .*lat", names) and np.nanmax(np.abs(y)) <= 90
    aspect = 1 / np.cos(np.radians((y.min() + y.max()) / 2)) if in_degrees else 1.0
    width, height = x.max() - x.min(), aspect * (y.max() - y.min())
    most = 8 if in_degrees else 4
    return float(aspect) if width / most < height < width * most else None
