"""Results recorded from mboost 2.9-11. `Rscript record.R suite` records them again."""

import json
from pathlib import Path

import pytest
from check import check

SUITE = Path(__file__).with_name("suite")
CASES = json.loads((SUITE / "cases.json").read_text())


@pytest.mark.filterwarnings("ignore::gamboost.GamboostWarning", "ignore:The .float_precision")
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_equals_mboost(case):
    assert check(SUITE, case) == []
