"""Precedence climbing, with R's precedence. R's and Python's spellings give the same tree."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from gamboost.errors import FormulaError
from gamboost.formula.random import is_random
from gamboost.frame.expression import (
    BINDING,
    CONSTANTS,
    PLAIN_NAME,
    Call,
    Expression,
    Literal,
    Name,
    binding,
)
from gamboost.learners.term import R_KEYWORDS

DEEPEST = 50  # levels of brackets and operators. Sums are flat, and count once.

_MODULES = ("np.", "numpy.", "math.", "gb.")
_R_FUNCTIONS = {
    "dict": "list", "ceil": "ceiling", "minimum": "pmin", "maximum": "pmax", "where": "ifelse",
    "arcsin": "asin", "arccos": "acos", "arctan": "atan", "arctan2": "atan2",
    "arcsinh": "asinh", "arccosh": "acosh", "arctanh": "atanh",
}  # fmt: skip
_R_NAMES = {"np.pi": "pi", "math.pi": "pi", "np.inf": "Inf", "math.inf": "Inf", "np.nan": "NaN"}
_CLOSING = {"(": ")", "[": "]", "{": "}"}

Keywords = dict[str, Expression]
_TOKEN = re.compile(
    r"(?P<space>\s+|#[^\n]*|(?:mboost|partykit|splines|survival)::(?=[A-Za-z]))"
    r"|(?P<number>(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?L?)"
    rf"|(?P<name>{PLAIN_NAME.pattern})"
    r"|(?P<quoted>`(?:[^`\\]|\\.)*`)"
    r"""|(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
    r"|(?P<sign>%[^%\s()]*%|\*\*|//|&&|\|\||[=!<>]=|[-+*/^~:=<>!&|,%(){}\[\]])",
    re.DOTALL,
)
_R_SIGNS = {"**": "^", "%": "%%", "//": "%/%", "&&": "&"}
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Token(NamedTuple):
    kind: str  # a group of the pattern, or "end"
    text: str
    at: int

    def is_sign(self, *signs: str) -> bool:
        return self.kind == "sign" and self.text in signs


def tokens(text: str) -> Iterator[Token]:
    """The numbers, strings, names and signs of a formula's text, and then its end."""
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


