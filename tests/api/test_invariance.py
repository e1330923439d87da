"""A default fit depends on nothing arbitrary: no unit, origin, name, order, or row of weight 0."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, SURVIVAL, quiet, simulated

import gamboost as gb

TERMS = [
    *LEARNERS,
    "x + g + o + many",
    "bols(x, z, g, df = 3)",
    "bols(x, df = 1)",
    "bols(many, df = 3)",
    "bols(many, intercept = FALSE)",
    "bols(x, by = many, df = 4)",
    "bbs(x, knots = 4, by = g)",
    'bbs(x, knots = "quantile")',
    "bbs(x, knots = 4) %X% bols(g)",
    "bbs(x, knots = 4) %X% bols(z, df = 2)",
    "bstick(x)",
    "bstick(x, g)",
    "btree(x, z, many, tree_controls = list(maxdepth = 2))",
]
# Every family meets some terms at random, and every term some families.
CASES = [
    *(pytest.param(st.just(x), st.sampled_from(TERMS), id=str(x[0])) for x in FAMILIES),
    *(pytest.param(st.just(x), st.sampled_from(TERMS), id=str(x[0])) for x in LSS_FAMILIES),
    *(pytest.param(st.sampled_from(FAMILIES + LSS_FAMILIES), st.just(x), id=x) for x in TERMS),
]
LEVELS = np.array(list("pqrstuv"))


def table(seed):
    return simulated(seed=seed).assign(many=LEVELS[np.arange(90) * 5 % 7])


def cases(test):
    @pytest.mark.parametrize(("families", "terms"), CASES)
    @settings(max_examples=2)
    @given(st.data())
    def run(families, terms, data):
        family, response = data.draw(families)
        test(family, response, data.draw(terms), table(data.draw(st.integers(0, 10**6))))

    return run


def fit(family, response, term, data, **options):
    boost = gb.gamboostLSS if hasattr(family, "parameters") else gb.gamboost
    options = {"mstop": 12, "objects": OBJECTS} | options
    with quiet():
        return boost(f"{response} ~ {term} + bbs(v, knots = 5)", data, family, **options)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def times(family, unit):
    """The family in another unit, and what that does to its (first) predictor."""
    if family.link_scale_of(0) in ("log", "log-time") or family.is_censored:
        is_relative = isinstance(family, gb.CoxPH | gb.Cindex)
        return family, lambda f: f + (not is_relative) * np.log(unit)
    return gb.Huber(d=unit) if family == gb.Huber(d=1) else family, lambda f: f * unit


@pytest.mark.parametrize(
    ("family", "response"),
    [x for x in FAMILIES + LSS_FAMILIES if x[1] in ("y", "time", SURVIVAL)],
    ids=str,
)
@settings(max_examples=4)
@given(st.sampled_from(TERMS), st.integers(0, 10**6), st.sampled_from([1e-3, 7.0, 1e4]))
def test_the_unit_of_the_response(family, response, term, seed, unit):
    data = table(seed)
    other, moved = times(family, unit)
    scaled = data.assign(y=data["y"] * unit, time=data["time"] * unit)
    first, second = (
        fit(*x).fitted(parameter=getattr(family, "parameters", ["mu"])[0])
        for x in [(family, response, term, data), (other, response, term, scaled)]
    )
    assert_allclose(second, moved(first), atol=1e-5 * (moved(1.0) - moved(0.0)))


@cases
def test_the_unit_and_origin_of_a_covariate(family, response, term, data):
    moved = data.assign(x=1000 * data["x"] + 5000, z=data["z"] / 50 - 3, v=data["v"] * 60 + 1e6)
    if "brad" in term:  # distances need one unit
        moved["z"] = 1000 * data["z"] - 70
    elif "by = z" in term:  # a multiplier has its own zero
        moved["z"] = data["z"] / 50
    elif "buser" in term:  # the user's penalty is in the user's units
        moved[["x", "z"]] = data[["x", "z"]]
    assert_close(*(fit(family, response, term, rows).fitted() for rows in (moved, data)))


@cases
def test_the_names_of_levels(family, response, term, data):
    renamed = data.assign(
        g=data["g"].cat.reorder_categories(list("cadb")),
        many=data["many"].map(dict(zip(LEVELS, "zkamebq", strict=True))),
        h=np.where(data["h"], "first", "second"),
    )
    assert_close(*(fit(family, response, term, rows).fitted() for rows in (renamed, data)))


@pytest.mark.parametrize("descent", ["gradient", "fisher"])
@pytest.mark.parametrize("term", [x for x in TERMS if "bmono" not in x])  # which has a reference
def test_the_names_of_classes(term, descent):
    data = table(1)
    renamed = data.assign(grade=data["grade"].cat.reorder_categories(["high", "low", "mid"]))
    first, second = (
        fit(gb.Multinomial(), "grade", term, rows, descent=descent) for rows in (data, renamed)
    )
    assert_close(second.fitted("response")[["low", "mid", "high"]], first.fitted("response"))
    if "btree" not in term:
        with quiet("least"):
            assert_allclose(*(x.aic(extend=False).to_frame() for x in (first, second)), rtol=1e-4)


@pytest.mark.parametrize(
    "family", [gb.Binomial(), gb.Binomial("glm", "probit"), gb.AdaExp(), gb.AUC()], ids=str
)
@settings(max_examples=4)
@given(st.sampled_from([x for x in TERMS if "bmono" not in x]), st.integers(0, 10**6))
def test_which_of_two_classes_comes_first(family, term, seed):
    data = table(seed)
    swapped = fit(family, "yes", term, data.assign(yes=~data["yes"]))
    assert_close(-swapped.fitted(), fit(family, "yes", term, data).fitted())


@cases
def test_the_order_of_rows(family, response, term, data):
    shuffled = fit(family, response, term, data.sample(frac=1, random_state=0))
    assert_close(shuffled.fitted().sort_index(), fit(family, response, term, data).fitted())


@cases
def test_rows_of_weight_0(family, response, term, data):
    data = data.assign(w=1 + np.arange(90) % 2)
    wild = data[:20].assign(w=0, x=999.0, v=-50.0, many="other", y=-999.0, time=1e6, count=500)
    whole = pd.concat([wild.set_axis(range(100, 120)), data])
    weighted, removed = (fit(family, response, term, x, weights="w") for x in (whole, data))
    assert_allclose(weighted.risk(), removed.risk(), rtol=1e-12)
    assert_allclose(weighted.fitted().loc[data.index], removed.fitted(), atol=1e-12)


@pytest.mark.parametrize(
    ("family", "response"), [x for x in FAMILIES + LSS_FAMILIES if x[0].has_scale], ids=str
)
def test_the_unit_of_precisions(family, response):
    data, weights = table(0), 1 + np.arange(90) % 3
    whole, other = (fit(family, response, "x + g", data, weights=w) for w in (weights, weights / 7))
    assert_close(whole.risk(), other.risk())
    with quiet():
        folds = (x.cvrisk(gb.cv(x, B=2, seed=1), grid=[12], n_jobs=1).risk for x in (whole, other))
        assert_close(*folds)


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_a_fold_sees_nothing_of_its_held_out_responses(family, response):
    data, held = table(0), np.arange(90) < 30
    other = data.copy()
    for name in ["y", "yes", "count", "share", "grade", "time", "event"]:
        other.loc[held, name] = data[name].sort_values().iloc[-30:].to_numpy()
    with quiet():
        models = (fit(family, response, "x + g", x, descent="gradient") for x in (data, other))
        refits = [x.cvrisk(1.0 * ~held[:, None], fun=gb.Model.fitted)[0] for x in models]
    assert_close(*refits)


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_a_linear_model_too(family, response):
    data = table(0).assign(w=np.arange(90) % 3)
    moved = data.assign(x=1000 * data["x"] + 5000).query("w > 0").sample(frac=1, random_state=0)
    with quiet():
        first, second = (
            gb.glmboost(f"{response} ~ x + v + h", rows, family, weights="w", mstop=12)
            for rows in (data, moved)
        )
    assert_close(second.fitted(), first.fitted().loc[moved.index])
