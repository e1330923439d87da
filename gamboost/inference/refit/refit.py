"""One refit of some terms to some rows, with its covariance."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import Unavailable, warn
from gamboost.families.base import known_dispersion
from gamboost.fit.covariance import Covariance
from gamboost.fit.path import Estimate
from gamboost.inference.refit.blocks import Block
from gamboost.inference.refit.columns import RefitColumns
from gamboost.inference.refit.errors import errors
from gamboost.inference.refit.likelihood import MarginalLikelihood, first_likelihood
from gamboost.inference.refit.newton import Optimum, maximised
from gamboost.inference.refit.quadratic import pearson


class Rows:
    """Rows to refit to. With `groups`, only those are taken to be independent."""

    def __init__(self, problem: Problem, groups: Array | None = None) -> None:
        self.problem = problem.in_bag()
        is_whole = groups is None or len(groups) == len(self.problem.y)
        self.groups = groups if groups is None or is_whole else groups[problem.weights > 0]
        self.start = self.problem.start()
        self._blocks: dict[int, Block] = {}

    def refit(self, terms: Iterable[int], is_half: bool = False) -> "Refit":
        structure, terms = self.problem.structure, sorted(terms)
        self._blocks |= {t: Block.of(self.problem, t) for t in terms if t not in self._blocks}
        columns = RefitColumns(structure, [self._blocks[t] for t in terms], self.problem.weights)
        first = first_likelihood(self.problem, self.start)
        with columns.products.held():
            optimum = maximised(first, columns, is_half)
        loss = optimum.likelihood.loss
        if not is_half and (message := loss.family.estimate_warning(loss.y, lambda: loss)):
            warn(message)
        return Refit(self, columns, optimum)


@dataclass(frozen=True, eq=False)
class Refit:
    rows: Rows
    columns: RefitColumns
    optimum: Optimum

    @cached_property
    def estimate(self) -> Estimate:
        """Without the random effects."""
        likelihood, theta, *_ = self.optimum
        start, nuisance = self.rows.start, likelihood.loss.nuisance
        own = shifted(start, self.columns.offsets(theta), bool(self.columns.structure.classes))
        own = replace(own, totals=self.columns.totals(theta), nuisance=nuisance)
        if isinstance(likelihood, MarginalLikelihood):
            own = replace(
                own, variances=likelihood.marginal.variances.flat(likelihood.marginal.design)
            )
        return replace(own, earlier_nuisance=nuisance)

    @cached_property
    def strengths(self) -> dict[int, tuple[float, float]]:
        """Each term's λ, and its effective df."""
        found = self.optimum.solution
        each = zip(self.columns.blocks, self.columns.spans, found.lambdas, strict=True)
        return {x.term: (lambda_ * x.scale, found.dfs[span].sum()) for x, span, lambda_ in each}

    @cached_property
    def residual_df(self) -> float:
        """Infinite unless a variance is estimated."""
        loss = self.optimum.likelihood.loss
        is_censored = loss.family.censoring(loss.y) is not None
        if known_dispersion(loss.family) and (is_censored or not loss.family.has_scale):
            return np.inf
        left = loss.total_weight - self.optimum.solution.dfs.sum() - self.optimum.random_dfs.sum()
        if left < 0.5 and not self.optimum.random_dfs.size:
            raise Unavailable(
                "The rows are too few for these terms, which leave no df to estimate their errors. "
                "Use fewer terms, or linear ones."
            )
        return max(float(left), 1.0)

    @cached_property
    def dispersion(self) -> float:
        """Under a gamma response it is Pearson's, as in R's glm."""
        likelihood, _, _, found, _ = self.optimum
        family = likelihood.loss.family
        is_glm = known_dispersion(family) and family.has_scale and family.has_orthogonal_nuisance
        if self.optimum.random_dfs.size or not is_glm:
            return found.dispersion
        return pearson(likelihood) / self.residual_df

    @cached_property
    def errors(self) -> tuple[Array, Array]:
        """The loadings of θ and of any nuisance, and their columns' precisions."""
        return errors(self.optimum, self.dispersion, self.residual_df, self.rows.groups)

    @cached_property
    def covariance(self) -> Covariance:
        """Without the random effects."""
        return self._covariance(*self.errors)

    def pooled_covariance(self, share: float) -> Covariance:
        """With a `share` of the noise, as a mean of refits has. The penalties' bias stays whole."""
        root, precisions = self.errors
        own = root[: self.columns.width]
        bias = (own.T * self.optimum.solution.weights) @ own / self.dispersion
        factor = np.linalg.cholesky(share * np.eye(len(bias)) + (1 - share) * bias)
        return self._covariance(root @ factor, precisions)

    def _covariance(self, root: Array, precisions: Array) -> Covariance:
        columns = self.columns
        nuisance = np.zeros((len(self.estimate.nuisance), root.shape[1]))
        nuisance = root[columns.width :] if len(root) > columns.width else nuisance
        return Covariance(columns.totals(root), columns.offsets(root), nuisance, precisions)


def shifted(estimate: Estimate, shifts: Array, by_class: bool) -> Estimate:
    """With a constant added to each layer."""
    if not by_class:
        return replace(estimate, offsets=tuple((estimate.offsets + shifts).tolist()))
    starts = np.ravel(estimate.constant_start) + shifts
    return replace(estimate, offsets=(0.0,), class_offsets=tuple(starts.tolist()))
