"""One BLAS thread while the package computes, however many Python threads do so at once."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace

import numpy as np
from threadpoolctl import ThreadpoolController

_libraries = cache(ThreadpoolController)
# The limit is process-wide, so the first thread in sets it and the last one out lifts it.
_blas = SimpleNamespace(lock=threading.Lock(), holders=0, limit=None)
if hasattr(os, "register_at_fork"):  # a fork may copy the lock while another thread holds it
    os.register_at_fork(after_in_child=lambda: setattr(_blas, "lock", threading.Lock()))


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
