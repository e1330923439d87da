"""A model's calls about its fit to the training rows."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.assessment.autocorrelation import autocorrelation
from gamboost.assessment.diagnostics import Diagnostics, correlogram
from gamboost.assessment.evaluation import Evaluation, HeldOut, evaluation, out_of_fold
from gamboost.assessment.horizons import checked_times
from gamboost.assessment.proportional_hazards import proportional_hazards
from gamboost.assessment.residuals import TYPES, available, residuals
from gamboost.assessment.risks import check_baseline, times_of_curves
from gamboost.boosting.random_effects import marginal_likelihood
from gamboost.effects.prediction.tables import labelled
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.effects.which import Part, by_parameter, one_part
from gamboost.errors import number, one_of, whole_number
from gamboost.families.loss import Loss
from gamboost.frame.matrix import Covariates
from gamboost.frame.table import Data
from gamboost.frame.weights import PerRow
from gamboost.inference.aic import Criterion, aic
from gamboost.inference.distribution_inputs import response_names
from gamboost.inference.hat import Hat
from gamboost.inference.interactions import Interactions, interactions
from gamboost.linalg.threads import numerics
from gamboost.model.core import Core
from gamboost.resampling.cvrisk import require_held_out_rows
from gamboost.resampling.folds import Folds, k_folds
from gamboost.resampling.row_values import Coordinates, read_places
from gamboost.resampling.schemes import Seed, generator
from gamboost.resampling.splits import GivenFolds, fold_shares, read_splits
from gamboost.training.procedure import Procedure, steps_of_refit
from gamboost.training.sample import scored_problem


def _own_stream(seed: Seed) -> np.random.Generator:
    """Data that was simulated from the same seed must not share the residuals' random numbers."""
    return np.random.default_rng(int(generator(seed).integers(2**63)))


