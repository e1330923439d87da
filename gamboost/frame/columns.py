"""The three kinds of column: numbers, factors and matrices, and how pandas' types become them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timezone, tzinfo
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from scipy import sparse

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.series import EXACT, ordinary

Level: TypeAlias = str | int | float | bool
DATE = re.compile(r"\d{4}-\d\d?-\d")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DAY = np.timedelta64(1, "D")
_TRUTH = [("TRUE", "True", "true", "1"), ("FALSE", "False", "false", "0")]
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}


def label(level: object) -> str:
    """The text by which a level is matched, so that 1, 1.0 and "1" are one level."""
    if isinstance(level, bool | np.bool_):
        return str(level).upper()
    if isinstance(level, bytes):
        return level.decode(errors="backslashreplace")
    if not isinstance(level, float):
        return str(level)
    if level.is_integer():
        return str(int(level))
    return text if len(text := str(level)) < 12 else str(float(float32_decimals(np.array(level))))


@np.errstate(all="ignore")
def float32_decimals(values: Array) -> Array:
    """The decimals that numbers were before float32 held them: 0.1 for 0.10000000149011612.

    Other numbers stay as they are. The test goes by value, since a join or a row loses the type.
    """
    single = values.astype(np.float32)
    was_single = np.abs(single - values) <= 1e-14 * np.abs(values)  # files hold 15 digits
    if not (was_single := was_single & (values != np.rint(values))).any():
        return values
    scale = 10.0 ** np.clip(np.floor(-np.log10(np.spacing(np.abs(single)).astype(float))), 0, 22)
    decimal = np.rint(values * scale) / scale
    return np.where(was_single & (decimal.astype(np.float32) == single), decimal, values)


def tidy(text: str) -> str:
    """The text without invisible differences: outer blanks, and how an accent is encoded."""
    return unicodedata.normalize("NFC", text).strip()


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 for a missing value."""

    codes: Array
    levels: tuple[Level, ...]
    ordered: bool = False

    @classmethod
    def of(cls, values: Array | pd.Series) -> "Factor":
        """The factor of the distinct values. Numbers sort by value, and text by code point."""
        typed = float32_decimals(np.asarray(values)) if values.dtype == np.float64 else values
        codes, levels = pd.factorize(typed, sort=True)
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

    def counts(self) -> Array:
        """How many rows each level has."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def tidy_levels(self) -> tuple[Level, ...]:
        return tuple(tidy(level) if isinstance(level, str) else level for level in self.levels)

    def observed(self) -> "Factor":
        """The factor without the levels that no row has."""
        present = self.counts() > 0
        levels = tuple(level for level, kept in zip(self.levels, present, strict=True) if kept)
        return Factor(np.append(present.cumsum() - 1, -1)[self.codes], levels, self.ordered)

    def merged(self) -> "Factor":
        """The factor with one level for labels that are equal when tidy: the tidy one, if any."""
        keys = self.tidy_levels()
        if len(kept := dict(zip(keys, self.levels, strict=True))) == len(keys):
            return self
        kept |= {key: key for key, level in zip(keys, self.levels, strict=True) if key == level}
        places = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([*(places[kept[key]] for key in keys), -1])[self.codes]
        return Factor(codes, self.levels, self.ordered).observed()

    def codes_in(self, levels: Sequence[Level]) -> Array:
        """The codes among other levels, matched by label: -1 where there is no match."""
        if levels == self.levels and self.is_logical == all(isinstance(x, bool) for x in levels):
            return self.codes
        position = {label(level): code for code, level in enumerate(levels)}
        if self.is_logical or isinstance(next(iter(levels), None), bool):
            for spellings in _TRUTH:
                for code in [position[text] for text in spellings if text in position]:
                    position = dict.fromkeys(spellings, code) | position
        if not position.keys() >= set(self.labels):
            tidied = {tidy(text): code for text, code in position.items()}
            position = {text: tidied.get(tidy(text), -1) for text in self.labels} | position
        return np.array([*map(position.get, self.labels), -1])[self.codes]

    def to_pandas(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, list(self.levels), self.ordered)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Several numeric columns under one name, as from `cbind` or `poly`."""

    values: Array
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, values: Array) -> "Matrix":
        """A matrix whose columns are named "1", "2", …, as in R."""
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


