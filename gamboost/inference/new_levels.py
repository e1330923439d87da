"""What a level that training did not see adds to the response's distribution."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import random_design
from gamboost.effects.average_effect import frame_without
from gamboost.effects.prediction.new_data import NewData
from gamboost.families.distributions import (
    ByInversion,
    Categorical,
    Frozen,
    is_discrete,
    log_density,
)
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.learners.brandom import RandomEffect
from gamboost.mixed.variances import Variances

_NODES = np.linspace(-5.5, 5.5, 67)  # for one normal variable
_POINTS = 64  # for several, each beside its mirror image
_HALVINGS = 45


def between_levels(fit: Fit, rows: NewData) -> Array | None:
    """Rows × layers × layers: the covariance of the unknown random effects, if there are any."""
    structure, total = fit.structure, np.zeros(1)
    for term, spread in fit.spreads.items():
        basis = structure.terms[term]
        assert isinstance(basis, RandomEffect)
        frame, missing = rows.read(basis.variables)
        codes, values = basis.on_levels(frame_without(frame, missing), lacking_is_new=True)
        unknown = np.zeros((len(rows), values.shape[1]))
        unknown[~missing] = values * (codes >= len(basis.levels))[:, None]
        x = structure.in_layers(term, unknown)
        total = total + np.einsum("ank,kl,bnl->nab", x, spread.covariance, x)
    return total if total.any() else None


def unknown_effects(problem: Problem, estimate: Estimate, rows: Array) -> Array | None:
    """Likewise for some rows of a fold."""
    if not problem.structure.random_terms:
        return None
    design, total = random_design(problem), np.zeros(1)
    for own, root in zip(
        design.groupings, Variances.of(estimate.variances, design).roots, strict=True
    ):
        # A level that new rows bring has the effect 0 exactly. One that a fold holds out has no
        # weight, and under CoxPH an effect that is only nearly 0.
        classes = problem.structure.outputs
        effects = np.asarray(estimate.totals[own.term]).reshape(classes, -1, own.width // classes)
        is_new = ~np.isin(own.codes[rows], np.flatnonzero(effects.any(axis=(0, 2))))
        is_new |= ~np.isin(own.codes[rows], own.codes[problem.weights > 0])
        x = own.x[:, rows] @ root * is_new[:, None]
        total = total + np.einsum("ank,bnk->nab", x, x)
    return total if total.any() else None


def normal_nodes(covariances: Array) -> tuple[list[Array], Array]:
    """Points of layers × rows, and weights, that stand for each row's normal distribution."""
    values, vectors = np.linalg.eigh(covariances)
    count = max(int((values > 1e-12 * values[:, -1:]).sum(axis=1).max()), 1)
    roots = (vectors * np.sqrt(values.clip(0))[:, None])[:, :, -count:]
    if count == 1:
        points, weights = _NODES[:, None], np.exp(-(_NODES**2) / 2)
    else:
        half = scipy.special.ndtri(scipy.stats.qmc.Sobol(count, seed=0).random(_POINTS))
        half = half @ np.linalg.inv(np.linalg.cholesky(half.T @ half / _POINTS)).T
        points, weights = np.vstack([half, -half]), np.ones(2 * _POINTS)
    return [(roots @ point).T for point in points], weights / weights.sum()


@dataclass(frozen=True)
class _Mixture(ByInversion):
    parts: Sequence[Frozen]
    weights: Array

    def _mean_of(self, method: str, *x: Array) -> Array:
        pairs = zip(self.parts, self.weights, strict=True)
        return np.asarray(sum(weight * getattr(part, method)(*x) for part, weight in pairs))

    def mean(self) -> Array:
        return self._mean_of("mean")

    def var(self) -> Array:
        mean, pairs = self.mean(), zip(self.parts, self.weights, strict=True)
        return self._mean_of("var") + sum(w * (part.mean() - mean) ** 2 for part, w in pairs)

    def cdf(self, x: Array, /) -> Array:
        return np.minimum(self._mean_of("cdf", x), 1)

    def sf(self, x: Array, /) -> Array:
        return np.minimum(self._mean_of("sf", x), 1)

    def ppf(self, q: Array, /) -> Array:
        """By halving, between the parts' quantiles."""
        each = np.array([part.ppf(q) for part in self.parts])
        if is_discrete(self):
            return self._of_counts(q, each)
        low, high = each.min(axis=0), each.max(axis=0)
        for _ in range(_HALVINGS):
            middle = np.where(low > 0, np.sqrt(np.abs(low * high)), (low + high) / 2)
            is_below = self.cdf(middle) < q
            low, high = np.where(is_below, middle, low), np.where(is_below, high, middle)
        return np.where(np.isfinite(high), high, each[0])

    def _of_counts(self, q: Array, each: Array) -> Array:
        low, high = each.min(axis=0) - 1, each.max(axis=0)
        for _ in range(2 * _HALVINGS):
            if not (is_open := np.isfinite(high) & (high - low > 1)).any():
                break
            middle = np.floor((low + high) / 2)
            is_below = self.cdf(middle) < q
            low = np.where(is_open & is_below, middle, low)
            high = np.where(is_open & ~is_below, middle, high)
        return high

    def rvs(self, size: tuple[int, ...], random_state: np.random.Generator) -> Array:
        chosen = random_state.choice(len(self.parts), size, p=self.weights)
        draws = np.zeros(size)
        for j in np.unique(chosen):
            draws[chosen == j] = self.parts[j].rvs(size=size, random_state=random_state)[
                chosen == j
            ]
        return draws

    def _log_density(self, x: Array, /) -> Array:
        pairs = zip(self.parts, np.log(self.weights), strict=True)
        return np.asarray(np.logaddexp.reduce([log_density(part, x) + w for part, w in pairs]))


class _OfCounts(_Mixture):
    logpmf = _Mixture._log_density


class _OfAmounts(_Mixture):
    logpdf = _Mixture._log_density


class _OfAmountsAndZeros(_OfAmounts):
    def logpmf(self, x: Array, /) -> Array:
        return np.where(x == 0, self.logpdf(np.zeros(1)), -np.inf)

    def ppf(self, q: Array, /) -> Array:
        return np.where(q <= self.cdf(np.zeros(1)), 0, super().ppf(q))


def mixture(parts: Sequence[Frozen], weights: Array) -> Frozen:
    if isinstance(first := parts[0], Categorical):
        each = (weight * part.probabilities for part, weight in zip(parts, weights, strict=True))
        return Categorical(first.values, np.asarray(sum(each)))
    if is_discrete(first):
        return _OfCounts(parts, weights)
    return (_OfAmountsAndZeros if hasattr(first, "logpmf") else _OfAmounts)(parts, weights)
