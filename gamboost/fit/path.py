"""What boosting leaves behind: one step per iteration, and nothing per row."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.learners.learner import Update

_NONE = np.zeros(0)


def last_renewal(m: int) -> int:
    """The last iteration up to m that renewed Fisher's weights: 0, 10, 20, 40, …"""
    return 0 if m < 10 else 5 << (m // 10).bit_length()


def next_renewal(m: int) -> int:
    return max(2 * last_renewal(m), 10)


def cycle(mstops: Sequence[int]) -> list[int]:
    """The parameter of each step: in each round, all that have not reached their mstop."""
    return (np.arange(max(mstops))[:, None] < mstops).nonzero()[1].tolist()


class Step(NamedTuple):
    parameter: int
    term: int  # counted through all predictors
    update: Update
    length: float  # nu, unless the step was shortened
    risk: float  # after the step, as is the nuisance
    nuisance: Array
    converged: bool
    variances: Array = _NONE  # of any random effects, as they were last renewed
    renewal: float = 0.0  # the part of the fall in risk that new variances brought


@dataclass(frozen=True, eq=False)
class Estimate:
    """A model at one iteration: all that is needed to predict, and to go on."""

    offsets: tuple[float, ...]  # per parameter
    totals: Mapping[int, Update]  # of the selected terms, in formula order
    nuisance: Array
    earlier_nuisance: Array  # as it was before the last step, since a gradient may lag behind
    mstop: int = 0
    last: Step | None = None
    _renewed: "Estimate | None" = None
    class_offsets: tuple[float, ...] = ()  # where each class but the last has a predictor
    exposures: tuple[float, ...] = ()  # each parameter's factor on the rows' offset, if any
    variances: Array = field(default_factory=_NONE.copy)  # see `mixed.variances.Variances`

    @property
    def renewed(self) -> "Estimate":
        """The estimate at which Fisher's weights were last renewed."""
        return self._renewed or self

    @property
    def dispersion(self) -> float:
        """Beside random effects, a Gaussian model's residual variance."""
        return float(self.variances[0])

    def as_renewed(self) -> "Estimate":
        """This estimate, with Fisher's weights renewed at it."""
        return replace(self, _renewed=None)

    def of(self, parameter: int, terms: range) -> "Estimate":
        """The estimate of one predictor, with its terms counted from 0."""
        totals = {term - terms.start: x for term, x in self.totals.items() if term in terms}
        own = slice(parameter, parameter + 1)
        return Estimate(
            self.offsets[own], totals, self.nuisance, self.earlier_nuisance,
            class_offsets=self.class_offsets, exposures=self.exposures[own],
            variances=self.variances,
        )  # fmt: skip

    def after(self, steps: Sequence[Step]) -> "Estimate":
        """The estimate that some further steps lead to."""
        if (until := last_renewal(self.mstop + len(steps)) - self.mstop) <= 0:
            return self._after(steps, self.renewed)
        renewed = self._after(steps[:until], None)
        return renewed._after(steps[until:], renewed) if steps[until:] else renewed

    def _after(self, steps: Sequence[Step], renewed: "Estimate | None") -> "Estimate":
        totals = dict(self.totals)
        earlier, nuisance = self.earlier_nuisance, self.nuisance
        for step in steps:
            total = totals.get(step.term)
            totals[step.term] = step.update if total is None else total + step.update
            earlier, nuisance = nuisance, step.nuisance
        variances = steps[-1].variances if steps and steps[-1].variances.size else self.variances
        return replace(
            self, totals=dict(sorted(totals.items())), nuisance=nuisance, earlier_nuisance=earlier,
            mstop=self.mstop + len(steps), last=steps[-1] if steps else self.last, _renewed=renewed,
            variances=variances,
        )  # fmt: skip

    @property
    def constant_start(self) -> Array | float:
        """A single predictor's offset or, where that goes by class, a column of them."""
        (only,) = self.offsets
        return only + np.array(self.class_offsets)[:, None] if self.class_offsets else only


@dataclass(frozen=True, eq=False)
class Path:
    start: Estimate
    first_risk: float
    steps: tuple[Step, ...]

    def __len__(self) -> int:
        return len(self.steps)

    def at(self, m: int) -> Estimate:
        """The estimate after m steps."""
        return self.start.after(self.steps[:m])

    def of(self, parameter: int, terms: range) -> "Path":
        """One predictor's steps. The risk falls only by what they brought."""
        own = np.flatnonzero(self.turns == parameter)
        risks = self.first_risk - self.falls[own].cumsum()
        steps = (
            step._replace(parameter=0, term=step.term - terms.start, risk=risk, renewal=0.0)
            for step, risk in zip((self.steps[m] for m in own), risks.tolist(), strict=True)
        )
        return Path(self.start.of(parameter, terms), self.first_risk, tuple(steps))

    @cached_property
    def turns(self) -> Array:
        """The parameter of each step."""
        return np.array([step.parameter for step in self.steps], np.int64)

    @property
    def mstops(self) -> tuple[int, ...]:
        """How many steps each parameter has taken."""
        return tuple(np.bincount(self.turns, minlength=len(self.start.offsets)).tolist())

    def shared_with(self, mstops: Sequence[int]) -> int:
        """How many of these steps a cyclic fit with other mstops takes too."""
        other = cycle(mstops)[: len(self)]
        return int(np.append(self.turns[: len(other)] != other, True).argmax())

    @cached_property
    def end(self) -> Estimate:
        return self.at(len(self))

    @cached_property
    def selected(self) -> Array:
        """The term of each step."""
        return np.array([step.term for step in self.steps], np.int64)

    @cached_property
    def risk(self) -> Array:
        """The risk at the start and after each step."""
        return np.array([self.first_risk, *(step.risk for step in self.steps)])

    @cached_property
    def falls(self) -> Array:
        """The fall in risk that each step brought. Steps share that of the renewal after them."""
        renewals = np.array([step.renewal for step in self.steps])
        falls, start = -np.diff(self.risk) - renewals, 0
        for end in (np.flatnonzero(renewals) + 1).tolist():
            own = falls[start:end].clip(0) + 1e-300
            falls[start:end] += renewals[end - 1] * (own / own.sum())
            start = end
        return falls

    def updates(self, term: int) -> tuple[Array, list[Update]]:
        """The 0-based iterations that chose a term, and what each added."""
        own = np.flatnonzero(self.selected == term)
        return own, [self.steps[m].update for m in own]
