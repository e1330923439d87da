"""From the user's data to the rows of a fit: for a new model, or for one that exists."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.errors import FormulaError, number, warn
from gamboost.families.categorical import MOST_CLASSES, PropOdds
from gamboost.families.continuous import Gaussian
from gamboost.families.family import Encoded, Family
from gamboost.families.lss import LSSFamily
from gamboost.fit.fit import Roles, Structure
from gamboost.formula.formula import Sides
from gamboost.frame import reading
from gamboost.frame.columns import Column, Factor, Level, Matrix, as_factor, read_column
from gamboost.frame.expression import Call, Expression, Name, names, nodes, title
from gamboost.frame.frame import Frame, Objects, Scope, unknown_name
from gamboost.frame.matrix import MatrixColumns
from gamboost.frame.reading import Sample
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, per_row
from gamboost.model.settings import Settings

MATRIX_RESPONSE = Name("(response)")


def roles_of(sides: Sides, table: Table, settings: Settings) -> Roles:
    weights, offset, offsets, constant = settings.weights, settings.offset, sides.offsets, None
    if isinstance(offset, str):
        reading.named_column(table, offset, "offset")
        offsets = (*offsets, Name(offset))
    elif offset is not None and not np.ndim(offset):
        constant = number("offset", offset, -np.inf)
    column = weights if isinstance(weights, str) else None
    given_weights = weights is not None and column is None
    given_offset = offset is not None and np.ndim(offset) > 0
    adds = bool(sides.offsets) and constant is None
    roles = Roles(sides.response, column, offsets, constant, given_weights, given_offset, adds)
    several = settings.several
    return roles._replace(further_constants=several.further_constants) if several else roles


def taken(roles: Roles) -> set[str]:
    """The columns that `.` leaves out."""
    found = {name.name for x in (roles.response, *roles.offsets) for name in names(x)}
    return found if roles.weights is None else found | {roles.weights}


def first_sample(
    table: Table, roles: Roles, variables: Sequence[Expression], options: Sequence[Expression],
    settings: Settings, on_grid: bool = False,
) -> Sample:  # fmt: skip
    size = _size(table, roles.response, settings.objects)
    variables = [roles.response, *roles.offsets, *variables]
    columns, scope = reading.read_columns(table, variables, options, settings.objects, size)
    sample = _sample(table, roles, columns, scope, size, settings.weights, settings.offset, on_grid)
    if not on_grid and any(map(callable, scope.objects.values())):
        _require_row_by_row(sample.frame, variables)
    return sample


def _require_row_by_row(frame: Frame, variables: Sequence[Expression]) -> None:
    """Folds and predictions evaluate the user's functions on some rows at a time."""
    half = slice(0, (len(frame) + 1) // 2)
    for variable in variables:
        if any(isinstance(x, Call) and x.function in frame.scope.objects for x in nodes(variable)):
            whole, part = frame.variable(variable)[half], frame.take(half).variable(variable)
            if isinstance(whole, Factor) and isinstance(part, Factor):
                same = np.array_equal(part.codes_in(whole.levels), whole.codes)
            else:
                a, b = (x.values if isinstance(x, Matrix) else np.asarray(x) for x in (whole, part))
                same = a.shape == b.shape and np.allclose(a, b, 1e-9, 1e-12 * np.abs(a).max())
            if not same:
                raise FormulaError(
                    f"A row's value of {variable} depends on the other rows, so it could not be "
                    "predicted. Compute it as a column, or use scale() or center().",
                    variable.place,
                )


def later_problem(
    structure: Structure, data: object, weights: PerRow, offset: PerRow, objects: Objects
) -> Problem:
    """Rows for validation, or the training rows of a loaded model. Nothing is learnt from them."""
    roles, scope = structure.roles, structure.scope
    if not structure.from_matrix:
        table = Table(data)
        needed = scope.column_names([roles.response, *roles.offsets]) + structure.all_columns
        sources = {x: Table(objects) if x in objects and x not in table else table for x in needed}
        columns = {x: reading.read_new_column(source, x, scope) for x, source in sources.items()}
        size = len(columns[needed[0]])
        sample = _sample(table, roles, columns, scope, size, weights, offset, structure.on_grid)
    elif isinstance(data, tuple) and len(data) == 2:
        sample = matrix_sample(*data, weights, offset, structure.labels)
    else:
        raise ValueError("A model that was fitted to a matrix takes its data as (X, y).")
    y, _ = _later_response(sample.frame, structure)
    return Problem(structure, sample, y, structure.terms.on(sample.frame))


def matrix_sample(
    matrix: object, y: object, weights: PerRow, offset: PerRow, labels: Sequence[str] | None = None
) -> Sample:
    if y is None or isinstance(y, str) or isinstance(weights, str):
        raise ValueError("With a matrix, give the response and the weights as arrays.")
    columns = MatrixColumns.of(matrix, labels)
    size = columns.transposed.shape[1]
    if not size or not len(columns):
        raise ValueError("The matrix is empty.")
    labelled = [x.index for x in (matrix, y) if isinstance(x, pd.DataFrame | pd.Series)]
    index = labelled[0] if labelled and len(labelled[0]) == size else pd.RangeIndex(size)
    response = {MATRIX_RESPONSE.name: per_row(y, "y", index)}
    doubtful = {name: columns[name] for name in columns.not_finite()}
    scope = Scope(matrices={name: x.names for name, x in response.items() if isinstance(x, Matrix)})
    sample = reading.complete_rows(doubtful | response, scope, index, weights, offset)
    if len(sample.used) < size:
        columns = columns.take(sample.used)
    columns.beside[MATRIX_RESPONSE.name] = sample.frame.column(MATRIX_RESPONSE.name)
    return replace(sample, frame=replace(sample.frame, columns=columns))


def _size(table: Table, response: Expression, objects: Objects) -> int:
    for name in names(response):
        values: Any = table[name.name] if name.name in table else objects.get(name.name, 0)
        if np.ndim(values):
            return int(np.shape(values)[0])
    for name in names(response):
        raise unknown_name(name, table.positions)
    raise FormulaError("The response must come from the data.", response.place)


def _sample(
    table: Table, roles: Roles, columns: dict[str, Column], scope: Scope, size: int,
    weights: PerRow, offset: PerRow, on_grid: bool,
) -> Sample:  # fmt: skip
    for name, column in columns.items():
        if len(column) != size and not on_grid:
            raise ValueError(f"{name!r} has {len(column)} values, but the response has {size}.")
    if roles.weights is not None:
        weights = reading.named_column(table, roles.weights, "weights")
    sample = reading.complete_rows(columns, scope, table.index(size), weights, offset)
    if roles.offsets:
        given = roles.constant or 0.0 if sample.offset is None else sample.offset
        total = sum(map(sample.frame.numbers, roles.offsets), given)
        sample = replace(sample, offset=np.asarray(total))
    return replace(sample, others=table.without(columns))


def first_response(frame: Frame, response: Expression, family: Family | None) -> Encoded:
    column, name = frame.variable(response), title(response)
    if family is None and _is_two_valued(column):
        warn(
            f"The response {name!r} has two values, but no family is given, so Gaussian() is "
            "used. For a binary response, give family=gb.Binomial()."
        )
        if isinstance(column, Factor):
            return column.observed().codes.astype(float), column.observed().levels
    family = family or Gaussian()
    try:
        return family.encode(column, name)
    except ValueError as error:
        fitting = "" if isinstance(family, PropOdds | LSSFamily) else _families_for(column)
        if not fitting or f"{type(family).__name__}(" in fitting:
            raise
        first, *_ = str(error).split(" Convert it")  # the rest is advice for covariates
        raise ValueError(f"{first} This response needs {fitting}, not {family!r}.") from None


def _families_for(column: Column) -> str:
    if isinstance(column, Matrix):
        if column.names == ("time", "event"):
            return "family=gb.CoxPH(), Weibull(), Loglog(), Lognormal(), Gehan() or Cindex()"
        return 'family=gb.Binomial(type="glm")' * (len(column.names) == 2)
    if not isinstance(column, Factor) or not 2 <= len(column.observed().levels) <= MOST_CLASSES:
        return ""
    several = (
        "family=gb.PropOdds() or Multinomial()" if column.ordered else "family=gb.Multinomial()"
    )
    return "family=gb.Binomial()" if _is_two_valued(column) else several


def _later_response(frame: Frame, structure: Structure) -> Encoded:
    """With the training classes, of which these rows need not have all."""
    response, levels = structure.roles.response, structure.levels
    column, name = frame.variable(response), title(response)
    if not levels or (isinstance(column, Matrix) and len(column.names) > 1):
        return structure.family.encode(column, name)
    codes = frame.codes(response, levels)
    if isinstance(structure.family, Gaussian):
        return codes.astype(float), levels
    classes, _ = structure.family.encode(Factor(np.arange(len(levels)), levels, True), name)
    return classes[codes], levels


def class_margin(table: Table, classes: Sequence[Level], name: str) -> Factor:
    """For `%O% bols(class)`: the user's column with a row per class, or else the classes."""
    if name in table and len(table[name]) == len(classes):
        return as_factor(read_column(table[name], name)[0], name)
    return Factor(np.arange(len(classes)), tuple(classes))


def _is_two_valued(column: Column) -> bool:
    if isinstance(column, Matrix):
        return False
    values = column.codes if isinstance(column, Factor) else column
    low, high = values.min(), values.max()
    return bool(low < high and ((values == low) | (values == high)).all())
