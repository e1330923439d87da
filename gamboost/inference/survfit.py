"""Survival curves: from a Cox model's baseline hazard, or from a law."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamboost.boosting.problem import Problem
from gamboost.effects.new_data import NewData
from gamboost.errors import number, warn
from gamboost.families.cox import STOP, CoxPH, PartialLikelihood
from gamboost.families.derived_laws import Law
from gamboost.families.family import NO_NUISANCE, Family, has_own_loss
from gamboost.families.laws import law_of_times
from gamboost.families.lss_survival import FailureTimeLSS
from gamboost.families.survival import FailureTime
from gamboost.fit.fit import Fit
from gamboost.frame.columns import as_numbers, read_column
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.results import Ax, Figure, Result


class _Baseline(NamedTuple):
    """Of one stratum, with the curves that lie in it."""

    times: Array  # of its events
    hazard: Array  # cumulative: before the first of them, and then at each
    last: float  # time at which anyone was followed
    curves: Array
    relative: Array  # their hazards

    def at(self, times: Array) -> Array:
        hazard = self.hazard[np.searchsorted(self.times, times, "right")]
        return np.exp(-np.outer(hazard, self.relative))


class _Steps(NamedTuple):
    baselines: list[_Baseline]
    size: int

    def at(self, times: Array) -> Array:
        values = np.full((len(times), self.size), np.nan)
        for own in self.baselines:
            values[:, own.curves] = own.at(times)
        return values

    def median(self) -> Array:
        values = np.full(self.size, np.nan)
        for own in self.baselines:
            reached = np.searchsorted(own.hazard[1:], np.log(2) / own.relative)
            values[own.curves] = np.append(own.times, np.nan)[reached]
        return values

    def area(self, until: float) -> Array:
        values = np.full(self.size, np.nan)
        for own in self.baselines:
            starts = np.append(0, own.times[(own.times > 0) & (own.times < until)])
            values[own.curves] = np.diff(starts, append=until) @ own.at(starts)
        return values

    def check(self, time: float) -> None:
        if time > (last := min((own.last for own in self.baselines), default=np.inf)):
            warn(f"Follow-up ends at {last:g}. Up to {time:g}, a curve only keeps its last value.")


class _Smooth(NamedTuple):
    law: Law
    gaps: Array

    @np.errstate(all="ignore")
    def at(self, times: Array) -> Array:
        return np.where(self.gaps, np.nan, self.law.sf(times[:, None]))

    def median(self) -> Array:
        return np.where(self.gaps, np.nan, self.law.ppf(np.array(0.5)))

    @np.errstate(all="ignore")
    def area(self, until: float) -> Array:
        """On the log scale, and in each curve's own unit, so that one accuracy suits all."""
        if not len(self.gaps):
            return np.zeros(0)
        units = np.minimum(self.law.ppf(np.array(0.5)), until)
        ends = np.log(units.min()) - 30, np.log(until)

        def height(log_time: float) -> Array:
            return self.law.sf(np.exp(log_time)) * np.exp(log_time) / units

        # The limit is met only in the far tail of the log-logistic law, which is rounding noise.
        areas = scipy.integrate.quad_vec(height, *ends, epsrel=1e-9, norm="max", limit=200)[0]
        return np.where(self.gaps, np.nan, areas * units)

    def check(self, time: float) -> None:
        """A law holds at all times."""


