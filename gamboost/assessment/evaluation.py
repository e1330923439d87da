"""`evaluate`: scores on held-out rows, pooled over them."""

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.deviance import explained, share_explained
from gamboost.assessment.held_out import HeldOut
from gamboost.assessment.outcomes import Amounts, Classes, Outcomes, Scores, Times
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.families.base import Family, has_distribution, has_response_scale
from gamboost.families.survival.cox import EVENT, with_strata
from gamboost.fit.fit import Structure
from gamboost.frame.columns import label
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
    if family.has_baseline:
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
    columns = structure.parameters if family.has_several_predictors else list(structure.levels)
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
    if family.has_baseline:
        risk = family.bind(y, w).at((held.f,), family.nuisance).risk
        has_pairs = np.bincount(held.folds).max() > 1 and y[:, EVENT].any()
        yield "loss", risk / w.sum() if has_pairs else np.nan
    elif not family.on_pairs:
        yield "loss", float(np.average(held.losses, weights=w))
    if family.responds_by_class:  # whose best constants are the classes' shares
        null = w.sum() * scipy.special.entr(w @ y / w.sum()).sum()
        yield "explained", share_explained(float(w @ held.losses), null, w)
    elif (share := explained(family, y, w, held.f, known)) is not None:
        yield "explained", share


def _outcomes(structure: Structure, family: Family, y: Array, w: Array, held: HeldOut) -> Outcomes:
    predicted = held.predicted.reshape(len(y), -1)
    if (counts := family.class_counts(y)) is not None:
        names = list(map(label, structure.levels))
        shown = slice(len(names) == 2, None)  # of two classes, only the second
        hits, misses = w * counts.T[shown], w * (counts.sum(axis=1) - counts.T[shown])
        own = predicted.T[-len(hits) :]
        return Classes(names[shown], own, hits, misses, held.folds, has_response_scale(family))
    if family.has_baseline:  # whose strata already hold the folds
        return Times(family.hazard_rank(y, held.f), y, w)
    if family.is_censored:
        times = with_strata(np.column_stack([family.observed(y), y[:, EVENT]]), held.folds)
        return Times(family.hazard_rank(y, held.f), times, w)
    if has_distribution(family) and family.mean_target(y) is None:
        predicted = family.moments(held.f)[0].reshape(len(y), -1)
    name, observed = title(structure.roles.response), y.reshape(len(y), -1)
    name += ", first column" * (family.response_columns > 1)
    return Amounts(name, predicted[:, 0], observed[:, 0], w, family.predicts_centre)
