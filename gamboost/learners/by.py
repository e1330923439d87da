"""`by=`: an effect that is multiplied by a number, or that differs between a factor's levels."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gamboost.errors import one_of
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Expression, title
from gamboost.learners.basis import Basis, check_width, or_identity
from gamboost.learners.contrasts import encode_factor
from gamboost.learners.encoders import Encoder, Indicators, Numbers, Product
from gamboost.learners.term import Context, as_variable
from gamboost.linalg.native import Array


@dataclass(frozen=True)
class By:
    variable: Expression | None
    all_levels: bool = False

    @classmethod
    def of(cls, by: Any, by_levels: Any = "contrasts") -> "By":
        all_levels = one_of("by_levels", by_levels, ["contrasts", "all"]) == "all"
        if all_levels and by is None:
            raise ValueError('by_levels = "all" needs a factor in by.')
        return cls(None if by is None else as_variable(by), all_levels)

    def after(self, variables: tuple[Expression, ...]) -> tuple[Expression, ...]:
        return variables if self.variable is None else (*variables, self.variable)

    def apply(self, basis: Basis, context: Context) -> Basis:
        if self.variable is None:
            return basis
        if not (self.all_levels or isinstance(context.frame.variable(self.variable), Factor)):
            context.frame.numbers(self.variable)
            return self._blocks(basis, Numbers(self.variable), None, [str(self.variable)])
        factor = context.frame.factor(self.variable)
        if len(factor.levels) == 1 and not self.all_levels:
            return context.inert(self.variable, self.after(basis.variables))
        contrast = "contr.dummy" if self.all_levels else "contr.treatment"
        # A constraint on the curve of a polynomial contrast would mean nothing.
        if (
            factor.ordered
            and not self.all_levels
            and not (basis.constraint and len(factor.levels) > 2)
        ):
            contrast = "contr.poly"
        return self._blocks(basis, *encode_factor(self.variable, factor, contrast))

    def _with_default_df(self, basis: Basis, blocks: int, df: float, context: Context) -> Basis:
        """mboost's default is the total for all curves. Where it has none, each curve gets `df`."""
        free = basis.penalty.nullity
        if blocks > 1 and (self.all_levels or basis.constraint or df < free):
            df *= blocks
        if df == free and basis.kind == "smooth":
            hint = "" if self.variable is None else f" for all levels of {title(self.variable)}"
            context.warn(f"The default df = {df:g}{hint} leaves no room for curvature. Raise df.")
        return basis.with_strength(df, None)

    def _blocks(self, basis: Basis, by: Encoder, coding: Array | None, names: list[str]) -> Basis:
        blocks = len(names)
        diagonal = isinstance(basis.encoder, Indicators) and basis.penalty.matrix.ndim == 1
        if not (diagonal and coding is None and basis.transform is None):
            check_width(blocks * basis.width)
        transform, units = basis.transform, basis.to_user_units
        if transform is not None or coding is not None:
            transform = np.kron(or_identity(coding, blocks), or_identity(transform, basis.width))
        return replace(
            basis,
            encoder=Product((by, basis.encoder)),
            names=tuple(f"{name}:{block}" for block in names for name in basis.names),
            penalty=basis.penalty.repeated(blocks),
            transform=transform,
            to_user_units=None if units is None else np.kron(np.eye(blocks), units),
            constraint=basis.constraint and basis.constraint.repeated(blocks),
            by=self.variable,
        )

    def finish(
        self,
        basis: Basis,
        context: Context,
        df: float | None,
        lambda_: float | None,
        default: float,
    ) -> Basis:
        """Apply `by`, and set the strength of a term in which `lambda` overrides `df`."""
        result = basis if basis.kind == "inert" else self.apply(basis, context)
        if result.kind == "inert":
            return result
        if lambda_ is not None:
            return result.with_strength(None, lambda_)
        if df is not None:
            return result.with_strength(df, None)
        return self._with_default_df(result, result.width // basis.width, default, context)
