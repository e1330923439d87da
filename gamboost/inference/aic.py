"""Information criteria along the path."""

from functools import cached_property
from typing import Generic

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.effects.coefficients import iterations
from gamboost.errors import one_of, warn
from gamboost.families.continuous import Gaussian
from gamboost.families.family import has_own_loss
from gamboost.fit.fit import Fit
from gamboost.inference.hat import Hat
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.cvrisk import near_the_end
from gamboost.results import At, Ax, Figure, Tabled, Tuned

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


def _traces(fit: Fit, problem: Problem) -> Array:
    family = problem.family
    curvature_known = isinstance(family, Gaussian) or family.curvature(np.ones(1)) is not None
    if not problem.is_fisher and (has_own_loss(family) or not curvature_known):
        warn(f"As in mboost, the df ignore the curvature of {family!r}. Prefer cvrisk().")
    return Hat(fit, problem).traces_and_diagonal(False)[0]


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
    fit: Fit, problem: Problem, method: str | None, counting: str, k: float, at: At[Tuned]
) -> Criterion[Tuned]:
    gaussian = isinstance(problem.family, Gaussian)
    usual = "corrected" if gaussian else "classical"
    method = one_of("method", usual if method is None else method, _TITLES)
    if (method == "classical") == gaussian:
        raise ValueError(f"method={method!r} does not suit {problem.family!r}. Use {usual!r}.")
    if not len(fit.path):
        raise ValueError("An information criterion needs at least one iteration.")
    if k != 2 and method != "classical":
        raise ValueError(f'k belongs to method="classical", and not to {method!r}.')
    is_trace = one_of("df", counting, ["trace", "actset"]) == "trace"
    df = _traces(fit, problem) if is_trace else _active_sets(fit)
    risk, n = fit.path.risk[1:], problem.weights.sum()
    if method == "classical":
        values = 2 * risk + k * df
    elif method == "corrected":
        values = np.where(df + 2 < n, np.log(risk / n) + (n + df) / (n - df - 2), np.inf)
    else:
        s = risk / (n - df)
        values = np.log(s) + df / n * np.log((problem.y @ problem.y - risk) / (df * s))
    best = int(np.where(np.isnan(values), np.inf, values).argmin())
    if near_the_end(best + 1, len(values)):
        place = f"near the end, at iteration {best + 1} of {len(values)}"
        place = f"at the last iteration, {best + 1}" if best + 1 == len(values) else place
        warn(f"The criterion is least {place}. Raise mstop.")
    table = pd.DataFrame({"value": values, "df": df}, iterations(len(df)))
    return Criterion(table, method, float(values[best]), best + 1, float(df[best]), at)
