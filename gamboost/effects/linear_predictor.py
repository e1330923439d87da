"""Values that are linear in the terms' totals: effects, their slopes, and predictions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.centring import Mean
from gamboost.effects.partial.partial_dependence import Averaged
from gamboost.fit.fit import Structure
from gamboost.frame.frame import Frame
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design

Totals = Mapping[int, Update]


class Piece(NamedTuple):
    term: int
    design: OnRows | Averaged
    factor: Array | float = 1.0  # one for all points, or one for each


@dataclass(frozen=True, eq=False)
class Form:
    """Its values have a row per class, or only one, and a column per point."""

    shape: tuple[int, int]
    pieces: list[Piece]
    means: Mapping[int, Mean] = field(default_factory=dict)  # of the terms to centre
    start: Array | float | None = None  # the offset, which makes it a prediction

    @classmethod
    def of(cls, structure: Structure, size: int, pieces: Iterable[Piece]) -> "Form":
        return cls((len(structure.classes) or 1, size), list(pieces))

    def values(self, totals: Totals) -> Array:
        values = np.zeros(self.shape) + (0.0 if self.start is None else self.start)
        for term, design, factor in self.pieces:
            if term in totals:
                values += factor * design.dot(totals[term]).reshape(self.shape)
        for term in self.means.keys() & totals.keys():
            values -= self.means[term](totals[term])[:, None]
        return values


def at_points(structure: Structure, term: int, points: Frame) -> OnRows:
    """A list of points has no margins, even if the model was fitted on a grid."""
    basis = structure.terms[term]
    if structure.on_grid:
        return Design(basis.encoder.rows(points), basis.transform)
    return basis.on(points)
