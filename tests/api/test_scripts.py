"""What surrounds a formula in mboost scripts works, or the error names our way."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from tables import simulated

import gamboost as gb

DATA = simulated()
OBJECTS = {"sizes": [6, 3], "M": DATA[["x", "z"]]}


def warns(pattern):
    return pytest.warns(gb.GamboostWarning, match=pattern)


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("bbs(x) + bols(z) + bbs( x )", "bbs(x) + bols(z)"),
        ("x + offset(z) + offset(z)", "x + offset(z)"),
        ("bbs(x, by = NULL, index = NULL, knots = NULL, lambda = NULL)", "bbs(x)"),
        ("bols(x, df = NULL, lambda = NULL)", "bols(x)"),
        ("bbs(x, df = sizes[2])", "bbs(x, df = 3)"),
        ('bbs(M[, 1]) + M[, "z"]', "bbs(x) + z"),
        ("cut(x, c(-Inf, 0.5, np.inf))", "bols(x > 0.5)"),
        ("brandom(g:h, df = 4)", "brandom(g, df = 2) %X% brandom(h, df = 2)"),
        ("bols(h %in% 1)", "bols(h)"),
    ],
)
def test_two_spellings_give_one_fit(written, meant, tmp_path):
    model = gb.mboost(f"y ~ {written}", DATA, objects=OBJECTS)
    assert_allclose(model.fitted(), gb.gamboost(f"y ~ {meant}", DATA).fitted(), atol=1e-7)
    model.save(tmp_path / "model")
    rows = {**DATA[:2], "M": OBJECTS["M"][:2]}
    assert_allclose(gb.load(tmp_path / "model").predict(rows), model.fitted()[:2])


def test_what_training_decided_holds_for_a_single_new_row():
    formula = 'y ~ bols(relevel(factor(s), ref = "c")) + cut(x, 3) + bols(I(z - range(z)[1]))'
    data = DATA.assign(s=DATA["g"].astype(str))
    model = gb.gamboost(formula, data)
    for rows in data[data["s"] == "a"][:1], data[:2]:
        assert_allclose(model.predict(rows), model.fitted()[rows.index])


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_the_response_is_no_covariate(fit):
    for term in "y", "exp(y)":
        with warns("response 'y' is no covariate"):
            assert fit(f"y ~ x + {term}", DATA).terms == fit("y ~ x", DATA).terms
    with warns("'time' is in the response"):
        fit("Surv(time, event) ~ x + time", DATA, gb.CoxPH(), mstop=1)
    with warns("'count' is in the response"):
        fit("cbind(count, 3) ~ x + count", DATA, gb.Binomial("glm"))
    assert len(fit("I(y - x) ~ x", DATA).terms) == len(fit("y ~ x", DATA).terms)


def test_boost_control(capsys):
    control = gb.boost_control(mstop=7, trace=True, risk="inbag", center=False)
    model = gb.glmboost("y ~ x", DATA, control=control)
    assert "boosting" in capsys.readouterr().err
    assert_allclose(model.risk(), gb.glmboost("y ~ x", DATA, mstop=7, center=False).risk())
    with pytest.raises(ValueError, match="validation="):
        gb.boost_control(risk="oobag")


def test_reading_a_model():
    model = gb.gamboost("yes ~ bbs(x) + bols(g) + z", DATA, gb.Binomial(), mstop=2)
    assert list(model.coef(which="")) == model.terms
    assert list(model.fitted(which="bbs")) == [model.terms[0], model.terms[2]]
    assert_allclose(model.fitted(type="response"), model.predict(DATA, "response"))
    with pytest.raises(ValueError, match="no term"):
        model.coef("bmono")
    with pytest.raises(AttributeError, match=r"model = model\[50\]"):
        model.mstop = 50
    for call in model.cvrisk, model.stabsel, model.confint:
        with pytest.raises(TypeError, match="n_jobs="):
            call(papply=map)


def test_fitting_arguments():
    x, y = DATA[["x", "z"]], DATA["y"]
    assert_allclose(gb.glmboost(x=x, y=y).coef(), gb.glmboost(x, y).coef())
    with pytest.raises(TypeError, match="a formula and data, or a matrix"):
        gb.glmboost("y ~ x", DATA, x=x)
    with pytest.raises(TypeError, match="validation="):
        gb.gamboost("y ~ x", DATA, oobweights=np.ones(90))


@pytest.mark.parametrize(
    ("formula", "family", "message"),
    [
        ("Surv(time, event) ~ x", None, "CoxPH"),
        (
            "cbind(count, 3) ~ x",
            gb.Poisson(),
            r'Binomial\(type="glm"\) or BetaBinomialLSS\(\), not Poisson',
        ),
        ("g ~ x", None, "Multinomial"),
        ("grade ~ x", gb.Binomial(), "PropOdds"),
        ("time ~ x", gb.CoxPH(), r"CoxPH\(\) needs the response Surv"),
        ("Surv(z, time, event) ~ x", gb.CoxPH(), "start before its stop.*such as 0.9679"),
        ("y ~ bols(log(x - 0.5) > 0)", None, r"undefined \(NaN\) in \d+ row.*x = 0.26978"),
        ("y ~ log(count)", None, "infinite in .* count = 0"),
        ("y ~ brandom(x)", None, "holds 0.63696"),
        ("y ~ bols(g:x)", None, "two factors"),
    ],
)
def test_a_message_has_the_value_or_the_family(formula, family, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(formula, DATA, family)


def test_an_effect_follows_the_declared_order():
    data = pd.DataFrame(
        {"dose": ["low", "mid", "high"] * 9, "k": [3, 1, 2] * 9, "y": [0, 1, 2] * 9}
    )
    for name, levels in ("dose", ["low", "mid", "high"]), ("k", [3, 1, 2]):
        table = gb.gamboost(f"y ~ bmono(ordered({name}, levels = {levels}))", data).effect(0)
        assert table[name].tolist() == levels
        assert table["effect"].is_monotonic_increasing


def test_a_sum_of_effects_takes_a_multiplier_from_the_data(tmp_path):
    data = DATA.eval("temp = 8 + 15 * z")
    model = gb.gamboost("y ~ bbs(x) + bbs(x, by = temp)", data)
    model.save(tmp_path / "model")
    for table in model.effect("x"), gb.load(tmp_path / "model").effect("x"):
        assert_allclose(table["temp"], data["temp"].quantile(0.5, "lower").round(2))
        assert_allclose(table["effect"] + model.offset, model.predict(table))
    assert (model.effect(1)["temp"] == 1).all()
