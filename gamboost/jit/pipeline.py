"""numba's compiler, without the work that kernels do not need. A first fit waits for it."""

import gc
import logging
import time
from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_PATIENCE = 1.0  # seconds
_COMPILING = "gamboost is compiling its kernels, which takes a few seconds. They are then cached."


class _Library(JITCodeLibrary):
    """Its code is optimised as a whole. numba would first do so for each function."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout


class _Linked(_Library):
    """Its code is only ever linked into other kernels, which optimise it and make it executable."""

    @property
    def codegen(self) -> Any:
        return self

    def set_env(self, name: str, environment: object) -> None:
        """Only Python's objects would need one."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class Pipeline(Compiler):
    """Says once that kernels are being compiled, when that has taken a while."""

    library: type[_Library] = _Library
    seconds = 0.0

    def compile_extra(self, function: Any) -> object:
        self.state.library = self.library(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        before, start, collects = Pipeline.seconds, time.perf_counter(), gc.isenabled()
        gc.disable()  # it would take a fifth of the time, to search the compiler's many objects
        try:
            result = super().compile_extra(function)
        finally:
            if collects:
                gc.enable()
        said = Pipeline.seconds > _PATIENCE  # by a kernel that this one calls
        Pipeline.seconds = before + time.perf_counter() - start
        if Pipeline.seconds > _PATIENCE and not said:
            logging.getLogger("gamboost").warning(_COMPILING)
        return result


class Disjoint(Pipeline):
    """Otherwise a loop tests where its arrays lie, and sums in another order if they are near."""

    def define_pipelines(self) -> object:
        self.state.flags.noalias = True
        return super().define_pipelines()


class Part(Disjoint):
    """For a function that kernels call by its name."""

    library = _Linked
