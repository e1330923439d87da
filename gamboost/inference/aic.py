"""Information criteria along the path."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, Generic, NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.coefficients import iterations
from gamboost.errors import one_of, warn
from gamboost.families.base import has_likelihood, has_own_loss
from gamboost.fit.fit import Choice, Fit
from gamboost.inference.hat import Hat
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.cvrisk import end_advice, is_falling, last_iteration
from gamboost.results import At, Ax, Figure, Mstop, Tabled, Tuned

_FEW_TERMS, _ROWS_PER_TERM = 25, 10
_TITLES = {"corrected": "corrected AIC", "classical": "AIC", "gMDL": "gMDL"}


class Criterion(Tabled, Generic[Tuned]):
    """From `aic`: the least `value`, its `mstop` and its `df`. The table has all iterations."""

    method: str
    value: float
    mstop: int
    df: float
    _at: At[Tuned]

    @cached_property
    def model(self) -> Tuned:
        """The model at `mstop`."""
        return self._at(self.mstop)

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        marks = {f"minimum: {self.mstop}": self.mstop}
        return charts.criterion(
            self._table["value"],
            _TITLES[self.method],
            marks,
            None,
            ax,
            Look.of(labels, ylim, style),
        )

    def _lines(self) -> list[str]:
        name = _TITLES[self.method]
        return [f"{name} {self.value:.5g} at mstop = {self.mstop}, df = {self.df:.4g}"]

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame()


def _active_sets(fit: Fit) -> Array:
    """The number of coefficients so far. An estimated offset and the intercept are one."""
    if not (columns := fit.structure.linear):
        raise ValueError('df="actset" counts the coefficients of glmboost. Use df="trace".')
    terms, firsts = np.unique(fit.path.selected, return_index=True)
    roles, predictors = fit.structure.roles, fit.structure.predictors
    estimated = [p for k, p in enumerate(predictors) if not roles.of(k).has_given_start]
    counted = [term for term in columns.intercepts if any(term in p.terms for p in estimated)]
    joining = np.bincount(firsts[~np.isin(terms, counted)], minlength=len(fit.path))
    return (len(estimated) + joining.cumsum()) * float(len(columns.classes) or 1)


def aic(
    fit: Fit, problem: Problem, method: str | None, counting: str, k: float,
    extend: bool | int | None, at: Callable[[Choice, Mstop], Tuned],
) -> Criterion[Tuned]:  # fmt: skip
    family = problem.family
    gaussian = family.is_gaussian
    usual = "corrected" if gaussian else "classical"
    method = one_of("method", usual if method is None else method, _TITLES)
    if (method == "classical") == gaussian:
        raise ValueError(f"method={method!r} does not suit {family!r}. Use {usual!r}.")
    if not len(fit.path):
        raise ValueError("An information criterion needs at least one iteration.")
    if k != 2 and method != "classical":
        raise ValueError(f'k belongs to method="classical", and not to {method!r}.')
    one_of("df", counting, ["trace", "actset"])
    if has_own_loss(family) and not has_likelihood(family):
        warn(f"aic() takes the loss of {family!r} for a negative log-likelihood. Prefer cvrisk().")
    elif family.conventions.counts_curvature and not (gaussian or family.is_likelihood):
        raise ValueError(f"aic() needs a likelihood, which {family!r} lacks. Use cvrisk().")
    # The trace ignores the search, so among many terms the minimum lies deep in the noise.
    terms = len(fit.structure.labels)
    is_crowded = extend is None and terms > max(_FEW_TERMS, problem.weights.sum() / _ROWS_PER_TERM)
    cap = last_iteration(False if is_crowded else extend, len(fit.path), fit.structure.conventions)
    options: dict[str, Any] = {"method": method, "counting": counting, "k": k, "cap": cap}
    table, best = criterion_path(fit, problem, **options)
    if is_falling(table["value"].to_numpy(), best, len(table)):
        place = f"near the end, at iteration {best} of {len(table)}"
        place = f"at the last iteration, {best}" if best == len(table) else place
        way = "Among so many terms it overfits. Use cvrisk()."
        way = way if is_crowded else end_advice(cap > len(fit.path))
        warn(f"The criterion is least {place}. {way}")
    choice = Choice("aic", options=options | {"start": len(fit.path)})
    value, df = table.loc[best]
    return Criterion(table, method, float(value), best, float(df), partial(at, choice))


class CriterionPath(NamedTuple):
    table: pd.DataFrame
    mstop: int


def criterion_path(
    fit: Fit, problem: Problem, method: str, counting: str, k: float, cap: int
) -> CriterionPath:
    """The path is doubled, up to `cap` iterations, while the criterion is still falling."""
    hat = None
    while True:
        if counting == "trace" and not (hat and hat.follow(fit)):
            hat = Hat(fit, problem, may_go_on=cap > len(fit.path))
        df = hat.traces() if hat else _active_sets(fit)
        values, end = _values(fit, problem, method, df, k), len(fit.path)
        best = int(np.where(np.isnan(values), np.inf, values).argmin()) + 1
        if end >= cap or not is_falling(values, best, end):
            return CriterionPath(pd.DataFrame({"value": values, "df": df}, iterations(end)), best)
        further = boost(problem, min(max(end, 10), cap - end), fit.path.end).fit
        fit = fit.with_steps(fit.path.steps + further.path.steps)


def _values(fit: Fit, problem: Problem, method: str, df: Array, k: float) -> Array:
    risk, n = fit.path.risk[1:], problem.weights.sum()
    if method == "classical":
        return 2 * risk + k * df
    if method == "corrected":
        return np.where(df + 2 < n, np.log(risk / n) + (n + df) / (n - df - 2), np.inf)
    s, rows = risk / (n - df), problem.y[problem.family.rows_that_count(problem.weights)]
    return np.log(s) + df / n * np.log((rows @ rows - risk) / (df * s))
