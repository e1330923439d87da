"""A formula's expressions give R's values, or an error. expressions/record.R recorded R 4.5's."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from tables import EXPRESSION_OBJECTS as OBJECTS
from tables import EXPRESSION_TABLE as TABLE

from gamboost.formula.parser import parse
from gamboost.frame.columns import Factor, Matrix, numbers
from gamboost.frame.expression import Call, nodes, source
from gamboost.frame.frame import Frame
from gamboost.frame.functions.factors import texts
from gamboost.frame.functions.registry import FUNCTIONS, REMEMBERING
from gamboost.frame.reading import read_columns
from gamboost.frame.table import Table

LINES = (Path(__file__).parent / "expressions" / "recorded.jsonl").read_text().splitlines()
RECORDED = {case["text"]: case for case in map(json.loads, LINES)}
# R has a value for these. Most are NA, or depend on other rows, or could mean two things.
REFUSED = {
    "g + 1", 'g > "m"', 'o > "absent"', 'factor(s, levels = c("a", "b"))', "v[4]", "v[0]", "x[1]",
    "x[k > 1]", "relevel(factor(k), ref = 2)", "as.numeric(factor(k))", "as.numeric(n)",
    'd > "2020-02-29"', "x - mean(x, trim = 0.2)", "as.numeric(g:o)", "ifelse(b, g, 0)",
    'd %in% c("2020-02-27")', 'as.character(d) == "2020-02-27"', 'factor(d) == "2020-02-27"',
}  # fmt: skip
ACCEPTED = {"seq(0, 1, length.out = NULL)": [0, 1]}  # R refuses, and here NULL is the default


def evaluated(text):
    tree = parse(text)
    columns, scope = read_columns(Table(TABLE), [tree], [], OBJECTS, len(TABLE))
    return Frame(columns, scope, len(TABLE)).evaluate(tree)


@pytest.mark.parametrize("text", RECORDED)
def test_the_value_is_rs(text):
    case, tree = RECORDED[text], parse(text)
    assert parse(source(tree)) == tree == parse(str(tree))
    if text in ACCEPTED:
        case = {"kind": "numbers", "values": ACCEPTED[text]}
    if case["kind"] == "error" or text in REFUSED:
        with pytest.raises(ValueError):
            evaluated(text)
        return
    value = evaluated(text)
    if case["kind"] == "labels":
        assert isinstance(value, Factor)
        # R makes a level of NaN. Here it stays undefined, which a fit refuses.
        assert texts(value).tolist() == [None if x == "NaN" else x for x in case["values"]]
        if case["levels"]:
            assert value.observed().labels == [x for x in case["levels"] if x != "NaN"]
    else:
        expected = [np.nan if x == "NA" else float(x) for x in case["values"]]
        found = value.values.ravel("F") if isinstance(value, Matrix) else numbers(value)
        assert_allclose(
            np.atleast_1d(found), expected, rtol=1e-9 if "north" in text else 1e-13, atol=1e-15
        )


def test_every_function_of_rs_is_compared():
    used = {x.function for text in RECORDED for x in nodes(parse(text)) if isinstance(x, Call)}
    not_in_base_r = {"C", "center", "square", "ceil", "list", "ctree_control", "FP"}
    assert {*FUNCTIONS, *REMEMBERING} - used == not_in_base_r


def test_an_undefined_value_is_in_no_set_and_in_none_not():
    # R says FALSE, which would put such rows among the others in silence.
    assert np.isnan(numbers(evaluated("sqrt(x) %in% 1"))).tolist() == (TABLE["x"] < 0).tolist()
