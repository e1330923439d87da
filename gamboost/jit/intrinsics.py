"""Operations for kernels that are written in LLVM's instructions."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from llvmlite import ir
from numba import types
from numba.core.types import Type
from numba.extending import lower_builtin, type_callable

Function = TypeVar("Function", bound=Callable[..., object])


class Code(NamedTuple):
    """The place in a kernel where a primitive is written out, and its arguments there."""

    context: Any
    builder: ir.IRBuilder
    signature: Any
    values: list[ir.Value]

    def integer(self, k: int) -> ir.Value:
        return self.context.cast(self.builder, self.values[k], self.signature.args[k], types.intp)

    def real(self, k: int) -> ir.Value:
        kind = self.signature.args[k]
        return self.context.cast(self.builder, self.values[k], kind, types.float64)

    def pointer(self, k: int, index: ir.Value) -> ir.Value:
        array = self.context.make_array(self.signature.args[k])
        return self.builder.gep(array(self.context, self.builder, self.values[k]).data, [index])


def primitive(
    result: Type | Callable[..., Type], write: Callable[[Code], object]
) -> Callable[[Function], Function]:
    """Kernels get the instructions of `write`. Python gets the function, which says the same."""

    def define(function: Function) -> Function:
        def generate(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> object:
            value = write(Code(context, builder, signature, list(values)))
            return None if signature.return_type == types.void else value

        def typed(*kinds: Type) -> Type | None:
            if any(getattr(kind, "layout", "C") != "C" for kind in kinds):
                return None  # which makes numba refuse the call
            return result if isinstance(result, Type) else result(*kinds)

        vars(typed)["__signature__"] = inspect.signature(function)
        type_callable(function)(lambda _: typed)
        lower_builtin(function, types.VarArg(types.Any))(generate)
        return function

    return define
