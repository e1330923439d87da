"""Survival curves of a Cox model, from Breslow's estimate of the baseline hazard."""

import numpy as np
import pandas as pd

from gamboost.boosting.problem import Problem
from gamboost.families.family import NO_NUISANCE
from gamboost.families.rank_survival import CoxPH, PartialLikelihood
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.results import Ax, Figure, Tabled


class SurvivalCurves(Tabled):
    """From `survfit`: a row per event time, and a column per curve."""

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        table = self._table
        times = pd.Index([min(0, table.index[0]), *table.index], name="time")
        values = np.pad(table.to_numpy(), [(1, 0), (0, 0)], constant_values=1)
        return charts.paths(pd.DataFrame(values, times, table.columns), "survival", ax, steps=True)

    def _lines(self) -> list[str]:
        return [f"{self._table.shape[1]} survival curve(s) at {len(self._table)} event times"]


def survfit(problem: Problem, fitted: Array, predicted: pd.Series | None) -> SurvivalCurves:
    """Without predictions, the curve at the mean of the fitted values."""
    if not isinstance(problem.family, CoxPH):
        raise ValueError(f"survfit() needs the family CoxPH(), not {problem.family!r}.")
    likelihood = PartialLikelihood(problem.family, problem.y, problem.weights)
    centre, line = np.average(fitted, weights=problem.weights), likelihood.timeline
    hazard = likelihood.at((fitted,), NO_NUISANCE).hazard()
    events = np.unique(line.last_tie[likelihood.w * likelihood.event > 0])
    predicted = pd.Series([centre], ["average"]) if predicted is None else predicted
    curves = np.exp(-np.outer(hazard[events], np.exp(predicted.to_numpy() - fitted.mean())))
    times = pd.Index(line.times[events], name="time")
    return SurvivalCurves(pd.DataFrame(curves, times, predicted.index))
