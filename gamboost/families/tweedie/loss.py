"""Tweedie's risk in a kernel, which also finds the dispersion φ and the power p."""

import math

import numpy as np

from gamboost.arrays import Array
from gamboost.families.loss import highest_after
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.families.tweedie.series import deviance
from gamboost.families.tweedie.sums import KEPT_SIZE, Quadratic, series_sum
from gamboost.jit.compile import inner, view
from gamboost.jit.rows import Triple, interleave

POWERS = 1.01, 1.99  # between which one is estimated
LEAST_DISPERSION = 1e-6  # for a response whose mean is 1
_DISPERSION, _POWER, _HIGHEST, _IS_FREE, _LOG_UNIT, _KEPT = range(1, 7)  # places in the constants
_LOG_Y, _Y = 0, 3  # and in the columns, which are in units of the mean response


class TweedieLoss(KernelLoss):
    def __init__(self, family: Rowwise, y: Array, w: Array) -> None:
        super().__init__(family, y, w, _risk)
        amounts, logs, precisions = family.row_columns(y)
        unit, counts = np.average(amounts, weights=w) or 1.0, w / precisions * (amounts > 0)
        self.columns = np.array([logs - np.log(unit), np.log(precisions), counts, amounts / unit])
        self.columns[_LOG_Y, amounts == 0] = 0
        self._kept = np.full(_KEPT + KEPT_SIZE, np.nan)  # shared by all copies of this loss
        self._kept[[0, _LOG_UNIT]] = counts @ logs, math.log(unit)

    def constants(self, renews: bool = False) -> Array:
        found, highest = self._kept.copy(), highest_after(self.risk) if renews else -np.inf
        found[1:_LOG_UNIT] = *self.family.row_parameters, highest, self.nuisance.size > 1
        return found

    def _run(self, constants: Array) -> float:
        risk = super()._run(constants)
        self._kept[:] = constants
        return risk


@inner
def _risk(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """φ and p move to their best by Newton's steps, unless the risk is above the highest.

    A step that is about to be halved must leave them alone.
    """
    power, log_unit, is_free = constants[_POWER], constants[_LOG_UNIT], constants[_IS_FREE] > 0
    a = (2 - power) * log_unit - math.log(constants[_DISPERSION])
    kept = view(constants, _KEPT, (KEPT_SIZE,))
    along_a = along_p = risk = factor = 0.0
    sums, summed_at = (0.0, 0.0, 0.0), 0.0
    for count in range(200):
        if summed_at != power + along_p:
            sums, summed_at = _deviance_sums(y, w, f, log_unit, power + along_p, u), power + along_p
        rest, factor = series_sum(y, a + along_a, summed_at, is_free, kept), math.exp(a + along_a)
        own, by_p, pp = factor * sums[0], factor * sums[1], factor * sums[2]
        risk = constants[0] + own - rest[0]
        if not risk <= constants[_HIGHEST]:
            if not (along_a or along_p):
                break
            share = 0.5 if abs(along_a) + abs(along_p) > 1e-6 and count < 198 else 0.0
            along_a, along_p = share * along_a, share * along_p
            continue
        a, power, constants[_HIGHEST] = a + along_a, summed_at, highest_after(risk)
        if count:
            constants[_DISPERSION], constants[_POWER] = math.exp((2 - power) * log_unit - a), power
        here = risk, own - rest[1], by_p - rest[2], own - rest[3], by_p - rest[4], pp - rest[5]
        along_a, along_p = _newton_step(here, a, power, is_free)
        if abs(along_a) + abs(along_p) < (1e-6 if count > 4 else 1e-8) or count > 150:
            break
    for i in range(w.size):
        u[i] *= factor
    return risk


@inner
def _newton_step(here: Quadratic, a: float, power: float, is_free: bool) -> tuple[float, float]:
    """Within the bounds. Where the risk is not convex, it is a short step downhill."""
    _, by_a, by_p, aa, ap, pp = here
    room, along_p = -math.log(LEAST_DISPERSION) - a, 0.0
    aa = max(aa, abs(by_a), 1e-300)
    if is_free:
        coupling = ap / aa if room > 1e-9 or by_a > 0 else 0.0
        slope = by_p - coupling * by_a  # with a at its best
        along_p = -slope / max(pp - coupling * ap, 10 * abs(slope), 1e-300)
        along_p = min(max(along_p, POWERS[0] - power), POWERS[1] - power)
    return min(-(by_a + ap * along_p) / aa, room), along_p


@inner
def _deviance_sums(y: Array, w: Array, f: Array, log_unit: float, power: float, u: Array) -> Triple:
    """Half the deviance, with its slope and its curvature in p. u gets its negative gradient."""
    rate_2, rate_1 = 1 / (2 - power), 1 / (power - 1)
    total = by_p = pp = 0.0
    for i in range(w.size):
        log_y, log_mu = y[_LOG_Y, i], f[i] - log_unit
        first, second, third = deviance(y[_Y, i], log_y, log_mu, power)
        u[i] = (power - 1) * second - (2 - power) * first
        # The slopes of their logarithms in p.
        of_first, of_second, of_third = rate_2 - log_mu, -rate_1 - log_mu, rate_2 - rate_1 - log_y
        total += w[i] * (first + second + third)
        by_p += w[i] * (first * of_first + second * of_second + third * of_third)
        pp += w[i] * (
            first * (of_first**2 + rate_2**2) + second * (of_second**2 + rate_1**2)
            + third * (of_third**2 + rate_2**2 + rate_1**2)
        )  # fmt: skip
    interleave()
    return total, by_p, pp
