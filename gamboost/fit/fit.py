"""A fitted model as plain data: its terms and its path. This is what a file holds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gamboost.families.family import Family
from gamboost.fit.path import Path, Step, Update
from gamboost.fit.terms import LinearTerms, Terms
from gamboost.frame.columns import Level
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Scope
from gamboost.linalg.native import Array


class Roles(NamedTuple):
    """Where the response, the weights and the offset come from."""

    response: Expression
    weights: str | None = None  # a column's name
    offsets: tuple[Expression, ...] = ()  # read from the data, and summed
    constant: float | None = None  # a number given as the offset
    given_weights: bool = False  # as an array, which only the user has
    given_offset: bool = False
    adds_constant: bool = False  # whether a constant is estimated beside the offsets, as in a GLM

    @property
    def has_row_offset(self) -> bool:
        return bool(self.offsets) or self.given_offset

    @property
    def has_given_start(self) -> bool:
        return not self.adds_constant and (self.has_row_offset or self.constant is not None)


class Predictor(NamedTuple):
    """The additive predictor of one of the family's parameters."""

    terms: range  # among the model's
    nu: float
    parameter: str = "mu"


@dataclass(frozen=True, eq=False)
class Structure:
    """The part of a model that no iteration changes."""

    terms: Terms
    predictors: tuple[Predictor, ...]
    scope: Scope
    roles: Roles
    family: Family
    levels: tuple[Level, ...]  # of the response
    size: int  # rows used
    trace: bool = False  # whether df means trace(S)
    on_grid: bool = False
    from_matrix: bool = False
    balance: Array | None = None  # a factor on each term's gain
    descent: str = "gradient"

    @property
    def linear(self) -> LinearTerms | None:
        """glmboost's terms, whose coefficients are reported as those of one linear model."""
        return self.terms if isinstance(self.terms, LinearTerms) else None

    @property
    def labels(self) -> list[str]:
        return self.terms.labels

    @cached_property
    def positions(self) -> dict[str, int]:
        return {label: term for term, label in enumerate(self.labels)}

    def parameter_of(self, term: int) -> int:
        return next(k for k, predictor in enumerate(self.predictors) if term in predictor.terms)

    def columns(self, terms: Iterable[int]) -> list[str]:
        """The data's columns that some terms read."""
        return self.scope.column_names(v for term in terms for v in self.terms.variables[term])

    @cached_property
    def all_columns(self) -> list[str]:
        return self.columns(range(len(self.labels)))

    @property
    def classes(self) -> list[Level]:
        """Those with a predictor of their own."""
        return list(self.levels[:-1]) if self.family.per_class else []

    def scale(self, quantity: str) -> str:
        return f"{quantity} ({self.family.link_scale})" if self.family.link_scale else quantity


@dataclass(frozen=True, eq=False)
class Fit:
    structure: Structure
    path: Path
    lambdas: Array
    dfs: Array  # as attained

    @property
    def offset(self) -> float:
        (only,) = self.path.start.offsets
        return only

    @property
    def totals(self) -> Mapping[int, Update]:
        return self.path.end.totals

    def coefficients(self, term: int) -> Array:
        return self.totals.get(term, np.zeros(self.structure.terms[term].width))

    def with_steps(self, steps: tuple[Step, ...]) -> "Fit":
        return replace(self, path=replace(self.path, steps=steps))
