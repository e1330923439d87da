"""Bootstrap bands, with the stopping iteration chosen anew in each sample."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.descent import boost
from gamboost.boosting.problem import Problem
from gamboost.effects.captions import captions
from gamboost.effects.partial.effect import Effect, EffectOptions
from gamboost.effects.partial.figure import panels
from gamboost.effects.summaries import coefficients
from gamboost.effects.which import Chosen
from gamboost.fit.fit import Fit
from gamboost.fit.path import Estimate
from gamboost.fit.terms import LinearTerms
from gamboost.plotting import charts
from gamboost.plotting.effects import draw
from gamboost.plotting.look import Labels, Limits, Look
from gamboost.resampling.cvrisk import fold_risk, least, scores
from gamboost.resampling.parallel import Workers
from gamboost.resampling.schemes import Seed, Units, generator
from gamboost.resampling.splits import Deselect, Split, fold_shares
from gamboost.results import Ax, Figure, Result, Tabled

Refit = Callable[[], list[Estimate]]  # the long work, which waits until the request is checked


class Bootstrap(NamedTuple):
    level: float
    samples: int
    inner: int

    def estimates(
        self, fit: Fit, problem: Problem, deselect: Deselect, parameter: int,
        groups: Array | None, seed: Seed, workers: Workers,
    ) -> list[Estimate]:  # fmt: skip
        """One parameter's estimate in each bootstrap sample.

        `problem` has the fit's terms, among the others that a sample may keep in their place.
        """
        mstop = len(fit.path)
        task = partial(_refit, problem.for_refits(), deselect, mstop, self.inner, groups)
        seeds = generator(seed).integers(2**63, size=self.samples).tolist()
        refits = workers.map(task, seeds, mstop * (1 + self.inner), "confint")

        def own(estimate: Estimate) -> Estimate:
            each = (
                (problem.structure.labels[term], total) for term, total in estimate.totals.items()
            )
            places = fit.structure.positions
            totals = {places[label]: total for label, total in each if label in places}
            return replace(estimate, totals=totals).of(
                parameter, fit.structure.predictors[parameter].terms
            )

        return list(map(own, refits))

    def ends(self, draws: Array) -> dict[str, Array]:
        """The quantiles of the draws, which have a row for each sample."""
        lower, upper = np.quantile(draws, [(1 - self.level) / 2, (1 + self.level) / 2], axis=0)
        return {"lower": lower, "upper": upper}


def _refit(
    problem: Problem, deselect: Deselect, mstop: int, inner: int, groups: Array | None, seed: int
) -> Estimate:
    """The estimate of one bootstrap sample, at the mstop that is best for it."""
    rng = generator(seed)
    weights = Units.of(problem.weights, None, groups, problem.structure.conventions).bootstrap(rng)
    problem = problem.reweighted(weights, deselect(weights))
    units = Units.of(problem.weights, None, groups, problem.structure.conventions)
    if inner and units.too_heavy_to_bootstrap and len(units) > 1:
        folds = list(units.kfold(rng, min(max(inner, 2), len(units))))
    else:
        folds = [units.bootstrap(rng) for _ in range(inner)]
    # With few groups a draw may hold nothing out, and then says nothing about mstop.
    if splits := [Split.out_of_bag(fold) for fold in folds if problem.weights @ (fold == 0)]:
        risk = np.array([fold_risk(problem, mstop, False, (split, None))[0] for split in splits])
        shares = fold_shares(splits, problem.weights, units.grouped) * scores(risk, problem.family)
        mstop = least(risk, shares) if shares.any() else mstop
    return boost(problem, mstop).fit.path.end


class _Bootstrapped(Result):
    _draws: Array  # samples × rows of the table
    _bootstrap: Bootstrap

    @property
    def draws(self) -> pd.DataFrame:
        """The refits' values: a column for each sample, and the rows of `to_frame`."""
        table = pd.DataFrame(self._draws.T, self.to_frame().index, copy=True)
        return table.rename_axis(columns="sample")

    def _lines(self) -> list[str]:
        level, samples, _ = self._bootstrap
        return [
            f"Pointwise {level:.4g} intervals from {samples} bootstrap samples",
            "Boosted estimates are shrunken and selected: these are not classical intervals.",
        ]


class Bands(_Bootstrapped):
    """From `confint`, for partial effects."""

    _effects: list[Effect]

    def to_frame(self) -> pd.DataFrame:
        """Indexed by term: its variables, then `effect`, `lower` and `upper`."""
        tables = [effect.to_frame() for effect in self._effects]
        table = pd.concat(tables, keys=[e.title for e in self._effects], names=["term", None])
        last = ["effect", "lower", "upper"]
        return table.droplevel(1)[[*table.columns.drop(last), *last]]

    def plot(
        self, *, ax: Ax | None = None, labels: Labels = None, ylim: Limits = None, **style: object
    ) -> Figure | Ax:
        """The model's effects inside their bands."""
        look = Look.of(labels, ylim, style)
        named = captions(self._effects[0].structure, {e.title: e.terms for e in self._effects})
        return draw([x for e in self._effects for x in panels(e, named[e.title], look)], ax, look)


def bands(
    effects: list[Effect], options: EffectOptions, refit: Refit, bootstrap: Bootstrap
) -> Bands:
    """Some evaluated effects, with the quantiles of their refits as bands."""
    if not effects:
        raise ValueError("There is no effect to put a band around. Name a term in which=.")
    effects = [replace(effect, at_missing=None) for effect in effects]
    estimates = refit()
    predictors = (effect.linear_predictor(options) for effect in effects)
    draws = [
        np.array([predictor.values(x.totals).ravel() for x in estimates])
        for predictor in predictors
    ]
    ends = zip(effects, map(bootstrap.ends, draws), strict=True)
    effects = [replace(effect, values=effect.values | x) for effect, x in ends]
    return Bands(np.hstack(draws), bootstrap, effects)


class Intervals(Tabled, _Bootstrapped):
    """From `confint`, for glmboost: `estimate`, `lower`, `upper`. The intercept has the offset."""

    _scale: str

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """The coefficients other than the intercept, up to the 30 largest."""
        table = self._table
        if len(table) > 1:
            table = table[~table.index.str.startswith(coefficients.INTERCEPT)]
        largest = table["estimate"].abs().rank(ascending=False, method="first") <= charts.MOST_BARS
        return charts.intervals(table[largest], self._scale, ax, Look.of(labels, None, style))


def intervals(
    fit: Fit, columns: LinearTerms, asked: Chosen, refit: Refit, bootstrap: Bootstrap
) -> Intervals:
    """glmboost's coefficients, with the quantiles of their refits as intervals."""
    terms = coefficients.default_columns(columns, fit.totals, True) if asked is None else asked

    def reported(estimate: Estimate) -> Array:
        values = {
            term: np.asarray(total)
            for term, total in estimate.totals.items()
            if term not in columns.wholes
        }
        start = np.full(fit.structure.outputs, np.ravel(estimate.constant_start))
        return np.ravel(coefficients.uncentred(columns, values, terms, start)[1])

    draws = np.array(list(map(reported, refit())))
    table = {"estimate": reported(fit.path.end)} | bootstrap.ends(draws)
    names = coefficients.names_by_class([columns.labels[term] for term in terms], columns.classes)
    frame = pd.DataFrame(table, pd.Index(names, name="term"))
    return Intervals(draws, bootstrap, frame, fit.structure.scale("coefficient"))
