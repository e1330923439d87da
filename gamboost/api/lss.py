"""`gamboostLSS()` and `glmboostLSS()`: from arguments by parameter to one model."""

from collections.abc import Mapping, Sized
from typing import TypeAlias, TypeVar

import numpy as np

from gamboost.api.by_family import by_family
from gamboost.errors import flag, number, one_of, some, whole_number
from gamboost.families.lss.base import LSSFamily
from gamboost.families.lss.continuous import GaussianLSS
from gamboost.formula.formula import Formula, Sides, sides
from gamboost.frame.expression import Literal, Name, source
from gamboost.frame.frame import Objects
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow
from gamboost.learners.bdecomp import CONSTANT
from gamboost.learners.term import Term
from gamboost.linalg.threads import numerics
from gamboost.model.model import LSSModel
from gamboost.training.additive import additive_problem
from gamboost.training.call import entry
from gamboost.training.linear import linear_problem
from gamboost.training.sample import check_strata
from gamboost.training.settings import (
    PerParameter,
    Settings,
    boost_control,
    is_given,
    merged,
    names_our_way,
)
from gamboost.training.whole_fit import trained

Value = TypeVar("Value")
Each: TypeAlias = Value | Mapping[str, Value]  # for all parameters, or by parameter
_INTERCEPT = Term((), lambda _: [CONSTANT], call=Name(CONSTANT.label))


@entry
@names_our_way
@by_family
def gamboostLSS(
    formula: Each[str | Formula],
    data: Data,
    families: LSSFamily | None = None,
    *,
    method: str = "cyclic",
    descent: str = "auto",
    mstop: Each[int] | None = None,
    nu: Each[float] = 0.1,
    weights: PerRow = None,
    offset: Mapping[str, PerRow] | None = None,
    baselearner: str = "bbs",
    dfbase: float = 4,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    balance: bool = False,
    df_method: str = "rss",
    validation: Data | None = None,
    patience: int = 50,
    missing: str = "drop",
    reproduce: str | None = None,
) -> LSSModel:
    """Fit an additive predictor to each parameter of a distribution: location, scale and shape.

    Arguments that are not listed here are those of `gamboost`.

    Parameters
    ----------
    formula
        One for all parameters, or a mapping with one for each. "y ~ 1" fits a constant.
        An `offset()` belongs to the first parameter, and under `HurdleLSS` enters the zeros too.
    families
        By default `GaussianLSS()`.
    method
        "cyclic" updates each parameter in turn. "noncyclic" updates the one that gains most.
    descent
        "auto" takes Fisher's steps, which are on one scale for all parameters, whatever the
        response's unit. It takes gradient steps if the family has a `stabilization`.
    mstop, nu
        One number, or a mapping with one for each parameter. A noncyclic mstop is the total.
    offset
        A mapping from some parameters to their starting values, on the link scale. That of `mu`
        may also be a column's name or an array.

    Examples
    --------
    >>> formula = {"mu": "DEXfat ~ hipcirc + waistcirc", "sigma": "DEXfat ~ bols(hipcirc)"}
    >>> model = gb.gamboostLSS(formula, bodyfat, method="noncyclic")
    >>> bool(model.coef(parameter="sigma")["bols(hipcirc)"]["hipcirc"] > 0)
    True
    """
    family = _family(families, descent)
    settings = _settings(
        family, method, descent, mstop, nu, weights, offset, objects, control, progress, balance,
        validation, patience, missing, reproduce,
    )  # fmt: skip
    with numerics():
        table = Table(data)
        formulas = [
            own._replace(summands=tuple(_INTERCEPT if x == Literal(1) else x for x in own.summands))
            for own in _formulas(formula, table, family)
        ]
        problem = additive_problem(formulas, table, settings, baselearner, dfbase, df_method)
        return LSSModel(*trained(problem, settings))


@entry
@names_our_way
@by_family
def glmboostLSS(
    formula: Each[str | Formula],
    data: Data,
    families: LSSFamily | None = None,
    *,
    method: str = "cyclic",
    descent: str = "auto",
    center: bool = True,
    mstop: Each[int] | None = None,
    nu: Each[float] = 0.1,
    weights: PerRow = None,
    offset: Mapping[str, PerRow] | None = None,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    balance: bool = False,
    validation: Data | None = None,
    patience: int = 50,
    missing: str = "drop",
    reproduce: str | None = None,
) -> LSSModel:
    """As `gamboostLSS`, with a linear model for each parameter, as in `glmboost`.

    >>> model = gb.glmboostLSS("DEXfat ~ hipcirc", bodyfat, mstop=500)
    >>> model.coef(parameter="mu", off2int=True).round(1).to_dict()
    {'(Intercept)': -67.8, 'hipcirc': 0.9}
    """
    family = _family(families, descent)
    settings = _settings(
        family, method, descent, mstop, nu, weights, offset, objects, control, progress, balance,
        validation, patience, missing, reproduce,
    )  # fmt: skip
    with numerics():
        table, center = Table(data), flag("center", center) and settings.control.center
        problem = linear_problem(_formulas(formula, table, family), table, settings, center)
        return LSSModel(*trained(problem, settings))


