"""The estimators that fit one formula with the settings of `gamboost()`."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from gamboost.api.gamboost import gamboost
from gamboost.api.lss import gamboostLSS
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import Family
from gamboost.fit.fit import Fit
from gamboost.formula.formula import Formula
from gamboost.model.model import Model
from gamboost.resampling.folds import cv
from gamboost.resampling.splits import GivenFolds, read_splits
from gamboost.sklearn.base import Boosted, Splits, TrainingRows
from gamboost.sklearn.classifier import Classifier
from gamboost.sklearn.regressor import Regressor

_RESPONSE = "(response)"
_FURTHER = 5  # times mstop
_LEAST_ROWS = 60


@dataclass(eq=False, repr=False)
class _GAMBoost(Boosted):
    formula: str | None = None
    _: KW_ONLY
    family: Family | None = None
    mstop: int = 100
    nu: float = 0.1
    baselearner: str = "bbs"
    dfbase: float = 4
    balance: bool = False
    descent: str = "auto"
    reproduce: str | None = None
    cv: int | str | Splits | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None

    def _boost(self, rows: TrainingRows, family: Family) -> Self:
        terms = "." if self.formula is None else self.formula.strip().removeprefix("~")
        # A cycle would have an mstop to tune for each parameter.
        is_joint = family.has_several_predictors and not family.is_separable and self.cv is not None
        fit: Any = partial(gamboostLSS, method="noncyclic") if is_joint else gamboost
        model: Model = fit(
            Formula(_RESPONSE, [terms, *rows.offsets]), rows.columns | {_RESPONSE: rows.y}, family,
            mstop=self.mstop, nu=self.nu, weights=rows.weights, descent=self.descent,
            baselearner=self.baselearner, dfbase=self.dfbase, balance=self.balance,
            reproduce=self.reproduce,
        )  # fmt: skip
        folds: GivenFolds | None = rows.folds
        if folds is None and self.cv is not None:
            count: Any = None if isinstance(self.cv, str) else self.cv
            scheme = self.cv if isinstance(self.cv, str) else "kfold"
            folds = cv(
                model, scheme, count, strata=rows.strata, groups=rows.groups, seed=self._seed()
            )
        if folds is not None:
            splits = read_splits(folds, model._trained())
            workers = model._workers(self._jobs(), None)
            model = model._cross_validated(
                splits, rows.groups is not None, None, None, workers
            ).model
        elif not model._structure.is_cyclic:
            _warn_of_early_stop(model._fit, model._trained())
        self.model_, self.mstop_ = model, model.mstop
        return self


@dataclass(eq=False, repr=False)
class GAMBoostRegressor(_GAMBoost, Regressor):
    """`gamboost()` as a regressor. After fitting, `model_` is the model and `mstop_` its length.

    Parameters
    ----------
    formula
        The right side of a formula. By default ".". An array's columns are x0, x1, …
    family, mstop, nu, baselearner, dfbase, balance, descent, reproduce
        As in `gamboost`. Predictions are on the scale of the response.
    exposure
        The name or position of a column of X, such as years at risk. It is no covariate, and
        predictions are proportional to it. The default family is then `Poisson()`, or
        `Tweedie(1.5)` unless y is whole.
    cv
        Choose the iteration as `Model.cvrisk` does: a number of folds, a `type` of
        `gamboost.cv`, or a splitter, whose test rows are scored. `fit` takes `groups` for it.
    n_jobs, random_state
        For that resampling.

    Examples
    --------
    >>> from gamboost.sklearn import GAMBoostRegressor
    >>> X, y = bodyfat.drop(columns="DEXfat"), bodyfat["DEXfat"]
    >>> regressor = GAMBoostRegressor("bmono(hipcirc) + waistcirc", cv=5, random_state=0)
    >>> round(regressor.fit(X, y).score(X, y), 1)
    0.9
    """

    _: KW_ONLY
    exposure: str | int | None = None


@dataclass(eq=False, repr=False)
class GAMBoostClassifier(_GAMBoost, Classifier):
    """`gamboost()` as a classifier, with the parameters of `GAMBoostRegressor`.

    The default family is Binomial for two classes, and Multinomial for more. Folds are stratified.
    In place of `exposure` it takes `class_weight`: "balanced", or a dict of factors on the rows'
    weights. Its probabilities are then those of the reweighted classes.

    >>> from gamboost.sklearn import GAMBoostClassifier
    >>> X, y = bodyfat[["hipcirc", "waistcirc"]], bodyfat["DEXfat"] > 30
    >>> GAMBoostClassifier().fit(X, y).predict_proba(X).shape
    (71, 2)
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None


def _warn_of_early_stop(fit: Fit, problem: Problem) -> None:
    """Warn if held-out rows say that a fit of fixed length stopped far too early."""
    risk, mstop = fit.path.risk, len(fit.path)
    is_falling = risk[int(0.9 * mstop)] - risk[-1] > 0.003 * abs(risk[-1])
    if not is_falling or abs(risk[-1]) < 0.01 * abs(risk[0]) or len(problem.y) < _LEAST_ROWS:
        return
    held = np.random.default_rng(0).permutation(len(problem.y)) % 3 == 0
    fitted, scored = problem.reweighted(problem.weights * ~held), problem.restricted(held)
    losses = boost(fitted, _FURTHER * mstop, held_out=scored, patience=mstop).held_out_risk
    if losses.argmin() > mstop and losses.min() < losses[mstop] - 0.15 * abs(losses[mstop]):
        warn(
            f"mstop = {mstop} stops far too early: on held-out rows the loss falls from "
            f"{losses[mstop]:.3g} to {losses.min():.3g} by iteration {losses.argmin()}. Raise "
            "mstop or nu, or use GAMBoostRegressorCV or GAMBoostClassifierCV, which tune both."
        )
