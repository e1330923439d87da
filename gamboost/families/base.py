"""What a family is. All that the rest of the package asks of one is a member of `Family`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple, Self, TypeAlias, TypeVar, dataclass_transform

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import DEFAULT, Conventions
from gamboost.errors import is_built_in, number, one_of
from gamboost.families.distributions import Frozen, in_support, log_density, marginals
from gamboost.families.links import LINKS
from gamboost.families.loss import Loss
from gamboost.families.responses import EVENT, STOP, Censoring, censored_times, require
from gamboost.frame.columns import Column, Level, Matrix, as_numbers
from gamboost.frame.expression import Expression
from gamboost.frame.reading import Sample
from gamboost.linalg.minimise import Slope, least_values, minimise, minimise_scalar

Encoded: TypeAlias = tuple[Array, tuple[Level, ...]]  # the response, and its classes if it has any
NO_NUISANCE = np.zeros(0)
_DERIVED = {
    "offset_beside",
    "mean_and_variance_at",
    "unit_deviance",
    "least_loss",
    "log_likelihood",
}


class RowContext(NamedTuple):
    """What some distributions need beside the predictors."""

    levels: tuple[Level, ...] = ()
    trials: Array | None = None
    precisions: Array | float = 1.0  # 1 for a row of average weight
    mean_loss: Callable[[], float] = lambda: np.nan  # of the training rows


class Family:
    """A loss to minimise. For one of your own, subclass this and define `loss` and `ngradient`.

    The other methods that are listed here are optional, and so are these attributes.

    Attributes
    ----------
    link
        "identity", "log", "logit", "probit", "cloglog", "cauchit" or "atanh". It gives the
        response scale and labels the axes. Any other name needs your own `response`.
    nuisance
        The starting values of positive parameters, such as a scale, which are estimated before
        each step. The methods read their current values here.
    dispersion
        1 if the loss is a negative log-likelihood with no scale left to estimate. A
        `distribution` implies that.
    response_columns
        The number of columns in `cbind(...)`.
    is_censored
        True for the response `Surv(time, event)`.
    shortens
        False if the loss has kinks, where a step may raise the risk without overshooting.

    Examples
    --------
    >>> class LogCosh(gb.Family):
    ...     def loss(self, y, f):
    ...         return np.logaddexp(y - f, f - y)
    ...     def ngradient(self, y, f):
    ...         return np.tanh(y - f)
    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat, LogCosh()).risk()[[0, -1]].round().tolist()
    [641.0, 289.0]
    """

    link: str = ""
    nuisance: Array = NO_NUISANCE
    dispersion: float | None = None  # the variance of `ngradient` over `fisher`, if it is known
    response_columns: ClassVar[int] = 1
    is_censored: ClassVar[bool] = False
    shortens: ClassVar[bool] = True

    def loss(self, y: Array, f: Array) -> Array:
        """Each row's loss, given its response y and its additive predictor f."""
        raise NotImplementedError(f"{self!r} defines no loss(y, f) for single rows.")

    def ngradient(self, y: Array, f: Array) -> Array:
        """Each row's negative derivative of the loss with respect to f, or a multiple of it."""
        raise NotImplementedError(f"{self!r} defines no ngradient(y, f) for single rows.")

    def fisher(self, y: Array, f: Array) -> Array:
        """Each row's expected information on f: the variance of its `ngradient`.

        By default, a likelihood's observed information, from differences of `ngradient`. Where
        those vanish, as between kinks, it is the gradient's square.
        """
        if not has_likelihood(self):
            raise NotImplementedError(f"{self!r} defines no fisher(y, f) for single rows.")
        table, columns = np.reshape(f, (len(f), -1)), []
        scores = np.reshape(self.ngradient(y, f), table.shape)
        for k, along in enumerate(np.eye(table.shape[1])):
            # A score's size is about the inverse of its predictor's unit.
            step = 1e-4 if self.link_scale_of(k) else 1e-4 / (np.abs(scores[:, k]).mean() or 1)
            ends = (np.reshape(table + sign * step * along, f.shape) for sign in (-1, 1))
            below, above = (np.reshape(self.ngradient(y, x), table.shape)[:, k] for x in ends)
            curvature = np.maximum(below - above, 0) / (2 * step)
            columns.append(scores[:, k] ** 2 if is_flat(below - above) else curvature)
        return np.transpose(columns).reshape(f.shape)

    def distribution(self, f: Array) -> Frozen:
        """The response's distribution in each row, as a frozen one of `scipy.stats`.

        The loss must be its negative log density, apart from terms that no parameter changes.
        For a response of several columns, a list of their marginal distributions.
        """
        raise NotImplementedError(f"{self!r} defines no distribution(f).")

    def requirements(self, y: Array) -> Mapping[str, Array]:
        """What the response must be, in words, and a mask of the rows that are: {"odd": ...}."""
        return {}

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
        """The additive predictor on the scale of the response. By default, the link's inverse."""
        if not self.link:
            raise ValueError(f'{self!r} has no response scale. Predict with type="link".')
        return LINKS[one_of("link", self.link, LINKS)].inverse(f)

    def __init_subclass__(cls, **keywords: object) -> None:
        """What was derived from one of our losses does not hold for a user's replacement."""
        super().__init_subclass__(**keywords)
        own = (vars(kind).items() for kind in cls.__mro__ if not is_built_in(kind))
        written = {name for members in own for name, x in members if callable(x)}
        if written & {"loss", "ngradient"}:
            for name in _DERIVED - written:
                setattr(cls, name, getattr(Family, name))
            if "distribution" in written:
                cls.is_gaussian = cls.has_scale = False
        if "distribution" in written:
            cls.is_likelihood = True

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    # All that follows is internal. First, what kind of family this is.

    is_likelihood: ClassVar[bool] = False  # of a built-in loss; see `has_likelihood`
    is_gaussian: ClassVar[bool] = False  # whether the loss is twice the normal one, in σ²
    has_scale: ClassVar[bool] = False  # whether the response's spread is free, and not set by f
    has_fixed_variance: ClassVar[bool] = False  # whether f alone sets it, without a nuisance
    are_counts: ClassVar[bool] = False
    has_several_predictors: ClassVar[bool] = False
    is_separable: ClassVar[bool] = False  # whether each has a loss of its own, as quantiles do
    may_have_any_unit: ClassVar[bool] = False  # in its gradient, so that only Fisher's steps suit
    support_shapes: ClassVar[Sequence[int]] = ()  # predictors of shapes that may move the support
    per_class: ClassVar[bool] = False  # whether f has a column for each class but the last
    ordered_classes: ClassVar[bool] = False
    on_pairs: ClassVar[bool] = False  # whether the loss compares rows, so that none has its own
    has_baseline: ClassVar[bool] = False  # a hazard that is left open, and may differ by stratum
    needs_all_rows: ClassVar[bool] = False  # whether rows of weight 0 enter mboost's gradient
    risk_may_rise: ClassVar[bool] = False  # although no step overshoots
    response_falls: ClassVar[bool] = False  # as f rises
    has_orthogonal_nuisance: ClassVar[bool] = False  # whose error does not widen a band
    stabilization = "none"  # of the gradients of several predictors
    exposed_predictors: ClassVar[tuple[int, ...]] = ()  # further ones that an offset enters
    conventions: Conventions = DEFAULT
    row_context: RowContext = RowContext()

    @property
    def link_scale(self) -> str:
        """The name of the scale of f, for summaries and axes. Empty if it is that of y."""
        return self.link if isinstance(self.link, str) and self.link != "identity" else ""

    def link_scale_of(self, parameter: int) -> str:
        """The same for one predictor, if it is known to be free of the response's unit."""
        return self.link_scale if not self.link or self.link in list(LINKS) else ""

    @property
    def has_constant(self) -> bool:
        """Does a constant in f change the fit?"""
        return not (self.on_pairs or self.ordered_classes)

    @property
    def responds_by_class(self) -> bool:
        """Does `response` give a column for each class?"""
        return self.per_class or self.ordered_classes

    @property
    def counts_trials(self) -> bool | None:
        """May the response be successes and failures? None if `trials=` has no meaning either."""
        return None

    @property
    def takes_any_censoring(self) -> bool:
        """May the response be left-censored, or lie in intervals?"""
        return False

    # The response

    def encode(self, column: Column, name: str) -> Encoded:
        """Returns the y that the loss takes, and the classes. It refuses an unsuitable response."""
        if self.is_censored:
            y = censored_times(self, column, name)
            require(y[:, STOP] > 0, y[:, STOP], name, "positive in its times")
        elif (count := self.response_columns) == 1:
            y = as_numbers(column, name)
        elif isinstance(column, Matrix) and len(column.names) == count:
            y = column.values
        else:
            raise ValueError(f"{self!r} needs a response cbind() of {count} columns, not {name!r}.")
        for words, holds in self.requirements(y).items():
            require(np.asarray(holds), y, name, f"{words} for {type(self).__name__}()")
        if user_wrote(self, "distribution"):
            self._require_support(y[:, STOP] if self.is_censored else y, name)
        if self.are_counts and not y.any():
            raise ValueError(f"The response {name!r} is 0 in every row: there is nothing to fit.")
        return y, ()

    def _require_support(self, y: Array, name: str) -> None:
        """Of the support's ends, only those count that are the same at two sets of parameters."""
        shape = (1, len(getattr(self, "links", ()))) if self.has_several_predictors else 1
        tried = (self.with_nuisance(x * self.first_nuisance(y)) for x in (1, 2))
        first, second = (
            marginals(x.distribution(np.full(shape, f)))
            for x, f in zip(tried, (0.3, 0.6), strict=True)
        )
        if len(first) != self.response_columns:
            raise ValueError(f"distribution() of {self!r} needs one for each column of {name!r}.")
        for one, other, x in zip(first, second, np.atleast_2d(y.T), strict=True):
            require(
                in_support(x, one, other), x, name, f"in the support of {type(self).__name__}()"
            )

    def with_row_columns(
        self, y: Array, sample: Sample, strata: Expression | None, covariates: Iterable[str]
    ) -> Array:
        """With further columns that the loss needs, which so follow their rows into every fold."""
        return y

    def are_rates(self, y: Array, w: Array) -> bool:
        """Are these counts per exposure, with the exposures as weights?"""
        return False

    def check_weighted(self, y: Array, w: Array, name: str) -> None:
        """Warn of what shows only beside the weights."""

    def shares(self, y: Array, w: Array) -> Array | None:
        """How much of an observation each row is, if some are only pieces of one."""
        return None

    def count_episodes(self, y: Array) -> int:
        """How many rows start where another stops, as those of one subject do."""
        return 0

    def counts_by_class(self, y: Array) -> Array | None:
        """How often each row has each class, if the response has classes."""
        return None

    def observed_values(self, y: Array) -> Array:
        """The response as `distribution` counts it. Of a censored one, the times."""
        return y[:, STOP] if self.is_censored else y

    def censoring(self, y: Array) -> Censoring | None:
        """What is known of each value, as `distribution` counts it. None without `Surv()`."""
        return Censoring.on_the_right(y[:, STOP], y[:, EVENT]) if self.is_censored else None

    def is_truncated(self, y: Array) -> bool:
        """Is some row's distribution cut off below, by a late entry?"""
        return False

    def check_training(self, y: Array, name: str) -> None:
        """Refuse a response that can be scored, but from which nothing can be learned."""

    def mean_target(self, y: Array) -> Array | None:
        """What `response` is the expectation of, if anything."""
        return None

    # Boosting

    def bind(self, y: Array, w: Array) -> Loss:
        """The loss in plain NumPy."""
        return Loss(self, y, w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        """The same loss by kernels, as far as the family has any."""
        return self.bind(y, w)

    def loss_on(self, y: Array, w: Array, plain: bool) -> Loss:
        """The loss by kernels, unless it must be `plain` or a user has replaced it."""
        return self.bind(y, w) if plain or has_own_loss(self) else self.bind_compiled(y, w)

    def held_out_loss(self, y: Array, f: Array) -> Array:
        """Each row's, if it only scores a fit and has no say in it."""
        return self.loss(y, f)

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        """Each predictor's start, unless that is `given`. The first already holds `known`."""
        return [self.best_constant(y, w, known) if given[0] is None else given[0]]

    def best_constant(self, y: Array, w: Array, known: Array | None) -> float:
        """The starting value, or the one beside an offset per row."""
        if known is None:
            return float(np.ravel(self.offset(y, w))[0])
        # Without its level, so that the unit of an exposure cannot reach the search.
        level = float(np.average(known, weights=w))
        centred = np.tile(known - level, y.shape[1] - 1 if self.per_class else 1)
        return self.offset_beside(y, w, centred) - level

    def offset_beside(self, y: Array, w: Array, known: Array) -> float:
        """The constant to start from, where f already holds `known`, which has the mean 0."""
        loss, nuisance, start = self.bind(y, w), self.first_nuisance(y), self.offset(y, w)

        def slope(constant: float) -> float:
            u = loss.at((known + constant,), nuisance).ngradient()
            return -float((u.reshape(-1, len(w)) @ w).sum())

        reach = np.ptp(known) + 20  # where a fold without events or successes stops
        return minimise_scalar(slope, start, 1, start - reach, start + reach)

    def class_offsets(self, y: Array, w: Array, known: Array | None) -> tuple[float, ...]:
        """A start for each class, if the family estimates those in place of one constant."""
        return ()

    def beside_exposure(self, y: Array, w: Array, known: Array, k: int) -> tuple[float, float]:
        """For a further predictor k that an offset enters: its constant, and the factor."""
        raise NotImplementedError

    def first_exposure(self, y: Array, w: Array, factors: Sequence[float]) -> float:
        """The offset's factor in the first predictor, given those in the others."""
        return 1.0

    def constant_slope(self, y: Array, w: Array, known: Array | float = 0.0) -> Slope:
        """The risk's, in a constant beside `known`. It is NaN where a user's loss is undefined."""

        def slope(constant: float) -> float:
            f = np.full(len(y), constant) + known
            is_undefined = has_own_loss(self) and np.isnan(w @ self.loss(y, f))
            return np.nan if is_undefined else -float(w @ self.ngradient(y, f))

        return slope

    def rows_that_count(self, w: Array) -> Array | slice:
        """For what is not weighted, such as a median or a range."""
        return w > 0 if self.conventions.ignores_zero_weights and not w.all() else slice(None)

    @property
    def gradient_per_score(self) -> float:
        """`ngradient` over the derivative of the log-likelihood."""
        return 1.0

    def curvature(self, f: Array) -> Array | None:
        """The diagonal V of mboost's hat matrix, unless it is 1."""
        return None

    def first_nuisance(self, y: Array) -> Array:
        return np.array(self.nuisance, float, ndmin=1)

    def best_nuisance(self, loss: Loss) -> Array:
        """The values with the least risk where the loss stands, by a full search."""

        def risk(logs: Array) -> float:
            return loss.with_nuisance(np.exp(logs)).risk

        logs = np.log(self.nuisance)
        for _ in range(40):  # a search far from its start could overflow, so it goes in stages
            start, logs = (
                logs,
                minimise(risk, None, logs, [(x - 5, x + 5) for x in logs.clip(-200, 200)]),
            )
            if np.abs(logs - start).max() < 4.99:
                break
        return np.exp(logs)

    def nuisance_is_on_bound(self) -> bool:
        return False

    def nuisance_warning(self) -> str:
        """What to say if a bound has kept a nuisance parameter from its best value."""
        return ""

    def short_steps_warning(self, first: Callable[[], Loss], nu: float, count: int) -> str:
        """What to say if `count` steps from the `first` loss cannot get anywhere."""
        return ""

    def estimate_warning(self, y: Array, last: Callable[[], Loss]) -> str:
        """What to say if the rows cannot support the estimate at which the `last` loss stands."""
        return ""

    @property
    def collapse_advice(self) -> tuple[str, str]:
        """Why steps may be halved to nothing, and the way out."""
        return "longer ones raise the risk", "Check the family, offset and outliers"

    # Reading a fit

    def classify(self, f: Array) -> Array:
        """Each row's likeliest class, by its position."""
        raise ValueError(f"{self!r} has no classes to predict.")

    @property
    def even_odds(self) -> float:
        """The f at which two classes are equally likely."""
        return 0.0

    def hazard_rank(self, y: Array, f: Array) -> Array:
        """Of censored times: anything that is higher where events come earlier."""
        if user_wrote(self, "distribution"):
            return self.distribution(f).cdf(np.median(self.observed_values(y)))
        # A censored row pulls f towards longer lives.
        pull = (
            self.ngradient(np.column_stack([y[:, STOP], np.zeros(len(y))]), f)
            if has_own_loss(self)
            else np.ones(len(y))
        )
        return -np.sign(pull.reshape(len(y), -1)[:, 0].sum()) * f.reshape(len(y), -1)[:, 0]

    @property
    def predicts_centre(self) -> bool:
        """Is the prediction meant to lie near the response, unlike an outer quantile?"""
        if has_distribution(self):
            return self.response_columns == 1
        is_single = self.response_columns == 1 and not self.has_several_predictors
        return is_single and has_response_scale(self) and getattr(self, "tau", 0.5) == 0.5

    def mean_and_variance_at(self, f: Array) -> tuple[Array, Array]:
        """The mean and the variance function, which as in R's glm lacks the dispersion."""
        if not has_distribution(self):
            return self.response(f), np.ones(len(f))
        each = np.transpose(
            [np.broadcast_arrays(x.mean(), x.var()) for x in marginals(self.distribution(f))],
            (1, 2, 0),
        )
        means, variances = each if self.response_columns > 1 else each[..., 0]
        return means, variances

    @property
    def mean_link(self) -> str:
        """The scale on which the response's mean has no bounds: "logit", "log" or "identity"."""
        if (link := self.link_scale_of(0)) == "logit" and (self.has_scale or self.counts_trials):
            return link
        return "log" if link or self.is_censored else "identity"

    def centre(self, f: Array) -> Array:
        """A single value that predicts the response: its mean or, where it has none, its median."""
        mean, _ = self.mean_and_variance_at(f)
        if np.isfinite(mean).all() or self.response_columns > 1:
            return mean
        return np.where(np.isfinite(mean), mean, self.distribution(f).ppf(np.array(0.5)))

    def probability(self, f: Array) -> Array:
        """Of a success, or of each class. Without a response scale, f stands in for it."""
        return self.response(f) if has_response_scale(self) else f

    def share_variance(self, f: Array, trials: Array) -> Array:
        """That of each row's share of successes, or of each class."""
        p = self.probability(f)
        return ((p * (1 - p)).T / trials).T

    def unit_deviance(self, y: Array, f: Array) -> Array:
        """Each row's, as in R's glm: twice its loss above the least that any f could attain."""
        return 2 * np.maximum(self.loss(y, f) - self.least_loss(y, f), 0)

    def least_loss(self, y: Array, f: Array) -> Array | float:
        return least_values(lambda x: self.loss(y, x), f)

    def log_likelihood(self, loss: Loss) -> float:
        if not has_likelihood(self):
            known = "known to be " * has_own_loss(self)
            raise ValueError(f"The loss of {self!r} is not {known}a log-likelihood. See risk().")
        if not user_wrote(self, "distribution") or self.response_columns > 1:
            return -loss.risk
        used = loss.w > 0  # a user's loss may leave out constants
        return float(loss.w[used] @ self.log_densities(loss.y, loss.table)[used])

    def log_densities(self, y: Array, f: Array) -> Array:
        """Each row's, by `distribution`. That of a censored time is its log survival."""
        found, x = self.distribution(f), self.observed_values(y)
        logs = log_density(found, x)
        return np.where(y[:, EVENT], logs, np.log(found.sf(x))) if self.is_censored else logs

    # Copies

    def with_nuisance(self, nuisance: Array) -> Self:
        return self._with(nuisance=nuisance) if nuisance.size else self

    def with_conventions(self, conventions: Conventions) -> Self:
        return self if conventions == self.conventions else self._with(conventions=conventions)

    def with_row_context(self, context: RowContext) -> Self:
        return self._with(row_context=context)

    @property
    def row_values(self) -> str:
        """The name of the parameter that holds a value for each training row, if one does."""
        return ""

    def without_row_values(self) -> Self:
        return self

    def _with(self, **changes: object) -> Self:
        twin = object.__new__(type(self)) if is_built_in(type(self)) else copy(self)  # for speed
        vars(twin).update(vars(self), **changes)
        return twin


class OnPairs(Family):
    """A family whose loss compares rows with each other, so that no row has one of its own."""

    on_pairs = True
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


def has_likelihood(family: Family) -> bool:
    """Is the loss a negative log-likelihood, by our knowledge or by its author's word?"""
    if user_wrote(family, "distribution"):
        return True
    parents = type(family).__mro__[1:]
    is_replaced = has_own_loss(family) and any(x in BUILT_IN.values() for x in parents)
    return family.is_likelihood and not is_replaced


def allows_random_effects(family: Family) -> bool:
    """Their variances need a likelihood, which squared error is, up to its own variance."""
    return has_likelihood(family) or (family.is_gaussian and not has_own_loss(family))


def has_distribution(family: Family) -> bool:
    is_inherited = type(family).distribution is not Family.distribution
    return user_wrote(family, "distribution") or (is_inherited and not has_own_loss(family))


def has_response_scale(family: Family) -> bool:
    return type(family).response is not Family.response or family.link in list(LINKS)


def has_row_deviance(family: Family) -> bool:
    """With a predictor for the scale, a likelihood has no maximum."""
    is_known = has_distribution(family) or not has_own_loss(family)
    return is_known and not (family.on_pairs or family.has_several_predictors)


def has_information(family: Family) -> bool:
    if has_own_loss(family):
        return user_wrote(family, "fisher") or has_likelihood(family)
    return family.is_likelihood or type(family).fisher is not Family.fisher


def is_flat(changes: Array) -> bool:
    """Is a gradient constant around nearly every row? Its curvature then lies in the kinks."""
    return bool((changes == 0).mean() > 0.9)


def has_only_observed_information(family: Family) -> bool:
    return has_own_loss(family) and not user_wrote(family, "fisher")


def is_squared_error(family: Family) -> bool:
    """Whose gradient is linear in f, and whose information is the same in every row."""
    return family.is_gaussian and not (has_own_loss(family) or user_wrote(family, "fisher"))


def known_dispersion(family: Family) -> float | None:
    """None if it must be estimated. A likelihood holds its own scale."""
    if family.dispersion is not None:
        return number("A family's dispersion", family.dispersion)
    return 1.0 if has_likelihood(family) else None


def weights_are_precisions(family: Family) -> bool:
    """As in R's glm, where a scale is estimated. Otherwise whole weights are counts."""
    is_free = family.has_scale or (has_own_loss(family) and not known_dispersion(family))
    return is_free and family.conventions.precision_weights


def user_wrote(family: Family, method: str) -> bool:
    kinds = _users_classes(type(family).__mro__)
    return bool(kinds) and any(callable(vars(kind).get(method)) for kind in kinds)


@lru_cache
def _users_classes(kinds: tuple[type, ...]) -> tuple[type, ...]:
    return tuple(kind for kind in kinds if not is_built_in(kind))
