"""The points at which a partial effect is shown, in terms of the data's own columns."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.training_summary import POINTS, TrainingSummary
from gamboost.frame.columns import Column, Factor
from gamboost.frame.expression import Call, Expression, Literal, Name, names
from gamboost.frame.frame import Frame, Scope
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import BSplines, Indicators
from gamboost.learners.basis.signal import signal_of
from gamboost.learners.bmrf import Regions

_MOST_POINTS = 2_000_000
_RELABELLING = ("factor", "as.factor", "ordered", "as.ordered", "C", "relevel", "as.character")


class EvaluationGrid(NamedTuple):
    """Every combination of the columns' values. Factors run slowest, and the last axis fastest."""

    values: dict[str, Array | Factor]
    factors: list[str]
    axes: list[str]  # the numeric columns that vary: at most two
    scope: Scope
    log_shift: float | None  # c, if the only axis is evenly spaced in log(x + c)

    @property
    def varying(self) -> list[str]:
        """The columns that are not fixed, from the slowest to the fastest."""
        return self.factors + self.axes

    @property
    def shape(self) -> list[int]:
        return [len(self.values[name]) for name in self.varying]

    def frame(self) -> Frame:
        """The points as rows."""
        size = math.prod(self.shape)
        positions = np.indices(self.shape).reshape(-1, size)
        places = dict(zip(self.varying, positions, strict=True))
        fixed = np.zeros(size, int)
        columns = {name: values[places.get(name, fixed)] for name, values in self.values.items()}
        return Frame(columns, self.scope, size)

    def with_values(self, chosen: Mapping[str, Column]) -> "EvaluationGrid":
        """The grid with the user's values. They replace an only axis, or else each gets a line."""
        lines = [name for name in chosen if [name] != self.axes]
        given = {name: x for name, x in chosen.items() if isinstance(x, np.ndarray | Factor)}
        factors = list(dict.fromkeys(self.factors + lines))
        axes = [name for name in self.axes if name not in lines]
        return checked(self._replace(values=self.values | given, factors=factors, axes=axes), "at")

    def at_missing(self, chosen: Collection[str]) -> "EvaluationGrid | None":
        """The grid with its only axis, or else its first factor, missing.

        None if that never was, or if the user has `chosen` its values.
        """
        names = self.axes or self.factors[:1]
        if len(names) != 1 or names[0] not in (self.scope.gaps or ()) or names[0] in chosen:
            return None
        own = self.values[names[0]]
        missing = (
            replace(own, codes=np.array([-1])) if isinstance(own, Factor) else np.array([np.nan])
        )
        return self._replace(values=self.values | {names[0]: missing})

    def axis(self, name: str) -> pd.Index:
        """A column's values, for display."""
        return for_display(self.values[name], name, self.scope)


def for_display(values: Array | Factor, name: str, scope: Scope) -> pd.Index:
    """Some values in the type that the user's column had."""
    if isinstance(values, Factor):
        return pd.CategoricalIndex(values.to_pandas(), name=name)
    clock = scope.clocks.get(name)
    return pd.Index(values if clock is None else clock.to_pandas(values), name=name)


def single_value(one: Array | Factor, name: str, scope: Scope) -> object:
    """The value of a column of one row, as the user would write it."""
    return for_display(one, name, scope).tolist()[0]


def evaluation_grids(
    bases: Sequence[Basis], scope: Scope, summary: TrainingSummary, only: Sequence[str] = ()
) -> Iterator[EvaluationGrid]:
    """One grid or, beyond two numeric columns, one for each with the others at their medians.

    It has the terms' columns, or `only` some.
    """
    variables = [variable for basis in bases for variable in basis.variables]
    columns = only or scope.column_names(variables)
    levels = {
        name: x for name in columns if (x := column_levels(name, bases, scope, summary)) is not None
    }
    multipliers = {basis.by.name for basis in bases if isinstance(basis.by, Name)}
    others = (v for b in bases for v in b.variables if v != b.by or _is_own_multiplier(b))
    multipliers -= {*scope.clocks, *scope.column_names(others), *only}
    numeric = [name for name in columns if name not in levels and name not in multipliers]
    for axes in [numeric] if len(numeric) <= 2 else [[name] for name in numeric]:
        values: dict[str, Array | Factor] = {}
        shift = log_shift(axes[0], variables) if len(axes) == 1 else None
        for name in columns:
            if name in axes:
                values[name] = _spaced(summary.rug(name)[0], summary.rug(name)[-1], shift)
                if len(axes) == 1:
                    values[name] = _with_knots(np.asarray(values[name]), name, bases)
            elif name in numeric:
                values[name] = np.array([summary.median(name)])
            elif name in levels:
                values[name] = levels[name]
            else:
                values[name] = np.array([_multiplier(name, bases, summary)])
        yield checked(EvaluationGrid(values, list(levels), axes, scope, shift), bases[0].label)


def _spaced(low: float, high: float, shift: float | None) -> Array:
    if shift is None:
        return np.linspace(low, high, POINTS)
    return np.r_[low, np.geomspace(low + shift, high + shift, POINTS)[1:-1] - shift, high]


