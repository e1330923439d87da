import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tables import quiet, simulated

import gamboost as gb
from gamboost.boosting.balance import _noise_gains


def test_the_parts_of_a_decomposition():
    model = gb.gamboost("y ~ bdecomp(x) + bdecomp(o) + bdecomp(z, v, knots = 4)", simulated())
    assert model.terms == [
        "(Intercept)",
        'bdecomp(x, part = "linear")',
        'bdecomp(x, part = "smooth")',
        'bdecomp(o, part = "levels")',
        'bdecomp(z, part = "linear")',
        'bdecomp(v, part = "linear")',
        'bdecomp(z, v, part = "product")',
        'bdecomp(z, v, knots = 4, part = "smooth")',
    ]
    assert_allclose(model.summary().to_frame()["df"], 1)
    assert "unequal" not in str(model.summary())
    assert_allclose(
        gb.gamboost(f"y ~ {' + '.join(model.terms[1:])}", simulated()).fitted(), model.fitted()
    )


@pytest.mark.parametrize("term", ["bdecomp(x)", "bdecomp(x, z, knots = 4)"])
def test_the_smooth_part_is_orthogonal_to_the_others(term):
    weights = np.arange(90) % 3
    model = gb.gamboost(f"y ~ {term}", simulated().eval("x = x ** 3"), weights=weights)
    *others, smooth = model.extract("design").values()
    assert_allclose(np.hstack(others).T * weights @ smooth, 0, atol=1e-8)


def test_model_choice():
    data = simulated(600).eval("y = 2 * x + sin(6.3 * z + 1.6) + h")
    data["y"] += np.random.default_rng(1).normal(0, 0.3, 600)
    model = gb.gamboost("y ~ x + z + v + h + g", data, baselearner="bdecomp", mstop=400)
    expected = {"x": "linear", "z": "smooth", "v": "none", "h": "levels", "g": "none"}
    assert model.model_choice()["choice"].to_dict() == expected
    assert set(model.model_choice(min_share=0.9)["choice"]) == {"none"}
    total = model.effect("x")
    assert_allclose(total["effect"], model.predict(total, which="x").sum(axis=1))
    assert [ax.get_xlabel() for ax in model.plot("x").axes] == ["x"]


def test_the_summary_says_when_df_are_unequal():
    assert "unequal, from 2 to 4" in str(gb.gamboost("y ~ bols(x) + bbs(z)", simulated()).summary())


def test_the_older_definition_of_df():
    model = gb.gamboost("y ~ bbs(x, df = 5)", simulated(), df_method="trace", mstop=1, nu=1)
    assert model.hatvalues().sum() == pytest.approx(5)


def shares_on_noise(model, weights, draws=12_000):
    """Of first picks, from dense smoothers and from noise that calibration has not seen."""
    u = np.random.default_rng(7).normal(size=(len(weights), draws)) / np.sqrt(weights)[:, None]
    u -= np.average(u, axis=0, weights=weights)
    u *= weights[:, None]
    gains = []
    for label, x in model.extract("design").items():
        gram, b = x.T * weights @ x, x.T @ u
        beta = np.linalg.solve(
            gram + model.extract("lambda")[label] * model.extract("penalty")[label], b
        )
        gains.append((beta * (2 * b - gram @ beta)).sum(axis=0))
    balance = model.summary().to_frame()["balance"].to_numpy()
    return np.bincount((balance[:, None] * gains).argmax(axis=0), minlength=len(gains)) / draws


