"""What both classifiers share: the classes, their weights, and their probabilities."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets

from gamboost.arrays import Array
from gamboost.errors import number, some
from gamboost.families.binary import Binomial
from gamboost.families.categorical import Multinomial
from gamboost.frame.matrix import Covariates
from gamboost.frame.series import ordinary
from gamboost.frame.weights import PerRow
from gamboost.sklearn.base import Boosted, has_response


class Classifier(ClassifierMixin, Boosted):
    class_weight: Mapping[Any, float] | str | None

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
        weights = rows.weights * self._class_weights(np.bincount(codes, rows.weights))[codes]
        y = self._ranks[codes]
        return self._boost(rows._replace(y=y, weights=weights, strata=y), family)

    def _class_weights(self, totals: Array) -> Array:
        """A factor for each class, whose rows have these `totals` of weight."""
        given, classes = self.class_weight, self.classes_.tolist()
        if isinstance(given, str) and given == "balanced":
            return totals.mean() / totals
        if not isinstance(given := {} if given is None else given, Mapping):
            raise ValueError(f'class_weight must be "balanced" or a dict, not {given!r}.')
        # A fold may lack a rare class, so a strange key counts only if a class has none.
        if (unknown := [x for x in given if x not in classes]) and set(classes) - set(given):
            raise ValueError(f"class_weight has {some(unknown)}, but y has {some(classes)}.")
        return np.array([number(f"The class_weight of {x!r}", given.get(x, 1)) for x in classes])

    def predict(self, X: Covariates) -> Array:
        self._require_fitted()
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(int)]
        codes = self._predicted(X, "class").astype(int)
        return self.classes_[self._ranks.argsort()[codes]]

    @available_if(has_response)
    def predict_proba(self, X: Covariates) -> Array:
        p = self._predicted(X, "response")
        if p.ndim == 2 and p.shape[1] != len(self.classes_):
            raise ValueError("A class occurs only in rows with missing values. Drop those rows.")
        return p[:, self._ranks] if p.ndim == 2 else np.column_stack([1 - p, p])

    def decision_function(self, X: Covariates) -> Array:
        """For two classes the link, less its value at even odds. For more, log probabilities."""
        self._require_fitted()
        if len(self.classes_) > 2:
            return np.log(np.maximum(self.predict_proba(X), 1e-300))
        f = self._predicted(X, "link") - self.model_.family.even_odds
        # Multinomial's reference is the last class.
        return -f[:, 0] if f.ndim == 2 else -f if self._ranks[0] else f
