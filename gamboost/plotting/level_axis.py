"""Where a factor's levels stand on an axis, so that their names can be read."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.columns import NUMBER
from gamboost.learners.basis.missing_values import MISSING
from gamboost.plotting.canvas import name_rows, wrapped
from gamboost.plotting.layout import Size
from gamboost.results import Axes

_MOST_NAMED, _MOST_NUMBERED = 30, 120
_LETTERS_ACROSS = 34  # that fit under a panel
LINES_IN_A_PANEL = 12
_DRAWN: "WeakKeyDictionary[Axes, LevelAxis]" = WeakKeyDictionary()


def reading_order(names: Sequence[str], is_ordered: bool = False) -> Array:
    """Names that are merely sorted as text go by their numbers: 1, 2, 10, and not 1, 10, 2."""
    count = len(names) - (len(names) > 0 and names[-1] == MISSING)
    own, order = list(names[:count]), list(range(count))
    if not is_ordered and own == sorted(own):
        key = float if all(map(NUMBER.fullmatch, own)) else _by_parts
        order.sort(key=lambda j: key(own[j]))
    return np.array([*order, *range(count, len(names))], int)


def _by_parts(name: str) -> list[object]:
    return [float(x) if j % 2 else x for j, x in enumerate(re.split(r"(\d+(?:\.\d+)?)", name))]


class LevelAxis(NamedTuple):
    """Short names stand side by side, and long ones below each other. None is ever rotated."""

    texts: Sequence[str]  # at the places 0, 1, …
    down: bool | None = None  # whether they stand below each other. By default, if they need to.

    def over(self, ax: Axes) -> "LevelAxis":
        """This axis, or that of an earlier plot in `ax` with any further levels at its end."""
        if not (earlier := _DRAWN.get(ax)) or not ax.has_data():
            return self
        known = set(earlier.texts)
        return LevelAxis(
            [*earlier.texts, *(x for x in self.texts if x not in known)], earlier.runs_down
        )

    @property
    def is_numbered(self) -> bool:
        """Do the names count up evenly, as months do? Then a reader can supply those left out."""
        if not 2 < len(self.texts) <= _MOST_NUMBERED or not all(map(NUMBER.fullmatch, self.texts)):
            return False
        steps = np.diff(np.array(self.texts, float))
        return bool(steps[0] > 0 and np.allclose(steps, steps[0]))

    @property
    def is_named(self) -> bool:
        return len(self.texts) <= _MOST_NAMED or bool(self.down) or self.is_numbered

    @property
    def _crowding(self) -> float:
        """The space that the longest two neighbours need, over what they have side by side."""
        lengths = np.array([0, *map(len, self.texts)])
        return len(self.texts) * (np.max(lengths[1:] + lengths[:-1]) / 2 + 1) / _LETTERS_ACROSS

    @property
    def runs_down(self) -> bool:
        if self.down is not None:
            return self.down
        return self.is_named and self._crowding > 1 and not self.is_numbered

    @property
    def size(self) -> Size | None:
        """In inches, if an ordinary panel is too small."""
        if not self.runs_down:
            return None
        each = [wrapped(text, 44).splitlines() or [""] for text in self.texts]
        letters = max(len(line) for lines in each for line in lines)
        lines = len(each) * max(map(len, each))
        if letters <= 22 and lines <= LINES_IN_A_PANEL:
            return None
        return 2.6 + 0.07 * letters, 0.9 + 0.16 * max(lines, 6)

    def draw(self, ax: Axes) -> None:
        count, _DRAWN[ax] = len(self.texts), self
        if self.runs_down:
            name_rows(ax, [wrapped(text, 44) for text in self.texts])
            if count > LINES_IN_A_PANEL:  # the eye needs help from a name to its point
                ax.grid(axis="y", color="#EEEEEE")
                ax.set_axisbelow(True)
        elif self.is_named:
            step = int(np.ceil(self._crowding)) if self.is_numbered else 1
            ax.set_xticks(range(0, count, step), self.texts[::step], parse_math=False)
            ax.set_xlim(-0.6, count - 0.4)
        else:
            ax.set_xticks([])


def jittered(places: Array, width: float, seed: int = 0) -> Array:
    """Spread, the same way each time, so that the rows of a level do not hide each other."""
    return places + width * (np.random.default_rng(seed).random(len(places)) - 0.5)
