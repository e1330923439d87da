"""The functions and operators that a formula may call. It can reach no others.

A function whose first parameter is `memory` learns something from the training rows, such as a
mean, and keeps it in that dictionary for all later rows.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.errors import flag, some, whole_number
from gamboost.frame import factors
from gamboost.frame.columns import Factor, Matrix, Value, numbers
from gamboost.frame.factors import Memory
from gamboost.linalg.native import Array

Function = Callable[..., object]
LONGEST_SEQUENCE = 100_000


def _numeric(function: Function, arity: int = 1) -> Function:
    def call(*args: Value) -> object:
        if len(args) != arity:
            raise ValueError(f"It takes {arity} argument(s), not {len(args)}.")
        return function(*map(numbers, args))

    return call


def _folded(function: np.ufunc) -> Function:
    return lambda *args: reduce(function, map(numbers, args))


def _scale(memory: Memory, x: Value, center: float = True, scale: float = True) -> Array:
    x = numbers(x)
    x = x - memory.setdefault("center", float(x.mean() if center is True else center))
    if "scale" not in memory:
        memory["scale"] = float(np.sqrt(x @ x / (len(x) - 1)) if scale is True else scale or 1)
    return x / memory["scale"]


def _poly(memory: Memory, x: Value, degree: int = 1, raw: bool = False) -> Matrix:
    """Orthonormal on the training rows, by the three-term recurrence, as in R."""
    x, degree = numbers(x), whole_number("degree", degree, 1, 25)
    names = tuple(str(d + 1) for d in range(degree))
    if flag("raw", raw):
        return Matrix(x[:, None] ** np.arange(1, degree + 1), names)
    if not memory and degree >= len(np.unique(x)):
        raise ValueError("The degree must be below the number of distinct values.")
    centres, squares = memory.setdefault("alpha", []), memory.setdefault("norms2", [float(len(x))])
    columns = [np.zeros(len(x)), np.ones(len(x))]
    for d in range(degree):
        if learning := len(centres) == d:
            centres.append(float(x @ columns[-1] ** 2 / squares[d]))
        columns.append((x - centres[d]) * columns[-1] - squares[d] / squares[d - 1] * columns[-2])
        if learning:
            squares.append(float(columns[-1] @ columns[-1]))
    return Matrix(np.column_stack(columns[2:]) / np.sqrt(squares[1:]), names)


def _statistic(function: Callable[..., ArrayLike]) -> Function:
    def call(memory: Memory, x: Value, **keywords: Value) -> object:
        if "value" not in memory:
            keywords.pop("na.rm", None)  # incomplete rows are gone by now
            memory["value"] = np.asarray(function(numbers(x), **keywords)).tolist()
        return numbers(memory["value"])

    return call


def _quantile(memory: Memory, x: Value, probs: Value, **keywords: Value) -> object:
    return _statistic(lambda values: np.quantile(values, numbers(probs)))(memory, x, **keywords)


def _cbind(*args: Value, **named: Value) -> Matrix:
    parts = [*args, *named.values()]
    blocks = [part.values if isinstance(part, Matrix) else numbers(part) for part in parts]
    length = max(len(block) for block in blocks if np.ndim(block))
    values = np.column_stack([b if np.ndim(b) else np.full(length, b) for b in blocks])
    return Matrix(values, tuple(str(j + 1) for j in range(values.shape[1])))


def _surv(time: Value, event: Value = True) -> Matrix:
    if isinstance(event, Factor) and not event.is_logical:
        raise ValueError('Say which level is the event, as in Surv(time, status == "dead").')
    return Matrix(_cbind(time, event).values, ("time", "event"))


def _sequence(*args: float, **keywords: float) -> Array:
    given = dict(zip(["from", "to", "by"], args, strict=False)) | keywords
    start, stop = float(given.pop("from")), float(given.pop("to"))
    if length := given.pop("length.out", None) or given.pop("length", None):
        return np.linspace(start, stop, whole_number("length.out", length, 1, LONGEST_SEQUENCE))
    step = float(given.pop("by", 1 if stop >= start else -1))
    if given:
        raise ValueError(f"It has no argument {some(list(given))}.")
    count = np.floor((stop - start) / step + 1e-10) + 1
    return start + step * np.arange(whole_number("The length", count, 1, LONGEST_SEQUENCE))


def _combine(*args: object, **named: object) -> object:
    if named:
        return _list(*args, **named)
    if any(isinstance(arg, str | list | dict) for arg in args):
        return [item for arg in args for item in (arg if isinstance(arg, list) else [arg])]
    return np.concatenate([np.zeros(0), *(np.ravel(numbers(arg)) for arg in args)])


def _list(*args: object, **named: object) -> object:
    if args and named:
        raise ValueError("Name all entries, or none.")
    return named or list(args)


_UNARY = ["sqrt", "exp", "expm1", "log2", "log10", "log1p", "abs", "sign", "floor", "ceil"]
_UNARY += ["sin", "cos", "tan", "tanh", "square", "asin", "atan"]
_BINARY = {"*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod, "%/%": np.floor_divide}
_ORDERINGS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}

FUNCTIONS: dict[str, Function] = {
    **{name: _numeric(getattr(np, name)) for name in _UNARY},
    **{sign: _numeric(operation, 2) for sign, operation in _BINARY.items()},
    **dict.fromkeys(["factor", "as.factor"], factors.to_factor),
    "==": factors.equality(np.equal),
    "!=": factors.equality(np.not_equal),
    "+": _folded(np.add),
    "-": _numeric(np.negative),
    "&": _numeric(lambda a, b: factors.logical(np.logical_and(a, b)), 2),
    "|": _numeric(lambda a, b: factors.logical(np.logical_or(a, b)), 2),
    "!": _numeric(lambda a: factors.logical(a == 0)),
    "%in%": lambda x, among: factors.logical(pd.Index(factors.texts(x)).isin(factors.texts(among))),
    ":": _sequence,
    "I": lambda x: x,
    "log": lambda x, base=np.e: np.log(numbers(x)) / np.log(numbers(base)),
    "ceiling": _numeric(np.ceil),
    "round": lambda x, digits=0: np.round(numbers(x), whole_number("digits", digits, -20, 20)),
    "pmin": _folded(np.minimum),
    "pmax": _folded(np.maximum),
    "ifelse": factors.ifelse,
    "C": lambda x: factors.to_factor(x),
    "ordered": lambda x, levels=None, labels=None: factors.to_factor(x, levels, labels, True),
    "as.ordered": lambda x: factors.to_factor(x, ordered=True),
    "relevel": factors.relevel,
    "cut": factors.cut,
    "cbind": _cbind,
    "Surv": _surv,
    "seq": _sequence,
    "c": _combine,
    "list": _list,
}
REMEMBERING: dict[str, Function] = {
    **{sign: factors.ordering(compare) for sign, compare in _ORDERINGS.items()},
    "as.numeric": factors.as_numeric,
    "as.integer": lambda memory, x: np.trunc(factors.as_numeric(memory, x)),
    "scale": _scale,
    "center": lambda memory, x: _scale(memory, x, scale=False),
    "poly": _poly,
    "quantile": _quantile,
    "mean": _statistic(lambda x: x.mean()),
    "median": _statistic(lambda x: np.median(x)),
    "sd": _statistic(lambda x: x.std(ddof=1)),
    "min": _statistic(lambda x: x.min()),
    "max": _statistic(lambda x: x.max()),
    "range": _statistic(lambda x: [x.min(), x.max()]),
}
