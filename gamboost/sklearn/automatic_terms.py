"""Terms for each column of any table. Tuning decides how much of them to use."""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.columns import Column, Factor, as_factor, is_missing
from gamboost.frame.expression import Call, Literal, Name
from gamboost.frame.typed_text import warn_unless_identifier
from gamboost.frame.weights import rescaled
from gamboost.learners.bols import bols
from gamboost.learners.brandom import brandom
from gamboost.learners.bstick import bstick
from gamboost.learners.term import Term

_DIRECTIONS = {1: "increasing", -1: "decreasing"}
MANY_ROWS = 5000  # from which the rows themselves can say how much detail a term needs
_KNOTS = 40
_MONOTONE_KNOTS, _MONOTONE_DF = 100, 8  # on many rows
_TAIL = 0.01  # of the rows at each end, which must not tilt a line
_NUMBER_DF, _FACTOR_DF = 2, 6


class Covariate(NamedTuple):
    name: str
    column: Column
    is_date: bool
    direction: int  # 1 or −1 if its effect must be monotone


def terms_of(covariate: Covariate, weights: Array) -> list[Term]:
    """A line and a curve for a number. A constant or an identifier has no term."""
    name, column, is_date, direction = covariate
    known = ~is_missing(column)
    count = len(as_factor(column, name).observed().levels)
    if count + (not known.all()) < 2:
        return []
    if isinstance(column, Factor):
        if direction:
            return [bstick(name, df=_df(_FACTOR_DF, count), constraint=_DIRECTIONS[direction])]
        if count > max(0.9 * known.sum(), 0.9 * rescaled(weights)[known].sum(), 20):
            warn_unless_identifier(column, name)
            return []
        return [brandom(name, df=_df(_FACTOR_DF, count + (not known.all())))]
    constraint = {"constraint": _DIRECTIONS[direction]} if direction else {}
    line = bstick(name, knots=0, df=2, **constraint)
    if count <= 2:
        return [line]
    if not (constraint or is_date):
        line = _trimmed_line(name, np.asarray(column)[known], weights[known]) or line
    if constraint and len(weights) >= MANY_ROWS:  # a later term could only rise, and not sharpen it
        return [
            line,
            bstick(name, knots=_MONOTONE_KNOTS, df=_df(_MONOTONE_DF, count), **constraint),
        ]
    return [line, bstick(name, knots=_KNOTS, df=_df(_NUMBER_DF, count), **constraint)]


def _df(most: float, count: int) -> float:
    """The df for `count` values: short of all, so that rare ones are still shrunken."""
    return min(most, round(1 + 0.8 * max(count - 1, 1), 1))


def _trimmed_line(name: str, values: Array, weights: Array) -> Term | None:
    shares = np.array([_TAIL, 1 - _TAIL]) - 1e-9  # so that rounding in the weights breaks no tie
    low, high = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    if low == high:
        return None
    digits = 2 - int(np.floor(np.log10(high - low)))
    floor, ceiling = (Literal(round(float(end), digits)) for end in (low, high))
    return bols(Call("pmin", (Call("pmax", (Name(name), floor)), ceiling)))
