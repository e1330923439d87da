"""The three kinds of column: numbers, factors and matrices, and how pandas' types become them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timezone
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from scipy import sparse

from gamboost.errors import some
from gamboost.linalg.native import Array

Level: TypeAlias = str | int | float | bool
DATE = re.compile(r"\d{4}-\d\d?-\d")
_DAY = np.timedelta64(1, "D")
_TRUTH = [("TRUE", "True", "true", "1"), ("FALSE", "False", "false", "0")]
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}


def label(level: object) -> str:
    """The text by which a level is matched, so that 1, 1.0 and "1" are one level."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 for a missing value."""

    codes: Array
    levels: tuple[Level, ...]
    ordered: bool = False

    @classmethod
    def of(cls, values: Array | pd.Series) -> "Factor":
        """Numbers sort by value, and text by code point."""
        codes, levels = pd.factorize(values, sort=True)
        return cls(codes, _plain(levels.tolist()))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered)

    @cached_property
    def labels(self) -> list[str]:
        return [label(level) for level in self.levels]

    @property
    def is_logical(self) -> bool:
        return all(isinstance(level, bool) for level in self.levels)

    def observed(self) -> "Factor":
        """Without the levels that no row has."""
        present = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        levels = tuple(level for level, kept in zip(self.levels, present, strict=True) if kept)
        return Factor(np.append(present.cumsum() - 1, -1)[self.codes], levels, self.ordered)

    def example(self) -> str:
        """A label to show in a message: if possible, one that does not read as a number."""
        labels = pd.Series(self.observed().labels, dtype=object)
        unreadable = labels[pd.to_numeric(labels, errors="coerce").isna()]
        return str((unreadable if len(unreadable) else labels).iloc[0])

    def codes_in(self, levels: Sequence[Level]) -> Array:
        """The codes among other levels, matched by label: -1 where there is no match."""
        if levels == self.levels and self.is_logical == all(isinstance(x, bool) for x in levels):
            return self.codes
        position = {label(level): code for code, level in enumerate(levels)}
        if self.is_logical or isinstance(next(iter(levels), None), bool):
            for spellings in _TRUTH:
                for code in [position[text] for text in spellings if text in position]:
                    position = dict.fromkeys(spellings, code) | position
        return np.array([position.get(text, -1) for text in self.labels] + [-1])[self.codes]

    def to_pandas(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, list(self.levels), self.ordered)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Several numeric columns under one name, as from `cbind` or `poly`."""

    values: Array
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Array) -> "Matrix":
        """With the columns' names "1", "2", …, as in R."""
        return cls(values, tuple(str(j + 1) for j in range(values.shape[1])))

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Array | slice) -> "Matrix":
        return Matrix(self.values[rows], self.names)


Column: TypeAlias = Array | Factor | Matrix
Value: TypeAlias = Column | ArrayLike  # what a function in a formula is given


@dataclass(frozen=True)
class Clock:
    """Marks a column of dates or durations, which count in days (dates from 1970, in UTC)."""

    is_date: bool
    zone: str | None = None

    def to_pandas(self, days: Array) -> pd.Index:
        spans = np.round(days * 86_400e6).astype("m8[us]")
        if not self.is_date:
            return pd.TimedeltaIndex(spans)
        dates = pd.DatetimeIndex(np.datetime64(0, "us") + spans)
        return dates if self.zone is None else dates.tz_localize("UTC").tz_convert(self.zone)


def is_missing(column: Column) -> Array:
    if isinstance(column, Factor):
        return column.codes < 0
    return np.isnan(column.values.sum(axis=1) if isinstance(column, Matrix) else column)


def as_numbers(column: Column, name: str) -> Array:
    """True counts as 1. Anything else that is not a number is an error."""
    if isinstance(column, Matrix):
        if len(column.names) == 1:
            return column.values[:, 0]
        raise ValueError(f"{name!r} has {len(column.names)} columns, where one is needed.")
    if not isinstance(column, Factor):
        return column
    if column.is_logical or not (column.codes >= 0).any():
        return np.array([*(level is True for level in column.levels), np.nan])[column.codes]
    raise ValueError(
        f"{name!r} must be numeric, but holds text or categories, such as {column.example()!r}. "
        "Convert it to numbers, or use a term for factors, such as bols()."
    )


