"""Each tutorial finds what its text says, and draws it."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import image, pyplot
from matplotlib.figure import Figure
from matplotlib.text import Text
from pytest import approx
from tables import rendered

import gamboost as gb

PROJECT = Path(__file__).parents[2]
VIGNETTES = PROJECT / "vignettes"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a script. Returns its variables, and the texts of each figure that it wrote."""
    monkeypatch.syspath_prepend(VIGNETTES)
    monkeypatch.chdir(tmp_path)
    texts, savefig = {}, Figure.savefig

    def record(figure, path, **options):
        if not isinstance(path, str):  # a figure inside the report
            return savefig(figure, path, **options)
        if texts:
            pixels = np.asarray(rendered(figure).canvas.buffer_rgba())
        else:  # a file at full size takes long, so only the first figure goes that way
            savefig(figure, path)
            pixels = image.imread(path)
        assert np.ptp(pixels[..., :3], axis=2).any(), f"{path} has no colour"
        words = " ".join(x.get_text() for x in figure.findobj(Text)).split()
        texts[Path(path).stem] = " ".join(words)
        pyplot.close(figure)

    def vignette(name, *options):
        monkeypatch.setattr(sys, "argv", [name, *options])
        with matplotlib.rc_context():
            variables = runpy.run_path(str(VIGNETTES / f"{name}.py"), run_name="__main__")
        return SimpleNamespace(**variables), texts

    monkeypatch.setattr(Figure, "savefig", record)
    return vignette


def estimate(contrast):
    return contrast.to_frame()["estimate"]


def test_first_model(run, tmp_path, capsys):
    found, figures = run("first_model")
    income, population, _ = (found.model.summary().to_frame().loc[x] for x in found.model.terms)
    assert 1 < income["df"] < 2 and income["share"] == approx(2 / 3, abs=0.03)
    assert population["df"] == 0
    tenfold = found.model.contrast("gdpPercap", [10_000], reference=1_000).to_frame().iloc[0]
    assert tenfold[["lower", "estimate", "upper"]].round().tolist() == [8, 11, 14]
    assert found.evaluation.scores[["rmse", "explained"]].tolist() == approx([6, 0.75], rel=0.03)
    low = found.model.fitted() < 68
    residuals = found.model.residuals("response")
    assert residuals[low].std() > 2 * residuals[~low].std()
    assert found.model.predict(found.new).round().tolist() == [65, 76]
    assert "Years of life" in figures["effects"]
    assert (tmp_path / "figures" / "first_model" / "effects.png").exists()
    assert "== Check it\n\nScores on 142 rows" in capsys.readouterr().out


@pytest.mark.slow
def test_breeding_birds(run):
    found, figures = run("breeding_birds")
    assert "tune()" in str(found.best.summary())
    assert found.sites.to_frame()["sd"].item() == approx(2, abs=0.3)
    assert found.evaluation.scores["auc"] == approx(0.85, abs=0.01)
    assert 0.8 < found.evaluation.scores["calibration_slope"] < 1
    shapes = found.terms["shape"]
    assert shapes[["temp", "cover_agri", "sdiv_hab"]].tolist() == ["falling", "rising", "peak"]
    assert "lon, lat by period" not in shapes and (found.terms["share"].tail(3) < 0.01).all()
    shares = found.components.to_frame()["share"]
    assert shares["space"] > max(0.5, shares["climate"] + shares["land use"])
    assert estimate(found.change).item() < 1 / 3 and found.change.to_frame()["upper"].item() < 0.6
    assert not found.diagnostics.correlogram.eval("moran > upper").any()
    assert found.best.predict(found.birds.head(1)).item() == approx(4.3, abs=0.1)
    assert "site: random intercept" in figures["effects"]
    assert "probability of yellowhammer" in figures["probabilities"]
    assert "Yellowhammers in France" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_breeding_birds_in_its_small_form(run, tmp_path):
    found, _ = run("breeding_birds", "--small", "--figures", "birds")
    assert len(found.birds) == 1004 and found.evaluation.scores["auc"] > 0.8
    assert (tmp_path / "birds" / "folds.png").exists()


