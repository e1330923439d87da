"""What other libraries, and the operating system, may expect of the package."""

import ast
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta, timezone
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tables import quiet, simulated
from threadpoolctl import threadpool_info, threadpool_limits

import gamboost as gb
from gamboost.jit import cache
from gamboost.linalg.threads import numerics
from gamboost.sklearn import GAMBoostClassifier, GAMBoostRegressor

PACKAGE = Path(gb.__file__).parent


def blas():
    return {x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"}


def test_the_last_thread_out_restores_blas_and_others_can_limit_it():
    original = threadpool_limits(2, "blas")
    with threadpool_limits(None):  # which gives up this thread's control
        before, entered, left, seen = blas(), threading.Event(), threading.Event(), []

    def second():
        with numerics():
            entered.set()
            left.wait(30)
            seen.append(blas())
        seen.append(blas())

    with numerics():
        (thread := threading.Thread(target=second)).start()
        entered.wait(30)
    left.set()
    thread.join()
    with original:
        assert seen == [{1}, before]


def test_a_method_that_cannot_work_is_absent():
    assert hasattr(GAMBoostClassifier(), "predict_proba")
    assert not hasattr(GAMBoostClassifier(family=gb.AUC()), "predict_proba")
    for method in "predict", "score":
        assert not hasattr(GAMBoostRegressor(family=gb.AdaExp()), method)


@pytest.mark.parametrize(
    "family",
    [gb.Binomial(link="cloglog"), gb.Binomial("glm", "log"), gb.PropOdds(), gb.Multinomial()],
    ids=str,
)
def test_classes_probabilities_and_decisions_agree(family):
    data = simulated()
    with quiet():
        fit = GAMBoostClassifier(family=family).fit(x := data[["x"]], data["yes"])
    assert_array_equal(fit.predict(x), fit.predict_proba(x)[:, 1] > 0.5)
    assert_array_equal(fit.predict(x), fit.decision_function(x) > 0)


@pytest.mark.parametrize(
    "table",
    [
        dict,
        lambda columns: {name: pd.Series(x, copy=False) for name, x in columns.items()},
        lambda columns: {name: pl.Series(x) for name, x in columns.items()},
        lambda columns: pd.DataFrame(columns, copy=False),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        pl.DataFrame,
        pa.table,
    ],
)
def test_a_model_owns_its_columns(table):
    x, site, sizes = np.arange(60.0), np.arange(60) // 5, np.array([3.0])
    columns = {"x": x, "y": np.sin(x), "site": site}
    objects = {"k": pd.Series(sizes, copy=False)}
    model = gb.gamboost("y ~ bols(I(x^k[1]))", table(columns), objects=objects)
    before = model.fitted(), np.array(gb.cv(model, "kfold", 4, groups="site", seed=1))
    for values in x, site, sizes:
        values[:] = np.arange(len(values)) % 7
    assert_array_equal(model.fitted(), before[0])
    assert_array_equal(gb.cv(model, "kfold", 4, groups="site", seed=1), before[1])


@pytest.mark.parametrize("zone", [timezone(timedelta(hours=-3.5), "NST"), "Europe/Berlin"], ids=str)
def test_time_zones(zone, tmp_path):
    data = simulated().assign(t=pd.date_range("2020-06-01", periods=90, freq="h", tz=zone))
    gb.gamboost("y ~ t", data).save(tmp_path / "model")
    assert gb.load(tmp_path / "model").effect(0)["t"][0].isoformat() == data["t"][0].isoformat()


def test_all_that_is_printed_fits_a_windows_code_page():
    for path in [*PACKAGE.rglob("*.py"), *(Path(__file__).parents[2] / "vignettes").glob("*.py")]:
        parts = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {part.value for part in parts if isinstance(part, ast.Expr)}
        texts = [str(x.value) for x in parts if isinstance(x, ast.Constant) and x not in docstrings]
        lost = [x for x in texts if x.encode("cp1252", "replace").decode("cp1252") != x]
        # Figures and the report's numbers go to files, and never to a terminal.
        assert path.parent.name == "plotting" or path.match("report/wording.py") or not lost, path


@pytest.mark.skipif(os.name == "nt", reason="needs modes and links")
def test_saving_keeps_a_files_mode_and_link(tmp_path):
    model, path, link = gb.gamboost("y ~ x", simulated()), tmp_path / "model", tmp_path / "latest"
    path.touch(0o600)
    link.symlink_to(path)
    model[5].save(link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777, gb.load(path).mstop) == (True, 0o600, 5)
    with pytest.raises(FileNotFoundError, match=r"missing.mine'$"):
        model.save(tmp_path / "missing" / "mine")


def output(code, folder, **environment):
    inherited = {key: x for key, x in os.environ.items() if not key.startswith("NUMBA")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, cwd=folder, env=inherited | environment, text=True)


@pytest.mark.slow
def test_the_cache_follows_other_files_and_survives_damage(tmp_path):
    package = tmp_path / "gamboost"
    shutil.copytree(PACKAGE, package, ignore=shutil.ignore_patterns("__pycache__"))
    (package / "inner.py").write_text("FACTOR = 2")
    (package / "outer.py").write_text(
        "from gamboost.inner import FACTOR\nfrom gamboost.jit.compile import kernel\n"
        "@kernel\ndef times(x): return FACTOR * x"
    )
    code = "from gamboost.outer import times; print(times(1), len(times.stats.cache_hits))"

    def run():
        return output(code, tmp_path).split()

    assert [run(), run()] == [["2", "0"], ["2", "1"]]
    (cached,) = package.glob("__pycache__/outer.times*")
    content = bytearray(cached.read_bytes())
    content[len(content) // 2] ^= 1
    cached.write_bytes(content)
    assert run() == ["2", "0"]
    cached.unlink()
    cached.mkdir()  # can be neither read nor written
    assert run() == ["2", "0"]
    (package / "inner.py").write_text("FACTOR = 30")
    assert run() == ["30", "0"]


def test_without_source_files_the_cache_follows_the_version(monkeypatch):
    monkeypatch.setattr(Path, "rglob", lambda *_: [])
    key = cache._sources.__wrapped__()
    monkeypatch.setattr(cache, "__version__", "99")
    assert cache._sources.__wrapped__() != key


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs pipes")
def test_saving_writes_into_a_pipe(tmp_path):
    model = gb.gamboost("y ~ x", simulated())
    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor(1) as pool:
        saving = pool.submit(model.save, pipe)
        loaded = gb.load(pipe)
        saving.result()
    assert pipe.is_fifo() and loaded.risk()[-1] == model.risk()[-1]


def test_a_file_is_whole_on_the_disk_before_it_replaces_the_old_one(tmp_path, monkeypatch):
    model, path, seen = gb.gamboost("y ~ x", simulated()), tmp_path / "model", []
    path.write_bytes(b"old")
    monkeypatch.setattr(
        os, "fsync", lambda x: seen.append((os.fstat(x).st_size, path.read_bytes()))
    )
    model.save(path)
    assert seen == [(path.stat().st_size, b"old")]


def test_plain_python_gives_the_same_numbers(capsys):
    code = """import gamboost as gb, tables
data = tables.simulated()
for y, family in ("y", gb.Gaussian()), ("yes", gb.Binomial()):
    for terms in "bbs(x, knots = 70) + bmono(v) + g", "bspatial(x, z, knots = 3) + x + z":
        model = gb.gamboost(f"{y} ~ {terms}", data, family, mstop=20)
        print(model.risk()[-1], model.fitted().std())
    print(gb.glmboost(f"{y} ~ x + g", data, family).risk()[-1])"""
    plain = output(code, Path(__file__).parents[1], NUMBA_DISABLE_JIT="1").split()
    exec(code, {})  # noqa: S102
    compiled = capsys.readouterr().out.split()
    assert_allclose(np.array(plain, float), np.array(compiled, float), rtol=1e-9)
