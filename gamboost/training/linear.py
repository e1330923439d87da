"""From linear formulas, or a matrix, to a problem with a centred column for each term."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.boosting.choice_of_descent import chosen_descent
from gamboost.boosting.mean_slopes import mean_slopes
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import random_design, started
from gamboost.errors import some, warn
from gamboost.families.base import Family, is_squared_error
from gamboost.fit.fit import Recipe, Roles, Structure
from gamboost.fit.terms import LinearTerms
from gamboost.formula.formula import Sides
from gamboost.formula.linear import chosen_contrasts, linear_plan
from gamboost.formula.random import random_term
from gamboost.frame.columns import label
from gamboost.frame.expression import names
from gamboost.frame.frame import Frame
from gamboost.frame.matrix import Covariates, MatrixColumns
from gamboost.frame.reading import Sample
from gamboost.frame.table import Table, unique_positions
from gamboost.learners.basis.linear_columns import (
    Block,
    Crossed,
    Slopes,
    WholeTerm,
    transposed_design,
)
from gamboost.learners.basis.linear_parts import far_from_zero
from gamboost.training.additive import context_of
from gamboost.training.checks.data import check_text, warn_of_leaks
from gamboost.training.response import family_for, first_response
from gamboost.training.sample import (
    MATRIX_RESPONSE,
    first_sample,
    matrix_sample,
    roles_of,
    taken,
    weighted_for,
    with_class_offsets,
    with_own_objects,
)
from gamboost.training.settings import Settings


def linear_problem(
    formulas: Sequence[Sides], table: Table, settings: Settings, center: bool,
    contrasts: object = None,
) -> Problem:  # fmt: skip
    """With a formula for each predictor."""
    roles = roles_of(formulas[0], table, settings)
    others = taken(roles, table, formulas)
    fixed, written = zip(*(parts.apart() for parts in formulas), strict=True)
    random = [list(map(random_term, own)) for own in written]
    others |= {x.name for own in random for term in own for x in names(term.variables[0])}
    plans = [linear_plan(parts, list(table.positions), others) for parts in fixed]
    variables = [variable for plan in plans for variable in plan.used]
    variables += (variable for own in random for term in own for variable in term.variables)
    sample = first_sample(table, roles, variables, [], settings)
    if sample.frame.scope.objects:
        sample = with_own_objects(sample, [*roles.expressions, *variables], {})
    check_text(table, sample, [roles.response, *variables], chain(*written))
    warn_of_leaks(sample.frame, roles.response, variables)
    chosen = chosen_contrasts(contrasts, variables, sample.frame)
    blocks = [plan.blocks(sample.frame, chosen) for plan in plans]
    family = family_for(sample.frame, roles.response, settings)
    context = context_of(sample.frame, sample.weights, family)
    wholes = [[WholeTerm(x) for term in own for x in term.bases(context)] for own in random]
    return _problem(roles, sample, blocks, settings, family, center, chosen, wholes)


def matrix_problem(matrix: Covariates, y: object, settings: Settings, center: bool) -> Problem:
    sample = matrix_sample(matrix, y, settings.weights, settings.offset, settings.family)
    response = MATRIX_RESPONSE
    roles = roles_of(Sides(response, (), ()), Table({response.name: y}), settings)
    labels = tuple(sample.frame.columns)
    family, blocks = (
        family_for(sample.frame, response, settings),
        list[Block]([Slopes(labels, labels)]),
    )
    if _needs_intercept(sample.frame, family, center and not roles.has_given_start):
        blocks.append(Crossed(()))
    return _problem(roles, sample, [tuple(blocks)], settings, family, center, {})


def _needs_intercept(frame: Frame, family: Family, starts_centred: bool) -> bool:
    """Not if the matrix has one, if no constant changes the loss, or if the start stays best."""
    if family.on_pairs or (is_squared_error(family) and starts_centred):
        return False
    columns = frame.columns
    assert isinstance(columns, MatrixColumns)
    sums = np.ravel(columns.transposed.sum(axis=1))
    likely = (name for name, total in zip(columns, sums, strict=True) if total == len(frame))
    has_ones = any((np.asarray(columns[name]) == 1).all() for name in likely)
    return family.conventions.matrix_intercept and not has_ones


def _problem(
    roles: Roles, sample: Sample, blocks: list[tuple[Block, ...]], settings: Settings,
    family: Family, center: bool, contrasts: Mapping[str, str],
    wholes: Sequence[Sequence[WholeTerm]] = (),
) -> Problem:  # fmt: skip
    frame, from_matrix = sample.frame, isinstance(sample.frame.columns, MatrixColumns)
    sample = weighted_for(family, sample, roles.response)
    is_given = bool(settings.given_family)
    y, levels = first_response(sample, roles, family, is_given, _covariates(blocks, frame))
    sample, roles = with_class_offsets(sample, roles, settings.offset, family, levels)
    weights = sample.weights if settings.conventions.weighted_centring else np.ones(len(y))
    shares = family.shares(y, weights)
    sizes = weights if shares is None else weights * shares
    designs = [transposed_design(own, frame) for own in blocks]
    centred = [np.full(own.shape[0], center) for own in designs]
    if not from_matrix and family.has_constant:
        roles, centred = without_intercepts(roles, blocks, designs, centred, family)
    each = [centred_columns(*own, sizes) for own in zip(blocks, designs, centred, strict=True)]
    for k, own in enumerate(wholes):
        if own:
            zeros = np.zeros(len(own))
            each[k] = each[k].followed_by(LinearTerms(tuple(own), zeros, zeros > 0, ()))
            designs[k] = np.vstack([designs[k], np.zeros((len(own), len(y)))])
            centred[k] = np.append(centred[k], zeros > 0)
    columns = reduce(LinearTerms.followed_by, each)
    if family.per_class:
        columns = replace(columns, classes=tuple(map(label, levels[:-1])))
    predictors = settings.predictors(list(map(len, each)))
    options = {"center": center} | ({"contrasts_arg": contrasts} if contrasts else {})
    structure = Structure(
        columns, predictors, frame.scope, roles, family, levels, len(y),
        from_matrix=from_matrix, recipe=Recipe(options=options),
        weight_unit=sample.weight_unit, conventions=settings.conventions,
    )  # fmt: skip
    transposed = np.vstack(designs) if len(designs) > 1 else designs[0]
    problem = Problem(structure, sample, y, columns.on(frame, transposed))
    if not (center and settings.conventions.weighted_centring):
        return problem
    if (told := _informed_shares(problem, settings.descent)) is None:
        return problem
    means = np.hstack([own @ h / h.sum() for own, h in zip(designs, told, strict=True)])
    varies = np.hstack(centred) & ~np.isin(columns.kinds, ["constant", "inert"])
    columns = replace(columns, means=np.where(varies, means, columns.means))
    structure = replace(structure, terms=columns)
    return replace(problem, structure=structure, designs=columns.on(frame, transposed))


def _covariates(blocks: list[tuple[Block, ...]], frame: Frame) -> Iterator[str]:
    """Only on demand, since there may be 100,000."""
    each = (own for block in blocks[0] for own in block.variables())
    yield from frame.scope.column_names(chain.from_iterable(each))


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


def _informed_shares(problem: Problem, descent: str) -> list[Array] | None:
    """For each predictor, what each row tells about its constant, if that may be very unequal.

    So it is beside an offset, and beside random slopes, whose levels may fan out from one point.
    Under other means, a slope and the intercept would undo each other's work step after step.
    """
    informed = replace(problem, structure=replace(problem.structure, descent="fisher"))
    if problem.structure.random_terms and len(mean_slopes(problem, random_design(problem))):
        start, loss = started(informed, informed.start(), False)
        ones = informed.tiled(np.ones(len(problem.y)))
        each = [loss.profile(k).times(ones) for k in range(len(start.offsets))]
    elif problem.sample.offset is not None and (
        descent == "fisher" or (descent == "auto" and chosen_descent(problem) == "fisher")
    ):
        each = [metric.weights for metric in informed.metrics(informed.start())]
    else:
        return None
    return [own.reshape(-1, len(problem.y)).sum(axis=0) for own in each]
