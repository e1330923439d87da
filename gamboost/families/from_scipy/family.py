"""`as_families`, and the families that it makes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import number, one_of, some
from gamboost.families.base import Encoded, Family, family
from gamboost.families.distributions import Frozen, in_support
from gamboost.families.from_scipy.density import (
    DEFAULTS,
    MARGIN,
    Arguments,
    Density,
    Predictors,
    parameter_names,
)
from gamboost.families.from_scipy.information import expected_information
from gamboost.families.from_scipy.start import abrupt_ends, best_constants
from gamboost.families.links import LINKS
from gamboost.families.loss import Loss
from gamboost.families.lss.base import LSSFamily, LSSLoss, little_noise
from gamboost.families.responses import require, require_variation
from gamboost.frame.columns import Column, as_numbers

_WORST_SCORE = 20.0  # at the scale 1


def as_families(distribution: object, /, **parameters: str | float) -> Family:
    """A family from a distribution of `scipy.stats`, or from its name.

    Give each parameter by SciPy's name for it. A link, such as "identity", "log" or "logit", gets
    it a predictor, and a number fixes it. `loc` and `scale` are otherwise 0 and 1. The predictors
    are those of `loc`, `scale` and then the shapes, and an offset belongs to the first.

    >>> from scipy import stats
    >>> gumbel = gb.as_families(stats.gumbel_r, loc="identity", scale="log")
    >>> model = gb.gamboostLSS("DEXfat ~ hipcirc", bodyfat, gumbel)
    >>> model.distribution(bodyfat.head(2)).ppf(0.99).round().tolist()
    [52.0, 55.0]
    >>> gb.as_families(stats.t, loc="identity", scale="log", df=4)
    as_families('t', loc='identity', scale='log', df=4)
    """
    given: Any = distribution  # which may be frozen
    rv = _unfrozen(given.dist if (is_frozen := hasattr(given, "kwds")) else given)
    names = parameter_names(rv)
    if is_frozen:
        fixed = dict(zip(names, given.args, strict=False)) | given.kwds
        parameters |= {name: x for name, x in fixed.items() if name not in parameters}
    facts = f"{rv.name} has the parameters {some(names)}"
    if unknown := [name for name in parameters if name not in names]:
        raise ValueError(f"as_families() got {some(unknown)}, but {facts}.")
    if missing := [name for name in names if name not in parameters | DEFAULTS]:
        raise ValueError(f"{facts}. Give {some(missing)} a link, or a number to stay at.")
    arguments = tuple(
        (name, one_of(f"The link of {name}", x, LINKS)) if isinstance(x, str)
        else (name, _fixed(name, x))
        for name, x in sorted(parameters.items(), key=lambda x: (x[0] != "loc", x[0] != "scale"))
    )  # fmt: skip
    if not (density := Density(rv, arguments)).links:
        raise ValueError(f'{facts}. Give at least one a link, as in {names[-1]}="log".')
    if density.is_discrete and "loc" in density.links:
        raise ValueError(f"The loc of {rv.name} shifts whole numbers, so it cannot have a link.")
    is_named = type(getattr(scipy.stats, rv.name, None)) is type(rv) and not hasattr(rv, "xk")
    kind = FromSciPyLSS if len(density.links) > 1 else FromSciPy
    return kind(rv.name if is_named else rv, arguments)


def _fixed(name: str, given: float) -> float:
    """SciPy draws from some distributions only if a whole number is an int."""
    value = number(name, given, 0 if name == "scale" else -np.inf)
    return int(value) if value.is_integer() else value


def _unfrozen(given: object) -> Any:
    rv = getattr(scipy.stats, given, None) if isinstance(given, str) else given
    if not isinstance(rv, scipy.stats.rv_continuous | scipy.stats.rv_discrete):
        raise ValueError(
            f"as_families() takes a distribution such as scipy.stats.gumbel_r, not {given!r}."
        )
    if rv.name in ("vonmises", "wrapcauchy"):
        raise ValueError(f"{rv.name} is circular, but residuals and quantiles here need a line.")
    return rv


@dataclass(frozen=True, repr=False)
class _FromSciPy(Family):
    rv: Any  # its name in scipy.stats or, for a user's own, itself
    arguments: Arguments

    is_likelihood = may_have_any_unit = True

    @cached_property
    def _density(self) -> Density:
        return Density(_unfrozen(self.rv), self.arguments)

    @property
    def links(self) -> dict[str, str]:
        return self._density.links

    @property
    def support_shapes(self) -> list[int]:  # type: ignore[override]
        moves = self._density.moving_ends.any()
        return [k for k, name in enumerate(self.links) if moves and name not in DEFAULTS]

    def __repr__(self) -> str:
        arguments = ", ".join(f"{name}={x!r}" for name, x in self.arguments)
        return f"as_families({self._density.rv.name!r}, {arguments})"

    def loss(self, y: Array, f: Array) -> Array:
        return -self._density.guarded(y, self._density.parameters(_each(f)))

    def held_out_loss(self, y: Array, f: Array) -> Array:
        """Where the support moves, some new rows fall outside. They must not decide all alone."""
        if not self._density.moving_ends.any():
            return self.loss(y, f)
        scale = self._density.parameters(_each(f))["scale"]
        return np.fmin(self.loss(y, f), _WORST_SCORE + np.log(np.abs(scale)))

    def ngradient(self, y: Array, f: Array) -> Array:
        each = [self.score(y, _each(f), k) for k in range(len(self.links))]
        return np.transpose(each).reshape(f.shape)

    def score(self, y: Array, f: Predictors, k: int) -> Array:
        return self._density.score(y, f, k, self._density.guarded)

    def fisher(self, y: Array, f: Array) -> Array:
        return np.transpose(expected_information(self._density, _each(f))).reshape(f.shape)

    def distribution(self, f: Array) -> Frozen:
        return self._density.frozen(_each(f))

    @property
    def mean_link(self) -> str:
        ends = self._density.ends(self._density.parameters(self._density.examples[0]))
        low, high = np.where(self._density.moving_ends, [-np.inf, np.inf], ends)
        return "identity" if not low >= 0 else "logit" if high <= 1 else "log"

    def encode(self, column: Column, name: str) -> Encoded:
        y = as_numbers(column, name)
        with np.errstate(all="ignore"):
            is_inside = in_support(y, *map(self._density.frozen, self._density.examples[:2]))
        require(is_inside, y, name, f"in the support of {self!r}")
        return y, ()

    def estimate_warning(self, y: Array, last: Callable[[], Loss]) -> str:
        if not self._density.moving_ends.any():
            return ""
        gaps = np.minimum(*self._density.gaps(y, self._density.parameters((loss := last()).f)))
        if not (gaps[loss.w > 0] < MARGIN / 2).any():
            return ""
        return (
            f"The support of {self!r} ends at one of the rows, where the likelihood may have no "
            "maximum. Give a shape fewer terms, or a number."
        )

    def log_likelihood(self, loss: Loss) -> float:
        logs = self._density.log(loss.y, self._density.parameters(loss.f))
        return float(loss.w[loss.w > 0] @ logs[loss.w > 0])

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        if not self._density.is_discrete:
            require_variation(y, w)
        beside = np.zeros(len(y)) if known is None else known
        if (found := best_constants(self._density, y, w, given, beside)) is None:
            raise ValueError(
                f"No start was found at which {self!r} can give the response. Check the links and "
                "the fixed values, and fix any parameter that must be a whole number."
            )
        if names := abrupt_ends(self._density, [found[0] + beside.mean(), *found[1:]]):
            raise ValueError(
                f"The density of {self!r} ends abruptly, at a place that {some(names)} would move. "
                "No gradient can find that place. Give a number for it."
            )
        return found


def _each(f: Array) -> Array:
    return np.atleast_2d(f.T)


@family
class FromSciPy(_FromSciPy):
    """With one predictor."""

    @property
    def link(self) -> str:  # type: ignore[override]
        return next(iter(self.links.values()))

    def best_constant(self, y: Array, w: Array, known: Array | None) -> float:
        return self.starting_values(y, w, [None], known, True, False)[0]

    def offset(self, y: Array, w: Array) -> float:
        return self.best_constant(y, w, None)


@family
class FromSciPyLSS(_FromSciPy, LSSFamily):  # type: ignore[override]
    """With several."""

    @property
    def may_vanish(self) -> tuple[str, ...]:
        return tuple(name for name in self.links if name not in DEFAULTS)

    @property
    def spread(self) -> int:  # type: ignore[override]
        return self.parameters.index("scale")

    def narrowest(self, y: Array, w: Array) -> tuple[Array, int] | None:
        has_spread = "loc" in self.links and self.links.get("scale") == "log"
        return (np.log(little_noise(y, w)), -1) if has_spread else None

    def offset(self, y: Array, w: Array) -> Any:
        return self.starting_values(y, w, [None] * len(self.links), None, True, False)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _OneAtATime(self, y, w)


class _OneAtATime(LSSLoss):
    """Each gradient costs two densities, and a step in a cycle needs only one gradient."""

    family: FromSciPyLSS

    def score(self, parameter: int) -> Array:
        return self.family.score(self.y, self.f, parameter)
