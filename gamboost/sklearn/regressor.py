"""What both regressors share: the response, its exposure, and its score."""

from numbers import Integral
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin
from sklearn.metrics import d2_pinball_score
from sklearn.utils import check_consistent_length
from sklearn.utils.metaestimators import available_if

from gamboost.arrays import Array
from gamboost.assessment.outcomes import concordance
from gamboost.errors import suggestion
from gamboost.families.base import Family, has_distribution, has_response_scale
from gamboost.families.continuous import Gaussian
from gamboost.families.counts import Poisson
from gamboost.families.quantiles import Quantiles
from gamboost.families.survival.cox import CoxPH
from gamboost.families.tweedie.family import Tweedie
from gamboost.frame.columns import as_numbers, read_column
from gamboost.frame.matrix import Covariates
from gamboost.frame.weights import PerRow
from gamboost.sklearn.base import Boosted, TrainingRows, has_response


def _can_predict(estimator: Boosted) -> bool:
    return has_response(estimator) or bool(estimator.family and estimator.family.is_censored)


class Regressor(RegressorMixin, Boosted):
    exposure: str | int | None

    def fit(
        self, X: Covariates, y: ArrayLike, sample_weight: PerRow = None, groups: PerRow = None
    ) -> Self:
        family = self.family
        if family is None and getattr(getattr(y, "dtype", None), "names", None):
            family = CoxPH()
        is_censored = bool(family and family.is_censored)
        if not is_censored and getattr(getattr(y, "dtype", None), "names", None):
            raise ValueError(f"A survival response needs a family such as CoxPH(), not {family!r}.")
        rows = self._rows(X, y, sample_weight, groups, is_censored)
        try:
            rows = rows._replace(y=rows.y.astype(float))
        except ValueError as error:
            raise ValueError(f"'y' must be numeric: {error}.") from None
        if is_censored:
            rows = rows._replace(strata=rows.y[:, -1])
        if self.exposure is not None:
            family = family or (Tweedie(1.5) if (rows.y % 1).any() else Poisson())
            if family.link_scale_of(0) != "log" or is_censored:
                raise ValueError(f"An exposure needs a log link for the mean, and not {family!r}.")
            rows = rows._replace(exposure=self._exposure(rows))
        return self._boost(rows, family or Gaussian())

    def _exposure(self, rows: TrainingRows) -> str:
        """The name of its column."""
        names, given = self._names(), self.exposure
        if not isinstance(given, str | Integral):
            raise ValueError("exposure must name a column of X, or give its position.")
        name = given if isinstance(given, str) else dict(enumerate(names)).get(int(given))
        if name not in rows.columns:
            advice = suggestion(str(given), names)
            raise ValueError(f"exposure is {given!r}, and X has no such column.{advice}")
        values = as_numbers(read_column(rows.columns[name], name)[0], name)
        if count := np.count_nonzero(~(values > 0)):
            raise ValueError(
                f"The exposure {name!r} must be positive, but {count} value(s) are not."
            )
        return name

    @available_if(_can_predict)
    def predict(self, X: Covariates) -> Array:
        """Under several predictors, the mean (for BCTLSS the median), or each quantile.

        Under `CoxPH`, the logarithm of the relative hazard.
        """
        self._require_fitted()
        if has_distribution(family := self.model_.family) and hasattr(family, "links"):
            return family.centre(self._predicted(X, "link"))
        return self._predicted(X, "response" if has_response_scale(family) else "link")

    @available_if(_can_predict)
    def score(self, X: Covariates, y: ArrayLike, sample_weight: PerRow = None) -> float:
        """R² or, of several quantiles, the mean share of their losses that is explained.

        Of a survival response, Harrell's concordance.
        """
        self._require_fitted()
        if (family := self.model_.family).is_censored:
            return _concordance(family, y, self._predicted(X, "link"), sample_weight)
        if isinstance(self.family, Quantiles):
            each = zip(self.predict(X).T, self.family.tau, strict=True)
            scores = [d2_pinball_score(y, x, sample_weight=sample_weight, alpha=k) for x, k in each]
            return float(np.mean(scores))
        return float(super().score(X, y, sample_weight))


def _concordance(family: Family, y: ArrayLike, f: Array, sample_weight: PerRow) -> float:
    encoded, _ = family.encode(read_column(y, "y")[0], "y")
    weights = np.ones(len(f)) if sample_weight is None else np.asarray(sample_weight, float)
    check_consistent_length(f, encoded, weights)
    known = family.censoring(encoded)
    assert known is not None
    return concordance(family.hazard_rank(encoded, f), known, np.zeros(len(f)), weights)
