"""A formula's functions in SQL: those of numbers, of conditions and of factors.

Each takes a `Site`, and then the arguments of its namesake. Those that do not vary from row to row
are Python's values. The others are a `Value` or `Columns`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from gamboost.frame.columns import Factor, float32_decimals, label, numbers
from gamboost.frame.expression import Call
from gamboost.frame.frame import DIALECTS, Frame
from gamboost.frame.functions.factors import Memory, as_printed, truth_values
from gamboost.sql import arithmetic
from gamboost.sql.special import SPECIAL
from gamboost.sql.syntax import Engine, Sql, Untranslatable
from gamboost.sql.values import BLANKS, Columns, Kind, Levels, Spellings, Value, as_value, chosen

Function = Callable[..., Value | Columns]
MICROSECONDS = 86_400e6  # in a day
_ISO_DATE = "%Y-%m-%d"


class Site(NamedTuple):
    """One call in a formula, with what it has learnt in training."""

    call: Call
    frame: Frame  # without rows
    engine: Engine

    @property
    def memory(self) -> Memory:
        return self.frame.scope.memory.get(str(self.call), {})

    @property
    def tidies(self) -> bool:
        """Whether the function takes "a " for "a", and float32's 0.1 for 0.1."""
        return self.call.function in DIALECTS[self.frame.scope.dialect].matching

    def in_python(self, *args: object, **keywords: object) -> Any:
        return self.frame.applied(self.call, list(args), keywords)

    def value(self, argument: object) -> Value:
        return as_value(self.engine, argument)

    def number(self, argument: object) -> Sql:
        return self.value(argument).number()

    def applied(self, function: Callable[..., Sql], *args: object) -> Sql:
        return self.engine.applied(function, *map(self.number, args))

    def truth(self, argument: object) -> Sql:
        return self.value(argument).truth()

    def text(self, argument: object) -> Sql:
        """The label. An undefined constant has none."""
        if varies(argument) or isinstance(argument, str):
            return self.value(argument).text()
        single = np.ravel(as_printed(argument))[0].item()
        return (
            self.engine.of(single).cast("TEXT")
            if math.isnan(single)
            else self.engine.of(label(single))
        )

    def tidy_text(self, argument: object) -> Sql:
        text = self.text(argument)
        return self.engine.trimmed(text, BLANKS) if self.tidies else text

    def matched(self, x: object, ends: Any) -> Sql:
        """A number to compare with some constants. Their float32 neighbours count as decimals."""
        number = self.number(x)
        near = np.array([end for end in np.ravel(ends) if abs(end) < 2**24], np.float32)
        pairs = zip(near.tolist(), float32_decimals(near.astype(float)).tolist(), strict=True)
        moved = [(number.equals(a), b) for a, b in pairs if a != b and self.tidies]
        return self.engine.case(*moved, default=number)


def varies(argument: object) -> bool:
    return isinstance(argument, Value | Columns)


def _of_numbers(function: Callable[..., Sql]) -> Function:
    return lambda site, *args: Value(site.applied(function, *args))


def _plain(function: Callable[..., Sql]) -> Function:
    """For an operator, or a function that binds its argument itself."""
    return lambda site, *args: Value(function(*map(site.number, args)))


def _log(site: Site, x: object, base: object = None) -> Value:
    return Value(site.applied(arithmetic.log, *([x] if base is None else [x, base])))


def _with_digits(function: Callable[..., Sql]) -> Function:
    def call(site: Site, x: object, *args: float, **named: float) -> Value:
        return Value(site.applied(lambda number: function(number, *args, **named), x))

    return call


def _divide(site: Site, x: object, y: Any) -> Value:
    if not varies(y) and y != 0:  # the usual case, which needs no check
        return Value(site.number(x) / site.number(y))
    return Value(site.applied(arithmetic.divide, x, y))


def _power(site: Site, x: object, y: Any) -> Value:
    if not varies(y) and y >= 1 and y % 1 == 0:  # likewise
        return Value(site.number(x).call("POWER", site.number(y)))
    return Value(site.applied(arithmetic.power, x, y))


