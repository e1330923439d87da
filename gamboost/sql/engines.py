"""All in which DuckDB, PostgreSQL and SQLite differ."""

import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sqlglot import exp

from gamboost.arrays import Array
from gamboost.frame.columns import NUMBER
from gamboost.sql.syntax import Engine, Sql, Untranslatable

_EXP_RANGE = -745.0, math.log(sys.float_info.max)  # beyond which it is 0 or infinite
_JULIAN_1970 = 2440587.5
_MOST_BRANCHES = 64


class _WithArrays(Engine):
    """An engine that has arrays, times, and a NaN that equals itself."""

    brackets: str  # around an array that is written as text
    position_in: str  # the function that finds a value in an array

    def is_missing(self, number: Sql) -> Sql:
        return number.call("NULLIF", self.of("NaN").cast(self.double)).is_null()

    def entry(self, table: Array, position: Sql) -> Sql:
        return self._at(self._doubles(table), position + 1)

    def code(self, key: Sql, codes: Mapping[Any, int]) -> Sql:
        position = self._array(list(codes)).call(self.position_in, key) - 1
        if list(codes.values()) != list(range(len(codes))):
            position = self.entry(np.array(list(codes.values()), float), position).cast("INTEGER")
        return replace(position, may_be_null=True)

    def element(self, name: str, position: int) -> Sql:
        return self._at(self.column(name), self.of(position + 1))

    def date(self, text: Sql) -> Sql:
        return text.cast("DATE")

    def _array(self, values: Sequence[Any]) -> Sql:
        return Sql(self, exp.Array(expressions=[self.of(x).node for x in values]))

    def _doubles(self, values: Array) -> Sql:
        """As one text, which is read much sooner than a literal for each number."""
        text = ",".join(map(repr, values.tolist())).join(self.brackets)
        return self.of(text).cast(f"{self.double}[]")

    def _at(self, array: Sql, position: Sql) -> Sql:
        """The entry at a position from 1."""
        # As text, they escape sqlglot's attempts to infer types and to shift the position.
        whole, index = exp.Paren(this=array.written().node), position.written().node
        return self.made(exp.Bracket(this=whole, expressions=[index], offset=1), [position])


class DuckDB(_WithArrays):
    dialect, double = "duckdb", "DOUBLE"
    brackets, position_in = "[]", "LIST_POSITION"

    def number(self, value: float) -> Sql:
        if math.isinf(value):
            return self.of(repr(value)).cast(self.double)
        text = repr(value)
        return self.numeral(text if "e" in text else f"{text}e0")  # or else it is a DECIMAL

    def truth(self, column: Sql) -> Sql:
        return column.cast(self.double).call("NULLIF", self.of("NaN").cast(self.double)).differs(0)

    def among(self, key: Sql, values: Sequence[float | str]) -> Sql:
        """Without IN, each of which would become a join."""
        return self._array(values).call("LIST_CONTAINS", key)

    def count_up_to(self, x: Sql, breaks: Array) -> Sql:
        """Of many breaks, a search finds the group, and a list is counted within that.

        A branch for each break would run sooner, but take DuckDB seconds to plan.
        """
        if len(breaks) <= _MOST_BRANCHES:
            return super().count_up_to(x, breaks)
        size = math.isqrt(len(breaks))
        group = super().count_up_to(x, breaks[size::size]).written()
        groups = [breaks[start : start + size].tolist() for start in range(0, len(breaks), size)]
        own = self._at(self.of(repr(groups)).cast(f"{self.double}[][]"), group + 1)
        end = Sql(self, exp.column("gamboost_break"))
        return group * size + self._each(end, end, own, end <= x).call("LEN")

    def _each(self, result: Sql, name: Sql, array: Sql, condition: Sql | None = None) -> Sql:
        """A list comprehension, whose syntax, unlike that of a lambda, all versions share."""
        parts = {"this": result.node, "expression": name.node, "iterator": array.node}
        each = exp.Comprehension(**parts, condition=None if condition is None else condition.node)
        return Sql(self, exp.Array(expressions=[each]))

    def bound(self, values: Sequence[Sql], body: Callable[..., Sql]) -> Sql:
        """By a list comprehension, since a subquery would change the order of the rows."""
        row = Sql(self, exp.column("gamboost_values"))
        result = body(
            *(self.made(self._at(row, self.of(j)).node, [x]) for j, x in enumerate(values, 1))
        )
        first = self._at(self._each(result, row, self._array([self._array(values)])), self.of(1))
        return self.made(first.node, [result])

    def remainder(self, x: Sql, y: Sql) -> Sql:
        return x.call("MOD", y)

    def microseconds(self, time: Sql, is_date: bool) -> Sql:
        return time.call("EPOCH_US").cast(self.double)

    def parsed(self, text: Sql) -> Sql:
        return Sql(
            self, exp.TryCast(this=text.node, to=exp.DataType.build("DOUBLE")), may_be_null=True
        )


