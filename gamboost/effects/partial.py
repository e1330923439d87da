"""Partial effects on their lattices: as a table, and as panels to draw."""

import itertools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gamboost.effects.averaged import Averaged, is_averaged, moving_variables
from gamboost.effects.lattice import Lattice, for_display, lattices
from gamboost.effects.support import Support
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, Matrix, label
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Frame
from gamboost.learners.learner import OnRows, Update
from gamboost.learners.regions import Regions
from gamboost.linalg.design import Design
from gamboost.linalg.native import Array
from gamboost.plotting.effects import Curves, Levels, Line, Map, Panel, RegionMap

Totals = Mapping[int, Update]
_LONGEST_TITLE = 40  # of a tree term, beside the words "partial dependence"


@dataclass(frozen=True, eq=False)
class Effect:
    """The sum of some terms. `values` holds "effect", and perhaps "lower" and "upper"."""

    structure: Structure
    title: str
    terms: list[int]
    lattice: Lattice
    values: dict[str, Array]
    support: Support
    moving: Expression | None = None  # the variable of a partial dependence

    def evaluator(self, frame: Frame | None = None) -> Callable[[Totals], Array]:
        frame = self.lattice.frame() if frame is None else frame
        designs = {term: self._design(term, frame) for term in self.terms}
        zero = np.zeros(len(designs[self.terms[0]]))
        return lambda coef: sum((x.dot(coef[t]) for t, x in designs.items() if t in coef), zero)

    def _design(self, term: int, frame: Frame) -> OnRows | Averaged:
        basis = self.structure.terms[term]
        if is_averaged(basis):
            j = basis.split_on.index(self.moving)
            return Averaged(self.structure, term, j, basis.along(j, frame), self.support)
        if self.structure.on_grid:  # the lattice lists its points, and has no margins
            return Design(basis.encoder.rows(frame), basis.transform)
        return basis.on(frame)

    @property
    def is_curve(self) -> bool:
        return len(self.lattice.axes) == 1 and "tree" not in self.structure.terms.kinds[self.terms]

    def evaluated(self, totals: Totals, derivative: int = 0) -> "Effect":
        if derivative:
            return replace(self, values={"effect": self._derivative(totals, derivative)})
        return replace(self, values={"effect": self.evaluator()(totals)})

    def _derivative(self, totals: Totals, order: int) -> Array:
        """By central differences, which also see through a transformation such as log(x)."""
        if not self.is_curve:
            raise ValueError(
                f"A derivative needs a smooth curve in one variable, unlike {self.title}."
            )
        frame, (name,) = self.lattice.frame(), self.lattice.axes
        x, points = np.asarray(frame.column(name)), np.asarray(self.lattice.values[name])
        if points[0] == points[-1]:
            return np.zeros_like(self.evaluator()(totals))
        h = np.resize(np.gradient(points), len(x)) * (1e-4 if order == 1 else 1e-2)
        x = np.clip(x, points[0] + h, points[-1] - h)
        below, at, above = (
            self.evaluator(replace(frame, columns={**frame.columns, name: x + shift}))(totals)
            for shift in (-h, 0, h)
        )
        h = np.resize(h, len(at))  # once for each class
        return (above - below) / (2 * h) if order == 1 else (above - 2 * at + below) / h**2

    def to_frame(self) -> pd.DataFrame:
        frame, classes = self.lattice.frame(), self.structure.classes
        rows = np.tile(np.arange(len(frame)), len(classes) or 1)
        added = {"class": np.repeat(np.array(classes, object), len(frame))} if classes else {}
        added |= self.values
        columns = {}
        for name, column in frame.columns.items():
            assert not isinstance(column, Matrix)
            columns[name + "_" * (name in added)] = for_display(column[rows], name, frame.scope)
        return pd.DataFrame(columns | added)

    def panels(self) -> Iterator[Panel]:
        lattice, support = self.lattice, self.support
        text = {x: str if isinstance(lattice.values[x], Factor) else label for x in lattice.factors}
        factors = {name: list(map(text[name], lattice.axis(name).tolist())) for name in text}
        if not lattice.axes:
            along = next(iter(factors), "")
            x = pd.Index(factors.pop(along, ["constant"]), name=along)
            lines, legend = self._lines(factors, levels=len(x))
            yield from self._region_maps(along, lines, legend) or [
                Levels(self.title, x, lines, legend)
            ]
            return
        lines, legend = self._lines(factors)
        axes = [lattice.axis(name) for name in lattice.axes]
        if len(axes) == 1:
            (name,) = lattice.axes
            rug = for_display(np.unique(support.rug(name)), name, lattice.scope)
            yield Curves(self.title, axes[0], lines, rug, legend, lattice.logarithmic)
            return
        near = support.near(*lattice.axes)
        for title, values, limit in self._layers(lines, legend, near.ravel()):
            yield Map(title, axes[0], axes[1], values.reshape(near.shape), near, limit)

    def _layers(
        self, lines: list[Line], legend: str, shown: Array | slice
    ) -> Iterator[tuple[str, Array, float]]:
        """A map for each line and each end of its band, with the limit of their colours."""
        # The reference level of `by` has none.
        for line in [line for line in lines if line.values.any()] or lines[-1:]:
            title = f"{self.title}\n{legend}: {line.name}" if legend else self.title
            ends = {"": line.values, "\nlower end": line.lower, "\nupper end": line.upper}
            maps = {end: values for end, values in ends.items() if values is not None}
            limit = max(np.abs(values[shown]).max() for values in maps.values())
            yield from ((title + end, values, limit) for end, values in maps.items())

    def _region_maps(self, name: str, lines: list[Line], legend: str) -> list[Panel]:
        """If the column's levels have outlines."""
        scope, maps = self.lattice.scope, list[Panel]()
        leaves = (x for term in self.terms for x in self.structure.terms[term].encoder.leaves())
        drawable = (x for x in leaves if isinstance(x, Regions))
        if leaf := next((x for x in drawable if scope.column_names([x.variable]) == [name]), None):
            levels = self.lattice.values[name]
            codes = Frame({name: levels}, scope, len(levels)).codes(leaf.variable, leaf.levels)
            for title, values, limit in self._layers(lines, legend, slice(None)):
                (placed := np.full(len(leaf.levels), np.nan))[codes] = values
                maps.append(RegionMap(title, leaf.points, leaf.rings, leaf.aspect, placed, limit))
        return maps

    def _lines(self, factors: dict[str, list[str]], levels: int = 1) -> tuple[list[Line], str]:
        """A line per class and combination of `factors`. The first factor's `levels` are its x."""
        classes = list(map(label, self.structure.classes))
        groups = ([("class", classes)] if classes else []) + list(factors.items())
        names = [", ".join(texts) for texts in itertools.product(*(t for _, t in groups))]
        tables = [
            values.reshape(len(classes) or 1, levels, -1).swapaxes(1, 2).reshape(len(names), -1)
            for values in self.values.values()
        ]
        lines = [Line(name, *rows) for name, *rows in zip(names, *tables, strict=True)]
        return lines, ", ".join(name for name, _ in groups)


