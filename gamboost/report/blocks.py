"""What a report is made of. All of it is plain text, and only the template writes markup."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias


class Heading(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str


class Code(NamedTuple):
    text: str


class Omission(NamedTuple):
    """Stands in the place of something that is left out, and says why."""

    text: str


class Table(NamedTuple):
    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]  # one of a single cell is the heading of those below it
    words: int = 1  # how many columns hold words. Those after them hold numbers.


class Image(NamedTuple):
    svg: bytes
    description: str  # for a reader who cannot see it


class Figure(NamedTuple):
    caption: str
    images: Sequence[Image]


Block: TypeAlias = Heading | Paragraph | Code | Omission | Table | Figure
Blocks: TypeAlias = Iterator[Block]


def paragraph(*sentences: str) -> Paragraph:
    return Paragraph(joined(*sentences))


def joined(*sentences: str) -> str:
    """Those that are not empty, as one text."""
    return " ".join(filter(None, sentences))
