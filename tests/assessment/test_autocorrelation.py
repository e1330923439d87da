"""`diagnose(time=)`, on simulated series."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import signal, stats
from scipy.spatial.distance import cosine

import gamboost as gb


def panel(subjects, visits, rho, levels=0.0, slopes=0.0):
    """With AR(1) errors, and its rows in no order."""
    rng = np.random.default_rng(0)
    subject, t = np.divmod(np.arange(subjects * visits), visits)
    errors = signal.lfilter([1], [1, -rho], rng.normal(size=(subjects, visits))).ravel()
    x, (a, b) = rng.normal(size=len(t)), rng.normal(size=(2, subjects))[:, subject]
    y = x + levels * a + slopes * b * t + errors
    return pd.DataFrame({"id": subject, "t": t, "x": x, "y": y}).sample(frac=1, random_state=0)


def test_months_are_lags_whatever_their_length_and_order():
    data = panel(1, 300, 0.6)
    data["month"] = pd.date_range("2000", periods=300, freq="MS")[data["t"]]
    found = gb.glmboost("y ~ x", data).diagnose(time="month", seed=1)
    z = stats.zscore(found.to_frame()["residual"].sort_index().to_numpy())
    table = found.autocorrelation
    assert_allclose(table["autocorrelation"], [1 - cosine(z[k:], z[:-k]) for k in range(1, 25)])
    assert table["upper"][1] == pytest.approx(1.96 / np.sqrt(299), abs=0.03)
    assert table["autocorrelation"][1] > 0.5 and "lags of 30.44 day(s)" in repr(found)
    assert_allclose(found.plot().axes[2].lines[0].get_ydata(), table["autocorrelation"])


def test_irregular_and_equal_times_are_paired_within_groups():
    data = panel(3, 60, 0)
    times = np.random.default_rng(1).integers(0, 45, 180) + (data["t"].to_numpy() % 12 == 0) / 4
    found = gb.glmboost("y ~ x", data).diagnose(time=times, groups="id", seed=1)
    z, subjects = stats.zscore(found.to_frame()["residual"].to_numpy()), data["id"].to_numpy()
    ranks = np.argsort(times, kind="stable")
    i, j = (ranks[x] for x in np.triu_indices(180, 1))
    pairs = pd.DataFrame({"distance": times[j] - times[i], "ab": z[i] * z[j], "aa": z[i] ** 2})
    pairs["bb"] = z[j] ** 2
    pairs = pairs[subjects[i] == subjects[j]]
    gaps = np.concatenate([np.diff(np.unique(times[subjects == k])) for k in range(3)])
    step = gaps[abs(gaps - 1) < 0.5].mean()
    lags = np.maximum(np.rint(pairs["distance"] / step), pairs["distance"] > 0)
    means = pairs.groupby(lags).mean().loc[:24]
    expected = means[["distance"]].assign(autocorrelation=means.eval("ab / (aa * bb) ** 0.5"))
    assert_allclose(found.autocorrelation[expected.columns], expected, atol=1e-9)
    assert (
        found.autocorrelation["pairs"].tolist()
        == lags.value_counts().sort_index().head(25).tolist()
    )


@pytest.mark.parametrize(("terms", "slopes"), [("(1 | id)", 0), ("t + (1 + t | id)", 1)])
def test_random_effects_give_the_subjects_and_no_false_pattern(terms, slopes):
    def excess(rho):
        model = gb.glmboost(f"y ~ x + {terms}", panel(100, 6, rho, 1, slopes), mstop=4, nu=1)
        found = model.diagnose(time="t", seed=1)
        table = found.autocorrelation
        assert "within id" in repr(found) and table["pairs"][1] == 500
        centre, half = (table["upper"] + table["lower"]) / 2, (table["upper"] - table["lower"]) / 2
        return (table["autocorrelation"] - centre) / half

    assert excess(0).abs().max() < 1.3
    assert excess(0.6)[1] > 1.5


def test_subjects_that_the_model_lacks_show_at_every_lag():
    model = gb.glmboost("y ~ x", panel(60, 4, 0, levels=1.5))
    table = model.diagnose(time="t", groups="id", seed=1).autocorrelation
    assert (table["autocorrelation"] > table["upper"]).tolist() == [True] * 3


def test_times_without_lags_are_refused():
    model = gb.glmboost("y ~ x", panel(5, 4, 0).assign(text="May"), mstop=1)
    assert model.diagnose().autocorrelation is None
    for options, words in [
        ({"groups": "id"}, "goes with time"),
        ({"time": "t", "groups": "t"}, "same in each group"),
        ({"time": "text"}, "numbers, dates or ordered"),
        ({"time": [np.nan] * 20}, "missing in 20"),
    ]:
        with pytest.raises(ValueError, match=words):
            model.diagnose(**options)
