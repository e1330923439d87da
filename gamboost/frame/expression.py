"""The tree of a formula or a variable, and its one canonical spelling, which is R's."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

Place: TypeAlias = tuple[str, int] | None  # a formula's text, and a position in it

# R's binding powers. Any other %name% binds like "%%".
BINDING = {
    "~": 1, "|": 2, "||": 2, "&": 3, "!": 4, "==": 5, "!=": 5, "<": 5, ">": 5, "<=": 5, ">=": 5,
    "+": 6, "*": 7, "/": 7, "%%": 8, ":": 9, "-": 10, "^": 11,
}  # fmt: skip
CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "NULL": None, "None": None}
PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")


@dataclass(frozen=True)
class Name:
    name: str
    place: Place = field(default=None, compare=False, repr=False)

    def __hash__(self) -> int:
        return hash(self.name)  # sooner than the dataclass's, for tables of 100,000 columns

    def __str__(self) -> str:
        plain = PLAIN_NAME.fullmatch(self.name) and self.name not in CONSTANTS
        return self.name if plain else _quoted(self.name, "`")


@dataclass(frozen=True)
class Literal:
    value: float | str | bool | None
    place: Place = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        if self.value is None:
            return "NULL"
        if isinstance(self.value, bool):
            return str(self.value).upper()
        if isinstance(self.value, str):
            return json.dumps(self.value, ensure_ascii=False)
        fixed = f"{self.value:.15g}"
        scientific = re.sub(r"\.?0*e", "e", f"{self.value:.14e}")
        return scientific if len(scientific) < len(fixed) else fixed


@dataclass(frozen=True)
class Call:
    """A function or an operator. Sums are flat, and a − b is the sum of a and −b."""

    function: str
    args: tuple["Expression", ...] = ()
    keywords: tuple[tuple[str, "Expression"], ...] = ()
    place: Place = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        return _spelled(self, str)

    @cached_property
    def _names(self) -> tuple[Name, ...]:
        return tuple(node for node in nodes(self) if isinstance(node, Name))


Expression: TypeAlias = Name | Literal | Call
Variables: TypeAlias = tuple[Expression, ...]


def binding(function: str) -> int:
    """An operator's binding power, and 0 for anything else."""
    return BINDING["%%"] if function.startswith("%") else BINDING.get(function, 0)


def negation(x: Expression) -> Expression | None:
    """The a of −a, or None for any other expression."""
    return x.args[0] if isinstance(x, Call) and x.function == "-" else None


def title(expression: Expression) -> str:
    """The text for messages, tables and axes, where a column's name needs no backticks."""
    return expression.name if isinstance(expression, Name) else str(expression)


def nodes(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Call):
        for part in (*expression.args, *(value for _, value in expression.keywords)):
            yield from nodes(part)


def names(expression: Expression) -> list[Name]:
    if isinstance(expression, Call):
        return list(expression._names)
    return [expression] if isinstance(expression, Name) else []


def source(expression: Expression) -> str:
    """Text that parses to the same values. `str` is for labels, and rounds to 15 digits."""
    if isinstance(expression, Call):
        return _spelled(expression, source)
    if isinstance(expression, Name):
        return _quoted(expression.name, "`") if "." in expression.name else str(expression)
    if isinstance(expression.value, str):
        return _quoted(expression.value, '"')
    return repr(expression.value) if isinstance(expression.value, float) else str(expression)


def _quoted(text: str, quote: str) -> str:
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote


def _spelled(call: Call, spell: Callable[[Expression], str]) -> str:
    def part(expression: Expression, least: int) -> str:
        loose = isinstance(expression, Call) and 0 < binding(expression.function) < least
        return f"({spell(expression)})" if loose else spell(expression)

    function, args = call.function, call.args
    power = binding(function)
    if function == "[":
        indices = ("" if index == Literal(None) else spell(index) for index in args[1:])
        return f"{part(args[0], BINDING['^'] + 1)}[{', '.join(indices)}]"
    if not power:
        keywords = (f"{Name(key)} = {spell(value)}" for key, value in call.keywords)
        return f"{function}({', '.join([*map(spell, args), *keywords])})"
    if len(args) == 1:
        return function + part(args[0], power)
    if function == "+":
        signed = ((" - " if negation(arg) else " + ", negation(arg) or arg) for arg in args[1:])
        return part(args[0], power) + "".join(sign + part(x, power + 1) for sign, x in signed)
    left, right = (power + 1, power) if function == "^" else (power, power + 1)
    sign = function if function in "^:/" else f" {function} "
    return part(args[0], left) + sign + part(args[1], right)
