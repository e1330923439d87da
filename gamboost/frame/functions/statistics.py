"""A formula's functions that learn from the training rows: summaries, scalings and bases.

Each keeps what it has learnt in its `memory`.
"""

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, interval, number, whole_number
from gamboost.frame.columns import Matrix, Value, label, numbers
from gamboost.frame.functions.arithmetic import Function, refuse_keywords
from gamboost.frame.functions.factors import Memory

_QUARTERS = (0, 0.25, 0.5, 0.75, 1)
_MOST_COLUMNS = 1000
POWERS = (-2, -1, -0.5, 0.5, 1, 2, 3)


def scale(memory: Memory, x: Value, center: float = True, scale: float = True) -> Array:
    x = numbers(x)
    if "center" not in memory:
        memory["center"] = float(x.mean() if _is_true(center) else center)
    x = x - memory["center"]
    if "scale" not in memory:
        given = 1.0 if isinstance(scale, bool | np.bool_) else scale
        memory["scale"] = float(np.sqrt(x @ x / (len(x) - 1)) if _is_true(scale) else given)
    return x / memory["scale"]


def _is_true(value: object) -> bool:
    return isinstance(value, bool | np.bool_) and bool(value)


def poly(memory: Memory, x: Value, degree: int = 1, raw: bool = False) -> Matrix:
    """Polynomials that are orthonormal on the training rows, by the recurrence, as in R."""
    x, degree = numbers(x), whole_number("degree", degree, 1, 25)
    if flag("raw", raw):
        return Matrix.numbered(x[:, None] ** np.arange(1, degree + 1))
    if not memory and degree >= len(np.unique(x)):
        raise ValueError("The degree must be below the number of distinct values.")
    centres, squares = memory.setdefault("alpha", []), memory.setdefault("norms2", [float(len(x))])
    columns = [np.zeros(len(x)), np.ones(len(x))]
    for d in range(degree):
        if learning := len(centres) == d:
            centres.append(float(x @ columns[-1] ** 2 / squares[d]))
        columns.append((x - centres[d]) * columns[-1] - squares[d] / squares[d - 1] * columns[-2])
        if learning:
            squares.append(float(columns[-1] @ columns[-1]))
    return Matrix.numbered(np.column_stack(columns[2:]) / np.sqrt(squares[1:]))


def _statistic(function: Callable[[Array], ArrayLike], pools: bool = False) -> Function:
    """A function that remembers its training value. One that `pools` joins its arguments."""

    def call(memory: Memory, x: Value, *more: Value, **keywords: Value) -> object:
        if "value" not in memory:
            skips = keywords.pop("na.rm", False)
            refuse_keywords(keywords)
            if more and not pools:
                raise ValueError(f"It takes 1 argument, not {1 + len(more)}.")
            values = np.hstack([numbers(part) for part in (x, *more)])
            kept = values[~np.isnan(values)] if skips else values
            memory["value"] = np.asarray(function(kept)).tolist()
        return numbers(memory["value"])

    return call


def _quantile(memory: Memory, x: Value, probs: Value = _QUARTERS, **keywords: Value) -> object:
    keywords.pop("names", None)
    return _statistic(lambda values: np.quantile(values, numbers(probs)))(memory, x, **keywords)


# Their value belongs to no row.
SUMMARIES: dict[str, Function] = {
    "mean": _statistic(lambda x: x.mean()),
    "median": _statistic(lambda x: np.median(x)),
    "sd": _statistic(lambda x: x.std(ddof=1)),
    "var": _statistic(lambda x: x.var(ddof=1)),
    "IQR": _statistic(lambda x: np.ptp(np.quantile(x, [0.25, 0.75]))),
    "quantile": _quantile,
    "sum": _statistic(lambda x: x.sum(), pools=True),
    "min": _statistic(lambda x: x.min(), pools=True),
    "max": _statistic(lambda x: x.max(), pools=True),
    "range": _statistic(lambda x: [x.min(), x.max()], pools=True),
}


def bs(
    memory: Memory, x: Value, df: int | None = None, knots: Value | None = None,
    degree: int = 3, intercept: bool = False, **keywords: Value,
) -> Matrix:  # fmt: skip
    """B-splines, whose end polynomials go on beyond the boundary."""
    x, degree = numbers(x), whole_number("degree", degree, 1, 10)
    fixed = degree + flag("intercept", intercept)
    splines = _b_splines(_breaks(memory, x, df, fixed, knots, keywords), degree)
    return Matrix.numbered(splines(x)[:, 1 - intercept :])


