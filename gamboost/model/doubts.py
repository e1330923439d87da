"""Covariates that can be fitted, but are unlikely to be what was meant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from gamboost.errors import some, warn
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Call, Expression, Name
from gamboost.frame.frame import Frame


def check_covariates(frame: Frame, response: Expression, variables: Sequence[Expression]) -> None:
    plain = dict.fromkeys(x.name for x in (response, *variables) if isinstance(x, Name))
    for name in plain:
        if isinstance(column := frame.columns.get(name), Factor):
            _warn_of_stray_text(column, name)
    # One column of a difference or a ratio, such as a baseline, is a fair covariate.
    own = frame.scope.column_names([response])
    if len(own) == 1 or (isinstance(response, Call) and response.function == "Surv"):
        read = {*plain, *frame.scope.column_names(x for x in variables if isinstance(x, Call))}
        if isinstance(response, Call) and (leaks := [name for name in own if name in read]):
            warn(f"{some(leaks)} is in the response {response}, and among the covariates.")


def _warn_of_stray_text(factor: Factor, name: str) -> None:
    if factor.ordered or len(factor.levels) < 3:
        return
    counts, labels = (
        np.bincount(factor.codes, minlength=len(factor.levels)),
        np.array(factor.labels),
    )
    is_number = ~np.isnan(pd.to_numeric(labels.astype(object), errors="coerce"))
    stray, distinct = labels[~is_number & (counts > 0)].tolist(), np.sum(is_number & (counts > 0))
    share = counts[is_number].sum() / len(factor)
    if stray and distinct >= 2 and share >= (0.5 if distinct >= 10 else 0.9):
        warn(
            f"{name!r} holds numbers and the text {some(stray)}, so it is read as a factor. Use "
            f'pd.to_numeric(..., errors="coerce"), or write factor({Name(name)}) if it is one.'
        )
