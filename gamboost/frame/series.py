"""The one way in for values: any library's column as pandas or NumPy holds it, and copies."""

import pickle
import sys
from collections.abc import Iterator, Mapping, Sized
from copy import copy
from numbers import Integral
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.frame.lazy import collected, is_lazy, is_of

EXACT = 2**53  # float64 holds every whole number up to here
_FILLS = "_FillValue", "missing_value", "nodata", "nodatavals"
PACKING = *_FILLS, "scale_factor", "add_offset", "_Unsigned"  # the attributes that `decoded` heeds
SCALARS = {float, int, str, bool, type(None), np.float64, np.float32, np.int64, np.bool_, np.str_}
_POLARS_PLAIN = {"Float64", "Float32", "Int64", "Int32", "Boolean", "String", "Categorical", "Enum"}
Kept = TypeVar("Kept")


def ordinary(values: Any) -> Any:
    """The values as pandas or NumPy holds them. Only those from pandas have row labels."""
    if type(values) is np.ndarray:
        return values
    if type(values) is list and values and type(values[0]) in SCALARS:
        return np.array(values, object)
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.ArrowDtype):
        return pd.Series(ordinary(values.array), values.index)
    if isinstance(values, pd.arrays.ArrowExtensionArray) and values.dtype.name != "str":
        return _of_columnar(values.__arrow_array__())
    if isinstance(values, np.ma.MaskedArray):
        return _unmasked(values)
    if isinstance(values, list | tuple) and values and np.ma.isMaskedArray(values[0]):
        return _unmasked(np.ma.stack(values))
    if isinstance(values, list | tuple):
        return np.array(values, object)  # NumPy would turn numbers beside text into text
    library = type(values).__module__.partition(".")[0]
    if library == "xarray" and hasattr(values, "ndim"):
        return ordinary(decoded(getattr(values, "variable", values)).data)
    if is_lazy(values):
        return ordinary(collected(values))
    if library == "dask" and hasattr(values, "compute"):
        return ordinary(values.compute())
    if library not in ("polars", "pyarrow", "narwhals") or not isinstance(values, Sized):
        return values
    if hasattr(values, "columns"):
        return pd.DataFrame({name: ordinary(column) for name, column in columns_of(values)})
    return cast(Any, values).to_numpy() if is_polars_numbers(values) else _of_columnar(values)


def unwrapped(values: Any) -> Any:
    """The array or list inside a Series of pandas or polars, if that is quickly had."""
    if type(values) is pd.Series:
        return values.values if isinstance(values.dtype, np.dtype) else values.array
    if is_of(values, "polars", "Series"):
        is_plain = type(values.dtype).__name__ in _POLARS_PLAIN
        return values.to_list() if is_plain else values
    return values


def is_polars_numbers(values: Any) -> bool:
    """Whether it is a polars Series that NumPy holds exactly. narwhals is slow on thousands."""
    if "polars" not in sys.modules or not isinstance(values, sys.modules["polars"].Series):
        return False
    is_whole = values.dtype.is_integer() and "128" not in str(values.dtype)
    return bool(values.dtype.is_float() or (is_whole and not values.null_count()))


def length(values: Any) -> int | None:
    """The number of rows, without reading them. None for a single value."""
    if type(values) is list:
        return len(values)
    if isinstance(shape := getattr(values, "shape", None), tuple):
        if shape and not isinstance(shape[0], Integral):
            raise ValueError("A lazy column of unknown length must be computed first.")
        return int(shape[0]) if shape else None
    return (
        len(values) if isinstance(values, Sized) and not isinstance(values, str | bytes) else None
    )


