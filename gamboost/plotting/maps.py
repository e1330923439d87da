"""Maps: of surfaces, of regions, of points, and `plot_map` for any values in space."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import NUMBER, Column, Factor, as_numbers, read_column
from gamboost.frame.series import ordinary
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
from gamboost.plotting.look import Labels, Limits, Look, Style
from gamboost.results import Ax, Axes, Figure

if TYPE_CHECKING:
    from matplotlib.collections import Collection

_NO_DATA = "#E4E4E4"  # white means an effect of 0
_EDGE = 0.4  # of the blurred mask of the cells near data


class Scale(NamedTuple):
    """What the colours stand for."""

    quantity: str
    low: float
    high: float
    neutral: float | None  # the value that means no effect, and so is white: 0, or 1 for a ratio
    extend: Literal["neither", "both"] = "neither"  # whether some values lie beyond the colours

    @classmethod
    def of(
        cls, quantity: str, values: Array, neutral: float | None, ends: ArrayLike = ()
    ) -> "Scale":
        """The colours reach all `values`, and of a band's `ends` those that are not far out."""
        values, ends = (np.log(x) if neutral == 1 else np.asarray(x) for x in (values, ends))
        values = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        near = np.clip(ends, values.min() - np.ptp(values) / 4, values.max() + np.ptp(values) / 4)
        shown = np.append(values, near[np.isfinite(near)])
        low, high = shown.min(), shown.max()
        if neutral is not None:
            low, high = np.array([-1, 1]) * (np.abs(shown).max() or 1.0)
        is_cut = bool(((ends < low) | (ends > high)).any())
        low, high = np.exp([low, high]) if neutral == 1 else (low, high)
        return cls(quantity, float(low), float(high), neutral, "both" if is_cut else "neither")

    def style(self, look: Look) -> Style:
        low, high = look.ylim or (self.low, self.high)
        cmap = "viridis" if self.neutral is None else "RdBu_r"
        norm = "log" if self.neutral == 1 else "linear"
        return look.colours(cmap=cmap, norm=norm, vmin=low, vmax=high)

    def draw(self, drawn: "Collection", ax: Axes) -> None:
        bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0, 0.045, 1)), extend=self.extend)
        bar.set_label(self.quantity, fontsize="small", parse_math=False)
        bar.ax.tick_params(labelsize="small")
        if self.neutral == 1:
            from gamboost.plotting.artists import plain_log_ticks

            plain_log_ticks(bar.ax.yaxis)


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
        # The cells' edge is a staircase. So more cells are drawn, and a smooth edge covers them.
        nearness = scipy.ndimage.gaussian_filter(self.near.T.astype(float), 1.5, mode="nearest")
        nearness = np.maximum(nearness, 0.6 * scipy.ndimage.binary_erosion(self.near.T))
        values = np.ma.masked_array(self.values.T, nearness < 0.05)
        self.scale.draw(ax.pcolormesh(x, y, values, rasterized=True, **self.scale.style(look)), ax)
        self._draw_contours(ax, x, y)
        if nearness.min() < _EDGE:
            ax.contourf(x, y, nearness, [-1, _EDGE], colors=_NO_DATA, zorder=2.5, antialiased=True)
        ax.set_facecolor(_NO_DATA)
        if x.min() < x.max() and y.min() < y.max():
            ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
        names = ", ".join(look.text(axis.name) for axis in (self.x, self.y))
        first, _, rest = self.title.partition("\n")
        as_map(ax, self.x, self.y, rest if first == names else self.title, look)

    def _draw_contours(self, ax: Axes, x: Array, y: Array) -> None:
        values, (_, low, high, neutral, _) = (
            np.ma.masked_array(self.values, ~self.near).T,
            self.scale,
        )
        if not np.ptp(values) > 1e-9 * max(-low, high):
            return
        from matplotlib.ticker import MaxNLocator

        levels = np.asarray(MaxNLocator(6).tick_values(low, high))
        if neutral == 1:
            levels = np.unique([float(f"{x:.2g}") for x in np.geomspace(low, high, 7)])
        hue = "white" if neutral is None else "#222222"
        if len(levels := levels[(values.min() < levels) & (levels < values.max())]):
            lines = ax.contour(x, y, values, levels, colors=hue, linewidths=0.4, linestyles="solid")
            ax.clabel(lines, fontsize="xx-small", inline_spacing=2, fmt="%g", zorder=3)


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
        shapes.set_norm(style["norm"])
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
    if np.nanmax(x) - np.nanmin(x) < np.nanmax(np.abs(x)) / 50:  # ticks with many digits
        ax.locator_params(axis="x", nbins=3)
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


