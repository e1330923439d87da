"""Bands around effects and predictions. The estimate and its band come from one refit."""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.linear_predictor import LinearPredictor
from gamboost.effects.partial.evaluation_grid import EvaluationGrid
from gamboost.effects.scales import scale_of
from gamboost.effects.uncertainty import Uncertain
from gamboost.effects.which import Part
from gamboost.fit.fit import Fit, Structure
from gamboost.linalg.cone import Cone

_PROBES = 4
Predictors = Sequence[tuple[Fit, LinearPredictor]]  # one or all, each with its part of a fit


class Band(NamedTuple):
    level: float
    simultaneous: bool
    refit: Callable[[Collection[int]], Fit]  # which serves some of the model's terms
    structure: Structure  # of the whole model

    def refit_of(self, part: Part, terms: Collection[int]) -> Fit:
        """The refit of one predictor, or of all, for some of its terms."""
        if len(part.structure.predictors) > 1:
            return self.refit(terms)
        first = self.structure.predictors[part.position].terms.start
        return self.refit([first + term for term in terms]).of(part.position)


def on_scale(fit: Fit, predictors: Predictors, type: str) -> Array:
    """A row for each class, or only one, on the scale "link", "response" or "mean"."""
    family = fit.structure.family.with_nuisance(fit.path.end.nuisance)
    f = np.vstack([predictor.values(own.totals) for own, predictor in predictors])
    return scale_of(family, type).shown(family, f)


def with_ends(
    band: Band, refit: Fit, predictors: Predictors, type: str,
    arrange: Callable[[Array, int], Array] = lambda end, side: end,
) -> list[Array]:  # fmt: skip
    """As `on_scale`, followed by the lower and the upper end."""
    family = refit.structure.family.with_nuisance(refit.path.end.nuisance)
    scale = scale_of(family, type)
    found = Uncertain.at(family, predictors, scale.of)
    ends = found.ends(band.level, band.simultaneous)
    lower, upper = map(scale.back, ends if scale.of else map(arrange, ends, (1, -1)))
    return [scale.back(found.values), np.minimum(lower, upper), np.maximum(lower, upper)]


def narrowed_if_monotone(
    structure: Structure,
    terms: Sequence[int],
    grid: EvaluationGrid,
    predictor: LinearPredictor,
    end: Array,
    side: int,
) -> Array:
    """The lower (`side` 1) or upper (−1) end of a band. A rising curve stays above what it passed.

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
            forward = np.maximum.accumulate(side * end, axis)
            backward = np.flip(np.maximum.accumulate(np.flip(side * end, axis), axis), axis)
            end = np.where(signs, side * np.where(signs == side, forward, backward), end)
    return end.reshape(predictor.shape)
