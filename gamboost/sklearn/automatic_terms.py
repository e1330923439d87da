"""A term for each column of any table. Tuning decides how much of it to use."""

from typing import NamedTuple

from gamboost.arrays import Array
from gamboost.frame.columns import Column, Factor, as_factor, is_missing
from gamboost.frame.typed_text import warn_unless_identifier
from gamboost.frame.weights import rescaled
from gamboost.learners.brandom import brandom
from gamboost.learners.bstick import bstick
from gamboost.learners.term import Term

_DIRECTIONS = {1: "increasing", -1: "decreasing"}
_KNOTS = 40
_NUMBER_DF, _FACTOR_DF = 2, 6  # A stiff curve starts nearly straight, and bends in later steps.


class Covariate(NamedTuple):
    name: str
    column: Column
    direction: int  # 1 or −1 if its effect must be monotone


def term_of(covariate: Covariate, weights: Array) -> Term | None:
    """None for a constant or an identifier."""
    name, column, direction = covariate
    known = ~is_missing(column)
    count = len(as_factor(column, name).observed().levels)
    if count + (not known.all()) < 2:
        return None
    if not isinstance(column, Factor):
        constraint = {"constraint": _DIRECTIONS[direction]} if direction else {}
        return bstick(name, knots=_KNOTS, df=_df(_NUMBER_DF, count), **constraint)
    if count > max(0.9 * known.sum(), 0.9 * rescaled(weights)[known].sum(), 20):
        warn_unless_identifier(column, name)
        return None
    return brandom(name, df=_df(_FACTOR_DF, count + (not known.all())))


def _df(most: float, count: int) -> float:
    """The df for `count` values: short of all, so that rare ones are still shrunken."""
    return min(most, round(1 + 0.8 * max(count - 1, 1), 1))
