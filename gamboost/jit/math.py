"""Functions that take arrays in Python, and single numbers in a kernel.

Python gets NumPy's or SciPy's. Kernels get a series that is good to 14 digits. It vectorises, where
the C library's function would cost more than all the rest of an iteration.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import scipy
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple
from numpy.polynomial import chebyshev

from gamboost.arrays import Array
from gamboost.jit.compile import inlined
from gamboost.jit.intrinsics import Code, Function, primitive

Real: TypeAlias = Any  # a number or an array
_PADE = tuple(math.comb(6, k) / math.perm(12, k) for k in range(6, -1, -1))
_PADE_EVEN, _PADE_ODD = _PADE[::2], _PADE[1::2]
_ATANH = tuple(2 / k for k in range(19, 0, -2))
# Stirling's series for log Γ, ψ and ψ', in 1/x², from the Bernoulli numbers B₁₄, B₁₂, …, B₂
_BERNOULLI = {14: 7 / 6, 12: -691 / 2730, 10: 5 / 66, 8: -1 / 30, 6: 1 / 42, 4: -1 / 30, 2: 1 / 6}
_LOG_GAMMA = tuple(b / (k * (k - 1)) for k, b in _BERNOULLI.items())
_DIGAMMA = tuple(b / k for k, b in _BERNOULLI.items())
_TRIGAMMA = tuple(_BERNOULLI.values())
_ATAN = tuple((-1) ** k / (2 * k + 1) for k in range(17, -1, -1))
_LOWEST = -709.0  # where exp is exactly 0, so that a search sees a slope vanish
LOG_2, ROOT_2, ROOT_2PI = math.log(2), math.sqrt(2), math.sqrt(2 * math.pi)


def _mills_ratios(places: Array) -> Array:
    each = 2.25 * (1 + places) / (1 - places / 2)  # from [−1, 1] to [0, 9]
    return np.array([math.erfc(x / ROOT_2) * math.exp(x * x / 2) * ROOT_2PI / 2 for x in each])


_PLACES = chebyshev.chebpts1(18)
_MILLS = tuple(
    chebyshev.cheb2poly(chebyshev.chebfit(_PLACES, _mills_ratios(_PLACES), 17))[::-1].tolist()
)
_FAR_MILLS = tuple((-1.0) ** k * math.prod(range(1, 2 * k, 2)) for k in range(19, -1, -1))


def _estrin(code: Code) -> ir.Value:
    """Pairs of terms are summed side by side. In Horner's scheme each would wait for the last."""
    builder, (coefficients, power) = code.builder, code.values
    terms = unpack_tuple(builder, coefficients)[::-1]
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        terms = [builder.fadd(a, builder.fmul(b, power)) for a, b in pairs] + terms[
            len(terms) & ~1 :
        ]
        power = builder.fmul(power, power)
    return terms[0]


@primitive(types.float64, _estrin)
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
    """For a whole number from −1022 to 1024. In a kernel, −1023 gives 0."""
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


def _first_unless(comparison: str) -> Callable[[Code], ir.Value]:
    """The second number if it compares so with the first, of which a NaN therefore stays."""

    def write(code: Code) -> ir.Value:
        first, second = code.real(0), code.real(1)
        is_second = code.builder.fcmp_ordered(comparison, second, first)
        return code.builder.select(is_second, second, first)

    return write


@primitive(types.float64, _first_unless("<"))
def minimum(x: Real, most: Real) -> Real:
    return np.minimum(x, most)


@primitive(types.float64, _first_unless(">"))
def maximum(x: Real, least: Real) -> Real:
    return np.maximum(x, least)


@primitive(types.float64, lambda x: x.builder.select(x.values[0], x.real(1), x.real(2)))
def where(condition: Real, then: Real, otherwise: Real) -> Real:
    return np.where(condition, then, otherwise)


def _in_python(plain: Callable[[Real], Real]) -> Callable[[Function], Callable[[Real], Real]]:
    """The decorated series serves kernels, and `plain` serves Python."""
    return lambda series: inlined(plain, series)


@inlined
def _pade(x: float) -> tuple[float, float, float]:
    """Returns scale, even and odd, where exp x = scale · (even + odd)/(even − odd).

    For x from `_LOWEST` to 710. Where several functions need this of one x, the compiler shares it.
    """
    k = np.floor(x * (1 / LOG_2) + 0.5)
    r = x - k * LOG_2
    return power_of_two(k), polynomial(_PADE_EVEN, r * r), r * polynomial(_PADE_ODD, r * r)


@_in_python(lambda x: np.exp(x))
def exp(x: float) -> float:
    scale, even, odd = _pade(minimum(maximum(x, _LOWEST), 710.0))
    return (even + odd) * scale / (even - odd)