def _family(given: object, descent: str) -> LSSFamily:
    if not isinstance(family := GaussianLSS() if given is None else given, LSSFamily):
        raise ValueError(
            f"families needs one with several parameters, and its brackets, as in "
            f"gb.GaussianLSS(), unlike {given!r}. For a single predictor, use gamboost or glmboost."
        )
    if descent == "fisher" and family.stabilization != "none":
        raise ValueError('descent="fisher" scales the steps itself. Leave out stabilization=.')
    return family


def _each(
    argument: str, given: Each[Value], family: LSSFamily, whole: bool = True
) -> dict[str, Value]:
    """In the family's order. If `whole`, no parameter may be missing."""
    known = family.parameters
    if not isinstance(given, Mapping):
        return dict.fromkeys(known, given)
    facts = f"{family!r} has the parameters {some(known)}".replace("stabilization='none'", "")
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{argument} names {some(unknown)}, but {facts}.")
    if whole and (missing := [name for name in known if name not in given]):
        hint = ' For a constant, write "y ~ 1".' * (argument == "formula")
        raise ValueError(f"{argument} lacks {some(missing)}: {facts}.{hint}")
    return {name: given[name] for name in known if name in given}


def _settings(
    family: LSSFamily, method: str, descent: str, mstop: Each[int] | None, nu: Each[float],
    weights: PerRow, offset: Mapping[str, PerRow] | None, objects: Objects | None,
    control: boost_control | None, progress: bool | None, balance: bool,
    validation: Data | None, patience: int, missing: str, reproduce: str | None,
) -> Settings:  # fmt: skip
    """Only the first predictor's offset may differ between rows."""
    cyclic = one_of("method", method, ["cyclic", "noncyclic"]) == "cyclic"
    if isinstance(mstop, Mapping) and not cyclic:
        raise ValueError('With method="noncyclic", mstop is one number: the total of the updates.')
    mstops = _each("mstop", boost_control.mstop if mstop is None else mstop, family)
    nus = _each("nu", nu, family)
    each = [merged(whole_number("mstop", mstops[k]), nus[k], control) for k in family.parameters]
    if not isinstance(offset, Mapping | None):
        example = f'{{"{family.parameters[0]}": ...}}'
        raise ValueError(f"offset must say which parameter it is for, as in {example}.")
    given: dict[str, PerRow] = _each("offset", offset or {}, family, whole=False)
    first, *others = ((name, given.get(name)) for name in family.parameters)
    if per_row := [name for name, x in others if isinstance(x, Sized)]:
        raise ValueError(f"Only {first[0]!r} can have an offset per row, and not {some(per_row)}.")
    constants = (x if x is None else number(f"The offset of {k}", x, -np.inf) for k, x in others)
    rounds = tuple(own.mstop for own in each if cyclic)
    several = PerParameter(method, rounds, tuple(own.nu for own in each), tuple(constants))
    return Settings(
        family, each[0], weights, first[1], objects, progress, balance,
        validation, patience, descent, several, missing, reproduce, is_given(mstop, control),
    )  # fmt: skip


def _formulas(formula: Each[str | Formula], table: Table, family: LSSFamily) -> list[Sides]:
    texts: dict[str, str | Formula] = _each("formula", formula, family)
    main = family.parameters[0]
    found = [first := sides(texts.pop(main), table)]
    for name, text in texts.items():
        if isinstance(text, str) and text.lstrip().startswith("~"):
            text = f"{source(first.response)} {text}"
        found.append(own := sides(text, table))
        if own.response != first.response:
            both = f"{first.response} for {main!r}, and {own.response} for {name!r}"
            raise ValueError(f"All formulas need the same response, but it is {both}.")
        check_strata(own, family)
        if own.offsets and isinstance(formula, Mapping):
            raise ValueError(f"Only {main!r} can have an offset(), and not {name!r}.")
    return found
