import copy
import io
import json
import os
import pickle
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_models import (
    CODE,
    Tweedie,
    further,
    going_on,
    of_every_kind,
    of_more_distributions,
    of_rarer_kinds,
    predicted,
    since_format_2,
    since_format_3,
    table,
    training_rows,
    tuned_and_mixed,
    with_signals,
    with_spellings,
)
from tables import FAMILIES, LEARNERS, OBJECTS, D, quiet, simulated

import gamboost as gb
from gamboost.families.base import BUILT_IN, OUTSIDE, family
from gamboost.files.document import FORMAT
from gamboost.files.values import CONCEPTS
from gamboost.learners.basis.encoders import ENCODERS

SAVED = Path(__file__).parents[1] / "saved"
# These faults are mended for every model, so fitting on, or again, gives other numbers.
MENDED = {
    "format-2-conventions/constant-group": ("further", "tuned", "updated"),
    "format-2-conventions/hurdle": ("updated",),
    "format-2-conventions/knots-on-rows": ("updated",),
    "format-3-tuned-and-mixed/mixed": ("further",),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        *((f"y ~ {term} + v", None) for term in LEARNERS),
        *((f"{y} ~ x + g", f) for f, y in FAMILIES),
    ],
    ids=str,
)
def test_a_loaded_or_copied_model_is_the_same_model(path, formula, family):
    data = simulated()
    with quiet("iterative"):
        model = gb.gamboost(formula, data, family, mstop=12, objects=OBJECTS)
        model.save(path)
        longer = model[15].risk()
        for twin in (gb.load(path, data), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):  # noqa: S301
            assert_array_equal(twin[15].risk(), longer)
    loaded = gb.load(path)
    assert_array_equal(loaded.predict(data), model.predict(data))
    assert_array_equal(loaded[5].predict(data), model[5].predict(data))
    assert (loaded.family, repr(loaded.summary())) == (model.family, repr(model.summary()))
    for term in model.terms[1:] if "bdecomp" in formula else model.terms:
        pd.testing.assert_frame_equal(loaded.effect(term), model.effect(term))
        pd.testing.assert_series_equal(loaded.coef(term)[term], model.coef(term)[term])


def reworded(summary):
    """A recorded summary, with its remarks in today's words."""
    for old, new in {
        r"The success is (\w+)": r"A positive effect makes the response \1 more likely",
        "were shortened, so as not to raise the risk": "would have overshot, and were shortened",
        "Each term is shrunken to its df by a prior that was learned from all": (
            "Each term's flexibility (df) was estimated from the data"
        ),
    }.items():
        summary = re.sub(old, new, summary)
    return summary


@pytest.mark.parametrize(
    "file", sorted(SAVED.glob("format-*/*.gamboost")), ids=lambda f: f"{f.parent.name}/{f.stem}"
)
def test_files_of_every_released_format_open_whole(file, monkeypatch):
    name, code = file.stem, CODE.get(file.stem, {})
    expected = json.loads(file.with_name("expected.json").read_text())[name]
    data = pd.read_json(file.with_name("simulated.json"), orient="table", precise_float=True)
    model = gb.load(file, **code)
    assert model.terms == expected["terms"]
    assert_allclose(predicted(name, model, data), expected["predicted"], rtol=1e-9)
    if name.startswith("mixed"):  # whose variances are estimated anew, from the rows
        earlier = gb.load(file, data)[2]
        assert_allclose(predicted(name, earlier, data), expected["earlier"], atol=2e-3)
    else:
        assert_allclose(predicted(name, model[2], data), expected["earlier"], rtol=1e-9)
    if "summary" in expected:
        assert repr(model.summary()) == reworded(expected["summary"])
    # The file must supply all that the panels hold. Drawing those is the same for any model.
    monkeypatch.setattr("gamboost.effects.partial.figure.draw", lambda panels, *_, **__: panels)
    shown = model.plot()
    assert shown if isinstance(shown, list) else shown.axes
    with quiet():
        model = gb.load(file, **training_rows(name, data), **code)
        longer = further(model)
        found = going_on(model, data) if "going on" in expected else {}
    mended = MENDED.get(f"{file.parent.name}/{name}", ())
    assert "further" in mended or longer.risk()[-1] == pytest.approx(expected["further"], rel=1e-6)
    for key, values in expected.get("going on", {}).items():
        if key in mended:
            continue
        pd.testing.assert_series_equal(pd.Series(found[key]), pd.Series(values), rtol=1e-6, obj=key)


