"""The estimators that choose their own terms, steps and pairs."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import suggestion, warnings_held_back, whole_number
from gamboost.families.base import (
    Family,
    has_response_scale,
    weights_are_precisions,
)
from gamboost.fit.fit import Choice
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.frame import require_finite
from gamboost.frame.matrix import Covariates
from gamboost.frame.table import Table
from gamboost.frame.typed_text import require_levels
from gamboost.frame.weights import as_precisions
from gamboost.linalg.threads import numerics
from gamboost.resampling.cvrisk import require_held_out_rows
from gamboost.resampling.folds import cv, random_groups
from gamboost.resampling.parallel import Workers
from gamboost.resampling.splits import Split, read_splits
from gamboost.sklearn.automatic_terms import Covariate, terms_of
from gamboost.sklearn.base import Boosted, Splits, TrainingRows
from gamboost.sklearn.classifier import Classifier
from gamboost.sklearn.log_link import MULTIPLICATIVE, may_multiply, predicts_better
from gamboost.sklearn.regressor import Regressor
from gamboost.sklearn.search import Scope, first_trial, is_large, search_again, searched
from gamboost.sklearn.task import Task, Terms, as_written

_PAIRS = 20
_HELD_OUT = 3000  # rows or groups, beyond which further folds are not worth their time


@dataclass(eq=False, repr=False)
class _Tuned(Boosted):
    formula: str | None = None
    _: KW_ONLY
    family: Family | None = None
    interactions: int | str = "auto"
    monotonic_cst: Mapping[str, int] | ArrayLike | None = None
    cv: int | Splits = 5
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | None = None
    _is_lenient: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @numerics()
    def _boost(self, rows: TrainingRows, family: Family) -> Self:
        task = Task.of(rows, family)
        terms = self._terms(rows, task.table, family)
        is_auto = self.interactions == "auto"
        count = _PAIRS if is_auto else whole_number("interactions", self.interactions)
        if family.has_several_predictors and count and not is_auto:
            raise ValueError(f"Under {family!r}, no pairs are sought. Write them into a formula.")
        is_single = not family.has_several_predictors
        scope = Scope(is_single and self.formula is None, count * is_single)
        workers = Workers(self._jobs())
        with warnings_held_back():  # the chosen terms warn when they are built again
            problem = task.problem(terms)
            splits = self._splits(rows, problem)
            first = first_trial(problem, splits, workers)
            is_open = self.family is None and self.formula is None and family.is_gaussian
            if is_open and may_multiply(first):
                other = Task.of(rows, MULTIPLICATIVE)
                second = first_trial(multiplied := other.problem(terms), splits, workers)
                if predicts_better(second, first, splits):
                    task, problem, first = other, multiplied, second
            fit, added = searched(first, scope, splits, workers)
        terms = terms if self.formula is None else [as_written(problem)]
        self.model_ = task.model(
            [*terms, *added], fit, Choice("search", rows=partial(search_again, problem, scope))
        )
        self.mstop_ = self.model_.mstop
        self.feature_importances_ = self._importances()
        return self

    def _importances(self) -> Array:
        """Each column's share. The columns of a range have equal parts of the range's."""
        structure, shares = self.model_._structure, dict.fromkeys(self._names(), 0.0)
        table = self.model_.varimp({name: name for name in structure.all_columns}).to_frame()
        for name in structure.all_columns:
            parts = (name,) if name in shares else structure.scope.matrices.get(name, ())
            for part in parts:
                shares[part] += table["share"][name] / len(parts)
        return np.array(list(shares.values()))

    def _terms(self, rows: TrainingRows, table: Table, family: Family) -> Terms:
        if self.formula is not None:
            if self.monotonic_cst is not None:
                raise ValueError("With a formula, write constraints into it, as in bmono(x).")
            return [self.formula.strip().removeprefix("~")]
        columns, clocks = table.read(list(rows.columns))
        covariates = []
        directions = _directions(self.monotonic_cst, self._names())
        if directions.get(rows.exposure or ""):
            raise ValueError(f"{rows.exposure!r} is the exposure, and so takes no constraint.")
        for name in (name for name in rows.columns if name != rows.exposure):
            require_finite(column := columns[name], name)
            direction = directions[name]
            if isinstance(column, Matrix) and len(column.names) > 1:
                raise ValueError(f"{name!r} holds a list in each row. Give each entry a column.")
            if isinstance(column, Factor):
                require_levels(column, name, table.has_categories(name))
            if direction and isinstance(column, Factor) and not column.ordered:
                raise ValueError(f"A constraint on {name!r} needs a number or an ordered category.")
            if direction and family.per_class:
                raise ValueError(f"Under {family!r}, {name!r} can take no constraint.")
            if direction and family.has_several_predictors and not family.is_separable:
                raise ValueError(
                    f"Under {family!r}, a constraint on {name!r} would bind all parameters."
                )
            direction *= -1 if family.response_falls else 1
            covariates.append(Covariate(name, column, name in clocks, direction))
        weights = as_precisions(rows.weights) if weights_are_precisions(family) else rows.weights
        if not (found := [term for x in covariates for term in terms_of(x, weights)]):
            raise ValueError("No column of X varies, apart from identifiers.")
        return found

    def _splits(self, rows: TrainingRows, problem: Problem) -> list[Split]:
        folds: object = rows.folds
        needed = None
        if folds is None:
            groups = random_groups(problem) if rows.groups is None else rows.groups
            units = len(problem.y if groups is None else np.unique(groups))
            count = min(whole_number("cv", self.cv, 2), units)
            needed = -(-_HELD_OUT * count // units) if is_large(problem) else count
            folds = cv(
                problem.weights,
                "kfold",
                count,
                strata=rows.strata,
                groups=groups,
                seed=self._seed(),
            )
        splits = read_splits(folds, problem)[:needed]
        require_held_out_rows(problem, splits)
        return splits if rows.folds else _with_capped_scores(splits, problem.weights)


def _with_capped_scores(splits: list[Split], weights: Array) -> list[Split]:
    """A few very heavy rows, such as those of a tiny balanced class, must not decide the stop."""
    cap = max(10 * weights.mean(), 0.005 * weights.sum())
    if weights.max() <= cap:
        return splits
    return [x._replace(scored=x.scored * cap / np.maximum(weights, cap)) for x in splits]


def _directions(given: Mapping[str, int] | ArrayLike | None, names: list[str]) -> dict[str, int]:
    if isinstance(given, Mapping):
        for name in given.keys() - set(names):
            raise ValueError(
                f"monotonic_cst has {name!r}, which X lacks.{suggestion(str(name), names)}"
            )
        given = [given.get(name, 0) for name in names]
    values = np.zeros(len(names)) if given is None else np.asarray(given)
    if values.shape != (len(names),) or not np.isin(values, [-1, 0, 1]).all():
        raise ValueError(f"monotonic_cst needs 1, -1 or 0 for each of {len(names)} columns.")
    return dict(zip(names, values.astype(int).tolist(), strict=True))


@dataclass(eq=False, repr=False)
class GAMBoostRegressorCV(_Tuned, Regressor):
    """A regressor that tunes itself. It takes a table as it is, with text, dates and NaN.

    After fitting, `model_` is an ordinary model, `mstop_` its length, and `feature_importances_`
    each column's share of the fall in risk.

    Parameters
    ----------
    formula
        The right side of a formula, in place of the automatic terms.
    family
        As in `gamboost`. Predictions are on the scale of the response. By default the error is
        squared, effects that multiply get a log link, and a survival response gets `CoxPH()`.
    exposure
        The name or position of a column of X, such as years at risk. It is no covariate, and
        predictions are proportional to it. The default family is then `Poisson()`, or
        `Tweedie(1.5)` unless y is whole.
    interactions
        The most pairs to add if they help on held-out rows. "auto" is 20, and 0 is additive.
    monotonic_cst
        For each column, or for some by name: 1 (rising), -1 (falling) or 0. A column must then
        hold numbers or an ordered category.
    cv
        A number of folds, or a splitter. `fit` takes `groups` for it. Of a number, a large table
        uses only enough to hold out 3,000 rows.
    n_jobs, random_state
        For the folds.

    Examples
    --------
    >>> from gamboost.sklearn import GAMBoostRegressorCV
    >>> X, y = bodyfat.drop(columns="DEXfat"), bodyfat["DEXfat"]
    >>> regressor = GAMBoostRegressorCV(monotonic_cst={"hipcirc": 1}, random_state=0).fit(X, y)
    >>> bool(regressor.score(X, y) > 0.9)
    True
    """

    _: KW_ONLY
    exposure: str | int | None = None


@dataclass(eq=False, repr=False)
class GAMBoostClassifierCV(_Tuned, Classifier):
    """A classifier that tunes itself, with the parameters of `GAMBoostRegressorCV`.

    The default family is Binomial for two classes, and Multinomial for more. Folds are stratified.
    In place of `exposure` it takes `class_weight`: "balanced", or a dict of factors on the rows'
    weights. Its probabilities are then those of the reweighted classes.

    >>> from gamboost.sklearn import GAMBoostClassifierCV
    >>> X, y = gbsg2.drop(columns=["time", "cens"]), gbsg2["cens"]
    >>> GAMBoostClassifierCV(random_state=0).fit(X, y).predict_proba(X).shape
    (686, 2)
    """

    _: KW_ONLY
    class_weight: Mapping[Any, float] | str | None = None

    def decision_function(self, X: Covariates) -> Array:
        """For two classes the log odds of the second. For more, log probabilities."""
        f, family = super().decision_function(X), self.model_.family
        if f.ndim == 1 and family.link_scale == "half-logit":
            return 2 * f
        if f.ndim == 2 or not has_response_scale(family):
            return f
        first, second = np.log(np.maximum(self.predict_proba(X), 1e-300)).T
        return second - first
