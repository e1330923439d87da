"""Random effects as in lme4: (1 | g), (1 + t | g), (0 + t | g), (1 + t || g), (1 | a/b)."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TypeGuard

from gamboost.errors import FormulaError
from gamboost.frame.expression import Call, Expression, Literal, Name, negation, title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.brandom import random_effect
from gamboost.learners.term import LEARNERS, Context, Term

_LOGIC = ("|", "||", "&", "!", "==", "!=", "<", ">", "<=", ">=", "%in%")


def is_random(piece: object) -> TypeGuard[Call]:
    """A bar between comparisons is R's "or"."""
    if not (isinstance(piece, Call) and piece.function in ("|", "||")):
        return False
    return not any(isinstance(side, Call) and side.function in _LOGIC for side in piece.args)


def expanded(piece: Call) -> Iterator[Call]:
    """The terms that one stands for, each with a single bar and a single factor."""
    left, right = piece.args
    lefts = [left]
    if piece.function == "||":
        intercept, slopes = _effects(left)
        lefts = [Literal(1.0)] * intercept + [Call("+", (Literal(0.0), x)) for x in slopes]
    for group in _nested(right):
        yield from (Call("|", (own, group), place=piece.place) for own in lefts)


def _nested(group: Expression) -> list[Expression]:
    if not (isinstance(group, Call) and group.function == "/"):
        return [group]
    outer = _nested(group.args[0])
    return [*outer, *(Call(":", (outer[-1], inner)) for inner in _nested(group.args[1]))]


def _effects(left: Expression) -> tuple[bool, tuple[Expression, ...]]:
    """Whether there is an intercept, and the slopes."""
    intercept, slopes = True, []
    for one in left.args if isinstance(left, Call) and left.function == "+" else [left]:
        if isinstance(value := negation(one) or one, Literal) and value.value in (0, 1):
            intercept = bool(value.value) == (value is one)
        elif _is_variable(one):
            slopes.append(one)
        else:
            way = "Before the bar stand 1 or 0, and variables. Arithmetic goes inside I()."
            raise FormulaError(f"{one} is no random slope. {way}", one.place)
    if not (intercept or slopes):
        raise FormulaError("This random effect has neither an intercept nor a slope.", left.place)
    return intercept, tuple(dict.fromkeys(slopes))


def _is_variable(piece: Expression) -> bool:
    if isinstance(piece, Call):
        return piece.function[0].isalpha() and piece.function not in LEARNERS
    return isinstance(piece, Name) and piece.name != "."


def _crossed(group: Expression) -> list[Expression]:
    if isinstance(group, Call) and group.function == ":":
        return [part for side in group.args for part in _crossed(side)]
    if not _is_variable(group):
        way = "After the bar stands g, a:b or a/b. For crossed factors, write (1 | a) + (1 | b)."
        raise FormulaError(f"{group} is no grouping factor. {way}", group.place)
    return [group]


def random_term(piece: Call) -> Term:
    """For one of `expanded`."""
    parts = _crossed(piece.args[1])
    # Whole numbers are labels here, where a:b would be the range between them.
    options = ("sep", Literal(":")), ("lex_order", Literal(True))
    group = Call("interaction", tuple(parts), options) if parts[1:] else parts[0]
    term = random_effect(group, ":".join(map(title, parts)), *_effects(piece.args[0]))

    def build(context: Context) -> list[Basis]:
        basis = term.build(context)
        assert isinstance(basis, Basis)
        return [replace(basis, label=f"({piece})")]

    return replace(term, build=build, call=piece)
