"""The SQL of every kind of model gives what `predict` does."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from databases import ENGINES, assert_predicts, assert_same, selected
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, quiet, simulated

import gamboost as gb
from gamboost.families.links import LINKS
from gamboost.sklearn import GAMBoostClassifierCV, GAMBoostRegressorCV
from gamboost.sql.responses import INVERSE_LINKS

SAVED = Path(__file__).parents[1] / "saved"
DATA = simulated()
FURTHER_TERMS = [
    "bstick(x, z, knots = 9)",
    "bstick(x, g) + bstick(o, h)",
    "bbs(x, degree = 0, differences = 1) + bbs(z, degree = 0, cyclic = TRUE)",
    'bbs(x, knots = "quantile") + bbs(count)',
    "brad(x, knots = 5, args = list(smoothness = 0.5), by = h)",
    "brad(x, z, knots = 6, args = list(smoothness = 3.5))",
    "bsignal(x:v, knots = 2, by = h)",
    "bols(x) + (1 + z | o) + (1 | g/count)",
    "btree(x, g, o, h, tree_controls = list(maxdepth = 4))",
    "btree(x, g, by = h) + btree(log(abs(v)), by = I(z > 0.5))",
    "bols(poly(x, 2), by = g) + bols(cut(z, c(-Inf, 0.5, Inf)))",
]


def with_gaps(data, names="xzgoh", seed=0):
    rng = np.random.default_rng(seed)
    data = data.astype({"h": "boolean"})
    return data.assign(**{x: data[x].mask(rng.uniform(size=len(data)) < 0.15) for x in names})


def new_rows(size=40):
    """Some of the training rows, which lie on cuts and knots, and some far beyond their range."""
    other = simulated(size, seed=1)
    wider = other.assign(x=6 * other["x"] - 2.5, z=3 * other["z"] - 1)
    return with_gaps(pd.concat([DATA.head(size), wider], ignore_index=True), seed=1)


NEW = new_rows()
UNSEEN = NEW.assign(g=NEW["g"].cat.rename_categories({"b": "new"}))


@pytest.mark.parametrize("term", [*LEARNERS, *FURTHER_TERMS])
def test_every_term(term):
    with quiet("iterative"):
        model = gb.gamboost(f"y ~ {term}", DATA, mstop=6, nu=0.5, objects=OBJECTS)
    assert_predicts(model, NEW)


@pytest.mark.parametrize("lacking", ["xg", "zoh"])
@pytest.mark.parametrize(
    ("fit", "terms"),
    [
        (
            gb.gamboost,
            "bstick(x, g) + bols(o, df = 2) + bols(log(z + 2), by = h) + brandom(g, df = 2)",
        ),
        (gb.gamboost, "bols(v) + (1 + x | g) + (1 | o)"),
        (gb.glmboost, "x * g + o + h + poly(z, 2)"),
        (gb.blackboost, "x + z + g + o + h"),
        (gb.gamboost, "btree(x, g, by = h)"),
    ],
)
def test_missing_values_that_training_had_or_had_not_and_unseen_levels(fit, terms, lacking):
    model = fit(f"y ~ {terms}", with_gaps(DATA, lacking), mstop=25, nu=0.5, missing="keep")
    assert_predicts(model, UNSEEN, unseen="average")


@pytest.mark.parametrize("dialect", ENGINES)
def test_a_row_that_predict_refuses_is_null(dialect):
    model = gb.gamboost("y ~ bols(g) + bols(log(x)) + bols(v)", DATA, mstop=40, nu=1)
    rows = DATA.head(5).astype({"g": str})
    expected = [*[np.nan] * 4, model.predict(rows).iloc[4]]
    rows.loc[0, "g"], rows.loc[1, "x"], rows.loc[2, "x"], rows.loc[3, "v"] = "new", 0, -1, np.inf
    assert_same(selected(model, rows, dialect), np.array(expected))
    assert_predicts(model, rows.iloc[[0, 4]], [dialect], unseen="average")


@pytest.mark.parametrize(("family", "response"), [*FAMILIES, *LSS_FAMILIES], ids=str)
def test_every_family_on_each_scale_that_it_has(family, response):
    with quiet():
        model = gb.gamboost(f"{response} ~ bols(x)", DATA, family, mstop=4)
    rows = pd.DataFrame({"x": [-1e5, -30, -3, 0, 0.2, 0.4, 0.6, 1, 3, 30, 1e5, np.nan]})
    for type in "response", "class":
        try:
            with np.errstate(over="ignore"):
                model.predict(rows, type)
        except ValueError:
            with pytest.raises(ValueError, match=r"has no (response scale|classes)|Give parameter"):
                model.to_sql(type=type)
        else:
            with np.errstate(over="ignore"):
                assert_predicts(model, rows, type=type)


def test_every_link_has_an_inverse():
    assert INVERSE_LINKS.keys() == LINKS.keys()


@pytest.mark.parametrize("link", ["logit", "cloglog"])
@pytest.mark.parametrize("type", ["response", "class"])
def test_mboosts_conventions(link, type):
    model = gb.gamboost("yes ~ bols(x) + g", DATA, gb.Binomial(link=link), reproduce="mboost")
    assert_predicts(model, NEW, type=type)


@pytest.mark.parametrize("type", ["link", "response", "class"])
def test_a_predictor_per_class(type):
    formula = "grade ~ bbs(x, knots = 3) + btree(v, g) + bols(o) %O% bols(class)"
    assert_predicts(gb.gamboost(formula, DATA, gb.Multinomial(), mstop=12, nu=0.5), NEW, type=type)


def test_quantiles_do_not_cross():
    model = gb.gamboost("y ~ bols(x)", DATA, gb.QuantReg([0.2, 0.5, 0.9]), mstop=20)
    assert_predicts(model, pd.DataFrame({"x": [-1e4, -10, 0.5, 10, 1e4, np.nan]}))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("count ~ bols(x) + offset(log(time)) + offset(z)", {"family": gb.Poisson()}),
        ("count ~ bols(x)", {"family": gb.Poisson(), "offset": "z"}),
        ("count ~ bols(x) + offset(z)", {"family": gb.Poisson(), "reproduce": "mboost"}),
        ("y ~ bols(x) + offset(z)", {"offset": -0.3}),
        ("count ~ bols(x) + offset(z)", {"family": gb.HurdleLSS()}),
        ("grade ~ bols(x)", {"family": gb.Multinomial(), "offset": [0.1, -0.2]}),
    ],
)
def test_offsets(formula, options):
    model = gb.gamboost(formula, DATA, mstop=4, **options)
    assert_predicts(model, NEW, type="response")
    assert_predicts(model, NEW, offset="v", **{"parameter": "mu"} if model.parameters[1:] else {})


def test_an_offset_that_was_an_array_needs_a_column():
    model = gb.gamboost("y ~ bols(x)", DATA, mstop=4, offset=DATA["z"].to_numpy())
    with pytest.raises(ValueError, match=r"The offset cannot .* Name the column"):
        model.to_sql()
    assert_predicts(model, NEW, offset="z")


def test_a_matrix_of_covariates():
    assert_predicts(gb.glmboost(DATA[["x", "z", "count"]], DATA["y"]), NEW)


def test_each_row_is_one_point_of_a_grid():
    x, z = DATA["x"][:10].to_numpy(), DATA["z"][:9].to_numpy()
    formula = "y ~ bbs(x, knots = 2, df = 3) %O% bols(z, df = 2)"
    model = gb.gamboost(formula, {"x": x, "z": z, "y": DATA["y"]}, mstop=4)
    points = pd.DataFrame({"x": np.tile(x, 9), "z": z.repeat(10)})
    for dialect in ENGINES:
        assert_same(selected(model, points, dialect), model.fitted().to_numpy())


def test_refits_tuned_models_and_random_effects_set_to_zero():
    model = gb.gamboost("y ~ bbs(x, knots = 4) + g + (1 | o)", DATA, mstop=20)
    assert_predicts(model.refit(), NEW)
    assert_predicts(model.tune(), NEW)
    assert_predicts(model, NEW.drop(columns="o"), random=False)
    assert_predicts(gb.gamboost("y ~ x", DATA)[0], NEW)


@pytest.mark.parametrize(
    ("estimator", "response"), [(GAMBoostRegressorCV, "y"), (GAMBoostClassifierCV, "yes")]
)
def test_the_self_tuning_estimators(estimator, response):
    table = with_gaps(DATA, "xg")[["x", "z", "g", "h"]]
    model = estimator(cv=2, random_state=0).fit(table, DATA[response]).model_
    assert_predicts(model, UNSEEN, type="response")


FILES = [
    *SAVED.glob("format-1-expressions/*.gamboost"),
    *(SAVED / f"format-1-rarer/{x}.gamboost" for x in ["not-finite", "texts", "sums"]),
    *(SAVED / f"format-{k}/expressions.gamboost" for k in (1, 2, 3)),
    *(SAVED / f"format-3/{x}.gamboost" for x in ["gaps", "linear-gaps", "bases", "index"]),
    SAVED / "format-3-tuned-and-mixed/self-tuned.gamboost",
]


@pytest.mark.parametrize("file", sorted(FILES), ids=lambda f: f"{f.parent.name}/{f.stem}")
def test_files_without_their_rows(file):
    data = pd.read_json(file.with_name("simulated.json"), orient="table", precise_float=True)
    assert_predicts(gb.load(file), with_gaps(data, "xg"))
