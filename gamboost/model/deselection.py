"""A problem without the terms that brought little (Strömer et al. 2022)."""

from dataclasses import replace
from functools import reduce
from itertools import chain

import numpy as np

from gamboost.boosting.problem import Problem
from gamboost.effects.importance import importance
from gamboost.fit.fit import Fit, Recipe
from gamboost.fit.terms import AdditiveTerms, LinearTerms, Terms
from gamboost.learners.bdecomp import CONSTANT
from gamboost.model.settings import PerParameter, Settings, boost_control


def deselected(
    fit: Fit, problem: Problem, threshold: float, progress: bool | None
) -> tuple[Problem, Settings]:
    """Intercepts stay, and so do the rows."""
    structure, settings = fit.structure, _settings(fit, progress)
    shares = importance(fit).to_frame()["share"].to_numpy()
    if not (strong := shares >= threshold).any():
        raise ValueError(
            f"No term has a share of {threshold:g}. The largest is {shares.max():.3g}."
        )
    kept = np.flatnonzero(strong | (structure.terms.kinds == "constant")).tolist()
    each = [[term for term in kept if term in span] for span, _, _ in structure.predictors]
    terms: Terms
    if columns := structure.linear:
        if not all(each):
            raise ValueError("A predictor without an intercept would lose all its terms.")
        parts = list(map(columns.picked, each))
        terms, sizes = reduce(LinearTerms.followed_by, parts), list(map(len, parts))
    else:
        bases = [[structure.terms[term] for term in own] or [CONSTANT] for own in each]
        terms, sizes = AdditiveTerms(chain(*bases)), list(map(len, bases))
    recipe = structure.recipe
    if len(kept) < len(structure.labels):
        recipe = Recipe((), recipe.options, tuple(structure.training_columns))
    predictors = settings.predictors(sizes)
    structure = replace(structure, terms=terms, predictors=predictors, recipe=recipe, balance=None)
    return replace(problem, structure=structure, designs=terms.on(problem.sample.frame)), settings


def _settings(fit: Fit, progress: bool | None) -> Settings:
    structure = fit.structure
    nus, several = tuple(predictor.nu for predictor in structure.predictors), None
    if len(nus) > 1:
        mstops = fit.path.mstops if structure.is_cyclic else ()
        several = PerParameter(structure.method, mstops, nus, structure.roles.further_constants)
    return Settings(
        structure.family, boost_control(len(fit.path), nus[0]), None, None, {}, progress,
        structure.balance is not None, None, 1, structure.descent, several,
    )  # fmt: skip
