"""The figure of a model's effects: which panels it has, and in what order."""

from collections.abc import Iterator, Sequence

from gamboost.effects.captions import captions
from gamboost.effects.partial.curves import View, grouped
from gamboost.effects.partial.panels import link_quantity, panels
from gamboost.effects.partial.response import ResponseEffect, moving_columns, response_effects
from gamboost.effects.partial.views import effect_table, selected, worth_showing
from gamboost.effects.parts import Part
from gamboost.effects.summaries.importance import importance
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import warn
from gamboost.fit.fit import Fit
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.effects import Levels, Line, Panel, draw
from gamboost.plotting.look import Caption, Look
from gamboost.results import Ax, Figure


def figure(
    parts: Sequence[Part], summary: TrainingSummary, view: View, look: Look, ax: Ax | None
) -> Figure | Ax:
    """Panels keep the order asked for, and on the user's axes that of the formula."""
    drawn: list[Panel] = []
    arranged = ax is None and parts[0].terms is None
    for part in parts:
        terms = _shown_by_default(part.fit, arranged) if part.terms is None else part.terms
        drawn += (_on_response if view.response else _on_link)(part, terms, summary, view, look)
    # Slopes are per unit of each variable, and so share no scale.
    return draw(drawn, ax, look, same_scale=not view.derivative, gather=arranged)


def _shown_by_default(fit: Fit, by_importance: bool) -> list[int]:
    shares = importance(fit).to_frame()["share"].to_numpy()
    if len(terms := selected(fit)) > MOST_PANELS:
        warn(f"Only the {MOST_PANELS} most important of {len(terms)} terms are drawn. Use which=.")
        terms = sorted(sorted(terms, key=lambda term: -shares[term])[:MOST_PANELS])
    if (
        fit.structure.linear and not fit.structure.scope.matrices
    ):  # with their factors' other levels
        variables = fit.structure.terms.variables
        shown = {variables[term] for term in terms}
        terms = sorted({*terms, *(term for term, own in enumerate(variables) if own in shown)})
    groups = sorted(grouped(fit.structure, terms).values(), key=lambda own: -shares[own].sum())
    return [term for own in groups for term in own] if by_importance else terms


def _on_link(
    part: Part, terms: list[int], summary: TrainingSummary, view: View, look: Look
) -> Iterator[Panel]:
    structure = part.fit.structure
    groups = grouped(structure, terms)
    for label, caption in captions(structure, groups).items():
        found = worth_showing(part, summary, label, groups[label])
        if view.derivative and part.terms is None:
            found = [effect for effect in found if effect.is_curve]
        elif not found:
            table = effect_table(part._replace(terms=groups[label]), summary, view)
            table, quantity = table.set_index("column"), link_quantity(structure, look, 0, None)
            yield Levels(caption.text(look), quantity, table.index, [Line("", *table.to_numpy().T)])
        for effect in found:
            yield from panels(effect.evaluated(part, view), caption, look, view.derivative)


def _on_response(
    part: Part, terms: list[int], summary: TrainingSummary, view: View, look: Look
) -> Iterator[Panel]:
    matrices, found = part.fit.structure.scope.matrices, dict[object, ResponseEffect]()
    for names in moving_columns(part, terms):
        if part.terms is not None or not matrices.keys() & names:
            for effect in response_effects(part, summary, names, view.at):
                # Of panels on the same axes, that with a line for each level says the most.
                key = frozenset(effect.grid.axes) or effect.title
                own = set(effect.grid.factors)
                if key not in found or own > set(found[key].grid.factors):
                    found[key] = effect
                elif not own <= set(found[key].grid.factors):
                    found[effect.title] = effect
    for effect in found.values():
        grid = effect.grid
        moving = [name for name in grid.values if name in effect.title.split(", ")]
        by = [name for name in moving if grid.axes and name in grid.factors]
        caption = Caption(effect.title, tuple(x for x in moving if x not in by), tuple(by))
        yield from panels(effect.evaluated(part, view), caption, look)
