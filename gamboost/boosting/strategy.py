"""Which shortcuts a fit takes. Each gives the plain loop's steps, up to rounding."""

from collections.abc import Mapping
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.engine.search.candidates import Prepared
from gamboost.engine.search.gram_updates import GramUpdates
from gamboost.engine.search.packing import can_pack
from gamboost.engine.solvers.wide_ridge import WideRidge
from gamboost.errors import is_built_in
from gamboost.families.base import has_information, is_squared_error
from gamboost.families.loss import Loss
from gamboost.fit.terms import AdditiveTerms, ColumnDesigns
from gamboost.learners.basis.basis import FEW_LEVELS
from gamboost.shrinkage.directions import can_shrink

_LONG_STEPS = 50_000  # rows from which even the loop spends little of its time in Python
_MOST_DENSE = 1000  # columns
_MANY_TERMS = 5  # Fewer, beside random effects, are not worth the wait for the search's kernels.

Solver: TypeAlias = Literal["dense", "banded", "level means", "wide ridge", "tree", "shrunken"]
Search: TypeAlias = Literal["exhaustive", "pruned", "gram updates", "shrunken"]
Driver: TypeAlias = Literal["loop", "compiled steps", "gram steps"]
LEAST_SQUARES = "dense", "banded", "level means"  # the solvers whose terms a search takes on


class Strategy(NamedTuple):
    """A "banded" or "wide ridge" system that proves nearly singular is solved as a dense one."""

    loss: Loss  # not yet at any predictors
    solvers: Mapping[int, Solver]  # by term. A search among glmboost's columns needs none.
    searches: tuple[Search, ...]  # by predictor
    driver: Driver
    is_plain: bool
    end: int  # the iteration at which the run is expected to stop

    def renewed(self, problem: Problem, m: int) -> "Strategy":
        """For Fisher's weights of iteration m. They last ever longer, which may suit another."""
        return choose_strategy(problem, m, self.end - m, self.is_plain, self.loss)

    @property
    def frees_the_gil(self) -> bool:
        """Is most of the time spent in kernels, and none in a user's code? Then threads pay."""
        in_kernels = self.driver != "loop" or "gram updates" in self.searches
        is_ours = is_built_in(type(self.loss.family))
        return is_ours and (in_kernels or len(self.loss.w) >= _LONG_STEPS)


def choose_strategy(
    problem: Problem, m: int, expected: int, plain: bool = False, loss: Loss | None = None
) -> Strategy:
    """The quickest for the `expected` steps from iteration m on. `plain` takes no shortcut."""
    structure, loss = problem.structure, loss or problem.bind(plain)
    if structure.shrinkage:
        return _with_shrinkage(problem, loss, plain, m + expected)
    if structure.random_terms:
        return _beside_random_effects(problem, loss, plain, m + expected)
    if plain:
        kinds = enumerate(structure.terms.kinds)
        dense: dict[int, Solver] = {t: "tree" if kind == "tree" else "dense" for t, kind in kinds}
        each: Search = "exhaustive"
        return Strategy(
            loss, dense, (each,) * len(structure.predictors), "loop", True, m + expected
        )
    steps = min(expected, max(m, 10)) if problem.is_fisher else expected  # that learners serve
    solvers: dict[int, Solver] = {}
    searches = tuple(_search(problem, x.terms, steps, solvers) for x in structure.predictors)
    driver = _driver(problem, loss, solvers, searches)
    return Strategy(loss, solvers, searches, driver, False, m + expected)


def shrunken_terms(problem: Problem) -> Array:
    """A mask of the terms that a tuned model shrinks. Any others compete as they always do."""
    terms, family = problem.for_learners.structure.terms, problem.family
    # A loss on ranks has no scale, and so no standard errors.
    varying = ~np.isin(terms.kinds, ["inert", "random"]) & (
        has_information(family) or not family.on_pairs
    )
    return varying & [*map(can_shrink, terms)] if isinstance(terms, AdditiveTerms) else varying


def _with_shrinkage(problem: Problem, loss: Loss, plain: bool, end: int) -> Strategy:
    wider, is_shrunken = problem.for_learners, shrunken_terms(problem)
    solvers: dict[int, Solver] = dict.fromkeys(np.flatnonzero(is_shrunken).tolist(), "shrunken")
    for term in np.flatnonzero(problem.selectable & ~is_shrunken).tolist():
        solvers[term] = _solver_alone(wider, term)
    search: Search = "shrunken"
    return Strategy(
        loss, solvers, (search,) * len(problem.structure.predictors), "loop", plain, end
    )


