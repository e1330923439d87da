"""Curves as covariates. All data is simulated."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline
from tables import quiet

import gamboost as gb
from gamboost.sklearn import GAMBoostRegressor, GAMBoostRegressorCV

S = np.arange(400.0, 460, 2)
NAMES = [f"nm_{s:g}" for s in S]
RANGE = "nm_400:nm_458"
TERM = f"bsignal({RANGE})"
BETA = np.sin((S - 400) / 58 * 2 * np.pi)


def spectra(size=120, seed=0):
    rng = np.random.default_rng(seed)
    M = 50 + rng.normal(size=(size, len(S))) + rng.normal(size=(size, 1))
    return M, 2 * M @ BETA + rng.normal(0, 2, size)


M, Y = spectra()
WIDE = pd.DataFrame(M, columns=NAMES).assign(x=np.linspace(0, 1, 120), g=list("ab") * 60, y=Y)


def fit(term="bsignal(M, s)", M=M, y=Y, s=S, **settings):
    return gb.gamboost(f"y ~ {term}", {"y": y, "M": M}, objects={"s": s}, **settings)


def beta(model, **options):
    return model.effect("bsignal", **options)["effect"].to_numpy()


@pytest.fixture(scope="module")
def model():
    return gb.gamboost(f"y ~ {TERM} + x + g", WIDE)


def test_a_step_is_penalised_least_squares_on_the_integrals():
    splines = BSpline.design_matrix(S, 400 + 14.5 * np.arange(-3, 8), 3).toarray()
    X = 2 * (M - M.mean(axis=0)) @ splines
    steps = np.diff(np.eye(7), axis=0)
    K = steps.T @ steps
    K += 0.1 * np.linalg.eigvalsh(K)[1] / 7
    expected = splines @ np.linalg.solve(X.T @ X + 300 * X.var(axis=0).mean() * K, X.T @ Y)
    assert_allclose(beta(fit("bsignal(M, s, knots = 3, lambda = 300)", mstop=1, nu=1)), expected)


@pytest.mark.parametrize(
    ("term", "columns"),
    [
        (TERM, lambda M: pd.DataFrame(M, columns=NAMES)),
        (TERM, lambda M: pl.DataFrame(M, NAMES, orient="row")),
        ("bsignal(400:458)", lambda M: pd.DataFrame(M, columns=S.astype(int))),
        (f"bsignal(cbind({', '.join(NAMES)}))", lambda M: pd.DataFrame(M, columns=NAMES)),
        (gb.bsignal(RANGE), lambda M: pd.DataFrame(M, columns=NAMES)),
        (gb.bsignal(NAMES), lambda M: pd.DataFrame(M, columns=NAMES)),
        (gb.bsignal(WIDE[NAMES]), lambda M: pd.DataFrame(M, columns=NAMES)),
        (gb.bsignal("M", s=S), lambda M: {"M": M}),
        ("bsignal(M, seq(400, 458, 2))", lambda M: pd.DataFrame({"M": list(M)})),
        ("bsignal(M, s)", lambda M: pd.DataFrame({"M": M.tolist()})),
        ("bsignal(M, s)", lambda M: pl.DataFrame({"M": M})),
        ("bsignal(M, s)", lambda M: pl.DataFrame({"M": M.tolist()})),
        ("bsignal(M, s)", lambda M: pa.table({"M": M.tolist()})),
    ],
    ids=lambda x: str(x)[:20] if not callable(x) else "",
)
def test_every_form_of_the_curves_gives_one_model(term, columns):
    found = gb.gamboost(gb.Formula("y", [term]), columns(M), objects={"s": S, "y": Y})
    assert_allclose(found.effect(0), fit().effect(0))
    assert_allclose(found.predict(columns(M[:3])), fit().fitted()[:3])


def test_a_matrix_in_objects_is_predicted_from_its_name_or_its_columns():
    found = gb.gamboost("y ~ bsignal(M)", WIDE, objects={"M": WIDE[NAMES]})
    for new in {"M": M}, {"M": WIDE[NAMES[::-1]]}, WIDE[WIDE.columns[::-1]]:
        assert_allclose(found.predict(new), fit().fitted())


def test_the_bands_of_an_image_are_the_parts_of_a_range():
    found, fitted = gb.gamboost(f"y ~ {TERM}", WIDE), fit().fitted().to_numpy()
    image = {name: WIDE[name].to_numpy().reshape(10, 12) for name in NAMES}
    assert_allclose(found.predict(image), fitted.reshape(10, 12))
    assert_allclose(found.predict(WIDE.iloc[0].to_dict()), fitted[:1])


@pytest.mark.parametrize(
    ("names", "axis", "points"),
    [
        (["lag1", "lag10", "lag2"], "lag", [1, 2, 10]),
        (["t_-1", "t_0", "t_1"], "t", [-1, 0, 1]),
        (["band-1", "band-2", "band-4"], "band", [1, 2, 4]),
        (["950.5nm", "951nm", "952nm"], "nm", [950.5, 951, 952]),
        (["a1", "b2", "c5"], "s", [1, 2, 3]),
        (["red", "green", "blue"], "s", [1, 2, 3]),
    ],
)
def test_the_default_points_are_the_numbers_in_the_names(names, axis, points):
    found = fit("bsignal(M)", pd.DataFrame(M[:, :3], columns=names))
    assert found.effect(0)[axis].tolist() == points


@pytest.mark.parametrize("in_data", [False, True])
def test_the_model_keeps_points_that_are_as_many_as_its_rows(in_data, tmp_path):
    rows, points = {"y": np.r_[np.nan, Y[1:30]], "M": M[:30]}, {"nm": S}
    with quiet("Dropped"):
        found = gb.gamboost(
            "y ~ bsignal(M, nm)", rows | points if in_data else rows,
            objects=None if in_data else points,
        )  # fmt: skip
        found.save(tmp_path / "model")
        again = gb.load(tmp_path / "model", rows).update()
    loaded = gb.load(tmp_path / "model")
    assert_allclose(loaded.predict({"M": M}), fit(M=M[1:30], y=Y[1:30]).predict({"M": M}))
    assert loaded.effect("M")["nm"].tolist() == S.tolist()
    assert_allclose(beta(again), beta(loaded))


@pytest.mark.parametrize("term", ["bsignal(M, s)", "bsignal(M, s, lambda = 50, cyclic = TRUE)"])
def test_units_origins_and_order_do_not_matter(term):
    order = np.random.default_rng(0).permutation(len(S))
    plain, other = fit(term), fit(term, 1e-7 * (M[:, order] + 1e5), s=S[order] / 1e9 - 1e-3)
    for a, b in (plain, other), (plain.tune(), other.tune()), (plain.refit(), other.refit()):
        assert_allclose(a.fitted(), b.fitted(), atol=1e-4)
        assert_allclose(beta(a), 1e-16 * beta(b), atol=1e-5)


def test_uneven_points_are_weighted_by_their_spacing():
    rng, s = np.random.default_rng(0), np.linspace(1, 0, 80) ** 2
    weights = rng.normal(size=(200, 8))

    def curves(s):
        return weights @ np.cos(np.pi * np.outer(range(8), s))

    fine = np.linspace(0, 1, 4001)[1::2]
    y = curves(fine) @ np.sin(np.pi * fine) ** 2 / len(fine)
    table = fit(M=curves(s), y=y + rng.normal(0, 1e-3, 200), s=s).refit().effect("M")
    assert_allclose(table["effect"], np.sin(np.pi * table["s"]) ** 2, atol=0.03)


def test_each_lag_counts_in_full_and_the_effect_gives_the_predictions():
    found = fit("bsignal(M)")
    constant = sum(x["(Intercept)"] for x in found.coef(off2int=True).values())
    assert_allclose(constant + M @ beta(found), found.fitted())


def test_a_cyclic_function_has_no_first_point():
    term = "bsignal(M, s, cyclic = TRUE, knots = 9)"
    assert_allclose(beta(fit(term, np.roll(M, 6, axis=1))), np.roll(beta(fit(term)), 6))


def test_normalised_curves_leave_the_level_at_zero():
    normalised = (M - M.mean(axis=1, keepdims=True)).round(5)
    found = fit(M=normalised)
    for own in found[1000], found.tune(), found.refit():
        assert np.abs(beta(own) - BETA).max() < 0.25


def test_the_constant_is_fitted():
    counts = np.random.default_rng(0).poisson(np.exp(Y / Y.std()))
    found = fit(y=counts, family=gb.Poisson(), mstop=300)
    assert found.fitted("response").mean() == pytest.approx(counts.mean(), rel=0.01)


def test_bands_cover_the_function_and_are_narrow():
    tables = [
        [fit(M=M, y=y, mstop=0).effect("M", bands=0.95, simultaneous=x) for x in (False, True)]
        for M, y in (spectra(seed=seed) for seed in range(20))
    ]
    _, _, lower, upper, _ = np.transpose(tables, (3, 1, 0, 2))
    inside = (lower < BETA) & (upper > BETA)
    assert 0.92 < inside[0].mean() < 0.995
    assert inside[1].all(axis=1).mean() >= 0.85
    assert (upper - lower)[0].mean() < (upper - lower)[1].mean() < 0.5


def test_by_gives_a_function_for_each_level_or_per_unit():
    is_b, noise = WIDE["g"] == "b", Y - 2 * M @ BETA
    data = WIDE.assign(y=np.where(is_b, -2, 2) * (M @ BETA) + noise, z=1.0 - 2 * is_b)
    by = f"bsignal({RANGE}, by = g)"
    for terms in by, f"{TERM} + {by}":
        found = gb.gamboost(f"y ~ {terms}", data).refit()
        assert_allclose(beta(found), np.r_[BETA, -BETA], atol=0.35)
    assert not found.effect(by).query("g == 'a'")["effect"].any()
    assert_allclose(
        beta(gb.gamboost(f"y ~ bsignal({RANGE}, by = z)", data).tune()), BETA, atol=0.25
    )


def test_the_scale_may_have_a_signal_too():
    M, y = spectra(600)
    truth = 0.08 * BETA
    y += np.exp(3 + 2 * (M - 50) @ truth) * np.random.default_rng(1).normal(size=600)
    found = gb.gamboostLSS("y ~ bsignal(M, s)", {"y": y, "M": M, "s": S})
    table = found.effect("M", parameter="sigma", bands=0.99, simultaneous=True)
    assert table["lower"].max() > 0
    assert (table["lower"] < truth).all()
    assert (table["upper"] > truth).all()


def test_the_plot_is_the_function_with_its_band_on_a_scale_of_its_own(model):
    signal, other = model.plot([RANGE, "x"], bands=0.95).axes
    assert (signal.get_xlabel(), signal.get_ylabel()) == ("nm", "coefficient")
    table = model.effect(RANGE, bands=0.95)
    assert_allclose(signal.lines[0].get_xydata(), table[["nm", "effect"]])
    assert signal.collections[0].get_paths()[0].vertices[:, 1].max() == table["upper"].max()
    assert signal.get_ylim() != other.get_ylim()
    assert_allclose(model.plot(type="response").axes[-1].lines[0].get_ydata(), beta(model))
    assert_allclose(beta(model, center=True), beta(model))
    assert_allclose(beta(model, derivative=1)[1:-1], np.gradient(beta(model), S)[1:-1], atol=0.005)


def test_a_range_is_one_variable(model):
    assert model.variables == [RANGE, "x", "g"]
    assert gb.gamboost(f"y ~ {TERM} + .", WIDE).terms == model.terms
    assert model.update(". ~ . - x", data=WIDE[:60]).terms == [TERM, "bols(g)"]
    assert model.anova().to_frame()["p"].lt(0.001).tolist() == [True, False, False]
    assert model.term_table().loc[TERM, "kind"] == "signal"
    assert model.tune().evaluate().to_frame().loc["rmse", "score"] < 2.4
    with pytest.raises(ValueError, match="is a matrix"):
        model.contrast(RANGE)
    with pytest.raises(ValueError, match="need a single column"):
        fit().distribution().plot()


def test_a_curve_with_a_gap_is_missing():
    gaps = M.copy()
    gaps[:10, 3] = np.nan
    with pytest.warns(gb.GamboostWarning, match="Dropped 10 of 120"):
        dropped = fit(M=gaps)
    assert_allclose(beta(dropped), beta(fit(M=M[10:], y=Y[10:])))
    assert dropped.predict({"M": gaps}).isna().sum() == 10
    kept = fit(M=gaps, missing="keep")
    assert np.ptp(kept.fitted().to_numpy()[:10]) == 0
    assert_allclose(beta(kept, bands=0.95), BETA, atol=0.3)


def test_the_estimators_take_a_range():
    assert GAMBoostRegressor("bsignal(x0:x29)", cv=3, random_state=0).fit(M, Y).score(M, Y) > 0.9
    X = WIDE.drop(columns="y")
    tuned = GAMBoostRegressorCV(f"{TERM} + x", cv=3, random_state=0).fit(X, Y)
    assert tuned.score(X, Y) > 0.9
    assert_allclose(tuned.feature_importances_[:30], 1 / 30, rtol=0.02)


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("bsignal(nm_400:nm_404, 1:4)", "s has 4 points, but 'nm_400:nm_404' has 3 columns"),
        ("bsignal(nm_400:nm_404, c(1, 2, 2))", "s holds 2 more than once"),
        ("bsignal(nm_400:nm_404, c(1, 2, NA))", "s must not be missing"),
        ('bsignal(nm_400:nm_404, "nm")', "s must be a vector of numbers"),
        ("bsignal(nm_400:nm_404, boundary.knots = c(0, 1))", "beyond boundary.knots"),
        ("bsignal(nm_400:nm_499)", "'nm_499' is not a column"),
        ("bsignal(nm_404:nm_400)", "'nm_404' must stand before 'nm_400'"),
        ("bsignal(nm_400:g)", "'g' must be numeric"),
        ("bsignal(nm_400:y)", "include the response 'y'"),
        ("bsignal(x)", "'x' has one value in each row"),
    ],
)
def test_bad_terms_are_refused(term, message):
    with pytest.raises(ValueError, match=message):
        gb.gamboost(f"y ~ {term}", WIDE)


def test_new_curves_need_all_points(model):
    with pytest.raises(ValueError, match=r"'M' has 29 column\(s\), not 30"):
        fit().predict({"M": M[:, 1:]})
    with pytest.raises(ValueError, match="no column 'nm_410', which is part of"):
        model.predict(WIDE.drop(columns="nm_410"))


@pytest.mark.parametrize(("step", "form"), [("MS", "%Y%m"), ("D", "%Y%m%d"), ("15min", "%H%M")])
def test_regular_times_in_the_names_are_evenly_spaced(step, form):
    random = np.random.default_rng(0)
    curves = pd.DataFrame(random.normal(size=(80, 36)))
    y, fits = curves @ np.sin(np.arange(36) / 6), []
    for names in pd.date_range("2020-01-01", periods=36, freq=step).strftime(form), range(36):
        data = curves.set_axis([f"at{x}" for x in names], axis=1).assign(y=y)
        fits.append(gb.gamboost(f"y ~ bsignal(at{names[0]}:at{names[-1]})", data).fitted())
    assert_allclose(*fits, atol=1e-8)
