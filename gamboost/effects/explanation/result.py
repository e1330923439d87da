"""The results of `explain`."""

from collections.abc import Mapping

import pandas as pd

from gamboost.effects.captions import of_terms
from gamboost.fit.fit import Structure
from gamboost.plotting.canvas import value_in_words
from gamboost.plotting.contributions import Summands, strips, waterfalls
from gamboost.plotting.look import Labels, Look, captioned
from gamboost.results import Ax, Figure, Result, Tabled, ends


class Explanation(Tabled):
    """From `explain`: a row per row, and columns that sum to the link.

    The first is "(offset)", and the others are variables or terms. With several classes or
    predictors, an outer level of the columns says which, so that `table["sigma"]` is such a table.
    """

    _structures: Mapping[str, Structure]  # by parameter
    _values: Mapping[str, object]  # of the columns, if there is one row

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """Each column's values about their mean, the most varied first.

        A single row is drawn from the offset, through its contributions, to the total.
        """
        look = Look.of(labels, None, style)
        panels = [self._panel(name, table, look) for name, table in self._tables().items()]
        draw = waterfalls if len(self._table) == 1 else strips
        return draw(panels, ax, look)

    def _tables(self) -> dict[object, pd.DataFrame]:
        """One for each class or predictor, or else one without a name."""
        if self._table.columns.nlevels == 1:
            return {"": self._table}
        return {name: self._table[name] for name in self._table.columns.unique(0)}

    def _panel(self, name: object, table: pd.DataFrame, look: Look) -> Summands:
        structure = self._structures.get(str(name)) or next(iter(self._structures.values()))
        captions = of_terms(structure) if table.columns.name == "term" else {}
        texts = ["offset", *captioned(list(table.columns[1:]), captions, look)]
        for j, key in enumerate(table.columns[1:], 1):
            columns = (
                captions[key].columns + captions[key].by if key in captions else key.split(", ")
            )
            if 0 < len(columns) <= 2 and all(x in self._values for x in columns):
                texts[j] += " = " + ", ".join(
                    value_in_words(self._values[x], look) for x in columns
                )
        quantity = structure.scale("prediction" if len(table) == 1 else "contribution")
        return Summands(look.text(name), look.text(quantity), texts, table.to_numpy().T)

    def _lines(self) -> list[str]:
        count, by = len(self._table), self._table.columns.names[-1]
        return [f"Contributions to the link prediction of {count:,} row(s), by {by}"]

    def _excerpt(self) -> pd.DataFrame:
        return self._table.iloc[ends(len(self._table))]


class Contributions(Result):
    """From `explain` of one row: a row for the offset and each term. A column sums to the link."""

    _by_term: Explanation

    def to_frame(self) -> pd.DataFrame:
        tables = self._by_term._tables()
        return pd.DataFrame(
            {"contribution" if name == "" else name: x.iloc[0] for name, x in tables.items()}
        )

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """From the offset to the total, the largest contribution first."""
        return self._by_term.plot(ax=ax, labels=labels, **style)

    def _lines(self) -> list[str]:
        totals = ", ".join(f"{total:.5g}" for total in self.to_frame().sum(skipna=False))
        return [f"Contributions to the link prediction {totals}"]
