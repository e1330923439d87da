"""What a journal asks of a figure."""

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from tables import quiet, simulated

import gamboost as gb

DATA = simulated(200).eval("k = z > 0.5")


def texts(figure):
    return {text.get_text() for text in figure.findobj(Text)}


@pytest.fixture(scope="module")
def model():
    return gb.gamboost("y ~ v + x + g + h + k", DATA, mstop=600)


def test_small_factors_share_a_panel(model):
    first, second, shared = model.plot().axes
    assert [first.get_xlabel(), second.get_xlabel()] == ["x", "v"]
    assert {"g: a", "h: True", "k: False"} <= {x.get_text() for x in shared.get_yticklabels()}


def test_labels_limits_and_styles_reach_the_panels(model):
    labels = {"x": "Forest ($)", "effect": "Gain"}
    (ax,) = model.plot("x", labels=labels, ylim=(-3, 3), c="red", lw=4).axes
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_ylim()) == ("Forest ($)", "Gain", (-3, 3))
    assert (ax.lines[0].get_color(), ax.lines[0].get_linewidth()) == ("red", 4)
    assert "Forest ($)" in texts(model.varimp().plot(labels=labels))
    with pytest.raises(TypeError, match="'band'"):
        model.plot(band=0.95)


def test_overlaid_models_differ_in_colour(model):
    _, ax = pyplot.subplots()
    for m in 10, 600:
        model[m].plot("x", ax=ax, label=f"after {m}")
    curves = [line for line in ax.lines if line.get_label().startswith("after")]
    assert len({line.get_color() for line in curves}) == 2
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["after 10", "after 600"]


def test_the_rug_shows_ties():
    (ax,) = gb.gamboost("y ~ x", DATA.eval("x = x * (x > 0.5)")).plot().axes
    at_zero, *others = (end[1] for _, end in ax.collections[0].get_segments())
    assert at_zero > 3 * max(others)


def test_a_map_has_its_shape_and_contours_and_room_between_ticks():
    degrees = DATA.eval("lon = 10 * x").eval("lat = 57 + 6 * v")
    (ax,) = gb.gamboost("y ~ bspatial(lon, lat, knots = 4)", degrees).plot().axes
    assert ax.get_aspect() == pytest.approx(2, abs=0.01) and ax.texts
    metres = DATA.eval("east = 4.3e6 + 3e5 * x").eval("north = 5.2e6 + 3e5 * v")
    figure = gb.gamboost("y ~ bspatial(east, north, knots = 4)", metres).plot()
    figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in figure.axes[0].get_xticklabels()]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_the_folds_meet_at_the_minimum(model):
    with quiet():
        tuned = model[50].cvrisk(gb.cv(model, "kfold", 4, seed=1))
    folds = [line.get_ydata()[tuned.mstop] for line in tuned.plot().axes[0].lines[:5]]
    assert_allclose(folds, tuned.to_frame()["risk"].min())


def test_an_explanation_goes_from_the_offset_to_the_total(model):
    shown = texts(model.explain(DATA.iloc[0]).plot())
    assert {"offset", "total", f"{model.offset:.3g}", f"{model.fitted().iloc[0]:.3g}"} <= shown
    assert f"g = {DATA['g'][0]}" in shown


def test_stability_paths_rise_to_the_frequencies(model):
    stable = model.stabsel(q=2, cutoff=0.9, B=4, groups=np.arange(200) // 4, seed=1)
    assert (stable.path.diff().iloc[1:] >= 0).all(axis=None)
    assert_allclose(stable.path.iloc[-1], stable.max[stable.max > 0])
    folds = gb.cv(model, "subsampling", 4, groups=np.arange(200) // 4, seed=1)
    assert stable.path.equals(model.stabsel(q=2, cutoff=0.9, folds=folds).path)
    assert "x" in texts(stable.plot("paths"))


def test_a_factor_of_glmboost_is_drawn_whole():
    model = gb.glmboost("y ~ g", DATA.eval("y = y + (g == 'c')"), mstop=30)
    (ax,) = model.plot(center=True).axes
    assert_allclose(ax.lines[0].get_ydata(), model.effect("g", center=True)["effect"])
    assert model.term_table().loc["gc", "shape"] == "positive"
