"""Effects under a shape constraint."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, number, one_of, some, whole_number
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis.basis import Basis, or_identity
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import coding
from gamboost.learners.basis.psplines import (
    KNOTS,
    Margin,
    PerMargin,
    Smoothness,
    intervals,
    margins,
    per_margin,
    spline_basis,
    splines_of,
)
from gamboost.learners.bols import contrast_choices, level_columns, linear_basis
from gamboost.learners.term import Context, Term, Variable, as_variables, learner
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.penalties import differences
from gamboost.linalg.splines import Spline

# The derivative that a shape restricts, and its sign.
_SHAPES = {
    "positive": (0, 1), "negative": (0, -1),
    "increasing": (1, 1), "decreasing": (1, -1),
    "convex": (2, 1), "concave": (2, -1),
}  # fmt: skip


class Shape(NamedTuple):
    """The constraints on one variable, which become the rows of a matrix C with Cβ ≥ 0."""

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
                spacings = np.diff(spline.centres)
                matrix = np.diff(matrix * (spacings.mean() / spacings)[:, None], axis=0)
            if self.within is not None:
                matrix = matrix[spline.overlaps(*self.within, order)]
                if not len(matrix):
                    raise ValueError("within does not overlap the range of the data.")
            rows.append(sign * matrix)
        return np.vstack(rows)


@learner
def bmono(
    *x: Variable,
    constraint: PerMargin = "increasing",
    type: str | None = None,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    knots: PerMargin = KNOTS,
    boundary_knots: PerMargin = None,
    degree: int = 3,
    differences: int = 2,
    df: PerMargin = None,
    lambda_: PerMargin = None,
    lambda2: float = 1e6,
    niter: int = 10,
    intercept: bool = True,
    contrasts_arg: str = "contr.treatment",
    boundary_constraints: bool = False,
    cons_arg: Mapping[str, ArrayLike] | None = None,
    within: PerMargin = None,
    by_levels: str | None = None,
) -> Term:
    """A spline, a surface or an ordered factor's effect, constrained to a shape.

    Other arguments are those of `bbs` or, for a factor, of `bols`. The default df is 4.

    Parameters
    ----------
    constraint
        "increasing", "decreasing", "convex", "concave", "positive", "negative" or "none", or a
        list of these. For two variables, one entry for each, which may itself be a list.
    type
        "cumulative", the default, constrains the sum of all steps, and "quad.prog" each step.
        "iterative" penalises violations, with the weight `lambda2`, in at most `niter` rounds.
    boundary_constraints
        Make the curve flat or straight at its ends.
    cons_arg
        For those constraints, it may set `n`, the number of differences at each end, their
        `diff_order`, and the penalty's weight `lambda`.
    within
        The part of the range, (a, b), on which the constraint holds.

    Examples
    --------
    >>> gb.bmono("forest", constraint=["decreasing", "convex"])
    bmono(forest, constraint = c("decreasing", "convex"))
    """
    variables, modifier = as_variables(x, 2), By.of(by, by_levels)
    wanted = margins(variables, knots, boundary_knots, degree)
    asked = _shapes(constraint, within, variables)
    order = whole_number("differences", differences, 0, 6)
    intercept = flag("intercept", intercept)
    smoothness = Smoothness.of(df, lambda_, variables)
    chosen = contrast_choices(contrasts_arg, variables)
    if type is not None:
        one_of("type", type, ["quad.prog", "iterative", "cumulative"])
    iterative = number("lambda2", lambda2), whole_number("niter", niter, 1)
    flat = flag("boundary.constraints", boundary_constraints)

    def build(context: Context) -> Basis:
        is_factor = len(variables) == 1 and context.is_factor(variables[0])
        if flat and (is_factor or len(variables) == 2):
            raise ValueError("boundary.constraints needs one numeric variable.")
        if is_factor and context.is_constant(variables[0]):
            return context.inert(variables[0], modifier.after(variables))
        if is_factor:
            contrasts = level_columns(context, variables, intercept, chosen)
            matrix = _on_levels(context, variables[0], asked[0], contrasts[0], intercept)
            basis = linear_basis(context, variables, intercept, contrasts, "df", modifier)
            matrix = matrix @ or_identity(basis.to_user_units, basis.width)
        else:
            own = (
                _flat_where_needed(wanted, asked)
                if context.conventions.shape_beyond_range
                else wanted
            )
            basis = smoothness.by_margin(spline_basis(context, own, order), context, order)
            if basis.kind == "inert":
                return basis
            matrix = _on_splines(splines_of(basis), asked)
        ends = _boundary_penalty(splines_of(basis)[0], asked[0], cons_arg or {}) if flat else None
        if len(matrix) or flat:
            constrained = tuple(v for v, shape in zip(variables, asked, strict=True) if shape.rules)
            method = type or context.conventions.constraint_type
            basis = replace(
                basis,
                constraint=Constraint(matrix, method, *iterative, ends),
                constrained=constrained,
            )
        return smoothness.finish(basis, modifier, context, default=4)

    return Term(modifier.after(variables), build).indexed(index)


def _flat_where_needed(wanted: list[Margin], asked: list[Shape]) -> list[Margin]:
    """The margins, flat beyond the range where a straight continuation could break a shape.

    A straight one keeps a variable's own slope or curvature, but not a sign or the other's shape.
    """

    def is_flat(own: Shape) -> bool:
        orders = ((shape, order) for shape in asked for order, _ in shape.rules)
        return any(shape is not own or not (order or shape.within) for shape, order in orders)

    return [x._replace(flat=is_flat(shape)) for x, shape in zip(wanted, asked, strict=True)]


def _on_splines(splines: list[Spline], asked: list[Shape]) -> Array:
    matrices = [shape.on_spline(spline) for spline, shape in zip(splines, asked, strict=True)]
    if len(splines) == 1:
        return matrices[0]
    first, second = (np.eye(spline.width) for spline in splines)
    return np.vstack([np.kron(matrices[0], second), np.kron(first, matrices[1])])


def _on_levels(
    context: Context, variable: Expression, shape: Shape, contrast: str, intercept: bool
) -> Array:
    factor = context.frame.factor(variable)
    if not (factor.ordered or factor.is_logical):
        found = f"the unordered categories {some(factor.labels)}"
        raise ValueError(f"{title(variable)!r} must be numeric or an ordered factor, not {found}.")
    # The constraint is on the level effects, so the step from the first level counts too.
    matrix = shape.on_levels(len(factor.levels)) @ coding(contrast, len(factor.levels))
    has_intercept = intercept and contrast != "contr.dummy"
    return np.pad(matrix, [(0, 0), (int(has_intercept), 0)])


def _shapes(constraint: PerMargin, within: PerMargin, variables: Variables) -> list[Shape]:
    if isinstance(constraint, list | tuple) and len(variables) == 2:
        if len(constraint) != 2:
            raise ValueError("With two variables, constraint needs one entry for each.")
        asked = list(constraint)
    else:
        asked = per_margin("constraint", constraint, variables, "none")
    result = []
    for names, ends in zip(asked, intervals("within", within, variables), strict=True):
        listed = names if isinstance(names, list | tuple) else [names]
        chosen = dict.fromkeys(one_of("constraint", name, [*_SHAPES, "none"]) for name in listed)
        rules = tuple(_SHAPES[name] for name in chosen if name != "none")
        if len({order for order, _ in rules}) < len(rules):
            raise ValueError(f"The constraints {some(list(chosen))} contradict each other.")
        result.append(Shape(rules, ends))
    return result


def _boundary_penalty(spline: Spline, shape: Shape, options: object) -> Array:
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