def _with_knots(points: Array, name: str, bases: Sequence[Basis]) -> Array:
    """With the knots of any curve that has more of them, whose peaks the points would miss."""
    for leaf in (leaf for basis in bases for leaf in basis.encoder.leaves()):
        if not (isinstance(leaf, BSplines) and leaf.variable == Name(name)):
            continue
        if len(knots := leaf.spline.breaks) > POINTS:
            points = np.union1d(points, knots.clip(points[0], points[-1]))
    return points


def signal_grid(
    bases: Sequence[Basis], scope: Scope, summary: TrainingSummary
) -> EvaluationGrid | None:
    """The points of a signal that all terms share, for each level of their factors, or None."""
    signals = [signal for basis in bases if (signal := signal_of(basis.encoder))]
    if len(signals) < len(bases) or len({(x.variable, x.points.tobytes()) for x in signals}) != 1:
        return None
    others = scope.column_names(v for x in bases for v in x.variables if v != signals[0].variable)
    if scope.matrices.keys() & others:
        return None
    axis = signals[0].axis
    while axis in (*others, *scope.objects, *scope.clocks, *(scope.gaps or ())):
        axis += "_"
    values: dict[str, Array | Factor] = {axis: np.sort(signals[0].points)}
    factors = []
    for name in others:
        if (levels := column_levels(name, bases, scope, summary)) is not None:
            values[name] = levels
            factors.append(name)
        elif all(x.by == Name(name) for x in bases if name in scope.column_names(x.variables)):
            values[name] = np.array([_multiplier(name, bases, summary)])
        else:
            return None
    return checked(EvaluationGrid(values, factors, [axis], scope, None), bases[0].label)


def checked(grid: EvaluationGrid, subject: str) -> EvaluationGrid:
    """The grid, unless it is too large."""
    if math.prod(grid.shape) > _MOST_POINTS:
        raise ValueError(f"{subject} has too many combinations to show. Use predict().")
    return grid


def _is_own_multiplier(basis: Basis) -> bool:
    """Is `by` the term's only variable, as in bbs(x, by = x), outside a decomposition?"""
    return len(basis.variables) == 1 and not basis.group


def _multiplier(name: str, bases: Sequence[Basis], summary: TrainingSummary) -> float:
    """The value of a number in `by`: 1, or its median if other terms join and 1 is out of range."""
    if all(basis.by == Name(name) for basis in bases):
        return 1.0
    rug = summary.rug(name)
    return 1.0 if rug[0] <= 1 <= rug[-1] else summary.median(name)


def log_shift(name: str, variables: Iterable[Expression]) -> float | None:
    """c, if a column enters only as log(x + c). It is 0 for log(x), and 1 for log1p(x)."""
    shifts = {_shift(Name(name), x) for x in variables if Name(name) in names(x)}
    return shifts.pop() if len(shifts) == 1 else None


def _shift(column: Name, variable: Expression) -> float | None:
    match variable:
        case Call("log1p", (x,)) if x == column:
            return 1.0
        case Call("log" | "log2" | "log10", (x,)) if x == column:
            return 0.0
        case Call("log" | "log2" | "log10", (Call("+", (x, Literal(c)) | (Literal(c), x)),)):
            return float(c) if x == column and isinstance(c, int | float) and c >= 0 else None
    return None


def column_levels(
    name: str, bases: Sequence[Basis], scope: Scope, summary: TrainingSummary
) -> Array | Factor | None:
    """A column's values, if it is a factor or serves as one."""
    is_factor = summary.is_factor(name)
    for leaf in (leaf for basis in bases for leaf in basis.encoder.leaves()):
        variable = leaf.variable
        if not isinstance(leaf, Indicators) or Name(name) not in names(variable):
            continue
        if isinstance(leaf, Regions) and isinstance(variable, Name):
            return Factor(np.arange(len(leaf.levels)), leaf.levels)
        if is_factor and isinstance(variable, Name):  # it may know levels that no row has
            known = summary.distinct(name)
            assert isinstance(known, Factor)
            return Factor(np.arange(len(leaf.levels)), leaf.levels, known.ordered)
        if not isinstance(variable, Call):
            return summary.distinct(name)
        if variable.function in _RELABELLING:
            return _in_declared_order(name, summary.distinct(name), leaf, scope)
    return summary.distinct(name) if is_factor else None


def _in_declared_order(
    name: str, values: Array | Factor, leaf: Indicators, scope: Scope
) -> Array | Factor:
    """The values in the order of the levels that an expression such as factor(x) gives them."""
    if scope.column_names([leaf.variable]) != [name]:
        return values
    codes = Frame({name: values}, scope, len(values)).codes(leaf.variable, leaf.levels, True)
    values = values[np.argsort(codes, kind="stable")[np.count_nonzero(codes < 0) :]]
    if not isinstance(values, Factor):
        return values
    return Factor(
        np.arange(len(values)), tuple(values.levels[j] for j in values.codes), values.ordered
    )


def default_reference(
    name: str, bases: Sequence[Basis], scope: Scope, summary: TrainingSummary
) -> Array | Factor:
    """What ratios and contrasts compare with: the first level, or the median."""
    if (levels := column_levels(name, bases, scope, summary)) is not None:
        return levels[np.array([0])]
    values = np.unique(summary.rug(name))
    # An indicator's median may be either value.
    return values[:1] if len(values) == 2 else np.array([summary.median(name)])
