"""Broken sticks: effects that are straight between knots, and level beyond the data."""

from dataclasses import replace
from functools import reduce

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import one_of, whole_number
from gamboost.frame.columns import as_factor
from gamboost.frame.expression import Expression, title
from gamboost.learners.basis.basis import MOST_COLUMNS, Basis, check_width, numbered
from gamboost.learners.basis.contrasts import encode_factor
from gamboost.learners.basis.encoders import BSplines, Encoder, Product
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.penalties import Penalty, differences
from gamboost.linalg.rounding import rounded_breaks
from gamboost.linalg.splines import Spline

_SIGNS = {"increasing": 1, "decreasing": -1, "none": 0}


@learner
def bstick(*x: Variable, knots: int = 20, df: float = 4, constraint: str = "none") -> Term:
    """A broken stick: straight between knots that follow the rows, and level beyond their range.

    The steps from knot to knot are penalised. So it suits skewed variables, and cannot swing
    where there is no data. Unlike `bbs`, it does not leave a straight line free.

    Parameters
    ----------
    *x
        A number or, for an interaction, two variables, which may be factors.
    knots
        The most inner knots of each number. They lie near its quantiles.
    df
        The strength of the penalty.
    constraint
        For one number or ordered factor: "increasing" or "decreasing".

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ bstick(hipcirc)", bodyfat)
    >>> model.predict({"hipcirc": [132, 500]}).round(1).tolist()
    [48.5, 48.5]
    """
    variables = as_variables(x, 2)
    count = whole_number("knots", knots, 0, MOST_COLUMNS)
    sign = _SIGNS[one_of("constraint", constraint, _SIGNS)]
    asked, _ = strength(df, None)

    def build(context: Context) -> Basis:
        are_factors = list(map(context.is_factor, variables))
        if sign and (variables[1:] or (are_factors[0] and not _is_ordered(context, variables[0]))):
            raise ValueError("A constraint needs one number, or one ordered factor.")
        for variable in filter(context.is_constant, variables):
            return context.inert(variable, variables)
        margins = (_margin(context, x, count, bool(sign)) for x in variables)
        encoders, penalties = zip(*margins, strict=True)
        width = int(np.prod(list(map(len, penalties))))
        if not all(are_factors):
            check_width(width)
        encoder = encoders[0] if len(encoders) == 1 else Product(encoders)
        kind = "levels" if all(are_factors) else "linear" if width == 2 else "smooth"
        basis = Basis(encoder, numbered(width), reduce(Penalty.times, penalties), kind, asked)
        if not sign:
            return basis
        held = Constraint(sign * differences(width, 1), "cumulative")
        return replace(basis, constraint=held, constrained=variables)

    return Term(variables, build)


def _is_ordered(context: Context, variable: Expression) -> bool:
    return context.frame.factor(variable).ordered


def _margin(
    context: Context, variable: Expression, count: int, is_monotone: bool
) -> tuple[Encoder, Penalty]:
    if context.is_factor(variable):
        factor = context.frame.factor(variable)
        if is_monotone:  # a level without rows must keep its place between its neighbours too
            factor = as_factor(context.frame.variable(variable), title(variable))
        encoder, _, names = encode_factor(variable, factor, "contr.dummy")
        size = len(names)
        return encoder, Penalty.of_differences(size, 1) if factor.ordered else Penalty.ridge(size)
    breaks = _breaks(context.frame.numbers(variable), context.weights, count + 2)
    return BSplines(variable, Spline(breaks, 1, flat=True)), Penalty.of_differences(len(breaks), 1)


def _breaks(x: Array, weights: Array, count: int) -> Array:
    """Quantiles, half by rows and half by distinct values. No tied value takes up several."""
    values, places = np.unique(x, return_inverse=True)
    if len(values) <= count:
        return rounded_breaks(values, values)
    shares = np.bincount(places, weights) / (weights.sum() or 1)
    shares = np.minimum((shares + 1 / len(values)) / 2, 1 / count)
    middles = shares.cumsum() - shares / 2
    wanted = np.linspace(middles[0], middles[-1], count) - 1e-12  # so that rounding breaks no tie
    return rounded_breaks(values[np.unique(middles.searchsorted(wanted))], values)
