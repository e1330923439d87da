"""Each scored row's predicted probability of an event by some times."""

from collections.abc import Callable

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import warn
from gamboost.families.base import NO_NUISANCE, Family, has_distribution
from gamboost.families.likelihood import as_table
from gamboost.families.survival.cox import STOP, PartialLikelihood, strata_of
from gamboost.fit.path import Estimate
from gamboost.inference.new_levels import normal_nodes, unknown_effects

_POINTS_OF_CURVES = 30


def times_of_curves(problem: Problem) -> Array:
    """Where a plot needs the predicted survival: densest among the events. Empty without curves."""
    family = problem.family
    if not (family.has_baseline or has_distribution(family)):
        return np.zeros(0)
    if not (known := family.censoring(problem.y)) or not np.isfinite(known.high).any():
        return np.zeros(0)
    events = known.high[np.isfinite(known.high)]
    shares = np.linspace(0, 1, _POINTS_OF_CURVES // 2)
    evenly = events.min() + shares * np.ptp(events)
    return np.union1d(np.quantile(events, shares), evenly[1:-1])


def predicted_risks(
    problem: Problem, estimate: Estimate, rows: Array, times: Array, trained: Problem | None = None
) -> Array:
    """Rows × times, averaged over the random effects that a new level may have.

    A baseline hazard comes from the `trained` rows or, in a fold, from those that have weight.
    In a stratum without any, the risks are NaN.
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
    strata = _strata_among(problem, trained, lenient=True)[rows]
    is_known = (strata >= 0) & np.isfinite(_ends_of_follow_up(trained)[strata])
    likelihood = PartialLikelihood(trained.family, trained.y, trained.weights)
    likelihood = likelihood.at(trained.predictors(estimate), NO_NUISANCE)
    baselines, centres = likelihood.baselines(times)[strata], likelihood.centres[strata]
    centres = np.where(is_known, centres, np.nan)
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


def _strata_among(problem: Problem, trained: Problem, lenient: bool = False) -> Array:
    """Each row's stratum in the numbering of the training rows. If `lenient`, a new one is −1."""
    if trained is problem or (strata := problem.structure.roles.strata) is None:
        return strata_of(problem.y)
    return problem.sample.frame.codes(strata, trained.sample.frame.sorted_labels(strata), lenient)
