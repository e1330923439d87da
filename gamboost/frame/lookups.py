"""`index=`: variables that are short vectors, of which each row takes one entry."""

from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from gamboost.frame.columns import Column, Factor, numbers, stored_values
from gamboost.frame.expression import Expression, Variables, title
from gamboost.frame.frame import Frame, Objects, Scope
from gamboost.frame.reading import length_of, read_columns
from gamboost.frame.table import Table


class Lookup(NamedTuple):
    index: Expression  # type: ignore[assignment]
    variables: Variables


def short_columns(
    table: Table, lookups: Sequence[Lookup], objects: Objects, scope: Scope
) -> dict[str, Column]:
    """The vectors that are looked up. `scope` learns of them as columns, and of their index."""
    found: dict[str, Column] = {}
    for index, variables in lookups:
        length = length_of(table, variables[0], objects)
        columns, own = read_columns(table, variables, [], objects, length)
        for name, column in columns.items():
            if len(column) != length:
                raise ValueError(f"{name!r} has {len(column)} values, and its term needs {length}.")
            if scope.indices.setdefault(name, (index, length))[0] != index:
                raise mixed_use(name)
            scope.objects.pop(name, None)
        found |= columns
        scope.clocks.update(own.clocks)
        scope.matrices.update(own.matrices)
    return found


def needing_index(
    columns: Mapping[str, Column], size: int, scope: Scope, given: Container[str], is_training: bool
) -> dict[str, Column]:
    """The columns of a later table that need their index. Others have a value per row already."""
    short = {}
    for name, (index, length) in scope.indices.items():
        needed = scope.column_names([index])
        has_index = all(x in given for x in needed)
        is_long = len(columns[name]) == size
        way = f"Give {name!r} with a value for each row, and no {title(index)!r}"
        if not (is_long or has_index):
            raise ValueError(f"{name!r} lacks its index. {way}, or pass the index under that name.")
        if (is_unclear := is_long and has_index and size == length) and needed and not is_training:
            raise ValueError(f"With {size} values, {name!r} may or may not need its index. {way}.")
        if not is_long or (is_unclear and is_training):
            short[name] = columns[name]
    return short


def mixed_use(name: str) -> ValueError:
    return ValueError(f"{name!r} has an index in one term, so it needs that index in all.")


def looked_up(short: Mapping[str, Column], rows: Frame) -> dict[str, Column]:
    """The short vectors with an entry per row. A missing index gives a missing value."""
    found: dict[str, Column] = {}
    for name, column in short.items():
        index, _ = rows.scope.indices[name]
        given = rows.evaluate(index)
        places = np.zeros(0) if isinstance(given, Factor) else np.ravel(numbers(given))
        missing = np.isnan(places)
        if len(places) != len(rows) or not np.isin(places[~missing] - 1, range(len(column))).all():
            raise ValueError(
                f"index = {title(index)} must give each of the {len(rows)} rows a whole number "
                f"from 1 to {len(column)}, the length of {name!r}. As in R, it counts from 1."
            )
        found[name] = long = column[np.where(missing, 1, places).astype(int) - 1]
        stored_values(long)[missing] = -1 if isinstance(long, Factor) else np.nan
    return found
