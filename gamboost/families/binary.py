"""Responses with two classes, of which the second is the success, and counts of successes."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import scipy

from gamboost.errors import one_of, some
from gamboost.families.family import Encoded, Evaluation, Family, Objective, require
from gamboost.families.links import LINKS
from gamboost.families.logistic import half_logit
from gamboost.frame.columns import Column, Matrix, as_factor
from gamboost.linalg.native import Array

_EPSILON = float(np.finfo(float).eps)


class TwoClasses(Family):
    """y is −1 or 1."""

    def encode(self, column: Column, name: str) -> Encoded:
        factor = as_factor(column, name).observed()
        if len(factor.levels) != 2:
            raise ValueError(
                f"The response {name!r} must have two classes for {self!r}, "
                f"but has {len(factor.levels)}: {some(factor.levels)}."
            )
        return 2.0 * factor.codes - 1, factor.levels

    def offset(self, y: Array, w: Array) -> float:
        return float(scipy.special.logit(_success_share(y, w)) / 2)

    def classify(self, f: Array, nuisance: Array) -> Array:
        return (f > 0).astype(int)


def _success_share(y: Array, w: Array) -> float:
    """A fold may lack a class. Half a row of it then keeps the offset finite."""
    successes, failures = (w[y > 0].sum() or 0.5), (w[y < 0].sum() or 0.5)
    return float(successes / (successes + failures))


@dataclass(frozen=True)
class Binomial(TwoClasses):
    """The binomial log-likelihood, for a binary response.

    Parameters
    ----------
    type
        With "adaboost" and the logit link, as in mboost, effects are **half** the log odds.
        "glm" gives the log odds themselves, and also takes `cbind(successes, failures)`.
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
    is_likelihood: ClassVar[bool] = True

    def __post_init__(self) -> None:
        one_of("type", self.type, ["adaboost", "glm"])
        one_of("link", self.link, LINKS)

    @property
    def _is_half_logit(self) -> bool:
        return (self.type, self.link) == ("adaboost", "logit")

    @property
    def link_scale(self) -> str:
        return "half-logit" if self._is_half_logit else self.link

    def encode(self, column: Column, name: str) -> Encoded:
        """For type "glm", y has two columns: successes and failures."""
        if not isinstance(column, Matrix) or len(column.names) == 1:
            y, levels = super().encode(column, name)
            return (_as_counts(y) if self.type == "glm" else y), levels
        if self.type != "glm" or len(column.names) != 2:
            raise ValueError(
                f'Counts such as {name!r} need Binomial(type="glm"), and two columns: '
                "cbind(successes, failures)."
            )
        counts = column.values
        require((counts >= 0) & (counts % 1 == 0), counts, name, "whole numbers from 0")
        return counts, (0, 1)

    def offset(self, y: Array, w: Array) -> float:
        if self._is_half_logit:
            return super().offset(y, w)
        if self.type == "glm":  # as in mboost, without the weights
            return float(LINKS[self.link].predictor(np.mean((y[:, 0] + 0.5) / (y.sum(axis=1) + 1))))
        return float(LINKS[self.link].predictor(_success_share(y, w)))

    def response(self, f: Array) -> Array:
        if self._is_half_logit:
            return scipy.special.expit(2 * f)
        return np.clip(LINKS[self.link].probability(f), _EPSILON, 1 - _EPSILON)

    def classify(self, f: Array, nuisance: Array) -> Array:
        # Under the log link f is never positive, so mboost's rule would never say "success".
        return super().classify(f + np.log(2) if self.link == "log" else f, nuisance)

    def curvature(self, f: Array) -> Array | None:
        return np.cosh(f) ** -2.0 if self._is_half_logit else None  # 4p(1 − p)

    def objective(self, y: Array, w: Array) -> Objective:
        if self._is_half_logit:
            return _HalfLogit(self, y, w)
        return _Trials(self, y if y.ndim == 2 else _as_counts(y), w)


def _as_counts(signs: Array) -> Array:
    return np.column_stack([signs > 0, signs < 0]).astype(float)


class _HalfLogit(Objective):
    def risk(self, f: Array, nuisance: Array) -> float:
        return half_logit(self.y, f, self.w, np.empty(len(f)))

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        gradient = np.empty(len(f))
        return gradient, half_logit(self.y, f, self.w, gradient), nuisance


class _Trials(Objective):
    def __init__(self, family: Binomial, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._successes, self._failures = y.T.copy()
        self._constant = w @ (
            scipy.special.gammaln(y + 1).sum(axis=1) - scipy.special.gammaln(y.sum(axis=1) + 1)
        )

    def risk(self, f: Array, nuisance: Array) -> float:
        p = self.family.response(f)
        likelihood = self._successes * np.log(p) + self._failures * np.log1p(-p)
        return float(self._constant - self.w @ likelihood)

    def gradient(self, f: Array, nuisance: Array) -> Array:
        p, slope = self.family.response(f), np.maximum(LINKS[self.family.link].slope(f), _EPSILON)
        return slope * (self._successes / p - self._failures / (1 - p))


@dataclass(frozen=True)
class AdaExp(TwoClasses):
    """AdaBoost's exponential loss, for a binary response.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.AdaExp())
    """

    @property
    def link_scale(self) -> str:
        return "half-logit"

    def loss(self, y: Array, f: Array) -> Array:
        return np.exp(-y * f)

    def ngradient(self, y: Array, f: Array) -> Array:
        return y * np.exp(-y * f)


@dataclass(frozen=True)
class AUC(TwoClasses):
    """One minus the area under the ROC curve, for a binary response.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat > 30 ~ hipcirc", bodyfat, family=gb.AUC())
    >>> bool(model.risk()[-1] < 0.1)
    True
    """

    shortens: ClassVar[bool] = False
    needs_all_rows: ClassVar[bool] = True

    def offset(self, y: Array, w: Array) -> float:
        return 0.0

    def objective(self, y: Array, w: Array) -> Objective:
        return _Ranking(self, y, w)


class _Ranking(Objective):
    """Sums over all pairs of a success and a failure, by sorting."""

    def risk(self, f: Array, nuisance: Array) -> float:
        success, failure = self.y > 0, self.y < 0
        order = np.argsort(f[success])
        below = np.append(0, np.cumsum(self.w[success][order]))
        wrong = self.w[failure] @ below[np.searchsorted(f[success][order], f[failure], "right")]
        pairs = below[-1] * self.w[failure].sum()
        return float(wrong / pairs) if pairs else 0.0

    def gradient(self, f: Array, nuisance: Array) -> Array:
        s = (f - f.mean()) / f.std(ddof=1) if np.ptp(f) else np.zeros(len(f))
        gradient = np.empty(len(f))
        for sign in (1, -1):
            own = self.y == sign
            gradient[own] = sign * _nearness(s[own], s[~own], self.w[~own])
        return gradient


def _nearness(points: Array, others: Array, weights: Array) -> Array:
    """Σⱼ wⱼ max(0, 1 − |x − xⱼ|) at each point x: a second difference of Σⱼ wⱼ max(0, x − xⱼ)."""
    order = np.argsort(others)
    others, weights = others[order], weights[order]
    mass, moment = np.append(0, np.cumsum(weights)), np.append(0, np.cumsum(weights * others))

    def ramp(x: Array) -> Array:
        below = np.searchsorted(others, x)
        return x * mass[below] - moment[below]

    return ramp(points + 1) - 2 * ramp(points) + ramp(points - 1)
