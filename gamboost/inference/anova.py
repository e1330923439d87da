"""`anova`: a test for each variable that holds after selection."""

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.inference.refit.refits import Refits
from gamboost.inference.refit.separate import SeparateRefits
from gamboost.inference.refit.splitting import stable_terms
from gamboost.inference.refit.wald import Wald
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

_HALVES, _FEW_HALVES = 40, 10
_MANY_ROWS = 5000  # from which one half is much like another
_LEAST_QUANTILE = 0.1
_LEVEL = 0.05
_ALL_SHOWN = 30


class Anova(Tabled):
    """From `anova`: each variable's `p`, and one that is `adjusted` for testing them all."""

    _halves: int

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The adjusted p-values on a log scale, with a line at 0.05."""
        look, table = Look.of(labels, None, style), self._table.sort_values(["adjusted", "p"])
        sizes = np.abs(np.log10(table["adjusted"].clip(1e-20))).rename(look.text)
        quantity = "-log10 of the adjusted p-value, up to 20"
        return charts.bars(sizes, quantity, ax, look, -np.log10(_LEVEL))

    def _lines(self) -> list[str]:
        way = "from one refit of all terms, adjusted by Holm's method"
        if self._halves:
            way = f"selected on one half of the rows and tested on the other, {self._halves} times"
        return [f"Tests of {len(self._table)} variables, {way}"]

    def _excerpt(self) -> pd.DataFrame:
        table = self._table
        return table if len(table) <= _ALL_SHOWN else table.nsmallest(_ALL_SHOWN // 2, "p")


def anova(refits: Refits, rng: np.random.Generator) -> Anova:
    structure = refits.problem.structure
    names = pd.Index(structure.columns(refits.terms), name="variable")
    if isinstance(refits, SeparateRefits):  # by Bonferroni's bound over the predictors
        each = [anova(own, rng) for own in refits.parts]
        least = pd.concat([own._table for own in each]).groupby("variable").min().reindex(names)
        return Anova((len(each) * least).clip(upper=1), max(own._halves for own in each))
    if whole := refits.of_all:
        p = np.array(list(map(Wald(whole).p_value, names)))
        return Anova(pd.DataFrame({"p": p, "adjusted": _holm(p)}, names), 0)
    count = _HALVES if len(refits.problem.y) < _MANY_ROWS else _FEW_HALVES
    p, sizes = np.ones((count, len(names))), np.ones((count, 1))
    stable = stable_terms(splits := refits.splits(count, rng))
    for j, (selected, rows) in enumerate(splits):
        tests, tested = (
            Wald(rows.refit({*selected, *stable}, is_half=True)),
            structure.columns(selected),
        )
        p[j, names.get_indexer(tested)] = list(map(tests.p_value, tested))
        sizes[j] = max(len(tested), 1)
    return Anova(pd.DataFrame({"p": _pooled(p), "adjusted": _pooled(p * sizes)}, names), count)


def _holm(p: Array) -> Array:
    order, adjusted = np.argsort(p, kind="stable"), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _pooled(p: Array) -> Array:
    """Over the rows, at their best quantile (Meinshausen, Meier and Bühlmann 2009)."""
    shares = np.arange(1, len(p) + 1)[:, None] / len(p)
    each = (np.sort(p, axis=0) / shares)[shares[:, 0] >= _LEAST_QUANTILE]
    return np.minimum(each.min(axis=0) * (1 - np.log(_LEAST_QUANTILE)), 1)
