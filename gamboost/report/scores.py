"""The section on predictions out of sample: the scores, and the calibration in groups of rows."""

from functools import partial

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.evaluation import Evaluation
from gamboost.assessment.outcomes import Amounts, Censored, Classes, jeffreys
from gamboost.plotting import survival
from gamboost.plotting.canvas import GREY, colour, label
from gamboost.plotting.look import Look
from gamboost.report.blocks import Blocks, Figure, Omission, Table
from gamboost.report.follow_up import time_label
from gamboost.report.images import image
from gamboost.report.privacy import FEWEST_ROWS, groups_by_size
from gamboost.report.scoring import Scoring
from gamboost.report.subject import LEVEL, Subject
from gamboost.report.wording import capitalised, fixed, number, percent
from gamboost.results import Axes

_SCORES = {
    "explained": (
        "Deviance explained",
        "The gain over a constant prediction. 100% is perfect, and 0% or less is no gain.",
    ),
    "rmse": (
        "Root mean squared error",
        "The typical error of a prediction, in the unit of the response.",
    ),
    "auc": (
        "Area under the ROC curve",
        "How often a case of a class is ranked above a case of another. 0.5 is chance, and 1 is "
        "perfect.",
    ),
    "brier": (
        "Brier score",
        "The mean squared error of the predicted probabilities. Lower is better.",
    ),
    "calibration_slope": (
        "Calibration slope",
        "1 is ideal. Below 1 the predictions are too extreme, and above 1 too cautious.",
    ),
    "cindex": (
        "Concordance index",
        "How often a pair of observations is ranked in the right order. 0.5 is chance, and 1 is "
        "perfect.",
    ),
    "loss": (
        "Mean loss",
        "The average misfit of a prediction. It has no absolute scale, and serves to compare "
        "models of one family on the same observations. Lower is better.",
    ),
    "marginal_loss": (
        "Marginal loss",
        "The negative log-likelihood of whole new groups, per observation. Lower is better.",
    ),
}
_AT_TIMES = {
    "auc": "AUC",
    "brier": "Brier",
    "null_brier": "Null Brier",
    "calibration_ratio": "Ratio",
    "calibration_slope": "Slope",
}
_OF_COX = (
    " In a Cox model it stays low even where risks are ranked well, since 100% would need the "
    "exact order of all events. Judge by the concordance index."
)
_GROUPS, _MOST_CLASSES, _TIMES = 10, 6, 12


def section(subject: Subject, scoring: Scoring) -> Blocks:
    if (found := scoring.evaluation) is None:
        yield Omission(scoring.method)
        return
    remarks = {"explained": _OF_COX * subject.structure.family.has_baseline}
    rows = [
        [
            name,
            meaning + remarks.get(key, ""),
            (percent if key == "explained" else number)(found.scores[key]),
        ]
        for key, (name, meaning) in _SCORES.items()
        if key in found.scores
    ]
    rows += [
        [
            f"Share {key} quantile",
            f"Ideally {key.removeprefix('below ')} of the observations.",
            percent(x),
        ]
        for key, x in found.scores.items()
        if key.startswith("below ")
    ]
    which = "observations that the model had not seen" if scoring.is_unseen else "a supplied table"
    caption = f"Scores on {which}, as the methods describe."
    caption += " A dash marks a score that they cannot give." * bool(found.scores.isna().any())
    yield Table(caption, ["Score", "How to read it", "Value"], rows, 2)
    if found.by_time is not None and found.calibration is not None:
        yield _at_times(found.by_time, time_label(subject))
        yield from _calibration_at_times(found.calibration, time_label(subject))
    yield from _calibration(subject, found)


def _at_times(table: pd.DataFrame, name: str) -> Table:
    caption = (
        "Scores of the predicted risk of an event by each time. The AUC says how often someone "
        "with an event by then had a higher risk than someone without. The Brier score is the "
        "mean squared error of the risk, and should be below the null score, which uses no "
        "covariates. A ratio of observed to predicted risk above 1 means that too few events are "
        "predicted. The calibration slope is ideally 1: below 1 the risks are too extreme, and "
        "above 1 too cautious."
    )
    rows = [
        [f"{time:g}", fixed(events, 0), *map(number, x)]
        for time, events, *x in table[["events", *_AT_TIMES]].itertuples()
    ]
    return Table(caption, [capitalised(name), "Events", *_AT_TIMES.values()], rows)


def _calibration_at_times(table: pd.DataFrame, name: str) -> Blocks:
    table = table[table["rows"] >= FEWEST_ROWS].dropna()
    images = [
        image(
            partial(_draw_means, own.drop(columns="rows").to_numpy(), "risk", f"{name}: {time:g}"),
            f"Observed against predicted risk by the time {time:g}, in {len(own)} groups.",
        )
        for time, own in table.groupby(level="time")
    ]
    if not images:
        yield Omission("Calibration is not drawn, because too few observations were scored.")
        return
    yield Figure(
        "Calibration of the risk of an event by each time. The observations are sorted into groups "
        "by their predicted risk, and each point compares a group's mean prediction with its "
        "Kaplan–Meier estimate, with its 95% interval. The points of a well calibrated model lie "
        "near the dashed line.",
        images,
    )


