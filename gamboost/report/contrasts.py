"""The sections on what the refit says: contrasts with their intervals, and tests."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.scales import has_ratio
from gamboost.effects.summaries.importance import shares_of_terms
from gamboost.effects.which import Part, parts
from gamboost.errors import Unavailable
from gamboost.fit.fit import Structure
from gamboost.frame.columns import label
from gamboost.frame.expression import Name
from gamboost.inference.contrast import Contrast
from gamboost.report.blocks import Blocks, Omission, Table
from gamboost.report.families import ratios_in_words, target
from gamboost.report.kinds import kind_of
from gamboost.report.subject import LEVEL, WITHOUT_ROWS, Subject
from gamboost.report.wording import (
    MINUS,
    capitalised,
    counted,
    listing,
    p_value,
    ratio_with_interval,
    with_interval,
)

_MOST_VARIABLES, _MOST_LEVELS, _MOST_TESTS = 20, 15, 40


class _Compared(NamedTuple):
    variable: str
    found: Contrast
    step: str  # the change in words, if it is the same from any value


def section(subject: Subject) -> Blocks:
    if subject.refit is None:
        yield Omission(f"No contrasts or tests are given. {subject.why_no_intervals}")
        return
    omitted: dict[str, list[str]] = {}  # by the reason
    for part in parts(subject.with_candidates._fit, None, None):
        terms = _fixed_terms(part.structure)
        variables, compared = _variables(subject, part, list(terms)), []
        for name in variables[:_MOST_VARIABLES]:
            if isinstance(found := _compared(subject, part, name, terms[name]), str):
                omitted.setdefault(found, []).append(subject.look.text(name))
            else:
                compared.append(found)
        if compared:
            is_all = len(variables) == len(terms) <= _MOST_VARIABLES
            yield _table(subject, part, compared, is_all)
    for reason, names in omitted.items():
        yield Omission(f"No contrast is given for {listing(names)}: {reason}")
    yield from _tests(subject)


def _fixed_terms(structure: Structure) -> dict[str, list[int]]:
    """For each column, the terms that read it, apart from random effects."""
    found: dict[str, list[int]] = {}
    for term in np.flatnonzero(~np.isin(structure.terms.kinds, ["random", "inert"])).tolist():
        for name in structure.columns([term]):
            found.setdefault(name, []).append(term)
    return found


def _variables(subject: Subject, part: Part, every: list[str]) -> list[str]:
    """All in the formula's order or, of many, the selected ones by their importance."""
    assert subject.refit and subject.refit.covariance
    if len(every) <= _MOST_VARIABLES and not subject.refit.covariance.splits:
        return every
    shares = shares_of_terms(part.fit)
    selected = sorted(part.fit.totals.keys() - part.fit.spreads.keys(), key=lambda t: -shares[t])
    return part.structure.columns(selected)


def _compared(subject: Subject, part: Part, name: str, terms: list[int]) -> _Compared | str:
    """One variable's contrasts, or the reason why it has none."""
    structure, privacy = part.structure, subject.privacy
    if name in structure.scope.matrices:
        return "a matrix has no single value to change."
    if privacy.is_regions(name):
        return "regions are shown among the effects."
    if all(kind_of(structure, t).endswith("surface") for t in terms):
        return "a surface is shown as a map among the effects."
    if privacy.is_withheld(name):
        return "the levels may identify single observations or persons."
    change: dict[str, Any] = {}
    step = ""
    if (levels := privacy.levels(name)) is not None:
        if len(levels) > _MOST_LEVELS:
            return f"there are more than {_MOST_LEVELS} levels."
        first, *others = for_display(levels, name, structure.scope).tolist()
        change = {"values": others, "reference": first}
    elif size := _linear_step(subject, structure, name, terms):
        low = float(subject.with_candidates._summary.rug(name)[0])
        change, step = {"values": [low + size], "reference": low}, f"per increase of {size:,.10g}"
    is_part = len(subject.structure.predictors) > 1
    try:
        found = subject.model.contrast(
            name, **change, type="ratio" if has_ratio(structure.family) else "link",
            level=LEVEL, parameter=part.name if is_part else None,
        )  # fmt: skip
    except Unavailable as refusal:
        if structure.on_grid:
            return "a term on a grid is shown among the effects."
        return str(refusal) if subject.rows else "the saved model lacks the observations for it."
    return _Compared(name, found, step)


