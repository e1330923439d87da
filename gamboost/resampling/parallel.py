"""Many refits of one problem, on this core, on all cores, or on the user's joblib backend."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from numbers import Integral
from typing import Any

from gamboost.boosting.progress import shown
from gamboost.linalg.native import numerics

_WORTH_WORKERS = 0.1  # seconds. Less work does not repay sending it to other processes.
_BATCH = 1.0  # seconds of work that are sent at a time


@dataclass(frozen=True)
class Workers:
    n_jobs: int | None
    progress: bool | None
    pace: float  # seconds per iteration, as far as known. It decides only where work runs.

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")

    def map(
        self, task: Callable[[Any], Any], items: Sequence[Any], iterations: int, title: str
    ) -> list[Any]:
        """`task` carries the data, and needs about `iterations` steps for each item."""
        batches = self._results(_Shared(task), items, self.pace * max(iterations, 1))
        return list(shown(chain.from_iterable(batches), len(items), title, self.progress))

    def _results(self, shared: "_Shared", items: Sequence[Any], each: float) -> Iterable[list[Any]]:
        from joblib import Parallel, delayed, effective_n_jobs, parallel

        backend, configured = parallel.get_active_backend()
        chosen = configured is not None or not isinstance(backend, parallel.LokyBackend)
        worthwhile = chosen or each * len(items) > _WORTH_WORKERS
        n_jobs = self.n_jobs or configured or (-1 if worthwhile else 1)
        if n_jobs == 1:
            return (_run(shared, [item]) for item in items)
        workers = effective_n_jobs(n_jobs)
        count = min(workers * math.ceil(each * len(items) / workers / _BATCH), len(items))
        ends = [len(items) * batch // count for batch in range(count + 1)]
        form = "generator" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs, return_as=form, batch_size=1, mmap_mode="c")
        return pool(delayed(_run)(shared, items[start:end]) for start, end in pairwise(ends))


@dataclass(eq=False)
class _Shared:
    task: Callable[[Any], Any]

    def __sizeof__(self) -> int:
        """joblib's Dask backend sends an argument once, not with every task, if it is large."""
        return 10**6


def _run(shared: _Shared, items: Sequence[Any]) -> list[Any]:
    with numerics():
        return [shared.task(item) for item in items]
