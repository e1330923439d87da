"""Rows along which one column rises, while all others stay at a typical value."""

import numpy as np

from gamboost.arrays import Array
from gamboost.effects.partial.evaluation_grid import for_display
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.typical import ranked, typical_row
from gamboost.frame.columns import Column, Factor, Matrix

_MOST_POINTS = 400


class Along(NewData):
    """Every value is one that `rows` hold, since a number may serve as a level.

    `typical` gathers the columns' typical values, which all plots of those rows share.
    """

    def __init__(self, rows: NewData, name: str, typical: dict[str, Column]) -> None:
        vars(self).update(vars(rows))
        self._rows, self._name, self._typical = rows, name, typical
        if self._structure.on_grid or isinstance(column := rows.column(name), Matrix):
            raise ValueError(f"{name!r} belongs to a matrix or a grid, so it cannot move alone.")
        self._values = column[_spread(column)]
        self.index = for_display(self._values, name, self._structure.scope)

    def column(self, name: str) -> Column:
        if name == self._name:
            return self._values
        if name not in self._typical:
            column = self._rows.column(name)
            self._typical[name] = column[np.array([typical_row(column)])]
        return self._typical[name][np.zeros(len(self), int)]


def _spread(column: Column) -> Array:
    values, rows, _ = ranked(column)
    if len(values) <= _MOST_POINTS or isinstance(column, Factor):
        return rows
    by_value = values.searchsorted(np.linspace(values[0], values[-1], _MOST_POINTS // 2))
    return rows[np.union1d(by_value, np.linspace(0, len(rows) - 1, _MOST_POINTS // 2, dtype=int))]
