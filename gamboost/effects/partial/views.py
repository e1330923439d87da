"""A model's terms, looked at: their matrices, and their effects as tables."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import all_means
from gamboost.effects.linear_predictor import LinearPredictor
from gamboost.effects.partial.band import with_ends
from gamboost.effects.partial.curves import Effect, View, effects, grouped
from gamboost.effects.partial.partial_dependence import (
    all_shares,
    leading_variables,
    needs_partial_dependence,
)
from gamboost.effects.partial.response import moving_columns, offset_columns, response_effects
from gamboost.effects.parts import Part
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import some
from gamboost.fit.designs import Designs, design_of
from gamboost.fit.fit import Fit
from gamboost.frame.expression import Name, title
from gamboost.frame.reading import Sample
from gamboost.learners.basis.basis import or_identity
from gamboost.linalg.design import Design
from gamboost.linalg.storage import SparseRows
from gamboost.plotting.canvas import MOST_PANELS

_MOST_SUMMARISED = 1000  # terms. Beyond that, only the selected ones can be plotted from a file.


def strengths(fit: Fit, what: str, terms: list[int]) -> pd.Series:
    """As in mboost, a df that was asked for is reported even if the data cannot attain it."""
    bases = (fit.structure.terms[term] for term in terms)
    asked = ((x.df or fit.dfs[t]) - x.uncounted_df for t, x in zip(terms, bases, strict=True))
    values = fit.lambdas[terms] if what == "lambda" else list(asked)
    return pd.Series(values, [fit.structure.labels[term] for term in terms], float, what)


def design(fit: Fit, designs: Designs, term: int) -> Array:
    """The matrix whose product with the reported coefficients is the partial effect."""
    own, units = design_of(designs, term), fit.structure.terms[term].to_user_units
    stored = own.storage.to_sparse()
    matrix = stored.toarray() if own.transform is None else stored @ own.transform
    return matrix if units is None else matrix @ np.linalg.inv(units)


def selected(fit: Fit) -> list[int]:
    return [term for term in fit.totals if fit.structure.terms.kinds[term] != "constant"]


def evaluated(part: Part, summary: TrainingSummary, view: View) -> list[Effect]:
    """An effect per term, or per decomposed variable."""
    terms = selected(part.fit) if part.terms is None else part.terms
    return [
        effect.evaluated(part, view)
        for label, group in grouped(part.fit.structure, terms).items()
        for effect in worth_showing(part, summary, label, group)
    ]


def worth_showing(
    part: Part, summary: TrainingSummary, label: str, terms: list[int]
) -> list[Effect]:
    structure = part.fit.structure
    names = {*structure.columns(terms), *map(str, structure.terms.variables[terms[0]])}
    leading = set(map(title, leading_variables(part.fit, terms[0], MOST_PANELS)))
    return effects(structure, summary, label, terms, names.intersection(part.named) or leading)


def effect_table(part: Part, summary: TrainingSummary, view: View) -> pd.DataFrame:
    structure, terms = part.fit.structure, part.terms or []
    labels = [structure.labels[term] for term in terms]
    columns = [set(structure.columns([term])) for term in terms]
    if view.response and (moving := moving_columns(part, terms)):
        joint = [tuple(dict.fromkeys(name for names in moving for name in names))]
        each = (
            moving
            if needs_partial_dependence(structure.terms[terms[0]]) and len(joint[0]) > 2
            else joint
        )
        found = [x for names in each for x in response_effects(part, summary, names, view.at)]
        return _stacked(found, part, view)
    related = terms and (len(grouped(structure, terms)) == 1 or set.intersection(*columns))
    if view.response or not related:
        raise ValueError(f"effect() takes one term, or terms of one variable: {some(labels)}.")
    if partial := effects(structure, summary, " + ".join(labels), terms, part.named):
        return _stacked(partial, part, view)
    if view.derivative or len(terms) > 1:
        raise ValueError(f"{labels[0]} reads a matrix, so it has only coefficients to show.")
    return _coefficient_table(part, terms[0], view)


def _stacked(found: Sequence[Effect], part: Part, view: View) -> pd.DataFrame:
    tables = [effect.evaluated(part, view).to_frame() for effect in found]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _coefficient_table(part: Part, term: int, view: View) -> pd.DataFrame:
    """For a term on a matrix, which has no grid."""
    basis = part.fit.structure.terms[term]
    table = {"column": basis.names, "effect": basis.reported(part.fit.coefficients(term))}
    if view.band:
        rows = Design(SparseRows.dense(or_identity(basis.to_user_units, basis.width)))
        size = basis.width // part.fit.structure.outputs
        predictor = LinearPredictor.of(part.fit.structure, size, {term: rows})
        table["lower"], table["upper"] = map(
            np.ravel, with_ends(view.band, part, predictor, False)[1:]
        )
    return pd.DataFrame(table)


def summaries(fit: Fit, sample: Sample) -> TrainingSummary:
    """All that effects and plots will ask of the training rows."""
    structure, fresh = fit.structure, TrainingSummary.of(sample, fit.structure)
    count = len(structure.labels)
    terms = list(range(count) if count <= _MOST_SUMMARISED else fit.totals)
    each = ([term for term in terms if term in p.terms] for p in structure.predictors)
    groups = (parts for own in each for parts in grouped(structure, own).values())
    for parts in [*groups, *([term] for term in terms)]:
        with suppress(ValueError):  # too large to plot, now and later
            for effect in effects(structure, fresh, "", parts):
                if len(effect.grid.axes) == 2:
                    fresh.near(*effect.grid.axes)
    for term in terms:
        if isinstance(by := structure.terms[term].by, Name) and not fresh.is_factor(by.name):
            fresh.rug(by.name)
    for name in structure.columns(terms) + offset_columns(structure):
        fresh.typical(name)
    if structure.roles.given_offset:
        fresh.typical_offset()
    for k in range(len(structure.predictors)):
        fresh.shares.update(all_shares(fit.of(k), fresh))
        fresh.means.update(all_means(fit.of(k), fresh))
    return fresh
