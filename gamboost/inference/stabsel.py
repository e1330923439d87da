"""Stability selection: which terms come early in nearly every half of the rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.fit.fit import Fit
from gamboost.inference.error_bounds import ErrorBound, StabselParameters
from gamboost.linalg.native import Array
from gamboost.plotting import charts
from gamboost.resampling.parallel import Workers
from gamboost.results import Ax, Figure, Result


class Stability(Result):
    """From `stabsel`. `max` is each term's share of the fits; `PFER` bounds false selections."""

    max: pd.Series
    q: int
    cutoff: float
    PFER: float
    assumption: str

    @property
    def selected(self) -> list[str]:
        """The labels of the terms that reach the cutoff."""
        return list(self.max.index[self.max >= self.cutoff - 1e-12])

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"max": self.max, "selected": self.max.index.isin(self.selected)})

    def plot(self, *, ax: Ax | None = None) -> Figure | Ax:
        """The stable terms' and the runners-up's shares of the fits, against the cutoff."""
        return charts.bars(self._excerpt()["max"], "selection frequency", ax, self.cutoff - 1e-12)

    def _lines(self) -> list[str]:
        return [
            f"Stability selection: {len(self.selected)} of {len(self.max)} terms",
            repr(StabselParameters(self.q, self.cutoff, self.PFER, self.assumption)),
        ]

    def _excerpt(self) -> pd.DataFrame:
        table = self.to_frame()[self.max > 0].sort_values("max", ascending=False, kind="stable")
        return table.head(len(self.selected) + 8)


def stabsel(
    fit: Fit, problem: Problem, folds: Sequence[Array], paired: bool, assumption: str,
    given: tuple[int | None, float | None, float | None], parameter: int | None, workers: Workers,
) -> Stability:  # fmt: skip
    """`given` holds q, the cutoff and the PFER, one of them None.

    With a `parameter`, all predictors are fitted, but only its terms count.
    """
    labels = (fit if parameter is None else fit.of(parameter)).structure.labels
    among = range(len(labels)) if parameter is None else fit.structure.predictors[parameter].terms
    mstop = len(fit.path)
    q, cutoff, pfer = ErrorBound(assumption, len(labels), len(folds)).completed(*given)
    share = np.mean([np.mean(fold[problem.weights > 0] > 0) for fold in folds])
    if share > 0.55:
        advice = 'Use cv(type="subsampling").'
        warn(f"The bound needs half-samples, but the folds keep {share:.0%} of the rows. {advice}")
    if paired:
        folds = [*folds, *(problem.weights * (fold == 0) for fold in folds)]
        if not all(fold.any() for fold in folds):
            raise ValueError('Each fold must be half of the rows: see cv(type="subsampling").')
    task = partial(_first_terms, problem.for_refits(), mstop, q, among)
    chosen = workers.map(task, folds, mstop, "stabsel")
    if short := sum(len(terms) < q for terms in chosen):
        warn(f"{short} of {len(folds)} fits selected fewer than q = {q} terms. Raise mstop.")
    counts = np.bincount([term for terms in chosen for term in terms], minlength=len(labels))
    shares = pd.Series(counts / len(folds), pd.Index(labels, name="term"), name="max")
    return Stability(shares, q, cutoff, pfer, assumption)


def _first_terms(problem: Problem, mstop: int, q: int, among: range, fold: Array) -> set[int]:
    path = boost(problem.reweighted(fold), mstop, most_terms=q, among=among).fit.path
    return {term - among.start for term in path.selected.tolist() if term in among}
