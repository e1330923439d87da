"""Results recorded from mboost and gamboostLSS. The README says how to record them again."""

import json
from pathlib import Path

import pytest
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
