"""Bands around effects and predictions, from whatever knows the uncertainty of a form."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Protocol

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.centring import Mean
from gamboost.effects.linear_predictor import Form, Piece
from gamboost.effects.partial.evaluation_grid import Lattice
from gamboost.effects.parts import Part
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.prediction.tables import Offset, response_of
from gamboost.families.laws import responds_by_class
from gamboost.fit.fit import Structure
from gamboost.frame.frame import Frame
from gamboost.linalg.cone import Cone

_BLOCK = 2**13  # rows whose designs are held at a time
_PROBES = 4


class Band(Protocol):
    """The lower and the upper ends, with a row per class and a column per point."""

    def on_link(self, part: Part, form: Form) -> tuple[Array, Array]: ...
    def of_classes(self, part: Part, form: Form) -> tuple[Array, Array]: ...


def with_ends(
    band: Band, part: Part, form: Form, response: bool,
    arrange: Callable[[Array], Array] = np.asarray,
) -> Array:  # fmt: skip
    """The boosted values, and the ends. A band is widened where it would exclude those values."""
    fit, family = part.fit, part.fit.structure.family

    def on_scale(f: Array) -> Array:
        return np.atleast_2d(response_of(fit, f).T) if response else f

    values = on_scale(form.values(fit.totals))
    if response and responds_by_class(family):
        ends = list(band.of_classes(part, form))
    else:
        ends = [on_scale(arrange(end)) for end in band.on_link(part, form)]
    return np.array([values, np.min([values, *ends], axis=0), np.max([values, *ends], axis=0)])


def sorted_if_monotone(
    structure: Structure, terms: Sequence[int], lattice: Lattice, form: Form, end: Array
) -> Array:
    """Sorting the ends of a band around a monotone curve can only help it to cover.

    A line counts as monotone if it is so for some random coefficients that the constraints allow.
    """
    constraints = {term: x for term in terms if (x := structure.terms[term].constraint)}
    if len(lattice.axes) > 1 or not 0 < len(constraints) == len(terms):
        return end
    rng, probes = np.random.default_rng(0), []
    cones = {term: Cone(constraint.matrix) for term, constraint in constraints.items()}
    for _ in range(_PROBES):
        draws = {term: rng.normal(size=structure.terms[term].width) for term in terms}
        for sign in 1, -1:
            probes.append(form.values({t: cones[t].project(sign * x) for t, x in draws.items()}))
    names, shape = [*lattice.factors, *lattice.axes], (len(end), *lattice.shape)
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
    return end.reshape(form.shape)


def predicted_with_band(
    band: Band, part: Part, rows: NewData, response: bool, start: Offset
) -> pd.DataFrame:
    """`fit`, `lower` and `upper`, for each class if there are several."""
    structure, family = part.fit.structure, part.fit.structure.family
    bases = {term: structure.terms[term] for term in part.fit.totals}
    frame, places = rows.complete(x for basis in bases.values() for x in basis.variables)
    places = np.arange(len(rows)) if places is None else places
    by_level = response and responds_by_class(family)
    classes = list(structure.levels) if by_level else structure.classes
    table = np.full((3, len(classes) or 1, len(rows)), np.nan)
    starts = np.broadcast_to(start, (len(structure.classes) or 1, len(rows)))
    for block, own, averaged in _blocks(structure, list(bases), rows, frame):
        pieces = (Piece(term, x.on(block)) for term, x in bases.items() if term not in averaged)
        means = (mean(part.fit.totals[term])[:, None] for term, mean in averaged.items())
        form = replace(
            Form.of(structure, len(own), pieces), start=sum(means, starts[:, places[own]])
        )
        table[:, :, places[own]] = with_ends(band, part, form, response)
    for basis in bases.values() if len(places) else ():
        rows.count_beyond(basis, frame)
    names = pd.Index(["fit", "lower", "upper"])
    columns = pd.MultiIndex.from_product([names, classes]) if classes else names
    return pd.DataFrame(table.reshape(len(columns), -1).T, rows.index, columns)


def _blocks(
    structure: Structure, terms: list[int], rows: NewData, frame: Frame
) -> Iterator[tuple[Frame, Array, dict[int, Mean]]]:
    """Some rows with their positions, and the terms whose average effect stands in for them all."""
    if structure.on_grid:
        yield frame, np.arange(len(rows)), {}
        return
    stand_ins, needed = rows.stand_ins, np.zeros((len(frame), len(terms)), bool)
    if stand_ins:
        for j, term in enumerate(terms):
            needed[:, j] = stand_ins.needed(structure.terms[term], frame)
    patterns = needed[:1]
    kinds: Array = np.zeros(len(frame), int)
    if needed.any():
        patterns, kinds = np.unique(needed, axis=0, return_inverse=True)
    for kind, pattern in enumerate(patterns):
        means = {t: stand_ins.mean(structure, t) for t in compress(terms, pattern) if stand_ins}
        alike = np.flatnonzero(kinds.ravel() == kind)
        for own in np.array_split(alike, -(-len(alike) // _BLOCK)):
            yield frame.take(own), own, means
