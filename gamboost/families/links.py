"""Links between a probability p and the predictor f."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array


class Link(NamedTuple):
    predictor: Callable[[float], float]
    probability: Callable[[Array], Array]
    slope: Callable[[Array], Array]  # of the probability


def _logit_slope(f: Array) -> Array:
    p = scipy.special.expit(f)
    return p * (1 - p)


def _exp(f: Array) -> Array:
    return np.exp(np.minimum(f, 100))  # far past p = 1, and a gradient's square stays finite


LINKS = {
    "logit": Link(lambda p: scipy.special.logit(p), lambda f: scipy.special.expit(f), _logit_slope),
    "probit": Link(
        lambda p: scipy.special.ndtri(p),
        lambda f: scipy.special.ndtr(f),
        lambda f: np.exp(-f * f / 2) / np.sqrt(2 * np.pi),
    ),
    "cloglog": Link(
        lambda p: np.log(-np.log1p(-p)),
        lambda f: -np.expm1(-_exp(f)),
        lambda f: (rate := _exp(f)) * np.exp(-rate),
    ),
    "cauchit": Link(
        lambda p: np.tan(np.pi * (p - 0.5)),
        lambda f: 0.5 + np.arctan(f) / np.pi,
        lambda f: 1 / (np.pi * (1 + f * f)),
    ),
    "log": Link(np.log, _exp, _exp),
}
