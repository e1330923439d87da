"""P-splines in one or two variables: their options, their knots and their smoothness."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import repeat
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, interval, some, whole_number
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis.basis import MOST_COLUMNS, Basis, check_width, numbered
from gamboost.learners.basis.by import By
from gamboost.learners.basis.encoders import BSplines, Product
from gamboost.learners.term import Context, strength
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.rounding import common_step, rounded_breaks
from gamboost.linalg.smoother import with_df
from gamboost.linalg.splines import Spline

# An option for all variables, or a list or mapping with an entry for each.
PerMargin: TypeAlias = ArrayLike | Sequence[object] | Mapping[str, object] | None
KNOTS = 20  # inner ones, by default
_NEARLY_FREE = 1e-4  # df above those of a line, which keep a margin's λ finite


class Margin(NamedTuple):
    """What the user asked for one variable."""

    variable: Expression
    knots: int | Array | str
    boundary: tuple[float, float] | None
    degree: int
    cyclic: bool
    flat: bool = False  # beyond the range

    def spline(self, context: Context) -> Spline:
        x, name = context.frame.numbers(self.variable), title(self.variable)
        low, high = x.min(), x.max()
        if self.boundary is not None:
            if low < self.boundary[0] or high > self.boundary[1]:
                raise ValueError(f"{name!r} runs from {low:g} to {high:g}, beyond boundary.knots.")
            low, high = self.boundary
        elif self.cyclic and context.conventions.period_adds_step:
            high += _step(np.unique(x))
        if isinstance(self.knots, int):
            breaks = np.linspace(low, high, self.knots + 2)
        elif isinstance(self.knots, str):
            breaks = _quantile_breaks(x, low, high, KNOTS)
        elif low < self.knots[0] and self.knots[-1] < high:
            breaks = np.array([low, *self.knots, high])
        else:
            raise ValueError(
                f"The knots must lie strictly inside the range of {name!r}, {low:g} to {high:g}. "
                "Widen it with boundary.knots. A single number is a count of knots."
            )
        if not (breaks[1:] > breaks[:-1]).all():
            raise ValueError(f"{name!r} varies by no more than rounding, or its knots repeat.")
        spline = Spline(breaks, self.degree, self.cyclic, self.flat)
        if isinstance(self.knots, int) and self.boundary is None and _mostly_empty(spline, x):
            if context.conventions.knots_follow_values:
                breaks = _quantile_breaks(x, low, high, self.knots)
                return Spline(breaks, self.degree, self.cyclic, self.flat)
            context.warn(
                f"Most knot intervals hold no value of {name!r}, as with a far outlier. "
                'Transform it, or set knots = "quantile".'
            )
        return spline


def _quantile_breaks(x: Array, low: float, high: float, count: int) -> Array:
    inner = np.quantile(distinct := np.unique(x), np.linspace(0, 1, count + 2)[1:-1])
    return rounded_breaks(np.unique([low, *inner, high]), distinct)


def _step(distinct: Array) -> float:
    """The step from the last weekday, month or hour to the first. 0 for a continuous variable."""
    if not (distinct % 1).any() and np.ptp(distinct) < 2**53:
        return float(np.gcd.reduce(np.diff(distinct).astype(np.int64)))
    return common_step(distinct, 1000) or 0.0


def margins(
    variables: Variables, knots: Any, boundary: PerMargin, degree: int, cyclic: PerMargin = False
) -> list[Margin]:
    if len(variables) == 2 and isinstance(knots, list | tuple) and np.shape(knots[:1]) == (1,):
        raise ValueError("For two variables, give knots by name, as in list(lon = 4, lat = 6).")
    degree = whole_number("degree", degree, 0, 10)
    if isinstance(cyclic, list | tuple | np.ndarray) and len(cyclic) == len(variables):
        cyclic = {title(v): bool(wraps) for v, wraps in zip(variables, cyclic, strict=True)}
    inner = map(_checked_knots, per_margin("knots", knots, variables, KNOTS))
    outer = intervals("boundary.knots", boundary, variables)
    wraps = (flag("cyclic", x) for x in per_margin("cyclic", cyclic, variables, False))
    return list(map(Margin, variables, inner, outer, repeat(degree), wraps))


def intervals(name: str, ends: PerMargin, variables: Variables) -> list[tuple[float, float] | None]:
    return [None if x is None else interval(name, x) for x in per_margin(name, ends, variables)]


def per_margin(name: str, value: Any, variables: Variables, default: object = None) -> list[object]:
    """An option for each variable: from a mapping by name, a list of vectors, or one for all."""
    titles = [title(variable) for variable in variables]
    if isinstance(value, Mapping):
        if unknown := [key for key in value if key not in titles]:
            raise ValueError(f"{name} names {some(unknown)}, but the term has {some(titles)}.")
        return [value.get(key, default) for key in titles]
    nested = isinstance(value, list | tuple) and any(x is None or np.ndim(x) for x in value)
    return list(value) if nested and len(value) == len(titles) else [value] * len(titles)


def spline_basis(context: Context, wanted: list[Margin], order: int) -> Basis:
    variables = tuple(margin.variable for margin in wanted)
    for margin in wanted:
        context.frame.numbers(margin.variable)
        if context.is_constant(margin.variable):
            return context.inert(margin.variable, variables)
    splines = [margin.spline(context) for margin in wanted]
    width = int(np.prod([spline.width for spline in splines]))
    check_width(width)
    if any(order >= spline.width and not spline.cyclic for spline in splines):
        raise ValueError(f"differences = {order} needs more than {order} B-splines. Add knots.")
    encoders = tuple(map(BSplines, variables, splines))
    penalties = (Penalty.of_differences(spline.width, order, spline.cyclic) for spline in splines)
    encoder = encoders[0] if len(encoders) == 1 else Product(encoders)
    return Basis(encoder, numbered(width), reduce(Penalty.times, penalties), "smooth")


def splines_of(basis: Basis) -> list[Spline]:
    return [leaf.spline for leaf in basis.encoder.leaves() if isinstance(leaf, BSplines)]


def _checked_knots(knots: Any) -> int | Array | str:
    if isinstance(knots, str):
        if knots != "quantile":
            raise ValueError(f'knots must be a count, positions or "quantile", not {knots!r}.')
        return knots
    if np.size(knots) == 1:
        return whole_number("knots", np.ravel(knots).tolist()[0], 0, MOST_COLUMNS)
    positions = np.sort(np.asarray(knots, float))
    if positions.ndim != 1 or not len(positions) or not np.isfinite(positions).all():
        raise ValueError("knots must be a count, or a vector of finite positions.")
    return positions


def _mostly_empty(spline: Spline, x: Array) -> bool:
    """Whether most intervals are empty, although there are distinct values enough for more."""
    for values in (x[:500], x):  # the first rows nearly always settle it
        occupied = np.count_nonzero(np.bincount(spline.locate(values)[0]))
        if 2 * occupied >= len(spline.breaks) - 1:
            return False
    return bool(len(np.unique(x)) > 2 * occupied)


class Smoothness(NamedTuple):
    """One df or λ for the whole term or, for a surface, one for each margin."""

    df: float | None
    lambda_: float | None
    margins: tuple[float, ...] = ()  # the df of each, or else its λ

    @classmethod
    def of(cls, df: PerMargin, lambda_: PerMargin, variables: Variables) -> "Smoothness":
        name, given = ("df", df) if lambda_ is None else ("lambda", lambda_)
        if isinstance(given, Mapping):
            given = per_margin(name, given, variables, "nothing")
        if len(variables) == 1 or not (
            isinstance(given, list | tuple | np.ndarray) and len(given) == 2
        ):
            return cls(*strength(df, lambda_))
        checked = (strength(x, None)[0] if lambda_ is None else strength(None, x)[1] for x in given)
        first, second = (value or 0.0 for value in checked)
        if lambda_ is None:
            return cls(first * second, None, (first, second))
        return cls(None, 1.0, (first, second))

    def by_margin(self, basis: Basis, context: Context, order: int) -> Basis:
        """The basis with the penalty λ₁K₁ ⊗ I + λ₂I ⊗ K₂. Under df, only their ratio is kept."""
        if not self.margins or basis.kind == "inert":
            return basis
        leaves = [x for x in basis.encoder.leaves() if isinstance(x, BSplines)]
        penalties = []
        for leaf, value in zip(leaves, self.margins, strict=True):
            penalty = Penalty.of_differences(leaf.spline.width, order, leaf.spline.cyclic)
            lambda_ = value if self.df is None else _margin_lambda(leaf, penalty, value, context)
            penalties.append(penalty.scaled(lambda_))
        return replace(basis, penalty=Penalty.times(*penalties))

    def finish(
        self, basis: Basis, by: By, context: Context, default: int, left_out: int = 0
    ) -> Basis:
        """The basis with `by` and its df or λ. Centring has removed `left_out` directions."""
        result = by.finish(basis, context, self.df, self.lambda_, default)
        if not (self.margins and self.df) or result.kind == "inert":
            return result
        if self.df <= left_out:
            raise ValueError(
                "These df are those of the plane that centring leaves out. Raise them."
            )
        return result.with_strength((self.df - left_out) * (result.width // basis.width), None)


def _margin_lambda(leaf: BSplines, penalty: Penalty, df: float, context: Context) -> float:
    """The λ that gives a margin its df alone, times its width, as the other margin repeats it."""
    if df < penalty.nullity:
        least = f"{penalty.nullity}, the dimension that the penalty leaves free"
        raise ValueError(f"df = {df:g} for {title(leaf.variable)!r} is below {least}.")
    gram = leaf.design(context.frame).gram(context.weights)
    return with_df(gram, penalty, max(df, penalty.nullity + _NEARLY_FREE)).lambda_ * len(penalty)
