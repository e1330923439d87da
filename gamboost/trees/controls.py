"""The settings of a tree, in the words of R's `ctree_control`."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from gamboost.errors import flag, number, one_of, suggestion, whole_number

TESTS = ("Teststatistic", "Univariate", "Bonferroni")
# R's scripts write these out. The first change no result, and the others only have their default.
_WITHOUT_EFFECT = ("majority", "saveinfo")
_FIXED: dict[str, tuple[object, ...]] = {
    **dict.fromkeys(["teststat", "splitstat"], ("quadratic", "quad")),
    **dict.fromkeys(["mtry", "nmax", "maxvar"], (inf,)),
    **dict.fromkeys(["multiway", "lookahead", "MIA", "intersplit", "splittest"], (False,)),
    "maxsurrogate": (0,),
    "caseweights": (True,),
}


class Controls(NamedTuple):
    """By default, those of `btree`."""

    testtype: str = "Teststatistic"
    mincriterion: float = 0.0
    minsplit: float = 10.0
    minbucket: float = 4.0
    maxdepth: float = 1.0
    minprob: float = 0.01
    splittry: int = 2

    def changed(self, settings: Mapping[str, object] | None) -> "Controls":
        if not isinstance(settings, Mapping | None):
            raise ValueError("tree_controls must be a mapping, or come from ctree_control().")
        given = {key: value for key, value in (settings or {}).items() if value is not None}
        _drop_fixed(given)
        if "alpha" in given:
            level = 1 - number("alpha", given.pop("alpha"), 0, 1, "(]")
            given = {"testtype": "Bonferroni", "mincriterion": level} | given
        if flag("stump", given.pop("stump", False)):
            given["maxdepth"] = 1
        for key in given.keys() - set(self._fields):
            hint = suggestion(key, self._fields) or f" They are {', '.join(self._fields)}."
            raise ValueError(f"{key!r} is no setting of a tree.{hint}")
        given = self._asdict() | given
        test, depth = one_of("testtype", given["testtype"], TESTS), given["maxdepth"]
        highest = inf if test == "Teststatistic" else 1
        return Controls(
            test,
            number("mincriterion", given["mincriterion"], 0, highest, "[)"),
            number("minsplit", given["minsplit"], ends="[)"),
            number("minbucket", given["minbucket"], ends="[)"),
            inf if depth == inf else float(whole_number("maxdepth", depth, 1)),
            number("minprob", given["minprob"], 0, 0.5, "[]"),
            whole_number("splittry", given["splittry"], 1),
        )


def _drop_fixed(given: dict[str, object]) -> None:
    for key in _WITHOUT_EFFECT:
        flag(key, given.pop(key, True))
    for key, allowed in _FIXED.items():
        if (value := given.pop(key, allowed[0])) not in allowed:
            raise ValueError(f"Trees are grown with {key} = {allowed[0]!r} only, not {value!r}.")


def ctree_control(**settings: object) -> dict[str, object]:
    """Settings for `tree_controls`, with the defaults of R's function of this name.

    As in R, those switch a significance test on: `testtype="Bonferroni"` with `alpha=0.05`,
    `minsplit=20`, `minbucket=7`, and no `maxdepth`. A plain mapping changes only what it names.

    >>> gb.ctree_control(maxdepth=3)["mincriterion"]
    0.95
    """
    return Controls("Bonferroni", 0.95, 20, 7, inf).changed(settings)._asdict()
