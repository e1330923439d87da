"""NumPy's exp and log by the series of `series`. Its own vectorise only under AVX-512."""

from collections.abc import Callable

import numpy as np

from gamboost.arrays import Array
from gamboost.jit import math as series
from gamboost.jit.compile import kernel

# Of x and the result. It returns how many of x are beyond its series.
_Kernel = Callable[[Array, Array], int]


def exp(x: Array) -> Array:
    return _each(_exp, np.exp, x)


def log(x: Array) -> Array:
    return _each(_log, np.log, x)


def log1p(x: Array) -> Array:
    return _each(_log1p, np.log1p, x)


def expm1(x: Array) -> Array:
    return _each(_expm1, np.expm1, x)


def _each(compiled: _Kernel, plain: np.ufunc, x: Array) -> Array:
    out = np.empty(x.shape)
    return plain(x) if compiled(x.ravel(), out.ravel()) else out


@kernel
def _exp(x: Array, out: Array) -> int:
    beyond = 0
    for i in range(x.size):
        is_within = abs(x[i]) < 708
        out[i], beyond = series.exp(x[i] if is_within else 0.0), beyond + (not is_within)
    return beyond


@kernel
def _expm1(x: Array, out: Array) -> int:
    beyond = 0
    for i in range(x.size):
        is_within = abs(x[i]) < 708
        out[i], beyond = series.expm1(x[i] if is_within else 0.0), beyond + (not is_within)
    return beyond


@kernel
def _log(x: Array, out: Array) -> int:
    beyond = 0
    for i in range(x.size):
        is_within = (x[i] > 1e-300) & (x[i] < 1e300)
        out[i], beyond = series.log(x[i] if is_within else 1.0), beyond + (not is_within)
    return beyond


@kernel
def _log1p(x: Array, out: Array) -> int:
    beyond = 0
    for i in range(x.size):
        is_within = (x[i] > -1) & (x[i] < 1e300)
        out[i], beyond = series.log1p(x[i] if is_within else 0.0), beyond + (not is_within)
    return beyond
