"""`plot_map`: any values in space, such as predictions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import NUMBER, Column, Factor, as_numbers, read_column
from gamboost.frame.series import ordinary
from gamboost.plotting.canvas import panels, plottable
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.plotting.maps import Scale, as_map, points
from gamboost.results import Ax, Figure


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
    scale = Scale.of(look.text(names["value"]), cells, False)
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
