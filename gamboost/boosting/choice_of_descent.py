"""What descent="auto" means: Fisher's steps where the gradient's would be too short, or unfair."""

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.families.base import has_information, is_squared_error, user_wrote

_SHORTEST_STEP = 0.1  # of a gradient step, as a share of Fisher's


def chosen_descent(problem: Problem) -> str:
    return "fisher" if _needs_fisher(problem) else "gradient"


def _needs_fisher(problem: Problem) -> bool:
    family = problem.family
    if not (problem.structure.conventions.chooses_descent and has_information(family)):
        return False
    if family.has_several_predictors:  # whose gradients differ in their units
        return family.stabilization == "none"
    if is_squared_error(family):
        return False
    if family.may_have_any_unit or user_wrote(family, "distribution"):
        return True
    information = problem.loss(problem.start()).step_information()
    information = information.reshape(-1, len(problem.y))
    relative_step = (
        family.gradient_per_score * (information @ problem.weights) / problem.sizes.sum()
    )
    return bool(
        relative_step.min() < _SHORTEST_STEP or _has_unequal_exposures(problem, information)
    )


def _has_unequal_exposures(problem: Problem, information: Array) -> bool:
    """Does an offset make some rows tell more than others?"""
    if (known := problem.sample.offset) is None:
        return False
    return bool(np.ptp(known, axis=0).any() and np.ptp(information[0]) > 1e-9 * information.max())
