"""Predictions, partial effects and contributions, as labelled tables."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.summaries.coefficients import Labelled, iterations
from gamboost.errors import number, one_of
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Level
from gamboost.frame.frame import Frame
from gamboost.frame.weights import PerRow, by_class, is_by_class


def offset_for(fit: Fit, rows: NewData, given: PerRow, trained: Array | None = None) -> Offset:
    """The offset of some rows: the `given` one, or else the model's. Classes come before rows.

    `trained` is the training offset, if these are the training rows.
    """
    roles, levels = fit.structure.roles, fit.structure.levels
    if given is None:
        return own_offset(fit, rows, trained)
    estimated = fit.constant_start if roles.adds_constant else 0.0
    if fit.structure.classes and is_by_class(given, len(rows), levels):
        return estimated + by_class(given, levels, rows.index).T
    if (
        roles.class_offsets
        and np.asarray(given).ndim == 1
        and 1 < len(rows) <= len(levels) <= len(rows) + 1
    ):
        raise ValueError("This offset may go by row or by class. Give a mapping, or a table.")
    if isinstance(given, str) or np.ndim(given):
        return estimated + _exposure(fit) * rows.argument(given, "offset")
    return estimated + _exposure(fit) * number("offset", given, -np.inf)


def own_offset(fit: Fit, rows: NewData | Frame, trained: Array | None) -> Offset:
    """The model's own offset on some rows, with any constant that was estimated beside it."""
    if not (roles := fit.structure.roles).has_row_offset:
        return fit.constant_start
    beside = fit.constant_start if roles.class_offsets or roles.adds_constant else 0.0
    if trained is not None:
        return beside + _exposure(fit) * trained.T
    if roles.given_offset:
        raise ValueError("The model's offset was given per row, so predicting needs offset= too.")
    try:
        return beside + _exposure(fit) * sum(
            map(rows.numbers, roles.offsets), roles.constant or 0.0
        )
    except ValueError as error:
        raise ValueError(f"{error} It is part of the offset, which offset= can replace.") from error


def _exposure(fit: Fit) -> float:
    """The predictor's factor on the rows' offset."""
    return next(iter(fit.path.start.exposures), 1.0)


def predicted(fit: Fit, rows: NewData, type: str, offset: Offset, aggregate: str) -> Labelled:
    """The predictions on the scale `type`: at mstop, or with a column for each iteration."""
    predictor = rows.linear_predictor(fit.structure, fit.totals, offset)
    f = _aggregated(fit, predictor, aggregate)
    if aggregate == "sum":
        return _on_scale(fit, f[0], fit.path.end.nuisance, type, rows.index)
    if type == "link":
        return labelled(f, rows.index, fit.structure.classes, iterations(len(f)))
    if aggregate == "none":
        raise ValueError('Single steps have no response scale. Use type="link", or "cumsum".')
    tables = {
        m + 1: _on_scale(fit, f[m], step.nuisance, type, rows.index)
        for m, step in enumerate(fit.path.steps)
    }
    return (
        pd.concat(tables, axis=1, names=["iteration"]) if tables else pd.DataFrame(None, rows.index)
    )


def uncrossed(fit: Fit, table: Labelled, parameter: str | None) -> Labelled:
    """The quantiles' predictions sorted, and likewise the ends of their bands, which stay valid."""
    count = len(fit.structure.predictors)
    values = table.to_numpy().reshape(len(table), count, table.shape[1] // count)
    each = [fit.structure.family.response(x) for x in np.moveaxis(values, 2, 0)]
    found = pd.DataFrame(np.stack(each, 2).reshape(table.shape), table.index, table.columns)
    if parameter is None:
        return found
    own = found[one_of("parameter", parameter, fit.structure.parameters)]
    return own.rename(None) if own.ndim == 1 else own


def _aggregated(fit: Fit, predictor: LinearPredictor, aggregate: str) -> Array:
    """The values as iterations × classes × rows. "sum" gives only those of the last iteration."""
    if aggregate == "sum":
        unselected = {term: fit.total(term) for term in predictor.terms if term not in fit.totals}
        return predictor.values({**fit.totals, **unselected})[None]
    f = predictor.increments(fit.path)
    if aggregate == "cumsum":
        np.cumsum(f, axis=0, out=f)
        f += predictor.values(fit.path.start.totals)  # the offset, and any random effects
    return f


def partial_effects(fit: Fit, rows: NewData, terms: list[int], aggregate: str) -> Labelled:
    """Each term's effect, in a column of its own or in one for each iteration and class."""
    structure = fit.structure
    labels = pd.Index([structure.labels[term] for term in terms])
    effects = [_aggregated(fit, rows.linear_predictor(structure, [t]), aggregate) for t in terms]
    if not terms:
        return pd.DataFrame(index=rows.index)
    if aggregate == "sum" and not structure.classes:
        return labelled(np.concatenate(effects), rows.index, [], labels)
    steps = None if aggregate == "sum" else iterations(len(fit.path))
    tables = [labelled(effect, rows.index, structure.classes, steps) for effect in effects]
    return tables[0] if len(tables) == 1 else pd.concat(tables, axis=1, keys=labels)


def labelled(
    values: Array, index: pd.Index, classes: list[Level], outer: pd.Index | None = None
) -> Labelled:
    """A column for each of `outer`, each class, or each pair of those. Without either, a Series."""
    if outer is None and not classes:
        return pd.Series(values.ravel(), index, copy=False)
    columns = pd.Index(classes) if outer is None else outer
    if classes and outer is not None:
        columns = pd.MultiIndex.from_product([outer, classes])
    return pd.DataFrame(values.reshape(len(columns), len(index)).T, index, columns, copy=False)


def _on_scale(fit: Fit, f: Array, nuisance: Array, type: str, index: pd.Index) -> Labelled:
    """The predictor f as the link, the response or the class."""
    structure = fit.structure
    if type == "link":
        return labelled(f, index, structure.classes)
    family, levels = structure.family.with_nuisance(nuisance), list(structure.levels)
    missing = np.isnan(f[0])
    f = f.T if structure.classes else f[0]
    if type == "class":
        codes = np.where(missing, -1, family.classify(f))
        return pd.Series(pd.Categorical.from_codes(codes, levels, family.ordered_classes), index)
    values = np.array(family.response(f), float)
    values[missing] = np.nan
    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, levels)
