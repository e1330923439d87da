"""Coefficients in the user's units: their sums, and their paths over the iterations."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.which import Chosen, Part
from gamboost.fit.fit import Fit
from gamboost.fit.terms import LinearTerms
from gamboost.frame.columns import label
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.linalg.design import Design
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.results import Ax, Figure, Tabled

Labelled: TypeAlias = pd.Series | pd.DataFrame
Coefficients: TypeAlias = dict[str, Labelled] | Labelled
AGGREGATES = ("sum", "cumsum", "none")


def refuse_trees(what: str, parts: Iterable[Part]) -> None:
    """Raise an error if only trees are asked for. Among other terms they are passed over."""
    asked = (x.structure.terms.kinds[slice(None) if x.terms is None else x.terms] for x in parts)
    if len(kinds := np.concatenate(list(asked))) and (kinds == "tree").all():
        raise ValueError(f"Trees have no {what}. Use effect(), plot() or varimp().")


def aggregated(fit: Fit, term: int, aggregate: str) -> Array:
    """A term's coefficients: a vector for "sum", and otherwise a column per iteration."""
    if aggregate == "sum":
        return fit.coefficients(term).copy()
    steps = np.zeros((fit.structure.terms[term].width, len(fit.path)), order="F")
    for m, update in zip(*fit.path.updates(term), strict=True):
        steps[:, m] = np.asarray(update)
    if aggregate == "none":
        return steps
    steps[:, :1] += np.c_[np.asarray(fit.path.start.totals.get(term, np.zeros(1)))]
    return steps.cumsum(axis=1, out=steps)


def smoothing_parameters(fit: Fit, what: str, terms: list[int]) -> pd.Series:
    """Some terms' "lambda" or "df". As in mboost, a df is the one asked for, attained or not."""
    bases = (fit.structure.terms[term] for term in terms)
    asked = ((x.df or fit.dfs[t]) - x.uncounted_df for t, x in zip(terms, bases, strict=True))
    dfs = fit.dfs[terms] if fit.structure.shrinkage or fit.covariance else list(asked)
    values = fit.lambdas[terms] if what == "lambda" else dfs
    return pd.Series(values, [fit.structure.labels[term] for term in terms], float, what)


def design_matrix(basis: Basis, design: Design) -> Array:
    """The matrix whose product with the reported coefficients is the partial effect."""
    stored = design.storage.to_sparse()
    matrix = stored.toarray() if design.transform is None else stored @ design.transform
    return matrix if basis.to_user_units is None else matrix @ np.linalg.inv(basis.to_user_units)


def iterations(count: int, first: int = 1) -> pd.Index:
    return pd.RangeIndex(first, count + 1, name="iteration")


def _labelled(values: Array, names: Sequence[str]) -> Labelled:
    if values.ndim == 1:
        return pd.Series(values, list(names), dtype=float)
    return pd.DataFrame(values, list(names), iterations(values.shape[1]), copy=False)


def additive(fit: Fit, terms: Chosen, aggregate: str, off2int: bool) -> dict[str, Labelled]:
    """gamboost's coefficients, by the label of their term."""
    result = {}
    for term in fit.structure.without_trees(fit.totals if terms is None else terms):
        basis = fit.structure.terms[term]
        values = basis.reported(aggregated(fit, term, aggregate))
        result[basis.label] = _labelled(values, basis.names)
    if off2int:
        given = fit.path.start.class_offsets
        names = names_by_class([INTERCEPT], [label(x) for x in fit.structure.classes if given])
        zeros = np.zeros(len(names) if aggregate == "sum" else (len(names), len(fit.path)))
        own = result.pop(INTERCEPT, _labelled(zeros, names))
        result = {INTERCEPT: own.add(list(given) or fit.offset, axis=0)} | result
    return result


def linear(
    fit: Fit, columns: LinearTerms, terms: Chosen, aggregate: str, off2int: bool
) -> Labelled:
    """glmboost's coefficients, for the columns as they were given."""
    values = {t: aggregated(fit, t, aggregate) for t in fit.totals if t not in columns.wholes}
    chosen = default_columns(columns, values, off2int) if terms is None else terms
    width = fit.structure.outputs
    zero = np.zeros(width if aggregate == "sum" else (width, len(fit.path)))
    start = np.ravel(fit.constant_start) if aggregate == "sum" else np.asarray(fit.constant_start)
    intercept, rows = uncentred(columns, values, chosen, zero + off2int * start)
    names = [columns.labels[term] for term in chosen]
    if off2int and columns.intercept is None:
        rows, names = [intercept, *rows], [INTERCEPT, *names]
    if columns.classes and aggregate == "sum":
        return pd.DataFrame(np.reshape(rows, (-1, width)), names, fit.structure.classes)
    names = names_by_class(names, columns.classes)
    return _labelled(np.reshape(rows, (len(names), *zero.shape[1:])), names)


