"""Four numbers that kernels add and multiply at once.

numba vectorises only simple loops, and would use the processor's gather instructions, whose speed
differs tenfold between models. These operations are LLVM's own, and compile for any processor.
Arrays must be contiguous, and nothing checks their bounds.
"""

import operator
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

from gamboost.arrays import Array
from gamboost.jit.intrinsics import Code, primitive

_FEW = 4096  # numbers
Four = Array  # in plain Python
_VECTOR, _LANE = ir.VectorType(ir.DoubleType(), 4), ir.IntType(32)


class _FourType(types.Type):
    pass


_FOUR = _FourType("Four")
register_model(_FourType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def aligned(size: int, make: Callable[[int], Array] = np.empty) -> Array:
    """It starts on a cache line, so that no four lies across two, if it is worth the trouble."""
    if size < _FEW:
        return make(size)
    room = make(size + 7)
    return room[-room.ctypes.data % 64 // 8 :][:size]


def _joined(code: Code, values: list[ir.Value]) -> ir.Value:
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane, value in enumerate(values):
        vector = code.builder.insert_element(vector, value, _LANE(lane))
    return vector


def _place(code: Code) -> ir.Value:
    """In the first argument, at the index in the second."""
    return code.builder.bitcast(code.pointer(0, code.integer(1)), _VECTOR.as_pointer())


def _spread(code: Code) -> list[ir.Value]:
    """The places in the first argument that four of the second's rows name."""
    builder, start = code.builder, code.integer(2)
    rows = (builder.load(code.pointer(1, builder.add(start, start.type(k)))) for k in range(4))
    return [code.pointer(0, builder.zext(row, start.type)) for row in rows]


def _scattered(code: Code) -> None:
    for lane, place in enumerate(_spread(code)):
        code.builder.store(code.builder.extract_element(code.values[3], _LANE(lane)), place)


def _total(code: Code) -> ir.Value:
    a, b, c, d = (code.builder.extract_element(code.values[0], _LANE(k)) for k in range(4))
    return code.builder.fadd(code.builder.fadd(a, c), code.builder.fadd(b, d))


def _transposed(code: Code) -> ir.Value:
    def mixed(a: ir.Value, b: ir.Value, *lanes: int) -> ir.Value:
        return code.builder.shuffle_vector(a, b, ir.Constant(ir.VectorType(_LANE, 4), lanes))

    a, b, c, d = code.values
    pairs = [
        (mixed(a, b, k, k + 4, k + 2, k + 6), mixed(c, d, k, k + 4, k + 2, k + 6)) for k in (0, 1)
    ]
    rows = [mixed(*pair, k, k + 1, k + 4, k + 5) for k in (0, 2) for pair in pairs]
    return code.context.make_tuple(code.builder, code.signature.return_type, rows)


@primitive(_FOUR, lambda code: _joined(code, code.values))
def four(a: float, b: float, c: float, d: float) -> Four:
    return np.array([a, b, c, d])


@primitive(_FOUR, lambda code: _joined(code, 4 * code.values))
def alike(x: float) -> Four:
    return np.full(4, x)


@primitive(_FOUR, lambda code: code.builder.load(_place(code), align=8))
def load(array: Array, start: int) -> Four:
    return array.ravel()[start : start + 4].copy()


@primitive(types.void, lambda code: code.builder.store(code.values[2], _place(code), align=8))
def store(array: Array, start: int, values: Four) -> None:
    array.ravel()[start : start + 4] = values


@primitive(_FOUR, lambda code: _joined(code, list(map(code.builder.load, _spread(code)))))
def gather(array: Array, rows: Array, start: int) -> Four:
    return array[rows[start : start + 4]]


@primitive(types.void, _scattered)
def scatter(array: Array, rows: Array, start: int, values: Four) -> None:
    array[rows[start : start + 4]] = values


@primitive(types.float64, _total)
def total(values: Four) -> float:
    return float(values.sum())


@primitive(types.UniTuple(_FOUR, 4), _transposed)
def transposed(a: Four, b: Four, c: Four, d: Four) -> tuple[Four, ...]:
    return tuple(np.array([a, b, c, d]).T)


def _prefetched(code: Code) -> None:
    byte, place = ir.IntType(8).as_pointer(), code.pointer(0, code.integer(1))
    form = ir.FunctionType(ir.VoidType(), [byte, _LANE, _LANE, _LANE])
    hint = get_or_insert_function(code.builder.module, form, "llvm.prefetch.p0")
    code.builder.call(hint, [code.builder.bitcast(place, byte), _LANE(0), _LANE(3), _LANE(1)])


@primitive(types.void, _prefetched)
def prefetch(array: Array, start: int) -> None:
    """A hint that this place will soon be read."""


def _define(operation: Callable[[Four, Four], Four], instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: _FOUR if a == b == _FOUR else None)
    lower_builtin(operation, _FourType, _FourType)(
        lambda _context, builder, _signature, values: getattr(builder, instruction)(*values)
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
