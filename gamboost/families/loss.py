"""A family that has met a response and weights, and stands at some predictors."""

from functools import cached_property
from typing import Any, Self

import numpy as np

from gamboost.arrays import Array
from gamboost.jit.compile import add_multiple, inner
from gamboost.jit.rows import Row, each_row


@inner
def highest_after(risk: float) -> float:
    """The highest risk that a step may leave. A rise within rounding does not count."""
    return risk + 1e-10 * abs(risk)


class Loss:
    """The weighted risk. `at` gives a copy that stands at some predictors, one per parameter.

    This class asks the family for each row's loss. One that works otherwise overrides `evaluate`
    and `ngradient`, and the first may leave the second what they share.
    """

    is_compiled = False  # whether it is found by kernels
    needs_python = True  # or else drivers can call its kernel, step after step
    f: tuple[Array, ...]
    nuisance: Array
    risk: float
    variances: Array = np.zeros(0)  # of any random effects

    def __init__(self, family: Any, y: Array, w: Array) -> None:
        self.family, self.y, self.w = family, y, w
        self.total_weight = float(w.sum())

    @property
    def table(self) -> Array:
        """The predictors as the family takes them."""
        return np.transpose(self.f) if len(self.f) > 1 else self.f[0]

    def evaluate(self) -> float:
        """Returns the risk at `f`."""
        return float(self.w @ self.family.loss(self.y, self.table))

    def scores(self) -> Array:
        """The family's own negative gradient, with a row per parameter."""
        return self._shaped(self.family.ngradient(self.y, self.table))

    def ngradient(self, parameter: int = 0) -> Array:
        """What the learners fit: the scores, or a multiple of them."""
        return self.scores()[parameter]

    def residuals(self, parameter: int) -> Array:
        """Those that `Model.residuals` reports by default."""
        return self.ngradient(parameter)

    def fisher(self) -> Array:
        """The information, with a row per parameter."""
        information = self.family.fisher(self.y, self.table)
        return self._shaped(np.broadcast_to(information, self.table.shape))

    def step_information(self) -> Array:
        """The information by which learners weigh the rows."""
        return self.fisher()

    def curvature(self) -> Array | None:
        return self.family.curvature(self.f[0])

    def for_fisher_steps(self) -> Self:
        """With whatever guard those steps need."""
        return self

    @cached_property
    def columns(self) -> Array:
        """Those that the family's `row` takes."""
        return np.array(self.family.row_columns(self.y), float, order="C")

    @cached_property
    def constant_risk(self) -> float:
        """What the family's `row` leaves out."""
        return float(np.sum(self.w * self.family.constant_loss(self.y)))

    def each_row(self, row: Row, *arguments: Array | float) -> tuple[Array, ...] | Array:
        """What a row's function returns for all rows, from a kernel or from NumPy."""
        return each_row(row, *arguments) if self.is_compiled else row(*arguments)

    @cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The response's distinct values, and the weight of each."""
        values, places = np.unique(self.y, return_inverse=True)
        return values, np.bincount(places, self.w)

    def _shaped(self, u: Array) -> Array:
        """From a column per parameter or class to the rows that the kernels trust them to be."""
        if np.size(u) != len(self.f) * len(self.f[0]):
            raise ValueError(f"The gradient of {self.family!r} must have a value for each row.")
        return np.ascontiguousarray(np.transpose(u), float).reshape(len(self.f), -1)

    def at(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        placed = self.placed(f, nuisance)
        placed.risk = placed.evaluate()
        return placed

    def placed(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        """As `at`, but not yet evaluated."""
        placed = object.__new__(type(self))  # `copy` would cost as much as a small fit's step
        placed.__dict__ = self.__dict__.copy()
        placed.f, placed.nuisance = f, nuisance
        if nuisance is not self.family.nuisance:
            placed.family = self.family.with_nuisance(nuisance)
        return placed

    def moved(self, parameter: int, length: float, direction: Array) -> Self:
        f = list(self.f)
        f[parameter] = np.empty(len(direction))
        add_multiple(self.f[parameter], length, direction, f[parameter])
        return self.at(tuple(f), self.nuisance)

    def with_nuisance(self, nuisance: Array) -> Self:
        return self.at(self.f, nuisance)

    def with_best_nuisance(self) -> Self:
        if not self.nuisance.size:
            return self
        found = self.newton_nuisance()
        return self.with_nuisance(self.family.best_nuisance(self) if found is None else found)

    def renewed(self) -> "Loss":
        """With whatever it estimates only where Fisher's weights are renewed."""
        return self

    def newton_nuisance(self) -> Array | None:
        """The best values after a few of Newton's steps. None leaves them to a full search."""
        return None
