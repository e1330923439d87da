"""A family's number of predictors decides between a fitting function and its LSS form."""

from collections.abc import Callable, Mapping, Sized
from functools import wraps
from inspect import signature
from typing import Any, ParamSpec, TypeVar, cast

from gamboost.errors import some
from gamboost.families.base import Family
from gamboost.training.call import ENTRIES

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


def by_family(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    """Hands a call on to the other form, if the family names its parameters and needs that."""
    name = function.__name__
    is_lss, key = name.endswith("LSS"), "families" if name.endswith("LSS") else "family"

    @wraps(function)
    def fit(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        family: Any = args[2] if len(args) > 2 else keywords.get(key)
        is_named = isinstance(family, Family) and hasattr(family, "links")
        if not is_named or family.has_several_predictors == is_lss:
            return function(*args, **keywords)
        given = signature(function).bind(*args, **keywords).arguments
        del given[key]
        if is_lss:
            return cast(Returned, ENTRIES[name.removesuffix("LSS")](**_single(given, family)))
        return cast(Returned, ENTRIES[f"{name}LSS"](**_several(given, family)))

    return fit


def _single(given: dict[str, Any], family: Any) -> dict[str, Any]:
    given.pop("method", None)
    for name in given.keys() & {"formula", "mstop", "nu", "offset"}:
        if isinstance(each := given[name], Mapping):
            if list(each) != list(family.links):
                raise ValueError(
                    f"{name} names {some(list(each))}, which does not suit {family!r}."
                )
            (given[name],) = each.values()
    return given | {"family": family}


def _several(given: dict[str, Any], family: Any) -> dict[str, Any]:
    is_matrix = "x" in given or hasattr(given.get("formula"), "shape")
    if is_matrix or given.pop("contrasts_arg", None) is not None:
        raise ValueError(
            f"{family!r} has several predictors, and takes no matrix or contrasts_arg."
        )
    if isinstance(offset := given.get("offset"), Sized) and not isinstance(offset, Mapping):
        given["offset"] = {family.parameters[0]: offset}
    return given | {"families": family}