class PostgreSQL(_WithArrays):
    dialect, double = "postgres", "DOUBLE PRECISION"
    brackets, position_in = "{}", "ARRAY_POSITION"
    ignores_case, trim = False, "BTRIM"

    def number(self, value: float) -> Sql:
        return self.of(repr(value)).cast(self.double)  # a bare literal is a NUMERIC

    def count_up_to(self, x: Sql, breaks: Array) -> Sql:
        return x.call("WIDTH_BUCKET", self._doubles(breaks))

    def exp(self, x: Sql) -> Sql:
        """An overflow or an underflow is an error, but the function of ±∞ is not."""
        low, high = _EXP_RANGE
        safe = x.call("GREATEST", low).call("NULLIF", low).otherwise(-math.inf)
        safe = safe.call("LEAST", high).call("NULLIF", high).otherwise(math.inf)
        return self.unless_null(safe.call("EXP"), x)

    def printed(self, x: Sql) -> Sql:
        return x.cast("NUMERIC").cast(self.double).cast("TEXT")

    def remainder(self, x: Sql, y: Sql) -> Sql:
        """Doubles have no MOD. The halves of y's digits have exact multiples (Dekker 1971)."""
        scaled = y * (2.0**27 + 1)
        upper = scaled - (scaled - y)
        times = (x / y).call("TRUNC")
        return x - times * upper - times * (y - upper)

    def microseconds(self, time: Sql, is_date: bool) -> Sql:
        seconds = self.made(exp.Extract(this=exp.Var(this="EPOCH"), expression=time.node), [time])
        return (seconds * 1_000_000).cast(self.double)

    def parsed(self, text: Sql) -> Sql:
        pattern = self.of(rf"^\s*{NUMBER.pattern}\s*$")
        matches = Sql(self, exp.RegexpLike(this=text.cast("TEXT").node, expression=pattern.node))
        return self.case((matches, text.cast("TEXT").cast(self.double)))


class SQLite(Engine):
    dialect, double = "sqlite", "REAL"
    extremes, character = ("MIN", "MAX"), "CHAR"

    def number(self, value: float) -> Sql:
        return self.numeral(_all_digits(value))

    def column(self, name: str) -> Sql:
        """In backticks, as MySQL has them. In double quotes, an absent column would be a text."""
        return Sql(self, exp.Var(this=super().column(name).node.sql("mysql")))

    def is_missing(self, number: Sql) -> Sql:
        return number.is_null()

    def below(self, x: Sql, end: float) -> Sql:
        """SQLite compares each constant operand with all before it, which takes quadratic time.

        This operand is no constant to it, though it never evaluates the second argument.
        """
        return x < self.of(end).call("IFNULL", x)

    def entry(self, table: Array, position: Sql) -> Sql:
        """From a text of equally wide numbers. In a BLOB, a position is found at once."""
        texts = list(map(_all_digits, table.tolist()))
        width = max(map(len, texts)) + 1
        numbers = self.of("".join(text.ljust(width) for text in texts)).cast("BLOB")
        return numbers.call("SUBSTR", position * width + 1, width).cast(self.double)

    def code(self, key: Sql, codes: Mapping[Any, int]) -> Sql:
        ifs = [exp.If(this=self.of(x).node, true=self.of(code).node) for x, code in codes.items()]
        return Sql(self, exp.Case(this=key.node, ifs=ifs), may_be_null=True)

    def element(self, name: str, position: int) -> Sql:
        raise Untranslatable(f"{name!r} is a matrix without names, and SQLite has no arrays.")

    def remainder(self, x: Sql, y: Sql) -> Sql:
        return x.call("MOD", y)

    def microseconds(self, time: Sql, is_date: bool) -> Sql:
        """Of a text in ISO 8601. SQLite's own functions keep only the milliseconds."""
        if not is_date:
            raise Untranslatable(f"{time} holds durations, for which SQLite has no type.")
        has_fraction = time.call("SUBSTR", 20, 1).equals(".")
        fraction = self.case((has_fraction, time.call("SUBSTR", 20).cast(self.double)), default=0.0)
        seconds = ((time.call("JULIANDAY") - _JULIAN_1970) * 86_400.0 - fraction).call("ROUND")
        return seconds * 1e6 + (fraction * 1e6).call("ROUND")

    def date(self, text: Sql) -> Sql:
        return replace(text.call("DATE"), may_be_null=True)

    def parsed(self, text: Sql) -> Sql:
        """A cast makes 0 of any other text, which then differs from its number."""
        number = text.cast(self.double)
        return self.case((number.equals(text), number))


def _all_digits(value: float) -> str:
    """17 digits. From the fewest that would do, SQLite sometimes reads the neighbouring double."""
    text = f"{value:.17g}".replace("inf", "9e999")
    return text if "." in text or "e" in text else f"{text}.0"


ENGINES: dict[str, type[Engine]] = {x.dialect: x for x in (DuckDB, SQLite, PostgreSQL)}
