"""One predictor's values on some rows, as a sum over its variables or its terms."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import TermOnRows
from gamboost.effects.explanation.pairs import MainEffects
from gamboost.effects.linear_predictor import Offset
from gamboost.effects.marginals import can_average
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.training_summary import OFFSET, TrainingSummary
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import is_missing
from gamboost.learners.btree import Trees
from gamboost.trees.features import Features
from gamboost.trees.forest import Forest

_MOST_LISTED = 1000  # variables. Beyond that, those of no selected term get no column of zeros.
Sums = Mapping[str | None, Array]  # classes × rows for each variable, and under None the offset


def contribution_table(
    fit: Fit, summary: TrainingSummary, rows: NewData, offset: Offset, by: str
) -> pd.DataFrame:
    """A column for the offset and each "variable" or "term", and all these for each class."""
    structure = fit.structure
    if by == "term":
        names = [structure.labels[term] for term in fit.totals]
    elif len(names := structure.all_columns) > _MOST_LISTED:
        names = structure.columns(fit.totals)
    values = np.zeros((1 + len(names), structure.outputs, len(rows)))
    values[0] += offset
    if by == "term":
        for (term, total), out in zip(fit.totals.items(), values[1:], strict=True):
            rows.design(structure, term).add(total, out.ravel())
    else:
        _add_by_variable(fit, summary, rows, dict(zip([None, *names], values, strict=True)))
    first = OFFSET
    while first in names:
        first += "_"
    columns = pd.Index([first, *names], name=by)
    if structure.classes:
        columns = pd.MultiIndex.from_product([structure.classes, columns], names=["class", by])
    table = values.swapaxes(0, 1).reshape(len(columns), len(rows)).T
    return pd.DataFrame(table, rows.index, columns, copy=False)


def _add_by_variable(fit: Fit, summary: TrainingSummary, rows: NewData, sums: Sums) -> None:
    structure = fit.structure
    pairs = [t for t in structure.without_trees(fit.totals) if can_average(structure, t)]
    main_effects = MainEffects(fit, summary, pairs)
    for term, total in fit.totals.items():
        design, owners = rows.design(structure, term), _owners(structure, term)
        if isinstance(total, Forest):
            _add_trees(structure, design, total, sums)
        elif len(owners) == 1:
            design.add(total, sums[owners[0]].ravel())
        else:
            remainder = design.dot(total).reshape(structure.outputs, -1)
            columns = {name: design.frame.column(name) for name in design.term.columns}
            each = main_effects.of(term, columns) if term in pairs else None
            for name, effect in zip(owners, each or (), strict=False):
                effect[:, design.averaged] = 0  # the term then ignores all its variables
                sums[name][:] += effect
                remainder -= effect
            _add_equally(remainder, owners, sums)


def _owners(structure: Structure, term: int) -> Sequence[str | None]:
    """The variables that share a term. A random slope belongs to its group, as in `which`."""
    groups = structure.scope.column_names(structure.terms[term].random_groups)
    return groups or structure.columns([term]) or [None]


def _add_equally(
    values: Array, owners: Sequence[str | None], sums: Sums, rows: Array | slice = slice(None)
) -> None:
    part = values / len(owners)
    for name in owners:
        sums[name][:, rows] += part


def _add_trees(structure: Structure, design: TermOnRows, forest: Forest, sums: Sums) -> None:
    """Each split gives its variable the change in the mean. The roots' means go to any `by`."""
    basis, columns = design.basis, structure.scope.column_names
    assert isinstance(basis, Trees)
    owners = [columns([x]) for x in basis.split_on]
    roots: Sequence[str | None] = columns([basis.by]) if basis.by else [None]
    for rows, features in design.blocks():
        assert isinstance(features, Features)
        for own, values in zip([*owners, roots], features.by_variable(forest), strict=True):
            _add_equally(values, own, sums, rows)
    if design.mean:
        _add_equally(design.mean(forest)[:, None], roots, sums, design.averaged)
    for name, column in design.frame.columns.items() if design.missing.any() else ():
        sums[name][:, is_missing(column)] = np.nan
