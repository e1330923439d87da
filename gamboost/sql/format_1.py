"""The functions to which models in files of format 1 were fitted: see `files/dialects.py`."""

from typing import Any

from gamboost.sql.arithmetic import divide, ln, rint
from gamboost.sql.functions import FUNCTIONS, Function, Site
from gamboost.sql.values import Kind, Value


def _comparison(site: Site, left: object, right: object) -> Value:
    """What is undefined differs from everything, and has no order."""
    result = FUNCTIONS[site.call.function](site, left, right)
    return Value(site.truth(result).otherwise(site.call.function == "!="), Kind.TRUTH)


def _condition(site: Site, x: object) -> Value:
    """What is undefined counts as true."""
    return Value(site.truth(x).otherwise(True), Kind.TRUTH)


def _connective(site: Site, *args: object) -> Any:
    return FUNCTIONS[site.call.function](site, *(_condition(site, x) for x in args))


def _ifelse(site: Site, condition: object, yes: object, no: object) -> Any:
    return FUNCTIONS["ifelse"](site, _condition(site, condition), yes, no)


def _log(site: Site, x: object, base: object = None) -> Value:
    natural = ln(site.number(x))
    return Value(natural if base is None else divide(natural, ln(site.number(base))))


def _round(site: Site, x: object, digits: float = 0) -> Value:
    scale = 10.0 ** abs(int(digits))
    number = site.number(x)
    return Value(rint(number * scale) / scale if digits >= 0 else rint(number / scale) * scale)


def _factor(site: Site, x: object, *args: object, **named: object) -> Any:
    """Numbers are levels with all their digits."""
    value = site.value(x)
    exact = value._replace(kind=Kind.NUMBERED) if value.kind is Kind.NUMBER else value
    return FUNCTIONS["factor"](site, exact, *args, **named)


FORMAT_1: dict[str, Function] = {
    **dict.fromkeys(["==", "!=", "%in%", "<", ">", "<=", ">="], _comparison),
    **dict.fromkeys(["&", "|", "!"], _connective),
    **dict.fromkeys(["factor", "as.factor", "C", "ordered", "as.ordered"], _factor),
    "ifelse": _ifelse,
    "log": _log,
    "round": _round,
}
