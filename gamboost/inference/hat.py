"""The boosting hat matrix: B₀ = 0 and Bₘ = Bₘ₋₁ + νVₘSₘ(I − Bₘ₋₁).

A term's smoother is S = ZZ'W, where Z = XF (see `linalg.smoother`). With the selected terms' Z
side by side, B = LZ'W for some L. Only M = Z'WL is carried, unless there are fewer rows.
V is the gradient's slope in f. A renewal of Fisher's weights turns F into FT, and S into ZTT'Z'W.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator, spsolve

from gamboost.arrays import Array, DenseOrSparse
from gamboost.boosting.problem import Problem
from gamboost.families.base import Family, has_information, has_own_loss, is_squared_error
from gamboost.fit.fit import Fit
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import apply, full

_LARGEST = 8000  # side of the matrix that is carried, 512 MB
_BLOCK = 4096  # rows of Z held at a time
_HatStep = tuple[int, Array, Array | None]  # the term; νTT', or its diagonal; and V


def takes_information(family: Family) -> bool:
    """Under gradient descent, as V. mboost has a V of its own for two families, and otherwise 1."""
    has_own = is_squared_error(family) or family.curvature(np.ones(1)) is not None
    is_needed = has_own_loss(family) or not has_own
    return family.conventions.counts_curvature and has_information(family) and is_needed


class _Root(NamedTuple):
    factor: DenseOrSparse  # F, or only its diagonal
    to_scores: DenseOrSparse  # F' for the stored columns
    design: Design


class Hat:
    def __init__(self, fit: Fit, problem: Problem) -> None:
        self._fit, self._problem = fit, problem
        if len(fit.structure.predictors) > 1:
            raise ValueError("A model with several predictors has no hat matrix. Use cvrisk().")
        if fit.structure.shrinkage:
            raise ValueError("A tuned model has no hat matrix. Its summary has each term's df.")
        if fit.spreads:
            raise ValueError(
                "A model with random effects has no hat matrix. Use tune() or cvrisk()."
            )
        for term in fit.totals:
            if (basis := fit.structure.terms[term]).constraint or basis.kind == "tree":
                cause = f"{basis.label} is {'constrained' if basis.constraint else 'a tree'}"
                raise ValueError(f"{cause}, so there is no hat matrix. Use cvrisk().")
        self._roots = self._roots_at(0)
        self.structure = problem.for_learners.structure
        self._weights = np.tile(problem.weights, self.structure.outputs)
        # Where the last class has a predictor too, one of them all is spare.
        own = (sum(x.terms[t].width for t in fit.totals) for x in (fit.structure, self.structure))
        self._counted = next(own) / (next(own) or 1)
        ends = np.cumsum([0, *(x.to_scores.shape[0] for x in self._roots.values())])
        self._size = ends[-1]
        self._spans = dict(zip(fit.totals, map(slice, ends, ends[1:]), strict=True))
        if min(self._size, len(self._weights)) > _LARGEST:
            raise ValueError(f"The hat matrix has more than {_LARGEST} dimensions. Use cvrisk().")
        self._stored = {term: x.design.storage.to_sparse() for term, x in self._roots.items()}
        nothing = sparse.csr_array((len(self._weights), 0))
        self._all_stored = sparse.hstack([nothing, *self._stored.values()], format="csr")
        ends = np.cumsum([0, *(stored.shape[1] for stored in self._stored.values())])
        self._columns = dict(zip(fit.totals, map(slice, ends, ends[1:]), strict=True))

    def traces_and_diagonal(self, with_diagonal: bool) -> tuple[Array, Array]:
        """tr Bₘ for m = 1…mstop and, if wanted, the diagonal of the last."""
        is_wide = self._size > len(self._weights)
        traces, diagonal = self._on_rows() if is_wide else self._on_coefficients(with_diagonal)
        return self._counted * traces, self._counted * diagonal

    def _roots_at(self, m: int) -> dict[int, _Root]:
        (metric,) = self._problem.metrics(self._fit.path.at(m))
        problem = self._problem.for_learners
        return {term: _root(problem, term, metric.weights) for term in self._fit.totals}

    def _steps(self) -> Iterator[_HatStep]:
        problem = self._problem
        if problem.is_fisher or takes_information(problem.family):
            return self._informed_steps()
        return self._gradient_steps()

    def _gradient_steps(self) -> Iterator[_HatStep]:
        family, (f,) = self._problem.family, self._problem.predictors(self._fit.path.start)
        varies, shares = family.curvature(f) is not None, self._problem.shares
        designs = {term: self._problem.designs[term] for term in self._roots if varies}
        for step in self._fit.path.steps:
            if varies:
                designs[step.term].add(step.update, f)
            yield step.term, np.array([step.length]), family.curvature(f) if varies else shares

    def _informed_steps(self) -> Iterator[_HatStep]:
        problem, path, first = self._problem, self._fit.path, self._roots
        changes = dict.fromkeys(first, np.ones(1))
        steepness = 1.0 if problem.is_fisher else problem.family.gradient_per_score
        loss, designs = problem.loss(path.start), problem.designs.kept()
        for m, step in enumerate(path.steps):
            if problem.renews(m):
                now = self._roots_at(m)
                changes = {term: _change(first[term].factor, now[term].factor) for term in first}
            information = steepness * np.where(self._weights > 0, loss.step_information()[0], 0)
            yield step.term, step.length * changes[step.term], information
            loss = loss.at((loss.f[0] + designs[step.term].dot(step.update),), step.nuisance)

    def _to_scores(self, term: int) -> DenseOrSparse:
        return self._roots[term].to_scores

    def _z(self, term: int, rows: slice = slice(None)) -> DenseOrSparse:
        return self._stored[term][rows] @ self._to_scores(term).T

    def _on_rows(self) -> tuple[Array, Array]:
        hat, traces = np.zeros((len(self._weights),) * 2), []
        for term, middle, v in self._steps():
            z = self._z(term)
            weighted = z.T @ sparse.diags_array(self._weights)
            moved = z if v is None else sparse.diags_array(v) @ z
            hat += moved @ apply(middle, weighted - weighted @ hat)
            traces.append(hat.trace())
        return np.array(traces), hat.diagonal().copy()

    def _on_coefficients(self, with_diagonal: bool) -> tuple[Array, Array]:
        carried, traces = np.zeros((self._size,) * 2), []
        diagonal, crosses = np.zeros(len(self._weights)), {}
        summed: dict[int, Array] = {}
        for term, middle, v in self._steps():
            if v is not None or term not in crosses:
                crosses[term] = self._crosses(term, self._weights * (1 if v is None else v))
            span = self._spans[term]
            rest = -carried[span]
            rest[:, span][np.diag_indices(len(rest))] += 1
            rest = apply(middle, rest)
            for other, cross in zip(self._spans.values(), crosses[term], strict=True):
                carried[other] += cross @ rest
            traces.append(carried.trace())
            if with_diagonal and v is None:
                summed[term] = summed.get(term, 0) + rest
            elif with_diagonal:
                diagonal += v * self._diagonal(term, rest)
        for term, rest in summed.items():
            diagonal += self._diagonal(term, rest)
        return np.array(traces), diagonal * self._weights

    def _crosses(self, term: int, weights: Array) -> list[DenseOrSparse]:
        """Z'WZ between each term and this one."""
        stored = self._all_stored.T @ (sparse.diags_array(weights) @ self._stored[term])
        half = sparse.csr_array(stored) @ self._to_scores(term).T
        return [self._to_scores(other) @ half[rows] for other, rows in self._columns.items()]

    def _diagonal(self, term: int, rest: Array) -> Array:
        """Of (one term's Z) · rest · (all terms' Z)'."""
        middle = np.hstack([rest[:, span] @ self._to_scores(t) for t, span in self._spans.items()])
        blocks = (slice(start, start + _BLOCK) for start in range(0, len(self._weights), _BLOCK))
        parts = (self._z(term, b) * (self._all_stored[b] @ middle.T) for b in blocks)
        return np.hstack([part.sum(axis=1) for part in parts])


