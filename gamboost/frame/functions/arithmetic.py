"""A formula's elementary functions of numbers, with R's values. NaN stands for undefined."""

import math
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import some, whole_number
from gamboost.frame.columns import Value, numbers

Function = Callable[..., object]


def numeric(function: Function, arity: int = 1) -> Function:
    def call(*args: Value) -> object:
        if len(args) != arity:
            raise ValueError(f"It takes {arity} argument(s), not {len(args)}.")
        return function(*map(numbers, args))

    return call


def _folded(function: np.ufunc, skipping: np.ufunc | None = None) -> Function:
    def call(x: Value, *more: Value, **keywords: Value) -> object:
        skips = keywords.pop("na.rm", False)
        refuse_keywords(keywords)
        return reduce(skipping if skips and skipping else function, map(numbers, (x, *more)))

    return call


def refuse_keywords(keywords: Mapping[str, object]) -> None:
    if keywords:
        raise ValueError(f"It has no argument {some(list(keywords))}.")


def _special(name: str) -> Function:
    return numeric(lambda x: getattr(scipy.special, name)(x))  # which is imported on first use


def _log(x: Value, base: Value = math.e) -> Array:
    """The logarithm, exact at the powers of 2 and 10, so that floor(log(1000, 10)) is 3."""
    x, base = numbers(x), numbers(base)
    if not base.ndim:
        return np.log10(x) if base == 10 else np.log2(x) if base == 2 else np.log(x) / np.log(base)
    return np.select([base == 10, base == 2], [np.log10(x), np.log2(x)], np.log(x) / np.log(base))


def _round(x: Value, digits: Value = 0) -> Array:
    """x rounded as in R: to the nearer candidate as stored, and only in a tie to the even one."""
    x, digits = numbers(x), whole_number("digits", digits, -20, 20)
    scale = 10.0**digits
    low = np.floor(x * scale)
    below, above = low / scale, np.ceil(x * scale) / scale
    down = (x - below < above - x) | ((x - below == above - x) & (low % 2 == 0))
    return np.where(np.abs(x) * scale < 1e15, np.where(down, below, above), x)


def _signif(x: Value, digits: Value = 6) -> Array:
    x, digits = numbers(x), whole_number("digits", digits, 1, 22)
    places = np.where(np.isfinite(x) & (x != 0), digits - 1 - np.floor(np.log10(np.abs(x))), 0)
    scale = 10.0 ** np.abs(places)
    return np.where(places > 0, np.rint(x * scale) / scale, np.rint(x / scale) * scale)


def _gamma(x: Array) -> Array:
    return np.where((x <= 0) & (x % 1 == 0), np.nan, scipy.special.gamma(x))


def _floor_divide(x: Array, y: Array) -> Array:
    return np.where(np.isinf(x), x / y, np.floor_divide(x, y))


_AS_IN_NUMPY = """sqrt exp expm1 log2 log10 log1p abs sign floor ceil trunc square
sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh"""
_SPECIAL = {"lgamma": "gammaln", "plogis": "expit", "qlogis": "logit", "pnorm": "ndtr"}
_BINARY: dict[str, Function] = {"*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod}

ARITHMETIC: dict[str, Function] = {
    **{name: numeric(getattr(np, name)) for name in _AS_IN_NUMPY.split()},
    **{name: _special(theirs) for name, theirs in (_SPECIAL | {"qnorm": "ndtri"}).items()},
    **{sign: numeric(operation, 2) for sign, operation in _BINARY.items()},
    "+": _folded(np.add),
    "-": numeric(np.negative),
    "%/%": numeric(_floor_divide, 2),
    "atan2": numeric(np.atan2, 2),
    "ceiling": numeric(np.ceil),
    "gamma": numeric(_gamma),
    "factorial": numeric(lambda x: _gamma(x + 1)),
    "lfactorial": numeric(lambda x: scipy.special.gammaln(x + 1)),
    "log": _log,
    "round": _round,
    "signif": _signif,
    "pmin": _folded(np.minimum, np.fmin),
    "pmax": _folded(np.maximum, np.fmax),
}
