"""The boosting hat matrix: B₀ = 0 and Bₘ = Bₘ₋₁ + νVₘSₘ(I − Bₘ₋₁).

A term's smoother is S = ZZ'W, where Z = XF (see `linalg.smoother`). With the selected terms' Z
side by side, B = LZ'W for some L. Only M = Z'WL is carried, unless there are fewer rows.
V is the gradient's slope in f. A renewal of Fisher's weights turns F into FT, and S into ZTT'Z'W.
"""

from collections.abc import Iterator
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dgemm
from scipy.sparse.linalg import aslinearoperator, spsolve

from gamboost.arrays import Array, DenseOrSparse
from gamboost.boosting.problem import Problem
from gamboost.families.base import Family, has_information, has_own_loss, is_squared_error
from gamboost.fit.fit import Fit
from gamboost.inference.side_by_side import Factored, SideBySide
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import apply, full

_LARGEST = 8000  # side of the matrix that is carried, 512 MB
_SPARE = 0.5  # share of further columns that cost less than starting again
_HatStep = tuple[int, Array, Array | None]  # the term; νTT', or its diagonal; and V


def takes_information(family: Family) -> bool:
    """Under gradient descent, as V. mboost has a V of its own for two families, and otherwise 1."""
    has_own = is_squared_error(family) or family.curvature(np.ones(1)) is not None
    is_needed = has_own_loss(family) or not has_own
    return family.conventions.counts_curvature and has_information(family) and is_needed


class _Root(NamedTuple):
    design: Design
    factor: DenseOrSparse  # F, or only its diagonal


class Hat:
    """If the path `may_go_on`, terms that it has not yet selected may be carried too."""

    def __init__(
        self, fit: Fit, problem: Problem, with_diagonal: bool = False, may_go_on: bool = False
    ) -> None:
        self._fit, self._problem = fit, problem
        if len(fit.structure.predictors) > 1:
            raise ValueError("A model with several predictors has no hat matrix. Use cvrisk().")
        if fit.structure.shrinkage:
            raise ValueError(
                "A tuned model has no hat matrix, and so no AIC. "
                "To compare models, use evaluate(). The summary has each term's df."
            )
        if fit.spreads:
            raise ValueError(
                "A model with random effects has no hat matrix. Use tune() or cvrisk(). "
                "To compare models, use evaluate()."
            )
        for term in fit.totals:
            if (basis := fit.structure.terms[term]).constraint or basis.kind == "tree":
                cause = f"{basis.label} is {'constrained' if basis.constraint else 'a tree'}"
                raise ValueError(f"{cause}, so there is no hat matrix. Use cvrisk().")
        self.structure = problem.for_learners.structure
        self._weights = np.tile(problem.weights, self.structure.outputs)
        # Where the last class has a predictor too, one of them all is spare.
        own = (sum(x.terms[t].width for t in fit.totals) for x in (fit.structure, self.structure))
        self._counted = next(own) / (next(own) or 1)
        terms = [*fit.totals, *(self._further_terms() if may_go_on else [])]
        weights = self._weights_at(0)
        self._roots = {term: _root(problem.for_learners, term, weights) for term in terms}
        factored = {term: Factored.of(*root) for term, root in self._roots.items()}
        size = sum(own.size for own in factored.values())
        if min(size, len(self._weights)) > _LARGEST:
            raise ValueError(f"The hat matrix has more than {_LARGEST} dimensions. Use cvrisk().")
        self._carried: _OnRows | _OnCoefficients
        if size > len(self._weights):
            self._carried = _OnRows(factored, self._weights)
        else:
            self._carried = _OnCoefficients(factored, self._weights, with_diagonal)
        is_informed = problem.is_fisher or takes_information(problem.family)
        self._steps = self._informed_steps() if is_informed else self._gradient_steps()
        self._traces: list[float] = []

    def follow(self, longer: Fit) -> bool:
        """Go on along a continuation of the path, if all its terms are carried."""
        if is_able := longer.totals.keys() <= self._roots.keys():
            self._fit = longer
        return is_able

    def traces(self) -> Array:
        """tr Bₘ for m = 1…mstop."""
        self._advance()
        return self._counted * np.array(self._traces)

    def diagonal(self) -> Array:
        """That of the last B."""
        self._advance()
        return self._counted * self._carried.diagonal()

    def _advance(self) -> None:
        for step in islice(self._steps, len(self._fit.path) - len(self._traces)):
            self._traces.append(self._carried.take(*step))

    def _further_terms(self) -> list[int]:
        """All others that have a smoother, or none if they are too many."""
        terms, totals = self.structure.terms, self._fit.totals
        size = sum(terms[term].width for term in totals)
        room, further = min((1 + _SPARE) * size, len(self._weights), _LARGEST) - size, []
        for term in np.flatnonzero(self._problem.selectable & (terms.kinds != "tree")).tolist():
            if term not in totals and not terms[term].constraint:
                further.append(term)
                if (room := room - terms[term].width) < 0:
                    return []
        return further

    def _weights_at(self, m: int) -> Array:
        (metric,) = self._problem.metrics(self._fit.path.at(m))
        return metric.weights

    def _gradient_steps(self) -> Iterator[_HatStep]:
        family, (f,) = self._problem.family, self._problem.predictors(self._fit.path.start)
        varies, shares = family.curvature(f) is not None, self._problem.shares
        designs = self._problem.designs.kept()
        for m in count():
            step = self._fit.path.steps[m]
            if varies:
                designs[step.term].add(step.update, f)
            yield step.term, np.array([step.length]), family.curvature(f) if varies else shares

    def _informed_steps(self) -> Iterator[_HatStep]:
        problem, weights = self._problem, None
        changes = dict.fromkeys(self._roots, np.ones(1))
        steepness = 1.0 if problem.is_fisher else problem.family.gradient_per_score
        loss, designs = problem.loss(self._fit.path.start), problem.designs.kept()
        for m in count():
            step = self._fit.path.steps[m]
            if m and problem.renews(m):
                weights, changes = self._weights_at(m), {}
            if weights is not None and step.term not in changes:
                now = _root(problem.for_learners, step.term, weights)
                changes[step.term] = _change(self._roots[step.term].factor, now.factor)
            information = steepness * np.where(self._weights > 0, loss.step_information()[0], 0)
            yield step.term, step.length * changes[step.term], information
            loss = loss.at((loss.f[0] + designs[step.term].dot(step.update),), step.nuisance)


