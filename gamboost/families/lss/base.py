"""Families with a predictor for each parameter of a distribution: location, scale, shape (LSS)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import one_of
from gamboost.families.base import Family, has_own_loss
from gamboost.families.links import LINKS
from gamboost.families.loss import Loss
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.jit.compile import inner, view
from gamboost.jit.rows import NEEDS_PYTHON, LossKernel, loss_kernel
from gamboost.linalg.minimise import minimise_scalar
from gamboost.linalg.quantiles import weighted_median

_WIDEST = np.log(1e10)  # how far a starting value is sought on a log or logit scale
WELL_INSIDE = np.log(100)
_LEAST_TOTAL_INFORMATION = 0.1


@dataclass(frozen=True)
class Parameter(Family):
    """One of a family's parameters, as the family of a predictor that is read alone."""

    name: str
    link: str

    @property
    def link_scale(self) -> str:
        return self.name if self.link == "identity" else f"{self.link} {self.name}"

    def classify(self, f: Array) -> Array:
        raise ValueError(f"The parameter {self.name!r} has no classes to predict.")


class LSSFamily(Family):
    """A negative log-likelihood with a predictor for each parameter, for `gamboostLSS`.

    `links` names the parameters and their links. Define `loss` and `ngradient`. f has a column
    for each parameter, and so have `ngradient`, `fisher` and `response`. `ngradient` is the exact
    negative derivative. `offset` gives a starting value for each. All else is as in `Family`.

    >>> class Normal(gb.extend.LSSFamily):
    ...     links = {"mean": "identity", "sd": "log"}
    ...     def loss(self, y, f):
    ...         return f[:, 1] + ((y - f[:, 0]) / np.exp(f[:, 1])) ** 2 / 2
    ...     def ngradient(self, y, f):
    ...         z = (y - f[:, 0]) / np.exp(f[:, 1])
    ...         return np.column_stack([z / np.exp(f[:, 1]), z**2 - 1])
    >>> both = gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, Normal())
    >>> both.predict(bodyfat.head(1), type="response").round(1).to_dict("records")
    [{'mean': 38.8, 'sd': 3.4}]
    """

    links: ClassVar[dict[str, str]] = {}  # by parameter, in their order

    is_likelihood = has_several_predictors = True
    spread: ClassVar[int] = 1  # the position of the predictor that `narrowest` limits

    @property
    def parameters(self) -> tuple[str, ...]:
        if len(self.links) < 2:
            raise ValueError(f'{self!r} needs links, as in {{"mu": "identity", "sigma": "log"}}.')
        for name, link in self.links.items():
            one_of(f"The link of {name!r}", link, LINKS)
        return tuple(self.links)

    @property
    def may_vanish(self) -> tuple[str, ...]:
        """The parameters whose limit may be a simpler distribution, where no gradient is left."""
        return tuple(name for name, link in self.links.items() if link not in ("identity", "log"))

    def parameter(self, name: str) -> Family:
        return Parameter(name, self.links[name])

    def link_scale_of(self, parameter: int) -> str:
        return "" if (link := list(self.links.values())[parameter]) == "identity" else link

    def response(self, f: Array) -> Array:
        pairs = zip(self.links.values(), f.T, strict=True)
        return by_column(*(LINKS[link].inverse(x) for link, x in pairs))

    def bind(self, y: Array, w: Array) -> Loss:
        return LSSLoss(self, y, w)

    def offset(self, y: Array, w: Array) -> Any:
        """A starting value for each predictor. By default, the constants with the least risk."""
        return self._least_risk(y, w, [None] * len(self.links), np.zeros(len(y)))

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        if known is not None or type(self).offset is LSSFamily.offset:
            return self._least_risk(y, w, given, np.zeros(len(y)) if known is None else known)
        if np.shape(own := self.offset(y, w)) != (len(given),):
            raise ValueError(f"offset() of {self!r} must give a number for each parameter.")
        return [x if start is None else start for x, start in zip(own, given, strict=True)]

    def _least_risk(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array
    ) -> list[float]:
        """By searches along one predictor at a time. Those with a unit go first."""
        start, beside = np.array([x or 0.0 for x in given]), np.zeros((len(y), len(given)))
        beside[:, 0] = known
        free = sorted((k for k, x in enumerate(given) if x is None), key=self.link_scale_of)
        loss = self.bind(y, w)
        for _ in range(30):
            before = w @ self.loss(y, beside + start)
            for k in free:
                start[k] += self.best_shift(loss, beside + start, k, 1.0, True)
            if abs(before - w @ self.loss(y, beside + start)) < 1e-8 * loss.total_weight:
                break
        return start.tolist()

    def best_shift(self, loss: Loss, f: Array, k: int, unit: float, inside: bool) -> float:
        """That of predictor k from f. With `inside`, one that `may_vanish` avoids its limit."""
        loss, ones = loss.at(tuple(f.T.copy()), self.first_nuisance(loss.y)), np.ones(len(f))

        def slope(shift: float) -> float:
            return -float(loss.w @ loss.moved(k, shift, ones).scores()[k])

        if not self.link_scale_of(k):
            return minimise_scalar(slope, 0, unit)
        reach = WELL_INSIDE if inside and self.parameters[k] in self.may_vanish else _WIDEST
        if has_own_loss(self) and list(self.links.values())[k] == "log":  # it may have y's unit
            reach += abs(np.log(loss.y.std() or 1))
        level = float(f[:, k].mean())
        return minimise_scalar(slope, 0, 1, -reach - level, reach - level)

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int] | None:
        """Each row's `spread` at `little_noise`, and the sign of values with less."""
        return None


