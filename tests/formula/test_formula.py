import builtins
import contextlib
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tables import D, quiet, simulated

import gamboost as gb
from gamboost.formula.parser import parse
from gamboost.frame.expression import Call, Literal, Name, source

PIECES = [*"xzgy.~+-*/:^(),=[]{}`'\" !<>|&%$#\n\\", "bbs(", "bols(", "bmono(", "log(", "c(", "I("]
PIECES += ["%X%", "%O%", "%+%", "df", "knots", "by", "1", "0", "2.5", "1e999", "TRUE", "NULL"]
PIECES += ["offset(", "__import__('os')", "x.__class__", "lambda", "list(", "poly(", "factor("]
texts = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@settings(max_examples=500)
@given(st.one_of(st.text(max_size=30), texts))
def test_any_text_parses_to_a_stable_spelling_or_raises_the_formula_error(text):
    with contextlib.suppress(gb.FormulaError):
        spelled = str(parse(text))
        assert str(parse(spelled)) == spelled


@given(st.text(), st.text(min_size=1), st.floats(0, 1e300))
def test_a_file_spells_any_name_text_and_number_exactly(text, name, number):
    call = Call("f", (Literal(text), Name(name), Name("np.pi"), Literal(abs(number))))
    assert parse(source(call)) == call


GRAMMAR = {
    "NUMBER": ["x", "z", "v", "log(x)", "I(NUMBER^2)", "scale(NUMBER)", "pmin(NUMBER, z)",
               "I(NUMBER - 2 * NUMBER)", "ifelse(NUMBER > median(x), NUMBER, 0)"],
    "FACTOR": ["g", "h", "o", "factor(g)", "I(NUMBER > mean(z))", "relevel(g, 'b')"],
    "VARIABLE": ["NUMBER", "NUMBER", "FACTOR"],
    "OPTION": ["df = 5", "by = VARIABLE", "lambda = 2", "degree = 2", "boundary.knots = NULL"],
    "TERM": ["bols(VARIABLE)", "bols(VARIABLE, VARIABLE, df = 2)", "brandom(FACTOR, df = 1.5)",
             "bbs(NUMBER, knots = 4, OPTION)", "bbs(NUMBER, knots = 3, center = TRUE, df = 1)"],
    "gamboost": ["VARIABLE", "TERM", "TERM %+% TERM", "TERM %X% TERM", "bdecomp(VARIABLE)",
                 "bmono(NUMBER, knots = 4, OPTION)", "gamboost + gamboost", "TERM + gamboost"],
    "glmboost": ["VARIABLE", "VARIABLE", "poly(NUMBER, 2)", "glmboost + glmboost",
                 "(glmboost):VARIABLE", "VARIABLE * (glmboost)", "(glmboost + VARIABLE)^2",
                 "FACTOR/VARIABLE", "glmboost - z"],
}  # fmt: skip


def sentence(rng, symbol):
    return re.sub("|".join(GRAMMAR), lambda m: sentence(rng, m[0]), rng.choice(GRAMMAR[symbol]))


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
def test_a_random_formula_is_refused_or_gives_a_model_that_predicts_its_fit(fit, tmp_path):
    rng, data, fitted = np.random.default_rng(0), simulated(80), 0
    for draw in range(200):
        text = sentence(rng, fit.__name__)
        if draw % 4 == 0:  # a slip of the pen
            at = rng.integers(len(text))
            text = text[:at] + rng.choice(PIECES) + text[at + rng.integers(2) :]
        with quiet():
            try:
                model = fit(f"y ~ {text}", data, mstop=3)
            except ValueError:
                continue
            model.save(tmp_path / "model")
            predicted = gb.load(tmp_path / "model").predict(data[::-2])
        assert_allclose(predicted, model.fitted()[::-2], atol=1e-8, err_msg=text)
        assert model.risk()[-1] == pytest.approx(((data["y"] - model.fitted()) ** 2).sum()), text
        fitted += 1
    assert 120 < fitted < 200


@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
@pytest.mark.parametrize(
    "code", ["open({!r}, 'w')", "I(exec(\"open({!r}, 'w')\"))", "x:open({!r}, 'w')"]
)
def test_a_formula_runs_no_code(fit, code, tmp_path):
    with pytest.raises(gb.FormulaError):
        fit("y ~ " + code.format(str(tmp_path / "made")), D)
    assert not list(tmp_path.iterdir())


def test_names_never_come_from_the_caller(monkeypatch):
    monkeypatch.setattr(builtins, "degrees", 3, raising=False)
    with pytest.raises(gb.FormulaError, match="'degrees' is not a column"):
        gb.gamboost("y ~ bbs(x, df = degrees)", D)
    assert (
        gb.gamboost("y ~ bbs(x, df = degrees)", D, objects={"degrees": 3}).extract("df").item() == 3
    )


def test_the_three_spellings_give_one_model():
    r = "y ~ bbs(x, boundary.knots = c(0, 24), cyclic = TRUE, lambda = 2) + bols(log(z^2), by = g)"
    python = (
        "y ~ bbs(x, boundary_knots=[0, 24], cyclic=True, lambda_=2) + bols(np.log(z**2), by='g')"
    )
    built = [gb.bbs("x", boundary_knots=[0, 24], cyclic=True, lambda_=2), "bols(log(z^2), by = g)"]
    models = [gb.gamboost(formula, D) for formula in (r, python, gb.Formula("y", built))]
    for model in models:
        assert model.terms == r.removeprefix("y ~ ").split(" + ")
        assert_array_equal(model.fitted(), models[0].fitted())


