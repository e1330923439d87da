"""What was decided after a look at the response. A fold must decide it again, on its own rows."""

from collections.abc import Mapping
from typing import Any, NamedTuple


class Choice(NamedTuple):
    # "deselect", or how mstop was found: "given", "validation", "cvrisk", "aic" or "search"
    kind: str
    mstops: tuple[int, ...] = ()  # by parameter in a cycle, and otherwise one number
    options: Mapping[str, Any] = {}
    rows: Any = None  # what belongs to the training rows, such as folds, and so is never saved


Choices = tuple[Choice, ...]


def up_to_deselection(choices: Choices) -> Choices:
    """Those that shaped the terms. Later ones only set mstop."""
    ends = (end for end, choice in enumerate(choices, 1) if choice.kind == "deselect")
    return choices[: max(ends, default=0)]


def last_stop(choices: Choices) -> Choice | None:
    """How mstop was found. A file of format 1 or 2 does not say."""
    return next((choice for choice in reversed(choices) if choice.kind != "deselect"), None)
