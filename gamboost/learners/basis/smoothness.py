"""How smooth a spline term is: one df or λ for the whole or, for a surface, one for each margin."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gamboost.frame.expression import Variables, title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.by import By
from gamboost.learners.basis.encoders import BSplines
from gamboost.learners.basis.psplines import PerMargin, per_margin
from gamboost.learners.term import Context, strength
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.smoother import with_df

_NEARLY_FREE = 1e-4  # df above those of a line, which keep a margin's λ finite


class Smoothness(NamedTuple):
    df: float | None
    lambda_: float | None
    margins: tuple[float, ...] = ()  # the df of each, or else its λ

    @classmethod
    def of(cls, df: PerMargin, lambda_: PerMargin, variables: Variables) -> "Smoothness":
        name, given = ("df", df) if lambda_ is None else ("lambda", lambda_)
        if isinstance(given, Mapping):
            given = per_margin(name, given, variables, "nothing")
        if len(variables) == 1 or not (
            isinstance(given, list | tuple | np.ndarray) and len(given) == 2
        ):
            return cls(*strength(df, lambda_))
        checked = (strength(x, None)[0] if lambda_ is None else strength(None, x)[1] for x in given)
        first, second = (value or 0.0 for value in checked)
        if lambda_ is None:
            return cls(first * second, None, (first, second))
        return cls(None, 1.0, (first, second))

    def by_margin(self, basis: Basis, context: Context, order: int) -> Basis:
        """With the penalty λ₁K₁ ⊗ I + λ₂I ⊗ K₂. Under df, only the ratio of the two is kept."""
        if not self.margins or basis.kind == "inert":
            return basis
        leaves, penalties = [x for x in basis.encoder.leaves() if isinstance(x, BSplines)], []
        for leaf, value in zip(leaves, self.margins, strict=True):
            penalty = Penalty.of_differences(leaf.spline.width, order, leaf.spline.cyclic)
            lambda_ = value if self.df is None else _share(leaf, penalty, value, context)
            penalties.append(penalty.scaled(lambda_))
        return replace(basis, penalty=Penalty.times(*penalties))

    def finish(
        self, basis: Basis, by: By, context: Context, default: int, left_out: int = 0
    ) -> Basis:
        """`left_out` counts the directions that centring has removed."""
        result = by.finish(basis, context, self.df, self.lambda_, default)
        if not (self.margins and self.df) or result.kind == "inert":
            return result
        if self.df <= left_out:
            raise ValueError(
                "These df are those of the plane that centring leaves out. Raise them."
            )
        return result.with_strength((self.df - left_out) * (result.width // basis.width), None)


def _share(leaf: BSplines, penalty: Penalty, df: float, context: Context) -> float:
    """The λ that gives a margin its df alone, times its width, as the other margin repeats it."""
    if df < penalty.nullity:
        least = f"{penalty.nullity}, the dimension that the penalty leaves free"
        raise ValueError(f"df = {df:g} for {title(leaf.variable)!r} is below {least}.")
    gram = leaf.design(context.frame).gram(context.weights)
    return with_df(gram, penalty, max(df, penalty.nullity + _NEARLY_FREE)).lambda_ * len(penalty)
