"""What an expression of a formula is in SQL, and how its levels are matched."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from gamboost.frame.columns import NUMBER, Column, Factor, Level, as_factor, label, tidy
from gamboost.frame.series import EXACT
from gamboost.sql.arithmetic import floor
from gamboost.sql.syntax import Engine, Sql, Untranslatable

BLANKS = " \t\n\r\xa0"


class Kind(Enum):
    NUMBER = auto()
    TRUTH = auto()
    TEXT = auto()
    NUMBERED = auto()  # a factor whose levels are numbers
    ROUNDED = auto()  # the same, of computed numbers that count as their first 15 digits

    @classmethod
    def of(cls, levels: Sequence[Level]) -> "Kind":
        if all(isinstance(level, bool) for level in levels):
            return cls.TRUTH
        are_numbers = all(isinstance(x, int | float) and abs(x) < EXACT for x in levels)
        return cls.NUMBERED if are_numbers else cls.TEXT


class Value(NamedTuple):
    """A value in each row."""

    sql: Sql
    kind: Kind = Kind.NUMBER
    coded: tuple[Sql, tuple[Level, ...]] | None = None  # its code and levels, if it has no others

    @property
    def is_factor(self) -> bool:
        return self.kind not in (Kind.NUMBER, Kind.TRUTH)

    def number(self) -> Sql:
        if self.kind is Kind.TEXT:
            raise Untranslatable("It needs numbers, but is given text.")
        return self.sql.engine.indicator(self.sql) if self.kind is Kind.TRUTH else self.sql

    def truth(self) -> Sql:
        return self.sql if self.kind is Kind.TRUTH else self.number().differs(0.0)

    def text(self) -> Sql:
        """The label, as `columns.label` writes it."""
        x, engine = self.sql, self.sql.engine
        if self.kind is Kind.TRUTH:
            return engine.case((x, label(True)), (~x, label(False)))
        if self.kind is Kind.TEXT:
            return x
        is_whole = x.equals(floor(x)) & (abs(x) < 2.0**63)
        return engine.case((is_whole, x.cast("BIGINT").cast("TEXT")), default=engine.printed(x))


class Columns(NamedTuple):
    """A row of a matrix in each row."""

    values: list[Sql]
    names: tuple[str, ...]

    @classmethod
    def numbered(cls, values: list[Sql]) -> "Columns":
        return cls(values, tuple(str(j + 1) for j in range(len(values))))


def as_value(engine: Engine, value: Any) -> Value:
    """A function's argument, which may be a constant, or a matrix of one column."""
    if isinstance(value, Value):
        return value
    if isinstance(value, Columns) and len(value.values) == 1:
        return Value(value.values[0])
    if isinstance(value, Columns) or np.size(value) != 1:
        raise Untranslatable("It needs one value for each row, but is given several.")
    single = np.ravel(value)[0].item()
    if isinstance(single, str | bool):
        return Value(engine.of(single), Kind.of([single]))
    return Value(engine.of(float(single)))


def chosen(engine: Engine, conditions: Sequence[Sql], levels: Sequence[Level]) -> Value:
    """The factor that has a level where its condition is the first to hold."""
    kind = Kind.of(levels)
    convert: Any = {Kind.TRUTH: bool, Kind.NUMBERED: float, Kind.TEXT: label}[kind]
    labels = engine.case(*zip(conditions, map(convert, levels), strict=True))
    codes = engine.case(*zip(conditions, range(len(levels)), strict=True))
    return Value(labels, kind, (codes, tuple(levels)))


class Spellings(NamedTuple):
    """What a `key` in SQL may hold, where its value is one of some levels.

    Those `keys` also form a `column`, so that the package's own rules can say which level each is.
    """

    key: Sql
    keys: list[Any]
    column: Column

    @classmethod
    def of(cls, value: Value, levels: Sequence[Level], trims: bool = True) -> "Spellings":
        if value.coded:
            code, own = value.coded
            return cls(code, list(range(len(own))), Factor(np.arange(len(own)), own))
        if value.kind is Kind.TRUTH:
            return cls(value.number(), [0.0, 1.0], Factor(np.arange(2), (False, True)))
        if value.kind is Kind.TEXT:
            return cls._of_text(value.sql, list(map(label, levels)), trims)
        texts = (label(level) for level in levels)
        wanted = [float(x) for x in levels if not isinstance(x, str)]
        wanted += [float(x) for x in texts if NUMBER.fullmatch(x.strip())]
        wanted = [x for x in dict.fromkeys(wanted) if not math.isnan(x)]
        fractions = np.array([x for x in wanted if abs(x) < 2**24 and x % 1])
        keys = list(dict.fromkeys([*wanted, *fractions.astype(np.float32).tolist()]))
        key = _rounded_to(value.sql, wanted) if value.kind is Kind.ROUNDED else value.sql
        column = np.array(keys, float)
        return cls(key, keys, Factor.of(column) if value.is_factor else column)

    @classmethod
    def _of_text(cls, text: Sql, labels: list[str], trims: bool) -> "Spellings":
        # Levels that differ only invisibly, as older files may have, must be met exactly.
        if trims and len(set(map(tidy, labels))) == len(set(labels)):
            forms = [*map(tidy, labels), *(x.strip(BLANKS) for x in labels)]
            labels = [*forms, *(unicodedata.normalize("NFD", x) for x in forms)]
            text = text.engine.trimmed(text, BLANKS)
        keys = list(dict.fromkeys(labels))
        return cls(text, keys, Factor(np.arange(len(keys)), tuple(keys)))

    def among(self, mask: Iterable[object]) -> Sql:
        """Whether the key is one of those in a mask. NULL where it is NULL."""
        keys = [key for key, is_wanted in zip(self.keys, mask, strict=True) if is_wanted]
        return self.key.engine.among(self.key, keys) if keys else self.key.differs(self.key)


def _rounded_to(x: Sql, levels: list[float]) -> Sql:
    """x, but a level where their first 15 digits are the same. Whole numbers stay as they are."""
    near = [
        (abs(x - level) <= 5 * 10.0 ** (math.floor(math.log10(abs(level))) - 15), level)
        for level in levels
        if 0 < abs(level) < math.inf
    ]
    return x.engine.case((x.equals(floor(x)), x), *near, default=x)


class Levels:
    """A value among the levels of training."""

    def __init__(self, value: Value, levels: Sequence[Level]) -> None:
        spellings = Spellings.of(value, levels)
        self._spellings = spellings._replace(key=spellings.key.written())
        self._codes = as_factor(spellings.column, "").codes_in(levels)
        self.count = len(levels)

    def among(self, mask: Any) -> Sql:
        """Whether the value is one of the levels in a mask."""
        return self._spellings.among(np.append(mask, False)[self._codes])

    def is_known(self) -> Sql:
        return self.among(np.ones(self.count, bool))

    def position(self, mask: Any = None) -> Sql:
        """The level's position from 0 among those in a mask, by default all. Otherwise NULL."""
        mask = np.append(np.ones(self.count, bool) if mask is None else mask, False)
        places = (mask.cumsum() - 1)[self._codes].tolist()
        key, keys, _ = self._spellings
        codes = {x: j for x, j, kept in zip(keys, places, mask[self._codes], strict=True) if kept}
        engine = key.engine
        return engine.code(key, codes) if codes else engine.of(math.nan).cast("INTEGER")
