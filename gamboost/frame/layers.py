"""Raster layers: arrays that broadcast against each other, read a block of cells at a time."""

import math
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NewType, TypeAlias

import numpy as np
import pandas as pd

from gamboost.linalg.native import Array

if TYPE_CHECKING:
    from xarray import DataArray, Dataset
else:  # xarray is optional
    DataArray, Dataset = NewType("DataArray", object), NewType("Dataset", object)

Raster: TypeAlias = Array | dict[str, Array] | DataArray | Dataset
Block: TypeAlias = tuple[int | slice, ...]
_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Layers:
    arrays: Mapping[str, Array]  # with all dimensions, some perhaps of length 1
    shape: tuple[int, ...]
    template: Dataset | None = None  # with the layers' coordinates
    dims: tuple[str, ...] = ()

    def blocks(self) -> Iterator[tuple[Block, dict[str, Array]]]:
        """Where some cells lie, and their values as columns. A masked cell is missing."""
        shape = self.shape
        axis = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= _CELLS)
        step = _CELLS // math.prod(shape[axis + 1 :])
        for before in np.ndindex(shape[:axis]):
            for start in range(0, shape[axis], step):
                own = min(step, shape[axis] - start), *shape[axis + 1 :]
                block: Block = (*before, slice(start, start + step))
                yield block, {name: _flat(x, block, own) for name, x in self.arrays.items()}

    def labelled(self, values: Array, columns: pd.Index) -> Array | DataArray:
        """`values` has a last axis for the `columns`, which goes if there is but one."""
        values = values[..., 0] if len(columns) == 1 else values
        if self.template is None:
            return values
        extra = {} if len(columns) == 1 else {columns.name or "column": columns.to_flat_index()}
        coords = self.template.coords
        result = sys.modules["xarray"].DataArray(values, coords, [*self.dims, *extra], "prediction")
        return result.assign_coords(extra)

    def together(self, each: dict[str, Array | DataArray]) -> Raster:
        if self.template is None:
            return {name: np.asarray(x) for name, x in each.items()}
        return sys.modules["xarray"].Dataset(each)


def _flat(layer: Array, block: Block, shape: tuple[int, ...]) -> Array:
    everywhere = (0,) * (len(block) - 1) + (slice(None),)
    own = tuple(x if n > 1 else y for x, y, n in zip(block, everywhere, layer.shape, strict=False))
    values = layer[own]
    if np.ma.is_masked(values):
        kind = values.dtype.kind
        plain = values.astype(values.dtype if kind in "mM" else float if kind in "iuf" else object)
        values = np.ma.filled(plain, plain.dtype.type("NaT") if kind in "mM" else np.nan)
    return np.broadcast_to(np.asarray(values), shape).ravel()


def layers_of(
    data: Mapping[str, object], names: Collection[str], beside: Mapping[str, object]
) -> Layers | None:
    """The layers of some names, and any arrays `beside` them. None if all are plain columns."""
    given = {name: data[name] for name in names if name in data}
    xarray = sys.modules.get("xarray")  # which a user who has its arrays has imported
    is_dataset = xarray is not None and isinstance(data, xarray.Dataset)
    if not is_dataset and _are_columns(given.values()):
        return None
    given |= {name: x for name, x in beside.items() if np.iterable(x) and not isinstance(x, str)}
    if xarray and any(isinstance(x, xarray.DataArray) for x in given.values()):
        return _of_xarray(given)
    arrays = {name: np.asanyarray(x) for name, x in given.items()}
    try:
        shape = np.broadcast_shapes(*(x.shape for x in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name!r} {x.shape}" for name, x in arrays.items() if x.ndim)
        raise ValueError(f"The layers' shapes do not broadcast: {shapes}.") from None
    return _checked(
        Layers({k: x[(None,) * (len(shape) - x.ndim)] for k, x in arrays.items()}, shape)
    )


def _are_columns(given: Collection[object]) -> bool:
    """A matrix of one column counts as one, unless it differs from them in length or dimension."""
    shapes = {shape for x in given if (shape := np.shape(x))}  # type: ignore[call-overload]
    dims = {x.dims[0] for x in given if hasattr(x, "dims") and x.dims}
    if len(dims) > 1 or any(shape[1:] not in ((), (1,)) for shape in shapes):
        return False
    return len({shape[0] for shape in shapes}) <= 1 or all(len(shape) == 1 for shape in shapes)


def _of_xarray(given: Mapping[str, object]) -> Layers:
    """Dimensions go by name, and coordinates must agree."""
    import xarray

    for name, x in given.items():
        if not isinstance(x, xarray.DataArray) and not np.isscalar(x) and np.iterable(x):
            raise ValueError(f"Beside DataArrays, {name!r} must be one too, or a single value.")
    each = (x if isinstance(x, xarray.DataArray) else xarray.DataArray(x) for x in given.values())
    layers = xarray.align(*each, join="exact", copy=False)
    widest = sorted(layers, key=lambda layer: -layer.ndim)
    sizes = {str(dim): size for layer in widest for dim, size in layer.sizes.items()}
    arrays = (layer.variable.set_dims(list(sizes)).data for layer in layers)
    template = xarray.Dataset(
        coords={k: x.variable for layer in layers for k, x in layer.coords.items()}
    )
    return _checked(
        Layers(dict(zip(given, arrays, strict=True)), tuple(sizes.values()), template, tuple(sizes))
    )


def _checked(layers: Layers) -> Layers:
    if not layers.shape or not all(layers.shape):
        raise ValueError(f"The layers need an axis with cells, unlike the shape {layers.shape}.")
    return layers


def with_scalars_repeated(data: object, names: Collection[str]) -> object:
    """In a mapping of columns, a single value of one of some names stands for all rows."""
    if not isinstance(data, Mapping):
        return data
    shapes = {name: np.shape(data[name]) for name in names if name in data}
    size = next((shape[0] for shape in shapes.values() if shape), 1)
    single = {
        name: np.broadcast_to(data[name], size) for name, shape in shapes.items() if not shape
    }
    return {**data, **single} if single else data
