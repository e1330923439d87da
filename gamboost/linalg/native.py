"""How kernels are compiled, and the operations that several of them share."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import config, njit, typeof, types
from numba.core.types import Type
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray
from scipy import sparse

from gamboost.linalg.cache import KernelCache

_PLAIN_PYTHON: bool = vars(config)["DISABLE_JIT"]
_entries: dict[object, object] = {}  # of `direct`

Array: TypeAlias = NDArray[Any]
DenseOrSparse: TypeAlias = Array | sparse.csr_array
Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile on first use. Sums may be reordered, so that they vectorise.

    A kernel cannot allocate arrays. In return it counts no references, and compiles sooner.
    """
    options: Any = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    options["_nrt"] = False
    compiled: Any = njit(**options)(function)
    if not _PLAIN_PYTHON:
        with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
            compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def direct(function: Function, *example: object) -> Function:
    """A kernel for arguments of exactly the example's types, which its calls then do not check.

    Finding the types of a named tuple's arrays would cost more than many a kernel's work.
    """
    if not is_jitted(function):
        return function
    compiled: Any = function
    if (key := (function, _form(example))) not in _entries:
        _entries[key] = compiled.compile(tuple(map(typeof, example)))
    return cast(Function, _entries[key])


def _form(value: object) -> object:
    """What decides numba's type, and is much quicker to find."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_form, value)) if isinstance(value, tuple) else type(value)


@kernel
def dot(a: Array, b: Array) -> float:
    """Over the length of the first. Short vectors would not repay a call of BLAS."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


@kernel
def add_multiple(a: Array, factor: float, b: Array, out: Array) -> None:
    """a + factor · b, in one pass where NumPy needs two."""
    for i in range(out.size):
        out[i] = a[i] + factor * b[i]


def _add_four(_: object, array: Type, start: Type, factor: Type, four: Type) -> object:
    """In a kernel, array[start : start + 4] += factor * four, for contiguous float64.

    numba vectorises only loops, and would make four separate loads and stores of this.
    """

    def generate(context: Any, builder: ir.IRBuilder, _: object, args: list[ir.Value]) -> None:
        vector = ir.VectorType(ir.DoubleType(), 4)
        data = context.make_array(array)(context, builder, args[0]).data
        place = builder.bitcast(builder.gep(data, [args[1]]), vector.as_pointer())
        factors = values = ir.Constant(vector, ir.Undefined)
        for k in range(4):
            lane = ir.IntType(32)(k)
            factors = builder.insert_element(factors, args[2], lane)
            values = builder.insert_element(values, builder.extract_value(args[3], k), lane)
        total = builder.fadd(builder.load(place, align=8), builder.fmul(factors, values))
        builder.store(total, place, align=8)

    return types.void(array, types.intp, types.float64, four), generate


def _add_four_plainly(array: Array, start: int, factor: float, four: tuple[float, ...]) -> None:
    array[start : start + 4] += [factor * value for value in four]


add_four: Callable[..., None] = _add_four_plainly if _PLAIN_PYTHON else intrinsic(_add_four)
