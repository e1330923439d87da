"""From the user's data to the rows of a fit: for a new model, or for one that exists."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.effects.average_effect import AverageEffects
from gamboost.errors import FormulaError, number
from gamboost.families.base import Family, weights_are_precisions
from gamboost.fit.fit import Roles, Structure
from gamboost.fit.terms import BasisDesigns
from gamboost.formula.formula import Sides
from gamboost.frame import reading
from gamboost.frame.columns import Column, Factor, Level, Matrix, is_missing
from gamboost.frame.expression import Call, Expression, Literal, Name, names, nodes, title
from gamboost.frame.frame import Frame, Objects, Scope
from gamboost.frame.lazy import collected
from gamboost.frame.lookups import Lookup, looked_up, mixed_use, needing_index, short_columns
from gamboost.frame.matrix import MatrixColumns
from gamboost.frame.reading import Sample, Source, ZeroWeights
from gamboost.frame.series import deep_copy
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, as_precisions, by_class, is_by_class, is_table, per_row
from gamboost.training.response import later_response
from gamboost.training.settings import Settings

MATRIX_RESPONSE = Name("(response)")


def roles_of(sides: Sides, table: Table, settings: Settings) -> Roles:
    """Where the response, the weights and the offset of a new model come from."""
    weights, offset = settings.weights, settings.offset
    offsets = sides.offsets
    constant = None
    check_strata(sides, settings.family)
    beside = settings.conventions.constant_beside_offset
    may_go_by_class = settings.family.per_class and not isinstance(offset, str | None)
    if may_go_by_class and is_by_class(
        offset, reading.length_of(table, sides.response, settings.objects)
    ):
        offset = offset if is_table(offset) else None
        constant = None if offset is not None and beside else 0.0
    elif isinstance(offset, str):
        reading.require_column(table, offset, "offset")
        offsets = (*offsets, Name(offset))
    elif offset is not None and not np.ndim(offset):
        constant = number("offset", offset, -np.inf)
    column = weights if isinstance(weights, str) else None
    given_weights = weights is not None and column is None
    given_offset = offset is not None and (is_table(offset) or np.ndim(offset) > 0)
    adds = bool(sides.offsets or (beside and (offsets or given_offset))) and constant is None
    roles = Roles(
        sides.response, column, offsets, constant, given_weights, given_offset, adds,
        strata=sides.strata, offset_is_argument=isinstance(offset, str) and not sides.offsets,
    )  # fmt: skip
    if not settings.several:
        return roles
    constants = settings.several.further_constants
    free = [k for k, x in enumerate(constants, 1) if x is None and roles.has_row_offset]
    exposed = tuple(k for k in free if k in settings.family.exposed_predictors)
    return roles._replace(further_constants=constants, exposed=exposed)


def check_strata(sides: Sides, family: Family) -> None:
    if sides.strata is not None and not family.has_baseline:
        raise ValueError(f"strata() goes with CoxPH(), and not with {family!r}.")


def taken(roles: Roles, table: Table, formulas: Sequence[Sides]) -> set[str]:
    """The columns that `.` leaves out."""
    found = {name.name for x in roles.expressions for name in names(x)}
    if any(sides.has_dot for sides in formulas):  # since finding them reads columns
        found |= table.artefacts()
    return found.union(_weights(roles))


def first_sample(
    table: Table, roles: Roles, variables: Sequence[Expression], options: Sequence[Expression],
    settings: Settings, on_grid: bool = False, lookups: Sequence[Lookup] = (),
) -> Sample:  # fmt: skip
    """The rows of a new model, with the columns that its expressions read."""
    table.collect(
        chain(
            reading.columns_in(table, [*roles.expressions, *variables, *options]), _weights(roles)
        )
    )
    size = reading.length_of(table, roles.response, settings.objects)
    covariates = [name.name for x in variables for name in names(x)]
    variables = [*roles.expressions, *variables]
    columns, scope = reading.read_columns(table, variables, options, settings.objects, size)
    if short := short_columns(table, lookups, settings.objects, scope):
        if on_grid:
            raise ValueError("index does not go with %O%, whose margins are short already.")
        plain = Counter(variables) - Counter(x for lookup in lookups for x in lookup.variables)
        for name in short.keys() & scope.column_names(plain):
            raise mixed_use(name)
        columns |= looked_up(short, Frame(columns, scope, size))
    offset = row_offset(settings.offset, settings.family, size)
    scope = replace(scope, gaps=() if settings.missing == "keep" else None)
    zeros = _zero_weights(settings.family, on_grid)
    ends = _interval_ends(roles, scope, covariates)
    sample = _sample(
        table, roles, columns, scope, size, settings.weights, offset, zeros, on_grid, ends
    )
    source = _source(table, columns, settings.weights, settings.offset)
    if scope.gaps is not None:
        read = (x for x in sample.frame.columns.items() if x[0] not in ends)
        scope = replace(scope, gaps=tuple(name for name, x in read if is_missing(x).any()))
    sample = replace(sample, frame=replace(sample.frame, scope=scope, short=short), source=source)
    if not on_grid and any(map(callable, scope.objects.values())):
        _require_row_by_row(sample.frame, variables)
    return sample


def _weights(roles: Roles) -> list[str]:
    """The name of their column, if they have one."""
    return [] if roles.weights is None else [roles.weights]


def _source(table: Table, columns: Mapping[str, Column], weights: PerRow, offset: PerRow) -> Source:
    return Source(columns, list(table.positions), deep_copy(weights), deep_copy(offset), {})


def with_own_objects(sample: Sample, used: Sequence[Expression], beside: Objects) -> Sample:
    """The sample with copies of the objects: in its scope those used, and in its source all."""
    scope = sample.frame.scope.kept_for(used)
    source = sample.source
    assert source is not None
    others = {**beside, **sample.frame.scope.objects}.items()
    objects = {
        name: deep_copy(x) for name, x in others if name not in scope.objects and not callable(x)
    }
    source = source._replace(objects=objects | scope.objects)
    return replace(sample, frame=replace(sample.frame, scope=scope), source=source)


def _require_row_by_row(rows: Frame, variables: Sequence[Expression]) -> None:
    """Folds and predictions evaluate the user's functions on some rows at a time."""
    for variable in variables:
        if any(isinstance(x, Call) and x.function in rows.scope.objects for x in nodes(variable)):
            frame = rows.complete_in([variable])
            whole, size = frame.variable(variable), len(frame)
            # A running sum shows in the second half, and a maximum that is tied in few rows.
            parts = np.arange((size + 1) // 2), np.arange(size // 2, size), np.array([0, size - 1])
            if not all(_are_alike(whole[x], frame.take(x).variable(variable)) for x in parts):
                raise FormulaError(
                    f"A row's value of {variable} depends on the other rows, so it could not be "
                    "predicted. Compute it as a column, or use scale() or center().",
                    variable.place,
                )


def _are_alike(first: Column, second: Column) -> bool:
    if isinstance(first, Factor) and isinstance(second, Factor):
        return np.array_equal(second.codes_in(first.levels), first.codes)
    a, b = (x.values if isinstance(x, Matrix) else np.asarray(x) for x in (first, second))
    return a.shape == b.shape and np.allclose(a, b, 1e-9, 1e-12 * np.abs(a).max())


def later_problem(
    structure: Structure, data: object, weights: PerRow, offset: PerRow, objects: Objects,
    averages: AverageEffects | None, zeros: ZeroWeights | None = None,
) -> Problem:  # fmt: skip
    """A model's problem on new rows or, without `averages`, on the training rows again."""
    roles, scope = structure.roles, structure.scope
    is_training = averages is None or zeros is ZeroWeights.RESTORED
    zeros = zeros or _zero_weights(structure.family, structure.on_grid)
    covariates = structure.training_columns if is_training else structure.all_columns
    if not structure.from_matrix:
        table = Table(data)
        needed = scope.column_names(roles.expressions) + covariates
        of_indices = scope.column_names(index for index, _ in scope.indices.values())
        table.collect(scope.with_parts(chain(needed, of_indices, _weights(roles))))
        ends = _interval_ends(roles, scope, covariates)
        columns = _later_columns(table, needed, scope, objects, ends)
        size = len(columns[needed[0]])
        if short := needing_index(columns, size, scope, [*table.positions, *objects], is_training):
            indices = scope.column_names(scope.indices[name][0] for name in short)
            rows = Frame(_later_columns(table, indices, scope, objects), scope, size)
            columns |= looked_up(short, rows)
        own = row_offset(offset, structure.family, size)
        sample = _sample(
            table, roles, columns, scope, size, weights, own, zeros, structure.on_grid, ends
        )
        values = {name: x for name, x in objects.items() if not callable(x)}
        source = _source(table, columns, weights, offset)._replace(objects=values | scope.objects)
        sample = replace(sample, frame=replace(sample.frame, short=short), source=source)
    elif isinstance(data, tuple) and len(data) == 2:
        sample = matrix_sample(
            *data, weights, offset, structure.family, structure.training_columns, zeros
        )
    else:
        raise ValueError("A model that was fitted to a matrix takes its data as (X, y).")
    sample = weighted_for(structure.family, sample, roles.response)
    y = later_response(sample, structure, covariates)
    if roles.given_offset:
        sample, _ = with_class_offsets(sample, roles, offset, structure.family, structure.levels)
    if averages is None or not averages.may_apply(structure):
        return Problem(structure, sample, y, structure.terms.on(sample.frame))
    return Problem(
        structure, sample, y, BasisDesigns(partial(averages.design, structure), sample.frame)
    )


def scored_problem(
    structure: Structure, data: object, weights: PerRow, offset: PerRow, averages: AverageEffects
) -> Problem:
    """The problem of new rows to evaluate on. Given weights replace the model's column."""
    roles = structure.roles
    if roles.given_offset != (offset is not None):
        needs = "was given per row, so newdata needs" if offset is None else "is its own. Leave out"
        raise ValueError(f"The model's offset {needs} offset=.")
    if weights is not None:
        roles = roles._replace(weights=weights if isinstance(weights, str) else None)
    return later_problem(replace(structure, roles=roles), data, weights, offset, {}, averages)


def _later_columns(
    table: Table, needed: Sequence[str], scope: Scope, objects: Objects, ends: Collection[str] = ()
) -> dict[str, Column]:
    sources = {x: Table(objects) if x in objects and x not in table else table for x in needed}
    return {
        x: reading.read_new_column(source, x, scope, x not in ends) for x, source in sources.items()
    }


def matrix_sample(
    matrix: object, y: object, weights: PerRow, offset: PerRow, family: Family,
    labels: Sequence[str] | None = None, zeros: ZeroWeights | None = None,
) -> Sample:  # fmt: skip
    if y is None or isinstance(y, str) or isinstance(weights, str):
        raise ValueError("With a matrix, give the response and the weights as arrays.")
    matrix = collected(matrix, labels and set(labels))
    columns = MatrixColumns.of(matrix, labels)
    size = columns.transposed.shape[1]
    if not size or not len(columns):
        raise ValueError("The matrix is empty.")
    labelled = [x.index for x in (matrix, y) if isinstance(x, pd.DataFrame | pd.Series)]
    index = labelled[0] if labelled and len(labelled[0]) == size else pd.RangeIndex(size)
    response = {MATRIX_RESPONSE.name: per_row(y, "y", index)}
    doubtful = {name: columns[name] for name in columns.not_finite()}
    scope = Scope(matrices={name: x.names for name, x in response.items() if isinstance(x, Matrix)})
    columns.beside |= response
    source = _source(Table({}), columns, weights, offset)
    offset = row_offset(offset, family, size)
    sample = reading.complete_rows(
        doubtful | response, scope, index, weights, offset, zeros or _zero_weights(family, False)
    )
    if len(sample.used) < size:
        columns = columns.take(sample.used)
    columns.beside[MATRIX_RESPONSE.name] = sample.frame.column(MATRIX_RESPONSE.name)
    return replace(sample, frame=replace(sample.frame, columns=columns), source=source)


def _sample(
    table: Table, roles: Roles, columns: dict[str, Column], scope: Scope, size: int,
    weights: PerRow, offset: PerRow, zeros: ZeroWeights, on_grid: bool, ends: Collection[str],
) -> Sample:  # fmt: skip
    for name, column in columns.items():
        if len(column) != size and not on_grid:
            raise ValueError(f"{name!r} has {len(column)} values, but the response has {size}.")
    if roles.weights is not None:
        weights = reading.named_column(table, roles.weights, "weights")
    optional = () if scope.gaps is None else columns.keys() - scope.column_names(roles.expressions)
    checked = columns
    if ends:  # for which the response itself stands, since only it knows what is missing
        rows = Frame(columns, replace(scope, memory=dict(scope.memory)), size)
        response = rows.evaluate(roles.response)
        assert isinstance(response, Matrix)
        checked = {name: x for name, x in columns.items() if name not in ends}
        checked[title(roles.response)] = response
    sample = reading.complete_rows(
        checked, scope, table.index(size), weights, offset, zeros, optional
    )
    if ends:
        kept = sample.frame.columns
        kept = {name: x[sample.used] if name in ends else kept[name] for name, x in columns.items()}
        sample = replace(sample, frame=replace(sample.frame, columns=kept))
    if roles.offsets:
        given = roles.constant or 0.0 if sample.offset is None else sample.offset
        total = sum(map(sample.frame.numbers, roles.offsets), given)
        sample = replace(sample, offset=np.asarray(total))
    return replace(sample, others=table.without(columns))


def _interval_ends(roles: Roles, scope: Scope, covariates: Collection[str]) -> set[str]:
    """The columns that may be missing or infinite, since that leaves an interval open."""
    response = roles.response
    if not (isinstance(response, Call) and response.function == "Surv"):
        return set()
    kind = dict(response.keywords).get("type", Literal("right"))
    if str(Frame({}, scope, 0).evaluate(kind)) not in ("interval", "interval2"):
        return set()
    return set(scope.column_names([response])) - {*covariates, *scope.column_names(roles.offsets)}


def _zero_weights(family: Family, on_grid: bool) -> ZeroWeights:
    """What becomes of rows of weight 0. A grid keeps them, since it must stay complete."""
    return (
        ZeroWeights.LEFT_OUT
        if family.conventions.ignores_zero_weights and not on_grid
        else ZeroWeights.KEPT
    )


def weighted_for(family: Family, sample: Sample, response: Expression) -> Sample:
    """The sample with its weights on the scale that the family gives them."""
    if not weights_are_precisions(family):
        return _with_exposures(family, sample, response)
    weights = as_precisions(sample.weights)
    unit = sample.weight_unit * float(sample.weights.sum() / weights.sum())
    return replace(sample, weights=weights, weight_unit=unit)


def _with_exposures(family: Family, sample: Sample, response: Expression) -> Sample:
    """The sample with rates' weights in their own unit, which says how many events they hold."""
    y = sample.frame.variable(response)
    given = sample.weights * sample.weight_unit
    if not isinstance(y, np.ndarray) or (y < 0).any():
        return sample  # no rates
    family.check_weighted(y, given, title(response))
    if family.conventions.precision_weights and family.are_rates(y, given):
        return replace(sample, weights=given, weight_unit=1.0)
    return sample


def row_offset(offset: PerRow, family: Family, size: int) -> PerRow:
    """The offset, or None for one by class, which has to wait until the classes are known."""
    return None if family.per_class and is_by_class(offset, size) else offset


def with_class_offsets(
    sample: Sample, roles: Roles, offset: PerRow, family: Family, levels: Sequence[Level]
) -> tuple[Sample, Roles]:
    if not (family.per_class and is_by_class(offset, len(sample.index))):
        return sample, roles
    values = by_class(offset, levels, sample.index)[sample.used if roles.given_offset else 0]
    if not np.isfinite(values).all():
        raise ValueError("offset must not be missing (NaN) or infinite.")
    if not roles.given_offset:
        return sample, roles._replace(class_offsets=tuple(values.tolist()))
    shared = 0 if sample.offset is None else sample.offset[:, None]
    return replace(sample, offset=values + shared), roles