def ns(
    memory: Memory, x: Value, df: int | None = None, knots: Value | None = None,
    intercept: bool = False, **keywords: Value,
) -> Matrix:  # fmt: skip
    """Natural cubic splines, which are linear beyond the boundary."""
    x = numbers(x)
    breaks = _breaks(memory, x, df, 1 + flag("intercept", intercept), knots, keywords)
    splines = _b_splines(breaks, 3)
    ends = breaks[[0, -1]]
    kept = slice(1 - intercept, None)
    inside = np.clip(x, *ends)
    values = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    return Matrix.numbered(values[:, kept] @ _orthogonal_to(splines(ends, 2)[:, kept].T))


def _breaks(
    memory: Memory, x: Array, df: int | None, fixed: int, knots: Value | None,
    keywords: dict[str, Value],
) -> Array:  # fmt: skip
    """The two boundary knots with the inner ones between. `fixed` of the df need no knot."""
    boundary = keywords.pop("Boundary.knots", keywords.pop("Boundary_knots", None))
    refuse_keywords(keywords)
    if "breaks" not in memory:
        low, high = (x.min(), x.max()) if boundary is None else interval("Boundary.knots", boundary)
        if knots is None:
            count = whole_number("df", fixed if df is None else df, fixed, _MOST_COLUMNS) - fixed
            shares = np.linspace(0, 1, count + 2)[1:-1]
            knots = np.quantile(x[(low <= x) & (x <= high)], shares)
        breaks = np.hstack([low, np.sort(numbers(knots), axis=None), high])
        if not (low < breaks[1] and breaks[-2] < high):
            raise ValueError(
                f"The knots must lie strictly between {low:g} and {high:g}, as the quantiles of "
                "many tied values do not. Give other knots, or a lower df."
            )
        memory["breaks"] = breaks.tolist()
    return np.array(memory["breaks"])


def _b_splines(breaks: Array, degree: int) -> "scipy.interpolate.BSpline":
    mesh = np.pad(breaks, degree, "edge")
    return scipy.interpolate.BSpline(mesh, np.eye(len(breaks) + degree - 1), degree)


def _orthogonal_to(columns: Array) -> Array:
    """A basis of the columns' orthogonal complement, with R's signs and not LAPACK's."""
    q = np.eye(len(columns))
    for j, column in enumerate(columns.T):
        normal = q[:, j:].T @ column
        normal[0] += (-1 if normal[0] < 0 else 1) * np.linalg.norm(normal)
        q[:, j:] -= np.outer(q[:, j:] @ normal, 2 * normal / (normal @ normal))
    return q[:, columns.shape[1] :]


def fractional_polynomials(
    memory: Memory, x: Value, p: Value = POWERS, scaling: Value = True, *, name: str
) -> Matrix:
    """The powers and the logarithm of a shifted and scaled x, and each times the logarithm."""
    x, powers = numbers(x), np.ravel(numbers(p))
    if "scaling" not in memory:
        memory["scaling"] = _shift_and_scale(x, scaling)
    shift, scale = memory["scaling"]
    v = np.where(x + shift > 0, (x + shift) / scale, np.nan)[:, None]
    columns, log = np.hstack([v**powers, np.log(v)]), f"log({name})"
    names = [f"{name}^{label(power)}" for power in powers.tolist()]
    names += [log, *(log + each for each in names), f"{log}^2"]
    return Matrix(np.hstack([columns, columns * np.log(v)]), tuple(names))


def _shift_and_scale(x: Array, scaling: Value) -> list[float]:
    if np.size(numbers(scaling)) == 2:
        shift, scale = numbers(scaling).tolist()
        return [shift, number("The scale", scale)]
    if not flag("scaling", scaling):
        return [0.0, 1.0]
    spacing = min(np.diff(np.unique(x)), default=1)
    shift = 0.0 if x.min() > 0 else np.ceil((spacing - x.min()) * 10) / 10
    return [float(shift), float(10 ** np.round(np.log10(np.mean(x + shift))))]
