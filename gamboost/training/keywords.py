"""Arguments of mboost that have another form here. They are refused with our way."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import ParamSpec, TypeVar

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")

_CORES = "Use n_jobs=: 1 for lapply, and nothing for all cores."
INSTEAD = {
    "oobweights": "Give the held-out rows as validation=, or use cvrisk() with one fold.",
    "papply": _CORES,
    "mc_cores": _CORES,
    "mc_preschedule": _CORES,
    "na_action": "Rows with missing values are dropped, with a warning.",
    "contrasts_arg": "It is contrasts_arg= in glmboost(), and else bols(g, contrasts.arg = ...).",
    "subset": "Pass those rows of the table as the data.",
}


def names_our_way(function: Callable[Arguments, Returned]) -> Callable[Arguments, Returned]:
    known = signature(function).parameters
    instead = INSTEAD | ({"family": "As in R, it is families=."} if "families" in known else {})

    @wraps(function)
    def checked(*args: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        for key in keywords.keys() - known.keys():
            if way := instead.get(key.replace(".", "_")):
                raise TypeError(f"{function.__name__}() has no argument {key!r}. {way}")
        return function(*args, **keywords)

    return checked
