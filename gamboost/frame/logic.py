"""A formula's comparisons and conditions. As in R, what is undefined stays so."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gamboost.frame.columns import Column, Factor, Value, numbers
from gamboost.frame.factors import Memory, as_printed, ranks, texts
from gamboost.linalg.native import Array

Truth = Factor | bool | float  # a single value is NaN if it is undefined


def logical(truth: Array, undefined: Array | bool = False) -> Truth:
    if not np.ndim(truth):
        return np.nan if undefined else bool(truth)
    return Factor(np.where(undefined, -1, truth.astype(np.int64)), (False, True))


def _compared(compare: np.ufunc, left: Array, right: Array) -> Truth:
    return logical(compare(left, right), pd.isna(left) | pd.isna(right))


def is_text(value: object) -> bool:
    if isinstance(value, Factor):
        return not value.is_logical
    items = list(value) if isinstance(value, set | frozenset) else value
    return np.asarray(items).dtype.kind in "OU"


def equality(compare: np.ufunc) -> Callable[[Value, Value], Truth]:
    def call(left: Value, right: Value) -> Truth:
        read = numbers if _factor_among(left, right) is None else texts
        return _compared(compare, read(left), read(right))

    return call


def ordering(compare: np.ufunc) -> Callable[[Memory, Value, Value], Truth]:
    def call(memory: Memory, left: Value, right: Value) -> Truth:
        factor = _factor_among(left, right)
        if factor is None and "levels" not in memory:
            return _compared(compare, numbers(left), numbers(right))
        if factor is not None and "levels" not in memory:
            if not factor.ordered:
                raise ValueError("Only numbers and ordered factors have an order.")
            memory["levels"] = factor.levels
        return _compared(compare, ranks(left, memory["levels"]), ranks(right, memory["levels"]))

    return call


def _factor_among(*values: Value) -> Factor | None:
    return next((x for x in values if isinstance(x, Factor) and not x.is_logical), None)


def both(a: Array, b: Array) -> Truth:
    false = (a == 0) | (b == 0)
    return logical(~false, ~false & (np.isnan(a) | np.isnan(b)))


def either(a: Array, b: Array) -> Truth:
    true = (np.abs(a) > 0) | (np.abs(b) > 0)
    return logical(true, ~true & (np.isnan(a) | np.isnan(b)))


def negated(a: Array) -> Truth:
    return logical(a == 0, np.isnan(a))


def among(x: Value, table: Value) -> Truth:
    """Unlike in R, an undefined value does not become FALSE."""
    table = list(table) if isinstance(table, set | frozenset) else table
    read = texts if is_text(x) or is_text(table) else numbers
    values = np.atleast_1d(read(x))
    return logical(pd.Index(values).isin(np.atleast_1d(read(table))), pd.isna(values))


def ifelse(test: Value, yes: Value, no: Value) -> Column:
    condition = numbers(test)
    if is_text(yes) or is_text(no):
        chosen = np.where(condition, texts(as_printed(yes)), texts(as_printed(no)))
        return Factor.of(np.where(np.isnan(condition), np.array(None), chosen))
    return np.where(np.isnan(condition), np.nan, np.where(condition, numbers(yes), numbers(no)))
