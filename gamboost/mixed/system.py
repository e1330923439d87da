"""A = Z'HZ + I, the information on standard normal random effects, and its inverse Σ.

The largest term's part of A has a small block for each level. It is eliminated first, and what
that leaves of the other terms is inverted in its independent parts: one for each outer level of
nested factors, and mostly a single one for crossed factors.
"""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from gamboost.arrays import Array, DenseOrSparse
from gamboost.linalg.penalties import apply
from gamboost.mixed.design import RandomDesign

MOST_CROSSED = 5000  # linked effects, beside the largest term
_MOST_PAIRS = 2 * 10**8  # of one of those with an effect of the largest term
_FEW = 100  # effects, up to which their independent parts are not looked for


class System:
    def __init__(self, design: RandomDesign, information: Array) -> None:
        """`information` is each row's H, as layers × layers × rows."""
        self.design, self.information = design, information
        self._weighted = [np.einsum("abn,bnk->ank", information, x.x) for x in design.groupings]
        first, self._size = design.groupings[0], design.spans[0].stop
        blocks = first.sums(self._by_row(0, 0)) + np.eye(first.width)
        self._blocks, self.log_determinant = _inverses(blocks)
        if len(design.groupings) > 1:
            others = range(1, len(design.groupings))
            cross = sparse.hstack([self._part(0, j) for j in others], format="csr")
            rest = sparse.block_array([[self._part(j, k) for k in others] for j in others])
            self._reach = _block_diagonal(self._blocks) @ cross  # of the others into the first
            left = rest + sparse.eye_array(rest.shape[0]) - cross.T @ self._reach
            self._rest, more = _inverse(sparse.csr_array(left), self._size)
            self.log_determinant += more

    def _by_row(self, j: int, k: int) -> Array:
        return np.einsum("ank,anl->nkl", self.design.groupings[j].x, self._weighted[k])

    def _part(self, j: int, k: int) -> sparse.csr_array:
        """Z'HZ between two terms."""
        left, right = self.design.groupings[j], self.design.groupings[k]
        if j == k:
            return _block_diagonal(left.sums(self._by_row(j, j)))
        rows, columns = np.broadcast_arrays(left.places[:, :, None], right.places[:, None])
        shape = left.count * left.width, right.count * right.width
        return sparse.csr_array(
            (self._by_row(j, k).ravel(), (rows.ravel(), columns.ravel())), shape
        )

    def solve(self, values: Array) -> Array:
        """Σ times a vector or a matrix."""
        first, others = values[: self._size], values[self._size :]
        if self._blocks.shape[1] == 1:
            own = apply(self._blocks.ravel(), first)
        else:
            own = (self._blocks @ first.reshape(*self._blocks.shape[:2], -1)).reshape(first.shape)
        if not len(others):
            return own
        others = self._rest @ (others - self._reach.T @ first)
        return np.concatenate([own - self._reach @ others, others])

    def weigh(self, values: Array) -> Array:
        """H times layers × rows."""
        if len(values) == 1:
            return self.information[0] * values
        return np.einsum("abn,bn->an", self.information, values)

    def remainder(self, values: Array) -> Array:
        """What is left of some scores once the random effects have taken their share."""
        return values - self.weigh(self.design.times(self.solve(self.design.crossprod(values))))

    @cached_property
    def _between(self) -> DenseOrSparse:
        """Σ between the first term and the others."""
        return -(self._reach @ self._rest)

    @cached_property
    def covariances(self) -> list[Array]:
        """For each term, Σ of each level: levels × effects × effects."""
        found = [self._blocks.copy()]
        if len(groupings := self.design.groupings) > 1:
            width = groupings[0].width
            for j, k in np.ndindex(width, width):
                found[0][:, j, k] -= (self._reach[j::width] * self._between[k::width]).sum(axis=1)
        for own, span in zip(groupings[1:], self.design.spans[1:], strict=True):
            places = np.arange(span.start, span.stop).reshape(own.count, -1) - self._size
            found.append(_entries(self._rest, places, places))
        return found

    @cached_property
    def variances(self) -> Array:
        """Each row's ZΣZ', as layers × layers × rows."""
        groupings, total = self.design.groupings, np.zeros(self.information.shape)
        places = [
            own.places + max(span.start - self._size, 0)
            for own, span in zip(groupings, self.design.spans, strict=True)
        ]
        for j, left in enumerate(groupings):
            total += np.einsum("ank,nkl,bnl->abn", left.x, self.covariances[j][left.codes], left.x)
            for k, right in enumerate(groupings[j + 1 :], j + 1):
                between = _entries(self._rest if j else self._between, places[j], places[k])
                half = np.einsum("ank,nkl,bnl->abn", left.x, between, right.x)
                total += half + half.swapaxes(0, 1)
        return total


def _entries(matrix: DenseOrSparse, rows: Array, columns: Array) -> Array:
    """A small block of a matrix for each row of two tables of positions."""
    rows, columns = np.broadcast_arrays(rows[:, :, None], columns[:, None])
    return np.reshape(matrix[rows.ravel(), columns.ravel()], rows.shape)


def _block_diagonal(blocks: Array) -> sparse.csr_array:
    count = len(blocks)
    return sparse.bsr_array((blocks, np.arange(count), np.arange(count + 1))).tocsr()


def _inverses(blocks: Array) -> tuple[Array, float]:
    """Those of a stack of matrices, and the sum of their log determinants."""
    if blocks.shape[1] == 1:
        return 1 / blocks, float(np.log(blocks).sum())
    return np.linalg.inv(blocks), float(np.linalg.slogdet(blocks)[1].sum())


def _inverse(matrix: sparse.csr_array, eliminated: int) -> tuple[DenseOrSparse, float]:
    """With the log determinant. It is sparse if the matrix falls into small independent parts."""
    from scipy.sparse.csgraph import connected_components

    size = matrix.shape[0]
    labels = connected_components(matrix)[1] if size > _FEW else np.zeros(size, int)
    largest = (sizes := np.bincount(labels)).max()
    if largest > MOST_CROSSED or largest * eliminated > _MOST_PAIRS * size / largest:
        raise ValueError(
            f"Too many crossed random effects: {largest} are linked, beside {eliminated} of "
            f"the largest term. The limit is {MOST_CROSSED}, and {_MOST_PAIRS:.0e} for the pairs."
        )
    if 2 * largest > size:
        root, failed = lapack.dpotrf(matrix.toarray(), lower=True)
        inverse = np.tril(lapack.dpotri(root, lower=True)[0])
        return inverse + np.tril(inverse, -1).T, np.nan if failed else _log_square(root)
    order, parts, total = np.lexsort((labels, sizes[labels])), [], 0.0
    for width in np.unique(sizes):  # parts of one size are inverted together
        places = order[sizes[labels[order]] == width].reshape(-1, width)
        inverses, more = _inverses(_entries(matrix, places, places))
        parts.append(_block_diagonal(inverses))
        total += more
    back = np.argsort(order)
    return sparse.csr_array(sparse.block_diag(parts, "csr"))[back][:, back], total


def _log_square(root: Array) -> float:
    return 2 * float(np.log(root.diagonal()).sum())
