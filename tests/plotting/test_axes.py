"""Axes that can be read: their ranges, their scales, and the names of levels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from tables import rendered, simulated

import gamboost as gb
from gamboost.plotting.effects import draw
from gamboost.plotting.level_axis import reading_order
from gamboost.plotting.levels import Levels
from gamboost.plotting.limits import Extent, limits
from gamboost.plotting.lines import Line, Quantity
from gamboost.plotting.look import PLAIN

DATA = simulated(360)


def ranges(*panels):
    quantity = Quantity("effect")
    lines = (Line("", x, x - half, x + half) for x, half in map(np.array, panels))
    return limits([Extent.of(quantity, [line]) for line in lines], quantity)


def collide(texts):
    boxes = [text.get_window_extent() for text in texts]
    return any(box.count_overlaps(boxes) > 1 for box in boxes)


def test_ordinary_bands_are_shown_whole_on_one_scale():
    first, second = ranges([[-1, 0, 1], [0.4, 0.2, 0.6]], [[0, 0.1, 0.2], [0.2, 0.1, 1]])
    assert first == second and first[0] < -1.4 and first[1] > 1.6


def test_a_huge_band_does_not_flatten_other_panels_nor_hide_its_estimate():
    sure, unsure = ranges([[-1, 0, 1], [0.3, 0.2, 0.3]], [[0, 0.5, -10], [0.2, 0.3, 30]])
    assert -2.5 < sure[0] < -1.3 and 1.3 < sure[1] < 2.5
    assert -12 < unsure[0] < -10 and unsure[1] < 3


def test_a_bar_that_would_hide_the_others_ends_in_arrows():
    values, half = np.array([[0, 0.5, -0.5, -10], [0.3, 0.3, 0.3, 30]])
    line = Line("", values, values - half, values + half)
    panel = Levels("g", Quantity("effect"), pd.Index(list("abcd"), name="g"), [line])
    (ax,) = rendered(draw([panel], None, PLAIN)).axes
    low, high = ax.get_ylim()
    arrows = {x.get_marker(): x.get_xydata().tolist() for x in ax.lines if x.get_marker() in "v^"}
    assert -12 < low < -10 and 0.8 < high < 3 and arrows == {"v": [[3, low]], "^": [[3, high]]}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["1", "10", "11", "2"], ["1", "2", "10", "11"]),
        (["-1", "-2", "0.5", "10", "(missing)"], ["-2", "-1", "0.5", "10", "(missing)"]),
        (["site10", "site2", "west"], ["site2", "site10", "west"]),
        (["3", "2", "10"], ["3", "2", "10"]),  # the user's own order
    ],
)
def test_levels_go_by_their_numbers(names, expected):
    assert [names[j] for j in reading_order(names)] == expected


def test_numbered_levels_count_up_and_keep_their_effects():
    hours = np.arange(360) % 24
    model = gb.gamboost("y ~ hour", DATA.assign(hour=hours.astype(str), y=DATA["y"] + hours))
    (ax,) = rendered(model.plot()).axes
    effects = model.effect("hour").astype({"hour": int}).sort_values("hour")
    assert_allclose(ax.lines[0].get_xydata(), effects)
    assert [float(text.get_text()) for text in ax.get_xticklabels()] == list(ax.get_xticks())
    assert not collide(ax.get_xticklabels())


def test_long_names_stand_below_each_other_and_squeeze_no_other_panel():
    jobs = pd.Series(np.arange(360) % 20).map("A long description of the job number {}".format)
    model = gb.gamboost("y ~ x + job + v", DATA.assign(job=jobs))
    figure = rendered(model.plot(["x", "job", "v"]))
    curve, levels, _ = figure.axes
    names = levels.get_yticklabels()
    assert len(names) == 20 and not any(x.get_rotation() for x in names) and not collide(names)
    assert curve.get_position().width * figure.get_figwidth() > 2.2


def test_a_title_does_not_repeat_the_axis():
    model = gb.gamboost("y ~ x + g + bols(z, by = h) + bspatial(z, v, knots = 3)", DATA)
    assert [ax.get_title() for ax in model.plot([0, 1, 2, 3]).axes] == ["", "", "z by h", ""]


@pytest.mark.parametrize("term", ["log1p(n)", "log(n + 1)", "log10(1 + n)"])
def test_a_line_in_a_shifted_logarithm_is_drawn_straight(term):
    data = DATA.assign(n=np.floor(np.expm1(7 * DATA["x"])))
    (ax,) = rendered(gb.gamboost(f"y ~ bols({term})", data).plot()).axes
    steps = np.diff(ax.transData.transform(ax.lines[0].get_xydata()), axis=0)
    assert_allclose(steps / steps[0], 1)
    assert {"0", "10", "1000"} <= {text.get_text() for text in ax.get_xticklabels()}


def test_the_note_names_the_held_values_and_can_be_removed():
    model = gb.gamboost("y ~ x + g", DATA)
    assert "g = c" in model.plot("x", type="response", at={"g": "c"}).get_supxlabel()
    assert not model.plot("x", type="response", labels={"note": ""}).get_supxlabel()


def test_panels_may_have_their_own_scales_and_no_dashes():
    model = gb.gamboost("y ~ x + v + (1 | o)", DATA, mstop=20)
    figure = model.plot(type="response", bands=0.9, same_scale=False, boosted=False)
    first, second, _ = figure.axes
    assert np.ptp(first.get_ylim()) > 1.5 * np.ptp(second.get_ylim()) and len(first.lines) == 1
    assert "Random effects are 0" in figure.get_supxlabel().replace("\n", " ")


def test_axes_that_the_user_shares_hold_all_their_plots():
    model, (_, axes) = gb.gamboost("y ~ x + v", DATA), pyplot.subplots(1, 2, sharey=True)
    for name, ax in zip("xv", axes, strict=True):
        model.plot(name, ax=ax)
    (low, high), effect = axes[0].get_ylim(), model.effect("x")["effect"]
    assert low < effect.min() and effect.max() < high


@pytest.mark.parametrize("prefix", ["", "A rather long name "])
def test_overlaid_factors_meet_at_their_names(prefix):
    data, (_, ax) = DATA.assign(g=prefix + DATA["g"].astype(str)), pyplot.subplots()
    for rows in data, data[DATA["g"].isin(["c", "d"])]:
        gb.gamboost("y ~ g", rows).plot("g", ax=ax)
    second = [line for line in ax.lines if line.get_gid()][1]
    names, places = (ax.get_yticklabels(), 1) if prefix else (ax.get_xticklabels(), 0)
    shown = [names[round(j)].get_text() for j in second.get_xydata()[:, places]]
    assert shown == [f"{prefix}c", f"{prefix}d"]
