"""What a family is, and the loss that it becomes for one response and one set of weights."""

from copy import copy
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT, Conventions
from gamboost.errors import is_built_in, number
from gamboost.families.minimise import Slope, minimise_scalar
from gamboost.frame.columns import Column, Level, as_numbers
from gamboost.jit.compile import add_multiple, inner

Encoded: TypeAlias = tuple[Array, tuple[Level, ...]]  # the response, and its classes if it has any
NO_NUISANCE = np.zeros(0)


@inner
def highest_after(risk: float) -> float:
    """The most that a step may leave. A rise within rounding does not count."""
    return risk + 1e-10 * abs(risk)


class Family:
    """A loss to minimise. For one of your own, subclass this and define `loss` and `ngradient`.

    `offset`, `response` and `fisher` are optional. Set `shortens = False` if the loss has kinks,
    where a step may raise the risk without overshooting. Set `dispersion = 1` if the loss is a
    negative log-likelihood with no scale left to estimate. `nuisance` holds the scale or thresholds
    at which a built-in loss is evaluated. All other members are internal.

    >>> class LogCosh(gb.Family):
    ...     def loss(self, y, f):
    ...         return np.logaddexp(y - f, f - y)
    ...     def ngradient(self, y, f):
    ...         return np.tanh(y - f)
    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat, LogCosh()).risk()[[0, -1]].round().tolist()
    [641.0, 289.0]
    """

    shortens: ClassVar[bool] = True  # whether a step that raises the risk is halved
    needs_all_rows: ClassVar[bool] = False  # whether rows of weight 0 enter mboost's gradient
    has_scale: ClassVar[bool] = False  # whether the response's spread is free, and not set by f
    per_class: ClassVar[bool] = False  # whether f has a column for each class but the last
    takes_rates: ClassVar[bool] = False  # whether y may be counts per exposure, which weighs it
    ordered_classes: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = False
    link_scale = ""  # for summaries and axes. Empty if f is on the scale of y.
    nuisance: Array = NO_NUISANCE
    dispersion: float | None = None  # the variance of `ngradient` over `fisher`, if it is known
    conventions: Conventions = DEFAULT

    def loss(self, y: Array, f: Array) -> Array:
        """Each row's loss, given its response y and its additive predictor f."""
        raise NotImplementedError(f"{self!r} defines no loss(y, f) for single rows.")

    def ngradient(self, y: Array, f: Array) -> Array:
        """Each row's negative derivative of the loss with respect to f, or a multiple of it."""
        raise NotImplementedError(f"{self!r} defines no ngradient(y, f) for single rows.")

    def fisher(self, y: Array, f: Array) -> Array:
        """Each row's expected information on f: the variance of its `ngradient`."""
        raise NotImplementedError(f"{self!r} defines no fisher(y, f) for single rows.")

    def offset(self, y: Array, w: Array) -> float:
        """The constant that boosting starts from. By default, the one with the least risk."""

        def risk(f: float) -> float:
            return float(w @ self.loss(y, np.full(len(y), f)))

        spread = float(np.std(y)) or 1.0
        with np.errstate(all="ignore"):
            # Where to look, and in what steps: on the scale of y, of a logit, or of a logarithm.
            guesses = [(float(np.median(y)), spread), (0.0, min(spread, 1.0))]
            guesses += [(float(np.log(np.mean(y))), 1.0)] if np.mean(y) > 0 else []
            start, step = min(
                guesses, key=lambda x: np.nan_to_num(risk(x[0]), nan=np.inf, posinf=np.inf)
            )
            try:
                return minimise_scalar(self.constant_slope(y, w), start, step)
            except ValueError:  # the gradient is at fault if this works, and the fit will say so
                h = 1e-6 * step
                return minimise_scalar(lambda f: risk(f + h) - risk(f - h) or np.nan, start, step)

    def response(self, f: Array) -> Array:
        """The additive predictor on the scale of the response."""
        raise ValueError(f'{self!r} has no response scale. Predict with type="link".')

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    def encode(self, column: Column, name: str) -> Encoded:
        return as_numbers(column, name), ()

    def bind(self, y: Array, w: Array) -> "Loss":
        return Loss(self, y, w)

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """The constant to start from, where f already holds `known`, which has the mean 0."""
        loss, nuisance, start = self.bind(y, w), self.first_nuisance(y), self.offset(y, w)

        def slope(constant: float) -> float:
            u = loss.at((known + constant,), nuisance).ngradient()
            return -float((u.reshape(-1, len(w)) @ w).sum())

        reach = np.ptp(known) + 20  # where a fold without events or successes stops
        return minimise_scalar(slope, start, 1, start - reach, start + reach)

    @property
    def gradient_per_score(self) -> float:
        return 1.0  # `ngradient` over the derivative of the log-likelihood

    def shares(self, y: Array, w: Array) -> Array | None:
        """How much of an observation each row is, if some are only pieces of one."""
        return None

    def link_scale_of(self, parameter: int) -> str:
        return self.link_scale

    def mean_target(self, y: Array) -> Array | None:
        """What `response` is the expectation of, if anything."""
        return None

    def nuisance_is_on_bound(self) -> bool:
        return False

    def nuisance_doubt(self) -> str:
        """What to say if a bound has kept a nuisance parameter from its best value."""
        return ""

    def rows_that_count(self, w: Array) -> Array | slice:
        """For what is not weighted, such as a median or a range."""
        return w > 0 if self.conventions.ignores_zero_weights and not w.all() else slice(None)

    def constant_slope(self, y: Array, w: Array) -> Slope:
        return lambda f: -w @ self.ngradient(y, np.full(len(y), f))

    def with_nuisance(self, nuisance: Array) -> Self:
        return self._with(nuisance=nuisance) if nuisance.size else self

    def with_conventions(self, conventions: Conventions) -> Self:
        return self if conventions == self.conventions else self._with(conventions=conventions)

    def _with(self, **changes: object) -> Self:
        twin = object.__new__(type(self)) if is_built_in(type(self)) else copy(self)  # for speed
        vars(twin).update(vars(self), **changes)
        return twin

    def first_nuisance(self, y: Array) -> Array:
        return NO_NUISANCE

    def best_nuisance(self, y: Array, f: Array, w: Array) -> Array:
        return self.nuisance

    def classify(self, f: Array) -> Array:
        raise ValueError(f"{self!r} has no classes to predict.")

    def curvature(self, f: Array) -> Array | None:
        return None  # the diagonal V of the boosting hat matrix, unless it is 1

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        if not self.is_likelihood:
            raise ValueError(f"The loss of {self!r} is not a log-likelihood. See risk().")
        return -risk


