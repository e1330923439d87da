"""The section that draws the selected terms' effects, with an image for each panel."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from gamboost.effects.partial.effect import EffectOptions, grouped
from gamboost.effects.partial.figure import PanelMaker
from gamboost.effects.partial.partial_dependence import needs_partial_dependence
from gamboost.effects.summaries.importance import importance, ranked
from gamboost.effects.which import Part, parts
from gamboost.errors import Unavailable
from gamboost.plotting.curves import Curves
from gamboost.plotting.effects import Panel, draw
from gamboost.plotting.levels import Levels
from gamboost.report.blocks import Blocks, Figure, Image, Omission
from gamboost.report.families import target
from gamboost.report.images import image
from gamboost.report.privacy import FEWEST_ROWS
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
    panels: list[Panel] = []
    while views and len(panels) < most:
        panels += _panels(subject, views.pop(0))
    caption = " ".join(_caption(subject, part, panels[:most], bool(views or panels[most:])))
    images = [_image(subject, panel) for panel in panels[:most]]
    return Figure(caption, images)


def _panels(subject: Subject, view: _View) -> list[Panel]:
    model, privacy = subject.with_candidates, subject.privacy
    rare = (name for name in view.columns if privacy.hidden(name) and not privacy.is_regions(name))
    at = {name: levels for name in rare if (levels := privacy.levels(name)) is not None}

    def under(options: EffectOptions) -> list[Panel]:
        return list(
            PanelMaker(view.part, model._summary, options, subject.look).of_terms(view.terms)
        )

    if subject.refit:
        with suppress(Unavailable):  # a saved refit on halves lacks the bands of some terms
            return under(EffectOptions(at=at, band=model._band(LEVEL)))
    return under(EffectOptions(at=at, center=True))


def _image(subject: Subject, panel: Panel) -> Image:
    name = panel.title.replace("\n", ", ")
    if isinstance(panel, Curves | Levels):
        low = min(line.values.min() for line in panel.lines)
        high = max(line.values.max() for line in panel.lines)
        form = "A curve" if isinstance(panel, Curves) else "Points for the levels"
        description = f"{form} of the effect of {name}, from {number(low, 2)} to {number(high, 2)}."
    else:
        description = f"A map of the effect of {name}."
    return image(lambda ax: draw([panel], ax, subject.look), description)


def _caption(subject: Subject, part: Part, panels: list[Panel], is_cut: bool) -> Iterator[str]:
    yield (
        f"Effects on {target(subject.structure, part.position)}. Each panel shows how the "
        "predictor "
        "changes with one term while the others stay the same. Only differences within a panel "
        "have a meaning, and each panel has its own scale."
    )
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
        yield f"Levels of fewer than {FEWEST_ROWS} observations are not shown."
    if is_cut:
        yield "Only the most important terms are drawn."
