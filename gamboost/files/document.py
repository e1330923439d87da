"""What a file says about a model: the layout of docs/reference/file-format.md."""

import dataclasses
from dataclasses import replace
from itertools import starmap

import numpy as np

from gamboost.arrays import Array
from gamboost.conventions import Conventions
from gamboost.effects.training_summary import TrainingSummary
from gamboost.errors import is_built_in, some
from gamboost.families.base import BUILT_IN, OUTSIDE, Family
from gamboost.files.values import (
    Joined,
    Refusal,
    Tree,
    attributes,
    is_plain,
    needs_code,
    with_attributes,
)
from gamboost.fit.covariance import Covariance
from gamboost.fit.fit import Choice, Fit, Predictor, Recipe, Roles, Spread, Structure
from gamboost.fit.path import Estimate, Path, Step
from gamboost.fit.terms import AdditiveTerms, LinearTerms
from gamboost.frame.frame import Scope
from gamboost.learners.basis.basis import Basis
from gamboost.learners.btree import Trees
from gamboost.learners.learner import Update
from gamboost.trees.forest import Forest
from gamboost.version import __version__

FORMAT = 3
_OF_COLUMNS = "means", "inert", "intercepts", "classes"


def _picked(source: object, *names: str) -> Tree:
    return {name: getattr(source, name) for name in names}


def _terms_of(structure: Structure) -> Tree:
    return {
        "predictors": tuple(
            {"parameter": name, "nu": nu, "terms": structure.terms.parts(terms)}
            for terms, nu, name in structure.predictors
        ),
        "columns": structure.linear and _picked(structure.linear, *_OF_COLUMNS),
        "balance": structure.balance,
    } | ({"shrinkage": structure.shrinkage} if structure.shrinkage else {})


def described(fit: Fit, summary: TrainingSummary) -> Tree:
    structure, start, steps = fit.structure, fit.path.start, fit.path.steps
    later = (step.nuisance for step in steps)
    updates = [x.flat() if isinstance(x := step.update, Forest) else x for step in steps]
    return {
        "format": FORMAT,
        "version": __version__,
        "reproduce": structure.conventions.name,
        "family": _described_family(structure.family),
        **_terms_of(structure),
        "roles": structure.roles._asdict(),
        "scope": vars(structure.scope),
        "data": _picked(
            structure, "size", "levels", "on_grid", "from_matrix", "weight_unit", "unseen"
        ),
        "smoothing": _picked(structure, "trace") | _picked(fit, "lambdas", "dfs"),
        "boosting": _picked(structure, "descent", "method"),
        "recipe": structure.recipe._asdict(),
        "choices": tuple(_picked(choice, "kind", "mstops", "options") for choice in fit.choices),
        "candidates": fit.candidates and _terms_of(fit.candidates),
        "start": _picked(start, "offsets", "class_offsets", "exposures"),
        **({"random": _random_effects(fit)} if fit.spreads else {}),
        **({"covariance": _covariance(fit.covariance)} if fit.covariance else {}),
        "path": _picked(fit.path, "selected", "risk") | {
            "widths": np.array(list(map(len, updates)), np.int64),
            "updates": Joined(updates),
            "lengths": np.array([step.length for step in steps]),
            "converged": np.array([step.converged for step in steps], bool),
            "nuisance": np.array([start.earlier_nuisance, start.nuisance, *later]),
        },
        "support": _picked(
            summary, "histograms", "values", "masks", "fingerprint", "total_weight", "shares",
            "means", "typicals", "marginals", "inflation",
        ),
    }  # fmt: skip


def _random_effects(fit: Fit) -> Tree:
    return {
        "variances": fit.path.end.variances,
        "renewals": np.array([step.renewal for step in fit.path.steps]),
        "terms": tuple(
            {"term": term, "effects": fit.totals[term], **spread._asdict()}
            for term, spread in fit.spreads.items()
        ),
    }


def _covariance(covariance: Covariance) -> Tree:
    return vars(covariance) | {"terms": tuple(covariance.terms.items())}


def _rebuilt_covariance(entry: Tree, structure: Structure) -> Covariance:
    found = Covariance(**entry | {"terms": dict(entry["terms"])})
    if any(x.shape != (structure.terms[t].width, found.width) for t, x in found.terms.items()):
        raise ValueError("The covariance does not match the terms.")
    return found


def _terms(entry: Tree) -> Tree:
    """The fields of a structure that `_terms_of` describes."""
    columns = entry["columns"]
    predictors = []
    end = 0
    for own in entry["predictors"]:
        start, end = end, end + sum(part.width if columns else 1 for part in own["terms"])
        predictors.append(Predictor(range(start, end), own["nu"], own["parameter"]))
    parts = tuple(part for own in entry["predictors"] for part in own["terms"])
    terms = LinearTerms(parts, **columns) if columns else AdditiveTerms(parts)
    steps = {"balance": entry["balance"], "shrinkage": entry.get("shrinkage", 0.0)}
    return {"terms": terms, "predictors": tuple(predictors), **steps}


