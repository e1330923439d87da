"""The random effects' conditional mode, and Laplace's approximation of the marginal likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.families.likelihood import expected, moved, scores
from gamboost.families.loss import Loss
from gamboost.mixed.design import RandomDesign
from gamboost.mixed.system import System

_MOST_STEPS = 60
_CONVERGED = 1e-7  # the squared length of a step, in standard errors
_SHARES = (0.5 ** np.arange(30)).tolist()  # of a step, which are tried in turn
_STEP = 1e-5  # of a difference quotient


@dataclass(frozen=True, eq=False)
class Joint:
    """The likelihood of the response and of standard normal effects v, which `loss` includes."""

    loss: Loss
    design: RandomDesign  # ZΛ
    v: Array
    dispersion: float  # the residual variance under Gaussian, and otherwise 1

    @cached_property
    def risk(self) -> float:
        risk = self.loss.risk
        if self.loss.family.is_gaussian:
            constant = self.loss.total_weight * np.log(2 * np.pi * self.dispersion)
            risk = (risk / self.dispersion + constant) / 2
        return risk + float(self.v @ self.v) / 2

    @cached_property
    def scores(self) -> Array:
        """Layers × rows, with the rows' weights."""
        found = scores(self.loss)
        return found if self.dispersion == 1 else found / self.dispersion

    @cached_property
    def information(self) -> Array:
        """Layers × layers × rows. That between two parameters' predictors is left out."""
        loss, own = self.loss, expected(self.loss) / self.dispersion
        if not loss.family.per_class:
            return own[None] if len(own) == 1 else own * np.eye(len(own))[:, :, None]
        p = loss.family.response(loss.table).T[:-1]
        return loss.w * p * (np.eye(len(p))[:, :, None] - p[:, None])

    def moved(self, change: Array | float, step: Array) -> "Joint":
        """With a change of the other terms' sum, and a step of v."""
        loss = moved(self.loss, change + self.design.times(step))
        return Joint(loss, self.design, self.v + step, self.dispersion)

    def improved(self, system: System, least: float = _CONVERGED) -> "Joint":
        """After one step towards the mode, or itself if that would gain less than `least`."""
        slope = self.design.crossprod(self.scores) - self.v
        step = system.solve(slope)
        if self.loss.family.has_baseline:
            step -= _common_shift(self.design, self.v + step)
        if (length := slope @ step) > least:
            for share in _SHARES:
                trial = self.moved(0.0, share * step)
                if trial.risk <= self.risk - share * length / 10 + 1e-14 * abs(self.risk):
                    return trial
        return self


def _common_shift(design: RandomDesign, v: Array) -> Array:
    """The part of v that adds one constant to all rows.

    A baseline hazard takes that up, which its information by row does not show.
    """
    shift = np.zeros(len(v))
    for own, table, out in zip(design.groupings, *map(design.by_term, (v, shift)), strict=True):
        along = np.linalg.lstsq(own.x[0], np.ones(len(own.codes)))[0]
        if np.abs(own.x[0] @ along - 1).max() < 1e-6:
            out[:] = along * (table.mean(axis=0) @ along) / (along @ along)
    return shift


@dataclass(frozen=True, eq=False)
class Mode:
    """v at its mode. The marginal risk is the joint one, plus half the log determinant of A."""

    joint: Joint
    system: System

    @classmethod
    def of(cls, joint: Joint) -> "Mode":
        """By Fisher's steps from `joint`."""
        is_quadratic = joint.loss.family.is_gaussian
        for _ in range(_MOST_STEPS):
            system, before = System(joint.design, joint.information), joint
            if (joint := joint.improved(system)) is before or is_quadratic:
                break
        return cls(joint, system)

    @cached_property
    def risk(self) -> float:
        """With the little that the determinant would change on the rest of the way."""
        rest = self.response @ (self.joint.design.crossprod(self.joint.scores) - self.joint.v)
        return self.joint.risk + self.system.log_determinant / 2 + float(rest)

    @cached_property
    def pull(self) -> Array:
        """The slope of half the log determinant in each layer and row, while v stays."""
        joint, found = self.joint, np.zeros(self.joint.scores.shape)
        if joint.loss.family.is_gaussian:
            return found
        if joint.loss.family.has_baseline:
            # A row's information depends on all rows at risk, as theirs does on it.
            along = self.system.variances[0]
            step = _STEP / max(along.max(), 1e-300)
            further = replace(joint, loss=moved(joint.loss, step * along)).information
            return (further - joint.information)[0] / (2 * step)
        for k in range(len(found)):
            change = np.zeros(found.shape)
            change[k] = step = _STEP * unit_of(joint, k)
            further = replace(joint, loss=moved(joint.loss, change)).information
            found[k] = self._traces(further - joint.information) / step
        return found

    def _traces(self, change: Array) -> Array:
        return np.einsum("abn,abn->n", self.system.variances, change) / 2

    @cached_property
    def response(self) -> Array:
        """How the determinant's half changes with the scores of v, by way of the mode."""
        return self.system.solve(self.joint.design.crossprod(self.pull))

    @cached_property
    def correction(self) -> Array:
        """What the joint scores exceed the marginal ones by."""
        found = self.system.remainder(self.pull)
        if self.joint.loss.family.has_baseline:  # under which no constant has a slope
            information = self.joint.information[0]
            found -= information * found.sum() / max(information.sum(), 1e-300)
        return found

    def rise_to(self, other: Joint) -> float:
        """The marginal risk's change, to first order, where `other` has another nuisance."""
        joint = self.joint
        through_mode = self.response @ joint.design.crossprod(other.scores - joint.scores)
        direct = self._traces(other.information - joint.information).sum()
        return float(other.risk - joint.risk + direct + through_mode)

    def root_slopes(self) -> list[Array]:
        """For each term, the marginal risk's slope in X, where its root is Λ(I + X)."""
        tables = map(self.joint.design.by_term, (self.joint.v, self.response))
        return [
            len(v) * np.eye(v.shape[1]) - covariances.sum(axis=0) - v.T @ v + t.T @ v + v.T @ t
            for covariances, v, t in zip(self.system.covariances, *tables, strict=True)
        ]


def unit_of(joint: Joint, layer: int) -> float:
    """A change of a layer that one row would notice."""
    family = joint.loss.family
    if family.link_scale_of(0 if family.per_class else layer):
        return 1.0
    return (
        float(joint.loss.total_weight / max(joint.information[layer, layer].sum(), 1e-300)) ** 0.5
    )