class Loss:
    """The weighted risk. `at` gives a copy that stands at some predictors, one per parameter.

    This class asks the family for each row's loss. One that works otherwise overrides `evaluate`
    and `ngradient`, and the first may leave the second what they share.
    """

    f: tuple[Array, ...]
    nuisance: Array
    risk: float

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        self.family, self.y, self.w = family, y, w

    def evaluate(self) -> float:
        return float(self.w @ self.family.loss(self.y, self.f[0]))

    def ngradient(self, parameter: int = 0) -> Array:
        return self._shaped(self.family.ngradient(self.y, self.f[0]))[0]

    def residuals(self, parameter: int) -> Array:
        """The family's own negative gradient, whatever multiple of it the steps follow."""
        return self.ngradient(parameter)

    def fisher(self) -> Array:
        """The information, with a row per parameter."""
        return self._shaped(np.broadcast_to(self.family.fisher(self.y, self.f[0]), len(self.y)))

    def _shaped(self, u: Array) -> Array:
        """A row per parameter, as the kernels trust it to be."""
        if np.size(u) != len(self.f) * len(self.f[0]):
            raise ValueError(f"The gradient of {self.family!r} must have a value for each row.")
        return np.ascontiguousarray(u, float).reshape(len(self.f), -1)

    def at(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        placed = self.placed(f, nuisance)
        placed.risk = placed.evaluate()
        return placed

    def placed(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        placed = object.__new__(type(self))  # `copy` would cost as much as a small fit's step
        placed.__dict__, placed.f, placed.nuisance = self.__dict__.copy(), f, nuisance
        if nuisance is not self.family.nuisance:
            placed.family = self.family.with_nuisance(nuisance)
        return placed

    def moved(self, parameter: int, length: float, direction: Array) -> Self:
        f = list(self.f)
        f[parameter] = np.empty(len(direction))
        add_multiple(self.f[parameter], length, direction, f[parameter])
        return self.at(tuple(f), self.nuisance)

    def curvature(self) -> Array | None:
        return self.family.curvature(self.f[0])

    def with_best_nuisance(self) -> Self:
        if not self.nuisance.size:
            return self
        return self.at(self.f, self.family.best_nuisance(self.y, self.f[0], self.w))


class OnPairs(Family):
    """A family whose loss compares rows with each other, so that no row has one of its own."""

    pairwise: ClassVar[type[Loss]]

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        return self.offset(y, w)  # no constant changes the loss

    def bind(self, y: Array, w: Array) -> Loss:
        return (Loss if has_own_loss(self) else self.pairwise)(self, y, w)


Kind = TypeVar("Kind", bound=Family)
# By name. The two are kept apart, so that no later built-in family takes the place of a user's.
BUILT_IN: dict[str, type[Family]] = {}
OUTSIDE: dict[str, type[Family]] = {}


def family(kind: type[Kind]) -> type[Kind]:
    """Register a subclass of `Family` under its name, so that `load` can rebuild it.

    >>> @gb.extend.family
    ... class Median(gb.Laplace):
    ...     pass
    >>> gb.gamboost("DEXfat ~ age", bodyfat, Median()).save(folder / "median.gamboost")
    >>> gb.load(folder / "median.gamboost").family
    Median()
    """
    if not (isinstance(kind, type) and issubclass(kind, Family)):
        raise ValueError(f"@family goes above a subclass of gb.Family, not {kind!r}.")
    (BUILT_IN if is_built_in(kind) else OUTSIDE)[kind.__name__] = kind
    return kind


@dataclass_transform(frozen_default=True)
def built_in(kind: type[Kind]) -> type[Kind]:
    """As `family`, for a frozen dataclass whose fields are the parameters."""
    return family(dataclass(frozen=True)(kind))


def has_own_loss(family: Family) -> bool:
    """Did a user write `loss` or `ngradient`? What was derived from ours is then void."""
    return user_wrote(family, "loss") or user_wrote(family, "ngradient")


def has_information(family: Family) -> bool:
    if has_own_loss(family):
        return user_wrote(family, "fisher")
    return family.is_likelihood or type(family).fisher is not Family.fisher


def known_dispersion(family: Family) -> float | None:
    """None if it must be estimated. A built-in likelihood holds its own scale."""
    if family.dispersion is not None:
        return number("A family's dispersion", family.dispersion)
    return 1.0 if family.is_likelihood and not has_own_loss(family) else None


def weights_are_precisions(family: Family) -> bool:
    """As in R's glm, where a scale is estimated. Otherwise whole weights are counts."""
    is_free = family.has_scale or (has_own_loss(family) and family.dispersion is None)
    return is_free and family.conventions.precision_weights


def user_wrote(family: Family, method: str) -> bool:
    return any(method in vars(kind) for kind in type(family).__mro__ if not is_built_in(kind))


def require(holds: Array, y: Array, name: str, what: str) -> None:
    if not holds.all():
        wrong = f"{np.sum(~holds)} value(s) are not, such as {y[~holds][0]:.16g}"
        raise ValueError(f"The response {name!r} must be {what}, but {wrong}.")
