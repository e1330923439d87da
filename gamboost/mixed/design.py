"""The design Z of all random effects. A *layer* is a predictor, or the predictor of one class."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.linalg.storage import SparseRows


class Grouping(NamedTuple):
    """One term: each row's level, and what multiplies that level's effects in each layer."""

    term: int
    codes: Array
    count: int  # type: ignore[assignment]  # of the levels
    x: Array  # layers × rows × effects

    @property
    def width(self) -> int:
        """The number of effects of each level."""
        return self.x.shape[2]

    @property
    def places(self) -> Array:
        """Rows × effects: where each row's stand among those of its term."""
        return self.codes[:, None] * self.width + np.arange(self.width)

    def sums(self, values: Array) -> Array:
        """By level, of values that have the rows first."""
        columns = values.reshape(len(values), -1).T
        sums = np.transpose([np.bincount(self.codes, own, self.count) for own in columns])
        return sums.reshape(self.count, *values.shape[1:])


class RandomDesign:
    """A vector of effects holds term after term, level after level. The largest term is first."""

    def __init__(self, groupings: Sequence[Grouping]) -> None:
        self.groupings = sorted(groupings, key=lambda own: -own.count * own.width)
        edges = [0, *accumulate(own.count * own.width for own in self.groupings)]
        self.spans, self.size = [slice(*pair) for pair in pairwise(edges)], edges[-1]

    def by_term(self, effects: Array) -> list[Array]:
        """Views of a vector, as levels × effects. A matrix keeps its columns as a last axis."""
        pairs = zip(self.groupings, self.spans, strict=True)
        rest = effects.shape[1:]
        return [effects[span].reshape(own.count, own.width, *rest) for own, span in pairs]

    def scaled(self, roots: Sequence[Array]) -> "RandomDesign":
        """ZΛ, whose effects v are standard normal if b = Λv has the covariance ΛΛ'."""
        pairs = zip(self.groupings, roots, strict=True)
        scaled = RandomDesign(
            [
                own._replace(x=own.x * root if root.size == 1 else own.x @ root)
                for own, root in pairs
            ]
        )
        scaled._columns = self._columns
        return scaled

    @cached_property
    def rows(self) -> SparseRows:
        """Z, with the layers' rows one after the other."""
        values = np.concatenate([own.x for own in self.groupings], axis=2)
        return SparseRows(self._columns, values.reshape(self._columns.shape), self.size)

    @cached_property
    def _columns(self) -> Array:
        pairs = zip(self.groupings, self.spans, strict=True)
        places = np.hstack([own.places + span.start for own, span in pairs])
        return np.tile(places.astype(np.uint32), (len(self.groupings[0].x), 1))

    def weighted(self, h: Array) -> SparseRows:
        """HZ in some layers, for their part of H: those layers × all layers × rows."""
        values = np.einsum("abn,bnk->ank", h, self.rows.values.reshape(*h.shape[1:], -1))
        values = values.reshape(-1, values.shape[2])
        return SparseRows(self._columns[: len(values)], values, self.size)

    def times(self, effects: Array) -> Array:
        """Layers × rows."""
        self.rows.add(effects, found := np.zeros(len(self._columns)))
        return found.reshape(len(self.groupings[0].x), -1)

    def crossprod(self, values: Array) -> Array:
        return self.rows.crossprod(values.ravel())
