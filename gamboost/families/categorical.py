"""Responses with several classes, ordered or not."""

from typing import Any

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import interval, number, some
from gamboost.families.base import Encoded, Family, built_in, has_own_loss, user_wrote
from gamboost.families.distributions import Categorical, Frozen, class_values
from gamboost.families.loss import Loss
from gamboost.families.nuisance import newton_vector
from gamboost.families.rowwise import KernelLoss
from gamboost.frame.columns import Column, Factor, as_factor
from gamboost.jit.compile import inlined, inner, view
from gamboost.jit.math import Real, exp, expit, log, maximum
from gamboost.linalg.minimise import minimise, minimise_scalar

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

    def counts_by_class(self, y: Array) -> Array:
        return y

    def distribution(self, f: Array) -> Frozen:
        return Categorical.of(self.row_context.levels, self.response(f))

    def observed_values(self, y: Array) -> Array:
        return class_values(self.row_context.levels or tuple(range(y.shape[1])))[y.argmax(axis=1)]

    def least_loss(self, y: Array, f: Array) -> float:
        return 0.0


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

    def class_offsets(self, y: Array, w: Array, known: Array | None) -> tuple[float, ...]:
        """The log odds to add to `known`, so that each class is expected as often as it occurs."""
        if not self.conventions.best_start or user_wrote(self, "offset"):
            return ()  # all classes start from one number, as in mboost
        shape = len(y), y.shape[1] - 1
        known = np.broadcast_to(0.0 if known is None else known.reshape(len(y), -1), shape)
        observed = np.where((totals := w @ y) > 0, totals, 0.5)  # a fold may lack a class
        constants = -np.average(known, axis=0, weights=w)
        for _ in range(500):  # iterative proportional fitting
            misfit = np.log(observed / (w @ self.response(known + constants)))
            constants += misfit[:-1] - misfit[-1]
            if np.ptp(misfit) < 1e-12:
                break
        return tuple(constants.tolist())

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
        return _PerClass(self, np.asfortranarray(y), w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _Softmax(self, np.asfortranarray(y), w)


def _indicators(y: Array) -> Array:
    if y.ndim != 2:
        raise ValueError("For this family, y needs an indicator column for each class.")
    return y


def _log_probabilities(f: Array) -> Array:
    return scipy.special.log_softmax(np.vstack([f.T, np.zeros(len(f))]), axis=0).T


class _PerClass(Loss):
    """The loop's f holds all rows of the first class, then all rows of the second, and so on."""

    @property
    def table(self) -> Array:
        return self.f[0].reshape(-1, len(self.w)).T

    def step_information(self) -> Array:
        """By default, as if the last of the L classes had a predictor too.

        L steps then do the work of L − 1, so each is shortened by that ratio (Friedman 2001).
        """
        if not self.family.conventions.symmetric_classes:
            return self.fisher()
        last, count = self.family.response(self.table)[:, -1], self.y.shape[1]
        return np.append(self.fisher(), last * (1 - last))[None] * count / (count - 1)


class _Softmax(_PerClass, KernelLoss):
    def __init__(self, family: Any, y: Array, w: Array) -> None:
        super().__init__(family, y, w, _softmax)
        self.columns = np.array(y.T[:-1], float, order="C")

    def constants(self, renews: bool = False) -> Array:
        return np.empty(2 * len(self.w))  # only room to work in

    def evaluate(self) -> float:
        return self._run(self.constants())


@inner
def _softmax(hits: Array, w: Array, values: Array, room: Array, gradient: Array) -> float:
    """Returns the risk. hits, f and u have a row per class but the last, whose predictor is 0."""
    f, u = view(values, 0, hits.shape), view(gradient, 0, hits.shape)
    risk, top, total = 0.0, view(room, 0, (w.size,)), view(room, w.size, (w.size,))
    for i in range(room.size):
        room[i] = 0.0
    for k in range(len(f)):
        for i in range(w.size):
            top[i] = max(top[i], f[k, i])
            risk -= w[i] * hits[k, i] * f[k, i]
    for k in range(len(f)):
        for i in range(w.size):
            u[k, i] = odds = exp(f[k, i] - top[i])
            total[i] += odds
    for i in range(w.size):
        total[i] += exp(-top[i])
        risk += w[i] * (top[i] + log(total[i]))
    for k in range(len(f)):
        for i in range(w.size):
            u[k, i] = hits[k, i] - u[k, i] / total[i]
    return risk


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
        classes, ends = _indicators(y).argmax(axis=1), self._ends(y)
        return _ordinal_row(f, ends[classes], ends[classes + 1], 1)[0] + _narrowness(ends)[classes]

    def ngradient(self, y: Array, f: Array) -> Array:
        classes, ends = _indicators(y).argmax(axis=1), self._ends(y)
        return _ordinal_row(f, ends[classes], ends[classes + 1], 1)[1]

    def fisher(self, y: Array, f: Array) -> Array:
        below = scipy.special.expit(self._ends(y) - f[:, None])
        return (np.diff(below) * (below[:, :-1] + below[:, 1:] - 1) ** 2).sum(axis=1)

    def _ends(self, y: Array) -> Array:
        return _closed(self.nuisance if self.nuisance.size else self.first_nuisance(y))

    def first_nuisance(self, y: Array) -> Array:
        return _thresholds(np.linspace(*self.nuirange, y.shape[1] - 1))

    @property
    def even_odds(self) -> float:
        return float(self.nuisance[0])

    def bind(self, y: Array, w: Array) -> Loss:
        return (Loss if has_own_loss(self) else _Ordinal)(self, y, w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return _CompiledOrdinal(self, y, w)

    def best_nuisance(self, loss: Loss) -> Array:
        """The search runs over the first threshold and the logarithms of their distances."""

        def risk(free: Array) -> float:
            return loss.with_nuisance(_thresholds(free)).risk

        def slopes(free: Array) -> Array:
            assert isinstance(loss, _Ordinal)
            by_threshold, _ = loss.derivatives(_thresholds(free))
            return np.cumsum(by_threshold[::-1])[::-1] * np.append(1, np.exp(free[1:]))

        # The bounds keep the thresholds finite and apart where a fold lacks a class.
        bounds = [(loss.f[0].min() - 30, loss.f[0].max() + 30)]
        bounds += [(-15, 5)] * (len(self.nuisance) - 1)
        start = np.append(self.nuisance[0], np.log(np.diff(self.nuisance)))
        return _thresholds(minimise(risk, None if has_own_loss(self) else slopes, start, bounds))


@inlined
def _ordinal_row(
    f: Real, lower: Real, upper: Real, w: Real
) -> tuple[Real, Real, Real, Real, Real, Real]:
    """The loss without the thresholds' `_narrowness`, and the negative gradient.

    Then, weighted: the probabilities of a lower and of a higher class, and the slope of each.
    """
    down, up = lower - f, f - upper
    below, above = expit(down), expit(up)
    loss = maximum(down, 0.0) + maximum(up, 0.0) - log(expit(abs(down)) * expit(abs(up)))
    return (
        loss,
        below - above,
        w * below,
        w * above,
        w * below * (1 - below),
        w * above * (1 - above),
    )


def _narrowness(ends: Array) -> Array:
    """The part of each class's loss that f does not change."""
    return -np.log(-np.expm1(ends[:-1] - ends[1:]))


class _Ordinal(Loss):
    """Sums over a class's rows are taken in the order of the classes."""

    def __init__(self, family: PropOdds, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._order = np.argsort(y.argmax(axis=1), kind="stable")
        self._back = np.argsort(self._order)
        self._sizes = y.sum(axis=0).astype(int)
        self._present = np.flatnonzero(self._sizes)
        self._starts = (self._sizes.cumsum() - self._sizes)[self._present]
        self._w, self._totals = w[self._order], w @ y

    def evaluate(self) -> float:
        self._rows = self._rows_at(ends := _closed(self.nuisance))
        return float(self._w @ self._rows[0] + self._totals @ _narrowness(ends))

    def ngradient(self, parameter: int = 0) -> Array:
        return self._rows[1].take(self._back)

    def _rows_at(self, ends: Array) -> Array:
        """What `_ordinal_row` returns."""
        lower, upper = ends[:-1].repeat(self._sizes), ends[1:].repeat(self._sizes)
        f = self.f[0].take(self._order)
        return np.asarray(self.each_row(_ordinal_row, f, lower, upper, self._w))

    def derivatives(self, thresholds: Array) -> tuple[Array, Array]:
        """The risk's slopes in the thresholds, and the upper half of its curvatures."""
        ends = _closed(thresholds)
        rows = self._rows if thresholds is self.nuisance else self._rows_at(ends)
        sums = np.zeros((4, len(ends) - 1))
        sums[:, self._present] = np.add.reduceat(rows[2:], self._starts, axis=1)
        below, above, lower_bends, upper_bends = sums
        narrow = 1 / np.expm1(ends[1:] - ends[:-1])  # the inner classes push their thresholds apart
        squeeze = self._totals * narrow
        stiff = squeeze * (1 + narrow)
        curvatures = np.diag((lower_bends + stiff)[1:] + (upper_bends + stiff)[:-1])
        curvatures.flat[1 :: len(curvatures) + 1] = -stiff[1:-1]
        return (below + squeeze)[1:] - (above + squeeze)[:-1], curvatures


class _CompiledOrdinal(_Ordinal):
    is_compiled = True

    def newton_nuisance(self) -> Array | None:
        found = newton_vector(self.derivatives, self.nuisance) if self._totals.all() else None
        return found if found is not None and (found[1:] - found[:-1] > 1e-6).all() else None


def _closed(thresholds: Array) -> Array:
    return np.array([-np.inf, *thresholds.tolist(), np.inf])


def _thresholds(free: Array) -> Array:
    return np.cumsum(np.append(free[0], np.exp(free[1:])))
