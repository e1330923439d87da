"""Links: from a mean or another parameter to the predictor f, and back."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.jit.compile import inlined
from gamboost.jit.math import (
    ROOT_2PI,
    Real,
    cauchy_tail,
    exp,
    expit,
    expm1,
    maximum,
    minimum,
    near_mills_ratio,
    where,
)
from gamboost.jit.rows import Triple

EPSILON = float(np.finfo(float).eps)


class Link(NamedTuple):
    predictor: Callable[[Real], Real]
    inverse: Callable[[Real], Real]


@inlined
def _logit(f: Real) -> Triple:
    p, q = expit(f), expit(-f)
    return p, q, p * q


@inlined
def _probit(f: Real) -> Triple:
    size = minimum(abs(f), 9.0)  # where the tail is below rounding
    density = exp(-size * size / 2) * (1 / ROOT_2PI)
    tail = density * near_mills_ratio(size)
    return where(f > 0, 1 - tail, tail), where(f > 0, tail, 1 - tail), density


@inlined
def _cloglog(f: Real) -> Triple:
    rate = exp(minimum(maximum(f, -40.0), 4.0))
    q = exp(-rate)
    return -expm1(-rate), q, rate * q


@inlined
def _cauchit(f: Real) -> Triple:
    tail = cauchy_tail(abs(f))
    return where(f > 0, 1 - tail, tail), where(f > 0, tail, 1 - tail), 1 / (np.pi * (1 + f * f))


@inlined
def _log(f: Real) -> Triple:
    slope = exp(minimum(f, 100.0))  # far past p = 1, and a gradient's square stays finite
    p = minimum(slope, 1 - EPSILON)
    return p, 1 - p, slope


# Each returns a probability p, then 1 − p with all its digits, and the slope of p in f.
PROBABILITIES = {
    "logit": _logit, "probit": _probit, "cloglog": _cloglog, "cauchit": _cauchit, "log": _log,
}  # fmt: skip

LINKS = {
    "identity": Link(lambda mean: mean, lambda f: f),
    "log": Link(np.log, np.exp),
    "logit": Link(lambda p: scipy.special.logit(p), expit),
    "probit": Link(lambda p: scipy.special.ndtri(p), lambda f: _probit(f)[0]),
    "cloglog": Link(lambda p: np.log(-np.log1p(-p)), lambda f: _cloglog(f)[0]),
    "cauchit": Link(lambda p: np.tan(np.pi * (p - 0.5)), lambda f: _cauchit(f)[0]),
    "atanh": Link(np.arctanh, np.tanh),
}
