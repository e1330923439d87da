"""An evaluated effect as panels to draw, in the user's words."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.curves import Effect
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.partial.response import ResponseEffect
from gamboost.families.laws import responds_by_class
from gamboost.families.lss.base import Parameter
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, label
from gamboost.frame.expression import title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.missing_values import MISSING
from gamboost.learners.regions import Regions
from gamboost.plotting.effects import Curves, Levels, Line, Panel, Quantity
from gamboost.plotting.look import Caption, Look
from gamboost.plotting.maps import Map, RegionMap, Scale


def response_name(structure: Structure, look: Look) -> str:
    """What a prediction on the response scale is."""
    response, levels = look.text(title(structure.roles.response)), structure.levels
    if isinstance(structure.family, Parameter):
        return look.text(structure.family.name)
    if len(levels) != 2 or responds_by_class(structure.family):
        return "probability" if levels else f"predicted {response}"
    says_more = isinstance(levels[1], str) and levels[1].lower() not in (
        "yes",
        "true",
        "present",
        "1",
    )
    return f"probability of {look.text(levels[1]) if says_more else response}"


def link_quantity(structure: Structure, look: Look, derivative: int, unit: str | None) -> Quantity:
    name = ["effect", "slope", "second derivative"][derivative]
    per_unit = f" per unit of {look.text(unit)}" if unit else ""
    return Quantity(look.labels.get(name, structure.scale(name)) + per_unit.replace(" ", "\n", 1))


def panels(effect: Effect, caption: Caption, look: Look, derivative: int = 0) -> Iterator[Panel]:
    if isinstance(effect, ResponseEffect):
        quantity = Quantity(look.labels.get("effect", response_name(effect.structure, look)), False)
    else:
        quantity = link_quantity(effect.structure, look, derivative, effect.per_unit)
    heading = caption.text(look) + "\npartial dependence" * (effect.moving is not None)
    return _Drawing(effect, heading, quantity, look).panels()


class _Drawing(NamedTuple):
    effect: Effect
    title: str
    quantity: Quantity
    look: Look

    def panels(self) -> Iterator[Panel]:
        grid, summary = self.effect.grid, self.effect.summary
        factors = {name: self._levels(name) for name in grid.factors}
        if not grid.axes:
            along = next(iter(factors), "")
            x = pd.Index(factors.pop(along, ["constant"]), name=along)
            lines, legend = self._lines(factors, levels=len(x))
            maps = self._region_maps(along, lines, legend)
            if gaps := self._gaps(factors):
                x, lines = (
                    pd.Index([*x, self.look.text(MISSING)], name=along),
                    list(map(_followed, lines, gaps)),
                )
            yield from maps or [Levels(self.title, self.quantity, x, lines, legend)]
            return
        lines, legend = self._lines(factors)
        axes = [grid.axis(name) for name in grid.axes]
        if len(axes) == 1:
            (name,) = grid.axes
            values, counts = np.unique(summary.rug(name), return_counts=True)
            rug = pd.Series(counts / counts.sum(), for_display(values, name, grid.scope))
            yield Curves(
                self.title,
                self.quantity,
                axes[0],
                lines,
                legend,
                rug,
                grid.logarithmic,
                self._gaps(factors),
            )
            return
        near = summary.near(*grid.axes)
        for heading, values, scale in self._layers(lines, legend, near.ravel()):
            yield Map(heading, axes[0], axes[1], values.reshape(near.shape), near, scale)

    def _gaps(self, factors: dict[str, list[str]]) -> list[Line]:
        gap = self.effect.gap
        return self._replace(effect=gap)._lines(factors)[0] if gap else []

    def _levels(self, name: str) -> list[str]:
        text = str if isinstance(self.effect.grid.values[name], Factor) else label
        return [self.look.text(text(x)) for x in self.effect.grid.axis(name).tolist()]

    def _layers(
        self, lines: list[Line], legend: str, shown: Array | slice
    ) -> Iterator[tuple[str, Array, Scale]]:
        """A map for each line and each end of its band, with the colours that they share."""
        name, signed = self.quantity
        # The reference level of `by` has none.
        for line in [line for line in lines if np.ptp(line.values) or not signed] or lines[-1:]:
            heading = f"{self.title}\n{legend}: {line.name}" if legend else self.title
            ends = {"": line.values, "\nlower end": line.lower, "\nupper end": line.upper}
            maps = {end: values for end, values in ends.items() if values is not None}
            alike = list(maps.values()) if signed else self._all_values(len(line.values))
            scale = Scale.of(name, np.array(alike)[:, shown], signed)
            yield from ((heading + end, values, scale) for end, values in maps.items())

    def _all_values(self, size: int) -> Array:
        return np.reshape(list(self.effect.values.values()), (-1, size))

    def _region_maps(self, name: str, lines: list[Line], legend: str) -> list[Panel]:
        """If the column's levels have outlines."""
        effect, scope, maps = self.effect, self.effect.grid.scope, list[Panel]()
        leaves = (x for term in effect.terms for x in effect.structure.terms[term].encoder.leaves())
        drawable = (x for x in leaves if isinstance(x, Regions))
        if leaf := next((x for x in drawable if scope.column_names([x.variable]) == [name]), None):
            levels = effect.grid.values[name]
            codes = Frame({name: levels}, scope, len(levels)).codes(leaf.variable, leaf.levels)
            for heading, values, scale in self._layers(lines, legend, slice(None)):
                (placed := np.full(len(leaf.levels), np.nan))[codes] = values
                maps.append(RegionMap(heading, leaf.points, leaf.rings, leaf.aspect, placed, scale))
        return maps

    def _lines(self, factors: dict[str, list[str]], levels: int = 1) -> tuple[list[Line], str]:
        """A line per class and combination of `factors`. The first factor's `levels` are its x."""
        classes = [self.look.text(label(level)) for level in self.effect.classes]
        groups = ([("class", classes)] if classes else []) + list(factors.items())
        names = [", ".join(texts) for texts in itertools.product(*(t for _, t in groups))]
        tables = [
            values.reshape(len(classes) or 1, levels, -1).swapaxes(1, 2).reshape(len(names), -1)
            for values in self.effect.values.values()
        ]
        lines = [Line(name, *rows) for name, *rows in zip(names, *tables, strict=True)]
        return lines, ", ".join(self.look.text(name) for name, _ in groups)


def _followed(line: Line, gap: Line) -> Line:
    pairs = zip(line[1:], gap[1:], strict=True)
    return Line(line.name, *(np.append(a, b) for a, b in pairs if a is not None and b is not None))
