"""How every result shows itself: a few lines of text above a table, plain or as HTML."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, NewType, TypeVar, dataclass_transform

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
else:  # matplotlib is imported only when the first plot is made
    Axes, Figure = NewType("Axes", object), NewType("Figure", object)

Ax = TypeVar("Ax", bound=Axes | Iterable[Axes])  # a plot returns what it was given to draw on
Tuned = TypeVar("Tuned")  # the model that a choice of mstop leads to
Mstop = int | Mapping[str, int]  # by parameter, if they take turns in a cycle
At = Callable[[Mstop], Tuned]
_MOST_ROWS = 60
_short = "{:.4g}".format


@dataclass_transform(frozen_default=True, eq_default=False)
class Result(ABC):
    """Each subclass is a frozen dataclass."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, repr=False)(cls)

    @abstractmethod
    def to_frame(self) -> pd.DataFrame:
        """The result as a table."""

    @abstractmethod
    def _lines(self) -> list[str]: ...

    def _excerpt(self) -> pd.DataFrame:
        return self.to_frame()

    def __repr__(self) -> str:
        return as_text(self._lines(), self._excerpt())

    def _repr_html_(self) -> str:
        return as_html(self._lines(), self._excerpt())


class Tabled(Result):
    _table: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        return self._table.copy()


def ends(count: int) -> list[int]:
    """Enough of a table's rows, by position, for it to print as the whole would."""
    return [*range(min(count, _MOST_ROWS)), *range(max(_MOST_ROWS, count - _MOST_ROWS), count)]


def as_text(lines: list[str], table: pd.DataFrame) -> str:
    if table.empty:
        return "\n".join(lines)
    with pd.option_context("display.max_colwidth", None):
        body = table.to_string(max_rows=_MOST_ROWS, min_rows=10, max_cols=12, float_format=_short)
    return "\n".join([*lines, "", body])


def as_html(lines: list[str], table: pd.DataFrame) -> str:
    first, *rest = map(escape, lines)
    text = "<br>".join([f"<strong>{first}</strong>", *rest])
    rows = 10 if len(table) > _MOST_ROWS else None
    with pd.option_context("display.max_colwidth", None):
        body = "" if table.empty else table.to_html(max_rows=rows, max_cols=12, float_format=_short)
    # The classes keep MathJax away from a $ in a name.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{text}</p>{body}</div>'
