"""The three kinds of column: numbers, factors and matrices, and how pandas' types become them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timezone, tzinfo
from decimal import Decimal
from functools import cached_property
from numbers import Real
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from pandas.api import types
from scipy import sparse

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.series import EXACT, ordinary, unwrapped

Level: TypeAlias = str | int | float | bool
DATE = re.compile(r"\d{4}-\d\d?-\d")
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_DAY = np.timedelta64(1, "D")
_TRUTH = [("TRUE", "True", "true", "1"), ("FALSE", "False", "false", "0")]
_NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal"}
FEW = 100  # values, up to which Python finds the distinct ones sooner than pandas
_PLAIN_NUMBERS = {float, int, np.float64, np.float32, np.int64, np.int32}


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


class _Codes(dict[str, int]):
    """Codes by label. Another label goes by its tidy form, and failing that gets −1."""

    @cached_property
    def _tidied(self) -> dict[str, int]:
        return {tidy(text): code for text, code in self.items()}

    def __missing__(self, text: str) -> int:
        return self._tidied.get(tidy(text), -1)


class Levels(tuple[Level, ...]):
    """Levels that keep their index, for matching against them again and again."""

    def __reduce__(self) -> tuple[type["Levels"], tuple[tuple[Level, ...]]]:
        return Levels, (tuple(self),)

    @cached_property
    def by_label(self) -> _Codes:
        return _Codes({label(level): code for code, level in enumerate(self)})

    @cached_property
    def by_value(self) -> dict[tuple[type, object], int]:
        """For values that need no matching. They go with their type, since True == 1."""
        found: dict[tuple[type, object], int] = {}
        for code, level in enumerate(self):
            if isinstance(level, str | bool):
                found[type(level), level] = code
            elif abs(level) < EXACT and level == int(level):
                found[int, level] = found[float, level] = code
        return found

    @cached_property
    def by_truth(self) -> _Codes:
        """With all spellings of true and of false."""
        position = dict(self.by_label)
        for spellings in _TRUTH:
            for code in [position[text] for text in spellings if text in position]:
                position = dict.fromkeys(spellings, code) | position
        return _Codes(position)


@dataclass(frozen=True, eq=False)
class Factor:
    """Codes into `levels`, with -1 for a missing value."""

    codes: Array
    levels: tuple[Level, ...]
    ordered: bool = False

    @classmethod
    def of(cls, values: Array | pd.Series) -> "Factor":
        """The factor of the distinct values. Numbers sort by value, and text by code point."""
        if isinstance(values, np.ndarray) and len(values) <= FEW and values.dtype.kind in "bf":
            cells = values.tolist()
            if values.dtype == bool or all(x.is_integer() for x in cells):
                return cls.of_cells(cells)
        typed = float32_decimals(np.asarray(values)) if values.dtype == np.float64 else values
        codes, levels = pd.factorize(typed, sort=True)
        return cls(codes, _plain(levels.tolist()))

    @classmethod
    def of_cells(cls, cells: list[Any]) -> "Factor":
        """As `of`, for Python's own values of one type, of which none is missing."""
        levels = sorted(set(cells))
        codes = dict(zip(levels, range(len(levels)), strict=True))
        return cls(np.fromiter(map(codes.__getitem__, cells), np.int64, len(cells)), tuple(levels))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array | slice) -> "Factor":
        return Factor(self.codes[rows], self.levels, self.ordered)

    @cached_property
    def labels(self) -> list[str]:
        return [level if type(level) is str else label(level) for level in self.levels]

    @property
    def is_logical(self) -> bool:
        return _are_logical(self.levels)

    def counts(self) -> Array:
        """How many rows each level has."""
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def tidy_levels(self) -> tuple[Level, ...]:
        levels: Any = self.levels
        if set(map(type, levels)) == {str} and "".join(levels).isascii():
            return tuple(map(str.strip, levels))  # all that `tidy` would do, and much sooner
        return tuple(tidy(level) if isinstance(level, str) else level for level in self.levels)

    def observed(self) -> "Factor":
        """The factor without the levels that no row has."""
        present = self.counts() > 0
        levels = tuple(level for level, kept in zip(self.levels, present, strict=True) if kept)
        return Factor(np.append(present.cumsum() - 1, -1)[self.codes], levels, self.ordered)

    def merged(self) -> "Factor":
        """The factor with one level for labels that are equal when tidy: the tidy one, if any."""
        if len(self.levels) < 2:
            return self
        keys = self.tidy_levels()
        if len(kept := dict(zip(keys, self.levels, strict=True))) == len(keys):
            return self
        kept |= {key: key for key, level in zip(keys, self.levels, strict=True) if key == level}
        places = {level: code for code, level in enumerate(self.levels)}
        codes = np.array([*(places[kept[key]] for key in keys), -1])[self.codes]
        return Factor(codes, self.levels, self.ordered).observed()

    def codes_in(self, levels: Sequence[Level]) -> Array:
        """The codes among other levels, matched by label: -1 where there is no match."""
        is_logical = self.is_logical
        if levels == self.levels and is_logical == _are_logical(levels):
            return self.codes
        known = levels if isinstance(levels, Levels) else Levels(levels)
        is_truth = is_logical or (known and isinstance(known[0], bool))
        position = known.by_truth if is_truth else known.by_label
        return np.array([*map(position.__getitem__, self.labels), -1]).take(self.codes)

    def to_pandas(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self.codes, list(self.levels), self.ordered)


