"""A progress bar for work that takes a while."""

import sys
from collections.abc import Iterable
from typing import TypeVar

from gamboost.errors import flag

Item = TypeVar("Item")


def shown(items: Iterable[Item], total: int, title: str, progress: bool | None) -> Iterable[Item]:
    """The items, behind a bar. By default it appears after 1.5 s, in a terminal or a notebook."""
    watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if not (watched if progress is None else flag("progress", progress)):
        return items
    from tqdm import tqdm

    return tqdm(items, title, total, leave=False, delay=0 if progress else 1.5)
