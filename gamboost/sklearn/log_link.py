"""Whether the effects on a positive response multiply, so that a log link predicts it better."""

from collections.abc import Sequence

import numpy as np

from gamboost.families.tweedie.family import Tweedie
from gamboost.resampling.splits import Split
from gamboost.training.tuning import Trial

# Near Poisson's variance, whose weights are close to those of squared error.
MULTIPLICATIVE = Tweedie(1.25)
_LEAST_ROWS = 2000
_LEAST_BEND = 0.01  # the share of the residuals' squares that makes a trial worth its time
_LEAST_GAIN = 0.1  # of the held-out squared error, since pairs can make up for less


def may_multiply(additive: Trial) -> bool:
    """By Tukey's test: the residuals bend upwards with the fitted values."""
    problem = additive.problem
    y, roots = problem.y, np.sqrt(problem.weights)
    (f,) = problem.predictors(additive.ends[0])
    if len(y) < _LEAST_ROWS or y.min() < 0 or not np.ptp(f):
        return False
    powers = np.vander((f - f.mean()) / f.std(), 3, increasing=True) * roots[:, None]
    q, r = np.linalg.qr(powers)
    residuals = roots * (y - f)
    bend = np.sign(r[2, 2]) * (q[:, 2] @ residuals)
    return bool(bend > np.sqrt(_LEAST_BEND * (residuals @ residuals)))


def predicts_better(multiplied: Trial, additive: Trial, splits: Sequence[Split]) -> bool:
    """By the squared error on the held-out rows, which the default regressor is to lower."""
    problem, errors = multiplied.problem, []
    for end, split in zip(multiplied.ends, splits, strict=True):
        means = problem.family.response(*problem.predictors(end))
        squares = (additive.problem.y - means) ** 2
        errors.append(np.average(squares, weights=problem.weights * split.scored))
    scored = multiplied._replace(risks=np.array(errors) / (1 - _LEAST_GAIN))
    return scored.clearly_beats(additive, 1)
