"""Families with a predictor for each parameter of a law: location, scale and shape (LSS)."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import one_of
from gamboost.families.base import Family, Loss
from gamboost.families.continuous import weighted_median
from gamboost.families.minimise import minimise_scalar

_WIDEST = np.log(1e10)  # how far a starting value is sought on a log or logit scale
WELL_INSIDE = np.log(100)
_LEAST_TOTAL_INFORMATION = 0.1


@dataclass(frozen=True)
class Parameter(Family):
    """One of a family's parameters, as the family of a predictor that is read alone."""

    name: str
    link: str

    @property
    def link_scale(self) -> str:  # type: ignore[override]
        return self.name if self.link == "identity" else f"{self.link} {self.name}"

    def response(self, f: Array) -> Array:
        if self.link == "identity":
            return f
        return np.exp(f) if self.link == "log" else scipy.special.expit(f)

    def classify(self, f: Array) -> Array:
        raise ValueError(f"The parameter {self.name!r} has no classes to predict.")


@dataclass(frozen=True)
class LSSFamily(Family, ABC):
    """f has a column per parameter, and so have `ngradient`, `fisher` and `response`."""

    stabilization: str = "none"
    is_likelihood = True
    links: ClassVar[dict[str, str]]  # by parameter, in their order
    searched: ClassVar[tuple[str, ...]] = ()  # those that do not start from their guess
    may_vanish: ClassVar[tuple[str, ...]] = ()  # those whose limit is a simpler law
    exposed: ClassVar[tuple[str, ...]] = ()  # further ones that an exposure enters

    def __post_init__(self) -> None:
        one_of("stabilization", self.stabilization, ["none", "MAD", "L2"])

    @property
    def parameters(self) -> tuple[str, ...]:
        return tuple(self.links)

    def parameter(self, name: str) -> Parameter:
        return Parameter(name, self.links[name])

    def link_scale_of(self, parameter: int) -> str:
        return "" if (link := self.links[self.parameters[parameter]]) == "identity" else link

    def response(self, f: Array) -> Array:
        return by_column(*(self.parameter(name).response(x) for name, x in self._named(f)))

    def _named(self, f: Array) -> Sequence[tuple[str, Array]]:
        return list(zip(self.links, f.T, strict=True))

    def bind(self, y: Array, w: Array) -> Loss:
        return LSSLoss(self, y, w)

    @abstractmethod
    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        """On the link scales. If `unit_free`, they must follow a change of the response's unit."""

    def offsets(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None, fisher: bool
    ) -> list[float]:
        """Where boosting starts, if the first predictor already holds `known`.

        Each search is made once, in the order of the parameters, as in gamboostLSS.
        """
        guesses, searched = list(self.guesses(y, w, fisher)), set(self.searched)
        beside = np.zeros((len(y), len(guesses)))
        if known is not None:  # which the guesses for the location, and for its scale, ignore
            beside[:, 0] = known
            guesses[0] -= float(np.average(known, weights=w))
            searched.update(self.parameters[: 1 + (self.links["mu"] == "identity")])
        start = [guess if x is None else x for guess, x in zip(guesses, given, strict=True)]
        for k, name in enumerate(self.links):
            if given[k] is None and name in searched:
                start[k] = self._best(y, w, beside + start, k, fisher) + start[k]
        return start

    def beside_exposure(self, y: Array, w: Array, known: Array) -> tuple[float, float]:
        """For an `exposed` parameter: its constant, and the factor on the offset `known`."""
        raise NotImplementedError

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int] | None:
        """Each row's second predictor at `little_noise`, and the sign of values with less."""
        return None

    def _best(self, y: Array, w: Array, f: Array, k: int, fisher: bool) -> float:
        """The shift of predictor k with the least risk."""
        name, along = self.parameters[k], np.eye(f.shape[1])[k]

        def slope(shift: float) -> float:
            return -float(w @ self.ngradient(y, f + shift * along)[:, k])

        if self.links[name] == "identity":  # whose unit is the scale that follows it
            return minimise_scalar(slope, 0, float(np.exp(f[0, k + 1])))
        # From the limit of a simpler law, no step would lead back.
        reach = WELL_INSIDE if fisher and name in self.may_vanish else _WIDEST
        level = float(f[:, k].mean())
        return minimise_scalar(slope, 0, 1, -reach - level, reach - level)


class LSSLoss(Loss):
    """A gradient is computed once for all parameters, and asking again gives the same array."""

    family: LSSFamily
    _gradients: list[Array]
    # Where a group's response is constant, the likelihood grows without end as its spread shrinks.
    # Under Fisher's weights, that group would then outweigh all others. So beyond `narrowest`, each
    # row pays the square of the distance.
    narrowest: tuple[Array, int] | None = None
    _excess: Array | None = None

    def evaluate(self) -> float:
        self._table = np.transpose(self.f)
        return float(self.w @ self.family.loss(self.y, self._table))

    def scores(self) -> Iterable[Array]:
        """Each parameter's negative gradient, before it is stabilised."""
        return self._shaped(np.transpose(self.family.ngradient(self.y, self._table)))

    def at(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        placed = super().at(f, nuisance)
        placed._gradients, placed._excess = [], None
        if self.narrowest:
            limit, sign = self.narrowest
            if (excess := np.maximum(sign * (f[1] - limit), 0)).any():
                placed._excess = sign * excess
                placed.risk += float(self.w @ excess**2)
        return placed

    def ngradient(self, parameter: int = 0) -> Array:
        if not self._gradients:
            self._gradients = list(map(self._stabilised, self.scores()))
            if self._excess is not None:
                self._gradients[1] = self._gradients[1] - 2 * self._excess
        return self._gradients[parameter]

    def _stabilised(self, u: Array) -> Array:
        if self.family.stabilization == "MAD":
            return u / max(weighted_median(np.abs(u - weighted_median(u, self.w)), self.w), 1e-4)
        if self.family.stabilization == "L2":
            return u / np.clip(np.sqrt(self.w @ u**2 / self.w.sum()), 1e-4, 1e4)
        return u

    def fisher(self) -> Array:
        """Near the limit of a simpler law, the information vanishes faster than the score.

        Without a floor, steps would grow without end, and promise gains that they cannot bring.
        """
        family = self.family
        information = self._shaped(np.transpose(family.fisher(self.y, np.transpose(self.f))))
        if self._excess is not None:
            information[1] += 2 * (self._excess != 0)
        floored = np.isin(family.parameters, family.may_vanish)[:, None]
        return np.maximum(information, floored * _LEAST_TOTAL_INFORMATION / self.w.sum())


def by_column(*columns: Array | float) -> Array:
    return np.array(np.broadcast_arrays(*columns)).T


def mean_and_variance(y: Array, w: Array) -> tuple[float, float]:
    mean = float(np.average(y, weights=w))
    return mean, float(w @ (y - mean) ** 2 / max(w.sum() - 1, 1))


def little_noise(y: Array, w: Array) -> Array:
    """The least standard deviation for each row, from a millionth to a thousandth of y's own.

    A value that rows share may be rounded, and is known only to a part of the way to the next one.
    """
    spread = np.sqrt(mean_and_variance(y, w)[1]) or 1.0
    values, places, counts = np.unique(y, return_inverse=True, return_counts=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    rounding = np.where(counts > 1, np.minimum(gaps[:-1], gaps[1:]) / 10, 0)
    return np.clip(rounding, 1e-6 * spread, 1e-3 * spread)[places]
