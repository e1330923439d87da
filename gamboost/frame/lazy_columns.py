"""The columns of a lazy table, which are collected only once they are needed."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from gamboost.errors import some
from gamboost.frame.lazy import collected, column_names
from gamboost.frame.series import columns_of, ordinary


class LazyColumns:
    """A query need not give its rows in one order, so columns of two runs are never paired."""

    def __init__(self, table: object, beside: Mapping[str, Any] | None = None) -> None:
        self.table = table
        self._beside = beside or {}
        self._collected: dict[str, Any] = {}  # all from one run
        own = column_names(table)
        self.names = [*own, *sorted(self._beside.keys() - own)]

    def __getitem__(self, name: str) -> Any:
        if name in self._beside:
            return self._beside[name]
        if name not in self._collected:
            self.collect([name])
        return self._collected[name]

    def __reduce__(self) -> tuple[type[dict[str, Any]], tuple[object]]:
        """A pickle holds only what has been collected, since a connection cannot travel."""
        return dict, ({**self._collected, **self._beside},)

    def values(self) -> list[Any]:
        """The columns in memory, and at least one."""
        if not self._collected:
            self.collect(self.names[:1])
        return list(self._collected.values())

    def beside(self, columns: Mapping[str, Any]) -> "LazyColumns":
        """The table with further columns, which replace any of the same name."""
        joined = LazyColumns(self.table, {**self._beside, **columns})
        joined._collected = self._collected
        return joined

    def collect(self, names: Iterable[str]) -> None:
        """Run the query for the columns that are new, and for the earlier ones to compare."""
        new = set(names).intersection(self.names).difference(self._collected, self._beside)
        if not new:
            return
        table = collected(self.table, new.union(self._collected))
        pairs = table.items() if isinstance(table, pd.DataFrame) else columns_of(table)
        found = {str(name): column for name, column in pairs}
        if not all(_are_equal(found[name], x) for name, x in self._collected.items()):
            raise ValueError(
                f"{some(sorted(new))} cannot be collected, since the lazy table now gives other "
                "rows, or another order. Sort it, or collect it yourself."
            )
        self._collected = found


def _are_equal(first: object, second: object) -> bool:
    return pd.DataFrame(ordinary(first)).equals(pd.DataFrame(ordinary(second)))
