"""Piecewise polynomials: a search for each row's cell, and tables of the cells' coefficients."""

import numpy as np

from gamboost.arrays import Array
from gamboost.sql.arithmetic import clip, floor
from gamboost.sql.syntax import Engine, Sql


def looked_up(engine: Engine, table: Array, cell: Sql | None) -> Sql:
    """Each row's entry of a table, which has only one if there are no cells."""
    if cell is None or (table == table[0]).all():
        return engine.of(float(table[0]))
    return engine.entry(table, cell)


def starts_of(breaks: Array) -> Array:
    """From where each cell's polynomial counts. The cell below the range counts from its end."""
    return np.append(breaks[0], breaks)


def located(x: Sql, breaks: Array, is_continuous: bool) -> tuple[Sql, Sql]:
    """The cell of x, where 0 is that below the first break, and x less that cell's start."""
    spacings = np.diff(breaks)
    if is_continuous and len(breaks) > 3 and np.ptp(spacings) < 1e-13 * spacings[0]:
        # Rounding may give the neighbouring cell, whose polynomial has the same value there.
        position = clip((x - breaks[0]) / spacings.mean() + 1.0, 0.0, float(len(breaks)))
        cell = floor(position).cast("INTEGER").written()
    else:
        cell = x.engine.applied(lambda x: x.engine.count_up_to(x, breaks), x).written()
    return cell, (x - looked_up(x.engine, starts_of(breaks), cell)).written()