@pytest.mark.slow
def test_red_kite(run):
    found, figures = run("red_kite")
    least = [tuned.to_frame()["risk"].min() for tuned in (found.free, found.constrained)]
    assert least == approx([0.49, 0.49], rel=0.01)  # true constraints cost nothing
    assert found.evaluation.scores["auc"] == approx(0.81, abs=0.01)
    assert found.evaluation.scores["calibration_slope"] == approx(1, abs=0.1)
    shares = found.components.to_frame()["share"]
    assert list(shares.index) == ["climate", "land use", "space", "time"]
    assert shares.tolist() == approx([0.33, 0.2, 0.4, 0.07], abs=0.03)
    assert found.terms["variable"].iloc[0] == "lon, lat"
    assert not found.diagnostics.correlogram.eval("moran > upper").any()

    recovery = found.recovery.drop("period")
    assert len(found.model.terms) == 55
    assert recovery["stable"].sum() == len(found.stable.selected) == 9  # so none is noise
    assert recovery["correlation"].min() > 0.85
    assert 0.8 < (recovery["fitted sd"] / recovery["true sd"]).median() < 1
    rises = {
        name: max(np.diff(model.effect(term)["effect"]).max() for term in model.terms)
        for name, model in found.small.items()
    }
    assert rises["constrained"] < 1e-9 and rises["free"] > 0.005
    assert "conifer" in figures["free_and_constrained"] and "Moran's I" in figures["diagnostics"]
    assert [name for name, text in figures.items() if "simulated data" not in text] == []


def test_red_kite_on_a_table_of_ones_own(run, tmp_path, capsys):
    from simulated_kites import simulate

    columns = ["breeding", "lon", "lat", "conifer", "towns", "altitude", "grassland", "x0", "b0"]
    table = simulate()[0][columns].head(1000).rename(columns={"breeding": "nest", "lon": "east"})
    table.to_csv("mine.csv", index_label="id")
    roles = "--response nest --coordinates east lat --decreasing conifer --ignore id"
    options = f"--small --figures out --table mine.csv {roles} --climate alt* x* --ordinal".split()
    with pytest.raises(SystemExit) as finished:
        run("red_kite", *options, "towns=none,few,many")
    assert finished.value.code is None
    printed = capsys.readouterr().out
    assert "1000 complete rows of mine.csv" in printed and "simulated" not in printed
    terms = pd.read_csv(tmp_path / "out" / "terms.csv").set_index("variable")
    assert terms.loc["conifer", "kind"] == "smooth, constrained" and "east, lat" in terms.index

    with pytest.raises(SystemExit, match="2"):
        run("red_kite", "--table", str(tmp_path / "mine.csv"), "--period", "year")
    assert "The table has no column breeding, lon" in capsys.readouterr().err


def test_bodyfat(run):
    found, figures = run("bodyfat")
    for table in found.slopes, found.chosen, found.additive, found.median:
        assert table["gamboost"].tolist() == approx(table["mboost"].tolist(), abs=5e-6)
    assert (found.aic.mstop, found.aic.value) == (45, approx(3.352738))  # as in mboost
    assert set(found.stability.selected) == {"hipcirc", "waistcirc"}
    assert found.bodyfat.filter(like="anthro").corr().min().min() > 0.85
    assert list(found.below.values()) == approx([0.9, 0.5, 0.1], abs=0.03)
    assert "selection frequency" in figures["stability"]
    assert found.splines.to_frame()["risk"].min() < found.with_tree.to_frame()["risk"].min()
    assert found.importance.to_frame()["share"].idxmax() == "waistcirc"
    assert "waistcirc" in figures["tree"]  # which only the tree reads


def test_longitudinal(run):
    found, figures = run("longitudinal")
    alone, left = found.alone.to_frame()["sd"], found.left.to_frame()["sd"]
    assert alone.round().tolist() == [11, 7] and left.round(1).tolist() == [5, 1.5, 1.9]
    assert estimate(found.continents)["Europe"] == approx(16, abs=0.5)
    assert found.continents.to_frame().loc["Europe", "lower"] > 5
    assert set(found.slopes["country"][:2]) == {"Zimbabwe", "Botswana"}
    assert set(found.slopes["country"][-2:]) == {"Saudi Arabia", "Oman"}
    assert (found.predicted["95%"] - found.predicted["5%"]).tolist() == approx([7, 20], abs=0.6)
    assert found.predicted["std"].iloc[1] == approx(found.held_out.scores["rmse"], rel=0.1)
    assert found.diagnostics.autocorrelation.eval("autocorrelation > upper").iloc[0]
    assert "random slope of decade" in figures["effects"]


