"""Stability selection: which terms come early in nearly every half of the rows."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.effects.captions import of_terms
from gamboost.errors import one_of, warn
from gamboost.inference.error_bounds import ErrorBound, StabselParameters
from gamboost.plotting import charts
from gamboost.plotting.look import Captions, Labels, Look, captioned
from gamboost.resampling.cvrisk import last_iteration
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Deselect
from gamboost.results import Ax, Figure, Result


class Stability(Result):
    """From `stabsel`. `max` is each term's share of the fits; `PFER` bounds false selections."""

    max: pd.Series
    q: int
    cutoff: float
    PFER: float
    assumption: str
    _entries: Array  # for each fit's terms: the term, and the iteration that first selected it
    _fits: int
    _captions: Captions

    @property
    def path(self) -> pd.DataFrame:
        """By iteration, the share of the fits that have selected a term, for those that any has."""
        terms, iterations = self._entries.T
        terms, columns = np.unique(terms, return_inverse=True)
        counts = np.zeros((iterations.max(initial=0) + 1, len(terms)))
        np.add.at(counts, (iterations, columns), 1)
        table = pd.DataFrame(counts.cumsum(axis=0) / self._fits, columns=self.max.index[terms])
        return table.rename_axis("iteration")

    @property
    def selected(self) -> list[str]:
        """The labels of the terms that reach the cutoff."""
        return list(self.max.index[self.max >= self.cutoff - 1e-12])

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"max": self.max, "selected": self.max.index.isin(self.selected)})

    def plot(
        self, type: str = "max", *, ax: Ax | None = None, labels: Labels = None, **style: object
    ) -> Figure | Ax:
        """The stable terms and the runners-up: their "max" against the cutoff, or their "paths"."""
        shares = self._excerpt()["max"]
        look = Look.of(labels, None, style)
        names = captioned(list(shares.index), self._captions, look)
        if one_of("type", type, ["max", "paths"]) == "max":
            cutoff = self.cutoff - 1e-12
            return charts.bars(shares.set_axis(names), "selection frequency", ax, look, cutoff)
        table = self.path[shares.index].set_axis(names, axis=1)
        return charts.paths(table, "selection frequency", ax, look, True, self.cutoff)

    def _lines(self) -> list[str]:
        return [
            f"Stability selection: {len(self.selected)} of {len(self.max)} terms",
            repr(StabselParameters(self.q, self.cutoff, self.PFER, self.assumption)),
        ]

    def _excerpt(self) -> pd.DataFrame:
        table = self.to_frame()[self.max > 0].sort_values("max", ascending=False, kind="stable")
        return table.head(len(self.selected) + 8)


def stabsel(
    problem: Problem, mstop: int, deselect: Deselect, folds: Sequence[Array], paired: bool,
    assumption: str, given: tuple[int | None, float | None, float | None], parameter: int | None,
    workers: Workers,
) -> Stability:  # fmt: skip
    """`given` holds q, the cutoff and the PFER, one of them None.

    With a `parameter`, all predictors are fitted, but only its terms count.
    """
    whole = problem.structure
    structure = whole if parameter is None or len(whole.predictors) == 1 else whole.of(parameter)
    labels = structure.labels
    among = range(len(labels)) if parameter is None else whole.predictors[parameter].terms
    # A fit goes on until it has its q terms, but a cycle ends with its mstops.
    last = mstop if whole.is_cyclic else last_iteration(None, mstop, whole.conventions)
    q, cutoff, pfer = ErrorBound(assumption, len(labels), len(folds)).completed(*given)
    share = np.mean([np.mean(fold[problem.weights > 0] > 0) for fold in folds])
    if share > 0.55:
        advice = 'Use cv(type="subsampling").'
        warn(f"The bound needs half-samples, but the folds keep {share:.0%} of the rows. {advice}")
    if paired:
        folds = [*folds, *(problem.weights * (fold == 0) for fold in folds)]
        if not all(fold.any() for fold in folds):
            raise ValueError('Each fold must be half of the rows: see cv(type="subsampling").')
    task = partial(_first_terms, problem.for_refits(), last, deselect, q, among)
    chosen = workers.map(task, folds, mstop, "stabsel")
    if short := sum(len(terms) < q for terms in chosen):
        facts = f"{short} of {len(folds)} fits selected fewer than q = {q} terms in {last} steps"
        warn(f"{facts}. Lower q, or raise mstop.")
    entries = np.array([entry for terms in chosen for entry in terms], int).reshape(-1, 2)
    counts = np.bincount(entries[:, 0], minlength=len(labels))
    shares = pd.Series(counts / len(folds), pd.Index(labels, name="term"), name="max")
    return Stability(shares, q, cutoff, pfer, assumption, entries, len(folds), of_terms(structure))


def _first_terms(
    problem: Problem, mstop: int, deselect: Deselect, q: int, among: range, fold: Array
) -> list[tuple[int, int]]:
    path = boost(
        problem.reweighted(fold, deselect(fold)), mstop, most_terms=q, among=among
    ).fit.path
    terms, firsts = (x.tolist() for x in np.unique(path.selected, return_index=True))
    return [(t - among.start, m + 1) for t, m in zip(terms, firsts, strict=True) if t in among]
