"""What a report says must be true of its model."""

import numpy as np
import pytest
from reports import in_words, value
from tables import SURVIVAL, quiet, simulated

import gamboost as gb
from gamboost.families.base import BUILT_IN
from gamboost.report import wording
from gamboost.report.families import WORDS


def three_folds(model, **options):
    return gb.cv(model, "kfold", 3, seed=1, **options)


@pytest.fixture(scope="module")
def model():
    return gb.gamboost("y ~ x + g + bols(z)", simulated(), mstop=30)


def test_every_family_has_words_for_each_predictor():
    assert WORDS.keys() == BUILT_IN.keys()
    for name, kind in BUILT_IN.items():
        if isinstance(links := getattr(kind, "links", None), dict):
            assert len(WORDS[name].predictors) == len(links)


def test_the_data_are_described(tmp_path):
    data = simulated().assign(w=np.arange(90) % 3)
    data.loc[:5, "x"] = np.nan
    formula = 'count ~ bmono(x, constraint = c("increasing", "concave")) + offset(log(time))'
    with quiet("Dropped"):
        model = gb.gamboost(formula, data, gb.Poisson(), weights="w", mstop=10)
    report = in_words(model, tmp_path, folds=three_folds(model))
    for words in [
        "fitted to 84 observations in 56 rows",
        "Missing values in x excluded 6 of the 90 rows",
        "A weight of 0 excluded 28 rows",
        "weighted by w, as frequencies that sum to 84",
        "is not estimated: log(time)",
        "a Poisson model. The predictor described the mean, with a log link",
        "The effect of x was constrained to be increasing and concave",
        "3-fold cross-validation, with folds that the analyst supplied",
    ]:
        assert words in report.text


@pytest.mark.parametrize(("family", "warns"), [(gb.Poisson(), True), (gb.NBinomial(), False)])
def test_overdispersion_is_pointed_out(tmp_path, family, warns):
    model = gb.gamboost("I(3 * count) ~ bols(x)", simulated(), family)
    cautions = in_words(model, tmp_path, newdata=simulated(seed=1)).cautions
    assert any("overdispersed" in caution for caution in cautions) == warns


@pytest.mark.parametrize(
    ("change", "words", "caution"),
    [
        (lambda m: m[5], "records no tuning", "stopped too early"),
        (lambda m: m[0], "holds 0 of 3 candidate terms", "no iterations"),
        (lambda m: m.tune(), "tuned by empirical Bayes", None),
        (lambda m: m.aic().model, "minimise the corrected AIC", None),
        (lambda m: m.refit(), "The terms were fitted by penalised likelihood", None),
        (lambda m: m.tune().deselect(0.2), "less than 20% of the reduction", None),
        (lambda m: m.cvrisk(gb.cv(m, B=2, seed=1)).model, "in 2 bootstrap samples", None),
        (lambda m: m[5].cvrisk(three_folds(m), extend=False).model, "in 3-fold", "too early"),
        (lambda m: m.update(validation=simulated(seed=1), mstop=5), "early stopping", "too early"),
    ],
)
def test_the_tuning_is_described(model, tmp_path, change, words, caution):
    with quiet("still falling|least"):
        changed = change(model)
    report = in_words(changed, tmp_path, newdata=simulated(seed=2))
    assert words in report.text
    assert [caution in x for x in report.cautions] == [True] * bool(caution)