class _OnRows:
    """B itself."""

    def __init__(self, terms: dict[int, Factored], weights: Array) -> None:
        self._terms, self._weights = terms, weights
        self._hat = np.zeros((len(weights),) * 2)

    def take(self, term: int, middle: Array, v: Array | None) -> float:
        """Returns the trace after a step."""
        x, to_scores = self._terms[term]
        z = x @ to_scores.T
        weighted = z.T * self._weights
        rest = apply(middle, weighted - weighted @ self._hat)
        moved = z if v is None else z * v[:, None]
        if sparse.issparse(z):
            self._hat += moved @ rest
        else:
            _add_product(self._hat, moved, rest)
        return self._hat.trace()

    def diagonal(self) -> Array:
        return self._hat.diagonal().copy()


class _OnCoefficients:
    """M. A term's columns are 0 until its first step, so they are put in the order of those."""

    def __init__(self, terms: dict[int, Factored], weights: Array, with_diagonal: bool) -> None:
        self._terms, self._weights, self._z = terms, weights, SideBySide(terms)
        self._is_wide = any(own.is_wide for own in terms.values())
        self._carried = np.zeros((self._z.size,) * 2, order="C" if self._is_wide else "F")
        self._firsts: dict[int, int] = {}  # each term's first column
        self._rows = np.zeros(0, int)  # that belong to the columns so far
        if self._is_wide:  # sparse products go by whole rows
            self._firsts = {term: span.start for term, span in self._z.spans.items()}
            self._rows = np.arange(self._z.size)
        self._fixed: dict[int, Array | list[tuple[slice, DenseOrSparse]]] = {}  # where V is 1
        self._summed: dict[int, Array] = {}  # likewise
        self._diagonal = np.zeros(len(weights)) if with_diagonal else None

    def take(self, term: int, middle: Array, v: Array | None) -> float:
        """Returns the trace after a step."""
        span = self._z.spans[term]
        if term not in self._firsts:
            self._firsts[term] = len(self._rows)
            self._rows = np.append(self._rows, np.arange(span.start, span.stop))
        carried = self._carried[:, : len(self._rows)]
        rest = -carried[span]
        np.einsum("ii->i", rest[:, self._firsts[term] :][:, : len(rest)])[:] += 1
        rest = apply(middle, rest)
        if isinstance(crosses := self._crosses(term, v), list):
            for other, cross in crosses:
                carried[other] += cross @ rest
        else:
            _add_product(carried, crosses, rest)
        if self._diagonal is not None:
            placed = rest
            if not self._is_wide:
                placed = np.zeros((self._z.size, len(rest))).T
                placed[:, self._rows] = rest
            if v is not None:
                self._diagonal += v * self._z.diagonal(term, placed)
            elif term in self._summed:
                self._summed[term] += placed
            else:
                self._summed[term] = placed
        return carried[self._rows, np.arange(len(self._rows))].sum()

    def diagonal(self) -> Array:
        assert self._diagonal is not None
        summed = (self._z.diagonal(term, rest) for term, rest in self._summed.items())
        return self._weights * sum(summed, self._diagonal)

    def _crosses(self, term: int, v: Array | None) -> Array | list[tuple[slice, DenseOrSparse]]:
        of = self._z.sparse_crosses if self._terms[term].is_wide else self._z.crosses
        if v is not None:
            return of(term, self._weights * v)
        if term not in self._fixed:
            self._fixed[term] = of(term, self._weights)
        return self._fixed[term]


def _add_product(out: Array, left: Array, right: Array) -> None:
    """In place, for a contiguous `out`."""
    if not out.flags.f_contiguous:
        out, left, right = out.T, right.T, left.T
    dgemm(1.0, left.T, right, 1.0, out, trans_a=True, overwrite_c=True)


def _root(problem: Problem, term: int, weights: Array) -> _Root:
    """Sparse for a factor, so that no product is cubic in its levels."""
    ridge = problem.wide_ridge(term, weights)
    if ridge and (root := ridge.root()) is not None:
        return _Root(ridge.design, root.T)
    learner = problem.least_squares(term, weights)
    return _Root(learner.design, learner.smoother.factor)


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
