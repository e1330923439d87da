"""Operations for kernels that are written in LLVM's instructions."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar, cast

from llvmlite import ir
from numba import config, types
from numba.core.types import Type
from numba.extending import intrinsic

PLAIN_PYTHON: bool = vars(config)["DISABLE_JIT"]
Function = TypeVar("Function", bound=Callable[..., object])


class Code(NamedTuple):
    """The place in a kernel where a primitive is written out, and its arguments there."""

    context: Any
    builder: ir.IRBuilder
    signature: Any
    values: list[ir.Value]

    def integer(self, k: int) -> ir.Value:
        return self.context.cast(self.builder, self.values[k], self.signature.args[k], types.intp)

    def pointer(self, k: int, index: ir.Value) -> ir.Value:
        array = self.context.make_array(self.signature.args[k])
        return self.builder.gep(array(self.context, self.builder, self.values[k]).data, [index])


def primitive(
    result: Type | Callable[..., Type], write: Callable[[Code], object]
) -> Callable[[Function], Function]:
    """Kernels get the instructions of `write`. The function says the same in plain Python."""

    def define(function: Function) -> Function:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> object:
            value = write(Code(context, builder, signature, list(values)))
            return None if signature.return_type == types.void else value

        def typed(_: object, *kinds: Type) -> object:
            if any(getattr(kind, "layout", "C") != "C" for kind in kinds):
                return None  # which makes numba refuse the call
            return (result if isinstance(result, Type) else result(*kinds))(*kinds), generate

        own = inspect.signature(function)
        first = inspect.Parameter("context", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        vars(typed)["__signature__"] = own.replace(parameters=[first, *own.parameters.values()])
        return function if PLAIN_PYTHON else cast(Function, intrinsic(typed))

    return define
