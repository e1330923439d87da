"""A formula's comparisons and conditions. As in R, what is undefined stays so."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.frame.columns import DATE, Column, Factor, Value, numbers
from gamboost.frame.functions.factors import Memory, Text, as_printed, ranks, texts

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
        if _factor_among(left, right) is None:
            return _compared(compare, numbers(left), numbers(right))
        return _compared(compare, *_as_labels(left, right))

    return call


def _as_labels(*sides: Value) -> list[Array]:
    """Both sides as labels, numbers by 15 digits. Refuses a date as text beside its days."""
    written = [str(x) for side in sides if isinstance(side, str | list) for x in np.ravel(side)]
    dates = [text for text in written if DATE.match(text)]
    for side in (side for side in sides if dates and not isinstance(side, str | list)):
        if not isinstance(side, Factor) or any(x.lstrip("-").isdigit() for x in side.labels):
            raise ValueError(f'Compare the column itself with as.Date("{dates[0]}").')
    return [texts(_printed(side)) for side in sides]


def _printed(value: Value) -> object:
    if isinstance(value, Factor):
        return Factor(
            value.codes,
            tuple(float(as_printed(x)) if isinstance(x, float) else x for x in value.levels),
        )
    return as_printed(value)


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
    """Whether each x is in the table. Unlike in R, an undefined value does not become FALSE."""
    table = list(table) if isinstance(table, set | frozenset) else table
    both_sides = _as_labels(x, table) if is_text(x) or is_text(table) else map(numbers, (x, table))
    values, wanted = map(np.atleast_1d, both_sides)
    return logical(pd.Index(values).isin(wanted), pd.isna(values))


def ifelse(test: Value, yes: Value, no: Value) -> Column:
    condition = numbers(test)
    if isinstance(yes, str | Text) or isinstance(no, str | Text):  # R takes a factor's codes
        chosen = np.where(condition, texts(as_printed(yes)), texts(as_printed(no)))
        return Text.of(np.where(np.isnan(condition), np.array(None), chosen))
    return np.where(np.isnan(condition), np.nan, np.where(condition, numbers(yes), numbers(no)))
