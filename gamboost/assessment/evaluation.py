"""`evaluate`: scores on held-out rows, pooled over them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.horizons import Horizons
from gamboost.assessment.losses import marginal_loss, mean_loss, over_folds, scored_rows
from gamboost.assessment.outcomes import Amounts, Censored, Centiles, Classes, Outcomes, Scores
from gamboost.assessment.risks import predicted_risks
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.families.base import (
    Family,
    has_distribution,
    has_response_scale,
    has_row_deviance,
)
from gamboost.families.likelihood import as_table
from gamboost.families.quantiles import Quantiles
from gamboost.families.survival.cox import PartialLikelihood, strata_of, with_strata
from gamboost.fit.fit import Structure
from gamboost.fit.path import Estimate
from gamboost.frame.columns import label
from gamboost.frame.expression import title
from gamboost.frame.reading import Sample
from gamboost.inference.new_levels import normal_nodes, unknown_effects
from gamboost.linalg.minimise import minimise_scalar
from gamboost.plotting import assessment as plots
from gamboost.plotting.look import Labels, Look
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split
from gamboost.results import Ax, Figure, Result

Refit = Callable[[Array], tuple[Problem, Estimate]]  # under a fold's weights
_FAR = 60.0  # on a log or logit scale, as good as infinite
_ORDER = [
    "loss",
    "marginal_loss",
    "explained",
    "rmse",
    "auc",
    "brier",
    "calibration_slope",
    "cindex",
]


class HeldOut(NamedTuple):
    """A row that several folds hold out stands here once for each."""

    rows: Array
    f: Array  # as the family takes it
    predicted: Array  # on the response scale, if there is one
    losses: Array  # NaN under a loss on pairs
    folds: Array  # Only the predictions of one fit can be ranked against each other.
    risks: Array  # of an event, with a column for each of the chosen times
    fold_losses: Array  # a row for each fold, as `over_folds` takes them

    @classmethod
    def of(
        cls, problem: Problem, estimate: Estimate, weights: Array, times: Array,
        fold: int | None = None, trained: Problem | None = None,
    ) -> "HeldOut":  # fmt: skip
        """The rows that have `weights`. Without a `fold` they are new, and not the `trained`."""
        family, rows = problem.family.with_nuisance(estimate.nuisance), np.flatnonzero(weights)
        layers = np.reshape(problem.predictors(estimate), (-1, len(problem.y)))[:, rows]
        y, scored = problem.y[rows], scored_rows(problem, weights)
        matters = not (family.is_gaussian or family.on_pairs)  # whether a new level's effect does
        if matters and (between := unknown_effects(problem, estimate, rows)) is not None:
            f, predicted, losses = _over_new_levels(family, y, layers, between)
            loss = float(np.average(losses, weights=weights[rows]))
        else:
            f = as_table(family, layers)
            losses = np.full(len(rows), np.nan) if family.on_pairs else family.loss(y, f)
            predicted, loss = _predicted(family, f), mean_loss(scored, estimate)
        marginal = np.nan if fold is None else marginal_loss(scored, estimate)
        risks = predicted_risks(problem, estimate, rows, times, trained)
        folds = np.full(len(rows), fold or 0)
        return cls(rows, f, predicted, losses, folds, risks, np.array([[loss, marginal]]))


def _predicted(family: Family, f: Array) -> Array:
    return np.asarray(family.response(f)) if has_response_scale(family) else f


def _over_new_levels(
    family: Family, y: Array, layers: Array, between: Array
) -> tuple[Array, Array, Array]:
    """f, the predictions and the losses, averaged over the effects that a new level may have.

    Those of a typical level would be too sure. A single f is the one that gives that prediction.
    """
    nodes, weights = normal_nodes(between)
    predicted, logs = np.zeros(1), np.full(len(y), -np.inf)
    for node, weight in zip(nodes, weights, strict=True):
        f = as_table(family, layers + node)
        predicted = predicted + weight * _predicted(family, f)
        logs = np.logaddexp(logs, np.log(weight) - family.loss(y, f))
    if predicted.ndim > 1:
        return as_table(family, layers), predicted, -logs
    low, high = layers[0] - np.abs(nodes[0][0]), layers[0] + np.abs(nodes[0][0])
    for _ in range(40):
        middle = (low + high) / 2
        is_below = (_predicted(family, middle) < predicted) != family.response_falls
        low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
    return high, predicted, -logs


def out_of_fold(
    problem: Problem, refit: Refit, steps: int, splits: Sequence[Split], times: Array,
    workers: Workers,
) -> HeldOut:  # fmt: skip
    """A refit takes about so many `steps`."""
    task = partial(_of_fold, refit, problem.weights, times)
    each = workers.map(task, list(enumerate(splits)), steps, "evaluate")
    return HeldOut(*map(np.concatenate, zip(*each, strict=True)))


def _of_fold(refit: Refit, weights: Array, times: Array, job: tuple[int, Split]) -> HeldOut:
    fold, split = job
    return HeldOut.of(*refit(split.weights), split.scored * weights, times, fold)


class Evaluation(Result):
    """From `evaluate`: the `scores` that suit the family, and each row's `predictions`.

    Those are on the response scale, if the family has one, and NaN for a row that was not scored.

    With `times`, `by_time` has the scores at each, and `risks` each row's probability of an event
    by then. `calibration` has the `predicted` and the `observed` risk in groups of the former,
    with a 95% interval. Otherwise these three are None.
    """

    scores: pd.Series
    predictions: Labelled
    by_time: pd.DataFrame | None
    calibration: pd.DataFrame | None
    risks: pd.DataFrame | None
    _outcomes: Outcomes
    _heading: str

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame()

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """ROC and calibration curves, observed against predicted, or survival by predicted risk.

        Survival is drawn for each third of the rows: as observed, with a 95% band and the numbers
        at risk, and as predicted.

        With `times`, the calibration at each, or at six of more. From three times on, also the
        Brier score and the AUC over time.
        """
        look = Look.of(labels, None, style)
        if self.by_time is None or self.calibration is None:
            return self._outcomes.plot(ax, look)
        return plots.horizons(self.by_time, self.calibration, ax, look)

    def _lines(self) -> list[str]:
        if self.by_time is None:
            return [self._heading]
        overall = (f"{name} {value:.4g}" for name, value in self.scores.filter(_ORDER).items())
        return [self._heading, ", ".join(overall)]

    def _excerpt(self) -> pd.DataFrame:
        return self.to_frame() if self.by_time is None else self.by_time


def evaluation(
    problem: Problem, nuisance: Array, held: HeldOut, times: Array, curve_times: Array,
    shares: Array | None = None,
) -> Evaluation:  # fmt: skip
    """Without the folds' `shares`, the rows are new. The deviance is taken at the `nuisance`.

    The risks are `held` by the `times` to score, and then by the `curve_times` to draw.
    """
    scored, drawn = np.hsplit(held.risks, [len(times)])
    structure, sample = problem.structure, problem.sample
    family, y = problem.family.with_nuisance(nuisance), problem.y[held.rows]
    if family.has_baseline:
        y = with_strata(y, held.folds)
    repeats = np.bincount(held.rows, minlength=len(problem.y))
    w = (problem.weights / np.maximum(repeats, 1))[held.rows]
    known = np.zeros(len(y)) if sample.offset is None else sample.offset[held.rows]
    outcomes = _outcomes(structure, family, y, w, held._replace(risks=drawn), curve_times)
    found = dict(over_folds(problem, held.fold_losses, shares))
    found |= dict(_of_deviance(family, y, w, held, known)) | dict(outcomes.scores())
    scores = {name: found[name] for name in _ORDER if name in found} | found

    by_row = partial(_by_row, sample, held.rows, shares is None)
    means, index = by_row(held.predicted)
    columns = structure.parameters if family.has_several_predictors else list(structure.levels)
    predictions = (
        pd.Series(means, index) if means.ndim == 1 else pd.DataFrame(means, index, columns)
    )
    by_time = calibration = risks = None
    if len(times):
        horizons = Horizons.of(family, problem.y[held.rows], w, times, scored, held.folds)
        scores |= dict(horizons.scores())
        by_time, calibration = horizons.by_time, horizons.calibration
        risks = pd.DataFrame(*by_row(scored), by_time.index)
    which = "new rows" if shares is None else f"rows, held out of {len(shares)} folds"
    return Evaluation(
        pd.Series(scores, dtype=float, name="score"), predictions, by_time, calibration, risks,
        outcomes, f"Scores on {np.count_nonzero(repeats)} {which}",
    )  # fmt: skip


def _by_row(sample: Sample, rows: Array, are_new: bool, values: Array) -> tuple[Array, pd.Index]:
    """Returns each row's mean over the folds that held it out, and the rows' labels."""
    repeats = np.bincount(rows, minlength=len(sample.weights))
    sums = np.zeros((len(repeats), *values.shape[1:]))
    np.add.at(sums, rows, values)
    means = (sums.T / np.where(repeats, repeats, np.nan)).T
    # Rows of weight 0 keep their places and, as in `predict`, so do new incomplete rows.
    if (shown := np.arange(len(sample.index)) if are_new else sample.complete) is None:
        return means, sample.index[sample.used]
    placed = np.full((len(shown), *means.shape[1:]), np.nan)
    placed[shown.searchsorted(sample.used)] = means
    return placed, sample.index[shown]


def _of_deviance(family: Family, y: Array, w: Array, held: HeldOut, known: Array) -> Scores:
    if family.responds_by_class:  # whose best constants are the classes' shares
        null = w.sum() * scipy.special.entr(w @ y / w.sum()).sum()
        yield "explained", share_explained(float(w @ held.losses), null, w)
    elif (share := explained(family, y, w, held.f, known)) is not None:
        yield "explained", share


def _outcomes(
    structure: Structure, family: Family, y: Array, w: Array, held: HeldOut, times: Array
) -> Outcomes:
    predicted = held.predicted.reshape(len(y), -1)
    if (counts := family.counts_by_class(y)) is not None:
        names = list(map(label, structure.levels))
        shown = slice(len(names) == 2, None)  # of two classes, only the second
        hits, misses = w * counts.T[shown], w * (counts.sum(axis=1) - counts.T[shown])
        if family.has_several_predictors:
            predicted = family.probability(held.f)[:, None]
        own = predicted.T[-len(hits) :]
        return Classes(names[shown], own, hits, misses, held.folds, has_response_scale(family))
    if isinstance(family, Quantiles):
        return Centiles(pd.Series(family.tau, family.parameters), y[:, None] < predicted, w)
    if known := family.censoring(y):
        strata = strata_of(y) if family.has_baseline else held.folds  # Cox's hold the folds too
        ranks = family.hazard_rank(y, held.f)
        return Censored(ranks, known, strata, w, family.is_censored, times, held.risks)
    if has_distribution(family) and family.mean_target(y) is None:
        predicted = family.centre(held.f).reshape(len(y), -1)
    name, observed = title(structure.roles.response), y.reshape(len(y), -1)
    name += ", first column" * (family.response_columns > 1)
    return Amounts(name, predicted[:, 0], observed[:, 0], w, family.predicts_centre)


def explained(family: Family, y: Array, w: Array, f: Array, known: Array) -> float | None:
    """The share of the deviance of the best constant, which stands beside the offset `known`."""
    if family.has_baseline and isinstance(loss := family.bind(y, w), PartialLikelihood):
        least = loss.least_risk()
        own, null = (loss.at((x,), family.nuisance).risk - least for x in (f, known))
    elif has_row_deviance(family):
        slope = family.constant_slope(y, w, known)
        # Not the mean, which one extreme prediction would move beyond the reach of the search.
        low, level, high = np.quantile(f - known, [0.25, 0.5, 0.75])
        far = _FAR if family.link_scale_of(0) else np.inf
        best = minimise_scalar(slope, level, high - low or 1, level - far, level + far)
        each = family.least_loss(y, f)
        own, null = (float(w @ np.maximum(family.loss(y, x) - each, 0)) for x in (f, known + best))
    else:
        return None
    return share_explained(own, null, w)


def share_explained(own: float, null: float, w: Array) -> float:
    return float(1 - own / null) if null > 1e-20 * w.sum() else np.nan
