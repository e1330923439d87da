"""Estimators for scikit-learn's pipelines and searches. They need the extra `gamboost[sklearn]`."""

from gamboost.sklearn.fixed import GAMBoostClassifier, GAMBoostRegressor
from gamboost.sklearn.tuned import GAMBoostClassifierCV, GAMBoostRegressorCV

__all__ = ["GAMBoostClassifier", "GAMBoostClassifierCV", "GAMBoostRegressor", "GAMBoostRegressorCV"]
