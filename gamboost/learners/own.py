"""A linear base-learner whose columns a user's code computes."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.frame.columns import Factor
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import Basis, check_width, numbered
from gamboost.learners.basis.by import By
from gamboost.learners.basis.encoders import Composite, Encoder, Indicators, Numbers
from gamboost.learners.term import Context, Term, Variable, as_variables, strength
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.storage import SparseRows

COLUMNS: dict[str, type["Columns"]] = {}  # by name, for `load`


class Columns(ABC):
    """Subclass this for a basis of your own, and return its `term` from a `learner`.

    `__init__` gets each variable's training values, and the options. What it keeps is saved with
    the model, and must be numbers, text, arrays, or lists and dictionaries of those.

    >>> class Step(gb.extend.Columns):
    ...     def __init__(self, x):
    ...         self.cut = np.median(x)
    ...     def design(self, x):
    ...         return np.column_stack([x <= self.cut, x > self.cut])
    >>> @gb.extend.learner
    ... def bstep(x):
    ...     return Step.term(x)
    >>> gb.gamboost("DEXfat ~ bstep(age)", bodyfat).coef()["bstep(age)"].round(1).tolist()
    [-1.8, 1.8]
    """

    def __init_subclass__(cls) -> None:
        COLUMNS[cls.__name__] = cls

    @abstractmethod
    def design(self, *x: Array | pd.Categorical) -> ArrayLike:
        """A row of columns for each row of any data. A factor has the levels of training."""

    def penalty(self) -> ArrayLike | None:
        """K in the penalty β'Kβ, with 4 df by default. Without it, `df` gives a ridge."""
        return None

    @classmethod
    def term(
        cls, *x: Variable, by: Variable | None = None, df: float | None = None,
        lambda_: float | None = None, **options: object,
    ) -> Term:  # fmt: skip
        """`by`, `df` and `lambda_` are as in `bbs`. The other options go to `__init__`."""
        variables, modifier = as_variables(x), By.of(by)
        df, lambda_ = strength(df, lambda_)

        def build(context: Context) -> Basis:
            frame = context.frame
            if constant := [variable for variable in variables if context.is_constant(variable)]:
                return context.inert(constant[0], modifier.after(variables))
            known = {v: frame.factor(v).levels for v in variables if context.is_factor(v)}
            parts = tuple(Indicators(v, known[v]) if v in known else Numbers(v) for v in variables)
            encoder = Own(parts, cls(*(_values(part, frame) for part in parts), **options))
            whole = encoder.rows(frame).values
            half = encoder.rows(frame.take(np.arange(0, len(frame), 2))).values
            rounding = 1e-9, 1e-12 * np.ptp(whole)
            if whole[::2].shape != half.shape or not np.allclose(whole[::2], half, *rounding):
                raise ValueError("A row's columns depend on the other rows. Learn in __init__.")
            check_width(width := whole.shape[1])
            K = encoder.columns.penalty()
            if K is not None and np.shape(K) != (width, width):
                raise ValueError(f"The penalty must be {width} × {width}, to match the design.")
            penalty = Penalty.ridge(width) if K is None else Penalty.given(np.array(K, float))
            kind = "levels" if all(isinstance(part, Indicators) for part in parts) else "smooth"
            free = K is None and df is None and lambda_ is None
            basis = Basis(encoder, numbered(width), penalty, kind)
            return modifier.finish(basis, context, df, 0.0 if free else lambda_, default=4)

        return Term(modifier.after(variables), build)


class Own(Composite, concept="own columns"):
    columns: Columns

    def rows(self, frame: Frame) -> SparseRows:
        values = [_values(part, frame) for part in self.parts]
        matrix = np.array(self.columns.design(*values), float)
        if matrix.ndim != 2 or len(matrix) != len(values[0]) or not np.isfinite(matrix).all():
            name = type(self.columns).__name__
            raise ValueError(f"{name}.design() must give a finite matrix, with a row for each row.")
        return SparseRows.dense(matrix)


def _values(part: Encoder, frame: Frame) -> Array | pd.Categorical:
    if isinstance(part, Indicators):
        return Factor(frame.codes(part.variable, part.levels), part.levels).to_pandas()
    return part.rows(frame).values[:, 0].copy()
