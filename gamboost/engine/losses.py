"""The commonest losses, with the work shared between the risk, its gradient and its constant."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.engine import loss_kernels as kernels
from gamboost.engine import nuisance, nuisance_kernels
from gamboost.errors import is_built_in
from gamboost.families.base import Family, Loss, highest_after, user_wrote
from gamboost.families.binary import LARGEST_LOG_ODDS, AdaExp, Binomial, as_counts
from gamboost.families.categorical import Multinomial, PerClass, PropOdds
from gamboost.families.continuous import ExpectReg, Gaussian, Huber, Laplace, QuantReg
from gamboost.families.counts import NBinomial, Poisson
from gamboost.families.lss.base import LSSLoss
from gamboost.families.lss.continuous import GaussianLSS
from gamboost.families.positive import RCG, GammaReg
from gamboost.families.survival.parametric import FailureTime
from gamboost.jit.compile import called

# Of the response, the weights, f and some constants. It writes the gradient, and returns the risk.
LossKernel = Callable[[Array, Array, Array, Array, Array], float]
_LINKS: dict[str, LossKernel] = {
    "probit": kernels.probit, "cloglog": kernels.cloglog, "cauchit": kernels.cauchit,
    "log": kernels.log_binomial,
}  # fmt: skip


def fastest_loss(family: Family, y: Array, w: Array) -> Loss:
    """What a user's subclass replaces may be part of the loss, which then stays the plain one."""
    parts = "response" if isinstance(family, Binomial) else "best_nuisance", "loss", "ngradient"
    if not is_built_in(type(family)) and any(user_wrote(family, part) for part in parts):
        return family.bind(y, w)
    match family:
        case Gaussian():
            return SquaredError(family, y, w, kernels.squared, [y], 0, 1, 1, 1)
        case ExpectReg(tau=tau):
            return Compiled(family, y, w, kernels.squared, [y], 0, 1 - tau, tau, 2)
        case Laplace():
            return Compiled(
                family, y, w, kernels.absolute, [y], 0, -1, 0, 1, *family.step_unit(y, w)
            )
        case QuantReg(tau=tau):
            slopes, unit = (tau - 1, tau, tau), family.step_unit(y, w)
            return Compiled(family, y, w, kernels.absolute, [y], 0, *slopes, *unit)
        case Huber() if not isinstance(family.rows_that_count(w), slice):
            return family.bind(y, w)  # the kernel takes its median over all rows
        case Poisson():
            constant = w @ scipy.special.gammaln(y + 1)
            return Compiled(family, y, w, kernels.exponential, [np.ones(len(y)), y], constant)
        case AdaExp():
            return Compiled(family, y, w, kernels.exponential, [-y, 0 * y], 0)
        case Binomial():
            return _binomial(family, y, w)
        case PropOdds() if (w @ y).all():
            return nuisance.Ordinal(family, y, w)
    kinds = (kind for parent, kind in _OTHERS.items() if isinstance(family, parent))
    return next(kinds, type(family).bind)(family, y, w)


def _binomial(family: Binomial, y: Array, w: Array) -> Loss:
    (hits, misses), most = as_counts(y).T, w.max()
    constant = _log_orders(hits, misses, w)
    if family.link != "logit":
        return Compiled(family, y, w, _LINKS[family.link], [hits, misses], constant)
    form: tuple[float, ...] = 1, -np.log(kernels.EPSILON), 1
    if family.is_adaboost:
        form = family.log_odds_per_unit, LARGEST_LOG_ODDS, family.steepness
    if most <= 7 and (hits + misses == 1).all() and (w == np.floor(w)).all():
        block = 1000 // max(most, 1) // 32 * 32  # whose product stays above 2⁻¹⁰⁰⁰
        return Compiled(
            family, y, w, kernels.binary, [hits - misses], 0, *form, block, (w == 1).all()
        )
    return Compiled(family, y, w, kernels.logistic, [hits, misses], constant, *form)


