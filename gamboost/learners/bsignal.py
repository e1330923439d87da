"""A curve in each row, such as a spectrum or a series of lags, with a smooth coefficient."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import whole_number
from gamboost.frame.columns import Matrix, read_numbers
from gamboost.frame.expression import Call, Expression, Name, title
from gamboost.frame.frame import Frame, Scope
from gamboost.frame.matrix import Covariates
from gamboost.frame.ranges import as_range
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.by import By
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.basis.psplines import KNOTS, margins, spline_basis, splines_of
from gamboost.learners.basis.signal import Signal, signal_of
from gamboost.learners.term import Context, Term, Variable, learner, matrix_variable, strength
from gamboost.linalg.penalties import Penalty

_S = Name("s")
_TIMES = {4: "%H%M", 6: "%Y%m", 8: "%Y%m%d"}  # by their digits
_NUMBERED = re.compile(r"(.*?)((?:(?<![^_ ])-)?\d+(?:\.\d+)?)(\D*)")  # nm_400, lag_-2 or 950.5nm
_TREND_PENALTY = 0.1  # times that on the gentlest bend (Marra and Wood 2011)


@learner
def bsignal(
    M: Variable | Sequence[str] | Covariates,
    s: ArrayLike | None = None,
    *,
    by: Variable | None = None,
    knots: ArrayLike = KNOTS,
    boundary_knots: ArrayLike | None = None,
    degree: int = 3,
    differences: int = 1,
    df: float | None = None,
    lambda_: float | None = None,
    cyclic: bool = False,
    by_levels: str | None = None,
) -> Term:
    """The effect ∫ M(s) β(s) ds of a curve in each row, where β is a P-spline.

    `Model.effect` and `Model.plot` give the coefficient function β.

    Parameters
    ----------
    M
        A range of columns such as `nm_400:nm_598`, a list of columns' names, `cbind(...)`, a
        column that holds a list in each row, or a matrix.
    s
        The point of each column, in any order. By default, the numbers in the columns' names if
        those differ in nothing else, and otherwise 1, 2, … The model keeps them.
    df, lambda_
        The strength of the penalty. The default df are 4, of which the term's constant takes one.
        Neither depends on the units of `M` and `s`.
    by, knots, boundary_knots, degree, differences, cyclic, by_levels
        As in `bbs`, for β. The polynomial that the differences leave free is penalised a little.

    Examples
    --------
    A simulated response that follows the last week's rain:

    >>> rain = np.random.default_rng(0).gamma(2, size=(300, 7))
    >>> simulated = {f"lag{j}": rain[:, j] for j in range(7)}
    >>> simulated["flow"] = rain @ [0.2, 0.6, 0.8, 0.7, 0.4, 0.2, 0.1]
    >>> model = gb.gamboost("flow ~ bsignal(lag0:lag6)", simulated, mstop=500)
    >>> model.effect("bsignal").round(1).head(3)
       lag  effect
    0  0.0     0.2
    1  1.0     0.6
    2  2.0     0.8
    """
    written, given = matrix_variable(M)
    wanted = as_range(written)
    variable = Name(wanted.name, wanted.place) if isinstance(wanted, Name) else wanted
    points = None if s is None else _checked_points(s)
    margin = margins((_S,), knots, boundary_knots, degree, cyclic)
    order = whole_number("differences", differences, 0, 6)
    modifier = By.of(by, by_levels)
    df, lambda_ = strength(df, lambda_)

    def build(context: Context) -> Basis:
        axis, own = _points_in_names(_column_names(context.frame, variable))
        source = _source_of_points(context.call)
        if points is not None:
            if len(points) != len(own):
                found = f"{title(variable)!r} has {len(own)} columns"
                raise ValueError(f"s has {len(points)} points, but {found}.")
            is_named = source and not source.startswith("array_")
            axis, own = source if is_named else _S.name, points
        if context.is_constant(variable):
            return context.inert(variable, (variable,))
        curve = spline_basis(context.on(Frame({_S.name: own}, Scope(), len(own))), margin, order)
        (spline,) = splines_of(curve)
        signal = Signal(variable, own, spline, np.zeros(curve.width), axis=axis, source=source)
        basis = _standardised(signal, curve, context)
        return _decided(modifier, variable, context).finish(basis, context, df, lambda_, default=4)

    return Term(modifier.after((wanted,)), build, given)


def _checked_points(s: ArrayLike) -> Array:
    if isinstance(s, str) or np.ndim(s) != 1:
        raise ValueError("s must be a vector of numbers, with one for each column.")
    if np.asarray(s).dtype.kind in "mM":
        raise ValueError("s must be numbers. Give times in a unit of your choice, such as hours.")
    points = read_numbers(s, "s")
    if not np.isfinite(points).all():
        raise ValueError("s must not be missing (NaN) or infinite.")
    values, counts = np.unique(points, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"s holds {values[counts.argmax()]:g} more than once.")
    return points


def _column_names(frame: Frame, variable: Expression) -> Sequence[str]:
    column = frame.variable(variable)
    if not isinstance(column, Matrix) or len(column.names) < 2:
        ways = "a matrix, a column of lists, cbind(a, b, c) or a range of columns, first:last"
        raise ValueError(f"{title(variable)!r} has one value in each row. A curve needs {ways}.")
    bound = variable.args if isinstance(variable, Call) and variable.function == "cbind" else ()
    return list(map(title, bound)) if len(bound) == len(column.names) else column.names


def _points_in_names(names: Sequence[str]) -> tuple[str, Array]:
    """The word and the numbers in names that differ only by a number, or else s and 1, 2, …"""
    found = [match for name in names if (match := _NUMBERED.fullmatch(name))]
    texts, points = {(x[1], x[3]) for x in found}, np.array([float(x[2]) for x in found])
    if len(texts) != 1 or len(np.unique(points)) < len(names) or _are_times([x[2] for x in found]):
        return _S.name, np.arange(1.0, len(names) + 1)
    word = "".join(texts.pop()).strip("_.- ")
    return word if word.isidentifier() else _S.name, points


def _are_times(numbers: Sequence[str]) -> bool:
    """Are they evenly spaced only as months, days or times of day, as 202012 and 202101 are?"""
    is_uneven = np.ptp(np.diff(np.sort(np.array(numbers, float)))) > 0 if numbers[2:] else False
    if not (is_uneven and (form := _TIMES.get(len(numbers[0])))):
        return False
    times = pd.to_datetime(list(numbers), format=form, errors="coerce").sort_values()
    gaps = np.diff(times.to_numpy())
    return not times.hasnans and bool(gaps.max() < 1.2 * gaps.min())


def _source_of_points(call: Expression) -> str:
    """The name that the call has for s, if any."""
    if not (isinstance(call, Call) and call.function == "bsignal"):  # but a user's wrapper
        return ""
    given = call.args[1] if call.args[1:] else dict(call.keywords).get("s")
    return given.name if isinstance(given, Name) else ""


def _standardised(signal: Signal, curve: Basis, context: Context) -> Basis:
    """Centred beside a free constant, so that the curves' mean takes none of β's df."""
    integrals = signal.integrals(context.frame)
    means = np.average(integrals, 0, context.weights)
    scale = float(np.average((integrals - means) ** 2, 0, context.weights).mean() ** 0.5) or 1.0
    units = np.diag([1, *np.full(curve.width, 1 / scale)])
    units[0, 1:] = -means / scale
    penalty = Penalty(np.zeros(1), 1).beside(_with_trend_penalised(curve.penalty))
    return Basis(
        replace(signal, means=means, scale=scale), (INTERCEPT, *curve.names), penalty, "smooth",
        to_user_units=units, penalty_as_fitted=True,
    )  # fmt: skip


def _with_trend_penalised(penalty: Penalty) -> Penalty:
    """Normalised curves say nothing of β's level, which would otherwise fit their rounding."""
    values, vectors = np.linalg.eigh(penalty.matrix)
    free = vectors[:, : penalty.nullity]
    return Penalty(penalty.matrix + _TREND_PENALTY * values[penalty.nullity] * free @ free.T, 0)


def _decided(by: By, variable: Expression, context: Context) -> By:
    """Beside a term on the same curves, which serves the first level, the others differ from it."""
    others = (signal_of(x.encoder) for x in context.others if x.by is None)
    has_main_effect = any(x and x.variable == variable for x in others)
    return by._replace(levels="contrasts") if has_main_effect and not by.levels else by
