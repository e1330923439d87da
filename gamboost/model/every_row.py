"""The training rows with those of weight 0, which had no part in the fit, but can be predicted."""

from gamboost.boosting.problem import Problem
from gamboost.effects.stand_ins import StandIns
from gamboost.fit.path import Estimate
from gamboost.frame.reading import Idle
from gamboost.model import recipes
from gamboost.model.samples import later_problem


def with_idle_rows(problem: Problem, estimate: Estimate, stand_ins: StandIns) -> Problem:
    """They stay out if the model cannot read them, as where they hold codes such as −999."""
    structure, sample, source = problem.structure, problem.sample, problem.sample.source
    if sample.complete is None or source is None:
        return problem
    data = (
        tuple(recipes.matrix(sample).values()) if structure.from_matrix else recipes.table(sample)
    )
    given = source.weights, source.offset, source.objects
    try:
        whole = later_problem(structure, data, *given, stand_ins, Idle.BACK)
        whole.predictors(estimate)
    except ValueError:
        return problem
    return whole
