"""Results recorded from mboost and gamboostLSS. The README says how to record them again."""

import inspect
import json
from pathlib import Path

import pytest
import quantities
from check import check

HERE = Path(__file__).parent
CASES = [
    pytest.param(suite, case, id=case["id"])
    for suite in (HERE / "suite", HERE / "extensions")
    for case in json.loads((suite / "cases.json").read_text())
]


@pytest.mark.filterwarnings("ignore::gamboost.GamboostWarning", "ignore:The .float_precision")
@pytest.mark.parametrize(("suite", "case"), CASES)
def test_equals_the_recorded_result(suite, case):
    assert check(suite, case) == []


@pytest.mark.filterwarnings("ignore::gamboost.GamboostWarning", "ignore:The .float_precision")
@pytest.mark.slow
def test_the_manual_counts_the_cases_that_also_hold_by_default(monkeypatch):
    # quantities.py passes the keyword only to a function whose signature shows it.
    monkeypatch.setattr(quantities, "signature", lambda function: inspect.Signature())
    count = sum(check(*case.values) == [] for case in CASES)
    manual = (HERE.parents[1] / "docs" / "from-mboost.md").read_text(encoding="utf-8")
    assert f"{count} of the {len(CASES)} also hold by default" in manual
