"""The section that lists the selected terms."""

from collections.abc import Iterator

import numpy as np

from gamboost.effects.summaries.importance import shares_of_terms
from gamboost.effects.summaries.summary import shape_in_words
from gamboost.effects.which import Part, parts
from gamboost.fit.fit import Structure
from gamboost.report import kinds
from gamboost.report.blocks import Blocks, Paragraph, Table, joined
from gamboost.report.subject import Subject
from gamboost.report.wording import NOTHING, counted, percent

_MOST_TERMS, _MOST_UNUSED = 40, 12


def selected_items(subject: Subject, part: Part) -> list[kinds.Item]:
    """Those of one predictor, the most important first."""
    shares, every = shares_of_terms(part.fit), kinds.items(part.structure, subject.look)
    selected = [item for item in every if part.fit.totals.keys() & item.terms]
    return sorted(selected, key=lambda item: -shares[item.terms].sum())


def of_parameter(subject: Subject, part: Part) -> str:
    """What goes before a name, if there are several predictors."""
    return f"{subject.look.text(part.name)}: " * (len(subject.structure.predictors) > 1)


def section(subject: Subject) -> Blocks:
    fit, rows, unused = subject.fit, [], []
    shares, candidates = shares_of_terms(fit), fit.candidates or fit.structure
    # Plain boosting sets a term's df for one step, which says nothing of the fitted curve.
    has_df = bool(fit.covariance or fit.structure.shrinkage)
    for part, (span, _, _) in zip(parts(fit, None, None), fit.structure.predictors, strict=True):
        prefix, selected = of_parameter(subject, part), selected_items(subject, part)
        rows += [(shares[span][x.terms].sum(), part, x) for x in selected]
        own = candidates.of(part.position) if prefix else candidates
        labels = {part.structure.labels[term] for term in part.fit.totals}
        unused += [
            prefix + _with_kind(own, item)
            for item in kinds.items(own, subject.look)
            if labels.isdisjoint(own.labels[term] for term in item.terms)
        ]
    total = counted(len(rows) + len(unused), "candidate term")
    left_out = f" Not in the model: {'; '.join(unused)}." * (0 < len(unused) <= _MOST_UNUSED)
    yield Paragraph(f"The model holds {len(rows):,} of {total}.{left_out}")
    if not rows:
        return
    flexibility = (
        "The effective degrees of freedom (df) measure flexibility: a straight line has at most "
        f"{fit.structure.outputs}."
    )
    caption = joined(
        "The terms in the model, the most important first. The shape is that of the estimate in "
        f"{subject.estimator}, over the middle 95% of the observations, and is no test.",
        "The contrasts and bands below come from the refit, whose curve can have another shape."
        * bool(subject.refit and not fit.covariance),
        flexibility * has_df,
        f"The share is the term's part of {gain(subject)}.",
        f"The first {_MOST_TERMS} are listed." * (len(rows) > _MOST_TERMS),
    )
    header = [
        "Term",
        "Kind",
        "Shape" if fit.covariance else "Boosted shape",
        *["df"] * has_df,
        "Share",
    ]
    rows = sorted(rows, key=lambda row: -row[0])[:_MOST_TERMS]
    cells = [[*_cells(subject, part, item, has_df), percent(share)] for share, part, item in rows]
    yield Table(caption, header, cells, 3)


def _with_kind(structure: Structure, item: kinds.Item) -> str:
    return f"{item.name} ({kinds.kind_of(structure, item.terms[0])})"


def gain(subject: Subject) -> str:
    """What the shares are shares of."""
    if subject.fit.covariance:
        return "the summed squared sizes of all effects"
    return "the reduction in loss that boosting achieved on the training data"


def _cells(subject: Subject, part: Part, item: kinds.Item, has_df: bool) -> Iterator[str]:
    structure, (first, *others) = part.structure, item.terms
    yield of_parameter(subject, part) + item.name
    is_constrained = not structure.linear and structure.terms[first].constraint is not None
    yield kinds.kind_of(structure, first) + ", constrained" * is_constrained
    # The shape of a factor names levels, and the contrasts say more.
    has_levels = any(subject.privacy.levels(x) is not None for x in structure.columns([first]))
    is_curve = not (others or structure.terms.kinds[first] == "levels")
    is_curve = is_curve and not (has_levels and structure.terms.kinds[first] != "smooth")
    yield (is_curve and shape_in_words(part, first, subject.model._summary)) or NOTHING
    if has_df:
        df = sum(part.fit.dfs[term] for term in item.terms if term in part.fit.totals)
        yield f"{df:.1f}" if np.isfinite(df) and structure.terms.kinds[first] != "tree" else NOTHING
