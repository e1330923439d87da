"""numba's compiler, for which a first fit waits."""

import gc
import logging
import time

from numba.core.compiler import Compiler

_PATIENCE = 1.0  # seconds
_COMPILING = "gamboost is compiling its kernels, which takes a few seconds. They are then cached."


class Pipeline(Compiler):
    """Says once that kernels are being compiled, when that has taken a while."""

    seconds = 0.0

    def compile_extra(self, function: object) -> object:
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


def working_time() -> float:
    """A clock in seconds, which stands still while kernels are compiled."""
    return time.perf_counter() - Pipeline.seconds
