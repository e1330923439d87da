"""The exact search for the best linear term, which skips those that cannot win.

The root of a term's gain is a seminorm of the gradient u. So if u = αv + r for an earlier gradient
v, it is at most α times its value for v, plus the weighted length of r. The last few gradients
are kept, and each term remembers its last root and the gradient that it belongs to.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.engine.banded import Banded
from gamboost.engine.pack import SCORE, Pack, add_fit, read_scores
from gamboost.fit.designs import ColumnDesigns
from gamboost.learners.learner import TIE, BaseFit, LeastSquares, Position, require_finite
from gamboost.linalg.native import Array, DenseOrSparse, direct, dot, kernel
from gamboost.linalg.penalties import apply
from gamboost.linalg.storage import Grid

SAFE = 1 - 1e-8  # leaves room for ties and rounding when a bound is compared


class History(NamedTuple):
    """The last few gradients, in a ring. Arrays with a row per gradient go by its position."""

    gradients: Array
    alphas: Array  # the α that leads from each to the newest
    rests: Array  # and a bound on the length of r
    exact: Array  # whether those are the best there are
    scalable: bool  # whether α may differ from 1
    weights: Array
    weighted: Array  # the newest, times the weights


class Standings(NamedTuple):
    """Per term, except for the last two, which have an entry per score."""

    roots: Array  # of the gain, when it was last found; −∞ bars a term
    found_for: Array  # that gradient's position
    slopes: Array  # how fast a root can grow with the distance between gradients
    scales: Array  # the root of the balance
    deferred: Array  # whether a `LeastSquares` must finish the term: on a grid, or constrained
    scores: Array
    gain_weights: Array  # 2 − s


class Search:
    """A learner for many terms. `terms` says which, and `factors` holds each one's F."""

    def __init__(
        self,
        pack: Pack,
        terms: Sequence[int],
        weights: Array,
        factors: Sequence[Array] | Array,
        shrinkage: Array,
        balance: Array,  # 0 bars a term
        unusual: Mapping[int, LeastSquares],  # which form their own fits
    ) -> None:
        deferred = {j: learner for j, learner in unusual.items() if _needs_python(learner)}
        self._terms, self._factors = terms, factors
        self._unusual, self._deferred = unusual, deferred
        self._starts, self._now, self._last_best = pack.layout[:, SCORE].tolist(), 0, 0.0
        solvers = {j: learner.solver for j, learner in deferred.items() if learner.solver}
        count, size, scales = len(terms), len(weights), np.sqrt(balance)
        # A distance costs about as much as a term, so many terms repay a longer history.
        depth = int(np.clip(min(count // 16, 2**18 // size), 8, 64))
        scalable = all(solver.scalable for solver in solvers.values())
        ring = np.zeros((depth, size)), np.ones(depth), np.ones(depth), np.zeros(depth, bool)
        self._history = History(*ring, scalable, weights, np.empty(size))
        self._standings = standings = Standings(
            np.where(balance > 0, np.inf, -np.inf), np.zeros(count, np.uint32), scales.copy(),
            scales, np.zeros(count, bool), np.zeros(len(shrinkage)), 2 - shrinkage,
        )  # fmt: skip
        standings.deferred[list(deferred)] = True
        standings.slopes[list(solvers)] *= [solver.slope for solver in solvers.values()]
        self._state, vector = (pack, self._history, standings), np.zeros(0)
        self._advance = direct(advance, self._history, standings, 0, vector)
        self._sweep = direct(sweep, *self._state, 0, 0.0, 0.0, 0.0)
        self._add_fit = direct(add_fit, pack, 0, vector, vector)

    @classmethod
    def of_terms(cls, each: Sequence[LeastSquares], entries: Pack) -> "Search":
        pack = entries.scored_by([x.to_scores for x in each])
        terms, factors = [x.term for x in each], [x.smoother.factor for x in each]
        shrinkage = np.concatenate([x.smoother.shrinkage for x in each])
        balance = np.array([x.balance for x in each])
        unusual = {j: x for j, x in enumerate(each) if _needs_python(x) or isinstance(x, Banded)}
        return cls(pack, terms, each[0].weights, factors, shrinkage, balance, unusual)

    @classmethod
    def of_columns(
        cls, designs: ColumnDesigns, terms: range, weights: Array, balance: Array
    ) -> tuple["Search", Array]:
        """For glmboost, without a learner per column. Also returns each column's λ and df."""
        span = slice(terms.start, terms.stop)
        columns, means = designs.matrix(span), designs.means[span]
        squares = _centred_squares(columns, means, weights) * (balance[span] > 0)
        dfs = (squares > 0).astype(float)
        factors = dfs / np.sqrt(np.where(dfs, squares, 1))
        pack = Pack.of_columns(columns, factors, means)
        search = cls(pack, terms, weights, factors[:, None], dfs, balance[span], {})
        return search, np.column_stack([0 * dfs, dfs])

    def best_fit(self, u: Array) -> BaseFit:
        state, sweep = self._state, self._sweep
        self._now = now = (self._now + 1) % len(self._history.exact)
        require_finite(total := self._advance(self._history, self._standings, now, u))
        j, best, done = sweep(*state, now, total, self._last_best, 0.0)
        while not done:
            j, best, done = sweep(*state, now, total, self._last_best, max(best, self._finish(j)))
        self._winner, self._last_best, zeta = j, best, self._scores(j)
        if j in self._unusual:
            return self._unusual[j].fit(zeta, best**2)
        self._add_fit(state[0], j, zeta, fitted := np.zeros(len(u)))
        return BaseFit(self._terms[j], apply(self._factors[j], zeta), fitted, best**2)

    def taken(self, fit: BaseFit, length: float, there: Position) -> None:
        if (learner := self._deferred.get(self._winner)) and learner.solver:
            learner.taken(fit, length, there)
            if not learner.solver.scalable:  # its cone has moved, so its last root bounds nothing
                self._standings.roots[self._winner] = np.inf

    def _scores(self, j: int) -> Array:
        return self._standings.scores[self._starts[j] : self._starts[j + 1]]

    def _finish(self, j: int) -> float:
        """Find a deferred term's root. Its ζ replaces its scores."""
        learner, scores = self._deferred[j], self._scores(j)
        packed = not isinstance(learner.design.storage, Grid)
        z = scores if packed else learner.scores(self._history.weighted)
        scores[:], gain = learner.solved(z)
        self._standings.roots[j] = gain**0.5
        return float(gain**0.5)


def _needs_python(learner: LeastSquares) -> bool:
    on_grid = isinstance(learner.design.storage, Grid)
    return bool(learner.solver) or on_grid or type(learner) not in (LeastSquares, Banded)


def _centred_squares(columns: DenseOrSparse, means: Array, weights: Array) -> Array:
    """Stored entries and zeros are summed apart, which avoids cancellation."""
    if isinstance(columns, np.ndarray):
        return np.einsum("ij,ij,j->i", columns, columns, weights)
    owners = np.repeat(np.arange(len(means)), np.diff(columns.indptr))
    own_weights = weights[columns.indices]
    stored = np.bincount(owners, own_weights * (columns.data - means[owners]) ** 2, len(means))
    zeros = weights.sum() - np.bincount(owners, own_weights, len(means))
    return stored + np.where(zeros > 1e-12 * weights.sum(), zeros, 0) * means**2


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
def advance(history: History, standings: Standings, now: int, u: Array) -> float:
    """Put a gradient at the position `now`, and return its weighted sum."""
    gradients, alphas, rests, exact, scalable, weights, weighted = history
    roots, found_for, slopes = standings[:3]
    last = (now + exact.size - 1) % exact.size
    for term in range(roots.size):
        if found_for[term] == now:  # that gradient is about to be lost
            if not exact[now]:
                alphas[now], rests[now] = relate(gradients[now], gradients[last], weights, scalable)
                exact[now] = True
            roots[term] = alphas[now] * roots[term] + slopes[term] * rests[now]
            found_for[term] = last
    alpha, rest = relate(gradients[last], u, weights, scalable)
    for then in range(exact.size):
        alphas[then], rests[then] = alpha * alphas[then], alpha * rests[then] + rest
        exact[then] = then in (now, last)
    alphas[now], rests[now] = 1.0, 0.0
    total = 0.0
    for i in range(u.size):
        gradients[now, i], weighted[i] = u[i], weights[i] * u[i]
        total += weights[i] * u[i]
    return total


@kernel
def sweep(
    pack: Pack, history: History, table: Standings, now: int, total: float, last: float, best: float
) -> tuple[int, float, bool]:
    """Evaluate the terms that might beat the root `best`. Returns the winner, its root and True.

    At a deferred term that might, it stops and returns that term, the best root so far and False.
    """
    gradients, alphas, rests, exact, scalable, weights, weighted = history
    roots, found_for, slopes, scales, deferred, scores, gain_weights = table
    newest = gradients[now]
    for least in (0.9 * last, -np.inf):  # those near the last winner go first, to raise the bar
        for term in range(roots.size):
            if roots[term] < least:
                continue
            then = found_for[term]
            if alphas[then] * roots[term] + slopes[term] * rests[then] < SAFE * best or then == now:
                continue
            if not exact[then]:
                alphas[then], rests[then] = relate(gradients[then], newest, weights, scalable)
                exact[then] = True
                if alphas[then] * roots[term] + slopes[term] * rests[then] < SAFE * best:
                    continue
            found_for[term], gain = now, 0.0
            if pack.dense:  # too brief a job for the general way
                column = pack.values[term * weights.size :]
                scores[term] = pack.to_scores[term] * dot(weighted, column)
                gain = scores[term] ** 2
            else:
                read_scores(pack, term, weighted, total, scores)
                if deferred[term]:
                    return term, best, False
                for k in range(pack.layout[term, SCORE], pack.layout[term + 1, SCORE]):
                    gain += gain_weights[k] * scores[k] ** 2
            roots[term] = scales[term] * np.sqrt(gain)
            best = max(best, roots[term])
    for term in range(roots.size):
        if roots[term] >= (1 - TIE / 2) * best and found_for[term] == now:
            return term, best, True
    raise ArithmeticError("No term has a finite gain.")
