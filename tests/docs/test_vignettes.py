"""Each vignette, in its small form, finds what its text says, and draws it."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image, pyplot
from matplotlib.text import Text
from tables import rendered

VIGNETTES = Path(__file__).parents[2] / "vignettes"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Returns what a vignette showed, in order, and the texts of each figure that it wrote."""
    monkeypatch.syspath_prepend(VIGNETTES)
    import common

    shown, texts, save = [], {}, common.save

    def record(figure, path):
        if texts:
            pixels = np.asarray(rendered(figure).canvas.buffer_rgba())
            pyplot.close(figure)
        else:  # a file at full size takes long, so only the first figure goes that way
            save(figure, path)
            pixels = image.imread(path)
        assert np.ptp(pixels[..., :3], axis=2).any(), f"{path.name} has no colour"
        texts[path.stem] = " ".join(" ".join(x.get_text() for x in figure.findobj(Text)).split())

    def vignette(name):
        monkeypatch.setattr(sys, "argv", [name, "--small", "--figures", str(tmp_path)])
        runpy.run_path(str(VIGNETTES / f"{name}.py"), run_name="__main__")
        return shown, texts

    monkeypatch.setattr(common, "show", lambda _, result: shown.append(result))
    monkeypatch.setattr(common, "save", record)
    return vignette


@pytest.mark.slow
def test_breeding_birds(run):
    (_, summary, sites, evaluation, terms, components, diagnostics), figures = run("breeding_birds")
    assert "tune()" in str(summary) and 1 < sites.to_frame()["sd"].item() < 3
    assert evaluation.scores["auc"] > 0.8 and evaluation.scores["calibration_slope"] > 0.7
    assert terms.set_index("variable")["shape"]["temp"] == "falling"
    assert components.to_frame()["share"].idxmax() == "space"
    assert not diagnostics.correlogram.eval("moran > upper")[0]  # a site's two visits
    assert "site: random intercept" in figures["effects"]
    assert "probability of yellowhammer" in figures["probabilities"]


@pytest.mark.slow
def test_longitudinal(run):
    (_, alone, _, left, continents, slopes, rows, held_out), figures = run("longitudinal")
    assert continents.to_frame().loc["Europe", "lower"] > 5
    assert (left.to_frame()["sd"][[0, 2]].to_numpy() < alone.to_frame()["sd"] / 2).all()
    assert "Zimbabwe" in slopes["country"][:2].tolist()
    assert rows["std"].iloc[1] == pytest.approx(held_out.scores["rmse"], rel=0.1)
    assert "random slope of decade" in figures["effects"]


@pytest.mark.slow
def test_red_kite(run):
    (free, constrained, evaluation, components, stable, terms, *_), figures = run("red_kite")
    least = [tuned.to_frame()["risk"].min() for tuned in (free, constrained)]
    assert least[1] == pytest.approx(least[0], rel=0.01)  # true constraints cost nothing
    assert evaluation.scores["auc"] > 0.7
    assert list(components.to_frame().index) == ["climate", "land use", "space", "time"]
    assert terms["variable"][0] == "lon, lat"
    assert 'bmono(conifer, constraint = "decreasing")' in stable.selected
    assert not [term for term in stable.selected if "(x" in term]  # the simulated noise
    assert "conifer" in figures["free_and_constrained"] and "Moran's I" in figures["diagnostics"]


@pytest.mark.slow
def test_selection_bias(run):
    (null, _, _, rival, *shares, pace), figures = run("selection_bias")
    assert [table.sum().tolist() for table in shares] == [[1, 1, 1]] * 3
    assert "Fisher, balanced" in figures["information"]
    steps = pace["mstop", "fisher"] / pace["mstop", "gradient"]
    assert steps.iloc[1] < 0.3 and steps.iloc[2] > 3  # rare counts, and large ones
    assert null.loc[10, "naive"] > 0.5 > null.loc[10, ["equal df", "balanced"]].max()
    assert rival["naive"] > 0.9 and rival[["equal df", "balanced"]].max() < 0.1
    assert "Simulated data" in figures["bias"]


def test_monotone(run):
    (errors, grade, *_), figures = run("monotone")
    assert (errors["cumulative"] < errors["per step"]).all()
    assert errors["cumulative"].mean() < errors["free"].mean()
    assert (np.diff(grade["effect"]) < 0).all()
    assert "I II III" in figures["ordinal"]


@pytest.mark.slow
def test_decomposition(run):
    (slopes, first, *_, choice), figures = run("decomposition")
    assert slopes["bdecomp"] == pytest.approx(slopes["least squares"], abs=0.05)
    assert slopes["uncentred"] == 0
    assert first["rss"].idxmin() == first["selected"].idxmax() == "bbs(log(gdpPercap))"
    assert choice["choice"].tolist() == ["smooth", "linear", "none", "levels"]
    assert figures["step_1"].count(", selected") == 1


def test_zero_heavy_counts(run):
    (scores, _), figures = run("zero_heavy_counts")
    assert scores.loc["Poisson", "loss"] > 2 * scores["loss"].iloc[1:].max()
    missed = (scores["zeros"] - scores.loc["observed", "zeros"]).abs()
    assert missed["Poisson"] > 0.1 and missed.drop("Poisson").max() < 0.05
    assert "zero-inflated" in figures["centiles"] and "logit nu" in figures["effects"]


def test_bodyfat(run):
    (aic, _, stable, _, risks, importance, below), figures = run("bodyfat")
    assert (aic.mstop, aic.value) == (45, pytest.approx(3.352738))  # as in mboost
    assert set(stable.selected) == {"hipcirc", "waistcirc"}
    assert below.tolist() == pytest.approx([0.9, 0.5, 0.1], abs=0.03)
    assert "selection frequency" in figures["stability"]
    assert risks["splines"] < risks["splines and a tree"]
    assert importance.to_frame()["share"]["waistcirc"] > 0.2  # which only the tree reads
    assert "hipcirc, waistcirc" in figures["tree"]


def test_censoring_weights(run):
    (weights, aic, coef, held_out, months), figures = run("censoring_weights")
    assert weights["count"] == 46
    assert (aic.mstop, aic.value) == (98, pytest.approx(0.8481463))  # as in mboost
    assert len(coef) == 10 and held_out["least"] < held_out["at the AIC's mstop"]
    assert months["ten nodes"] < months["no nodes"] < 60
    assert "ten nodes" in figures["curves"]


def test_survival(run):
    (_, therapy, tests, five_years, linear), figures = run("survival")
    assert 0.6 < therapy.to_frame().loc["yes", "estimate"] < 0.8
    assert tests.to_frame()["p"].idxmin() == "pnodes" and "hazard ratio" in figures["nodes"]
    assert five_years.is_monotonic_decreasing  # fewer nodes and therapy both help
    clear = linear.drop("age")
    assert (np.sign(clear["CoxPH"]) == -np.sign(clear["Weibull"])).all()
    assert "12 nodes, therapy: no" in figures["curves"]
