"""Products with a refit's columns X = SM, formed on the stored columns S, which are sparse.

Each predictor has its own S, which its classes share, and whose last column is the constant.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from gamboost.arrays import Array, DenseOrSparse, in_chunks
from gamboost.inference.refit.blocks import Block
from gamboost.linalg.blocks import compact, plus_transpose
from gamboost.linalg.design import Design
from gamboost.linalg.stacked import SPARE, Dense, InRuns, Runs
from gamboost.linalg.storage import Grid, SparseRows, cross_rows

_HELD, _CELLS = 2**25, 2**20  # of all rows, up to which they are kept, and of some at a time
_LEAST_ROWS = 4096  # at a time
_COLUMNS_PER_RUN = 10  # from which runs are quicker than dense columns
_LEAST_WORK = 10**7  # rows × columns², below which no kernel is worth its compilation

Spanned = Sequence[tuple[Block, slice]]  # each with its span among θ


class _Part(NamedTuple):
    """A term's share of M in one class."""

    own: Array | slice  # among θ
    places: slice  # among its predictor's stored columns
    matrix: DenseOrSparse


class _Stored:
    """One predictor's S and M. Narrow terms are centred first, to keep their digits."""

    def __init__(self, own: Spanned, constants: Array, runs: dict[int, InRuns] | None) -> None:
        """`constants` is the row of M for the constant, in each class, and is yet to be centred."""
        classes, self.has_runs, runs = len(constants), runs is not None, runs or {}
        # Wide terms come late, where the half of X'HX that is formed is narrow.
        own = sorted(own, key=lambda x: (x[0].term not in runs, x[0].width))
        self._runs = [runs[x.term] for x, _ in own if x.term in runs]
        self._dense = [x for x, _ in own if x.term not in runs]
        self.parts: list[list[_Part]] = [[] for _ in range(classes)]
        self.constants, plain, end = constants.copy(), [np.zeros((2, 0), int)], 0
        for block, span in own:
            if block.term not in runs and classes == 1:  # its columns are stored as they are
                plain.append(np.array([np.r_[span], end + np.arange(block.width)]))
                end += block.width
                continue
            matrices = _matrices(block, runs.get(block.term))
            self.constants[:, span] = -block.means
            if block.term not in runs:
                self.constants[:, span] += _first_row(block) @ matrices
            places = slice(end, end := end + matrices.shape[1])
            for parts, matrix in zip(self.parts, matrices, strict=True):
                live = np.flatnonzero(matrix.any(axis=0))  # most columns belong to one class
                among = span if len(live) == block.width else span.start + live
                parts.append(_Part(among, places, compact(matrix[:, live])))
        self.plain, self.plain_places = np.hstack(plain)
        self.constant, self.width = end, end + 1 + SPARE * self.has_runs
        self.cells = self.width + sum(4 * x.count - x.width for x in self._runs)  # of a row

    def on(self, rows: Array) -> Runs | Dense:
        each = (
            x.on(rows)[0] if len(x.means) == 1 else _margin(x, rows) - _first_row(x)
            for x in self._dense
        )
        dense = np.hstack([*each, np.ones((len(rows), 1))])
        return Runs.of(self._runs, rows, dense) if self.has_runs else Dense(dense)

    def stored(self, theta: Array, c: int) -> Array:
        """Mθ in class c, for a vector or a matrix."""
        found = np.zeros((self.width, *theta.shape[1:]))
        found[self.plain_places] = theta[self.plain]
        found[self.constant] = self.constants[c] @ theta
        for own, places, matrix in self.parts[c]:
            found[places] = matrix @ theta[own]
        return found


def _of_one_class(block: Block) -> Design:
    storage = block.design.storage
    if isinstance(storage, Grid):
        return Design(storage.first if len(block.means) > 1 else storage.rows())
    return block.design


def _margin(block: Block, rows: Array) -> Array:
    return _of_one_class(block).storage.take(rows).to_sparse().toarray()


def _first_row(block: Block) -> Array:
    return _margin(block, np.zeros(1, int))[0]


def _matrices(block: Block, runs: InRuns | None) -> Array:
    """Classes × stored columns × θ."""
    storage, classes = block.design.storage, len(block.means)
    stored = block.vectors if runs and runs.splines else block.design.stored(block.vectors)
    if classes == 1:
        return stored[None]
    assert isinstance(storage, Grid)
    by_class = storage.second.dot(stored.reshape(storage.second.width, -1))
    return by_class.reshape(classes, -1, block.width)


def _in_runs(blocks: Sequence[Block], size: int) -> dict[int, InRuns] | None:
    """The terms that gain by being held in runs, or None if dense columns are quicker."""
    found, count, width = {}, 0.0, 0.0
    if size * sum(block.width for block in blocks) ** 2 < _LEAST_WORK:
        return None
    for block in blocks:
        if (own := block.width / len(block.means)) > 4:
            design = _of_one_class(block)
            assert not isinstance(design.storage, Grid)
            if 4 * (runs := InRuns.of(design.storage, design.transform)).count < own:
                found[block.term] = runs
        count += found[block.term].count if block.term in found else own / 4
        width += own
    return found if _COLUMNS_PER_RUN * count < width else None


