"""Which families suit a response."""

import numpy as np

from gamboost.conventions import Conventions
from gamboost.errors import warn
from gamboost.families.base import Encoded, Family
from gamboost.families.binary import Binomial
from gamboost.families.categorical import MOST_CLASSES
from gamboost.families.continuous import Gaussian
from gamboost.families.responses import OutsideSupport
from gamboost.frame.columns import Column, Factor, Matrix
from gamboost.frame.functions.vectors import COUNTING, INTERVAL, LEFT, RIGHT, SURV_COLUMNS

_CODES_OF_CLASSES = [0, 1], [1, 2], [-1, 1]
_CENSORABLE_LSS = "GaussianLSS(), WeibullLSS(), LogLogLSS() or LogNormalLSS()"


def default_family(column: Column, name: str, conventions: Conventions) -> Family:
    if is_two_valued(column):
        is_coded = (
            isinstance(column, Factor)
            or np.unique(np.asarray(column)).tolist() in _CODES_OF_CLASSES
        )
        if is_coded and conventions.binomial_by_default:
            return Binomial()
        warn(
            f"The response {name!r} has two values, but no family is given, so Gaussian() "
            "is used. For a binary response, give family=gb.Binomial()."
        )
    return Gaussian().with_conventions(conventions)


def encoded(family: Family, column: Column, name: str) -> Encoded:
    """The result of `Family.encode`. Its error also names the families that would suit."""
    form = column.names if isinstance(column, Matrix) else ()
    if form in (LEFT, INTERVAL) and not family.takes_any_censoring:
        raise ValueError(
            f"{family!r} takes no left or interval censoring, as in {name!r}. This response needs "
            f"{_families_for(column)}."
        )
    try:
        y, levels = family.encode(column, name)
    except ValueError as error:
        if isinstance(error, OutsideSupport) and (fitting := _families_for_values(column)):
            raise ValueError(f"{error} Such a response suits {fitting}.") from None
        is_surv = form in SURV_COLUMNS
        knows_best = family.ordered_classes or (family.has_several_predictors and not is_surv)
        fitting = "" if knows_best else _families_for(column)
        suits = is_surv and (family.takes_any_censoring or (family.is_censored and form == RIGHT))
        if not fitting or suits or f"{type(family).__name__}(" in fitting:
            raise
        first, *_ = str(error).split(" Convert it")  # the rest is advice for covariates
        raise ValueError(f"{first} This response needs {fitting}, not {family!r}.") from None
    family.check_training(y, name)
    return y, levels


def _families_for_values(column: Column) -> str:
    if isinstance(column, Matrix) and column.names in SURV_COLUMNS:
        return "GaussianLSS(), whose values may have any sign" * bool((column.values <= 0).any())
    if not isinstance(column, np.ndarray) or not np.ptp(column):
        return ""
    if (low := column.min()) < 0:
        return "Gaussian(), GaussianLSS() or StudentTLSS()"
    if not (column % 1).any():
        return "Binomial()" if column.max() == 1 else "Poisson(), NBinomial() or NBinomialLSS()"
    if low == 0:
        shares = ", and counts of successes suit BetaBinomialLSS()" * bool(column.max() <= 1)
        return f"Tweedie() or ZAGALSS(){shares}"
    return "BetaLSS() or RCG()" if column.max() < 1 else "GammaReg(), GammaLSS() or BCTLSS()"


def _families_for(column: Column) -> str:
    if isinstance(column, Matrix):
        single = {
            RIGHT: "CoxPH(), Weibull(), Loglog(), Lognormal(), Gehan() or Cindex()",
            COUNTING: "CoxPH(), Weibull(), Loglog() or Lognormal()",
        } | dict.fromkeys([LEFT, INTERVAL], "Weibull(), Loglog() or Lognormal()")
        if column.names in single:
            return f"family=gb.{single[column.names]}, or in gamboostLSS {_CENSORABLE_LSS}"
        return 'family=gb.Binomial(type="glm") or BetaBinomialLSS()' * (len(column.names) == 2)
    if not isinstance(column, Factor) or not 2 <= len(column.observed().levels) <= MOST_CLASSES:
        return ""
    several = (
        "family=gb.PropOdds() or Multinomial()" if column.ordered else "family=gb.Multinomial()"
    )
    return "family=gb.Binomial()" if is_two_valued(column) else several


def is_two_valued(column: Column) -> bool:
    if isinstance(column, Matrix):
        return False
    values = column.codes if isinstance(column, Factor) else column
    low, high = values.min(), values.max()
    return bool(low < high and ((values == low) | (values == high)).all())
