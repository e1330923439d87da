"""SQL expressions that are written with Python's operators, on sqlglot's trees."""

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, ClassVar, TypeAlias

import sqlglot
from sqlglot import exp

from gamboost.arrays import Array

Operand: TypeAlias = "Sql | float | str"  # a float becomes a double, and an int an integer
_OR, _AND, _NOT, _COMPARISON, _SUM, _PRODUCT, _ATOM = range(7)  # how tightly each binds
_LONGEST_CHAIN = 32  # of one operator. Engines allow a depth of 1000, and each operand adds one.
_FEW_BRANCHES = 8
_LONGEST_REPEATED = 200  # characters


def _operator(kind: Any, binding: int, reflected: bool = False, **options: bool) -> Any:
    def call(self: "Sql", other: Operand) -> "Sql":
        left, right = (self, self.engine.of(other))[:: -1 if reflected else 1]
        first = left.within(binding + (binding == _COMPARISON))
        node = kind(this=first, expression=right.within(binding + 1), **options)
        return self.engine.made(node, [left, right], binding)

    return call


@dataclass(frozen=True, eq=False)
class Sql:
    """An expression for one engine. `&`, `|` and `~` are AND, OR and NOT."""

    engine: "Engine"
    node: Any
    binding: int = _ATOM
    may_be_null: bool = False  # in a row whose columns are all known

    __array_ufunc__ = None  # so that NumPy's numbers leave the operators to this class

    __add__, __radd__ = _operator(exp.Add, _SUM), _operator(exp.Add, _SUM, True)
    __sub__, __rsub__ = _operator(exp.Sub, _SUM), _operator(exp.Sub, _SUM, True)
    __mul__, __rmul__ = _operator(exp.Mul, _PRODUCT), _operator(exp.Mul, _PRODUCT, True)
    __truediv__ = _operator(exp.Div, _PRODUCT, typed=True)
    __rtruediv__ = _operator(exp.Div, _PRODUCT, True, typed=True)
    __lt__, __le__ = _operator(exp.LT, _COMPARISON), _operator(exp.LTE, _COMPARISON)
    __gt__, __ge__ = _operator(exp.GT, _COMPARISON), _operator(exp.GTE, _COMPARISON)
    equals, differs = _operator(exp.EQ, _COMPARISON), _operator(exp.NEQ, _COMPARISON)
    __and__, __or__ = _operator(exp.And, _AND), _operator(exp.Or, _OR)
    followed_by = _operator(exp.DPipe, _SUM)

    def __neg__(self) -> "Sql":
        return self.engine.made(exp.Neg(this=self.within(_ATOM)), [self], _PRODUCT)

    def __invert__(self) -> "Sql":
        return self.engine.made(exp.Not(this=self.within(_ATOM)), [self], _NOT)

    def __abs__(self) -> "Sql":
        return self.call("ABS")

    def __bool__(self) -> bool:
        raise TypeError("Only the database knows whether an SQL expression is true.")

    def __str__(self) -> str:
        return str(self.engine.generator.generate(self.node, copy=False))

    def within(self, binding: int) -> Any:
        """The node as an operand, in parentheses if it binds less tightly than is needed."""
        return self.node if self.binding >= binding else exp.Paren(this=self.node)

    def call(self, function: str, *further: Operand) -> "Sql":
        """A function whose first argument this is."""
        args = [self, *map(self.engine.of, further)]
        node = exp.Anonymous(this=function, expressions=[x.node for x in args])
        return self.engine.made(node, args)

    def cast(self, type: str) -> "Sql":
        return self.engine.made(exp.Cast(this=self.node, to=exp.Var(this=type)), [self])

    def is_null(self) -> "Sql":
        return Sql(self.engine, exp.Is(this=self.within(_ATOM), expression=exp.Null()), _COMPARISON)

    def otherwise(self, value: Operand) -> "Sql":
        """`value` in place of NULL."""
        return self.call("COALESCE", value).known()

    def known(self) -> "Sql":
        """The same, for rows in which it is known not to be NULL."""
        return replace(self, may_be_null=False)

    def written(self) -> "Sql":
        """The same with its text generated, which saves time if it is used often."""
        return replace(self, node=exp.Var(this=str(self)))


