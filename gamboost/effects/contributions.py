"""One row's prediction, split into the offset and the selected terms' effects."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from gamboost.plotting import charts
from gamboost.results import Result

OFFSET = "(offset)"


@dataclass(frozen=True, eq=False, repr=False)
class Contributions(Result):
    _table: pd.DataFrame
    _scale: str

    def to_frame(self) -> pd.DataFrame:
        """A row for the offset and each term. The column, or one per class, sums to the link."""
        return self._table.copy()

    def plot(self, *, ax: Any = None) -> Any:
        """The terms' contributions, the largest first."""
        table = self._table.drop(OFFSET)
        values = table.stack(future_stack=True)
        several = table.shape[1] > 1
        values.index = [f"{term}: {name}" if several else term for term, name in values.index]
        return charts.bars(values.sort_values(key=abs, ascending=False), self._scale, ax)

    def _lines(self) -> list[str]:
        totals = ", ".join(f"{total:.5g}" for total in self._table.sum(skipna=False))
        return [f"Contributions to the link prediction {totals}"]
