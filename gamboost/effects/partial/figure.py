"""The figure of a model's effects: which panels it has, and what each says in the user's words."""

import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.captions import captions
from gamboost.effects.partial.effect import (
    CoefficientFunction,
    Effect,
    EffectOptions,
    ResponseEffect,
    focal_columns,
    grouped,
    response_effects,
)
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.partial.main_effect import has_main_effect, main_effects
from gamboost.effects.partial.random import random_panels
from gamboost.effects.partial.tables import effect_table, effects_to_show, selected
from gamboost.effects.summaries.importance import shares_of_terms
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part
from gamboost.errors import warn
from gamboost.families.lss.base import Parameter
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, label
from gamboost.frame.expression import title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.missing_values import MISSING
from gamboost.learners.basis.signal import signal_of
from gamboost.learners.bmrf import Regions
from gamboost.plotting.canvas import MOST_PANELS
from gamboost.plotting.effects import Curves, Levels, Line, Panel, Quantity, draw
from gamboost.plotting.look import Caption, Look
from gamboost.plotting.maps import Map, RegionMap, Scale
from gamboost.results import Ax, Figure

_PLAIN_SUCCESS = "yes", "true", "present", "1"  # levels that say less than the response's name


def figure(
    parts: Sequence[Part], summary: TrainingSummary, options: EffectOptions, look: Look,
    ax: Ax | None,
) -> Figure | Ax:  # fmt: skip
    """The new figure, or `ax`. Panels keep the order asked for, and on `ax` that of the formula."""
    options = options._replace(at={name: _rising(x) for name, x in options.at.items()})
    drawn: list[Panel] = []
    last: list[Panel] = []
    arranged = ax is None and parts[0].terms is None
    for part in parts:
        terms = _shown_by_default(part.fit, arranged) if part.terms is None else part.terms
        random = part.structure.random_terms * (len(part.structure.predictors) == 1)
        if part.terms is not None:  # with `at` or on the response scale, they are ordinary levels
            random = [
                term for term in terms if term in random and not (options.response or options.at)
            ]
        terms = [term for term in terms if term not in random]
        drawn += (_on_response if options.response else _on_link)(
            part, terms, summary, options, look
        )
        for term in () if options.derivative else random:
            last += random_panels(part, term, options.band, look)
    # Slopes are per unit of each variable, and so share no scale.
    return draw(drawn + last, ax, look, same_scale=not options.derivative, gather=arranged)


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


def _on_link(
    part: Part, terms: list[int], summary: TrainingSummary, options: EffectOptions, look: Look
) -> Iterator[Panel]:
    """A named variable in pairs has one panel, and a pair has one if it is named in full."""
    structure, names = part.structure, part.named_columns
    columns = {term: set(structure.columns([term])) for term in terms}
    own = {name: [term for term in terms if name in columns[term]] for name in names}
    own = {name: x for name, x in own.items() if has_main_effect(structure, x, [name], options.at)}
    others = [
        term
        for term in terms
        if not columns[term] & own.keys()
        or 1 < len(columns[term]) == len(columns[term] & {*names})
        or structure.labels[term] in part.named
    ]
    # The panels follow the order of `terms`, which is that of `which`.
    for name, its_terms in own.items():
        before = [term for term in others if terms.index(term) < terms.index(its_terms[0])]
        yield from _of_terms(part, before, summary, options, look)
        others = others[len(before) :]
        (effect,) = main_effects(structure, summary, its_terms, [name])
        effect = effect.at(options.at).evaluated(part, options)
        caption = Caption(name, (name,), kind="main effect")
        yield from panels(effect, caption, look, options.derivative)
    yield from _of_terms(part, others, summary, options, look)


