"""Each function of a formula has the same values in SQL, also where it is undefined."""

from pathlib import Path

import numpy as np
import pytest
from databases import ENGINES
from numpy.testing import assert_allclose
from tables import EXPRESSION_OBJECTS, EXPRESSION_TABLE

from gamboost.effects.training_summary import TrainingSummary
from gamboost.formula.parser import parse
from gamboost.frame.columns import Factor, Matrix, numbers
from gamboost.frame.frame import Frame
from gamboost.frame.functions.registry import FUNCTIONS, REMEMBERING
from gamboost.frame.functions.statistics import SUMMARIES
from gamboost.frame.reading import read_columns
from gamboost.frame.table import Table
from gamboost.sql import engines, functions, matrices
from gamboost.sql.variables import Variables

CASES = Path(__file__).parents[1] / "frame" / "expressions" / "cases.txt"
FURTHER = [
    "FP(x)",
    "FP(p, p = c(-1, 2))[, 2:3]",
    "center(x)",
    "square(x)",
    "ceil(x)",
    "C(k)",
    "pmax(log(k), -5)",
]
TEXTS = [
    x for x in CASES.read_text().splitlines() if x and not x.startswith(("#", "Surv", "qnorm"))
]


def translated(text, dialect):
    """The expression's columns in SQL, and their values in Python. A factor gives its codes."""
    tree = parse(text)
    size = len(EXPRESSION_TABLE)
    columns, scope = read_columns(Table(EXPRESSION_TABLE), [tree], [], EXPRESSION_OBJECTS, size)
    frame = Frame(columns, scope, size)
    try:
        value = frame.evaluate(tree)
    except ValueError:
        return []
    variables = Variables(engines.ENGINES[dialect](), scope, TrainingSummary(frame))
    if not columns:
        return []
    if isinstance(value, Factor):
        codes = variables.levels(tree, value.levels).position()
        return [(str(codes), np.where(value.codes < 0, np.nan, value.codes))]
    expected = value.values.T if isinstance(value, Matrix) else [numbers(value)]
    return list(zip(map(str, variables.columns(tree)), expected, strict=True))


@pytest.mark.parametrize("dialect", ENGINES)
def test_the_values_are_pythons(dialect):
    cases = [(text, *pair) for text in TEXTS + FURTHER for pair in translated(text, dialect)]
    assert len(cases) > 400
    rows = ENGINES[dialect]([sql for _, sql, _ in cases], EXPRESSION_TABLE)
    for (text, _, expected), found in zip(cases, np.array(rows, float).T, strict=True):
        assert_allclose(found, expected, rtol=1e-12, atol=1e-13, err_msg=text)


def test_every_function_of_a_row_is_translated_but_the_normal_quantile():
    translatable = {*functions.FUNCTIONS, *matrices.MATRICES, *SUMMARIES}
    of_constants = {"c", "list", "seq", "rep", "ctree_control"}
    assert {*FUNCTIONS, *REMEMBERING} - translatable - of_constants == {"qnorm", "Surv"}