def _log_orders(hits: Array, misses: Array, w: Array) -> float:
    """The binomial coefficients' part of the risk."""
    several, log_gamma = hits * misses > 0, scipy.special.gammaln
    hits, misses = hits[several] + 1, misses[several] + 1
    return float(w[several] @ (log_gamma(hits) + log_gamma(misses) - log_gamma(hits + misses - 1)))


class Compiled(Loss):
    """The first of the `constants` is the part of the risk that f does not change."""

    def __init__(
        self, family: Family, y: Array, w: Array,
        kernel: LossKernel, columns: Sequence[Array] | Array, *constants: float,
    ) -> None:  # fmt: skip
        super().__init__(family, y, np.require(w, float, ["C", "W"]))
        self.kernel, self.constants = kernel, np.array(constants, float)
        self.columns = np.array(columns, float, order="C")

    def evaluate(self) -> float:
        return self._called(self.constants)

    def _called(self, constants: Array) -> float:
        self._u = np.empty(len(self.w))
        return called(self.kernel, self.columns, self.w, self.f[0], constants, self._u)

    def stepping(self) -> Array:
        """Constants for a run of steps. After each, they hold the nuisance from their second on."""
        return self.constants

    def ngradient(self, parameter: int = 0) -> Array:
        return self._u


class SquaredError(Compiled):
    """Whose gradient is linear in f."""


class _Renewing(Compiled, ABC):
    """Whose kernel finds the nuisance itself."""

    @abstractmethod
    def _constants(self, renews: bool) -> Array: ...

    def evaluate(self) -> float:
        self.constants = self._constants(renews=False)
        return super().evaluate()

    def stepping(self) -> Array:
        return self._constants(renews=True)

    def with_best_nuisance(self) -> Self:
        constants, renewed = self.stepping(), self.placed(self.f, self.nuisance)
        renewed.risk = renewed._called(constants)
        return renewed.placed(self.f, constants[1:2])


class _Huber(_Renewing):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w, nuisance_kernels.huber, [y])
        self._adapts = isinstance(family, Huber) and not family.d

    def _constants(self, renews: bool) -> Array:
        return np.array([0, self.nuisance[0], renews and self._adapts], float)


class _Gamma(_Renewing):
    family: GammaReg

    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, y, w, nuisance_kernels.gamma, [y])
        self._logs, self._total = w @ np.log(y), w.sum()
        self._range = [self.family.within_range(end)[0] for end in self.family.log_range]

    def _constants(self, renews: bool) -> Array:
        highest = highest_after(self.risk) if renews else -np.inf
        return np.array([-self._logs, self.nuisance[0], highest, self._total, *self._range])


class _Softmax(PerClass):
    def __init__(self, family: Family, y: Array, w: Array) -> None:
        super().__init__(family, np.asfortranarray(y), w)
        self._hits = np.array(y.T[:-1], float, order="C")

    def evaluate(self) -> float:
        f = self.f[0].reshape(self._hits.shape)
        self._table, self._u = f.T, np.empty(f.shape)
        return kernels.softmax(self._hits, self.w, f, self._u, np.zeros((2, len(self.w))))

    def ngradient(self, parameter: int = 0) -> Array:
        return self._u.ravel()


class _Normal(LSSLoss):
    def evaluate(self) -> float:
        (mu, log_sigma), size = self.f, len(self.y)
        self._u = u = np.exp(-2 * log_sigma), np.empty(size)
        return kernels.normal(self.y, mu, log_sigma, self.w, *u)

    def scores(self) -> tuple[Array, Array]:
        return self._u


_OTHERS: dict[type[Family], Callable[[Family, Array, Array], Loss]] = {
    GaussianLSS: _Normal, Multinomial: _Softmax, Huber: _Huber, GammaReg: _Gamma,
    NBinomial: nuisance.Overdispersed, FailureTime: nuisance.Failures, RCG: nuisance.Ratios,
}  # fmt: skip
