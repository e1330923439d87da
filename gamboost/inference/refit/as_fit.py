"""A refit as an ordinary `Fit`, with one step for each term."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import class_by_class, marginal_loss
from gamboost.fit.covariance import Covariance
from gamboost.fit.fit import Choice, Fit, Spread, Structure
from gamboost.fit.path import Estimate, Path, Step
from gamboost.inference.refit.likelihood import MarginalLikelihood
from gamboost.inference.refit.refit import Refit
from gamboost.mixed.variances import FINE


def as_fit(
    problem: Problem, estimate: Estimate, covariance: Covariance, refits: Sequence[Refit]
) -> Fit:
    """The `estimate` is that of one refit to all rows, or the mean of several."""
    problem, structure = problem.in_bag(), of_refit(problem.structure)
    lambdas, dfs, sizes = np.zeros((3, len(structure.labels)))
    for refit in refits:
        squares = (
            refit.optimum.theta**2
            * refit.optimum.model.information.matrix.diagonal()[: refit.columns.width]
        )
        for block, span in zip(refit.columns.blocks, refit.columns.spans, strict=True):
            lambda_, df = refit.strengths[block.term]
            lambdas[block.term] += lambda_ / len(refits)
            dfs[block.term] += df / len(refits)
            sizes[block.term] += max(squares[span].sum(), 1e-300)
    fixed, spreads = estimate.totals, dict[int, Spread]()
    if structure.random_terms:
        likelihood, levels = _marginal(problem, estimate, covariance, refits)
        estimate = _with_random_effects(estimate, likelihood, structure)
        covariance, spreads = _with_levels(covariance, likelihood, levels, structure)
        terms = [own.term for own in likelihood.marginal.design.groupings]
        dfs[terms], lambdas[terms] = [x.trace() for x in likelihood.effective(levels)], np.nan
        first, risk = marginal_loss(problem, problem.start()).risk, likelihood.marginal.mode.risk
    else:
        last = problem.loss(estimate)
        estimate = replace(estimate, nuisance=last.nuisance, earlier_nuisance=last.nuisance)
        first, risk = problem.loss(problem.start()).risk, last.risk
        estimate = replace(estimate, totals={})
    # The terms share the fall in risk by the squared sizes of their effects.
    rest = 1 - np.cumsum([sizes[term] for term in fixed]) / (sizes.sum() or 1)
    steps = tuple(
        Step(structure.parameter_of(term), term, total, 1.0, risk + abs(first - risk) * share,
             estimate.nuisance, True)
        for (term, total), share in zip(fixed.items(), rest.round(14).tolist(), strict=True)
    )  # fmt: skip
    path = Path(estimate, risk + abs(first - risk) * bool(steps), steps)
    return Fit(structure, path, lambdas, dfs, (Choice("refit"),), None, spreads, covariance)


def of_refit(structure: Structure) -> Structure:
    """Its constant stands in the start, also beside an offset per row."""
    roles = structure.roles
    return replace(
        structure, roles=roles._replace(adds_constant=roles.adds_constant or roles.has_row_offset),
        method="noncyclic" if len(structure.predictors) > 1 else structure.method, shrinkage=0.0,
    )  # fmt: skip


def _marginal(
    problem: Problem, estimate: Estimate, covariance: Covariance, refits: Sequence[Refit]
) -> tuple[MarginalLikelihood, Array]:
    """With the standardised random effects' loadings. A half knows only its own levels."""
    if covariance.splits:
        best = marginal_loss(problem, estimate).marginal.best(FINE)
        return MarginalLikelihood.of(best), np.zeros((best.design.size, covariance.width))
    likelihood, _, model, *_ = refits[0].optimum
    assert isinstance(likelihood, MarginalLikelihood)
    return likelihood, -model.information.levels @ refits[0].errors[0]


def _with_random_effects(
    estimate: Estimate, likelihood: MarginalLikelihood, structure: Structure
) -> Estimate:
    """With those as its only totals."""
    marginal, nuisance = likelihood.marginal, likelihood.loss.nuisance
    pairs = zip(marginal.design.groupings, marginal.design.by_term(marginal.effects()), strict=True)
    totals = {own.term: class_by_class(effects, structure.outputs) for own, effects in pairs}
    return replace(
        estimate, totals=dict(sorted(totals.items())), nuisance=nuisance, earlier_nuisance=nuisance,
        variances=marginal.variances.flat(marginal.design),
    )  # fmt: skip


def _with_levels(
    covariance: Covariance, likelihood: MarginalLikelihood, levels: Array, structure: Structure
) -> tuple[Covariance, dict[int, Spread]]:
    marginal = likelihood.marginal
    count = sum(own.width for own in marginal.design.groupings)

    def padded(loadings: Array) -> Array:
        return np.pad(loadings, [(0, 0), (0, count)])

    terms, spreads, before = {t: padded(x) for t, x in covariance.terms.items()}, {}, 0
    each = (
        marginal.variances.roots,
        marginal.mode.system.covariances,
        marginal.design.by_term(levels),
    )
    for own, root, given, shared in zip(marginal.design.groupings, *each, strict=True):
        ends = before, count - before - own.width
        apart = np.pad(np.linalg.cholesky(given), [(0, 0), (0, 0), ends])
        terms[own.term] = class_by_class(
            root @ np.concatenate([shared, apart], 2), structure.outputs
        )
        spreads[own.term] = Spread(root @ root.T, np.linalg.norm(terms[own.term], axis=1))
        before += own.width
    return replace(
        covariance, terms=terms, offsets=padded(covariance.offsets),
        nuisance=padded(covariance.nuisance), precisions=np.pad(covariance.precisions, (0, count)),
        level_columns=count,
    ), dict(sorted(spreads.items()))  # fmt: skip
