"""How kernels are compiled and called, and the operations that several of them share."""

import hashlib
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import config, njit, typeof, types
from numba.core.cgutils import unpack_tuple
from numba.extending import is_jitted, overload
from numba.np.arrayobj import populate_array

from gamboost.arrays import Array
from gamboost.jit.cache import KernelCache
from gamboost.jit.intrinsics import Code, Function, primitive
from gamboost.jit.pipeline import Disjoint, Pipeline

PLAIN_PYTHON: bool = vars(config)["DISABLE_JIT"]
_entries: dict[object, object] = {}  # of `direct` and `fixed`
_addresses: dict[object, int] = {}
_owners: dict[int, Callable[..., float]] = {}  # of the code at each


_OPTIONS: dict[str, Any] = {
    "nogil": True, "fastmath": {"reassoc", "contract"}, "error_model": "numpy", "_nrt": False,
    "no_cfunc_wrapper": True,
}  # fmt: skip
_INNER: Any = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": Disjoint}


def allowed_threads() -> int:
    """The cores of this process, or else NUMBA_NUM_THREADS."""
    return vars(config)["NUMBA_NUM_THREADS"]


def kernel(function: Function, disjoint: bool = False) -> Function:
    """Compile on first use. Sums may be reordered, so that they vectorise.

    A kernel cannot allocate arrays. In return it counts no references, and compiles sooner.
    `disjoint` promises that no array which it writes overlaps another argument.
    """
    pipeline = Disjoint if disjoint else Pipeline
    return cast(Function, _compiler(function, _OPTIONS | {"pipeline_class": pipeline}))


def inner(function: Function) -> Function:
    """A kernel that only others call, by name or by `address`. It compiles sooner.

    It must not write to memory that it also reaches through another argument.
    """
    overload(_named_by_closure(function), _INNER, strict=False)(lambda *_: function)
    return function


def inlined(function: Function, in_kernels: Callable[..., object] | None = None) -> Function:
    """Kernels write this function, or else `in_kernels`, into their loops, which then vectorise."""
    body = _named_by_closure(in_kernels or function)
    overload(function, _INNER | {"forceinline": True}, strict=False)(lambda *_: body)
    return function


def _named_by_closure(function: Function) -> Function:
    """Machine code and the cache go by a function's name, which all its closures share."""
    if function.__closure__ and not function.__qualname__.endswith("_closure"):
        values = [cell.cell_contents for cell in function.__closure__]
        names = [
            (x.__module__, x.__qualname__, x.__code__.co_firstlineno) if callable(x) else x
            for x in values
        ]
        function.__qualname__ += f"_{hashlib.sha256(repr(names).encode()).hexdigest()[:12]}_closure"
    return function


def _compiler(function: Callable[..., object], options: Mapping[str, Any]) -> Any:
    compiled: Any = njit(**options)(_named_by_closure(function))
    if not PLAIN_PYTHON:
        with suppress(RuntimeError):  # neither the package nor the user's cache folder is writable
            compiled._cache = KernelCache(function, options is _INNER)
    return compiled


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


def fixed(function: Function, *example: object, kind: int = 0) -> Function:
    """As `direct` for a kernel whose callers always give it the same types, for each `kind`."""
    if (key := (function, kind)) not in _entries:
        _entries[key] = direct(function, *example)
    return cast(Function, _entries[key])


def _form(value: object) -> object:
    """What decides numba's type, and is much quicker to find."""
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.num
    return (type(value), *map(_form, value)) if isinstance(value, tuple) else type(value)


def address(function: Callable[..., float], *example: object) -> int:
    """Where `call` finds an `inner` kernel that returns a float, and always gets these types.

    A kernel that calls another in this way is compiled once, whichever that other is.
    """
    if function not in _addresses:
        owner: Any = function
        where = id(function)
        if not PLAIN_PYTHON:
            owner, kinds = _compiler(function, _INNER), tuple(map(typeof, example))
            owner.compile(kinds)
            result = owner.overloads[kinds]
            where = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        _owners[where], _addresses[function] = owner, where
    return _addresses[function]


def _called(code: Code) -> ir.Value:
    kinds, convention = code.signature.args[1].types, code.context.call_conv
    form = convention.get_function_type(types.float64, kinds).as_pointer()
    function, values = code.builder.inttoptr(code.integer(0), form), code.values[1]
    arguments = unpack_tuple(code.builder, values)
    return convention.call_function(code.builder, function, types.float64, kinds, arguments)[1]


@primitive(types.float64, _called)
def call(where: int, arguments: tuple[object, ...]) -> float:
    """See `address`. Nothing checks the types, and the kernel must not raise."""
    return _owners[where](*arguments)


def _viewed(code: Code) -> ir.Value:
    context, builder, signature, values = code
    array, shape = context.make_array(signature.return_type), unpack_tuple(builder, values[2])
    size = context.get_constant(types.intp, signature.return_type.dtype.bitwidth // 8)
    strides = [builder.mul(size, shape[1]), size] if len(shape) == 2 else [size]
    part = array(context, builder)
    populate_array(part, code.pointer(0, code.integer(1)), shape, strides, size, None)
    return part._getvalue()


@primitive(lambda array, _, shape: array.copy(ndim=len(shape)), _viewed)
def view(array: Array, start: int, shape: tuple[int] | tuple[int, int]) -> Array:
    """A vector or matrix in a contiguous array. Slices take much longer to compile, and to run."""
    return array.ravel()[start : start + math.prod(shape)].reshape(shape)


def called(function: Callable[..., float], *arrays: Array) -> float:
    """An `inner` kernel of arrays of floats, from Python. Its outputs must be contiguous."""
    arrays = tuple([np.ascontiguousarray(array, float) for array in arrays])
    return _call(address(function, *arrays), arrays)


@kernel
def _call(where: int, arguments: tuple[object, ...]) -> float:
    return call(where, arguments)


@inner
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
