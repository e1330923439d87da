"""Which law a family stands for, at given predictors."""

from typing import Protocol

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.families.base import Family, has_own_loss
from gamboost.families.binary import Binomial
from gamboost.families.categorical import SeveralClasses
from gamboost.families.continuous import Gaussian
from gamboost.families.counts import Hurdle, NBinomial, Poisson
from gamboost.families.distributions import Categorical, CountLaw, GammaRatio, Law, ZeroAltered
from gamboost.families.lss import continuous, counts, survival
from gamboost.families.lss.base import LSSFamily
from gamboost.families.positive import RCG, GammaReg
from gamboost.families.survival.cox import CoxPH
from gamboost.families.survival.parametric import FailureTime, Loglog, Weibull
from gamboost.families.survival.ranks import Cindex, Gehan
from gamboost.frame.columns import Level


class Circumstances(Protocol):
    """What some laws need beside the predictors."""

    @property
    def levels(self) -> tuple[Level, ...]: ...
    @property
    def trials(self) -> Array | None: ...
    @property
    def precisions(self) -> Array | float: ...

    def mean_loss(self) -> float: ...


def has_response_scale(family: Family) -> bool:
    return type(family).response is not Family.response


def responds_by_class(family: Family) -> bool:
    """Does `response` give a column for each class?"""
    return family.per_class or family.ordered_classes


def has_law(family: Family) -> bool:
    is_known = family.is_likelihood or isinstance(family, Gaussian)
    return is_known and not has_own_loss(family) and not isinstance(family, CoxPH)


def is_survival(family: Family) -> bool:
    return isinstance(family, CoxPH | Gehan | Cindex) or has_log_times(family)


def has_log_times(family: Family) -> bool:
    return isinstance(family, FailureTime | survival.FailureTimeLSS)


def law_of(family: Family, f: Array, given: Circumstances) -> Law:
    stats = scipy.stats
    match None if has_own_loss(family) else family:
        case Gaussian():
            return stats.norm(f, np.sqrt(given.mean_loss() / given.precisions))
        case GammaReg(nuisance=shape):
            shape = shape * given.precisions
            return stats.gamma(shape, scale=np.exp(f) / shape)
        case RCG() as shares:
            return GammaRatio(shares, f)
        case Poisson():
            return stats.poisson(np.exp(f))
        case Hurdle(nuisance=sigma):
            return ZeroAltered(_negative_binomial(np.exp(f), 1 / sigma), np.ones(1))
        case NBinomial(nuisance=size):
            return _negative_binomial(np.exp(f), size)
        case Binomial() if given.trials is not None:
            return stats.binom(given.trials, family.response(f))
        case Binomial():
            return _classes(given.levels, np.c_[1 - family.response(f), family.response(f)])
        case SeveralClasses():
            return _classes(given.levels, family.response(f))
        case FailureTime() | survival.FailureTimeLSS() as times:
            return law_of_times(times, f)
        case LSSFamily() as several:
            return _of_several(several, f, given.precisions)
        case CoxPH():
            raise ValueError("CoxPH() leaves the law of the times open. Use survfit().")
    raise ValueError(f"The loss of {family!r} is not known to be a likelihood, so it has no law.")


def _of_several(family: LSSFamily, f: Array, precisions: Array | float) -> Law:
    stats, (mu, second, *rest) = scipy.stats, family.response(f).T
    not_zero = scipy.special.expit(-f[:, -1])
    match family:
        case continuous.GaussianLSS():
            return stats.norm(mu, second / np.sqrt(precisions))
        case continuous.StudentTLSS():
            return stats.t(rest[0], mu, second / np.sqrt(precisions))
        case continuous.GammaLSS():
            return stats.gamma(second * precisions, scale=mu / (second * precisions))
        case continuous.BetaLSS():
            return stats.beta(mu * second, scipy.special.expit(-f[:, 0]) * second)
        case counts.NBinomialLSS():
            return _negative_binomial(mu, second)
        case counts.ZIPoLSS():
            return _inflated(stats.poisson(mu), not_zero)
        case counts.ZINBLSS():
            return _inflated(_negative_binomial(mu, 1 / second), not_zero)
    assert isinstance(family, counts.HurdleLSS)
    return ZeroAltered(_negative_binomial(mu, 1 / second), not_zero)


def _negative_binomial(mu: Array, size: Array) -> CountLaw:
    # SciPy takes size/(size + mu), which loses mu's digits. At this size the law is Poisson's.
    size = np.minimum(size, 1e7 * mu)
    return scipy.stats.nbinom(size, size / (size + mu))


def _inflated(counts: CountLaw, counted: Array) -> Law:
    return ZeroAltered(counts, counted * counts.sf(np.zeros(1)))


def law_of_times(family: FailureTime | survival.FailureTimeLSS, f: Array) -> Law:
    if isinstance(family, FailureTime):
        standard, mu, sigma = family, f, family.nuisance
    else:
        standard, (mu, sigma) = family.standard, family.response(f).T
    if isinstance(standard, Weibull):
        return scipy.stats.weibull_min(1 / sigma, scale=np.exp(mu))
    if isinstance(standard, Loglog):
        return scipy.stats.fisk(1 / sigma, scale=np.exp(mu))
    return scipy.stats.lognorm(sigma, scale=np.exp(mu))


def class_values(levels: tuple[Level, ...]) -> Array:
    """Numbers stand for themselves, and other classes for their positions."""
    is_numeric = not any(isinstance(level, str) for level in levels)
    return np.array(levels if is_numeric else range(len(levels)), float)


def _classes(levels: tuple[Level, ...], probabilities: Array) -> Law:
    order = np.argsort(values := class_values(levels))
    return Categorical(values[order], probabilities[:, order])
