"""From each format's dictionary to the next one's. A released upgrade never changes."""

from gamboost.files.dialects import EARLIER_DIALECTS
from gamboost.files.values import Tree
from gamboost.frame.expression import Call, Expression, Literal, Name, source
from gamboost.frame.frame import DIALECTS

_CONCEPTS_OF_CLASSES = {
    "Basis": "basis", "Penalty": "penalty", "Constraint": "constraint", "Spline": "knots",
    "Clock": "clock", "Factor": "factor", "Crossed": "interaction", "Slopes": "slopes",
    "Coded": "coded variable", "Intercept": "intercept", "Identity": "identity", "Zero": "zero",
    "Fixed": "fixed rows", "Numbers": "numbers", "Indicators": "indicators", "OnGrid": "grid",
    "BSplines": "B-splines", "Beside": "side by side", "Product": "product", "Centred": "centred",
    "float": "float", "list": "list", "own function": "function",
}  # fmt: skip


def from_1_to_2(old: Tree) -> Tree:
    family = old["fit"]["structure"]["family"]

    fit, support = _value(old["fit"]), _value(old["support"])
    structure, path = fit["structure"], fit["path"]
    linear = isinstance(structure["bases"], dict)
    terms = structure["bases"].pop("blocks") if linear else structure["bases"]
    if linear:
        intercept = structure["bases"].pop("intercept")
        structure["bases"]["intercepts"] = [] if intercept is None else [intercept]
    predictor = {"parameter": "mu", "nu": structure["nu"], "offset": path.pop("offset")}
    path["updates"] = path.pop("values")
    return {
        "format": 2,
        "version": "0.1.0",
        "family": {"name": family["name"], "parameters": {}, "own": True, "complete": False}
        if family["is"] == "own family"
        else {"name": family["is"], "parameters": structure["family"]},
        "predictors": [predictor | {"terms": terms}],
        "columns": structure["bases"] if linear else None,
        "roles": structure["roles"],
        "scope": structure["scope"] | {"dialect": 1},
        "data": {key: structure[key] for key in ("size", "levels", "on_grid", "from_matrix")},
        "smoothing": {key: structure[key] for key in ("trace", "balance")}
        | {key: fit[key] for key in ("lambdas", "dfs")},
        "boosting": {"descent": "gradient", "method": "cyclic"},
        "recipe": {},
        "path": path,
        "support": {key: support[key] for key in ("rugs", "values", "masks")}
        | {"fingerprint": {"sums": support["checksums"]}},
    }


def _value(node: Tree) -> Tree:
    if not isinstance(node, dict):
        return list(map(_value, node)) if isinstance(node, list) else node
    kind = node["is"]
    if kind == "array":
        return {"is": "array", "name": str(node["number"])}
    if kind == "dict":
        return {"is": "mapping", "items": {key: _value(x) for key, x in node["items"].items()}}
    if kind in ("Name", "Literal", "Call"):
        return {"is": "expression", "text": source(_expression(node))}
    fields = {key.rstrip("_"): _value(x) for key, x in node.items() if key != "is"}
    return {"is": _CONCEPTS_OF_CLASSES[kind]} | fields if kind in _CONCEPTS_OF_CLASSES else fields


def _expression(node: Tree) -> Expression:
    if node["is"] != "Call":
        return Name(node["name"]) if node["is"] == "Name" else Literal(node["value"])
    keywords = tuple((key, _expression(value)) for key, value in node["keywords"])
    return Call(node["function"], tuple(map(_expression, node["args"])), keywords)


def from_2_to_3(old: Tree) -> Tree:
    """Format 2 knew only mboost's conventions, and kept no record of how a model was tuned."""
    roles, smoothing = old["roles"], old["smoothing"]
    # A single column without a constant beside it was given as `offset=`.
    is_alone = len(roles["offsets"]) == 1 and roles["constant"] is None
    return old | {
        "format": 3,
        "reproduce": "mboost",
        "balance": smoothing["balance"],
        "roles": roles | {"offset_is_argument": is_alone and not roles.get("adds_constant")},
        "choices": [],
        "candidates": None,
        "start": {
            "offsets": [predictor["offset"] for predictor in old["predictors"]],
            "class_offsets": roles.get("class_offsets", []),
        },
    }


UPGRADES = {1: from_1_to_2, 2: from_2_to_3}
DIALECTS.update(EARLIER_DIALECTS)
