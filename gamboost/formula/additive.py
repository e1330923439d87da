"""The right side of gamboost's formula: a sum of base-learners.

It is read twice. `plan` needs only the table's names, and says which columns to read.
`specify` then evaluates the terms' options on the complete rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from gamboost.errors import FormulaError, is_built_in, suggestion, warn
from gamboost.formula.formula import DOT, Sides, reveals
from gamboost.formula.random import is_random, random_term
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Call, Expression, Literal, Name, names, negation, title
from gamboost.frame.frame import Frame, unknown_function, unknown_name
from gamboost.frame.functions.registry import FUNCTIONS, REMEMBERING
from gamboost.frame.lookups import Lookup
from gamboost.frame.ranges import ColumnRange, as_range
from gamboost.learners.operators import OPERATORS, by_class, combine
from gamboost.learners.term import LEARNERS, R_KEYWORDS, Term, parameters, takes_variable

_NOT_OFFERED = ("bkernel", "bns", "bss")
_NO_INDEX = "index", Literal(None)  # mboost's default, which scripts write out
_PYTHON_KEYWORDS = {r: python for python, r in R_KEYWORDS.items()}

Classes = Callable[[str], Factor]  # the margin of classes that a name stands for


class Bare(NamedTuple):
    """What a variable stands for, outside any base-learner."""

    baselearner: str
    df: float
    penalises_factors: bool


class Plan(NamedTuple):
    pieces: tuple[Expression | Term, ...]
    variables: tuple[Expression, ...]
    options: tuple[Expression, ...]
    lookups: tuple[Lookup, ...]

    def followed_by(self, other: "Plan") -> "Plan":
        return Plan._make(mine + theirs for mine, theirs in zip(self, other, strict=True))

    @property
    def indices(self) -> set[Expression]:
        return {lookup.index for lookup in self.lookups}

    @property
    def objects(self) -> dict[str, object]:
        return {k: v for p in self.pieces if isinstance(p, Term) for k, v in p.objects.items()}


def plan(
    sides: Sides, columns: Sequence[str], taken: set[str],
    own_functions: Sequence[str], per_class: bool,
) -> Plan:  # fmt: skip
    """The terms and what they read. `.` leaves out the `taken` columns, such as the response."""
    summands = sides.summands
    removed = [x for s in summands if not isinstance(s, Term) and (x := negation(s)) is not None]
    for removal in removed:
        if isinstance(removal, Name) and removal.name not in columns:
            raise unknown_name(removal, columns)
        if not isinstance(removal, Name) and removal not in summands:
            message = f"{removal} is no term of the formula, so it cannot be removed."
            hint = " Each term has its own intercept: see bols(x, intercept = FALSE)."
            raise FormulaError(message + hint * isinstance(removal, Literal), removal.place)
    kept = [s for s in summands if isinstance(s, Term) or (not negation(s) and s not in removed)]
    kept = [random_term(piece) if is_random(piece) else piece for piece in kept]
    pieces = [piece if isinstance(piece, Term) else unquoted(piece) for piece in kept]
    variables: list[Expression] = []
    options: list[Expression] = []
    for piece in pieces.copy():
        roles = list(_roles(piece, own_functions, per_class))
        if reveals(sides.response, (x for x, is_variable in roles if is_variable), piece):
            pieces.remove(piece)
            continue
        for expression, is_variable in roles:
            (variables if is_variable else options).append(expression)
    in_ranges = _columns_in_ranges(variables, columns, sides.response)
    if DOT in pieces:
        random = (x for x in pieces if isinstance(x, Term) and is_random(x.call))
        # A random slope varies around a fixed one, which `.` must still give.
        fixed = Counter(variables) - Counter(x for term in random for x in term.variables[1:])
        used = taken | in_ranges | {name.name for x in (*fixed, *removed) for name in names(x)}
        others = [Name(name) for name in columns if name not in used]
        at = pieces.index(DOT)
        pieces[at:] = [*others, *(piece for piece in pieces[at:] if piece != DOT)]
        variables = [variable for variable in variables if variable != DOT] + list(others)
    if not pieces:
        raise FormulaError("The formula has no terms.")
    lookups = tuple(lookup for piece in pieces for lookup in _lookups(piece))
    return Plan(tuple(pieces), tuple(variables), tuple(options), lookups)


def _columns_in_ranges(
    variables: Sequence[Expression], columns: Sequence[str], response: Expression
) -> set[str]:
    found: set[str] = set()
    for span in (x for x in variables if isinstance(x, ColumnRange)):
        found.update(span.parts(columns))
        for name in names(response)[:1]:
            if name.name in found:
                message = f"The columns {span.name} include the response {name.name!r}."
                raise FormulaError(message, span.place)
    return found


def specify(piece: Expression | Term, frame: Frame, bare: Bare, classes: Classes | None) -> Term:
    if isinstance(piece, Term):
        return piece
    frame = frame.complete_in([piece])
    if not _is_learner(piece):
        piece = _expanded(piece, frame, bare)
    assert isinstance(piece, Call)
    try:
        if piece.function in OPERATORS:
            left, right = (specify(arg, frame, bare, None) for arg in piece.args)
            if piece.function == "%O%" and classes:
                term = by_class(left, right, classes)
            else:
                term = combine(piece.function, left, right)
        else:
            term = _called(piece, frame)
    except FormulaError:
        raise
    except (TypeError, ValueError) as error:
        raise FormulaError(f"{piece}: {error}", piece.place) from error
    return replace(term, call=piece)


def _is_learner(piece: Expression) -> bool:
    return isinstance(piece, Call) and (piece.function in LEARNERS or piece.function in OPERATORS)


def _is_variable(call: Call, key: int | str, value: Expression) -> bool:
    return takes_variable(LEARNERS[call.function], key) and value != Literal(None)


def _roles(
    piece: Expression | Term, own_functions: Sequence[str], per_class: bool
) -> Iterator[tuple[Expression, bool]]:
    """Each expression of a term, and whether it is a variable or an option."""
    if isinstance(piece, Term):
        yield from ((x, True) for x in (*piece.variables, piece.index) if x is not None)
    elif not isinstance(piece, Call) or not _is_learner(piece):
        _check_bare(piece, own_functions)
        yield piece, True
    elif piece.function in OPERATORS:
        for operand in piece.args:
            if not _is_learner(operand):
                message = f"{piece.function} joins base-learners, such as bbs(x) and bols(g)."
                raise FormulaError(message, operand.place)
        yield from _roles(piece.args[0], own_functions, False)
        for expression, is_variable in _roles(piece.args[1], own_functions, False):
            if not (is_variable and per_class and piece.function == "%O%"):
                yield expression, is_variable
    else:
        _check_keywords(piece)
        for key, value in _arguments(piece):
            is_curve = piece.function == "bsignal" and key in (0, "M")
            yield as_range(value) if is_curve else value, _is_variable(piece, key, value)


def _lookups(piece: Expression | Term) -> Iterator[Lookup]:
    if isinstance(piece, Term) and piece.index is not None:
        yield Lookup(piece.index, piece.variables)
    elif isinstance(piece, Call) and piece.function in OPERATORS:
        yield from (lookup for operand in piece.args for lookup in _lookups(operand))
    elif isinstance(piece, Call) and _is_learner(piece):
        given = {key: x for key, x in _arguments(piece) if _is_variable(piece, key, x)}
        if (index := given.pop("index", None)) is not None and given:
            yield Lookup(index, tuple(given.values()))


def _arguments(call: Call) -> list[tuple[int | str, Expression]]:
    return [*enumerate(call.args), *call.keywords]


def _check_bare(piece: Expression, own_functions: Sequence[str]) -> None:
    if isinstance(piece, Literal):
        message = f"{piece} is not a term. Each base-learner brings its own intercept."
        raise FormulaError(message, piece.place)
    if not isinstance(piece, Call):
        return
    if piece.function in ("*", ":"):
        x, z = piece.args
        raise FormulaError(
            f"gamboost() has no interaction {piece}. Write bbs({x}, by = {z}) for a varying "
            f"effect, bols({x}) %X% bols({z}) for a product of terms, bspatial({x}, {z}) for a "
            f"surface, or I({x} * {z}) for the plain product.",
            piece.place,
        )
    if piece.function in _NOT_OFFERED:
        raise FormulaError(f"mboost's {piece.function}() is not available.", piece.place)
    if not piece.function[0].isalpha() and piece.function not in ("[", *own_functions):
        raise FormulaError(f"{piece} is not a term. Arithmetic goes inside I().", piece.place)
    if piece.function not in (*FUNCTIONS, *REMEMBERING, *own_functions):
        raise unknown_function(piece, LEARNERS)


def _check_keywords(call: Call) -> None:
    taken = parameters(LEARNERS[call.function]).values()
    known = [R_KEYWORDS.get(p.name, p.name) for p in taken if p.kind != p.VAR_POSITIONAL]
    for key, value in () if any(p.kind == p.VAR_KEYWORD for p in taken) else call.keywords:
        if key not in known and (key, value) != _NO_INDEX:
            hint = suggestion(key, known) or f" It takes {', '.join(known)}."
            if key == "constraint":
                hint = " Constraints belong to bmono()."
            message = f"{call.function}() has no argument {key!r}.{hint}"
            raise FormulaError(message, _key_place(key, value))


def _key_place(key: str, value: Expression) -> tuple[str, int] | None:
    if value.place is None:
        return None
    text, at = value.place
    found = [m.start() for m in re.finditer(re.escape(key).replace(r"\.", "[._]"), text[:at])]
    return text, found[-1] if found else at


def unquoted(piece: Expression) -> Expression:
    """The term with quoted columns, as in Python's bbs("x", by="g"), turned into names."""
    if not (isinstance(piece, Call) and _is_learner(piece)):
        return piece

    def argument(key: int | str, value: Expression) -> Expression:
        if piece.function in OPERATORS:
            return unquoted(value)
        quoted = value.value if isinstance(value, Literal) else None
        is_name = isinstance(quoted, str) and _is_variable(piece, key, value)
        return Name(str(quoted), value.place) if is_name else value

    args = tuple(argument(position, value) for position, value in enumerate(piece.args))
    keywords = tuple((key, argument(key, value)) for key, value in piece.keywords)
    return replace(piece, args=args, keywords=keywords)


