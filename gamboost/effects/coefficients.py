"""Coefficients in the user's units: their sums, and their paths over the iterations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from gamboost.fit.fit import Fit
from gamboost.fit.terms import LinearTerms
from gamboost.learners.bols import INTERCEPT
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.results import Result

AGGREGATES = ("sum", "cumsum", "none")


def aggregated(fit: Fit, term: int, aggregate: str) -> Array:
    """A vector for "sum". Otherwise a row per coefficient, and a column per iteration."""
    if aggregate == "sum":
        return fit.coefficients(term).copy()
    steps = np.zeros((fit.structure.terms[term].width, len(fit.path)))
    own, updates = fit.path.updates(term)
    steps[:, own] = np.transpose(updates)
    return steps.cumsum(axis=1) if aggregate == "cumsum" else steps


def iterations(count: int, first: int = 1) -> pd.Index:
    return pd.RangeIndex(first, count + 1, name="iteration")


def _labelled(values: Array, names: Sequence[str]) -> Any:
    if values.ndim == 1:
        return pd.Series(values, list(names), dtype=float)
    return pd.DataFrame(values, list(names), iterations(values.shape[1]))


def additive(fit: Fit, terms: list[int] | None, aggregate: str, off2int: bool) -> dict[str, Any]:
    result = {}
    for term in fit.totals if terms is None else terms:
        basis = fit.structure.terms[term]
        result[basis.label] = _labelled(
            basis.reported(aggregated(fit, term, aggregate)), basis.names
        )
    if off2int:
        zeros = np.zeros(1 if aggregate == "sum" else (1, len(fit.path)))
        own = result.pop(INTERCEPT, _labelled(zeros, [INTERCEPT]))
        result = {INTERCEPT: own + fit.offset} | result
    return result


def linear(
    fit: Fit, columns: LinearTerms, terms: list[int] | None, aggregate: str, off2int: bool
) -> Any:
    """The intercept takes back the centring of all columns."""
    values = {term: aggregated(fit, term, aggregate)[0] for term in fit.totals}
    zero = np.zeros(() if aggregate == "sum" else len(fit.path))
    chosen = default_columns(columns, values, off2int) if terms is None else terms
    intercept = constant(columns, values) + off2int * fit.offset + zero
    rows = [intercept if term == columns.intercept else values.get(term, zero) for term in chosen]
    names = [columns.labels[term] for term in chosen]
    if off2int and columns.intercept is None:
        rows, names = [intercept, *rows], [INTERCEPT, *names]
    return _labelled(np.reshape(rows, (len(rows), *zero.shape)), names)


def default_columns(columns: LinearTerms, selected: Mapping[int, Any], off2int: bool) -> list[int]:
    shifted = off2int or columns.means[list(selected)].any()
    return sorted(
        {*selected, *([columns.intercept] if shifted and columns.intercept is not None else [])}
    )


def constant(columns: LinearTerms, values: Mapping[int, Any]) -> Any:
    """The fit, without the offset, where all columns but the intercept are 0."""
    return sum(
        value * (1 if term == columns.intercept else -columns.means[term])
        for term, value in values.items()
    )


@dataclass(frozen=True, eq=False, repr=False)
class Paths(Result):
    """A column per coefficient or term, and a row per iteration."""

    _table: pd.DataFrame
    _quantity: str

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()

    def plot(self, *, ax: Any = None) -> Any:
        return charts.paths(self._table, self._quantity, ax)

    def _lines(self) -> list[str]:
        return [f"Paths of {self._quantity} over {self._table.index[-1]} iterations"]

    def _excerpt(self) -> pd.DataFrame:
        return self._table.iloc[np.unique(np.linspace(0, len(self._table) - 1, 5).astype(int))].T


def coefficient_paths(fit: Fit, terms: list[int] | None) -> Paths:
    if columns := fit.structure.linear:
        # The intercept is on another scale, and would flatten all other lines.
        slopes = [term for term in fit.totals if term != columns.intercept]
        table = linear(fit, columns, slopes if terms is None else terms, "cumsum", False)
    else:
        tables = additive(fit, terms, "cumsum", False)
        parts = [part.add_prefix(f"{label}: ", axis=0) for label, part in tables.items()]
        table = pd.concat(parts) if parts else pd.DataFrame()
    table = table.T.reindex(iterations(len(fit.path), first=0), fill_value=0.0)
    return Paths(table, fit.structure.scale("coefficients"))


def selection_paths(fit: Fit) -> Paths:
    terms = list(fit.totals)
    chosen = np.append(-1, fit.path.selected)[:, None] == terms
    labels = [fit.structure.labels[term] for term in terms]
    table = pd.DataFrame(chosen.cumsum(axis=0), iterations(len(fit.path), first=0), labels)
    return Paths(table, "times selected")
