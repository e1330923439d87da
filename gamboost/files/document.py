"""What a file says about a model: the layout of docs/saving.md."""

import numpy as np

from gamboost.effects.support import Support
from gamboost.families.family import Family
from gamboost.files import families
from gamboost.files.values import Joined, Tree
from gamboost.fit.fit import Fit, Predictor, Recipe, Roles, Structure
from gamboost.fit.path import Estimate, Path, Step
from gamboost.fit.terms import AdditiveTerms, LinearTerms
from gamboost.frame.frame import Scope
from gamboost.learners.basis import Basis
from gamboost.learners.btree import Trees
from gamboost.learners.learner import Update
from gamboost.linalg.native import Array
from gamboost.trees.forest import Forest
from gamboost.version import __version__

FORMAT = 2
_OF_COLUMNS = "means", "inert", "intercepts", "classes"


def _picked(source: object, *names: str) -> Tree:
    return {name: getattr(source, name) for name in names}


def described(fit: Fit, support: Support) -> Tree:
    structure, start, steps = fit.structure, fit.path.start, fit.path.steps
    later = (step.nuisance for step in steps)
    updates = [x.flat() if isinstance(x := step.update, Forest) else x for step in steps]
    return {
        "format": FORMAT,
        "version": __version__,
        "family": families.described(structure.family),
        "predictors": tuple(
            {"parameter": name, "nu": nu, "offset": offset, "terms": structure.terms.parts(terms)}
            for (terms, nu, name), offset in zip(structure.predictors, start.offsets, strict=True)
        ),
        "columns": structure.linear and _picked(structure.linear, *_OF_COLUMNS),
        "roles": structure.roles._asdict(),
        "scope": vars(structure.scope),
        "data": _picked(structure, "size", "levels", "on_grid", "from_matrix"),
        "smoothing": _picked(structure, "trace", "balance") | _picked(fit, "lambdas", "dfs"),
        "boosting": _picked(structure, "descent", "method"),
        "recipe": structure.recipe._asdict(),
        "path": _picked(fit.path, "selected", "risk") | {
            "widths": np.array(list(map(len, updates)), np.int64),
            "updates": Joined(updates),
            "lengths": np.array([step.length for step in steps]),
            "converged": np.array([step.converged for step in steps], bool),
            "nuisance": np.array([start.earlier_nuisance, start.nuisance, *later]),
        },
        "support": _picked(
            support, "rugs", "values", "masks", "fingerprint", "total_weight", "shares", "means",
            "typicals",
        ),
    }  # fmt: skip


def rebuilt(document: Tree, family: Family | None) -> tuple[Fit, Support]:
    entries, columns, smoothing = (document[key] for key in ("predictors", "columns", "smoothing"))
    parts, predictors, end = tuple(part for p in entries for part in p["terms"]), [], 0
    for entry in entries:
        start, end = end, end + sum(part.width if columns else 1 for part in entry["terms"])
        predictors.append(Predictor(range(start, end), entry["nu"], entry["parameter"]))
    terms = LinearTerms(parts, **columns) if columns else AdditiveTerms(parts)
    scope, roles = Scope(**document["scope"]), Roles(**document["roles"])
    family = families.rebuilt(document["family"], family)
    rest = document["data"] | {key: smoothing[key] for key in ("trace", "balance")}
    rest |= document["boosting"] | {"recipe": Recipe(**document["recipe"])}
    structure = Structure(terms, tuple(predictors), scope, roles, family, **rest)
    path = _path(document["path"], structure, tuple(entry["offset"] for entry in entries))
    fit = Fit(structure, path, smoothing["lambdas"], smoothing["dfs"])
    return fit, Support(None, **document["support"])


def _path(arrays: Tree, structure: Structure, offsets: tuple[float, ...]) -> Path:
    terms, (earlier, nuisance, *later) = arrays["selected"].tolist(), arrays["nuisance"]
    *numbers, rest = np.split(arrays["updates"], arrays["widths"].cumsum())
    if rest.size:
        raise ValueError("The path has more numbers than its steps.")
    bases = {term: structure.terms[term] for term in set(terms) if term >= 0}
    updates = [_update(bases[term], own) for term, own in zip(terms, numbers, strict=True)]
    first, *risks = arrays["risk"].tolist()
    lengths, converged = arrays["lengths"].tolist(), arrays["converged"].tolist()
    fields = map(structure.parameter_of, terms), terms, updates, lengths, risks, later, converged
    steps = tuple(map(Step._make, zip(*fields, strict=True)))
    return Path(Estimate(offsets, {}, nuisance, earlier), first, steps)


def _update(basis: Basis, numbers: Array) -> Update:
    if isinstance(basis, Trees):
        forest, levels = Forest.of_flat(numbers), np.array(basis.levels)
        counts = [getattr(part, "levels", ()) for part in basis.parts]
        coded = all(
            own in (0, len(counts[j]), len(counts[j]) + 1) for j, own in enumerate(basis.levels)
        )
        if coded and forest.trees and all(tree.suits(levels, basis.outputs) for tree in forest):
            return forest
    elif len(numbers) == basis.width:
        return numbers
    raise ValueError("The path does not match the terms.")
