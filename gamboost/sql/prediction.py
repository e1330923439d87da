"""A fit's prediction as one SQL expression."""

import numpy as np

from gamboost.effects.average_effect import AverageEffects
from gamboost.effects.which import one_part
from gamboost.errors import one_of, some
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Level, label
from gamboost.sql import responses
from gamboost.sql.engines import ENGINES
from gamboost.sql.predictor import Predictors
from gamboost.sql.syntax import Sql
from gamboost.sql.variables import Variables


def prediction_sql(
    fit: Fit, averages: AverageEffects, dialect: str, type: str,
    parameter: Level | None, offset: str | None,
) -> str:  # fmt: skip
    engine = ENGINES[one_of("dialect", dialect, ENGINES)]()
    variables = Variables(engine, fit.structure.scope, averages.summary)
    predictors = Predictors(variables, averages, offset)
    if fit.structure.family.responds_by_class:
        return str(predictors.checked(_by_class(fit, predictors, type, parameter)))
    name = None if parameter is None else str(parameter)
    return str(predictors.checked(_of_parameter(fit, predictors, type, name)))


def _of_parameter(fit: Fit, predictors: Predictors, type: str, parameter: str | None) -> Sql:
    part = one_part(fit, parameter, None)
    family = part.structure.family.with_nuisance(part.fit.path.end.nuisance)
    if type != "link":
        responses.require_built_in(family, method := "classify" if type == "class" else "response")
        getattr(family, method)(np.zeros(1))  # which fails, as in `predict`, if there is none
    if fit.structure.family.is_separable:  # quantiles, which are sorted so that they never cross
        return responses.order_statistic(list(map(predictors.of, fit.each)), part.position)
    f = predictors.of(part.fit)
    if type == "class":
        return responses.likeliest(family, [f], fit.structure.levels)
    return responses.response(family, f) if type == "response" else f


def _by_class(fit: Fit, predictors: Predictors, type: str, parameter: Level | None) -> Sql:
    structure = fit.structure
    family = structure.family.with_nuisance(fit.path.end.nuisance)
    if type == "link" and structure.classes:
        return predictors.of(fit, _position(structure.classes, parameter))
    if type != "response" and parameter not in (None, *structure.parameters):
        raise ValueError(f'type="{type}" has one value in each row, and takes no parameter.')
    each = [predictors.of(fit, output) for output in range(structure.outputs)]
    if type == "link":
        return each[0]
    responses.require_built_in(family, "response", *["classify"] * (type == "class"))
    if type == "class":
        return responses.likeliest(family, each, structure.levels)
    return responses.probability(family, each, _position(list(structure.levels), parameter))


def _position(classes: list[Level], parameter: Level | None) -> int:
    labels = list(map(label, classes))
    if parameter is None and len(classes) == 1:
        return 0
    if parameter is None or label(parameter) not in labels:
        choices = some(classes, 20)
        raise ValueError(f"Each class has its own value. Give parameter= as one of {choices}.")
    return labels.index(label(parameter))
