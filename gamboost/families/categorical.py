"""Responses with several classes, ordered or not."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.errors import interval, number, some
from gamboost.families.family import Encoded, Evaluation, Family, Joint, Objective
from gamboost.families.roots import minimum, valley
from gamboost.frame.columns import Column, Factor, as_factor
from gamboost.linalg.native import Array

MOST_CLASSES = 100


class SeveralClasses(Family):
    """y has an indicator column per class, so that any selection of rows knows all classes."""

    is_likelihood: ClassVar[bool] = True

    def encode(self, column: Column, name: str) -> Encoded:
        factor = as_factor(column, name).observed()
        if not 2 <= len(factor.levels) <= MOST_CLASSES:
            raise ValueError(
                f"The response {name!r} must have 2 to {MOST_CLASSES} classes, "
                f"but has {len(factor.levels)}: {some(factor.levels)}."
            )
        return factor.codes[:, None] == np.arange(len(factor.levels)), factor.levels

    def classify(self, f: Array, nuisance: Array) -> Array:
        return self.expectation(f, nuisance).argmax(axis=1)


@dataclass(frozen=True)
class Multinomial(SeveralClasses):
    """The multinomial logit, for unordered classes. The last class is the reference.

    Every term is fitted once per other class. mboost's `term %O% bols(class, ...)` works too.

    Examples
    --------
    >>> world = gb.datasets.load("gapminder")
    >>> model = gb.gamboost("continent ~ lifeExp", world, family=gb.Multinomial())
    >>> model.predict(world.head(2), type="response").shape
    (2, 5)
    """

    per_class: ClassVar[bool] = True

    @property
    def link_scale(self) -> str:
        return "logit"

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def response(self, f: Array) -> Array:
        """From n × (L − 1) predictors to n × L probabilities."""
        return np.asarray(scipy.special.softmax(np.pad(f, [(0, 0), (0, 1)]), axis=1))

    def objective(self, y: Array, w: Array) -> Objective:
        return _Softmax(self, y.T.copy(), w)


class _Softmax(Joint):
    """f holds all rows of the first class, then all rows of the second, and so on."""

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        log_p = scipy.special.log_softmax(
            np.append(f, np.zeros(len(self.w))).reshape(self.y.shape), axis=0
        )
        risk = -(self.y * log_p).sum(axis=0) @ self.w
        return (self.y[:-1] - np.exp(log_p[:-1])).ravel(), float(risk), nuisance


@dataclass(frozen=True)
class PropOdds(SeveralClasses):
    """Proportional odds, for ordered classes: P(y ≤ k) = logistic(θₖ − f).

    The response is an ordered factor, or numbers. The thresholds θ are the nuisance parameters.
    `nuirange` sets their starting values, and the offset is sought within `offrange`.

    Examples
    --------
    >>> patients = gb.datasets.load("gbsg2")
    >>> model = gb.gamboost("tgrade ~ tsize + age", patients, family=gb.PropOdds(), mstop=20)
    >>> len(model.nuisance())
    2
    """

    nuirange: tuple[float, float] = (-0.5, -1)
    offrange: tuple[float, float] = (-5, 5)
    ordered_classes: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if np.shape(self.nuirange) != (2,):
            raise ValueError(f"nuirange must be two numbers, not {self.nuirange!r}.")
        ends = tuple(number("nuirange", end, -20, 20) for end in self.nuirange)
        object.__setattr__(self, "nuirange", ends)
        object.__setattr__(self, "offrange", interval("offrange", self.offrange))

    @property
    def link_scale(self) -> str:
        return "logit"

    def encode(self, column: Column, name: str) -> Encoded:
        if isinstance(column, Factor) and not (column.ordered or column.is_logical):
            raise ValueError(
                f"The response {name!r} must be an ordered factor for PropOdds. Declare the "
                f"order, as in ordered({name}, levels = c(...)), or use Multinomial."
            )
        return super().encode(column, name)

    def offset(self, y: Array, w: Array) -> float:
        objective = self.objective(y, w)
        thresholds = objective.first_nuisance()
        return valley(
            lambda f: -w @ objective.gradient(np.full(len(y), f), thresholds), 0, 1, *self.offrange
        )

    def expectation(self, f: Array, nuisance: Array) -> Array:
        return np.diff(scipy.special.expit(nuisance - f[:, None]), axis=1, prepend=0, append=1)

    def objective(self, y: Array, w: Array) -> Objective:
        return _Thresholds(self, y, w)


class _Thresholds(Objective):
    """The search runs over the first threshold and the logarithms of the gaps."""

    def __init__(self, family: PropOdds, y: Array, w: Array) -> None:
        super().__init__(family, y.argmax(axis=1), w)
        self._count = y.shape[1] - 1

    def first_nuisance(self) -> Array:
        first, last = self.family.nuirange
        return _thresholds(np.linspace(first, last, self._count))

    def _limits(self, f: Array, thresholds: Array) -> tuple[Array, Array, Array]:
        """Each row's lower and upper threshold less f, and the gap between them."""
        ends = np.concatenate([[-np.inf], thresholds, [np.inf]])
        return ends[self.y] - f, ends[self.y + 1] - f, np.diff(ends)[self.y]

    def risk(self, f: Array, nuisance: Array) -> float:
        lower, upper, gap = self._limits(f, nuisance)
        loss = np.logaddexp(0, lower) + np.logaddexp(0, -upper) - np.log(-np.expm1(-gap))
        return float(self.w @ loss)

    def gradient(self, f: Array, nuisance: Array) -> Array:
        lower, upper, _ = self._limits(f, nuisance)
        return np.asarray(scipy.special.expit(lower) - scipy.special.expit(-upper))

    def best_nuisance(self, f: Array, nuisance: Array) -> Array:
        def risk_and_slopes(free: Array) -> tuple[float, Array]:
            thresholds = _thresholds(free)
            lower, upper, gap = self._limits(f, thresholds)
            squeeze, classes = 1 / np.expm1(gap), self._count + 1
            slopes = np.bincount(self.y, self.w * (scipy.special.expit(lower) + squeeze), classes)[
                1:
            ]
            slopes -= np.bincount(
                self.y, self.w * (scipy.special.expit(-upper) + squeeze), classes
            )[:-1]
            chain = np.append(1, np.exp(free[1:]))
            return self.risk(f, thresholds), np.cumsum(slopes[::-1])[::-1] * chain

        # The bounds keep the thresholds finite and apart where a fold lacks a class.
        bounds = [(f.min() - 30, f.max() + 30)] + [(-15, 5)] * (self._count - 1)
        start = np.append(nuisance[0], np.log(np.diff(nuisance)))
        return _thresholds(minimum(risk_and_slopes, start, bounds))


def _thresholds(free: Array) -> Array:
    return np.cumsum(np.append(free[0], np.exp(free[1:])))
