"""Many refits of one problem, on this core, on all cores, or on the user's joblib backend."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from gamboost.boosting.progress import shown
from gamboost.linalg.native import numerics

_WORTH_WORKERS = 0.6  # seconds of work. Less is done before new processes would have started.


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
        shared, seconds = _Shared(task), self.pace * iterations * len(items)
        results = self._results(shared, items, seconds)
        return list(shown(results, len(items), title, self.progress))

    def _results(self, shared: "_Shared", items: Sequence[Any], seconds: float) -> Iterable[Any]:
        from joblib import Parallel, delayed, parallel

        backend, configured = parallel.get_active_backend()
        chosen = configured is not None or not isinstance(backend, parallel.LokyBackend)
        n_jobs = self.n_jobs or configured or (-1 if chosen or seconds > _WORTH_WORKERS else 1)
        if n_jobs == 1:
            return (_run(shared, item) for item in items)
        form = "generator" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs, return_as=form, mmap_mode="c")
        return pool(delayed(_run)(shared, item) for item in items)


@dataclass(eq=False)
class _Shared:
    task: Callable[[Any], Any]

    def __sizeof__(self) -> int:
        """joblib's Dask backend sends an argument once, not with every task, if it is large."""
        return 10**6


def _run(shared: _Shared, item: Any) -> Any:
    with numerics():
        return shared.task(item)
