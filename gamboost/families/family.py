"""What a family is, and the objective that it becomes for one response and one set of weights."""

from typing import Any, ClassVar, TypeAlias

import numpy as np

from gamboost.families.roots import valley
from gamboost.frame.columns import Column, Level, as_numbers
from gamboost.linalg.native import Array

Encoded: TypeAlias = tuple[Array, tuple[Level, ...]]  # the response, and its classes if it has any
Evaluation: TypeAlias = tuple[Array, float, Array]  # the negative gradient, the risk, the nuisance
NO_NUISANCE = np.zeros(0)


class Family:
    """A loss to minimise. For one of your own, subclass this and define `loss` and `ngradient`.

    `offset` and `response` are optional. Set `shortens = False` if the loss has kinks, where a
    step may raise the risk without overshooting. All other members are internal.

    Examples
    --------
    >>> class LogCosh(gb.Family):
    ...     def loss(self, y, f):
    ...         return np.logaddexp(y - f, f - y)
    ...     def ngradient(self, y, f):
    ...         return np.tanh(y - f)
    ...     def response(self, f):
    ...         return f
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=LogCosh())
    >>> bool(model.risk()[-1] < model.risk()[0])
    True
    """

    shortens: ClassVar[bool] = True  # whether a step that raises the risk is halved
    needs_all_rows: ClassVar[bool] = False  # whether rows of weight 0 enter the gradient
    per_class: ClassVar[bool] = False  # whether there is a predictor for each class but the last
    ordered_classes: ClassVar[bool] = False
    is_likelihood: ClassVar[bool] = False

    def loss(self, y: Array, f: Array) -> Array:
        """Each row's loss, given its response y and its additive predictor f."""
        raise NotImplementedError(f"{self!r} defines no loss(y, f) for single rows.")

    def ngradient(self, y: Array, f: Array) -> Array:
        """Each row's negative derivative of the loss with respect to f."""
        raise NotImplementedError(f"{self!r} defines no ngradient(y, f) for single rows.")

    def offset(self, y: Array, w: Array) -> float:
        """The constant that boosting starts from. By default, the one with the least risk."""
        start, step = float(np.median(y)), float(np.std(y)) or 1.0
        with np.errstate(all="ignore"):
            # On a log scale the response's own size may overflow.
            risks = [w @ self.loss(y, np.full(len(y), f)) for f in (start, 0.0)]
            if not risks[0] <= risks[1]:
                start, step = 0.0, min(step, 1.0)
            return valley(lambda f: -w @ self.ngradient(y, np.full(len(y), f)), start, step)

    def response(self, f: Array) -> Array:
        """The additive predictor on the scale of the response."""
        raise ValueError(f'{self!r} has no response scale. Predict with type="link".')

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"

    @property
    def link_scale(self) -> str:
        """The scale of the additive predictor, for summaries and axes. Empty if it is y's own."""
        return ""

    def encode(self, column: Column, name: str) -> Encoded:
        return as_numbers(column, name), ()

    def objective(self, y: Array, w: Array) -> "Objective":
        return Objective(self, y, w)

    def expectation(self, f: Array, nuisance: Array) -> Array:
        return self.response(f)

    def classify(self, f: Array, nuisance: Array) -> Array:
        """Positions among the classes."""
        raise ValueError(f"{self!r} has no classes to predict.")

    def curvature(self, f: Array) -> Array | None:
        """The diagonal V of the boosting hat matrix, unless it is 1."""
        return None

    def log_likelihood(self, y: Array, w: Array, risk: float) -> float:
        if not self.is_likelihood:
            raise ValueError(f"The loss of {self!r} is not a log-likelihood. See risk().")
        return -risk


class Objective:
    """The weighted risk as a function of f. The loop carries the nuisance values."""

    def __init__(self, family: Any, y: Array, w: Array) -> None:
        self.family, self.y, self.w = family, y, w

    def first_nuisance(self) -> Array:
        return NO_NUISANCE

    def risk(self, f: Array, nuisance: Array) -> float:
        return float(self.w @ self.family.loss(self.y, f))

    def gradient(self, f: Array, nuisance: Array) -> Array:
        return np.asarray(self.family.ngradient(self.y, f), float)

    def best_nuisance(self, f: Array, nuisance: Array) -> Array:
        return nuisance

    def evaluate(self, f: Array, nuisance: Array) -> Evaluation:
        nuisance = self.best_nuisance(f, nuisance)
        return self.gradient(f, nuisance), self.risk(f, nuisance), nuisance


class Joint(Objective):
    """For a loss whose gradient and risk share their work: only `evaluate` is defined."""

    def risk(self, f: Array, nuisance: Array) -> float:
        return self.evaluate(f, nuisance)[1]


def require(holds: Array, y: Array, name: str, what: str) -> None:
    if not holds.all():
        wrong = y[~holds]
        raise ValueError(
            f"The response {name!r} must be {what}, but {len(wrong)} value(s) are not, "
            f"such as {wrong[0]:g}."
        )


def log_mean(y: Array, w: Array) -> float:
    """A fold may hold only zeros. Half a count then keeps the logarithm finite."""
    return float(np.log((w @ y or 0.5) / w.sum()))
