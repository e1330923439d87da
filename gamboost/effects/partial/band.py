"""Bands around effects and predictions, from the uncertainty of a linear predictor."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.evaluation_grid import EvaluationGrid
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.prediction.tables import labelled, response_of
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.effects.which import Part
from gamboost.fit.fit import Structure
from gamboost.linalg.cone import Cone

_BLOCK = 2**13  # rows whose designs are held at a time
_PROBES = 4


class Band(Protocol):
    """What gives the ends, as 2 × classes × points, from a predictor and its boosted values."""

    def on_link(self, part: Part, predictor: LinearPredictor, boosted: Array) -> Array: ...
    def of_classes(self, part: Part, predictor: LinearPredictor, boosted: Array) -> Array: ...


def values_and_ends(
    band: Band | None, part: Part, predictor: LinearPredictor, response: bool,
    arrange: Callable[[Array], Array] = np.asarray,
) -> Array:  # fmt: skip
    """The boosted values and, if there is a band, its lower and upper ends, stacked.

    The band is widened where it would exclude those values.
    """

    def on_scale(f: Array) -> Array:
        return np.atleast_2d(response_of(part.fit, f).T) if response else f

    values = on_scale(boosted := predictor.values(part.fit.totals))
    if band is None:
        return values[None]
    if response and part.structure.family.responds_by_class:
        ends = list(band.of_classes(part, predictor, boosted))
    else:
        ends = [on_scale(arrange(end)) for end in band.on_link(part, predictor, boosted)]
    return np.array([values, np.min([values, *ends], axis=0), np.max([values, *ends], axis=0)])


def sorted_if_monotone(
    structure: Structure,
    terms: Sequence[int],
    grid: EvaluationGrid,
    predictor: LinearPredictor,
    end: Array,
) -> Array:
    """One end of a band, sorted where the curve is monotone. That can only help it to cover.

    A line counts as monotone if it is so for some random coefficients that the constraints allow.
    """
    constraints = {term: x for term in terms if (x := structure.terms[term].constraint)}
    if len(grid.axes) > 1 or not 0 < len(constraints) == len(terms):
        return end
    rng = np.random.default_rng(0)
    cones = {term: Cone(constraint.matrix) for term, constraint in constraints.items()}
    draws = [{t: rng.normal(size=structure.terms[t].width) for t in terms} for _ in range(_PROBES)]
    probes = [
        predictor.values({term: cones[term].project(sign * x) for term, x in draw.items()})
        for draw in draws
        for sign in (1, -1)
    ]
    tolerance = 1e-9 * np.abs(probes).max()
    end = end.reshape(len(end), *grid.shape)
    constrained = (x for term in terms for x in structure.terms[term].constrained)
    for name in structure.scope.column_names(constrained):
        if name in grid.varying:
            axis = 1 + grid.varying.index(name)
            steps = np.diff(np.reshape(probes, (-1, *end.shape)), axis=axis + 1)
            rises, falls = (
                (x > tolerance).any((0, axis + 1), keepdims=True)[0] for x in (steps, -steps)
            )
            signs = rises.astype(int) - falls
            end = np.where(signs, signs * np.sort(signs * end, axis), end)
    return end.reshape(predictor.shape)


def predicted_with_band(
    band: Band, part: Part, rows: NewData, response: bool, offset: Offset
) -> Labelled:
    """`fit`, `lower` and `upper`, for each class if there are several."""
    structure = part.structure
    frame, missing = rows.read(x for t in part.fit.totals for x in structure.terms.variables[t])
    designs = {term: rows.design(structure, term, (frame, missing)) for term in part.fit.totals}
    by_level = response and structure.family.responds_by_class
    classes = list(structure.levels) if by_level else structure.classes
    table = np.full((3, len(classes) or 1, len(rows)), np.nan)
    offsets = np.broadcast_to(offset, (structure.outputs, len(rows)))
    complete = np.flatnonzero(~missing)
    is_whole = structure.on_grid or len(complete) == len(rows) <= _BLOCK
    size = max(len(rows), 1) if is_whole else _BLOCK
    for block in (complete[start : start + size] for start in range(0, len(complete), size)):
        own = designs if is_whole else {term: x.take(block) for term, x in designs.items()}
        predictor = LinearPredictor.of(structure, len(block), own, offsets[:, block])
        table[:, :, block] = values_and_ends(band, part, predictor, response)
    return labelled(table, rows.index, classes, pd.Index(["fit", "lower", "upper"]))
