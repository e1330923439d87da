"""Bands around effects and predictions, from the uncertainty of a linear predictor."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.linear_predictor import LinearPredictor, Offset
from gamboost.effects.partial.evaluation_grid import EvaluationGrid
from gamboost.effects.parts import Part
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.prediction.tables import response_of
from gamboost.families.laws import responds_by_class
from gamboost.fit.fit import Structure
from gamboost.linalg.cone import Cone

_BLOCK = 2**13  # rows whose designs are held at a time
_PROBES = 4


class Band(Protocol):
    """The lower and the upper ends, with a row per class and a column per point."""

    def on_link(self, part: Part, predictor: LinearPredictor) -> tuple[Array, Array]: ...
    def of_classes(self, part: Part, predictor: LinearPredictor) -> tuple[Array, Array]: ...


def with_ends(
    band: Band, part: Part, predictor: LinearPredictor, response: bool,
    arrange: Callable[[Array], Array] = np.asarray,
) -> Array:  # fmt: skip
    """The boosted values, and the ends. A band is widened where it would exclude those values."""
    fit, family = part.fit, part.fit.structure.family

    def on_scale(f: Array) -> Array:
        return np.atleast_2d(response_of(fit, f).T) if response else f

    values = on_scale(predictor.values(fit.totals))
    if response and responds_by_class(family):
        ends = list(band.of_classes(part, predictor))
    else:
        ends = [on_scale(arrange(end)) for end in band.on_link(part, predictor)]
    return np.array([values, np.min([values, *ends], axis=0), np.max([values, *ends], axis=0)])


def sorted_if_monotone(
    structure: Structure,
    terms: Sequence[int],
    grid: EvaluationGrid,
    predictor: LinearPredictor,
    end: Array,
) -> Array:
    """Sorting the ends of a band around a monotone curve can only help it to cover.

    A line counts as monotone if it is so for some random coefficients that the constraints allow.
    """
    constraints = {term: x for term in terms if (x := structure.terms[term].constraint)}
    if len(grid.axes) > 1 or not 0 < len(constraints) == len(terms):
        return end
    rng, probes = np.random.default_rng(0), []
    cones = {term: Cone(constraint.matrix) for term, constraint in constraints.items()}
    for _ in range(_PROBES):
        draws = {term: rng.normal(size=structure.terms[term].width) for term in terms}
        for sign in 1, -1:
            probes.append(
                predictor.values({t: cones[t].project(sign * x) for t, x in draws.items()})
            )
    names, shape = [*grid.factors, *grid.axes], (len(end), *grid.shape)
    constrained = (x for term in terms for x in structure.terms[term].constrained)
    end, tolerance = end.reshape(shape), 1e-9 * np.abs(probes).max()
    for name in structure.scope.column_names(constrained):
        if name in names:
            axis = 1 + names.index(name)
            steps = np.diff(np.reshape(probes, (-1, *shape)), axis=axis + 1)
            rises, falls = (
                (x > tolerance).any((0, axis + 1), keepdims=True)[0] for x in (steps, -steps)
            )
            signs = rises.astype(int) - falls
            end = np.where(signs, signs * np.sort(signs * end, axis), end)
    return end.reshape(predictor.shape)


def predicted_with_band(
    band: Band, part: Part, rows: NewData, response: bool, offset: Offset
) -> pd.DataFrame:
    """`fit`, `lower` and `upper`, for each class if there are several."""
    structure, family = part.fit.structure, part.fit.structure.family
    frame, missing = rows.read(x for t in part.fit.totals for x in structure.terms.variables[t])
    designs = {term: rows.design(structure, term, (frame, missing)) for term in part.fit.totals}
    by_level = response and responds_by_class(family)
    classes = list(structure.levels) if by_level else structure.classes
    table = np.full((3, len(classes) or 1, len(rows)), np.nan)
    offsets = np.broadcast_to(offset, (structure.outputs, len(rows)))
    complete = np.flatnonzero(~missing)
    size = len(rows) if structure.on_grid else _BLOCK  # a grid's rows cannot be taken apart
    for block in (complete[start : start + size] for start in range(0, len(complete), size or 1)):
        own = designs if structure.on_grid else {t: x.take(block) for t, x in designs.items()}
        predictor = LinearPredictor.of(structure, len(block), own, offsets[:, block])
        table[:, :, block] = with_ends(band, part, predictor, response)
    names = pd.Index(["fit", "lower", "upper"])
    columns = pd.MultiIndex.from_product([names, classes]) if classes else names
    return pd.DataFrame(table.reshape(len(columns), -1).T, rows.index, columns)
