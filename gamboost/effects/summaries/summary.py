"""A model at a glance."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gamboost.effects.summaries.importance import importance, ranked
from gamboost.fit.fit import Fit
from gamboost.fit.history import last_stop
from gamboost.frame.expression import title
from gamboost.plotting.look import Labels
from gamboost.results import Ax, Figure, Result

_ALL_SHOWN = 60  # terms. Beyond that, only the selected ones are.
_STOPS = {
    "given": "given, and not tuned",
    "validation": "tuned on the validation rows",
    "cvrisk": "tuned by cvrisk()",
    "aic": "tuned by aic()",
    "search": "tuned by the estimator, with the terms",
}


class Summary(Result):
    """From `summary`."""

    _fit: Fit
    _listed: Fit  # the same, or one of its predictors

    def to_frame(self) -> pd.DataFrame:
        """For each term: the `df` attained, `lambda`, and its importance."""
        fit = self._listed
        table = importance(fit).to_frame().assign(df=fit.dfs.round(8), **{"lambda": fit.lambdas})
        table, balance = table[["df", "lambda", "selfreq", "share"]], fit.structure.balance
        return table if balance is None else table.assign(balance=balance)

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The selected terms' importance."""
        return importance(self._listed).plot(ax=ax, labels=labels, **style)

    def _lines(self) -> list[str]:
        return [*glance(self._fit)[0], *_remarks(self._fit)]

    def _excerpt(self) -> pd.DataFrame:
        table = self.to_frame()
        if len(table) > _ALL_SHOWN:
            return ranked(table).head(_ALL_SHOWN)
        return table.sort_values("share", ascending=False, kind="stable")


def glance(fit: Fit) -> tuple[list[str], pd.DataFrame]:
    """How a model prints: a headline, and the leading terms."""
    structure, path = fit.structure, fit.path
    kind, mstop = "glmboost" if structure.linear else "gamboost", str(len(path))
    nu = _per_parameter(fit, [f"{predictor.nu:g}" for predictor in structure.predictors])
    if len(structure.predictors) > 1:
        updates = _per_parameter(fit, list(map(str, path.mstops)))
        kind = f"{structure.method} {kind}LSS"
        mstop = updates if structure.is_cyclic else f"{mstop}, as {updates}"
    descent = ", by Fisher scoring" * (structure.descent == "fisher")
    return [
        f"{kind} model of {title(structure.roles.response)}, {structure.family!r}{descent}",
        f"{structure.size} rows; mstop = {mstop}, nu = {nu}; "
        f"{len(fit.totals)} of {len(structure.labels)} terms selected",
    ], ranked(importance(fit).to_frame())[["selfreq", "share"]].head(10)


def _per_parameter(fit: Fit, texts: list[str]) -> str:
    named = (f"{name}: {text}" for name, text in zip(fit.structure.parameters, texts, strict=True))
    return texts[0] if len(texts) == 1 else f"({', '.join(named)})"


def _offset(fit: Fit) -> str:
    roles = fit.structure.roles
    constants = ", ".join(f"{value:.5g}" for value in np.ravel(fit.constant_start))
    factors = "".join(f" times {x:.5g}" for x in fit.path.start.exposures if x != 1)
    offset = f"given per row{factors}" if roles.has_row_offset else constants
    return offset + f", plus {constants}" * roles.adds_constant


def _how_it_was_fitted(fit: Fit) -> Iterator[str]:
    structure, stop = fit.structure, last_stop(fit.choices)
    if stop is None:
        return
    deselected = ", and terms were then deselected" * (fit.choices[-1].kind == "deselect")
    yield f"mstop was {_STOPS[stop.kind]}{deselected}."
    if name := structure.conventions.name:
        yield f'The conventions are those of reproduce="{name}".'
    elif structure.recipe.options.get("descent") == "auto":
        steps = "Fisher's" if structure.descent == "fisher" else "gradient"
        yield f'descent="auto" chose {steps} steps.'


def _remarks(fit: Fit) -> list[str]:
    structure, path = fit.structure, fit.path
    offset = _per_parameter(fit, [_offset(fit.of(k)) for k in range(len(structure.predictors))])
    lines = [f"Offset {offset}; risk {path.risk[0]:.6g} at the start, and now {path.risk[-1]:.6g}"]
    lines += _how_it_was_fitted(fit)
    if path.end.nuisance.size:
        lines.append("Nuisance: " + ", ".join(f"{value:.5g}" for value in path.end.nuisance))
    if len(structure.levels) == 2 and not structure.classes:
        lines.append(f"The success is {structure.levels[1]!r}.")
    if structure.family.link_scale == "half-logit":
        lines.append("Effects are on the half-logit scale: double them for log odds.")
    if count := sum(step.length < structure.predictors[step.parameter].nu for step in path.steps):
        lines.append(f"{count} of {len(path)} steps were shortened, so as not to raise the risk.")
    if not structure.linear and structure.balance is None:
        dfs = fit.dfs - [structure.terms[term].uncounted_df for term in range(len(fit.dfs))]
        dfs = dfs[~np.isin(structure.terms.kinds, ["constant", "inert", "tree"])]
        if len(dfs) and np.ptp(dfs) > 0.01:
            lines.append(
                f"The terms' df are unequal, from {dfs.min():.3g} to {dfs.max():.3g}, which "
                "favours the flexible ones. See bdecomp() and balance=True."
            )
    return lines
