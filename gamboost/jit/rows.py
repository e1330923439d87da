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
# In place of a risk, from a kernel that was asked for a step which it cannot finish
NEEDS_PYTHON = -np.inf


@cache
def loss_kernel(row: Row) -> LossKernel:
    """For `row(*columns, f, *parameters)`, which returns a loss and its negative gradient.

    The parameters follow the first of the constants. With several predictors it is
    `row(*columns, *predictors)`, and their values follow each other in f and in u.
    """
    names, count = list(inspect.signature(row).parameters), _results(row) - 1
    like, predictors = (0.0,) * len(names), (0.0,) * count
    columns = (0.0,) * (names.index("f") if count == 1 else len(names) - count)

    def risk_and_gradient(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
        risk = constants[0]
        for i in range(w.size):
            found = row(*_arguments(y, f, constants, i, w.size, columns, predictors, like))
            risk += w[i] * _put_gradients(u, i, w.size, found)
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

    return kernel(loop, disjoint=True), _results(row)


def _results(row: Row) -> int:
    return len(get_args(row.__annotations__["return"]))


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


def _strided(code: Code, array: int, i: int, size: int, count: int) -> list[ir.Value]:
    """The places i, i + size, … of an array. All three are given as positions of arguments."""
    builder, first, stride = code.builder, code.integer(i), code.integer(size)
    steps = (builder.mul(stride, stride.type(k)) for k in range(count))
    return [code.pointer(array, builder.add(first, step)) for step in steps]


def _gathered(code: Code) -> ir.Value:
    columns, predictors, count = map(len, code.signature.args[5:])
    rest = range(1, 1 + count - columns - predictors)
    parameters = [code.pointer(2, ir.IntType(64)(k)) for k in rest]
    own = _strided(code, 0, 3, 4, columns) + _strided(code, 1, 3, 4, predictors)
    return _loaded(code, own + parameters)


@primitive(lambda *kinds: kinds[-1], _gathered)
def _arguments(
    y: Array, f: Array, constants: Array, i: int, size: int,
    columns: tuple[float, ...], predictors: tuple[float, ...], like: tuple[float, ...],
) -> tuple[float, ...]:  # fmt: skip
    """Those of row i of `size`. The tuples only give the number of each kind, and of all."""
    return (*y[: len(columns), i], *f[i::size][: len(predictors)], *constants[1:])[: len(like)]


def _gradients_stored(code: Code) -> ir.Value:
    loss, *gradients = unpack_tuple(code.builder, code.values[3])
    for place, value in zip(_strided(code, 0, 1, 2, len(gradients)), gradients, strict=True):
        code.builder.store(value, place)
    return loss


@primitive(types.float64, _gradients_stored)
def _put_gradients(u: Array, i: int, size: int, found: tuple[float, ...]) -> float:
    """Returns the first of what a row has found, which is its loss."""
    u[i::size] = found[1:]
    return found[0]
