"""How much of the fall in risk each term, or each variable, brought about."""

import numpy as np
import pandas as pd

from gamboost.errors import number, one_of
from gamboost.fit.fit import Fit, Structure
from gamboost.learners.bols import INTERCEPT
from gamboost.plotting import charts
from gamboost.results import Ax, Figure, Tabled


class Importance(Tabled):
    """From `varimp`. `reduction` is the fall in risk per row, `selfreq` the share of the steps."""

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        """The selected terms or variables, by their share."""
        return charts.bars(100 * self._excerpt()["share"], "share of the risk reduction (%)", ax)

    def _lines(self) -> list[str]:
        table = self._table
        return [f"Importance: {len(ranked(table))} of {len(table)} {table.index.name}s selected"]

    def _excerpt(self) -> pd.DataFrame:
        return ranked(self._table)


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["selfreq"] > 0].sort_values("share", ascending=False, kind="stable")


def importance(fit: Fit, by: str = "term") -> Importance:
    path, structure = fit.path, fit.structure
    count = len(structure.labels)
    reduction = np.bincount(path.selected, -np.diff(path.risk), count) / structure.size
    columns = {
        "reduction": reduction,
        "share": reduction / (reduction.sum() or 1),
        "selfreq": np.bincount(path.selected, minlength=count) / max(len(path), 1),
    }
    table = pd.DataFrame(columns, pd.Index(structure.labels, name="term"))
    if one_of("by", by, ["term", "variable"]) == "variable":
        table = table.groupby(_variables(structure), sort=False).sum()
    return Importance(table)


def _variables(structure: Structure) -> pd.Index:
    """For each term, its columns as one name. Their order makes no difference."""
    names: dict[frozenset[str], str] = {frozenset(): INTERCEPT}
    per_term = (structure.columns([term]) for term in range(len(structure.labels)))
    keys = [names.setdefault(frozenset(columns), ", ".join(columns)) for columns in per_term]
    return pd.Index(keys, name="variable")


def model_choice(fit: Fit, min_share: float) -> pd.DataFrame:
    min_share, structure = number("min_share", min_share, 0, 1, "[)"), fit.structure
    shares = importance(fit).to_frame()["share"].to_numpy()
    kinds = structure.terms.kinds
    parts = {kind: shares * (kinds == kind) for kind in ("linear", "smooth", "levels")}
    table = pd.DataFrame(parts, _variables(structure))[kinds != "constant"]
    table = table.groupby(level=0, sort=False).sum()
    order = ["smooth", "linear", "levels"]
    table.insert(0, "choice", np.select([table[kind] > min_share for kind in order], order, "none"))
    return table
