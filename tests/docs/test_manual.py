"""The manual's examples print what it shows, and its links lead somewhere."""

import inspect
import re
import sys
import types
import typing
from decimal import Decimal
from pathlib import Path

import pytest

import gamboost as gb
from gamboost import sklearn
from gamboost.arrays import Array
from gamboost.results import Result, Tabled

PROJECT = Path(__file__).parents[2]
PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted(PROJECT.glob("docs/**/*.md"))]
# An example, and the block right after it that shows its output.
EXAMPLE = re.compile(r"```python\n(.*?)```(?:\s*```text\n(.*?)```)?", re.DOTALL)
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]\d+)?)"


def agrees(shown, printed):
    """Spaces do not count, and a line of "..." stands for any lines.

    Processors round differently, so a number may be off by 1%, or by 1 in its last decimal.
    """
    parts = re.split(NUMBER, re.sub(r"(?m)^\.\.\.$", "\0", shown))
    words = (r"\s*".join(map(re.escape, ["", *text.split(), ""])) for text in parts[::2])
    pattern = f"(?>{NUMBER})".join(words).replace("\0", ".*?")
    match = re.fullmatch(pattern, printed, re.DOTALL)
    return match is not None and all(
        float(new) == pytest.approx(float(old), rel=0.01, abs=1.01 * last_decimal(old))
        for old, new in zip(parts[1::2], match.groups(), strict=True)
    )


def last_decimal(number):
    return 10.0 ** Decimal(number).as_tuple().exponent if "." in number else 0


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("age 0.12\nsex  -300", True),
        ("age 0.13\n...", True),
        ("...\nsex -302", True),
        ("age 0.14\n...", False),
        ("age 0.12", False),
        ("age 0.12\nsex 300", False),
        ("size 0.12\n...", False),
        ("", False),
    ],
)
def test_outputs_are_compared_by_their_words_and_numbers(shown, expected):
    assert agrees(shown, "age   0.12\nsex   -300\n") == expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT).as_posix())
def test_a_pages_examples_print_what_it_shows(page, tmp_path, monkeypatch, capsys):
    script = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", script)
    monkeypatch.chdir(tmp_path)
    for code, shown in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        exec(code, vars(script))  # noqa: S102
        printed = capsys.readouterr().out
        assert agrees(shown, printed), f"{code}\nprints\n\n{printed}"


def test_links_lead_to_files():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    ]
    assert len(links) > 100
    assert [link for link in links if not link.exists()] == []


def test_the_manual_shows_a_learner_and_a_family_in_under_40_lines_each():
    text = (PROJECT / "docs" / "extending.md").read_text(encoding="utf-8")
    for decorator in ("@gb.extend.learner", "@gb.extend.family"):
        blocks = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
        assert next(block for block in blocks if decorator in block).count("\n") < 40


def test_the_architecture_names_files_that_exist():
    text = (PROJECT / "docs" / "architecture.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w/]+(?:/|\.py|\.txt|\.R))`", text)
    roots = PROJECT / "gamboost", PROJECT / "tests"
    known = [f"/{x.relative_to(PROJECT).as_posix()}/" for root in roots for x in root.rglob("*")]
    assert len(paths) > 50
    assert [path for path in paths if not any(f"/{path.rstrip('/')}/" in x for x in known)] == []


def members(kind):
    public = (x for name, x in inspect.getmembers(kind) if not name.startswith("_"))
    functions = (getattr(x, "fget", None) or getattr(x, "func", x) for x in public)
    return [x for x in functions if getattr(x, "__module__", "").startswith("gamboost")]


NAMES = [getattr(module, name) for module in (gb, gb.extend, sklearn) for name in module.__all__]
PUBLIC = [x for x in [*NAMES, gb.datasets.load] if not inspect.ismodule(x)]
RESULTS = [x for x in PUBLIC if inspect.isclass(x) and issubclass(x, Result)]


def test_every_public_call_has_an_example():
    methods = [x for name, x in inspect.getmembers(gb.Model, callable) if not name.startswith("_")]
    called = [x for x in [*PUBLIC, *methods] if x not in [*RESULTS, gb.extend.Term]]
    assert [x.__name__ for x in called if ">>>" not in x.__doc__] == []


def test_the_reference_has_every_public_name():
    pages = (page.read_text(encoding="utf-8") for page in PROJECT.glob("docs/reference/*.md"))
    listed = re.findall(r"^::: gamboost\.(?:\w+\.)?(\w+)$", "\n".join(pages), re.MULTILINE)
    assert sorted(listed) == sorted(x.__name__ for x in set(PUBLIC))  # mboost is gamboost


def test_public_calls_have_real_types_and_their_results_are_exported():
    bases = Result, Tabled, gb.CVRisk, gb.Bands.__base__
    assert set(RESULTS) | {*bases[1:]} == {kind for x in bases for kind in x.__subclasses__()}
    classes = [gb.Model, *RESULTS, sklearn.GAMBoostRegressor, sklearn.GAMBoostClassifier]
    for call in [*filter(inspect.isfunction, PUBLIC), *(x for c in classes for x in members(c))]:
        hints = typing.get_type_hints(call)
        assert "return" in hints, call
        for name, hint in hints.items():
            parts = () if hint == Array else typing.get_args(hint)
            assert typing.Any not in (hint, *parts), (call, name)