class Products:
    def __init__(self, predictors: Sequence[Spanned], constants: Array, size: int) -> None:
        """`constants` has the columns of the constants, as layers × θ."""
        self._size = size
        runs = _in_runs([block for own in predictors for block, _ in own], size)
        each = zip(predictors, np.split(constants, len(predictors)), strict=True)
        self._stored = [_Stored(own, rows, runs) for own, rows in each]
        self._layers = list(np.ndindex(len(predictors), len(constants) // len(predictors)))
        edges = [0, *accumulate(self._stored[k].width for k, _ in self._layers)]
        self._spans = [slice(*pair) for pair in pairwise(edges)]  # of all layers' stored columns
        self._constants = np.vstack([own.constants for own in self._stored])
        self._cells = sum(own.cells for own in self._stored)
        self._held: list[tuple[slice, list[Any]]] = []
        self._room: tuple[Array, Array] | None = None

    def _new_room(self) -> tuple[Array, Array]:
        """For the stages of `gram`. Fresh memory of this size costs as much as filling it."""
        width = self._spans[-1].stop
        return np.empty((width, width)), np.empty((self._constants.shape[1], width))

    @contextmanager
    def held(self) -> Iterator[None]:
        """For many products, S is built once if memory allows."""
        self._held = list(self._chunks()) if self._size * self._cells <= _HELD else []
        self._room = self._new_room()
        try:
            yield
        finally:
            self._held, self._room = [], None

    def _chunks(self) -> Iterator[tuple[slice, list[Any]]]:
        """Some rows at a time, with each predictor's S on them."""
        if self._held:
            yield from self._held
            return
        for rows in in_chunks(self._size, min(self._cells, _CELLS // _LEAST_ROWS), _CELLS):
            yield slice(rows[0], rows[-1] + 1), [own.on(rows) for own in self._stored]

    def _summed(self, sums: Array, is_upper: bool = False, out: Array | None = None) -> Array:
        """M' times a matrix with a row for each layer's stored columns.

        If it `is_upper`, a term's rows are 0 to the left of its layer, or of its own runs.
        """
        each = [
            (self._stored[k], c, x) for (k, c), x in zip(self._layers, self._spans, strict=True)
        ]
        found = self._constants.T.dot(sums[[span.start + x.constant for x, _, span in each]], out)
        for stored, c, span in each:
            found[stored.plain] += sums[span][stored.plain_places]
            for own, places, matrix in stored.parts[c]:
                first = is_upper * (span.start + stored.has_runs * places.start)
                found[own, first:] += matrix.T @ sums[span][places, first:]
        return found

    def times(self, theta: Array) -> Array:
        """Xθ, as layers × rows."""
        each = [(k, self._stored[k].stored(theta, c)) for k, c in self._layers]
        return np.hstack([[x[k].dot(own) for k, own in each] for _, x in self._chunks()])

    def crossprod(self, values: Array) -> Array:
        """X'v, for layers × rows."""
        sums = np.zeros(self._spans[-1].stop)
        for rows, x in self._chunks():
            for (k, _), own, span in zip(self._layers, values, self._spans, strict=True):
                sums[span] += x[k].crossprod(np.ascontiguousarray(own[rows]))
        return self._summed(sums[:, None])[:, 0]

    def cross(self, z: SparseRows) -> Array:
        """Z'X, for a Z that has the layers' rows one after the other."""
        sums = [np.zeros((z.width, self._stored[k].width)) for k, _ in self._layers]
        for rows, x in self._chunks():
            for layer, ((k, _), out) in enumerate(zip(self._layers, sums, strict=True)):
                own, first = x[k].rows(), layer * self._size
                at, ones = slice(first + rows.start, first + rows.stop), np.ones(len(own))
                cross_rows(z.columns[at], z.values[at], own.columns, own.values, ones, out)
        return self._summed(np.hstack(sums).T).T

    def gram(self, h: Array) -> Array:
        """X'HX, for layers × layers × rows. It is U + U', of which U costs half."""
        of_layer = [k for k, _ in self._layers]
        upper, mapped = self._room or self._new_room()
        upper[:] = 0
        halves = {  # kernels add to contiguous matrices
            (a, b): np.ascontiguousarray(upper[self._spans[a], self._spans[b]])
            for a, b in zip(*np.triu_indices(len(h)), strict=True)
            if h[a, b].any()
        }
        for rows, x in self._chunks():
            for (a, b), out in halves.items():
                x[of_layer[a]].add_cross(x[of_layer[b]], np.ascontiguousarray(h[a, b, rows]), out)
        for (a, b), own in halves.items():
            is_half = a != b and of_layer[a] == of_layer[b]
            upper[self._spans[a], self._spans[b]] = own + own.T if is_half else own
        return plus_transpose(self._summed(self._summed(upper, True, mapped).T))

    def variances(self, root: Array) -> Array:
        """Of the first layer in each row, if θ has the covariance RR'."""
        own = self._stored[0].stored(root, 0)
        return np.concatenate([x[0].squares(own) for _, x in self._chunks()])