def test_the_numbers_are_those_of_the_models_calls(tmp_path):
    model = gb.gamboost(f"{SURVIVAL} ~ bols(x) + g", simulated(), gb.CoxPH(), mstop=30)
    report = in_words(model, tmp_path, seed=3, times=[1])
    x_name, slope, g_name, *levels = report.table("Hazard ratio")
    assert [*x_name, *g_name, slope[0]] == ["x", "g", "per increase of 0.1"]
    expected = model.contrast("x", 0.6, reference=0.5, type="ratio").to_frame()["estimate"].item()
    assert value(slope[1]) == pytest.approx(expected, abs=0.005)
    ratios = model.contrast("g", type="ratio").to_frame()
    assert levels == [
        [f"{x.Index} vs a", f"{x.estimate:.2f}", f"{x.lower:.2f} to {x.upper:.2f}"]
        for x in ratios.itertuples()
    ]
    tests = {name: p for name, p, _ in report.table("Adjusted p")}
    assert value(tests["g"]) == pytest.approx(model.anova().to_frame().loc["g", "p"], abs=0.005)
    scores = model.evaluate(seed=3, times=[1]).scores
    assert report.score("Concordance index") == round(scores["cindex"], 3)
    assert value(report.table("Brier")[0][3]) == round(scores["brier_1"], 3)


def test_each_predictor_has_its_terms_in_the_users_words(tmp_path):
    formulas = {"mu": "y ~ exp(x) + bols(z)", "sigma": "y ~ g"}
    model = gb.gamboostLSS(formulas, simulated(), mstop=5)
    text = in_words(model, tmp_path, labels={"x": "dose"}, newdata=simulated(seed=1)).text
    assert "terms for mu were: a smooth effect of exp(dose); a linear effect of z." in text
    assert "terms for sigma were: a categorical effect of g." in text
    assert "Ratios of the standard deviation (sigma)." in text


@pytest.mark.parametrize(
    ("response", "family", "opening"),
    [
        (SURVIVAL, gb.CoxPH(), "Hazard ratios."),
        ("yes", gb.Binomial(), "Odds ratios."),
        ("count", gb.Poisson(), "Rate ratios."),
        ("time", gb.GammaReg(), "Ratios of the mean."),
    ],
)
def test_ratios_are_called_ratios(tmp_path, response, family, opening):
    model = gb.gamboost(f"{response} ~ bols(x)", simulated(), family, mstop=5)
    text = in_words(model, tmp_path, newdata=simulated(seed=1)).text
    assert f"{opening} Each row" in text
    assert f"{opening} Each panel" in text
    assert "Effects on" not in text


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_terms_and_booleans_are_in_plain_words(tmp_path, fit):
    data = simulated().assign(year=np.arange(90) % 3)
    model = fit("y ~ log(x) + factor(year) + h", data, mstop=5)
    options = {"newdata": simulated(seed=1).assign(year=1)}
    text = in_words(model, tmp_path, labels={"x": "dose (mg)"}, **options).text
    for words in "effect of log-transformed dose (mg)", "effects of year and h", "yes vs no":
        assert words in text
    assert "ill vs no" in in_words(model, tmp_path, labels={True: "ill"}, **options).text


def test_estimates_are_credited_to_their_fit(tmp_path):
    model = gb.gamboost("count ~ bols(x) + (1 | o)", simulated(), gb.NBinomial(), mstop=5)
    for own, name in (model, "the boosted model"), (model.refit(), "the refit"):
        text = in_words(own, tmp_path, newdata=simulated(seed=1)).text
        theta = f"theta (the variance is mean + mean²/theta) was {wording.number(own.nuisance())}"
        assert f"In {name}, the dispersion parameter {theta}" in text
        assert f"Variance components of {name}" in text
        assert f"The shape is that of the estimate in {name}" in text


def test_default_folds_keep_groups_whole(tmp_path):
    data = simulated().assign(site=np.arange(90) % 6)
    data["y"] += data["site"]
    model = gb.gamboost("y ~ bols(x) + (1 | site) + (1 | g)", data, mstop=5)
    report = in_words(model, tmp_path)
    assert "Each level of site stayed within one fold" in report.text
    assert "The levels of g were divided between folds" in report.text
    rmse = report.score("Root mean squared error")
    assert rmse == pytest.approx(model.evaluate(seed=0).scores["rmse"], abs=0.005)
    assert rmse > 3 * model.residuals().std()
    assert value(report.table("Group")[0][2]) == pytest.approx(
        model.variance_components().to_frame()["sd"][0], abs=0.005
    )