class Engine(ABC):
    """Builds expressions for one database. Its subclasses hold all in which those differ."""

    dialect: ClassVar[str]
    double: ClassVar[str]  # the name of the type
    extremes: ClassVar[tuple[str, str]] = "LEAST", "GREATEST"
    trim: ClassVar[str] = "TRIM"
    character: ClassVar[str] = "CHR"  # the function from a code to its character
    ignores_case: ClassVar[bool] = True  # in the names of columns

    def __init__(self) -> None:
        self.generator = sqlglot.Dialect.get_or_raise(self.dialect).generator()

    def made(self, node: Any, parts: Iterable[Sql], binding: int = _ATOM) -> Sql:
        return Sql(self, node, binding, any(part.may_be_null for part in parts))

    def of(self, value: Operand) -> Sql:
        if isinstance(value, Sql):
            return value
        if isinstance(value, bool):
            return Sql(self, exp.Boolean(this=value))
        if isinstance(value, str):
            return Sql(self, exp.Literal.string(_without_nul(value)))
        if isinstance(value, int):
            return self.numeral(str(value))
        if math.isnan(value):
            return Sql(self, exp.Null(), may_be_null=True).cast(self.double)
        return self.number(float(value))

    def numeral(self, text: str) -> Sql:
        binding = _PRODUCT if text.startswith("-") else _ATOM
        return Sql(self, exp.Literal(this=text, is_string=False), binding)

    def column(self, name: str) -> Sql:
        return Sql(self, exp.column(_without_nul(name), quoted=True))

    def case(self, *branches: tuple[Sql, Operand], default: "Operand | None" = None) -> Sql:
        """The value of the first branch whose condition holds, or the default, or NULL."""
        values = [self.of(value) for _, value in branches]
        ifs = [exp.If(this=x.node, true=y.node) for (x, _), y in zip(branches, values, strict=True)]
        if default is None:
            return Sql(self, exp.Case(ifs=ifs), may_be_null=True)
        last = self.of(default)
        return self.made(exp.Case(ifs=ifs, default=last.node), [*values, last]) if ifs else last

    def sum(self, summands: Iterable[Sql]) -> Sql:
        return self._chained(operator.add, list(summands), 0.0)

    def all(self, conditions: Iterable[Sql]) -> Sql:
        return self._chained(operator.and_, list(conditions), True)

    def any(self, conditions: Iterable[Sql]) -> Sql:
        return self._chained(operator.or_, list(conditions), False)

    def _chained(self, join: Callable[[Sql, Sql], Sql], parts: list[Sql], empty: float) -> Sql:
        while len(parts) > _LONGEST_CHAIN:
            starts = range(0, len(parts), _LONGEST_CHAIN)
            parts = [reduce(join, parts[start : start + _LONGEST_CHAIN]) for start in starts]
        return reduce(join, parts) if parts else self.of(empty)

    def unless_null(self, value: Sql, *args: Sql) -> Sql:
        """The value, but NULL if one of `args` is. Some functions would skip such an argument."""
        known = [~x.is_null() for x in args if x.may_be_null]
        return self.case((self.all(known), value)) if known else value

    def indicator(self, condition: Sql) -> Sql:
        return condition.cast("INTEGER").cast(self.double)

    def truth(self, column: Sql) -> Sql:
        """A column of booleans, which a table may also hold as 0 and 1."""
        return column.cast("INTEGER").differs(0)

    def printed(self, x: Sql) -> Sql:
        """A number as text, with at most 15 digits."""
        return self.unless_null(self.of("%.15g").call("PRINTF", x), x)

    def trimmed(self, text: Sql, blanks: str) -> Sql:
        """The text without some characters at its ends. By their codes, they survive an editor."""
        each = (self.of(ord(blank)).call(self.character) for blank in blanks)
        return text.call(self.trim, reduce(Sql.followed_by, each))

    def among(self, key: Sql, values: Sequence[float | str]) -> Sql:
        """Whether the key is one of some values, of which there is at least one."""
        node = exp.In(this=key.within(_ATOM), expressions=[self.of(x).node for x in values])
        return self.made(node, [key], _COMPARISON)

    def count_up_to(self, x: Sql, breaks: Array) -> Sql:
        """How many of the rising breaks are at most x.

        The search has two levels, since SQLite's parser takes only 18 nested CASEs in all.
        """
        step = max(_FEW_BRANCHES, math.isqrt(len(breaks)) + 1)

        def search(counts: range, found: Callable[[int], Operand]) -> Sql:
            ends = (self.below(x, breaks[count - 1]) for count in counts[1:])
            return self.case(
                *zip(ends, map(found, counts), strict=False), default=found(counts[-1])
            )

        every = range(len(breaks) + 1)
        return search(every[::step], lambda first: search(every[first : first + step], int))

    def below(self, x: Sql, end: float) -> Sql:
        """One comparison of that search."""
        return x < end

    def exp(self, x: Sql) -> Sql:
        """As in NumPy, 0 or infinity beyond the range of doubles."""
        return x.call("EXP")

    def bound(self, values: Sequence[Sql], body: Callable[..., Sql]) -> Sql:
        """A function of some values, each written and computed once. It may read no column."""
        names = [f"v{j}" for j in range(len(values))]
        result = body(*(self.made(exp.column(n), [x]) for n, x in zip(names, values, strict=True)))
        named = [
            exp.Alias(this=x.node, alias=exp.to_identifier(name))
            for x, name in zip(values, names, strict=True)
        ]
        # An offset keeps PostgreSQL from copying the values back into the body.
        once = exp.Select(expressions=named).limit(1, copy=False).offset(0, copy=False)
        whole = exp.Select(expressions=[result.node]).from_(once.subquery("v", False), copy=False)
        return self.made(exp.Subquery(this=whole), [result])

    def applied(self, function: Callable[..., Sql], *args: Sql) -> Sql:
        """A function that repeats its arguments. Long ones are bound, or nesting would multiply."""
        if any(len(str(x)) > _LONGEST_REPEATED for x in args):
            return self.bound(args, function)
        return function(*args)

    @abstractmethod
    def number(self, value: float) -> Sql:
        """A literal that the engine reads as exactly this double."""

    @abstractmethod
    def is_missing(self, number: Sql) -> Sql:
        """Whether a double is NULL or NaN."""

    @abstractmethod
    def entry(self, table: Array, position: Sql) -> Sql:
        """One of a vector's numbers, by its position from 0."""

    @abstractmethod
    def code(self, key: Sql, codes: Mapping[Any, int]) -> Sql:
        """The key's code, or NULL if it has none."""

    @abstractmethod
    def element(self, name: str, position: int) -> Sql:
        """The entry of a column of arrays at a position from 0."""

    @abstractmethod
    def remainder(self, x: Sql, y: Sql) -> Sql:
        """x less a whole multiple of y, without rounding. It is smaller than y, of either sign."""

    @abstractmethod
    def microseconds(self, time: Sql, is_date: bool) -> Sql:
        """Those of a duration or, of a date, those since 1970 in UTC."""

    @abstractmethod
    def date(self, text: Sql) -> Sql:
        """The date that is written as in "2020-12-31"."""

    @abstractmethod
    def parsed(self, text: Sql) -> Sql:
        """The number that a text spells, or NULL."""


class Untranslatable(ValueError):
    """SQL cannot compute some part of a model."""


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise Untranslatable(f"{text!r} holds the character NUL, which SQL's text cannot.")
    return text
