"""From formulas of base-learners to a problem."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from itertools import chain

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.errors import number, one_of, warn
from gamboost.families.base import Family, allows_random_effects
from gamboost.fit.fit import Recipe, Structure
from gamboost.fit.terms import AdditiveTerms
from gamboost.formula.additive import Bare, Plan, plan, specify
from gamboost.formula.formula import Sides
from gamboost.frame.columns import Level, label
from gamboost.frame.expression import Call, Expression, Literal, Name, nodes
from gamboost.frame.frame import Frame, Scope
from gamboost.frame.table import Table
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.bdecomp import CONSTANT
from gamboost.learners.operators import for_each_class
from gamboost.learners.term import Context, Term
from gamboost.training.checks.data import check_text, warn_of_leaks
from gamboost.training.response import class_margin, family_for, first_response
from gamboost.training.sample import (
    first_sample,
    roles_of,
    taken,
    weighted_for,
    with_class_offsets,
    with_own_objects,
)
from gamboost.training.settings import Settings


def additive_problem(
    formulas: Sequence[Sides], table: Table, settings: Settings,
    bare: str = "bbs", dfbase: float = 4, df_method: str = "rss",
) -> Problem:  # fmt: skip
    """With a formula for each predictor."""
    one_of("baselearner", bare, ["bbs", "bols", "bdecomp", "btree"])
    trace = one_of("df_method", df_method, ["rss", "trace"]) == "trace"
    family, roles = settings.family, roles_of(formulas[0], table, settings)
    dfbase = number("dfbase", dfbase)
    functions = [name for name, value in settings.objects.items() if callable(value)]
    columns, others = list(table.positions), taken(roles, table, formulas)
    plans = [plan(parts, columns, others, functions, family.per_class) for parts in formulas]
    wanted = reduce(Plan.followed_by, plans)
    calls = (x for piece in wanted.pieces if isinstance(piece, Call) for x in nodes(piece))
    has_grid = any(isinstance(x, Call) and x.function == "%O%" for x in calls)
    on_grid = has_grid and not family.per_class
    settings = replace(settings, given_objects={**settings.objects, **wanted.objects})
    sample = first_sample(
        table, roles, wanted.variables, wanted.options, settings, on_grid, wanted.lookups
    )
    check_text(table, sample, [roles.response, *wanted.variables], map(_as_written, wanted.pieces))
    covariates = sample.frame.scope.column_names(set(wanted.variables) - wanted.indices)
    family, conventions = family_for(sample.frame, roles.response, settings), settings.conventions
    sample = weighted_for(family, sample, roles.response)
    y, levels = first_response(sample, roles, family, bool(settings.given_family), covariates)
    sample, roles = with_class_offsets(sample, roles, settings.offset, family, levels)

    classes = levels[:-1] if family.per_class else ()
    margin = partial(class_margin, table, classes) if classes else None
    shares = family.shares(y, sample.weights)
    weights = sample.weights if shares is None else sample.weights * shares
    meaning = Bare(bare, dfbase, conventions.penalises_bare_factors)
    terms = ([specify(x, sample.frame, meaning, margin) for x in own.pieces] for own in plans)
    context = context_of(sample.frame, weights, family)
    each = [bases_of(own, context, classes) for own in terms]
    arrays = {k: x for p in wanted.pieces if isinstance(p, Term) for k, x in p.arrays.items()}
    sample = with_own_objects(sample, [*roles.expressions, *wanted.variables], arrays)
    scope = sample.frame.scope
    for own in each:
        _warn_of_freed_variables(own, scope)
    warn_of_leaks(sample.frame, roles.response, wanted.variables)
    bases, predictors = AdditiveTerms(chain(*each)), settings.predictors(list(map(len, each)))
    written = tuple(tuple(map(_as_written, own.pieces)) for own in plans)
    structure = Structure(
        bases, predictors, scope, roles, family, levels, len(y), trace, on_grid,
        recipe=Recipe(written, {"baselearner": bare, "dfbase": dfbase}),
        weight_unit=sample.weight_unit, conventions=conventions,
    )  # fmt: skip
    if on_grid and structure.random_terms:
        raise ValueError("A model on a grid (%O%) has no random effects. Give brandom() a df.")
    return Problem(structure, sample, y, bases.on(sample.frame))


def context_of(frame: Frame, weights: Array, family: Family) -> Context:
    return Context(
        frame, weights, family.conventions, has_likelihood=allows_random_effects(family),
        has_residual=family.is_gaussian,
    )  # fmt: skip


def _as_written(piece: Expression | Term) -> Expression:
    if not isinstance(piece, Term):
        return piece
    return Literal(1.0) if piece.call == Name(INTERCEPT) else piece.call


def bases_of(
    terms: Sequence[Term], context: Context, classes: Sequence[Level]
) -> tuple[Basis, ...]:
    distinct = {str(term): term for term in terms}  # a repeated term counts once
    built = {name: term.bases(context) for name, term in distinct.items() if not term.has_by}
    context = context._replace(others=list(chain(*built.values())))
    bases: dict[str, Basis] = {}
    for name, term in distinct.items():
        for basis in built.get(name) or term.bases(context):
            bases.setdefault(basis.label, basis)  # decompositions share parts
    if {basis.kind for basis in bases.values()} - {"inert"} == {"random"}:
        bases = {INTERCEPT: CONSTANT} | bases  # which is all that the steps can then move
    if classes:
        return tuple(for_each_class(b, list(map(label, classes))) for b in bases.values())
    return tuple(bases.values())


def _warn_of_freed_variables(bases: Sequence[Basis], scope: Scope) -> None:
    held = {name: b for b in bases for name in scope.column_names(b.constrained)}
    for basis in bases if held else ():
        free = set(scope.column_names(basis.variables)) - set(scope.column_names(basis.constrained))
        for name in sorted(free & held.keys()):
            if basis.kind != "inert":
                warn(
                    f"{name!r} is constrained in {held.pop(name).label} but free in {basis.label}, "
                    "so its total effect may break the constraint."
                )
