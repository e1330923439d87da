"""The signs of a fit that went wrong. Each gives its cause and the way out, or nothing."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import is_built_in, some, warn
from gamboost.families.base import Family
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.linalg.threads import numerics
from gamboost.training.checks.lss import neglected_parameters

_MOST_CHECKED = 1000  # columns
_RECENT = 10  # steps that show how a fit ends


@numerics()
def check_start(fit: Fit, problem: Problem) -> None:
    """A given start leaves the constant to the terms, which overshoot or take the credit for it."""
    family, start = problem.family, fit.path.start
    roles = problem.structure.roles
    if roles.class_offsets or np.ndim(np.asarray(problem.sample.offset)) > 1:
        return
    if message := _unlogged_exposure(fit, problem):
        return warn(message)
    if not roles.has_given_start or roles.through_origin:
        return
    if family.has_several_predictors or not family.has_constant:
        return
    try:
        best = _best(problem)
    except ValueError:  # a user's family has none, which is why there is an offset
        return
    distance = fit.offset - best
    if family.link_scale_of(0):
        far = abs(distance) > 1
    else:
        far = 0 < 2 * problem.loss(replace(start, offsets=(best,))).risk < fit.path.first_risk
    if far:
        side = "above" if distance > 0 else "below"
        warn(
            f"offset= starts the fit {abs(distance):.3g} {side} the best "
            "constant, which distorts effects and importance. Leave it out, or write an exposure "
            "as offset() in the formula."
        )


@numerics()
def check_end(fit: Fit, problem: Problem) -> None:
    if not len(fit.path):
        return
    family = problem.family
    if message := family.estimate_warning(problem.y, partial(problem.loss, fit.path.end)):
        warn(message)
    if family.has_several_predictors:
        for message in [*neglected_parameters(fit, problem), *_iterative(fit)]:
            warn(message)
        return
    nuisance = family.with_nuisance(fit.path.end.nuisance).nuisance_warning()
    first, nu = partial(problem.loss, fit.path.start), fit.structure.predictors[0].nu
    steps = family.short_steps_warning(first, nu, len(fit.path))
    steps = steps or _rising_risk(fit) or _collapsed_steps(fit, problem)
    for message in filter(None, [steps, nuisance, _distant_mean(fit, problem), *_iterative(fit)]):
        warn(message)


def check_centred(problem: Problem) -> None:
    """A column far from 0 is nearly a constant, so on its own it seems to have no slope."""
    structure, designs, shares = problem.structure, problem.designs, problem.weights
    if structure.roles.through_origin or structure.classes or structure.on_grid:
        return
    shares, far = shares / shares.sum(), []
    if not (structure.linear and structure.recipe.options.get("center", True)):
        for term in np.flatnonzero(structure.terms.kinds == "linear")[:_MOST_CHECKED].tolist():
            if (basis := structure.terms[term]).width == 1 and basis.by is None:
                column = designs[term].dot(np.ones(1))
                far += [structure.labels[term]] * bool(
                    (shares @ column) ** 2 > 0.8 * shares @ column**2
                )
    if far:
        warn(
            f"Without an intercept of their own, {some(far)} lie too far from 0 for tune() to find "
            "their slopes. Centre them, or keep center=True and intercept = TRUE."
        )


def _best(problem: Problem) -> float:
    """The constant with the least risk, which some families' own offset is not."""
    known = np.zeros(len(problem.y)) if problem.sample.offset is None else problem.sample.offset
    return problem.family.best_constant(problem.y, problem.weights, known)


def _unlogged_exposure(fit: Fit, problem: Problem) -> str:
    """No constant can mend an offset on the wrong scale."""
    scale, known = problem.family.link_scale_of(0), problem.sample.offset
    several = len(fit.structure.predictors) > 1
    if known is None or not scale or (spread := known.std()) < (5 if several else 1):
        return ""
    if spread < 5:
        without = replace(problem, sample=replace(problem.sample, offset=np.zeros(len(known))))
        risks = [
            x.loss(replace(fit.path.start, offsets=(_best(x),))).risk for x in (problem, without)
        ]
        if not risks[0] > 3 * risks[1] > 0:
            return ""
    return (
        f"The offset runs from {known.min():.3g} to {known.max():.3g}, which does not suit the "
        f"response on the {scale} scale. Write an exposure as offset(log(exposure))."
    )


