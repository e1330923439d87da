"""How much detail the rows support, along one column or in the table of two.

The scores are summed in ever finer bins. Each halving of the bins adds some χ², of which noise
explains a known part. The rest says what a fit would gain, and how many df it should spend, as in
James and Stein's estimator.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.fit.path import Estimate
from gamboost.frame.columns import Column, Factor, is_missing
from gamboost.inference.interactions import standardised
from gamboost.sklearn.automatic_terms import MANY_ROWS

_MOST_BINS = 1024
_CLEAR = 2.0  # standard deviations by which a halving must exceed its noise
_PRIOR_ROWS = 3  # that each cell counts beside its own, so that no single row makes the χ²
_SWEEPS = 3  # in which a table's margins are taken out


class Bins:
    """A column in 2, 4, 8, … bins. Unordered levels, and missing values, each have their own."""

    def __init__(self, column: Column, weights: Array) -> None:
        known = ~is_missing(column)
        values = column.codes if isinstance(column, Factor) else np.asarray(column)
        distinct, places = np.unique(values[known], return_inverse=True)
        self.is_factor, self.has_missing = isinstance(column, Factor), not known.all()
        self.count = len(distinct)
        self._places = np.full(len(values), self.count)
        self._places[known] = places
        self._shares = np.bincount(places, weights[known]) / (weights[known].sum() or 1)
        self.is_nominal = isinstance(column, Factor) and not column.ordered
        self._codes: dict[int, tuple[Array, int]] = {}

    @property
    def finest(self) -> int:
        return 2 if self.is_nominal else min(self.count, _MOST_BINS)

    def codes(self, resolution: int) -> tuple[Array, int]:
        """Each row's bin, and the number of bins. They follow the rows as `bstick`'s knots do."""
        resolution = self.count if self.is_nominal else min(resolution, self.count)
        if resolution not in self._codes:
            bins = np.arange(self.count)
            if resolution < self.count:
                shares = np.minimum((self._shares + 1 / self.count) / 2, 1 / resolution)
                middles = (shares.cumsum() - shares / 2) / shares.sum() + 1e-9
                bins = np.unique((middles * resolution).astype(int), return_inverse=True)[1]
            bins = np.append(bins, bins[-1] + 1).astype(np.int32)
            self._codes[resolution] = bins[self._places], int(bins[-1]) + self.has_missing
        return self._codes[resolution]


class Scores(NamedTuple):
    """Each holds a line for each class, and in it a value for each row."""

    values: Array
    information: Array
    squares: Array  # which estimate the variance, whether or not the family has it right

    @classmethod
    def of(cls, problem: Problem, estimate: Estimate) -> "Scores":
        u, h, _ = standardised(problem.loss(estimate), slice(None))
        if np.count_nonzero(problem.weights) >= MANY_ROWS:
            h = h * ((u**2).sum() / h.sum() or 1)  # so that the weights' unit does not matter
        return cls(u, h, u**2)


class Detail(NamedTuple):
    gain: float  # as a χ²
    df: float  # for each class
    resolution: int  # the finest that gained


def detail(columns: Sequence[Bins], scores: Scores, most_cells: float) -> Detail:
    """What one column could add to a fit, or what two could add beyond their own effects."""
    found, squares, noise = Detail(0.0, 0.0, 2), 0.0, 0.0
    for halvings in range(1, math.ceil(math.log2(max(2, *(x.finest for x in columns)))) + 1):
        codes, shape = zip(*(x.codes(2**halvings) for x in columns), strict=True)
        if halvings > 1 and math.prod(shape) > most_cells:
            break
        cells = codes[0] if len(codes) == 1 else codes[0].astype(int) * shape[1] + codes[1]
        whole, expected = _chi_square(cells, shape, scores)
        added, by_chance = whole - squares, expected - noise
        if by_chance > 0 and added > by_chance + _CLEAR * math.sqrt(2 * by_chance):
            kept = 1 - by_chance / added
            df = found.df + by_chance * kept / len(scores.values)
            found = Detail(found.gain + added * kept**2, df, 2**halvings)
        squares, noise = whole, expected
    return found


def _chi_square(cells: Array, shape: tuple[int, ...], scores: Scores) -> tuple[float, float]:
    """The statistic of a table, and what noise alone would give."""
    whole = expected = 0.0
    for layer in zip(*scores, strict=True):
        u, h, squares = (np.bincount(cells, x, math.prod(shape)).reshape(shape) for x in layer)
        share = _without_margins(u, h) if len(shape) == 2 else 1.0
        padded = h + _PRIOR_ROWS * h.sum() / len(cells) + 1e-300
        whole += float((u**2 / padded).sum())
        expected += share * float((squares / padded).sum())
    return whole, expected


def _without_margins(u: Array, h: Array) -> float:
    """Takes from u what each column explains alone. Returns the share of the df that are left."""
    totals = [h.sum(axis, keepdims=True) for axis in (0, 1)]
    for axis in (0, 1) * _SWEEPS:
        u -= h * (u.sum(axis, keepdims=True) / (totals[axis] + 1e-300))
    margins = sum(map(np.count_nonzero, totals)) - 1
    return max(1 - margins / (int(np.count_nonzero(h)) or 1), 0.0)
