"""Each term in words: what kind of effect it is, and how it is constrained."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gamboost.effects.captions import captions
from gamboost.fit.fit import Structure
from gamboost.formula.parser import parse
from gamboost.frame.expression import Call, Expression, Literal, Name, nodes, title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import BSplines
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.basis.signal import signal_of
from gamboost.learners.bmrf import Regions
from gamboost.learners.brandom import RandomEffect
from gamboost.learners.btree import Trees
from gamboost.plotting.look import Look
from gamboost.report.wording import counted, listing

_TRANSFORMED = {
    **dict.fromkeys(["factor", "as.factor", "ordered", "as.ordered", "C", "as.character"], ""),
    **{name: f"{name}-transformed " for name in ("log", "log2", "log10")},
    "sqrt": "square-root-transformed ",
    "scale": "standardised ",
}


class Item(NamedTuple):
    """What a reader takes for one term. In glmboost, that is all columns of a factor."""

    terms: list[int]
    name: str


def items(structure: Structure, look: Look) -> list[Item]:
    """Those of one predictor, without intercepts and random effects."""
    groups: dict[object, list[int]] = {}
    variables = structure.terms.variables
    for term in np.flatnonzero(~np.isin(structure.terms.kinds, ["constant", "random"])).tolist():
        is_joined = structure.linear and not structure.scope.matrices
        groups.setdefault(variables[term] if is_joined else term, []).append(term)
    return [Item(terms, _name(structure, terms, look)) for terms in groups.values()]


def _name(structure: Structure, terms: list[int], look: Look) -> str:
    """By its variables. The labels of glmboost would name levels."""
    label, variables = structure.labels[terms[0]], structure.terms.variables[terms[0]]
    if structure.linear:
        is_column = structure.scope.matrices.keys() & structure.columns(terms)
        each = (_variable(structure, x, look) for x in variables)
        return look.text(label) if is_column else " × ".join(each)
    caption = captions(structure, {label: terms})[label]
    if label in look.labels or len(variables) > 4:
        return caption.text(look)
    by = structure.terms[terms[0]].by
    own = ", ".join(_variable(structure, x, look) for x in variables if x != by)
    return " by ".join(filter(None, [own, _variable(structure, by, look) if by else ""]))


def _variable(structure: Structure, variable: Expression, look: Look) -> str:
    """A usual transformation in words. Another keeps its formula, with the column's label."""
    match variable:
        case Call(function, (Name(column),), ()) if function in _TRANSFORMED:
            return look.labels.get(title(variable), _TRANSFORMED[function] + look.text(column))
    columns = structure.scope.column_names([variable])
    if isinstance(variable, Call) and variable.function in ("pmin", "pmax") and len(columns) == 1:
        return f"{look.text(columns[0])} (clipped)"  # as the estimators do, at some rows' values
    if title(variable) not in look.labels and len(columns) == 1 and columns[0] in look.labels:
        whole_name = rf"(?<![\w.]){re.escape(str(Name(columns[0])))}(?![\w.(])"
        return re.sub(whole_name, lambda _: look.text(columns[0]), title(variable))
    return look.text(title(variable))


def kind_of(structure: Structure, term: int) -> str:
    """As in "smooth effect", which takes an s in the plural."""
    kind = str(structure.terms.kinds[term])
    if kind == "inert":
        return "void effect"  # of a variable that does not vary
    calls = {x.function for x in structure.terms.variables[term] if isinstance(x, Call)}
    if kind == "linear" and calls & {"poly", "ns", "bs"}:
        return "polynomial effect" if "poly" in calls else "regression spline"
    if structure.linear and term not in structure.linear.wholes:
        return "categorical effect" if kind == "levels" else "linear effect"
    basis = structure.terms[term]
    leaves = list(basis.encoder.leaves())
    splines = {x.variable: x.spline for x in leaves if isinstance(x, BSplines)}
    if isinstance(basis, Trees):
        return "regression tree"
    if any(isinstance(leaf, Regions) for leaf in leaves):
        return "Markov random field"
    if basis.random_groups:
        return "ridge-penalised group effect"
    if signal_of(basis.encoder):
        return "functional effect"
    if kind == "smooth":
        is_surface = len(set(basis.variables) - {basis.by}) > 1 and len(splines) != 1
        cyclic = "cyclic " * any(spline.cyclic for spline in splines.values())
        return cyclic + ("smooth surface" if is_surface else "smooth effect")
    return "categorical effect" if kind == "levels" else "linear effect"


def splines_in_words(structure: Structure) -> Iterator[str]:
    """The bases of the smooth terms."""
    terms = [] if structure.linear else np.flatnonzero(structure.terms.kinds == "smooth").tolist()
    each = [
        {
            x.variable: x.spline
            for x in structure.terms[t].encoder.leaves()
            if isinstance(x, BSplines)
        }
        for t in terms
    ]
    if splines := [spline for own in each for spline in own.values()]:
        degrees = listing(map(str, sorted({spline.degree for spline in splines})))
        fewest, *_, most = sorted(2 * [len(spline.breaks) - 2 for spline in splines])
        knots = f"{fewest} to " * (fewest < most) + counted(most, "interior knot")
        surfaces = ", and surfaces their tensor products" * any(len(own) > 1 for own in each)
        yield (
            f"Splines were penalised B-splines (P-splines) of degree {degrees} with "
            f"{knots}{surfaces}."
        )


def trees_in_words(structure: Structure) -> Iterator[str]:
    bases = (structure.terms[t] for t in np.flatnonzero(structure.terms.kinds == "tree").tolist())
    if depths := {f"{x.controls['maxdepth']:g}" for x in bases if isinstance(x, Trees)}:
        depth = listing(sorted(depths)).replace("inf", "any size")
        yield (
            "Each step of a tree term added a conditional inference tree, with a depth of at most "
            f"{depth}."
        )


def constraint_of(basis: Basis, look: Look) -> str:
    """As in "increasing and concave". Only the term's label keeps the names of the shapes."""
    if basis.constraint is None:
        return ""
    calls = (x for x in nodes(parse(basis.label)) if isinstance(x, Call) and x.function == "bmono")
    return listing(filter(None, (_shapes(call, look) for call in calls))) or "of a given shape"


def _shapes(call: Call, look: Look) -> str:
    options = dict(call.keywords)
    asked = options.get("constraint", Literal("increasing"))
    is_pair = len(call.args) == 2 and isinstance(asked, Call) and len(asked.args) == 2
    each = asked.args if is_pair and isinstance(asked, Call) else [asked] * len(call.args)
    texts = []
    for variable, own in zip(call.args, each, strict=True):
        shapes = (str(x.value) for x in nodes(own) if isinstance(x, Literal) and x.value != "none")
        if text := listing(shapes):
            texts.append(text + f" in {look.text(title(variable))}" * (len(call.args) > 1))
    return listing(texts) + " over a part of its range" * bool(texts and "within" in options)


def random_effect(basis: RandomEffect, look: Look) -> str:
    """As in "a random intercept and a random slope of day for each of 18 levels of subject"."""
    slopes = [look.text(name) for name in basis.effects if name != INTERCEPT]
    parts = ["a random intercept"] * (INTERCEPT in basis.effects)
    parts += [f"a random slope of {listing(slopes)}"] * bool(slopes)
    correlated = ", which could be correlated," * (len(basis.effects) > 1)
    levels = f"each of the {len(basis.levels):,} levels of {look.text(basis.factor)}"
    return f"{listing(parts)}{correlated} for {levels}"
