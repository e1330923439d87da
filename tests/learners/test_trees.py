"""Trees: against a slow reading of their definition, and among the other terms."""

import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tables import FAMILIES, LSS_FAMILIES, quiet, simulated

import gamboost as gb
from gamboost.families.base import has_information
from gamboost.trees.controls import Controls
from gamboost.trees.forest import LEFT, Forest

DEEP = "tree_controls = list(maxdepth = 3)"


def between(sides, u, w):
    means = (np.average(u[s], weights=w[s]) - np.average(u, weights=w) for s in sides)
    return sum(w[side].sum() * mean**2 for side, mean in zip(sides, means, strict=True))


def explained(x, u, w):
    if x.dtype == object:
        return between([x == level for level in set(x)], u, w), len(set(x)) - 1
    covariance = np.cov(x, u, aweights=w, ddof=0)
    return w.sum() * covariance[0, 1] ** 2 / covariance[0, 0], 1


def divisions(x):
    if x.dtype != object:
        return [x <= cut for cut in np.unique(x)[:-1]]
    levels = np.unique(x)
    moved = list(product([False, True], repeat=len(levels) - 1))[1:]
    return [~np.isin(x, levels[1:][list(bits)]) for bits in moved]


def reference(columns, u, w, controls, depth=0):
    """Each row's leaf value, by trying everything."""
    mean, size = np.average(u, weights=w), w.sum()
    varying = [x for x in columns if len(set(x)) > 1]
    if depth == controls.maxdepth or size < controls.minsplit or not np.ptp(u):
        varying = []
    ranked = []
    for x in varying:
        squares, df = explained(x, u, w)
        c = (size - 1) * squares / (w @ (u - mean) ** 2)
        power = len(varying) if controls.testtype == "Bonferroni" else 1
        p = 1 - stats.chi2.cdf(c, df) ** power
        criterion, least = (c, 0) if controls.testtype == "Teststatistic" else (-p, -1)
        ranked += [(criterion, c, x)] * bool(criterion > least + controls.mincriterion)
    least = max(controls.minbucket, math.ceil(controls.minprob * size))
    for *_, x in sorted(ranked, key=lambda entry: entry[:2], reverse=True)[: controls.splittry]:
        if allowed := [s for s in divisions(x) if min(w[s].sum(), w[~s].sum()) >= least]:
            left, fitted = max(allowed, key=lambda s: between([s, ~s], u, w)), np.empty(len(u))
            for s in left, ~left:
                fitted[s] = reference([x[s] for x in columns], u[s], w[s], controls, depth + 1)
            return fitted
    return np.full(len(u), mean)


@pytest.mark.parametrize("seed", range(24))
def test_a_tree_is_the_one_that_trying_everything_finds(seed):
    rng = np.random.default_rng(seed)
    data = simulated(150, seed).assign(many=rng.choice(list("abcdefgh"), 150))
    data = data.assign(z=data["z"].round(1), y=data["y"] + (data["many"] < "c") * rng.normal())
    w = rng.integers(0, 4, 150) if seed % 2 else np.ones(150)
    test = ["Teststatistic", "Univariate", "Bonferroni"][seed % 3]
    controls = Controls(test, 0.3 * (seed % 4 > 1), 25, rng.integers(6, 40), 1 + seed % 4, 0.1)
    model = gb.blackboost(
        "y ~ x + z + g + o + many", data, weights=w, mstop=1, nu=1, tree_controls=controls._asdict()
    )
    w = model.weights.to_numpy()
    numbers = [data["x"], data["z"], data["o"].cat.codes]
    columns = [*map(np.array, numbers), *(np.array(data[x], object) for x in ("g", "many"))]
    kept = w > 0
    expected = reference([x[kept] for x in columns], np.array(data["y"])[kept], w[kept], controls)
    assert_allclose(model.fitted()[kept], expected, atol=1e-10)


def test_many_cut_points_win_no_more_often_than_few():
    rng, wins = np.random.default_rng(0), 0
    for _ in range(150):
        data = {"y": rng.normal(size=80), "many": rng.uniform(size=80), "two": np.arange(80) % 2}
        model = gb.blackboost("y ~ .", data, mstop=1, tree_controls={"maxdepth": 1})
        wins += model.varimp("variable").to_frame()["share"].idxmax() == "many"
    assert 55 < wins < 95


@pytest.mark.parametrize("levels", [30, 31, 2000])
def test_a_factor_of_many_levels_is_cut_in_the_order_of_its_means(levels):
    rng = np.random.default_rng(levels)
    site = rng.permutation(6000) % levels
    high = rng.uniform(size=levels)[site] < 0.4
    data = {"site": pd.Categorical(site), "y": high + rng.normal(0, 0.01, 6000)}
    assert_allclose(gb.gamboost("y ~ btree(site)", data, mstop=1, nu=1).fitted(), high, atol=0.01)


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_trees_compete_under_every_family_and_descent(family, response, tmp_path):
    data = simulated(120)
    for descent in ["gradient", "fisher"][: 1 + has_information(family)]:
        formula = f"{response} ~ btree(x, g, o, {DEEP}) + bols(v)"
        with quiet():
            model = gb.gamboost(formula, data, family, mstop=14, descent=descent)
            assert_allclose(model[6][14].fitted(), model.fitted(), atol=1e-6)
            tuned = model.cvrisk(gb.cv(model, B=2, seed=1), extend=False, n_jobs=1)
        assert 0 in model.selected() and np.isfinite(tuned.risk).all()
        model.save(tmp_path / "model")
        assert_array_equal(gb.load(tmp_path / "model").predict(data), model.fitted())


