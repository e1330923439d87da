"""`loss` and `ngradient`: of the built-in families, of their subclasses, and of a user's own."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import Tweedie
from tables import FAMILIES, SURVIVAL, quiet, simulated

import gamboost as gb

ON_PAIRS = (gb.AUC, gb.CoxPH, gb.Gehan, gb.Cindex)
PER_ROW = [(family, response) for family, response in FAMILIES if not isinstance(family, ON_PAIRS)]
per_row = pytest.mark.parametrize(("family", "response"), PER_ROW, ids=str)


def documented_y(response, data):
    count, yes = data["count"].to_numpy(float), data["yes"].to_numpy(float)
    special = {
        "I(time * event)": (data["time"] * data["event"]).to_numpy(),
        "yes": yes,
        "I(count + 1)": count + 1,
        "cbind(count, 3)": np.column_stack([count, np.full(len(data), 3)]),
        "cbind(yes, 9)": np.column_stack([yes, np.full(len(data), 9)]),
        "grade": pd.get_dummies(data["grade"]).to_numpy(),
        SURVIVAL: np.column_stack([np.log(data["time"]), data["event"]]),
    }
    return special[response] if response in special else data[response].to_numpy(float)


def subclassed(family, **members):
    return type("Own", (type(family),), members)(**dataclasses.asdict(family))


@per_row
def test_a_fitted_family_gives_each_rows_loss_and_gradient(family, response):
    data, weights = simulated(), np.arange(90) % 3
    model = gb.gamboost(f"{response} ~ x + g", data, family, weights=weights, mstop=10)
    y, f = documented_y(response, data), model.fitted().to_numpy()
    is_tweedie = family == gb.Tweedie()  # whose kernel sums its series to nine digits
    y = np.c_[y, model.weights.where(weights > 0, 1)] if is_tweedie else y
    risk = model.weights @ model.family.loss(y, f)
    assert risk == pytest.approx(model.risk()[-1], rel=1e-8 if is_tweedie else 1e-10)
    if family != gb.Huber():  # whose gradient lags behind its threshold
        assert_allclose(model.family.ngradient(y, f), model.residuals(), atol=1e-7)
    assert family.loss(y, f).shape == (90,)
    assert family.ngradient(y, f).shape == f.shape
    again = gb.gamboost(f"{response} ~ x + g", data, model.family, weights=weights, mstop=10)
    assert_array_equal(again.risk(), model.risk())


@per_row
def test_a_subclass_that_doubles_the_loss_is_obeyed(family, response):
    kind = type(family)
    doubled = subclassed(
        family,
        loss=lambda self, y, f: 2 * kind.loss(self, y, f),
        ngradient=lambda self, y, f: 2 * kind.ngradient(self, y, f),
    )
    formula, data = f"{response} ~ x + g", simulated()
    way = {"mstop": 8, "reproduce": "mboost"}  # whose steps are the gradient's, as it is
    own = gb.gamboost(formula, data, doubled, nu=0.05, **way)
    built_in = gb.gamboost(formula, data, family, **way)
    assert_allclose(own.risk(), 2 * built_in.risk(), rtol=1e-6)
    assert_allclose(own.fitted(), built_in.fitted(), atol=1e-5)


def test_the_nuisance_minimises_a_subclasss_own_loss():
    def pulled(self, y, f):
        return gb.NBinomial.loss(self, y, f) + 1e4 * (self.nuisance[0] - 7) ** 2

    model = gb.gamboost("count ~ x", simulated(), subclassed(gb.NBinomial(), loss=pulled), mstop=3)
    assert model.nuisance() == pytest.approx(7, abs=1e-3)


def test_a_loss_per_row_replaces_one_on_pairs():
    own = subclassed(
        gb.CoxPH(),
        loss=lambda _, y, f: y[:, 0] * np.exp(f) - y[:, 1] * f,
        ngradient=lambda _, y, f: y[:, 1] - y[:, 0] * np.exp(f),
    )
    data = simulated()
    exponential = gb.gamboost(f"{SURVIVAL} ~ x", data, own)
    poisson = gb.gamboost(
        "I(event * 1) ~ x", data, gb.Poisson(), offset=np.log(data["time"]), reproduce="mboost"
    )
    assert_allclose(exponential.fitted(), poisson.fitted() - np.log(data["time"]))


def test_what_was_derived_from_a_replaced_loss_is_not_trusted():
    absolute = subclassed(gb.Gaussian(), loss=gb.Laplace().loss, ngradient=gb.Laplace().ngradient)
    model = gb.gamboost("y ~ x", simulated(), absolute, mstop=300)
    with pytest.raises(ValueError, match="not known to be a log-likelihood"):
        model.loglik()
    with pytest.warns(gb.GamboostWarning) as caught:
        model.aic()
    assert any("for a negative log-likelihood" in str(warning.message) for warning in caught)


def counts_with(gradient):
    members = {"loss": lambda _, y, f: np.exp(f) - y * f, "ngradient": staticmethod(gradient)}
    return type("Counts", (gb.Family,), members)()


@pytest.mark.parametrize("offset", [None, 0.0, "z"])
@pytest.mark.parametrize("fit", [gb.gamboost, gb.glmboost])
@pytest.mark.parametrize(
    "gradient",
    [
        lambda y, f: np.exp(f) - y,
        lambda y, f: y - f,
        lambda y, f: y * np.exp(-f) - 1,  # a multiple of the right one only while f is constant
        lambda y, f: 0 * f,
    ],
    ids=["sign", "link", "weighting", "zero"],
)
def test_a_gradient_that_contradicts_its_loss_warns(gradient, fit, offset):
    with pytest.warns(gb.GamboostWarning, match="gradient of Counts.*contradicts"):
        fit("count ~ x + z", simulated(), counts_with(gradient), offset=offset, mstop=20)


def test_a_subclass_that_replaces_only_the_loss_warns():
    with pytest.warns(gb.GamboostWarning, match="gradient"):
        gb.gamboost("y ~ x", simulated(), subclassed(gb.Gaussian(), loss=gb.Laplace().loss))


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
@pytest.mark.parametrize("mstop", [0, 300])
@pytest.mark.parametrize("family", [gb.Gaussian(), gb.Laplace(), gb.QuantReg(0.9)], ids=str)
def test_a_right_gradient_is_no_cause_for_a_warning(family, mstop, unit, recwarn):
    """In any unit, with most rows on a kink, and when the fit is exact."""
    data = simulated().eval(f"tied = {unit} * count").eval(f"exact = {unit} * x")
    for response in ("tied", "exact"):
        gb.gamboost(
            f"{response} ~ x", data, subclassed(family, loss=type(family).loss), mstop=mstop
        )
    gb.gamboost("tied ~ x", data, Tweedie(1.5), mstop=mstop)
    assert not [warning for warning in recwarn if "contradicts" in str(warning.message)]


def test_a_gradient_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"gradient of Counts.*a value for each row"):
        gb.gamboost("count ~ x", simulated(), counts_with(lambda y, f: np.tile(y - f, 2)), offset=0)


@pytest.mark.parametrize("power", [1.1, 1.5, 1.9, 3])
@pytest.mark.parametrize("unit", [1e-30, 1e-4, 1, 1e4, 1e12, 1e30])
def test_a_starting_value_is_found_in_any_unit(power, unit):
    data = simulated()
    y = unit * data["time"] * (data["x"] > 0.7 * (power < 2))
    with quiet():
        model = gb.gamboost("y ~ x", data.assign(y=y), Tweedie(power), mstop=0)
    assert model.offset == pytest.approx(np.log(y.mean()), abs=1e-9)
