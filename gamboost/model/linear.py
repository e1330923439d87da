"""`glmboost()`: from a formula or a matrix to a model with a term per column."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from gamboost.boosting.problem import Problem
from gamboost.errors import flag
from gamboost.families.continuous import Gaussian
from gamboost.families.family import Family, OnPairs
from gamboost.fit.fit import Recipe, Roles, Structure
from gamboost.fit.terms import LinearTerms
from gamboost.formula.formula import Formula, Sides, sides
from gamboost.formula.linear import chosen_contrasts, linear_plan
from gamboost.frame.columns import label
from gamboost.frame.frame import Frame, Objects
from gamboost.frame.matrix import Covariates, MatrixColumns, Observations
from gamboost.frame.reading import Sample
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow
from gamboost.learners.linear_columns import Block, Crossed, Slopes, transposed_design
from gamboost.linalg.threads import numerics
from gamboost.model import samples
from gamboost.model.centring import (
    centred_by_exposure,
    centred_columns,
    has_constant,
    without_intercepts,
)
from gamboost.model.doubts import check_text, warn_of_leaks
from gamboost.model.keywords import names_our_way
from gamboost.model.model import Model
from gamboost.model.recipes import entry
from gamboost.model.responses import family_for, first_response
from gamboost.model.settings import Settings, boost_control, is_given, merged
from gamboost.model.training import trained


@entry
@names_our_way
def glmboost(
    formula: str | Formula | Covariates | None = None,
    data: Data | ArrayLike | None = None,
    family: Family | None = None,
    *,
    center: bool = True,
    contrasts_arg: str | Mapping[str, str] | None = None,
    mstop: int | None = None,
    nu: float = 0.1,
    weights: PerRow = None,
    offset: PerRow = None,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    balance: bool = False,
    validation: Observations | None = None,
    patience: int = 50,
    descent: str = "auto",
    missing: str = "drop",
    reproduce: str | None = None,
    x: Covariates | None = None,
    y: ArrayLike | None = None,
) -> Model:
    """Fit a linear model by boosting, with one term per column of its design.

    Call it as `glmboost(formula, data)`, with R's `*`, `:`, `^`, `.` and `- 1`, or as
    `glmboost(X, y)`, with a dense or sparse matrix. Where its constant needs fitting, the matrix
    form has an intercept as its last term. It takes `validation` as (X, y).
    Other arguments are those of `gamboost`.

    Parameters
    ----------
    center
        Subtract each column's weighted mean, which speeds up convergence. Coefficients refer to the
        columns as given.
    contrasts_arg
        A mapping from factors to the codings of `bols`, or one coding for all. By default
        "contr.treatment" and, for an ordered factor, "contr.poly".
    x, y
        mboost's names for the matrix and the response.

    Examples
    --------
    >>> model = gb.glmboost("DEXfat ~ age + waistcirc + hipcirc", bodyfat, mstop=50)
    >>> model.coef(off2int=True).round(2).to_dict()
    {'(Intercept)': -53.67, 'age': 0.05, 'waistcirc': 0.35, 'hipcirc': 0.49}
    """
    has_mstop = is_given(mstop, control)
    control, objects = merged(mstop, nu, control), {} if objects is None else objects
    if (x is None) == (formula is None) or (y is not None and data is not None):
        raise TypeError("glmboost() takes a formula and data, or a matrix x and a response y.")
    formula, data = formula if x is None else x, data if y is None else y
    center = flag("center", center) and control.center
    settings = Settings(
        family, control, weights, offset, objects, progress, balance, validation, patience, descent,
        missing=missing, reproduce=reproduce, has_mstop=has_mstop,
    )  # fmt: skip
    with numerics():
        if isinstance(formula, str | Formula):
            table = Table(data)
            problem = linear_problem(
                [sides(formula, table)], table, settings, center, contrasts_arg
            )
        elif contrasts_arg is not None:
            raise ValueError("contrasts_arg needs a formula. A matrix has no factors.")
        elif missing == "keep":
            raise ValueError('missing="keep" needs a formula and a table, as in "y ~ .".')
        else:
            problem = _of_matrix(formula, data, settings, center)
        return Model(*trained(problem, settings))


def linear_problem(
    formulas: Sequence[Sides], table: Table, settings: Settings, center: bool,
    contrasts: object = None,
) -> Problem:  # fmt: skip
    """With a formula for each predictor."""
    roles = samples.roles_of(formulas[0], table, settings)
    taken = samples.taken(roles, table)
    plans = [linear_plan(parts, list(table.positions), taken) for parts in formulas]
    variables = [variable for plan in plans for variable in plan.used]
    sample = samples.first_sample(table, roles, variables, [], settings)
    if sample.frame.scope.objects:
        sample = samples.with_own_objects(sample, [*roles.expressions, *variables], {})
    check_text(table, sample, [roles.response, *variables])
    warn_of_leaks(sample.frame, roles.response, variables)
    chosen = chosen_contrasts(contrasts, variables, sample.frame)
    blocks = [plan.blocks(sample.frame, chosen) for plan in plans]
    family = family_for(sample.frame, roles.response, settings)
    return _problem(roles, sample, blocks, settings, family, center, chosen)


def _of_matrix(matrix: Covariates, y: object, settings: Settings, center: bool) -> Problem:
    sample = samples.matrix_sample(matrix, y, settings.weights, settings.offset, settings.family)
    response = samples.MATRIX_RESPONSE
    roles = samples.roles_of(Sides(response, (), ()), Table({response.name: y}), settings)
    names = tuple(sample.frame.columns)
    family, blocks = (
        family_for(sample.frame, response, settings),
        list[Block]([Slopes(names, names)]),
    )
    if _needs_intercept(sample.frame, family, center and not roles.has_given_start):
        blocks.append(Crossed(()))
    return _problem(roles, sample, [tuple(blocks)], settings, family, center, {})


def _needs_intercept(frame: Frame, family: Family, starts_centred: bool) -> bool:
    """Not if the matrix has one, if no constant changes the loss, or if the start stays best."""
    if isinstance(family, OnPairs) or (type(family) is Gaussian and starts_centred):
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
) -> Problem:  # fmt: skip
    frame, from_matrix = sample.frame, isinstance(sample.frame.columns, MatrixColumns)
    sample = samples.weighted_for(family, sample, roles.response)
    is_given = bool(settings.given_family)
    y, levels = first_response(sample, roles, family, is_given, _covariates(blocks, frame))
    sample, roles = samples.with_class_offsets(sample, roles, settings.offset, family, levels)
    weights = sample.weights if settings.conventions.weighted_centring else np.ones(len(y))
    shares = family.shares(y, weights)
    sizes = weights if shares is None else weights * shares
    designs = [transposed_design(own, frame) for own in blocks]
    centred = [np.full(own.shape[0], center) for own in designs]
    if not from_matrix and has_constant(family):
        roles, centred = without_intercepts(roles, blocks, designs, centred, family)
    each = [centred_columns(*own, sizes) for own in zip(blocks, designs, centred, strict=True)]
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
    if center and sample.offset is not None and settings.conventions.weighted_centring:
        descent, which = settings.descent, np.hstack(centred)
        return centred_by_exposure(problem, columns, designs, transposed, which, descent)
    return problem


def _covariates(blocks: list[tuple[Block, ...]], frame: Frame) -> Iterator[str]:
    """Only on demand, since there may be 100,000."""
    each = (own for block in blocks[0] for own in block.variables())
    yield from frame.scope.column_names(chain.from_iterable(each))
