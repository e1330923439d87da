"""The terms that are shrunken together, and how the scores of all are found at once."""

import math
from collections.abc import Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array, DenseOrSparse
from gamboost.engine.search.candidates import centred_squares
from gamboost.fit.terms import ColumnDesigns, design_of
from gamboost.shrinkage.directions import Directions
from gamboost.shrinkage.prior import Batch, shapes_of


class Members(NamedTuple):
    batch: Batch
    terms: Array
    places: Array  # terms × directions: where the shrunken ones stand among all scores


class Decomposed:
    """Terms with `Directions` of their own."""

    def __init__(self, each: Mapping[int, Directions]) -> None:
        self._each, self.size = each, 0
        carriers = (term for term, own in each.items() if own.constants)
        self.with_constant = sorted(carriers, key=lambda term: math.prod(each[term].factor.shape))
        alike: dict[tuple[int, ...], list[tuple[Array, int, Array]]] = {}
        for term, own in each.items():
            shapes = shapes_of(own)
            self.size += own.constants + shapes.shape[1]
            places = np.arange(self.size - shapes.shape[1], self.size)
            alike.setdefault(shapes.shape, []).append((shapes, term, places))
        stacks = (map(np.array, zip(*found, strict=True)) for found in alike.values())
        self.members = [Members(Batch(shapes), terms, places) for shapes, terms, places in stacks]

    def __getitem__(self, term: int) -> Directions:
        return self._each[term]

    def scores(self, weighted: Array) -> Array:
        return np.concatenate([own.scores(weighted) for own in self._each.values()])

    def squares(self, rows: Array, values: Array) -> Array:
        """For each score, the sum of what some rows add to it, squared."""
        return np.concatenate([own.squares(rows, values) for own in self._each.values()])

    def whole(self, weights: Array) -> Array:
        """Each direction's X'HX. It is 1, unless random effects take a part of that."""
        return np.concatenate([own.whole(weights) for own in self._each.values()])


class Columns:
    """glmboost's, of which there may be 100,000. Each is its own direction."""

    def __init__(
        self,
        designs: ColumnDesigns,
        terms: range,
        matrix: DenseOrSparse,
        squares: Array,
        kinds: Array,
    ) -> None:
        """`squares` holds each column's X'WX."""
        span = slice(terms.start, terms.stop)
        self._designs, self._first, self._kinds = designs, terms.start, kinds
        self._matrix, self._means, self.size = matrix, designs.means[span], len(terms)
        self._squares, self._factors = squares, (squares > 0) / np.sqrt(squares + (squares <= 0))
        self._built: dict[int, Directions] = {}
        slopes = np.flatnonzero((squares > 0) & np.isin(kinds[span], ["linear", "levels"]))
        constants = np.flatnonzero(kinds[span] == "constant")
        self.with_constant: list[int] = (constants + terms.start).tolist()
        self.members = [
            Members(Batch(np.ones((1, 1, width))), own + terms.start, own[:, None][:, :width])
            for own, width in [(slopes, 1), (constants, 0)]
            if own.size
        ]

    def __getitem__(self, term: int) -> Directions:
        if term not in self._built:
            j, constants = [term - self._first], int(self._kinds[term] == "constant")
            self._built[term] = Directions(
                design_of(self._designs, term), self._squares[j], self._factors[j], constants,
                1 - constants, np.zeros(0),
            )  # fmt: skip
        return self._built[term]

    def scores(self, weighted: Array) -> Array:
        padded = np.pad(weighted, (0, self._matrix.shape[1] - len(weighted)))
        return self._factors * (self._matrix @ padded - self._means * weighted.sum())

    def squares(self, rows: Array, values: Array) -> Array:
        columns = self._matrix[:, rows]
        columns = columns if isinstance(columns, np.ndarray) else columns.toarray()
        return self._factors**2 * ((columns - self._means[:, None]) ** 2 @ values**2)

    def whole(self, weights: Array) -> Array:
        return self._factors**2 * centred_squares(self._matrix, self._means, weights)


Candidates: TypeAlias = Decomposed | Columns
