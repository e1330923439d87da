"""Responses with two classes, of which the second is the success, and counts of successes."""

from collections.abc import Callable

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import one_of, some
from gamboost.families.base import Encoded, Family, OnPairs, built_in, user_wrote
from gamboost.families.distributions import Categorical, Frozen, class_values
from gamboost.families.links import EPSILON, LINKS, PROBABILITIES
from gamboost.families.loss import Loss
from gamboost.families.responses import OutsideSupport, require
from gamboost.families.rowwise import KernelLoss, Rowwise
from gamboost.frame.columns import Column, Matrix, as_factor
from gamboost.jit.compile import inlined, inner, view
from gamboost.jit.math import Real, exp, expit, log, maximum, minimum, softplus
from gamboost.jit.rows import Pair, Row, Triple, interleave

_LARGEST_LOG_ODDS = 72  # as in mboost


class TwoClasses(Family):
    """y is −1 or 1."""

    def encode(self, column: Column, name: str) -> Encoded:
        factor = as_factor(column, name).observed()
        if len(factor.levels) != 2:
            order = np.argsort(factor.counts(), kind="stable")  # a slip is rare
            found = f"{len(factor.levels)}: {some([factor.levels[k] for k in order])}"
            raise OutsideSupport(
                f"{self!r} needs two classes, but the response {name!r} has {found}."
            )
        return 2.0 * factor.codes - 1, factor.levels

    def offset(self, y: Array, w: Array) -> float:
        return float(scipy.special.logit(_success_share(y, w)) / 2)

    def classify(self, f: Array) -> Array:
        return (f > 0).astype(int)

    def counts_by_class(self, y: Array) -> Array:
        return _as_counts(y)[:, ::-1]


def _success_share(y: Array, w: Array) -> float:
    """A fold may lack a class. Half a row of it then keeps the offset finite."""
    successes, failures = (total or 0.5 for total in w @ _as_counts(y))
    return float(successes / (successes + failures))


@inlined
def _logit_row(hits: Real, misses: Real, f: Real, scale: float, limit: float, steep: float) -> Pair:
    """The log odds are `scale` times f, up to the size `limit`. The gradient is `steep` (y − p)."""
    logit = minimum(maximum(scale * f, -limit), limit)
    loss = hits * softplus(-logit) + misses * softplus(logit)
    return loss, steep * (hits * expit(-logit) - misses * expit(logit))


def _row_under(link: Callable[[Real], Triple]) -> Row:
    @inlined
    def row(hits: Real, misses: Real, f: Real) -> Pair:
        p, q, slope = link(f)
        p, q, slope = maximum(p, EPSILON), maximum(q, EPSILON), maximum(slope, EPSILON)
        return -hits * log(p) - misses * log(q), slope * (hits * q - misses * p) / (p * q)

    return row


_ROWS = {name: _row_under(link) for name, link in PROBABILITIES.items()} | {"logit": _logit_row}