def _extreme(pick: Callable[[Sql, Sql], Sql], site: Site, *args: object, **named: object) -> Value:
    def skipping(a: Sql, b: Sql) -> Sql:
        return pick(a, b).call("COALESCE", a, b)

    return Value(reduce(skipping if named.get("na.rm") else pick, map(site.number, args)))


def _scale(site: Site, x: object, *_: object, **__: object) -> Value:
    return Value((site.number(x) - float(site.memory["center"])) / float(site.memory["scale"]))


def _equality(site: Site, left: Any, right: Any) -> Value:
    """==, != and %in%. Against constants, the function itself says which keys pass."""
    is_negated = site.call.function == "!="
    if varies(left) and varies(right):
        if site.call.function == "%in%":
            raise Untranslatable("Its result depends on the other rows.")
        sides = site.value(left), site.value(right)
        read = site.tidy_text if any(side.is_factor for side in sides) else site.number
        same = read(left).equals(read(right))
    else:
        x, constants = (left, right) if varies(left) else (right, left)
        if np.size(constants) > 1 and (site.call.function != "%in%" or x is right):
            raise Untranslatable("Its result depends on the order of the rows.")
        listed = list(constants) if isinstance(constants, set | frozenset) else constants
        levels = np.ravel(np.array(listed, object)).tolist()
        levels += [float(as_printed(x)) for x in levels if isinstance(x, float)]
        own = Spellings.of(site.value(x), levels, site.tidies)
        args = (own.column, right) if x is left else (left, own.column)
        same = own.among(numbers(site.in_python(*args)) == (not is_negated))
    return Value(~same if is_negated else same, Kind.TRUTH)


def _rank(site: Site, x: Any) -> Sql:
    """From 1, among the levels that the call has remembered."""
    position = Levels(site.value(x), site.memory["levels"]).position()
    return (position + 1).cast(site.engine.double)


def _ordering(compare: Callable[[Sql, Sql], Sql], site: Site, left: Any, right: Any) -> Value:
    def side(x: Any, other: Any) -> Sql:
        if "levels" in site.memory:
            return _rank(site, x)
        return site.matched(x, other) if varies(x) and not varies(other) else site.number(x)

    return Value(compare(side(left, right), side(right, left)), Kind.TRUTH)


def _logical(function: Callable[..., Sql], site: Site, *args: object) -> Value:
    return Value(function(*map(site.truth, args)), Kind.TRUTH)


def _ifelse(site: Site, test: object, yes: object, no: object) -> Value:
    is_text = any(site.value(x).is_factor for x in (yes, no))
    first, second = map(site.text if is_text else site.number, (yes, no))
    condition = site.truth(test)
    either = site.engine.unless_null(
        site.engine.case((condition, first), default=second), condition
    )
    return Value(either, Kind.TEXT if is_text else Kind.NUMBER)


def _as_factor(site: Site, x: object, *_: object, **__: object) -> Value:
    """The order of the levels does not matter, since they are matched by their labels."""
    value = site.value(x)
    return value._replace(kind=Kind.ROUNDED) if value.kind is Kind.NUMBER else value


def _factor(
    site: Site, x: object, levels: Any = None, labels: Any = None, ordered: Any = None
) -> Value:
    value = _as_factor(site, x)
    if levels is None:
        return value
    given = np.atleast_1d(np.array(as_printed(levels), object)).tolist()
    own = Levels(value, given)
    conditions = [own.among(mask) for mask in np.eye(len(given), dtype=bool)]
    return chosen(site.engine, conditions, given if labels is None else np.ravel(labels).tolist())


