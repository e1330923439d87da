"""Importance by groups, and the table of terms."""

import numpy as np
import pytest
from tables import LEARNERS, OBJECTS, quiet, simulated

import gamboost as gb

DATA = simulated(400)


def test_groups_share_the_fall_in_risk():
    model = gb.gamboost(
        "y ~ x + v + g + bbs(x, by = h) + bspatial(z, v, knots = 3)", DATA, mstop=500
    )
    x, v, g, by, surface = model.varimp().to_frame()["share"]
    groups = {"climate": ["x", "v"], "time": "h", "space": ["bspatial"]}
    expected = {"climate": x + v + by / 2, "time": by / 2, "space": surface, "(other)": g}
    assert model.varimp(groups).to_frame()["share"].to_dict() == pytest.approx(expected)
    assert model.varimp(groups).plot().axes[0].get_yticklabels()[0].get_text() == "climate"
    with pytest.raises(ValueError, match="'x' is in two groups"):
        model.varimp({"a": ["x"], "b": ["v", "x"]})
    with pytest.raises(ValueError, match="'xx'"):
        model.varimp({"a": ["xx"]})


@pytest.mark.parametrize("fit", [gb.blackboost, gb.glmboost])
def test_groups_of_single_variables_are_the_variables(fit):
    model = fit("y ~ x + v + g", DATA)
    by_group = model.varimp({name: name for name in "xvg"}).to_frame().loc[list("xvg")]
    np.testing.assert_allclose(by_group, model.varimp("variable").to_frame().loc[list("xvg")])


def test_shapes_are_put_into_words():
    data = DATA.eval(
        "y = -2 * x + sin(3.14 * z) + sin(12 * v) + h + o.cat.codes / 3 + (g == 'c') - (g == 'b')"
    )
    model = gb.gamboost(
        "y ~ bols(x) + z + bbs(v, df = 8) + h + bmono(o, df = 2) + g", data, mstop=600
    )
    stable = model.stabsel(q=2, cutoff=0.9, B=2, seed=1)
    table = model.term_table(stable)
    assert table.set_index("variable")[["kind", "shape"]].T.to_dict("list") == {
        "x": ["linear", "falling"],
        "z": ["smooth", "peak"],
        "v": ["smooth", "wavy"],
        "h": ["factor", "True > False"],
        "o": ["factor, constrained", "rising"],
        "g": ["factor", "highest c, lowest b"],
    }
    assert table["share"].is_monotonic_decreasing
    assert table["stability"].equals(stable.max[table.index])


@pytest.mark.parametrize("learner", [*LEARNERS, "btree(x, g)"])
def test_every_learner_has_a_line(learner):
    with quiet():
        model = gb.gamboostLSS(f"y ~ {learner}", DATA[:90], mstop=3, objects=OBJECTS)
    table = model.term_table()
    assert table.notna().all(axis=None) and table["selfreq"].sum() == pytest.approx(1)