def test_folds_of_groups_serve_the_scores_too(model, tmp_path):
    folds = three_folds(model, groups="o")
    tuned = model.cvrisk(folds).model
    report = in_words(tuned, tmp_path)
    assert "the same division of the observations as in tuning" in report.text
    expected = tuned.evaluate(folds=folds).scores["rmse"]
    assert report.score("Root mean squared error") == round(expected, 3)

    tuned.save(tmp_path / "model")
    (caution,) = in_words(gb.load(tmp_path / "model", simulated()), tmp_path).cautions
    assert "folds of the tuning could not be used" in caution


@pytest.mark.parametrize("rows", [slice(None), slice(60, None)])
def test_training_rows_are_not_scored_as_new(model, tmp_path, rows):
    with pytest.raises(ValueError, match="100% of the rows of newdata are training rows"):
        in_words(model, tmp_path, newdata=simulated()[rows])


def test_discrete_rows_may_repeat_by_chance(tmp_path):
    model = gb.gamboost("yes ~ g + h", simulated(), mstop=5)
    assert "table of 90 observations" in in_words(model, tmp_path, newdata=simulated(seed=1)).text


def test_residuals_do_not_share_the_noise_of_a_simulation(tmp_path):
    """The simulated x is the first draw from the seed 0, which is also the report's default."""
    model = gb.gamboost("yes ~ bols(x)", simulated(1000, seed=0), mstop=200)
    text = in_words(model, tmp_path, newdata=simulated(seed=1)).text
    assert float(text.split("a standard deviation of ")[1][:4]) == pytest.approx(1, abs=0.07)


def test_a_loaded_model_says_what_it_lacks(model, tmp_path):
    model.save(tmp_path / "model")
    report = in_words(gb.load(tmp_path / "model"), tmp_path)
    for lack in "No contrasts or tests are given", "not scored out of sample", "No residuals":
        assert lack in report.text
    assert "Score" not in [header[0] for header, *_ in report.tables]

    model.refit().save(tmp_path / "model")
    report = in_words(gb.load(tmp_path / "model"), tmp_path, newdata=simulated(seed=1))
    assert report.table("Difference") == in_words(model, tmp_path).table("Difference")
    assert "No tests are given" in report.text
    assert report.score("Root mean squared error") > 0


def test_episodes_are_not_cross_validated_without_their_subjects(tmp_path):
    data = simulated().assign(start=[0.0, 1.0] * 45, stop=lambda x: x.start + 1 + x.start * x.z)
    data["event"] &= data["start"] > 0
    model = gb.gamboost("Surv(start, stop, event) ~ bols(x)", data, gb.CoxPH(), mstop=5)
    assert "may be episodes of one subject" in in_words(model, tmp_path).text


def test_a_fault_is_not_passed_off_as_a_reason(model, tmp_path, monkeypatch):
    def broken(*_, **__):
        raise ValueError("a bug")

    monkeypatch.setattr(gb.Model, "contrast", broken)
    with pytest.raises(ValueError, match="a bug"):
        in_words(model, tmp_path, newdata=simulated(seed=1))


@pytest.mark.parametrize(
    ("given", "text"),
    [(0, "0"), (0.99961, "1.00"), (-12345.6, "−12,346"), (0.012345, "0.0123"), (np.nan, "–"),
     (2e-7, "2.00e−07"), (-np.inf, "−∞")],
)  # fmt: skip
def test_numbers_are_rounded(given, text):
    assert wording.number(given) == text


def test_an_interval_sets_the_digits():
    assert wording.with_interval(1234.567, 1234.1, 1235.034) == ("1,234.57", "1,234.10 to 1,235.03")
    assert wording.with_interval(-0.004, -3.21, 3.2) == ("0.0", "−3.2 to 3.2")
    assert wording.ratio_with_interval(1.002, 1.001, 1.003) == ("1.0020", "1.0010 to 1.0030")
