"""Many refits of one problem, on this core, in threads, in processes, or on a joblib backend."""

import math
import os
import pickle
import sys
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from io import BytesIO
from itertools import chain
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from types import ModuleType
from typing import Generic, NamedTuple, Self, TypeVar

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.cancellation import THREAD_GROUP, ThreadGroup
from gamboost.boosting.progress import shown
from gamboost.errors import HELD_BACK, GamboostWarning, warn, warnings_held_back
from gamboost.jit.pipeline import working_time
from gamboost.linalg.threads import SPARE_CORES, numerics

Job = TypeVar("Job")
Done = TypeVar("Done")

_LEAST_FOR_THREADS = 0.005  # seconds of work that repay them
_LEAST_FOR_PROCESSES = 0.1  # once they run
_LEAST_TO_START = 3.0  # since each process must first import the package
_BRIEF = 0.02  # seconds for a job, up to which setting it up is mostly Python
_BATCH = 1.0  # seconds of work that are sent at a time, at most
_IMPORT = uuid.uuid4()  # two machines may give a process the same number


@dataclass(frozen=True)
class Workers:
    n_jobs: int | None = None
    progress: bool | None = None
    pace: float = 1e-3  # seconds per iteration, as far as known. It decides only where work runs.
    threads: bool | None = None  # whether the strategy frees the GIL, if that is known

    def __post_init__(self) -> None:
        if self.n_jobs is not None and not (isinstance(self.n_jobs, Integral) and self.n_jobs):
            raise ValueError(f"n_jobs must be a whole number other than 0, not {self.n_jobs!r}.")

    @numerics()
    def map(
        self, task: Callable[[Job], Done], jobs: Sequence[Job], steps: int, title: str
    ) -> list[Done]:
        """The results for all jobs. `task` carries the data, and takes about `steps` iterations."""
        from joblib import Parallel, delayed, effective_n_jobs, parallel

        backend, configured = parallel.get_active_backend()
        local = isinstance(backend, parallel.LokyBackend)
        each = self.pace * max(steps, 1)
        # joblib grants the preference unless the user has chosen a backend.
        preferred, _ = parallel.get_active_backend(prefer="threads")
        threads = self.threads and local and isinstance(preferred, parallel.ThreadingBackend)
        if not (n_jobs := self.n_jobs or configured):
            least = _LEAST_FOR_THREADS if threads else _LEAST_FOR_PROCESSES * local
            n_jobs = -1 if each * len(jobs) >= least else 1
            is_in_doubt = max(each, _Processes.wanted) < _LEAST_TO_START
            if n_jobs != 1 and local and not threads and is_in_doubt:
                return self._after_timing_one(task, jobs, steps, title)
        caller = _Caller.here()
        if n_jobs == 1:
            waiting = shown(jobs, len(jobs), title, self.progress)
            return [_received(_run(task, [job], caller))[0] for job in waiting]
        if threads:
            count = n_jobs if n_jobs > 0 else max(_cores() + 1 + n_jobs, 1)
            with _in_threads(task, jobs, count, each < _BRIEF, caller) as results:
                return list(shown(results, len(jobs), title, self.progress))
        batches = _batches(jobs, max(effective_n_jobs(n_jobs), 1), _BATCH / each)
        form = "generator" if backend.supports_return_generator else "list"
        pool = Parallel(n_jobs, return_as=form, batch_size=1, max_nbytes=None)
        shares_memory = getattr(backend, "supports_sharedmem", False)
        with nullcontext(task) if shares_memory else _sendable(task, local) as sent:
            batched = pool(delayed(_run)(sent, batch, caller) for batch in batches)
            outcomes = list(shown(chain.from_iterable(batched), len(jobs), title, self.progress))
        return _received(outcomes)  # only now, since joblib objects to results that nobody takes

    def _after_timing_one(
        self, task: Callable[[Job], Done], jobs: Sequence[Job], steps: int, title: str
    ) -> list[Done]:
        """The pace may be far off, so the first job shows whether processes are worth starting."""
        started = working_time()
        first = replace(self, n_jobs=1, progress=False).map(task, jobs[:1], steps, title)
        each = max(working_time() - started, 1e-9)
        if (rest := each * (len(jobs) - 1)) >= _LEAST_FOR_PROCESSES:
            _Processes.wanted += rest
        n_jobs = -1 if _Processes.wanted >= _LEAST_TO_START else 1
        others = replace(self, n_jobs=n_jobs, pace=each / max(steps, 1))
        return first + others.map(task, jobs[1:], steps, title)


