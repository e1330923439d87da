"""An evaluated effect as panels, in the user's words."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.effect import (
    CoefficientFunction,
    Effect,
)
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.partial.residuals import WorkingResiduals, partial_residuals
from gamboost.effects.partial.response import (
    RatioEffect,
    ResponseEffect,
)
from gamboost.effects.scales import ratio_of
from gamboost.families.lss.base import Parameter
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, label
from gamboost.frame.expression import title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.missing_values import MISSING
from gamboost.learners.bmrf import Regions
from gamboost.plotting.canvas import plottable, value_in_words, values_in_words
from gamboost.plotting.curves import Curves
from gamboost.plotting.effects import Panel
from gamboost.plotting.levels import Levels
from gamboost.plotting.lines import Line, Quantity, Reference, Residuals
from gamboost.plotting.look import Caption, Look
from gamboost.plotting.maps import Map, RegionMap, Scale

_PLAIN_SUCCESS = "yes", "true", "present", "1"  # levels that say less than the response's name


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


def link_quantity(
    structure: Structure, look: Look, derivative: int = 0, unit: str | None = None,
    value: str = "effect",
) -> Quantity:  # fmt: skip
    name = [value, "slope", "second derivative"][derivative]
    per_unit = f"\nper unit of {look.text(unit)}" if unit else ""
    return Quantity(look.labels.get(name, structure.scale(name)) + per_unit)


def panels(
    effect: Effect, caption: Caption, look: Look, derivative: int = 0,
    residuals: WorkingResiduals | None = None,
) -> list[Panel]:  # fmt: skip
    """The panels that show one evaluated effect."""
    if isinstance(effect, RatioEffect):
        quantity = Quantity(look.labels.get("effect", ratio_of(effect.structure.family)[0]), 1)
    elif isinstance(effect, ResponseEffect):
        quantity = Quantity(look.labels.get("effect", _response_name(effect.structure, look)), None)
    elif isinstance(effect, CoefficientFunction):
        own = link_quantity(effect.structure, look, derivative, effect.per_unit, "coefficient")
        quantity = own._replace(units=", ".join(effect.structure.columns(effect.terms)[:1]))
    else:
        quantity = link_quantity(effect.structure, look, derivative, effect.per_unit)
    heading = caption.text(look) + "\npartial dependence" * (effect.focal is not None)
    around = partial_residuals(effect, residuals) if residuals else []
    drawing = _Drawing(effect, heading, quantity, look, around)
    return [drawing.levels, drawing.curves, drawing.maps][len(effect.grid.axes)]()


class _Drawing(NamedTuple):
    """An evaluated effect with its texts. It has a method for 0, 1 and 2 numeric axes."""

    effect: Effect
    title: str
    quantity: Quantity
    look: Look
    residuals: list[Residuals]

    def levels(self) -> list[Panel]:
        """A value for each level of the first factor, or maps if those levels have outlines."""
        name, *others = self.effect.grid.factors or [""]
        names = self._level_names(name) if name else ["constant"]
        lines = self._lines(self.effect, others, len(names))
        if maps := self._region_maps(name, lines, self._legend(others)):
            return maps
        if self.effect.at_missing:
            names.append(MISSING)
            lines = list(map(_joined, lines, self._lines(self.effect.at_missing, others)))
        levels = self.effect.grid.values.get(name)
        return [
            Levels(
                self.title, self.quantity, pd.Index(names, name=name), lines, self._legend(others),
                not isinstance(levels, Factor) or levels.ordered, False, self._reference(),
                self.residuals,
            )
        ]  # fmt: skip

    def curves(self) -> list[Panel]:
        grid, at_missing = self.effect.grid, self.effect.at_missing
        (name,) = grid.axes
        values, counts = np.unique(self.effect.summary.rug(name), return_counts=True)
        return [
            Curves(
                self.title, self.quantity, grid.axis(name), self._lines(self.effect, grid.factors),
                self._legend(grid.factors),
                pd.Series(counts / counts.sum(), for_display(values, name, grid.scope)),
                grid.log_shift, self._lines(at_missing, grid.factors) if at_missing else [],
                self._reference(), self.residuals,
            )
        ]  # fmt: skip

    def maps(self) -> list[Panel]:
        grid = self.effect.grid
        x, y = map(grid.axis, grid.axes)
        near = self.effect.summary.near(*grid.axes)
        lines = self._lines(self.effect, grid.factors)
        layers = self._layers(lines, self._legend(grid.factors), near.ravel())
        return [Map(text, x, y, z.reshape(near.shape), near, scale) for text, z, scale in layers]

    def _level_names(self, name: str) -> list[str]:
        text = str if isinstance(self.effect.grid.values[name], Factor) else label
        return list(map(text, self.effect.grid.axis(name).tolist()))

    def _reference(self) -> Reference | None:
        if not isinstance(effect := self.effect, RatioEffect):
            return None
        (name, value), *others = effect.reference_values.items()
        if others or name not in (effect.grid.axes or effect.grid.factors[:1]):
            return Reference(values_in_words(effect.reference_values, self.look), np.zeros(0, int))
        if effect.grid.axes:
            place = plottable(pd.Index([value]))
        else:
            place = np.flatnonzero([x == value for x in effect.grid.axis(name).tolist()])
        return Reference(value_in_words(value, self.look), place)

    def _layers(
        self, lines: list[Line], legend: str, shown: Array | slice
    ) -> Iterator[tuple[str, Array, Scale]]:
        """A map for each line and each end of its band, with the colours that they share."""
        name, neutral, _ = self.quantity
        against = f"\nagainst {reference.text}" if (reference := self._reference()) else ""
        # The reference level of `by` has none.
        for line in [x for x in lines if np.ptp(x.values) or neutral is None] or lines[-1:]:
            heading = f"{self.title}\n{legend}: {line.name}" if legend else self.title
            ends = {"": line.values, "\nlower end": line.lower, "\nupper end": line.upper}
            maps = {end: values for end, values in ends.items() if values is not None}
            alike = list((self.effect.values if neutral is None else maps).values())[:3]
            values, *band = (np.reshape(x, (-1, len(line.values)))[:, shown] for x in alike)
            scale = Scale.of(name, values, neutral, np.ravel(band))
            yield from ((heading + against + end, values, scale) for end, values in maps.items())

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
        groups = [classes] * bool(classes)
        groups += [list(map(self.look.text, self._level_names(name))) for name in factors]
        names = [", ".join(texts) for texts in itertools.product(*groups)]
        tables = [
            values.reshape(len(classes) or 1, levels, -1).swapaxes(1, 2).reshape(len(names), -1)
            for values in effect.values.values()
        ]
        return [Line(name, *rows) for name, *rows in zip(names, *tables, strict=True)]

    def _legend(self, factors: list[str]) -> str:
        classes, names = self.effect.classes, list(map(self.look.text, factors))
        base = [label(x) for x in self.effect.structure.levels if x not in classes]
        against = f" against {self.look.text(base[0])}" if len(base) == 1 else ""
        return ", ".join([self.look.text("class") + against] * bool(classes) + names)


def _joined(line: Line, at_missing: Line) -> Line:
    """A line with its value for the missing level appended."""
    pairs = zip(line[1:], at_missing[1:], strict=True)
    return Line(line.name, *(np.append(a, b) for a, b in pairs if a is not None and b is not None))
