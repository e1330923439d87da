"""`glmboost()`: from a formula or a matrix to a model with a term per column."""

from collections.abc import Mapping

from numpy.typing import ArrayLike

from gamboost.api.by_family import by_family
from gamboost.errors import flag
from gamboost.families.base import Family
from gamboost.formula.formula import Formula, sides
from gamboost.frame.frame import Objects
from gamboost.frame.matrix import Covariates, Observations
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow
from gamboost.linalg.threads import numerics
from gamboost.model.model import Model
from gamboost.training.call import entry
from gamboost.training.linear import linear_problem, matrix_problem
from gamboost.training.settings import Settings, boost_control, is_given, merged, names_our_way
from gamboost.training.whole_fit import trained


@entry
@names_our_way
@by_family
def glmboost(
    formula: str | Formula | Covariates | None = None,
    data: Data | ArrayLike | None = None,
    family: Family | None = None,
    *,
    center: bool = True,
    contrasts_arg: str | Mapping[str, str] | None = None,
    mstop: int | None = None,
    nu: float = 0.1,
    weights: PerRow = None,
    offset: PerRow = None,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    balance: bool = False,
    validation: Observations | None = None,
    patience: int = 50,
    descent: str = "auto",
    missing: str = "drop",
    reproduce: str | None = None,
    x: Covariates | None = None,
    y: ArrayLike | None = None,
) -> Model:
    """Fit a linear model by boosting, with one term per column of its design.

    Call it as `glmboost(formula, data)`, with R's `*`, `:`, `^`, `.` and `- 1`, or as
    `glmboost(X, y)`, with a dense or sparse matrix. Where its constant needs fitting, the matrix
    form has an intercept as its last term. It takes `validation` as (X, y).
    Other arguments are those of `gamboost`.

    Parameters
    ----------
    center
        Subtract each column's weighted mean, which speeds up convergence. Coefficients refer to the
        columns as given.
    contrasts_arg
        A mapping from factors to the codings of `bols`, or one coding for all. By default
        "contr.treatment" and, for an ordered factor, "contr.poly".
    x, y
        mboost's names for the matrix and the response.

    Examples
    --------
    >>> model = gb.glmboost("DEXfat ~ age + waistcirc + hipcirc", bodyfat, mstop=50)
    >>> model.coef(off2int=True).round(2).to_dict()
    {'(Intercept)': -53.67, 'age': 0.05, 'waistcirc': 0.35, 'hipcirc': 0.49}
    """
    if (x is None) == (formula is None) or (y is not None and data is not None):
        raise TypeError("glmboost() takes a formula and data, or a matrix x and a response y.")
    formula, data = formula if x is None else x, data if y is None else y
    settings = Settings(
        family, merged(mstop, nu, control), weights, offset, objects, progress, balance,
        validation, patience, descent, None, missing, reproduce, is_given(mstop, control),
    )  # fmt: skip
    center = flag("center", center) and settings.control.center
    with numerics():
        if isinstance(formula, str | Formula):
            table = Table(data)
            problem = linear_problem(
                [sides(formula, table)], table, settings, center, contrasts_arg
            )
        elif contrasts_arg is not None:
            raise ValueError("contrasts_arg needs a formula. A matrix has no factors.")
        elif missing == "keep":
            raise ValueError('missing="keep" needs a formula and a table, as in "y ~ .".')
        else:
            problem = matrix_problem(formula, data, settings, center)
        return Model(*trained(problem, settings))