def stored_values(column: Column) -> Array:
    """The array that holds a column: its numbers, or a factor's codes."""
    if isinstance(column, Factor):
        return column.codes
    return column.values if isinstance(column, Matrix) else column


def as_numbers(column: Column, name: str) -> Array:
    """A column as a vector of numbers. True counts as 1, and text is an error."""
    if isinstance(column, Matrix):
        if len(column.names) == 1:
            return column.values[:, 0]
        raise ValueError(f"{name!r} has {len(column.names)} columns, where one is needed.")
    if not isinstance(column, Factor):
        return column
    if column.is_logical or not (column.codes >= 0).any():
        return np.array([*(level is True for level in column.levels), np.nan])[column.codes]
    # The cell that made it text may lie in a row that has been dropped.
    labels = [*column.observed().labels, *column.labels]
    stray = next((text for text in labels if not NUMBER.fullmatch(text.strip())), None)
    found = f"text or categories, such as {stray!r}"
    if stray is None:
        found = "its numbers as text or categories"
    raise ValueError(
        f"{name!r} must be numeric, but holds {found}. "
        "Convert it to numbers, or use a term for factors, such as bols()."
    )


def numbers(value: object) -> Array:
    """A function's argument as numbers. It may also be a single one."""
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
    if type(values) in (pd.Series, np.ndarray) and values.dtype == np.float64 and values.ndim == 1:
        return np.array(values), None  # the usual case, without pandas' overhead
    values = values.toarray() if sparse.issparse(values) else ordinary(values)
    if isinstance(values, np.ndarray) and values.dtype.names:
        return _survival_times(values, name), None
    if np.ndim(values) == 2:
        return _matrix(values, name), None
    if np.ndim(values) != 1:
        raise ValueError(f"{name!r} must be a column, with a value for each row.")
    series = pd.Series(values)
    if series.dtype == object and isinstance(first_known(series), list | np.ndarray | dict):
        return _matrix(_stacked(series, name), name), None
    series = _plainly_typed(series, name)
    if isinstance(series.dtype, pd.CategoricalDtype):
        levels = _plain(series.cat.categories.tolist())
        if len(set(map(label, levels))) < len(levels):
            raise ValueError(f"{name!r} has categories that read alike: {some(levels)}.")
        return Factor(series.cat.codes.to_numpy(np.int64), levels, bool(series.cat.ordered)), None
    if series.dtype.kind == "M":
        zone = series.dt.tz
        dates = (series.dt.tz_convert(None) if zone else series).to_numpy()
        return (dates - np.datetime64(0, "s")) / _DAY, Clock(True, zone and _zone_name(zone))
    if series.dtype.kind == "m":
        return series.to_numpy() / _DAY, Clock(False)
    if series.dtype.kind == "c":
        raise ValueError(f"{name!r} holds complex numbers, which cannot be modelled.")
    return _floats(series, name) if series.dtype.kind in "iuf" else Factor.of(series), None


def read_merged(values: Any, name: str) -> tuple[Column, Clock | None]:
    """As `read_column`, with one level for labels that differ only invisibly."""
    column, clock = read_column(values, name)
    return column.merged() if isinstance(column, Factor) else column, clock


def read_numbers(values: Any, name: str) -> Array:
    return as_numbers(read_column(values, name)[0], name)


def _matrix(values: Any, name: str) -> Matrix:
    if type(values) is np.ndarray and values.dtype.kind == "f" and values.size:
        return Matrix.numbered(np.array(values, float))  # in one pass, and not column by column
    table = pd.DataFrame(values)
    headers = table.columns if isinstance(values, pd.DataFrame) else table.columns + 1
    parts = [read_numbers(part, name) for _, part in table.items()]
    return Matrix(np.column_stack(parts), tuple(map(str, headers)))


