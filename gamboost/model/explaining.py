"""A model's call that splits its predictions into contributions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from gamboost.effects.explanation.contributions import contribution_table
from gamboost.effects.explanation.result import Contributions, Explanation
from gamboost.effects.partial.evaluation_grid import single_value
from gamboost.effects.prediction.new_data import NewData, warn_of_extrapolation
from gamboost.effects.which import Part, by_parameter, is_joint, parts
from gamboost.errors import one_of
from gamboost.frame.columns import Matrix
from gamboost.frame.matrix import Covariates
from gamboost.frame.series import single
from gamboost.frame.weights import PerRow
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core


class Explaining(Core):
    @numerics()
    def explain(
        self,
        row: Covariates | pd.Series | None = None,
        by: str | None = None,
        *,
        offset: PerRow = None,
        unseen: str | None = None,
        parameter: str | None = None,
    ) -> Explanation | Contributions:
        """Split the link prediction of each row into the offset and further contributions.

        By variable, each variable of a pair gets the pair's part of its main effect, as in
        `effect`, and half of the remainder. Each split of a tree counts for its variable, and a
        random effect for its group. An intercept counts with the offset.

        Parameters
        ----------
        row
            A table, a Series for one row, or by default the training rows.
        by
            "variable" or "term" gives a row per row, and columns that sum to the link. Without it,
            several rows go by variable, and a single row of one predictor gives a row per term.
        offset, unseen
            Those of `predict`.

        Examples
        --------
        >>> table = model.explain(bodyfat, by="variable").to_frame()
        >>> table.columns.tolist()
        ['(offset)', 'age', 'hipcirc', 'waistcirc']
        >>> np.allclose(table.sum(axis=1), model.predict(bodyfat))
        True
        >>> model.explain(bodyfat.iloc[0]).to_frame().shape
        (4, 1)
        """
        rows = self._rows(_as_table(row), unseen, [offset])
        is_listed = by is None and len(rows) == 1 and not is_joint(self._structure, parameter)
        default = "term" if is_listed else "variable"
        unit = one_of("by", default if by is None else by, ["variable", "term"])

        def read(part: Part) -> pd.DataFrame:
            takes_offset = parameter or self._structure.roles.takes_offset(part.position)
            start = self._offset(part.fit, rows, offset if takes_offset else None)
            return contribution_table(part.fit, self._summary, rows, start, unit)

        structures = {part.name: part.structure for part in parts(self._fit, parameter, None)}
        table = by_parameter(self._fit, parameter, None, read)
        result = Explanation(table, structures, self._values_of(rows) if len(rows) == 1 else {})
        warn_of_extrapolation(rows.extrapolated)
        return Contributions(result) if is_listed else result

    def _values_of(self, row: NewData) -> dict[str, object]:
        """For the plot's labels: those that the selected terms read, apart from matrices."""
        structure = self._structure
        return {
            name: single_value(column, name, structure.scope)
            for name in structure.columns(self._fit.totals)
            if not (row.lacks(name) or isinstance(column := row.column(name), Matrix))
        }


def _as_table(row: object) -> object:
    """A row that is given by its single values, as a table of one row."""
    if isinstance(row, pd.Series):
        return {name: value if np.ndim(value) else single(value) for name, value in row.items()}
    if isinstance(row, Mapping) and not any(map(np.ndim, row.values())):
        return {name: single(value) for name, value in row.items()}
    return row[None] if isinstance(row, np.ndarray) and row.ndim == 1 else row
