"""Laws that hold for every base-learner and every family."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from tables import FAMILIES, LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

seeds, learners = st.integers(0, 10**6), st.sampled_from(LEARNERS)
families = pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
SHORT_FITS = "iterative|mean prediction|best constant|on its bound"
few = settings(max_examples=6)


def fit(family, response, learner, data, mstop=12, **options):
    formula = f"{response} ~ {learner} + bbs(v, knots = 5)"
    with quiet(SHORT_FITS):
        return gb.gamboost(formula, data, family, mstop=mstop, objects=OBJECTS, **options)


def assert_close(actual, expected):
    assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


@families
def test_every_family_fits_every_learner(family, response):
    data = simulated()
    for learner in LEARNERS:
        formula = f"{response} ~ {learner}"
        with quiet(SHORT_FITS):
            model = gb.gamboost(formula, data, family, mstop=4, objects=OBJECTS)
        assert np.isfinite(model.predict(data)).all(axis=None), learner
        assert np.isfinite(model.risk()).all(), learner
        if family.shortens:
            assert (np.diff(model.risk()) <= 1e-9 * abs(model.risk()[0])).all(), learner
        if "bmono" not in learner:  # a constraint may oppose the gradient
            assert not np.allclose(model.fitted(), model.offset), learner


@pytest.mark.parametrize(
    ("family", "response"), [f for f in FAMILIES if not f[0].per_class], ids=str
)
def test_every_family_fits_a_grid_like_its_long_table(family, response):
    data = simulated(120)
    margins = {"x": np.linspace(0, 1, 12), "z": np.linspace(0, 1, 10)}
    long = data.assign(x=np.tile(margins["x"], 10), z=np.repeat(margins["z"], 12))
    x, z = "bbs(x, knots = 3, df = 3)", "bbs(z, knots = 2, df = 2.5)"
    grid = gb.gamboost(f"{response} ~ {x} %O% {z}", dict(data.items()) | margins, family, mstop=5)
    table = gb.gamboost(f"{response} ~ {z} %X% {x}", long, family, mstop=5)
    assert_close(grid.fitted(), table.fitted())


@families
@few
@given(learners, seeds)
def test_the_names_of_levels_do_not_matter(family, response, learner, seed):
    data, rng = simulated(seed=seed), np.random.default_rng(seed)
    names = rng.permutation(["1", "01", "TRUE", "a:b", "$é", "NA", " "]).tolist()
    renamed = data.assign(o=data["o"].cat.rename_categories(names[:5]))
    if "bmrf" not in learner:  # whose neighbours are given by name
        renamed["g"] = data["g"].cat.rename_categories(names[3:])
    renamed["grade"] = data["grade"].cat.rename_categories(names[2:5])
    first, second = (fit(family, response, learner, table) for table in (data, renamed))
    assert_close(second.predict(renamed), first.fitted())


UNWEIGHTED = (gb.Huber(), gb.AUC(), gb.Cindex(0.5))


@pytest.mark.parametrize(
    ("family", "response"), [f for f in FAMILIES if f[0] not in UNWEIGHTED], ids=str
)
@few
@given(learners, seeds)
def test_a_whole_weight_equals_repeated_rows(family, response, learner, seed):
    data = simulated(seed=seed)
    weights = np.random.default_rng(seed).integers(1, 4, len(data))
    way = {"reproduce": "mboost"} if family.has_scale else {}  # or else they are precisions
    weighted = fit(family, response, learner, data, weights=weights, **way)
    repeated = fit(family, response, learner, data.loc[data.index.repeat(weights)], **way)
    assert_close(repeated.predict(data), weighted.fitted())
    assert_close(repeated.risk(), weighted.risk())


SPLINES = [
    term for term in LEARNERS if term.startswith(("bbs", "bspatial", "bmono(x", "bdecomp(x"))
]


@families
@few
@given(st.sampled_from(SPLINES), seeds, st.floats(-1e3, 1e3), st.floats(1e-2, 1e6))
def test_a_splines_units_do_not_matter(family, response, learner, seed, shift, scale):
    data = simulated(seed=seed)
    moved = data.assign(x=shift + scale * data["x"])
    assert_close(
        fit(family, response, learner, moved).fitted(),
        fit(family, response, learner, data).fitted(),
    )


@families
@few
@given(learners, seeds)
def test_a_continued_or_shortened_fit_equals_a_direct_one(family, response, learner, seed):
    short, long = (fit(family, response, learner, simulated(seed=seed), m) for m in (20, 50))
    with quiet(SHORT_FITS):
        continued = short[50]
    assert_array_equal(continued.selected(), long.selected())
    assert_close(continued.risk(), long.risk())
    assert_close(continued.fitted(), long.fitted())
    assert_array_equal(long[20].fitted(), short.fitted())
    assert_array_equal(long[20].nuisance(), short.nuisance())


@families
@few
@given(learners, seeds)
def test_partial_effects_and_offset_sum_to_the_prediction(family, response, learner, seed):
    model, new = fit(family, response, learner, simulated(seed=seed)), simulated(30, seed + 1)
    with quiet("beyond the training range"):
        parts = [model.predict(new, which=term).to_numpy() for term in model.terms]
        assert_allclose(
            np.squeeze(sum(parts)) + np.array(model.offset), model.predict(new), atol=1e-10
        )


# The gradient as a multiple of the risk's: Gaussian halves it, and Binomial's is steeper.
FACTORS = {gb.Gaussian(): 0.5, gb.Binomial(): 4 / np.log(2)}


@pytest.mark.parametrize(("family", "response"), [f for f in FAMILIES if f[0] != gb.AUC()], ids=str)
@few
@given(seeds)
def test_the_gradient_matches_finite_differences(family, response, seed):
    rng, data = np.random.default_rng(seed), simulated(40, seed)
    problem = fit(family, response, "bols(x)", data, 0, weights=rng.integers(1, 4, 40))._problem
    loss = problem.loss(problem.start(), plain=True)
    size = len(loss.f[0])
    f, direction = rng.uniform(-1.5, -0.2, size), 1e-7 * rng.normal(size=size)
    loss = loss.at((f,), loss.at((f,), loss.nuisance).with_best_nuisance().nuisance)
    gradient = loss.residuals(0) * np.resize(problem.weights, size)
    fall = (loss.moved(0, -1.0, direction).risk - loss.moved(0, 1.0, direction).risk) / 2
    scale = np.abs(gradient) @ np.abs(direction)
    assert abs(gradient @ direction - FACTORS.get(family, 1) * fall) < 1e-5 * scale


SHAPES = {"positive": (0, 1), "negative": (0, -1), "increasing": (1, 1), "decreasing": (1, -1)}
SHAPES |= {"convex": (2, 1), "concave": (2, -1)}


@families
@few
@given(st.sampled_from(list(SHAPES)), st.sampled_from(["quad.prog", "cumulative"]), seeds)
def test_constraints_hold(family, response, shape, solver, seed):
    options = f'constraint = "{shape}", type = "{solver}"'
    formula = f"{response} ~ bmono(x, {options}) + bmono(o, df = 3, {options})"
    data = simulated(seed=seed)
    with quiet("risk ends"):  # where the shape is wrong, signs of residuals lead nowhere
        model = gb.gamboost(formula, data, family, mstop=15, nu=0.5)
    points = {
        "x": pd.DataFrame({"x": np.linspace(data["x"].min(), data["x"].max(), 200)}),
        "o": pd.DataFrame({"o": list("vwxyz")}),
    }
    order, sign = SHAPES[shape]
    for name, new in points.items():
        effect = model.predict(new, which=name).to_numpy()
        if name == "o":  # as in mboost, a factor's sign refers to its first level
            effect = effect - effect[0]
        assert (sign * np.diff(effect, order, axis=0)).min() > -1e-8
