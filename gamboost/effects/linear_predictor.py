"""The sum of some terms at some points. Predictions, effects, slopes and bands all read this."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.average_effect import Mean, TermOnRows
from gamboost.fit.fit import Structure
from gamboost.fit.path import Path
from gamboost.fit.terms import TermDesign, add_effects
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis
from gamboost.learners.learner import OnRows, Update
from gamboost.linalg.design import Design

Offset: TypeAlias = Array | float  # one number, one for each point, or a row for each class


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """Σ design(term) · total(term), less any `means`, plus any `offset`.

    It holds no coefficients, so it serves the fit, a bootstrap draw and a refit alike.
    """

    shape: tuple[int, int]  # of the values: a row per class, or only one, and a column per point
    terms: Collection[int]
    design: Callable[[int], TermDesign]  # asked for term by term, so that few need be in memory
    offset: Offset | None = None  # None for an effect, as opposed to a prediction
    means: Mapping[int, Mean] = field(default_factory=dict)  # of the terms to centre
    # What adds all terms with a total to classes × points, if that beats going term by term.
    add_all: Callable[[Mapping[int, Update], Array], None] | None = None

    @classmethod
    def of(
        cls, structure: Structure, size: int, designs: Mapping[int, TermDesign],
        offset: Offset | None = None, means: Mapping[int, Mean] | None = None,
    ) -> "LinearPredictor":  # fmt: skip
        """The sum of some designs that are already built, each on `size` points."""
        return cls((structure.outputs, size), designs, designs.__getitem__, offset, means or {})

    def values(self, totals: Mapping[int, Update]) -> Array:
        """The values under some totals of the terms. A term without a total counts as 0."""
        values = np.zeros(self.shape)
        if self.add_all:
            self.add_all({term: x for term, x in totals.items() if term in self.terms}, values)
        else:
            add_effects(self.design, self.terms, totals, values.ravel())
        for term in self.means.keys() & totals.keys():
            values -= self.means[term](totals[term])[:, None]
        if self.offset is not None:
            values += self.offset
        return values

    def increments(self, path: Path) -> Array:
        """What each step adds to the values on new rows, as steps × classes × rows."""
        out = np.zeros((len(path), *self.shape))
        for term in self.terms:
            design = self.design(term)
            assert isinstance(design, TermOnRows)
            steps, updates = path.updates(term)
            design.add_each(updates, effects := np.zeros((len(steps), *self.shape)))
            out[steps] = effects
        return out


class WeightedSum(NamedTuple):
    """A linear combination of one term's designs, such as a difference quotient."""

    summands: Sequence[tuple[Array, OnRows]]  # each with a weight for every point

    def add(self, update: Update, out: Array) -> None:
        for weights, design in self.summands:
            out += (weights * design.dot(update).reshape(-1, len(weights))).ravel()


def at_points(structure: Structure, basis: Basis, points: Frame) -> OnRows:
    """A term's design on a list of points, even if the model was fitted on a grid's margins."""
    if structure.on_grid:
        return Design(basis.encoder.rows(points), basis.transform)
    return basis.on(points)
