"""Terms made of two terms: `%+%` (side by side), `%X%` (product) and `%O%` (on a grid)."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np
from scipy.linalg import block_diag

from gamboost.arrays import Array
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Name
from gamboost.frame.frame import Frame, Scope
from gamboost.learners.basis.basis import MOST_COLUMNS, Basis, check_width, or_identity
from gamboost.learners.basis.encoders import (
    Beside,
    BSplines,
    Centred,
    Encoder,
    Fixed,
    Identity,
    Indicators,
    Intercept,
    Numbers,
    OnGrid,
    Product,
    Zero,
)
from gamboost.learners.btree import Trees
from gamboost.learners.term import Context, Term
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.penalties import Penalty

OPERATORS = ("%+%", "%X%", "%O%")


def combine(operator: str, left: Term, right: Term) -> Term:

    def build(context: Context) -> Basis:
        context = context._replace(in_product=context.in_product or operator != "%+%")
        if operator == "%O%":
            a, b = (context.on(context.frame.on_margin(x.variables)) for x in (left, right))
            return _on_grid(_operand(left, a), _operand(right, b), a, b)
        first, second = _operand(left, context), _operand(right, context)
        if operator == "%+%":
            return _beside(first, second)
        return _product(first, second, context, context)

    return Term(left.variables + right.variables, build)


def by_class(left: Term, right: Term, classes: Callable[[str], Factor]) -> Term:
    """The term `left %O% bols(class)`, as in mboost, whose second margin the response gives."""
    if len(right.variables) != 1 or not isinstance(name := right.variables[0], Name):
        raise ValueError("With Multinomial, %O% must be followed by a term on the classes alone.")

    def build(context: Context) -> Basis:
        factor = classes(name.name)
        frame = Frame({name.name: factor}, Scope(context.frame.scope.objects), len(factor))
        context = context._replace(in_product=True)
        second = _operand(right, context.on(frame))
        fixed = Fixed(second.encoder.rows(frame).to_sparse().toarray())
        return _on_grid(
            _operand(left, context), replace(second, encoder=fixed), context, context.on(frame)
        )

    return Term(left.variables, build)


def for_each_class(basis: Basis, classes: list[str]) -> Basis:
    """The same smoother once per class, all selected together."""
    if isinstance(basis.encoder, OnGrid):
        return basis
    if isinstance(basis, Trees):
        return replace(basis, outputs=len(classes))
    copies = basis.repeated(OnGrid((basis.encoder, Identity(len(classes)))), tuple(classes))
    df = basis.df and basis.df * len(classes)
    return replace(copies, df=df, uncounted_df=basis.uncounted_df * len(classes))


def _operand(term: Term, context: Context) -> Basis:
    """The basis of an operand. One without df carries its λ in its penalty."""
    basis = term.build(context._replace(call=term.call, is_summand=False))
    if isinstance(basis, list | Trees) or isinstance(basis.encoder, OnGrid):
        raise ValueError(f"{term} cannot be combined with another term. Try by = instead.")
    if basis.df is None:
        return replace(basis, penalty=basis.penalty.scaled(basis.lambda_))
    return basis


def _beside(first: Basis, second: Basis) -> Basis:
    check_width(first.width + second.width)
    names = first.names + second.names
    if len(set(names)) < len(names):
        names = tuple(f"{j}:{name}" for j, x in enumerate((first, second), 1) for name in x.names)
    df = (first.df or 0) + (second.df or 0)
    encoder = Beside((first.encoder, second.encoder))
    penalty = first.penalty.beside(second.penalty)
    kind = _kind([basis for basis in (first, second) if basis.kind != "inert"] or [first])
    constraints = [
        x.constraint and x.constraint.padded(*ends)
        for x, ends in [(first, (0, second.width)), (second, (first.width, 0))]
    ]
    basis = Basis(encoder, names, penalty, kind, df, constraint=Constraint.of_all(constraints))
    return _joined(basis, first, second, block_diag)


def _product(slow: Basis, fast: Basis, slow_rows: Context, fast_rows: Context) -> Basis:
    check_width(slow.width * fast.width)
    names = tuple(f"{a}:{b}" for a in slow.names for b in fast.names)
    penalty: Penalty = slow.penalty.times(fast.penalty)
    constraint = Constraint.of_all([
        slow.constraint and slow.constraint.across(_extreme_rows(fast, fast_rows), is_slow=True),
        fast.constraint and fast.constraint.across(_extreme_rows(slow, slow_rows), is_slow=False),
    ])  # fmt: skip
    df = math.prod(x.df or 1 for x in (slow, fast))
    if constraint or (slow_rows.conventions.df_per_curve and df <= penalty.nullity):
        # As with `by`, each level or slope of an unpenalised term gets the curve's df.
        df *= math.prod(x.width for x in (slow, fast) if not (x.df or x.lambda_))
    encoder = Product((slow.encoder, fast.encoder))
    basis = Basis(encoder, names, penalty, _kind([slow, fast]), df, constraint=constraint)
    return _joined(basis, slow, fast, np.kron)


def _on_grid(first: Basis, second: Basis, first_rows: Context, second_rows: Context) -> Basis:
    names = tuple(f"{a}:{b}" for b in second.names for a in first.names)
    grid = OnGrid((first.encoder, second.encoder))
    return replace(_product(second, first, second_rows, first_rows), encoder=grid, names=names)


def _kind(operands: list[Basis]) -> str:
    kinds = ["inert", "smooth", "linear", "levels", "constant"]
    return min((basis.kind for basis in operands), key=kinds.index)


def _joined(basis: Basis, a: Basis, b: Basis, join: Callable[[Array, Array], Array]) -> Basis:
    def both(left: Array | None, right: Array | None) -> Array | None:
        if left is None and right is None:
            return None
        return join(or_identity(left, a.width), or_identity(right, b.width))

    basis = replace(
        basis,
        transform=both(a.transform, b.transform),
        to_user_units=both(a.to_user_units, b.to_user_units),
        constrained=a.constrained + b.constrained,
        penalty_as_fitted=a.penalty_as_fitted or b.penalty_as_fitted,
    )
    return basis.with_strength(None, 1.0) if a.df is None and b.df is None else basis


def _extreme_rows(basis: Basis, context: Context) -> Array:
    """Rows of the design of which any row within the training range is a weighted mean.

    A constraint that holds at each of them holds across a product with this term.
    """
    found = _extremes_of(basis.encoder, context.frame)
    found = found if basis.transform is None else found @ basis.transform
    if found.shape[1] == 1 and found.min() < 0 < found.max():
        raise ValueError(
            "The other term changes its sign, so only a flat curve would keep its shape. Give it "
            "an intercept, or constrain a varying coefficient with bmono(x, by = z)."
        )
    return np.unique(found[found.any(axis=1)], axis=0)


def _extremes_of(encoder: Encoder, frame: Frame) -> Array:
    match encoder:
        case BSplines():
            return np.eye(encoder.spline.width)
        case Indicators():
            return np.eye(len(encoder.levels))[:, encoder.skip_first :]
        case Fixed():
            return encoder.matrix
        case Intercept() | Zero():
            return encoder.rows(frame).values[:1]
        case Numbers():
            return reduce(_all_pairs, (np.c_[[x.min(), x.max()]] for x in encoder.matrix(frame).T))
        case Centred():
            return _extremes_of(encoder.parts[0], frame) - encoder.means
        case Beside():
            return reduce(_all_pairs, (_extremes_of(part, frame) for part in encoder.parts))
        case Product():
            return reduce(np.kron, (_extremes_of(part, frame) for part in encoder.parts))
    raise ValueError("A constraint cannot be held across such a term. For space, use bspatial().")


def _all_pairs(left: Array, right: Array) -> Array:
    if len(left) * len(right) > MOST_COLUMNS:
        raise ValueError("A constraint cannot be held across so many variables or levels.")
    return np.hstack([np.repeat(left, len(right), axis=0), np.tile(right, (len(left), 1))])
