"""`confint`: intervals for effects or coefficients, from the refit or from the bootstrap."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.captions import captions
from gamboost.effects.loadings import Loadings
from gamboost.effects.partial.band import Band
from gamboost.effects.partial.effect import Effect, EffectOptions
from gamboost.effects.partial.figure import panels
from gamboost.effects.summaries import coefficients
from gamboost.effects.summaries.estimates import linear_estimates
from gamboost.effects.uncertainty import covariance_of, interval_table
from gamboost.effects.which import Part
from gamboost.fit.path import Estimate
from gamboost.fit.terms import LinearTerms
from gamboost.plotting import charts
from gamboost.plotting.effects import draw
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.schemes import generator
from gamboost.results import Ax, Figure, Result, Tabled

Resample = Callable[[], list[Estimate]]  # the long work, which waits until the request is checked


class _Sampled(Result):
    _draws: Callable[[], Array]  # samples × rows of the table
    _level: float
    _samples: int  # of the bootstrap, or 0 for a refit

    @property
    def draws(self) -> pd.DataFrame:
        """A column for each sample, with the rows of `to_frame`.

        They are drawn from the refit's normal distribution, or are the bootstrap's fits.
        """
        table = pd.DataFrame(self._draws().T, self.to_frame().index, copy=True)
        return table.rename_axis(columns="sample")

    def _lines(self) -> list[str]:
        if not self._samples:
            return [f"Pointwise {100 * self._level:g}% confidence intervals, from the refit"]
        return [
            f"The central {100 * self._level:g}% of the fits to {self._samples} bootstrap samples",
            "Boosted estimates are shrunken and selected: these are not confidence intervals.",
        ]


def _quantiles(draws: Array, level: float) -> dict[str, Array]:
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    return {"lower": lower, "upper": upper}


def _normal_draws(each: list[tuple[Array, Array]], count: int, seed: int) -> Array:
    """From values with their loadings. Those of one refit get the same errors."""
    errors = {x.shape[1]: generator(seed).standard_normal((count, x.shape[1])) for _, x in each}
    return np.hstack([values + errors[x.shape[1]] @ x.T for values, x in each])


class Bands(_Sampled):
    """From `confint`, for partial effects."""

    _effects: list[Effect]

    def to_frame(self) -> pd.DataFrame:
        """Indexed by term: its variables, then the columns of `effect` with bands."""
        tables = [effect.to_frame() for effect in self._effects]
        table = pd.concat(tables, keys=[e.title for e in self._effects], names=["term", None])
        last = list(self._effects[0].values)
        return table.droplevel(1)[[*table.columns.drop(last), *last]]

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        """The model's effects inside their bands."""
        look = Look.of(labels, ylim, style)
        named = captions(self._effects[0].structure, {e.title: e.terms for e in self._effects})
        return draw([x for e in self._effects for x in panels(e, named[e.title], look)], ax, look)


def _complete(effects: list[Effect]) -> list[Effect]:
    if not effects:
        raise ValueError("There is no effect to put a band around. Name a term in which=.")
    return [replace(effect, at_missing=None) for effect in effects]


def refit_bands(
    part: Part, effects: list[Effect], options: EffectOptions, count: int, seed: int
) -> Bands:
    """From effects that were evaluated with their bands."""
    assert options.band is not None
    draws = partial(_draws_of_effects, part, effects, options, count, seed)
    return Bands(draws, options.band.level, 0, _complete(effects))


def _draws_of_effects(
    part: Part, effects: list[Effect], options: EffectOptions, count: int, seed: int
) -> Array:
    assert options.band is not None
    each = []
    for effect in effects:
        predictor = effect.linear_predictor(options)
        covariance = covariance_of(options.band.refit_of(part, effect.terms))
        loadings = Loadings(predictor, covariance).at(np.arange(predictor.shape[1]))
        each.append((effect.values["effect"], loadings.reshape(-1, covariance.width)))
    return _normal_draws(each, count, seed)


def bootstrap_bands(
    effects: list[Effect], options: EffectOptions, resample: Resample, level: float
) -> Bands:
    """Some evaluated effects, with the quantiles of the samples' fits as bands."""
    effects, estimates = _complete(effects), resample()
    predictors = (effect.linear_predictor(options) for effect in effects)
    draws = [
        np.array([predictor.values(x.totals).ravel() for x in estimates])
        for predictor in predictors
    ]
    pairs = zip(effects, draws, strict=True)
    effects = [replace(effect, values=effect.values | _quantiles(x, level)) for effect, x in pairs]
    return Bands(partial(np.hstack, draws), level, len(estimates), effects)


class Intervals(Tabled, _Sampled):
    """From `confint`, for glmboost: `estimate`, `lower`, `upper`. The intercept has the offset."""

    _scale: str

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The coefficients other than the intercept, up to the 30 largest."""
        table = self._table
        if len(table) > 1:
            table = table[~table.index.str.startswith(coefficients.INTERCEPT)]
        largest = table["estimate"].abs().rank(ascending=False, method="first") <= charts.MOST_BARS
        return charts.intervals(table[largest], self._scale, ax, Look.of(labels, None, style))


def _columns(part: Part, as_in_mboost: bool = False) -> tuple[LinearTerms, list[int], pd.Index]:
    """glmboost's columns, those that are asked for, and the names of their coefficients."""
    columns, terms = part.structure.linear, part.terms
    assert columns is not None
    terms = coefficients.default_columns(columns, part.fit.totals, True) if terms is None else terms
    if not (part.structure.family.has_constant or as_in_mboost):
        # Such an intercept only takes back the centring, and estimates nothing.
        terms = [term for term in terms if term != columns.intercept]
        if not terms:
            raise ValueError(f"{part.structure.family!r} has no intercept. Name a term in which=.")
    names = coefficients.names_by_class([columns.labels[term] for term in terms], columns.classes)
    return columns, terms, pd.Index(names, name="term")


def refit_intervals(part: Part, band: Band, count: int, seed: int) -> Intervals:
    _, terms, names = _columns(part)
    each, tables = [], []
    for term in terms:
        (found,) = linear_estimates(refit := band.refit_of(part, [term]), [term])
        each.append((found[:, 0], found[:, 1:]))
        tables.append(pd.DataFrame(interval_table(*each[-1], covariance_of(refit), band.level)))
    table = pd.concat(tables).drop(columns="se").set_axis(names)
    draws = partial(_normal_draws, each, count, seed)
    return Intervals(draws, band.level, 0, table, part.structure.scale("coefficient"))


def bootstrap_intervals(part: Part, resample: Resample, level: float) -> Intervals:
    """glmboost's coefficients, with the quantiles of the samples' fits as intervals."""
    columns, terms, names = _columns(part, part.structure.conventions.bootstraps_intervals)

    def reported(estimate: Estimate) -> Array:
        values = {
            term: np.asarray(total)
            for term, total in estimate.totals.items()
            if term not in columns.wholes
        }
        start = np.full(part.structure.outputs, np.ravel(estimate.constant_start))
        return np.ravel(coefficients.uncentred(columns, values, terms, start)[1])

    draws = np.array(list(map(reported, resample())))
    table = pd.DataFrame(
        {"estimate": reported(part.fit.path.end)} | _quantiles(draws, level), names
    )
    return Intervals(draws.copy, level, len(draws), table, part.structure.scale("coefficient"))
