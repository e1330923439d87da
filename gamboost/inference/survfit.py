"""Survival curves: from a Cox model's baseline hazard, or from a distribution."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike
from scipy import sparse

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.loadings import Loadings
from gamboost.effects.partial.band import Predictors
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.uncertainty import covariance_of
from gamboost.errors import number, warn
from gamboost.families.base import NO_NUISANCE, Family, has_distribution
from gamboost.families.distributions import Frozen
from gamboost.families.likelihood import as_table
from gamboost.families.survival.cox import STOP, PartialLikelihood
from gamboost.fit.fit import Fit
from gamboost.frame.columns import as_numbers, read_column
from gamboost.inference.survival_bands import CoxErrors, Ends, around, parametric_ends
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.results import Ax, Figure, Result, ends

_MOST_DRAWN = 200
_LOG_HAZARD_STEP = 0.05  # which keeps an area's error below 1e-10 of the time span


class _Baseline(NamedTuple):
    """Of one stratum, with the curves that lie in it."""

    sets: slice  # its risk sets
    times: Array  # of its events
    hazard: Array  # cumulative: before the first of them, and then at each
    last: float  # time at which anyone was followed
    curves: Array
    relative: Array  # their hazards

    def at(self, times: Array) -> Array:
        hazard = self.hazard[np.searchsorted(self.times, times, "right")]
        values = np.outer(-hazard, self.relative)
        return np.exp(values, out=values)

    def median(self) -> Array:
        return np.append(self.times, np.nan)[
            self.hazard[1:].searchsorted(np.log(2) / self.relative)
        ]

    def area(self, until: float) -> Array:
        """It is smooth in the log hazard, so a spline through a fine grid serves many curves."""
        starts = np.append(0, self.times[(self.times > 0) & (self.times < until)])
        widths, logs = np.diff(starts, append=until), np.log(self.relative)
        count = 8 + np.ptp(logs) / _LOG_HAZARD_STEP
        if not count < len(logs):
            return widths @ self.at(starts)
        grid = logs.min() + _LOG_HAZARD_STEP * np.arange(count)
        areas = widths @ self._replace(relative=np.exp(grid)).at(starts)
        return scipy.interpolate.make_interp_spline(grid, areas, 7)(logs)


class _Steps(NamedTuple):
    baselines: list[_Baseline]
    size: int

    def _each(self, read: Callable[[_Baseline], Array], *shape: int) -> Array:
        """What is read from each stratum, with the curves along the last axis."""
        values = np.full((*shape, self.size), np.nan)
        for own in self.baselines:
            values[..., own.curves] = read(own)
        return values

    def at(self, times: Array) -> Array:
        return self._each(lambda own: own.at(times), len(times))

    def median(self) -> Array:
        return self._each(_Baseline.median)

    @np.errstate(all="ignore")
    def area(self, until: float) -> Array:
        return self._each(lambda own: own.area(until))

    def some_at(self, times: Array, curves: Array) -> Array:
        """The columns of `at` for some curves, in rising order, without computing the others."""
        places = np.full(self.size, -1)
        places[curves] = np.arange(len(curves))
        baselines = [
            own._replace(curves=places[own.curves][kept], relative=own.relative[kept])
            for own in self.baselines
            if (kept := places[own.curves] >= 0).any()
        ]
        return _Steps(baselines, len(curves)).at(times)

    def check(self, time: float) -> None:
        if time > (last := min((own.last for own in self.baselines), default=np.inf)):
            warn(f"Follow-up ends at {last:g}. Up to {time:g}, a curve only keeps its last value.")


class _Smooth(NamedTuple):
    distribution: Frozen
    missing: Array  # a mask of the curves whose rows have missing values

    @np.errstate(all="ignore")
    def at(self, times: Array) -> Array:
        return np.where(self.missing, np.nan, self.distribution.sf(times[:, None]))

    def some_at(self, times: Array, curves: Array) -> Array:
        return self.at(times)[:, curves]

    def median(self) -> Array:
        times = self.distribution.ppf(np.array(0.5))
        return np.where(self.missing | np.isinf(times), np.nan, times)

    @np.errstate(all="ignore")
    def area(self, until: float) -> Array:
        """On the log scale, and in each curve's own unit, so that one accuracy suits all."""
        if not len(self.missing):
            return np.zeros(0)
        units = np.minimum(self.distribution.ppf(np.array(0.5)), until)
        limits = np.log(units.min()) - 30, np.log(until)

        def height(log_time: float) -> Array:
            return self.distribution.sf(np.exp(log_time)) * np.exp(log_time) / units

        # The limit is met only in the far tail of the log-logistic, which is rounding noise.
        areas = scipy.integrate.quad_vec(height, *limits, epsrel=1e-9, norm="max", limit=200)[0]
        return np.where(self.missing, np.nan, areas * units)

    def check(self, time: float) -> None:
        """A distribution holds at all times."""