def test_survival(run):
    found, figures = run("survival")
    assert estimate(found.therapy)["yes"] == approx(0.64, abs=0.01)
    assert estimate(found.nodes)[[5, 20]].tolist() == approx([1.9, 4], rel=0.06)
    tests = found.tests.to_frame()
    assert set(tests.query("adjusted < 0.05").index) == {"horTh", "age", "pnodes", "progrec"}
    assert tests["p"].idxmin() == "pnodes" and "hazard ratio" in figures["nodes"]
    assert found.five_years.is_monotonic_decreasing  # fewer nodes and therapy both help
    assert found.five_years.iloc[[0, -1]].tolist() == approx([0.7, 0.19], abs=0.01)
    assert found.evaluation.scores["cindex"] == approx(0.7, abs=0.01)
    assert found.evaluation.by_time.eval("brier < null_brier").all()
    p = found.diagnostics.proportional_hazards["p"]
    assert p.nsmallest(2).index.tolist() == ["bbs(log1p(estrec))", "bmono(tgrade)"]
    assert p["global"] < 0.05 < p[["bols(horTh)", "bmono(log(pnodes))"]].min()
    clear = found.slopes.drop("age")
    assert (np.sign(clear["Cox"]) == -np.sign(clear["Weibull"])).all()
    assert clear.loc["horThyes", "Weibull"] == approx(0.29, abs=0.01)
    assert "12 nodes, none" in figures["curves"] and "hazard ratio" in figures["effects"]
    assert "at risk" in figures["risk_groups"]


@pytest.mark.slow
def test_figures(run):
    found, figures = run("figures")
    assert "hazard ratio against 1" in figures["ratios"] and "at risk" in figures["calibration"]
    by_income = found.straight.residuals().groupby(pd.qcut(found.world["gdpPercap"], 5, False))
    assert by_income.mean()[0] < -2 and by_income.mean()[2] > 1
    assert found.curved.risk()[-1] < found.straight.risk()[-1]


def test_centiles(run):
    found, figures = run("centiles")
    assert found.below["Box-Cox t"].tolist() == approx(found.levels, abs=0.015)
    assert found.below.loc[0.03, "normal"] < 0.015 and found.below.loc[0.5, "normal"] > 0.54
    assert found.skewed.summary().to_frame().loc["tau: bbs(sqrt(age))", "df"] == 0
    ten = found.table.set_index("age").loc[10]
    assert ten["90%"] < 21 < ten["97%"] and ten["97%"] - ten["50%"] > 1.5 * (ten["50%"] - ten["3%"])
    assert found.patients["centile"].tolist() == approx([96, 50], abs=1.5)
    assert "97%" in figures["centiles"] and "BMI" in figures["centiles"]


@pytest.mark.slow
def test_prediction_model(run):
    found, figures = run("prediction_model")
    assert found.scores.loc["auc"].tolist() == approx([0.77, 0.73], abs=0.01)
    assert found.scores.loc["calibration_slope", "held out"] == approx(1, abs=0.1)
    assert found.risk == approx(found.model.predict(found.record, type="response").item())
    assert found.risk > 1.5 * found.patients["relapse"].mean()
    assert found.in_sql["risk"].tolist() == approx(found.in_sql["in Python"].tolist(), rel=1e-9)
    assert abs(found.aucs.mean().diff().iloc[1]) < found.aucs.std().min()
    parts = found.loaded.explain(found.record).to_frame()["contribution"]
    assert parts.nlargest(2).index.tolist() == ["bmono(log(pnodes))", "bbs(log1p(progrec))"]
    assert "pnodes" in figures["explanation"]
    assert gb.load("relapse.gamboost").terms == found.model.terms


@pytest.mark.slow
def test_monotone(run):
    found, figures = run("monotone", "--small")
    assert (found.errors.idxmin(axis=1) == "cumulative").all()
    assert found.errors.loc[(500, 0.1), "per step"] > 3 * found.errors.loc[(500, 0.1), "free"]
    assert np.diff(found.graded.effect("tgrade")["effect"]) == approx(-1.2, abs=0.2)
    assert "I II III" in figures["ordinal"]


@pytest.mark.slow
def test_selection_bias(run):
    found, figures = run("selection_bias", "--small")
    for shares in found.shares.values():
        table = shares.unstack(0)
        assert table.sum().tolist() == approx([1, 1, 1])
        gap = table.loc["with"] - table.loc["against"]
        assert gap["gradient"] > 0.3 and gap["Fisher"] < 0.15
    assert "Fisher, balanced" in figures["information"]
    steps = found.paces["steps", "fisher"] / found.paces["steps", "gradient"]
    assert steps.iloc[0] == approx(1, abs=0.2) and steps.iloc[1] < 0.3 and steps.iloc[2] > 3
    remedies = ["equal df", "balanced"]
    assert found.null.loc["naive", 10] > 0.5 > found.null.loc[remedies, 10].max()
    assert found.noise_factor.loc[("factor selected", "naive"), 10] == 1
    for table in found.noise_factor, found.real_factor:
        assert table.loc["squared error", 10].idxmax() == "naive"
    assert found.rival["naive"] > 0.9 and found.rival[remedies].max() < 0.1
    assert "Simulated data" in figures["bias"]