@pytest.mark.parametrize(("family", "response"), LSS_FAMILIES, ids=str)
def test_trees_serve_several_predictors(family, response, tmp_path):
    data, settings = simulated(120), {"method": "noncyclic", "descent": "fisher", "mstop": 16}
    with quiet():
        model = gb.gamboostLSS(f"{response} ~ btree(x, g, o) + bols(v)", data, family, **settings)
    assert model.risk()[-1] < model.risk()[0]
    model.save(tmp_path / "model")
    assert_array_equal(gb.load(tmp_path / "model", data)[8].predict(data), model[8].fitted())


def test_a_fold_is_a_fit_to_its_repeated_rows():
    data, counts = simulated(), np.random.default_rng(0).poisson(1, 90)
    model = gb.gamboost(formula := f"y ~ btree(x, v, {DEEP}) + bols(z)", data, mstop=20)
    with quiet("least"):
        risk = model.cvrisk(counts[:, None]).risk
    alone, rest = (
        gb.gamboost(formula, data.iloc[np.repeat(range(90), counts)], mstop=20),
        counts < 1,
    )
    assert_allclose(np.ravel(risk)[-1], ((alone.predict(data) - data["y"])[rest] ** 2).mean())


def test_partial_dependence_is_the_mean_over_the_training_rows(tmp_path):
    data, w = simulated(), np.arange(90) % 3
    model = gb.blackboost("y ~ x + v + g", data, weights=w, tree_controls={"maxdepth": 3})
    model.save(tmp_path / "model")
    for name, shown in product("xg", [model, gb.load(tmp_path / "model")[40]]):
        table = shown.effect(name).iloc[:: 9 if name == "x" else 1]
        means = [
            np.average(shown.predict(data.assign(**{name: x})), weights=w) for x in table[name]
        ]
        assert_allclose(table["effect"] + model.offset, means)


def test_a_trees_gain_is_shared_among_its_variables():
    data = simulated(400).eval("y = 2 * (x > 0.5) + 1 * (g == 'b')")
    model = gb.blackboost("y ~ x + z + g", data)
    shares = model.varimp("variable").to_frame()["share"]
    assert_allclose(shares[["x", "g", "z"]], [1 / 1.1875, 0.1875 / 1.1875, 0], atol=0.03)
    assert_allclose(
        *(model.varimp(by).to_frame()["reduction"].sum() for by in ("variable", "term"))
    )


def test_trees_are_drawn():
    data = simulated()
    for variables, panels in ("x", 1), ("g", 1), ("x, g", 1), ("x, v", 1), ("x, v, g", 3):
        model = gb.gamboost(f"y ~ btree({variables}, {DEEP})", data)
        assert len(model.plot().axes) == panels


def test_a_tree_that_would_leave_its_arrays_is_not_loaded(tmp_path, monkeypatch):
    model, flat = gb.blackboost("y ~ x + g", simulated(), mstop=2), Forest.flat

    def damaged(forest):
        numbers = flat(forest)
        numbers[3 + LEFT] = 99
        return numbers

    monkeypatch.setattr(Forest, "flat", damaged)
    model.save(tmp_path / "model")
    with pytest.raises(ValueError, match="damaged"):
        gb.load(tmp_path / "model")


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("btree(x, tree_controls = list(max_depth = 2))", "maxdepth"),
        ("btree(x, tree_controls = ctree_control(mtry = 2))", "mtry"),
        ("btree(x, by = g)", "two levels"),
        ("btree(x) %+% bols(z)", "cannot be combined"),
    ],
)
def test_what_trees_cannot_do_is_refused(term, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ {term}", simulated())


def test_trees_have_no_coefficients_and_no_hat_matrix():
    model = gb.gamboost("y ~ btree(x) + bols(v) + g", simulated(), mstop=300)
    assert list(model.coef()) == ["bols(v)", "bols(g)"]
    for call in (lambda: model.coef("x"), model.aic, lambda: model.effect("x", derivative=1)):
        with pytest.raises(ValueError, match=r"[Tt]ree"):
            call()


@pytest.mark.parametrize(("y", "family"), [("y", gb.Gaussian()), ("grade", gb.Multinomial())])
def test_trees_without_a_split(y, family):
    controls = gb.ctree_control(mincriterion=1 - 1e-9)
    model = gb.blackboost(f"{y} ~ z", simulated(), family, tree_controls=controls, mstop=3)
    assert model.varimp("variable").to_frame()["selfreq"].to_dict() == {"z": 0, "(Intercept)": 1}
    assert_allclose(np.ptp(model.fitted().to_numpy(), axis=0), 0)
    with quiet():
        assert np.isfinite(model.cvrisk(seed=1, n_jobs=1, extend=False).risk).all()