def names_by_class(names: list[str], classes: Sequence[str]) -> list[str]:
    """Each name once for each class, if there are any."""
    return [f"{name}:{each}" for name in names for each in classes] or names


def default_columns(columns: LinearTerms, selected: Collection[int], off2int: bool) -> list[int]:
    """The selected columns, and the intercept if centring or the offset moves it."""
    selected = [term for term in selected if term not in columns.wholes]
    shifted = off2int or columns.means[selected].any()
    intercept = [columns.intercept] if shifted and columns.intercept is not None else []
    return sorted({*selected, *intercept})


def uncentred(
    columns: LinearTerms, values: Mapping[int, Array], chosen: Sequence[int], start: Array
) -> tuple[Array, list[Array]]:
    """The intercept, which takes back the centring of all columns, and the `chosen` coefficients.

    `start` is added to the intercept, and has the shape of each value.
    """
    shifts = (b * (1 if j == columns.intercept else -columns.means[j]) for j, b in values.items())
    intercept = sum(shifts) + start
    zero = np.zeros_like(start)
    return intercept, [intercept if j == columns.intercept else values.get(j, zero) for j in chosen]


class Paths(Tabled):
    """From `coef_path` and `selection_path`: a column per coefficient or term."""

    _quantity: str

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        return charts.paths(self._table, self._quantity, ax, Look.of(labels, ylim, style))

    def _lines(self) -> list[str]:
        return [f"Paths of {self._quantity} over {self._table.index[-1]} iterations"]

    def _excerpt(self) -> pd.DataFrame:
        return self._table.iloc[np.unique(np.linspace(0, len(self._table) - 1, 5).astype(int))].T


def of_terms(fit: Fit, terms: Chosen, aggregate: str, off2int: bool) -> Coefficients:
    """One predictor's result of `coef`."""
    if not (columns := fit.structure.linear):
        return additive(fit, terms, aggregate, off2int)
    # A random effect has a row for each level, and is there only if it is asked for.
    if not (wholes := [term for term in terms or () if term in columns.wholes]):
        return linear(fit, columns, terms, aggregate, off2int)
    tables = list(additive(fit, wholes, aggregate, False).values())
    if others := [term for term in terms or () if term not in wholes]:
        tables.insert(0, linear(fit, columns, others, aggregate, off2int))
    return pd.concat(tables)


def joint_paths(whole: Fit, parts: Sequence[Part], off2int: bool) -> Paths:
    """The coefficient paths of several predictors, over the steps of all."""
    turns = np.append(-1, whole.path.turns)
    tables = [
        coefficient_paths(part.fit, part.terms, off2int)
        .to_frame()
        .add_prefix(f"{part.name}: ")
        .iloc[(turns == part.position).cumsum()]
        .set_axis(iterations(len(whole.path), first=0))
        for part in parts
    ]
    return Paths(pd.concat(tables, axis=1), "coefficients")


def coefficient_paths(fit: Fit, terms: Chosen, off2int: bool) -> Paths:
    """One predictor's coefficients at the start and after each step."""
    if set(terms or ()) & set(fit.structure.random_terms):
        raise ValueError(
            "Random effects take no steps, and so have no paths. Use effect() or plot()."
        )
    fit = replace(fit, path=replace(fit.path, start=replace(fit.path.start, totals={})))
    if columns := fit.structure.linear:
        if terms is None and not off2int:
            # The intercept is on another scale, and would flatten all other lines.
            terms = [
                term for term in fit.totals if term not in (columns.intercept, *columns.wholes)
            ]
        table = linear(fit, columns, terms, "cumsum", off2int)
    else:
        tables = additive(fit, terms, "cumsum", off2int)
        parts = [part.add_prefix(f"{label}: ", axis=0) for label, part in tables.items()]
        table = pd.concat(parts) if parts else pd.DataFrame()
    table = table.T.reindex(iterations(len(fit.path), first=0), fill_value=0.0)
    if off2int and (own := [name.startswith(INTERCEPT) for name in table.columns]).count(True):
        table.loc[0, own] = np.resize(fit.constant_start, sum(own))
    return Paths(table, fit.structure.scale("coefficients"))


def selection_paths(fit: Fit) -> Paths:
    """How often each term had been selected, at the start and after each step."""
    terms = [term for term in fit.totals if term not in fit.spreads]
    chosen = np.append(-1, fit.path.selected)[:, None] == terms
    labels = [fit.structure.labels[term] for term in terms]
    table = pd.DataFrame(chosen.cumsum(axis=0), iterations(len(fit.path), first=0), labels)
    return Paths(table, "times selected")
