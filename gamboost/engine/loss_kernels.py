"""The risk and the negative gradient of the commonest losses, in one pass over the rows.

Those under `@inner` take the response's columns, the weights, f and some constants, of which the
first is the part of the risk that f does not change. They write u, and return the risk.
"""

import numpy as np

from gamboost.arrays import Array
from gamboost.families.lss.continuous import LOG_ROOT_2PI
from gamboost.jit.compile import inner, kernel, view
from gamboost.jit.math import (
    LOG_2,
    ROOT_2,
    ROOT_2PI,
    angle,
    exp,
    exp_as_ratio,
    log,
    log_of_ratio,
    mills_ratio,
)

EPSILON = float(np.finfo(float).eps)


@kernel
def normal(y: Array, mu: Array, log_sigma: Array, w: Array, of_mu: Array, of_sigma: Array) -> float:
    """The risk, and both negative gradients. `of_mu` comes holding 1/σ²."""
    risk = 0.0
    for i in range(y.size):
        of_mu[i] *= y[i] - mu[i]
        square = of_mu[i] * (y[i] - mu[i])
        of_sigma[i] = square - 1
        risk += w[i] * (LOG_ROOT_2PI + log_sigma[i] + square / 2)
    return risk


@kernel
def softmax(hits: Array, w: Array, f: Array, u: Array, zeros: Array) -> float:
    """hits, f and u have a row for each class but the last, whose predictor is 0."""
    risk, top, total = 0.0, zeros[0], zeros[1]
    for k in range(len(f)):
        for i in range(w.size):
            top[i], risk = max(top[i], f[k, i]), risk - w[i] * hits[k, i] * f[k, i]
    for k in range(len(f)):
        for i in range(w.size):
            u[k, i] = odds = exp(max(f[k, i] - top[i], -708.0))
            total[i] += odds
    for i in range(w.size):
        total[i] += exp(max(-top[i], -708.0))
        risk += w[i] * (top[i] + log(total[i]))
    for k in range(len(f)):
        for i in range(w.size):
            u[k, i] = hits[k, i] - u[k, i] / total[i]
    return risk