def _cut(site: Site, x: object, breaks: Any, *args: object, **keywords: object) -> Value:
    """The function itself labels each break, and a number from each interval."""
    ends = np.unique(site.memory.get("breaks") or numbers(breaks))
    number = site.matched(x, ends).written()
    finite = np.clip(ends, -1e300, 1e300)
    points = np.insert(ends, range(1, len(ends)), finite[:-1] + np.diff(finite) / 3)
    result = site.in_python(points, breaks, *args, **keywords)
    factor = result if isinstance(result, Factor) else Factor.of(result)
    conditions, levels = [], []
    for code, level in enumerate(factor.levels):
        first, last = np.flatnonzero(factor.codes == code)[[0, -1]]  # odd inside an interval
        low, high = ends[first // 2], ends[(last + 1) // 2]
        above = number > low if first % 2 else number >= low
        conditions.append(above & (number < high if last % 2 else number <= high))
        levels.append(level)
    value = chosen(site.engine, conditions, levels)
    return value if isinstance(result, Factor) else Value(value.sql)


def _interaction(site: Site, *parts: object, sep: str = ".", **_: object) -> Value:
    labels = map(site.tidy_text, parts)
    return Value(reduce(lambda a, b: a.followed_by(sep).followed_by(b), labels), Kind.TEXT)


def _as_character(site: Site, x: object) -> Value:
    value = _as_factor(site, x)
    return Value(value.text(), Kind.TEXT) if value.kind is Kind.TRUTH else value


def _as_numeric(site: Site, x: object) -> Value:
    if "levels" in site.memory:
        return Value(_rank(site, x))
    value = site.value(x)
    return Value(site.engine.parsed(value.sql) if value.kind is Kind.TEXT else value.number())


def _as_integer(site: Site, x: object) -> Value:
    whole = _as_numeric(site, x).sql.call("TRUNC")
    return Value(site.engine.case((abs(whole) < 2.0**31, whole)))


def _as_logical(site: Site, x: object) -> Value:
    if (value := site.value(x)).kind is not Kind.TEXT:
        return Value(value.truth(), Kind.TRUTH)
    words = [form for x in ("true", "false") for form in (x, x.title(), x.upper(), x[0].upper())]
    own = Spellings.of(value, words, trims=False)
    meanings = truth_values(own.column)
    return chosen(site.engine, [own.among(meanings == 0), own.among(meanings == 1)], [False, True])


def _as_date(site: Site, x: object, format: str = _ISO_DATE) -> Value:
    if format != _ISO_DATE:
        raise Untranslatable(f"The engines agree only on the format {_ISO_DATE!r}.")
    return Value(site.engine.microseconds(site.engine.date(site.text(x)), True) / MICROSECONDS)


_ORDERINGS = {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge}
_CONNECTIVES: dict[str, Callable[..., Sql]] = {
    "&": operator.and_, "|": operator.or_, "!": operator.invert,
}  # fmt: skip

FUNCTIONS: dict[str, Function] = {
    **{name: _of_numbers(x) for name, x in arithmetic.ELEMENTARY.items()},
    **{name: _plain(x) for name, x in (arithmetic.OPERATORS | SPECIAL).items()},
    "log": _log,
    "/": _divide,
    "^": _power,
    "round": _with_digits(arithmetic.rounded),
    "signif": _with_digits(arithmetic.signif),
    "pmin": partial(_extreme, arithmetic.least),
    "pmax": partial(_extreme, arithmetic.greatest),
    **dict.fromkeys(["scale", "center"], _scale),
    **dict.fromkeys(["==", "!=", "%in%"], _equality),
    **{sign: partial(_ordering, compare) for sign, compare in _ORDERINGS.items()},
    **{sign: partial(_logical, function) for sign, function in _CONNECTIVES.items()},
    "ifelse": _ifelse,
    **dict.fromkeys(["I", "as.matrix"], lambda site, x: x),
    **dict.fromkeys(["factor", "droplevels", "ordered", "C", "as.factor", "as.ordered"], _factor),
    "relevel": _as_factor,
    "cut": _cut,
    "interaction": _interaction,
    ":": partial(_interaction, sep=":"),
    "as.character": _as_character,
    **dict.fromkeys(["as.numeric", "as.double"], _as_numeric),
    "as.integer": _as_integer,
    "as.logical": _as_logical,
    "as.Date": _as_date,
}
