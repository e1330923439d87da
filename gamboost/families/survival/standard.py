"""The standard distributions of z = (x − μ)/σ, where x is a value or a log time."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from gamboost.jit.compile import inlined
from gamboost.jit.math import (
    ROOT_2PI,
    Real,
    exp,
    expit,
    expm1,
    log,
    maximum,
    mills_ratio,
    minimum,
    softplus,
    where,
)
from gamboost.jit.rows import Triple

# The probability P of an interval, as exp(−first) · second, so that neither part vanishes in a
# tail. Then the density over P at each end, and the slope of its logarithm at the lower one.
Between: TypeAlias = tuple[Real, Real, Real, Real, Real]
_LOG_RARE = -460.0


class Standard(NamedTuple):
    # Of z and the event. It returns the negative logarithm of the density, or if censored of the
    # survivor function, with its first two derivatives.
    at: Callable[[Real, Real], Triple]
    # Of two finite ends and their gap, which has more digits than their difference.
    between: Callable[[Real, Real, Real], Between]
    far: float  # a z beyond which the hazard is constant, or too large to tell two apart


@inlined
def _gumbel(z: Real, event: Real) -> Triple:
    hazard = exp(z)
    bounded = minimum(hazard, 1e217)  # so that sums of slopes stay finite
    return hazard - event * z, bounded - event, bounded


@inlined
def _gumbel_between(low: Real, high: Real, gap: Real) -> Between:
    # Where the hazard would underflow, P is proportional to it.
    hazard, kept = maximum(exp(high), math.exp(_LOG_RARE)), exp(-gap)
    upper = minimum(hazard, 1e150)
    lower, change = upper * kept, upper * expm1(-gap)
    share = -expm1(change)
    inverse = 1 / share
    first = hazard * kept + maximum(_LOG_RARE - high, 0.0)
    beyond = exp(change) * inverse
    return first, share, lower * inverse, upper * beyond, 1 + lower * beyond


@inlined
def _logistic(z: Real, event: Real) -> Triple:
    slope = (1 + event) * expit(z)
    return (1 + event) * softplus(z) - event * z, slope - event, slope * expit(-z)


@inlined
def _logistic_between(low: Real, high: Real, gap: Real) -> Between:
    share, below = -expm1(-gap), expit(low)
    odds = 1 / share - 1
    first = softplus(low) + softplus(-high)
    return first, share, below + odds, expit(-high) + odds, 1 - below + odds


@inlined
def _surprise(z: Real) -> Real:
    return z * z / 2 + math.log(ROOT_2PI)


@inlined
def _normal(z: Real, event: Real) -> Triple:
    surprise, ratio = _surprise(z), mills_ratio(abs(z))
    density = exp(-surprise)
    # Above 0, the survivor function is taken over the density, since both may vanish.
    survival = where(z > 0, ratio, 1 - density * ratio)
    hazard = where(z > 0, 1.0, density) / survival
    censored = where(z > 0, surprise, 0.0) - log(survival)
    seen = event > 0
    return (
        where(seen, surprise, censored),
        where(seen, z, hazard),
        where(seen, 1.0, hazard * (hazard - z)),
    )


@inlined
def _normal_between(low: Real, high: Real, gap: Real) -> Between:
    near, far = minimum(abs(low), abs(high)), maximum(abs(low), abs(high))
    surprise, fall = _surprise(near), exp(-gap * abs(low + high) / 2)
    inner, outer = mills_ratio(near), fall * mills_ratio(far)
    # Within one tail, P is taken over the density at the nearer end.
    in_tail, density = low * high > 0, exp(-surprise)
    share = where(in_tail, inner - outer, 1 - density * (inner + outer))
    ratio, is_above = where(in_tail, 1.0, density) / share, low + high > 0
    lower, upper = where(is_above, ratio, ratio * fall), where(is_above, ratio * fall, ratio)
    return where(in_tail, surprise, 0.0), share, lower, upper, lower - low


GUMBEL = Standard(_gumbel, _gumbel_between, 300.0)
LOGISTIC = Standard(_logistic, _logistic_between, 40.0)
NORMAL = Standard(_normal, _normal_between, 1e5)
