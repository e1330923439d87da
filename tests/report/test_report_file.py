"""The file: what it holds, what it must not hold, and what writing it leaves behind."""

from itertools import pairwise
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from reports import Report, in_words, written
from tables import FAMILIES, LEARNERS, LSS_FAMILIES, OBJECTS, SURVIVAL, quiet, simulated

import gamboost as gb
from gamboost.report.privacy import FEWEST_ROWS, groups_by_size


def test_the_file_stands_alone_and_changes_nothing(tmp_path):
    model = gb.gamboost("yes ~ x", simulated(), mstop=20)
    first = written(model, tmp_path)
    with matplotlib.rc_context({"axes.facecolor": "black", "text.usetex": True}):
        before = dict(matplotlib.rcParams.copy())
        model.report(str(tmp_path / "second.html"))
        assert dict(matplotlib.rcParams.copy()) == before
    assert Report(tmp_path / "second.html").source == first.source
    assert not pyplot.get_fignums()
    assert any("odds ratio" in text for text in first.drawn_texts)
    for tag, attributes in first.tags:
        assert tag not in ("script", "link", "iframe")
        assert attributes.get("href", "#").startswith("#")
        assert tag != "img" or attributes["alt"]
    for absent in "://", "url(", str(tmp_path), str(Path(gb.__file__).parent):
        assert absent not in first.source
    assert first.source.count("<figcaption>") == first.source.count("<figure>") > 5


def test_users_text_stays_text(tmp_path):
    texts = ["<script>alert(1)</script>", "a & b", "$x^$", "{{ 7 * 7 }}"]
    data = simulated().rename(columns={"x": "年齢 {0}"})
    data["g"] = data["g"].cat.rename_categories(texts)
    data["y"] += data["g"].cat.codes
    model = gb.gamboost("y ~ `年齢 {0}` + g", data, mstop=50)
    labels = {"y": '"><b>$y$', "g": "Größe\x01"}
    report = written(model, tmp_path, title="</title><script>", labels=labels)
    assert {"script", "img"} & {tag for tag, _ in report.tags} == {"img"}
    for text in [*texts, "年齢 {0}", '"><b>$y$', "</title><script>", "Größe"]:
        assert text in report.text
    assert {*texts[1:], "年齢 {0}", 'predicted "><b>$y$'} <= set(report.drawn_texts)
    assert not any(image.findall(".//{*}script") for image in report.images)


@pytest.mark.parametrize(
    ("fit", "formula"),
    [
        (gb.gamboost, "yes ~ id + rare + (1 | site)"),
        (gb.gamboost, "y ~ rare + bbs(x, by = rare, knots = 3) + brandom(site, df = 3)"),
        (gb.glmboost, "y ~ id + rare"),
        (gb.blackboost, "y ~ x + site + rare"),
    ],
)
def test_no_level_that_may_be_a_person_is_named(tmp_path, fit, formula):
    data = simulated(30).assign(
        id=[f"SECRET{j}" for j in range(30)],
        site=[f"SECRET{j % (6 if fit is gb.gamboost else 10)}" for j in range(30)],
        rare=["ASECRET"] * 2 + ["common", "usual"] * 14,
    )
    data["id"] = data["id"].astype("category")
    data["y"] += 3 * (data["rare"] == "usual") + 9 * (data.index == 1) + data.index % 6
    data["yes"] = data["y"] > data["y"].median()
    with quiet():
        model = fit(formula, data, mstop=40)
    report = written(model, tmp_path, folds=gb.cv(model, "kfold", 2, seed=1))
    assert "SECRET" not in report.source + "".join(report.drawn_texts)
    assert "usual" in report.drawn_texts


@pytest.mark.parametrize(("family", "response"), [(gb.Gaussian(), "y"), (gb.CoxPH(), SURVIVAL)])
def test_no_image_has_a_mark_or_a_step_for_each_row(tmp_path, family, response):
    model = gb.gamboost(f"{response} ~ g", simulated(200), family, mstop=20)
    report = written(model, tmp_path, newdata=simulated(200, 1), coordinates=("x", "z"))
    for image in report.images:
        assert len(image.findall(".//{*}use")) < 200 / FEWEST_ROWS + 20  # ticks are marks too
        assert max(path.get("d", "").count("L") for path in image.findall(".//{*}path")) < 40
        assert not image.findall(".//{*}image")


@pytest.mark.parametrize("distinct", [1, 2, 7, 1000])
@pytest.mark.parametrize("size", [5, 11, 300])
def test_groups_are_never_small_and_keep_ties_together(size, distinct):
    values = np.random.default_rng(0).integers(distinct, size=size) ** 3 // distinct**2
    groups = groups_by_size(values, 10)
    assert sorted(np.concatenate(groups)) == list(range(size))
    assert min(map(len, groups)) >= FEWEST_ROWS
    assert len(groups) <= 10
    assert all(values[a].max() < values[b].min() for a, b in pairwise(groups))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "nothing"}, "nothing"),
        ({"times": [1]}, "times"),
        ({"title": 1}, "title must be text"),
        ({"newdata": simulated(), "folds": []}, "not both"),
    ],
)
def test_a_failure_leaves_the_older_file(tmp_path, options, message):
    (path := tmp_path / "report.html").write_text("older")
    with pytest.raises(ValueError, match=message):
        gb.gamboost("y ~ bols(x)", simulated(), mstop=2).report(path, **options)
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("report.html", "older")]


class LogCosh(gb.Family):
    def loss(self, y, f):
        return np.logaddexp(y - f, f - y)

    def ngradient(self, y, f):
        return np.tanh(y - f)


OTHERS = [(LogCosh(), "y"), (gb.QuantReg([0.1, 0.9]), "y")]


def check_whole(report):
    assert "Score" in [header[0] for header, *_ in report.tables]
    assert ("No contrasts or tests" in report.text) != ("Adjusted p" in report.text)
    assert not {"nan", "inf", "None"} & set(report.text.split())


@pytest.mark.parametrize(
    ("family", "response"),
    [*OTHERS, (gb.Multinomial(), "grade"), (gb.AUC(), "yes"), (gb.GaussianLSS(), "y")],
    ids=str,
)
def test_kinds_of_family(tmp_path, family, response):
    fit = gb.gamboostLSS if family == gb.GaussianLSS() else gb.gamboost
    model = fit(f"{response} ~ bols(x)", simulated(), family, mstop=5)
    check_whole(in_words(model, tmp_path, newdata=simulated(seed=1)))


@pytest.mark.slow
@pytest.mark.parametrize(("family", "response"), [*FAMILIES, *LSS_FAMILIES, *OTHERS], ids=str)
def test_every_family(tmp_path, family, response):
    fit = gb.gamboostLSS if (family, response) in LSS_FAMILIES else gb.gamboost
    with quiet():
        model = fit(f"{response} ~ x + g", simulated(150), family, mstop=10)
    check_whole(written(model, tmp_path))


@pytest.mark.slow
@pytest.mark.parametrize("term", [*LEARNERS, "btree(x, z)", "btree(x, z, g)"])
@pytest.mark.parametrize("response", ["y", "yes"])
def test_every_kind_of_term(tmp_path, term, response):
    with quiet():
        model = gb.gamboost(f"{response} ~ {term}", simulated(150), objects=OBJECTS, mstop=10)
    check_whole(written(model, tmp_path))
