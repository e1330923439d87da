"""Covariates that can be used, but are unlikely to be what was meant."""

from collections.abc import Iterable, Iterator, Sequence

from gamboost.errors import some, warn
from gamboost.formula.random import is_random
from gamboost.frame.columns import Factor
from gamboost.frame.expression import Call, Expression, Literal, Name, nodes
from gamboost.frame.frame import Frame
from gamboost.frame.functions.registry import COMPARISONS
from gamboost.frame.reading import Sample
from gamboost.frame.table import Table
from gamboost.frame.typed_text import require_levels, require_one_spelling


def check_text(
    table: Table, sample: Sample, variables: Iterable[Expression], terms: Iterable[Expression] = ()
) -> None:
    """Refuse text that was not meant as levels. Some `terms` say that theirs are."""
    assert sample.source is not None
    factors = {name: x for name, x in sample.source.columns.items() if isinstance(x, Factor)}
    if not factors:
        return
    calls = (x for term in terms for x in nodes(term) if isinstance(x, Call))
    groups = {group for call in calls for group in _groups_of(call)}
    undecided = {x.name for whole in variables for x in _of_any_type(whole) if x not in groups}
    for name, factor in factors.items():
        is_declared = table.has_categories(name)
        if name in undecided:
            require_levels(factor, name, is_declared)
        if not is_declared:
            require_one_spelling(factor, name)


def _groups_of(call: Call) -> Iterable[Expression]:
    if is_random(call):
        return nodes(call.args[1])
    return call.args if call.function in ("brandom", "bmrf") else ()


def _of_any_type(variable: Expression) -> Iterator[Name]:
    """The names that would pass as numbers and as levels alike."""
    if isinstance(variable, Name):
        yield variable
    for call in (x for x in nodes(variable) if isinstance(x, Call)):
        has_text = any(isinstance(x, Literal) and isinstance(x.value, str) for x in nodes(call))
        if call.function in ("I", *COMPARISONS) and not has_text:
            yield from (arg for arg in call.args if isinstance(arg, Name))


def warn_of_leaks(frame: Frame, response: Expression, variables: Sequence[Expression]) -> None:
    if isinstance(response, Call):
        # The later columns of a difference, a ratio or cbind, such as a baseline, are fair.
        own = frame.scope.column_names([response])[: None if response.function == "Surv" else 1]
        read = set(frame.scope.column_names(variables))
        if leaks := [name for name in own if name in read]:
            warn(f"{some(leaks)} is in the response {response}, and among the covariates.")