@_in_python(lambda x: np.expm1(x))
def expm1(x: float) -> float:
    scale, even, odd = _pade(minimum(maximum(x, _LOWEST), 710.0))
    return where(scale == 1, 2 * odd, (even + odd) * scale - (even - odd)) / (even - odd)


@inlined
def _log_of_ratio(s: float) -> float:
    """log (1 + s)/(1 − s), for a ratio between 1/√2 and √2."""
    return s * polynomial(_ATANH, s * s)


@_in_python(lambda x: np.log(x))
def log(x: float) -> float:
    """For x from 1e-300 to 1e300."""
    k = exponent(ROOT_2 * x)
    near_one = x * power_of_two(-k)
    return k * LOG_2 + _log_of_ratio((near_one - 1) / (near_one + 1))


@_in_python(lambda x: np.log1p(x))
def log1p(x: float) -> float:
    k = exponent(ROOT_2 * (1 + x))
    excess = where(k == 0, x, (1 + x) * power_of_two(-k) - 1)
    return k * LOG_2 + _log_of_ratio(excess / (2 + excess))


@inlined
def _odds(x: float) -> tuple[float, float]:
    """Two numbers whose ratio is exp(−|x|)."""
    scale, even, odd = _pade(maximum(-abs(x), _LOWEST))
    return (even + odd) * scale, even - odd


@_in_python(lambda x: scipy.special.expit(x))
def expit(x: float) -> float:
    rare, common = _odds(x)
    return where(x > 0, common, rare) * (1 / (rare + common))


@_in_python(lambda x: np.maximum(x, 0) + np.log1p(np.exp(-abs(x))))
def softplus(x: float) -> float:
    """log(1 + exp x)."""
    rare, common = _odds(x)
    half = where(rare > (ROOT_2 - 1) * common, 1.0, 0.0)
    rest = _log_of_ratio((rare - half * common) / (rare + (2 + half) * common))
    return maximum(x, 0.0) + (half * LOG_2 + rest)


@_in_python(lambda x: np.arctan2(1, x) / np.pi)
def cauchy_tail(x: float) -> float:
    """The probability above x ≥ 0."""
    opposite, adjacent = minimum(x, 1.0), maximum(x, 1.0)
    turn = where(opposite > (ROOT_2 - 1) * adjacent, 1.0, 0.0)  # back by 45°
    t = (opposite - turn * adjacent) / (adjacent + turn * opposite)
    share = turn / 4 + t * polynomial(_ATAN, t * t) * (1 / math.pi)
    return where(x > 1, share, 0.5 - share)


@_in_python(lambda x: ROOT_2PI / 2 * scipy.special.erfcx(x / ROOT_2))
def near_mills_ratio(x: float) -> float:
    """The normal distribution's upper tail over its density, for x from 0 to 9."""
    return polynomial(_MILLS, (x - 2.25) / (2.25 + x / 2))


@_in_python(lambda x: near_mills_ratio(x))
def mills_ratio(x: float) -> float:
    """The same for any x ≥ 0."""
    inverse = 1 / maximum(x, 9.0)
    far = inverse * polynomial(_FAR_MILLS, inverse * inverse)
    return where(x > 9, far, near_mills_ratio(minimum(x, 9.0)))


@inlined
def _shifted(x: float) -> tuple[float, float, float, float]:
    """Returns an x + k of at least 10, where Stirling's series are good, for k = 0 or 10.

    Then the product p of x, …, x + k − 1, and the first two derivatives of log p, one negated.
    """
    small, product, slope, bend = minimum(x, 10.0), 1.0, 0.0, 0.0
    for k in range(10):
        bend = bend * (small + k) + 2 * slope
        slope = slope * (small + k) + product
        product *= small + k
    slope, bend = where(x < 10, slope / product, 0.0), where(x < 10, bend / product, 0.0)
    return where(x < 10, x + 10, x), where(x < 10, product, 1.0), slope, slope * slope - bend


@_in_python(lambda x: scipy.special.gammaln(x))
def log_gamma(x: float) -> float:
    z, product, _, _ = _shifted(x)
    series = polynomial(_LOG_GAMMA, 1 / (z * z)) / z
    return (z - 0.5) * log(z) - z + series - log(product * (1 / ROOT_2PI))


@_in_python(lambda x: scipy.special.digamma(x))
def digamma(x: float) -> float:
    z, _, inverses, _ = _shifted(x)
    return log(z) - (0.5 + polynomial(_DIGAMMA, 1 / (z * z)) / z) / z - inverses


@_in_python(lambda x: scipy.special.zeta(2, x))
def trigamma(x: float) -> float:
    z, _, _, squares = _shifted(x)
    return (1 + (0.5 + polynomial(_TRIGAMMA, 1 / (z * z)) / z) / z) / z + squares
