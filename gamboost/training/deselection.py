"""A fit without the terms that brought little (Strömer et al. 2022)."""

from collections.abc import Collection
from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.effects.summaries.importance import shares_of_terms
from gamboost.fit.fit import Choice, Fit, Recipe, Structure
from gamboost.fit.terms import AdditiveTerms, LinearTerms, Terms
from gamboost.learners.bdecomp import CONSTANT
from gamboost.resampling.parallel import Workers
from gamboost.training.settings import PerParameter, Settings, boost_control
from gamboost.training.whole_fit import trained


def strong_terms(fit: Fit, threshold: float) -> Array:
    """A mask of the terms with this share of the fall in risk, and of those that always stay."""
    return (shares_of_terms(fit) >= threshold) | np.isin(
        fit.structure.terms.kinds, ["constant", "random"]
    )


def deselected(
    fit: Fit, problem: Problem, threshold: float, progress: bool | None
) -> tuple[Fit, Problem, Workers]:
    if (largest := shares_of_terms(fit).max()) < threshold:
        raise ValueError(f"No term has a share of {threshold:g}. The largest is {largest:.3g}.")
    choices = fit.choices or (Choice("given", fit.mstops),)
    choices += (Choice("deselect", options={"threshold": threshold}),)
    fit = replace(fit, choices=choices, candidates=fit.candidates or fit.structure)
    return _with_only(fit, problem, strong_terms(fit, threshold), progress)


def as_deselected(
    whole: Fit, problem: Problem, kept: Collection[str], earlier: Fit, workers: Workers
) -> tuple[Fit, Problem, Workers]:
    """A fit of the `kept` terms, as if the `earlier` fit's deselections had left those."""
    deselections = (choice for choice in earlier.choices if choice.kind == "deselect")
    fit = replace(whole, choices=(*whole.choices, *deselections), candidates=whole.structure)
    return _with_only(fit, problem, np.isin(whole.structure.labels, list(kept)), workers.progress)


def _with_only(
    fit: Fit, problem: Problem, mask: Array, progress: bool | None
) -> tuple[Fit, Problem, Workers]:
    """A new fit of some terms, which keeps this one's rows, mstop and record of choices."""
    settings = _settings(fit.structure, fit.mstops, progress)
    own, problem, workers = trained(_narrowed(problem, mask, settings), settings)
    return replace(own, choices=fit.choices, candidates=fit.candidates), problem, workers


def _narrowed(problem: Problem, mask: Array, settings: Settings) -> Problem:
    """The problem with only some terms. A predictor that loses all gets a constant."""
    structure = problem.structure
    kept = np.flatnonzero(mask).tolist()
    each = [[term for term in kept if term in span] for span, _, _ in structure.predictors]
    terms: Terms
    sizes = list(map(len, each))
    if columns := structure.linear:
        if not all(each):
            raise ValueError("A predictor without an intercept would lose all its terms.")
        terms = reduce(LinearTerms.followed_by, map(columns.picked, each))
    else:
        bases = [[structure.terms[term] for term in own] for own in each]
        bases = [[CONSTANT] * all(x.kind == "random" for x in own) + own for own in bases]
        sizes = list(map(len, bases))
        terms = AdditiveTerms(chain(*bases))
    recipe = structure.recipe
    if len(kept) < len(structure.labels):
        recipe = Recipe((), recipe.options, tuple(structure.training_columns))
    predictors = settings.predictors(sizes)
    structure = replace(structure, terms=terms, predictors=predictors, recipe=recipe, balance=None)
    return replace(problem, structure=structure, designs=terms.on(problem.sample.frame))


def _settings(structure: Structure, mstops: tuple[int, ...], progress: bool | None) -> Settings:
    nus = tuple(predictor.nu for predictor in structure.predictors)
    several = None
    if len(nus) > 1:
        rounds = mstops if structure.is_cyclic else ()
        several = PerParameter(structure.method, rounds, nus, structure.roles.further_constants)
    return Settings(
        structure.family, boost_control(sum(mstops), nus[0]), None, None, {}, progress,
        structure.balance is not None, None, 1, structure.descent, several,
        reproduce=structure.conventions.name,
    )  # fmt: skip