def numbers(value: object) -> Array:
    """A function's argument, which may also be a single number."""
    if isinstance(value, Factor | Matrix):
        return as_numbers(value, "its argument")
    if value is None or np.asarray(value).dtype.kind not in "biuf":
        is_date = isinstance(value, str) and DATE.match(value)
        hint = f' Write as.Date("{value}").' if is_date else ""
        raise ValueError(f"It needs numbers, not {value!r}.{hint}")
    return np.asarray(value, float)[()]


def as_factor(column: Column, name: str) -> Factor:
    return column if isinstance(column, Factor) else Factor.of(as_numbers(column, name))


def read_column(values: Any, name: str) -> tuple[Column, Clock | None]:
    """A copy of the user's values, so that later edits do not reach a model."""
    dtype = getattr(values, "dtype", None)
    if sparse.issparse(values):
        values = values.toarray()
    elif type(values) in (pd.Series, np.ndarray) and dtype == np.float64 and values.ndim == 1:
        return np.array(values), None  # the usual case, without pandas' overhead
    if np.ndim(values) == 2:
        table = pd.DataFrame(values)
        headers = table.columns if isinstance(values, pd.DataFrame) else table.columns + 1
        parts = [as_numbers(read_column(part, name)[0], name) for _, part in table.items()]
        return Matrix(np.column_stack(parts), tuple(map(str, headers))), None
    if np.ndim(values) != 1:
        raise ValueError(f"{name!r} must be a column, with a value for each row.")
    series = _ordinary(pd.Series(values))
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = _plain(series.cat.categories.tolist())
        if len(set(map(label, levels))) < len(levels):
            raise ValueError(f"{name!r} has categories that read alike: {some(levels)}.")
        return Factor(series.cat.codes.to_numpy(np.int64), levels, bool(series.cat.ordered)), None
    if series.dtype.kind == "M":
        zone = series.dt.tz  # only plots use it, and show UTC for one without a standard name
        known = getattr(zone, "key", None) or getattr(zone, "zone", None)
        fixed = isinstance(zone, timezone) and str(
            timezone(zone.utcoffset(None))
        )  # without its name
        dates = (series.dt.tz_convert(None) if zone else series).to_numpy()
        clock = Clock(True, zone and (known or fixed or "UTC"))
        return (dates - np.datetime64(0, "s")) / _DAY, clock
    if series.dtype.kind == "m":
        return series.to_numpy() / _DAY, Clock(False)
    if series.dtype.kind == "c":
        raise ValueError(f"{name!r} holds complex numbers, which cannot be modelled.")
    if series.dtype.kind in "iuf":
        values = series.to_numpy(float, copy=True, na_value=np.nan)
        large = series.dtype.kind != "f" and (np.abs(values) >= 2**53).any()
        if large and pd.Series(values).nunique() < series.nunique():
            raise ValueError(
                f"{name!r} holds integers that are too long to tell apart as numbers. "
                "If they are identifiers, convert them to text."
            )
        return values, None
    return Factor.of(series), None


def _ordinary(series: pd.Series) -> pd.Series:
    """Arrow-backed, sparse and object columns, in the plain type of what they hold."""
    if isinstance(series.dtype, pd.ArrowDtype):
        series = series.array.__arrow_array__().to_pandas()
    elif isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    if series.dtype != object:
        return series
    known = series.notna()
    content = types.infer_dtype(series[known])
    if content in _NUMBERS:
        return series.where(known, np.nan).astype(float)
    if content in ("date", "datetime", "datetime64"):
        return pd.to_datetime(series)
    if content in ("timedelta", "timedelta64"):
        return pd.to_timedelta(series)
    if content in ("string", "boolean"):
        return series
    return series.map(label, na_action="ignore").astype(object)


def _plain(levels: Iterable[object]) -> tuple[Level, ...]:
    """Levels that JSON can hold. Others, such as intervals, go by their text."""
    plain = (level.item() if isinstance(level, np.generic) else level for level in levels)
    return tuple(x if isinstance(x, str | int | float) else str(x) for x in plain)
