"""Between a model's dataclasses and JSON with arrays. Only the listed classes are ever built.

The names of these classes and of their fields are the file format. To change one, raise
`files.FORMAT` and translate the older trees before decoding them.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gamboost.effects.support import Support
from gamboost.families import (
    binary,
    categorical,
    continuous,
    counts,
    positive,
    rank_survival,
    survival,
)
from gamboost.families.family import Family
from gamboost.fit.fit import Fit, Roles, Structure
from gamboost.fit.path import Path
from gamboost.frame.columns import Clock, Factor
from gamboost.frame.expression import Call, Literal, Name
from gamboost.frame.frame import Scope
from gamboost.learners import encoders
from gamboost.learners.basis import Basis
from gamboost.learners.linear_columns import Coded, Crossed, LinearColumns, Slopes
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.splines import Spline

_LISTED: list[type] = [
    Fit, Structure, Roles, Path, Support, Scope, Clock, Factor, Name, Literal, Call,
    Basis, Penalty, Constraint, Spline, LinearColumns, Crossed, Slopes, Coded,
    encoders.Intercept, encoders.Identity, encoders.Fixed, encoders.Zero, encoders.Numbers,
    encoders.Indicators, encoders.BSplines, encoders.Beside, encoders.Product, encoders.OnGrid,
    encoders.Centred, encoders.Combination,
    continuous.Gaussian, continuous.Laplace, continuous.Huber, continuous.QuantReg,
    continuous.ExpectReg, binary.Binomial, binary.AdaExp, binary.AUC,
    counts.Poisson, counts.NBinomial, counts.Hurdle, positive.GammaReg, positive.RCG,
    categorical.Multinomial, categorical.PropOdds, survival.Weibull, survival.Loglog,
    survival.Lognormal, rank_survival.CoxPH, rank_survival.Gehan, rank_survival.Cindex,
]  # fmt: skip
_CLASSES = {cls.__name__: cls for cls in _LISTED}


class Encoder:
    """Turns a value into a tree for JSON, and collects its arrays. Equal arrays are kept once."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._known: dict[tuple[Any, ...], int] = {}

    def tree(self, value: Any, name: str = "") -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | bool | int):
            return value
        if isinstance(value, float):
            return value if np.isfinite(value) else {"is": "float", "text": str(value)}
        if isinstance(value, tuple):
            return [self.tree(item, name) for item in value]
        if dataclasses.is_dataclass(value) and _CLASSES.get(type(value).__name__) is type(value):
            fields = (field.name for field in dataclasses.fields(value) if field.compare)
            return {"is": type(value).__name__} | {f: self.tree(getattr(value, f)) for f in fields}
        if isinstance(value, Mapping):
            return {"is": "dict", "items": {key: self.tree(x, key) for key, x in value.items()}}
        if isinstance(value, Family):
            return {"is": "own family", "name": type(value).__name__}
        if callable(value):
            return {"is": "own function", "name": name}
        return self._array(value, name)

    def _array(self, value: Any, name: str) -> Any:
        array = np.asarray(value)
        if not array.ndim:
            raise ValueError(
                f"The object {name!r}, of type {type(value).__name__}, cannot be saved."
            )
        if isinstance(value, list) or array.dtype == object:
            return {"is": "list", "items": [self.tree(item, name) for item in value]}
        key = array.dtype.str, array.shape, array.flags.f_contiguous, array.tobytes()
        if key not in self._known:
            self._known[key] = len(self.arrays)
            self.arrays.append(array)
        return {"is": "array", "number": self._known[key]}


def decoded(tree: Any, array: Callable[[int], Array], own: Callable[[str, str], Any]) -> Any:
    """`own` supplies what is code, and so is not in a file: the user's family and functions."""
    if isinstance(tree, list):
        return tuple(decoded(item, array, own) for item in tree)
    if not isinstance(tree, dict):
        return tree
    match tree["is"]:
        case "float":
            return float(tree["text"])
        case "array":
            return array(tree["number"])
        case "list":
            return list(decoded(tree["items"], array, own))
        case "dict":
            return {key: decoded(item, array, own) for key, item in tree["items"].items()}
        case "own family" | "own function":
            return own(tree["is"], tree["name"])
    fields = {key: decoded(item, array, own) for key, item in tree.items() if key != "is"}
    return _CLASSES[tree["is"]](**fields)
