"""The arguments that `gamboost()` and `glmboost()` share."""

from collections.abc import Mapping
from dataclasses import dataclass

from gamboost.errors import flag, number, whole_number
from gamboost.families.continuous import Gaussian
from gamboost.families.family import Family
from gamboost.frame.frame import Objects
from gamboost.frame.matrix import Observations
from gamboost.frame.weights import PerRow


@dataclass(frozen=True)
class boost_control:
    """mboost's spelling of `mstop` and `nu`, for the argument `control`.

    >>> gb.gamboost("DEXfat ~ age", bodyfat, control=gb.boost_control(mstop=20, nu=0.3)).mstop
    20
    """

    mstop: int = 100
    nu: float = 0.1

    def __post_init__(self) -> None:
        object.__setattr__(self, "mstop", whole_number("mstop", self.mstop))
        object.__setattr__(self, "nu", number("nu", self.nu, 0, 1, "(]"))


@dataclass(frozen=True)
class Settings:
    """As the user gave them. Those that need no data are checked at once."""

    given_family: Family | None
    control: boost_control
    weights: PerRow
    offset: PerRow
    objects: Objects
    progress: bool | None
    balance: bool
    validation: Observations | None
    patience: int

    def __post_init__(self) -> None:
        if not isinstance(given := self.given_family, Family | None):
            raise ValueError(f"family needs its brackets, as in gb.Binomial(), unlike {given!r}.")
        if not isinstance(self.objects, Mapping):
            raise ValueError("objects must be a mapping from names to objects.")
        flag("balance", self.balance)
        whole_number("patience", self.patience, 1)

    @property
    def family(self) -> Family:
        return self.given_family or Gaussian()


def merged(mstop: int, nu: float, control: boost_control | None) -> boost_control:
    direct, default = boost_control(mstop, nu), boost_control()
    if control is None:
        return direct
    if not isinstance(control, boost_control):
        raise ValueError("control must come from gb.boost_control().")
    chosen = {}
    for name, usual in vars(default).items():
        values = {getattr(direct, name), getattr(control, name)} - {usual}
        if len(values) > 1:
            raise ValueError(f"{name} is given twice: directly, and in control.")
        chosen[name] = values.pop() if values else usual
    return boost_control(**chosen)