@inner
def _single_trials(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    """The loop around `_logit_row`, for rows of one trial whose weights are whole, up to 7.

    The likelier classes' probabilities are multiplied, so that a block of rows needs one logarithm.
    """
    scale, limit, steep = constants[1], constants[2], constants[3]
    block, is_unweighted, risk = int(constants[4]), constants[5] > 0, 0.0
    for start in range(0, w.size, block):
        shape, product = (min(block, w.size - start),), 1.0
        hits, weights = view(y, start, shape), view(w, start, shape)
        predictor, gradient = view(f, start, shape), view(u, start, shape)
        for i in range(shape[0]):
            sign = 2 * hits[i] - 1
            margin = minimum(maximum(scale * sign * predictor[i], -limit), limit)
            gradient[i] = steep * sign * expit(-margin)
            p, repeats = expit(abs(margin)), np.int32(weights[i])
            twice = p * p
            power = (p if repeats & 1 else 1.0) * (twice if repeats & 2 else 1.0)
            product *= p if is_unweighted else power * (twice * twice if repeats & 4 else 1.0)
            risk -= weights[i] * minimum(margin, 0.0)
        risk -= np.log(product)
    interleave()
    if risk < 1e-3 * w.size:  # probabilities this near 1 have lost the risk's digits
        risk = 0.0
        for i in range(w.size):
            risk += w[i] * _logit_row(y[0, i], y[1, i], f[i], scale, limit, steep)[0]
    return risk


@built_in
class Binomial(TwoClasses, Rowwise):
    """The binomial log-likelihood, for a binary response.

    Parameters
    ----------
    type
        "glm" also takes `cbind(successes, failures)`. Under the logit link both give log odds, and
        the gradient steps of "adaboost" are 5.8 times as long.
    link
        "logit", "probit", "cloglog", "cauchit" or "log".

    Examples
    --------
    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.Binomial())
    >>> model.predict(bodyfat.head(2), type="class").tolist()
    [True, True]
    """

    type: str = "adaboost"
    link: str = "logit"
    is_likelihood = has_fixed_variance = True

    def __post_init__(self) -> None:
        one_of("type", self.type, ["adaboost", "glm"])
        one_of("link", self.link, PROBABILITIES)

    @property
    def is_adaboost(self) -> bool:
        return (self.type, self.link) == ("adaboost", "logit")

    @property
    def log_odds_per_unit(self) -> int:
        return self.conventions.log_odds_per_unit if self.is_adaboost else 1

    @property
    def steepness(self) -> float:
        """`ngradient` over y − p. mboost descends the loss to base 2, in half the log odds."""
        return 4 / (np.log(2) * self.log_odds_per_unit)

    def _log_odds(self, f: Array) -> Array:
        return np.clip(self.log_odds_per_unit * f, -_LARGEST_LOG_ODDS, _LARGEST_LOG_ODDS)

    @property
    def link_scale(self) -> str:
        return "half-logit" if self.log_odds_per_unit == 2 else self.link

    def encode(self, column: Column, name: str) -> Encoded:
        """For type "glm", y has two columns: successes and failures."""
        if not isinstance(column, Matrix) or len(column.names) == 1:
            y, levels = super().encode(column, name)
            return (_as_counts(y) if self.type == "glm" else y), levels
        if self.type != "glm" or len(column.names) != 2:
            form = "two columns: cbind(successes, failures)"
            raise ValueError(f'Counts such as {name!r} need Binomial(type="glm"), and {form}.')
        counts = column.values
        require((counts >= 0) & (counts % 1 == 0), counts, name, "whole numbers from 0")
        return counts, (0, 1)

    def offset(self, y: Array, w: Array) -> float:
        share = _success_share(y, w)
        if self.type == "glm" and not self.conventions.best_start:
            share = np.mean((y[:, 0] + 0.5) / (y.sum(axis=1) + 1))
        return float(LINKS[self.link].predictor(share) / self.log_odds_per_unit)

    def response(self, f: Array) -> Array:
        if self.is_adaboost:
            return scipy.special.expit(self.log_odds_per_unit * f)
        return np.clip(LINKS[self.link].inverse(f), EPSILON, 1 - EPSILON)

    def mean_target(self, y: Array) -> Array:
        counts = _as_counts(y)
        return counts[:, 0] / counts.sum(axis=1)  # NaN for a row without trials

    def classify(self, f: Array) -> Array:
        at_zero = self.link == "cloglog" and not self.conventions.likelier_class
        return super().classify(f if at_zero else f - self.even_odds)

    @property
    def even_odds(self) -> float:
        return float(LINKS[self.link].predictor(0.5))

    def curvature(self, f: Array) -> Array | None:
        return np.cosh(self._log_odds(f) / 2) ** -2.0 if self.is_adaboost else None  # 4p(1 − p)

    @property
    def row(self) -> Row:
        return _ROWS[self.link]

    def row_columns(self, y: Array) -> Array:
        return _as_counts(y).T

    @property
    def row_parameters(self) -> tuple[float, ...]:
        if self.is_adaboost:
            return self.log_odds_per_unit, _LARGEST_LOG_ODDS, self.steepness
        return (1, -np.log(EPSILON), 1) if self.link == "logit" else ()

    def constant_loss(self, y: Array) -> Array | float:
        """The logarithm of the binomial coefficient, negated."""
        if y.ndim == 1 or not y.all(axis=1).any():
            return 0.0
        return np.log1p(y.sum(axis=1)) + scipy.special.betaln(y[:, 0] + 1, y[:, 1] + 1)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        are_single = y.ndim == 1 or (y[:, 0] + y[:, 1] == 1).all()
        if not (self.link == "logit" and are_single and w.max() <= 7 and (w == np.floor(w)).all()):
            return super().bind_compiled(y, w)
        block = 1000 // max(w.max(), 1) // 32 * 32  # whose product stays above 2⁻¹⁰⁰⁰
        return KernelLoss(self, y, w, _single_trials, [block, float((w == 1).all())])

    def fisher(self, y: Array, f: Array) -> Array:
        if self.is_adaboost:
            return (self.log_odds_per_unit / 2 / np.cosh(self._log_odds(f) / 2)) ** 2
        p, q, slope = np.maximum(PROBABILITIES[self.link](f), EPSILON)
        return _as_counts(y).sum(axis=1) * slope**2 / (p * q)

    def distribution(self, f: Array) -> Frozen:
        p, (levels, trials, *_) = self.response(f), self.row_context
        if trials is None:
            return Categorical.of(levels, np.c_[1 - p, p])
        return scipy.stats.binom(trials, p)

    def observed_values(self, y: Array) -> Array:
        hits = _as_counts(y)[:, 0]
        if self.row_context.trials is None and self.row_context.levels:
            return class_values(self.row_context.levels)[(hits > 0).astype(int)]
        return hits

    def least_loss(self, y: Array, f: Array) -> Array:
        counts = _as_counts(y)
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return self.constant_loss(counts) - scipy.special.xlogy(counts, shares).sum(axis=1)

    @property
    def collapse_advice(self) -> tuple[str, str]:
        if self.link != "log":
            return super().collapse_advice
        return "a probability has reached 1", 'Use link="logit", or Poisson()'

    @property
    def counts_trials(self) -> bool:
        return self.type == "glm"

    @property
    def gradient_per_score(self) -> float:
        is_ours = self.is_adaboost and not user_wrote(self, "ngradient")
        return self.steepness / self.log_odds_per_unit if is_ours else 1.0


def _as_counts(y: Array) -> Array:
    """Two columns: successes and failures."""
    return y if y.ndim == 2 else np.array([y > 0, y <= 0], float).T


@built_in
class AdaExp(TwoClasses, Rowwise):
    """AdaBoost's exponential loss, for a binary response.

    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.AdaExp())
    >>> model.predict(bodyfat.head(2), type="class").tolist()
    [True, True]
    """

    link_scale = "half-logit"

    @staticmethod
    @inlined
    def row(sign: Real, f: Real) -> Pair:
        loss = exp(-sign * f)
        return loss, sign * loss

    def row_columns(self, y: Array) -> tuple[Array]:
        return (2.0 * (y > 0) - 1,)


class _Ranking(Loss):
    """Sums over all pairs of a success and a failure, by sorting."""

    def evaluate(self) -> float:
        (f,), success, failure = self.f, self.y > 0, self.y < 0
        order = np.argsort(f[success])
        below = np.append(0, np.cumsum(self.w[success][order]))
        wrong = self.w[failure] @ below[np.searchsorted(f[success][order], f[failure], "right")]
        pairs = below[-1] * self.w[failure].sum()
        return float(wrong / pairs) if pairs else 0.0

    def ngradient(self, parameter: int = 0) -> Array:
        (f,) = self.f
        s = (f - f.mean()) / f.std(ddof=1) if np.ptp(f) else np.zeros(len(f))
        gradient = np.empty(len(f))
        for sign in (1, -1):
            own = self.y == sign
            gradient[own] = sign * _nearness(s[own], s[~own], self.w[~own])
        return gradient


@built_in
class AUC(OnPairs, TwoClasses):
    """One minus the area under the ROC curve, for a binary response.

    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.AUC())
    >>> bool(model.risk()[-1] < 0.1)
    True
    """

    shortens = False
    needs_all_rows = True
    pairwise = _Ranking


def _nearness(points: Array, others: Array, weights: Array) -> Array:
    """Σⱼ wⱼ max(0, 1 − |x − xⱼ|) at each point x: a second difference of Σⱼ wⱼ max(0, x − xⱼ)."""
    order = np.argsort(others)
    others, weights = others[order], weights[order]
    mass, moment = np.append(0, np.cumsum(weights)), np.append(0, np.cumsum(weights * others))

    def ramp(x: Array) -> Array:
        below = np.searchsorted(others, x)
        return x * mass[below] - moment[below]

    return ramp(points + 1) - 2 * ramp(points) + ramp(points - 1)
