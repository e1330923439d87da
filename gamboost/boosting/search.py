"""The exact search for the best term, which skips those that cannot win.

The root of a term's gain is a seminorm of the gradient u. So if u = αv + r for an earlier gradient
v, it is at most α times its value for v, plus the weighted length of r. The last few gradients
are kept in a ring of *slots*, and each term remembers its last root and the slot of its gradient.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gamboost.boosting.candidates import Candidates
from gamboost.linalg.native import Array, dot, kernel
from gamboost.linalg.pack import SCORE, add_fit, read_scores
from gamboost.linalg.penalties import apply

TIE = 1e-10  # gains this close are tied, and the first term wins
SAFE = 1 - 1e-8  # leaves room for ties and rounding when a bound is compared


class Search:
    def __init__(self, candidates: Candidates, balance: Array | None) -> None:
        count, weights, pack = len(candidates), candidates.weights, candidates.pack()
        self._candidates, self._starts = candidates, candidates.starts.tolist()
        self._scales = np.ones(count) if balance is None else np.sqrt(balance)
        self._roots = np.where(candidates.eligible, np.inf, -np.inf)
        self._vector, self._scores = np.empty(len(weights)), np.zeros(self._starts[-1])
        self._now, self._last_best = 0, 0.0
        # A distance costs about as much as a term, so many terms repay a longer memory.
        self._depth = depth = int(np.clip(min(count // 16, 2**18 // len(weights)), 8, 256))
        scalable = all(solver.scalable for solver in candidates.solvers.values())
        ring = np.zeros((depth, len(weights))), np.ones((depth, 2)), np.zeros(depth, bool), scalable
        bounds = self._roots, self._scales * candidates.slopes(), np.zeros(count, np.uint32)
        special, sums = np.zeros(count, bool), np.empty(pack.widest)
        special[[*candidates.solvers, *candidates.grids]] = True
        memory: tuple[Any, ...] = *ring, *bounds, weights, self._vector
        gains = self._scores, 2 - candidates.shrinkage, self._scales, special
        everything: tuple[Any, ...] = *pack.arrays, sums, *memory, *gains
        self._advance: Callable[..., float] = partial(advance, *memory)
        self._sweep: Callable[..., tuple[int, float, bool]] = partial(sweep, *everything)
        self._add_fit = partial(add_fit, *pack.arrays, sums)

    def best(self, gradient: Array) -> tuple[int, Array]:
        """The term with the largest gain, and its fit."""
        self._now = now = (self._now + 1) % self._depth
        total = self._advance(now, gradient)
        require_finite(total)
        term, best, done = self._sweep(now, total, self._last_best, 0.0)
        while not done:
            best = max(best, self._finish(term))
            term, best, done = self._sweep(now, total, self._last_best, best)
        self._last_best = best
        return term, self._scores[self._starts[term] : self._starts[term + 1]]

    def _finish(self, term: int) -> float:
        """Evaluate a term on a grid or under a constraint. Its fit replaces its scores."""
        candidates = self._candidates
        fit = scores = self._scores[self._starts[term] : self._starts[term + 1]]
        if term in candidates.grids:
            grid, reader = candidates.grids[term]
            scores[:] = apply(reader, grid.crossprod(self._vector))
        if term in candidates.solvers:
            fit = candidates.solvers[term].solve(scores)
        root = self._roots[term] = self._scales[term] * candidates.gain(term, scores, fit) ** 0.5
        scores[:] = fit
        return float(root)

    def taken(self, term: int, step: Array, f: tuple[Array, Array], u: tuple[Array, Array]) -> None:
        """Hear of a step, with f and the negative gradient before and after it."""
        solvers = self._candidates.solvers
        if term in solvers and solvers[term].record(step):
            self._roots[term] = np.inf

    def add(self, term: int, fit: Array, out: Array) -> None:
        if term in self._candidates.grids:
            grid, reader = self._candidates.grids[term]
            grid.add(apply(reader.T, fit), out)
        else:
            self._add_fit(term, fit, out)


def require_finite(summary: float) -> None:
    if not math.isfinite(summary):
        raise ValueError("The negative gradient is not finite. Check the family and offset.")


@kernel
def relate(then: Array, now: Array, weights: Array, scalable: bool) -> tuple[float, float]:
    """The α > 0 that makes r = now − α · then short, and a bound on the length of r."""
    tt = td = dd = 0.0
    for i in range(weights.size):
        t, d = then[i], now[i] - then[i]
        tt, td, dd = tt + weights[i] * t * t, td + weights[i] * t * d, dd + weights[i] * d * d
    change = td / tt if scalable and abs(td) < tt / 2 else 0.0
    return 1 + change, np.sqrt((1 + 1e-12) * dd - change * td)


@kernel
def advance(
    history: Array, links: Array, exact: Array, scalable: bool,
    roots: Array, slopes: Array, slots: Array,
    weights: Array, vector: Array, now: int, gradient: Array,
) -> float:  # fmt: skip
    """Put a gradient into slot `now`, and its weighted form into `vector`, whose sum is returned.

    `links` holds each slot's α and a bound on its r. For some they are `exact`: the best there are.
    """
    previous = (now + exact.size - 1) % exact.size
    for term in range(slots.size):
        if slots[term] == now:  # this slot is about to be lost
            if not exact[now]:
                links[now, 0], links[now, 1] = relate(
                    history[now], history[previous], weights, scalable
                )
                exact[now] = True
            roots[term] = links[now, 0] * roots[term] + slopes[term] * links[now, 1]
            slots[term] = previous
    alpha, rest = relate(history[previous], gradient, weights, scalable)
    for slot in range(exact.size):
        links[slot, 0], links[slot, 1] = alpha * links[slot, 0], alpha * links[slot, 1] + rest
        exact[slot] = slot in (now, previous)
    links[now, 0], links[now, 1] = 1.0, 0.0
    total = 0.0
    for i in range(gradient.size):
        history[now, i], vector[i] = gradient[i], weights[i] * gradient[i]
        total += weights[i] * gradient[i]
    return total


@kernel
def sweep(
    layout: Array, segments: Array, rows: Array, values: Array, readers: Array, means: Array,
    sums: Array,
    history: Array, links: Array, exact: Array, scalable: bool,
    roots: Array, slopes: Array, slots: Array,
    weights: Array, vector: Array,
    scores: Array, worth: Array, scales: Array, special: Array,
    now: int, total: float, last_best: float, best: float,
) -> tuple[int, float, bool]:  # fmt: skip
    """Evaluate the terms that might beat `best`. Returns the winner, its root and True.

    At a special term that might, it stops and returns that term, the best root so far and False.
    """
    for least in (0.9 * last_best, -np.inf):  # the likely winners go first, to raise the bar
        for term in range(slots.size):
            if roots[term] < least:
                continue
            slot = slots[term]
            bound = links[slot, 0] * roots[term] + slopes[term] * links[slot, 1]
            if bound < SAFE * best or slot == now:
                continue
            if not exact[slot]:
                links[slot, 0], links[slot, 1] = relate(
                    history[slot], history[now], weights, scalable
                )
                exact[slot] = True
                if links[slot, 0] * roots[term] + slopes[term] * links[slot, 1] < SAFE * best:
                    continue
            slots[term], gain = now, 0.0
            if values.size > rows.size:  # dense columns are too brief a job for the general way
                scores[term] = readers[term] * dot(vector, values[term * vector.size :])
                gain = scores[term] ** 2
            else:
                read_scores(
                    layout,
                    segments,
                    rows,
                    values,
                    readers,
                    means,
                    sums,
                    term,
                    vector,
                    total,
                    scores,
                )
                if special[term]:
                    return term, best, False
                for k in range(layout[term, SCORE], layout[term + 1, SCORE]):
                    gain += worth[k] * scores[k] ** 2
            roots[term] = scales[term] * np.sqrt(gain)
            best = max(best, roots[term])
    for term in range(slots.size):
        if roots[term] >= (1 - TIE / 2) * best and slots[term] == now:
            return term, best, True
    raise ArithmeticError("No term has a finite gain.")
