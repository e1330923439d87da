"""The user's table, whichever library made it."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from gamboost.errors import some
from gamboost.frame.columns import Clock, Column, as_numbers, read_column
from gamboost.linalg.native import Array


class Table:
    """Named columns, from a pandas, polars or pyarrow table, or from a mapping."""

    def __init__(self, data: Any) -> None:
        self._data = data if isinstance(data, pd.DataFrame | Mapping) else _from_narwhals(data)
        self._keys = list(self._data.columns if hasattr(self._data, "columns") else self._data)
        self.positions = unique_positions([str(key) for key in self._keys])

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

    def without(self, names: Container[str]) -> Any:
        """A copy of the other columns, as a table of the user's kind."""
        keys = [key for key in self._keys if str(key) not in names]
        if isinstance(self._data, pd.DataFrame):
            return self._data.loc[:, self._data.columns.isin(keys)]
        if isinstance(self._data, Mapping):
            return {key: copy(self._data[key]) for key in keys}
        return self._data[:, keys].to_native()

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
            plain = [isinstance(t, np.dtype) and t.kind in "iuf" for t in self._data.dtypes]
            names = [name for name in names if plain[self.positions[name]]]
            block = self._data.iloc[:, [self.positions[name] for name in names]]
            yield from zip(names, np.array(block.to_numpy(float).T, order="C"), strict=True)


class MatrixColumns(Mapping[str, Column]):
    """The columns of a dense or sparse matrix, by name. A sparse one stays sparse."""

    def __init__(self, names: Sequence[str], transposed: Array | sparse.csr_array) -> None:
        self._positions = unique_positions(names)
        self.transposed = transposed
        self.beside: dict[str, Column] = {}  # can be looked up, but is not listed: the response

    @classmethod
    def of(cls, matrix: Any, names: Sequence[str] | None = None) -> "MatrixColumns":
        """Columns without names of their own take `names`, by default V1, V2, … as in R."""
        if sparse.issparse(matrix):
            transposed = sparse.csr_array(matrix.T, dtype=float, copy=True)
            transposed.sum_duplicates()
        elif is_array(matrix):
            if np.ndim(matrix) != 2:
                raise ValueError("A matrix of covariates must have two dimensions.")
            transposed = np.array(np.asarray(matrix, float).T, order="C")
        else:
            table = Table(matrix)
            names = list(table.positions)
            columns, _ = table.read(names)
            transposed = np.array([as_numbers(columns[name], name) for name in names])
        count = transposed.shape[0]
        if names is not None and len(names) != count:
            raise ValueError(f"The matrix has {count} columns, where {len(names)} are needed.")
        return cls(names or [f"V{j + 1}" for j in range(count)], transposed)

    def __getitem__(self, name: str) -> Column:
        if name in self.beside:
            return self.beside[name]
        position = self._positions[name]
        if isinstance(self.transposed, np.ndarray):
            return self.transposed[position]
        entries = slice(*self.transposed.indptr[position : position + 2])
        column = np.zeros(self.transposed.shape[1])
        column[self.transposed.indices[entries]] = self.transposed.data[entries]
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._positions or name in self.beside

    def __iter__(self) -> Iterator[str]:
        return iter(self._positions)

    def __len__(self) -> int:
        return len(self._positions)

    def take(self, rows: Array) -> "MatrixColumns":
        return MatrixColumns(list(self), self.transposed[:, rows])

    def not_finite(self) -> list[str]:
        """The columns that hold a missing or an infinite value."""
        with np.errstate(invalid="ignore"):
            sums = np.ravel(self.transposed.sum(axis=1))
        return [name for name, fine in zip(self, np.isfinite(sums), strict=True) if not fine]


def is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | list | tuple) or sparse.issparse(data)


def unique_positions(names: Sequence[str]) -> dict[str, int]:
    positions = {name: position for position, name in enumerate(names)}
    if len(positions) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Duplicate column names: {some(repeated)}. Rename or drop the copies.")
    return positions


def _from_narwhals(data: Any) -> Any:
    import narwhals

    unique_positions(getattr(data, "column_names", []))  # pyarrow allows duplicates
    table = narwhals.from_native(data, eager_only=True, pass_through=True)
    if not isinstance(table, narwhals.DataFrame):
        raise ValueError(
            "The data must be a data frame (pandas, polars or pyarrow) or a mapping of columns, "
            f"not {type(data).__name__}."
        )
    return table


def _to_pandas(column: Any) -> Any:
    """By way of numpy and lists, since polars' own conversion needs pyarrow."""
    import narwhals

    if column.implementation.is_pyarrow():
        return column.to_native().to_pandas()
    if column.dtype == narwhals.Enum:
        return pd.Categorical(column.to_list(), list(column.dtype.categories), ordered=True)
    if column.dtype == narwhals.Datetime and column.dtype.time_zone:
        utc = pd.DatetimeIndex(column.dt.convert_time_zone("UTC").to_numpy(), tz="UTC")
        return utc.tz_convert(column.dtype.time_zone)
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        return column.to_numpy()
    return pd.Series(column.to_list(), dtype=object)
