"""Differences of log Γ and of ψ that keep their digits where the argument s is huge."""

from gamboost.jit.compile import inlined
from gamboost.jit.math import Real, digamma, log, log1p, log_gamma, where

_LARGE = 1000  # from which two terms of Stirling's series are exact to rounding


@inlined
def log_gamma_gap(y: Real, s: Real) -> Real:
    """log Γ(s + y) − log Γ(s) − y log s."""
    series = (s + y - 0.5) * log1p(y / s) - y - y / (12 * s * (s + y))
    return where(s > _LARGE, series, log_gamma(s + y) - log_gamma(s) - y * log(s))


@inlined
def digamma_gap(y: Real, s: Real) -> Real:
    """ψ(s + y) − ψ(s) − log(1 + y/s)."""
    series = y / (2 * s * (s + y)) * (1 + (1 / s + 1 / (s + y)) / 6)
    return where(s > _LARGE, series, digamma(s + y) - digamma(s) - log1p(y / s))
