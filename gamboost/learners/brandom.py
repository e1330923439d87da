"""Random intercepts and slopes: a ridge penalty on all levels of a factor."""

from dataclasses import replace

from numpy.typing import ArrayLike

from gamboost.conventions import MBOOST
from gamboost.errors import one_of
from gamboost.frame.expression import title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import CONTRASTS, encode_factor
from gamboost.learners.basis.encoders import Indicators
from gamboost.learners.bols import linear_basis
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.penalties import Penalty


@learner
def brandom(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    df: float | None = None,
    lambda_: float | None = None,
    contrasts_arg: str = "contr.dummy",
) -> Term:
    """A random effect. A level that training did not see has the effect 0.

    Parameters
    ----------
    *x
        The grouping variable. Whole numbers count as labels.
    by
        A number, for a random slope, or a factor.
    df, lambda_
        The strength of the penalty; `lambda_` overrides `df`, which is 4 by default.
    index, contrasts_arg
        As in `bols`.

    Examples
    --------
    >>> gb.brandom("site", df=10)
    brandom(site, df = 10)
    """
    variables, modifier = as_variables(x), By.of(by)
    df, lambda_ = strength(df, lambda_)
    contrast = one_of("contrasts.arg", contrasts_arg, CONTRASTS)

    def build(context: Context) -> Basis:
        group = variables[0]
        context = context._replace(conventions=MBOOST)  # a plain ridge
        if all(map(context.is_constant, variables)):
            return context.inert(group, modifier.after(variables))
        if context.is_factor(group) or len(variables) > 1:
            contrasts = [contrast] * len(variables)
            basis = linear_basis(context, variables, True, contrasts, "df", modifier)
            if isinstance(basis.encoder, Indicators):
                basis = replace(basis, encoder=replace(basis.encoder, lenient=True))
        elif len(broken := (labels := context.frame.numbers(group))[labels % 1 > 0]):
            wanted = "a factor, or whole numbers for groups"
            raise ValueError(f"{title(group)!r} must be {wanted}, but holds {broken[0]:.15g}.")
        else:
            factor = context.frame.factor(group)
            encoder, coding, names = encode_factor(group, factor, contrast, lenient=True)
            basis = Basis(encoder, names, Penalty.ridge(len(names)), "levels", transform=coding)
        return modifier.finish(basis, context, df, lambda_, default=4)

    return Term(modifier.after(variables), build).indexed(index)
