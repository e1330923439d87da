"""Cuts a formula's text into numbers, strings, names and signs."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from gamboost.errors import FormulaError
from gamboost.frame.expression import PLAIN_NAME

_TOKEN = re.compile(
    r"(?P<space>\s+|#[^\n]*|(?:mboost|partykit|splines|survival)::(?=[A-Za-z]))"
    r"|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)"
    rf"|(?P<name>{PLAIN_NAME.pattern})"
    r"|(?P<quoted>`(?:[^`\\]|\\.)*`)"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<sign>%[^%\s()]*%|\*\*|//|&&|\|\||[=!<>]=|[-+*/^~:=<>!&|,%(){}\[\]])",
    re.DOTALL,
)
_R_SIGNS = {"**": "^", "%": "%%", "//": "%/%", "&&": "&", "||": "|"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Token(NamedTuple):
    kind: str  # a group of the pattern, or "end"
    text: str
    at: int

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.text in signs


def tokens(text: str) -> Iterator[Token]:
    at = 0
    while at < len(text):
        match = _TOKEN.match(text, at)
        if match is None or match.lastgroup is None:
            if text[at] in "\"'`":
                raise FormulaError("This quote is never closed.", (text, at))
            message = f"Unexpected {text[at]!r}. A name with such characters needs `backticks`."
            hint = " For data$x, write x, or give it a name in `objects`." * (text[at] == "$")
            raise FormulaError(message + hint, (text, at))
        kind, found = match.lastgroup, match.group()
        if kind in ("quoted", "string"):
            found = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), found[1:-1])
        if kind != "space":
            yield Token(kind, _R_SIGNS.get(found, found) if kind == "sign" else found, at)
        at = match.end()
    yield Token("end", "", at)
