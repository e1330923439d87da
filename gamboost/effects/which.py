"""`parameter=` and `which=`: the predictors that a call reads, and their terms."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from numbers import Integral
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from gamboost.errors import FormulaError, one_of, some, suggestion, whole_number
from gamboost.fit.fit import Fit, Structure
from gamboost.formula.parser import parse
from gamboost.frame.expression import title
from gamboost.learners.basis.missing_values import MISSING
from gamboost.learners.brandom import RandomEffect
from gamboost.learners.term import LEARNERS

Which: TypeAlias = int | str | Iterable[int | str]
Chosen: TypeAlias = list[int] | None  # terms, or the default choice


class Part(NamedTuple):
    """One predictor of a model, with the terms that a call has asked for."""

    position: int  # among the predictors
    fit: Fit  # of this predictor alone
    terms: Chosen
    named: tuple[str, ...] = ()  # in `which`. Of trees on many variables, only those are shown.

    @property
    def structure(self) -> Structure:
        return self.fit.structure

    @property
    def name(self) -> str:
        return self.structure.parameters[0]

    @property
    def named_columns(self) -> list[str]:
        """The columns of its terms that `which` names, as they are or as in "log(x)"."""
        found = (column_named(self.structure, self.terms or (), name) for name in self.named)
        return list(dict.fromkeys(name for name in found if name is not None))


def column_named(structure: Structure, terms: Iterable[int], name: object) -> str | None:
    """The column that a name stands for in some terms, if there is just one."""
    for variable in (x for term in terms for x in structure.terms.variables[term]):
        columns = structure.scope.column_names([variable])
        if name in columns:
            return str(name)
        if len(columns) == 1 and name == title(variable):
            return columns[0]
    return None


def position_of(structure: Structure, parameter: str) -> int:
    """A parameter's position among the predictors."""
    return structure.parameters.index(one_of("parameter", parameter, structure.parameters))


def of_parameter(fit: Fit, parameter: str | None) -> Fit:
    """One parameter's predictor as a fit of its own, or for None the whole fit."""
    return fit if parameter is None else fit.of(position_of(fit.structure, parameter))


def is_joint(structure: Structure, parameter: str | None) -> bool:
    """Does a call read several predictors, so that its result must say which is which?"""
    return parameter is None and len(structure.predictors) > 1


def parts(fit: Fit, parameter: str | None, which: Which | None) -> list[Part]:
    """The parameter's predictor. Without one: all, or those that have a term of `which`."""
    asked = [] if which is None else listed(which)
    terms = None if which is None else resolved(of_parameter(fit, parameter).structure, asked)
    named = tuple(one for one in asked if isinstance(one, str))
    if not is_joint(fit.structure, parameter):
        k = 0 if parameter is None else position_of(fit.structure, parameter)
        return [Part(k, fit.of(k), terms, named)]
    each = (
        Part(k, fit.of(k), terms and [term - own.start for term in terms if term in own], named)
        for k, (own, _, _) in enumerate(fit.structure.predictors)
    )
    return [part for part in each if part.terms or not terms]


def one_part(fit: Fit, parameter: str | None, which: Which | None) -> Part:
    """The only one of `parts`. Several are an error."""
    return only(parts(fit, parameter, which))


def only(found: list[Part]) -> Part:
    if len(found) > 1:
        raise ValueError(f"Give parameter= as one of {some([part.name for part in found])}.")
    return found[0]


def whole_part(fit: Fit, which: Which | None) -> Part:
    """All predictors as one part, for what depends on them together."""
    asked = [] if which is None else listed(which)
    terms = None if which is None else resolved(fit.structure, asked)
    return Part(0, fit, terms, tuple(one for one in asked if isinstance(one, str)))


def by_parameter(
    fit: Fit, parameter: str | None, which: Which | None,
    read: Callable[[Part], pd.Series | pd.DataFrame],
) -> pd.Series | pd.DataFrame:  # fmt: skip
    """One predictor's values per row, or those of several side by side."""
    each = {part.name: read(part) for part in parts(fit, parameter, which)}
    if not is_joint(fit.structure, parameter):
        return each.popitem()[1]
    found = list(each.values())
    if found and all(x.ndim == 1 and x.dtype == float and x.index is found[0].index for x in found):
        values = np.array([x.values for x in found]).T  # `concat` is slow on a few rows
        return pd.DataFrame(values, found[0].index, pd.Index([*each], name="parameter"), copy=False)
    return pd.concat(each, axis=1, names=["parameter"])


def resolved(structure: Structure, which: Which) -> list[int]:
    """The positions of the terms, in the order asked for, and each once."""
    return list(dict.fromkeys(term for one in listed(which) for term in _terms(structure, one)))


def listed(which: Which) -> list[int | str]:
    return [which] if isinstance(which, str | int) or not np.iterable(which) else list(which)


def _terms(structure: Structure, one: object) -> list[int]:
    """The terms of one position, label, variable or base-learner."""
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
            own = (spelling, spelling + MISSING)  # glmboost has a column for the missing values
            return [structure.positions[label] for label in own if label in structure.positions]
    aliases = [_aliases(structure, term) for term in range(count)]
    if found := [term for term in range(count) if aliases[term].intersection(spellings)]:
        return found
    if found := [term for term in structure.random_terms if text in structure.columns([term])]:
        return found
    if (learner := text.removesuffix("(")) in LEARNERS:
        pattern = rf"\b{learner}\(" + r"|(^|: )\(.* \| " * (learner == "brandom")
        labels = enumerate(structure.labels)
        if found := [term for term, label in labels if re.search(pattern, label)]:
            return found
    hint = suggestion(text, sorted(set(structure.labels).union(*aliases)))
    raise ValueError(f"which={one!r} is no term or variable of the model.{hint}")


def _aliases(structure: Structure, term: int) -> set[str]:
    """The names that pick a term, perhaps with others: its label, variables and group."""
    label = structure.terms.labels[term]  # without its parameter
    is_on_levels = structure.terms.kinds[term] in ("random", "levels")
    if is_on_levels and isinstance(basis := structure.terms[term], RandomEffect):
        # The name of a slope means its fixed effect, if there is one.
        group = structure.scope.column_names(basis.random_groups)
        return {label, label[1:-1], basis.factor, *group[: len(group) == 1]}
    variables = map(title, structure.terms.variables[term])
    return {label, structure.terms.groups.get(term, label), *structure.columns([term]), *variables}
