"""An effect split into parts with one df each, so that selection favours none of them."""

from dataclasses import replace

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import one_of
from gamboost.frame.expression import Call, Expression, Literal
from gamboost.learners.basis.basis import Basis, check_width
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import encode_factor
from gamboost.learners.basis.encoders import Centred, Encoder, Intercept, Numbers, Product
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.basis.psplines import (
    KNOTS,
    Margin,
    PerMargin,
    margins,
    spline_basis,
    splines_of,
)
from gamboost.learners.term import Context, Term, Variable, as_variables, learner
from gamboost.linalg.penalties import Penalty, difference_centring

CONSTANT = Basis(Intercept(), (INTERCEPT,), Penalty.ridge(1), "constant", 1.0, label=INTERCEPT)


@learner
def bdecomp(
    *x: Variable,
    by: Variable | None = None,
    knots: PerMargin = KNOTS,
    boundary_knots: PerMargin = None,
    part: str | None = None,
) -> Term:
    """A linear term and a smooth deviation from it, each with df = 1, and a shared intercept.

    A factor gives one penalised term on all its levels. Two coordinates give their linear
    terms, their product and a surface. The smooth part is orthogonal to the constant and the
    linear parts on the training rows. `Model.model_choice` reports which parts were needed.

    Parameters
    ----------
    *x
        One variable, or two coordinates.
    by
        As in `bbs`. It multiplies each part, and a further part is its own, constant effect.
    knots, boundary_knots
        As in `bbs`.
    part
        Only one of the parts: "constant", "linear", "product", "smooth" or "levels".

    Examples
    --------
    >>> gb.gamboost("DEXfat ~ bdecomp(age)", bodyfat).terms
    ['(Intercept)', 'bdecomp(age, part = "linear")', 'bdecomp(age, part = "smooth")']
    """
    variables, modifier = as_variables(x, 2), By.of(by)
    if modifier.variable in variables:
        raise ValueError("by must be another variable.")
    shared = () if modifier.variable is None else (("by", modifier.variable),)
    wanted = margins(variables, knots, boundary_knots, degree=3)
    if part is not None:
        one_of("part", part, ["constant", "linear", "product", "smooth", "levels"])

    def build(context: Context) -> list[Basis]:
        every = _parts_by(modifier, context, wanted, part in (None, "smooth"))
        parts = [(name, basis) for name, basis in every if part in (None, name)]
        if not parts:
            raise ValueError(f"These variables have no part {part!r}.")
        written = context.call.keywords if isinstance(context.call, Call) else ()
        options = tuple((key, value) for key, value in written if key not in ("by", "part"))
        bases = [CONSTANT]
        for name, basis in parts:
            keywords = (*shared, *(options if name == "smooth" else ()), ("part", Literal(name)))
            own = tuple(v for v in basis.variables if v != modifier.variable) or variables
            label, group = Call("bdecomp", own, keywords), Call("bdecomp", variables, shared)
            bases.append(replace(basis, label=str(label), group=str(group)))
        return bases

    return Term(modifier.after(variables), build)


def _parts_by(
    by: By, context: Context, wanted: list[Margin], with_smooth: bool
) -> list[tuple[str, Basis]]:
    """The named parts times `by`, made orthogonal on the rows as `by` weighs them."""
    if by.variable is None:
        return _parts(context, wanted, with_smooth)
    if context.is_constant(by.variable):
        return [("constant", context.inert(by.variable, (by.variable,)))]
    is_factor = context.is_factor(by.variable)
    by = by.decided(context, tuple(margin.variable for margin in wanted), with_smooth)
    assert by.variable is not None
    size = (
        (context.frame.factor(by.variable).codes > 0) | (by.levels == "all")
        if is_factor
        else context.frame.numbers(by.variable) ** 2
    )
    weights = context.weights * size
    parts = _parts(
        context._replace(weights=weights if weights.any() else size), wanted, with_smooth
    )
    constant = replace(CONSTANT, kind="levels" if is_factor else "linear")
    every = [("constant", constant), *parts]
    return [(name, x if x.kind == "inert" else by.apply(x, context)) for name, x in every]


def _parts(context: Context, wanted: list[Margin], with_smooth: bool) -> list[tuple[str, Basis]]:
    variables = tuple(margin.variable for margin in wanted)
    is_factor = len(wanted) == 1 and context.is_factor(variables[0])
    for variable in variables:
        if context.is_constant(variable):
            return [("levels" if is_factor else "linear", context.inert(variable, variables))]
    if is_factor:
        return [("levels", _levels(context, variables[0]))]
    slopes = [_slope(context, Numbers(variable), str(variable)) for variable in variables]
    parts = [("linear", slope) for slope in slopes]
    if len(wanted) == 2:
        product = Product(tuple(slope.encoder for slope in slopes))
        parts.append(("product", _slope(context, product, ":".join(map(str, variables)))))
    columns = map(context.frame.numbers, variables)
    if with_smooth and any(((x > x.min()) & (x < x.max())).any() for x in columns):
        parts.append(("smooth", _deviation(context, wanted)))  # which two values could not bend
    return parts


def _slope(context: Context, encoder: Encoder, name: str) -> Basis:
    mean = np.average(encoder.rows(context.frame).values, axis=0, weights=context.weights)
    return Basis(Centred((encoder,), mean), (name,), Penalty.ridge(1), "linear", df=1.0)


def _deviation(context: Context, wanted: list[Margin]) -> Basis:
    basis = spline_basis(context, wanted, order=2)
    if len(wanted) == 1:
        transform = difference_centring(basis.width, 2)
    else:
        transform = basis.penalty.spectral_centring()
    # Lines are splines too, so that taking them out is only another small transform.
    lines: Array = np.ones((1, 1))
    for spline in splines_of(basis):
        position = (spline.centres - spline.centres.mean()) / np.ptp(spline.centres)
        lines = np.kron(lines, np.column_stack([np.ones(spline.width), position]))
    overlap = lines.T @ basis.design(context.frame).gram(context.weights)
    on_lines = np.linalg.lstsq(overlap @ lines, overlap @ transform, rcond=1e-13)[0]
    return basis.reparametrised(transform - lines @ on_lines).with_strength(1.0, None)


def _levels(context: Context, variable: Expression) -> Basis:
    factor = context.frame.factor(variable)
    count = len(factor.levels)
    check_width(count)
    encoder, _, names = encode_factor(variable, factor, "contr.dummy")
    shares = np.bincount(factor.codes, context.weights, count) / context.weights.sum()
    # Centred, so that the one df goes to the differences between levels and not to their mean.
    centring = np.eye(count) - shares
    penalty = Penalty.ridge(count)
    if factor.ordered:
        # The constant is no part of the design now, so penalising it only pins it down.
        penalty = Penalty(Penalty.of_differences(count, 1).matrix + 1 / count, 0)
    return Basis(encoder, names, penalty, "levels", df=1.0, transform=centring)
