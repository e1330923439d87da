"""Grambsch and Therneau's (1994) score test of effects that change with time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.kaplan_meier import KaplanMeier
from gamboost.assessment.term_columns import TermColumns, natural_spline, term_columns, testable
from gamboost.boosting.problem import Problem
from gamboost.errors import some
from gamboost.families.survival.cox import EVENT, PartialLikelihood
from gamboost.fit.fit import Fit
from gamboost.plotting.assessment import Course

_LEVEL = 0.05
_NEWTON_STEPS = 10
_EVENTS_PER_DF = 20  # below which the global test rejects too often, as in R
_NO_INFORMATION = 1e-9  # per event, in a column of variance 1
_KNOTS, _BINS, _POINTS = 4, 20, 100  # of a drawn course


class ProportionalHazards(NamedTuple):
    table: pd.DataFrame
    courses: list[Course]  # in the table's order
    untested: int  # terms
    events: int

    def lines(self) -> list[str]:
        p, (_, df, overall) = self.table["p"].iloc[:-1], self.table.iloc[-1]
        # Bonferroni's bound, or else a model of many terms would always have one to blame.
        changing = p[p < _LEVEL / len(p)].sort_values().index.tolist()
        lines = [f"No evidence against proportional hazards (global p = {overall:.2g})."]
        if changing or (overall < _LEVEL and self.events >= _EVENTS_PER_DF * df):
            which = f"the effect of {some(changing)}" if changing else "some effect"
            lines = [
                f"The hazards are not proportional: {which} changes with time.",
                "Use strata(), or let the effect vary between episodes.",
            ]
        elif overall < _LEVEL:
            lines = [
                "No single term shows evidence against proportional hazards.",
                f"The global p is small, but {self.events} events are too few for its {df:g} df.",
            ]
        return lines + [f"{self.untested} further term(s) were not tested."] * bool(self.untested)


class _Test(NamedTuple):
    statistic: float
    df: int
    p: float


def proportional_hazards(fit: Fit, problem: Problem) -> ProportionalHazards | None:
    """None unless it is a Cox model with something to test."""
    problem = problem.in_bag()
    if not problem.family.has_baseline:
        return None
    loss = problem.loss(fit.path.end, plain=True)
    if not isinstance(loss, PartialLikelihood) or len(np.unique(loss.sets.times)) < 2:
        return None
    if not (terms := term_columns(fit, problem, events := len(loss.sets.event_rows))):
        return None
    moments, terms = _refitted(loss, terms)
    # A curve that boosting has not finished would look like a change with time.
    bent = [term.bent() if _needs_bends(moments, term) else term for term in terms]
    if sum(len(term.values) for term in bent) > len(moments.x):
        moments, terms = _refitted(moments.loss, bent)
    clock = _clock(loss)
    score, variance = moments.of_changes(clock)

    def test(columns: Array) -> _Test:
        return moments.test(score[columns], variance[np.ix_(columns, columns)])

    places = (own[: len(term.names)] for term, own in zip(terms, _places(terms), strict=True))
    if not (tested := [x for x in zip(terms, places, strict=True) if test(x[1]).df]):
        return None
    each = [own for _, own in tested]
    index = pd.Index([*(term.label for term, _ in tested), "global"], name="term")
    table = pd.DataFrame([*map(test, each), test(np.concatenate(each))], index)
    # Of each term, the column whose effect changes most is drawn.
    drawn = [max(own, key=lambda j: test(j[None]).statistic) for own in each]
    courses = _courses(moments, clock, tested, drawn, table["p"].tolist())
    return ProportionalHazards(table, courses, len(testable(fit)) - len(tested), events)


def _places(terms: Sequence[TermColumns]) -> list[Array]:
    """Of each term's columns among all."""
    ends = np.cumsum([len(term.values) for term in terms])
    return np.split(np.arange(ends[-1]), ends[:-1])


class _Moments:
    """Of the coefficients of some columns, each times a function of time with a value per set."""

    def __init__(self, loss: PartialLikelihood, x: Array) -> None:
        self.loss, self.x, self.events = loss, x, loss.sets.events
        self._means = np.array([loss.set_means(column) for column in x])
        self.constant = np.ones(len(self.events))

    def score(self, along: Array) -> Array:
        return self.x @ (self.loss.w * self._residuals(along))

    def _residuals(self, along: Array) -> Array:
        sets, observed = self.loss.sets, self.loss.y[:, EVENT].copy()
        observed[sets.event_rows] = along[sets.of_event]
        return observed - self.loss.expected(along)

    def information(self, along: Array) -> Array:
        squares = self.x * (self.loss.w * self.loss.expected(along)) @ self.x.T
        return squares - self._means * along[self.loss.sets_of_means()] @ self._means.T

    def inverse_root(self, information: Array) -> Array:
        """R, where R'R is the inverse. It has a row for each direction that the data determine."""
        values, vectors = np.linalg.eigh(information)
        kept = values > _NO_INFORMATION * self.events.sum()
        return (vectors[:, kept] / np.sqrt(values[kept])).T

    def test(self, score: Array, variance: Array) -> _Test:
        root = self.inverse_root(variance)
        statistic, df = float(np.sum((root @ score) ** 2)), len(root)
        return _Test(statistic, df, scipy.stats.chi2.sf(statistic, df) if df else np.nan)

    def of_changes(self, along: Array) -> tuple[Array, Array]:
        """The efficient score and its variance: what the constant effects cannot account for."""
        root = self.inverse_root(self.information(self.constant))
        cross = root @ self.information(along)
        score = self.score(along) - cross.T @ (root @ self.score(self.constant))
        return score, self.information(along**2) - cross.T @ cross

    def schoenfeld(self, column: int) -> Array:
        """For each set, the column's mean over its events, less that over the rows at risk."""
        sets, weighted = self.loss.sets, self.loss.w * self.x[column]
        at_risk = self._means[column, : len(self.events)] / np.sqrt(self.events)
        return np.bincount(sets.of_event, weighted[sets.event_rows]) / self.events - at_risk


