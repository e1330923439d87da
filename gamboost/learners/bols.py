"""Linear and categorical effects, unpenalised or with a ridge or difference penalty."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import block_diag

from gamboost.errors import flag, one_of
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis import Basis, check_width, or_identity
from gamboost.learners.by import By
from gamboost.learners.contrasts import CONTRASTS, encode_factor
from gamboost.learners.encoders import Beside, Centred, Encoder, Indicators, Intercept, Numbers
from gamboost.learners.psplines import per_margin
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import Penalty

INTERCEPT = "(Intercept)"
_Part = tuple[Encoder, Array | None, Sequence[str]]  # with its coding, and its columns' names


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
        A number that multiplies the effect, or a factor: one effect for each level but the first.
    index
        As in `bbs`.
    intercept
        Without it nothing is centred, and a factor's first level has the effect 0.
    df, lambda_
        The strength of a ridge penalty; `df` overrides `lambda_`. A single ordered factor is
        penalised on the differences between neighbouring levels.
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
    contrasts, penalised = contrast_choices(contrasts_arg, variables), bool(df or penalty)

    def build(context: Context) -> Basis:
        constant = [variable for variable in variables if context.is_constant(variable)]
        is_factor = context.is_factor(variables[0])
        if len(constant) == len(variables) and by is None and (intercept or is_factor):
            return context.inert(constant[0], variables)
        if cyclic:
            basis = _cyclic(context, variables, intercept, penalised)
        else:
            basis = linear_basis(context, variables, intercept, contrasts, penalised, by is None)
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


def linear_basis(
    context: Context, variables: Variables, intercept: bool, contrasts: list[str],
    penalised: bool, ordinal_penalty: bool,
) -> Basis:  # fmt: skip
    intercept = intercept and "contr.dummy" not in contrasts
    # Centring changes no unpenalised fit, and keeps it exact for coordinates and time stamps.
    centre = intercept and not penalised
    parts: list[_Part] = [(Intercept(), None, [INTERCEPT])] if intercept else []
    factors, dummy_used = [], False
    for variable, contrast in zip(variables, contrasts, strict=True):
        if not context.is_factor(variable):
            parts.append(_numeric_part(context, variable, centre))
            continue
        factors.append(context.frame.factor(variable))
        if contrast == "contr.dummy":
            contrast, dummy_used = "contr.treatment" if dummy_used else contrast, True
        parts.append(encode_factor(variable, factors[-1], contrast))

    encoders, codings, labels = zip(*parts, strict=True)
    names = tuple(name for part in labels for name in part)
    ordinal = ordinal_penalty and len(variables) == len(factors) == 1 and factors[0].ordered
    if len(parts) > 1 or ordinal or not isinstance(encoders[0], Indicators):
        check_width(len(names))
    transform = None
    if any(coding is not None for coding in codings):
        transform = block_diag(*(or_identity(coding, len(part)) for _, coding, part in parts))
    penalty = Penalty.ridge(len(names))
    if ordinal:
        penalty = Penalty(Penalty.of_differences(len(names) + 1, 1).matrix[1:, 1:].copy(), 0)
    encoder = encoders[0] if len(parts) == 1 else Beside(encoders)
    kind, units = "levels" if len(factors) == len(variables) else "linear", _uncentring(parts)
    return Basis(encoder, names, penalty, kind, transform=transform, to_user_units=units)


def _numeric_part(context: Context, variable: Expression, centre: bool) -> _Part:
    column = context.frame.variable(variable)
    suffixes = column.names if isinstance(column, Matrix) else ("",)
    names = [f"{variable}{suffix}" for suffix in suffixes]
    encoder = Numbers(variable, len(names))
    values = encoder.matrix(context.frame)
    if centre:
        return Centred((encoder,), column_means(values)), None, names
    if far_from_zero(values).any():
        context.warn(
            f"The mean of {title(variable)!r} exceeds 100 standard deviations. A penalised or "
            "intercept-free term uses it as given, and can hardly fit its slope. Centre it."
        )
    return encoder, None, names


def column_means(values: Array) -> Array:
    """Exact for a constant column, which centring then makes zero and not rounding noise."""
    return values[0] + (values - values[0]).mean(axis=0)


def far_from_zero(values: Array) -> Array:
    spread = (values - values[0]).std(axis=0)
    return (spread > 0) & (np.abs(values.mean(axis=0)) > 100 * spread)


def _uncentring(parts: list[_Part]) -> Array | None:
    if not any(isinstance(encoder, Centred) for encoder, _, _ in parts):
        return None
    means = [e.means if isinstance(e, Centred) else np.zeros(len(names)) for e, _, names in parts]
    matrix = np.eye(sum(map(len, means)))
    matrix[0] -= np.concatenate(means)
    return matrix


def _cyclic(context: Context, variables: Variables, intercept: bool, penalised: bool) -> Basis:
    factor = context.frame.variable(variables[0])
    if len(variables) > 1 or not (isinstance(factor, Factor) and factor.ordered):
        raise ValueError("cyclic = TRUE needs one ordered factor. For numbers, use bbs().")
    if not penalised:
        context.warn("cyclic = TRUE has no effect without a penalty. Give df or lambda.")
    # Levels without rows stay: they keep their neighbours apart.
    check_width(len(factor.levels))
    penalty = Penalty.of_differences(len(factor.levels), 1, cyclic=True)
    if not intercept:
        penalty = Penalty(penalty.matrix[1:, 1:], 0)
    contrast = "contr.dummy" if intercept else "contr.treatment"
    encoder, _, names = encode_factor(variables[0], factor, contrast)
    return Basis(encoder, names, penalty, "levels")
