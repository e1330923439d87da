"""The user's table, whichever library made it."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.errors import some
from gamboost.frame.columns import Clock, Column, read_column
from gamboost.frame.copies import owned
from gamboost.linalg.native import Array


class _Columnar(Protocol):
    @property
    def columns(self) -> object: ...


Data: TypeAlias = pd.DataFrame | _Columnar | Mapping[str, object]


class Table:
    """Named columns, from a pandas, polars or pyarrow table, or from a mapping."""

    def __init__(self, data: object) -> None:
        self._data = data if isinstance(data, pd.DataFrame | Mapping) else _from_narwhals(data)
        keys = self._data.columns if hasattr(self._data, "columns") else self._data
        self._keys = keys.tolist() if isinstance(keys, pd.Index) else list(keys)
        self.positions = unique_positions([str(key) for key in self._keys])
        if isinstance(data, Mapping):
            _require_one_order(data)

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    def __getitem__(self, name: str) -> Any:
        """The column as pandas or numpy holds it."""
        key = self._keys[self.positions[name]]
        if isinstance(self._data, pd.DataFrame | Mapping):
            return self._data[key]
        return _to_pandas(self._data.get_column(key))

    def index(self, length: int | None = None) -> pd.Index:
        """The row labels. In a mapping, those of the first Series with the given length."""
        if isinstance(self._data, pd.DataFrame):
            return self._data.index.copy(deep=True)
        if not isinstance(self._data, Mapping):
            return pd.RangeIndex(len(self._data))
        columns = [column for column in self._data.values() if np.ndim(column)]
        if length is None:
            length = np.shape(columns[0])[0] if columns else 0
        labelled = [c.index for c in columns if isinstance(c, pd.Series) and len(c) == length]
        return labelled[0].copy(deep=True) if labelled else pd.RangeIndex(length)

    def without(self, names: Container[str]) -> Data:
        """A copy of the other columns. It shares no memory with arrays that the user may edit."""
        keys = [key for key in self._keys if str(key) not in names]
        if isinstance(self._data, Mapping):
            return {key: owned(self._data[key]) for key in keys}
        if isinstance(self._data, pd.DataFrame):
            return owned(self._data.loc[:, self._data.columns.isin(keys)])
        return owned(self._data[:, keys].to_native())

    def read(self, names: Sequence[str]) -> tuple[dict[str, Column], dict[str, Clock]]:
        """Copies of some columns, and which of them count time."""
        columns: dict[str, Column] = dict(self._plain_numbers(names))
        clocks = {}
        for name in names:
            if name not in columns:
                columns[name], clock = read_column(self[name], name)
                if clock is not None:
                    clocks[name] = clock
        return columns, clocks

    def _plain_numbers(self, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
        """Thousands of numeric columns are read far faster as one block than one by one."""
        if isinstance(self._data, pd.DataFrame) and len(names) > 100:
            plain = [
                isinstance(t, np.dtype) and t.kind in "iuf" for t in self._data.dtypes.tolist()
            ]
            names = [name for name in names if plain[self.positions[name]]]
            block = self._data.iloc[:, [self.positions[name] for name in names]]
            yield from zip(names, np.array(block.to_numpy(float).T, order="C"), strict=True)


def unique_positions(names: Sequence[str]) -> dict[str, int]:
    positions = {name: position for position, name in enumerate(names)}
    if len(positions) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Duplicate column names: {some(repeated)}. Rename or drop the copies.")
    return positions


def _require_one_order(columns: Mapping[str, object]) -> None:
    """A mapping's columns are paired by position, which their labels must not contradict."""
    first: dict[int, tuple[str, pd.Index]] = {}
    for key, column in columns.items():
        if isinstance(column, pd.Series):
            other, index = first.setdefault(len(column), (key, column.index))
            if not index.equals(column.index) and column.index.isin(index).all():
                raise ValueError(f"{key!r} and {other!r} have their rows in different orders.")


def _from_narwhals(data: object) -> Any:
    import narwhals

    unique_positions(getattr(data, "column_names", []))  # pyarrow allows duplicates
    table = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, narwhals.DataFrame):
        kinds = "a data frame (pandas, polars or pyarrow) or a mapping of columns"
        raise ValueError(f"The data must be {kinds}, not {type(data).__name__}.")
    return table


def _to_pandas(column: Any) -> ArrayLike:
    """By way of numpy and lists, since polars' own conversion needs pyarrow."""
    import narwhals

    if column.implementation.is_pyarrow():
        return column.to_native().to_pandas()
    if (dtype := column.dtype) == narwhals.Enum:
        return pd.Categorical(column.to_list(), list(dtype.categories), ordered=True)
    if dtype == narwhals.Datetime and dtype.time_zone:
        utc = pd.DatetimeIndex(column.dt.convert_time_zone("UTC").to_numpy(), tz="UTC")
        return utc.tz_convert(dtype.time_zone)
    if (dtype.is_numeric() or dtype.is_temporal()) and dtype != narwhals.Int128:
        return column.to_numpy()
    return pd.Series(column.to_list(), dtype=object)
