"""A model in words: how it prints, its summary, and the table of its selected terms."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.captions import captions
from gamboost.effects.partial.effect import Effect, EffectOptions, link_effects
from gamboost.effects.summaries.estimates import estimate_table
from gamboost.effects.summaries.importance import importance, ranked
from gamboost.effects.summaries.variance_components import variance_components
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import Part, parts
from gamboost.fit.fit import Fit
from gamboost.frame.expression import title
from gamboost.learners.basis.basis import Basis
from gamboost.learners.basis.signal import signal_of
from gamboost.learners.bmrf import Regions
from gamboost.plotting.look import PLAIN, Labels
from gamboost.results import Ax, Figure, Result

_ALL_SHOWN = 60  # terms. Beyond that, only the selected ones are.
_RIPPLE = 0.1  # a turn of less than this share of a curve's range does not count
_SHAPES = {"": "flat", "+": "rising", "-": "falling", "+-": "peak", "-+": "trough"}
_STOPS = {
    "given": "given, and not tuned",
    "validation": "tuned on the validation rows",
    "cvrisk": "tuned by cvrisk()",
    "aic": "tuned by aic()",
    "tune": "found by tune()",
    "search": "tuned by the estimator, with the terms",
}


class Summary(Result):
    """From `summary`."""

    _fit: Fit
    _listed: Fit  # the same, or one of its predictors

    def to_frame(self) -> pd.DataFrame:
        """For each term: the `df` attained, `lambda`, and its importance.

        A refit has the effective `df`, and each unpenalised coefficient's `estimate` and `se`.
        """
        if (fit := self._listed).covariance:
            return estimate_table(fit)
        table = importance(fit).to_frame().assign(df=fit.dfs.round(8), **{"lambda": fit.lambdas})
        table = table[["df", "lambda", "selfreq", "share"]]
        if fit.structure.shrinkage:
            return table.drop(columns="lambda")
        return (
            table if fit.structure.balance is None else table.assign(balance=fit.structure.balance)
        )

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The selected terms' importance."""
        return importance(self._listed).plot(ax=ax, labels=labels, **style)

    def _lines(self) -> list[str]:
        return [*overview(self._fit)[0], *_remarks(self._fit)]

    def _excerpt(self) -> pd.DataFrame:
        table = self.to_frame()
        if self._fit.covariance:
            return table.nlargest(_ALL_SHOWN, "df") if len(table) > _ALL_SHOWN else table
        if len(table) > _ALL_SHOWN:
            return ranked(table).head(_ALL_SHOWN)
        return table.sort_values("share", ascending=False, kind="stable")


def overview(fit: Fit) -> tuple[list[str], pd.DataFrame]:
    """What a model prints: two lines, and a table of the leading terms."""
    structure, path = fit.structure, fit.path
    if covariance := fit.covariance:
        pooled = f"; the mean over {covariance.splits} halves of the rows" * bool(covariance.splits)
        return [
            f"Penalised refit of {title(structure.roles.response)}, {structure.family!r}",
            f"{structure.size} rows; {len(fit.totals)} terms with {fit.dfs.sum():.3g} df{pooled}",
        ], estimate_table(fit).head(10)
    kind = "glmboost" if structure.linear else "gamboost"
    mstop = str(len(path))
    nu = _per_parameter(fit, [f"{predictor.nu:g}" for predictor in structure.predictors])
    if len(structure.predictors) > 1:
        updates = _per_parameter(fit, list(map(str, path.mstops)))
        kind = f"{structure.method} {kind}LSS"
        mstop = updates if structure.is_cyclic else f"{mstop}, as {updates}"
    descent = ", by Fisher scoring" * (structure.descent == "fisher")
    count = len(structure.random_terms)
    random = f", and {count} random" * bool(count)
    if any(choice.kind == "tune" for choice in fit.choices):
        descent = ", tuned"
    return [
        f"{kind} model of {title(structure.roles.response)}, {structure.family!r}{descent}",
        f"{structure.size} rows; mstop = {mstop}, nu = {nu}; "
        f"{len(fit.totals) - count} of {len(structure.labels) - count} terms selected{random}",
    ], ranked(importance(fit).to_frame())[["selfreq", "share"]].head(10)