def grouped(structure: Structure, terms: Sequence[int]) -> dict[str, list[int]]:
    """The parts of a decomposed variable go together, under the name of the whole."""
    groups: dict[str, list[int]] = {}
    for term in terms:
        basis = structure.terms[term]
        groups.setdefault(basis.group or basis.label, []).append(term)
    return {title if len(x) > 1 else structure.labels[x[0]]: x for title, x in groups.items()}


def effects(
    structure: Structure, support: Support, title: str, terms: list[int],
    named: Collection[str] = (),
) -> list[Effect]:  # fmt: skip
    """Not yet evaluated. A term on a matrix has no lattice, and gives none."""
    if any(name in structure.scope.matrices for name in structure.columns(terms)):
        return []
    bases = [structure.terms[term] for term in terms]
    if not any(map(is_averaged, bases)):
        found = lattices(bases, structure.scope, support)
        return [Effect(structure, title, terms, lattice, {}, support) for lattice in found]
    title = f"{title if len(title) <= _LONGEST_TITLE else 'btree(…)'}\npartial dependence"
    return [
        Effect(structure, title, terms, lattice, {}, support, variable)
        for variable in moving_variables(structure, terms, named)
        for alone in [[x.only(variable) if is_averaged(x) else x for x in bases]]
        for lattice in lattices(alone, structure.scope, support)
    ]
