"""Partial effects as tables, and the summaries that a file needs to give them."""

from contextlib import suppress

import numpy as np
import pandas as pd

from gamboost.effects.average_effect import all_means
from gamboost.effects.linear_predictor import LinearPredictor
from gamboost.effects.marginals import can_average, marginal
from gamboost.effects.partial.band import with_ends
from gamboost.effects.partial.effect import (
    Effect,
    EffectOptions,
    grouped,
    link_effects,
)
from gamboost.effects.partial.main_effect import has_main_effect, main_effects
from gamboost.effects.partial.partial_dependence import (
    all_shares,
    leading_variables,
    needs_partial_dependence,
)
from gamboost.effects.partial.random import random_table
from gamboost.effects.partial.response import focal_columns, response_effects
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.errors import some
from gamboost.fit.fit import Fit
from gamboost.frame.expression import Name, title
from gamboost.frame.reading import Sample
from gamboost.learners.basis.basis import or_identity
from gamboost.linalg.design import Design
from gamboost.linalg.storage import SparseRows

_MOST_SUMMARISED = 1000  # terms. Beyond that, only the selected ones can be plotted from a file.


def selected(fit: Fit) -> list[int]:
    """The selected terms, without an intercept and random effects."""
    kinds = fit.structure.terms.kinds
    return [term for term in fit.totals if kinds[term] not in ("constant", "random")]


def evaluated_effects(part: Part, summary: TrainingSummary, options: EffectOptions) -> list[Effect]:
    """An effect per term, or per decomposed variable."""
    terms = selected(part.fit) if part.terms is None else part.terms
    return [
        effect.evaluated(part, options)
        for label, group in grouped(part.structure, terms).items()
        for effect in effects_to_show(part, summary, label, group)
    ]


def effects_to_show(
    part: Part, summary: TrainingSummary, label: str, terms: list[int]
) -> list[Effect]:
    """The effects of one group. Large trees show the named variables, or else the leading ones."""
    names = {*part.structure.columns(terms), *map(str, part.structure.terms.variables[terms[0]])}
    shown = names.intersection(part.named) or set(map(title, leading_variables(part.fit, terms[0])))
    return link_effects(part.structure, summary, terms, label, shown)


def effect_table(part: Part, summary: TrainingSummary, options: EffectOptions) -> pd.DataFrame:
    """The result of `effect`."""
    structure, terms = part.structure, part.terms or []
    labels = [structure.labels[term] for term in terms]
    columns = [set(structure.columns([term])) for term in terms]
    related = terms and (len(grouped(structure, terms)) == 1 or set.intersection(*columns))
    found: list[Effect]
    if terms and set(terms) <= set(structure.random_terms) and options.random_by_level:
        if options.derivative:
            raise ValueError(f"A derivative needs a smooth curve, unlike {labels[0]}.")
        each_term = [random_table(part, term, options) for term in terms]
        return pd.concat(each_term, ignore_index=True)
    if options.response and (focal := focal_columns(part, terms)):
        joint = tuple(dict.fromkeys(name for names in focal for name in names))
        one_by_one = needs_partial_dependence(structure.terms[terms[0]]) and len(joint) > 2
        each = focal if one_by_one else [joint]
        found = [x for names in each for x in response_effects(part, summary, names, options)]
    elif has_main_effect(structure, terms, part.named_columns, options.at):
        found = main_effects(structure, summary, terms, part.named_columns)
    elif options.response or not related:
        raise ValueError(f"effect() takes one term, or terms of one variable: {some(labels)}.")
    elif not (found := link_effects(structure, summary, terms, " + ".join(labels), part.named)):
        if options.derivative or len(terms) > 1:
            raise ValueError(f"{labels[0]} reads a matrix, so it has only coefficients to show.")
        return _coefficient_table(part, terms[0], options)
    found = found if options.response else [effect.at(options.at) for effect in found]
    tables = [effect.evaluated(part, options).to_frame() for effect in found]
    return tables[0] if len(tables) == 1 else pd.concat(tables, ignore_index=True)


def _coefficient_table(part: Part, term: int, options: EffectOptions) -> pd.DataFrame:
    """The coefficients of a term on a matrix, which has no evaluation grid."""
    basis = part.structure.terms[term]
    table = {"column": basis.names, "effect": basis.reported(part.fit.coefficients(term))}
    if band := options.band:
        designs = {term: Design(SparseRows.dense(or_identity(basis.to_user_units, basis.width)))}
        size, refit = basis.width // part.structure.outputs, band.refit_of(part, [term])
        predictors = [(refit, LinearPredictor.of(part.structure, size, designs))]
        boosted = {} if part.fit.covariance else {"boosted": table["effect"]}
        ends = map(np.ravel, with_ends(band, refit, predictors, "link"))
        table |= dict(zip(["effect", "lower", "upper"], ends, strict=True)) | boosted
    return pd.DataFrame(table)


def complete_summary(fit: Fit, sample: Sample) -> TrainingSummary:
    """A summary that holds all that effects and plots will ask of the training rows."""
    structure = fit.structure
    summary = TrainingSummary.of(sample, structure)
    count = len(structure.labels)
    terms = list(range(count) if count <= _MOST_SUMMARISED else fit.totals)
    each = ([term for term in terms if term in p.terms] for p in structure.predictors)
    groups = (group for own in each for group in grouped(structure, own).values())
    for group in [*groups, *([term] for term in terms)]:
        with suppress(ValueError):  # too large to plot, now and later
            for effect in link_effects(structure, summary, group):
                if len(effect.grid.axes) == 2:
                    summary.near(*effect.grid.axes)
    for term in terms:
        if isinstance(by := structure.terms[term].by, Name) and not summary.is_factor(by.name):
            summary.rug(by.name)
    for term in terms:
        if can_average(structure, term) and not needs_partial_dependence(structure.terms[term]):
            for name in structure.columns([term]):
                marginal(structure, summary, name)
    for name in structure.columns(terms) + structure.offset_columns:
        summary.typical(name)
    if structure.roles.given_offset:
        summary.typical_offset()
    for own in fit.each:
        summary.shares.update(all_shares(own, summary))
        summary.means.update(all_means(own, summary))
    return summary