def _survival_times(records: Array, name: str) -> Matrix:
    """(time, event) from scikit-survival's response: a boolean field and a numeric one."""
    fields = {records.dtype[field].kind == "b": field for field in records.dtype.names or ()}
    if len(records.dtype.names or ()) != 2 or len(fields) != 2:
        raise ValueError(
            f"{name!r} has the fields {some(records.dtype.names or ())}. A structured array must "
            "have two: a boolean for the event, and a number for the time."
        )
    parts = {"time": ordinary(records[fields[False]]), "event": ordinary(records[fields[True]])}
    return _matrix(pd.DataFrame(parts), name)


def first_known(series: pd.Series) -> object:
    known = series.notna().to_numpy()
    return series.iloc[known.argmax()] if known.any() else None


def _stacked(series: pd.Series, name: str) -> Array:
    """A matrix from a list in each row. A missing list gives a row of NaN."""
    known = series.notna().to_numpy()
    cells = series[known].tolist()
    # As objects, long curves would take many times their memory.
    kind = float if all(np.asarray(x).dtype.kind == "f" for x in cells) else object
    rows = np.array(cells if len({np.shape(x) for x in cells}) == 1 else [], kind)
    if rows.ndim != 2 or not rows.size:
        raise ValueError(f"{name!r} holds records, or lists that are not all of one length.")
    values = np.full((len(series), rows.shape[1]), np.nan, kind)
    values[known] = rows
    return values


def _zone_name(zone: tzinfo) -> str:
    """The zone's name. One without a standard name is plotted in UTC, but is not "UTC"."""
    if isinstance(zone, timezone):
        return str(timezone(zone.utcoffset(None)))
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or "UTC+00:00"


def _floats(series: pd.Series, name: str) -> Array:
    values = series.to_numpy(float, copy=True, na_value=np.nan)
    may_round = series.dtype.kind != "f" and (np.abs(values) >= EXACT).any()
    if may_round and pd.Series(values).nunique() < series.nunique():
        raise too_long(name)
    return values


def too_long(name: str) -> ValueError:
    return ValueError(
        f"{name!r} holds integers that are too long to tell apart as numbers. "
        "If they are identifiers, read them as text."
    )


def _plainly_typed(series: pd.Series, name: str) -> pd.Series:
    """Sparse and object columns, in the plain type of what they hold."""
    if isinstance(series.dtype, pd.SparseDtype):
        series = series.sparse.to_dense()
    elif isinstance(series.dtype, pd.PeriodDtype):
        series = series.dt.to_timestamp()
    elif series.dtype.kind == "S":
        series = series.astype(object)
    if series.dtype != object:
        return series
    known = series.notna()
    content = types.infer_dtype(series[known])
    if content in ("string", "boolean"):
        return series
    if content in ("date", "datetime", "datetime64"):
        zones = {getattr(time, "tzinfo", None) for time in series[known]}
        if None in zones and len(zones) > 1:
            raise ValueError(f"{name!r} mixes times that have a zone with times that have none.")
        return pd.to_datetime(series, utc=len(zones) > 1)
    if content in ("timedelta", "timedelta64"):
        return pd.to_timedelta(series)
    if content in _NUMBERS or (known.any() and all(map(_is_number, series[known]))):
        return pd.Series(_floats(series.where(known, np.nan), name))
    return series.map(label, na_action="ignore").astype(object)


def _is_number(value: object) -> bool:
    return isinstance(value, Real | Decimal) and not isinstance(value, bool)


def _plain(levels: Iterable[object]) -> tuple[Level, ...]:
    """Levels that JSON can hold. Others, such as intervals, go by their text."""
    plain = (level.item() if isinstance(level, np.generic) else level for level in levels)
    return tuple(x if isinstance(x, str | int | float) else label(x) for x in plain)
