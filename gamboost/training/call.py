"""The call that would fit a model again: its formulas, its data and its settings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial, reduce
from typing import TypeVar

import numpy as np
import pandas as pd

from gamboost.fit.fit import Fit, Structure
from gamboost.formula.formula import Sides
from gamboost.formula.parser import parse
from gamboost.frame.expression import Call, Expression, Literal, Name, negation
from gamboost.frame.lazy_columns import LazyColumns
from gamboost.frame.matrix import MatrixColumns
from gamboost.frame.reading import Sample, as_given
from gamboost.frame.table import Table
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.basis.signal import named_points
from gamboost.learners.btree import Trees
from gamboost.training.sample import MATRIX_RESPONSE

Entry = TypeVar("Entry", bound=Callable[..., object])
Arguments = dict[str, object]
ENTRIES: dict[str, Callable[..., object]] = {}


def entry(function: Entry) -> Entry:
    """Register a fitting function, which a model cannot import."""
    ENTRIES[function.__name__] = function
    return function


def entry_of(structure: Structure) -> Callable[..., object]:
    if "tree_controls" in structure.recipe.options:
        return ENTRIES["blackboost"]
    name = "glmboost" if structure.linear else "gamboost"
    return ENTRIES[name + "LSS" * (len(structure.predictors) > 1)]


def formulas(structure: Structure) -> dict[str, Sides]:
    """Each parameter's formula, with `.` written out."""
    found = {}
    offsets = () if _offset_column(structure) else structure.roles.offsets
    for k, name in enumerate(structure.parameters):
        written = structure.recipe.summands[k] if structure.recipe.summands else None
        summands = written or _summands(structure, structure.predictors[k].terms)
        found[name] = Sides(
            structure.roles.response, summands, () if k else offsets, structure.roles.strata
        )
    return found


def with_deselected(fit: Fit, each: Mapping[str, Sides]) -> dict[str, Sides]:
    """The formulas with the terms that deselection has removed from a fit."""
    candidates = fit.candidates
    assert candidates is not None
    found = dict(each)
    for terms, _, name in candidates.predictors:
        removed = _summands(
            candidates, [t for t in terms if candidates.labels[t] not in fit.structure.positions]
        )
        added = (x for x in removed if not isinstance(negation(x) or x, Literal))
        found[name] = each[name]._replace(summands=(*each[name].summands, *added))
    return found


def _summands(structure: Structure, span: Sequence[int]) -> tuple[Expression, ...]:
    """The summands of a formula that would give some terms."""
    terms = structure.terms
    if structure.linear or "tree_controls" in structure.recipe.options:
        is_whole = structure.linear.wholes.__contains__ if structure.linear else bool
        if random := [parse(terms.labels[term]) for term in span if is_whole(term)]:
            return *_summands(structure, [term for term in span if not is_whole(term)]), *random
    if structure.linear:
        each = dict.fromkeys(terms.variables[term] for term in span)
        found = [reduce(lambda a, b: Call(":", (a, b)), own) for own in each if own]
        if () in each:
            return tuple(found) or (Literal(1.0),)
        return *found, Call("-", (Literal(1.0),))
    if "tree_controls" in structure.recipe.options and isinstance(trees := terms[0], Trees):
        return trees.split_on
    labels = (terms.labels[term] for term in span)
    return tuple(parse(label) for label in labels if label != INTERCEPT) or (Literal(1.0),)


def _offset_column(structure: Structure) -> str | None:
    """The name of the column that was given as `offset=`, if any."""
    roles = structure.roles
    return x.name if roles.offset_is_argument and isinstance(x := roles.offsets[0], Name) else None


def settings(fit: Fit, sample: Sample) -> Arguments:
    """The arguments of the fitting function, except the formula and the data."""
    structure, roles = fit.structure, fit.structure.roles
    source = sample.source
    assert source is not None
    offset: object = _offset_column(structure) or roles.constant
    if roles.given_offset:
        offset = source.offset
    elif roles.class_offsets:
        offset = dict(zip(structure.levels, [*roles.class_offsets, 0.0], strict=True))
    bases = () if structure.linear else (fit.candidates or structure).terms
    points = named_points(bases[term] for term in range(len(bases)))
    found: Arguments = {
        "family": structure.family, "mstop": len(fit.path), "nu": structure.predictors[0].nu,
        "weights": source.weights if roles.given_weights else roles.weights, "offset": offset,
        "descent": structure.descent, "objects": {**points, **source.objects},
        "reproduce": structure.conventions.name, **structure.recipe.options,
    }  # fmt: skip
    if structure.balance is not None:
        found["balance"] = True
    if structure.scope.gaps is not None:
        found["missing"] = "keep"
    if structure.trace:
        found["df_method"] = "trace"
    if structure.linear and "center" not in found:  # as in a file of format 1
        found["center"] = bool(structure.linear.means.any())
    if len(structure.predictors) > 1:
        named = partial(zip, structure.parameters, strict=True)
        found |= {"families": found.pop("family"), "method": structure.method}
        found["nu"] = dict(named(predictor.nu for predictor in structure.predictors))
        found["offset"] = dict(named([offset, *roles.further_constants]))
        if structure.is_cyclic:
            found["mstop"] = dict(named(fit.path.mstops))
    return found


def table(sample: Sample) -> Mapping[str, object] | LazyColumns:
    """The training table, with all its rows and columns."""
    source, frame = sample.source, sample.frame
    assert source is not None
    each = {**source.columns, **frame.short}.items()
    read = {name: as_given(column, name, frame.scope, sample.index) for name, column in each}
    if isinstance(sample.others, LazyColumns):
        return sample.others.beside(read)
    others = Table({} if sample.others is None else sample.others)
    return {
        name: read[name] if name in read else others.as_given(name)
        for name in dict.fromkeys([*source.order, *read])
        if name in read or name in others
    }


def matrix(sample: Sample) -> Arguments:
    """The arguments x and y of a model that was fitted to a matrix."""
    columns = sample.source and sample.source.columns
    assert isinstance(columns, MatrixColumns)
    x = columns.transposed.T
    y = as_given(
        columns[MATRIX_RESPONSE.name], MATRIX_RESPONSE.name, sample.frame.scope, sample.index
    )
    is_dense = isinstance(x, np.ndarray)
    return {"x": pd.DataFrame(x, sample.index, list(columns)) if is_dense else x, "y": y}
