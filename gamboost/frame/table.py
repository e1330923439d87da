"""The user's table, whichever library made it."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence, Sized
from itertools import compress
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import Clock, Column, read_merged
from gamboost.frame.lazy import collected, is_lazy, is_of
from gamboost.frame.lazy_columns import LazyColumns
from gamboost.frame.series import (
    EXACT,
    PolarsColumns,
    columns_of,
    deep_copy,
    is_polars_numbers,
    length,
    ordinary,
    unwrapped,
)


class _Columnar(Protocol):
    @property
    def columns(self) -> object: ...


Data: TypeAlias = pd.DataFrame | _Columnar | Mapping[str, object]
# What pandas, polars and Arrow call a column that has no header, and Arrow an unnamed index.
_NO_HEADER = re.compile(r"|Unnamed: \d+|_duplicated_\d+|__UNNAMED__\d+|__index_level_\d+__")
# pandas has no public way to a column's array but through a Series, which serves if this goes.
_STORED: Any = getattr(pd.DataFrame, "_get_column_array", None)


class Table:
    """Named columns, from a pandas, polars or pyarrow table, a lazy table, or a mapping.

    Nothing is asked of a column until it is read.
    """

    def __init__(self, data: object) -> None:
        data = LazyColumns(data) if is_lazy(data) else data
        self._data: pd.DataFrame | Mapping[str, object] | LazyColumns
        self._stored_index: list[object] = []
        if isinstance(data, pd.DataFrame):
            self._data, self._keys = data, data.columns.tolist()
        elif isinstance(data, LazyColumns):
            self._data, self._keys = data, data.names
        elif is_of(data, "polars", "DataFrame"):
            self._data = PolarsColumns(data)
            self._keys = list(self._data)
        elif isinstance(data, Mapping):
            self._data, self._keys = data, list(data)
            _require_one_order(data)
        else:
            pairs = columns_of(data)
            self._data, self._keys = dict(pairs), [name for name, _ in pairs]
            metadata = getattr(getattr(data, "schema", None), "pandas_metadata", None)
            self._stored_index = (metadata or {}).get("index_columns", [])
        names = self._keys if set(map(type, self._keys)) == {str} else list(map(str, self._keys))
        self.positions = dict(zip(names, range(len(names)), strict=True))
        self._repeated = _repeated(names, self.positions)
        self._is_stored = _STORED is not None and isinstance(data, pd.DataFrame)
        self._converted: dict[str, Any] = {}
        self.asked: dict[str, None] = {}  # the names of the columns that were read one by one

    def __contains__(self, name: object) -> bool:
        return name in self.positions

    def __getitem__(self, name: str) -> Any:
        """The column as pandas or NumPy holds it."""
        if name not in self._converted:
            self._converted[name] = ordinary(self.as_given(name))
            self.asked[name] = None
        return self._converted[name]

    def unlabelled(self, name: str) -> Any:
        """The column, perhaps without its row labels: a Series costs more than a term's effect."""
        if self._is_stored and name not in self._repeated:
            values = _STORED(self._data, self.positions[name])
            if _means_the_same(values):
                self.asked[name] = None
                return values
        return self[name]

    def peek(self, names: Sequence[str]) -> list[Any]:
        """Some short columns, as lists or arrays where they are such. It raises no errors."""
        if self._repeated or self.is_lazy:
            return [None] * len(names)
        places = map(self.positions.get, names)
        if self._is_stored:
            return [None if j is None else _STORED(self._data, j) for j in places]
        columns = [None if j is None else self._data[self._keys[j]] for j in places]
        return [x if type(x) is list else unwrapped(x) for x in columns]

    @property
    def is_lazy(self) -> bool:
        return isinstance(self._data, LazyColumns)

    @property
    def is_frame(self) -> bool:
        """Whether it is pandas', and so has an index of its own."""
        return isinstance(self._data, pd.DataFrame)

    def collect(self, names: Iterable[str]) -> None:
        """Have a lazy table compute those of some columns that it has, all in one run."""
        if isinstance(self._data, LazyColumns):
            self._data.collect(names)

    def as_given(self, name: str) -> Any:
        if name in self._repeated:
            raise _duplicates([name])
        return self._data[self._keys[self.positions[name]]]

    def has_categories(self, name: str) -> bool:
        """Whether the user has declared the column's levels."""
        return name in self and isinstance(getattr(self[name], "dtype", None), pd.CategoricalDtype)

    def artefacts(self) -> set[str]:
        """The columns that only saving has added: row labels, and empty ones without a header."""

        def is_added(name: str) -> bool:
            if name.startswith("__index") or name in self._repeated:
                return True
            if np.ndim(column := self._in_any_order(name)) != 1:
                return False
            values = pd.Series(column)
            could_label = not self.positions[name] and values.dtype.kind != "f" and values.is_unique
            return bool(could_label or values.isna().all())

        stored = (name for name in self._stored_index if isinstance(name, str) and name in self)
        return {*stored, *filter(is_added, filter(_NO_HEADER.fullmatch, self.positions))}

    def _in_any_order(self, name: str) -> Any:
        """A column that will be paired with no other, so that a lazy table need not keep it."""
        if isinstance(self._data, LazyColumns):
            return Table(collected(self._data.table, [name]))[name]
        return self[name]

    def index(self, size: int | None = None) -> pd.Index:
        """The row labels. In a mapping, those of the first Series of the given size."""
        if isinstance(self._data, pd.DataFrame):
            return _own(self._data.index)
        if isinstance(self._data, PolarsColumns):
            return pd.RangeIndex(len(self._data.table) if size is None else size)
        columns = self._data.values()
        if size is None:
            size = next((n for n in map(length, columns) if n is not None), 0)
        labelled = (x.index for x in columns if isinstance(x, pd.Series) and len(x) == size)
        return pd.RangeIndex(size) if (index := next(labelled, None)) is None else _own(index)

    def without(self, names: Container[str]) -> Data | LazyColumns:
        """A copy of the other columns. It shares no memory with arrays that the user may edit.

        Those of a lazy table stay where they are.
        """
        if isinstance(self._data, LazyColumns):
            return self._data
        keys = [k for k in self._keys if str(k) not in names and str(k) not in self._repeated]
        if isinstance(self._data, pd.DataFrame):
            return deep_copy(self._data.loc[:, self._data.columns.isin(keys)])
        columns = ((key, x) for key in keys if length(x := self._data[key]) is not None)
        return {key: deep_copy(ordinary(x) if is_polars_numbers(x) else x) for key, x in columns}

    def read(self, names: Sequence[str]) -> tuple[dict[str, Column], dict[str, Clock]]:
        """Copies of some columns, and which of them count time."""
        if repeated := [name for name in self._repeated if name in names]:
            raise _duplicates(repeated)
        self.collect(names)
        columns: dict[str, Column] = dict(self._plain_numbers(names))
        clocks = {}
        for name in names:
            if name not in columns:
                columns[name], clock = read_merged(self.unlabelled(name), name)
                if clock is not None:
                    clocks[name] = clock
        return columns, clocks

    def _plain_numbers(self, names: Sequence[str]) -> Iterator[tuple[str, Array]]:
        """The numeric columns by name, if there are so many that one block is read faster."""
        if isinstance(self._data, pd.DataFrame) and len(names) > 100:
            types = self._data.dtypes.tolist()
            plain = [isinstance(t, np.dtype) and t.kind in "iuf" for t in types]
            names = [name for name in names if plain[self.positions[name]]]
            block = self._data.iloc[:, [self.positions[name] for name in names]]
            values = np.array(block.to_numpy(float).T, order="C")
            # Long integers are left to `read_column`, which sees if they have merged.
            are_long = np.zeros(len(names), bool)
            if any(t.kind != "f" for t in set(types) if isinstance(t, np.dtype)):
                are_long = np.maximum(values.max(1, initial=0), -values.min(1, initial=0)) >= EXACT
            yield from compress(zip(names, values, strict=True), ~are_long)


