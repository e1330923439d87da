"""How learners measure a fit: by the rows' weights W, or by H, which is W times their information.

Least squares of u/h under the weights H is one Fisher-scoring step: (X'HX + λK)⁻¹X'Wu.
"""

from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array

_LEAST_INFORMATION = 1e-12  # relative to the mean. It keeps u/h finite.


class Metric(NamedTuple):
    weights: Array
    to_working: Array | None = None  # what the gradient is multiplied by

    @classmethod
    def of(cls, weights: Array, information: Array, gradient_per_score: float) -> "Metric":
        h = np.where(weights > 0, information, 0)
        if not np.isfinite(mean := np.average(h, weights=weights)):
            raise ValueError("The information is not finite. Check the response and offset.")
        h = np.where(weights > 0, np.maximum(h, _LEAST_INFORMATION * mean or 1e-100), mean or 1)
        return cls(weights * h, 1 / (gradient_per_score * h))

    def working(self, u: Array) -> Array:
        """The working response that the learners fit."""
        return u if self.to_working is None else u * self.to_working
