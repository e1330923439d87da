"""The logistic loss and its gradient in one compiled pass.

The C library's exp and log1p take one number at a time, and would cost more than all the rest
of an iteration. These two series vectorise, and agree with them to 14 digits.
"""

import math

import numpy as np

from gamboost.linalg.native import Array, kernel

_EXP = np.array([1 / math.factorial(k) for k in range(15, -1, -1)])
_ATANH = np.array([1 / k for k in range(31, 0, -2)])


@kernel
def half_logit(y: Array, f: Array, w: Array, gradient: Array) -> float:
    """The risk Σ w log(1 + exp(−2yf)), with f clipped to ±36 as in mboost.

    Also as in mboost, the negative gradient that is written is that of the loss to base 2.
    """
    risk = 0.0
    for i in range(f.size):
        margin = min(max(-2 * y[i] * f[i], -72.0), 72.0)
        x, odds = -abs(margin) / 128, 0.0
        for k in range(_EXP.size):
            odds = odds * x + _EXP[k]
        for _ in range(7):  # exp(128x), by squaring
            odds *= odds
        shared = 1 / ((1 + odds) * (2 + odds))
        s, series = odds * (1 + odds) * shared, 0.0  # log(1 + odds) is 2 atanh(s)
        for k in range(_ATANH.size):
            series = series * (s * s) + _ATANH[k]
        risk += w[i] * (max(margin, 0.0) + 2 * s * series)
        gradient[i] = (1.0 if margin > 0 else odds) * (2 + odds) * shared * y[i] * (2 / math.log(2))
    return risk
