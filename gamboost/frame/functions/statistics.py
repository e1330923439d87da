"""A formula's functions that learn something from the training rows, and keep it in `memory`."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, whole_number
from gamboost.frame.columns import Matrix, Value, numbers
from gamboost.frame.functions.arithmetic import Function, refuse_keywords
from gamboost.frame.functions.factors import Memory

_QUARTERS = (0, 0.25, 0.5, 0.75, 1)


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
    """Orthonormal on the training rows, by the three-term recurrence, as in R."""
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
    """One that `pools` takes any number of arguments, as one vector."""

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
