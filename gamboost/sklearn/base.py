"""What all estimators share: reading X and y, and predicting from `model_`."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from numbers import Integral
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator
from sklearn.model_selection import BaseCrossValidator, check_cv
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.validation import check_is_fitted, validate_data

from gamboost.arrays import Array
from gamboost.families.base import Family, has_response_scale
from gamboost.frame.columns import Matrix, read_column
from gamboost.frame.expression import Name, source
from gamboost.frame.lazy import collected, is_of
from gamboost.frame.matrix import Covariates
from gamboost.frame.series import ordinary
from gamboost.frame.table import Data, Table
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
    strata: Array | None = None  # that each fold should have in equal shares
    exposure: str | None = None  # among the columns

    @property
    def offsets(self) -> list[str]:
        """As pieces of a formula."""
        return [] if self.exposure is None else [f"offset(log({source(Name(self.exposure))}))"]


class Boosted(BaseEstimator, ABC):
    formula: str | None
    family: Family | None
    cv: int | str | Splits | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | None
    model_: Model
    _is_lenient: ClassVar[bool] = False  # with missing values, and with text in an array

    @abstractmethod
    def _boost(self, rows: TrainingRows, family: Family) -> Self: ...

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
        X = collected(X)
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
        if hasattr(self, "feature_names_in_"):
            return list(self.feature_names_in_)
        return [f"x{j}" for j in range(self.n_features_in_)]

    def _rows(
        self,
        X: Covariates,
        y: Any,
        sample_weight: PerRow,
        groups: PerRow,
        is_censored: bool = False,
    ) -> TrainingRows:
        columns = self._columns(X, reset=True)
        if y is None:
            raise ValueError("This estimator requires y to be passed, but the target y is None.")
        y, sample_weight, groups = (
            x if isinstance(x, list | tuple) else ordinary(x) for x in (y, sample_weight, groups)
        )
        if is_censored:
            y = _times_and_events(y)
        else:
            y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        labels = y[:, -1] if is_censored else y  # for a splitter that stratifies
        check_consistent_length(next(iter(columns.values())), y)
        weights = np.ones(len(y))
        if sample_weight is not None:
            weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
        if weights.shape != labels.shape:
            raise ValueError(f"sample_weight has the shape {weights.shape}, not {labels.shape}.")
        check_weights(weights, "sample_weight")
        kept = weights > 0
        folds = None
        if not isinstance(self.cv, Integral | str | None):
            places = np.where(kept, kept.cumsum() - 1, -1)
            drawn = pairs_of(check_cv(self.cv), len(y), X, labels, groups)
            pairs = ((places[a], places[b]) for a, b in drawn)
            folds = [(train[train >= 0], test[test >= 0]) for train, test in pairs]
        columns = {name: x[kept] for name, x in columns.items()}
        groups = groups if groups is None else np.asarray(groups)[kept]
        return TrainingRows(columns, y[kept], weights[kept], folds, groups)

    def _require_fitted(self) -> None:
        if not hasattr(self, "model_"):  # scikit-learn's check takes as long as a short prediction
            check_is_fitted(self)

    def _new_rows(self, X: Any) -> Data:
        """X as the model reads it. Where scikit-learn could find no fault, it is not asked."""
        if hasattr(self, "feature_names_in_"):
            if type(X) is pd.DataFrame and X.columns.tolist() == self._names():
                return X
            if is_of(X, "polars", "DataFrame") and X.columns == self._names():
                return X
        elif _is_finite_matrix(X) and X.shape[1] == self.n_features_in_:
            return dict(zip(self._names(), X.T, strict=True))
        return self._columns(X, reset=False)

    def _predicted(self, X: Covariates, type: str) -> Array:
        self._require_fitted()
        result = self.model_.predict(self._new_rows(X), type)
        assert isinstance(result, pd.Series | pd.DataFrame)
        if np.count_nonzero(pd.isna(values := np.array(result.values))):
            raise ValueError("Input X contains NaN in a column that the model uses.")
        return values


def _times_and_events(y: Any) -> Array:
    column, _ = read_column(y, "y")
    if not isinstance(column, Matrix):
        raise ValueError(
            "A survival response needs a time and an event in each row: two columns in that "
            "order, or a structured array as in scikit-survival."
        )
    return check_array(column.values, input_name="y")


def _is_finite_matrix(X: Any) -> bool:
    is_matrix = type(X) is np.ndarray and X.dtype == float and X.ndim == 2 and X.size > 0
    return is_matrix and bool(np.isfinite(X).all())


def _holds_text(X: Array) -> bool:
    return X.ndim == 2 and X.dtype == object and any(isinstance(x, str) for x in X.flat)


def has_response(estimator: Boosted) -> bool:
    return estimator.family is None or has_response_scale(estimator.family)
