"""Raster layers: arrays that broadcast against each other, by position or by name."""

import math
import sys
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple, NewType, TypeAlias, cast

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.lazy import is_of
from gamboost.frame.series import PACKING, SCALARS, decoded, length, ordinary
from gamboost.frame.tiles import Chunks, Layer, dask_chunks, is_dask, picked

if TYPE_CHECKING:
    from xarray import DataArray, Dataset
else:  # xarray is optional
    DataArray, Dataset = NewType("DataArray", object), NewType("Dataset", object)

Raster: TypeAlias = Array | dict[str, Array] | DataArray | Dataset


@dataclass(frozen=True, eq=False)
class Cells:
    """The shape of a raster, and the names and coordinates that xarray gave it."""

    shape: tuple[int, ...]
    template: Dataset | None = None
    dims: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.shape or not all(self.shape):
            raise ValueError(f"The layers need an axis with cells, unlike the shape {self.shape}.")

    def labelled(self, values: Array, columns: pd.Index) -> Array | DataArray:
        """The values as a raster. Their last axis is for the `columns`, and goes if just one."""
        if len(columns) == 1 or self.template is None:
            return self.named(picked(values, 0) if len(columns) == 1 else values)
        extra = {columns.name or "column": columns.to_flat_index()}
        return self._as_xarray(values, [*self.dims, *extra]).assign_coords(extra)

    def named(self, values: Array) -> Array | DataArray:
        """The values with xarray's names, if any. Further axes may precede the raster's."""
        if self.template is None:
            return values
        dims = [*(f"dim_{k}" for k in range(values.ndim - len(self.dims))), *self.dims]
        return self._as_xarray(values, dims)

    def _as_xarray(self, values: Array, dims: Sequence[Hashable]) -> DataArray:
        assert self.template is not None
        coords, attributes = self.template.coords, self.template.attrs
        return sys.modules["xarray"].DataArray(values, coords, dims, "prediction", attributes)

    def together(self, each: dict[str, Array | DataArray]) -> Raster:
        if self.template is None:
            return cast(dict[str, Array], each)
        return sys.modules["xarray"].Dataset(each, attrs=self.template.attrs)

    def index(self) -> pd.MultiIndex:
        """A label for each cell."""
        if self.template is None:
            return pd.MultiIndex.from_product([range(size) for size in self.shape])
        known = self.template.indexes
        axes = [known.get(dim, range(n)) for dim, n in zip(self.dims, self.shape, strict=True)]
        return pd.MultiIndex.from_product(axes, names=self.dims)

    def flattened(self, given: Any, name: str) -> Array:
        """A value for each cell along the last axis, or one for all."""
        if self.template is not None and hasattr(given, "dims"):
            sys.modules["xarray"].align(given, self.template, join="exact", copy=False)
            others = [dim for dim in given.dims if dim not in self.dims]
            given = decoded(given.variable).set_dims([*others, *self.dims])
        values, count = np.asarray(ordinary(given)), len(self.shape)
        leading, own = values.shape[:-count], values.shape[-count:]
        if math.prod(own) == 1:
            return values.reshape(*leading, 1)
        try:
            return np.broadcast_to(values, (*leading, *self.shape)).reshape(*leading, -1)
        except ValueError:
            found = f"{name} has the shape {values.shape}"
            raise ValueError(f"{found}, which does not suit the raster's, {self.shape}.") from None


class Layers(NamedTuple):
    each: Mapping[str, Layer]
    cells: Cells
    chunks: Chunks | None  # of the result, if dask backs the raster


def layers_of(
    data: Mapping[str, object], names: Collection[str], beside: Mapping[str, object]
) -> Layers | None:
    """The layers of some names, and any arrays `beside` them. None if all are plain columns."""
    given = {name: data[name] for name in names if name in data}
    is_dataset = is_of(data, "xarray", "Dataset")
    if not is_dataset and _are_columns(given.values()):
        return None
    given |= {name: x for name, x in beside.items() if length(x) is not None}
    if not any(is_of(x, "xarray", "DataArray") for x in given.values()):
        return _of_arrays(given)
    if not is_dataset:
        return _of_xarray(given, {})
    dataset: Any = data
    # How the layers are packed says nothing of a prediction.
    attributes = {key: x for key, x in dataset.attrs.items() if key not in PACKING}
    return _of_xarray(given, attributes, dataset.variables.values())