def _of_terms(
    part: Part, terms: list[int], summary: TrainingSummary, options: EffectOptions, look: Look
) -> Iterator[Panel]:
    groups = grouped(part.structure, terms)
    for name, caption in captions(part.structure, groups).items():
        found = effects_to_show(part, summary, name, groups[name])
        if options.derivative and part.terms is None:
            found = [effect for effect in found if effect.is_curve]
        elif not found:
            own = part._replace(terms=groups[name])
            table = effect_table(own, summary, options).set_index("column")
            quantity = _link_quantity(part.structure, look, 0, None)
            yield Levels(caption.text(look), quantity, table.index, [Line("", *table.to_numpy().T)])
        for effect in found:
            effect = effect.at(options.at).evaluated(part, options)
            yield from panels(effect, caption, look, options.derivative)


def _on_response(
    part: Part, terms: list[int], summary: TrainingSummary, options: EffectOptions, look: Look
) -> Iterator[Panel]:
    found: dict[object, ResponseEffect] = {}
    signals = [
        t for t in terms if part.terms is None and signal_of(part.structure.terms[t].encoder)
    ]
    terms = [term for term in terms if term not in signals]
    for names in focal_columns(part, terms):
        if part.terms is not None or not part.structure.scope.matrices.keys() & names:
            for effect in response_effects(part, summary, names, options.at):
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
        yield from panels(effect.evaluated(part, options), caption, look)
    # A coefficient function has no other scale than the link's.
    yield from _of_terms(part, signals, summary, options._replace(type="link", at={}), look)


def _response_name(structure: Structure, look: Look) -> str:
    """The label of a prediction on the response scale."""
    response = look.text(title(structure.roles.response))
    if isinstance(structure.family, Parameter):
        return look.text(structure.family.name)
    if len(structure.levels) != 2 or structure.family.responds_by_class:
        return "probability" if structure.levels else f"predicted {response}"
    success = structure.levels[1]
    says_more = isinstance(success, str) and success.lower() not in _PLAIN_SUCCESS
    return f"probability of {look.text(success) if says_more else response}"


def _link_quantity(
    structure: Structure, look: Look, derivative: int, unit: str | None, value: str = "effect"
) -> Quantity:
    name = [value, "slope", "second derivative"][derivative]
    per_unit = f"\nper unit of {look.text(unit)}" if unit else ""
    return Quantity(look.labels.get(name, structure.scale(name)) + per_unit)


def panels(effect: Effect, caption: Caption, look: Look, derivative: int = 0) -> list[Panel]:
    """The panels that show one evaluated effect."""
    if isinstance(effect, ResponseEffect):
        quantity = Quantity(
            look.labels.get("effect", _response_name(effect.structure, look)), False
        )
    elif isinstance(effect, CoefficientFunction):
        own = _link_quantity(effect.structure, look, derivative, effect.per_unit, "coefficient")
        quantity = own._replace(units=", ".join(effect.structure.columns(effect.terms)[:1]))
    else:
        quantity = _link_quantity(effect.structure, look, derivative, effect.per_unit)
    heading = caption.text(look) + "\npartial dependence" * (effect.focal is not None)
    drawing = _Drawing(effect, heading, quantity, look)
    return [drawing.levels, drawing.curves, drawing.maps][len(effect.grid.axes)]()


