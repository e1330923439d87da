"""What a refit maximises, where it stands: a likelihood of independent rows, or a marginal one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import marginal_loss
from gamboost.families.likelihood import moved, scores
from gamboost.families.loss import Loss
from gamboost.fit.path import Estimate
from gamboost.inference.refit.columns import RefitColumns
from gamboost.inference.refit.smoothed import PilotLoss, needs_smoothing
from gamboost.mixed.variances import FINE, Marginal, Variances

_SETTLED = 2e-3  # the slope in a variance, in about its standard errors


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Its scores and information are in units of the dispersion, if the family has one."""

    loss: Loss

    @property
    def scores(self) -> Array:
        return scores(self.loss)

    def moved(self, change: Array) -> Self:
        return replace(self, loss=moved(self.loss, change))

    def renewed(self, levels: Array, df: float) -> tuple[Self, bool]:
        """At its best nuisance, and whether that has settled. See `MarginalLikelihood`."""
        return replace(self, loss=self.loss.with_best_nuisance()), True


@dataclass(frozen=True, eq=False)
class MarginalLikelihood(Likelihood):
    """The `loss` holds the random effects, at their mode."""

    marginal: Marginal

    @classmethod
    def of(cls, marginal: Marginal) -> Self:
        return cls(marginal.mode.joint.loss, marginal)

    @property
    def dispersion(self) -> float:
        return self.marginal.variances.dispersion

    @property
    def scores(self) -> Array:
        mode = self.marginal.mode
        return (mode.joint.scores - mode.correction) * self.dispersion

    def moved(self, change: Array) -> Self:
        return self._at(moved(self.marginal.fixed, change), self.marginal.variances)

    def _at(self, fixed: Loss, variances: Variances) -> Self:
        return self.of(Marginal.of(fixed, self.marginal.design, variances, self.marginal.effects()))

    def renewed(self, levels: Array, df: float) -> tuple[Self, bool]:
        """With better variances: by REML under `Gaussian`, and else by Laplace's approximation.

        `levels` are the standardised effects' loadings on the other terms, which take `df`.
        """
        if not self.loss.family.is_gaussian:
            best = self.marginal.best(FINE)
            return self.of(best), self.marginal.mode.risk - best.mode.risk < _SETTLED**2
        roots, slope = [], 0.0
        tables = self.marginal.design.by_term(self.marginal.mode.joint.v)
        each = zip(self.marginal.variances.roots, tables, self.effective(levels), strict=True)
        for root, v, counts in each:  # Fellner and Schall's update, for a matrix
            values, vectors = np.linalg.eigh(counts)
            whitened = v @ (vectors / np.sqrt(np.maximum(values, 1e-8)) @ vectors.T)
            roots.append(
                root @ np.linalg.cholesky(whitened.T @ whitened + 1e-6 * np.eye(len(root)))
            )
            slope = max(slope, np.abs(v.T @ v - counts).max() / len(v) ** 0.5)
            df += counts.trace()
        left = max(self.loss.total_weight - df, 0.1)
        dispersion = max(self.loss.risk / left, 1e-6 * self.dispersion)
        slope = max(slope, abs(np.log(dispersion / self.dispersion)) * left**0.5)
        return self._at(self.marginal.fixed, Variances(dispersion, roots)), slope < _SETTLED

    def effective(self, levels: Array) -> list[Array]:
        """For each random term a matrix, whose diagonal has the effective df of each effect."""
        return [
            len(own) * np.eye(own.shape[1]) - own.sum(axis=0) - np.einsum("lik,ljk->ij", x, x)
            for own, x in zip(
                self.marginal.mode.system.covariances,
                self.marginal.design.by_term(levels),
                strict=True,
            )
        ]


def first_likelihood(problem: Problem, start: Estimate) -> Likelihood:
    """At the start. A loss that needs smoothing begins with its pilot."""
    if problem.structure.random_terms:
        return MarginalLikelihood.of(marginal_loss(problem, start).marginal)
    loss = problem.bind().for_fisher_steps()
    if needs_smoothing(problem.family):
        loss, start = PilotLoss(problem.y, problem.weights), replace(start, nuisance=np.ones(1))
    return Likelihood(loss.at(problem.predictors(start), start.nuisance).with_best_nuisance())


@dataclass(frozen=True, eq=False)
class Profiled:
    """The columns, less what any random effects would take over. Time is linear in their levels."""

    columns: RefitColumns
    likelihood: Likelihood

    @cached_property
    def levels(self) -> Array:
        """How far each standardised random effect gives way to each column."""
        if not isinstance(self.likelihood, MarginalLikelihood):
            return np.zeros((0, self.columns.width))
        system = self.likelihood.marginal.mode.system
        return system.solve(self.columns.products.cross(system.design.weighted(system.information)))

    def crossprod(self, values: Array) -> Array:
        """X'v, for layers × rows."""
        sums = self.columns.products.crossprod(values)
        if isinstance(self.likelihood, MarginalLikelihood):
            sums -= self.likelihood.marginal.mode.system.design.crossprod(values) @ self.levels
        return sums

    def gram(self, h: Array) -> Array:
        """X'HX, for layers × layers × rows. With random effects X is the columns less ZL."""
        found = self.columns.products.gram(h)
        if isinstance(self.likelihood, MarginalLikelihood):
            design = self.likelihood.marginal.mode.system.design
            weighted = design.weighted(h)
            among = weighted.to_sparse().T @ design.rows.to_sparse()
            half = self.levels.T @ (self.columns.products.cross(weighted) - among @ self.levels / 2)
            found -= half + half.T
        return found

    def variances(self, root: Array) -> Array:
        """Of the first layer in each row, if θ has the covariance RR'."""
        if not isinstance(self.likelihood, MarginalLikelihood):
            return self.columns.products.variances(root)
        each = (self.left(x, rows)[0] @ root for rows, x in self.columns.chunks())
        return np.concatenate([np.square(x).sum(axis=1) for x in each])

    def each_column(self) -> Iterator[Array]:
        """Those of the terms, under a single layer."""
        for block, span in zip(self.columns.blocks, self.columns.spans, strict=True):
            for j, levels in enumerate(self.levels[:, span].T):
                column = block.design.dot(block.vectors[:, j].copy()) - block.means[0, j]
                if isinstance(self.likelihood, MarginalLikelihood):
                    column -= self.likelihood.marginal.mode.system.design.times(levels)[0]
                yield column

    def left(self, x: Array, rows: Array) -> Array:
        """What is left of the columns on some rows."""
        if isinstance(likelihood := self.likelihood, MarginalLikelihood):
            design = likelihood.marginal.mode.system.design
            for own, table in zip(design.groupings, design.by_term(self.levels), strict=True):
                x = x - np.einsum("ank,nkj->anj", own.x[:, rows], table[own.codes[rows]])
        return x