def _means_the_same(values: Any) -> bool:
    """Whether an array is read as its Series is. Of objects, pandas would guess a type anew."""
    if type(values) is np.ndarray:
        return values.dtype.kind in "fiub"
    return isinstance(values.dtype, pd.CategoricalDtype | pd.StringDtype)


def _own(index: pd.Index) -> pd.Index:
    """A copy that no edit of the user's reaches."""
    if type(index) is pd.RangeIndex:
        return pd.RangeIndex(index.start, index.stop, index.step, name=index.name)
    return index.copy(deep=True)


def unique_positions(names: Sequence[str]) -> dict[str, int]:
    positions = {name: position for position, name in enumerate(names)}
    if repeated := _repeated(names, positions):
        raise _duplicates(repeated)
    return positions


def _repeated(names: Sequence[str], distinct: Sized) -> list[str]:
    if len(distinct) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def _duplicates(names: Sequence[str]) -> ValueError:
    return ValueError(f"Duplicate column names: {some(names)}. Rename or drop the copies.")


def _require_one_order(columns: Mapping[str, object]) -> None:
    """A mapping's columns are paired by position, which their labels must not contradict."""
    first: dict[int, tuple[str, pd.Index]] = {}
    for key, column in columns.items():
        if isinstance(column, pd.Series):
            other, index = first.setdefault(len(column), (key, column.index))
            if not index.equals(column.index) and column.index.isin(index).all():
                raise ValueError(f"{key!r} and {other!r} have their rows in different orders.")
