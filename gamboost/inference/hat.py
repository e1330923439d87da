"""The boosting hat matrix: B₀ = 0 and Bₘ = Bₘ₋₁ + νVₘSₘ(I − Bₘ₋₁).

A term's smoother is S = ZZ'W, where Z = XF (see `linalg.smoother`). With the selected terms' Z
side by side, B = LZ'W for some L. Only M = Z'WL is carried, unless there are fewer rows.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from gamboost.boosting.problem import Problem
from gamboost.fit.fit import Fit
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import full

_LARGEST = 8000  # side of the matrix that is carried, 512 MB
_BLOCK = 4096  # rows of Z held at a time


class Hat:
    def __init__(self, fit: Fit, problem: Problem) -> None:
        self._fit, self._problem = fit, problem
        for term in fit.totals:
            if fit.structure.terms[term].constraint:
                name = fit.structure.labels[term]
                raise ValueError(f"{name} is constrained, so there is no hat matrix. Use cvrisk().")
        self._learners = {term: problem.learner(term) for term in fit.totals}
        self._weights = np.tile(problem.weights, len(fit.structure.classes) or 1)
        ends = np.cumsum([0, *(len(x.to_scores) for x in self._learners.values())])
        self._size = ends[-1]
        self._spans = dict(zip(fit.totals, map(slice, ends, ends[1:]), strict=True))
        if min(self._size, len(self._weights)) > _LARGEST:
            raise ValueError(f"The hat matrix has more than {_LARGEST} dimensions. Use cvrisk().")
        self._stored = {term: x.design.storage.to_sparse() for term, x in self._learners.items()}

    def traces_and_diagonal(self, with_diagonal: bool) -> tuple[Array, Array]:
        """tr Bₘ for m = 1…mstop and, if wanted, the diagonal of the last."""
        if self._size > len(self._weights):
            return self._on_rows()
        return self._on_coefficients(with_diagonal)

    def _steps(self) -> Iterator[tuple[int, float, Array | None]]:
        """Each iteration's term, step length and V."""
        family, (f,) = self._problem.family, self._problem.predictors(self._fit.path.start)
        varies = family.curvature(f) is not None
        for step in self._fit.path.steps:
            if varies:
                self._learners[step.term].design.add(step.update, f)
            yield step.term, step.length, family.curvature(f)

    def _z(self, term: int, rows: slice = slice(None)) -> Array:
        stored, to_scores = self._stored[term][rows], self._learners[term].to_scores
        return stored.toarray() * to_scores if to_scores.ndim == 1 else stored @ to_scores.T

    def _on_rows(self) -> tuple[Array, Array]:
        hat, traces = np.zeros((len(self._weights),) * 2), []
        for term, length, v in self._steps():
            z = self._z(term)
            weighted = z.T * self._weights
            hat += (length * (z if v is None else v[:, None] * z)) @ (weighted - weighted @ hat)
            traces.append(hat.trace())
        return np.array(traces), hat.diagonal().copy()

    def _on_coefficients(self, with_diagonal: bool) -> tuple[Array, Array]:
        carried, traces = np.zeros((self._size,) * 2), []
        diagonal, crosses = np.zeros(len(self._weights)), {}
        summed: dict[int, Array] = {}
        if self._stored:
            stored = sparse.hstack(list(self._stored.values()), format="csr").T.tocsr()
            blocks = [full(x.to_scores) for x in self._learners.values()]
            to_scores = sparse.block_diag(blocks, "csr")
        for term, length, v in self._steps():
            if v is not None or term not in crosses:
                weights = sparse.diags_array(self._weights if v is None else self._weights * v)
                cross = (stored @ (weights @ self._stored[term])).toarray()
                crosses[term] = to_scores @ (cross @ full(self._learners[term].to_scores).T)
            span = self._spans[term]
            rest = -length * carried[span]
            rest[:, span] += length * np.eye(len(rest))
            carried += crosses[term] @ rest
            traces.append(carried.trace())
            if with_diagonal and v is None:
                summed[term] = summed.get(term, 0) + rest
            elif with_diagonal:
                diagonal += v * self._diagonal(term, rest @ to_scores, stored)
        for term, rest in summed.items():
            diagonal += self._diagonal(term, rest @ to_scores, stored)
        return np.array(traces), diagonal * self._weights

    def _diagonal(self, term: int, middle: Array, stored: sparse.csr_array) -> Array:
        """Of Z · middle · stored, for one term's Z."""
        right = stored.T.tocsr()
        blocks = (slice(start, start + _BLOCK) for start in range(0, right.shape[0], _BLOCK))
        return np.hstack([(self._z(term, b) * (right[b] @ middle.T)).sum(axis=1) for b in blocks])