def _root(problem: Problem, term: int, weights: Array) -> _Root:
    """Sparse for a factor, so that no product is cubic in its levels."""
    ridge = problem.wide_ridge(term, weights)
    if ridge and (root := ridge.root()) is not None:
        return _Root(root.T, root, ridge.design)
    learner = problem.least_squares(term, weights)
    matrix = learner.to_scores
    to_scores = sparse.diags_array(matrix, format="csr") if matrix.ndim == 1 else matrix
    return _Root(learner.smoother.factor, to_scores, learner.design)


def _change(old: DenseOrSparse, new: DenseOrSparse) -> Array:
    """TT', or only its diagonal."""
    if sparse.issparse(old) and sparse.issparse(new):
        change = aslinearoperator(spsolve(old, new))
        return change @ change.T
    old, new = (x if isinstance(x, np.ndarray) else x.toarray() for x in (old, new))
    if old.ndim == new.ndim == 1:
        return np.divide(new, old, np.zeros(len(old)), where=old > 0) ** 2
    # Rows and columns of one size, so that the variables' units cannot decide the rank.
    units = np.abs(full(old)).max(axis=1, keepdims=True, initial=1e-300)
    sizes = np.abs(full(old) / units).max(axis=0, initial=1e-300)
    change = np.linalg.lstsq(full(old) / units / sizes, full(new) / units)[0] / sizes[:, None]
    return change @ change.T
