"""The exact search for few terms on many rows, which follows the scores by cross-products.

A step changes f by Δf, and the negative gradient by −cDΔf + r, where D is the loss's curvature at
some earlier f. What the first part does to every score is known from the cross-products of the
designs. The rest r only widens each term's *slack*, and a term goes back to the rows when its
slack might let it win. For squared error r = 0, so that no term ever does.
"""

from collections.abc import Callable

import numpy as np

from gamboost.boosting.candidates import Smoothers
from gamboost.boosting.search import SAFE, TIE, require_finite
from gamboost.linalg.native import Array, kernel
from gamboost.linalg.penalties import apply, full
from gamboost.linalg.storage import Cubics, Rows, cross

_MOST_SCORES = 4096  # whose cross-products are held, 134 MB
_FEW_ENTRIES = 2**17  # up to which one dense product is quicker than many sparse ones
_RENEWALS = (150, 1000)  # steps after which f has settled enough to repay a new D
_MANY_ROWS = 20_000  # from which the rows cost more than the bookkeeping


class Tracking:
    @staticmethod
    def pays(smoothers: Smoothers, iterations: int, squared_error: bool) -> bool:
        """The cross-products cost about one iteration on the rows for each entry of a row."""
        if smoothers.grids or smoothers.starts[-1] > _MOST_SCORES:
            return False
        entries = sum(s.values.shape[1] if isinstance(s, Rows) else 4 for s in smoothers.storages)
        shifted = np.diff(smoothers.starts).max() * smoothers.starts[-1]
        if shifted > max(entries * len(smoothers.weights), _FEW_ENTRIES):
            return False  # a step of so wide a term costs more here than on the rows
        if squared_error:
            return entries <= iterations
        return 3 * entries <= iterations and len(smoothers.weights) >= _MANY_ROWS

    def __init__(
        self,
        smoothers: Smoothers,
        balance: Array | None,
        curvature: Callable[[Array], Array | None],
    ) -> None:
        self._curvature, self._steps = curvature, 0
        self._d, self._curved_weights = np.ones(len(smoothers.weights)), smoothers.weights
        count, self._smoothers = len(smoothers), smoothers
        self._storages = [s for s in smoothers.storages if isinstance(s, Rows | Cubics)]
        self._scores, self._roots = np.zeros(smoothers.starts[-1]), np.zeros(count)
        self._views = [self._scores[smoothers.span(term)] for term in range(count)]
        self._fits = self._views.copy()
        scales = np.ones(count) if balance is None else np.sqrt(balance)
        self._scales = np.where(smoothers.eligible, scales, -1.0)
        self._slopes = scales * smoothers.slopes()
        self._slack = np.where(smoothers.eligible, np.inf, 0)
        self._unweighted = bool((smoothers.weights == 1).all())
        self._blocks: dict[int, Array] = {}
        if len(smoothers.weights) * len(self._scores) <= _FEW_ENTRIES:
            self._blocks = self._dense_blocks()

    def best(self, gradient: Array) -> tuple[int, Array]:
        """The term with the largest gain, and its fit."""
        vector = gradient if self._unweighted else self._smoothers.weights * gradient
        self._update_roots()
        bounds = self._roots + np.where(self._slack > 0, self._slopes * self._slack, 0)
        best = 0.0
        for term in np.argsort(-bounds).tolist():
            if bounds[term] < SAFE * best:
                break
            self._read(term, vector)
            best = max(self._root(term), best)
        require_finite(best)
        # A skipped term's root is below its bound, and so cannot tie.
        term = int((self._roots >= (1 - TIE / 2) * best).argmax())
        return term, self._fits[term]

    def read_all(self, gradient: Array) -> None:
        vector = self._smoothers.weights * gradient
        for term in range(len(self._views)):
            self._read(term, vector)

    def leader(self) -> tuple[int, Array]:
        """As `best`, while all scores are exact."""
        term = self._update_roots()
        if self._smoothers.solvers:
            term = int((self._roots >= (1 - TIE / 2) * self._roots.max()).argmax())
        return term, self._fits[term]

    def add(self, term: int, fit: Array, out: Array) -> None:
        self._storages[term].add(apply(self._smoothers.readers[term].T, fit), out)

    def taken(self, term: int, step: Array, f: tuple[Array, Array], u: tuple[Array, Array]) -> None:
        """Hear of a step, with f and the negative gradient before and after it."""
        slope, rest = regress(self._d, *f, *u, self._smoothers.weights)
        self.shift(term, step, -slope)
        self._slack += rest * self._smoothers.eligible
        self._steps += 1
        if self._steps in _RENEWALS and (d := self._curvature(f[1])) is not None:
            self._d, self._curved_weights, self._blocks = d, d * self._smoothers.weights, {}

    def shift(self, term: int, step: Array, c: float = 1.0) -> float:
        """Returns by how much the step lowers the residual sum of squares."""
        smoothers = self._smoothers
        if term not in self._blocks:
            parts = [self._cross(term, other) for other in range(len(smoothers))]
            self._blocks[term] = np.ascontiguousarray(np.hstack(parts))
        if term in smoothers.solvers:
            smoothers.solvers[term].record(step)
        block, start = self._blocks[term], smoothers.starts[term]
        return shift(self._scores, block, start, step, c)

    def _read(self, term: int, vector: Array) -> None:
        sums = self._storages[term].crossprod(vector)
        self._views[term][:] = apply(self._smoothers.readers[term], sums)
        self._slack[term] = 0

    def _update_roots(self) -> int:
        smoothers = self._smoothers
        term = free_roots(
            self._scores, smoothers.shrinkage, smoothers.starts, self._scales, self._roots
        )
        for constrained in smoothers.solvers:
            self._root(constrained)
        return term

    def _root(self, term: int) -> float:
        smoothers, scores = self._smoothers, self._views[term]
        if term in smoothers.solvers:
            self._fits[term] = smoothers.solvers[term].solve(scores)
        if smoothers.eligible[term]:
            self._roots[term] = (
                self._scales[term] * smoothers.gain(term, scores, self._fits[term]) ** 0.5
            )
        return float(self._roots[term])

    def _cross(self, left: int, right: int) -> Array:
        smoothers = self._smoothers
        if right in self._blocks:
            return self._blocks[right][:, smoothers.span(left)].T
        stored = cross(self._storages[left], self._storages[right], self._curved_weights)
        return apply(smoothers.readers[left], apply(smoothers.readers[right], stored.T).T)

    def _dense_blocks(self) -> dict[int, Array]:
        smoothers = self._smoothers
        pairs = zip(self._storages, smoothers.readers, strict=True)
        z = np.hstack([storage.rows().dot(full(reader).T) for storage, reader in pairs])
        z *= np.sqrt(smoothers.weights)[:, None]
        products = z.T @ z
        return {term: products[smoothers.span(term)] for term in range(len(smoothers))}


