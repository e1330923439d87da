"""A formula's functions that expand a number into columns: `bs`, `ns` and `FP`."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import flag, interval, number, whole_number
from gamboost.frame.columns import Matrix, Value, label, numbers
from gamboost.frame.functions.arithmetic import refuse_keywords
from gamboost.frame.functions.factors import Memory

_MOST_COLUMNS = 1000
_POWERS = (-2, -1, -0.5, 0.5, 1, 2, 3)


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
    splines, ends, kept = _b_splines(breaks, 3), breaks[[0, -1]], slice(1 - intercept, None)
    inside = np.clip(x, *ends)
    values = splines(inside) + (x - inside)[:, None] * splines(inside, 1)
    return Matrix.numbered(values[:, kept] @ _orthogonal_to(splines(ends, 2)[:, kept].T))


def _breaks(
    memory: Memory, x: Array, df: int | None, fixed: int, knots: Value | None,
    keywords: dict[str, Value],
) -> Array:  # fmt: skip
    """The boundary, with the inner knots between. `fixed` columns are there without any."""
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
    """By Householder's reflections, with R's signs. LAPACK's differ where an entry is zero."""
    q = np.eye(len(columns))
    for j, column in enumerate(columns.T):
        normal = q[:, j:].T @ column
        normal[0] += (-1 if normal[0] < 0 else 1) * np.linalg.norm(normal)
        q[:, j:] -= np.outer(q[:, j:] @ normal, 2 * normal / (normal @ normal))
    return q[:, columns.shape[1] :]


def fractional_polynomials(
    memory: Memory, x: Value, p: Value = _POWERS, scaling: Value = True, *, name: str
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
    gap = min(np.diff(np.unique(x)), default=1)
    shift = 0.0 if x.min() > 0 else np.ceil((gap - x.min()) * 10) / 10
    return [float(shift), float(10 ** np.round(np.log10(np.mean(x + shift))))]
