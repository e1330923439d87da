"""Copies that share no memory. Those of pandas, polars and Arrow may view the user's arrays."""

import pickle
from copy import copy
from typing import TypeVar, cast

import numpy as np
import pandas as pd

Kept = TypeVar("Kept")


def owned(value: Kept) -> Kept:
    if isinstance(value, pd.DataFrame):
        table = value.copy()
        for position, dtype in enumerate(table.dtypes):
            if isinstance(dtype, pd.ArrowDtype):
                table.isetitem(position, owned(table.iloc[:, position]))
        return cast(Kept, table)
    if isinstance(value, pd.Series):
        gathered = value.array.take(np.arange(len(value)))
        return cast(Kept, pd.Series(gathered, value.index.copy(deep=True), name=value.name))
    holds_objects = str(getattr(value, "dtype", "")) == "Object"  # which polars cannot pickle
    if type(value).__module__.startswith(("polars", "pyarrow")) and not holds_objects:
        return cast(Kept, pickle.loads(pickle.dumps(value)))  # noqa: S301 (written just now)
    return copy(value)
