"""A term with one more coefficient, for the rows in which one of its variables is missing."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from gamboost.arrays import Array
from gamboost.frame.expression import Variables
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis, check_width, or_identity
from gamboost.learners.basis.encoders import Beside, Indicators, Intercept, WithMissing, Zero
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, full

MISSING = "(missing)"


def with_missing_coefficient(basis: Basis, frame: Frame, weights: Array) -> Basis:
    """The basis with a penalised coefficient for how such rows differ from the average effect."""
    if not frame.scope.had_missing(basis.variables):
        return basis
    width = basis.width if basis.transform is None else len(basis.transform)
    wider = replace(
        basis, encoder=WithMissing((basis.encoder,), width), names=(*basis.names, MISSING)
    )
    is_ridge = basis.penalty.matrix.ndim == 1 and (basis.penalty.matrix == 1).all()
    is_plain = is_ridge and basis.transform is None and basis.constraint is None
    if basis.kind == "inert" or (
        is_plain and isinstance(basis.encoder, Indicators) and not basis.encoder.skip_first
    ):
        return replace(wider, penalty=Penalty.ridge(wider.width))  # as just one more level
    check_width(wider.width)
    rows = frame.known(basis.variables)
    design = basis.design(frame.take(rows))
    shares = (
        weights[rows] / weights[rows].sum()
        if weights[rows].any()
        else np.full(len(rows), 1 / len(rows))
    )
    average = design.crossprod(shares)
    transform = np.block(
        [[or_identity(basis.transform, width), np.zeros((width, 1))], [average, 1]]
    )
    weight = _penalty_of_missing(basis, design, shares, average)
    penalty = (
        np.append(basis.penalty.matrix, weight)
        if basis.penalty.matrix.ndim == 1
        else block_diag(basis.penalty.matrix, weight)
    )
    return replace(
        wider,
        transform=transform,
        penalty=Penalty(penalty, basis.penalty.nullity),
        to_user_units=None if basis.to_user_units is None else block_diag(basis.to_user_units, 1),
        constraint=basis.constraint and basis.constraint.padded(0, 1),
    )


def _penalty_of_missing(basis: Basis, design: Design, shares: Array, average: Array) -> float:
    """The penalty that, read as a prior, lets those rows differ as much as the others do."""
    spread = full(design.gram(shares)) - np.outer(average, average)
    prior = np.linalg.pinv(full(basis.working_penalty.matrix), 1e-12, hermitian=True)
    variance = float(np.vdot(prior, spread))
    return 1 / variance if variance > 0 and (basis.df or basis.lambda_) else 1.0


def of_constants(variables: Variables) -> Basis:
    """The basis for constant variables, which only tells observed from missing values."""
    encoder = Beside((Intercept(), *map(Zero, variables)))
    width = 1 + len(variables)
    return Basis(encoder, ("(Intercept)",), Penalty.ridge(1), "levels", transform=np.eye(width, 1))
