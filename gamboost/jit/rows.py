"""Loops over all rows, around a function that is written for one.

Such a function is `inlined`, takes numbers, returns a tuple of them, and uses only arithmetic and
`jit.math`. Given arrays, it therefore also works as NumPy code.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias, get_args

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import unpack_tuple

from gamboost.arrays import Array
from gamboost.jit.compile import inner, kernel
from gamboost.jit.intrinsics import Code, primitive
from gamboost.jit.math import Real

Row: TypeAlias = Callable[..., tuple[Real, ...]]
Pair: TypeAlias = tuple[Real, Real]
Triple: TypeAlias = tuple[Real, Real, Real]
# Of the response's columns, the weights, f, some constants, and an array for the negative gradient.
# It returns the risk. The first constant is the part of the risk that f does not change.
LossKernel: TypeAlias = Callable[[Array, Array, Array, Array, Array], float]


@cache
def loss_kernel(row: Row) -> LossKernel:
    """For `row(*columns, f, *parameters)`, which returns a loss and its negative gradient.

    The parameters follow the first of the constants.
    """
    names = list(inspect.signature(row).parameters)
    like, columns = (0.0,) * len(names), (0.0,) * names.index("f")

    def risk_and_gradient(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
        risk = constants[0]
        for i in range(w.size):
            loss, u[i] = row(*_arguments(y, f, constants, i, w.size, columns, like))
            risk += w[i] * loss
        interleave()
        return risk

    return inner(risk_and_gradient)


def each_row(row: Row, *arguments: Array | float) -> Array:
    """What `row(*arguments)` gives, from one compiled pass. The first must be an array."""
    loop, count = _elementwise(row)
    results = np.empty((count, np.size(arguments[0])))
    loop(arguments, tuple(results))
    return results


@cache
def _elementwise(row: Row) -> tuple[Callable[..., None], int]:
    """The kernel, and how many results it writes."""

    def loop(arguments: tuple[Real, ...], results: tuple[Array, ...]) -> None:
        for i in range(results[0].size):
            _put(results, i, row(*_entries(arguments, i)))
        interleave()

    return kernel(loop, disjoint=True), len(get_args(row.__annotations__["return"]))


def _hinted(code: Code) -> None:
    module = code.builder.module
    hint = module.add_metadata(["llvm.loop.interleave.count", ir.IntType(32)(2)])
    loop = ir.MDValue(module, [], str(len(module.metadata)))
    loop.operands = loop, hint  # LLVM knows a loop's node by its reference to itself
    for block in code.builder.function.blocks:
        if isinstance(block.terminator, ir.Branch):
            block.terminator.set_metadata("llvm.loop", loop)


@primitive(types.void, _hinted)
def interleave() -> None:
    """A hint that the loops above should work on two vectors at once.

    A row's series form one long chain, in which each operation waits for the last.
    """


def _places(code: Code) -> list[ir.Value]:
    """For a tuple and an index: where that entry of each array lies, or each number itself."""
    context, builder, signature, values = code
    items = Code(context, builder, types.void(*signature.args[0]), unpack_tuple(builder, values[0]))
    return [
        items.pointer(k, code.integer(1)) if isinstance(kind, types.Array) else items.real(k)
        for k, kind in enumerate(signature.args[0])
    ]


def _loaded(code: Code, places: list[ir.Value]) -> ir.Value:
    numbers = [code.builder.load(x) if x.type.is_pointer else x for x in places]
    return code.context.make_tuple(code.builder, code.signature.return_type, numbers)


def _numbers(items: Any, _: types.Type) -> Any:
    """The type of `_entries`. None refuses an array that is not a plain vector of floats."""
    arrays = (kind for kind in items if isinstance(kind, types.Array))
    is_plain = all((x.dtype, x.ndim, x.layout) == (types.float64, 1, "C") for x in arrays)
    return types.UniTuple(types.float64, len(items)) if is_plain else None


@primitive(_numbers, lambda code: _loaded(code, _places(code)))
def _entries(items: tuple[Real, ...], i: int) -> tuple[float, ...]:
    return tuple(x[i] if np.ndim(x) else x for x in items)


def _stored(code: Code) -> None:
    for place, value in zip(_places(code), unpack_tuple(code.builder, code.values[2]), strict=True):
        code.builder.store(value, place)


@primitive(types.void, _stored)
def _put(results: tuple[Array, ...], i: int, values: tuple[float, ...]) -> None:
    for result, value in zip(results, values, strict=True):
        result[i] = value


def _gathered(code: Code) -> ir.Value:
    builder, i, size = code.builder, code.integer(3), code.integer(4)
    before, count = len(code.signature.args[5]), len(code.signature.args[6])
    columns = [code.pointer(0, builder.add(i, builder.mul(size, i.type(k)))) for k in range(before)]
    parameters = [code.pointer(2, i.type(k)) for k in range(1, count - before)]
    return _loaded(code, [*columns, code.pointer(1, i), *parameters])


@primitive(lambda *kinds: kinds[-1], _gathered)
def _arguments(
    y: Array, f: Array, constants: Array, i: int, size: int,
    columns: tuple[float, ...], like: tuple[float, ...],
) -> tuple[float, ...]:  # fmt: skip
    """Those of row i of `size`. The two tuples only give the number of columns, and of all."""
    return *y[: len(columns), i], f[i], *constants[1 : len(like) - len(columns)]