class Subjects(NamedTuple):
    """The rows that get curves. If they are the training rows, their average gets one."""

    fit: Fit
    predictors: Predictors
    rows: NewData

    @property
    def layers(self) -> Array:
        return np.vstack([predictor.values(own.totals) for own, predictor in self.predictors])


class SurvivalCurves(Result):
    """From `survfit`."""

    _curves: _Steps | _Smooth
    _times: Array
    _names: pd.Index
    _ends: Ends | None = None

    @property
    def lower(self) -> pd.DataFrame:
        """With `bands`, their lower ends, laid out as `to_frame`."""
        return self._end(0)

    @property
    def upper(self) -> pd.DataFrame:
        """Likewise the upper ends."""
        return self._end(1)

    def _end(self, side: int) -> pd.DataFrame:
        if self._ends is None:
            raise AttributeError("These curves have no bands. Give survfit() bands=0.95.")
        index = pd.Index(self._times, name="time", copy=True)
        return pd.DataFrame(self._ends[side], index, self._names, copy=True)

    def to_frame(self) -> pd.DataFrame:
        """A row per time, and a column per curve."""
        return self._table(self._times)

    def median(self) -> pd.Series:
        """The time at which each curve first reaches ½, or NaN if it never does."""
        return pd.Series(self._curves.median(), self._names, name="median")

    def restricted_mean(self, t: float) -> pd.Series:
        """The expected time alive between 0 and `t`: the area under each curve."""
        self._curves.check(t := number("t", t))
        return pd.Series(self._curves.area(t), self._names, name="restricted_mean")

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        """Each curve or, of more than 200, that many from the lowest to the highest."""
        times, curves = np.sort(self._times), np.arange(len(self._names))
        if len(curves) > _MOST_DRAWN:
            order = np.argsort(self._curves.at(times[[len(times) // 2]])[0], kind="stable")
            curves = np.sort(order[np.linspace(0, len(order) - 1, _MOST_DRAWN).astype(int)])
        from_start = partial(np.pad, pad_width=[(1, 0), (0, 0)], constant_values=1)
        values, shown = (
            from_start(self._curves.some_at(times, curves)),
            np.ix_(np.argsort(self._times), curves),
        )
        index = pd.Index(np.append(times.min(initial=0), times), name="time")
        steps = isinstance(self._curves, _Steps)
        return charts.paths(
            pd.DataFrame(values, index, self._names[curves]),
            "survival",
            ax,
            Look.of(labels, ylim, style),
            steps,
            ends=self._ends
            and (from_start(self._ends[0][shown]), from_start(self._ends[1][shown])),
        )

    def _table(self, times: Array) -> pd.DataFrame:
        index = pd.Index(times, name="time", copy=True)
        return pd.DataFrame(self._curves.at(times), index, self._names, copy=False)

    def _excerpt(self) -> pd.DataFrame:
        return self._table(self._times[ends(len(self._times))])

    def _lines(self) -> list[str]:
        return [
            f"{len(self._names)} survival curve(s) at {len(self._times)} times"
            + ", with bands" * bool(self._ends)
        ]


def require_curves(family: Family) -> None:
    if not (family.has_baseline or (family.is_censored and has_distribution(family))):
        needs = "CoxPH(), or a distribution such as Weibull()"
        raise ValueError(f"survfit() needs {needs}, not {family!r}.")


def cox_curves(
    problem: Problem, subjects: Subjects, times: ArrayLike | None, level: float | None
) -> SurvivalCurves:
    """For the training rows, a curve for each stratum at its mean of the fitted values."""
    (fitted,), rows = problem.predictors(subjects.fit.path.end), subjects.rows
    y, w, strata = problem.y, problem.weights, problem.structure.roles.strata
    likelihood = PartialLikelihood(problem.family, y, w).at((fitted,), NO_NUISANCE)
    sets, jumps, names = likelihood.sets, likelihood.jumps(), rows.index
    labels = ["average"] if strata is None else problem.sample.frame.sorted_labels(strata)
    if rows.are_training:
        codes, w = np.unique(sets.of_row[w > 0]), problem.sizes
        shares = w / np.maximum(np.bincount(sets.of_row, w), 1e-300)[sets.of_row]
        averages = sparse.csr_array((shares, (sets.of_row, np.arange(len(w)))))[codes]
        predicted, names = averages @ fitted, pd.Index(labels)[codes]
    elif strata is None:
        predicted, codes = subjects.layers[0], np.zeros(len(rows))
    else:
        predicted = subjects.layers[0]
        codes = rows.numbers(strata, lambda frame, variable: frame.codes(variable, labels))
    # Sorted by stratum, since a search through all rows for each is quadratic for matched pairs.
    baselines, order, lasts = [], np.argsort(codes, kind="stable"), np.zeros(len(labels))
    np.maximum.at(lasts, sets.of_row[w > 0], y[w > 0, STOP])
    edges = np.arange(len(labels) + 1)
    of_sets, of_curves = sets.strata.searchsorted(edges), codes[order].searchsorted(edges)
    for code in np.unique(codes[~np.isnan(codes + predicted)]).astype(int):
        own, curves = slice(*of_sets[code : code + 2]), order[slice(*of_curves[code : code + 2])]
        relative = np.exp(predicted[curves] - likelihood.centres[code])
        hazard = np.append(0, jumps[own].cumsum())
        baselines.append(
            _Baseline(own, sets.times[own], hazard, lasts.item(code), curves, relative)
        )
    steps = _Steps(baselines, len(names))
    wanted = np.unique(sets.times) if times is None else _checked(times)
    if times is not None:
        steps.check(wanted.max())
    if level is None:
        return SurvivalCurves(steps, wanted, names)
    errors, margins = (
        CoxErrors(subjects.fit, problem, likelihood),
        np.zeros((len(wanted), len(names))),
    )
    if rows.are_training:
        loadings = averages @ errors.of_rows
    else:
        each = Loadings(subjects.predictors[0][1], covariance_of(subjects.fit))
        (loadings,) = each.at(np.arange(len(rows)))
    for one in baselines:
        margins[:, one.curves] = errors.margins(one.sets, wanted, loadings[one.curves], level)
    return SurvivalCurves(steps, wanted, names, around(steps.at(wanted), margins))


def parametric_curves(
    problem: Problem | None,
    subjects: Subjects,
    weights: Array | None,
    times: ArrayLike | None,
    level: float | None,
) -> SurvivalCurves:
    """By default, up to the end of follow-up or, without the training rows, to 90% of deaths."""
    fit, f, names = subjects.fit, subjects.layers, subjects.rows.index
    if weights is not None:
        f, names = np.average(np.nan_to_num(f), 1, weights, keepdims=True), pd.Index(["average"])
    family = fit.structure.family.with_nuisance(fit.path.end.nuisance)
    distribution = family.distribution(as_table(family, np.nan_to_num(f)))
    if times is None:
        if problem and (known := family.censoring(problem.y)):
            last = np.where(np.isfinite(known.high), known.high, known.low)
        else:
            last = distribution.ppf(np.array(0.9))
        if not np.isfinite(last).all():
            raise ValueError("A curve never falls to 0.1, and so has no natural end. Give times=.")
        times = np.linspace(0, last.max(initial=0), 101)
    curves, wanted = _Smooth(distribution, np.isnan(f.sum(axis=0))), _checked(times)
    if level is None:
        return SurvivalCurves(curves, wanted, names)
    ends = parametric_ends(family, subjects.predictors, weights, wanted, level)
    lower, upper = (np.where(curves.missing, np.nan, end) for end in ends)
    return SurvivalCurves(curves, wanted, names, (lower, upper))


def _checked(times: ArrayLike) -> Array:
    values = as_numbers(read_column(np.atleast_1d(times), "times")[0], "times")
    if not len(values) or not np.isfinite(values).all():
        raise ValueError("times must be one or more finite numbers.")
    return values
