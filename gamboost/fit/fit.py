"""A fitted model as plain data: its bases and its path. This is what a file holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gamboost.families.family import Family
from gamboost.fit.path import Path
from gamboost.frame.columns import Level
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Scope
from gamboost.learners.basis import Basis
from gamboost.learners.linear_columns import LinearColumns
from gamboost.linalg.native import Array


@dataclass(frozen=True)
class Roles:
    """Where the response, the weights and the offset come from."""

    response: Expression
    weights: str | None = None  # a column's name
    offsets: tuple[Expression, ...] = ()  # read from the data, and summed
    constant: float | None = None  # a number given as the offset
    given_weights: bool = False  # as an array, which only the user has
    given_offset: bool = False

    @property
    def has_row_offset(self) -> bool:
        return bool(self.offsets) or self.given_offset


@dataclass(frozen=True, eq=False)
class Structure:
    """The part of a model that no iteration changes."""

    bases: tuple[Basis, ...] | LinearColumns
    scope: Scope
    roles: Roles
    family: Family
    levels: tuple[Level, ...]  # of the response
    nu: float
    size: int  # rows used
    trace: bool = False  # whether df means trace(S)
    on_grid: bool = False
    from_matrix: bool = False
    balance: Array | None = None

    @cached_property
    def labels(self) -> list[str]:
        if isinstance(self.bases, LinearColumns):
            return self.bases.labels
        return [basis.label for basis in self.bases]

    @cached_property
    def positions(self) -> dict[str, int]:
        return {label: term for term, label in enumerate(self.labels)}

    @cached_property
    def kinds(self) -> Array:
        if isinstance(self.bases, LinearColumns):
            return self.bases.kinds
        return np.array([basis.kind for basis in self.bases])

    @cached_property
    def variables(self) -> list[tuple[Expression, ...]]:
        if isinstance(self.bases, LinearColumns):
            return self.bases.variables()
        return [basis.variables for basis in self.bases]

    def columns(self, terms: Iterable[int]) -> list[str]:
        """The data's columns that some terms read."""
        return self.scope.column_names(v for term in terms for v in self.variables[term])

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
    lambdas: Array
    dfs: Array  # as attained
    path: Path

    def coefficients(self, term: int) -> Array:
        return self.path.total(term, self.structure.bases[term].width)
