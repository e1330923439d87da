"""The manual's examples run, and its links lead somewhere."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import gamboost as gb
from gamboost import sklearn

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted((PROJECT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_its_links_exist(page, tmp_path, monkeypatch):
    text = page.read_text(encoding="utf-8")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    script = tmp_path / "examples.py"
    script.write_text(
        "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), encoding="utf-8"
    )
    if script.stat().st_size:
        monkeypatch.setenv("MPLBACKEND", "Agg")
        assert run(script, cwd=tmp_path).returncode == 0


def run(*arguments, cwd):
    result = subprocess.run(
        [sys.executable, *arguments], cwd=cwd, capture_output=True, encoding="utf-8"
    )
    print(result.stdout, result.stderr)
    assert "Warning" not in result.stderr
    return result


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("breeding_birds", 3),
        ("red_kite", 3),
        ("selection_bias", 1),
        ("monotone", 3),
        ("decomposition", 8),
        ("bodyfat", 4),
        ("survival", 2),
    ],
)
def test_a_vignette_runs_and_writes_its_figures(name, figures, tmp_path):
    assert run(PROJECT / "vignettes" / f"{name}.py", "--small", cwd=tmp_path).returncode == 0
    assert len(list((tmp_path / "figures" / name).glob("*.png"))) == figures


def test_every_public_name_has_an_example():
    names = [getattr(module, name) for module in (gb, sklearn) for name in module.__all__]
    methods = [x for name, x in vars(gb.Model).items() if callable(x) and not name.startswith("_")]
    public = [x for x in [*names, *methods, gb.datasets.load] if not inspect.ismodule(x)]
    assert [x.__name__ for x in public if ">>>" not in x.__doc__] == []
