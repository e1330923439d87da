"""Between a problem with random terms and its marginal loss."""

from dataclasses import replace

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.group_covariates import clear_covariates
from gamboost.boosting.mean_slopes import mean_slopes
from gamboost.boosting.problem import Problem
from gamboost.families.base import weights_are_precisions
from gamboost.families.loss import Loss
from gamboost.fit.fit import Fit, Spread
from gamboost.fit.path import Estimate
from gamboost.learners.brandom import RandomEffect
from gamboost.linalg.threads import numerics
from gamboost.mixed.design import Grouping, RandomDesign
from gamboost.mixed.loss import MixedLoss
from gamboost.mixed.variances import FINE, ROUGH, Marginal, Variances


def random_design(problem: Problem) -> RandomDesign:
    structure, designs, groupings = problem.structure, problem.designs, []
    assert designs.frame is not None
    frame = designs.frame if designs.rows is None else designs.frame.take(designs.rows)
    for term in structure.random_terms:
        basis = structure.terms[term]
        assert isinstance(basis, RandomEffect)
        codes, values = basis.on_levels(frame)
        count = max(len(basis.levels), int(codes.max()) + 1)
        x = structure.in_layers(term, values)
        groupings.append(Grouping(term, codes, count, x))
    return RandomDesign(groupings)


def marginal_loss(problem: Problem, estimate: Estimate, plain: bool = False) -> MixedLoss:
    """At an estimate, whose variances are guessed if it has none yet."""
    design, random = random_design(problem), problem.structure.random_terms
    totals = {term: total for term, total in estimate.totals.items() if term not in random}
    loss = problem.bind(plain).for_fisher_steps()
    fixed = loss.at(problem.predictors(replace(estimate, totals=totals)), estimate.nuisance)
    if not np.isfinite(fixed.risk):
        raise ValueError("The risk is not finite at the start. Check the response and offset.")
    if not estimate.variances.size:
        return MixedLoss(Marginal.first(fixed.with_best_nuisance(), design))
    return MixedLoss(Marginal.of(fixed, design, Variances.of(estimate.variances, design)))


def started(problem: Problem, start: Estimate, plain: bool) -> tuple[Estimate, MixedLoss]:
    """The start with its variances. At the very first, the constants are estimated with them."""
    structure, first = problem.structure, marginal_loss(problem, start, plain).marginal
    is_free = not start.variances.size and problem.family.has_constant
    free = [k for k in range(len(start.offsets)) if not structure.roles.of(k).has_given_start]
    if structure.classes:
        free = list(range(structure.outputs)) if free and start.class_offsets else []
    best, moves = first, mean_slopes(problem, first.design)
    if problem.renews(start.mstop) or structure.shrinkage:
        best = _first_best(first, moves, free if is_free else [])
    if structure.shrinkage and len(more := clear_covariates(problem, best, moves)) > len(moves):
        best, moves = _first_best(best, more, free if is_free else []), more
    shifts = np.subtract(best.fixed.f, first.fixed.f).reshape(-1, len(problem.y)).mean(axis=1)
    if not structure.classes:
        start = replace(start, offsets=tuple((start.offsets + shifts).tolist()))
    elif start.class_offsets:
        start = replace(start, class_offsets=tuple((start.class_offsets + shifts).tolist()))
    loss = MixedLoss(best, moves)
    return replace(start, earlier_nuisance=loss.nuisance, variances=loss.variances), loss


def _first_best(first: Marginal, moves: Array, layers: list[int]) -> Marginal:
    """With the best constant in some `layers`."""
    if not len(moves):
        return first.best(ROUGH, tuple(layers))
    constants = np.zeros((len(layers), *moves.shape[1:]))
    constants[range(len(layers)), layers] = 1
    best = first.best_about(np.concatenate([moves, constants]), ROUGH)
    return best.along(constants) if layers else best


@numerics()
def with_random_effects(fit: Fit, problem: Problem) -> Fit:
    """The fit with the variances, and the random effects, that are best at its last iteration.

    No step holds those effects. They stand among the totals of the path's start.
    """
    if not fit.structure.random_terms:
        return fit
    path, classes = fit.path, fit.structure.outputs
    best = marginal_loss(problem.in_bag(), path.end).marginal.best(FINE)
    loss, design = MixedLoss(best), best.design
    totals, spreads, dfs = dict(path.start.totals), {}, fit.dfs.copy()
    each = design.by_term(best.effects()), best.variances.roots, best.mode.system.covariances
    for own, effects, root, covariances in zip(design.groupings, *each, strict=True):
        errors = np.sqrt(np.einsum("ij,ljk,ik->li", root, covariances, root).clip(0))
        totals[own.term] = class_by_class(effects, classes)
        dfs[own.term] = effects.size - np.einsum("lii->", covariances)
        spreads[own.term] = Spread(root @ root.T, class_by_class(errors, classes))
    start = replace(path.start, totals=dict(sorted(totals.items())))
    if path.steps:
        last = path.steps[-1]
        last = last._replace(
            risk=loss.risk, nuisance=loss.nuisance, variances=loss.variances,
            renewal=last.renewal + last.risk - loss.risk,
        )  # fmt: skip
        path = replace(path, start=start, steps=(*path.steps[:-1], last))
    else:
        start = replace(start, nuisance=loss.nuisance, variances=loss.variances)
        path = replace(path, start=start, first_risk=loss.risk)
    lambdas = np.where(fit.structure.terms.kinds == "random", np.nan, fit.lambdas)
    return replace(fit, path=path, lambdas=lambdas, dfs=dfs, spreads=dict(sorted(spreads.items())))


def marginal_likelihood(fit: Fit, loss: Loss) -> float:
    """The last risk's negative, with the constants that the family's `loss` leaves out."""
    if loss.family.is_gaussian:
        constant = np.log(loss.w).sum() / 2 * weights_are_precisions(loss.family)
    else:
        constant = loss.family.log_likelihood(loss) + loss.risk
    return float(constant - fit.path.risk[-1])


def class_by_class(table: Array, classes: int) -> Array:
    """From levels × effects to the order of a term's coefficients. A further axis stays."""
    by_class = table.reshape(len(table), classes, -1, *table.shape[2:]).swapaxes(0, 1)
    return by_class.reshape(-1, *table.shape[2:])
