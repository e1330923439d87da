"""The elementary functions of a formula in SQL.

As in NumPy, a result may be infinite. An undefined one is NULL, and never stops the query.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import reduce

from gamboost.sql.syntax import Operand, Sql


def exp(x: Sql) -> Sql:
    return x.engine.exp(x)


def floor(x: Sql) -> Sql:
    return x.call("FLOOR")


def least(x: Sql, y: Operand) -> Sql:
    return x.engine.unless_null(x.call(x.engine.extremes[0], y), x, x.engine.of(y))


def greatest(x: Sql, y: Operand) -> Sql:
    return x.engine.unless_null(x.call(x.engine.extremes[1], y), x, x.engine.of(y))


def clip(x: Sql, low: float, high: float) -> Sql:
    return least(greatest(x, low), high)


def is_finite(x: Sql) -> Sql:
    return abs(x) < math.inf  # NaN counts as greater still


def polynomial(coefficients: Sequence[Operand], x: Sql) -> Sql:
    """By Horner's rule. The constant comes first."""
    highest, *others = map(x.engine.of, reversed(coefficients))
    return reduce(lambda total, coefficient: total * x + coefficient, others, highest)


def expit(x: Sql) -> Sql:
    return 1.0 / (1.0 + exp(-x))


def ln(x: Sql) -> Sql:
    return x.engine.case((x > 0.0, x.call("LN")), (x.equals(0.0), -math.inf))


def log(x: Sql, base: Sql | None = None) -> Sql:
    """Exact at the powers of 2 and 10, as the formula's is."""
    if base is None:
        return ln(x)
    ratio = x.call("LN") / base.call("LN")
    whole = floor(ratio + 0.5)
    is_power = (base.equals(2.0) | base.equals(10.0)) & base.call("POWER", whole).equals(x)
    is_regular = (x > 0.0) & (base > 0.0) & base.differs(1.0)
    exact = x.engine.case((is_power, whole), default=ratio)
    return x.engine.case((is_regular, exact), default=divide(ln(x), ln(base)))


def _log1p(x: Sql) -> Sql:
    return x.engine.case((abs(x) < 0.5, 2.0 * (x / (2.0 + x)).call("ATANH")), default=ln(1.0 + x))


def _expm1(x: Sql) -> Sql:
    half = (x / 2.0).call("TANH")
    return x.engine.case((abs(x) < 1.0, 2.0 * half / (1.0 - half)), default=exp(x) - 1.0)


def _atanh(x: Sql) -> Sql:
    return x.engine.case((abs(x) < 1.0, x.call("ATANH")), (abs(x).equals(1.0), x * math.inf))


def divide(x: Sql, y: Sql) -> Sql:
    # NULLIF, since PostgreSQL divides two constants even in a branch that no row takes.
    by_zero = y.equals(0.0) & x.differs(0.0)
    return x.engine.case((y.differs(0.0), x / y.call("NULLIF", 0.0)), (by_zero, x * math.inf))


def power(x: Sql, y: Sql) -> Sql:
    return x.engine.case(
        (y.equals(0.0) | x.equals(1.0), 1.0),  # even if the other is undefined
        (x.equals(0.0) & (y < 0.0), math.inf),
        ((x >= 0.0) | y.equals(floor(y)), x.call("POWER", y)),
    )


def modulo(x: Sql, y: Sql) -> Sql:
    """With the sign of y."""
    engine = x.engine
    rest = engine.case((y.differs(0.0) & is_finite(y), engine.remainder(x, y)), (y.differs(0.0), x))
    return rest + engine.case((rest * y.call("SIGN") < 0.0, y), default=0.0)


def _floor_divide(x: Sql, y: Sql) -> Sql:
    is_regular = y.differs(0.0) & is_finite(x)
    whole = floor((x - modulo(x, y)) / y.call("NULLIF", 0.0) + 0.5)
    return x.engine.case(
        (~is_finite(y) & (x * y.call("SIGN") < 0.0), -1.0),
        (is_regular, whole),
        default=divide(x, y),
    )


def _is_even(whole: Sql) -> Sql:
    return (whole / 2.0).equals(floor(whole / 2.0))


def rint(x: Sql) -> Sql:
    """The nearest whole number, and in a tie the even one."""
    low = floor(x)
    down = (x - low < 0.5) | ((x - low).equals(0.5) & _is_even(low))
    return x.engine.case((down, low), default=low + 1.0)


def rounded(x: Sql, digits: float = 0) -> Sql:
    scale = 10.0**digits
    low = floor(x * scale)
    below, above = low / scale, (x * scale).call("CEIL") / scale
    down = (x - below < above - x) | ((x - below).equals(above - x) & _is_even(low))
    return x.engine.case((abs(x) >= 1e15 / scale, x), (down, below), default=above)


def signif(x: Sql, digits: float = 6) -> Sql:
    ten = x.engine.of(10.0)

    def at(x: Sql, places: Sql) -> Sql:
        scale = ten.call("POWER", abs(places))
        return x.engine.case(
            (places > 0.0, rint(x * scale) / scale), default=rint(x / scale) * scale
        )

    places = digits - 1.0 - floor(log(abs(x), ten))
    regular = x.engine.bound([x, places], at)
    return x.engine.case((x.differs(0.0) & is_finite(x), regular), default=x)


def _named(name: str, domain: Callable[[Sql], Sql] | None = None) -> Callable[[Sql], Sql]:
    return lambda x: x.engine.case((domain(x), x.call(name))) if domain else x.call(name)


OPERATORS: dict[str, Callable[..., Sql]] = {
    "+": lambda first, *others: first.engine.sum([first, *others]),
    "-": operator.neg,
    "*": operator.mul,
}
# Those whose arguments are all numbers, and have no names
ELEMENTARY: dict[str, Callable[..., Sql]] = {
    "%%": modulo,
    "%/%": _floor_divide,
    **{x: _named(x.upper()) for x in ["abs", "floor", "trunc", "atan", "sinh", "cosh", "tanh"]},
    **{x: _named(x.upper(), is_finite) for x in ["sin", "cos", "tan"]},
    **{x: _named(x.upper(), lambda x: abs(x) <= 1.0) for x in ["asin", "acos"]},
    **dict.fromkeys(["ceil", "ceiling"], _named("CEIL")),
    "asinh": _named("ASINH"),
    "acosh": _named("ACOSH", lambda x: x >= 1.0),
    "atanh": _atanh,
    "atan2": lambda y, x: y.call("ATAN2", x),
    "sqrt": _named("SQRT", lambda x: x >= 0.0),
    "square": lambda x: x * x,
    "sign": lambda x: x.call("SIGN").cast(x.engine.double),
    "exp": exp,
    "expm1": _expm1,
    "log2": lambda x: log(x, x.engine.of(2.0)),
    "log10": lambda x: log(x, x.engine.of(10.0)),
    "log1p": _log1p,
    "plogis": expit,
    "qlogis": lambda p: ln(divide(p, 1.0 - p)),
}
