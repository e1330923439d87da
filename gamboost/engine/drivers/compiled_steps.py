"""Many steps in one compiled call, during which other threads can run."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.classes import complete, subtract
from gamboost.engine.drivers.batch import StepBatch
from gamboost.engine.halving import LEAP, step_length
from gamboost.engine.search.pack import ENTRY, SCORE, Pack, write_fit
from gamboost.engine.search.pruned import PrunedSearch
from gamboost.engine.search.sweep import BEST, GainBounds, History, Kernels, move_cone
from gamboost.families.base import is_squared_error
from gamboost.families.rowwise import KernelLoss
from gamboost.jit.compile import address, call, fixed, inlined, inner, kernel, view
from gamboost.jit.rows import NEEDS_PYTHON

BY_GAIN = -1  # in place of a step's parameter
_MOST_WORK = 10**8  # entries that a call may read, so that Python shows progress and hears Ctrl-C
_MOST_NUMBERS = 2**17  # in the steps of one call


class Predictor(NamedTuple):
    """One predictor's search and steps."""

    kernels: Kernels
    pack: Pack
    history: History
    bounds: GainBounds
    to_working: Array  # what the gradient is multiplied by. Empty for 1.
    nu: float
    may_leap: bool

    @classmethod
    def of(
        cls, search: PrunedSearch, to_working: Array | None, nu: float, may_leap: bool
    ) -> "Predictor":
        factors = np.zeros(0) if to_working is None else to_working
        state = search.kernels, search.pack, search.history, search.bounds
        return cls(*state, factors, float(nu), may_leap)


class LossArrays(NamedTuple):
    """A compiled loss, as the kernels below call and move it. Predictors follow each other."""

    loss: int  # an address, as are the next two if learners fit the last class too, and else 0
    complete: int
    subtract: int
    columns: Array
    weights: Array
    constants: Array
    f: Array
    trial: Array
    u: Array
    fitted: Array  # of one predictor's learner, with the pack's spare place

    @classmethod
    def of(cls, loss: KernelLoss, constants: Array, f: Array, all_classes: bool) -> "LossArrays":
        w = loss.w
        where = address(loss.kernel, loss.columns, w, w, w, w)
        before, after = (address(x, w, w) if all_classes else 0 for x in (complete, subtract))
        u = np.concatenate([loss.ngradient(k) for k in range(len(loss.f))])
        fitted = np.empty(len(loss.f[0]) + all_classes * len(w) + 1)
        return cls(where, before, after, loss.columns, w, constants, f, f.copy(), u, fitted)