def rebuilt(document: Tree, family: Family | None) -> tuple[Fit, TrainingSummary]:
    smoothing = document["smoothing"]
    conventions = Conventions.of(document["reproduce"])
    structure = Structure(
        **_terms(document), **document["data"], **document["boosting"],
        scope=Scope(**document["scope"]), roles=Roles(**document["roles"]),
        family=_rebuilt_family(document["family"], family).with_conventions(conventions),
        trace=smoothing["trace"], recipe=Recipe(**document["recipe"]), conventions=conventions,
    )  # fmt: skip
    start: Tree = document["start"] | {"totals": {}}
    spreads = {}
    if random := document.get("random"):
        start["variances"] = random["variances"]
        for own in random["terms"]:
            start["totals"][own["term"]] = _update(structure.terms[own["term"]], own["effects"])
            spreads[own["term"]] = Spread(own["covariance"], own["errors"])
    if list(spreads) != structure.random_terms:
        raise ValueError("The random effects do not match the terms.")
    path = _path(document["path"], structure, start)
    if random:
        pairs = zip(path.steps, random["renewals"].tolist(), strict=True)
        path = replace(path, steps=tuple(step._replace(renewal=x) for step, x in pairs))
    choices = tuple(Choice(**choice) for choice in document["choices"])
    candidates = document["candidates"] and replace(structure, **_terms(document["candidates"]))
    fit = Fit(structure, path, smoothing["lambdas"], smoothing["dfs"], choices, candidates, spreads)
    if "covariance" in document:
        fit = replace(fit, covariance=_rebuilt_covariance(document["covariance"], structure))
    return fit, TrainingSummary(None, **document["support"])


def _path(arrays: Tree, structure: Structure, start: Tree) -> Path:
    terms = arrays["selected"].tolist()
    earlier, nuisance, *later = arrays["nuisance"]
    *numbers, rest = np.split(arrays["updates"], arrays["widths"].cumsum())
    if rest.size or len(start["offsets"]) != len(structure.predictors):
        raise ValueError("The path does not match its steps or the predictors.")
    bases = {term: structure.terms[term] for term in set(terms) if term >= 0}
    updates = [_update(bases[term], own) for term, own in zip(terms, numbers, strict=True)]
    first, *risks = arrays["risk"].tolist()
    lengths, converged = arrays["lengths"].tolist(), arrays["converged"].tolist()
    fields = map(structure.parameter_of, terms), terms, updates, lengths, risks, later, converged
    steps = tuple(starmap(Step, zip(*fields, strict=True)))
    estimate = Estimate(nuisance=nuisance, earlier_nuisance=earlier, **start)
    return Path(estimate, first, steps)


def _update(basis: Basis, numbers: Array) -> Update:
    if isinstance(basis, Trees):
        forest = Forest.of_flat(numbers)
        counts = [getattr(part, "levels", ()) for part in basis.parts]
        coded = all(
            own in (0, len(counts[j]), len(counts[j]) + 1) for j, own in enumerate(basis.levels)
        )
        suits = (tree.suits(np.array(basis.levels), basis.outputs) for tree in forest)
        if coded and forest.trees and all(suits):
            return forest
    elif len(numbers) == basis.width:
        return numbers
    raise ValueError("The path does not match the terms.")


def _described_family(family: Family) -> Tree:
    name = type(family).__name__
    family = family.without_row_values()
    if is_built_in(type(family)) and dataclasses.is_dataclass(family):
        return {"name": name, "parameters": dataclasses.asdict(family)}
    own = {key: value for key, value in attributes(family).items() if key != "conventions"}
    plain = {key: value for key, value in own.items() if is_plain(value)}
    complete = len(plain) == len(own)
    return {"name": name, "parameters": plain, "own": True, "complete": complete}


def _rebuilt_family(entry: Tree, given: Family | None) -> Family:
    name, parameters = entry["name"], entry["parameters"]
    if given and given.row_values in parameters:
        parameters = parameters | {given.row_values: getattr(given, given.row_values)}
    if not entry.get("own"):
        return BUILT_IN[name](**parameters)
    if given is None or type(given).__name__ != name:
        if name in OUTSIDE and entry["complete"]:
            return with_attributes(OUTSIDE[name], parameters)
        raise needs_code("family", name, f"family={name}(...)")
    changed = [key for key, saved in parameters.items() if not _same(given, key, saved)]
    if changed and not entry["complete"]:  # what could not be saved may depend on the parameters
        fitted = some([f"{key} = {parameters[key]}" for key in changed])
        raise Refusal(f"The model's {name} was fitted with {fitted}. Give family= these values.")
    return with_attributes(type(given), attributes(given) | parameters) if changed else given


def _same(family: Family, key: str, saved: object) -> bool:
    try:
        np.testing.assert_equal(attributes(family)[key], saved)
    except (AssertionError, KeyError):
        return False
    return True
