"""The sections on the selected terms, the random effects, and the variables' importance."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from gamboost.effects.summaries.importance import importance, ranked, shares_of_terms
from gamboost.effects.summaries.summary import shape_in_words
from gamboost.effects.summaries.variance_components import RESIDUAL, variance_components
from gamboost.effects.which import Part, parts
from gamboost.fit.fit import Structure
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.plotting.canvas import colour, label, name_rows, wrapped
from gamboost.report import kinds
from gamboost.report.blocks import Blocks, Figure, Omission, Paragraph, Table
from gamboost.report.images import image
from gamboost.report.subject import Subject
from gamboost.report.wording import NOTHING, counted, listing, number, percent
from gamboost.results import Axes

_MOST_TERMS, _MOST_UNUSED, _MOST_BARS = 40, 12, 15


def selected_items(subject: Subject, part: Part) -> list[kinds.Item]:
    """Those of one predictor, the most important first."""
    shares, every = shares_of_terms(part.fit), kinds.items(part.structure, subject.look)
    selected = [item for item in every if part.fit.totals.keys() & item.terms]
    return sorted(selected, key=lambda item: -shares[item.terms].sum())


def of_parameter(subject: Subject, part: Part) -> str:
    """What goes before a name, if there are several predictors."""
    return f"{subject.look.text(part.name)}: " * (len(subject.structure.predictors) > 1)


def terms(subject: Subject) -> Blocks:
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
    caption = (
        "The terms in the model, the most important first. The shape describes the model's own "
        "estimate over "
        "the middle 95% of the observations, and is no test. "
        + "The effective degrees of freedom (df) measure flexibility: a straight line has at "
        "most 1. "
        * has_df
        + f"The share is the term's part of {_gain(subject)}."
        + f" The first {_MOST_TERMS} are listed." * (len(rows) > _MOST_TERMS)
    )
    header = ["Term", "Kind", "Shape", *["df"] * has_df, "Share"]
    rows = sorted(rows, key=lambda row: -row[0])[:_MOST_TERMS]
    cells = [[*_cells(subject, part, item, has_df), percent(share)] for share, part, item in rows]
    yield Table(caption, header, cells, 3)


def _with_kind(structure: Structure, item: kinds.Item) -> str:
    return f"{item.name} ({kinds.kind_of(structure, item.terms[0])})"


def _gain(subject: Subject) -> str:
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


def random_effects(subject: Subject) -> Blocks:
    if not subject.fit.spreads:
        return
    found, text = variance_components(subject.fit), subject.look.text
    table = found.to_frame()
    names = table.drop(columns=["sd", "correlation"]).replace({INTERCEPT: "intercept"}).map(text)
    numbers = [table["sd"].map(number)]
    if has_slopes := table["correlation"].notna().any():
        numbers.append(table["correlation"].map(partial(number, digits=2)))
    caption = (
        f"Variance components, by {found._method}. A standard deviation says how much the levels "
        "of "
        "a group differ, on the scale of the predictor: about 95% of them lie within two standard "
        "deviations of the average. "
        + "A correlation is that with the group's first effect. " * bool(has_slopes)
        + "The residual is the variation of single observations. "
        * (RESIDUAL in set(table["group"]))
        + "The effects of single levels are not shown, since a level may identify a person."
    )
    header = [
        *map(str.capitalize, names),
        "Standard deviation",
        *["Correlation"] * bool(has_slopes),
    ]
    yield Table(
        caption, header, pd.concat([names, *numbers], axis=1).to_numpy().tolist(), names.shape[1]
    )


def variable_importance(subject: Subject) -> Blocks:
    images = []
    for part in parts(subject.fit, None, None):
        shares = ranked(importance(part.fit, "variable").to_frame())["share"]
        shares = shares.drop(INTERCEPT, errors="ignore")[:_MOST_BARS]
        if len(shares):
            shares.index = [_variables(subject, name) for name in shares.index]
            heading = of_parameter(subject, part).removesuffix(": ")
            leading = listing(f"{name} {percent(x)}" for name, x in shares[:5].items())
            description = f"{of_parameter(subject, part)}Bars of importance, led by {leading}."
            lines = sum(len(wrapped(name, 24).splitlines()) for name in shares.index)
            images.append(image(partial(_bars, shares, heading), description, 0.9 + 0.24 * lines))
    if not images:
        yield Omission("No variable is ranked, because the model holds no term.")
        return
    yield Figure(
        f"Each variable's share of {_gain(subject)}"
        + ", within each predictor" * (len(subject.structure.predictors) > 1)
        + f", for up to {_MOST_BARS} variables. Correlated variables divide their credit somewhat "
        "arbitrarily, and a large share is no evidence of a cause."
        + " Random effects have no share."
        * bool(subject.fit.spreads),
        images,
    )


def _variables(subject: Subject, name: str) -> str:
    """The label of a column, or of the columns of one term."""
    if name in subject.look.labels:
        return subject.look.text(name)
    return ", ".join(map(subject.look.text, name.split(", ")))


def _bars(shares: pd.Series, heading: str, ax: Axes) -> None:
    bars = ax.barh(range(len(shares)), 100 * shares, height=0.7, color=colour(0))
    ax.bar_label(bars, list(map(percent, shares)), padding=3, fontsize="small")
    ax.set_xlim(0, 128 * shares.max() or 1)
    ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(100, ax.get_xlim()[1])])
    name_rows(ax, [wrapped(name, 24) for name in shares.index])
    label(ax, "share (%)", title=heading)
