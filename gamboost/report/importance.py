"""The section that ranks the variables."""

from functools import partial

import pandas as pd

from gamboost.effects.summaries.importance import importance, ranked
from gamboost.effects.which import parts
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.plotting.canvas import colour, label, name_rows, wrapped
from gamboost.report.blocks import Blocks, Figure, Omission, joined
from gamboost.report.images import LETTERS, image
from gamboost.report.subject import Subject
from gamboost.report.terms import gain, of_parameter
from gamboost.report.wording import listing, percent
from gamboost.results import Axes

_MOST_BARS = 15


def section(subject: Subject) -> Blocks:
    images = []
    for part in parts(subject.fit, None, None):
        shares = ranked(importance(part.fit, "variable").to_frame())["share"]
        shares = shares.drop(INTERCEPT, errors="ignore")[:_MOST_BARS]
        if len(shares):
            shares.index = [_variables(subject, name) for name in shares.index]
            heading = of_parameter(subject, part).removesuffix(": ")
            leading = listing(f"{name} {percent(x)}" for name, x in shares[:5].items())
            description = f"{of_parameter(subject, part)}Bars of importance, led by {leading}."
            lines = sum(len(wrapped(name, LETTERS).splitlines()) for name in shares.index)
            images.append(image(partial(_bars, shares, heading), description, 0.9 + 0.24 * lines))
    if not images:
        yield Omission("No variable is ranked, because the model holds no term.")
        return
    within = ", within each predictor" * (len(subject.structure.predictors) > 1)
    caption = joined(
        f"Each variable's share of {gain(subject)}{within}, for up to {_MOST_BARS} variables.",
        "Correlated variables divide their credit somewhat arbitrarily, and a large share is no "
        "evidence of a cause.",
        "A term of a scale or shape parameter is also credited for moving that parameter's overall "
        "level, so its share may overstate its effect."
        * (bool(within) and not subject.structure.family.is_separable),
        "Random effects have no share." * bool(subject.fit.spreads),
    )
    yield Figure(caption, images)


def _variables(subject: Subject, name: str) -> str:
    """The label of a column, or of the columns of one term."""
    if name in subject.look.labels:
        return subject.look.text(name)
    return ", ".join(map(subject.look.text, name.split(", ")))


def _bars(shares: pd.Series, heading: str, ax: Axes) -> None:
    bars = ax.barh(range(len(shares)), 100 * shares, height=0.7, color=colour(0))
    ax.bar_label(bars, list(map(percent, shares)), padding=3, fontsize="small")
    ax.set_xlim(0, 135 * shares.max() or 1)  # with space for the numbers
    name_rows(ax, [wrapped(name, LETTERS) for name in shares.index])
    label(ax, "share (%)", title=heading)
