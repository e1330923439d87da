"""The time of a survival model: its name, and for how long the observations were followed."""

from collections.abc import Iterator

import numpy as np

from gamboost.assessment.kaplan_meier import KaplanMeier
from gamboost.boosting.problem import Problem
from gamboost.frame.expression import Call, title
from gamboost.report.cases import cases
from gamboost.report.subject import Subject
from gamboost.report.wording import number


def time_label(subject: Subject) -> str:
    """The user's label for the response's time, or under late entry for either of its two."""
    response, labels = subject.structure.roles.response, subject.look.labels
    names = []
    if isinstance(response, Call):
        given = [*response.args, *(x for key, x in response.keywords if key.startswith("time"))]
        has_entry = len(given) + ("event" in dict(response.keywords)) > 2
        names = [title(x) for x in reversed(given[: 1 + has_entry])]
    return next((labels[x] for x in [*names, "time"] if x in labels), "time")


def described(subject: Subject, rows: Problem) -> Iterator[str]:
    known = rows.family.censoring(rows.y)
    if not (known and rows.family.is_censored and known.is_on_the_right):
        return
    spans, is_censored = known.low - known.start.clip(0), known.high == np.inf
    if not is_censored.any():
        return
    y = np.column_stack([spans, is_censored, np.full(len(spans), -np.inf), 0 * spans])
    curve = KaplanMeier(y, cases(rows))
    if len(later := curve.times[curve.alive[1:] <= 0.5 + 1e-12]):
        whose = " of a row" * bool(rows.family.count_episodes(rows.y))
        entry = " from entry" * bool(known.start.max() > 0)
        name = time_label(subject)
        unit = f", on the time scale “{name}”" * (name != "time")
        yield (
            f"By the reverse Kaplan–Meier method, the median follow-up{whose}{entry} was "
            f"{number(later[0])}{unit}."
        )
