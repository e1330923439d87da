"""Cox's partial likelihood, with delayed entry and strata, in linear time."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import one_of
from gamboost.families.base import Encoded, OnPairs, built_in
from gamboost.families.gamma_ratios import digamma_gap, log_gamma_gap
from gamboost.families.loss import Loss
from gamboost.families.responses import EVENT, STOP, Censoring, censored_times, tied
from gamboost.families.survival.episodes import (
    PROFILE,
    START,
    STRATUM,
    count_episodes,
    episode_shares,
    require_order,
    with_profiles,
)
from gamboost.frame.columns import Column, Matrix
from gamboost.frame.expression import Expression
from gamboost.frame.reading import Sample
from gamboost.jit.math import trigamma


def with_strata(y: Array, groups: Array) -> Array:
    """Each stratum is split by some groups, numbered from 0."""
    if y.shape[1] <= START:  # all enter before the first time
        return np.column_stack([y, np.full(len(y), -1 - 2 * np.abs(y[:, STOP]).max()), groups])
    return np.column_stack([y[:, :STRATUM], y[:, STRATUM] * (groups.max() + 1) + groups])


def strata_of(y: Array) -> Array:
    return np.zeros(len(y), int) if y.shape[1] <= START else y[:, STRATUM].astype(int)


class RiskSets:
    """One for each event time of each stratum, in that order. A row is in a run of them."""

    def __init__(self, y: Array, w: Array) -> None:
        self.of_row = strata_of(y)
        starts = np.full(len(y), -np.inf) if y.shape[1] <= START else y[:, START]
        times, ranks = np.unique([starts, y[:, STOP]], return_inverse=True)
        entry, leaving = ranks.reshape(2, -1) + len(times) * self.of_row
        keys = np.unique(leaving[w * y[:, EVENT] > 0])
        self.strata, self.times = keys // len(times), times[keys % len(times)]
        self._first, self._end = np.searchsorted(keys, [entry, leaving], "right")
        self.events = np.bincount(self._end, w * y[:, EVENT], len(keys) + 1)[1:]
        self._subtracts = bool(self._first.any())
        self.event_rows = np.flatnonzero(w * y[:, EVENT])
        self.of_event = self._end[self.event_rows] - 1

    def over_rows(self, values: Array) -> Array:
        """For each set, the sum over its rows."""

        def total(part: Array) -> Array:
            changes = np.bincount(self._end, part, len(self.times) + 1)
            if self._subtracts:
                changes -= np.bincount(self._first, part, len(changes))
            return changes[:0:-1].cumsum()[::-1]

        return np.sum([total(part) for part in self._parts(values)], axis=0)

    def over_sets(self, values: Array) -> Array:
        """For each row, the sum over its sets."""
        sums = (np.append(0, part.cumsum()) for part in self._parts(values))
        return np.sum(
            [x[self._end] - x[self._first] if self._subtracts else x[self._end] for x in sums],
            axis=0,
        )

    def _parts(self, values: Array) -> list[Array]:
        """A difference of running sums would lose small values that follow large ones.

        So each value is split into multiples of a unit, whose sums are exact, and a small rest.
        """
        parts = []
        for _ in range(2 * self._subtracts):
            unit = np.spacing(4 * np.abs(values).sum())
            parts.append(np.rint(values / unit) * unit)
            values = values - parts[-1]
        return [*parts, values]


class Ties(NamedTuple):
    """The risk sets with several events, under Efron's method.

    Its d events leave one by one, so the hazards at risk are R, R − q, …, R − (d − 1)q, where q is
    their mean hazard. Those are q times s + d − 1, …, s, so that sums over them need only Γ.
    """

    sets: Array
    counts: Array  # d. Whole weights count as that many events.
    weights: Array  # the mean weight of an event
    rows: Array  # of those events
    places: Array  # for each, its set's place among `sets`

    @classmethod
    def of(cls, sets: RiskSets, w: Array) -> "Ties | None":
        counts = np.bincount(sets.of_event) if (w % 1).any() else sets.events
        if not (tied := np.flatnonzero(counts > 1)).size:
            return None
        own = counts[sets.of_event] > 1
        places = tied.searchsorted(sets.of_event[own])
        weights = sets.events[tied] / counts[tied]
        return cls(tied, counts[tied], weights, sets.event_rows[own], places)

    def total(self, values: Array) -> Array:
        """For each set, the sum over its events."""
        return np.bincount(self.places, values[self.rows])

    def terms(self, hazards: Array, at_risk: Array) -> tuple[Array, Array, Array]:
        """For each set: q, s, and the sum of the inverse hazards at risk."""
        whole, d = at_risk[self.sets], self.counts
        q = np.maximum(self.total(hazards) / d, np.maximum(1e-100 * whole, 1e-300))
        s = np.maximum(whole / q - d + 1, 1)
        return q, s, (digamma_gap(d, s) + np.log1p(d / s)) / q


class PartialLikelihood(Loss):
    def __init__(self, family: Any, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self.sets, self._event = RiskSets(y, w), y[:, EVENT].copy()
        self._sizes = np.maximum(np.bincount(self.sets.of_row), 1)
        is_efron = (family.ties or family.conventions.ties) == "efron"
        self._ties = Ties.of(self.sets, w) if is_efron else None

    def evaluate(self) -> float:
        sets, f = self.sets, self.f[0]
        # The baseline hazard of a stratum is that at its mean of f.
        if len(self._sizes) > 1:
            self.centres = np.bincount(sets.of_row, f) / self._sizes
            f = f - self.centres[sets.of_row]
        else:
            self.centres = f.mean(keepdims=True)
            f = f - self.centres
        self._relative = np.exp(f)
        self._at_risk = np.maximum(sets.over_rows(self.w * self._relative), 1e-300)
        logs = sets.events * np.log(self._at_risk)
        if ties := self._ties:
            q, s, _ = self._tied = ties.terms(self.w * self._relative, self._at_risk)
            d = ties.counts
            logs[ties.sets] = ties.weights * (log_gamma_gap(d, s) + d * np.log(s * q))
        return float(logs.sum() - (self.w * self._event) @ f)

    def least_risk(self) -> float:
        """That of predictors which leave each risk set to its own events."""
        logs = scipy.special.xlogy(self.sets.events, self.sets.events)
        if ties := self._ties:
            d, mean = ties.counts, ties.weights
            logs[ties.sets] = mean * (scipy.special.gammaln(d + 1) + d * np.log(mean))
        return float(logs.sum())

    def jumps(self) -> Array:
        """Of the baseline's cumulative hazard, one for each risk set."""
        jumps = self.sets.events / self._at_risk
        if ties := self._ties:
            jumps[ties.sets] = ties.weights * self._tied[2]
        return jumps

    def baselines(self, times: Array) -> Array:
        """Strata × times: the cumulative hazard at each stratum's value of `centres`."""
        sets, jumps = self.sets, self.jumps()
        each = [
            np.bincount(sets.strata, jumps * (sets.times <= t), len(self._sizes)) for t in times
        ]
        return np.transpose(each)

    def ngradient(self, parameter: int = 0) -> Array:
        return self._event - self.expected()

    def expected(self, along: Array | None = None) -> Array:
        """Each row's expected number of events, of which each may count as its set's `along`."""
        hazards = self.sets.over_sets(self.jumps() if along is None else along * self.jumps())
        if ties := self._ties:  # a tied event is at risk for only a part of its own set
            (q, _, inverses), d = self._tied, ties.counts
            spared = ties.weights * (self._at_risk[ties.sets] * inverses - d) / (q * d)
            spared = spared if along is None else along[ties.sets] * spared
            hazards[ties.rows] -= spared[ties.places]
        return self._relative * hazards

    def set_means(self, column: Array) -> Array:
        """A vector whose square is the sum, over the events, of a column's squared mean at risk."""
        weighted = self.w * self._relative * column
        sums, roots = self.sets.over_rows(weighted), np.sqrt(self.sets.events)
        means = roots * sums / self._at_risk
        if not (ties := self._ties):
            return means
        # As tied events leave, the mean at risk is their own, plus `rest` over the hazard at risk.
        (q, s, inverses), d = self._tied, ties.counts
        own = ties.total(weighted) / (q * d)
        rest = sums[ties.sets] - self._at_risk[ties.sets] * own
        means[ties.sets] = roots[ties.sets] * (own + rest * inverses / d)
        spread = (trigamma(s) - trigamma(s + d) - (q * inverses) ** 2 / d) * (s < 1e6)
        return np.append(means, rest / q * np.sqrt(ties.weights * np.maximum(spread, 0)))

    def sets_of_means(self) -> Array:
        """For each entry of `set_means`, its set."""
        every = np.arange(len(self.sets.times))
        return np.append(every, self._ties.sets) if self._ties else every

    def fisher(self) -> Array:
        """The diagonal. A weight above 1 stands for that many rows, each with its own entry."""
        squares = self.sets.over_sets(self.jumps() / self._at_risk)
        return (self.expected() - np.minimum(self.w, 1) * self._relative**2 * squares)[None]


