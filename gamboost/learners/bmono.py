"""Effects under a shape constraint."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import flag, number, one_of, some, whole_number
from gamboost.frame.expression import Expression, title
from gamboost.learners.basis.basis import Basis, or_identity
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import coding
from gamboost.learners.basis.psplines import (
    KNOTS,
    Margin,
    PerMargin,
    margins,
    spline_basis,
    splines_of,
)
from gamboost.learners.basis.shapes import Shape, boundary_penalty, shapes
from gamboost.learners.basis.smoothness import Smoothness
from gamboost.learners.bols import contrast_choices, level_columns, linear_basis
from gamboost.learners.term import Context, Term, Variable, as_variables, learner
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.splines import Spline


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
    """A spline, a surface or an ordered factor's effect, held to a shape.

    Other arguments are those of `bbs` or, for a factor, of `bols`. The default df is 4.

    Parameters
    ----------
    constraint
        "increasing", "decreasing", "convex", "concave", "positive", "negative" or "none", or a
        list of these. For two variables, one entry for each, which may itself be a list.
    type
        "cumulative", the default, constrains the sum of all steps, and "quad.prog" each step.
        "iterative" penalises violations, with the weight `lambda2`, in at most `niter` rounds.
    boundary_constraints, cons_arg
        Make the curve flat or straight at its ends. `cons_arg` may set `n`, the number of
        differences at each end, their `diff_order`, and the penalty's weight `lambda`.
    within
        The part of the range, (a, b), on which the constraint holds.

    Examples
    --------
    >>> gb.bmono("forest", constraint=["decreasing", "convex"])
    bmono(forest, constraint = c("decreasing", "convex"))
    """
    variables, modifier = as_variables(x, 2), By.of(by, by_levels)
    wanted = margins(variables, knots, boundary_knots, degree)
    asked = shapes(constraint, within, variables)
    order, intercept = whole_number("differences", differences, 0, 6), flag("intercept", intercept)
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
            own = _held_beyond(wanted, asked) if context.conventions.shape_beyond_range else wanted
            basis = smoothness.by_margin(spline_basis(context, own, order), context, order)
            if basis.kind == "inert":
                return basis
            matrix = _on_splines(splines_of(basis), asked)
        ends = boundary_penalty(splines_of(basis)[0], asked[0], cons_arg or {}) if flat else None
        if len(matrix) or flat:
            held = tuple(v for v, shape in zip(variables, asked, strict=True) if shape.rules)
            method = type or context.conventions.constraint_type
            basis = replace(
                basis, constraint=Constraint(matrix, method, *iterative, ends), constrained=held
            )
        return smoothness.finish(basis, modifier, context, default=4)

    return Term(modifier.after(variables), build).indexed(index)


def _held_beyond(wanted: list[Margin], asked: list[Shape]) -> list[Margin]:
    """A straight continuation keeps a variable's own slope or curvature, but could break a sign,
    or the other variable's shape. Such a margin keeps its last values instead."""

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
