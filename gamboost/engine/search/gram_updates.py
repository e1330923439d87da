"""The exact search for few terms on many rows, which follows the scores by cross-products.

A step changes f by Δf, and the negative gradient by −cDΔf + r, where D is the loss's curvature at
some earlier f. What the first part does to every score is known from the cross-products of the
designs. The rest r only adds to each term's *drift*, a bound on the error of its scores, and a term
goes back to the rows when that might let it win.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.engine.search.candidates import Smoothers
from gamboost.engine.search.sweep import SAFE
from gamboost.jit.compile import dot, fixed, kernel
from gamboost.learners.learner import TIE, BaseFit, LeastSquares, Position, require_finite
from gamboost.linalg.penalties import apply, full
from gamboost.linalg.storage import Grid, SparseRows, Storage, cross
from gamboost.linalg.threads import run_in_threads

_MOST_SCORES = 4096  # whose cross-products are held, 134 MB
_FEW_ENTRIES = 2**17  # up to which one dense product is quicker than many sparse ones
_RENEWALS = (200, 1000)  # steps after which f has settled enough to repay a new D
_ROWS_FOR_THREADS = 50_000
_TOO_MANY_TO_PACK = 500_000  # rows, whose sorted copy would cost more memory than it is worth
_LONG = 10**7  # rows × steps
MANY_ROWS = 20_000  # from which the rows cost more than the bookkeeping


class TrackedScores(NamedTuple):
    """Term j owns the scores from `starts[j]` to `starts[j + 1]`."""

    starts: Array
    scores: Array
    gain_weights: Array  # per score: the term's balance times 2 − s
    constrained: Array  # per term, as are the next two
    roots: Array  # of the gains
    crossed: Array  # whether the term's rows of `products` are filled
    products: Array  # Z'DWZ, for the Z that gives the scores Z'Wu
    zeta: Array  # the constrained terms' fits, in the places of their scores


class GramUpdates:
    """A learner for these terms."""

    @staticmethod
    def pays(terms: Sequence[tuple[Storage, int]], rows: int, steps: int, squared: bool) -> bool:
        """Is this search the quicker one, for terms of these storages and widths?

        The cross-products cost about one step on the rows for each entry of a row.
        """
        if not terms or (rows < MANY_ROWS and not (squared and rows * steps >= _LONG)):
            return False
        storages, sizes = zip(*terms, strict=True)
        if sum(sizes) > _MOST_SCORES or any(isinstance(storage, Grid) for storage in storages):
            return False
        entries = sum(s.values.shape[1] if isinstance(s, SparseRows) else 4 for s in storages)
        if max(sizes) * sum(sizes) > max(entries * rows, _FEW_ENTRIES):
            return False  # a step of so wide a term costs more here than on the rows
        return entries * (1 if squared else 3) <= steps or rows >= _TOO_MANY_TO_PACK

    def __init__(self, candidates: Smoothers) -> None:
        self.candidates, self.weights = candidates, candidates.weights
        self.each = each = [x for x in candidates.each if isinstance(x, LeastSquares)]  # as all are
        self._storages = [s for x in each if not isinstance(s := x.design.storage, Grid)]
        starts = np.cumsum([0, *candidates.sizes])
        count, size = len(each), starts[-1]
        self.spans = list(map(slice, starts, starts[1:]))
        self.constrained = [j for j, x in enumerate(each) if x.solver]
        gain_weights = np.concatenate([x.balance * (2 - x.smoother.shrinkage) for x in each])
        self.state = TrackedScores(
            starts, np.zeros(size), gain_weights, np.isin(range(count), self.constrained),
            np.zeros(count), np.zeros(count, bool), np.empty((size, size)), np.zeros(size),
        )  # fmt: skip
        self._slopes = np.array(
            [x.balance**0.5 * (x.solver.slope if x.solver else 1) for x in each]
        )
        self._drift = np.full(count, np.inf)
        self._steps = self._winner = 0
        self._unweighted = bool((self.weights == 1).all())
        # Where one array of ones serves twice, `regress` has less to read.
        self._curvature = self.weights if self._unweighted else np.ones(len(self.weights))
        self._curved_weights = self.weights
        self._last: tuple[Array, Array, Array] | None = None  # u, the winner's ζ, its fitted values
        if len(self.weights) * size <= _FEW_ENTRIES:
            pairs = zip(self._storages, each, strict=True)
            z = np.hstack([storage.rows().dot(full(x.to_scores).T) for storage, x in pairs])
            z *= np.sqrt(self.weights)[:, None]
            self.state.products[:], self.state.crossed[:] = z.T @ z, True

    def best_fit(self, u: Array) -> BaseFit:
        if self._last:
            self._update_scores(u, *self._last)
        j, zeta, gain = self._best_term(u)
        fit = self.each[j].fit(zeta, gain)
        self._winner, self._last = j, (u, zeta, fit.fitted)
        return fit

    def _update_scores(self, u: Array, then: Array, zeta: Array, fitted: Array) -> None:
        """For the change of the gradient since `then`, when the last step was chosen."""
        xx, xy, yy = regress(self._curvature, fitted, then, u, self.weights)
        slope = xy / xx if xx > 0 else 0.0
        require_finite(rest := math.sqrt(max(yy - slope * xy, 0.0) + 1e-12 * yy))
        self.cross(self._winner)
        fixed(shift, self.state, 0, zeta)(self.state, self._winner, slope * zeta)
        self._drift += rest

    def _best_term(self, u: Array) -> tuple[int, Array, float]:
        """Returns its position, its ζ and its gain. Terms that might win go back to the rows."""
        self.leader()
        weighted = u if self._unweighted else self.weights * u
        bounds = (self.state.roots + self._drift * self._slopes).tolist()
        best, solved = 0.0, {}
        for j in sorted(range(len(bounds)), key=bounds.__getitem__, reverse=True):
            if bounds[j] < SAFE * best:
                break
            self.state.scores[self.spans[j]] = z = self.each[j].scores(weighted)
            self._drift[j] = 0
            solved[j] = self.each[j].solved(z)
            require_finite(solved[j][1])
            best = max(best, solved[j][1] ** 0.5)
        winner = min(j for j, (_, gain) in solved.items() if gain >= (1 - TIE) * best**2)
        return winner, *solved[winner]

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        if solver := self.each[self._winner].solver:
            solver.taken(length)
        self._steps += 1
        if self._steps in _RENEWALS and (d := there.curvature()) is not None:
            self._curvature, self._curved_weights = d, d * self.weights
            self.state.crossed[:] = False

    def leader(self) -> int:
        """Returns the best term's position, by the scores as they stand."""
        for j in self.constrained:
            span = self.spans[j]
            self.state.zeta[span], gain = self.each[j].solved(self.state.scores[span])
            self.state.roots[j] = gain**0.5
        return fixed(leader, self.state)(self.state)

    def cross(self, j: int) -> None:
        """Fills a term's rows of the products."""
        products, crossed, own = self.state.products, self.state.crossed, self.spans[j]
        if crossed[j]:
            return
        for k in np.flatnonzero(crossed):
            products[own, self.spans[k]] = products[self.spans[k], own].T

        def fill(k: int) -> None:
            stored = cross(self._storages[k], self._storages[j], self._curved_weights)
            half = apply(self.each[k].to_scores, stored)
            products[own, self.spans[k]] = apply(self.each[j].to_scores, half.T)

        run_in_threads(
            fill, np.flatnonzero(~crossed).tolist(), len(self.weights) >= _ROWS_FOR_THREADS
        )
        crossed[j] = True


