"""Tables whose rows are not plain: with frequencies, follow-up or gaps, or absent from a file."""

import numpy as np
import pytest
from reports import in_words, value, written
from tables import SURVIVAL, quiet, simulated

import gamboost as gb


def cells(seed=0):
    data = simulated(600, seed)
    return data.groupby(["g", "yes"], observed=True).size().reset_index(name="n")


def reloaded(model, folder):
    model.save(folder / "model")
    return gb.load(folder / "model")


def test_a_frequency_table_counts_its_cases(tmp_path):
    model, yes = gb.gamboost("yes ~ g", cells(), weights="n"), simulated(600)["yes"].sum()
    report = in_words(model, tmp_path)
    assert "fitted to 600 observations in 8 rows" in report.text
    assert f"outcomes were {600 - yes} “no” and {yes} “yes”" in report.text
    assert [row[0] for row in report.table("Odds ratio")] == ["g", "b vs a", "c vs a", "d vs a"]
    assert "not scored out of sample. The rows are cells" in report.text
    assert "No residuals are shown. The rows are cells" in report.text
    report = in_words(model, tmp_path, folds=gb.cv(model, "kfold", 4, seed=1))
    assert any("scores too poor" in caution for caution in report.cautions)
    assert "table of 8 weighted rows" in in_words(model, tmp_path, newdata=cells(1)).text
    with pytest.raises(ValueError, match="are training rows"):
        in_words(model, tmp_path, newdata=cells())


def test_precisions_are_not_cases(tmp_path):
    data = simulated().assign(w=9, doc=["SECRET"] + ["a", "b"] * 44 + ["a"])
    model = gb.gamboost("y ~ doc", data, weights="w", mstop=5)
    text = in_words(model, tmp_path, folds=gb.cv(model, "kfold", 2, seed=1)).text
    assert "fitted to 90 observations." in text
    assert "SECRET" not in text


@pytest.mark.parametrize("family", [gb.CoxPH(), gb.Weibull()], ids=str)
def test_survival_is_drawn_over_the_follow_up(tmp_path, family, monkeypatch):
    def entering(seed):
        return simulated(300, seed).assign(age=lambda x: 70 + x.z, exit=lambda x: x.age + x.time)

    drawn = []
    monkeypatch.setattr("gamboost.plotting.survival.draw", lambda groups, *_: drawn.append(groups))
    with quiet():
        model = gb.gamboost("Surv(age, exit, event) ~ bols(x)", entering(0), family, mstop=20)
    report = in_words(model, tmp_path, newdata=entering(1), labels={"age": "Years"})
    for group in drawn[0].values():
        assert len(group.observed) >= 5
        assert group.observed.index.min() >= 70
    follow_up, unit = report.text.split("from entry was ")[1].split(", ")[:2]
    assert 1 < value(follow_up) < 5
    assert unit.startswith("on the time scale “Years”.")
    assert "at risk only from their entry" in report.text


def test_risks_by_a_time(tmp_path):
    data, new = (simulated(300, seed).rename(columns={"time": "futime"}) for seed in (0, 1))
    model = gb.gamboost("Surv(futime, event) ~ bols(x)", data, gb.CoxPH(), mstop=30)
    report = written(model, tmp_path, newdata=new, times=[1], labels={"futime": "Days"})
    ((_, events, *_, slope),) = report.table("Days")
    assert value(events) == (new["event"] & (new["futime"] <= 1)).sum()
    expected = model.evaluate(new, times=[1]).scores["calibration_slope_1"]
    assert value(slope) == pytest.approx(expected, abs=0.005)
    assert {"Days", "Days: 1", "observed risk"} <= set(report.drawn_texts)
    assert "Judge by the concordance index" in report.text


def test_the_median_follow_up_treats_events_as_censored(tmp_path):
    data = simulated().assign(time=np.arange(1.0, 91), event=np.arange(90) < 59)
    model = gb.gamboost(f"{SURVIVAL} ~ bols(x)", data, gb.CoxPH(), mstop=2)
    assert "median follow-up was 75.0." in in_words(model, tmp_path, newdata=simulated(seed=1)).text


def test_kept_missing_values_are_counted(tmp_path):
    data = simulated()
    data.loc[:6, "x"], data.loc[:2, "g"] = np.nan, np.nan
    model = gb.gamboost("y ~ x + g + z", data, missing="keep", mstop=5)
    report = in_words(model, tmp_path, newdata=simulated(seed=1))
    assert "x (7 missing) and g (3 missing) were kept, by the missing-indicator" in report.text
    assert any("only partly adjusted" in caution for caution in report.cautions)
    assert "in x and g were kept, by" in in_words(reloaded(model, tmp_path), tmp_path).text


def test_a_loaded_model_does_not_vouch_for_new_rows(tmp_path):
    model = reloaded(gb.gamboost("y ~ x + g", simulated(), mstop=5), tmp_path)
    with pytest.raises(ValueError, match="newdata is the training table"):
        in_words(model, tmp_path, newdata=simulated()[::-1])
    report = in_words(model, tmp_path, newdata=simulated()[:50])
    assert any("could not be checked" in caution for caution in report.cautions)
    assert "had not seen" not in report.text


@pytest.mark.parametrize(
    ("fit", "formula", "options", "is_known"),
    [
        (gb.gamboost, "y ~ x + doc", {}, True),
        (gb.gamboost, "y ~ bols(x, by = doc)", {}, True),
        (gb.gamboost, "grade ~ doc", {"family": gb.Multinomial()}, True),
        (gb.glmboost, "y ~ x + doc", {}, True),
        (gb.gamboostLSS, {"mu": "y ~ bols(x)", "sigma": "y ~ doc"}, {}, True),
        (gb.gamboost, "y ~ x + doc", {"weights": "w"}, False),
    ],
)
def test_a_loaded_model_names_only_levels_known_to_be_large(
    tmp_path, fit, formula, options, is_known
):
    doc = ["ASECRET"] + ["SECRET"] * 4 + ["five"] * 5 + ["common", "usual"] * 40
    data = simulated().assign(doc=doc, w=[50] + [1] * 89)
    with quiet():
        model = reloaded(fit(formula, data, mstop=5, **options).refit(), tmp_path)
    report = written(model, tmp_path)
    shown = report.source + "".join(report.drawn_texts)
    assert "SECRET" not in shown
    assert ("five" in shown) == ("usual" in shown) == is_known


@pytest.mark.parametrize(("count", "is_drawn"), [(1, False), (20, True)])
def test_few_missing_values_show_no_effect(tmp_path, monkeypatch, count, is_drawn):
    data, drawn = simulated(200), []
    data.loc[: count - 1, ["x", "g"]] = None
    monkeypatch.setattr("gamboost.report.effects.draw", lambda x, *_: drawn.extend(x))
    gb.gamboost("y ~ x + g", data, missing="keep").report(tmp_path / "report.html")
    curve, levels = drawn
    assert bool(curve.missing) == ("(missing)" in levels.x) == is_drawn


def test_one_heavy_row_does_not_make_a_level_common(tmp_path):
    data = simulated(200).assign(w=[40] + [1] * 199, g=["Loner"] + ["a", "b"] * 99 + ["a"])
    gb.gamboost("count ~ g", data, gb.Poisson(), weights="w").report(path := tmp_path / "r.html")
    assert "Loner" not in path.read_text("utf-8") and "b vs a" in path.read_text("utf-8")
