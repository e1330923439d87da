"""Plots, and how results print."""

import os
from functools import cache

import numpy as np
import pandas as pd
import pytest
from jupyter_client import KernelManager
from matplotlib import pyplot
from matplotlib.text import Text
from numpy.testing import assert_allclose
from tables import LEARNERS, OBJECTS, quiet, rendered, simulated

import gamboost as gb

ODD = r"<b>$\oops$ & _x"
ONE_OF_EACH_PANEL = "bols(o, df = 2)", "bols(x, by = h)", "bspatial(x, z, knots = 3)"


@pytest.mark.parametrize("learner", LEARNERS)
def test_every_learner_plots(learner):
    with quiet("iterative"):
        for response, family in [("y", gb.Gaussian()), ("grade", gb.Multinomial())]:
            model = gb.gamboost(
                f"{response} ~ {learner}", simulated(), family, mstop=8, objects=OBJECTS
            )
            figure = model.plot()
            assert all(ax.has_data() for ax in figure.axes)
            if response == "y" or learner in ONE_OF_EACH_PANEL:  # classes only repeat the marks
                rendered(figure)


def test_curves_share_a_scale_that_the_axis_names():
    model = gb.gamboost(
        "yes ~ x + v + g + bols(z, lambda = 1e9)", simulated(), gb.Binomial(), mstop=200
    )
    axes = model.plot().axes
    shares = model.varimp("variable").to_frame()["share"].drop("z")
    assert [ax.get_xlabel() for ax in axes] == list(shares.sort_values().index[::-1])
    axes = model.plot(["x", "v", "g"]).axes
    assert len({ax.get_ylim() for ax in axes}) == 1
    assert axes[0].get_ylabel() == "effect (logit)"
    assert_allclose(axes[0].lines[0].get_xydata(), model.effect("x"))
    assert len(axes[0].collections[0].get_segments()) == 90  # the rug
    assert [text.get_text() for text in axes[2].get_xticklabels()] == list("abcd")


def test_a_map_is_centred_on_zero_and_blank_far_from_the_data():
    data = simulated(400).query("x + z < 1")
    mesh = gb.gamboost("y ~ bspatial(x, z, knots = 4)", data).plot().axes[0].collections[0]
    assert mesh.norm.vmin == -mesh.norm.vmax
    assert mesh.colorbar is not None
    assert mesh.get_array().mask[[30, 90], [30, 90]].tolist() == [False, True]


def test_a_grid_plots_as_a_map():
    data = {"x": np.arange(9.0), "z": np.arange(7.0), "y": np.arange(63.0)}
    model = gb.gamboost("y ~ bbs(x, knots = 3, df = 3) %O% bols(z, df = 2)", data)
    values = rendered(model.plot()).axes[0].collections[0].get_array()
    assert_allclose(values[[0, -1], [-1, 0]] + model.offset, model.fitted()[[8, 54]])
    rendered(model.step(1).plot())


@pytest.mark.parametrize("kind", ["date", "zoned", "duration"])
def test_time_on_an_axis(kind):
    days = pd.to_timedelta(np.arange(90) * 20, unit="D")
    start = pd.Timestamp("2011-01-01", tz="Europe/Paris" if kind == "zoned" else None)
    model = gb.gamboost("y ~ t", simulated().assign(t=days if kind == "duration" else start + days))
    (ax,) = rendered(model.plot()).axes
    assert ("1000" if kind == "duration" else "2013") in [
        t.get_text() for t in ax.get_xticklabels()
    ]


def test_plots_go_into_given_axes():
    model, (_, axes) = gb.gamboost("y ~ x + v", simulated()), pyplot.subplots(2)
    assert model.plot(ax=axes) is axes
    assert len(pyplot.get_fignums()) == 1
    with pytest.raises(ValueError, match="2 panels"):
        model.plot(ax=axes[0])


def test_a_model_without_steps_plots_and_prints():
    for fit in (gb.gamboost, gb.glmboost):
        model = fit("y ~ x + g", simulated(), mstop=0)
        for result in (
            model,
            model.varimp(),
            model.summary(),
            model.selection_path(),
            model.coef_path(),
        ):
            assert rendered(result.plot()).axes
            assert repr(result)


@cache
def results():
    data = simulated().rename(columns={"x": ODD})
    data["g"] = data["g"].cat.rename_categories({"b": ODD})
    terms = [gb.bbs(ODD), gb.bols("g"), gb.bbs("v", by="g", by_levels="all", knots=4)]
    model = gb.gamboost(gb.Formula("y", terms), data, mstop=60)
    linear = gb.glmboost(data[[ODD, "v", "z"]], data["y"])
    cox = gb.gamboost("Surv(time, event) ~ v", data, gb.CoxPH())
    return {
        "model": lambda: model,
        "linear": lambda: linear,
        "summary": model.summary,
        "varimp": model.varimp,
        "step": lambda: model.step(3),
        "selection_path": model.selection_path,
        "coef_path": model.coef_path,
        "explain": lambda: model.explain(data.iloc[0]),
        "explanation": lambda: model.explain(data, by="variable"),
        "stabsel": lambda: linear.stabsel(q=1, cutoff=0.9, B=4),
        "bands": lambda: model.confint(B=3, B_mstop=0),
        "intervals": lambda: linear.confint(B=3, B_mstop=0),
        "survfit": lambda: cox.survfit(data.head(2).set_axis([ODD, "_other"])),
        "folds": lambda: gb.cv(model),
        "cvrisk": lambda: model.cvrisk(gb.cv(model, B=2)),
        "aic": model.aic,
    }


NAMING = ["model", "linear", "summary", "varimp", "step", "selection_path", "coef_path", "explain"]
NAMING += ["explanation", "stabsel", "bands", "intervals", "survfit"]


@pytest.mark.parametrize("name", [*NAMING, "folds", "cvrisk", "aic"])
def test_every_result_prints_and_plots_with_users_text_as_text(name):
    with quiet("least at the"):
        result = results()[name]()
    assert " at 0x" not in repr(result)
    assert "<b>" not in result._repr_html_()
    texts = [text for text in rendered(result.plot()).findobj(Text) if "oops" in text.get_text()]
    assert not any(text.get_parse_math() for text in texts)
    if name in NAMING:
        assert texts
        assert "&lt;b&gt;" in result._repr_html_()
    if not isinstance(result, gb.Model):
        assert isinstance(result.to_frame(), pd.DataFrame)


def test_a_notebook_shows_each_figure_once_and_a_result_as_html(tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    cells = {
        "import gamboost as gb; m = gb.gamboost('DEXfat ~ age', gb.datasets.load('bodyfat'))": [],
        "m.plot()": ["image/png"],
        "figure = m.varimp().plot()": ["image/png"],
        "figure": ["image/png"],
        "m.summary()": ["text/html"],
    }
    # Sockets in a folder, where there are such, so that no port is opened.
    local = {} if os.name == "nt" else {"transport": "ipc", "ip": str(tmp_path / "k")}
    kernel = KernelManager(**local)
    kernel.start_kernel()
    client = kernel.client()
    try:
        client.wait_for_ready(120)
        for cell, expected in cells.items():
            messages = []
            reply = client.execute_interactive(cell, output_hook=messages.append, timeout=120)
            kinds = [kind for message in messages for kind in message["content"].get("data", {})]
            assert reply["content"]["status"] == "ok"
            assert [kind for kind in kinds if kind != "text/plain"] == expected, cell
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)