@kernel
def leader(state: TrackedScores) -> int:
    """Renews the roots of the terms without constraints. Returns the best of all terms."""
    starts, scores, gain_weights, constrained, roots = state[:5]
    best = 0.0
    for term in range(roots.size):
        if not constrained[term]:
            own, weights = scores[starts[term] : starts[term + 1]], gain_weights[starts[term] :]
            gain = 0.0
            for k in range(own.size):
                gain += weights[k] * own[k] ** 2
            roots[term] = np.sqrt(gain)
        best = max(best, roots[term])
    for term in range(roots.size):
        if roots[term] >= (1 - TIE / 2) * best:
            return term
    raise ArithmeticError("No term has a finite gain.")


@kernel
def shift(state: TrackedScores, term: int, step: Array) -> float:
    """Lowers the gradient by D times a term's step. Returns step'(own scores before + after)."""
    scores, start = state.scores, state.starts[term]
    before = dot(step, scores[start:])
    for k in range(step.size):
        row, length = state.products[start + k], step[k]
        for i in range(scores.size):
            scores[i] -= length * row[i]
    return before + dot(step, scores[start:])


@kernel
def regress(
    d: Array, fitted: Array, then: Array, now: Array, w: Array
) -> tuple[float, float, float]:
    """The weighted sums of squares and products of x = d · fitted and y = then − now."""
    xx = xy = yy = 0.0
    for i in range(w.size):
        x, y = d[i] * fitted[i], then[i] - now[i]
        xx, xy, yy = xx + w[i] * x * x, xy + w[i] * x * y, yy + w[i] * y * y
    return xx, xy, yy
