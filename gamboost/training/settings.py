"""The arguments that all fitting functions share, and those of mboost that have another form."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from inspect import signature
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple, ParamSpec, TypeVar

from gamboost.conventions import Conventions
from gamboost.errors import flag, number, one_of, whole_number
from gamboost.families.base import Family, has_information, has_own_loss
from gamboost.families.continuous import Gaussian
from gamboost.families.lss.base import LSSFamily
from gamboost.fit.fit import Predictor
from gamboost.frame.frame import Objects
from gamboost.frame.matrix import Observations
from gamboost.frame.weights import PerRow

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_CORES = "Use n_jobs=: 1 for lapply, and nothing for all cores."
INSTEAD = {
    "oobweights": "Give the held-out rows as validation=, or use cvrisk() with one fold.",
    "papply": _CORES,
    "mc_cores": _CORES,
    "mc_preschedule": _CORES,
    "na_action": "Rows with missing values are dropped, with a warning.",
    "contrasts_arg": "It is contrasts_arg= in glmboost(), and else bols(g, contrasts.arg = ...).",
    "subset": "Pass those rows of the table as the data.",
}


def names_our_way(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    known = signature(function).parameters
    instead = INSTEAD | ({"family": "As in R, it is families=."} if "families" in known else {})

    @wraps(function)
    def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for key in keywords.keys() - known.keys():
            if way := instead.get(key.replace(".", "_")):
                raise TypeError(f"{function.__name__}() has no argument {key!r}. {way}")
        return function(*args, **keywords)

    return checked


@dataclass(frozen=True)
class boost_control:
    """mboost's spelling of `mstop` and `nu`, for the argument `control`.

    `trace=True` shows a progress bar, and `center=False` is passed on to glmboost. For
    `risk="oobag"` and `stopintern`, use `validation=` or `Model.cvrisk`.

    >>> gb.gamboost("DEXfat ~ age", bodyfat, control=gb.boost_control(mstop=20, nu=0.3)).mstop
    20
    """

    mstop: int = 100
    nu: float = 0.1
    risk: str = field(default="inbag", repr=False)
    stopintern: bool = field(default=False, repr=False)
    center: bool = field(default=True, repr=False)
    trace: bool = field(default=False, repr=False)

    def __post_init__(self) -> None:
        if isinstance(self.mstop, Mapping) or isinstance(self.nu, Mapping):
            raise ValueError("mstop and nu by parameter go directly to gamboostLSS or glmboostLSS.")
        object.__setattr__(self, "mstop", whole_number("mstop", self.mstop))
        object.__setattr__(self, "nu", number("nu", self.nu, 0, 1, "(]"))
        if one_of("risk", self.risk, ["inbag", "oobag", "none"]) == "oobag" or self.stopintern:
            raise ValueError(f'For risk="oobag" and stopintern: {INSTEAD["oobweights"]}')
        flag("center", self.center)
        flag("trace", self.trace)


class PerParameter(NamedTuple):
    """What a family with several predictors needs besides."""

    method: str
    mstops: tuple[int, ...]  # empty unless cyclic
    nus: tuple[float, ...]
    further_constants: tuple[float | None, ...]


@dataclass(frozen=True)
class Settings:
    """As the user gave them. Those that need no data are checked at once."""

    given_family: Family | None
    control: boost_control
    weights: PerRow
    offset: PerRow
    given_objects: Objects | None
    progress: bool | None
    balance: bool
    validation: Observations | None
    patience: int
    descent: str
    several: PerParameter | None = None
    missing: str = "drop"
    reproduce: str | None = None
    has_mstop: bool = True  # or else validation rows alone decide when to stop

    def __post_init__(self) -> None:
        if not isinstance(given := self.given_family, Family | None):
            raise ValueError(f"family needs its brackets, as in gb.Binomial(), unlike {given!r}.")
        if given and given.has_several_predictors and not self.several:
            raise ValueError(f"{given!r} has several predictors. Use gamboostLSS or glmboostLSS.")
        if not isinstance(self.given_objects, Mapping | None):
            raise ValueError("objects must be a mapping from names to objects.")
        if self.progress is None and self.control.trace:
            object.__setattr__(self, "progress", True)
        one_of("missing", self.missing, ["drop", "keep"])
        Conventions.of(self.reproduce)
        flag("balance", self.balance)
        whole_number("patience", self.patience, 1)
        is_fisher = one_of("descent", self.descent, ["auto", "gradient", "fisher"]) == "fisher"
        if is_fisher and not has_information(family := self.family):
            way = ", or define its fisher(y, f)" * has_own_loss(family)
            raise ValueError(
                f'descent="fisher" needs a likelihood, and {family!r} is not known to be one. '
                f'Use descent="gradient"{way}.'
            )

    @property
    def objects(self) -> Objects:
        return self.given_objects or {}

    @property
    def conventions(self) -> Conventions:
        return Conventions.of(self.reproduce)

    @cached_property
    def family(self) -> Family:
        return (self.given_family or Gaussian()).with_conventions(self.conventions)

    def predictors(self, sizes: Sequence[int]) -> tuple[Predictor, ...]:
        """From each one's number of terms."""
        spans = starmap(range, pairwise(accumulate(sizes, initial=0)))
        if self.several and isinstance(self.family, LSSFamily):
            return tuple(map(Predictor, spans, self.several.nus, self.family.parameters))
        return (Predictor(next(spans), self.control.nu),)


def is_given(mstop: object, control: boost_control | None) -> bool:
    return mstop is not None or control is not None


def merged(mstop: int | None, nu: float, control: boost_control | None) -> boost_control:
    default = boost_control()
    direct = boost_control(default.mstop if mstop is None else mstop, nu)
    if control is None:
        return direct
    if not isinstance(control, boost_control):
        raise ValueError("control must come from gb.boost_control().")
    chosen: dict[str, Any] = {}
    for name, usual in ("mstop", default.mstop), ("nu", default.nu):
        values = {getattr(direct, name), getattr(control, name)} - {usual}
        if len(values) > 1:
            raise ValueError(f"{name} is given twice: directly, and in control.")
        chosen[name] = values.pop() if values else usual
    return replace(control, **chosen)