def columns_of(table: Any) -> list[tuple[str, Any]]:
    """The names and columns of a table that is not pandas'."""
    import narwhals

    if isinstance(table, np.ndarray) and table.dtype.names:
        return [(name, table[name]) for name in table.dtype.names]
    if hasattr(table, "column_names"):  # Arrow allows duplicate names, and narwhals does not
        return list(zip(table.column_names, table.columns, strict=True))
    if type(table).__module__ == "polars.dataframe.frame":  # without a wrapper for each column
        return list(zip(table.columns, table.get_columns(), strict=True))
    frame = narwhals.from_native(table, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        kinds = "a data frame (pandas, polars, pyarrow, Dask or DuckDB) or a mapping of columns"
        raise ValueError(f"The data must be {kinds}, not {type(table).__name__}.")
    return [(column.name, column.to_native()) for column in frame.iter_columns()]


class PolarsColumns(Mapping[str, Any]):
    """A polars table by name. Wrapping thousands of columns would take longer than predicting."""

    def __init__(self, table: Any) -> None:
        self.table = table

    def __getitem__(self, name: str) -> Any:
        return self.table.get_column(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self.table.columns)

    def __len__(self) -> int:
        return self.table.width


def single(value: Any) -> Any:
    """A column of one row."""
    return np.asarray(ordinary(value)).reshape(1) if getattr(value, "ndim", 1) == 0 else [value]


def decoded(variable: Any) -> Any:
    """An xarray Variable with its fill value as NaN, and its packed numbers unpacked, lazily."""
    xarray, attributes = sys.modules["xarray"], variable.attrs
    declared = {key: x for key in PACKING if (x := attributes.get(key)) is not None}
    if not declared or variable.dtype.kind not in "iuf":
        return variable
    fills = {}
    for key in declared.keys() & _FILLS:
        values = np.ravel(declared.pop(key))
        # In the layer's own precision, since -3.4e38 is another number in float32.
        kind = variable.dtype if variable.dtype.kind == "f" else float
        values = values if values.dtype.kind in "iu" else values.astype(float).astype(kind)
        if not np.isnan(values).all():
            fills[key] = values.squeeze()[()]
    if fills and fills.keys().isdisjoint(_FILLS[:2]):  # xarray does not know GDAL's names
        fills = {"missing_value": fills[min(fills)]}
    packed = variable.copy(deep=False)
    packed.attrs, packed.encoding = declared | fills, {}
    unpacked = xarray.decode_cf(xarray.Dataset({"(layer)": packed})).variables["(layer)"]
    unpacked.attrs = {}
    return unpacked


def _unmasked(values: np.ma.MaskedArray) -> Array:
    if values.dtype.names or not np.ma.is_masked(values):
        return values if values.dtype.names else values.data
    kind = values.dtype.kind
    if kind in "mM":
        return np.where(values.mask, np.array("NaT", values.dtype), values.data)
    are_numbers = kind == "f" or (kind in "iu" and (np.abs(values.filled(0)) < EXACT).all())
    return np.where(values.mask, np.nan, values.data.astype(float if are_numbers else object))


def _of_columnar(values: Any) -> Any:
    """A polars or Arrow column, by way of NumPy and lists: polars' own way needs pyarrow."""
    import narwhals

    pyarrow = sys.modules.get("pyarrow")
    if pyarrow and isinstance(values, pyarrow.Array):
        values = pyarrow.chunked_array([values])
    column = narwhals.from_native(values, series_only=True)
    dtype = column.dtype
    if dtype in (narwhals.Int64, narwhals.UInt64) and column.null_count():  # floats would round
        return pd.arrays.IntegerArray(column.fill_null(0).to_numpy(), column.is_null().to_numpy())
    if column.implementation.is_pyarrow():
        return column.to_native().to_pandas().array
    if isinstance(dtype, narwhals.Enum):
        return pd.Categorical(column.to_list(), list(dtype.categories), ordered=True)
    if dtype == narwhals.Categorical:
        return pd.Categorical(column.to_list())
    if isinstance(dtype, narwhals.Datetime) and dtype.time_zone:
        utc = pd.DatetimeIndex(column.dt.convert_time_zone("UTC").to_numpy(), tz="UTC")
        return utc.tz_convert(dtype.time_zone)
    is_wide = dtype in (narwhals.Int128, narwhals.UInt128)
    if (dtype.is_numeric() and not is_wide) or dtype.is_temporal() or dtype == narwhals.Array:
        return column.to_numpy()
    return np.fromiter(column.to_list(), object, len(column))


def deep_copy(value: Kept) -> Kept:
    if isinstance(value, pd.DataFrame):
        table = value.copy()
        for position, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.ArrowDtype):
                table.isetitem(position, deep_copy(table.iloc[:, position]))
        return cast(Kept, table)
    if isinstance(value, pd.Series):
        gathered = value.array.take(np.arange(len(value)))
        return cast(Kept, pd.Series(gathered, value.index.copy(deep=True), name=value.name))
    holds_objects = str(getattr(value, "dtype", "")) == "Object"  # which polars cannot pickle
    if type(value).__module__.startswith(("polars", "pyarrow")) and not holds_objects:
        return cast(Kept, pickle.loads(pickle.dumps(value)))  # noqa: S301 (written just now)
    return copy(value)
