"""Tracked steps on many rows. A block of them takes the whole step while it is in the cache."""

from collections.abc import Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.drivers.compiled_steps import LossArrays, StepBatch
from gamboost.engine.losses import Compiled
from gamboost.engine.search.gram_updates import GramUpdates, regress
from gamboost.families.base import highest_after
from gamboost.jit.compile import add_multiple, call, fixed, kernel, view
from gamboost.learners.learner import LeastSquares
from gamboost.linalg.storage import Cubics, add_cubics

_BLOCK = 992  # rows


def blockwise_stretches(
    tracking: GramUpdates, loss: Compiled, nu: float, count: int
) -> Iterator[StepBatch]:
    """Of one step each. The loss must have no nuisance."""
    size, risk, constant = len(loss.w), loss.risk, loss.constants[0]
    blocks = np.split(loss.columns, range(_BLOCK, size, _BLOCK), axis=1)
    columns = np.concatenate([block.ravel() for block in blocks]).reshape(loss.columns.shape)
    rows = LossArrays.of(loss, np.append(0, loss.constants[1:]))._replace(columns=columns)
    trial, scratch = rows._replace(f=rows.f.copy(), u=rows.u.copy()), np.empty(_BLOCK)
    for _ in range(count):
        j, zeta, _gain = tracking.choice(rows.u)
        learner, length, highest = tracking.each[j], nu, highest_after(risk)
        coef, storage = learner.coefficients(zeta), learner.design.storage
        if isinstance(storage, Cubics) and type(learner) is LeastSquares:
            fit = storage.cells, storage.t, learner.design.stored(coef), scratch
        else:
            fit = np.zeros(0, np.uint8), scratch, scratch, learner.fit(zeta, 0).fitted
        while True:
            state = rows, trial, *fit, tracking.curvature, length
            risk, *sums = fixed(step, *state)(*state)
            if (risk := risk + constant) <= highest or not (loss.family.shortens and length):
                break
            length /= 2
        rows, trial, solver = trial, rows, learner.solver
        tracking.follow(*sums)
        tracking.taken(None, length, loss.placed((rows.f[:-1],), loss.nuisance))
        numbers = np.array([length]), np.array([risk]), length * zeta, np.empty((1, 0))
        yield StepBatch(np.array([j]), *numbers, not solver or solver.converged)


@kernel
def step(
    rows: LossArrays,
    trial: LossArrays,
    cells: Array,
    t: Array,
    coef: Array,
    fitted: Array,
    d: Array,
    length: float,
) -> tuple[float, float, float, float]:
    """Move `trial` along a spline, or without cells along `fitted`. Returns its risk, and the sums
    of `regress`. The response's columns must come block by block."""
    risk = xx = xy = yy = 0.0
    for start in range(0, d.size, _BLOCK):
        shape, count = (min(_BLOCK, d.size - start),), len(rows.columns)
        own = view(fitted, 0 if cells.size else start, shape)
        if cells.size:
            for i in range(own.size):
                own[i] = 0.0
            add_cubics(view(cells, start, shape), view(t, start, shape), coef, own)
        f, w, u = (
            view(trial.f, start, shape),
            view(rows.weights, start, shape),
            view(trial.u, start, shape),
        )
        add_multiple(view(rows.f, start, shape), length, own, f)
        y = view(rows.columns, count * start, (count, own.size))
        risk += call(rows.loss, (y, w, f, rows.constants, u))
        a, b, c = regress(view(d, start, shape), own, view(rows.u, start, shape), u, w)
        xx, xy, yy = xx + a, xy + b, yy + c
    return risk, xx, xy, yy
