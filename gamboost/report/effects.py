"""The section that draws the selected terms' effects, with an image for each panel."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamboost.effects.partial.effect import EffectOptions, grouped
from gamboost.effects.partial.figure import PanelMaker
from gamboost.effects.partial.partial_dependence import needs_partial_dependence
from gamboost.effects.scales import has_ratio, ratio_of
from gamboost.effects.summaries.importance import importance, ranked
from gamboost.effects.which import Part, parts
from gamboost.errors import Unavailable
from gamboost.plotting.canvas import wrapped
from gamboost.plotting.curves import Curves
from gamboost.plotting.effects import Panel, draw
from gamboost.plotting.levels import Levels
from gamboost.report.blocks import Blocks, Figure, Image, Omission
from gamboost.report.families import ratios_in_words, target
from gamboost.report.images import HEIGHT, LETTERS, image
from gamboost.report.subject import LEVEL, Subject
from gamboost.report.terms import selected_items
from gamboost.report.wording import listing, number

_MOST_PANELS = 24  # over all predictors
_FEWEST_PANELS = 6  # that each predictor may have


class _View(NamedTuple):
    """Terms that are drawn as their sum, and the columns whose values the drawing shows."""

    name: str
    part: Part
    terms: list[int]
    columns: list[str]


def section(subject: Subject) -> Blocks:
    each, withheld = parts(subject.with_candidates._fit, None, None), list[str]()
    for part in each:
        views = list(_views(subject, part))
        shown = [view for view in views if not _is_private(subject, view)]
        withheld += [view.name for view in views if _is_private(subject, view)]
        if shown:
            yield _figure(subject, part, shown, max(_MOST_PANELS // len(each), _FEWEST_PANELS))
        elif not views:
            owner = subject.look.text(part.name) if len(each) > 1 else "the model"
            yield Omission(f"No effect is drawn for {owner}, for which no covariate was selected.")
    if withheld:
        yield Omission(
            f"The effect of {listing(withheld)} is not drawn, because the levels may identify "
            "single observations or persons."
        )


def _views(subject: Subject, part: Part) -> Iterator[_View]:
    """The most important first. Trees on many variables are shown by one variable at a time."""
    structure = part.structure
    names = {term: name for terms, name in selected_items(subject, part) for term in terms}
    for terms in grouped(structure, list(names)).values():
        columns, basis = structure.columns(terms), structure.terms[terms[0]]
        if not needs_partial_dependence(basis):
            yield _View(names[terms[0]], part, terms, columns)
            continue
        by = structure.scope.column_names([basis.by] if basis.by else [])
        split = ranked(importance(part.fit, "variable").to_frame()).index
        each = {", ".join([name, *by]): name for name in columns if name not in by}
        for name in (each[key] for key in split if key in each):
            yield _View(subject.look.text(name), part._replace(named=(name,)), terms, [name, *by])


def _is_private(subject: Subject, view: _View) -> bool:
    privacy = subject.privacy
    return any(privacy.is_withheld(x) and not privacy.is_regions(x) for x in view.columns)


def _figure(subject: Subject, part: Part, views: list[_View], most: int) -> Figure:
    if as_ratios := _suits_ratios(subject, part):
        views = _by_column(views)
    panels: list[Panel] = []
    while views and len(panels) < most:
        panels += _panels(subject, views.pop(0), as_ratios)
    caption = [_opening(subject, part, as_ratios), *_marks(subject, part, panels[:most])]
    caption += ["Only the most important terms are drawn."] * bool(views or panels[most:])
    return Figure(" ".join(caption), [_image(subject, panel) for panel in panels[:most]])


def _suits_ratios(subject: Subject, part: Part) -> bool:
    """Where terms have several variables, a ratio would depend on where the others stand."""
    structure = part.structure
    if not (subject.refit and has_ratio(structure.family)) or structure.scope.matrices:
        return False
    fixed = np.flatnonzero(structure.terms.kinds != "random").tolist()
    return all(len(structure.columns([term])) < 2 for term in fixed) and not any(
        map(subject.privacy.is_regions, structure.level_counts)
    )


def _by_column(views: list[_View]) -> list[_View]:
    """A ratio goes through all terms of a variable."""
    merged: dict[str, _View] = {}
    for view in views:
        (name,) = view.columns
        earlier = merged[name].terms if name in merged else []
        merged[name] = view._replace(terms=earlier + view.terms)
    return list(merged.values())


def _panels(subject: Subject, view: _View, as_ratios: bool) -> list[Panel]:
    model, privacy = subject.with_candidates, subject.privacy
    few_missing = list(filter(privacy.hides_missing, view.columns))
    rare = (x for x in view.columns if privacy.hidden(x) or x in few_missing)
    rare = (name for name in rare if not privacy.is_regions(name))
    at = {name: levels for name in rare if (levels := privacy.levels(name)) is not None}
    options = EffectOptions(at=at, center=True)
    if as_ratios:  # against the first level that may be named
        options = EffectOptions(at=at, type="ratio", reference={x: at[x][:1] for x in at})

    def under(own: EffectOptions) -> list[Panel]:
        maker = PanelMaker(view.part, model._summary, own, subject.look)
        found = maker.on_response(view.terms, {}) if as_ratios else maker.of_terms(view.terms)
        return [
            x._replace(missing=()) if few_missing and isinstance(x, Curves) else x for x in found
        ]

    if subject.refit:
        with suppress(Unavailable):  # a saved refit on halves lacks the bands of some terms
            return under(options._replace(center=False, band=model._band(LEVEL)))
    return under(options)


def _image(subject: Subject, panel: Panel) -> Image:
    name, look, height = panel.title.replace("\n", ", "), subject.look, HEIGHT
    description = f"A map of the effect of {name}."
    if isinstance(panel, Curves | Levels):
        values = np.concatenate([line.values for line in panel.lines])
        form = "A curve" if isinstance(panel, Curves) else "Points for the levels"
        description = (
            f"{form} of {name}. The {' '.join(panel.quantity.name.split())} lies between "
            f"{number(values.min(), 2)} and {number(values.max(), 2)}."
        )
    if isinstance(panel, Levels):  # whose long names must make the image higher, and not wider
        names = {level: wrapped(look.text(level), LETTERS) for level in panel.x}
        look = replace(look, labels={**look.labels, **names})
        _, needed = panel.axis(look).size or (0, 0)
        height = max(height, needed)
    return image(lambda ax: draw([panel], ax, look), description, height)


def _opening(subject: Subject, part: Part, as_ratios: bool) -> str:
    if as_ratios:
        opening = f"{ratios_in_words(subject.structure, part)}."
        return (
            f"{opening} Each panel gives the {ratio_of(part.structure.family)[0]} against the "
            "reference value that its axis names, while the other variables stay the same. A "
            "ratio of 1 means no difference. Each panel has its own logarithmic scale."
        )
    opening = f"Effects on {target(subject.structure, part.position)}."
    return (
        f"{opening} Each panel shows how the predictor changes with one term while the others stay "
        "the same. Each panel has its own scale, on which differences matter more than the level."
    )


def _marks(subject: Subject, part: Part, panels: list[Panel]) -> Iterator[str]:
    lines = [line for panel in panels if isinstance(panel, Curves | Levels) for line in panel.lines]
    if any(line.lower is not None for line in lines):
        yield (
            "Solid lines and points are the refit's estimates, with pointwise 95% confidence "
            "bands or bars."
        )
    if any(line.boosted is not None for line in lines):
        yield (
            "Dashed lines and short ticks are the boosted estimates, which the model predicts with."
        )
    if not subject.refit:
        yield "These are the boosted estimates, without confidence bands."
    if any(isinstance(panel, Curves) for panel in panels):
        yield "The marks along an axis show roughly where the observations lie."
    if not all(isinstance(panel, Curves | Levels) for panel in panels):
        yield "On a map, red is higher, blue is lower, and grey is far from the data."
        if subject.refit:
            yield "Two further maps give the lower and the upper end of its 95% band."
    if "tree" in part.structure.terms.kinds:
        yield "Partial dependence is the trees' mean prediction as one variable moves."
    if any(
        subject.privacy.hidden(x) and not subject.privacy.is_withheld(x)
        for x in part.structure.all_columns
    ):
        yield subject.privacy.rule
