"""The columns of a linear term, variable by variable."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from gamboost.arrays import Array
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Expression, title
from gamboost.learners.basis.basis import Basis, check_width, or_identity
from gamboost.learners.basis.contrasts import encode_factor
from gamboost.learners.basis.encoders import (
    Beside,
    Centred,
    Encoder,
    Indicators,
    Intercept,
    Numbers,
)
from gamboost.learners.term import Context
from gamboost.linalg.penalties import Penalty

INTERCEPT = "(Intercept)"


class LinearPart(NamedTuple):
    encoder: Encoder
    coding: Array | None  # from the coefficients to the encoder's columns
    names: Sequence[str]
    means: Array | None = None  # that were subtracted from the columns


def intercept_part() -> LinearPart:
    return LinearPart(Intercept(), None, [INTERCEPT])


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
    """Exact for a constant column, which centring then makes zero and not rounding noise."""
    return values[0] + np.average(values - values[0], axis=0, weights=weights)


def far_from_zero(values: Array) -> Array:
    spread = (values - values[0]).std(axis=0)
    return (spread > 0) & (np.abs(values.mean(axis=0)) > 100 * spread)


def joined(parts: Sequence[LinearPart], penalty: Penalty) -> Basis:
    """Side by side. If any is centred, the first is the intercept."""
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
