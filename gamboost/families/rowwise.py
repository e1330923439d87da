"""Families whose loss and gradient are one function of a row, for NumPy and for the kernels."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from gamboost.arrays import Array
from gamboost.families.base import Family
from gamboost.families.loss import Loss
from gamboost.jit.compile import called
from gamboost.jit.rows import NEEDS_PYTHON, LossKernel, loss_kernel


class Rowwise(Family):
    # `row(*columns, f, *parameters)` returns the loss and the negative gradient. See `jit.rows`.
    row: Any

    def row_for(self, y: Array) -> Any:
        """The `row`, of which a family may have one for each form of response."""
        return self.row

    def row_columns(self, y: Array) -> Sequence[Array] | Array:
        return np.atleast_2d(y.T)

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return ()

    def constant_loss(self, y: Array) -> Array | float:
        """The part of each row's loss that `row` leaves out, since no parameter changes it."""
        return 0.0

    def loss(self, y: Array, f: Array) -> Array:
        own = self.row_for(y)(*self.row_columns(y), f, *self.row_parameters)[0]
        return own + self.constant_loss(y)

    def ngradient(self, y: Array, f: Array) -> Array:
        return self.row_for(y)(*self.row_columns(y), f, *self.row_parameters)[1]

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return KernelLoss(self, y, w)


class KernelLoss(Loss):
    """The risk and the gradient from one pass of a kernel, which drivers can call without Python.

    By default the kernel is a loop around the family's `row`.
    """

    family: Rowwise
    is_compiled = True
    needs_python = False

    def __init__(
        self, family: Rowwise, y: Array, w: Array, kernel: LossKernel | None = None,
        more: Sequence[float] = (),
    ) -> None:  # fmt: skip
        """A `kernel` of the family's own gets `more` constants, after the row's parameters."""
        super().__init__(family, y, np.require(w, float, ["C", "W"]))
        self.kernel, self._more = kernel or loss_kernel(family.row_for(y)), more

    def constants(self, renews: bool = False) -> Array:
        """The kernel's. If it `renews` the nuisance, it leaves that from the second on."""
        return np.array([self.constant_risk, *self.family.row_parameters, *self._more], float)

    def evaluate(self) -> float:
        return self._run(self.constants() if self.nuisance.size else self._fixed_constants)

    @cached_property
    def _fixed_constants(self) -> Array:
        return self.constants()

    def _run(self, constants: Array) -> float:
        f = np.concatenate(self.f) if len(self.f) > 1 else self.f[0]
        self._u = np.empty(len(f))
        return called(self.kernel, self.columns, self.w, f, constants, self._u)

    def ngradient(self, parameter: int = 0) -> Array:
        return self._u

    def with_best_nuisance(self) -> Self:
        if self.needs_python or not self.nuisance.size:
            return super().with_best_nuisance()
        constants, renewed = self.constants(renews=True), self.placed(self.f, self.nuisance)
        renewed.risk = renewed._run(constants)
        if renewed.risk == NEEDS_PYTHON:
            return super().with_best_nuisance()
        return renewed.placed(self.f, constants[1 : 1 + self.nuisance.size].copy())