def test_decomposition(run):
    found, figures = run("decomposition")
    assert found.slopes["bdecomp"] == approx(found.slopes["least squares"], abs=0.05)
    assert found.slopes["uncentred"] == 0 < found.slopes["center = TRUE"] < found.slopes["bdecomp"]
    first = found.first.to_frame()
    assert first["rss"].idxmin() == first["selected"].idxmax() == "bbs(log(gdpPercap))"
    population = found.importance.to_frame().loc["pop"]
    assert population["selfreq"] == approx(0.15, abs=0.02) and population["share"] < 0.01
    assert found.choice["choice"].tolist() == ["smooth", "linear", "none", "levels"]
    assert figures["step_1"].count(", selected") == 1


def test_zero_heavy_counts(run):
    found, figures = run("zero_heavy_counts")
    scores = found.scores
    assert scores.loc["Poisson", "loss"] > 2 * scores["loss"].iloc[1:].max()
    assert np.ptp(scores["loss"].iloc[1:4].to_numpy()) < 0.03
    assert scores.loc["Poisson", "above the 95% quantile"] == approx(0.15, abs=0.01)
    missed = (scores["zeros"] - scores.loc["observed", "zeros"]).abs()
    assert missed["Poisson"] > 3 * missed.drop("Poisson").max()
    assert "zero-inflated" in figures["centiles"] and "logit nu" in figures["effects"]


def test_zero_heavy_counts_in_its_small_form(run):
    scores = run("zero_heavy_counts", "--small")[0].scores
    assert scores.loc["Poisson", "loss"] > 2 * scores["loss"].iloc[1:].max()
    missed = (scores["zeros"] - scores.loc["observed", "zeros"]).abs()
    assert missed["Poisson"] > 0.1 and missed.drop("Poisson").max() < 0.05


def test_censoring_weights(run):
    found, figures = run("censoring_weights")
    assert (found.weights > 0).sum() == 46
    assert (found.aic.mstop, found.aic.value) == (98, approx(0.8481463))  # as in mboost
    assert len(found.slopes) == 10
    none, by_aic, least = found.held_out.values()
    assert by_aic == approx(none, rel=0.03) and least == approx(0.9 * none, rel=0.03)
    assert found.months["no nodes"] < 60
    assert found.months["no nodes"] - found.months["ten nodes"] == approx(4, abs=0.5)
    assert "ten nodes" in figures["curves"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "code", "complaint"),
    [
        ("[Home](../index.md#home)", "pass", None),
        ("", "1 / 0", "ZeroDivisionError"),
        ("", "import warnings; warnings.warn('Mind this')", "Mind this"),
        ("[Lost](../lost.md)", "pass", "links to ../lost.md"),
        ("[Home](../index.md#lost)", "pass", "does not contain an anchor"),
    ],
)
def test_the_site_runs_a_tutorial_and_refuses_a_faulty_one(tmp_path, text, code, complaint):
    pytest.importorskip("mkdocs_jupyter")
    tutorials = tmp_path / "docs" / "tutorials"
    tutorials.mkdir(parents=True)
    (tutorials.parent / "index.md").write_text("# Home\n")
    (tutorials / "simulated_kites.py").touch()
    (tutorials / "one.py").write_text(
        f'# %% [markdown]\n# # One\n#\n# {text}\n\n# %% tags=["script"]\nunseen\n\n'
        f"# %%\n{code}\nprint(6 * 7)\n"
        'from matplotlib import pyplot\npyplot.figure().savefig("drawn.png")\n'
    )
    (tmp_path / "mkdocs.yml").write_text(
        f"INHERIT: {PROJECT / 'mkdocs.yml'}\nnav: [index.md, tutorials/one.py]\n"
        f"hooks: [{PROJECT / 'docs' / 'tutorial_pages.py'}]\nextra_css: []\n"
    )
    command = [sys.executable, "-m", "mkdocs", "build", "--config-file", tmp_path / "mkdocs.yml"]
    built = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)
    if complaint:
        assert built.returncode and complaint in built.stderr
    else:
        folder = tmp_path / "site" / "tutorials" / "one"
        page = (folder / "index.html").read_text(encoding="utf-8")
        assert "<code>42\n" in page and 'href="../../#home"' in page and 'src="drawn.png"' in page
        assert (folder / "drawn.png").exists() and not (PROJECT / "drawn.png").exists()
        assert "unseen" not in page and 'src="http' not in page
