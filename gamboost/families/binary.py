"""Responses with two classes, of which the second is the success, and counts of successes."""

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import one_of, some
from gamboost.families.base import Encoded, Family, Loss, OnPairs, built_in, require, user_wrote
from gamboost.families.links import LINKS
from gamboost.frame.columns import Column, Matrix, as_factor

_EPSILON = float(np.finfo(float).eps)
LARGEST_LOG_ODDS = 72  # as in mboost


class TwoClasses(Family):
    """y is −1 or 1."""

    def encode(self, column: Column, name: str) -> Encoded:
        factor = as_factor(column, name).observed()
        if len(factor.levels) != 2:
            order = np.argsort(factor.counts(), kind="stable")  # a slip is rare
            found = f"{len(factor.levels)}: {some([factor.levels[k] for k in order])}"
            raise ValueError(f"{self!r} needs two classes, but the response {name!r} has {found}.")
        return 2.0 * factor.codes - 1, factor.levels

    def offset(self, y: Array, w: Array) -> float:
        return float(scipy.special.logit(_success_share(y, w)) / 2)

    def classify(self, f: Array) -> Array:
        return (f > 0).astype(int)


def _success_share(y: Array, w: Array) -> float:
    """A fold may lack a class. Half a row of it then keeps the offset finite."""
    successes, failures = (total or 0.5 for total in w @ as_counts(y))
    return float(successes / (successes + failures))


@built_in
class Binomial(TwoClasses):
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
    is_likelihood = True

    def __post_init__(self) -> None:
        one_of("type", self.type, ["adaboost", "glm"])
        one_of("link", self.link, LINKS)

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
        return np.clip(self.log_odds_per_unit * f, -LARGEST_LOG_ODDS, LARGEST_LOG_ODDS)

    @property
    def link_scale(self) -> str:  # type: ignore[override]
        return "half-logit" if self.log_odds_per_unit == 2 else self.link

    def encode(self, column: Column, name: str) -> Encoded:
        """For type "glm", y has two columns: successes and failures."""
        if not isinstance(column, Matrix) or len(column.names) == 1:
            y, levels = super().encode(column, name)
            return (as_counts(y) if self.type == "glm" else y), levels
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
        return np.clip(LINKS[self.link].probability(f), _EPSILON, 1 - _EPSILON)

    def mean_target(self, y: Array) -> Array:
        counts = as_counts(y)
        return counts[:, 0] / counts.sum(axis=1)  # NaN for a row without trials

    def classify(self, f: Array) -> Array:
        at_zero = self.link == "cloglog" and not self.conventions.likelier_class
        return super().classify(f if at_zero else f - LINKS[self.link].predictor(0.5))

    def curvature(self, f: Array) -> Array | None:
        return np.cosh(self._log_odds(f) / 2) ** -2.0 if self.is_adaboost else None  # 4p(1 − p)

    def loss(self, y: Array, f: Array) -> Array:
        if self.is_adaboost:
            return np.logaddexp(0, -_signs(y) * self._log_odds(f))
        (hits, misses), p = as_counts(y).T, self.response(f)
        log_choose = -np.log1p(hits + misses) - scipy.special.betaln(hits + 1, misses + 1)
        return -log_choose - hits * np.log(p) - misses * np.log1p(-p)

    def ngradient(self, y: Array, f: Array) -> Array:
        if self.is_adaboost:
            return self.steepness * _signs(y) * scipy.special.expit(-_signs(y) * self._log_odds(f))
        (hits, misses), p = as_counts(y).T, self.response(f)
        slope = np.maximum(LINKS[self.link].slope(f), _EPSILON)
        return slope * (hits / p - misses / (1 - p))

    def fisher(self, y: Array, f: Array) -> Array:
        if self.is_adaboost:
            return (self.log_odds_per_unit / 2 / np.cosh(self._log_odds(f) / 2)) ** 2
        p, slope = self.response(f), np.maximum(LINKS[self.link].slope(f), _EPSILON)
        return as_counts(y).sum(axis=1) * slope**2 / (p * (1 - p))

    @property
    def gradient_per_score(self) -> float:
        is_ours = self.is_adaboost and not user_wrote(self, "ngradient")
        return self.steepness / self.log_odds_per_unit if is_ours else 1.0


def _signs(y: Array) -> Array:
    return 2.0 * (y > 0) - 1


def as_counts(y: Array) -> Array:
    return y if y.ndim == 2 else np.array([y > 0, y <= 0], float).T


@built_in
class AdaExp(TwoClasses):
    """AdaBoost's exponential loss, for a binary response.

    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.AdaExp())
    >>> model.predict(bodyfat.head(2), type="class").tolist()
    [True, True]
    """

    link_scale = "half-logit"

    def loss(self, y: Array, f: Array) -> Array:
        return np.exp(-_signs(y) * f)

    def ngradient(self, y: Array, f: Array) -> Array:
        return _signs(y) * np.exp(-_signs(y) * f)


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