def _per_parameter(fit: Fit, texts: list[str]) -> str:
    """The only text, or each with its parameter's name."""
    named = (f"{name}: {text}" for name, text in zip(fit.structure.parameters, texts, strict=True))
    return texts[0] if len(texts) == 1 else f"({', '.join(named)})"


def _offset(fit: Fit) -> str:
    """One predictor's offset in words."""
    values = np.ravel(fit.constant_start)
    if not fit.structure.family.has_constant:  # a refit's is then 0, but for rounding
        values = values.round(10) + 0.0
    constants = ", ".join(f"{value:.5g}" for value in values)
    factors = "".join(f" times {x:.5g}" for x in fit.path.start.exposures if x != 1)
    offset = f"given per row{factors}" if fit.structure.roles.has_row_offset else constants
    return offset + f", plus {constants}" * fit.structure.roles.adds_constant


def _how_it_was_fitted(fit: Fit) -> Iterator[str]:
    stop = next((choice for choice in reversed(fit.choices) if choice.kind != "deselect"), None)
    if stop is None:  # a file of format 1 or 2 does not say
        return
    deselected = ", and terms were then deselected" * (fit.choices[-1].kind == "deselect")
    yield f"mstop was {_STOPS[stop.kind]}{deselected}."
    if stop.kind == "tune" and (count := stop.options["folds"]):
        way = "a penalty for each term" if fit.structure.shrinkage else "stopping early"
        yield f"Cross-validation with {count} folds chose {way} to prevent overfitting."
    if factor := fit.structure.shrinkage:
        yield "Each term's flexibility (df) was estimated from the data."
        if factor != 1:
            yield f"Penalties were raised, as if the noise had {factor:g} times its variance."
    if name := fit.structure.conventions.name:
        yield f'The conventions are those of reproduce="{name}".'
    elif (
        fit.structure.recipe.options.get("descent") == "auto"
        and stop.kind != "tune"
        and not fit.spreads
    ):
        steps = "Fisher's" if fit.structure.descent == "fisher" else "gradient"
        yield f'descent="auto" chose {steps} steps.'


def _remarks(fit: Fit) -> list[str]:
    """The lines of a summary that follow the overview."""
    structure, path = fit.structure, fit.path
    offset = _per_parameter(fit, list(map(_offset, fit.each)))
    lines = [f"Offset {offset}; risk {path.risk[0]:.6g} at the start, and now {path.risk[-1]:.6g}"]
    if not fit.covariance:
        lines += _how_it_was_fitted(fit)
    elif fit.covariance.partial:
        lines.append("A slope without an error was not in all halves. For it, see contrast().")
    for row in variance_components(fit).to_frame().itertuples() if fit.spreads else ():
        name = " ".join(filter(None, [getattr(row, "parameter", ""), row.group, row.effect]))
        correlation = "" if pd.isna(row.correlation) else f", correlation {row.correlation:.2f}"
        lines.append(f"{name}: standard deviation {row.sd:.4g}{correlation}")
    if path.end.nuisance.size:
        lines.append("Nuisance: " + ", ".join(f"{value:.5g}" for value in path.end.nuisance))
    if len(structure.levels) == 2 and not structure.classes:
        lines.append(f"A positive effect makes the response {structure.levels[1]!r} more likely.")
    if structure.family.link_scale == "half-logit":
        lines.append("Effects are on the half-logit scale: double them for log odds.")
    if count := sum(
        0 < step.length < structure.predictors[step.parameter].nu for step in path.steps
    ):
        lines.append(f"{count} of {len(path)} steps would have overshot, and were shortened.")
    if (
        not (structure.linear or structure.shrinkage or fit.covariance)
        and structure.balance is None
    ):
        dfs = fit.dfs - [structure.terms[term].uncounted_df for term in range(len(fit.dfs))]
        dfs = dfs[~np.isin(structure.terms.kinds, ["constant", "inert", "tree", "random"])]
        if len(dfs) and np.ptp(dfs) > 0.01:
            lines.append(
                f"The terms' df are unequal, from {dfs.min():.3g} to {dfs.max():.3g}, which "
                "favours the flexible ones. See bdecomp() and balance=True."
            )
    return lines


