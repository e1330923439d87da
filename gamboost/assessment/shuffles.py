"""What the residuals' correlations in space and in time share."""

import numpy as np
from numpy.typing import ArrayLike

from gamboost.arrays import Array

SHUFFLES = 199


def standardised(values: Array) -> Array:
    return (values - values.mean()) / (values.std() or np.nan)


def envelope(shuffled: ArrayLike) -> Array:
    """The limits that one more shuffle stays between in 19 cases of 20."""
    return np.quantile(np.asarray(shuffled), [0.025, 0.975], axis=0, method="weibull")