@inner
def squared(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk, below, above, steepness = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        residual = y[0, i] - f[i]
        pull = residual * (below if residual < 0 else above)
        risk, u[i] = risk + w[i] * pull * residual, steepness * pull
    return risk


@inner
def absolute(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk, below, at_zero, above = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        residual = y[0, i] - f[i]
        u[i] = pull = below if residual < 0 else above if residual > 0 else at_zero
        risk += w[i] * pull * residual
    cap, factor, spread = constants[4], constants[5], 0.0  # as `StepUnit` has them
    if factor:
        for i in range(w.size):
            spread += w[i] * min(abs(y[0, i] - f[i]), cap)
        for i in range(w.size):
            u[i] *= factor * spread
    return risk


@inner
def exponential(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """exp(af) − bf, where y holds a and b."""
    risk = constants[0]
    for i in range(w.size):
        power = exp(min(max(y[0, i] * f[i], -708.0), 710.0))
        risk, u[i] = risk + w[i] * (power - y[1, i] * f[i]), y[1, i] - y[0, i] * power
    return risk


@inner
def logistic(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """y holds successes and failures. The logit is `scale` times f, up to the size `limit`."""
    risk, scale, limit, steepness = constants[0], constants[1], constants[2], constants[3]
    for i in range(w.size):
        logit, hits, misses = min(max(scale * f[i], -limit), limit), y[0, i], y[1, i]
        rare, common = exp_as_ratio(-abs(logit))
        half = 1.0 if rare > (ROOT_2 - 1) * common else 0.0
        both, around = rare + common, rare + (2 + half) * common
        shared = 1 / (both * around)
        log_total = half * LOG_2 + log_of_ratio((rare - half * common) * both * shared)
        surprise = misses * max(logit, 0.0) - hits * min(logit, 0.0)
        risk += w[i] * ((hits + misses) * log_total + surprise)
        pull = hits * (rare if logit > 0 else common) - misses * (common if logit > 0 else rare)
        u[i] = steepness * pull * around * shared
    return risk


@inner
def binary(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """As `logistic` where y is ±1 and weights are whole, up to 7. The probabilities are multiplied,
    so that a `block` of rows needs one logarithm."""
    scale, limit, steepness, block = constants[1], constants[2], constants[3], int(constants[4])
    risk, is_plain = 0.0, constants[5] > 0  # whether all weights are 1
    for start in range(0, w.size, block):
        shape, product = (min(block, w.size - start),), 1.0
        signs, weights = view(y, start, shape), view(w, start, shape)
        predictor, gradient = view(f, start, shape), view(u, start, shape)
        for i in range(shape[0]):
            margin = min(max(scale * signs[i] * predictor[i], -limit), limit)
            rare, common = exp_as_ratio(-abs(margin))
            shared = 1 / (rare + common)
            gradient[i] = steepness * signs[i] * (rare if margin > 0 else common) * shared
            p, repeats = common * shared, np.int32(weights[i])
            twice = p * p
            power = (p if repeats & 1 else 1.0) * (twice if repeats & 2 else 1.0)
            product *= p if is_plain else power * (twice * twice if repeats & 4 else 1.0)
            risk -= weights[i] * min(margin, 0.0)
        risk -= np.log(product)
    if risk < 1e-3 * w.size:  # probabilities this near 1 have lost the risk's digits
        risk = 0.0
        for i in range(w.size):
            risk += w[i] * np.log1p(np.exp(-min(max(scale * y[0, i] * f[i], -limit), limit)))
    return risk


@inner
def probit(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk = constants[0]
    for i in range(w.size):
        size = min(abs(f[i]), 9.0)
        above, below = exp_as_ratio(-size * size / 2)
        density = above / (ROOT_2PI * below)
        tail = density * mills_ratio(size)
        p, q = (1 - tail, tail) if f[i] > 0 else (tail, 1 - tail)
        loss, u[i] = _of_trials(y[0, i], y[1, i], p, q, density)
        risk += w[i] * loss
    return risk


@inner
def cloglog(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk = constants[0]
    for i in range(w.size):
        rate = exp(min(max(f[i], -40.0), 4.0))
        q = exp(-rate)
        p = 1 - q if rate > 1e-3 else rate * (1 - rate / 2 * (1 - rate / 3 * (1 - rate / 4)))
        loss, u[i] = _of_trials(y[0, i], y[1, i], p, q, rate * q)
        risk += w[i] * loss
    return risk


@inner
def cauchit(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk = constants[0]
    for i in range(w.size):
        size = abs(f[i])
        share = angle(min(size, 1.0), max(size, 1.0)) * (1 / np.pi)
        tail = share if size > 1 else 0.5 - share
        p, q = (1 - tail, tail) if f[i] > 0 else (tail, 1 - tail)
        loss, u[i] = _of_trials(y[0, i], y[1, i], p, q, 1 / (np.pi * (1 + size * size)))
        risk += w[i] * loss
    return risk


@inner
def log_binomial(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk = constants[0]
    for i in range(w.size):
        slope = exp(min(max(f[i], -40.0), 100.0))
        p = min(slope, 1 - EPSILON)
        loss, u[i] = _of_trials(y[0, i], y[1, i], p, 1 - p, slope)
        risk += w[i] * loss
    return risk


@inner
def _of_trials(hits: float, misses: float, p: float, q: float, slope: float) -> tuple[float, float]:
    """A row's loss and gradient, where q = 1 − p, and p has this slope in f."""
    p, q = max(p, EPSILON), max(q, EPSILON)
    return -hits * log(p) - misses * log(q), max(slope, EPSILON) * (hits * q - misses * p) / (p * q)