@dataclass(frozen=True)
class BuiltInLSS(LSSFamily, Rowwise):
    """With gamboostLSS's option and starting values.

    `row(*columns, *predictors)` returns the loss, and then each negative gradient.
    """

    stabilization: str = "none"

    searched: ClassVar[tuple[str, ...]] = ()  # the parameters that do not start from their guess
    may_vanish: ClassVar[tuple[str, ...]] = ()

    def __post_init__(self) -> None:
        one_of("stabilization", self.stabilization, ["none", "MAD", "L2"])

    def loss(self, y: Array, f: Array) -> Array:
        return self.row_for(y)(*self.row_columns(y), *f.T)[0] + self.constant_loss(y)

    def ngradient(self, y: Array, f: Array) -> Array:
        return by_column(*self.row_for(y)(*self.row_columns(y), *f.T)[1:])

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _CompiledLSSLoss(self, y, w)

    def guesses(self, y: Array, w: Array, unit_free: bool) -> Sequence[float]:
        """On the link scales. If `unit_free`, they must follow a change of the response's unit."""
        raise NotImplementedError

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        """Each search is made once, in the order of the parameters, as in gamboostLSS."""
        guesses, searched = list(self.guesses(y, w, fisher)), set(self.searched)
        beside = np.zeros((len(y), len(guesses)))
        if known is not None:  # which the guesses for the location, and for its scale, ignore
            beside[:, 0] = known
            guesses[0] -= float(np.average(known, weights=w))
            searched.update(self.parameters[: 1 + (self.links["mu"] == "identity")])
        start = [guess if x is None else x for guess, x in zip(guesses, given, strict=True)]
        for k, name in enumerate(self.links):
            if given[k] is None and name in searched:
                # A location's unit is the scale that follows it.
                unit = 1.0 if self.link_scale_of(k) else float(np.exp(start[k + 1]))
                start[k] += self.best_shift(
                    self.loss_on(y, w, plain), beside + start, k, unit, fisher
                )
        return start


class LSSLoss(Loss):
    """Asking again for a gradient gives the same array."""

    family: LSSFamily
    _scores: Array | None
    _gradients: dict[int, Array]
    # Where a group's response is constant, the likelihood grows without end as its spread shrinks.
    # Under Fisher's weights, that group would then outweigh all others. So beyond `narrowest` each
    # row pays the square of the distance.
    _narrowest: tuple[Array, int] | None = None
    _excess: Array | None = None

    def scores(self) -> Array:
        """Before they are stabilised."""
        table = self.table
        # One that is transposed has the right size, and would pass for another gradient.
        if np.shape(u := self.family.ngradient(self.y, table)) != table.shape:
            raise ValueError(f"The gradient of {self.family!r} needs a column for each parameter.")
        return self._shaped(u)

    def for_fisher_steps(self) -> Self:
        self._narrowest = self._narrowest or self.family.narrowest(self.y, self.w)
        return self

    def at(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        placed = super().at(f, nuisance)
        placed._scores, placed._gradients, placed._excess = None, {}, None
        if self._narrowest:
            limit, sign = self._narrowest
            if (excess := np.maximum(sign * (f[self.family.spread] - limit), 0)).any():
                placed._excess = sign * excess
                placed.risk += float(self.w @ excess**2)
        return placed

    def ngradient(self, parameter: int = 0) -> Array:
        if parameter not in self._gradients:
            u = self._stabilised(self.score(parameter))
            if self._excess is not None and parameter == self.family.spread:
                u = u - 2 * self._excess
            self._gradients[parameter] = u
        return self._gradients[parameter]

    def score(self, parameter: int) -> Array:
        """One of the `scores`, which are computed once for all parameters."""
        if self._scores is None:
            self._scores = self.scores()
        return self._scores[parameter]

    def _stabilised(self, u: Array) -> Array:
        if self.family.stabilization == "MAD":
            return u / max(weighted_median(np.abs(u - weighted_median(u, self.w)), self.w), 1e-4)
        if self.family.stabilization == "L2":
            return u / np.clip(np.sqrt(self.w @ u**2 / self.total_weight), 1e-4, 1e4)
        return u

    def fisher(self) -> Array:
        """Near the limit of a simpler family, the information vanishes faster than the score.

        Without a floor, steps would grow without end, and promise gains that they cannot bring.
        """
        family, information = self.family, np.array(super().fisher())
        if self._excess is not None:
            information[family.spread] += 2 * (self._excess != 0)
        floored = np.isin(list(family.links), family.may_vanish)[:, None]
        return np.maximum(information, floored * _LEAST_TOTAL_INFORMATION / self.total_weight)


class _CompiledLSSLoss(LSSLoss, KernelLoss):
    family: BuiltInLSS

    def __init__(self, family: BuiltInLSS, y: Array, w: Array) -> None:
        super().__init__(family, y, w, _guarded(loss_kernel(family.row_for(y))))
        self.needs_python = family.stabilization != "none"

    def constants(self, renews: bool = False) -> Array:
        if not (renews and self._narrowest):
            return np.array([self.constant_risk, 0, 0])
        limit, sign = self._narrowest
        return np.append([self.constant_risk, self.family.spread, sign], limit)

    def scores(self) -> Array:
        return self._u.reshape(len(self.f), -1)


@cache
def _guarded(rows: LossKernel) -> LossKernel:
    """Rows beyond `narrowest` are left to Python. The constants hold those limits, if any."""

    def guarded(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
        spread, limits = view(f, int(constants[1]) * w.size, (w.size,)), constants.size - 3
        beyond = 0
        for i in range(limits):
            beyond += constants[2] * (spread[i] - constants[3 + i]) > 0
        return NEEDS_PYTHON if beyond else rows(y, w, f, constants, u)

    return inner(guarded)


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