@built_in
class CoxPH(OnPairs):
    """Cox's partial likelihood. `ties` is "efron" by default, or "breslow". See `Model.survfit`.

    The response is `Surv(time, event)` or, for delayed entry and covariates that change over time,
    `Surv(start, stop, event)`. `strata(g)` in the formula gives each level its own baseline.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, family=gb.CoxPH())
    >>> round(float(np.exp(model.coef()["bols(horTh)"]["horThyes"])), 2)  # the hazard ratio
    0.74
    """

    ties: str | None = None
    is_likelihood = is_censored = has_baseline = True
    link_scale = "log-hazard"
    pairwise = PartialLikelihood

    def __post_init__(self) -> None:
        if self.ties is not None:
            one_of("ties", self.ties, ["efron", "breslow"])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({f'ties={self.ties!r}' if self.ties else ''})"

    def encode(self, column: Column, name: str) -> Encoded:
        tolerance, start = self.conventions.time_tolerance, None
        if isinstance(column, Matrix) and len(column.names) == 3:
            start, column = column.values[:, 0], Matrix(column.values[:, 1:], column.names[1:])
        y = censored_times(self, column, name)
        y[:, STOP] = tied(y[:, STOP], tolerance)
        if start is None:
            return y, ()
        start, y[:, STOP] = tied(np.array([start, y[:, STOP]]), tolerance)
        require_order(start, y[:, STOP], name)
        return np.column_stack([y, start]), ()

    def with_row_columns(
        self, y: Array, sample: Sample, strata: Expression | None, covariates: Iterable[str]
    ) -> Array:
        frame, codes = sample.frame, np.zeros(len(y))
        if strata is not None:
            codes = frame.codes(strata, frame.sorted_labels(strata))
        if y.shape[1] <= START:
            return y if strata is None else with_strata(y, codes)
        return with_profiles(y, codes, sample, covariates)

    def count_episodes(self, y: Array) -> int:
        return count_episodes(y) if y.shape[1] > START else 0

    def censoring(self, y: Array) -> Censoring:
        known = Censoring.on_the_right(y[:, STOP], y[:, EVENT])
        return known._replace(start=y[:, START]) if y.shape[1] > START else known

    def hazard_rank(self, y: Array, f: Array) -> Array:
        return f

    def shares(self, y: Array, w: Array) -> Array | None:
        return episode_shares(y, w) if y.shape[1] > PROFILE else None
