"""Many refits of one problem, on this core, on all cores, or on the user's joblib backend."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from itertools import chain
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gamboost.boosting.progress import shown
from gamboost.linalg.threads import numerics

Task = Callable[[Any], Any]

_WORTH_WORKERS = 0.1  # seconds. Less work does not repay sending it to other processes.
_BATCH = 1.0  # seconds of work that are sent at a time, at most


@dataclass(frozen=True)
class Workers:
    n_jobs: int | None = None
    progress: bool | None = None
    pace: float = 1e-3  # seconds per iteration, as far as known. It decides only where work runs.

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")

    def map(self, task: Task, items: Sequence[Any], iterations: int, title: str) -> list[Any]:
        """`task` carries the data, and needs about `iterations` steps for each item."""
        from joblib import Parallel, delayed, effective_n_jobs, parallel

        backend, configured = parallel.get_active_backend()
        local, each = isinstance(backend, parallel.LokyBackend), self.pace * max(iterations, 1)
        worthwhile = not local or each * len(items) > _WORTH_WORKERS
        n_jobs = self.n_jobs or configured or (-1 if worthwhile else 1)
        if n_jobs == 1:
            results = (_run(_Shared(task), [item]) for item in items)
            return self._collected(results, len(items), title)
        batches = _batches(items, max(effective_n_jobs(n_jobs), 1), _BATCH / each)
        form = "generator" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs, return_as=form, batch_size=1, max_nbytes=None)
        with _in_a_file(task) if local else nullcontext(task) as sent:
            shared = _Shared(sent)
            results = pool(delayed(_run)(shared, batch) for batch in batches)
            return self._collected(results, len(items), title)

    def _collected(self, batches: Iterable[list[Any]], count: int, title: str) -> list[Any]:
        return list(shown(chain.from_iterable(batches), count, title, self.progress))


def _batches(items: Sequence[Any], workers: int, most: float) -> Iterator[Sequence[Any]]:
    """Ever smaller, so that the workers finish together even if one of them is slow."""
    while items:
        size = math.ceil(min(len(items) / (1.5 * workers), most))
        yield items[:size]
        items = items[size:]


@dataclass(eq=False)
class _Shared:
    task: Task | Path

    def __sizeof__(self) -> int:
        """joblib's Dask backend sends an argument once, not with every batch, if it is large."""
        return 10**6


@contextmanager
def _in_a_file(task: Task) -> Iterator[Path]:
    """Pipes are slow for large data, and joblib's memory maps cost a pause after each call."""
    import cloudpickle

    with TemporaryDirectory() as folder:
        with (path := Path(folder, "task")).open("wb") as file:
            cloudpickle.dump(task, file)
        yield path


def _run(shared: _Shared, items: Sequence[Any]) -> list[Any]:
    task = shared.task
    if isinstance(task, Path):
        with task.open("rb") as file:
            task = pickle.load(file)  # noqa: S301 (written just now, in a private folder)
    with numerics():
        return [task(item) for item in items]
