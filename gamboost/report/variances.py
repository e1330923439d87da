"""The section on the random effects' variances."""

from functools import partial

import pandas as pd

from gamboost.effects.summaries.variance_components import RESIDUAL, variance_components
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.report.blocks import Blocks, Table, joined
from gamboost.report.subject import Subject
from gamboost.report.wording import number


def section(subject: Subject) -> Blocks:
    if not subject.fit.spreads:
        return
    found, text = variance_components(subject.fit), subject.look.text
    table = found.to_frame()
    names = table.drop(columns=["sd", "correlation"]).replace({INTERCEPT: "intercept"}).map(text)
    numbers = [table["sd"].map(number)]
    if has_slopes := bool(table["correlation"].notna().any()):
        numbers.append(table["correlation"].map(partial(number, digits=2)))
    has_residual = RESIDUAL in set(table["group"])
    caption = joined(
        f"Variance components of {subject.estimator}, by {found._method}.",
        "The refit behind the contrasts estimates its own, which can differ."
        * bool(subject.refit and not subject.fit.covariance),
        "A standard deviation says how much the levels "
        "of a group differ, on the scale of the predictor: about 95% of them lie within two "
        "standard deviations of the average.",
        "A correlation is that with the group's first effect." * has_slopes,
        "The residual is the variation of single observations." * has_residual,
        "The effects of single levels are not shown, since a level may identify a person.",
    )
    header = [*map(str.capitalize, names), "Standard deviation", *["Correlation"] * has_slopes]
    rows = pd.concat([names, *numbers], axis=1).to_numpy().tolist()
    yield Table(caption, header, rows, names.shape[1])