def _linear_step(subject: Subject, structure: Structure, name: str, terms: list[int]) -> float:
    """A power of ten that suits a variable's spread, if its effect is a straight line. Else 0."""
    variables, kinds = structure.terms.variables, structure.terms.kinds
    is_straight = all(kinds[t] == "linear" and variables[t] == (Name(name),) for t in terms)
    if not is_straight or name in structure.scope.clocks:
        return 0
    rug = subject.with_candidates._summary.rug(name)
    spread = np.ptp(np.quantile(rug, [0.25, 0.75])) or np.ptp(rug)
    return float(10 ** np.floor(np.log10(spread))) if len(np.unique(rug)) > 2 else 0


def _table(subject: Subject, part: Part, compared: list[_Compared], is_all: bool) -> Table:
    first, family = compared[0].found, subject.structure.family
    quantity = capitalised(first._quantity)
    if first._is_ratio:
        opening = ratios_in_words(subject.structure, part)
        reading = "A ratio of 1 means no difference, and 1.5 means 50% more than at the reference."
    else:
        opening = f"Effects on {target(subject.structure, part.position)}"
        reading = "A difference of 0 means no effect."
    caption = [
        f"{opening}. Each row compares two values of a "
        "variable while the other variables stay the same, and gives the refit's estimate with "
        f"its 95% confidence interval. {reading}"
    ]
    if family.per_class:
        last = subject.look.text(label(subject.structure.levels[-1]))
        caption.append(f"The odds are those of each class against “{last}”.")
    if family.ordered_classes:
        caption.append("The odds are those of a higher class.")
    if subject.structure.random_terms and first._is_ratio:
        caption.append("Ratios hold within a level of the random effects.")
    if any(not x.step and subject.privacy.levels(x.variable) is None for x in compared):
        caption.append(
            "In “a vs b”, b is the reference. For a numeric variable that is its median, unless "
            "the variable has only two values."
        )
    if any(x.found._remark for x in compared):
        caption.append(
            "Where a change depends on other variables, it is averaged over the observations."
        )
    if any(subject.privacy.hidden(x.variable) for x in compared):
        caption.append(subject.privacy.rule)
    if not is_all:
        caption.append(
            "Only the most important of the selected variables are listed. Their intervals do not "
            "allow for that choice, so judge the evidence by the adjusted p-values."
        )
    rows = [row for one in compared for row in _rows(subject, one)]
    return Table(" ".join(caption), ["Comparison", quantity, "95% interval"], rows)


def _rows(subject: Subject, compared: _Compared) -> Iterator[list[str]]:
    table, text = compared.found.to_frame(), partial(_value, subject)
    table = table[table["se"] != 0]  # as within one step of cut(x, 3)
    rounded = ratio_with_interval if compared.found._is_ratio else with_interval
    ends = table[["estimate", "lower", "upper"]].to_numpy().tolist()
    keys = table.index.to_frame().itertuples(index=False)
    yield [subject.look.text(compared.variable)]
    for (value, *classes), own in zip(keys, ends, strict=True):
        change = compared.step or f"{text(value)} vs {text(compared.found.reference)}"
        yield [change + "".join(f", for “{text(name)}”" for name in classes), *rounded(*own)]


def _value(subject: Subject, value: Any) -> str:
    """A level, or a number or a date that `contrast` has already rounded."""
    if isinstance(value, pd.Timestamp | pd.Timedelta):
        return str(value.round("s")).removesuffix(" 00:00:00")
    is_number = isinstance(value, float | int | np.integer) and not isinstance(value, bool)
    if is_number and label(value) not in subject.look.labels:
        return f"{value:z.10g}".replace("-", MINUS)
    return subject.look.text(label(value))


def _tests(subject: Subject) -> Blocks:
    try:
        table = subject.model.anova(subject.options.seed).to_frame()
    except Unavailable as refusal:
        yield Omission(f"No tests are given. {refusal if subject.rows else WITHOUT_ROWS}")
        return
    if table.empty:
        yield Omission("No tests are given, because the model has no covariates.")
        return
    caption = (
        "Tests that a variable has no effect at all"
        + ", on any predictor" * (len(subject.structure.predictors) > 1)
        + ". The plain p-value is for a variable that was of interest beforehand. For one that "
        "stands out in this report, read the adjusted p-value, which is corrected for multiple "
        f"testing ({counted(len(table), 'variable')})."
    )
    table = table.sort_values("p", kind="stable")
    if len(table) > _MOST_TESTS:
        table = table[: np.clip((table["p"] < 1).sum(), 1, _MOST_TESTS)]
        caption += " Only the smallest p-values are listed."
    rows = [[subject.look.text(name), *map(p_value, ps)] for name, *ps in table.itertuples()]
    yield Table(caption, ["Variable", "p", "Adjusted p"], rows)
