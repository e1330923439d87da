"""Predictions, partial effects and contributions, as labelled tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from gamboost.effects.coefficients import iterations
from gamboost.effects.contributions import OFFSET, Contributions
from gamboost.effects.new_data import NewData
from gamboost.errors import number
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import as_numbers
from gamboost.frame.expression import Name
from gamboost.frame.weights import per_row
from gamboost.linalg.native import Array


def offset_for(fit: Fit, rows: NewData, given: Any, trained: Array | float | None) -> Array | float:
    """`trained` is the training offset, if these are the training rows."""
    roles = fit.structure.roles
    if isinstance(given, str):
        return rows.numbers(Name(given))
    if given is not None and np.ndim(given):
        return as_numbers(per_row(given, "offset", rows.index), "offset")
    if given is not None:
        return number("offset", given, -np.inf)
    if not roles.has_row_offset:
        return fit.offset
    if trained is not None:
        return trained
    if roles.given_offset:
        raise ValueError("The model's offset was given per row, so predicting needs offset= too.")
    try:
        return sum(map(rows.numbers, roles.offsets), roles.constant or 0.0)
    except ValueError as error:
        raise ValueError(f"{error} It is part of the offset, which offset= can replace.") from error


def summed(fit: Fit, rows: NewData, terms: list[int], aggregate: str) -> Array:
    """The effect of some terms, as layers × predictors × rows. "sum" gives one layer."""
    structure, path = fit.structure, fit.path
    layers = 1 if aggregate == "sum" else len(path)
    out = np.zeros((layers, len(structure.classes) or 1, len(rows)))
    for term in terms:
        basis = structure.terms[term]
        if aggregate == "sum":
            rows.add_effects(basis, [fit.coefficients(term)], out)
        else:
            own, steps = path.updates(term)
            effects = np.zeros((len(own), *out.shape[1:]))
            rows.add_effects(basis, steps, effects)
            out[own] = effects
    return np.cumsum(out, axis=0, out=out) if aggregate == "cumsum" else out


def predictions(fit: Fit, rows: NewData, type: str, offset: Array | float, aggregate: str) -> Any:
    f = summed(fit, rows, list(fit.totals), aggregate)
    if aggregate != "none":
        f += offset
    if aggregate == "sum":
        return _on_scale(fit.structure, f[0], fit.path.end.nuisance, type, rows.index)
    if type != "link" and aggregate == "none":
        raise ValueError('Single steps have no response scale. Use type="link", or "cumsum".')
    if type == "link":
        return _table(fit.structure, f, rows.index, iterations(len(f)))
    tables = {
        m: _on_scale(fit.structure, layer, fit.path.steps[m - 1].nuisance, type, rows.index)
        for m, layer in enumerate(f, 1)
    }
    return (
        pd.concat(tables, axis=1, names=["iteration"]) if tables else pd.DataFrame(index=rows.index)
    )


def partial_effects(fit: Fit, rows: NewData, terms: list[int], aggregate: str) -> pd.DataFrame:
    structure = fit.structure
    labels = pd.Index([structure.labels[term] for term in terms])
    effects = [summed(fit, rows, [term], aggregate) for term in terms]
    if not terms:
        return pd.DataFrame(index=rows.index)
    if aggregate == "sum" and not structure.classes:
        return _table(structure, np.concatenate(effects), rows.index, labels)
    layers = None if aggregate == "sum" else iterations(len(fit.path))
    tables = [_table(structure, effect, rows.index, layers) for effect in effects]
    return tables[0] if len(tables) == 1 else pd.concat(tables, axis=1, keys=labels)


def as_table(row: Any) -> Any:
    """A row that is given by its single values, as a table of one row."""
    if isinstance(row, pd.Series | Mapping):
        return {name: value if np.ndim(value) else [value] for name, value in row.items()}
    return row[None] if isinstance(row, np.ndarray) and row.ndim == 1 else row


def contributions(fit: Fit, rows: NewData, offset: Array | float) -> Contributions:
    structure, terms = fit.structure, list(fit.totals)
    if len(rows) != 1:
        raise ValueError(f"explain() takes one row, not {len(rows)}.")
    effects = [summed(fit, rows, [term], "sum")[0, :, 0] for term in terms]
    columns = pd.Index(structure.classes or ["contribution"])
    index = pd.Index([OFFSET, *(structure.labels[term] for term in terms)], name="term")
    table = pd.DataFrame([offset + np.zeros(len(columns)), *effects], index, columns)
    return Contributions(table, structure.scale("contribution"))


def per_row_values(structure: Structure, values: Array, index: pd.Index) -> Any:
    """From all predictors, end to end: a Series, or a column per class."""
    if structure.classes:
        return pd.DataFrame(values.reshape(len(structure.classes), -1).T, index, structure.classes)
    return pd.Series(values.ravel(), index, copy=False)


def _table(
    structure: Structure, values: Array, index: pd.Index, layers: pd.Index | None
) -> pd.DataFrame:
    columns = layers if layers is not None else pd.Index(structure.classes)
    if structure.classes and layers is not None:
        columns = pd.MultiIndex.from_product([layers, structure.classes])
    return pd.DataFrame(values.reshape(len(columns), len(index)).T, index, columns, copy=False)


def _on_scale(structure: Structure, f: Array, nuisance: Array, type: str, index: pd.Index) -> Any:
    if type == "link":
        return per_row_values(structure, f, index)
    family, levels = structure.family.with_nuisance(nuisance), list(structure.levels)
    missing, f = np.isnan(f[0]), f.T if structure.classes else f[0]
    if type == "class":
        codes = np.where(missing, -1, family.classify(f))
        return pd.Series(pd.Categorical.from_codes(codes, levels, family.ordered_classes), index)
    values = np.array(family.response(f), float)
    values[missing] = np.nan
    return pd.Series(values, index) if values.ndim == 1 else pd.DataFrame(values, index, levels)