class SurvivalCurves(Result):
    """From `survfit`."""

    _curves: _Steps | _Smooth
    _times: Array
    _names: pd.Index

    def to_frame(self) -> pd.DataFrame:
        """A row per time, and a column per curve."""
        times = pd.Index(self._times, name="time", copy=True)
        return pd.DataFrame(self._curves.at(self._times), times, self._names)

    def median(self) -> pd.Series:
        """The time at which each curve first reaches ½, or NaN if a Cox curve never does."""
        return pd.Series(self._curves.median(), self._names, name="median")

    def restricted_mean(self, t: float) -> pd.Series:
        """The expected time alive between 0 and `t`: the area under each curve."""
        self._curves.check(t := number("t", t))
        return pd.Series(self._curves.area(t), self._names, name="restricted_mean")

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        table = self.to_frame().sort_index()
        times = pd.Index([min([0, *self._times]), *table.index], name="time")
        values = np.pad(table.to_numpy(), [(1, 0), (0, 0)], constant_values=1)
        steps = isinstance(self._curves, _Steps)
        return charts.paths(
            pd.DataFrame(values, times, table.columns),
            "survival",
            ax,
            Look.of(labels, ylim, style),
            steps,
        )

    def _lines(self) -> list[str]:
        return [f"{len(self._names)} survival curve(s) at {len(self._times)} times"]


def require_curves(family: Family) -> None:
    is_parametric = isinstance(family, FailureTime | FailureTimeLSS) and not has_own_loss(family)
    if not (is_parametric or isinstance(family, CoxPH)):
        raise ValueError(f"survfit() needs CoxPH(), or a law such as Weibull(), not {family!r}.")


def cox_curves(
    problem: Problem, fitted: Array, predicted: Array | None, rows: NewData, times: ArrayLike | None
) -> SurvivalCurves:
    """Without predictions, a curve for each stratum at its mean of the fitted values."""
    y, w, strata = problem.y, problem.weights, problem.structure.roles.strata
    assert isinstance(problem.family, CoxPH)
    likelihood = PartialLikelihood(problem.family, y, w).at((fitted,), NO_NUISANCE)
    sets, jumps, names = likelihood.sets, likelihood.jumps(), rows.index
    labels = ["average"] if strata is None else problem.sample.frame.sorted_labels(strata)
    if predicted is None:
        codes, w = np.unique(sets.of_row[w > 0]), problem.sizes
        predicted = np.bincount(sets.of_row, w * fitted)[codes] / np.bincount(sets.of_row, w)[codes]
        names = pd.Index(labels)[codes]
    elif strata is None:
        codes = np.zeros(len(predicted))
    else:
        codes = rows.numbers(strata, lambda frame, variable: frame.codes(variable, labels))
    baselines = []
    for code in np.unique(codes[~np.isnan(codes + predicted)]).astype(int):
        own, curves = sets.strata == code, np.flatnonzero(codes == code)
        last = y[(sets.of_row == code) & (w > 0), STOP].max(initial=0)
        relative = np.exp(predicted[curves] - likelihood.centres[code])
        hazard = np.append(0, jumps[own].cumsum())
        baselines.append(_Baseline(sets.times[own], hazard, last, curves, relative))
    steps = _Steps(baselines, len(names))
    if times is None:
        return SurvivalCurves(steps, np.unique(sets.times), names)
    steps.check((wanted := _checked(times)).max())
    return SurvivalCurves(steps, wanted, names)


def parametric_curves(
    fit: Fit, problem: Problem | None, f: Array, names: pd.Index | None, times: ArrayLike | None
) -> SurvivalCurves:
    """By default, up to the end of follow-up or, without the training rows, to 90% of deaths."""
    if names is None:
        weights = problem.weights if problem else None
        f, names = np.average(f, 0, weights, keepdims=True), pd.Index(["average"])
    family = fit.structure.family.with_nuisance(fit.path.end.nuisance)
    assert isinstance(family, FailureTime | FailureTimeLSS)
    law, gaps = law_of_times(family, np.nan_to_num(f)), np.isnan(f if f.ndim == 1 else f.sum(1))
    if times is None:
        ends = np.exp(problem.y[:, 0]) if problem else law.ppf(np.array(0.9))
        times = np.linspace(0, ends.max(initial=0), 101)
    return SurvivalCurves(_Smooth(law, gaps), _checked(times), names)


def _checked(times: ArrayLike) -> Array:
    values = as_numbers(read_column(np.atleast_1d(times), "times")[0], "times")
    if not len(values) or not np.isfinite(values).all():
        raise ValueError("times must be one or more finite numbers.")
    return values
