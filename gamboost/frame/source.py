"""What a fit was given, kept so that it can be given again."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pandas as pd
from numpy.typing import ArrayLike

from gamboost.frame.columns import Column, Factor, Matrix
from gamboost.frame.frame import Objects, Scope
from gamboost.frame.weights import PerRow


class Source(NamedTuple):
    columns: Mapping[str, Column]  # those that were read, with their incomplete rows
    order: Sequence[str]  # of all the table's columns
    weights: PerRow
    offset: PerRow
    objects: Objects


def as_given(column: Column, name: str, scope: Scope, index: pd.Index) -> ArrayLike:
    """The column in the type that the user's table had. A grid's margin has no row labels."""
    labels = index if len(column) == len(index) else None
    if isinstance(column, Matrix):
        return pd.DataFrame(column.values, labels, list(column.names))
    if isinstance(column, Factor):
        return pd.Series(column.to_pandas(), labels)
    clock = scope.clocks.get(name)
    return pd.Series(column if clock is None else clock.to_pandas(column).array, labels)
