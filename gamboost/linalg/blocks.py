"""Large matrices that fall into independent blocks, as with a curve per level of a factor."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse

LEAST_COLUMNS = 200  # below which a dense decomposition is quicker than many small ones
_STRIP = 64


def independent_blocks(*matrices: Array) -> list[Array]:
    """The groups of columns that none of these square matrices links. Small ones stay whole."""
    size = len(matrices[0])
    if size < LEAST_COLUMNS:
        return [np.arange(size)]
    from scipy.sparse.csgraph import connected_components

    linked = np.logical_or.reduce([matrix != 0 for matrix in matrices if matrix.ndim == 2])
    _, labels = connected_components(sparse.csr_array(linked), directed=False)
    return np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1])


def block_of(matrix: Array, block: Array) -> Array:
    """One block of a square matrix, or of its diagonal."""
    return matrix[block] if matrix.ndim == 1 else matrix[block[:, None], block]


def joined(blocks: Sequence[Array], parts: Sequence[Array]) -> Array:
    """The parts side by side, each in the rows of its block."""
    whole = np.zeros((sum(map(len, blocks)), sum(part.shape[1] for part in parts)))
    end = 0
    for block, part in zip(blocks, parts, strict=True):
        start, end = end, end + part.shape[1]
        whole[block, start:end] = part
    return whole


def compact(matrix: Array) -> DenseOrSparse:
    """Sparse, if it is large and mostly zeros."""
    is_dense = len(matrix) < LEAST_COLUMNS or np.count_nonzero(matrix) > matrix.size / 30
    return matrix if is_dense else sparse.csr_array(matrix)


def product(left: Array, right: Array) -> Array:
    """left @ right, which is not cubic if `left` is large and mostly zeros."""
    return np.asarray(compact(left) @ right)


def transformed(matrix: Array, transform: Array) -> Array:
    """T'MT, for a symmetric M or its diagonal."""
    half = transform.T * matrix if matrix.ndim == 1 else product(transform.T, matrix)
    return product(transform.T, half.T).T


def plus_transpose(matrix: Array) -> Array:
    """M + M', in place and in strips that stay in cache."""
    for start in range(0, len(matrix), _STRIP):
        strip = slice(start, start + _STRIP)
        matrix[start:, strip] = sums = matrix[start:, strip] + matrix[strip, start:].T
        matrix[strip, start:] = sums.T
    return matrix
