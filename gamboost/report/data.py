"""The rows that a model was fitted to, in sentences: their number, weights and offset."""

from collections.abc import Iterator

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import weights_are_precisions
from gamboost.frame.columns import Column, is_missing, label
from gamboost.frame.expression import title
from gamboost.report import follow_up
from gamboost.report.cases import are_frequencies, cases
from gamboost.report.subject import Subject
from gamboost.report.wording import counted, listing, number


def described(subject: Subject) -> Iterator[str]:
    rows, roles, size = subject.rows, subject.structure.roles, subject.structure.size
    if rows and (total := cases(rows).sum()) > size:
        yield f"The model was fitted to {total:,.0f} observations in {counted(size, 'row')}."
    else:
        may_be_cells = not rows and (roles.weights is not None or roles.given_weights)
        yield f"The model was fitted to {counted(size, 'row' if may_be_cells else 'observation')}."
    if rows:
        yield from _outcomes(subject, rows)
        yield from follow_up.described(subject, rows)
        yield from _left_out(subject, rows)
    else:
        yield "The saved model does not record whether any were left out."
    yield from _kept(subject)
    yield from _weights(subject)
    yield from _offset(subject)


def _outcomes(subject: Subject, rows: Problem) -> Iterator[str]:
    """Of classes and of censored values, whose counts say how much the rows can tell."""
    family, levels = rows.family, subject.structure.levels
    y, w = rows.y[rows.weights > 0], cases(rows)[rows.weights > 0]
    if known := family.censoring(y):
        exact, right = int(w @ (known.low == known.high)), int(w @ (known.high == np.inf))
        kinds = {
            "ended in an event" if family.is_censored else "had an exact value": exact,
            "were right-censored": right,
            "were left- or interval-censored": int(w.sum()) - exact - right,
        }
        if exact < w.sum() or family.is_censored:
            yield f"Of these, {listing(f'{n:,} {kind}' for kind, n in kinds.items() if n)}."
        if family.is_truncated(y) or known.start.max() > 0:
            yield "Observations that entered late were at risk only from their entry."
    elif levels and (counts := family.counts_by_class(y)) is not None:
        names = (subject.look.text(label(level)) for level in levels)
        each = (f"{n:,.0f} “{name}”" for name, n in zip(names, w @ counts, strict=True))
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
    if not (dropped or unweighted):
        yield "No row of the table was left out."


def _kept(subject: Subject) -> Iterator[str]:
    """The missing values that stayed in the fit."""
    structure, rows, text = subject.with_candidates._fit.structure, subject.rows, subject.look.text
    if not (names := [x for x in structure.all_columns if x in (structure.scope.gaps or ())]):
        return
    each = list(map(text, names))
    if rows:
        counts = (cases(rows) @ is_missing(rows.sample.frame.column(x)) for x in names)
        each = [f"{name} ({n:,.0f} missing)" for name, n in zip(each, counts, strict=True)]
    terms = enumerate(structure.terms.kinds.tolist())
    kinds = {kind for term, kind in terms if set(names) & set(structure.columns([term]))}
    ways = ["by the missing-indicator method"] * bool(kinds - {"tree", "random"})
    ways += ["with a random effect of 0"] * ("random" in kinds)
    ways += ["in trees as a further level, or as the lowest value"] * ("tree" in kinds)
    yield f"Missing values in {listing(each, len(each))} were kept, {listing(ways)}."
    warn(
        f"Missing values in {listing(map(text, names))} were kept, and not imputed. If such a "
        "variable is a confounder, the other effects are only partly adjusted for it."
    )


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
    elif rows and are_frequencies(rows):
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
