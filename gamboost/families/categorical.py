"""Responses with several classes, ordered or not."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import interval, number, some
from gamboost.families.base import Encoded, Family, Loss, built_in, has_own_loss, user_wrote
from gamboost.families.minimise import minimise, minimise_scalar
from gamboost.frame.columns import Column, Factor, as_factor

MOST_CLASSES = 100


class SeveralClasses(Family):
    """y has an indicator column per class, so that any selection of rows knows all classes."""

    is_likelihood = True
    link_scale = "logit"

    def encode(self, column: Column, name: str) -> Encoded:
        factor = as_factor(column, name).observed()
        if not 2 <= len(factor.levels) <= MOST_CLASSES:
            raise ValueError(
                f"The response {name!r} must have 2 to {MOST_CLASSES} classes, "
                f"but has {len(factor.levels)}: {some(factor.levels)}."
            )
        return factor.codes[:, None] == np.arange(len(factor.levels)), factor.levels

    def mean_target(self, y: Array) -> Array:
        return y

    def classify(self, f: Array) -> Array:
        return self.response(f).argmax(axis=1)


@built_in
class Multinomial(SeveralClasses):
    """The multinomial logit, for unordered classes.

    Every term is fitted once per class, and reported as log odds against the last class.
    mboost's `term %O% bols(class, ...)` works too.

    >>> model = gb.gamboost("continent ~ lifeExp", gapminder, gb.Multinomial(), mstop=500, nu=1)
    >>> model.predict(gapminder.head(2), type="response").shape
    (2, 5)
    """

    per_class = True

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    @property
    def estimates_classes(self) -> bool:
        """Or else all classes start from one number, as in mboost."""
        return self.conventions.best_start and not user_wrote(self, "offset")

    def class_offsets(self, y: Array, w: Array, known: Array) -> Array:
        """The log odds to add to `known`, so that each class is expected as often as it occurs."""
        observed = np.where((totals := w @ y) > 0, totals, 0.5)  # a fold may lack a class
        constants = -np.average(known, axis=0, weights=w)
        for _ in range(500):  # iterative proportional fitting
            misfit = np.log(observed / (w @ self.response(known + constants)))
            constants += misfit[:-1] - misfit[-1]
            if np.ptp(misfit) < 1e-12:
                break
        return constants

    def response(self, f: Array) -> Array:
        """From n × (L − 1) predictors to n × L probabilities."""
        return np.exp(_log_probabilities(f))

    def loss(self, y: Array, f: Array) -> Array:
        return -np.einsum("ij,ij->i", _indicators(y), _log_probabilities(f))

    def ngradient(self, y: Array, f: Array) -> Array:
        return _indicators(y)[:, :-1] - np.exp(_log_probabilities(f)[:, :-1])

    def fisher(self, y: Array, f: Array) -> Array:
        """Only the diagonal."""
        log_p = _log_probabilities(f)[:, :-1]
        return -np.exp(log_p) * np.expm1(log_p)

    def bind(self, y: Array, w: Array) -> Loss:
        return PerClass(self, np.asfortranarray(y), w)


def _indicators(y: Array) -> Array:
    if y.ndim != 2:
        raise ValueError("For this family, y needs an indicator column for each class.")
    return y


def _log_probabilities(f: Array) -> Array:
    return scipy.special.log_softmax(np.vstack([f.T, np.zeros(len(f))]), axis=0).T


class PerClass(Loss):
    """The loop's f holds all rows of the first class, then all rows of the second, and so on."""

    def evaluate(self) -> float:
        self._table: Array = self.f[0].reshape(-1, len(self.w)).T
        return float(self.w @ self.family.loss(self.y, self._table))

    def ngradient(self, parameter: int = 0) -> Array:
        return self._shaped(np.transpose(self.family.ngradient(self.y, self._table)))[0]

    def fisher(self) -> Array:
        return self._shaped(np.transpose(self.family.fisher(self.y, self._table)))

    def fisher_of_all_classes(self) -> Array:
        """As if the last of the L classes had a predictor too.

        L steps then do the work of L − 1, so each is shortened by that ratio (Friedman 2001).
        """
        last, count = self.family.response(self._table)[:, -1], self.y.shape[1]
        return np.append(self.fisher(), last * (1 - last)) * count / (count - 1)


