"""Each scored row's predicted probability of an event by some times."""

from collections.abc import Callable

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import NO_NUISANCE, Family
from gamboost.families.likelihood import as_table
from gamboost.families.survival.cox import STOP, PartialLikelihood, strata_of
from gamboost.fit.path import Estimate
from gamboost.inference.new_levels import normal_nodes, unknown_effects


def predicted_risks(
    problem: Problem, estimate: Estimate, rows: Array, times: Array, trained: Problem | None = None
) -> Array:
    """Rows × times, averaged over the random effects that a new level may have.

    A baseline hazard comes from the `trained` rows or, in a fold, from those that have weight.
    """
    if not len(times):
        return np.zeros((len(rows), 0))
    if problem.family.has_baseline:
        risks = _of_cox(problem, estimate, rows, times, trained or problem)
    else:
        risks = _of_distribution(problem.family.with_nuisance(estimate.nuisance), problem.y, times)
    layers = np.array(problem.predictors(estimate))[:, rows]
    if (between := unknown_effects(problem, estimate, rows)) is None:
        return risks(layers)
    each = zip(*normal_nodes(between), strict=True)
    return np.asarray(sum(weight * risks(layers + node) for node, weight in each))


def _of_distribution(family: Family, y: Array, times: Array) -> Callable[[Array], Array]:
    """Given survival to the first entry, since the rows can show nothing of the time before."""
    known = family.censoring(y)
    first = known.start.min() if known else -np.inf

    def risks(layers: Array) -> Array:
        found = family.distribution(as_table(family, layers))
        if first > 0:
            return -np.expm1(found.logsf(times[:, None]) - found.logsf(first)).T
        return found.cdf(times[:, None]).T

    return risks


def _of_cox(
    problem: Problem, estimate: Estimate, rows: Array, times: Array, trained: Problem
) -> Callable[[Array], Array]:
    strata = _strata_among(problem, trained)[rows]
    if np.isinf(_ends_of_follow_up(trained)[strata]).any():
        raise ValueError(
            "A fold holds out a whole stratum, which then has no baseline hazard for times=. "
            "Spread each stratum over the folds, with gb.cv(model, strata=)."
        )
    likelihood = PartialLikelihood(trained.family, trained.y, trained.weights)
    likelihood = likelihood.at(trained.predictors(estimate), NO_NUISANCE)
    baselines, centres = likelihood.baselines(times)[strata], likelihood.centres[strata]
    return lambda layers: -np.expm1(-baselines * np.exp(layers[0] - centres)[:, None])


def check_baseline(problem: Problem, trained: Problem, time: float) -> None:
    """A Cox model knows nothing of the time after its own follow-up."""
    ends = _ends_of_follow_up(trained)
    if time > ends.max():
        raise ValueError(
            f"The training rows' follow-up ends at {ends.max():g}, so the baseline hazard is "
            f"unknown at {time:g}. Give earlier times."
        )
    if time > (end := ends[_strata_among(problem, trained)[problem.weights > 0]].min()):
        warn(f"A stratum's follow-up ends at {end:g}. Up to {time:g}, its risks stay as they were.")


def _ends_of_follow_up(trained: Problem) -> Array:
    """For each stratum. It is −∞ for one without weight."""
    strata, used = strata_of(trained.y), trained.weights > 0
    ends = np.full(strata.max() + 1, -np.inf)
    np.maximum.at(ends, strata[used], trained.y[used, STOP])
    return ends


def _strata_among(problem: Problem, trained: Problem) -> Array:
    """Each row's stratum in the numbering of the training rows."""
    if trained is problem or (strata := problem.structure.roles.strata) is None:
        return strata_of(problem.y)
    return problem.sample.frame.codes(strata, trained.sample.frame.sorted_labels(strata))
