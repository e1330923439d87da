"""Threads within a fit: one for BLAS, however many fits run at once, and a few of our own."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace

import numpy as np
from threadpoolctl import ThreadpoolController

from gamboost.jit.compile import allowed_threads

# Where the limit is process-wide, the first thread in sets it and the last one out lifts it.
_blas = SimpleNamespace(lock=threading.Lock(), holders=0, limit=None)
if hasattr(os, "register_at_fork"):  # a fork may copy the lock while another thread holds it
    os.register_at_fork(after_in_child=lambda: setattr(_blas, "lock", threading.Lock()))

SPARE_CORES = ContextVar("spare cores", default=True)  # not so for a refit, which `n_jobs` governs
_MOST_THREADS = 4


def run_in_threads(job: Callable[[int], None], items: Sequence[int], is_long: bool) -> None:
    """Do jobs that release the GIL, and do not depend on each other."""

    def work() -> None:
        with numerics():
            for item in waiting:
                job(item)

    waiting = iter(list(items))
    cores = min(allowed_threads(), len(items), _MOST_THREADS)
    if not (is_long and SPARE_CORES.get() and cores > 1):
        return work()
    with ThreadPoolExecutor(cores - 1, "gamboost") as pool:
        helpers = [pool.submit(work) for _ in range(cores - 1)]
        work()
    for helper in helpers:
        helper.result()


@cache
def _libraries() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The BLAS libraries whose limit holds for the process, and those where it is per thread."""
    blas = ThreadpoolController().select(user_api="blas")
    paths: tuple[list[str], list[str]] = [], []
    for library in blas.info():
        # Windows' OpenMP has one limit for the process.
        has_openmp = library.get("threading_layer") == "openmp" and os.name != "nt"
        paths[has_openmp or library["internal_api"] == "mkl"].append(library["filepath"])
    return blas.select(filepath=paths[0]), blas.select(filepath=paths[1])


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, and no warnings from numpy.

    Our matrices are too small to gain from threads, and rounding depends on their number.
    A trial step may overflow, which the loop sees in its risk.
    """
    shared, per_thread = _libraries()
    with _blas.lock:
        if not _blas.holders:
            _blas.limit = shared.limit(limits=1)
            # threadpoolctl lets only this thread change the limit, until it has left a `with`.
            with shared.limit():
                pass
        _blas.holders += 1
    try:
        own_limit = per_thread.limit(limits=1) if len(per_thread) else nullcontext()
        with own_limit, np.errstate(all="ignore"):
            yield
    finally:
        with _blas.lock:
            _blas.holders -= 1
            if not _blas.holders:
                with _blas.limit:  # whose exit restores the limits, and lets other threads set them
                    pass
