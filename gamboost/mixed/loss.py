"""The marginal risk as a `Loss`, so that the one loop boosts beside random effects."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.families.likelihood import moved
from gamboost.families.loss import Loss
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import apply, full
from gamboost.linalg.smoother import Smoother
from gamboost.linalg.storage import Grid, SparseRows
from gamboost.linalg.storage import cross as cross_of
from gamboost.mixed.laplace import Joint, unit_of
from gamboost.mixed.system import System
from gamboost.mixed.variances import FINE, ROUGH, Marginal, Variances

_NEAR = 1e-6  # the squared distance from the mode, in standard errors, that a step may leave
_CELLS = 2**24  # of a dense matrix that is held at a time
_LINEAR = 1.0  # a row's move on a log or logit scale, up to which the log determinant is linear
_SOARED = 4.0  # times a row's information at the renewal
_NONE = np.zeros(0)


class MixedLoss(Loss):
    """Its f is the sum of the other terms. The random effects follow them, and stay at their mode.

    Between renewals the variances, the nuisance and the information stay as they are, and the log
    determinant is taken as linear in f, as long as f stays near.
    """

    def __init__(self, marginal: Marginal, moves: Array = _NONE, tolerance: float = ROUGH) -> None:
        """`moves` and `tolerance` are for the next renewal: see `Marginal.best_about`."""
        fixed, self._moves, self._tolerance = marginal.fixed, moves, tolerance
        super().__init__(fixed.family, fixed.y, fixed.w)
        self.marginal, self.nuisance = marginal, fixed.nuisance
        self.variances = marginal.variances.flat(marginal.design)
        self._change = np.zeros(marginal.mode.joint.scores.shape)  # of f, since the renewal
        self._per_weight = np.divide(1, self.w, np.zeros(len(self.w)), where=self.w > 0)
        layers = range(len(self._change))
        self._units = np.array([[unit_of(marginal.mode.joint, k)] for k in layers])
        self._stand_at(marginal.mode.joint)

    def _stand_at(self, joint: Joint) -> None:
        mode, self._joint = self.marginal.mode, joint
        self._gradients: list[Array] = []
        rise, self._correction = _faded(mode.correction, self._change, self._units)
        self.risk = joint.risk + mode.system.log_determinant / 2 + rise

    def profile(self, parameter: int) -> "Profile":
        return Profile(self.marginal.mode.system, self._layers(parameter))

    def _layers(self, parameter: int) -> slice:
        return slice(None) if self.family.per_class else slice(parameter, parameter + 1)

    def ngradient(self, parameter: int = 0) -> Array:
        if not self._gradients:
            scores = (self._joint.scores - self._correction) * self._per_weight
            self._gradients = list(scores.reshape(len(self._joint.loss.f), -1))
        return self._gradients[parameter]

    def step_information(self) -> Array:
        own = np.einsum("aan->an", self.marginal.mode.system.information)
        return (own / np.where(self.w > 0, self.w, 1)).reshape(len(self._joint.loss.f), -1)

    def missed_curvature(self, parameter: int, direction: Array) -> float:
        """That along a direction, of the rows whose information has soared since the renewal."""
        now, then = (
            np.einsum("aan->an", x.information)[self._layers(parameter)].ravel()
            for x in (self._joint, self.marginal.mode.system)
        )
        return float((now * (now > _SOARED * then)) @ direction**2)

    def moved(self, parameter: int, length: float, direction: Array) -> Self:
        """The random effects give way as far as the information says."""
        system, change = self.marginal.mode.system, np.zeros(self._change.shape)
        change[self._layers(parameter)] = length * direction.reshape(-1, len(self.w))
        step = -system.solve(system.design.crossprod(system.weigh(change)))
        there = self.placed((), self.nuisance)
        there._change = self._change + change
        there._stand_at(self._joint.moved(change, step))
        return there

    def with_best_nuisance(self) -> Self:
        """With the random effects back at their mode. The nuisance waits for the next renewal."""
        joint = self._joint
        for _ in range(0 if self.family.is_gaussian else 3):
            before = joint
            if (joint := joint.improved(self.marginal.mode.system, _NEAR)) is before:
                break
        if joint is self._joint:
            return self
        there = self.placed((), self.nuisance)
        there._stand_at(joint)
        return there

    def under(self, variances: Array, nuisance: Array) -> "MixedLoss":
        """At the same f, with the mode and the information found anew."""
        old, design = self.marginal, self.marginal.design
        fixed = moved(old.fixed, self._change).with_nuisance(nuisance)
        effects = old.effects(self._joint.v)
        return MixedLoss(Marginal.of(fixed, design, Variances.of(variances, design), effects))

    def renewed(self) -> "MixedLoss":
        here = self.under(self.variances, self.nuisance).marginal
        best = here.best_about(self._moves, self._tolerance)
        finer = max(self._tolerance / 2, FINE)  # as the other terms settle too
        return MixedLoss(best, self._moves, finer)


def _faded(slopes: Array, change: Array, units: Array) -> tuple[float, Array]:
    """The rise of half the log determinant under a `change` of f, and its slopes there.

    A row lowers the determinant by losing information, which it does exponentially, and only until
    it has none. A line would reward it for ever, and a constant response would not hold it back.
    """
    beyond = -np.sign(slopes) * change / units - _LINEAR
    rise = float(np.vdot(slopes, change))
    if not beyond.max() > 0:
        return rise, slopes
    lost = np.expm1(-(beyond := beyond.clip(0)))
    return rise + float(np.vdot(np.abs(slopes) * units, beyond + lost)), slopes * (1 + lost)


class Profile:
    """One predictor's metric P = H − HZΣZ'H: the information that the random effects leave it.

    A term's scores X'u have the variance X'PX. So a covariate of the groups, about which P knows
    little, takes steps that are as long, and wins as often, as one of the rows.
    """

    def __init__(self, system: System, layers: slice) -> None:
        self._system, self._layers = system, layers

    @cached_property
    def _rows(self) -> SparseRows:
        return self._system.design.weighted(self._system.information[self._layers])

    @cached_property
    def _cross(self) -> sparse.csr_array:
        return sparse.csr_array(self._rows.to_sparse().T)

    def times(self, values: Array) -> Array:
        """P times a vector."""
        whole = np.zeros(self._system.information.shape[1:])
        whole[self._layers] = values.reshape(whole[self._layers].shape)
        return self._system.remainder(self._system.weigh(whole))[self._layers].ravel()

    def gram(self, design: Design, weights: Array) -> Array:
        """X'PX. `weights` is the diagonal of H."""
        storage, gram = design.storage, full(Design.gram(design, weights))
        if len(information := self._system.information[self._layers, self._layers]) > 1:
            stored = storage.to_sparse()
            blocks = [[sparse.diags_array(x) for x in row] for row in information]
            between = sparse.block_array(blocks) - sparse.diags_array(weights)
            gram = gram + _transformed((stored.T @ between @ stored).toarray(), design)
        if isinstance(storage, Grid) or self._rows.width * storage.width > _CELLS:
            cross = self._cross @ storage.to_sparse()
        else:
            cross = cross_of(self._rows, storage, np.ones(len(storage)))
        if design.transform is not None:
            cross = cross @ design.transform
        cross = cross if isinstance(cross, np.ndarray) else cross.toarray()
        left = gram - cross.T @ self._system.solve(cross)
        return (left + left.T) / 2 + 1e-12 * gram  # which rounding must not make negative

    def taken(self, transposed: DenseOrSparse, means: Array) -> Array:
        """What the random effects take from X'HX of each of many columns, less their `means`."""
        found, size = [], max(_CELLS // self._cross.shape[0], 1)
        of_ones = self._cross.sum(axis=1)
        for own in (slice(start, start + size) for start in range(0, len(means), size)):
            cross = self._cross @ transposed[own][:, : self._cross.shape[1]].T
            cross = cross - np.outer(of_ones, means[own])
            found.append(np.einsum("ij,ij->j", cross, self._system.solve(cross)))
        return np.concatenate(found)


def _transformed(matrix: Array, design: Design) -> Array:
    return matrix if design.transform is None else design.transform.T @ matrix @ design.transform


@dataclass(frozen=True, eq=False, kw_only=True)
class ProfiledDesign(Design):
    """A design whose learners measure their fit by P."""

    profile: Profile

    def gram(self, weights: Array) -> Array:
        return self.profile.gram(self, weights)

    def stretch(self, smoother: Smoother, weights: Array) -> float:
        """The most by which the root of a gain can change, per length of the gradient in H."""
        factor = full(smoother.factor) * np.sqrt(2 - smoother.shrinkage)
        whole = factor.T @ apply(super().gram(weights), factor)
        return float(np.linalg.eigvalsh(whole).max(initial=1)) ** 0.5
