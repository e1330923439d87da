"""Cox's partial likelihood, with delayed entry and strata, in linear time."""

import numpy as np

from gamboost.families.family import Encoded, Family, Loss, OnPairs, built_in
from gamboost.families.survival import survival_response
from gamboost.frame.columns import Column, Matrix
from gamboost.linalg.native import Array

# The columns of y. The last three come with start times or strata. Rows of one PROFILE have the
# same covariates, offset and stratum.
STOP, EVENT, START, STRATUM, PROFILE = range(5)


class RiskSets:
    """One for each event time of each stratum, in that order. A row is in a run of them."""

    def __init__(self, y: Array, w: Array) -> None:
        is_plain = y.shape[1] <= START
        self.of_row = np.zeros(len(y), int) if is_plain else y[:, STRATUM].astype(int)
        starts = np.full(len(y), -np.inf) if is_plain else y[:, START]
        times, ranks = np.unique([starts, y[:, STOP]], return_inverse=True)
        entry, leaving = ranks.reshape(2, -1) + len(times) * self.of_row
        keys = np.unique(leaving[w * y[:, EVENT] > 0])
        self.strata, self.times = keys // len(times), times[keys % len(times)]
        self._first, self._end = np.searchsorted(keys, [entry, leaving], "right")
        self.events = np.bincount(self._end, w * y[:, EVENT], len(keys) + 1)[1:]
        self._subtracts = bool(self._first.any())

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


class PartialLikelihood(Loss):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self.sets, self._event = RiskSets(y, w), y[:, EVENT].copy()
        self._sizes = np.maximum(np.bincount(self.sets.of_row), 1)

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
        return float(sets.events @ np.log(self._at_risk) - (self.w * self._event) @ f)

    def jumps(self) -> Array:
        """Of Breslow's cumulative hazard, one for each risk set."""
        return self.sets.events / self._at_risk

    def ngradient(self, parameter: int = 0) -> Array:
        return self._event - self.expected()

    def expected(self) -> Array:
        """Each row's expected number of events."""
        return self._relative * self.sets.over_sets(self.jumps())

    def set_means(self, column: Array) -> Array:
        """A column's mean in each risk set, where rows count by their hazard."""
        return self.sets.over_rows(self.w * self._relative * column) / self._at_risk

    def fisher(self) -> Array:
        """The diagonal. A weight above 1 stands for that many rows, each with its own entry."""
        jumps = self.jumps()
        hazard, squares = map(self.sets.over_sets, (jumps, jumps / self._at_risk))
        return (self._relative * (hazard - np.minimum(self.w, 1) * self._relative * squares))[None]


@built_in
class CoxPH(OnPairs):
    """Cox's partial likelihood, with Breslow's treatment of ties. See `Model.survfit`.

    The response is `Surv(time, event)` or, for delayed entry and covariates that change over time,
    `Surv(start, stop, event)`. `strata(g)` in the formula gives each level its own baseline.

    >>> model = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, family=gb.CoxPH())
    >>> round(float(np.exp(model.coef()["bols(horTh)"]["horThyes"])), 2)  # the hazard ratio
    0.74
    """

    is_likelihood = True
    link_scale = "log-hazard"
    pairwise = PartialLikelihood

    def encode(self, column: Column, name: str) -> Encoded:
        if not (isinstance(column, Matrix) and len(column.names) == 3):
            return survival_response(self, column, name, takes_logarithm=False)
        start, ends = column.values[:, 0], Matrix(column.values[:, 1:], column.names[1:])
        y, levels = survival_response(self, ends, name, takes_logarithm=False)
        if len(wrong := np.flatnonzero(start >= y[:, STOP])):
            example = f"{start[wrong[0]]:g} and {y[wrong[0], STOP]:g}"
            raise ValueError(
                f"The response {name!r} needs each start before its stop, unlike {len(wrong)} "
                f"row(s), such as {example}."
            )
        return np.column_stack([y, start]), levels

    def shares(self, y: Array, w: Array) -> Array | None:
        """Where a row ends censored and one of its profile begins, the two are one follow-up."""
        if y.shape[1] <= PROFILE:
            return None
        profiles = y[:, PROFILE].astype(int)
        times, ranks = np.unique(y[:, [STOP, START]].T, return_inverse=True)
        keys, places = np.unique(ranks.reshape(2, -1) + len(times) * profiles, return_inverse=True)
        ends, starts = places.reshape(2, -1)
        joined = np.minimum(
            np.bincount(ends, w * (1 - y[:, EVENT]), len(keys)), np.bincount(starts, w, len(keys))
        )
        if not joined.any():
            return None
        total = np.maximum(np.bincount(profiles, w), 1e-300)
        return (1 - np.bincount(keys // len(times), joined) / total)[profiles]