def _are_logical(levels: Sequence[Level]) -> bool:
    return not len(levels) or (type(levels[0]) is bool and set(map(type, levels)) == {bool})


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


def is_surely_finite(column: Column) -> bool:
    """A quick test that no value is missing or infinite. It may fail huge numbers and matrices."""
    if isinstance(column, np.ndarray):
        return math.isfinite(np.vdot(column, column))
    return isinstance(column, Factor) and not np.count_nonzero(column.codes < 0)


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
    if type(value) is float:
        return cast(Array, np.float64(value))
    if type(value) is np.ndarray and value.dtype == float:
        return value[()]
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
    if (usual := usual_column(values, name)) is not None:
        return usual, None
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
        return _categorical(series.array, name), None
    if series.dtype.kind == "M":
        zone = series.dt.tz
        dates = (series.dt.tz_convert(None) if zone else series).to_numpy()
        return (dates - np.datetime64(0, "s")) / _DAY, Clock(True, zone and _zone_name(zone))
    if series.dtype.kind == "m":
        return series.to_numpy() / _DAY, Clock(False)
    if series.dtype.kind == "c":
        raise ValueError(f"{name!r} holds complex numbers, which cannot be modelled.")
    return _floats(series, name) if series.dtype.kind in "iuf" else Factor.of(series), None


def usual_column(values: Any, name: str) -> Column | None:
    """Plain numbers, text or categories, without the cost of pandas' objects. Else None."""
    if type(values) is list:
        return _of_cells(values)
    values = unwrapped(values) if type(values) is pd.Series else values
    if type(values) is np.ndarray and values.ndim == 1:
        if (kind := values.dtype.kind) == "f":
            return np.array(values, float)
        if kind in "iu":
            return _if_exact(values.astype(float))
        if kind == "b":
            return Factor.of(values)
        return _of_cells(values.tolist()) if kind in "OU" and len(values) <= FEW else None
    if type(values) is pd.Categorical:
        return _categorical(values, name)
    if isinstance(getattr(values, "dtype", None), pd.StringDtype) and len(values) <= FEW:
        column = _of_cells(values.tolist())
        return column if isinstance(column, Factor) else None  # also if all are missing
    return None


def _of_cells(cells: list[Any]) -> Column | None:
    kinds = set(map(type, cells))
    if kinds == {str} or kinds == {bool}:
        return Factor.of_cells(cells)
    if kinds == {float}:
        return np.array(cells)
    return _if_exact(np.array(cells, float)) if kinds and kinds <= _PLAIN_NUMBERS else None


def _if_exact(values: Array) -> Array | None:
    """None if integers among the values may have merged."""
    is_exact = np.vdot(values, values) < EXACT**2 or not (np.abs(values) >= EXACT).any()
    return values if is_exact else None


def _categorical(values: Any, name: str) -> Factor:
    levels = tuple(values.categories.tolist())
    if set(map(type, levels)) != {str}:
        levels = _plain(levels)
        if len(set(map(label, levels))) < len(levels):
            raise ValueError(f"{name!r} has categories that read alike: {some(levels)}.")
    return Factor(values.codes.astype(np.int64), levels, bool(values.ordered))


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
