"""The density of a positive amount, which is a sum over the number j of its gamma parts.

At the mean μ = y, j has the expectation m = y^(2 − p)/(φ(2 − p)), and each part the shape
α = (2 − p)/(p − 1). The terms that matter lie near j = m (Dunn and Smyth 2005).
"""

import math

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import inlined, inner, kernel
from gamboost.jit.math import Real, digamma, exp, log, log_gamma, trigamma, where

TABLE_SIZE = 3 * (_TABULATED := 256)
_NEGLIGIBLE = 1e-15  # beside the sum so far


@inlined
def stride(m: Real, power: float) -> Real:
    """Where the terms form a wide bell, so few of them give the whole sum to 15 digits."""
    return where(m > 100, 1 + np.floor(np.sqrt(m * (power - 1)) / 2), 1.0)


@inner
def _gamma_functions(j: float, alpha: float) -> tuple[float, float, float]:
    return log_gamma(j + 1) + log_gamma(j * alpha), digamma(j * alpha), trigamma(j * alpha)


@inner
def tabulate(power: float, table: Array) -> None:
    """What all rows share of their first terms."""
    for j in range(1, _TABULATED):
        found = _gamma_functions(float(j), (2 - power) / (power - 1))
        table[3 * j], table[3 * j + 1], table[3 * j + 2] = found


@inner
def log_sum(
    log_m: float, power: float, table: Array
) -> tuple[float, float, float, float, float, float]:
    """The logarithm of y times the density at μ = y, as a function of x = log m and of α.

    Returns it with its derivatives in x and α, and then in xx, xα and αα.
    """
    m, alpha = exp(log_m), (2 - power) / (power - 1)
    log_shape, step = log_m + log(alpha), stride(m, power)
    j = middle = max(np.rint(m), 1.0)
    peak = total = by_x = by_alpha = xx = x_alpha = alpha_alpha = 0.0
    for _ in range(1000):  # from the middle upwards, and then downwards
        if j < _TABULATED:
            place = 3 * int(j)
            logs, psi, slope = table[place], table[place + 1], table[place + 2]
        else:
            logs, psi, slope = _gamma_functions(j, alpha)
        log_term = j * (log_m + alpha * log_shape) - logs
        peak = log_term if j == middle else peak
        term = math.exp(log_term - peak)
        total += term
        of_x, of_alpha = (1 + alpha) * (j - m), j * (log_shape - psi) + j - m
        by_x, by_alpha = by_x + term * of_x, by_alpha + term * of_alpha
        xx += term * (of_x * of_x - (1 + alpha) * m)
        x_alpha += term * (of_x * of_alpha + j - m)
        alpha_alpha += term * (of_alpha * of_alpha + j / alpha - j * j * slope)
        is_spent = not term > _NEGLIGIBLE * total
        if is_spent and step > 0:
            j, step = middle, -step
        elif is_spent:
            break
        j += step
        if not j >= 1:
            break
    in_x, in_alpha = by_x / total, by_alpha / total
    return (
        peak - (1 + alpha) * m + log(abs(step) * total), in_x, in_alpha, xx / total - in_x * in_x,
        x_alpha / total - in_x * in_alpha, alpha_alpha / total - in_alpha * in_alpha,
    )  # fmt: skip


@kernel
def _log_sums(log_m: Array, power: float, table: Array, found: Array) -> None:
    tabulate(power, table)
    for i in range(found.size):
        found[i] = log_sum(log_m[i], power, table)[0]


def saturated_log_density(y: Array, dispersion: Real, power: float) -> Array:
    """At the mean μ = y. It is 0 for a zero, which is then certain."""
    y, dispersion = np.broadcast_arrays(y, dispersion)
    found, is_positive = np.zeros(y.shape), y > 0
    log_y = np.log(y[is_positive])
    log_m = (2 - power) * log_y - np.log(dispersion[is_positive] * (2 - power))
    _log_sums(log_m, float(power), np.empty(TABLE_SIZE), sums := np.empty(len(log_m)))
    found[is_positive] = sums - log_y
    return found


@inlined
def deviance(y: Real, log_y: Real, f: Real, power: float) -> tuple[Real, Real, Real]:
    """Half the unit deviance is the sum of these three, and at μ = y that is 0."""
    ratio = exp((1 - power) * f)
    saturated = y * exp((1 - power) * log_y) * (1 / ((2 - power) * (power - 1)))
    return ratio * exp(f) * (1 / (2 - power)), ratio * y * (1 / (power - 1)), -saturated
