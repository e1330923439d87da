"""The rows that a model was fitted to, in sentences: their number, weights and offset."""

from collections.abc import Iterator

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.families.base import weights_are_precisions
from gamboost.frame.columns import Column, is_missing, label
from gamboost.frame.expression import title
from gamboost.report.subject import Subject
from gamboost.report.wording import counted, listing, number


def described(subject: Subject) -> Iterator[str]:
    yield f"The model was fitted to {counted(subject.structure.size, 'observation')}."
    if rows := subject.rows:
        yield from _outcomes(subject, rows)
        yield from _left_out(subject, rows)
    else:
        yield "The saved model does not record whether any were left out."
    yield from _weights(subject)
    yield from _offset(subject)


def _outcomes(subject: Subject, rows: Problem) -> Iterator[str]:
    """Of classes and of censored values, whose counts say how much the rows can tell."""
    family, levels = rows.family, subject.structure.levels
    y = rows.y[rows.weights > 0]
    if known := family.censoring(y):
        exact = np.count_nonzero(known.low == known.high)
        right = np.count_nonzero(known.high == np.inf)
        kinds = {
            "ended in an event" if family.is_censored else "had an exact value": exact,
            "were right-censored": right,
            "were left- or interval-censored": len(y) - exact - right,
        }
        if exact < len(y) or family.is_censored:
            yield f"Of these, {listing(f'{n:,} {kind}' for kind, n in kinds.items() if n)}."
        if family.is_truncated(y):
            yield "Observations that entered late were at risk only from their entry."
    elif levels and (counts := family.counts_by_class(y)) is not None:
        names = (subject.look.text(label(level)) for level in levels)
        each = (f"{n:,.0f} “{name}”" for name, n in zip(names, counts.sum(axis=0), strict=True))
        yield f"Their outcomes were {listing(each)}."


def _left_out(subject: Subject, rows: Problem) -> Iterator[str]:
    sample = rows.sample
    if subject.structure.on_grid:
        return
    complete = len(sample.used if sample.complete is None else sample.complete)
    columns = sample.source.columns if sample.source else {}
    kept = [name for name, x in sample.frame.columns.items() if name in columns and _lacks(x)]
    if dropped := len(sample.index) - complete:
        names = [name for name, x in columns.items() if name not in kept and _lacks(x)]
        where = f" in {listing(map(subject.look.text, names))}" * bool(names)
        yield (
            f"Missing values{where} excluded {dropped:,} of the {len(sample.index):,} rows of the "
            "table."
        )
    if unweighted := complete - len(sample.used):
        yield f"A weight of 0 excluded {counted(unweighted, 'row')}."
    if kept := [name for name in kept if name in subject.structure.all_columns]:
        yield (
            f"Observations with missing values in {listing(map(subject.look.text, kept))} were "
            "kept, and the terms treated a missing value as a case of its own."
        )
    elif not (dropped or unweighted):
        yield "No row of the table was left out."


def _lacks(column: Column) -> bool:
    return bool(is_missing(column).any())


def _weights(subject: Subject) -> Iterator[str]:
    roles, rows = subject.structure.roles, subject.rows
    if roles.weights is None and not roles.given_weights:
        return
    source = f"by {subject.look.text(roles.weights)}" if roles.weights else "with given weights"
    if weights_are_precisions(subject.structure.family):
        meaning = ", as precisions (inverse relative variances)"
    elif rows and rows.family.are_rates(rows.y, rows.weights):
        meaning = ", as the exposures behind the rates"
    elif rows and rows.sample.weight_unit == 1 and (rows.weights % 1 == 0).all():
        meaning = f", as frequencies that sum to {rows.weights.sum():,.0f}"
    else:
        meaning = ", scaled to a mean of 1" * bool(rows)
    yield f"Observations were weighted {source}{meaning}."


def _offset(subject: Subject) -> Iterator[str]:
    roles = subject.structure.roles
    if roles.offsets:
        names = listing(subject.look.text(title(x)) for x in roles.offsets)
        yield f"The model had an offset, a part of the predictor that is not estimated: {names}."
    if roles.given_offset:
        yield "An offset, a part of the predictor that is not estimated, was given for each row."
    if roles.constant is not None:
        yield f"The predictor started from the given constant {number(roles.constant)}."
