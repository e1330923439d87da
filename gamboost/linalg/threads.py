"""Threads within a fit: one for BLAS, however many fits run at once, and a few of our own."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from types import SimpleNamespace

import numpy as np
from numba import config
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
# The limit is process-wide, so the first thread in sets it and the last one out lifts it.
_blas = SimpleNamespace(lock=threading.Lock(), holders=0, limit=None)
if hasattr(os, "register_at_fork"):  # a fork may copy the lock while another thread holds it
    os.register_at_fork(after_in_child=lambda: setattr(_blas, "lock", threading.Lock()))

SPARE_CORES = ContextVar("spare cores", default=True)  # not so for a refit, which `n_jobs` governs
_MOST_THREADS = 4


def share_out(job: Callable[[int], None], items: Sequence[int], is_long: bool) -> None:
    """Do jobs that release the GIL, and do not depend on each other."""

    def work() -> None:
        with np.errstate(all="ignore"):
            for item in waiting:
                job(item)

    waiting, cores = (
        iter(list(items)),
        min(vars(config)["NUMBA_NUM_THREADS"], len(items), _MOST_THREADS),
    )
    if not (is_long and SPARE_CORES.get() and cores > 1):
        return work()
    with ThreadPoolExecutor(cores - 1, "gamboost") as pool:
        helpers = [pool.submit(work) for _ in range(cores - 1)]
        work()
    for helper in helpers:
        helper.result()


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, and no warnings from numpy.

    Our matrices are too small to gain from threads, and rounding depends on their number.
    A trial step may overflow, which the loop sees in its risk.
    """
    with _blas.lock:
        if not _blas.holders:
            _blas.limit = _libraries().limit(limits=1, user_api="blas")
            # threadpoolctl lets only this thread change the limit, until it has left a `with`.
            with _libraries().limit():
                pass
        _blas.holders += 1
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        with _blas.lock:
            _blas.holders -= 1
            if not _blas.holders:
                with _blas.limit:  # whose exit restores the limits, and lets other threads set them
                    pass
