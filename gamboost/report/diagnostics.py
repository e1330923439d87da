"""The section on residuals. Its figures show means over groups of rows, and never a row."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.assessment.diagnostics import Diagnostics
from gamboost.errors import warn
from gamboost.plotting.canvas import GREY, PALE, colour, label, zero_line
from gamboost.report import kinds
from gamboost.report.blocks import Blocks, Figure, Omission, Paragraph, Table
from gamboost.report.cases import AGGREGATED, is_aggregated
from gamboost.report.images import image
from gamboost.report.privacy import FEWEST_ROWS, groups_by_size
from gamboost.report.subject import WITHOUT_ROWS, Subject
from gamboost.report.wording import fixed, listing, p_value
from gamboost.results import Axes

_RESIDUALS = {
    "quantile": (
        "Quantile residuals (Dunn and Smyth 1996) are standard normal if the model is right."
    ),
    "response": (
        "The residuals are the response less its prediction. The model does not assume that they "
        "are normal."
    ),
    "gradient": (
        "The residuals are the negative gradient of the loss, since the model has no "
        "distribution. They need not be normal."
    ),
}
_QUANTILES, _GROUPS, _MOST_TESTS = 100, 15, 25


def section(subject: Subject) -> Blocks:
    if not subject.rows:
        yield Omission(f"No residuals are shown. {WITHOUT_ROWS}")
        return
    options = subject.options
    found = subject.model.diagnose(options.coordinates, time=options.time, seed=options.seed)
    if is_aggregated(subject.rows):
        yield Omission(f"No residuals are shown. {AGGREGATED}")
    else:
        yield from _residuals(subject, found)
    yield from _dependence(found)
    yield from _hazards(subject, found)


def _residuals(subject: Subject, found: Diagnostics) -> Blocks:
    table = found.to_frame()
    predictor, residuals = table[np.isfinite(table).all(axis=1)].to_numpy().T
    if len(residuals) < 2 * FEWEST_ROWS:
        yield Omission("No residuals are shown, because there are too few to show them in groups.")
        return
    mean, sd = fixed(residuals.mean(), 2), residuals.std()
    moments = f"a mean of {mean} and a standard deviation of {sd:.2f}"
    is_normal = found.type == "quantile"
    if found._are_too_wide and subject.structure.family.has_fixed_variance:
        warn(
            f"The residuals vary more than the distribution allows (standard deviation {sd:.2f}, "
            "against 1). If the response is overdispersed, intervals are too narrow."
        )
    yield Paragraph(
        _RESIDUALS[found.type] + f" On the training data they have {moments}." * is_normal
    )
    name, scale = f"{found.type} residual", found._scale
    images = [
        image(
            partial(_trend, predictor, residuals, scale, name),
            "Mean and spread of the residuals along the predictor.",
        )
    ]
    caption = (
        "Residuals against the predictor, in groups of observations. The points are means, with "
        "bars of two standard errors, and should lie near zero without a trend. The grey band "
        "spans one standard deviation to either side."
    )
    if is_normal:
        images.append(
            image(partial(_normality, residuals, name), "A normal quantile plot of the residuals.")
        )
        caption += (
            " In the quantile plot, points near the dashed line support the assumed distribution. "
            f"Each is the mean of at least {FEWEST_ROWS} residuals, so single outliers do not "
            "show."
        )
    yield Figure(caption, images)


def _trend(predictor: Array, residuals: Array, scale: str, name: str, ax: Axes) -> None:
    groups = groups_by_size(predictor, min(_GROUPS, len(predictor) // 10))
    x, mean, sd, size = np.transpose(
        [
            (predictor[g].mean(), residuals[g].mean(), residuals[g].std(ddof=1), len(g))
            for g in groups
        ]
    )
    ax.fill_between(x, mean - sd, mean + sd, color=PALE, alpha=0.4, lw=6 * (len(x) == 1))
    ax.vlines(x, mean - 2 * sd / size**0.5, mean + 2 * sd / size**0.5, color=colour(0), alpha=0.5)
    ax.plot(x, mean, "o", color=colour(0), markersize=4)
    zero_line(ax)
    label(ax, scale, name)


def _normality(residuals: Array, name: str, ax: Axes) -> None:
    normal = scipy.special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    rising = np.sort(residuals)
    x, y = np.transpose(
        [(normal[g].mean(), rising[g].mean()) for g in groups_by_size(normal, _QUANTILES)]
    )
    ax.plot(x[[0, -1]], x[[0, -1]], color=GREY, linewidth=0.7, linestyle="--")
    ax.plot(x, y, "o", color=colour(0), markersize=3)
    label(ax, "normal quantile", name)


def _dependence(found: Diagnostics) -> Blocks:
    images = []
    for where, table, x, y in _correlograms(found):
        table = table[table["pairs"] >= FEWEST_ROWS]
        table = table.rename(columns=dict.fromkeys(["moran", "autocorrelation"], "correlation"))
        # Where shuffles change nothing, only rounding parts the value from its envelope.
        is_above = (table["correlation"] > table["upper"] + 1e-9).to_numpy()
        description = (
            f"The residuals' correlation in {where}, above its envelope at {is_above.sum()} of "
            f"{len(table)} distances."
        )
        images.append(image(partial(_correlogram, table, x, y), description))
        if is_above[:1].any():
            warn(
                f"Residuals that are close in {where} appear correlated. Intervals may then be too "
                "narrow, and scores from random folds too good."
            )
    if not images:
        yield Omission(
            "Correlation of the residuals in space or time was not checked, because no "
            "coordinates or times were supplied."
        )
        return
    yield Figure(
        "Correlation between the residuals of pairs of observations, by their distance. The grey "
        "envelope holds 95% of random shuffles. Points above it at short distances mean that the "
        "observations are not independent, so that intervals are too narrow.",
        images,
    )


def _correlograms(found: Diagnostics) -> Iterator[tuple[str, pd.DataFrame, str, str]]:
    """Each with what it is in, and the names of its axes."""
    if found.correlogram is not None:
        yield "space", found.correlogram.set_index("distance"), "distance", "Moran's I"
    if found._serial:
        yield (
            "time",
            found._serial.table,
            f"lag, in steps of {found._serial.step}",
            "autocorrelation",
        )


def _correlogram(table: pd.DataFrame, x: str, y: str, ax: Axes) -> None:
    ax.fill_between(
        table.index, table["lower"], table["upper"], color=PALE, alpha=0.6, lw=6 * (len(table) == 1)
    )
    ax.plot(table["correlation"], "o-", color=colour(0), markersize=4)
    ax.locator_params(axis="x", nbins=5)
    zero_line(ax)
    label(ax, x, y)


def _hazards(subject: Subject, found: Diagnostics) -> Blocks:
    if found._hazards is None:
        if subject.structure.family.has_baseline:
            yield Omission("Proportional hazards were not tested, because no term could be tested.")
        return
    table, structure = found._hazards.table, subject.structure
    each, overall = table[:-1].sort_values("p", kind="stable"), table[-1:]
    names = {
        structure.labels[t]: name
        for terms, name in kinds.items(structure, subject.look)
        for t in terms
    }
    each.index = [names.get(x) or subject.look.text(x) for x in each.index]
    # Bonferroni's bound, or else a model of many terms would always have one to blame.
    if changing := each.index[each["p"] < 0.05 / len(each)].tolist():
        warn(
            f"The hazards are not proportional for {listing(changing)}, so a hazard ratio is an "
            "average over time."
        )
    rows = pd.concat([each[:_MOST_TESTS], overall.set_axis(["All terms together"])]).itertuples()
    yield Table(
        "Tests of proportional hazards (Grambsch and Therneau 1994). A small p-value says that a "
        "term's effect changes with time, so that one hazard ratio does not describe it."
        + f" The {_MOST_TESTS} smallest are listed."
        * (len(each) > _MOST_TESTS),
        ["Term", "Chi-squared", "df", "p"],
        [[name, f"{statistic:.1f}", f"{df:g}", p_value(p)] for name, statistic, df, p in rows],
    )
