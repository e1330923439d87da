"""Smooth effects and surfaces."""

from numpy.typing import ArrayLike

from gamboost.errors import one_of, whole_number
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.by import By
from gamboost.learners.basis.psplines import (
    KNOTS,
    Margin,
    PerMargin,
    Smoothness,
    margins,
    spline_basis,
)
from gamboost.learners.term import Context, Term, Variable, as_variables, learner
from gamboost.linalg.penalties import difference_centring


@learner
def bbs(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    knots: PerMargin = KNOTS,
    boundary_knots: PerMargin = None,
    degree: int = 3,
    differences: int = 2,
    df: PerMargin = None,
    lambda_: PerMargin = None,
    center: bool | str = False,
    cyclic: PerMargin = False,
    by_levels: str | None = None,
) -> Term:
    """A P-spline in one or two variables. Beyond the training range it goes on linearly.

    Parameters
    ----------
    *x
        One or two numeric variables.
    by
        A number that multiplies the curve, or a factor: a curve for each level. If another
        term is a curve in `x`, that serves the first level, and these are the others' differences.
    index
        The variables are short vectors, and each row takes this entry of them, counted from 1.
    knots
        The number of inner knots, their positions, or "quantile". For two variables this may be
        a mapping by name, as may `boundary_knots` and `cyclic`.
    boundary_knots
        The range of the basis. By default, that of the data.
    degree
        The degree of the B-splines.
    differences
        The order of the differences that are penalised.
    df, lambda_
        The strength of the penalty; `lambda_` overrides `df`, by default 4 for each curve. For a
        surface, a pair or a mapping gives one to each variable. Its df are then their product.
    center
        True, "differenceMatrix" or "spectralDecomp": leave out the unpenalised polynomial.
    cyclic
        Join the two ends of the range. For evenly spaced values, such as months, the period is the
        range plus one step.
    by_levels
        "all" or "contrasts": whether the first level of `by` has a curve, whatever else there is.

    Examples
    --------
    >>> gb.bbs("hour", cyclic=True, boundary_knots=[0, 24])
    bbs(hour, cyclic = TRUE, boundary.knots = c(0, 24))
    """
    wanted = margins(as_variables(x, 2), knots, boundary_knots, degree, cyclic)
    return _smooth(wanted, By.of(by, by_levels), differences, center, df, lambda_, 4).indexed(index)


@learner
def bspatial(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    knots: PerMargin = KNOTS,
    boundary_knots: PerMargin = None,
    degree: int = 3,
    differences: int = 2,
    df: PerMargin = None,
    lambda_: PerMargin = None,
    center: bool | str = False,
    cyclic: PerMargin = False,
    by_levels: str | None = None,
) -> Term:
    """A smooth surface over two coordinates: `bbs`, with 6 df by default.

    >>> gb.bspatial("lon", "lat", by="period", knots=8)
    bspatial(lon, lat, by = period, knots = 8)
    """
    wanted = margins(as_variables(x, 2), knots, boundary_knots, degree, cyclic)
    return _smooth(wanted, By.of(by, by_levels), differences, center, df, lambda_, 6).indexed(index)


def _smooth(
    wanted: list[Margin], by: By, order: int, center: bool | str,
    df: PerMargin, lambda_: PerMargin, default_df: int,
) -> Term:  # fmt: skip
    order = whole_number("differences", order, 0, 6)
    variables = tuple(margin.variable for margin in wanted)
    smoothness = Smoothness.of(df, lambda_, variables)
    if not isinstance(center, bool):
        one_of("center", center, ["differenceMatrix", "spectralDecomp"])
    if center and any(margin.cyclic for margin in wanted):
        raise ValueError("A cyclic spline cannot be centred.")

    def build(context: Context) -> Basis:
        basis = whole = smoothness.by_margin(spline_basis(context, wanted, order), context, order)
        if center and basis.kind != "inert":
            if center == "spectralDecomp" or len(wanted) == 2:
                basis = basis.reparametrised(basis.penalty.spectral_centring())
            else:
                basis = basis.reparametrised(difference_centring(basis.width, order))
        return smoothness.finish(basis, by, context, default_df, whole.width - basis.width)

    return Term(by.after(variables), build)