def plot_map(
    values: ArrayLike,
    x: ArrayLike | str | None = None,
    y: ArrayLike | str | None = None,
    *,
    title: str = "",
    labels: Labels = None,
    ylim: Limits = None,
    ax: Ax | None = None,
    **style: object,
) -> Figure | Ax:
    """Draw a raster with a row for each y, a DataArray of two dimensions, or values at points.

    `x` and `y` place the columns and rows, or each cell or point, by numbers or dates. For a
    DataArray they may name its coordinates. Without them a raster's first row is on top.
    `labels` renames "value", "x" and "y", and `ylim` is the range of the colours.

    >>> hip, waist = np.linspace(90, 130, 50), np.linspace(65, 115, 40)
    >>> fat = model.predict({"hipcirc": hip, "waistcirc": waist[:, None], "age": 50})
    >>> figure = gb.plot_map(fat, hip, waist, labels={"value": "body fat", "x": "hip"})
    """
    look = Look.of(labels, ylim, style)
    if isinstance(values, Mapping):
        raise ValueError(f"plot_map draws one layer. Choose among {some(list(values))}.")
    if hasattr(values, "dims"):
        values, x, y = _by_dimensions(values, x, y)
    given = np.asarray(ordinary(values))
    cells = _numbers(read_column(given.ravel(), "values")[0], "values").reshape(given.shape)
    names = {
        key: getattr(z, "name", None) or key for key, z in [("x", x), ("y", y), ("value", values)]
    }
    look = replace(
        look,
        labels={name: look.labels.get(key, name) for key, name in names.items()}
        | dict(look.labels),
    )
    across, up = (
        axis.rename(names[key]) for key, axis in zip("xy", _places(cells, x, y), strict=True)
    )
    result, (one,) = panels(1, ax, (5.4, 4.4))
    scale = Scale.of(look.text(names["value"]), cells, None)
    if cells.ndim == 1:
        points(one, across, up, cells, scale, look, 2)
    else:
        mesh = (plottable(axis).reshape(cells.shape) for axis in (across, up))
        scale.draw(one.pcolormesh(*mesh, cells, rasterized=True, **scale.style(look)), one)
        one.yaxis.set_inverted(x is None)
    as_map(one, across, up, title, look)
    return result


def _by_dimensions(values: Any, x: Any, y: Any) -> tuple[Any, Any, Any]:
    """A DataArray with a row for each y, and its places in the same order."""
    x, y = (_coordinate(values, z) if isinstance(z, str) else z for z in (x, y))
    layer = values.squeeze() if values.ndim > 2 else values
    if layer.ndim != 2 or (x is None) != (y is None):
        return layer, x, y
    first, second = layer.dims
    says_first = (first,) == getattr(x, "dims", ()) or (second,) == getattr(y, "dims", ())
    says_second = (second,) == getattr(x, "dims", ()) or (first,) == getattr(y, "dims", ())
    if says_first or (not says_second and _runs_across(layer[first], layer[second])):
        layer = layer.T
    if x is None:
        return layer, layer[layer.dims[1]], layer[layer.dims[0]]
    return layer, _arranged(x, layer, values), _arranged(y, layer, values)


def _coordinate(values: Any, name: str) -> Any:
    if name not in (known := [*dict.fromkeys([*values.dims, *values.coords])]):
        raise ValueError(f"{name!r} is not among the coordinates, {some(known)}.")
    return values[name]


def _runs_across(first: Any, second: Any) -> bool:
    """Whether the first dimension belongs on the horizontal axis."""
    if str(second.name).lower().startswith(("x", "lon", "east")):
        return False
    return str(first.name).lower().startswith(("x", "lon", "east")) or first.dtype.kind == "M"


def _arranged(place: Any, layer: Any, given: Any) -> Any:
    """A coordinate for each cell, in the order of the layer's dimensions."""
    if np.ndim(place) != 2:
        return place
    if set(getattr(place, "dims", ())) == set(layer.dims):
        return place.transpose(*layer.dims)
    return np.transpose(place) if layer.dims == given.squeeze().dims[::-1] else place


def _places(cells: Array, x: Any, y: Any) -> tuple[pd.Index, pd.Index]:
    """The x and the y of each cell."""
    if (x is None) != (y is None) or cells.ndim not in (2, 1 + (x is None)):
        needs = "a raster of two dimensions, or values with both x and y"
        raise ValueError(f"plot_map needs {needs}. The values have the shape {cells.shape}.")
    given = (np.arange(cells.shape[1]), np.arange(len(cells))) if x is None else (x, y)
    across, up = (np.asarray(ordinary(place)) for place in given)
    column = up[:, None] if cells.ndim == 2 and up.ndim == 1 else up
    try:
        across, up = np.broadcast_to(across, cells.shape), np.broadcast_to(column, cells.shape)
    except ValueError:
        shapes = f"x has the shape {across.shape}, y {up.shape}, and the values {cells.shape}"
        raise ValueError(f"{shapes}. A raster has a row per y, and a column per x.") from None
    return _axis(across, "x"), _axis(up, "y")


def _axis(places: Array, name: str) -> pd.Index:
    column, clock = read_column(places.ravel(), name)
    numbers = _numbers(column, name)
    return pd.Index(numbers) if clock is None else clock.to_pandas(numbers)


def _numbers(column: Column, name: str) -> Array:
    if not isinstance(column, Factor) or column.is_logical:
        return as_numbers(column, name)
    if stray := [text for text in column.labels if not NUMBER.fullmatch(text)]:
        raise ValueError(f"plot_map needs numbers or dates as {name}, unlike {stray[0]!r}.")
    return np.array([*column.labels, np.nan], float)[column.codes]
