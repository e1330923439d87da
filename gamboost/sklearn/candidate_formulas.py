"""Three additive formulas for any table, from stiff to flexible. Held-out rows choose one."""

from collections.abc import Iterator, Mapping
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
_TAILS = 0.002, 0.01  # of the rows at each end, which must not tilt a line: alone, or with a curve


class Covariate(NamedTuple):
    name: str
    column: Column
    is_date: bool
    direction: int  # 1 or −1 if its effect must be monotone


def candidate_formulas(covariates: list[Covariate], weights: Array) -> Iterator[list[Term]]:
    """The terms of lines, of lines and gentle bends, and of detailed curves, without repeats."""
    each = [x for covariate in covariates if (x := _terms(covariate, weights))]
    found = ([term for terms in own for term in terms] for own in zip(*each, strict=True))
    return iter({str(formula): formula for formula in found}.values())


def _terms(covariate: Covariate, weights: Array) -> list[list[Term]]:
    """A covariate's terms in each of the three formulas. A constant or an identifier has none."""
    name, column, is_date, direction = covariate
    known = ~is_missing(column)
    count = len(as_factor(column, name).observed().levels)
    if count + (not known.all()) < 2:
        return []
    if isinstance(column, Factor):
        is_identifier = count > max(0.9 * known.sum(), 0.9 * rescaled(weights)[known].sum(), 20)
        if is_identifier:
            warn_unless_identifier(column, name)
            return []
        return [[brandom(name, df=_df(6, count + (not known.all())))]] * 3
    values, weights = np.asarray(column)[known], weights[known]
    constraint: Mapping[str, str] = {"constraint": _DIRECTIONS[direction]} if direction else {}

    def stick(knots: int, df: float) -> Term:
        return bstick(name, knots=knots, df=_df(df, min(count, knots + 2)), **constraint)

    line = bstick(name, knots=0, df=2, **constraint)
    if count <= 2:
        return [[stick(0, 2)]] * 3
    alone, beside = (
        line if constraint or is_date else _trimmed_line(name, values, weights, x) or line
        for x in _TAILS
    )
    return [[alone], [beside, stick(20, 2)], [stick(40, 6)]]


def _df(most: float, count: int) -> float:
    """The df for `count` values: short of all, so that rare ones are still shrunken."""
    return min(most, round(1 + 0.8 * (count - 1), 1))


def _trimmed_line(name: str, values: Array, weights: Array, tail: float) -> Term | None:
    shares = np.array([tail, 1 - tail]) - 1e-9  # so that rounding in the weights breaks no tie
    low, high = np.quantile(values, shares, weights=weights, method="inverted_cdf")
    if low == high:
        return None
    digits = 2 - int(np.floor(np.log10(high - low)))
    floor, ceiling = (Literal(round(float(end), digits)) for end in (low, high))
    return bols(Call("pmin", (Call("pmax", (Name(name), floor)), ceiling)))
