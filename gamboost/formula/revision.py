"""A formula written from its parts, and one that is given as a change to another."""

from collections.abc import Container, Sequence
from dataclasses import replace

from gamboost.errors import FormulaError
from gamboost.formula.additive import unquoted
from gamboost.formula.formula import DOT, Formula, Sides, sides
from gamboost.formula.parser import parse
from gamboost.frame.expression import (
    Call,
    Expression,
    Literal,
    Name,
    names,
    negation,
    nodes,
    source,
)
from gamboost.learners.term import Term


def text(parts: Sides) -> str:
    right = tuple(x.call if isinstance(x, Term) else x for x in _right_side(parts))
    return _spelled(Call("~", (parts.response, Call("+", right) if right[1:] else right[0])))


def as_formula(parts: Sides) -> Formula:
    pieces = [x if isinstance(x, Term) else source(x) for x in _right_side(parts)]
    return Formula(source(parts.response), pieces)


def _spelled(expression: Expression) -> str:
    """The expression's label or, if that rounds a number, its exact text."""
    return str(expression) if parse(str(expression)) == expression else source(expression)


def _right_side(parts: Sides) -> list[Expression | Term]:
    strata = [] if parts.strata is None else [Call("strata", (parts.strata,))]
    return [*parts.summands, *(Call("offset", (x,)) for x in parts.offsets), *strata]


def revised(old: Sides, change: str | Formula, labels: Container[str] | None) -> Sides:
    """The changed sides. `.` is the old side. Without `labels`, R's algebra does the removals."""

    columns = {name.name for x in _right_side(old) if not isinstance(x, Term) for name in names(x)}
    new = sides(_two_sided(change), columns - {"."})
    plain = [x for x in old.summands if not isinstance(x, Term)]
    intercepts = [x for x in plain if isinstance(negation(x) or x, Literal)]  # such as − 1
    whole = Call("+", tuple(x for x in plain if x not in intercepts))
    pieces: list[Expression | Term] = []
    for piece in _right_side(new):
        if piece == DOT:
            pieces += _right_side(old)
        elif isinstance(piece, Term):
            pieces.append(piece)
        elif (removal := negation(piece)) and (labels is not None or _is_special(removal)):
            each = (
                removal.args if isinstance(removal, Call) and removal.function == "+" else [removal]
            )
            gone = [x for one in each for x in _meant(unquoted(one), pieces, labels or ())]
            pieces = [x for x in pieces if x not in gone]
        else:
            pieces += [_with_dot_as(whole, piece), *(intercepts if DOT in nodes(piece) else ())]
    return Sides(_with_dot_as(old.response, new.response), tuple(pieces), ())


def keeps_terms(change: str | Formula | None) -> bool:
    """Whether a change's right side builds on the old one."""
    if change is None:
        return True

    right = _right_side(sides(_two_sided(change), ()))
    return any(DOT in nodes(piece) for piece in right if not isinstance(piece, Term))


def _two_sided(change: str | Formula) -> str | Formula:
    return f". {change}" if isinstance(change, str) and change.lstrip().startswith("~") else change


def _is_special(piece: Expression) -> bool:
    return isinstance(piece, Call) and piece.function in ("offset", "strata")


def _meant(
    removal: Expression, pieces: Sequence[Expression | Term], labels: Container[str]
) -> list[Expression]:
    """The terms that a removal means: one as written, all of a variable, or one by its label."""
    written = [x for x in pieces if not isinstance(x, Term)]
    if removal in written:
        return [removal]
    found: list[Expression] = []
    if isinstance(removal, Name):
        found = [x for x in written if removal in names(x) and not _is_special(x)]
    elif isinstance(removal, Call) and str(removal) in labels:
        found = [x for x in written if (x,) == removal.args]
    if not found:
        message = f"{removal} is no term of the formula, so it cannot be removed."
        raise FormulaError(message, removal.place)
    return found


def _with_dot_as(meaning: Expression, expression: Expression) -> Expression:
    if not isinstance(expression, Call):
        return meaning if expression == DOT else expression
    return replace(expression, args=tuple(_with_dot_as(meaning, x) for x in expression.args))
