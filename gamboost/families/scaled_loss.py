"""The compiled loss of a family with one σ, whose kernel follows it by Newton's steps."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from gamboost.arrays import Array
from gamboost.families.loss import highest_after
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.jit.compile import dot, inlined, inner, view
from gamboost.jit.math import Real
from gamboost.jit.rows import NEEDS_PYTHON, LossKernel, Pair, Row, Triple, loss_kernel

FAR = 0.5  # a step that is not to be trusted
NEAR = 1e-5  # and one after which the error is about its square
_MOST_ROUNDS = 50
# Places in the constants. From _ROW on stand those of the row's kernel, and from _VALUES on the
# response's distinct values, and then their weights.
_SIGMA, _HIGHEST, _LOG_LOW, _LOG_HIGH, _LOW, _HIGH, _ROW, _VALUES = 1, 2, 3, 4, 5, 6, 7, 10


class SigmaRows(NamedTuple):
    """How a loss depends on σ, in `inlined` functions. Derivatives are with respect to log σ."""

    parameters: Callable[[float], Pair]  # of the family's `row`
    by_row: Row  # the slope and the curvature of that `row`, from the same arguments
    by_value: Row | None = None  # any part of the loss that needs only y, with its derivatives


class ScaledLoss(KernelLoss):
    def __init__(
        self, family: Rowwise, y: Array, w: Array, rows: SigmaRows, ends: Sequence[float]
    ) -> None:
        """`ends` are the bounds of log σ, and those of σ."""
        super().__init__(family, y, w, _kernel(family.row_for(y), rows))
        values = np.ravel(self.distinct) if rows.by_value else np.zeros(0)
        self._kept = np.concatenate([[self.constant_risk, 0, 0, *ends, 0, 0, 0], values])

    def constants(self, renews: bool = False) -> Array:
        found, highest = self._kept.copy(), highest_after(self.risk) if renews else -np.inf
        found[_SIGMA:_LOG_LOW] = self.nuisance[0], highest
        return found


@inlined
def _nothing(y: Real, first: float, second: float) -> Triple:
    return 0.0, 0.0, 0.0


@cache
def _kernel(row: Row, rows: SigmaRows) -> LossKernel:
    parameters, by_value = rows.parameters, rows.by_value or _nothing
    risk_of_rows, slope_of_rows = loss_kernel(row), loss_kernel(rows.by_row)

    @inner
    def move_to(sigma: float, constants: Array) -> Triple:
        """Returns the sums of `by_value` there."""
        first, second = parameters(sigma)
        constants[_ROW + 1], constants[_ROW + 2] = first, second
        count = (constants.size - _VALUES) // 2
        risk = slope = curvature = 0.0
        for i in range(count):
            a, b, c = by_value(constants[_VALUES + i], first, second)
            weight = constants[_VALUES + count + i]
            risk, slope, curvature = risk + weight * a, slope + weight * b, curvature + weight * c
        return constants[0] + risk, slope, curvature

    @inner
    def scaled(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
        """σ moves to its best, unless the risk is above the highest: that step will be halved."""
        own, sigma = view(constants, _ROW, (3,)), constants[_SIGMA]
        risk, slope, curvature = move_to(sigma, constants)
        risk += risk_of_rows(y, w, f, own, u)
        if not risk <= constants[_HIGHEST]:
            return risk
        x, low, high = math.log(sigma), constants[_LOG_LOW], constants[_LOG_HIGH]
        for _ in range(_MOST_ROUNDS):
            slope += slope_of_rows(y, w, f, own, u)
            curvature += dot(w, u)
            if not (slope and abs(slope) + abs(curvature) < np.inf):
                break
            is_near = abs(slope) < FAR * curvature
            last, step = x, slope / curvature if is_near else math.copysign(FAR, slope)
            x = min(max(x - step, low), high)
            sigma = min(max(math.exp(x), constants[_LOW]), constants[_HIGH])
            risk, slope, curvature = move_to(sigma, constants)
            if abs(step) < NEAR or abs(x - last) < 1e-14:
                risk += risk_of_rows(y, w, f, own, u)
                constants[_SIGMA], constants[_HIGHEST] = sigma, highest_after(risk)
                return risk
        return NEEDS_PYTHON

    return scaled
