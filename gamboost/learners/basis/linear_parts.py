"""The columns of a linear term, variable by variable, and their ridge penalty."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gamboost.arrays import Array
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis.basis import Basis, check_width, or_identity
from gamboost.learners.basis.contrasts import coding, encode_factor
from gamboost.learners.basis.encoders import (
    Beside,
    Centred,
    Encoder,
    Indicators,
    Intercept,
    Numbers,
)
from gamboost.learners.term import Context
from gamboost.linalg.penalties import Penalty, differences, full

INTERCEPT = "(Intercept)"


class LinearPart(NamedTuple):
    encoder: Encoder
    coding: Array | None  # from the coefficients to the encoder's columns
    names: Sequence[str]
    means: Array | None = None  # that were subtracted from the columns


INTERCEPT_PART = LinearPart(Intercept(), None, [INTERCEPT])


def factor_part(variable: Expression, factor: Factor, contrast: str) -> LinearPart:
    return LinearPart(*encode_factor(variable, factor, contrast))


def numeric_part(
    context: Context, variable: Expression, centred: bool, weights: Array | None = None
) -> LinearPart:
    column = context.frame.variable(variable)
    suffixes = column.names if isinstance(column, Matrix) else ("",)
    names = [f"{variable}{suffix}" for suffix in suffixes]
    encoder = Numbers(variable, len(names))
    values = encoder.matrix(context.frame)
    if centred:
        means = column_means(values, weights)
        return LinearPart(Centred((encoder,), means), None, names, means)
    if far_from_zero(values).any():
        context.warn(
            f"The mean of {title(variable)!r} exceeds 100 standard deviations. This term uses it "
            "as given, and can hardly fit its slope. Centre it."
        )
    return LinearPart(encoder, None, names)


def column_means(values: Array, weights: Array | None = None) -> Array:
    """The means, exact for a constant column, so that centring makes it zero and not noise."""
    return values[0] + np.average(values - values[0], axis=0, weights=weights)


def far_from_zero(values: Array) -> Array:
    spread = (values - values[0]).std(axis=0)
    return (spread > 0) & (np.abs(values.mean(axis=0)) > 100 * spread)


def joined(parts: Sequence[LinearPart], penalty: Penalty) -> Basis:
    """The basis of the parts side by side. If any is centred, the first is the intercept."""
    encoders = tuple(part.encoder for part in parts)
    names = tuple(name for part in parts for name in part.names)
    if len(parts) > 1 or not isinstance(encoders[0], Indicators):
        check_width(len(names) - isinstance(encoders[0], Intercept))
    transform = units = None
    if any(part.coding is not None for part in parts):
        transform = block_diag(*(or_identity(part.coding, len(part.names)) for part in parts))
    if any(part.means is not None for part in parts):
        units = np.eye(len(names))
        units[0] -= np.hstack(
            [np.zeros(len(x.names)) if x.means is None else x.means for x in parts]
        )
    encoder = encoders[0] if len(parts) == 1 else Beside(encoders)
    kind = "levels" if all(isinstance(x, Indicators) for x in encoder.leaves()) else "linear"
    return Basis(encoder, names, penalty, kind, transform=transform, to_user_units=units)


class _Penalised(NamedTuple):
    part: LinearPart
    penalty: Penalty
    size: Array  # β'Sβ says how large the part's effect is. Perhaps only the diagonal.


def ridge_basis(
    context: Context, variables: Variables, intercept: bool, contrasts: Sequence[str],
    strength: str | None, per_level: bool,
) -> Basis:  # fmt: skip
    """A linear basis whose penalty depends on no unit, no origin, and no choice of a first level.

    Numbers are centred and standardised, and a factor is penalised on its levels' effects. The
    constant is free, unless the term is repeated `per_level` of a factor: it is then a level's
    effect. `strength` is "df", "lambda" or None.
    """
    has_one_slope = (
        len(variables) == 1
        and not intercept
        and not isinstance(context.frame.variable(variables[0]), Matrix)
    )
    standardised = strength != "lambda" and not has_one_slope  # whose scale would change only λ
    each = [
        _of_factor(context, variable, contrast, intercept, strength is not None, per_level)
        if context.is_factor(variable)
        else _of_numbers(context, variable, intercept, standardised)
        for variable, contrast in zip(variables, contrasts, strict=True)
    ]
    if intercept:
        levels = next((len(x.part.coding) for x in each if x.part.coding is not None), 1)
        penalty = Penalty.ridge(1).scaled(per_level)
        each.insert(0, _Penalised(INTERCEPT_PART, penalty, np.full(1, float(levels))))
    matrix = _block_diagonal([x.penalty.matrix for x in each])
    penalty = Penalty(matrix, sum(x.penalty.nullity for x in each))
    basis = replace(joined([x.part for x in each], penalty), penalty_as_fitted=True)
    if context.in_product:
        return _orthonormal(basis, full(_block_diagonal([x.size for x in each])))
    return basis


def _of_numbers(
    context: Context, variable: Expression, centred: bool, standardised: bool
) -> _Penalised:
    part = numeric_part(context, variable, centred, context.weights)
    size = np.ones(len(part.names))
    if standardised:
        squares = np.average(part.encoder.rows(context.frame).values ** 2, 0, context.weights)
        size = np.where(squares > 0, squares, 1)
    return _Penalised(part, Penalty(size, 0), size)


def _of_factor(
    context: Context, variable: Expression, contrast: str,
    centred: bool, penalised: bool, per_level: bool,
) -> _Penalised:  # fmt: skip
    factor = context.frame.factor(variable)
    count = len(factor.levels)
    # Contrasts would need a dense penalty, and a column per level only a ridge.
    needs_no_contrasts = not centred or (count > 2 and not factor.ordered)
    if contrast == "contr.treatment" and penalised and needs_no_contrasts:
        contrast = "contr.dummy"
    part = factor_part(variable, factor, contrast)
    if contrast == "contr.dummy":
        size = np.ones(count)
        if not factor.ordered:
            return _Penalised(part, Penalty(size, 0), size)
        steps = Penalty.of_differences(count, 1)
        return _Penalised(
            part, Penalty(steps.matrix + count**-2.0, 0) if per_level else steps, size
        )
    effects = coding(contrast, count)
    means = centred * effects.mean(axis=0)
    effects = effects - means
    encoder = factor_part(variable, factor, "contr.dummy").encoder
    shrunken = differences(count, int(factor.ordered)) @ effects
    part = part._replace(encoder=encoder, coding=effects, means=means)
    return _Penalised(part, Penalty(shrunken.T @ shrunken, 0), effects.T @ effects)


def _block_diagonal(blocks: Sequence[Array]) -> Array:
    if all(block.ndim == 1 for block in blocks):
        return np.concatenate(blocks)
    return block_diag(*map(full, blocks))


def _orthonormal(basis: Basis, size: Array) -> Basis:
    """The basis in coefficients whose squares sum to the effect's size.

    Only then is it fair that a product penalises the other term alike for each of them.
    """
    if np.array_equal(size, np.eye(basis.width)):
        return basis
    change = np.linalg.inv(np.linalg.cholesky(size)).T
    transform, units = (or_identity(x, basis.width) for x in (basis.transform, basis.to_user_units))
    penalty = replace(basis.penalty, matrix=change.T @ full(basis.penalty.matrix) @ change)
    return replace(
        basis, penalty=penalty, transform=transform @ change, to_user_units=units @ change
    )
