"""How the threads that refit one problem are cancelled, and take turns to set up."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from threading import Event
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class ThreadGroup(NamedTuple):
    cancelled: Event  # only the main thread hears Ctrl-C
    # Threads that set up small fits at once would pass the GIL back and forth at every array.
    setting_up: AbstractContextManager[object] = nullcontext()


THREAD_GROUP = ContextVar("thread group", default=ThreadGroup(Event()))  # noqa: B039 (that event is never set)


def interruptible(items: Iterator[Item]) -> Iterator[Item]:
    """Yields the items until this thread's group is cancelled."""
    cancelled = THREAD_GROUP.get().cancelled
    for item in items:
        if cancelled.is_set():
            raise CancelledError
        yield item
