"""What is subtracted from glmboost's columns, and which of them hold the constant."""

from dataclasses import replace

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.boosting.choice_of_descent import chosen_descent
from gamboost.boosting.problem import Problem
from gamboost.errors import some, warn
from gamboost.families.base import Family
from gamboost.fit.fit import Roles
from gamboost.fit.terms import LinearTerms
from gamboost.frame.table import unique_positions
from gamboost.learners.basis.linear_columns import Block, Slopes
from gamboost.learners.basis.linear_parts import far_from_zero


def centred_columns(
    blocks: tuple[Block, ...], transposed: DenseOrSparse, centred: Array, sizes: Array
) -> LinearTerms:
    low, high = transposed.min(axis=1), transposed.max(axis=1)
    if isinstance(transposed, np.ndarray):
        means = np.where(low == high, low, transposed.mean(axis=1))
        far = np.zeros(0) if centred.any() else far_from_zero(transposed.T)
    else:
        low, high = low.toarray().ravel(), high.toarray().ravel()
        means, far = np.ravel(transposed.mean(axis=1)), np.zeros(0)
    if centred.any() and np.ptp(sizes):
        means = np.where(low == high, means, transposed @ sizes / sizes.sum())
    means, inert = centred * means, low == high
    intercept = next(iter(np.flatnonzero(inert & (low == 1)).tolist()), None)
    if intercept is not None:
        inert[intercept], means[intercept] = False, 0
    columns = LinearTerms(blocks, means, inert, () if intercept is None else (intercept,))
    unique_positions(columns.labels)
    if constant := [columns.labels[j] for j in np.flatnonzero(inert)]:
        warn(f"Constant columns are never selected: {some(constant)}.")
    if distant := [columns.labels[j] for j in np.flatnonzero(far)]:
        warn(
            f"The mean of {some(distant)} exceeds 100 standard deviations. Without centring its "
            "slope can hardly be fitted. Keep the intercept, and center=True."
        )
    return columns


def without_intercepts(
    roles: Roles, blocks: list[tuple[Block, ...]], designs: list[DenseOrSparse],
    centred: list[Array], family: Family,
) -> tuple[Roles, list[Array]]:  # fmt: skip
    """After `- 1`, a factor's levels hold the constant. Without one, there is none at all."""
    for k, (own, design) in enumerate(zip(blocks, designs, strict=True)):
        if (constant := _constant_columns(own, design)).sum() == 1:
            continue
        if not family.conventions.honours_origin:
            if centred[k].any():
                warn(
                    "Columns are centred, but there is no intercept. Keep it, or set center=False."
                )
            continue
        centred[k] &= constant.any() & ~constant
        if not constant.any():
            adds = roles.adds_constant and k > 0
            roles = roles._replace(through_origin=(*roles.through_origin, k), adds_constant=adds)
    return roles, centred


def _constant_columns(blocks: tuple[Block, ...], transposed: DenseOrSparse) -> Array:
    """A mask of the first block whose columns sum to 1 in every row."""
    found, start = np.zeros(transposed.shape[0], bool), 0
    for block in blocks:
        own, start = slice(start, start + block.width), start + block.width
        if isinstance(block, Slopes):
            ones = np.flatnonzero((transposed[own] == 1).all(axis=1))
            found[own.start + ones[:1]] = True
        else:
            found[own] = (transposed[own].sum(axis=0) == 1).all()
        if found.any():
            break
    return found


def centred_by_exposure(
    problem: Problem, columns: LinearTerms, designs: list[DenseOrSparse],
    transposed: DenseOrSparse, centred: Array, descent: str,
) -> Problem:  # fmt: skip
    """Fisher's steps weigh the rows by their information. Under other means, a slope and the
    intercept would undo each other's work for thousands of steps."""
    if (descent := chosen_descent(problem) if descent == "auto" else descent) != "fisher":
        return problem
    informed = replace(problem, structure=replace(problem.structure, descent=descent))
    each = (
        x.weights.reshape(-1, len(problem.y)).sum(0) for x in informed.metrics(informed.start())
    )
    means = np.hstack([own @ h / h.sum() for own, h in zip(designs, each, strict=True)])
    varies = centred & ~np.isin(columns.kinds, ["constant", "inert"])
    columns = replace(columns, means=np.where(varies, means, columns.means))
    structure, frame = replace(problem.structure, terms=columns), problem.sample.frame
    return replace(problem, structure=structure, designs=columns.on(frame, transposed))