def _beside_random_effects(problem: Problem, loss: Loss, plain: bool, end: int) -> Strategy:
    """Only the dense solver knows their metric. In the rows' own, a step is safe but short."""
    solvers: dict[int, Solver] = {}
    structure, selectable = problem.structure, problem.selectable
    if plain or not isinstance(problem.designs, ColumnDesigns):
        for term in np.flatnonzero(structure.terms.kinds != "random").tolist():
            solvers[term] = _solver_alone(problem.for_learners, term)

    def search(terms: range) -> Search:
        linear = [term for term in terms if solvers.get(term, "dense") in LEAST_SQUARES]
        least = 1 if isinstance(problem.designs, ColumnDesigns) else _MANY_TERMS
        return "pruned" if selectable[linear].sum() >= least and not plain else "exhaustive"

    searches = tuple(search(predictor.terms) for predictor in structure.predictors)
    return Strategy(loss, solvers, searches, "loop", plain, end)


def _solver_alone(problem: Problem, term: int) -> Solver:
    """For a term that no search takes on."""
    structure = problem.structure
    if (basis := structure.terms[term]).kind != "tree" and basis.width <= _MOST_DENSE:
        return "dense"
    terms = structure.predictors[structure.parameter_of(term)].terms
    return _solver(problem, problem.prepared(terms), term)


def _search(problem: Problem, terms: range, steps: int, solvers: dict[int, Solver]) -> Search:
    """Returns the search among one predictor's terms, and enters their `solvers`."""
    if isinstance(problem.designs, ColumnDesigns):
        return "pruned"
    problem, selectable = problem.for_learners, problem.selectable
    prepared = problem.prepared(terms)
    solvers |= {term: _solver(problem, prepared, term) for term in terms}
    linear = [term for term in terms if solvers[term] in LEAST_SQUARES]
    if not selectable[linear].any():
        return "exhaustive"
    shapes = [(prepared.designs[term].storage, prepared.bases[term].width) for term in linear]
    rows = len(problem.y) * problem.structure.outputs
    if GramUpdates.pays(shapes, rows, steps, is_squared_error(problem.family)):
        return "gram updates"  # which needs the dense solver's eigenvectors
    solvers |= dict.fromkeys(prepared.banded_terms(), "banded")
    return "pruned"


def _solver(problem: Problem, prepared: Prepared, term: int) -> Solver:
    if term not in prepared.bases:
        return "tree"
    basis = prepared.bases[term]
    if not problem.family.per_class and WideRidge.suits(basis, prepared.designs[term]):
        return "wide ridge"
    if basis.width > FEW_LEVELS and not (basis.df or basis.lambda_):
        design = prepared.design(term, problem.designs.rows)
        if basis.is_plain_factor(design, problem.tiled(problem.weights)):
            return "level means"
    return "dense"


def _driver(
    problem: Problem, loss: Loss, solvers: Mapping[int, Solver], searches: tuple[Search, ...]
) -> Driver:
    """A compiled one, if neither the loss, the schedule nor any term needs Python between steps."""
    selectable, structure = problem.selectable, problem.structure
    competing = {term: solver for term, solver in solvers.items() if selectable[term]}
    goes_by_trial = len(searches) > 1 and not (structure.is_cyclic or problem.is_fisher)
    if loss.needs_python or goes_by_trial or set(competing.values()) - set(LEAST_SQUARES):
        return "loop"
    if searches == ("gram updates",) and is_squared_error(problem.family):
        return "gram steps"
    if set(searches) != {"pruned"} or "level means" in competing.values():
        return "loop"
    dense = (term for term, solver in competing.items() if solver == "dense")
    are_solved = all(_is_solved_in_kernel(problem.for_learners, term) for term in dense)
    return "compiled steps" if are_solved else "loop"


def _is_solved_in_kernel(problem: Problem, term: int) -> bool:
    structure = problem.structure
    prepared = problem.prepared(structure.predictors[structure.parameter_of(term)].terms)
    constraint, storage = prepared.bases[term].constraint, prepared.designs[term].storage
    return can_pack(storage) and (constraint is None or constraint.method != "iterative")
