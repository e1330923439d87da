"""The functions and operators that a formula may call. It can reach no others."""

import numpy as np

from gamboost.frame.functions import factors, logic, statistics, vectors
from gamboost.frame.functions.arithmetic import ARITHMETIC, Function, numeric
from gamboost.trees.controls import ctree_control

ORDERINGS = {"<": np.less, ">": np.greater, "<=": np.less_equal, ">=": np.greater_equal}
COMPARISONS = "==", "!=", "%in%", *ORDERINGS

FUNCTIONS: dict[str, Function] = {
    **ARITHMETIC,
    "==": logic.equality(np.equal),
    "!=": logic.equality(np.not_equal),
    "&": numeric(logic.both, 2),
    "|": numeric(logic.either, 2),
    "!": numeric(logic.negated),
    "%in%": logic.among,
    "ifelse": logic.ifelse,
    **dict.fromkeys(["I", "as.matrix"], lambda x: x),
    **dict.fromkeys(["factor", "droplevels"], factors.to_factor),
    **dict.fromkeys(["C", "as.factor"], factors.kept_factor),
    "ordered": lambda x, levels=None, labels=None: factors.to_factor(x, levels, labels, True),
    "as.ordered": lambda x: x if getattr(x, "ordered", 0) else factors.to_factor(x, ordered=True),
    "as.character": factors.as_character,
    "as.logical": lambda x: logic.either(factors.truth_values(x), np.zeros(())),
    "as.Date": factors.as_date,
    "interaction": lambda *parts, sep=".", drop=True, lex_order=False: factors.interaction(
        *parts, sep=sep, first_slowest=lex_order
    ),
    ":": vectors.colon,
    "[": vectors.subscript,
    "cbind": vectors.cbind,
    "Surv": vectors.surv,
    "seq": vectors.sequence,
    "rep": vectors.repeated,
    "c": vectors.combine,
    "list": vectors.listed,
    "ctree_control": ctree_control,
}
# Their first parameter is a dictionary. What the training rows put there holds for all later rows.
REMEMBERING: dict[str, Function] = {
    **statistics.SUMMARIES,
    **{sign: logic.ordering(compare) for sign, compare in ORDERINGS.items()},
    **dict.fromkeys(["as.numeric", "as.double"], factors.as_numeric),
    "as.integer": factors.as_integer,
    "cut": factors.cut,
    "relevel": factors.relevel,
    "scale": statistics.scale,
    "center": lambda memory, x: statistics.scale(memory, x, scale=False),
    "poly": statistics.poly,
    "bs": statistics.bs,
    "ns": statistics.ns,
    "FP": statistics.fractional_polynomials,
}
# What R's users reach for, and our way.
INSTEAD = {
    **dict.fromkeys(["s", "lo", "pspline", "rcs", "pb"], "For a spline, write bbs()."),
    **dict.fromkeys(["te", "ti", "t2"], "For a surface, write bspatial()."),
    **dict.fromkeys(["is.na", "complete.cases"], 'Make it a column, or fit with missing="keep".'),
    **dict.fromkeys(["offset", "strata"], "It goes in the formula's sum, and not inside a term."),
    "cluster": "To keep a subject's rows together in resampling, use gb.cv(model, groups=).",
}
