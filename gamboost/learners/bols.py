"""Linear and categorical effects, unpenalised or with a ridge or difference penalty."""

from collections.abc import Mapping
from dataclasses import replace

from numpy.typing import ArrayLike

from gamboost.errors import flag, one_of
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Variables, title
from gamboost.learners.basis.basis import Basis, check_width
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import CONTRASTS, encode_factor
from gamboost.learners.basis.linear_parts import (
    INTERCEPT_PART,
    factor_part,
    joined,
    numeric_part,
    ridge_basis,
)
from gamboost.learners.basis.psplines import per_margin
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.penalties import Penalty


@learner
def bols(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    intercept: bool = True,
    df: float | None = None,
    lambda_: float = 0,
    contrasts_arg: str | Mapping[str, str] = "contr.treatment",
    cyclic: bool = False,
) -> Term:
    """Linear effects of numbers, and level effects of factors.

    Parameters
    ----------
    *x
        One or more variables, which are selected together.
    by
        A number that multiplies the effect, or a factor: an effect for each level, as in `bbs`.
    index
        As in `bbs`.
    intercept
        Without it nothing is centred, and a factor has a column for each level.
    df, lambda_
        The strength of a ridge penalty, which leaves the constant free; `df` overrides `lambda_`.
        An ordered factor is penalised on the differences between neighbouring levels.
    contrasts_arg
        "contr.treatment", "contr.dummy", "contr.sum", "contr.helmert", "contr.poly" or
        "contr.SAS", or a mapping from variables to these.
    cyclic
        For one ordered factor: its last level is a neighbour of its first.

    Examples
    --------
    >>> gb.bols("tgrade", df=2)
    bols(tgrade, df = 2)
    """
    variables, modifier = as_variables(x), By.of(by)
    intercept, cyclic = flag("intercept", intercept), flag("cyclic", cyclic)
    df, penalty = strength(df, lambda_)
    chosen = contrast_choices(contrasts_arg, variables)
    set_by = "df" if df else "lambda" if penalty else None

    def build(context: Context) -> Basis:
        constant = [variable for variable in variables if context.is_constant(variable)]
        is_factor = context.is_factor(variables[0])
        if len(constant) == len(variables) and by is None and (intercept or is_factor):
            return context.inert(constant[0], variables)
        contrasts = level_columns(context, variables, intercept, chosen)
        if cyclic:
            basis = _cyclic(context, variables, intercept or contrasts != chosen, bool(set_by))
        else:
            basis = linear_basis(context, variables, intercept, contrasts, set_by, modifier)
        if not basis.width:
            return context.inert(constant[0], modifier.after(variables))
        if len(constant) == len(variables) and by is None:
            if not context.frame.numbers(variables[0]).any():
                return context.inert(constant[0], variables)
            basis = replace(basis, kind="constant")
        elif constant and intercept and by is None:
            context.warn(f"{title(constant[0])!r} is constant, and adds nothing to the intercept.")
        basis = modifier.apply(basis, context)
        return basis if basis.kind == "inert" else basis.with_strength(df, None if df else penalty)

    return Term(modifier.after(variables), build).indexed(index)


def contrast_choices(given: str | Mapping[str, str], variables: Variables) -> list[str]:
    choices = per_margin("contrasts.arg", given, variables, CONTRASTS[0])
    return [one_of("contrasts.arg", choice, CONTRASTS) for choice in choices]


def level_columns(
    context: Context, variables: Variables, intercept: bool, contrasts: list[str]
) -> list[str]:
    """The contrasts, such that without an intercept the first factor has a column per level."""
    first = next((j for j, x in enumerate(variables) if context.is_factor(x)), None)
    if intercept or first is None or not context.conventions.column_per_level:
        return contrasts
    own = "contr.dummy" if contrasts[first] == "contr.treatment" else contrasts[first]
    return [*contrasts[:first], own, *contrasts[first + 1 :]]


def linear_basis(
    context: Context, variables: Variables, intercept: bool, contrasts: list[str],
    strength: str | None, by: By,
) -> Basis:  # fmt: skip
    """The basis of a linear term. `strength` says what sets the penalty: "df", "lambda", None."""
    intercept = intercept and "contr.dummy" not in contrasts
    dummies = [
        j for j, x in enumerate(variables) if context.is_factor(x) and contrasts[j] == "contr.dummy"
    ]
    contrasts = ["contr.treatment" if j in dummies[1:] else x for j, x in enumerate(contrasts)]
    if context.conventions.free_constant and (strength or context.in_product):
        return ridge_basis(
            context, variables, intercept, contrasts, strength, by.is_factor(context)
        )
    # Centring changes no unpenalised fit, and keeps it exact for coordinates and time stamps.
    parts = [INTERCEPT_PART] * intercept + [
        factor_part(variable, context.frame.factor(variable), contrast)
        if context.is_factor(variable)
        else numeric_part(context, variable, centred=intercept and not strength)
        for variable, contrast in zip(variables, contrasts, strict=True)
    ]
    width = sum(len(part.names) for part in parts)
    is_one_factor = by.variable is None and len(variables) == 1 and context.is_factor(variables[0])
    if not (is_one_factor and context.frame.factor(variables[0]).ordered):
        return joined(parts, Penalty.ridge(width))
    check_width(width)
    return joined(parts, Penalty(Penalty.of_differences(width + 1, 1).matrix[1:, 1:].copy(), 0))


def _cyclic(context: Context, variables: Variables, all_levels: bool, penalised: bool) -> Basis:
    factor = context.frame.variable(variables[0])
    if len(variables) > 1 or not (isinstance(factor, Factor) and factor.ordered):
        raise ValueError("cyclic = TRUE needs one ordered factor. For numbers, use bbs().")
    if not penalised:
        context.warn("cyclic = TRUE has no effect without a penalty. Give df or lambda.")
    # Levels without rows stay: they keep their neighbours apart.
    check_width(len(factor.levels))
    penalty = Penalty.of_differences(len(factor.levels), 1, cyclic=True)
    if not all_levels:
        penalty = Penalty(penalty.matrix[1:, 1:], 0)
    contrast = "contr.dummy" if all_levels else "contr.treatment"
    encoder, _, names = encode_factor(variables[0], factor, contrast)
    return Basis(
        encoder, names, penalty, "levels", penalty_as_fitted=context.conventions.free_constant
    )
