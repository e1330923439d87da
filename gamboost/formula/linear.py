"""The right side of glmboost's formula: R's algebra of terms."""

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from itertools import groupby, takewhile
from typing import NamedTuple

import numpy as np

from gamboost.errors import FormulaError, one_of, some
from gamboost.formula.additive import warn_of_identifier
from gamboost.formula.formula import DOT, Sides, reveals
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.expression import Call, Expression, Literal, Name, negation, title
from gamboost.frame.frame import Frame, unknown_name
from gamboost.learners.basis.contrasts import CONTRASTS, coding, suffixes
from gamboost.learners.basis.encoders import Indicators, Numbers
from gamboost.learners.basis.linear_columns import (
    Block,
    Coded,
    Crossed,
    Slopes,
    with_missing_indicator,
)
from gamboost.learners.operators import OPERATORS
from gamboost.learners.term import LEARNERS, Term

MOST_INTERACTIONS = 20_000  # that one product or power may expand to
_ALGEBRA = ("+", "-", "*", ":", "/", "^", "%in%")

Interaction = tuple[int, ...]  # positions of variables, ascending; the intercept has none


class LinearPlan(NamedTuple):
    variables: tuple[Expression, ...]  # in order of first mention
    terms: tuple[Interaction, ...]

    @property
    def used(self) -> list[Expression]:
        return [self.variables[v] for v in sorted({v for term in self.terms for v in term})]

    def blocks(self, frame: Frame, contrasts: Mapping[str, str]) -> tuple[Block, ...]:
        """The design's columns. As in R, a factor gets contrasts if the term without it is in."""
        spanned = () in self.terms
        blocks: list[Block] = []
        for plain, terms in groupby(self.terms, partial(self._is_plain, frame)):
            if plain:
                variables = [self.variables[v] for (v,) in terms]
                blocks.append(Slopes(tuple(map(title, variables)), tuple(map(str, variables))))
                continue
            for term in terms:
                parts = []
                for v in term:
                    variable = self.variables[v]
                    column = frame.complete_in([variable]).variable(variable)
                    if isinstance(column, Factor):
                        reduced = spanned and self._covered(tuple(x for x in term if x != v), term)
                        contrast = contrasts.get(title(variable)) if reduced else "contr.dummy"
                        parts.append(_coded_factor(variable, column.observed(), contrast))
                        spanned = True
                    else:
                        ends = column.names if isinstance(column, Matrix) else ("",)
                        names = tuple(f"{variable}{end}" for end in ends)
                        parts.append(Coded(Numbers(variable, len(names)), None, names))
                blocks += with_missing_indicator(Crossed(tuple(parts)), frame)
        return tuple(blocks)

    def _is_plain(self, frame: Frame, term: Interaction) -> bool:
        if len(term) != 1 or not isinstance(variable := self.variables[term[0]], Name):
            return False
        has_missing = frame.scope.gaps and frame.scope.had_missing([variable])
        return isinstance(frame.columns.get(variable.name), np.ndarray) and not has_missing

    def _covered(self, rest: Interaction, term: Interaction) -> bool:
        earlier = takewhile(term.__ne__, self.terms)
        return not rest or any(set(rest) <= set(other) for other in earlier)


def chosen_contrasts(
    given: object, variables: Sequence[Expression], frame: Frame
) -> dict[str, str]:
    """The contrast of each factor, from a mapping or from one choice for all."""
    if given is None:
        return {}
    factors = [
        title(x) for x in variables if isinstance(frame.complete_in([x]).variable(x), Factor)
    ]
    chosen = given if isinstance(given, Mapping) else dict.fromkeys(factors, given)
    if unknown := [name for name in chosen if name not in factors]:
        raise ValueError(f"contrasts_arg names {some(unknown)}, which is no factor of the formula.")
    return {name: one_of("contrasts_arg", choice, CONTRASTS) for name, choice in chosen.items()}


