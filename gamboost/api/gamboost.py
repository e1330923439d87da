"""`gamboost()`: from a formula of base-learners to a model."""

from gamboost.api.by_family import by_family
from gamboost.families.base import Family
from gamboost.formula.formula import Formula, sides
from gamboost.frame.frame import Objects
from gamboost.frame.table import Data, Table
from gamboost.frame.weights import PerRow
from gamboost.linalg.threads import numerics
from gamboost.model.model import Model
from gamboost.training.additive import additive_problem
from gamboost.training.call import entry
from gamboost.training.settings import Settings, boost_control, is_given, merged, names_our_way
from gamboost.training.whole_fit import trained


@entry
@names_our_way
@by_family
def gamboost(
    formula: str | Formula,
    data: Data,
    family: Family | None = None,
    *,
    mstop: int | None = None,
    nu: float = 0.1,
    weights: PerRow = None,
    offset: PerRow = None,
    baselearner: str = "bbs",
    dfbase: float = 4,
    objects: Objects | None = None,
    control: boost_control | None = None,
    progress: bool | None = None,
    balance: bool = False,
    df_method: str = "rss",
    validation: Data | None = None,
    patience: int = 50,
    descent: str = "auto",
    missing: str = "drop",
    reproduce: str | None = None,
) -> Model:
    """Fit a structured additive model by component-wise gradient boosting. Also named `mboost`.

    Parameters
    ----------
    formula
        "response ~ term + term", in R's or Python's spelling, or a `Formula`.
    data
        A pandas, polars or pyarrow table, or a mapping of columns. Of a Dask or polars lazy table,
        or a DuckDB relation, only the columns that the model uses are collected.
    family
        The loss. By default `Binomial()` for two classes, and otherwise `Gaussian()`.
        One with several predictors is fitted as by `gamboostLSS`.
    mstop
        The number of iterations, by default 100.
    nu
        The step length.
    control
        A `boost_control`, as another way to give `mstop` and `nu`.
    weights
        A column's name, or an array. Where the family estimates a scale, they are precisions.
        Otherwise whole weights count as repeated rows. A weight of 0 removes its row.
    offset
        A column's name or an array, which gets an estimated constant beside it, as `offset()` in
        the formula does. Or a number, which replaces the family's starting value.
        Under `Multinomial`, also a mapping or vector by class, or a table of rows by classes.
    baselearner
        What a bare variable stands for: "bbs", "bols", "bdecomp" or "btree".
    dfbase
        The df of such a "bbs". A factor with more levels than `dfbase` gets that many df.
    objects
        Vectors, matrices and functions that the formula names, beside the data's columns.
    progress
        Whether to show a bar. By default, only for long work in a terminal or notebook.
    balance
        Scale the terms' gains so that, on pure noise, all are selected equally often.
    df_method
        "rss" defines df as trace(2S − S'S), and "trace" as trace(S).
    validation
        A second table, for early stopping. The model at its best iteration is returned.
    patience
        Boosting stops when this many steps have not lowered the risk on `validation`, or at an
        `mstop` that was given.
    descent
        "gradient", or "fisher" for steps that weigh each row by its information. "auto" takes
        those for unequal exposures, and where gradient steps would be short, as for rare events.
    missing
        "keep" keeps the rows with missing covariates. Each term learns a value for those or,
        if it saw none, gives its average effect there.
    reproduce
        "mboost" follows that package's conventions, also where they give poor results, so that
        a published analysis can be repeated.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ bmono(hipcirc) + bbs(waistcirc) + bols(age)", bodyfat)
    >>> model.predict(bodyfat.head(2)).round(1).tolist()
    [39.4, 42.1]
    """
    settings = Settings(
        family, merged(mstop, nu, control), weights, offset, objects, progress, balance,
        validation, patience, descent, None, missing, reproduce, is_given(mstop, control),
    )  # fmt: skip
    with numerics():
        table = Table(data)
        problem = additive_problem(
            [sides(formula, table)], table, settings, baselearner, dfbase, df_method
        )
        return Model(*trained(problem, settings))