def _rising_risk(fit: Fit) -> str:
    first, last = fit.path.first_risk, fit.path.steps[-1].risk
    if last <= first + 1e-7 * abs(first) or fit.structure.family.risk_may_rise:
        return ""
    if fit.spreads:
        return (
            f"The marginal risk ends at {last:.6g}, above its start at {first:.6g}. Laplace's "
            "approximation fails where the levels alone all but separate the response."
        )
    return (
        f"The risk ends at {last:.6g}, above its start at {first:.6g}, because the steps "
        "overshoot. Lower nu."
    )


def _collapsed_steps(fit: Fit, problem: Problem) -> str:
    """Short steps are sound where the loss curves sharply, as long as they get somewhere."""
    path, nu = fit.path, fit.structure.predictors[0].nu
    recent = path.steps[-_RECENT:]
    length = float(np.median([step.length for step in recent]))
    if length > nu / 1000 or (fit.structure.shrinkage and not length):  # which has settled
        return ""
    # The score statistic of the last direction is near 0 at a minimum.
    direction = problem.designs[recent[-1].term].dot(recent[-1].update)
    scores = (problem.loss(path.end).ngradient() * direction).reshape(-1, len(problem.y)).sum(0)
    statistic = (problem.weights @ scores) ** 2 / (problem.weights @ scores**2)
    if statistic < 0.1 or path.risk[-len(recent) - 1] - path.risk[-1] > 0.01 * min(statistic, 10):
        return ""
    cause, way = problem.family.collapse_advice
    return (
        f"The steps have collapsed to {length:.2g} of nu = {nu:g}, because {cause}. "
        f"The fit is stuck short of its minimum. {way}."
    )


def _distant_mean(fit: Fit, problem: Problem) -> str:
    family, path, nu = problem.family, fit.path, fit.structure.predictors[0].nu
    if not is_built_in(type(family)) or (target := family.mean_target(problem.y)) is None:
        return ""
    # From a start at the mean, full steps that lower the risk do not lead far from it.
    if all(step.length == nu for step in path.steps) and not _means(problem, path.start, target):
        return ""
    if not (means := _means(problem, path.end, target)):
        return ""
    facts = "The mean prediction is {:.3g}, but the mean response {:.3g}".format(*means)
    if _means(problem, path.start, target):
        return f"{facts}. Boosting started far from it, and has not got there. Raise mstop."
    return f"{facts}, because steps overshot. Lower nu, and check the response for outliers."


def _means(problem: Problem, estimate: Estimate, target: Array) -> tuple[float, float] | None:
    """The predicted and the observed mean, if they differ by much, and by more than chance."""
    family, (f,) = problem.family.with_nuisance(estimate.nuisance), problem.predictors(estimate)
    predicted = family.response(f.reshape(-1, len(target)).T if family.per_class else f)
    for p, y in zip(np.atleast_2d(predicted.T), np.atleast_2d(target.T), strict=True):
        w, y = problem.weights * ~np.isnan(y), np.nan_to_num(y)
        means = w @ p / w.sum(), w @ y / w.sum()
        distance = means[1] - means[0]
        chance = 3 * np.sqrt(w @ (y - p - distance) ** 2) / w.sum()
        if abs(distance) > max(
            chance, _tolerance(family, means, y, bool(problem.structure.levels))
        ):
            return means
    return None


def _tolerance(family: Family, means: tuple[float, float], y: Array, is_share: bool) -> float:
    """Half a standard deviation, or for positive means a factor of 1.5."""
    if family.is_gaussian:
        return float(y.std() / 2 + 1e-9 * abs(means[1]))
    return min(*means, 1 - max(means) if is_share else np.inf) / 2


def _iterative(fit: Fit) -> Iterator[str]:
    for term in () if fit.structure.linear else fit.totals:
        basis = fit.structure.terms[term]
        if basis.constraint is None or basis.constraint.method != "iterative":
            continue
        total, exact = fit.coefficients(term), 'use type = "quad.prog", which is exact'
        if failed := sum(step.term == term and not step.converged for step in fit.path.steps):
            yield f"{basis.label}: {failed} step(s) did not converge. Raise niter, or {exact}."
        if (basis.constraint.matrix @ total).min(initial=0) < -1e-3 * np.abs(total).max():
            yield f"{basis.label}: the result breaks the constraint. Raise lambda2, or {exact}."
