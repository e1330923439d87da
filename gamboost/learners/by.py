"""`by=`: an effect that is multiplied by a number, or that differs between a factor's levels."""

from dataclasses import replace
from typing import NamedTuple

from gamboost.errors import one_of
from gamboost.frame.expression import Expression, Variables, title
from gamboost.learners.basis import Basis, Names, check_width
from gamboost.learners.contrasts import encode_factor
from gamboost.learners.encoders import Encoder, Numbers, Product
from gamboost.learners.term import Context, Variable, as_variable
from gamboost.linalg.native import Array


class By(NamedTuple):
    variable: Expression | None
    all_levels: bool = False

    @classmethod
    def of(cls, by: Variable | None, by_levels: str = "contrasts") -> "By":
        all_levels = one_of("by_levels", by_levels, ["contrasts", "all"]) == "all"
        if all_levels and by is None:
            raise ValueError('by_levels = "all" needs a factor in by.')
        return cls(None if by is None else as_variable(by), all_levels)

    def after(self, variables: Variables) -> Variables:
        return variables if self.variable is None else (*variables, self.variable)

    def apply(self, basis: Basis, context: Context) -> Basis:
        if self.variable is None:
            return basis
        if not (self.all_levels or context.is_factor(self.variable)):
            context.frame.numbers(self.variable)
            return self._blocks(basis, Numbers(self.variable), None, (str(self.variable),))
        factor = context.frame.factor(self.variable)
        if len(factor.levels) == 1 and not self.all_levels:
            return context.inert(self.variable, self.after(basis.variables))
        contrast = "contr.dummy" if self.all_levels else "contr.treatment"
        # A constraint on the curve of a polynomial contrast would mean nothing.
        constrained = basis.constraint and len(factor.levels) > 2
        if factor.ordered and not (self.all_levels or constrained):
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

    def _blocks(self, basis: Basis, by: Encoder, coding: Array | None, names: Names) -> Basis:
        if coding is not None or basis.transform is not None:
            check_width(len(names) * basis.width)
        blocks = basis.repeated(Product((by, basis.encoder)), names, coding)
        return replace(blocks, by=self.variable)

    def finish(
        self, basis: Basis, context: Context, df: float | None, lambda_: float | None, default: int
    ) -> Basis:
        """Apply `by`, and set the strength of a term in which `lambda` overrides `df`."""
        result = basis if basis.kind == "inert" else self.apply(basis, context)
        if result.kind == "inert":
            return result
        if lambda_ is not None or df is not None:
            return result.with_strength(df if lambda_ is None else None, lambda_)
        return self._with_default_df(result, result.width // basis.width, default, context)