class _Drawing(NamedTuple):
    """An evaluated effect with its texts. It has a method for 0, 1 and 2 numeric axes."""

    effect: Effect
    title: str
    quantity: Quantity
    look: Look

    def levels(self) -> list[Panel]:
        """A value for each level of the first factor, or maps if those levels have outlines."""
        name, *others = self.effect.grid.factors or [""]
        texts = self._level_texts(name) if name else ["constant"]
        lines = self._lines(self.effect, others, len(texts))
        if maps := self._region_maps(name, lines, self._legend(others)):
            return maps
        if self.effect.at_missing:
            texts.append(self.look.text(MISSING))
            lines = list(map(_joined, lines, self._lines(self.effect.at_missing, others)))
        return [
            Levels(
                self.title, self.quantity, pd.Index(texts, name=name), lines, self._legend(others)
            )
        ]

    def curves(self) -> list[Panel]:
        grid, at_missing = self.effect.grid, self.effect.at_missing
        (name,) = grid.axes
        values, counts = np.unique(self.effect.summary.rug(name), return_counts=True)
        return [
            Curves(
                self.title, self.quantity, grid.axis(name), self._lines(self.effect, grid.factors),
                self._legend(grid.factors),
                pd.Series(counts / counts.sum(), for_display(values, name, grid.scope)),
                grid.logarithmic, self._lines(at_missing, grid.factors) if at_missing else [],
            )
        ]  # fmt: skip

    def maps(self) -> list[Panel]:
        grid = self.effect.grid
        x, y = map(grid.axis, grid.axes)
        near = self.effect.summary.near(*grid.axes)
        lines = self._lines(self.effect, grid.factors)
        layers = self._layers(lines, self._legend(grid.factors), near.ravel())
        return [Map(text, x, y, z.reshape(near.shape), near, scale) for text, z, scale in layers]

    def _level_texts(self, name: str) -> list[str]:
        text = str if isinstance(self.effect.grid.values[name], Factor) else label
        return [self.look.text(text(x)) for x in self.effect.grid.axis(name).tolist()]

    def _layers(
        self, lines: list[Line], legend: str, shown: Array | slice
    ) -> Iterator[tuple[str, Array, Scale]]:
        """A map for each line and each end of its band, with the colours that they share."""
        name, signed, _ = self.quantity
        # The reference level of `by` has none.
        for line in [line for line in lines if np.ptp(line.values) or not signed] or lines[-1:]:
            heading = f"{self.title}\n{legend}: {line.name}" if legend else self.title
            ends = {"": line.values, "\nlower end": line.lower, "\nupper end": line.upper}
            maps = {end: values for end, values in ends.items() if values is not None}
            alike = list((maps if signed else self.effect.values).values())[:3]
            scale = Scale.of(name, np.reshape(alike, (-1, len(line.values)))[:, shown], signed)
            yield from ((heading + end, values, scale) for end, values in maps.items())

    def _region_maps(self, name: str, lines: list[Line], legend: str) -> list[Panel]:
        """The maps of a column whose levels have outlines, and none for any other."""
        effect, scope = self.effect, self.effect.grid.scope
        leaves = (x for term in effect.terms for x in effect.structure.terms[term].encoder.leaves())
        drawable = (x for x in leaves if isinstance(x, Regions))
        maps: list[Panel] = []
        if leaf := next((x for x in drawable if scope.column_names([x.variable]) == [name]), None):
            levels = effect.grid.values[name]
            codes = Frame({name: levels}, scope, len(levels)).codes(leaf.variable, leaf.levels)
            for heading, values, scale in self._layers(lines, legend, slice(None)):
                (placed := np.full(len(leaf.levels), np.nan))[codes] = values
                maps.append(RegionMap(heading, leaf.points, leaf.rings, leaf.aspect, placed, scale))
        return maps

    def _lines(self, effect: Effect, factors: list[str], levels: int = 1) -> list[Line]:
        """A line per class and combination of `factors`. x may be a factor of `levels` levels."""
        classes = [self.look.text(label(level)) for level in effect.classes]
        groups = ([classes] if classes else []) + list(map(self._level_texts, factors))
        names = [", ".join(texts) for texts in itertools.product(*groups)]
        tables = [
            values.reshape(len(classes) or 1, levels, -1).swapaxes(1, 2).reshape(len(names), -1)
            for values in effect.values.values()
        ]
        return [Line(name, *rows) for name, *rows in zip(names, *tables, strict=True)]

    def _legend(self, factors: list[str]) -> str:
        return ", ".join(map(self.look.text, (["class"] if self.effect.classes else []) + factors))


def _joined(line: Line, at_missing: Line) -> Line:
    """A line with its value for the missing level appended."""
    pairs = zip(line[1:], at_missing[1:], strict=True)
    return Line(line.name, *(np.append(a, b) for a, b in pairs if a is not None and b is not None))
