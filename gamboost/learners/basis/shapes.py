"""Shapes such as "increasing", as matrices C with Cβ ≥ 0."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import number, one_of, some, whole_number
from gamboost.frame.expression import Variables
from gamboost.learners.basis.psplines import PerMargin, intervals, per_margin
from gamboost.linalg.penalties import differences
from gamboost.linalg.splines import Spline

# The derivative that a shape restricts, and its sign.
SHAPES = {
    "positive": (0, 1), "negative": (0, -1),
    "increasing": (1, 1), "decreasing": (1, -1),
    "convex": (2, 1), "concave": (2, -1),
}  # fmt: skip


class Shape(NamedTuple):
    """All that is asked of one variable."""

    rules: tuple[tuple[int, int], ...]
    within: tuple[float, float] | None

    def on_levels(self, count: int) -> Array:
        if self.within is not None:
            raise ValueError("within needs a numeric variable.")
        rows = [sign * differences(count, order) for order, sign in self.rules]
        return np.vstack([np.zeros((0, count)), *rows])

    def on_spline(self, spline: Spline) -> Array:
        rows = [np.zeros((0, spline.width))]
        for order, sign in self.rules:
            matrix = differences(spline.width, min(order, 1))
            if order == 2:  # differences of slopes: second differences, if the knots are even
                gaps = np.diff(spline.centres)
                matrix = np.diff(matrix * (gaps.mean() / gaps)[:, None], axis=0)
            if self.within is not None:
                matrix = matrix[spline.overlaps(*self.within, order)]
                if not len(matrix):
                    raise ValueError("within does not overlap the range of the data.")
            rows.append(sign * matrix)
        return np.vstack(rows)


def shapes(constraint: PerMargin, within: PerMargin, variables: Variables) -> list[Shape]:
    if isinstance(constraint, list | tuple) and len(variables) == 2:
        if len(constraint) != 2:
            raise ValueError("With two variables, constraint needs one entry for each.")
        asked = list(constraint)
    else:
        asked = per_margin("constraint", constraint, variables, "none")
    result = []
    for names, ends in zip(asked, intervals("within", within, variables), strict=True):
        listed = names if isinstance(names, list | tuple) else [names]
        chosen = dict.fromkeys(one_of("constraint", name, [*SHAPES, "none"]) for name in listed)
        rules = tuple(SHAPES[name] for name in chosen if name != "none")
        if len({order for order, _ in rules}) < len(rules):
            raise ValueError(f"The constraints {some(list(chosen))} contradict each other.")
        result.append(Shape(rules, ends))
    return result


def boundary_penalty(spline: Spline, shape: Shape, options: object) -> Array:
    """A heavy penalty on the differences at either end, which makes the curve flat or straight."""
    if not isinstance(options, Mapping):
        raise ValueError("cons.arg must be a list with the names n, diff_order or lambda.")
    given = {key.rstrip("_"): value for key, value in options.items() if value is not None}
    if unknown := [key for key in given if key not in ("n", "diff_order", "lambda")]:
        raise ValueError(f"cons.arg takes n, diff_order and lambda, not {some(unknown)}.")
    default_order = max((order for order, _ in shape.rules), default=1)
    order = whole_number("diff_order", given.get("diff_order", default_order), 0, 6)
    matrix = differences(spline.width, order)
    counts = np.ravel(given.get("n", max((len(spline.breaks) - 2) / 10, 1))).tolist()
    if len(counts) not in (1, 2):
        raise ValueError("cons.arg's n must be one number or two.")
    first, last = (int(number("n", counts[end], 0, len(matrix), "[]")) for end in (0, -1))
    position = np.arange(len(matrix))
    ends = matrix[(position < first) | (position >= len(matrix) - last)]
    return number("cons.arg's lambda", given.get("lambda", 1e6)) * ends.T @ ends
