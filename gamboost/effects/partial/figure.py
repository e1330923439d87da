"""The figure of a model's effects: which panels it has, and the note at its foot."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.effects.captions import captions
from gamboost.effects.partial.effect import (
    Effect,
    EffectOptions,
    grouped,
)
from gamboost.effects.partial.main_effect import has_main_effect, main_effects
from gamboost.effects.partial.panels import link_quantity, panels
from gamboost.effects.partial.random import random_panels
from gamboost.effects.partial.residuals import WorkingResiduals
from gamboost.effects.partial.response import ResponseEffect, focal_columns, response_effects
from gamboost.effects.partial.tables import effect_table, effects_to_show, selected
from gamboost.effects.summaries.importance import shares_of_terms
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.errors import warn
from gamboost.fit.fit import Fit
from gamboost.frame.columns import Column
from gamboost.learners.basis.signal import signal_of
from gamboost.plotting.canvas import MOST_PANELS, values_in_words
from gamboost.plotting.curves import Curves
from gamboost.plotting.effects import Panel, draw
from gamboost.plotting.levels import Levels
from gamboost.plotting.lines import Line
from gamboost.plotting.look import Caption, Look
from gamboost.results import Ax, Figure


def figure(
    parts: Sequence[Part], summary: TrainingSummary, options: EffectOptions, look: Look,
    ax: Ax | None, residuals: Sequence[WorkingResiduals] = (), same_scale: bool = True,
    boosted: bool = True,
) -> Figure | Ax:  # fmt: skip
    """The new figure, or `ax`. Panels keep the order asked for, and on `ax` that of the formula.

    `residuals` has an entry for each of the model's predictors, or none.
    """
    options = options._replace(at={name: _rising(x) for name, x in options.at.items()})
    drawn: list[Panel] = []
    last: list[Panel] = []
    held: dict[str, object] = {}
    arranged = ax is None and parts[0].terms is None
    for part in parts:
        terms = _shown_by_default(part.fit, arranged) if part.terms is None else part.terms
        random = part.structure.random_terms * (len(part.structure.predictors) == 1)
        if part.terms is not None:
            random = [term for term in terms if term in random and options.random_by_level]
        terms = [term for term in terms if term not in random]
        own = PanelMaker(
            part, summary, options, look, residuals[part.position] if residuals else None
        )
        drawn += own.on_response(terms, held) if options.response else own.on_link(terms)
        for term in () if options.derivative else random:
            last += random_panels(part, term, options, look)
    drawn = drawn if boosted else list(map(_without_boosted, drawn))
    note = _note(drawn, options, held, look)
    if options.type in ("response", "mean") and _has_typical_groups(parts, held):
        note += " Random effects are 0, as in a typical group."
    # Slopes are per unit of each variable, and so share no scale.
    return draw(
        drawn + last, ax, look, same_scale and not options.derivative, arranged, note.strip()
    )


def _without_boosted(panel: Panel) -> Panel:
    if not isinstance(panel, Curves | Levels):
        return panel
    return panel._replace(lines=[line._replace(boosted=None) for line in panel.lines])


def _has_typical_groups(parts: Sequence[Part], held: Collection[str]) -> bool:
    """Is there a random effect whose factor is neither held at a level nor drawn?"""
    return any(
        name not in held and name not in part.named_columns
        for part in parts
        for term in part.structure.random_terms
        for name in part.structure.scope.column_names(part.structure.terms[term].random_groups)
    )


def _note(
    drawn: Sequence[Panel], options: EffectOptions, held: dict[str, object], look: Look
) -> str:
    """What the marks mean, and where the columns stand that a panel does not move."""
    sentences = []
    lined = [panel for panel in drawn if isinstance(panel, Curves | Levels)]
    if band := options.band:
        kind = "simultaneous" if band.simultaneous else "pointwise"
        sentences.append(f"Refitted estimates, with {kind} {100 * band.level:g}% intervals.")
    if any(panel.lines[0].boosted is not None for panel in lined):
        sentences.append("Dashes: the boosted estimates.")
    if dotted := [panel for panel in lined if panel.residuals]:
        sentences.append("Dots: partial residuals, with outliers at the edge.")
        sentences += ["Diamonds: their local centres."] * any(isinstance(x, Curves) for x in dotted)
    if held:
        sentences.append(f"Other columns are held at {values_in_words(held, look, options.at)}.")
    return " ".join(sentences)


def _rising(values: Column) -> Column:
    return np.sort(values) if isinstance(values, np.ndarray) else values


def _shown_by_default(fit: Fit, by_importance: bool) -> list[int]:
    """The most important selected terms and, in glmboost, the other levels of their factors."""
    shares = shares_of_terms(fit)
    if len(terms := selected(fit)) > MOST_PANELS:
        warn(f"Only the {MOST_PANELS} most important of {len(terms)} terms are drawn. Use which=.")
        terms = sorted(sorted(terms, key=lambda term: -shares[term])[:MOST_PANELS])
    if fit.structure.linear and not fit.structure.scope.matrices:
        shown = {fit.structure.terms.variables[term] for term in terms}
        terms = [term for term, own in enumerate(fit.structure.terms.variables) if own in shown]
    groups = sorted(grouped(fit.structure, terms).values(), key=lambda own: -shares[own].sum())
    return [term for own in groups for term in own] if by_importance else terms


class PanelMaker(NamedTuple):
    """Makes the panels of one predictor."""

    part: Part
    summary: TrainingSummary
    options: EffectOptions
    look: Look
    residuals: WorkingResiduals | None = None

    def on_link(self, terms: list[int]) -> Iterator[Panel]:
        """A named variable in pairs has one panel, and a pair has one if it is named in full."""
        structure, names, at = self.part.structure, self.part.named_columns, self.options.at
        columns = {term: set(structure.columns([term])) for term in terms}
        own = {name: [term for term in terms if name in columns[term]] for name in names}
        own = {name: x for name, x in own.items() if has_main_effect(structure, x, [name], at)}
        others = [
            term
            for term in terms
            if not columns[term] & own.keys()
            or 1 < len(columns[term]) == len(columns[term] & {*names})
            or structure.labels[term] in self.part.named
        ]
        # The panels follow the order of `terms`, which is that of `which`.
        for name, its_terms in own.items():
            before = [term for term in others if terms.index(term) < terms.index(its_terms[0])]
            yield from self.of_terms(before)
            others = others[len(before) :]
            (effect,) = main_effects(structure, self.summary, its_terms, [name])
            yield from self._of(effect, Caption(name, (name,), kind="main effect"))
        yield from self.of_terms(others)

    def of_terms(self, terms: list[int]) -> Iterator[Panel]:
        part, summary, options, look, _ = self
        groups = grouped(part.structure, terms)
        for name, caption in captions(part.structure, groups).items():
            found = effects_to_show(part, summary, name, groups[name])
            if options.derivative and part.terms is None:
                found = [effect for effect in found if effect.is_curve]
            elif not found:
                own = part._replace(terms=groups[name])
                table = effect_table(own, summary, options).set_index("column")
                quantity, line = link_quantity(part.structure, look), Line("", *table.to_numpy().T)
                yield Levels(caption.text(look), quantity, table.index, [line], is_ordered=True)
            for effect in found:
                yield from self._of(effect, caption)

    def _of(self, effect: Effect, caption: Caption) -> list[Panel]:
        effect = effect.at(self.options.at).evaluated(self.part, self.options)
        return panels(effect, caption, self.look, self.options.derivative, self.residuals)

    def on_response(self, terms: list[int], held: dict[str, object]) -> Iterator[Panel]:
        """It adds to `held` the values at which the panels hold the other columns."""
        part, summary, options, look, _ = self
        found: dict[object, ResponseEffect] = {}
        signals = [
            t for t in terms if part.terms is None and signal_of(part.structure.terms[t].encoder)
        ]
        for names in focal_columns(part, [term for term in terms if term not in signals]):
            if part.terms is not None or not part.structure.scope.matrices.keys() & names:
                for effect in response_effects(part, summary, names, options):
                    # Of panels on the same axes, that with a line for each level says the most.
                    key = frozenset(effect.grid.axes) or effect.title
                    own = set(effect.grid.factors)
                    if key not in found or own > set(found[key].grid.factors):
                        found[key] = effect
                    elif not own <= set(found[key].grid.factors):
                        found[effect.title] = effect
        for effect in found.values():
            focal = [name for name in effect.grid.values if name in effect.title.split(", ")]
            by = [name for name in focal if effect.grid.axes and name in effect.grid.factors]
            caption = Caption(effect.title, tuple(x for x in focal if x not in by), tuple(by))
            held |= (effect := effect.evaluated(part, options)).fixed_values
            yield from panels(effect, caption, look)
        # A coefficient function has no other scale than the link's.
        yield from self._replace(options=options._replace(type="link", at={})).of_terms(signals)
