"""The logistic loss and its gradient as a kernel.

The C library's exp and log1p take one number at a time, and would cost more than all the rest
of an iteration. These two series vectorise, and agree with them to 14 digits.
"""

import math

import numpy as np

from gamboost.linalg.native import Array, kernel

_EXP = np.array([1 / math.factorial(k) for k in range(15, -1, -1)])
_ATANH = np.array([1 / k for k in range(31, 0, -2)])


@kernel
def series(coefficients: Array, x: float) -> float:
    """Of 16 terms, the highest first. Odd and even powers run side by side, for speed."""
    odd = even = 0.0
    for k in range(0, 16, 2):
        odd, even = odd * (x * x) + coefficients[k], even * (x * x) + coefficients[k + 1]
    return odd * x + even


@kernel
def half_logit(y: Array, f: Array, w: Array, gradient: Array) -> float:
    """The risk Σ w log(1 + exp(−2yf)), with f clipped to ±36 as in mboost.

    Also as in mboost, the negative gradient that is written is that of the loss to base 2.
    """
    for i in range(f.size):
        odds = series(_EXP, -min(abs(f[i]), 36.0) / 64)
        for _ in range(7):  # exp(−2|f|), by squaring
            odds *= odds
        gradient[i] = odds
    risk = 0.0
    for i in range(f.size):
        margin, odds = min(-2 * y[i] * f[i], 72.0), gradient[i]
        shared = 1 / ((1 + odds) * (2 + odds))
        s = odds * (1 + odds) * shared  # log(1 + odds) is 2 atanh(s)
        risk += w[i] * (max(margin, 0.0) + 2 * s * series(_ATANH, s * s))
        gradient[i] = (1.0 if margin > 0 else odds) * (2 + odds) * shared * y[i] * (2 / math.log(2))
    return risk
