"""`parameter=` and `which=` together: the predictors that a call reads, and their terms."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from gamboost.effects.which import Chosen, Which, listed, resolved
from gamboost.errors import one_of, some
from gamboost.fit.fit import Fit, Structure


class Part(NamedTuple):
    name: str
    position: int  # among the predictors
    fit: Fit  # of this predictor alone
    terms: Chosen
    named: tuple[str, ...] = ()  # in `which`. Of trees on many variables, only those are shown.


def position_of(structure: Structure, parameter: str) -> int:
    return structure.parameters.index(one_of("parameter", parameter, structure.parameters))


def narrowed(fit: Fit, parameter: str | None) -> Fit:
    return fit if parameter is None else fit.of(position_of(fit.structure, parameter))


def is_joint(structure: Structure, parameter: str | None) -> bool:
    """Does a call read several predictors, so that its result must say which is which?"""
    return parameter is None and len(structure.predictors) > 1


def parts(fit: Fit, parameter: str | None, which: Which | None) -> list[Part]:
    """Without a parameter: all predictors, or those that have a term of `which`."""
    structure, found = fit.structure, []
    asked = [] if which is None else listed(which)
    terms = None if which is None else resolved(narrowed(fit, parameter).structure, asked)
    named = tuple(one for one in asked if isinstance(one, str))
    if not is_joint(structure, parameter):
        k = 0 if parameter is None else position_of(structure, parameter)
        return [Part(structure.parameters[k], k, fit.of(k), terms, named)]
    for k, (own, _, name) in enumerate(structure.predictors):
        chosen = terms and [term - own.start for term in terms if term in own]
        if chosen or not terms:
            found.append(Part(name, k, fit.of(k), chosen, named))
    return found


def one_part(fit: Fit, parameter: str | None, which: Which | None) -> Part:
    first, *others = found = parts(fit, parameter, which)
    if others:
        raise ValueError(f"Give parameter= as one of {some([part.name for part in found])}.")
    return first


def tabled(
    fit: Fit, parameter: str | None, which: Which | None,
    read: Callable[[Part], pd.Series | pd.DataFrame],
) -> pd.Series | pd.DataFrame:  # fmt: skip
    """One predictor's values per row, or those of several side by side."""
    each = {part.name: read(part) for part in parts(fit, parameter, which)}
    if is_joint(fit.structure, parameter):
        return pd.concat(each, axis=1, names=["parameter"])
    return each.popitem()[1]
