"""exp and log1p for kernels, to 15 digits. The C library's take one number at a time, and would
cost more than all the rest of an iteration. These series vectorise."""

import math

import numpy as np
from llvmlite import ir
from numba import types

from gamboost.linalg.native import Code, inner, primitive

_PADE = tuple(math.comb(6, k) / math.perm(12, k) for k in range(6, -1, -1))
_PADE_EVEN, _PADE_ODD = _PADE[::2], _PADE[1::2]
_ATANH = tuple(2 / k for k in range(19, 0, -2))
LOG_2, ROOT_2 = math.log(2), math.sqrt(2)


def _horner(code: Code) -> ir.Value:
    builder, (coefficients, x) = code.builder, code.values
    value = builder.extract_value(coefficients, 0)
    for k in range(1, len(code.signature.args[0])):
        value = builder.fadd(builder.fmul(value, x), builder.extract_value(coefficients, k))
    return value


@primitive(types.float64, _horner)
def polynomial(coefficients: tuple[float, ...], x: float) -> float:
    return float(np.polyval(coefficients, x))


def _from_exponent(code: Code) -> ir.Value:
    builder, bits = code.builder, ir.IntType(64)
    exponent = builder.sext(builder.fptosi(code.values[0], ir.IntType(32)), bits)
    return builder.bitcast(
        builder.shl(builder.add(exponent, bits(1023)), bits(52)), ir.DoubleType()
    )


@primitive(types.float64, _from_exponent)
def power_of_two(k: float) -> float:
    """For a whole number from −1022 to 1024."""
    return float(np.exp2(k))


@inner
def exp_as_ratio(x: float) -> tuple[float, float]:
    """By Padé's approximant, for x from −708 to 710. The caller may have to divide anyway."""
    k = np.floor(x * (1 / LOG_2) + 0.5)
    r = x - k * LOG_2
    even, odd = polynomial(_PADE_EVEN, r * r), r * polynomial(_PADE_ODD, r * r)
    return (even + odd) * power_of_two(k), even - odd


@inner
def log_of_ratio(s: float) -> float:
    """log (1 + s)/(1 − s), for a ratio between 1/√2 and √2."""
    return s * polynomial(_ATANH, s * s)