def _refitted(
    loss: PartialLikelihood, terms: Sequence[TermColumns]
) -> tuple[_Moments, list[TermColumns]]:
    """Returns the moments after Newton's steps in the terms' columns, and the terms then.

    What shrinkage leaves of a strong effect would otherwise look like a change with time.
    """
    x = _standardised(np.vstack([term.values for term in terms]))
    moments, gained = _Moments(loss, x), np.zeros(len(x))
    for _ in range(_NEWTON_STEPS):
        root = moments.inverse_root(moments.information(moments.constant))
        distance = root @ moments.score(moments.constant)
        if distance @ distance < 1e-8:
            break
        steps = 0.5 ** np.arange(20)[:, None] * (root.T @ distance)
        for step in steps:
            if (moved := moments.loss.moved(0, 1.0, step @ x)).risk < moments.loss.risk:
                moments, gained = _Moments(moved, x), gained + step
                break
    each = zip(terms, _places(terms), strict=True)
    return moments, [term._replace(effect=term.effect + gained[j] @ x[j]) for term, j in each]


def _standardised(columns: Array) -> Array:
    return (columns - columns.mean(axis=1, keepdims=True)) / columns.std(axis=1, keepdims=True)


def _needs_bends(refitted: _Moments, term: TermColumns) -> bool:
    """Is its curve clearly unfinished? Columns that fit only noise make the test too ready."""
    if not len(term.bends):
        return False
    own = _Moments(refitted.loss, _standardised(term.bent().values))
    return own.test(own.score(own.constant), own.information(own.constant)).p < _LEVEL


def _clock(loss: PartialLikelihood) -> Array:
    """For each set, the share that has had its event before then, which no late time dominates."""
    times, events = loss.sets.times, loss.sets.events
    alive = KaplanMeier(loss.y, loss.w).at(times, "left")
    # Under late entry, the curve may reach 0 while few are at risk. Ranks then take its place.
    clock = 1 - alive if alive.all() else scipy.stats.rankdata(times) / len(times)
    clock = clock - np.average(clock, weights=events)
    return clock / np.sqrt(np.average(clock**2, weights=events))


def _courses(
    moments: _Moments, clock: Array, tested: Sequence[tuple[TermColumns, Array]],
    drawn: Sequence[int], p: Sequence[float],
) -> list[Course]:  # fmt: skip
    """The scaled Schoenfeld residuals of the `drawn` columns, around their constant effects."""
    x, events = moments.x, moments.events
    root = moments.inverse_root(moments.information(moments.constant)[np.ix_(drawn, drawn)])
    inverse = events.sum() * root.T @ root
    residuals = inverse @ np.array([moments.schoenfeld(j) for j in drawn])
    smoother = _Smoother(moments.loss.sets.times, clock, events)
    courses = []
    for k, ((term, own), j) in enumerate(zip(tested, drawn, strict=True)):
        name, scale = term.names[j - own[0]], term.values[j - own[0]].std()
        constant = x[j] @ term.effect / x.shape[1] / scale
        values = constant + residuals[k] / scale
        curve = smoother.curve(values, np.sqrt(inverse[k, k]) / scale)
        courses.append(Course(term.label, name, p[k], constant, curve, smoother.means(values)))
    return courses


class _Smoother:
    """Of a value per risk set: a natural spline in the clock, and means of successive events."""

    def __init__(self, times: Array, clock: Array, events: Array) -> None:
        distinct, first, places = np.unique(times, return_index=True, return_inverse=True)
        design = natural_spline(clock, _KNOTS)
        shown = first[np.unique(np.linspace(0, len(first) - 1, _POINTS).astype(int))]
        self._solved = design[shown] @ np.linalg.pinv(design.T * events @ design)
        self._errors = np.sqrt((self._solved * design[shown]).sum(axis=1))
        self._weighted, self._shown = design.T * events, pd.Index(times[shown], name="time")
        before = np.append(0, np.bincount(places, events).cumsum()[:-1]) / events.sum()
        count = np.clip(events.sum() // _BINS, min(len(distinct), 5), _BINS)
        self._bins = np.unique((before * count).astype(int), return_inverse=True)[1][places]
        self._times, self._events = times, events

    def curve(self, values: Array, spread: float) -> pd.DataFrame:
        """With a pointwise 95% band, for events whose values have that standard deviation."""
        curve, half = self._solved @ (self._weighted @ values), 1.96 * spread * self._errors
        columns = {"estimate": curve, "lower": curve - half, "upper": curve + half}
        return pd.DataFrame(columns, self._shown)

    def means(self, values: Array) -> pd.Series:
        sizes = np.bincount(self._bins, self._events)
        sums = (np.bincount(self._bins, self._events * x) for x in (values, self._times))
        return pd.Series(*(x / sizes for x in sums))