def document(file):
    with zipfile.ZipFile(file) as archive:
        return json.loads(archive.read("model.json"))


def test_a_kept_refit_has_its_bands_and_intervals(path):
    """The file pins the covariance, and the inflation, which earlier files of its format lack."""
    kept, data = SAVED / "refit-3" / "mixed.gamboost", table()
    refit = gb.gamboost("y ~ x + bols(z) + (1 | g)", data, mstop=1).refit()
    refit.save(path)
    assert entries(document(path)) == entries(document(kept)) | {("support", "marginals")}
    for read in lambda x: x.predict(data, bands=0.9), lambda x: x.distribution(data).interval(0.9):
        assert_allclose(read(gb.load(kept)), read(refit), atol=0.01)


def entries(node, place=""):
    """Each key of a document, with the concept or the place that it stands in."""
    if isinstance(node, list):
        return {entry for item in node for entry in entries(item, place)}
    if not isinstance(node, dict):
        return set()
    place = node.get("is", place)
    return {(place, key) for key in node}.union(*(entries(x, key) for key, x in node.items()))


def without_marginals(content):
    """The entries, but for those inside the marginals, which the kept files lack."""
    return entries(content | {"support": content["support"] | {"marginals": {}}})


def test_the_kept_files_pin_all_that_is_written_today(path):
    """A renamed field fails here, and so does a new concept or family without a kept file."""
    with quiet():
        models = of_every_kind(table()) | of_rarer_kinds(table()) | since_format_2(table())
        models |= since_format_3(table()) | tuned_and_mixed(table()) | with_signals(table())
        models |= of_more_distributions(table())
    kept = {
        file.stem: document(file) for file in sorted(SAVED.glob(f"format-{FORMAT}*/*.gamboost"))
    }
    for name, model in models.items():
        model.save(path)
        later = {("support", "inflation"), ("support", "marginals")}
        assert without_marginals(document(path)) == entries(kept[name]) | later, name
    assert (CONCEPTS | ENCODERS).keys() <= {place for place, _ in entries(list(kept.values()))}
    assert BUILT_IN.keys() <= {content["family"]["name"] for content in kept.values()}


def test_a_file_names_concepts(path):
    gb.gamboost("y ~ bols(log(x + 1))", D, gb.QuantReg(0.8)).save(path)
    content = document(path)
    assert content["version"] == gb.__version__
    assert content["family"] == {"name": "QuantReg", "parameters": {"tau": 0.8, "qoffset": None}}
    (term,) = content["predictors"][0]["terms"]
    assert {"is": "expression", "text": "log(x + 1.0)"} in (
        term["encoder"]["parts"][1]["parts"][0].values()
    )


def test_an_upgraded_model_saves_again_and_still_knows_its_data(path):
    gb.load(SAVED / "format-1-rarer" / "settings.gamboost").save(path)
    assert document(path)["format"] == FORMAT
    assert gb.load(path, table())[101].mstop == 101
    with pytest.raises(ValueError, match="not the data"):
        gb.load(path, table().eval("v = z"))


def test_a_users_family_keeps_its_parameters(path, monkeypatch):
    data = simulated()
    model = gb.gamboost("count ~ x + g", data, Tweedie(1.2), mstop=5)
    model.save(path)
    given = Tweedie(1.9)
    loaded = gb.load(path, data, family=given)
    assert (loaded.family.power, given.power) == (1.2, 1.9)
    assert_array_equal(loaded[9].risk(), model[9].risk())
    monkeypatch.setitem(OUTSIDE, "Tweedie", None)  # so that the registration is undone
    family(Tweedie)
    assert gb.load(path).family.power == 1.2


def test_a_family_that_holds_code_must_be_given_as_it_was(path):
    class Scaled(gb.Gaussian):
        __slots__ = ("factor",)

        def __init__(self, factor):
            self.factor, self.scaled = factor, lambda f: factor * f

        def response(self, f):
            return self.scaled(f)

    model = gb.gamboost("y ~ x", D, Scaled(2))
    model.save(path)
    assert_allclose(gb.load(path, family=Scaled(2)).predict(D, "response"), 2 * model.fitted())
    with pytest.raises(ValueError, match="fitted with 'factor = 2'"):
        gb.load(path, family=Scaled(3))


