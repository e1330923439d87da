"""Covariates that can be used, but are unlikely to be what was meant."""

from collections.abc import Sequence

import pandas as pd

from gamboost.errors import some, warn
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Call, Expression, Name
from gamboost.frame.frame import Frame


def check_covariates(frame: Frame, response: Expression, variables: Sequence[Expression]) -> None:
    bare = (x.args[0] if isinstance(x, Call) and x.function == "I" else x for x in variables)
    plain = dict.fromkeys(x.name for x in (response, *bare) if isinstance(x, Name))
    for name in plain:
        if isinstance(column := frame.columns.get(name), Factor):
            _warn_of_stray_text(column, name)
    if isinstance(response, Call):
        # The later columns of a difference, a ratio or cbind, such as a baseline, are fair.
        own = frame.scope.column_names([response])[: None if response.function == "Surv" else 1]
        read = {*plain, *frame.scope.column_names(x for x in variables if isinstance(x, Call))}
        if leaks := [name for name in own if name in read]:
            warn(f"{some(leaks)} is in the response {response}, and among the covariates.")


def _warn_of_stray_text(factor: Factor, name: str) -> None:
    if factor.ordered or len(factor.levels) < 3:
        return
    factor = factor.observed()
    if not any(text.lstrip().lstrip("+-.")[:1].isdigit() for text in factor.labels):
        return
    labels = pd.Series(factor.labels, dtype=object)
    is_number = pd.to_numeric(labels, errors="coerce").notna().to_numpy()
    stray, share = labels[~is_number], is_number[factor.codes].mean()
    if not len(stray):
        return
    # Labels such as "1", "2" and "3+" are a true factor, unlike "1", "2", "3" and "?".
    marks_gaps = is_number.sum() >= 3 and not stray.str.contains(r"\d").any()
    many = labels.str.fullmatch(r"-?\d[\d,. ]*").sum() >= 10  # with separators, as in "1,500"
    if many or (is_number.sum() >= 2 and share >= (0.5 if marks_gaps else 0.9)):
        warn(
            f"{name!r} holds numbers and the text {some(stray.tolist())}, so it is a factor. Use "
            f'pd.to_numeric(..., errors="coerce"), or write factor({Name(name)}) if it is one.'
        )
