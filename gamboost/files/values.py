"""Between values and JSON with named arrays. Only the listed concepts are ever built."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.formula.parser import parse
from gamboost.frame.columns import Clock, Factor, Matrix
from gamboost.frame.expression import Expression, source
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.encoders import ENCODERS
from gamboost.learners.basis.linear_columns import (
    Coded,
    Completed,
    Crossed,
    MissingIndicator,
    Slopes,
    WholeTerm,
)
from gamboost.learners.brandom import RandomEffect
from gamboost.learners.btree import Trees
from gamboost.learners.own import COLUMNS, Columns
from gamboost.linalg.constraints import Constraint
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.splines import Spline

Tree: TypeAlias = Any  # JSON, or the nested values that it stands for
Instance = TypeVar("Instance")

_SCALARS = (type(None), bool, int, float, str)
CONCEPTS: dict[str, type] = {
    "basis": Basis, "penalty": Penalty, "constraint": Constraint, "knots": Spline, "clock": Clock,
    "factor": Factor, "interaction": Crossed, "slopes": Slopes, "coded variable": Coded,
    "trees": Trees, "matrix": Matrix, "completed": Completed, "gaps": MissingIndicator,
    "random effect": RandomEffect, "whole term": WholeTerm,
}  # fmt: skip


class Refusal(ValueError):
    """The file is sound, but cannot be opened like this."""


@dataclasses.dataclass(frozen=True, eq=False)
class Joined:
    """A vector that is written part by part, since a long path may not fit the memory twice."""

    parts: list[Array]


class Writer:
    """Turns a value into JSON, and collects its arrays. Equal arrays are kept once."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array | Joined] = {}
        self._known: dict[tuple[object, ...], str] = {}
        self._concepts = {kind: concept for concept, kind in (CONCEPTS | ENCODERS).items()}

    def tree(self, value: Tree, name: str = "") -> Tree:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, str | bool | int):
            return value
        if isinstance(value, float):
            return value if np.isfinite(value) else {"is": "float", "text": str(value)}
        if isinstance(value, tuple):
            return [self.tree(item, name) for item in value]
        if isinstance(value, Joined):
            self.arrays[name := f"{name}-{len(self.arrays)}"] = value
            return {"is": "array", "name": name}
        if isinstance(value, Expression):
            return {"is": "expression", "text": source(value)}
        if isinstance(value, Columns):
            name = type(value).__name__
            kept = attributes(value)
            if others := [key for key, item in kept.items() if not is_plain(item)]:
                raise ValueError(f"{name} cannot be saved: {some(others)} is not plain data.")
            return {"is": "own basis", "name": name, "attributes": self.tree(kept)}
        if type(value) in self._concepts:
            fields = {f.name.rstrip("_"): getattr(value, f.name) for f in dataclasses.fields(value)}
            return {"is": self._concepts[type(value)]} | self.tree(fields)
        if isinstance(value, Mapping):
            items = {key: self.tree(item, key) for key, item in value.items()}
            return {"is": "mapping", "items": items} if "is" in items else items
        return {"is": "function", "name": name} if callable(value) else self._array(value, name)

    def _array(self, value: Tree, name: str) -> Tree:
        if isinstance(value, list) or ((array := np.asarray(value)).ndim and array.dtype == object):
            return {"is": "list", "items": [self.tree(item, name) for item in value]}
        if not array.ndim:
            raise ValueError(f"{name!r}, of type {type(value).__name__}, cannot be saved.")
        key = array.dtype.str, array.shape, array.flags.f_contiguous, array.tobytes()
        if key not in self._known:
            self._known[key] = f"{re.sub(r'[^A-Za-z0-9]', '_', str(name))[:40]}-{len(self.arrays)}"
            self.arrays[self._known[key]] = array
        return {"is": "array", "name": self._known[key]}


def decoded(tree: Tree, array: Callable[[str], Array], functions: Mapping[str, object]) -> Tree:
    def value(node: Tree) -> Tree:
        if isinstance(node, list):
            return tuple(map(value, node))
        if not isinstance(node, dict):
            return node
        match node.get("is"):
            case None | "mapping" as kind:
                return {key: value(x) for key, x in (node["items"] if kind else node).items()}
            case "float":
                return float(node["text"])
            case "expression":
                return parse(node["text"])
            case "array":
                return array(node["name"])
            case "list":
                return list(value(node["items"]))
            case "own basis" if node["name"] in COLUMNS:
                return with_attributes(COLUMNS[node["name"]], value(node["attributes"]))
            case "own basis":
                raise needs_code("basis", node["name"], "that class defined or imported")
            case "function" if callable(functions.get(node["name"])):
                return functions[node["name"]]
            case "function":
                raise needs_code("function", node["name"], f"objects={{{node['name']!r}: ...}}")
        fields = {key + "_" * (key == "lambda"): x for key, x in node.items() if key != "is"}
        return known[node["is"]](**value(fields))

    known = CONCEPTS | ENCODERS
    return value(tree)


def needs_code(kind: str, name: str, way: str) -> Refusal:
    return Refusal(f"The model uses your own {kind} {name!r}, which is code. Load it with {way}.")


def attributes(instance: object) -> dict[str, object]:
    state: Tree = object.__getstate__(instance)  # with __slots__, a pair
    return {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else dict(state or {})


def with_attributes(kind: type[Instance], values: Mapping[str, object]) -> Instance:
    instance = object.__new__(kind)
    for key, value in values.items():
        object.__setattr__(instance, key, value)
    return instance


def is_plain(value: Tree) -> bool:
    """Whether a value would come back from a file as it is."""
    if type(value) is dict:
        return all(type(key) is str and is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    if type(value) is np.ndarray:
        return bool(value.ndim and value.dtype != object)
    return type(value.item() if isinstance(value, np.generic) else value) in _SCALARS
