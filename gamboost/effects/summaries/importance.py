"""How much of the reduction in risk each term, or each variable, brought about."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.captions import of_terms
from gamboost.effects.which import Which, listed, resolved
from gamboost.errors import number, one_of
from gamboost.fit.fit import Fit
from gamboost.learners.basis.linear_parts import INTERCEPT
from gamboost.learners.btree import Trees
from gamboost.plotting import charts
from gamboost.plotting.look import Caption, Captions, Labels, Look, captioned
from gamboost.results import Ax, Figure, Tabled
from gamboost.trees.forest import Forest

Groups: TypeAlias = Mapping[str, Which]
_OTHER = "(other)"


class Importance(Tabled):
    """From `varimp`. `reduction` is the fall in risk per row, `selfreq` the share of the steps."""

    _captions: Callable[[], Captions]

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The selected terms or variables, by their share."""
        look = Look.of(labels, None, style)
        shares = 100 * self._excerpt()["share"]
        shares.index = captioned(list(shares.index), self._captions(), look)
        return charts.bars(shares, "share of the risk reduction (%)", ax, look)

    def _lines(self) -> list[str]:
        table = self._table
        return [f"Importance: {len(ranked(table))} of {len(table)} {table.index.name}s selected"]

    def _excerpt(self) -> pd.DataFrame:
        return ranked(self._table)


def ranked(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of the selected terms, the most important first."""
    return table[table["selfreq"] > 0].sort_values("share", ascending=False, kind="stable")


def importance(fit: Fit, by: str | Groups = "term") -> Importance:
    """The result of `varimp`, by "term", by "variable" or by group."""
    if isinstance(by, Mapping):
        return Importance(_by_group(fit, by), dict)
    if one_of("by", by, ["term", "variable"]) == "term":
        labels = pd.Index(fit.structure.labels, name="term")
        return Importance(
            _table(fit, *_reductions_and_steps(fit), labels), partial(of_terms, fit.structure)
        )
    table = _by_variable_and_kind(fit).groupby("variable", sort=False).sum()
    return Importance(table, partial(_of_variables, ranked(table).index))


def shares_of_terms(fit: Fit) -> Array:
    """Each term's share of the reduction in risk."""
    return importance(fit).to_frame()["share"].to_numpy()


def _by_group(fit: Fit, groups: Groups) -> pd.DataFrame:
    """The importance of each group.

    A term goes to the group that names it, or else in equal parts to those of its variables.
    """
    owners: dict[int | str, str] = {}
    for group, members in groups.items():
        for member in listed(members):
            is_column = member in fit.structure.all_columns
            for key in [member] if is_column else resolved(fit.structure, member):
                if owners.setdefault(key, group) != group:
                    raise ValueError(f"{member!r} is in two groups: {owners[key]!r} and {group!r}.")
    sums = {group: np.zeros(2) for group in groups}
    for term, columns, _, reduction, steps in _credits(fit):
        keys: Sequence[int | str] = [term] if term in owners else columns
        own = {owners[key] for key in keys if key in owners} or {_OTHER}
        for group in own if steps else ():
            sums[group] = sums.get(group, 0) + np.array([reduction, steps]) / len(own)
    reductions, counts = np.reshape(list(sums.values()), (-1, 2)).T
    return _table(fit, reductions, counts, pd.Index(sums, name="group"))


def _of_variables(names: pd.Index) -> Captions:
    return {name: Caption(name, tuple(name.split(", "))) for name in names}


def _reductions_and_steps(fit: Fit) -> tuple[Array, Array]:
    """For each term: by how much it lowered the risk, and how often it was selected."""
    count = len(fit.structure.labels)
    reductions = np.bincount(fit.path.selected, fit.path.falls, count)
    if fit.structure.shrinkage:  # where a term may give back more than it brought
        reductions = np.maximum(reductions, 0)
    return reductions, np.bincount(fit.path.selected, minlength=count)


def _table(fit: Fit, reductions: Array, steps: Array, index: pd.Index) -> pd.DataFrame:
    reduction = reductions / fit.structure.size
    return pd.DataFrame(
        {
            "reduction": reduction,
            "share": reduction / (reduction.sum() or 1),
            "selfreq": steps / max(len(fit.path), 1),
        },
        index,
    )


class _Credit(NamedTuple):
    """The risk reduction and the steps of a term, or of one variable of its trees."""

    term: int
    columns: list[str]
    kind: str
    reduction: float
    steps: float


def _credits(fit: Fit) -> Iterator[_Credit]:
    """The credit of each term, and of each variable of a tree."""
    reductions, steps = _reductions_and_steps(fit)
    for term, kind in enumerate(fit.structure.terms.kinds.tolist()):
        own = _Credit(term, fit.structure.columns([term]), kind, reductions[term], steps[term])
        yield from _of_trees(fit, term) if kind == "tree" else [own]


def _by_variable_and_kind(fit: Fit) -> pd.DataFrame:
    """The importance, indexed by variable and kind of term."""
    _, columns, kinds, all_reductions, all_steps = zip(*_credits(fit), strict=True)
    names: dict[frozenset[str], str] = {frozenset(): INTERCEPT}  # the order makes no difference
    keys = [names.setdefault(frozenset(own), ", ".join(own)) for own in columns]
    index = pd.MultiIndex.from_arrays([keys, kinds], names=["variable", "kind"])
    return _table(fit, np.array(all_reductions), np.array(all_steps), index)


def _of_trees(fit: Fit, term: int) -> list[_Credit]:
    """Each variable's credit, by its splits' gains. A tree without a split is a constant."""
    basis = fit.structure.terms[term]
    assert isinstance(basis, Trees)
    own, updates = fit.path.updates(term)
    count = len(basis.split_on)
    gains = np.reshape([x.gains(count) for x in updates if isinstance(x, Forest)], (-1, count))
    shares = np.column_stack([gains, ~gains.any(axis=1)])
    shares /= shares.sum(axis=1, keepdims=True)
    by = [basis.by] if basis.by else []
    each = [([variable, *by], "tree") for variable in basis.split_on]
    each += [(by, "tree" if by else "constant")] * bool(shares[:, -1].any())
    reductions = fit.path.falls[own]
    return [
        _Credit(
            term, fit.structure.scope.column_names(variables), kind, float(reductions @ s), s.sum()
        )
        for (variables, kind), s in zip(each, shares.T, strict=False)
    ]


def model_choice(fit: Fit, min_share: float) -> pd.DataFrame:
    """Each variable's share by kind of term, and the most flexible kind above `min_share`."""
    min_share = number("min_share", min_share, 0, 1, "[)")
    shares = _by_variable_and_kind(fit)["share"]
    kinds = shares.index.get_level_values("kind")
    trees = ["tree"] * ("tree" in kinds)
    parts = {kind: shares * (kinds == kind) for kind in ("linear", "smooth", "levels", *trees)}
    table = (
        pd.DataFrame(parts)[~kinds.isin(["constant", "random"])]
        .groupby("variable", sort=False)
        .sum()
    )
    order = [*trees, "smooth", "linear", "levels"]
    table.insert(0, "choice", np.select([table[kind] > min_share for kind in order], order, "none"))
    return table
