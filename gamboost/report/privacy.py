"""What a report may show without giving a row away.

A level that few rows have may be a person's name or number, and its estimate nearly that person's
response. So may any level of a random effect. Figures show only means over several rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.average_effect import column_means
from gamboost.effects.partial.evaluation_grid import column_levels
from gamboost.effects.training_summary import TrainingSummary
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Factor, is_missing
from gamboost.frame.frame import Frame
from gamboost.learners.bmrf import Regions
from gamboost.linalg.design import Design

FEWEST_ROWS = 5
_MOST_SOLVED = 200  # levels, whose sizes are worked out from a file


def groups_by_size(values: Array, most: int) -> list[Array]:
    """The rows in groups of successive values, with at least `FEWEST_ROWS` in each.

    Equal values stay together, since their order may be that of the table.
    """
    if len(values) < FEWEST_ROWS:
        return []
    order = np.argsort(values, kind="stable")
    count = min(most, len(values) // FEWEST_ROWS)
    wanted = values[order][len(values) * np.arange(1, count) // count]
    starts = [0]
    for start in np.union1d(values[order].searchsorted(wanted), _ends(values[order], wanted)):
        if starts[-1] + FEWEST_ROWS <= start <= len(values) - FEWEST_ROWS:
            starts.append(start)
    return np.split(order, starts[1:])


def _ends(rising: Array, wanted: Array) -> Array:
    """Where the values end that fill more than one group."""
    return rising.searchsorted(wanted[1:][np.diff(wanted) == 0], "right")


@dataclass(frozen=True, eq=False)
class Privacy:
    structure: Structure
    summary: TrainingSummary
    cases: Array | None  # that each row stands for. A file has no rows.

    @property
    def rule(self) -> str:
        unknown = ", or of unknown size," * (self.cases is None)
        return f"Levels of fewer than {FEWEST_ROWS} observations{unknown} are not shown."

    def levels(self, name: str) -> Array | Factor | None:
        """The levels of a column that may be named, or None if it has no levels."""
        return self._levels[name][0] if name in self._levels else None

    def hidden(self, name: str) -> int:
        """How many of a column's levels may not be named."""
        return self._levels[name][1] if name in self._levels else 0

    def hides_missing(self, name: str) -> bool:
        """Has a column missing values, too few to show their effect? A file cannot tell."""
        if name not in (self.structure.scope.gaps or ()):
            return False
        frame = self.summary.frame
        return frame is None or is_missing(frame.column(name)).sum() < FEWEST_ROWS

    def is_withheld(self, name: str) -> bool:
        """Are too few of a column's levels left to compare them?"""
        return (levels := self.levels(name)) is not None and len(levels) < 2

    def is_regions(self, name: str) -> bool:
        """Are the levels areas on a map? Those are public, and their effects are smoothed."""
        bases = (self.structure.terms[term] for term in self._terms.get(name, []))
        leaves = (leaf for basis in bases for leaf in basis.encoder.leaves())
        names = self.structure.scope.column_names
        return any(isinstance(x, Regions) and names([x.variable]) == [name] for x in leaves)

    @cached_property
    def _terms(self) -> dict[str, list[int]]:
        """For each column that some term reads as levels, the terms that read it."""
        found: dict[str, list[int]] = {name: [] for name in self._with_levels}
        for term in range(len(self.structure.labels)) if found else ():
            for name in found.keys() & self.structure.columns([term]):
                found[name].append(term)
        return found

    @property
    def _with_levels(self) -> list[str]:
        structure = self.structure
        single = (x for x in structure.all_columns if x not in structure.scope.matrices)
        return [x for x in single if x in structure.level_counts or self.summary.is_factor(x)]

    @cached_property
    def _levels(self) -> dict[str, tuple[Array | Factor, int]]:
        found, scope = dict[str, tuple[Array | Factor, int]](), self.structure.scope
        for name, terms in self._terms.items():
            bases = [self.structure.terms[term] for term in terms]
            if any(name in scope.column_names(basis.random_groups) for basis in bases):
                found[name] = np.zeros(0), self.structure.level_counts.get(name, 0)
            elif (every := column_levels(name, bases, scope, self.summary)) is not None:
                shown = np.flatnonzero(self._sizes(name, every) >= FEWEST_ROWS)
                found[name] = every[shown], len(every) - len(shown)
        return found

    def _sizes(self, name: str, levels: Array | Factor) -> Array:
        """How many observations each level has, or 0 where that is unknown."""
        if self.structure.on_grid:
            return np.full(len(levels), self.structure.size / len(levels))
        if self.summary.frame is None:
            return np.rint(self.structure.size * self._saved_shares(name, levels))
        column = self.summary.frame.column(name)
        assert isinstance(column, np.ndarray | Factor)
        has_several = _sums(column, np.ones(len(column)), levels) > 1  # a weight may be a survey's
        return has_several * _sums(column, self.cases, levels)

    def _saved_shares(self, name: str, levels: Array | Factor) -> Array:
        """A file holds the means of the terms' columns, which are linear in the levels' shares."""
        structure, summary = self.structure, self.summary
        if structure.roles.weights is not None or structure.roles.given_weights:
            return np.zeros(len(levels))  # one heavy row may have a large share
        if name in summary.marginals:
            return _sums(*summary.marginals[name], levels)
        if name in (structure.scope.gaps or ()) or len(levels) > _MOST_SOLVED:
            return np.zeros(len(levels))
        frame, each = Frame({name: levels}, structure.scope, len(levels)), np.eye(len(levels))
        equations, means = [np.ones((1, len(levels)))], [np.ones(1)]
        for term in self._terms[name]:
            k = structure.parameter_of(term)
            own = structure.of(k) if len(structure.predictors) > 1 else structure
            saved = summary.means.get(own.key(term - structure.predictors[k].terms.start))
            if saved is None or structure.columns([term]) != [name]:
                continue
            if isinstance(design := structure.terms[term].on(frame), Design):
                equations.append(np.transpose([column_means(design, x).ravel() for x in each]))
                means.append(saved.ravel())
        inverse = np.linalg.pinv(matrix := np.vstack(equations), 1e-10)
        is_determined = (inverse @ matrix).diagonal() > 1 - 1e-9
        return is_determined * (inverse @ np.concatenate(means))


def _sums(column: Array | Factor, weights: Array | None, levels: Array | Factor) -> Array:
    sums = pd.Series(weights).groupby(_values(column), sort=False).sum()
    return sums.reindex(_values(levels), fill_value=0).to_numpy()


def _values(column: Array | Factor) -> pd.Series:
    return pd.Series(column.to_pandas() if isinstance(column, Factor) else column).astype(object)
