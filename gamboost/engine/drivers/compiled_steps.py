"""Many steps in one compiled call, during which other threads can run."""

from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.losses import Compiled, SquaredError
from gamboost.engine.search.candidates import Candidates
from gamboost.engine.search.pack import ENTRY, SCORE, Pack, move
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.search.sweep import GainBounds, History, Kernels
from gamboost.families.base import NO_NUISANCE, highest_after
from gamboost.fit.designs import Designs
from gamboost.fit.path import Step
from gamboost.jit.compile import address, call, fixed, kernel, view

_MOST_WORK = 10**8  # entries that a call may read, so that Python shows progress and hears Ctrl-C
_MOST_NUMBERS = 2**17  # in the steps of one call


class StepBatch(NamedTuple):
    """Some steps in a row."""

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
        end, each = 0, (self.chosen.tolist(), self.lengths.tolist(), self.risks.tolist(), nuisances)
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
    def of(cls, loss: Compiled, constants: Array) -> "LossArrays":
        where, f = address(loss.kernel, loss.columns, *4 * [loss.w]), np.append(loss.f[0], 0)
        return cls(where, loss.columns, loss.w, constants, f, loss.ngradient().copy())


def stretches(
    search: PrunedSearch, loss: Compiled, nu: float, count: int, first: int
) -> Iterator[StepBatch]:
    """The steps of the plain loop. The `first` stretch may be short, and the next ones grow."""
    pack, history, bounds = search.pack, search.history, search.bounds
    rows = LossArrays.of(loss, loss.stepping())
    work = max(pack.layout[-1, ENTRY], pack.dense * pack.values.size) + 20 * len(rows.u)
    widest, risk, trial = max(search.candidates.sizes), loss.risk, np.empty(len(rows.f))
    longest = max(min(_MOST_WORK // work, _MOST_NUMBERS // widest), 1)
    # Under squared error only rounding can raise the risk, once the fit is perfect.
    shortens = loss.family.shortens and not isinstance(loss, SquaredError)
    while count:
        stretch = StepBatch.empty(length := min(count, first, longest), widest, len(loss.nuisance))
        state = search.kernels, pack, history, bounds, rows, trial, nu, shortens
        search.checked(fixed(run, *state, risk, stretch)(*state, risk, stretch))
        yield stretch
        count, first, risk = count - length, 2 * first, float(stretch.risks[-1])


class HeldOutRisk:
    """Takes the steps on other rows too."""

    def __init__(
        self, candidates: Candidates, designs: Designs, loss: Compiled, keeps_nuisance: bool
    ) -> None:
        pack, rows = candidates.pack_on(designs), LossArrays.of(loss, loss.constants)
        where = address(move, pack, 0, rows.u, 1.0, rows.u, rows.u)
        self._state = where, pack, rows, np.empty(len(rows.f))
        self._keeps_nuisance = keeps_nuisance

    def risks(self, stretch: StepBatch) -> Array:
        risks = np.empty(len(stretch.chosen))
        if self._keeps_nuisance:
            stretch = stretch._replace(nuisances=np.empty((len(risks), 0)))
        fixed(follow, *self._state, stretch, risks)(*self._state, stretch, risks)
        return risks


@kernel
def run(
    kernels: Kernels, pack: Pack, history: History, bounds: GainBounds,
    rows: LossArrays, trial: Array, nu: float, shortens: bool, risk: float, stretch: StepBatch,
) -> float:  # fmt: skip
    """Fill the stretch. Returns NaN if a gradient has no best fit."""
    advance, sweep, read_scores, move = kernels
    (loss, columns, weights, constants, f, u), end = rows, 0
    for m in range(stretch.chosen.size):
        call(advance, (history, bounds, u))
        found = call(sweep, (read_scores, pack, history, bounds))
        if not found >= 0:
            return np.nan
        j, length, highest = int(found), 2 * nu, highest_after(risk)
        first = pack.layout[j, SCORE]
        zeta = view(bounds.zeta, first, (pack.layout[j + 1, SCORE] - first,))
        while length > nu or (shortens and not risk <= highest and length):
            length /= 2
            call(move, (pack, j, zeta, length, f, trial))
            risk = call(loss, (columns, weights, trial, constants, u))
        f, trial = trial, f
        stretch.chosen[m], stretch.lengths[m], stretch.risks[m] = j, length, risk
        for k in range(zeta.size):
            stretch.moves[end + k] = length * zeta[k]
        for k in range(stretch.nuisances.shape[1]):
            stretch.nuisances[m, k] = constants[1 + k]
        end += zeta.size
    for i in range(f.size):
        trial[i] = f[i]  # whichever of the two is the rows' own
    return 0.0


@kernel
def follow(
    move: int, pack: Pack, rows: LossArrays, trial: Array, stretch: StepBatch, risks: Array
) -> None:
    (loss, columns, weights, constants, f, u), end = rows, 0
    for m in range(risks.size):
        j = stretch.chosen[m]
        step = view(stretch.moves, end, (pack.layout[j + 1, SCORE] - pack.layout[j, SCORE],))
        call(move, (pack, j, step, 1.0, f, trial))
        f, trial = trial, f
        for k in range(stretch.nuisances.shape[1]):
            constants[1 + k] = stretch.nuisances[m, k]
        risks[m], end = call(loss, (columns, weights, f, constants, u)), end + step.size
    for i in range(f.size):
        trial[i] = f[i]
