"""How kernels are compiled, and the two operations that several of them share."""

from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic
from numpy.typing import NDArray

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


@kernel
def dot(a: Array, b: Array) -> float:
    """Over the length of the first. Short vectors would not repay a call of BLAS."""
    total = 0.0
    for i in range(a.size):
        total += a[i] * b[i]
    return total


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
