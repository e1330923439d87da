"""`evaluate`: scores on held-out rows, pooled over them."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.deviance import explained, share_explained
from gamboost.assessment.held_out import HeldOut
from gamboost.assessment.outcomes import Amounts, Classes, Outcomes, Scores, Times
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.families.base import Family, OnPairs
from gamboost.families.binary import TwoClasses, as_counts
from gamboost.families.categorical import SeveralClasses
from gamboost.families.counts import Hurdle
from gamboost.families.laws import has_law, has_log_times, has_response_scale, is_survival, law_of
from gamboost.families.lss.base import LSSFamily
from gamboost.families.survival.cox import EVENT, STOP, CoxPH, with_strata
from gamboost.fit.fit import Structure
from gamboost.frame.columns import Level, label
from gamboost.frame.expression import title
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Result

_ORDER = ["loss", "explained", "rmse", "auc", "brier", "calibration_slope", "cindex"]


class Evaluation(Result):
    """From `evaluate`: the `scores` that suit the family, and each row's `predictions`.

    Those are on the response scale, if the family has one, and NaN for a row that was not scored.
    """

    scores: pd.Series
    predictions: Labelled
    _outcomes: Outcomes
    _heading: str

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame()

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """ROC and calibration curves, observed against predicted, or survival by predicted risk."""
        return self._outcomes.plot(ax, Look.of(labels, None, style))

    def _lines(self) -> list[str]:
        return [self._heading]


def evaluation(problem: Problem, nuisance: Array, held: HeldOut, folds: int) -> Evaluation:
    """Without `folds`, the problem's rows are new. The deviance is taken at the `nuisance`."""
    structure, sample = problem.structure, problem.sample
    family, y = problem.family.with_nuisance(nuisance), problem.y[held.rows]
    if isinstance(family, CoxPH):
        y = with_strata(y, held.folds)
    times = np.bincount(held.rows, minlength=len(problem.y))
    w = (problem.weights / np.maximum(times, 1))[held.rows]
    known = np.zeros(len(y)) if sample.offset is None else sample.offset[held.rows]
    outcomes = _outcomes(structure, family, y, w, held)
    found = dict(_of_loss(family, y, w, held, known)) | dict(outcomes.scores())
    scores = pd.Series(
        {name: found[name] for name in _ORDER if name in found}, dtype=float, name="score"
    )

    sums = np.zeros((len(times), *held.predicted.shape[1:]))
    np.add.at(sums, held.rows, held.predicted)
    means, index = (sums.T / np.where(times, times, np.nan)).T, sample.index[sample.used]
    # Rows of weight 0 keep their places and, as in `predict`, so do new rows with gaps.
    if (shown := sample.complete if folds else np.arange(len(sample.index))) is not None:
        placed = np.full((len(shown), *means.shape[1:]), np.nan)
        placed[shown.searchsorted(sample.used)] = means
        means, index = placed, sample.index[shown]
    columns = structure.parameters if isinstance(family, LSSFamily) else list(structure.levels)
    predictions = (
        pd.Series(means, index) if means.ndim == 1 else pd.DataFrame(means, index, columns)
    )
    rows = np.count_nonzero(times)
    heading = (
        f"Scores on {rows} rows, held out of {folds} folds"
        if folds
        else f"Scores on {rows} new rows"
    )
    return Evaluation(scores, predictions, outcomes, heading)


def _of_loss(family: Family, y: Array, w: Array, held: HeldOut, known: Array) -> Scores:
    if isinstance(family, CoxPH):
        risk = family.bind(y, w).at((held.f,), family.nuisance).risk
        has_pairs = np.bincount(held.folds).max() > 1 and y[:, EVENT].any()
        yield "loss", risk / w.sum() if has_pairs else np.nan
    elif not isinstance(family, OnPairs):
        yield "loss", float(np.average(held.losses, weights=w))
    if isinstance(family, SeveralClasses):  # whose best constants are the classes' shares
        null = w.sum() * scipy.special.entr(w @ y / w.sum()).sum()
        yield "explained", share_explained(float(w @ held.losses), null, w)
    elif (share := explained(family, y, w, held.f, known)) is not None:
        yield "explained", share


class _Plain(NamedTuple):
    """The circumstances of a law for numbers whose spread is in its parameters."""

    levels: tuple[Level, ...] = ()
    trials: None = None
    precisions: float = 1.0

    def mean_loss(self) -> float:
        return np.nan


def _outcomes(structure: Structure, family: Family, y: Array, w: Array, held: HeldOut) -> Outcomes:
    names, predicted = list(map(label, structure.levels)), held.predicted
    if isinstance(family, TwoClasses):
        hits, misses = (w * as_counts(y).T)[:, None]
        return Classes(
            names[1:], predicted[None], hits, misses, held.folds, has_response_scale(family)
        )
    if isinstance(family, SeveralClasses):
        shown = slice(len(names) == 2, None)
        return Classes(
            names[shown], predicted.T[shown], w * y.T[shown], w * ~y.T[shown], held.folds
        )
    if isinstance(family, CoxPH):
        return Times(held.f, y, w)
    if is_survival(family):
        time = np.exp(y[:, STOP]) if has_log_times(family) else y[:, STOP]
        y = with_strata(np.column_stack([time, y[:, EVENT]]), held.folds)
        return Times(-held.f.reshape(len(y), -1)[:, 0], y, w)
    if isinstance(family, LSSFamily | Hurdle) and has_law(family):
        predicted = law_of(family, held.f, _Plain()).mean()
    is_centre = getattr(family, "tau", 0.5) == 0.5 and has_response_scale(family)
    first = predicted.reshape(len(y), -1)[:, 0]
    return Amounts(title(structure.roles.response), first, y, w, is_centre)
