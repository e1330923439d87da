"""Bands for survival curves. They are symmetric in the logarithm of the cumulative hazard."""

from collections.abc import Sequence

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.linear_predictor import LinearPredictor
from gamboost.effects.loadings import Loadings
from gamboost.effects.uncertainty import Uncertain, covariance_of, margin
from gamboost.families.base import Family
from gamboost.families.likelihood import as_table
from gamboost.families.survival.cox import PartialLikelihood
from gamboost.fit.fit import Fit

Ends = tuple[Array, Array]  # each as times × curves


class CoxErrors:
    """Those of the baseline hazard and of the terms together (Tsiatis 1981)."""

    def __init__(self, refit: Fit, problem: Problem, likelihood: PartialLikelihood) -> None:
        self._covariance, self._likelihood = covariance_of(refit), likelihood
        shape = 1, len(problem.y)
        predictor = LinearPredictor(shape, refit.totals, problem.designs.__getitem__, 0.0)
        (self.of_rows,) = Loadings(predictor, self._covariance).at(np.arange(len(problem.y)))
        sets, self._jumps = likelihood.sets, likelihood.jumps()
        hazards = likelihood.w * np.exp(likelihood.f[0] - likelihood.centres[sets.of_row])
        sums = np.transpose([sets.over_rows(hazards * column) for column in self.of_rows.T])
        self._at_risk = sums / sets.over_rows(hazards)[:, None]  # the mean loadings

    def margins(self, sets: slice, times: Array, loadings: Array, level: float) -> Array:
        """Times × curves, for those in one stratum, which has these risk sets."""
        jumps, own = self._jumps[sets], self._likelihood.sets
        places = np.searchsorted(own.times[sets], times, "right")

        def so_far(values: Array) -> Array:
            return np.insert(values.cumsum(axis=0), 0, 0, axis=0)[places]

        hazard = np.maximum(so_far(jumps), 1e-100)[:, None]
        means = so_far(jumps[:, None] * self._at_risk[sets]) / hazard

        def squares(weights: Array) -> Array:
            cross = means * weights @ loadings.T
            return np.maximum(loadings**2 @ weights - 2 * cross + (means**2 @ weights)[:, None], 0)

        baseline = so_far(jumps**2 / own.events[sets])[:, None] / hazard**2
        precisions = self._covariance.precisions
        return margin(baseline + squares(np.ones(len(precisions))), squares(precisions), level)


def around(survival: Array, margins: Array) -> Ends:
    return survival ** np.exp(margins), survival ** np.exp(-margins)


def parametric_ends(
    family: Family, predictors: Sequence[tuple[Fit, LinearPredictor]], weights: Array | None,
    times: Array, level: float,
) -> Ends:  # fmt: skip
    """With `weights`, those of the average predictor."""

    def log_hazards(family: Family, f: Array) -> Array:
        survival = family.distribution(as_table(family, np.nan_to_num(f))).sf(times[:, None])
        return np.log(-np.log(np.clip(survival, 1e-300, 1 - 1e-16)))

    found = Uncertain.at(family, predictors, log_hazards, weights)
    upper, lower = (np.exp(-np.exp(end)) for end in found.ends(level))
    return lower, upper
