"""What the threads that refit one problem tell each other."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from threading import Event
from typing import NamedTuple, TypeVar

Item = TypeVar("Item")


class Team(NamedTuple):
    called_off: Event  # only the main thread hears Ctrl-C
    # Threads that set up small fits at once would pass the GIL back and forth at every array.
    setting_up: AbstractContextManager[object] = nullcontext()


TEAM = ContextVar("team", default=Team(Event()))  # noqa: B039 (that event is never set)


def interruptible(items: Iterator[Item]) -> Iterator[Item]:
    called_off = TEAM.get().called_off
    for item in items:
        if called_off.is_set():
            raise CancelledError
        yield item