def _called(call: Call, frame: Frame) -> Term:
    def argument(key: int | str, value: Expression) -> object:
        return value if _is_variable(call, key, value) else frame.evaluate(value)

    args = [argument(position, value) for position, value in enumerate(call.args)]
    keywords = {_PYTHON_KEYWORDS.get(key, key): argument(key, x) for key, x in call.keywords}
    if is_built_in(function := LEARNERS[call.function]):  # NULL stands for the default
        keywords = {key: value for key, value in keywords.items() if value is not None}
    return function(*args, **keywords)


def _expanded(variable: Expression, frame: Frame, bare: Bare) -> Call:
    """The base-learner that a bare variable stands for."""
    column = frame.variable(variable) if len(frame) else None
    baselearner = bare.baselearner
    has_df = bare.baselearner == "bbs"
    if isinstance(column, Factor):
        warn_of_identifier(column, title(variable))
        if baselearner in ("bbs", "bols"):  # unpenalised, many levels would outbid all else
            baselearner = "bols"
            has_df = bare.penalises_factors and len(column.observed().levels) > bare.df
    elif isinstance(column, Matrix) and len(column.names) > 1 and baselearner == "bbs":
        way = f"Write bols({variable}) or, for a spline, bbs()."
        raise FormulaError(f"{variable} has several columns. {way}", variable.place)
    keywords = (("df", Literal(bare.df)),) if has_df else ()
    return Call(baselearner, (variable,), keywords, variable.place)


def warn_of_identifier(factor: Factor, name: str) -> None:
    count = len(factor.observed().levels)
    if count > max(len(factor) / 2, 5):
        warn(
            f"{name!r} has {count} levels in {len(factor)} rows, such as {factor.labels[0]!r}. "
            f"If it is an identifier, leave it out: . - {Name(name)}"
        )
