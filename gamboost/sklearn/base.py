"""What all estimators share: reading X and y, and predicting from `model_`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gamboost.arrays import Array
from gamboost.families.base import Family, has_distribution, has_response_scale
from gamboost.families.binary import Binomial
from gamboost.families.categorical import Multinomial
from gamboost.families.continuous import Gaussian
from gamboost.families.quantiles import Quantiles
from gamboost.frame.matrix import Covariates
from gamboost.frame.series import ordinary
from gamboost.frame.table import Table
from gamboost.frame.weights import PerRow, check_weights
from gamboost.model.model import Model
from gamboost.resampling.splits import pairs_of

Splits: TypeAlias = BaseCrossValidator | Iterable[tuple[Array, Array]]


class TrainingRows(NamedTuple):
    columns: dict[str, pd.Series | Array]
    y: Array
    weights: Array
    folds: list[tuple[Array, Array]] | None  # from a splitter of scikit-learn's
    groups: Array | None


class Boosted(BaseEstimator, ABC):
    formula: str | None
    family: Family | None
    cv: int | str | Splits | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    model_: Model
    _is_lenient: ClassVar[bool] = False  # with missing values, and with text in an array

    @abstractmethod
    def _boost(self, rows: TrainingRows, y: Array, family: Family, stratified: bool) -> Self: ...

    def __getstate__(self) -> dict[str, Any]:
        """A pickle travels, so it holds of the model only what a saved file holds."""
        state = dict(super().__getstate__())
        return state | {"model_": state["model_"]._without_rows()} if "model_" in state else state

    def _jobs(self) -> int:
        """The number of jobs. As in scikit-learn, None is one, outside a joblib context."""
        return self.n_jobs or int(effective_n_jobs(None))

    def _seed(self) -> int:
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _columns(self, X: Covariates, reset: bool) -> dict[str, pd.Series | Array]:
        """The columns by name. A frame's keep their types, and an array's are x0, x1, …"""
        X = ordinary(X) if np.ma.isMaskedArray(X) or hasattr(X, "dims") else X
        if self._is_lenient and isinstance(X, np.ndarray) and _holds_text(X):
            X = pd.DataFrame(X)
        added: set[str] = set()
        if hasattr(X, "columns"):
            table = Table(X)
            columns = [table[name] for name in table.positions]
            added = table.artefacts() if reset and self.formula is None else added
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            least = 2 if reset else 1
            finite = "allow-nan" if self._is_lenient else True
            checks = {"ensure_min_samples": least, "ensure_all_finite": finite}
            columns = list(validate_data(self, X, reset=reset, **checks).T)
        if len(columns) == len(added):
            raise ValueError("X has no columns.")
        return {k: x for k, x in zip(self._names(), columns, strict=True) if k not in added}

    def _names(self) -> list[str]:
        numbered = [f"x{j}" for j in range(self.n_features_in_)]
        return list(getattr(self, "feature_names_in_", numbered))

    def _rows(self, X: Covariates, y: Any, sample_weight: PerRow, groups: PerRow) -> TrainingRows:
        columns = self._columns(X, reset=True)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        y, sample_weight, groups = (
            x if isinstance(x, list | tuple) else ordinary(x) for x in (y, sample_weight, groups)
        )
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(next(iter(columns.values())), y)
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if weights.shape != y.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, not {y.shape}.")
        check_weights(weights, "sample_weight")
        kept = weights > 0
        folds = None
        if not isinstance(self.cv, Integral | str | None):
            places = np.where(kept, kept.cumsum() - 1, -1)
            drawn = pairs_of(check_cv(self.cv), len(y), X, y, groups)
            pairs = ((places[a], places[b]) for a, b in drawn)
            folds = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
        columns = {name: x[kept] for name, x in columns.items()}
        groups = groups if groups is None else np.asarray(groups)[kept]
        return TrainingRows(columns, y[kept], weights[kept], folds, groups)

    def _predicted(self, X: Covariates, type: str) -> Array:
        check_is_fitted(self)
        result = self.model_.predict(self._columns(X, reset=False), type)
        assert isinstance(result, pd.Series | pd.DataFrame)
        if result.isna().any(axis=None):
            raise ValueError("Input X contains NaN in a column that the model uses.")
        return result.to_numpy(copy=True)


def _holds_text(X: Array) -> bool:
    return X.ndim == 2 and X.dtype == object and any(isinstance(x, str) for x in X.flat)


def _has_response(estimator: Boosted) -> bool:
    return estimator.family is None or has_response_scale(estimator.family)


class Regressor(RegressorMixin, Boosted):
    def fit(
        self, X: Covariates, y: ArrayLike, sample_weight: PerRow = None, groups: PerRow = None
    ) -> Self:
        if getattr(getattr(y, "dtype", None), "names", None):
            raise ValueError("For a survival response, use gamboost() or glmboost(X, y).")
        rows = self._rows(X, y, sample_weight, groups)
        try:
            values = rows.y.astype(float)
        except ValueError as error:
            raise ValueError(f"'y' must be numeric: {error}.") from None
        return self._boost(rows, values, self.family or Gaussian(), False)

    @available_if(_has_response)
    def predict(self, X: Covariates) -> Array:
        """Under several predictors, the mean (for BCTLSS the median), or each quantile."""
        check_is_fitted(self)
        if has_distribution(family := self.model_.family) and hasattr(family, "links"):
            return family.centre(self._predicted(X, "link"))
        return self._predicted(X, "response")

    @available_if(_has_response)
    def score(self, X: Covariates, y: ArrayLike, sample_weight: PerRow = None) -> float:
        """R² or, of several quantiles, the mean share of their losses that is explained."""
        if isinstance(self.family, Quantiles):
            each = zip(self.predict(X).T, self.family.tau, strict=True)
            scores = [d2_pinball_score(y, x, sample_weight=sample_weight, alpha=k) for x, k in each]
            return float(np.mean(scores))
        return float(super().score(X, y, sample_weight))


class Classifier(ClassifierMixin, Boosted):
    def fit(
        self, X: Covariates, y: ArrayLike, sample_weight: PerRow = None, groups: PerRow = None
    ) -> Self:
        rows = self._rows(X, y, sample_weight, groups)
        check_classification_targets(rows.y)
        self.classes_, codes = np.unique(rows.y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y holds only one class, and a classifier needs two.")
        family = self.family or (Binomial() if len(self.classes_) == 2 else Multinomial())
        if family.has_several_predictors:
            raise ValueError(f"{family!r} has no classes. It goes with a regressor.")
        self._ranks = np.arange(len(self.classes_))
        # classes_ is sorted, but ordered classes must reach the model in their own order.
        dtype = getattr(ordinary(y), "dtype", None)
        if family.ordered_classes and isinstance(dtype, pd.CategoricalDtype) and dtype.ordered:
            self._ranks = dtype.categories.get_indexer(self.classes_).argsort().argsort()
        elif family.ordered_classes and self.classes_.dtype.kind not in "biuf":
            raise ValueError(f"For {family!r}, y must be numbers or an ordered category.")
        return self._boost(rows, self._ranks[codes], family, True)

    def predict(self, X: Covariates) -> Array:
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(int)]
        codes = self._predicted(X, "class").astype(int)
        return self.classes_[self._ranks.argsort()[codes]]

    @available_if(_has_response)
    def predict_proba(self, X: Covariates) -> Array:
        p = self._predicted(X, "response")
        if p.ndim == 2 and p.shape[1] != len(self.classes_):
            raise ValueError("A class occurs only in rows with missing values. Drop those rows.")
        return p[:, self._ranks] if p.ndim == 2 else np.column_stack([1 - p, p])

    def decision_function(self, X: Covariates) -> Array:
        """For two classes the link, less its value at even odds. For more, log probabilities."""
        check_is_fitted(self)
        if len(self.classes_) > 2:
            return np.log(np.maximum(self.predict_proba(X), 1e-300))
        f = self._predicted(X, "link") - self.model_.family.even_odds
        # Multinomial's reference is the last class.
        return -f[:, 0] if f.ndim == 2 else -f if self._ranks[0] else f
