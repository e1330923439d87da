"""How the variables of one term share its value.

Each gets its main effect, as `effect` shows it, and an equal part of the remainder. For a pair
those are the Shapley values, with the partner drawn from its training distribution.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.marginals import averaged, marginal
from gamboost.effects.training_summary import POINTS, TrainingSummary
from gamboost.fit.fit import Fit, Structure
from gamboost.frame.columns import Column, Factor, is_missing
from gamboost.frame.expression import Name, names
from gamboost.frame.frame import Frame
from gamboost.learners.basis.encoders import BSplines, Leaf, Numbers

_BEYOND = 1e-3  # of the range. A node that far outside gives the slope of the extrapolation.


class Places(NamedTuple):
    """Where some rows lie among a column's nodes."""

    left: Array  # the node, or for a number the one below
    fraction: Array | None  # of the way to the next

    def read(self, table: Array) -> Array:
        """From classes × nodes to classes × rows."""
        found = table.take(self.left, axis=1)
        if self.fraction is not None:
            found += np.diff(table, append=table[:, -1:]).take(self.left, axis=1) * self.fraction
        return found


class MainEffects:
    """Those of some terms on some rows. They are tabulated once, and interpolated for the rows.

    That is exact for levels, lines and broken sticks. Whatever it misses of a curve is shared as
    part of the remainder, so sums are always exact.
    """

    def __init__(self, fit: Fit, summary: TrainingSummary, terms: Sequence[int]) -> None:
        self._fit, self._summary = fit, summary
        self._leaves: dict[str, list[Leaf]] = {}
        for leaf in (x for term in terms for x in fit.structure.terms[term].encoder.leaves()):
            for name in names(leaf.variable):
                self._leaves.setdefault(name.name, []).append(leaf)
        self._located: dict[str, tuple[Array | Factor, Places]] = {}

    def of(self, term: int, columns: Mapping[str, Column]) -> list[Array] | None:
        """For each of the term's columns, as classes × rows. None if it has no such effects."""
        try:
            return [self._of_column(term, name, column) for name, column in columns.items()]
        except ValueError:  # as in log(x - z), which is undefined for some combinations
            return None

    def _of_column(self, term: int, name: str, column: Column) -> Array:
        structure = self._fit.structure
        if name not in self._located:
            nodes = _nodes(structure, self._summary, name, self._leaves[name])
            self._located[name] = nodes, _places(nodes, column)
        nodes, places = self._located[name]
        points = Frame({name: nodes}, structure.scope, len(nodes))
        table = averaged(structure, self._summary, term, points).dot(self._fit.totals[term])
        return places.read(table.reshape(structure.outputs, -1))


def _nodes(
    structure: Structure, summary: TrainingSummary, name: str, leaves: Sequence[Leaf]
) -> Array | Factor:
    """The values at which a column's main effects are tabulated. A missing one comes last."""
    values = marginal(structure, summary, name).values
    if isinstance(values, Factor) or name in structure.level_counts:
        return values
    rug, is_plain = summary.rug(name), all(leaf.variable == Name(name) for leaf in leaves)
    low, high = rug[[0, -1]]
    found = [rug[[0, -1]]]
    if is_plain:  # whereas a function of it may be undefined outside the range
        found.append(np.array([low, high]) + _BEYOND * (high - low) * np.array([-1, 1]))
    for leaf in leaves:
        if is_plain and isinstance(leaf, BSplines) and leaf.spline.degree == 1:
            found.append(leaf.spline.breaks)
        elif not (is_plain and isinstance(leaf, Numbers)):
            found += [np.linspace(low, high, POINTS), rug[::8]]
    return np.append(np.unique(np.concatenate(found)), values[is_missing(values)])


def _places(nodes: Array | Factor, column: Column) -> Places:
    """A value that no node stands for gets any, since its row is not shared by main effects."""
    if isinstance(nodes, Factor):
        assert isinstance(column, Factor)
        by_code = np.zeros(len(nodes.levels) + 1, int)  # the last is for the code −1
        by_code[nodes.codes] = np.arange(len(nodes))
        return Places(by_code[column.codes_in(nodes.levels)], None)
    known = nodes[~np.isnan(nodes)]
    if len(known) < 2:
        return Places(is_missing(column) * (len(nodes) - 1), None)
    left = known[1:-1].searchsorted(x := np.asarray(column, float), "right")
    fraction = (x - known[left]) / np.diff(known)[left]
    missing = np.isnan(x)
    left[missing], fraction[missing] = len(nodes) - 1, 0
    return Places(left, fraction)