def linear_plan(sides: Sides, columns: Sequence[str], taken: set[str]) -> LinearPlan:
    algebra = _Algebra([Name(name) for name in columns if name not in taken])
    terms: dict[Interaction, None] = {(): None}
    for summand in sides.summands:
        if isinstance(summand, Term):
            raise _no_learners(summand.call)
        removal = negation(summand)
        piece = summand if removal is None else removal
        if isinstance(removal, Name) and removal.name not in columns:
            raise unknown_name(removal, columns)
        adding = removal is None
        found: list[Interaction] = [()]
        if isinstance(piece, Literal) and piece.value in (0, 1):
            adding = adding == bool(piece.value)
        else:
            found = algebra.expand(piece)
        for term in found:
            if adding:
                terms.setdefault(term)
            else:
                terms.pop(term, None)
    variables = tuple(algebra.positions)
    used = {v for term in terms for v in term}
    # Of thousands of plain columns, only those with another role need a look.
    to_check = [v for v in used if not isinstance(x := variables[v], Name) or x.name in taken]
    barred = {v for v in to_check if reveals(sides.response, [variables[v]], variables[v])}
    if not (kept := sorted(filter(barred.isdisjoint, terms), key=len)):
        raise FormulaError("The formula has no terms.")
    return LinearPlan(variables, tuple(kept))


class _Algebra:
    def __init__(self, others: list[Name]) -> None:
        self._others = others
        self.positions: dict[Expression, int] = {}

    def expand(self, piece: Expression) -> list[Interaction]:
        if not (isinstance(piece, Call) and piece.function in _ALGEBRA):
            return [(v,) for v in self._leaves(piece)]
        if piece.function in "+-":
            terms: dict[Interaction, None] = {}
            for summand in piece.args if piece.function == "+" else [piece]:
                found = dict.fromkeys(self.expand(negation(summand) or summand))
                if negation(summand):
                    terms = {term: None for term in terms if term not in found}
                else:
                    terms |= found
            return list(terms)
        left, last = self.expand(piece.args[0]), piece.args[1]
        if piece.function == "^":
            if not (isinstance(last, Literal) and last.value in range(1, 21)):
                raise FormulaError("A power must be a whole number from 1 to 20.", last.place)
            return reduce(partial(_products, piece), [left] * int(str(last)))
        right = self.expand(last)
        if piece.function == "%in%":  # R crosses with all variables on the right, and adds none
            return _products(piece, left, [sum(right, ())])
        if piece.function == "/":
            return left + _products(piece, [sum(left, ())], right)
        return (left + right) * (piece.function == "*") + _products(piece, left, right)

    def _leaves(self, piece: Expression) -> list[int]:
        if isinstance(piece, Literal):
            raise FormulaError(f"{piece} is not a term. Arithmetic goes inside I().", piece.place)
        if isinstance(piece, Call) and piece.function in (*LEARNERS, *OPERATORS):
            raise _no_learners(piece)
        variables = self._others if piece == DOT else [piece]
        return [self.positions.setdefault(v, len(self.positions)) for v in variables]


def _products(piece: Call, left: list[Interaction], right: list[Interaction]) -> list[Interaction]:
    if len(left) * len(right) > MOST_INTERACTIONS:
        message = f"{piece} has more than {MOST_INTERACTIONS} products. Pass a matrix instead."
        raise FormulaError(message, piece.place)
    return list(dict.fromkeys(tuple(sorted({*a, *b})) for a in left for b in right))


def _no_learners(call: Expression) -> FormulaError:
    return FormulaError(f"This formula takes variables. For {call}, use gamboost().", call.place)


def _coded_factor(variable: Expression, factor: Factor, contrast: str | None) -> Coded:
    warn_of_identifier(factor, title(variable))
    contrast = contrast or ("contr.poly" if factor.ordered else "contr.treatment")
    if len(factor.levels) == 1:
        contrast = "contr.dummy"
    names = tuple(f"{variable}{suffix}" for suffix in suffixes(contrast, factor.labels))
    return Coded(Indicators(variable, factor.levels), coding(contrast, len(factor.levels)), names)
