"""The kernels of the exact search for the best linear term, which skip those that cannot win.

The root of a term's gain is a seminorm of the gradient u. So if u = αv + r for an earlier gradient
v, it is at most α times its value for v, plus the weighted length of r. The last few gradients
are kept, and each term remembers its last root and the gradient that it belongs to.
"""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.pack import SCORE, Pack
from gamboost.jit.compile import call, dot, inlined, inner, kernel, view
from gamboost.jit.simd import aligned, prefetch
from gamboost.learners.learner import TIE
from gamboost.linalg.cone import SHIFT

SAFE = 1 - 1e-8  # leaves room for ties and rounding when a bound is compared
DEFERRED = -1  # in place of a solver's address, if a `LeastSquares` must finish the term
NOW, LAST, BEST, TOTAL, QUEUED, STEEPEST = range(6)  # the places of `History.status`


class History(NamedTuple):
    """The last few gradients, in a ring. Arrays with a row per gradient go by its position."""

    gradients: Array
    alphas: Array  # the α that leads from each to the newest
    rests: Array  # and a bound on the length of r
    exact: Array  # whether those are the best there are
    scalable: bool  # whether α may differ from 1
    weights: Array
    weighted: Array  # the newest, times the weights, and then zeros
    # NOW is the newest gradient's position, and TOTAL its weighted sum. BEST and LAST are the best
    # roots for it and for the one before. QUEUED counts the queue, and STEEPEST is the top slope.
    status: Array
    thresholds: Array  # scratch space: for each gradient, the least root that might still win

    @classmethod
    def empty(cls, weights: Array, slopes: Array, scalable: bool) -> "History":
        # A distance costs about as much as a term, so many terms repay a longer history.
        size = len(weights)
        depth = 8 * max(1, min(len(slopes) // 128, 2**15 // size, 8))
        gradients = aligned(depth * (size + -size % 8), np.zeros).reshape(depth, -1)
        ring = gradients, np.ones(depth), np.ones(depth), np.zeros(depth, bool)
        weights, weighted = np.require(weights, float, ["C", "W"]), np.zeros(size + 8)
        status = np.array([0, 0, 0, 0, 0, slopes.max()])
        return cls(*ring, scalable, weights, weighted, status, np.empty(depth))


class GainBounds(NamedTuple):
    """What is known of the terms' gains. Up to `solvers` by term, and the next three by score."""

    roots: Array  # of the gain, when it was last found; −∞ bars a term
    found_for: Array  # that gradient's position
    slopes: Array  # how fast a root can grow with the distance between gradients
    scales: Array  # the root of the balance
    cone_rates: Array  # 1/ν under a cumulative constraint, and otherwise 0
    queue: Array  # the terms that could still win last time
    solvers: Array  # the address of what turns scores into ζ, or 0; and the start of its work
    scores: Array
    zeta: Array
    shrinkage: Array
    work: Array


class Kernels(NamedTuple):
    """The addresses of the kernels that a step calls."""

    advance: int
    sweep: int
    read_scores: int
    write_fit: int


@kernel
def choose(
    kernels: Kernels, pack: Pack, history: History, bounds: GainBounds,
    u: Array, fitted: Array, is_new: bool,
) -> float:  # fmt: skip
    """Starts or resumes a gradient's sweep. Returns its result, and writes the winner's fit."""
    if is_new:
        call(kernels.advance, (history, bounds, u))
    found = call(kernels.sweep, (kernels.read_scores, pack, history, bounds))
    if 0 <= found < np.inf and bounds.solvers[int(found), 0] != DEFERRED:
        first, end = pack.layout[int(found), SCORE], pack.layout[int(found) + 1, SCORE]
        call(
            kernels.write_fit, (pack, int(found), view(bounds.zeta, first, (end - first,)), fitted)
        )
    return found


@inlined
def move_cone(bounds: GainBounds, j: int, zeta: Array, length: float) -> None:
    """Under a cumulative constraint, a step moves the term's cone. See `Cumulative`."""
    rate = length * bounds.cone_rates[j]
    if rate:
        for k in range(zeta.size):
            bounds.work[bounds.solvers[j, 1] + SHIFT + k] += rate * zeta[k]
        bounds.roots[j] = np.inf  # which bounds nothing any more


@inner
def relate(then: Array, now: Array, weights: Array, scalable: bool) -> tuple[float, float]:
    """Returns the α > 0 that makes r = now − α · then short, and a bound on the length of r."""
    tt = td = dd = 0.0
    for i in range(weights.size):
        t, d = then[i], now[i] - then[i]
        tt, td, dd = tt + weights[i] * t * t, td + weights[i] * t * d, dd + weights[i] * d * d
    change = td / tt if scalable and abs(td) < tt / 2 else 0.0
    return 1 + change, np.sqrt((1 + 1e-12) * dd - change * td)


@inner
def advance(history: History, bounds: GainBounds, u: Array) -> float:
    """Puts a gradient at the next position. Returns its weighted sum."""
    gradients, alphas, rests, exact, scalable, weights, weighted, status, _ = history
    roots, found_for, slopes = bounds.roots, bounds.found_for, bounds.slopes
    last = int(status[NOW])
    now = (last + 1) % exact.size
    depth, batch = exact.size, exact.size // 8  # gradients are given up a batch at a time
    for term in range(roots.size if now % batch == 0 else 0):
        then = found_for[term]
        if np.uint64(then - now) < np.uint64(batch):
            roots[term] = alphas[then] * roots[term] + slopes[term] * rests[then]
            found_for[term] = last
    alpha, rest = 1.0, 0.0
    for age in range(1, depth):
        then = (now + depth - age) % depth
        is_leaving = age >= depth - batch and (now + 1) % batch == 0
        exact[then] = age == 1 or is_leaving or roots.size > 16 * depth  # many will ask for all
        if exact[then]:
            alphas[then], rests[then] = relate(gradients[then], u, weights, scalable)
        else:
            alphas[then], rests[then] = alpha * alphas[then], alpha * rests[then] + rest
        if age == 1:
            alpha, rest = alphas[then], rests[then]
    exact[now] = True
    alphas[now], rests[now] = 1.0, 0.0
    newest, total = gradients[now], 0.0
    for i in range(weights.size):
        newest[i], weighted[i] = u[i], weights[i] * u[i]
        total += weights[i] * u[i]
    status[NOW], status[LAST], status[BEST], status[TOTAL] = now, status[BEST], 0.0, total
    return total


@inner
def sweep(read_scores: int, pack: Pack, history: History, bounds: GainBounds) -> float:
    """Evaluates the terms that might beat the best root so far. Returns the winner, or NaN.

    At a deferred term j that might, it stops and returns −1 − j. If none reaches a best root that
    was given to it, it returns ∞.
    """
    gradients, alphas, rests, exact, scalable, weights, weighted, status, thresholds = history
    roots, found_for, slopes, scales, _, queue, solvers, scores, zeta, shrinkage, work = bounds
    now, best = int(status[NOW]), status[BEST]
    newest, count, stride = gradients[now], int(status[QUEUED]), pack.values.size // roots.size
    for least in (
        0.9 * status[LAST],
        -np.inf,
    ):  # those near the last winner first, to raise the threshold
        if least < 0:
            for then in range(exact.size):
                threshold = (SAFE * best - status[STEEPEST] * rests[then]) / alphas[then]
                thresholds[then] = max(min(threshold, 0.9 * best), 0.0)
            count = 0
            for term in range(roots.size):  # without branches, which could not be foreseen
                queue[np.uint64(count)] = term
                count += roots[term] >= thresholds[found_for[term]]
            status[QUEUED] = count
        for place in range(count):
            # Back and forth, for the cache. Adding 0 makes the number a signed one.
            j = queue[count - 1 - place if now % 2 else place] + 0
            then = found_for[j]
            if roots[j] < least or then == now:
                continue
            if not exact[then] and alphas[then] * roots[j] + slopes[j] * rests[then] >= SAFE * best:
                alphas[then], rests[then] = relate(gradients[then], newest, weights, scalable)
                exact[then] = True
            if alphas[then] * roots[j] + slopes[j] * rests[then] < SAFE * best:
                continue
            found_for[j] = now
            gain = 0.0
            if pack.dense:  # too brief a job for the general way
                after = queue[max(count - 3 - place, 0) if now % 2 else min(place + 2, count - 1)]
                for i in range(0, min(stride, 256), 8):
                    prefetch(pack.values, after * stride + i)
                column = view(pack.values, j * stride, (stride,))
                zeta[j] = pack.to_scores[j] * dot(column, weighted)
                gain = zeta[j] * zeta[j]
            else:
                first = pack.layout[j, SCORE]
                shape = (pack.layout[j + 1, SCORE] - first,)
                z, fit = view(scores, first, shape), view(zeta, first, shape)
                s = view(shrinkage, first, shape)
                if solvers[j, 0] == DEFERRED:
                    status[BEST] = best
                    return -1.0 - j
                call(read_scores, (pack, j, weighted, status[TOTAL], z))
                if solvers[j, 0]:
                    own = view(work, solvers[j, 1], (work.size - solvers[j, 1],))
                    gain -= call(solvers[j, 0], (own, z, fit))
                for k in range(z.size):
                    fit[k] = fit[k] if solvers[j, 0] else z[k]
                    gain += fit[k] * (2 * z[k] - s[k] * fit[k])
            if not gain < np.inf:
                return np.nan
            roots[j] = scales[j] * np.sqrt(max(gain, 0.0))
            best = max(best, roots[j])
    status[BEST] = best
    for place in range(count):
        if roots[queue[place]] >= (1 - TIE / 2) * best and found_for[queue[place]] == now:
            return float(queue[place])
    return np.inf