def term_table(fit: Fit, summary: TrainingSummary, stability: pd.Series | None) -> pd.DataFrame:
    """The result of `term_table`: a row for each selected term, the most important first."""
    table = ranked(importance(fit).to_frame())
    words = {
        fit.structure.labels[predictor.terms[term]]: _described(part, term, summary)
        for part, predictor in zip(parts(fit, None, None), fit.structure.predictors, strict=True)
        for term in part.fit.totals.keys() - part.fit.spreads.keys()
    }
    described = pd.DataFrame.from_dict(words, "index", columns=["variable", "kind", "shape"])
    table = described.reindex(table.index).join(table[["share", "selfreq"]])
    if stability is None:
        return table
    if not table.index.isin(stability.index).all():
        raise ValueError("stability must come from stabsel() of a model with these terms.")
    return table.assign(stability=stability)


def _described(part: Part, term: int, summary: TrainingSummary) -> tuple[str, str, str]:
    """A term's variable, kind and shape."""
    (caption,) = captions(part.structure, {part.structure.labels[term]: [term]}).values()
    return (
        caption.text(PLAIN),
        _kind(part.structure.terms[term]),
        shape_in_words(part, term, summary),
    )


def _kind(basis: Basis) -> str:
    if any(isinstance(leaf, Regions) for leaf in basis.encoder.leaves()):
        return "regions"
    if basis.random_groups:
        return "random"
    if signal_of(basis.encoder):  # whose shape is that of its coefficient function
        return "signal"
    is_surface = basis.kind == "smooth" and len(set(basis.variables) - {basis.by}) > 1
    kind = "surface" if is_surface else "factor" if basis.kind == "levels" else basis.kind
    return kind + ", constrained" * bool(basis.constraint)


def shape_in_words(part: Part, term: int, summary: TrainingSummary) -> str:
    """An effect's shape in words, or "" for surfaces, trees and terms of several classes."""
    structure = part.structure
    if structure.terms.kinds[term] in ("tree", "constant") or structure.classes:
        return ""
    if structure.linear and structure.terms.kinds[term] == "levels":  # one contrast among others
        return "positive" if part.fit.coefficients(term)[0] > 0 else "negative"
    found = link_effects(structure, summary, [term])
    if len(found) != 1 or len(found[0].grid.axes) > 1:
        return ""
    effect = found[0].evaluated(part, EffectOptions())
    return _of_curves(effect) if effect.grid.axes else _of_levels(effect)


def _of_curves(effect: Effect) -> str:
    """The shape over the middle 95% of the rows, since ends without data may bend anywhere."""
    (name,) = effect.grid.axes
    x = np.asarray(effect.grid.values[name])
    low, high = np.quantile(effect.summary.rug(name), [0.025, 0.975])
    points = np.linspace(low, high, len(x)) if low < high else x
    lines = effect.values["effect"].reshape(-1, len(x))
    shapes = {_trend(np.interp(points, x, line)) for line in lines} - {"flat"} or {"flat"}
    return shapes.pop() if len(shapes) == 1 else "varies by level"


def _of_levels(effect: Effect) -> str:
    """The trend over ordered levels, or else the highest and the lowest level."""
    if len(effect.grid.factors) != 1:
        return ""
    levels = effect.grid.axis(*effect.grid.factors)
    values = effect.values["effect"]
    if getattr(levels, "ordered", False) and (trend := _trend(values)) != "wavy":
        return trend
    high, low = (str(levels.tolist()[j]) for j in (values.argmax(), values.argmin()))
    return f"{high} > {low}" if len(levels) == 2 else f"highest {high}, lowest {low}"


def _trend(values: Array) -> str:
    """One of `_SHAPES`, or "wavy"."""
    least = _RIPPLE * np.ptp(values)
    turns = ""
    low = high = values[0]
    for value in values:
        low, high = min(low, value), max(high, value)
        if value - low > least and not turns.endswith("+"):
            turns += "+"
            high = value
        elif high - value > least and not turns.endswith("-"):
            turns += "-"
            low = value
    return _SHAPES.get(turns, "wavy")