@built_in
class PropOdds(SeveralClasses):
    """Proportional odds, for ordered classes: P(y ≤ k) = logistic(θₖ − f).

    The response is an ordered factor, or numbers. The thresholds θ are the nuisance parameters.
    `nuirange` sets their starting values, and the offset is sought within `offrange`.

    >>> model = gb.gamboost("tgrade ~ tsize + age", gbsg2, family=gb.PropOdds(), mstop=20)
    >>> len(model.nuisance())
    2
    """

    nuirange: tuple[float, float] = (-0.5, -1)
    offrange: tuple[float, float] = (-5, 5)
    ordered_classes = True

    def __post_init__(self) -> None:
        if np.shape(self.nuirange) != (2,):
            raise ValueError(f"nuirange must be two numbers, not {self.nuirange!r}.")
        ends = tuple(number("nuirange", end, -20, 20) for end in self.nuirange)
        object.__setattr__(self, "nuirange", ends)
        object.__setattr__(self, "offrange", interval("offrange", self.offrange))

    def encode(self, column: Column, name: str) -> Encoded:
        if isinstance(column, Factor) and not (column.ordered or column.is_logical):
            raise ValueError(
                f"The response {name!r} must be an ordered factor for PropOdds. Declare the "
                f"order, as in ordered({name}, levels = c(...)), or use Multinomial."
            )
        return super().encode(column, name)

    def offset(self, y: Array, w: Array) -> float:
        first = self.with_nuisance(self.first_nuisance(y))
        return minimise_scalar(first.constant_slope(y, w), 0, 1, *self.offrange)

    def response(self, f: Array) -> Array:
        if not self.nuisance.size:
            raise ValueError("The probabilities need thresholds. Use a fitted model's family.")
        return np.diff(scipy.special.expit(self.nuisance - f[:, None]), prepend=0, append=1)

    def loss(self, y: Array, f: Array) -> Array:
        return _ordinal_loss(_indicators(y).argmax(axis=1), f, self._ends(y))

    def ngradient(self, y: Array, f: Array) -> Array:
        classes, ends = _indicators(y).argmax(axis=1), self._ends(y)
        return scipy.special.expit(ends[classes] - f) - scipy.special.expit(f - ends[classes + 1])

    def fisher(self, y: Array, f: Array) -> Array:
        below = scipy.special.expit(self._ends(y) - f[:, None])
        return (np.diff(below) * (below[:, :-1] + below[:, 1:] - 1) ** 2).sum(axis=1)

    def _ends(self, y: Array) -> Array:
        return _closed(self.nuisance if self.nuisance.size else self.first_nuisance(y))

    def first_nuisance(self, y: Array) -> Array:
        return _thresholds(np.linspace(*self.nuirange, y.shape[1] - 1))

    def best_nuisance(self, y: Array, f: Array, w: Array) -> Array:
        """The search runs over the first threshold and the logarithms of the gaps."""
        classes, count, own = y.argmax(axis=1), y.shape[1], has_own_loss(self)

        def risk(free: Array) -> float:
            if own:
                return float(w @ self.with_nuisance(_thresholds(free)).loss(y, f))
            return float(w @ _ordinal_loss(classes, f, _closed(_thresholds(free))))

        def slopes(free: Array) -> Array:
            ends = _closed(_thresholds(free))
            squeeze = np.bincount(classes, w, count) / np.expm1(np.diff(ends))
            below = np.bincount(classes, w * scipy.special.expit(ends[classes] - f), count)
            above = np.bincount(classes, w * scipy.special.expit(f - ends[classes + 1]), count)
            by_threshold = (below + squeeze)[1:] - (above + squeeze)[:-1]
            return np.cumsum(by_threshold[::-1])[::-1] * np.append(1, np.exp(free[1:]))

        # The bounds keep the thresholds finite and apart where a fold lacks a class.
        bounds = [(f.min() - 30, f.max() + 30)] + [(-15, 5)] * (count - 2)
        start = np.append(self.nuisance[0], np.log(np.diff(self.nuisance)))
        return _thresholds(minimise(risk, None if own else slopes, start, bounds))


def _ordinal_loss(classes: Array, f: Array, ends: Array) -> Array:
    tails = np.logaddexp(0, ends[classes] - f) + np.logaddexp(0, f - ends[classes + 1])
    return tails - np.log(-np.expm1(-np.diff(ends)))[classes]


def _closed(thresholds: Array) -> Array:
    return np.concatenate([[-np.inf], thresholds, [np.inf]])


def _thresholds(free: Array) -> Array:
    return np.cumsum(np.append(free[0], np.exp(free[1:])))
