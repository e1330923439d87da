"""The tree of a formula or a variable, and its one canonical spelling, which is R's."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

Place: TypeAlias = tuple[str, int] | None  # a formula's text, and a position in it

# R's binding powers. Any other %name% binds like "%%".
BINDING = {
    "~": 1, "|": 2, "&": 3, "!": 4, "==": 5, "!=": 5, "<": 5, ">": 5, "<=": 5, ">=": 5,
    "+": 6, "*": 7, "/": 7, "%%": 8, ":": 9, "-": 10, "^": 11,
}  # fmt: skip
CONSTANTS = {"TRUE": True, "True": True, "FALSE": False, "False": False, "NULL": None, "None": None}
PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.(?!\d))[\w.]*")


@dataclass(frozen=True)
class Name:
    name: str
    place: Place = field(default=None, compare=False, repr=False)

    def __str__(self) -> str:
        if PLAIN_NAME.fullmatch(self.name) and self.name not in CONSTANTS:
            return self.name
        return "`" + self.name.replace("\\", "\\\\").replace("`", "\\`") + "`"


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
        function, args, power = self.function, self.args, binding(self.function)
        if not power:
            keywords = (f"{Name(key)} = {value}" for key, value in self.keywords)
            return f"{function}({', '.join([*map(str, args), *keywords])})"
        if len(args) == 1:
            return function + _bracketed(args[0], power)
        if function == "+":
            rest = (
                f" - {_bracketed(negated, power + 1)}"
                if (negated := negation(arg)) is not None
                else f" + {_bracketed(arg, power + 1)}"
                for arg in args[1:]
            )
            return _bracketed(args[0], power) + "".join(rest)
        left, right = (power + 1, power) if function == "^" else (power, power + 1)
        sign = function if function in "^:/" else f" {function} "
        return _bracketed(args[0], left) + sign + _bracketed(args[1], right)


Expression: TypeAlias = Name | Literal | Call


def binding(function: str) -> int:
    """An operator's binding power, and 0 for anything else."""
    return BINDING["%%"] if function.startswith("%") else BINDING.get(function, 0)


def negation(expression: Expression) -> Expression | None:
    """The x of −x."""
    return (
        expression.args[0] if isinstance(expression, Call) and expression.function == "-" else None
    )


def title(expression: Expression) -> str:
    """For messages, tables and axes: a column's name needs no backticks there."""
    return expression.name if isinstance(expression, Name) else str(expression)


def nodes(expression: Expression) -> Iterator[Expression]:
    yield expression
    if isinstance(expression, Call):
        for part in (*expression.args, *(value for _, value in expression.keywords)):
            yield from nodes(part)


def names(expression: Expression) -> list[Name]:
    return [node for node in nodes(expression) if isinstance(node, Name)]


def _bracketed(expression: Expression, least: int) -> str:
    loose = isinstance(expression, Call) and 0 < binding(expression.function) < least
    return f"({expression})" if loose else str(expression)
