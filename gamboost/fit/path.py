"""What boosting leaves behind: one step per iteration, and nothing per row."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamboost.linalg.native import Array


class Step(NamedTuple):
    term: int
    coef: Array  # what is added to the term's coefficients
    risk: float  # after the step, as is the nuisance
    nuisance: Array
    length: float  # nu, unless the step was shortened
    converged: bool


class State(NamedTuple):
    """All that is needed to go on."""

    offset: float
    totals: Mapping[int, Array]
    nuisance: Array  # as it was before the last step, since a gradient may lag behind it

    def then(self, further: "Path") -> "State":
        """After the steps of a path that starts here."""
        sums = {term: self.totals.get(term, 0) + coef for term, coef in further.totals.items()}
        return further.state._replace(totals={**self.totals, **sums})


@dataclass(frozen=True, eq=False)
class Path:
    offset: float  # the constant part of the start
    selected: Array
    widths: Array
    values: Array  # the coefficients of all steps, end to end
    lengths: Array
    converged: Array
    risk: Array  # from iteration 0
    nuisance: Array  # a row per iteration from −1: the family's first guess comes first

    @classmethod
    def start(cls, offset: float, risk: float, nuisance: Sequence[Array]) -> "Path":
        whole, real = np.zeros(0, np.int64), np.zeros(0)
        flags = np.zeros(0, bool)
        return cls(offset, whole, whole, real, real, flags, np.array([risk]), np.array(nuisance))

    def __len__(self) -> int:
        return len(self.selected)

    def extended(self, steps: Iterable[Step]) -> "Path":
        if not (taken := list(steps)):
            return self
        terms, coefs, risks, nuisances, lengths, converged = zip(*taken, strict=True)
        return Path(
            self.offset,
            np.append(self.selected, terms),
            np.append(self.widths, list(map(len, coefs))),
            np.concatenate([self.values, *coefs]),
            np.append(self.lengths, lengths),
            np.append(self.converged, converged),
            np.append(self.risk, risks),
            np.concatenate([self.nuisance, np.array(nuisances)]),
        )

    def shortened(self, m: int) -> "Path":
        return Path(
            self.offset,
            self.selected[:m],
            self.widths[:m],
            self.values[: self.widths[:m].sum()],
            self.lengths[:m],
            self.converged[:m],
            self.risk[: m + 1],
            self.nuisance[: m + 2],
        )

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum(self.widths) - self.widths

    def step(self, index: int) -> Array:
        return self.values[self._starts[index] : self._starts[index] + self.widths[index]]

    def steps_of(self, term: int, width: int) -> tuple[Array, Array]:
        """The 0-based iterations that chose a term, and a row of coefficients for each."""
        own = np.flatnonzero(self.selected == term)
        return own, self.values[self._starts[own, None] + np.arange(width)]

    @cached_property
    def totals(self) -> dict[int, Array]:
        """The coefficients of the selected terms, in formula order."""
        terms, first = np.unique(self.selected, return_index=True)
        pairs = zip(terms.tolist(), self.widths[first], strict=True)
        return {term: self.steps_of(term, width)[1].sum(axis=0) for term, width in pairs}

    def total(self, term: int, width: int) -> Array:
        return self.totals.get(term, np.zeros(width))

    @property
    def state(self) -> State:
        return State(self.offset, self.totals, self.nuisance[-2])
