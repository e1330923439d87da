"""A formula's two sides."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from gamboost.errors import FormulaError, warn
from gamboost.formula.parser import parse
from gamboost.formula.random import expanded, is_random
from gamboost.frame.expression import Call, Expression, Literal, Name, negation, nodes, title
from gamboost.learners.term import Term

DOT = Name(".")


@dataclass(frozen=True)
class Formula:
    """A formula that is built in code.

    Parameters
    ----------
    response
        A column's name, or an expression such as "Surv(time, event)".
    terms
        Base-learners, columns' names, or pieces of a formula such as "bbs(log(x))".

    Examples
    --------
    >>> terms = [gb.bbs(name, df=3) for name in ["hipcirc", "waistcirc"]]
    >>> gb.gamboost(gb.Formula("DEXfat", [*terms, "bols(log(age))"]), bodyfat).terms
    ['bbs(hipcirc, df = 3)', 'bbs(waistcirc, df = 3)', 'bols(log(age))']
    """

    response: str
    terms: Iterable[Term | str]

    def __post_init__(self) -> None:
        terms = [self.terms] if isinstance(self.terms, str | Term) else self.terms
        object.__setattr__(self, "terms", tuple(terms))
        are_terms = all(isinstance(term, Term | str) for term in self.terms)
        if not (are_terms and isinstance(self.response, str)):
            raise ValueError("A Formula takes the response's name and a list of terms.")

    def __str__(self) -> str:
        return f"{self.response} ~ {' + '.join(map(str, self.terms))}"


class Sides(NamedTuple):
    response: Expression
    summands: tuple[Expression | Term, ...]  # of the right side, without offsets and strata
    offsets: tuple[Expression, ...]
    strata: Expression | None = None

    @property
    def has_dot(self) -> bool:
        """Whether `.` occurs anywhere among the summands."""
        return any(DOT in nodes(x) for x in self.summands if not isinstance(x, Term))

    def apart(self) -> tuple["Sides", list[Call]]:
        """The sides without random effects, and those that no `-` removes."""
        removed = [negation(x) for x in self.summands if not isinstance(x, Term)]
        random = [x for x in self.summands if is_random(x) and x not in removed]
        others = (
            x for x in self.summands if isinstance(x, Term) or not is_random(negation(x) or x)
        )
        return self._replace(summands=tuple(others)), list(dict.fromkeys(random))


def sides(formula: str | Formula, columns: Container[str]) -> Sides:
    def name_or_tree(text: str) -> Expression:
        return Name(text) if text in columns else parse(text)

    if isinstance(formula, Formula):
        response = name_or_tree(formula.response)
        pieces = [name_or_tree(t) if isinstance(t, str) else t for t in formula.terms]
    elif not isinstance(formula, str):
        raise ValueError(f"The formula must be text or a Formula, not {type(formula).__name__}.")
    else:
        tree = parse(formula)
        if not (isinstance(tree, Call) and tree.function == "~" and len(tree.args) == 2):
            raise FormulaError("A formula reads: response ~ term + term.", (formula, 0))
        response, pieces = tree.args[0], [tree.args[1]]
    if "." in columns and any(map(_has_dot, pieces)):
        raise ValueError("A column is named '.', which a formula takes for all columns. Rename it.")
    summands: list[Expression | Term] = []
    offsets = []
    strata: list[Expression] = []
    for summand in (summand for piece in pieces for summand in _summands(piece)):
        if is_random(summand):
            summands += expanded(summand)
        elif isinstance(summand, Call) and is_random(removal := negation(summand)):
            summands += (Call("-", (x,), place=summand.place) for x in expanded(removal))
        elif not (isinstance(summand, Call) and summand.function in ("offset", "strata")):
            summands.append(summand)
        elif summand.function == "strata":
            if summand.keywords or not summand.args:
                raise FormulaError("strata() takes one or more variables.", summand.place)
            strata += summand.args
        elif len(summand.args) == 1 and not summand.keywords:
            offsets.append(summand.args[0])
        else:
            raise FormulaError("offset() takes one argument.", summand.place)
    if len(strata) > 1:
        strata = [Call("interaction", tuple(strata), (("sep", Literal(", ")),))]
    return Sides(response, tuple(summands), tuple(dict.fromkeys(offsets)), *strata)


def reveals(response: Expression, variables: Iterable[Expression], term: object) -> bool:
    """Whether a term holds the response, and so is left out. If so, this warns."""
    if found := any(part == response for variable in variables for part in nodes(variable)):
        warn(f"The response {title(response)!r} is no covariate, so {term} is left out.")
    return found


def _has_dot(piece: Expression | Term) -> bool:
    """Whether `.` occurs as a term, and not as the argument of a function."""
    if isinstance(piece, Call) and not piece.function[0].isalpha():
        return any(map(_has_dot, piece.args))
    return piece == DOT


def _summands(piece: Expression | Term) -> Iterator[Expression | Term]:
    if not (isinstance(piece, Call) and piece.function == "+"):
        yield piece
        return
    for summand in piece.args:
        # A removal inside brackets applies only there, so such a sum stays whole.
        removes = isinstance(summand, Call) and any(negation(arg) for arg in summand.args)
        yield from [summand] if removes else _summands(summand)