def test_bare_variables_and_the_dot():
    data = D.assign(id=range(12), w=1.0)
    model = gb.gamboost("y ~ . - id", data, weights="w", dfbase=3)
    assert model.terms == ["bbs(x, df = 3)", "bbs(z, df = 3)", "bols(g)"]
    assert gb.gamboost("y ~ bbs(z) + .", D, baselearner="bols").terms == [
        "bbs(z)",
        "bols(x)",
        "bols(g)",
    ]


@pytest.mark.parametrize(
    ("right", "message", "at"),
    [
        ("bbs(x, knot = 5)", "'knots'", "knot"),
        ("bbs(xx)", "Did you mean 'x'", "xx"),
        ("bbz(x)", "Did you mean 'bbs'", "bbz"),
        ("bbs(x + bols(z)", "never closed", "(x"),
        ("bbs(x) bols(z)", "Unexpected", "bols"),
        ("bbs(z) + bbs(x, df = 1)", None, None),
        ("bbs(z) + s(x)", r"write bbs\(\)", "s(x"),
        ("bbs(z) + bbs(D$x)", "write x", "$"),
        ("bbs(z) + bbs(x[1])", "pick among the data's rows", "["),
        ("bols(z) + bbs(x, knots = 1e6)", "knots", "bbs"),
        ("bspatial(x, z, knots = 900)", "limit", "bspatial"),
        ("bkernel(x)", "not available", "bkernel"),
    ],
)
def test_an_error_points_at_its_place(right, message, at):
    with (
        pytest.raises(ValueError, match=message or r"bbs\(x, df = 1\).*below 2") as caught,
        quiet(),
    ):
        gb.gamboost(f"y ~ {right}", D)
    if at:
        *_, text, pointer = str(caught.value).splitlines()
        assert text[pointer.index("^") :].startswith(at)


@pytest.mark.parametrize("right", ["x*z", "x:z"])
def test_an_interaction_is_refused_with_its_spellings(right):
    with pytest.raises(gb.FormulaError, match=r"by = z.*%X%.*bspatial.*I\(x \* z\)"):
        gb.gamboost(f"y ~ {right}", D)


def test_deep_nesting_is_refused():
    with pytest.raises(gb.FormulaError, match="50 levels"):
        gb.gamboost("y ~ " + "I(" * 5000 + "x" + ")" * 5000, D)


def test_five_thousand_terms():
    rng = np.random.default_rng(0)
    data = {f"x{j}": column for j, column in enumerate(rng.normal(size=(5000, 30)))}
    formula = "y ~ " + " + ".join(f"bols({name})" for name in data)
    model = gb.gamboost(formula, data | {"y": data["x4321"]}, mstop=3)
    assert model.selected().tolist() == [4321] * 3


@pytest.mark.parametrize(
    "name", ["PM2.5", "body mass (kg)", "höhe", "class", "df", "a$b$", "effect"]
)
def test_any_column_name_works(name):
    data = simulated()[["x", "z", "y"]]
    renamed = data.rename(columns={"x": name})
    spelled = f"`{name}`" if set(name) & set(" $") else name
    for right in ["bbs({})", "bols(z, by = {})", "bmono({})", "bspatial({}, z, knots = 3)", "."]:
        model = gb.gamboost(f"y ~ {right.format(spelled)}", renamed, mstop=5)
        plain = gb.gamboost(f"y ~ {right.format('x')}", data, mstop=5)
        assert_allclose(model.predict(renamed), plain.fitted())
        assert_allclose(model.effect(name)["effect"], plain.effect("x")["effect"])


def test_a_function_of_ones_own():
    model = gb.gamboost("y ~ bols(double(x))", D, objects={"double": lambda x: 2 * x})
    assert_allclose(model.predict(D), gb.gamboost("y ~ bols(x)", D).fitted())


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda x: x - x.mean(), "depends on the other rows"), (lambda x: x[1:], "11 values for 12")],
)
def test_a_function_must_work_row_by_row(function, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost("y ~ bols(f(x))", D, objects={"f": function})


@pytest.mark.parametrize(
    ("variable", "groups"),
    [
        ("cut(x, c(0, 4, 12))", D["x"] > 4),
        ("cut(x, c(1, 4, 12), right = FALSE, include.lowest = TRUE)", D["x"] >= 4),
        ("factor(as.integer(x / 7))", D["x"] >= 7),
        (
            'factor(g, levels = c("c", "a", "b"), labels = 1:3), contrasts.arg = contr.sum',
            D["g"],
        ),
        ("I(g %in% chosen)", D["g"] != "b"),
    ],
)
def test_functions_that_make_factors(variable, groups):
    model = gb.gamboost(f"y ~ bols({variable})", D, mstop=1, nu=1, objects={"chosen": {"a", "c"}})
    assert_allclose(model.fitted(), D.groupby(groups)["y"].transform("mean"))


def test_as_numeric_does_not_guess_between_labels_and_ranks():
    with pytest.raises(gb.FormulaError, match="them or their ranks"):
        gb.gamboost("y ~ bols(as.numeric(g))", D.assign(g=["0", "10", "50"] * 4))
