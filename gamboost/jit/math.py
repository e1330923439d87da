"""exp, log, arctan and the normal law for kernels, to 14 digits. The C library's take one number at
a time, and would cost more than all the rest of an iteration. These series vectorise."""

import math

import numpy as np
from llvmlite import ir
from numba import types
from numpy.polynomial import chebyshev

from gamboost.arrays import Array
from gamboost.jit.compile import inner
from gamboost.jit.intrinsics import Code, primitive

_PADE = tuple(math.comb(6, k) / math.perm(12, k) for k in range(6, -1, -1))
_PADE_EVEN, _PADE_ODD = _PADE[::2], _PADE[1::2]
_ATANH = tuple(2 / k for k in range(19, 0, -2))
_ATAN = tuple((-1) ** k / (2 * k + 1) for k in range(17, -1, -1))
LOG_2, ROOT_2, ROOT_2PI = math.log(2), math.sqrt(2), math.sqrt(2 * math.pi)


def _mills_ratios(places: Array) -> Array:
    each = 2.25 * (1 + places) / (1 - places / 2)  # from [−1, 1] to [0, 9]
    return np.array([math.erfc(x / ROOT_2) * math.exp(x * x / 2) * ROOT_2PI / 2 for x in each])


_PLACES = chebyshev.chebpts1(18)
_MILLS = tuple(
    chebyshev.cheb2poly(chebyshev.chebfit(_PLACES, _mills_ratios(_PLACES), 17))[::-1].tolist()
)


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


def _exponent(code: Code) -> ir.Value:
    builder, bits = code.builder, ir.IntType(64)
    field = builder.trunc(
        builder.lshr(builder.bitcast(code.values[0], bits), bits(52)), ir.IntType(32)
    )
    return builder.sitofp(builder.sub(field, field.type(1023)), ir.DoubleType())


@primitive(types.float64, _exponent)
def exponent(x: float) -> float:
    """The whole part of log₂ x."""
    return math.frexp(x)[1] - 1.0


@inner
def _pade(x: float) -> tuple[float, float, float]:
    """exp x = scale · (even + odd)/(even − odd), for x from −708 to 710."""
    k = np.floor(x * (1 / LOG_2) + 0.5)
    r = x - k * LOG_2
    return power_of_two(k), polynomial(_PADE_EVEN, r * r), r * polynomial(_PADE_ODD, r * r)


@inner
def exp_as_ratio(x: float) -> tuple[float, float]:
    """The caller may have to divide anyway."""
    scale, even, odd = _pade(x)
    return (even + odd) * scale, even - odd


@inner
def exp(x: float) -> float:
    above, below = exp_as_ratio(x)
    return above / below


@inner
def expm1(x: float) -> float:
    scale, even, odd = _pade(x)
    return (2 * odd if scale == 1 else (even + odd) * scale - (even - odd)) / (even - odd)


@inner
def log_of_ratio(s: float) -> float:
    """log (1 + s)/(1 − s), for a ratio between 1/√2 and √2."""
    return s * polynomial(_ATANH, s * s)


@inner
def log(x: float) -> float:
    """For x from 1e-300 to 1e300."""
    k = exponent(ROOT_2 * x)
    near_one = x * power_of_two(-k)
    return k * LOG_2 + log_of_ratio((near_one - 1) / (near_one + 1))


@inner
def log1p(x: float) -> float:
    k = exponent(ROOT_2 * (1 + x))
    excess = (1 + x) * power_of_two(-k) - 1 if k else x
    return k * LOG_2 + log_of_ratio(excess / (2 + excess))


@inner
def angle(opposite: float, adjacent: float) -> float:
    """The arc tangent of a ratio from 0 to 1."""
    turn = 1.0 if opposite > (ROOT_2 - 1) * adjacent else 0.0  # back by 45°
    t = (opposite - turn * adjacent) / (adjacent + turn * opposite)
    return turn * math.pi / 4 + t * polynomial(_ATAN, t * t)


@inner
def mills_ratio(x: float) -> float:
    """The normal law's upper tail over its density, for x from 0 to 9."""
    return polynomial(_MILLS, (x - 2.25) / (2.25 + x / 2))
