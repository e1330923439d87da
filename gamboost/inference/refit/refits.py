"""A model's refits: of all its terms where the rows allow, and otherwise on halves of them."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property, lru_cache
from heapq import nlargest
from typing import Self

import numpy as np

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import Unavailable, some, warn, warnings_held_back
from gamboost.families.base import has_information
from gamboost.fit.fit import Fit, Structure
from gamboost.inference.refit.as_fit import as_fit
from gamboost.inference.refit.refit import Refit, Rows
from gamboost.inference.refit.smoothed import needs_smoothing
from gamboost.inference.refit.splitting import (
    FEW_TERMS,
    Split,
    allows_all,
    pooled,
    splits,
    stable_terms,
)
from gamboost.learners.basis.basis import MOST_COLUMNS

_HALVES = 10


def why_no_refit(structure: Structure) -> str:
    """The reason, or nothing if there is a refit."""
    if trees := [structure.labels[t] for t in np.flatnonzero(structure.terms.kinds == "tree")]:
        return f"Trees have no refit, and so no bands or tests: {some(trees)}."
    family = structure.family
    if not (has_information(family) or needs_smoothing(family) or family.is_separable):
        return f"A refit, for bands or tests, needs a likelihood, which {family!r} lacks."
    return ""


class Refits:
    """None of them depends on the boosted fit. With `groups`, only those count as independent."""

    def __init__(
        self, problem: Problem, groups: Array | None = None, lacking: frozenset[int] = frozenset()
    ) -> None:
        if reason := why_no_refit(problem.structure):
            raise Unavailable(f"{reason} confint() shows how the fit varies between samples.")
        self.problem, self.groups, self._lacking = problem, groups, lacking
        fixed = ~np.isin(problem.structure.terms.kinds, ["constant", "inert", "random"])
        self.terms = [term for term in np.flatnonzero(fixed).tolist() if term not in lacking]
        self.warnings: list[str] = []  # of the refit of all terms, which gives them only once
        self._pooled = lru_cache(3)(self._pooled_with)
        self.without = lru_cache(1)(self._without)

    def __reduce__(self) -> tuple[type[Self], tuple[object, ...]]:
        return type(self), (self.problem, self.groups, self._lacking)  # without the caches

    def _without(self, terms: frozenset[int]) -> "Refits":
        return type(self)(self.problem, self.groups, terms)

    @cached_property
    def _kept(self) -> Problem:
        """With designs that are built once."""
        return replace(self.problem, designs=self.problem.designs.kept())

    @cached_property
    def of_all(self) -> Refit | None:
        """None if the rows do not allow it."""
        self._require_narrow_terms()
        if not allows_all(self.problem, self.terms):
            return None
        with warnings_held_back() as self.warnings:
            found = Rows(self._kept, self.groups).refit(self.terms)
            if not found.optimum.has_converged:
                warn("The refit did not converge, so its estimates and intervals are rough.")
        for message in self.warnings:
            warn(message)
        return found

    def _require_narrow_terms(self) -> None:
        """Halves serve many narrow terms. Of wide ones they would hold too few to be of use."""
        structure = self.problem.structure
        if structure.linear:  # single columns, of which there may be 100,000
            return
        widths = (structure.terms[term].width for term in self.terms)
        if (width := sum(nlargest(FEW_TERMS * len(structure.predictors), widths))) > MOST_COLUMNS:
            raise Unavailable(
                f"A refit takes at most {MOST_COLUMNS} columns, not {width}. "
                "For bands or tests, fit fewer pairs, or terms with fewer knots."
            )

    def fit(self, asked: Collection[int] = ()) -> Fit:
        """The refit, in which the `asked` terms have estimates that selection has not shrunken."""
        partial = set(self.terms).intersection(asked) if self.of_all is None else set()
        if partial and (partial := partial - self._stable):
            return self._pooled(frozenset(partial))
        return self._fit

    @cached_property
    def _fit(self) -> Fit:
        if (found := self.of_all) is None:
            return self._pooled_with(frozenset())
        return as_fit(self._kept, found.estimate, found.covariance, [found])

    def splits(self, count: int, rng: np.random.Generator) -> list[Split]:
        return list(splits(self._kept, self.terms, self.groups, count, rng))

    @cached_property
    def _splits(self) -> list[Split]:
        return self.splits(_HALVES, np.random.default_rng(0))

    @cached_property
    def _stable(self) -> set[int]:
        return stable_terms(self._splits)

    def _pooled_with(self, asked: frozenset[int]) -> Fit:
        each = [
            rows.refit({*own, *self._stable, *asked}, is_half=True) for own, rows in self._splits
        ]
        return as_fit(self._kept, *pooled(each), each)
