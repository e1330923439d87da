"""`evaluate(times=)`: predicted risks against the events that had happened by then."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.assessment.kaplan_meier import KaplanMeier
from gamboost.assessment.outcomes import Classes, Scores, quantile_groups
from gamboost.boosting.problem import Problem
from gamboost.errors import number, warn
from gamboost.families.base import Family
from gamboost.families.responses import EVENT, STOP
from gamboost.families.survival.episodes import START
from gamboost.frame.columns import label, read_numbers
from gamboost.inference.survfit import require_curves

_SCORES = ["brier", "auc", "calibration_ratio", "calibration_slope"]
_EVENTS_PER_GROUP = 20
_NEARLY_ALL = 0.9


def checked_times(times: ArrayLike | None, problem: Problem, rows: Array) -> Array:
    """The distinct times in order, if those rows can be scored at them."""
    if times is None:
        return np.zeros(0)
    try:
        require_curves(family := problem.family)
    except ValueError as error:
        raise ValueError(f"times= scores survival curves, and {error}") from None
    given = np.atleast_1d(times)
    if given.ndim > 1 or not given.size or pd.Index(given).dtype.kind not in "iufm":
        raise ValueError(f"times must be one or more numbers, not {times!r}.")
    numbers = read_numbers(given, "times").tolist()
    values = np.unique([number("Each of times", x, -np.inf) for x in numbers])
    y, w = _follow_up(family, problem.y[rows], values), problem.weights[rows]
    _check_subjects(y)
    curve = KaplanMeier(y, w)
    for time in values:
        if curve.at(time) == 1:
            first = f"The first is at {curve.times[0]:g}." if len(curve.times) else ""
            raise ValueError(f"No scored row has an event by the time {time:g}. {first}".strip())
        if not (curve.at(time) and _survivors(y, time).any()):
            raise ValueError(
                f"No scored row is known to survive from the start to the time {time:g}. "
                f"Follow-up ends at {y[:, STOP].max():g}. Give earlier times."
            )
    return values


def _check_subjects(y: Array) -> None:
    """Each later episode starts where a censored row stops. Late entry does so only by chance."""
    late, ends = y[y[:, START] > y[:, START].min(), START], y[y[:, EVENT] == 0, STOP]
    values, places = np.unique(np.append(late, ends), return_inverse=True)
    starting, ending = (np.bincount(x, None, len(values)) for x in np.split(places, [len(late)]))
    if not (joined := np.minimum(starting, ending).sum()):
        return
    rule = "times= needs one row per subject, whose covariates hold from the start."
    facts = f"{joined} row(s) start where a censored one stops, as episodes do."
    if joined >= _NEARLY_ALL * len(late):
        raise ValueError(
            f"{rule} But {facts} Score those without times=. If they are different subjects, add "
            "a little to the start times."
        )
    warn(f"{rule} {facts} They are taken as different subjects, who enter late.")


def _follow_up(family: Family, y: Array, times: Array) -> Array:
    """As `CoxPH` has it, with start times and in one stratum."""
    known = family.censoring(y)
    if known is None or not known.is_on_the_right:
        raise ValueError(
            "times= must know who has had the event by a time, which left and interval censoring "
            "hide. Compare models by the loss."
        )
    ends = np.array([known.low, known.start])
    for time in times:  # a time that was kept as its logarithm comes back rounded
        ends = np.where(np.isclose(ends, time, 1e-12, 0), time, ends)
    return np.column_stack([ends[0], y[:, EVENT], ends[1], np.zeros(len(y))])


def _survivors(y: Array, time: float) -> Array:
    """A mask of the rows that are followed at that time, and outlive it."""
    outlives = (y[:, STOP] > time) | ((y[:, STOP] == time) & (y[:, EVENT] == 0))
    return outlives & (y[:, START] < time)


@dataclass(frozen=True, eq=False)
class Horizons:
    by_time: pd.DataFrame
    calibration: pd.DataFrame

    @classmethod
    def of(
        cls, family: Family, y: Array, w: Array, times: Array, risks: Array, folds: Array
    ) -> "Horizons":
        if np.isnan(risks).any():
            raise ValueError(
                "A fold holds out a whole stratum, which then has no baseline hazard for times=. "
                "Spread each stratum over the folds, with gb.cv(model, strata=)."
            )
        y, index = _follow_up(family, y, times), pd.Index(times, name="time")
        curve = KaplanMeier(y, w)
        each = [_Horizon(curve, y, w, *one) for one in zip(times, risks.T, strict=True)]
        table = pd.DataFrame([one.scores(folds) for one in each], index)
        groups = [one.calibration() for one in each]
        return cls(table, pd.concat(groups, keys=index, names=["time", "group"]))

    def scores(self) -> Scores:
        for name in _SCORES:
            for time, value in self.by_time[name].items():
                yield f"{name}_{label(time)}", value


class _Horizon:
    """The scored rows at one time. Events share the curve's steps, and survivors its rest.

    That weighs each by the inverse probability of being followed then, under late entry too.
    """

    def __init__(self, curve: KaplanMeier, y: Array, w: Array, time: float, risk: Array) -> None:
        self._y, self._w, self._time, self._risk = y, w, time, risk
        has_event = (y[:, EVENT] > 0) & (y[:, STOP] <= time)
        self._events, self._survivors = w * has_event, w * _survivors(y, time)
        self._alive = float(curve.at(time))
        steps = np.append(-np.diff(curve.alive) / curve.events, 0)
        self._hits = self._events * steps[curve.times.searchsorted(y[:, STOP])]
        self._misses = self._alive * self._survivors / self._survivors.sum()
        # Those who live to enter late have low risks, so the rows' plain mean would be too low.
        is_selected = y[:, START].max() >= curve.times[0]
        self._shares = self._hits + self._misses if is_selected else w

    def _mean_risk(self, rows: Array | slice) -> float:
        return float(self._shares[rows] @ self._risk[rows] / (self._shares[rows].sum() or np.nan))

    def scores(self, folds: Array) -> dict[str, float]:
        outcomes = Classes([""], self._risk[None], self._hits[None], self._misses[None], folds)
        found, alive = dict(outcomes.scores()), self._alive
        return {
            "events": self._events.sum(),
            "survivors": self._survivors.sum(),
            "brier": found["brier"],
            "null_brier": alive * (1 - alive),
            "auc": found["auc"],
            "calibration_ratio": (1 - alive) / (self._mean_risk(slice(None)) or np.nan),
            "calibration_slope": found["calibration_slope"],
        }

    def calibration(self) -> pd.DataFrame:
        """Kaplan and Meier's risk in groups of the predicted one. NaN where follow-up has ended."""
        count = int(np.clip(round(self._events.sum()) // _EVENTS_PER_GROUP, 3, 10))
        groups, table = quantile_groups(self._risk, count), []
        for own in (groups == k for k in np.unique(groups)):
            curve, survivors = KaplanMeier(self._y[own], self._w[own]), self._survivors[own].sum()
            alive = low = high = np.nan
            if survivors or not curve.at(self._time):
                alive = float(curve.at(self._time))
                low, high = curve.interval(self._time, survivors)
            table.append((self._w[own].sum(), self._mean_risk(own), 1 - alive, 1 - high, 1 - low))
        return pd.DataFrame(table, columns=["rows", "predicted", "observed", "lower", "upper"])
