"""A refit's coefficients with their errors, in the user's units."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.summaries.coefficients import names_by_class, uncentred
from gamboost.effects.uncertainty import covariance_of
from gamboost.fit.fit import Fit
from gamboost.frame.columns import label
from gamboost.learners.basis.linear_parts import INTERCEPT


def with_loadings(refit: Fit, term: int) -> Array:
    """A row for each of a term's coefficients: its estimate, and then its loadings."""
    covariance, total = covariance_of(refit), refit.coefficients(term)
    loadings = covariance.terms.get(term, np.zeros((len(total), covariance.width)))
    return np.column_stack([total, loadings])


def start_with_loadings(refit: Fit) -> Array:
    offsets = covariance_of(refit).offsets
    return np.column_stack([np.resize(refit.constant_start, len(offsets)), offsets])


def linear_estimates(refit: Fit, terms: list[int]) -> list[Array]:
    """The same for some of glmboost's columns. The intercept holds the offset."""
    columns = refit.structure.linear
    assert columns is not None
    values = {t: with_loadings(refit, t) for t in refit.totals if t not in columns.wholes}
    return uncentred(columns, values, terms, start_with_loadings(refit))[1]


def estimate_table(whole: Fit) -> pd.DataFrame:
    """`estimate`, `se` and `df`: for each unpenalised coefficient, and for each other term."""
    tables = [_of_predictor(refit) for refit in whole.each]
    if len(tables) > 1:
        pairs = zip(whole.structure.parameters, tables, strict=True)
        tables = [table.add_prefix(f"{name}: ", axis=0) for name, table in pairs]
    return pd.concat(tables).rename_axis("term")


def _of_predictor(refit: Fit) -> pd.DataFrame:
    structure, partial = refit.structure, covariance_of(refit).partial
    classes, intercept = list(map(label, structure.classes)), start_with_loadings(refit)
    rows: dict[str, tuple[float, float, float]] = {}
    for term in refit.totals:
        basis, name = structure.terms[term], structure.labels[term]
        if refit.lambdas[term] or basis.kind == "smooth":
            rows[name] = np.nan, np.nan, refit.dfs[term]
            continue
        values = basis.reported(with_loadings(refit, term))
        if structure.linear:
            intercept = intercept - structure.linear.means[term] * values
        is_constant = np.char.startswith(basis.names, INTERCEPT)
        if np.count_nonzero(is_constant) == len(intercept) and basis.by is None:
            intercept, values = intercept + values[is_constant], values[~is_constant]
        else:
            is_constant[:] = False
        for own, (estimate, *loadings) in zip(
            np.array(basis.names)[~is_constant], values, strict=True
        ):
            error = np.nan if term in partial else float(np.linalg.norm(loadings))
            key = name if len(values) == 1 else own if structure.linear else f"{name}: {own}"
            rows[str(key)] = estimate, error, refit.dfs[term] / len(values)
    if structure.family.has_constant and intercept[:, 1:].any():
        pairs = zip(names_by_class([INTERCEPT], classes), intercept, strict=True)
        rows = {name: (x[0], float(np.linalg.norm(x[1:])), 1.0) for name, x in pairs} | rows
    return pd.DataFrame.from_dict(rows, "index", float, ["estimate", "se", "df"])
