"""`which=`: from positions, labels and variables' names to terms."""

import re
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import TypeAlias

import numpy as np

from gamboost.errors import FormulaError, suggestion, whole_number
from gamboost.fit.fit import Structure
from gamboost.formula.parser import parse
from gamboost.frame.expression import title
from gamboost.learners.basis.missing_values import MISSING
from gamboost.learners.term import LEARNERS

Which: TypeAlias = int | str | Iterable[int | str]
Chosen: TypeAlias = list[int] | None  # terms, or the default choice


def resolved(structure: Structure, which: Which) -> list[int]:
    """In the order asked for, and each term once."""
    return list(dict.fromkeys(term for one in listed(which) for term in _terms(structure, one)))


def listed(which: Which) -> list[int | str]:
    return [which] if isinstance(which, str | int) or not np.iterable(which) else list(which)


def _terms(structure: Structure, one: object) -> list[int]:
    count = len(structure.labels)
    if isinstance(one, Integral):
        return [whole_number("A position in which", one, 0, count - 1)]
    if not (text := str(one)):
        return list(range(count))
    spellings = [text]
    if text not in structure.positions:
        with suppress(FormulaError):
            spellings.append(str(parse(text)))
    for spelling in spellings:
        if spelling in structure.positions:
            own = (spelling, spelling + MISSING)  # glmboost has a column for the gaps
            return [structure.positions[label] for label in own if label in structure.positions]
    aliases = [_aliases(structure, term) for term in range(count)]
    if found := [term for term in range(count) if aliases[term].intersection(spellings)]:
        return found
    if (learner := text.removesuffix("(")) in LEARNERS:
        labels = enumerate(structure.labels)
        if found := [term for term, label in labels if re.search(rf"\b{learner}\(", label)]:
            return found
    hint = suggestion(text, sorted(set(structure.labels).union(*aliases)))
    raise ValueError(f"which={one!r} is no term or variable of the model.{hint}")


def _aliases(structure: Structure, term: int) -> set[str]:
    """The names that stand for a term, among others."""
    names = {*structure.columns([term]), *map(title, structure.terms.variables[term])}
    names.add(structure.terms.labels[term])  # without its parameter
    return names | {group} if (group := structure.terms.groups.get(term)) else names
