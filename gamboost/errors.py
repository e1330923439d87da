"""What the package raises and warns with, and the checks of plain arguments."""

import contextlib
import difflib
import os
import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextvars import ContextVar
from math import inf, isfinite
from numbers import Real
from pathlib import Path
from types import FrameType
from typing import TypeGuard

import numpy as np

_INSIDE = (f"{Path(__file__).parent}{os.sep}", contextlib.__file__)  # the latter for decorators
_EXCERPT = 60  # characters of a formula shown on either side of a fault
HELD_BACK = ContextVar[list[str] | None]("warnings held back", default=None)


class GamboostWarning(UserWarning):
    """Questionable input. The result stands, but may not be what was meant.

    >>> import warnings
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", gb.GamboostWarning)
    ...     model = gb.gamboost("DEXfat ~ age + I(0 * age)", bodyfat)
    """


class FormulaError(ValueError):
    """A fault in a formula. The message points at the place.

    >>> try:
    ...     gb.gamboost("DEXfat ~ bbz(age)", bodyfat)
    ... except gb.FormulaError as error:
    ...     print(error)
    Unknown function 'bbz'. Did you mean 'bbs'?
        DEXfat ~ bbz(age)
                 ^
    """

    def __init__(self, message: str, place: tuple[str, int] | None = None) -> None:
        if place is not None:
            text, at = place
            start = max(text.rfind("\n", 0, at) + 1, at - _EXCERPT)
            excerpt = text[start : at + _EXCERPT].split("\n")[0].replace("\t", " ")
            message = f"{message}\n    {excerpt}\n    {' ' * (at - start)}^"
        super().__init__(message)


class Unavailable(ValueError):
    """The call is in order, but this model or its rows cannot give the result.

    A report prints the message in the result's place.
    """


def warn(message: str) -> None:
    """Warn at the user's line, however deep in the package the cause lies."""
    if (held := HELD_BACK.get()) is not None:
        return held.append(message)
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_INSIDE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, GamboostWarning, stacklevel=level)


@contextlib.contextmanager
def warnings_held_back() -> Iterator[list[str]]:
    """Collect what `warn` is given in this thread. Python's filters are shared by all threads."""
    held: list[str] = []
    token = HELD_BACK.set(held)
    try:
        yield held
    finally:
        HELD_BACK.reset(token)


def is_built_in(code: object) -> bool:
    """Whether a class or a function is the package's, and not a user's."""
    return code.__module__.startswith("gamboost.")


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the near matches of a name, if there are any."""
    known = list(known)
    alike = [other for other in known if other.strip().casefold() == name.casefold()]
    near = alike or difflib.get_close_matches(name, known, n=3)
    return f" Did you mean {' or '.join(map(repr, near))}?" if near else ""


def some(items: Sequence[object], most: int = 5) -> str:
    """The first few items, for a message."""
    shown = ", ".join(map(repr, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def _is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, Real) and not isinstance(value, bool) and isfinite(value)


def whole_number(name: str, value: object, least: int = 0, most: float = inf) -> int:
    if not (_is_number(value) and value == int(value) and least <= value <= most):
        limits = f"of at least {least}" if most == inf else f"from {least} to {most}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}.")
    return int(value)


def number(name: str, value: object, low: float = 0, high: float = inf, ends: str = "()") -> float:
    """The value as a float, if it lies in an interval whose `ends` are written as brackets."""
    if _is_number(value):
        above = value > low or (ends[0] == "[" and value == low)
        if above and (value < high or (ends[1] == "]" and value == high)):
            return float(value)
    interval = f"{ends[0]}{low:g}, {high:g}{ends[1]}"
    raise ValueError(f"{name} must be a number in {interval}, not {value!r}.")


def interval(name: str, value: object) -> tuple[float, float]:
    pair = list(value) if isinstance(value, list | tuple | np.ndarray) else []
    if len(pair) != 2 or not all(map(_is_number, pair)) or pair[0] >= pair[1]:
        raise ValueError(f"{name} must be two numbers, the smaller first, not {value!r}.")
    return float(pair[0]), float(pair[1])


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def one_of(name: str, value: object, choices: Iterable[str]) -> str:
    choices = list(choices)
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {some(choices, 10)}, not {value!r}.")
    return value
