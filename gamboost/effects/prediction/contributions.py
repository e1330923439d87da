"""One row's prediction, split into the offset and the selected terms' effects."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gamboost.effects.captions import of_terms
from gamboost.effects.linear_predictor import Offset
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.training_summary import OFFSET
from gamboost.fit.fit import Fit
from gamboost.frame.series import single
from gamboost.plotting import charts
from gamboost.plotting.look import Captions, Labels, Look, captioned
from gamboost.results import Ax, Figure, Tabled


class Contributions(Tabled):
    """From `explain`: a row for the offset and each term. A column sums to the link."""

    _scale: str
    _captions: Captions

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """From the offset to the total, the largest contribution first."""
        look, sizes = Look.of(labels, None, style), self._table.iloc[1:].abs().max(axis=1)
        table = self._table.iloc[[0, *1 + np.argsort(-sizes.to_numpy(), kind="stable")]]
        table.index = ["offset", *captioned(list(table.index[1:]), self._captions, look)]
        return charts.waterfall(table, self._scale, ax, look)

    def _lines(self) -> list[str]:
        totals = ", ".join(f"{total:.5g}" for total in self._table.sum(skipna=False))
        return [f"Contributions to the link prediction {totals}"]


def as_table(row: object) -> object:
    """A row that is given by its single values, as a table of one row."""
    if isinstance(row, pd.Series | Mapping):
        return {name: value if np.ndim(value) else single(value) for name, value in row.items()}
    return row[None] if isinstance(row, np.ndarray) and row.ndim == 1 else row


def contributions(fit: Fit, rows: NewData, offset: Offset) -> Contributions:
    """The offset and each selected term's effect in a single row."""
    structure = fit.structure
    if len(rows) != 1:
        raise ValueError(f"explain() takes one row, not {len(rows)}.")
    effects = [rows.linear_predictor(structure, [t]).values(fit.totals)[:, 0] for t in fit.totals]
    columns = pd.Index(structure.classes or ["contribution"])
    index = pd.Index([OFFSET, *(structure.labels[term] for term in fit.totals)], name="term")
    table = pd.DataFrame([np.ravel(offset) + np.zeros(len(columns)), *effects], index, columns)
    return Contributions(table, structure.scale("prediction"), of_terms(structure))