class CompiledSteps:
    """The plain loop's steps, for as long as the learners' weights stay as they are."""

    def __init__(self, predictors: Sequence[Predictor], loss: KernelLoss, all_classes: bool):
        self._predictors, self._loss = tuple(predictors), loss
        constants = loss.constants(renews=True)
        self._rows = LossArrays.of(loss, constants, np.concatenate(loss.f), all_classes)
        self._widest = max(np.diff(x.pack.layout[:, SCORE]).max() for x in predictors)
        packs = (x.pack for x in predictors)
        work = sum(max(x.layout[-1, ENTRY], x.dense * x.values.size) for x in packs)
        work += 20 * len(self._rows.u)
        self._longest = max(min(_MOST_WORK // work, _MOST_NUMBERS // self._widest), 1)

    @property
    def f(self) -> tuple[Array, ...]:
        """The predictors after the last step."""
        return tuple(self._rows.f.reshape(len(self._predictors), -1))

    def batches(self, parameters: Array, size: int) -> Iterator[StepBatch]:
        """A step for each of the `parameters`, up to any that needs Python.

        The first batch has at most this `size`, and later ones grow.
        """
        family, risk = self._loss.family, self._loss.risk
        # Under squared error only rounding can raise the risk, once the fit is perfect.
        halves = family.shortens and not is_squared_error(family)
        while count := min(len(parameters), size, self._longest):
            batch = StepBatch.empty(count, self._widest, len(self._loss.nuisance))
            batch.parameters[:] = parameters[:count]
            arguments = self._predictors, self._rows, halves, risk, batch
            if taken := fixed(take_steps, *arguments, kind=len(self._predictors))(*arguments):
                yield batch.first(taken)
            if taken < count:
                return
            parameters, risk, size = parameters[count:], float(batch.risks[-1]), 2 * size


class HeldOutRisk:
    """Repeats a compiled driver's steps on other rows, and moves their `f` in place."""

    def __init__(self, loss: KernelLoss, f: Array, all_classes: bool, keeps_nuisance: bool) -> None:
        self._rows = LossArrays.of(loss, loss.constants(), f, all_classes)
        self._keeps_nuisance, self._total_weight = keeps_nuisance, loss.total_weight

    def risks(self, batch: StepBatch, packs: tuple[Pack, ...]) -> Array:
        """The risk per unit of weight, after each of these steps."""
        risks, rows = np.empty(len(batch.chosen)), self._rows
        if self._keeps_nuisance:
            batch = batch._replace(nuisances=np.empty((len(risks), 0)))
        arguments = address(write_fit, packs[0], 0, rows.u, rows.u), packs, rows, batch, risks
        fixed(repeat_steps, *arguments, kind=len(packs))(*arguments)
        return risks / self._total_weight


@inlined
def _search(own: Predictor, rows: LossArrays, u: Array, least: float) -> float:
    """The result of a sweep among the terms whose root is at `least` so high."""
    if rows.complete or own.to_working.size:
        working = view(rows.fitted, 0, (rows.fitted.size - 1,))
        for i in range(u.size):
            working[i] = u[i]
        if rows.complete:
            call(rows.complete, (u, view(working, u.size, (rows.weights.size,))))
        for i in range(own.to_working.size):
            working[i] *= own.to_working[i]
        u = working
    call(own.kernels.advance, (own.history, own.bounds, u))
    own.history.status[BEST] = least
    return call(own.kernels.sweep, (own.kernels.read_scores, own.pack, own.history, own.bounds))


@inlined
def _write_direction(write_fit: int, pack: Pack, j: int, zeta: Array, rows: LossArrays) -> None:
    """It stands at the start of the rows' `fitted`."""
    call(write_fit, (pack, j, zeta, rows.fitted))
    if rows.subtract:
        size, last = rows.f.size, rows.weights.shape
        call(rows.subtract, (view(rows.fitted, 0, (size,)), view(rows.fitted, size, last)))


@inlined
def _risk_after(step: tuple[LossArrays, int, Array, Array, Array], length: float) -> float:
    """Writes f into `trial`, with predictor k moved, and its gradient into the rows' u."""
    rows, k, direction, f, trial = step
    old, new = (
        view(f, k * direction.size, direction.shape),
        view(trial, k * direction.size, direction.shape),
    )
    for i in range(direction.size):
        new[i] = old[i] + length * direction[i]
    return call(rows.loss, (rows.columns, rows.weights, trial, rows.constants, rows.u))


@inner
def _copy(source: Array, target: Array, start: int, size: int) -> None:
    for i in range(np.uint64(start), np.uint64(start + size)):
        target[i] = source[i]


@kernel
def take_steps(
    predictors: tuple[Predictor, ...], rows: LossArrays, halves: bool, risk: float, batch: StepBatch
) -> int:
    """Fills the batch, up to a step that needs Python. Returns the number of steps."""
    f, trial, size = rows.f, rows.trial, rows.f.size // len(predictors)
    direction = view(rows.fitted, 0, (size,))
    taken = end = last = 0
    while taken < batch.chosen.size:
        k, j, best = last, -1, 0.0
        for turn in range(len(predictors)):  # the last to move is the likeliest to win again
            other = (last + turn) % len(predictors)
            if batch.parameters[taken] in (BY_GAIN, other):
                found = _search(predictors[other], rows, view(rows.u, other * size, (size,)), best)
                root = predictors[other].history.status[BEST]
                if not found >= 0:
                    j = -1
                    break
                if found < np.inf and (j < 0 or root > best or other < k):
                    k, j, best = other, int(found), root
        if j < 0:
            break
        own = predictors[k]
        first = own.pack.layout[j, SCORE]
        zeta, far = view(own.bounds.zeta, first, (own.pack.layout[j + 1, SCORE] - first,)), 0
        _write_direction(own.kernels.write_fit, own.pack, j, zeta, rows)
        for i in range(size * own.may_leap):
            far += own.nu * abs(direction[i]) > LEAP
        if far:
            break
        _copy(f, trial, last * size, size * (k != last))
        length, risk = step_length(
            _risk_after, (rows, k, direction, f, trial), own.nu, risk, halves
        )
        if risk == NEEDS_PYTHON:
            break
        f, trial, last = trial, f, k
        move_cone(own.bounds, j, zeta, length)
        batch.parameters[taken], batch.chosen[taken] = k, j
        batch.lengths[taken], batch.risks[taken] = length, risk
        for i in range(zeta.size):
            batch.moves[end + i] = length * zeta[i]
        for i in range(batch.nuisances.shape[1]):
            batch.nuisances[taken, i] = rows.constants[1 + i]
        taken, end = taken + 1, end + zeta.size
    _copy(f, trial, 0, f.size)  # whichever of the two is the rows' own
    return taken


@kernel
def repeat_steps(
    write_fit: int, packs: tuple[Pack, ...], rows: LossArrays, batch: StepBatch, risks: Array
) -> None:
    size, end = rows.f.size // len(packs), 0
    for m in range(risks.size):
        k, j = batch.parameters[m], batch.chosen[m]
        zeta = view(batch.moves, end, (packs[k].layout[j + 1, SCORE] - packs[k].layout[j, SCORE],))
        _write_direction(write_fit, packs[k], j, zeta, rows)
        f = view(rows.f, k * size, (size,))
        for i in range(size):
            f[i] += rows.fitted[i]
        for i in range(batch.nuisances.shape[1]):
            rows.constants[1 + i] = batch.nuisances[m, i]
        risks[m] = call(rows.loss, (rows.columns, rows.weights, rows.f, rows.constants, rows.u))
        end += zeta.size