def test_a_users_family_is_never_taken_for_a_built_in_one(path):
    gb.gamboost("y ~ x", D, type("Poisson", (gb.Gaussian,), {})()).save(path)
    with pytest.raises(ValueError, match="your own family 'Poisson'"):
        gb.load(path)


def test_a_file_is_small_and_does_not_grow_with_the_rows(path):
    birds = gb.datasets.load("breeding_birds").eval("present = `Emberiza.citrinella` > 0")
    formula = """present ~ bmono(temp, constraint="decreasing") + bbs(precip) + bols(period)
        + bspatial(lon, lat, knots=8) + bspatial(lon, lat, by=period, knots=8)"""
    sizes = []
    for copies in (1, 10):
        gb.gamboost(formula, pd.concat([birds] * copies), gb.Binomial(), mstop=500).save(path)
        sizes.append(path.stat().st_size)
    assert sizes[0] < 10**6
    assert sizes[1] == pytest.approx(sizes[0], rel=0.01)


def test_only_the_same_data_brings_a_model_back_to_work(path):
    data, weights = simulated(), np.arange(90) % 3
    model = gb.gamboost("y ~ x + z + v", data, weights=weights, offset=data["z"])
    model.save(path)
    again = gb.load(path, data, weights=weights, offset=data["z"])
    assert_array_equal(again.cvrisk(seed=1).risk, model.cvrisk(seed=1).risk)
    for needy in (gb.Model.fitted, gb.Model.cvrisk, lambda loaded: loaded[101]):
        with pytest.raises(ValueError, match="training rows"):
            needy(gb.load(path))
    with pytest.raises(ValueError, match="Give it again"):
        gb.load(path, data)
    with pytest.raises(ValueError, match="not the data"):
        gb.load(path, data.eval("y = y + x"), weights=weights, offset=data["z"])


def test_a_loaded_model_saves_again(path):
    gb.gamboost("y ~ bspatial(x, z, knots = 2)", simulated()).save(path)
    gb.load(path)[7].save(path)
    assert gb.load(path).mstop == 7
    assert gb.load(path).plot().axes


def test_code_is_not_saved_but_asked_for(path):
    class Own(gb.Gaussian):
        pass

    objects = {"log": lambda x: x**2, "cut": 3}
    model = gb.gamboost("y ~ bols(log(x), I(z > cut))", D, Own(), objects=objects)
    model.save(path)
    with pytest.raises(ValueError, match="objects="):
        gb.load(path, family=Own())
    with pytest.raises(ValueError, match="family=Own"):
        gb.load(path, objects=objects)
    assert_array_equal(gb.load(path, family=Own(), objects=objects).predict(D), model.fitted())


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: change(name, archive.read(name)) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_a_newer_file(path):
    gb.gamboost("y ~ x", D).save(path)
    rewritten(
        path, lambda _, content: content.replace(f'"format": {FORMAT}'.encode(), b'"format": 99')
    )
    with pytest.raises(ValueError, match=r"newer format 99.*Upgrade"):
        gb.load(path)


def test_a_damaged_file_is_refused_or_unharmed(path):
    model = gb.gamboost("y ~ x", D, mstop=5)
    model.save(path)
    whole = path.read_bytes()
    for content in (b"", b"text", whole[:-30], whole[: len(whole) // 2], pickle.dumps(model)):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged"):
            gb.load(path)
    for at in range(0, len(whole), 37):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :])
        try:
            assert_array_equal(gb.load(path).predict(D), model.fitted())
        except ValueError as error:
            assert "damaged" in str(error)


def test_loading_builds_no_foreign_class_and_unpickles_nothing(path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([Path()]))
    for change in (
        lambda _, content: content.replace(b'"Gaussian"', b'"Popen"'),
        lambda name, content: pickled.getvalue() if name.endswith(".npy") else content,
    ):
        gb.gamboost("y ~ x", D).save(path)
        rewritten(path, change)
        with pytest.raises(ValueError, match="damaged"):
            gb.load(path)