class Assessing(Core):
    @numerics()
    def evaluate(
        self,
        newdata: Data | tuple[Covariates, ArrayLike] | None = None,
        *,
        folds: GivenFolds | None = None,
        times: ArrayLike | None = None,
        weights: PerRow = None,
        offset: PerRow = None,
        unseen: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Evaluation:
        """Score the model out of sample: on `newdata`, or by refits in folds.

        Each fold repeats the model's tuning and deselection on its own rows.

        Parameters
        ----------
        newdata
            Rows with the response, or (X, y) for a matrix model.
        weights, offset
            Those of `newdata`, where they were not columns.
        unseen
            As in `predict`.
        folds
            As in `cvrisk`. Without `newdata`, the default is 10-fold, from `seed`.
        times
            For a model with survival curves: also score its risks of an event by these times,
            with the Brier score, the AUC and their calibration.

        Examples
        --------
        >>> model.evaluate(seed=1).scores.round(1).to_dict()
        {'loss': 18.3, 'explained': 0.8, 'rmse': 4.3}
        >>> cox = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2[:400], gb.CoxPH())
        >>> cox.evaluate(gbsg2[400:], times=[365, 1825]).by_time["brier"].round(2).tolist()
        [0.07, 0.23]
        """
        end = self._fit.path.end
        if newdata is not None:
            if folds is not None:
                raise ValueError("Give newdata or folds, not both.")
            problem = scored_problem(
                self._structure, newdata, weights, offset, self._average_effects(unseen)
            )
            horizons, trained = checked_times(times, problem, problem.weights > 0), self._problem
            if len(horizons) and problem.family.has_baseline:
                check_baseline(problem, trained := self._trained(), horizons[-1])
            has_curves = trained or not problem.family.has_baseline
            drawn = times_of_curves(problem) if has_curves else np.zeros(0)
            every = np.append(horizons, drawn)
            held = HeldOut.of(problem, end, problem.weights, every, trained=trained)
            return evaluation(problem, end.nuisance, held, horizons, drawn)
        if weights is not None or offset is not None:
            raise ValueError("weights and offset go with newdata. Folds take the model's own.")
        problem = self._trained()
        if folds is None:
            folds = k_folds(self, 10, seed)
        splits = read_splits(folds, problem)
        require_held_out_rows(problem, splits)
        scored = np.any([split.scored for split in splits], axis=0) & (problem.weights > 0)
        if len(horizons := checked_times(times, problem, scored)) and problem.family.has_baseline:
            check_baseline(problem, problem, horizons[-1])
        every = np.append(horizons, drawn := times_of_curves(problem))
        refit = Procedure.of(self._fit, problem, splits).refit
        workers = self._workers(n_jobs, progress)
        held = out_of_fold(problem, refit, steps_of_refit(self._fit), splits, every, workers)
        shares = fold_shares(splits, problem.weights, isinstance(folds, Folds) and folds._grouped)
        return evaluation(problem, end.nuisance, held, horizons, drawn, shares)

    @numerics()
    def residuals(
        self, type: str = "gradient", *, seed: Seed = None, parameter: str | None = None
    ) -> Labelled:
        """By default the negative "gradient", as in mboost: y − f for Gaussian.

        "response", "pearson" and "deviance" are those of R's glm. "quantile" residuals are standard
        normal if the model is right. For counts, classes and censored values they draw on `seed`.

        >>> np.allclose(model.fitted() + model.residuals(), bodyfat["DEXfat"])
        True
        """
        return self._residuals(self._final_loss(self._every_row), type, seed, parameter)

    def _residuals(self, loss: Loss, type: str, seed: Seed, parameter: str | None) -> Labelled:
        rows = self._rows(None)
        if one_of("type", type, TYPES) != "gradient":
            if parameter is not None and len(self.parameters) > 1:
                raise ValueError(f"{type} residuals belong to the response, and to no parameter.")
            values = residuals(
                type, loss, self._inputs(rows, None, None).context, _own_stream(seed)
            )
            if values.ndim == 1:
                return pd.Series(values, rows.index)
            return pd.DataFrame(
                values, rows.index, self._structure.levels or response_names(self._structure)
            )

        def read(part: Part) -> Labelled:
            return labelled(loss.residuals(part.position), rows.index, self._structure.classes)

        return by_parameter(self._fit, parameter, None, read)

    @numerics()
    def diagnose(
        self,
        coordinates: Coordinates | None = None,
        *,
        time: PerRow = None,
        groups: PerRow = None,
        seed: Seed = None,
    ) -> Diagnostics:
        """Check the residuals' distribution and trend and, for `CoxPH`, proportional hazards.

        They are quantile residuals, or for a family without a distribution "response" or
        "gradient" ones.

        Parameters
        ----------
        coordinates
            Two columns, for the residuals' map and correlogram.
        time
            A column's name, or a number or date for each row, for their autocorrelation.
        groups
            The subjects within which `time` pairs the rows. By default, the finest levels of a
            random effect that span several times.

        Examples
        --------
        >>> checked = model.diagnose(coordinates=("age", "hipcirc"), seed=1)
        >>> checked.correlogram.columns.tolist()
        ['distance', 'pairs', 'moran', 'lower', 'upper']
        >>> cox = gb.glmboost("Surv(time, cens) ~ pnodes + progrec", gbsg2, gb.CoxPH())
        >>> cox.diagnose().proportional_hazards["p"].round(2).to_dict()
        {'pnodes': 0.29, 'progrec': 0.03, 'global': 0.04}
        """
        if groups is not None and time is None:
            raise ValueError("groups goes with time, whose rows it pairs within each group.")
        rng = _own_stream(seed)
        loss = self._final_loss(self._every_row)
        used = self._every_row.weights > 0
        type = next(x for x in ("quantile", "response", "gradient") if x in available(loss))
        residual = pd.DataFrame(self._residuals(loss, type, rng, None)).iloc[:, 0]
        table = pd.DataFrame({"predictor": loss.f[0][: len(used)], "residual": residual})[used]
        values = table["residual"].to_numpy()
        places = moran = serial = None
        if coordinates is not None:
            places = read_places(self._every_row.sample, self._structure, coordinates)[used]
            moran = correlogram(values, places.to_numpy(), rng)
        if time is not None:
            serial = autocorrelation(self._every_row, values, time, groups, rng)
        scale = self._fit.of(0).structure.scale("predictor")
        hazards = proportional_hazards(self._fit, self._trained())
        return Diagnostics(table, type, moran, places, scale, serial, hazards)

    @numerics()
    def interactions(self, top: int = 10, *, parameter: str | None = None) -> Interactions:
        """Screen all pairs of the model's variables against its gradient, and list the `top` ones.

        `gain` estimates the fall in risk per row, less what chance gives a table of that size.
        Some pair always comes first: see on held-out rows whether it helps.

        >>> best = model.interactions(top=1).to_frame().iloc[0]
        >>> model.update(f". ~ . + {best['term']}").terms[-1] == best["term"]
        True
        """
        position = one_part(self._fit, parameter, None).position
        return interactions(self._fit, self._trained(), position, whole_number("top", top, 1))

    @numerics()
    def aic(
        self,
        method: str | None = None,
        *,
        df: str = "trace",
        k: float = 2,
        extend: bool | int | None = None,
    ) -> Criterion[Self]:
        """Choose mstop by "corrected" (the default for Gaussian), "gMDL" or "classical" AIC.

        `df` is the "trace" of the hat matrix or, for glmboost, "actset": the number of
        coefficients so far. The classical AIC charges `k` for each. As in `cvrisk`, the path goes
        on until the criterion turns, unless `extend` is False.

        >>> model.aic().mstop
        45
        """
        self._require_path("aic()")
        return aic(self._fit, self._trained(), method, df, number("k", k), extend, self._at)

    @numerics()
    def hatvalues(self) -> Labelled:
        """The diagonal of the boosting hat matrix, whose sum is the model's df.

        >>> round(float(model.hatvalues().sum()), 1)
        7.4
        """
        self._require_path("hatvalues()")
        hat = Hat(self._fit, self._trained(), with_diagonal=True)
        diagonal = hat.diagonal()
        used, every = self._sample().used, self._every_row.sample.used
        placed = np.zeros((len(diagonal) // len(used), len(every)))
        placed[:, every.searchsorted(used)] = diagonal.reshape(-1, len(used))
        return labelled(placed, self._rows(None).index, hat.structure.classes)

    @numerics()
    def loglik(self) -> float:
        """The log-likelihood at mstop, if the family has one, with random effects integrated out.

        >>> round(model.loglik())
        -194
        """
        loss = self._trained().in_bag().loss(self._fit.path.end)
        if self._fit.spreads:
            return marginal_likelihood(self._fit, loss)
        return loss.family.log_likelihood(loss)
