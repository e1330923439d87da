"""The normal distribution and the gamma function, which the engines lack, by series."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import scipy
from numpy.polynomial import chebyshev

from gamboost.sql.arithmetic import exp, floor, least, ln, polynomial
from gamboost.sql.syntax import Sql

_FARTHEST = 37.0  # standard deviations, where the tail is about the smallest double
_MIDDLE = 4.0  # which is mapped to 0, as 0 is to −1 and ∞ to 1
_SHIFT = 10  # from where Stirling's series is exact to rounding


@cache
def _tail_series() -> list[float]:
    """The normal tail beyond x over exp(−x²/2), in powers of (x − 4)/(x + 4)."""

    u = chebyshev.chebpts1(22)
    ratios = scipy.special.erfcx(_MIDDLE * (1 + u) / (1 - u) / math.sqrt(2)) / 2
    return list(chebyshev.cheb2poly(chebyshev.chebfit(u, ratios, len(u) - 1)).tolist())


def pnorm(x: Sql, farthest: float = _FARTHEST) -> Sql:
    """The normal distribution function, which stays level beyond ±`farthest`."""

    def of(x: Sql) -> Sql:
        size = least(abs(x), farthest)
        u = ((size - _MIDDLE) / (size + _MIDDLE)).written()
        # Two halves, since each power takes a place on the stack of SQLite's parser.
        even, odd = (polynomial(_tail_series()[start::2], u * u) for start in (0, 1))
        tail = (even + odd * u) * (size * size * -0.5).call("EXP")
        return x.engine.case((x > 0.0, 1.0 - tail), default=tail)

    return x.engine.bound([x], of)


def _stirling(x: Sql) -> Sql:
    """log Γ(x) for a positive x."""
    orders = np.arange(2, 16, 2)
    series = scipy.special.bernoulli(14)[orders] / (orders * (orders - 1))
    z = x + float(_SHIFT)
    inverse = 1.0 / least(z, 1e20)  # whose powers must not underflow
    shifted = polynomial(series.tolist(), inverse * inverse) * inverse + math.log(2 * math.pi) / 2
    steps = x.engine.sum((x + float(k)).call("LN") for k in range(_SHIFT))
    return shifted + (z - 0.5) * z.call("LN") - z - steps


def _log_gamma(x: Sql) -> Sql:
    """log |Γ(x)|, and below 0 by Euler's reflection."""
    sine = ((x - floor(x)) * math.pi).call("SIN")
    series = _stirling(x.engine.case((x > 0.0, x), default=1.0 - x).written())
    return x.engine.case((x > 0.0, series), default=math.log(math.pi) - ln(sine) - series)


def lgamma(x: Sql) -> Sql:
    return x.engine.bound([x], _log_gamma)


def gamma(x: Sql) -> Sql:
    def of(x: Sql, logarithm: Sql) -> Sql:
        is_positive = (x > 0.0) | (floor(x) / 2.0).equals(floor(x / 2.0))
        size = exp(logarithm)
        is_factorial = x.equals(floor(x)) & (x < 17.0)  # and so a whole number
        return x.engine.case(
            (x.equals(floor(x)) & (x <= 0.0), math.nan),
            (is_factorial, floor(size + 0.5)),
            (is_positive, size),
            default=-size,
        )

    return x.engine.bound([x, lgamma(x)], of)


SPECIAL: dict[str, Callable[..., Sql]] = {
    "pnorm": pnorm,
    "lgamma": lgamma,
    "gamma": gamma,
    "lfactorial": lambda x: lgamma(x + 1.0),
    "factorial": lambda x: gamma(x + 1.0),
}