def _calibration(subject: Subject, found: Evaluation) -> Blocks:
    outcomes, text = found._outcomes, subject.look.text
    if isinstance(outcomes, Censored):
        yield from _survival(outcomes, time_label(subject))
        return
    if isinstance(outcomes, Amounts) and outcomes.are_centres:
        each = {"": _means(outcomes.predicted, outcomes.observed, outcomes.w)}
        quantity = text(outcomes.name)
    elif isinstance(outcomes, Classes) and outcomes.are_probabilities:
        rows = zip(
            outcomes.names,
            outcomes.predicted,
            outcomes.hits,
            outcomes.hits + outcomes.misses,
            strict=True,
        )
        each = {
            text(name): _means(p, hits / np.maximum(w, 1e-300), w, True)
            for name, p, hits, w in rows
        }
        quantity = "probability"
    else:
        return
    each = dict([(name, x) for name, x in each.items() if len(x)][:_MOST_CLASSES])
    if not each:
        yield Omission("Calibration is not drawn, because too few observations were scored.")
        return
    yield Figure(
        "Calibration. The observations are sorted by their prediction into up to "
        f"{_GROUPS} groups, and each point compares a group's mean prediction with its mean "
        "outcome, with its 95% interval. The points of a well calibrated model lie near the "
        "dashed line.",
        [
            image(
                partial(_draw_means, means, quantity, name * (len(each) > 1)),
                f"Observed against predicted {quantity}{f' of {name}' * bool(name)}, in "
                f"{len(means)} groups.",
            )
            for name, means in each.items()
        ],
    )


def _means(predicted: Array, observed: Array, w: Array, are_shares: bool = False) -> Array:
    """A row for each group: the mean prediction, the mean outcome, and the ends of its interval."""
    found, (predicted, observed, w) = [], (x[w > 0] for x in (predicted, observed, w))
    for rows in groups_by_size(predicted, min(_GROUPS, len(w) // 10 or 1)):
        total = w[rows].sum()
        shares, df = w[rows] / total, len(rows) - 1
        mean = shares @ observed[rows]
        if are_shares:
            ends = np.array(jeffreys(mean, total, LEVEL))
        else:
            error = np.sqrt(shares**2 @ (observed[rows] - mean) ** 2 * len(rows) / df)
            ends = mean + error * np.array(scipy.stats.t.interval(LEVEL, df))
        found.append((shares @ predicted[rows], mean, *ends))
    return np.array(found)


def _draw_means(means: Array, quantity: str, title: str, ax: Axes) -> None:
    predicted, observed, lower, upper = means.T
    ax.vlines(predicted, lower, upper, color=colour(0), alpha=0.5)
    ax.plot(predicted, observed, "o", color=colour(0), markersize=4)
    ends = [min(predicted.min(), observed.min()), max(predicted.max(), observed.max())]
    ax.plot(ends, ends, color=GREY, linewidth=0.7, linestyle="--")
    label(ax, f"predicted {quantity}", f"observed {quantity}", title)


def _survival(outcomes: Censored, time: str) -> Blocks:
    """At a few round times, since the steps of a whole curve are single observations' times."""
    from matplotlib.ticker import MaxNLocator

    low = outcomes.known.low
    if not (outcomes.known.is_on_the_right and outcomes.are_times):
        yield Omission(
            "Survival by predicted risk is not drawn, because it needs right-censored times."
        )
        return
    if len(thirds := groups_by_size(outcomes.ranks, 3)) < 2:
        yield Omission("Survival by predicted risk is not drawn, because the risks hardly differ.")
        return
    first, last = max(outcomes.known.start.min(), min(0, low.min())), np.quantile(low, 0.9)
    times = np.asarray(MaxNLocator(_TIMES, steps=[1, 2, 5, 10]).tick_values(first, last))
    names = {2: ["lower", "higher"], 3: ["low", "middle", "high"]}[len(thirds := thirds[:3])]
    groups = {
        name: outcomes.group(np.isin(np.arange(len(low)), rows)).at(times[times <= last])
        for name, rows in zip(names, thirds, strict=True)
    }
    is_predicted = any(group.predicted is not None for group in groups.values())
    yield Figure(
        "Survival in groups of the scored observations, by their predicted risk. Solid lines are "
        "Kaplan–Meier estimates at evenly spaced times, with 95% bands. The further apart they "
        "are, the better the model separates high risks from low ones."
        + " Dashed lines are the predictions, which should stay within the bands."
        * is_predicted,
        [
            image(
                lambda ax: survival.draw(groups, True, ax, Look({"time": time})),
                f"Survival over time in {len(groups)} groups of predicted risk.",
                height=4.2,
            )
        ],
    )