@kernel
def free_roots(scores: Array, shrinkage: Array, starts: Array, scales: Array, roots: Array) -> int:
    """The roots of the gains without constraints, and which leads. A negative scale bars a term."""
    best = 0.0
    for term in range(roots.size):
        own, s = scores[starts[term] : starts[term + 1]], shrinkage[starts[term] : starts[term + 1]]
        gain = 0.0
        for k in range(own.size):
            gain += (2 - s[k]) * own[k] ** 2
        roots[term] = scales[term] * np.sqrt(gain) if scales[term] > 0 else -1.0
        best = max(best, roots[term])
    for term in range(roots.size):
        if roots[term] >= (1 - TIE / 2) * best:
            return term
    raise ArithmeticError("No term has a finite gain.")


@kernel
def shift(scores: Array, block: Array, start: int, step: Array, c: float) -> float:
    """Subtract c · step'block from the scores. Returns step'(own before + own after)."""
    fall = 0.0
    for k in range(step.size):
        fall += step[k] * scores[start + k]
    for k in range(step.size):
        row, length = block[k], c * step[k]
        for i in range(scores.size):
            scores[i] -= length * row[i]
    for k in range(step.size):
        fall += step[k] * scores[start + k]
    return fall


@kernel
def regress(d: Array, x0: Array, x1: Array, y0: Array, y1: Array, w: Array) -> tuple[float, float]:
    """Of y1 − y0 on d(x1 − x0): the slope, and a bound on the weighted length of the residuals."""
    xx = xy = yy = 0.0
    for i in range(w.size):
        x, y = d[i] * (x1[i] - x0[i]), y1[i] - y0[i]
        xx, xy, yy = xx + w[i] * x * x, xy + w[i] * x * y, yy + w[i] * y * y
    slope = xy / xx if xx > 0 else 0.0
    return slope, np.sqrt(max(yy - slope * xy, 0.0) + 1e-12 * yy)
