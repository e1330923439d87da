"""How compiled code runs: cached kernels that release the GIL, beside a single BLAS thread."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

Array: TypeAlias = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use. Sums may be reordered, so that they vectorise.

    A kernel cannot allocate arrays. In return it counts no references, and compiles sooner.
    """
    options: Any = {"nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy"}
    options["_nrt"] = False
    try:
        return cast(Function, njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the user's cache folder is writable
        return cast(Function, njit(**options)(function))


def _add_four(_: Any, array: Any, start: Any, factor: Any, four: Any) -> Any:
    """In a kernel, array[start : start + 4] += factor * four, for contiguous float64.

    numba vectorises only loops, and would make four separate loads and stores of this.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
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


add_four: Callable[..., None] = intrinsic(_add_four)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


class _BlasLimit:
    """The limit is process-wide, so the first thread in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.limit: Any = None


_blas = _BlasLimit()
if hasattr(os, "register_at_fork"):  # a fork may copy the lock while another thread holds it
    os.register_at_fork(after_in_child=lambda: setattr(_blas, "lock", threading.Lock()))


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, and no warnings from numpy.

    Our matrices are too small to gain from threads, and rounding depends on their number.
    A trial step may overflow, which the loop sees in its risk.
    """
    with _blas.lock:
        if not _blas.holders:
            _blas.limit = _libraries().limit(limits=1, user_api="blas")
        _blas.holders += 1
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _blas.lock:
            _blas.holders -= 1
            if not _blas.holders:
                _blas.limit.restore_original_limits()
