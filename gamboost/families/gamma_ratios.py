"""Differences of log Γ and of ψ that keep their digits where the argument s is huge."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.jit.math import Real

_LARGE = 1000  # from which two terms of Stirling's series are exact to rounding


def log_gamma_gap(y: Real, s: Real) -> Array:
    """log Γ(s + y) − log Γ(s) − y log s."""
    exact = scipy.special.gammaln(s + y) - scipy.special.gammaln(s) - y * np.log(s)
    if not (large := s > _LARGE).any():
        return exact
    return np.where(large, (s + y - 0.5) * np.log1p(y / s) - y - y / (12 * s * (s + y)), exact)


def digamma_gap(y: Real, s: Real) -> Array:
    """ψ(s + y) − ψ(s) − log(1 + y/s)."""
    exact = scipy.special.digamma(s + y) - scipy.special.digamma(s) - np.log1p(y / s)
    if not (large := s > _LARGE).any():
        return exact
    return np.where(large, y / (2 * s * (s + y)) * (1 + (1 / s + 1 / (s + y)) / 6), exact)


def trigamma(s: Real) -> Array:
    return scipy.special.zeta(2, s)
