"""`plot_map`: any values in space, such as predictions."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.linalg.native import Array
from gamboost.plotting.canvas import panels
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.plotting.maps import Scale, as_map, points
from gamboost.results import Ax, Figure


def plot_map(
    values: ArrayLike,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    title: str = "",
    labels: Labels = None,
    ylim: Limits = None,
    ax: Ax | None = None,
    **style: object,
) -> Figure | Ax:
    """Draw a raster with a row for each y, a DataArray of two dimensions, or values at points.

    `x` and `y` place the columns and rows, or each cell or point. Without them a raster's first row
    is on top. `labels` renames "value", "x" and "y", and `ylim` is the range of the colours.

    >>> hip, waist = np.linspace(90, 130, 50), np.linspace(65, 115, 40)
    >>> fat = model.predict({"hipcirc": hip, "waistcirc": waist[:, None], "age": 50})
    >>> figure = gb.plot_map(fat, hip, waist, labels={"value": "body fat", "x": "hip"})
    """
    look = Look.of(labels, ylim, style)
    if x is None and y is None:
        values, x, y = _with_own_coordinates(values)
    cells: Array = np.ma.filled(np.ma.asarray(values, float), np.nan)
    across, up = _places(cells, x, y)
    names = {
        key: getattr(z, "name", None) or key for key, z in [("x", x), ("y", y), ("value", values)]
    }
    look = replace(
        look,
        labels={name: look.labels.get(key, name) for key, name in names.items()}
        | dict(look.labels),
    )
    axes = pd.Index(across.ravel(), name=names["x"]), pd.Index(up.ravel(), name=names["y"])
    result, (one,) = panels(1, ax, (5.4, 4.4))
    scale = Scale.of(look.text(names["value"]), cells, False)
    if cells.ndim == 1:
        points(one, *axes, cells, scale, look, 2)
    else:
        scale.draw(one.pcolormesh(across, up, cells, rasterized=True, **scale.style(look)), one)
        one.yaxis.set_inverted(x is None)
    as_map(one, *axes, title, look)
    return result


def _with_own_coordinates(
    values: ArrayLike,
) -> tuple[ArrayLike, ArrayLike | None, ArrayLike | None]:
    xarray = sys.modules.get("xarray")
    if (
        not (xarray and isinstance(values, xarray.DataArray))
        or (layer := values.squeeze()).ndim != 2
    ):
        return values, None, None
    layer = layer.T if str(layer.dims[0]).lower().startswith(("x", "lon", "east")) else layer
    return layer, layer[layer.dims[1]], layer[layer.dims[0]]


def _places(cells: Array, x: ArrayLike | None, y: ArrayLike | None) -> tuple[Array, Array]:
    """Of each cell."""
    if (x is None) != (y is None) or cells.ndim not in (2, 1 + (x is None)):
        needs = "a raster of two dimensions, or values with both x and y"
        raise ValueError(f"plot_map needs {needs}. The values have the shape {cells.shape}.")
    given = (np.arange(cells.shape[1]), np.arange(len(cells))) if x is None else (x, y)
    across, up = (np.asarray(place, float) for place in given)
    column = up[:, None] if cells.ndim == 2 and up.ndim == 1 else up
    try:
        return np.broadcast_to(across, cells.shape), np.broadcast_to(column, cells.shape)
    except ValueError:
        shapes = f"x has the shape {across.shape}, y {up.shape}, and the values {cells.shape}"
        raise ValueError(f"{shapes}. A raster has a row per y, and a column per x.") from None
