"""Many refits of one problem, on this core, on all cores, or on the user's joblib backend."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from io import BytesIO
from itertools import chain
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

import numpy as np

from gamboost.boosting.progress import shown
from gamboost.linalg.native import Array
from gamboost.linalg.threads import numerics

Job = TypeVar("Job")
Done = TypeVar("Done")

_LEAST_WORK = 0.1  # seconds. Less does not repay sending it to other processes.
_BATCH = 1.0  # seconds of work that are sent at a time, at most


@dataclass(frozen=True)
class Workers:
    n_jobs: int | None = None
    progress: bool | None = None
    pace: float = 1e-3  # seconds per iteration, as far as known. It decides only where work runs.

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")

    def map(
        self, task: Callable[[Job], Done], jobs: Sequence[Job], steps: int, title: str
    ) -> list[Done]:
        """`task` carries the data, and needs about `steps` iterations for each job."""
        from joblib import Parallel, delayed, effective_n_jobs, parallel

        backend, configured = parallel.get_active_backend()
        local, each = isinstance(backend, parallel.LokyBackend), self.pace * max(steps, 1)
        repays = not local or each * len(jobs) > _LEAST_WORK
        n_jobs = self.n_jobs or configured or (-1 if repays else 1)
        if n_jobs == 1:
            return [_run(task, [job])[0] for job in shown(jobs, len(jobs), title, self.progress)]
        batches = _batches(jobs, max(effective_n_jobs(n_jobs), 1), _BATCH / each)
        form = "generator" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs, return_as=form, batch_size=1, max_nbytes=None)
        shares_memory = getattr(backend, "supports_sharedmem", False)
        with nullcontext(task) if shares_memory else _sendable(task, local) as sent:
            results = pool(delayed(_run)(sent, batch) for batch in batches)
            return list(shown(chain.from_iterable(results), len(jobs), title, self.progress))


def _batches(jobs: Sequence[Job], workers: int, most: float) -> Iterator[Sequence[Job]]:
    """Ever smaller, so that the workers finish together even if one of them is slow."""
    while jobs:
        size = math.ceil(min(len(jobs) / (1.5 * workers), most))
        yield jobs[:size]
        jobs = jobs[size:]


@contextmanager
def _sendable(task: object, local: bool) -> Iterator[Path | Array]:
    """Pickled once for all batches: in a file, or in an array, which Dask sends only once.

    Pipes are slow for large data, and joblib's memory maps cost a pause after each call.
    """
    import cloudpickle

    with TemporaryDirectory() as folder:
        if local:
            with (path := Path(folder, "task")).open("wb") as file:
                cloudpickle.dump(task, file)
        yield path if local else np.frombuffer(cloudpickle.dumps(task), np.uint8)


@numerics()
def _run(task: Callable[[Job], Done] | Path | Array, jobs: Sequence[Job]) -> list[Done]:
    if not callable(task):
        with task.open("rb") if isinstance(task, Path) else BytesIO(task.tobytes()) as file:
            return _run(pickle.load(file), jobs)  # noqa: S301 (written by the caller just now)
    return [task(job) for job in jobs]
