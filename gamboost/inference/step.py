"""One iteration in detail: how well every term fitted the negative gradient."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.all_classes import against_last, differences, gradient_of_all
from gamboost.boosting.problem import Problem
from gamboost.effects.partial.evaluation_grid import for_display, log_shift
from gamboost.errors import whole_number
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Matrix
from gamboost.learners.learner import Update
from gamboost.plotting import steps
from gamboost.results import Ax, Figure, Result

_MOST_PANELS = 16
_MOST_POINTS = 2000


class StepView(Result):
    """From `step`."""

    m: int
    _fit: Fit
    _problem: Problem
    _terms: range  # those of the predictor whose turn it was
    _gradient: Array
    _updates: list[Update]  # of each candidate's fit
    _rss: Array

    def to_frame(self) -> pd.DataFrame:
        """Each term's residual sum of squares, and which was selected."""
        selected = np.array(self._terms) == self._fit.path.selected[self.m - 1]
        index = pd.Index(self._fit.structure.labels, name="term")[self._terms]
        return pd.DataFrame({"rss": self._rss, "selected": selected}, index)

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        """For the 16 best terms: the pseudo-residuals, their fit, and the effect so far."""
        best = np.sort(np.argsort(self._rss, kind="stable")[:_MOST_PANELS])
        rows = np.unique(np.linspace(0, len(self._gradient) - 1, _MOST_POINTS).round().astype(int))
        return steps.draw([self._candidate(j, rows) for j in best.tolist()], ax)

    def _candidate(self, j: int, rows: Array) -> steps.Candidate:
        term = self._terms[j]
        structure = self._fit.structure
        columns = structure.columns([term])
        column = self._problem.sample.frame.column(columns[0]) if columns else None
        x = pd.Index(rows, name="row")
        if not (column is None or isinstance(column, Matrix)) and len(column) == structure.size:
            x = for_display(column[rows % structure.size], columns[0], structure.scope)
        won = term == self._fit.path.selected[self.m - 1]
        title = f"{structure.labels[term]}\nRSS {self._rss[j]:.6g}" + ", selected" * bool(won)
        before = self._fit.path.at(self.m - 1).totals.get(term, 0.0 * self._updates[j])
        fit, effect = (
            self._problem.designs[term].dot(update)[rows] for update in (self._updates[j], before)
        )
        is_curve = len(columns) <= 1 and x.name != "row" and not structure.classes
        log = log_shift(str(x.name), structure.terms.variables[term])
        return steps.Candidate(title, x, self._gradient[rows], fit, effect, is_curve, log, won)

    def _lines(self) -> list[str]:
        return [f"Iteration {self.m}: each term's fit to the negative gradient"]


def step_view(fit: Fit, problem: Problem, m: int) -> StepView:
    """Every term's fit to the negative gradient of iteration m, counted from 1."""
    if fit.structure.shrinkage or fit.spreads:
        raise ValueError("step() shows plain boosting: before tune(), and without random effects.")
    m = whole_number("The iteration", m, 1, len(fit.path))
    before = fit.path.at(m - 1)
    k = fit.path.steps[m - 1].parameter
    terms = fit.structure.predictors[k].terms
    metric = problem.metrics(before)[k]
    count = len(fit.structure.classes)
    u = problem.loss(before).ngradient(k)
    u = metric.working(gradient_of_all(u, count) if problem.is_symmetric else u)
    updates, rss = [], []
    for term in terms:
        wide = problem.for_learners.wide_ridge(term, metric.weights)
        learner = wide or problem.for_learners.learner(
            term, metric.weights, before.totals.get(term)
        )
        own = learner.best_fit(u)
        updates.append((against_last(own, fit.structure) if problem.is_symmetric else own).update)
        rss.append(learner.weights @ (u - own.fitted) ** 2)
    if problem.is_symmetric:
        u = differences(u, count + 1)
    return StepView(m, fit, problem, terms, u, updates, np.array(rss))
