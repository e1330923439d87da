"""A term that has met the data: small, able to build its design for any rows, and saved."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.expression import Expression
from gamboost.frame.frame import Frame
from gamboost.learners.basis.encoders import (
    ByLevel,
    Encoder,
    Fixed,
    Identity,
    Indicators,
    OnGrid,
    Product,
    Zero,
)
from gamboost.learners.learner import LeastSquares, OnRows, Update
from gamboost.linalg.blocks import transformed
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.design import Design
from gamboost.linalg.penalties import Penalty, full
from gamboost.linalg.smoother import Smoother, completed, with_df, with_lambda
from gamboost.linalg.storage import SparseRows

Names = tuple[str, ...]
MOST_COLUMNS = 5000  # of a term that needs a dense p × p matrix
FEW_LEVELS = 50  # up to which a dense system costs less than a call of Python per step


@dataclass(frozen=True, eq=False)
class Basis:
    encoder: Encoder
    names: tuple[str, ...]  # of the coefficients
    penalty: Penalty
    # "linear", "smooth", "levels", "tree", "constant" (an intercept), "inert" (never selected) or
    # "random" (always there, and so never selected either)
    kind: str
    df: float | None = None  # if None, `lambda_` holds
    lambda_: float = 0.0
    transform: Array | None = None  # from the coefficients to the encoder's columns
    to_user_units: Array | None = None  # where the fit works on centred covariates
    constraint: Constraint | None = None
    constrained: tuple[Expression, ...] = ()
    by: Expression | None = None
    label: str = ""
    group: str | None = None  # terms of one group are plotted as their sum
    penalty_as_fitted: bool = False  # or else it is on the coefficients in the user's units
    uncounted_df: float = 0.0  # those among `df` that a free constant adds to what was asked for

    @classmethod
    def inert(cls, variables: tuple[Expression, ...]) -> "Basis":
        return cls(Product(tuple(map(Zero, variables))), ("(none)",), Penalty.ridge(1), "inert")

    @property
    def width(self) -> int:
        return len(self.names)

    @cached_property
    def variables(self) -> tuple[Expression, ...]:
        """The variables in order of mention, with `by` last."""
        found = dict.fromkeys(leaf.variable for leaf in self.encoder.leaves())
        return tuple(sorted(found, key=lambda variable: variable == self.by))

    @property
    def random_groups(self) -> list[Expression]:
        """The variables whose levels are random effects."""
        leaves = self.encoder.leaves()
        return [leaf.variable for leaf in leaves if isinstance(leaf, Indicators) and leaf.lenient]

    def zero(self) -> Update:
        return np.zeros(self.width)

    def on(self, frame: Frame) -> OnRows:
        return self.design(frame)

    def design(self, frame: Frame) -> Design:
        own = self.encoder.design(frame)
        return own if self.transform is None else Design(own.storage, own.stored(self.transform))

    def with_strength(self, df: float | None, lambda_: float | None) -> "Basis":
        return replace(self, df=df, lambda_=lambda_ or 0.0)

    def with_df_beyond_constant(self) -> "Basis":
        """The basis with at least 1 df beside a free constant, which its df count."""
        if not (self.penalty_as_fitted and self.df):
            return self
        df = max(self.df, self.penalty.nullity + min(self.df, 1))
        return replace(self, df=df, uncounted_df=df - self.df)

    def reparametrised(self, transform: Array) -> "Basis":
        """The basis in new coefficients γ, where β = transform · γ, under a ridge penalty."""
        width = transform.shape[1]
        if not width:
            raise ValueError("Centring leaves no columns. Use more knots.")
        combined = transform if self.transform is None else self.transform @ transform
        return replace(
            self, names=numbered(width), penalty=Penalty.ridge(width), transform=combined
        )

    def repeated(self, encoder: Encoder, blocks: Names, coding: Array | None = None) -> "Basis":
        """A basis with one copy per level or class. `encoder` gives the columns of all copies."""
        count = len(blocks)
        transform, units = self.transform, self.to_user_units
        if not isinstance(self.encoder, Indicators | ByLevel) or self.penalty.matrix.ndim > 1:
            check_width(count * self.width)
        if transform is not None or coding is not None:
            transform = np.kron(or_identity(coding, count), or_identity(transform, self.width))
        return replace(
            self,
            encoder=encoder,
            names=tuple(f"{name}:{block}" for block in blocks for name in self.names),
            penalty=self.penalty.repeated(count),
            transform=transform,
            to_user_units=None if units is None else np.kron(np.eye(count), units),
            constraint=self.constraint and self.constraint.repeated(count),
        )

    def by_class(self, coef: Array) -> tuple[Encoder, Array]:
        """One class's encoder, and its columns' coefficients with a row for each class, or one."""
        encoder, stored = self.encoder, coef if self.transform is None else self.transform @ coef
        if isinstance(encoder, OnGrid) and isinstance(last := encoder.parts[1], Identity | Fixed):
            classes = np.eye(last.size) if isinstance(last, Identity) else last.matrix
            return encoder.parts[0], classes @ stored.reshape(classes.shape[1], -1)
        return encoder, stored[None]

    def reported(self, coef: Array) -> Array:
        return coef if self.to_user_units is None else self.to_user_units @ coef

    def learner(
        self, term: int, design: Design, weights: Array,
        trace: bool, balance: float, total: Array | None, nu: float,
    ) -> LeastSquares:  # fmt: skip
        self.require_rows(design, len(weights))
        try:
            smoother = self._smoother(design.gram(weights) * (self.kind != "inert"), trace)
        except ValueError as error:
            raise ValueError(f"{self.label}: {error}") from error
        solver = self.constraint.solver(smoother.factor, total, nu) if self.constraint else None
        strength = smoother.lambda_, smoother.df(trace)
        return LeastSquares(term, design, weights, smoother, strength, solver, balance)

    def require_rows(self, design: Design, count: int) -> None:
        if len(design) != count:
            raise ValueError(f"{self.label} has {len(design)} rows, the response {count}.")

    def is_plain_factor(self, design: Design, weights: Array) -> bool:
        """Whether it is an unpenalised factor with treatment contrasts, perhaps times a number."""
        rows = design.storage
        penalised = self.df or self.lambda_ or self.constraint
        if self.width <= FEW_LEVELS or penalised:
            return False
        if design.transform is not None or not isinstance(rows, SparseRows):
            return False
        if rows.values.shape[1] != 2 or rows.columns[:, 0].any() or not rows.columns[:, 1].all():
            return False
        if not ((rows.values[:, 1] == 0) | (rows.values[:, 1] == rows.values[:, 0])).all():
            return False
        if self.penalty.matrix.ndim == 1:
            return bool((self.penalty.matrix == 1).all())
        # Between ordered levels, the penalty decides what one without rows gets.
        intercept, *others = rows.crossprod(weights * rows.values[:, 0])
        return min(*others, intercept - sum(others)) > 1e-9 * intercept

    @property
    def working_penalty(self) -> Penalty:
        """The penalty on the coefficients as they are fitted."""
        penalty, units = self.penalty, self.to_user_units
        if units is None or self.penalty_as_fitted:
            return penalty
        return replace(penalty, matrix=transformed(penalty.matrix, units))

    @property
    def reported_penalty(self) -> Array:
        """The penalty matrix on the coefficients as they are reported."""
        if self.to_user_units is None or not self.penalty_as_fitted:
            return full(self.penalty.matrix).copy()
        return transformed(self.penalty.matrix, np.linalg.inv(self.to_user_units))

    def _smoother(self, gram: Array, trace: bool) -> Smoother:
        penalty = self.working_penalty
        if self.df is None:
            result = with_lambda(gram, penalty, self.lambda_)
        else:
            result = with_df(gram, penalty, self.df, trace)
        if self.constraint is None:
            return result
        return completed(result, gram, penalty, self.constraint.boundary)


def numbered(count: int) -> tuple[str, ...]:
    return tuple(str(j + 1) for j in range(count))


def check_width(width: int) -> None:
    if width > MOST_COLUMNS:
        raise ValueError(
            f"The basis would have {width} columns, and the limit is {MOST_COLUMNS}. "
            "Use fewer knots, or brandom() for a factor with many levels."
        )


def or_identity(matrix: Array | None, size: int) -> Array:
    return np.eye(size) if matrix is None else matrix
