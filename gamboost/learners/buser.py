"""A term from the user's own design and penalty."""

import numpy as np
from numpy.typing import ArrayLike

from gamboost.frame.columns import Matrix, read_column
from gamboost.frame.matrix import Covariates
from gamboost.learners.basis.basis import Basis, check_width
from gamboost.learners.basis.by import By
from gamboost.learners.basis.encoders import Numbers
from gamboost.learners.term import Context, Term, Variable, learner, matrix_variable, strength
from gamboost.linalg.penalties import Penalty


@learner
def buser(
    X: Variable | Covariates,
    K: Covariates | None = None,
    *,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    df: float | None = None,
    lambda_: float | None = None,
) -> Term:
    """Least squares on the columns of `X`, with the penalty β'Kβ.

    Parameters
    ----------
    X
        `cbind(...)` of variables, or a matrix with a row per observation. To predict, new data
        must hold that matrix under its name, or hold its columns under theirs.
    K
        The penalty matrix. Without it the term is unpenalised.
    by, index, df, lambda_
        As in `bbs`.

    Examples
    --------
    >>> formula = "DEXfat ~ buser(cbind(anthro3a, anthro3b, anthro3c), K, df = 1)"
    >>> model = gb.gamboost(formula, bodyfat, objects={"K": np.eye(3)})
    """
    variable, given = matrix_variable(X)
    modifier = By.of(by)
    df, lambda_ = strength(df, 0 if K is None else lambda_)

    def build(context: Context) -> Basis:
        column = context.frame.variable(variable)
        names = column.names if isinstance(column, Matrix) else (str(variable),)
        check_width(len(names))
        penalty = Penalty.ridge(len(names))
        if K is not None:
            own = K if isinstance(K, Matrix) else read_column(K, "K")[0]
            if not isinstance(own, Matrix) or own.values.shape != (len(names),) * 2:
                raise ValueError(f"K must be {len(names)} × {len(names)}, to match X.")
            penalty = Penalty.given(np.array(own.values))
        basis = Basis(Numbers(variable, len(names)), names, penalty, "linear")
        return modifier.finish(basis, context, df, lambda_, default=4)

    return Term(modifier.after((variable,)), build, given).indexed(index)