def test_a_failed_save_leaves_the_older_file(path, monkeypatch):
    model = gb.gamboost("y ~ x", D)
    model.save(path)

    def full_disk(*_, **__):
        raise OSError("No space left")

    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        model[3].save(path)
    assert list(path.parent.iterdir()) == [path]
    assert gb.load(path).mstop == 100


@pytest.mark.parametrize(("family", "response"), FAMILIES, ids=str)
def test_a_change_in_a_column_that_is_not_yet_selected_is_noticed(path, family, response):
    data = simulated().eval("far = 1e9 + v")
    gb.gamboost(f"{response} ~ x + z + g + far", data, family, mstop=0).save(path)
    with quiet("mean prediction"):
        assert gb.load(path, data.sample(frac=1, random_state=0).round(13))[2].mstop == 2
    changed = {"z": np.sort(data["z"]), "g": np.sort(data["g"]), "far": 1e9 + data["z"]}
    for name, values in changed.items():
        with pytest.raises(ValueError, match=f"not the data.*see '{name}'.$"):
            gb.load(path, data.assign(**{name: values}))


def test_a_column_that_is_sorted_within_each_class_is_noticed(path):
    data = simulated()
    gb.gamboost("yes ~ x + z", data, gb.Binomial(), mstop=1).save(path)
    with pytest.raises(ValueError, match="not the data"):
        gb.load(path, data.assign(z=data.groupby("yes")["z"].transform(np.sort)))


def test_an_object_with_a_value_per_row_is_given_again(path):
    objects = {"X": D[["x", "z"]].to_numpy()}
    model = gb.gamboost("y ~ buser(X)", D, objects=objects)
    model.save(path)
    assert_array_equal(gb.load(path, D, objects=objects).fitted(), model.fitted())


@pytest.mark.skipif(not Path("/dev/fd").exists(), reason="needs pipes with names")
def test_a_model_comes_through_a_pipe(tmp_path):
    gb.glmboost("y ~ x", simulated(), mstop=2).save(tmp_path / "model")
    source, sink = os.pipe()
    with os.fdopen(source):
        with os.fdopen(sink, "wb") as file:
            file.write((tmp_path / "model").read_bytes())
        assert gb.load(f"/dev/fd/{source}").mstop == 2


def test_a_long_arrays_header_is_not_believed_before_its_checksum(tmp_path):
    gb.gamboost("y ~ x", simulated(), mstop=100).save(path := tmp_path / "model")
    with zipfile.ZipFile(path) as packed, zipfile.ZipFile(tmp_path / "plain", "w") as plain:
        for name in packed.namelist():
            plain.writestr(name, packed.read(name))
    content = (tmp_path / "plain").read_bytes()
    assert b"(2400,)" in content
    path.write_bytes(content.replace(b"(2400,)", b"(2400,("))
    with pytest.raises(ValueError, match="damaged"):
        gb.load(path)


@pytest.mark.parametrize("seed", range(3))
def test_a_model_knows_its_rows_although_rounding_breaks_their_ties(path, seed):
    data = simulated(300, seed)
    model = gb.gamboost('yes ~ bstick(z, constraint = "increasing")', data, gb.AUC(), mstop=30)
    model.save(path)
    assert_allclose(gb.load(path, data)[40].fitted(), model[40].fitted(), atol=1e-9)
    with pytest.raises(ValueError, match="not the data"):
        gb.load(path, data.assign(yes=~data["yes"]))


@pytest.mark.parametrize("reproduce", [None, "mboost"])
def test_a_model_knows_its_rows_with_a_wild_one_of_weight_0(path, reproduce):
    data = simulated().assign(w=np.arange(90) > 0)
    data.loc[0, "x"] = 1e6
    with quiet():
        model = gb.gamboost("count ~ bols(x)", data, gb.Poisson(), weights="w", reproduce=reproduce)
        model.save(path)
        assert_allclose(gb.load(path, data)[120].risk(), model[120].risk())


def test_format_2_knows_byte_strings_and_float32_as_it_read_them():
    folder, data = SAVED / "format-2-spellings", with_spellings(table())
    model = gb.load(folder / "spellings.zip", data)
    assert_allclose(model.predict(data), np.loadtxt(folder / "fitted.txt"), rtol=1e-9)