def _of_arrays(given: Mapping[str, object]) -> Layers:
    arrays = {name: _sliceable(x, name) for name, x in given.items()}
    try:
        shape = np.broadcast_shapes(*(x.shape for x in arrays.values()))
    except ValueError:
        shapes = ", ".join(f"{name!r} {x.shape}" for name, x in arrays.items() if x.shape)
        raise ValueError(f"The layers' shapes do not broadcast: {shapes}.") from None
    each = {
        name: Layer(x, tuple(range(len(shape) - len(x.shape), len(shape))), _chunks(x))
        for name, x in arrays.items()
    }
    is_lazy = any(map(is_dask, arrays.values()))
    return Layers(each, Cells(shape), dask_chunks(each.values(), shape) if is_lazy else None)


def _sliceable(values: Any, name: str) -> Any:
    """An array to slice. One of dask, zarr or netCDF stays, since NumPy would read all of it."""
    if declared := [key for key in PACKING if key in getattr(values, "attrs", ())]:
        raise ValueError(f"{name!r} declares {some(declared)}. Open it with xarray, to decode it.")
    is_array = hasattr(values, "dtype") and len(getattr(values, "shape", ())) > 1
    return values if is_array else np.asarray(ordinary(values))


def _chunks(values: Any) -> tuple[int, ...]:
    stored = values.chunksize if is_dask(values) else getattr(values, "chunks", None)
    return tuple(stored or [1] * len(values.shape))


def _are_columns(given: Collection[object]) -> bool:
    """Whether all are vectors, or matrices of one column that agree with them in length."""
    lists: Any = given
    if set(map(type, given)) == {list} and set(map(type, chain.from_iterable(lists))) <= SCALARS:
        return True  # without an array for each
    shapes = {shape for x in given if (shape := np.shape(x))}  # type: ignore[call-overload]
    dims = {x.dims[0] for x in given if hasattr(x, "dims") and x.dims}
    if len(dims) > 1 or any(shape[1:] not in ((), (1,)) for shape in shapes):
        return False
    return len({shape[0] for shape in shapes}) <= 1 or all(len(shape) == 1 for shape in shapes)


def _of_xarray(
    given: Mapping[str, object], attributes: Mapping[str, object], others: Iterable[Any] = ()
) -> Layers:
    """The layers of some DataArrays. Dimensions go by name, and coordinates must agree.

    A Dataset is lazy if any of its variables is, even one of the `others`, which no term reads.
    """
    import xarray

    for name, x in given.items():
        if not isinstance(x, xarray.DataArray) and length(x) is not None:
            raise ValueError(f"Beside DataArrays, {name!r} must be one too, or a single value.")
    each = (x if isinstance(x, xarray.DataArray) else xarray.DataArray(x) for x in given.values())
    layers = xarray.align(*each, join="exact", copy=False)
    widest = sorted(layers, key=lambda layer: -layer.ndim)
    sizes = {str(dim): size for layer in widest for dim, size in layer.sizes.items()}
    coords = {key: x.variable for layer in layers for key, x in layer.coords.items()}
    cells = Cells(tuple(sizes.values()), xarray.Dataset(None, coords, attributes), tuple(sizes))
    found = {name: _of_variable(x.variable, cells) for name, x in zip(given, layers, strict=True)}
    lazy = [x for x in (*(layer.variable for layer in layers), *others) if x.chunks is not None]
    alike = (_of_variable(x, cells) for x in lazy if set(x.dims) <= sizes.keys())
    leading = [layer for layer in found.values() if is_dask(layer.source)] or alike
    return Layers(found, cells, dask_chunks(leading, cells.shape) if lazy else None)


def _of_variable(variable: Any, cells: Cells) -> Layer:
    axes = tuple(cells.dims.index(str(dim)) for dim in variable.dims)
    if variable.chunks is not None:
        return Layer(source := decoded(variable).data, axes, _chunks(source))
    stored = variable.encoding.get("preferred_chunks", {})
    return Layer(variable, axes, tuple(int(np.max(stored.get(dim, 1))) for dim in variable.dims))


def with_scalars_repeated(data: object, names: Collection[str]) -> object:
    """The mapping with a single value under one of some names repeated for all rows."""
    if not isinstance(data, Mapping) or set(map(type, data.values())) == {list}:
        return data
    sizes = {name: length(data[name]) for name in names if name in data}
    size = next((n for n in sizes.values() if n is not None), 1)
    single = {x: np.broadcast_to(ordinary(data[x]), size) for x, n in sizes.items() if n is None}
    return {**data, **single} if single else data
