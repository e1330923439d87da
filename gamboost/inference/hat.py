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
        self._path, self._problem = fit.path, problem
        for term in fit.path.totals:
            if fit.structure.bases[term].constraint:
                raise ValueError(
                    f"{fit.structure.labels[term]} is constrained, so the fit has no hat matrix. "
                    "Use cvrisk()."
                )
        candidates = problem.candidates(None, {})
        self._weights = candidates.weights
        sizes = [len(candidates.shrinkage[candidates.span(term)]) for term in fit.path.totals]
        self._size, ends = sum(sizes), np.cumsum(sizes)
        if min(self._size, len(self._weights)) > _LARGEST:
            raise ValueError(f"The hat matrix has more than {_LARGEST} dimensions. Use cvrisk().")
        self._designs = {term: problem.terms.design(term) for term in fit.path.totals}
        self._stored = {term: d.storage.to_sparse() for term, d in self._designs.items()}
        self._readers = {t: d.reader(candidates.factors[t]) for t, d in self._designs.items()}
        self._spans = {
            t: slice(e - n, e) for t, n, e in zip(self._designs, sizes, ends, strict=True)
        }

    def traces_and_diagonal(self, with_diagonal: bool) -> tuple[Array, Array]:
        """tr Bₘ for m = 1…mstop and, if wanted, the diagonal of the last."""
        if self._size > len(self._weights):
            return self._on_rows()
        return self._on_coefficients(with_diagonal)

    def _steps(self) -> Iterator[tuple[int, float, Array | None]]:
        """Each iteration's term, step length and V."""
        path, family = self._path, self._problem.family
        f = self._problem.predictor(path.offset, {}, None)
        varies = family.curvature(f) is not None
        for m, term in enumerate(path.selected.tolist()):
            if varies:
                self._designs[term].add(path.step(m), f)
            yield term, path.lengths[m], family.curvature(f)

    def _z(self, term: int, rows: slice = slice(None)) -> Array:
        stored, reader = self._stored[term][rows], self._readers[term]
        return stored.toarray() * reader if reader.ndim == 1 else stored @ reader.T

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
            readers = sparse.block_diag([full(r) for r in self._readers.values()], format="csr")
        for term, length, v in self._steps():
            if v is not None or term not in crosses:
                weights = sparse.diags_array(self._weights if v is None else self._weights * v)
                cross = (stored @ (weights @ self._stored[term])).toarray()
                crosses[term] = readers @ (cross @ full(self._readers[term]).T)
            span = self._spans[term]
            rest = -length * carried[span]
            rest[:, span] += length * np.eye(len(rest))
            carried += crosses[term] @ rest
            traces.append(carried.trace())
            if with_diagonal and v is None:
                summed[term] = summed.get(term, 0) + rest
            elif with_diagonal:
                diagonal += v * self._diagonal(term, rest @ readers, stored)
        for term, rest in summed.items():
            diagonal += self._diagonal(term, rest @ readers, stored)
        return np.array(traces), diagonal * self._weights

    def _diagonal(self, term: int, middle: Array, stored: sparse.csr_array) -> Array:
        """Of Z · middle · stored, for one term's Z."""
        right = stored.T.tocsr()
        blocks = (slice(start, start + _BLOCK) for start in range(0, right.shape[0], _BLOCK))
        return np.concatenate(
            [(self._z(term, b) * (right[b] @ middle.T)).sum(axis=1) for b in blocks]
        )