def parse(text: str) -> Expression:
    parser = _Parser(text)
    tree = parser.expression(0, 0)
    if parser.next.kind != "end":
        raise parser.unexpected()
    return tree


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = list(tokens(text))
        self._position = 0
        self._is_outside_calls = True

    @property
    def next(self) -> Token:
        return self._tokens[self._position]

    def _take(self) -> Token:
        self._position += 1
        return self._tokens[self._position - 1]

    def _place(self, token: Token) -> tuple[str, int]:
        return self._text, token.at

    def unexpected(self) -> FormulaError:
        token = self.next
        if token.kind == "end":
            return FormulaError("The formula ends too early.", self._place(token))
        hint = " Is a + or a comma missing, or a name's `backticks`?" * (token.kind != "sign")
        return FormulaError(f"Unexpected {token.text!r}.{hint}", self._place(token))

    def expression(self, least: int, depth: int) -> Expression:
        """All that follows, as long as its operators bind more tightly than `least`."""
        if depth > DEEPEST:
            raise FormulaError(f"Nested more than {DEEPEST} levels deep.", self._place(self.next))
        left = self._operand(depth)
        while self.next.is_sign("["):
            left, depth = self._subscript(left, depth), depth + 1
        while self.next.kind == "sign" and not self.next.is_sign("!"):
            sign, place = self.next.text, self._place(self.next)
            power = binding("+" if sign == "-" else sign)
            if power <= least:
                break
            depth += 1
            if sign in "+-":
                left = self._sum(left, depth)
            else:
                self._take()
                right = self.expression(power - 1 if sign == "^" else power, depth)
                if sign == "||" and not (
                    self._is_outside_calls and is_random(Call(sign, (left, right)))
                ):
                    sign = "|"  # as R's "or"
                left = Call(sign, (left, right), place=place)
        return left

    def _sum(self, first: Expression, depth: int) -> Call:
        summands = [first]
        while self.next.is_sign("+", "-"):
            sign = self._take()
            summand = self.expression(BINDING["+"], depth)
            negated = sign.text == "-"
            summands.append(Call("-", (summand,), place=self._place(sign)) if negated else summand)
        return Call("+", tuple(summands), place=first.place)

    def _subscript(self, source: Expression, depth: int) -> Call:
        """x[i, j], with NULL for an index that is left out. R's v[[2]] is read as v[2]."""
        opening, indices = self._take(), []
        if depth >= DEEPEST:
            raise FormulaError(f"Nested more than {DEEPEST} levels deep.", self._place(opening))
        while True:
            index = Literal(None) if self.next.is_sign(",", "]") else self.expression(0, depth + 1)
            is_single = isinstance(index, Call) and index.function == "c" and len(index.args) == 1
            indices.append(index.args[0] if isinstance(index, Call) and is_single else index)
            if not self.next.is_sign(",", "]"):
                raise self.unexpected()
            if self._take().text == "]":
                return Call("[", (source, *indices), place=self._place(opening))

    def _operand(self, depth: int) -> Expression:
        token, place = self.next, self._place(self.next)
        if token.kind == "end" or (token.kind == "sign" and not token.is_sign(*"+-!~([{")):
            raise self.unexpected()
        self._take()
        if token.kind == "number":
            value = float(token.text.rstrip("L").replace("_", ""))
            if math.isinf(value):
                raise FormulaError("This number is too large.", place)
            return Literal(value, place)
        if token.kind == "string":
            return Literal(token.text, place)
        if token.kind == "quoted":
            return Name(token.text, place)
        if token.kind == "name":
            return self._name_or_call(token, depth)
        if token.text in _CLOSING:
            return self._bracket(token, depth)
        operand = self.expression(BINDING["-" if token.text == "+" else token.text], depth + 1)
        return operand if token.text == "+" else Call(token.text, (operand,), place=place)

    def _name_or_call(self, token: Token, depth: int) -> Expression:
        name, place = token.text, self._place(token)
        if not self.next.is_sign("("):
            if name in CONSTANTS:
                return Literal(CONSTANTS[name], place)
            return Name(_R_NAMES.get(name, name), place)
        if name.startswith(_MODULES):
            name = name.partition(".")[2]
        name = _R_FUNCTIONS.get(name, name)
        outside, self._is_outside_calls = self._is_outside_calls, False
        args, keywords = self._arguments(self._take(), depth)
        self._is_outside_calls = outside
        if name not in ("list", "c"):
            spelled = {R_KEYWORDS.get(key, key): value for key, value in keywords.items()}
            if len(spelled) < len(keywords):
                raise FormulaError("An argument is given twice, in two spellings.", place)
            keywords = spelled
        return Call(name, tuple(args), tuple(keywords.items()), place)

    def _bracket(self, opening: Token, depth: int) -> Expression:
        args, keywords = self._arguments(opening, depth)
        if opening.text == "(" and len(args) == 1 and not keywords:
            return args[0]
        nested = any(isinstance(a, Call) and a.function in ("c", "list") for a in args)
        function = "list" if keywords or nested or Literal(None) in args else "c"
        return Call(function, tuple(args), tuple(keywords.items()), self._place(opening))

    def _arguments(self, opening: Token, depth: int) -> tuple[list[Expression], Keywords]:
        closing = _CLOSING[opening.text]
        assignment = ":" if opening.text == "{" else "="
        args: list[Expression] = []
        keywords: Keywords = {}
        while not self.next.is_sign(closing):
            key = self.next
            if key.kind == "end":
                raise FormulaError("This bracket is never closed.", self._place(opening))
            if key.kind != "sign" and self._tokens[self._position + 1].is_sign(assignment):
                if key.text in keywords:
                    raise FormulaError(f"{key.text!r} is given twice.", self._place(key))
                self._position += 2
                keywords[key.text] = self.expression(0, depth + 1)
            else:
                args.append(self.expression(0, depth + 1))
            if self.next.is_sign(","):
                self._take()
            elif not self.next.is_sign(closing) and self.next.kind != "end":
                raise self.unexpected()
        self._take()
        return args, keywords
