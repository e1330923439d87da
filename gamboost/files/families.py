"""A family in a file: its name and its parameters. The code of a user's own must be at hand."""

import dataclasses

import numpy as np

from gamboost.errors import is_built_in, some
from gamboost.families.base import BUILT_IN, OUTSIDE, Family
from gamboost.files.values import Refusal, Tree, attributes, is_plain, needs_code, with_attributes


def described(family: Family) -> Tree:
    name = type(family).__name__
    family = family.without_row_values()
    if is_built_in(type(family)) and dataclasses.is_dataclass(family):
        return {"name": name, "parameters": dataclasses.asdict(family)}
    own = {key: value for key, value in attributes(family).items() if key != "conventions"}
    plain = {key: value for key, value in own.items() if is_plain(value)}
    complete = len(plain) == len(own)
    return {"name": name, "parameters": plain, "own": True, "complete": complete}


def rebuilt(entry: Tree, given: Family | None) -> Family:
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
