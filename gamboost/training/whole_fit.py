"""Boosting a model on its training rows, with the checks that only a whole fit gets."""

from dataclasses import replace

import numpy as np

from gamboost.boosting.balance import calibrated
from gamboost.boosting.choice_of_descent import chosen_descent
from gamboost.boosting.descent import Run, boost
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import with_random_effects
from gamboost.effects.average_effect import AverageEffects
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import warn
from gamboost.fit.fit import Choice, Fit, Structure
from gamboost.jit.pipeline import working_time
from gamboost.resampling.cvrisk import last_iteration, least, near_the_end, scores, unscorable
from gamboost.resampling.parallel import Workers
from gamboost.training.checks.convergence import check_end, check_start
from gamboost.training.checks.own_family import is_consistent
from gamboost.training.sample import later_problem
from gamboost.training.settings import Settings


def trained(problem: Problem, settings: Settings) -> tuple[Fit, Problem, Workers]:
    structure = _with_settings(problem, settings)
    several = settings.several
    problem = replace(problem, structure=structure, mstops=several.mstops if several else ())
    mstop = sum(problem.mstops) if structure.is_cyclic else settings.control.mstop
    kinds = structure.terms.kinds
    for terms, _, name in structure.predictors:
        if (kinds[terms] == "inert").all():
            subject = f"No term of {name}" if several else "No term"
            raise ValueError(f"{subject} can be fitted, since all their variables are constant.")
    if settings.balance:
        balance = calibrated(problem, problem.selectable & (kinds != "constant"))
        problem = replace(problem, structure=replace(structure, balance=balance))
    started = working_time()
    if settings.validation is None:
        run, choice = boost(problem, mstop, progress=settings.progress), Choice("given")
    else:
        run, choice = _stopped_early(problem, mstop, settings)
    fit = run.fit.stopped_by(choice)
    pace = (working_time() - started) / max(len(fit.path), 1)
    if is_consistent(fit, problem):
        check_start(fit, problem)
        check_end(fit, problem)
    return fit, problem, Workers(None, settings.progress, pace, run.strategy.frees_the_gil)


def _with_settings(problem: Problem, settings: Settings) -> Structure:
    """The structure with all settings decided. Its recipe leaves them open, for `update`."""
    structure = problem.structure
    options = dict(structure.recipe.options)
    if settings.given_family is None:
        options["family"] = None
    if (descent := settings.descent) == "auto":
        options["descent"] = "auto"
        descent = chosen_descent(problem)
    descent = "fisher" if structure.random_terms else descent  # which their metric needs
    method = settings.several.method if settings.several else structure.method
    recipe = structure.recipe._replace(options=options)
    return replace(structure, descent=descent, method=method, recipe=recipe)


def _stopped_early(problem: Problem, mstop: int, settings: Settings) -> tuple[Run, Choice]:
    """The run up to the least risk on the validation rows."""
    if problem.structure.roles.given_offset:
        way = ", or as one number for each class" * problem.family.per_class
        raise ValueError(f"With validation, give the offset as a column of both tables{way}.")
    if name := problem.family.row_values:
        raise ValueError(
            f"{name} holds no weights for the validation rows. Use cvrisk(), or {name}=1."
        )
    averages = AverageEffects(TrainingSummary.of(problem.sample, problem.structure))
    rows = later_problem(problem.structure, settings.validation, None, None, {}, averages)
    if not settings.has_mstop:
        last = last_iteration(None, settings.control.mstop, settings.conventions)
        problem = problem.until([last] * len(problem.mstops))
        mstop = sum(problem.mstops) or last
    patience = settings.patience * (len(problem.mstops) or 1)
    fit, risk, strategy = boost(
        problem, mstop, held_out=rows, patience=patience, progress=settings.progress
    )
    if not scores(risk[None], problem.family):
        raise ValueError(
            f"The validation rows cannot score the model. {unscorable(problem.family)}"
        )
    best = least(risk[None], np.ones(1))
    if near_the_end(best, mstop) and len(fit.path) - best < patience:
        place = f"{'at' if best == mstop else 'shortly before'} mstop = {problem.mstops or mstop}"
        warn(f"The validation risk was still falling {place}. Raise mstop.")
    elif (risk == risk[0]).all():
        warn("The validation risk is the same at every iteration, and says nothing about mstop.")
    run = Run(with_random_effects(fit.with_steps(fit.path.steps[:best]), problem), risk, strategy)
    return run, Choice("validation", options={"cap": max(problem.mstops, default=mstop)})


def continued(fit: Fit, problem: Problem, mstop: int, progress: bool | None) -> Fit:
    """The fit with further steps, up to mstop."""
    if fit.spreads and not fit.structure.shrinkage:  # whose last variances are not the loop's
        again = boost(problem, mstop, progress=progress).fit
        fit = replace(again, choices=fit.choices, candidates=fit.candidates)
    else:
        further = boost(problem, mstop - len(fit.path), fit.path.end, progress=progress).fit
        fit = with_random_effects(fit.with_steps(fit.path.steps + further.path.steps), problem)
    check_end(fit, problem)
    return fit