class _Processes:
    """They are started once all the work that they could have shared would have repaid that."""

    wanted = 0.0  # seconds of such work so far


class _Raised(NamedTuple):
    """A warning that arose in a worker, on its way to the caller's filters."""

    message: str
    category: type[Warning] = GamboostWarning
    filename: str = ""
    lineno: int = 0

    def again(self) -> None:
        if self.category is GamboostWarning:
            warn(self.message)
        else:
            files = (
                (name, vars(x).get("__file__"))
                for name, x in sys.modules.copy().items()
                if isinstance(x, ModuleType)
            )
            module = next((name for name, file in files if file == self.filename), "__main__")
            warnings.warn_explicit(*self, module)


class _Caller(NamedTuple):
    """What a worker must know of the thread that waits for it, to pass warnings on."""

    process: tuple[uuid.UUID, int]
    holds_back: bool

    @classmethod
    def here(cls) -> Self:
        return cls((_IMPORT, os.getpid()), HELD_BACK.get() is not None)

    @contextmanager
    def listening(self) -> Iterator[list[_Raised]]:
        """Collect, in a worker, the warnings that would not reach the caller by themselves."""
        raised: list[_Raised] = []
        is_remote = self.process != _Caller.here().process
        if is_remote and threading.current_thread() is threading.main_thread():
            with warnings.catch_warnings(record=True, action="always") as caught:  # it runs alone
                yield raised
            each = (_Raised(str(x.message), x.category, x.filename, x.lineno) for x in caught)
            raised += dict.fromkeys(each)
        elif is_remote or self.holds_back:
            with warnings_held_back() as messages:
                yield raised
            raised += map(_Raised, messages)
        else:
            yield raised


class _Outcome(NamedTuple, Generic[Done]):
    done: Done
    raised: list[_Raised]


def _received(outcomes: list[_Outcome[Done]]) -> list[Done]:
    """The jobs' results, after each of their warnings has been raised once."""
    for warning in dict.fromkeys(x for outcome in outcomes for x in outcome.raised):
        warning.again()
    return [outcome.done for outcome in outcomes]


@cache
def _cores() -> int:
    from joblib import cpu_count

    return int(cpu_count())


@contextmanager
def _in_threads(
    task: Callable[[Job], Done], jobs: Sequence[Job], count: int, brief: bool, caller: _Caller
) -> Iterator[Iterator[Done]]:
    """The results from our own threads. joblib's cannot be cancelled, and poll every 10 ms."""
    group = ThreadGroup(Event(), Lock() if brief else nullcontext())
    pool = ThreadPoolExecutor(count, "gamboost", THREAD_GROUP.set, (group,))
    try:
        yield map(_awaited, [pool.submit(_run, task, [job], caller) for job in jobs])
    finally:
        group.cancelled.set()
        pool.shutdown(cancel_futures=True)


def _awaited(future: Future[list[_Outcome[Done]]]) -> Done:
    while not wait([future], 0.1).done:  # on some systems an endless wait is deaf to Ctrl-C
        pass
    return _received(future.result())[0]


def _batches(jobs: Sequence[Job], workers: int, most: float) -> Iterator[Sequence[Job]]:
    """Ever smaller batches, so that the workers finish together even if one of them is slow."""
    while jobs:
        size = math.ceil(min(len(jobs) / (1.5 * workers), most))
        yield jobs[:size]
        jobs = jobs[size:]


@contextmanager
def _sendable(task: object, local: bool) -> Iterator[Path | Array]:
    """The task, pickled once for all batches: in a file, or in an array that Dask sends once.

    Pipes are slow for large data, and joblib's memory maps cost a pause after each call.
    """
    import cloudpickle

    with TemporaryDirectory() as folder:
        if local:
            with (path := Path(folder, "task")).open("wb") as file:
                cloudpickle.dump(task, file)
        yield path if local else np.frombuffer(cloudpickle.dumps(task), np.uint8)


@numerics()
def _run(
    task: Callable[[Job], Done] | Path | Array, jobs: Sequence[Job], caller: _Caller
) -> list[_Outcome[Done]]:
    if not callable(task):
        with task.open("rb") if isinstance(task, Path) else BytesIO(task.tobytes()) as file:
            return _run(pickle.load(file), jobs, caller)  # noqa: S301 (the caller wrote it)
    token = SPARE_CORES.set(False)
    try:
        outcomes = []
        for job in jobs:
            with caller.listening() as raised:
                outcomes.append(_Outcome(task(job), raised))
        return outcomes
    finally:
        SPARE_CORES.reset(token)
