"""The response as its family needs it, with whatever else the loss must know of each row."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import warn
from gamboost.families.base import Encoded, Family
from gamboost.families.binary import Binomial
from gamboost.families.categorical import MOST_CLASSES, PropOdds
from gamboost.families.continuous import Gaussian
from gamboost.families.lss.base import LSSFamily
from gamboost.families.survival.cox import START, CoxPH, with_strata
from gamboost.families.survival.ranks import Cindex
from gamboost.fit.fit import Roles, Structure
from gamboost.frame.columns import Column, Factor, Level, Matrix, as_factor, as_numbers, read_column
from gamboost.frame.expression import Expression, title
from gamboost.frame.frame import Frame
from gamboost.frame.reading import Sample
from gamboost.frame.table import Table
from gamboost.frame.weights import check_weights, per_row
from gamboost.training.settings import Settings

_CODES_OF_CLASSES = [0, 1], [1, 2], [-1, 1]


def family_for(frame: Frame, response: Expression, settings: Settings) -> Family:
    """The one that was given, or else that which suits the response."""
    if settings.given_family or not _is_two_valued(column := frame.variable(response)):
        return settings.family
    are_classes = (
        isinstance(column, Factor) or np.unique(np.asarray(column)).tolist() in _CODES_OF_CLASSES
    )
    if are_classes and settings.conventions.binomial_by_default:
        return Binomial()
    warn(
        f"The response {title(response)!r} has two values, but no family is given, so Gaussian() "
        "is used. For a binary response, give family=gb.Binomial()."
    )
    return settings.family


def first_response(
    sample: Sample, roles: Roles, family: Family, is_given: bool, covariates: Iterable[str]
) -> Encoded:
    y, levels = _first_encoded(sample.frame, roles.response, family, is_given)
    return _extended(y, sample, roles, family, covariates), levels


def later_response(sample: Sample, structure: Structure, covariates: Iterable[str]) -> Array:
    y, _ = _later_encoded(sample.frame, structure)
    return _extended(y, sample, structure.roles, structure.family, covariates)


def _extended(
    y: Array, sample: Sample, roles: Roles, family: Family, covariates: Iterable[str]
) -> Array:
    """As columns of y, these values follow their rows into every fold."""
    if isinstance(family, Cindex) and family.has_given_weights:
        if family.lacks_weights:
            raise ValueError("A file holds no ipcw. Load it with family=gb.Cindex(ipcw=...).")
        ipcw = as_numbers(per_row(family.ipcw, "ipcw", sample.index), "ipcw")[sample.used]
        check_weights(ipcw, "ipcw")
        return np.column_stack([y, ipcw])
    if not isinstance(family, CoxPH) or (roles.strata is None and y.shape[1] <= START):
        return y
    frame, strata = sample.frame, np.zeros(len(y))
    if roles.strata is not None:
        strata = frame.codes(roles.strata, frame.sorted_labels(roles.strata))
    if y.shape[1] <= START:
        return with_strata(y, strata)
    profiles: Array = strata
    for values in _per_row_values(sample, covariates):
        if profiles.max() < len(y) - 1:
            pairs = profiles * len(y) + np.unique(values, return_inverse=True)[1]
            profiles = np.unique(pairs, return_inverse=True)[1]
    return np.column_stack([y, strata, profiles])


def _per_row_values(sample: Sample, covariates: Iterable[str]) -> Iterator[Array]:
    """In an order, and with codes, that the same rows get however they are stored."""
    if sample.offset is not None:
        yield sample.offset
    for name in sorted(covariates):
        if isinstance(column := sample.frame.column(name), Factor):
            yield column.codes_in(sorted(column.labels))
        else:
            yield from column.values.T if isinstance(column, Matrix) else [column]


def _first_encoded(frame: Frame, response: Expression, family: Family, is_given: bool) -> Encoded:
    column, name = frame.variable(response), title(response)
    is_squared = isinstance(family, Gaussian) and not is_given
    if is_squared and isinstance(column, Factor) and _is_two_valued(column):
        return column.observed().codes.astype(float), column.observed().levels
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
        if column.names == ("start", "stop", "event"):
            return "family=gb.CoxPH()"
        return 'family=gb.Binomial(type="glm")' * (len(column.names) == 2)
    if not isinstance(column, Factor) or not 2 <= len(column.observed().levels) <= MOST_CLASSES:
        return ""
    several = (
        "family=gb.PropOdds() or Multinomial()" if column.ordered else "family=gb.Multinomial()"
    )
    return "family=gb.Binomial()" if _is_two_valued(column) else several


def _later_encoded(frame: Frame, structure: Structure) -> Encoded:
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
