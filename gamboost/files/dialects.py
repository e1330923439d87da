"""How the versions that wrote formats 1 and 2 read columns and evaluated expressions.

Their models' coefficients were fitted to these values, so today's would give wrong predictions.
The functions are those that differed from R's in version 0.1.0. Each takes a `memory` first.
"""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.frame.columns import (
    Clock,
    Column,
    Factor,
    Value,
    as_factor,
    first_known,
    numbers,
    read_column,
)
from gamboost.frame.frame import Dialect
from gamboost.frame.functions import factors
from gamboost.frame.functions.arithmetic import Function
from gamboost.frame.functions.factors import Memory
from gamboost.frame.functions.logic import Truth, logical
from gamboost.frame.functions.registry import ORDERINGS, REMEMBERING
from gamboost.frame.functions.vectors import combine


def _read(values: Any, name: str) -> tuple[Column, Clock | None]:
    """A column whose levels are not merged. Bytes and lists go by their repr, as in b'north'."""
    if np.ndim(values) == 1 and getattr(values, "dtype", np.dtype(float)).kind in "OS":
        cells = pd.Series(values)
        if isinstance(first_known(cells), bytes | list | dict | np.ndarray):
            values = cells.astype(object).map(str, na_action="ignore")
    return read_column(values, name)


def _texts(value: Any) -> Array:
    if isinstance(value, Factor):
        return np.array(value.labels, object)[value.codes]
    items = list(value) if isinstance(value, set | frozenset) else np.atleast_1d(value)
    return factors.texts(items)


def _equal(left: Value, right: Value) -> Array:
    is_text = any(isinstance(x, Factor) and not x.is_logical for x in (left, right))
    return np.equal(*map(_texts if is_text else numbers, (left, right)))


def _ordering(sign: str) -> Function:
    def call(memory: Memory, left: Value, right: Value) -> Truth:
        return logical(numbers(REMEMBERING[sign](memory, left, right)) == 1)

    return call


def _ifelse(_: Memory, condition: Value, yes: Value, no: Value) -> Column:
    if isinstance(yes, str) or isinstance(no, str):
        return Factor.of(np.where(numbers(condition), _texts(yes), _texts(no)))
    return np.where(numbers(condition), numbers(yes), numbers(no))


def _cut(_: Memory, x: Value, breaks: Value, right: bool = True, **keywords: bool) -> Factor:
    ends, lowest = np.unique(numbers(breaks)), keywords.get("include.lowest", False)
    return factors.binned(numbers(x), ends, [f"{end:g}" for end in ends], right, lowest)


def _factor(
    _: Memory, x: Column, levels: Any = None, labels: Any = None, ordered: object = None
) -> Factor:
    factor = as_factor(x, "its argument")
    if levels is not None:
        names = tuple(np.atleast_1d(levels if labels is None else labels).tolist())
        factor = Factor(
            factors.ranks(factor, np.atleast_1d(levels).tolist()).astype(int) - 1, names
        )
    return replace(factor, ordered=bool(getattr(x, "ordered", 0) if ordered is None else ordered))


def _combine(_: Memory, /, *args: object, **named: object) -> object:
    values = combine(*args, **named)
    return values.astype(float) if isinstance(values, np.ndarray) else values


def _as_numeric(memory: Memory, x: Value) -> Array:
    return factors.ranks(x, memory["levels"]) if "levels" in memory else numbers(x)


_FUNCTIONS_1: dict[str, Function] = {
    **{sign: _ordering(sign) for sign in ORDERINGS},
    "==": lambda _, a, b: logical(_equal(a, b)),
    "!=": lambda _, a, b: logical(~_equal(a, b)),
    "&": lambda _, a, b: logical(np.logical_and(numbers(a), numbers(b))),
    "|": lambda _, a, b: logical(np.logical_or(numbers(a), numbers(b))),
    "!": lambda _, a: logical(numbers(a) == 0),
    "%in%": lambda _, x, among: logical(pd.Index(_texts(x)).isin(_texts(among))),
    "ifelse": _ifelse,
    "c": _combine,
    "log": lambda _, x, base=math.e: np.log(numbers(x)) / np.log(numbers(base)),
    "round": lambda _, x, digits=0: np.round(numbers(x), int(digits)),
    **dict.fromkeys(["factor", "as.factor", "C"], _factor),
    **dict.fromkeys(["ordered", "as.ordered"], partial(_factor, ordered=True)),
    "cut": _cut,
    "relevel": lambda _, x, ref: factors.with_first(as_factor(x, "its argument"), ref),
    "as.numeric": _as_numeric,
    "as.integer": lambda memory, x: np.trunc(_as_numeric(memory, x)),
}


EARLIER_DIALECTS = {1: Dialect(_read, (), _FUNCTIONS_1), 2: Dialect(_read, (), {})}
