"""Warnings that arise in a worker, on their way to the caller's filters."""

import os
import sys
import threading
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import NamedTuple, Self

from gamboost.errors import HELD_BACK, GamboostWarning, warn, warnings_held_back

_IMPORT = uuid.uuid4()  # two machines may give a process the same number


class Raised(NamedTuple):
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


class Caller(NamedTuple):
    process: tuple[uuid.UUID, int]
    holds_back: bool

    @classmethod
    def here(cls) -> Self:
        return cls((_IMPORT, os.getpid()), HELD_BACK.get() is not None)

    @contextmanager
    def listening(self) -> Iterator[list[Raised]]:
        """In a worker. Afterwards the list holds what has not reached the caller by itself."""
        raised: list[Raised] = []
        is_remote = self.process != Caller.here().process
        if is_remote and threading.current_thread() is threading.main_thread():
            with warnings.catch_warnings(record=True, action="always") as caught:  # it runs alone
                yield raised
            each = (Raised(str(x.message), x.category, x.filename, x.lineno) for x in caught)
            raised += dict.fromkeys(each)
        elif is_remote or self.holds_back:
            with warnings_held_back() as messages:
                yield raised
            raised += map(Raised, messages)
        else:
            yield raised
