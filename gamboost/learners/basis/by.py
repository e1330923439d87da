"""`by=`: an effect that is multiplied by a number, or that differs between a factor's levels."""

from dataclasses import replace
from typing import NamedTuple

from gamboost.arrays import Array
from gamboost.errors import one_of
from gamboost.frame.expression import Expression, Variables
from gamboost.learners.basis.basis import Basis, Names, check_width
from gamboost.learners.basis.contrasts import encode_factor
from gamboost.learners.basis.encoders import (
    Beside,
    BSplines,
    Centred,
    Encoder,
    Indicators,
    Leaf,
    Numbers,
    Product,
    WithMissing,
)
from gamboost.learners.term import Context, Variable, as_variable


class By(NamedTuple):
    variable: Expression | None
    levels: str | None = None  # "all" or "contrasts". By default the other terms decide.

    @classmethod
    def of(cls, by: Variable | None, by_levels: str | None = None) -> "By":
        if by_levels is not None:
            one_of("by_levels", by_levels, ["contrasts", "all"])
        if by_levels == "all" and by is None:
            raise ValueError('by_levels = "all" needs a factor in by.')
        return cls(None if by is None else as_variable(by), by_levels)

    def after(self, variables: Variables) -> Variables:
        return variables if self.variable is None else (*variables, self.variable)

    def is_factor(self, context: Context) -> bool:
        return self.levels == "all" or bool(self.variable and context.is_factor(self.variable))

    def decided(self, context: Context, variables: Variables, is_smooth: bool) -> "By":
        """This `by` with `levels` set: the first gets an effect unless another term gives one."""
        if self.levels or not self.is_factor(context):
            return self
        needs_own = context.conventions.curve_per_level and not _has_main_effect(
            context, variables, is_smooth
        )
        return self._replace(levels="all" if needs_own else "contrasts")

    def apply(self, basis: Basis, context: Context) -> Basis:
        if self.variable is None:
            return basis
        if not self.is_factor(context):
            context.frame.numbers(self.variable)
            return self._blocks(basis, Numbers(self.variable), None, (str(self.variable),))
        factor = context.frame.factor(self.variable)
        if self.decided(context, basis.variables, basis.kind == "smooth").levels == "all":
            return self._blocks(basis, *encode_factor(self.variable, factor, "contr.dummy"))
        if len(factor.levels) == 1:
            return context.inert(self.variable, self.after(basis.variables))
        # A constraint on the curve of a polynomial contrast would mean nothing.
        constrained = basis.constraint and len(factor.levels) > 2
        contrast = "contr.poly" if factor.ordered and not constrained else "contr.treatment"
        return self._blocks(basis, *encode_factor(self.variable, factor, contrast))

    def _default_df(self, basis: Basis, blocks: int, df: float, context: Context) -> float:
        """The total df, with `df` for each curve. In mboost they share it where they can."""
        free = basis.penalty.nullity
        if context.conventions.df_per_curve:
            return df * blocks if df * blocks > free else free + 2 * blocks
        return df * blocks if self.levels == "all" or basis.constraint or df < free else df

    def _blocks(self, basis: Basis, by: Encoder, coding: Array | None, names: Names) -> Basis:
        if coding is not None or basis.transform is not None:
            check_width(len(names) * basis.width)
        blocks = basis.repeated(Product((by, basis.encoder)), names, coding)
        return replace(blocks, by=self.variable)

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
        blocks = result.width // basis.width
        if lambda_ is not None:
            return result.with_strength(None, lambda_)
        if df is None:
            return result.with_strength(self._default_df(result, blocks, default, context), None)
        if (
            context.conventions.df_per_curve
            and basis.penalty.nullity < df <= result.penalty.nullity
        ):
            df *= blocks  # as a total it would leave only lines, so it is meant for each curve
        return result.with_strength(df, None)


def _has_main_effect(context: Context, variables: Variables, is_smooth: bool) -> bool:
    """Whether terms without `by` give these variables an effect, and if need be a curved one.

    If that is unclear they do not, since a spare curve costs little and a missing one much.
    """
    columns = context.frame.scope.column_names
    curves, lines = [], set()
    for other in (x for x in context.others if x.by is None):
        for part in [other.encoder] if other.kind == "tree" else _summands(other.encoder):
            read = [leaf.variable for leaf in part.leaves()]
            if _is_curve(part, other.kind) and len(columns(read)) == len(read):
                curves.append(set(columns(read)))
            elif isinstance(part, Numbers | Indicators):
                lines.add(part.variable)

    def has_curve(*own: Expression) -> bool:
        return any(set(columns(own)) <= curve for curve in curves)

    return has_curve(*variables) or (
        not is_smooth and all(x in lines or has_curve(x) for x in variables)
    )


def _summands(encoder: Encoder) -> list[Encoder]:
    if isinstance(encoder, Beside | Centred | WithMissing):
        return [summand for part in encoder.parts for summand in _summands(part)]
    return [encoder]


def _is_curve(encoder: Encoder, kind: str) -> bool:
    """Whether an encoder is free to bend in each of its variables."""
    if isinstance(encoder, Leaf | Product):
        return all(isinstance(leaf, BSplines) for leaf in encoder.leaves())
    return kind in ("smooth", "tree")
