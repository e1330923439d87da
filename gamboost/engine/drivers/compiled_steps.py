"""Many steps in one compiled call, during which other threads can run."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.halving import step_length
from gamboost.engine.search.candidates import Candidates
from gamboost.engine.search.pack import ENTRY, SCORE, Pack, move
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.search.sweep import GainBounds, History, Kernels
from gamboost.families.base import NO_NUISANCE, is_squared_error
from gamboost.families.rowwise import KernelLoss
from gamboost.fit.path import Step
from gamboost.fit.terms import Designs
from gamboost.jit.compile import address, call, fixed, inlined, kernel, view

_MOST_WORK = 10**8  # entries that a call may read, so that Python shows progress and hears Ctrl-C
_MOST_NUMBERS = 2**17  # in the steps of one call


class StepBatch(NamedTuple):
    """Consecutive steps, as a compiled driver records them."""

    chosen: Array  # positions among the candidates
    lengths: Array
    risks: Array
    moves: Array  # each step's ζ times its length, one after the other
    nuisances: Array  # a row per step
    converged: bool = True

    @classmethod
    def empty(cls, count: int, widest: int, nuisances: int = 0) -> "StepBatch":
        numbers = np.empty(count), np.empty(count), np.empty(count * widest)
        return cls(np.empty(count, np.int64), *numbers, np.empty((count, nuisances)))

    def first(self, count: int) -> "StepBatch":
        return self._replace(chosen=self.chosen[:count])

    def steps(self, candidates: Candidates) -> Iterator[Step]:
        nuisances = self.nuisances if self.nuisances.size else repeat(NO_NUISANCE)
        each = self.chosen.tolist(), self.lengths.tolist(), self.risks.tolist(), nuisances
        end = 0
        for j, length, risk, nuisance in zip(*each, strict=False):
            start, end = end, end + candidates.sizes[j]
            update = candidates.coefficients(j, self.moves[start:end])
            yield Step(0, candidates.terms[j], update, length, risk, nuisance, self.converged)


class LossArrays(NamedTuple):
    """A compiled loss, as the kernels below call and move it."""

    loss: int  # an address
    columns: Array
    weights: Array
    constants: Array
    f: Array  # with the pack's spare place
    u: Array

    @classmethod
    def of(cls, loss: KernelLoss, constants: Array) -> "LossArrays":
        where = address(loss.kernel, loss.columns, *4 * [loss.w])
        f = np.append(loss.f[0], 0)
        return cls(where, loss.columns, loss.w, constants, f, loss.ngradient().copy())


def compiled_steps(
    search: PrunedSearch, loss: KernelLoss, nu: float, count: int, first: int
) -> Iterator[StepBatch]:
    """Yields the steps of the plain loop. The `first` batch may be short, and later ones grow."""
    pack, widest = search.pack, max(search.candidates.sizes)
    rows = LossArrays.of(loss, loss.constants(renews=True))
    work = max(pack.layout[-1, ENTRY], pack.dense * pack.values.size) + 20 * len(rows.u)
    longest = max(min(_MOST_WORK // work, _MOST_NUMBERS // widest), 1)
    # Under squared error only rounding can raise the risk, once the fit is perfect.
    halves = loss.family.shortens and not is_squared_error(loss.family)
    state = search.kernels, pack, search.history, search.bounds, rows, np.empty(len(rows.f))
    risk, size = loss.risk, first
    while count:
        batch = StepBatch.empty(min(count, size, longest), widest, len(loss.nuisance))
        arguments = *state, nu, halves, risk, batch
        search.checked(fixed(take_steps, *arguments)(*arguments))
        yield batch
        count -= len(batch.chosen)
        risk, size = float(batch.risks[-1]), 2 * size


class HeldOutRisk:
    """Repeats a compiled driver's steps on other rows."""

    def __init__(
        self, candidates: Candidates, designs: Designs, loss: KernelLoss, keeps_nuisance: bool
    ) -> None:
        pack, rows = candidates.pack_on(designs), LossArrays.of(loss, loss.constants())
        where = address(move, pack, 0, rows.u, 1.0, rows.u, rows.u)
        self._state = where, pack, rows, np.empty(len(rows.f))
        self._keeps_nuisance, self._total_weight = keeps_nuisance, loss.total_weight

    def risks(self, batch: StepBatch) -> Array:
        """The risk per unit of weight, after each of these steps."""
        risks = np.empty(len(batch.chosen))
        if self._keeps_nuisance:
            batch = batch._replace(nuisances=np.empty((len(risks), 0)))
        fixed(repeat_steps, *self._state, batch, risks)(*self._state, batch, risks)
        return risks / self._total_weight


@inlined
def _risk_after(
    step: tuple[int, Pack, int, Array, LossArrays, Array, Array], length: float
) -> float:
    """Writes the moved f into `trial`, and its gradient into the rows' u."""
    move, pack, j, zeta, rows, f, trial = step
    call(move, (pack, j, zeta, length, f, trial))
    return call(rows.loss, (rows.columns, rows.weights, trial, rows.constants, rows.u))


@kernel
def take_steps(
    kernels: Kernels, pack: Pack, history: History, bounds: GainBounds,
    rows: LossArrays, trial: Array, nu: float, halves: bool, risk: float, batch: StepBatch,
) -> float:  # fmt: skip
    """Fills the batch. Returns NaN if a gradient has no best fit."""
    f, end = rows.f, 0
    for m in range(batch.chosen.size):
        call(kernels.advance, (history, bounds, rows.u))
        found = call(kernels.sweep, (kernels.read_scores, pack, history, bounds))
        if not found >= 0:
            return np.nan
        j = int(found)
        first = pack.layout[j, SCORE]
        zeta = view(bounds.zeta, first, (pack.layout[j + 1, SCORE] - first,))
        step = kernels.move, pack, j, zeta, rows, f, trial
        length, risk = step_length(_risk_after, step, nu, risk, halves)
        f, trial = trial, f
        batch.chosen[m], batch.lengths[m], batch.risks[m] = j, length, risk
        for k in range(zeta.size):
            batch.moves[end + k] = length * zeta[k]
        for k in range(batch.nuisances.shape[1]):
            batch.nuisances[m, k] = rows.constants[1 + k]
        end += zeta.size
    for i in range(f.size):
        trial[i] = f[i]  # whichever of the two is the rows' own
    return 0.0


@kernel
def repeat_steps(
    move: int, pack: Pack, rows: LossArrays, trial: Array, batch: StepBatch, risks: Array
) -> None:
    f, end = rows.f, 0
    for m in range(risks.size):
        j = batch.chosen[m]
        zeta = view(batch.moves, end, (pack.layout[j + 1, SCORE] - pack.layout[j, SCORE],))
        for k in range(batch.nuisances.shape[1]):
            rows.constants[1 + k] = batch.nuisances[m, k]
        risks[m] = _risk_after((move, pack, j, zeta, rows, f, trial), 1.0)
        f, trial = trial, f
        end += zeta.size
    for i in range(f.size):
        trial[i] = f[i]
