"""The response as its family needs it, with whatever else the loss must know of each row."""

from collections.abc import Iterable, Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Encoded, Family
from gamboost.families.choice import default_family, encoded, is_two_valued
from gamboost.fit.fit import Roles, Structure
from gamboost.frame.columns import Factor, Level, Matrix, as_factor, read_column
from gamboost.frame.expression import Expression, title
from gamboost.frame.frame import Frame
from gamboost.frame.reading import Sample
from gamboost.frame.table import Table
from gamboost.training.settings import Settings


def family_for(frame: Frame, response: Expression, settings: Settings) -> Family:
    """The one that was given, or else that which suits the response."""
    if settings.given_family:
        return settings.family
    return default_family(frame.variable(response), title(response), settings.conventions)


def first_response(
    sample: Sample, roles: Roles, family: Family, is_given: bool, covariates: Iterable[str]
) -> Encoded:
    """Returns y and its classes, for a new model."""
    column, name = sample.frame.variable(roles.response), title(roles.response)
    if family.is_gaussian and not is_given and isinstance(column, Factor) and is_two_valued(column):
        return column.observed().codes.astype(float), column.observed().levels
    y, levels = encoded(family, column, name)
    return family.with_row_columns(y, sample, roles.strata, covariates), levels


def later_response(sample: Sample, structure: Structure, covariates: Iterable[str]) -> Array:
    """Returns y with the training classes, of which these rows need not have all."""
    family, roles, levels = structure.family, structure.roles, structure.levels
    column, name = sample.frame.variable(roles.response), title(roles.response)
    if not levels or (isinstance(column, Matrix) and len(column.names) > 1):
        return family.with_row_columns(
            family.encode(column, name)[0], sample, roles.strata, covariates
        )
    codes = sample.frame.codes(roles.response, levels)
    if family.is_gaussian:
        return codes.astype(float)
    classes, _ = family.encode(Factor(np.arange(len(levels)), levels, True), name)
    return classes[codes]


def class_margin(table: Table, classes: Sequence[Level], name: str) -> Factor:
    """For `%O% bols(class)`: the user's column with a row per class, or else the classes."""
    if name in table and len(table[name]) == len(classes):
        return as_factor(read_column(table[name], name)[0], name)
    return Factor(np.arange(len(classes)), tuple(classes))
