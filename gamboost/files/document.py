"""What a file says about a model: the layout of docs/saving.md."""

import numpy as np

from gamboost.effects.support import Support
from gamboost.families.family import Family
from gamboost.files import families
from gamboost.files.values import Tree
from gamboost.fit.fit import Fit, Roles, Structure
from gamboost.fit.path import Path
from gamboost.frame.frame import Scope
from gamboost.learners.linear_columns import LinearColumns
from gamboost.version import __version__

FORMAT = 2


def _picked(source: object, *names: str) -> Tree:
    return {name: getattr(source, name) for name in names}


def described(fit: Fit, support: Support) -> Tree:
    structure, path = fit.structure, fit.path
    linear = structure.bases if isinstance(structure.bases, LinearColumns) else None
    terms = linear.blocks if linear else structure.bases
    return {
        "format": FORMAT,
        "version": __version__,
        "family": families.described(structure.family),
        "predictors": (
            {"parameter": "mu", "nu": structure.nu, "offset": path.offset, "terms": terms},
        ),
        "columns": linear and _picked(linear, "means", "inert", "intercept"),
        "roles": vars(structure.roles),
        "scope": vars(structure.scope),
        "data": _picked(structure, "size", "levels", "on_grid", "from_matrix"),
        "smoothing": _picked(structure, "trace", "balance") | _picked(fit, "lambdas", "dfs"),
        "path": _picked(path, "selected", "widths", "lengths", "converged", "risk", "nuisance")
        | {"updates": path.values},
        "support": _picked(support, "rugs", "values", "masks", "fingerprint"),
    }


def rebuilt(document: Tree, family: Family | None) -> tuple[Fit, Support]:
    (predictor,), columns, smoothing = (
        document["predictors"],
        document["columns"],
        document["smoothing"],
    )
    structure = Structure(
        LinearColumns(predictor["terms"], **columns) if columns else predictor["terms"],
        Scope(**document["scope"]),
        Roles(**document["roles"]),
        families.rebuilt(document["family"], family),
        nu=predictor["nu"],
        trace=smoothing["trace"],
        balance=smoothing["balance"],
        **document["data"],
    )
    path = Path(predictor["offset"], values=document["path"].pop("updates"), **document["path"])
    widths = (
        np.ones(len(structure.bases), int)
        if columns
        else np.array([basis.width for basis in structure.bases])
    )
    sizes = {len(path), len(path.lengths), len(path.risk) - 1, len(path.nuisance) - 2}
    if not (
        len(sizes) == 1
        and (path.selected >= 0).all()
        and np.array_equal(widths[path.selected], path.widths)
        and path.widths.sum() == len(path.values)
    ):
        raise ValueError("The path does not match the terms.")
    return Fit(structure, smoothing["lambdas"], smoothing["dfs"], path), Support(
        None, **document["support"]
    )