@pytest.mark.parametrize(
    ("size", "rival"),
    [(150, "bols(g2)"), (150, "bols(g10)"), (150, "bdecomp(g20)"), (150, "bbs(z)"),
     (150, "bdecomp(z)"), (150, "bspatial(z, x0, knots = 3)"),
     (4500, "bbs(z) + brandom(g20, df = 4)")],
)  # fmt: skip
def test_balanced_terms_win_equally_often_on_noise(size, rival):
    rng, count = np.random.default_rng(0), 25 if size == 150 else 4
    data = pd.DataFrame(
        rng.uniform(size=(size, 27)), columns=[*(f"x{j}" for j in range(25)), "z", "y"]
    )
    data = data.assign(**{f"g{k}": pd.Categorical(rng.permutation(size) % k) for k in (2, 10, 20)})
    formula = gb.Formula("y", [*(gb.bdecomp(f"x{j}", part="linear") for j in range(count)), rival])
    weights = 1.0 + np.arange(size) % 2
    model = gb.gamboost(formula, data, balance=True, mstop=0, weights=weights)
    intercept, *shares = shares_on_noise(
        model, model.weights.to_numpy(), 12_000 if size == 150 else 2000
    )
    assert (intercept, model.summary().to_frame()["balance"].iloc[0]) == (0, 1)
    assert 1 / 1.5 < min(shares) * len(shares) <= max(shares) * len(shares) < 1.5


def test_balance_is_repeatable_and_reaches_the_folds():
    data, formula = simulated(), "y ~ bols(x) + bols(g) + bmono(z) + bbs(v, df = 9)"
    model = gb.gamboost(formula, data, balance=True)
    assert_array_equal(model.risk(), gb.gamboost(formula, data, balance=True).risk())
    (selected,) = model.cvrisk(np.ones((90, 1)), fun=lambda refit: refit.selected())
    assert_array_equal(selected, model.selected())
    assert not np.array_equal(selected, gb.gamboost(formula, data).selected())


def test_balance_states_its_limit():
    x = np.random.default_rng(0).normal(size=(20, 201))
    with pytest.raises(ValueError, match="at most 200 terms"):
        gb.glmboost(x, x[:, 0], balance=True)


def test_a_step_shows_each_candidates_residual_sum_of_squares():
    data, terms = (
        simulated(),
        ["bbs(x)", "bols(g)", 'bmono(v, constraint = "decreasing", type = "quad.prog")'],
    )
    model = gb.gamboost(f"y ~ {' + '.join(terms)}", data, mstop=30)
    for m in (1, 17, 30):
        rest = data.assign(y=model[m - 1].residuals())
        alone = [
            gb.gamboost(f"y ~ {term}", rest, mstop=1, nu=1, offset=0).risk()[1] for term in terms
        ]
        table = model.step(m).to_frame()
        assert_allclose(table["rss"], alone)
        assert table["rss"].idxmin() == table["selected"].idxmax() == terms[model.selected()[m - 1]]
    with quiet(), pytest.raises(ValueError, match="from 1 to 30"):
        model.step(31)


def test_a_linear_part_alone_says_nothing_of_knots():
    data = simulated().assign(x=[*np.linspace(0, 1, 89), 1000])
    assert len(gb.gamboost('y ~ bdecomp(x, part = "linear")', data).terms) == 2
    with pytest.warns(gb.GamboostWarning, match="knot intervals"):
        gb.gamboost("y ~ bdecomp(x)", data, reproduce="mboost")


def test_the_calibrations_gains_are_distributed_as_those_of_the_learners():
    data, terms = simulated(300), np.arange(5)
    formula = "y ~ bbs(x) + bols(x) + bmono(v) + bols(g, df = 2) + bspatial(x, z, knots = 4)"
    problem, weights = gb.gamboost(formula, data, mstop=0)._problem, np.ones(300)
    found = _noise_gains(problem, 0, weights, terms, 4000)
    learners = [problem.learner(term, weights) for term in terms.tolist()]
    noise = np.random.default_rng(1).normal(size=(4000, 300))
    expected = np.array([[own.best_fit(u - u.mean()).gain for u in noise] for own in learners])
    for own, theirs in zip(found, expected, strict=True):
        assert stats.ks_2samp(own.round(6), theirs.round(6)).pvalue > 1e-3
    assert np.abs(np.corrcoef(found) - np.corrcoef(expected)).max() < 0.08
