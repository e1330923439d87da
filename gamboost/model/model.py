"""The fitted model: it checks the arguments of each call, and hands the work on."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Self, overload

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gamboost.boosting.boost import boost
from gamboost.boosting.problem import Problem
from gamboost.effects import coefficients, prediction, views
from gamboost.effects.coefficients import Coefficients, Labelled, Paths
from gamboost.effects.contributions import Contributions, as_table, contributions
from gamboost.effects.importance import Importance, importance, model_choice
from gamboost.effects.new_data import NewData
from gamboost.effects.parts import Part, is_joint, narrowed, one_part, parts, position_of, tabled
from gamboost.effects.summary import Summary, glance
from gamboost.effects.support import Support
from gamboost.effects.which import Which, resolved
from gamboost.errors import flag, number, one_of, whole_number
from gamboost.families.cox import CoxPH
from gamboost.families.family import Family, has_own_loss
from gamboost.files import archive
from gamboost.files.fingerprint import fingerprint
from gamboost.fit.fit import Fit
from gamboost.frame.matrix import Covariates
from gamboost.frame.reading import Sample
from gamboost.frame.weights import PerRow
from gamboost.inference.aic import Criterion, aic
from gamboost.inference.confint import Bands, Bootstrap, Intervals, bands, intervals
from gamboost.inference.distribution import Distribution
from gamboost.inference.error_bounds import sampling
from gamboost.inference.hat import Hat
from gamboost.inference.situation import Situation, trials_in
from gamboost.inference.stabsel import Stability, stabsel
from gamboost.inference.step import StepView, step_view
from gamboost.inference.survfit import SurvivalCurves, cox_curves, parametric_curves, require_curves
from gamboost.linalg.native import Array
from gamboost.linalg.penalties import full
from gamboost.linalg.threads import numerics
from gamboost.model.doubts import check_independence
from gamboost.model.keywords import names_our_way
from gamboost.model.training import continued
from gamboost.resampling.cvrisk import CVRisk, checked_grid, cvrisk
from gamboost.resampling.cyclic import Grid
from gamboost.resampling.folds import Folds, check_coverage, cv, default_folds, label_codes
from gamboost.resampling.parallel import Done, Workers
from gamboost.resampling.schemes import Seed
from gamboost.resampling.splits import GivenFolds, read_splits
from gamboost.results import Ax, Figure, Mstop, as_html, as_text

Dense = dict[str, Array]  # a matrix for each term


class Model:
    """What `gamboost`, `glmboost` and `load` return. No call ever changes a model.

    `model[m]` is a new model at iteration m, shorter or longer. `which` picks terms by 0-based
    position, by label, by a variable's or a base-learner's name, or by a list of these. "" is all.
    `parameter` picks one predictor of an `LSSModel`.

    >>> model = gb.gamboost("DEXfat ~ age + hipcirc", bodyfat)
    >>> model[20].mstop, model[500].mstop, model.mstop
    (20, 500, 100)
    """

    __iter__ = None  # indexing alone would make it iterable, without end

    def __init__(
        self, fit: Fit, problem: Problem | None, workers: Workers, support: Support | None = None
    ) -> None:
        self._fit, self._structure, self._problem, self._pool = fit, fit.structure, problem, workers
        self._support = support or Support(self._sample().frame, weights=self._sample().weights)

    def __getitem__(self, mstop: Mstop) -> Self:
        shared, count, mstops = self._way_to(mstop)
        fit = self._fit.with_steps(self._fit.path.steps[:shared])
        if shared < count:
            fit = continued(fit, self._trained().until(mstops), count, self._pool.progress)
        return type(self)(fit, self._problem, self._pool, self._support)

    def _way_to(self, mstop: object) -> tuple[int, int, Sequence[int]]:
        """The steps that another mstop shares with this model, all its steps, and its cycle."""
        count = whole_number("The iteration", mstop)
        return min(count, len(self._fit.path)), count, ()

    def __repr__(self) -> str:
        return as_text(*glance(self._fit))

    def _repr_html_(self) -> str:
        return as_html(*glance(self._fit))

    @property
    def terms(self) -> list[str]:
        """The labels, in formula order."""
        return list(self._structure.labels)

    @property
    def parameters(self) -> list[str]:
        """The names of the predictors. The only one of an ordinary model is "mu"."""
        return self._structure.parameters

    def terms_of(self, parameter: str) -> list[str]:
        """The labels of one predictor's terms.

        >>> model.terms_of("mu") == model.terms
        True
        """
        return list(narrowed(self._fit, parameter).structure.labels)

    @property
    def mstop(self) -> int:
        """The number of iterations."""
        return len(self._fit.path)

    @mstop.setter
    def mstop(self, value: int) -> None:
        raise AttributeError(f"No call changes a model. Write model = model[{value}].")

    @property
    def nu(self) -> float:
        """The step length."""
        return self._structure.predictors[0].nu

    @property
    def family(self) -> Family:
        """The family that the model was fitted with, at the model's nuisance values."""
        return self._structure.family.with_nuisance(self._fit.path.end.nuisance.copy())

    @property
    def offset(self) -> float | Labelled:
        """Where boosting started: a number, or the sum of all offsets by row or by class."""
        return self._start(self._fit)

    def selected(self, *, parameter: str | None = None) -> Array:
        """Each iteration's term, as a position in `terms`, or in `terms_of(parameter)`.

        >>> model.selected()[:5].tolist()
        [1, 2, 1, 2, 1]
        """
        return narrowed(self._fit, parameter).path.selected.copy()

    def risk(self) -> Array:
        """The summed training loss after 0, 1, …, mstop iterations.

        >>> model.risk()[[0, -1]].round().tolist()
        [8536.0, 985.0]
        """
        return self._fit.path.risk.copy()

    def nuisance(self) -> float | Array | None:
        """The family's further parameter, an array of several, or None.

        >>> round(gb.gamboost("DEXfat ~ hipcirc", bodyfat, gb.GammaReg()).nuisance())
        43
        """
        values = self._fit.path.end.nuisance
        return None if not len(values) else float(values[0]) if len(values) == 1 else values.copy()

    def fitted(
        self, type: str = "link", *, which: Which | None = None, parameter: str | None = None
    ) -> Labelled:
        """`predict` for the rows used, on their index. By default, the additive predictor.

        >>> model.fitted().shape
        (71,)
        """
        return self.predict(None, type, which=which, parameter=parameter)

    @numerics()
    def residuals(self, *, parameter: str | None = None) -> Labelled:
        """The negative gradient, as in mboost: y − f for Gaussian.

        >>> np.allclose(model.fitted() + model.residuals(), bodyfat["DEXfat"])
        True
        """
        loss, index = self._trained().loss(self._fit.path.end), self._rows(None).index

        def read(part: Part) -> Labelled:
            return prediction.per_row_values(self._structure, loss.ngradient(part.position), index)

        return tabled(self._fit, parameter, None, read)

    @numerics()
    def predict(
        self,
        newdata: Covariates | None = None,
        type: str = "link",
        *,
        which: Which | None = None,
        offset: PerRow = None,
        aggregate: str = "sum",
        parameter: str | None = None,
    ) -> Labelled:
        """Predict each row of `newdata`, or the training rows. A row with gaps gives NaN.

        Parameters
        ----------
        type
            "link", "response" or "class".
        which
            Give these terms' partial effects instead, a column each, without the offset.
        offset
            Replaces the model's offset, but not the constant that was estimated beside `offset()`.
            One that was fitted as an array must be given again.
        aggregate
            "cumsum" gives a column per iteration, and "none" each single step.

        Examples
        --------
        >>> model.predict(pd.DataFrame({"hipcirc": [100, 120]}), which="hipcirc").round(1)
           bbs(hipcirc, df = 4)
        0                  -2.6
        1                   8.8
        """
        one_of("type", type, ["link", "response", "class"])
        one_of("aggregate", aggregate, coefficients.AGGREGATES)
        if which is not None and (type != "link" or offset is not None):
            raise ValueError('Partial effects (which=) have type="link", and take no offset.')
        rows = self._rows(newdata)

        def read(part: Part) -> Labelled:
            if part.terms is not None:
                return prediction.partial_effects(part.fit, rows, part.terms, aggregate)
            given = offset if parameter or not part.position else None
            start = self._offset(part.fit, rows, given, newdata is None)
            return prediction.predicted(part.fit, rows, type, start, aggregate)

        result = tabled(self._fit, parameter, which, read)
        rows.warn_of_extrapolation()
        return result

    @numerics()
    def distribution(
        self, newdata: Covariates | None = None, *, offset: PerRow = None, trials: PerRow = None
    ) -> Distribution:
        """The response's law in each row: true means, P(0), quantiles and prediction intervals.

        It takes the fitted parameters as known. `offset` is that of `predict`. `trials`, for
        `Binomial`, are by default those of the response's `cbind`, or else one.

        >>> lower, upper = model.distribution(bodyfat.head(1)).interval(0.9)
        >>> lower.round().tolist(), upper.round().tolist()
        ([33.0], [46.0])
        """
        fit, rows, in_training = self._fit, self._rows(newdata), newdata is None
        start = self._offset(fit.of(0), rows, offset, in_training)
        counts = trials_in(fit, rows, trials, self._trained().y if in_training else None)
        reads_offset = offset is None and not self._structure.roles.given_offset
        situation = Situation(fit, rows, start, reads_offset, counts, self._total_weight())
        situation.settle()
        return Distribution(situation)

    def coef(
        self,
        which: Which | None = None,
        *,
        aggregate: str = "sum",
        off2int: bool = False,
        parameter: str | None = None,
    ) -> Coefficients | dict[str, Coefficients]:
        """A Series per selected term, by label. For glmboost one Series, or a column per class.

        `off2int` adds the offset as, or to, "(Intercept)". With `aggregate="cumsum"` or "none"
        each Series becomes a table with a column per iteration.

        >>> model.coef("age")["bols(age)"].round(2).to_dict()
        {'(Intercept)': -1.93, 'age': 0.04}
        """
        one_of("aggregate", aggregate, coefficients.AGGREGATES)
        asked, found = (aggregate, flag("off2int", off2int)), parts(self._fit, parameter, which)
        coefficients.refuse_trees("coefficients", ((part.fit, part.terms) for part in found))
        each = {part.name: coefficients.of_terms(part.fit, part.terms, *asked) for part in found}
        return each if is_joint(self._structure, parameter) else each[found[0].name]

    @overload
    def extract(
        self,
        what: Literal["lambda", "df"],
        which: Which | None = ...,
        *,
        parameter: str | None = ...,
    ) -> pd.Series: ...
    @overload
    def extract(
        self, what: Literal["design", "penalty"], which: Which | None = ..., *,
        parameter: str | None = ...,
    ) -> Dense: ...  # fmt: skip
    def extract(
        self, what: str, which: Which | None = None, *, parameter: str | None = None
    ) -> pd.Series | Dense:
        """For "lambda" and "df", a Series. For "design" and "penalty", a dense matrix by label.

        >>> model.extract("df").round(6).tolist()
        [2.0, 4.0, 4.0]
        """
        fit = narrowed(self._fit, parameter)
        labels, bases = fit.structure.labels, fit.structure.terms
        terms = resolved(fit.structure, "" if which is None else which)
        if one_of("what", what, ["lambda", "df", "design", "penalty"]) in ("lambda", "df"):
            return views.strengths(fit, what, terms)
        coefficients.refuse_trees(what, [(fit, terms)])
        terms = fit.structure.without_trees(terms)
        if what == "penalty":
            return {labels[term]: full(bases[term].penalty.matrix).copy() for term in terms}
        designs = self._trained().designs if fit is self._fit else bases.on(self._sample().frame)
        return {labels[term]: views.design(fit, designs, term) for term in terms}

    def effect(
        self, which: Which, *, derivative: int = 0, parameter: str | None = None
    ) -> pd.DataFrame:
        """What `plot` draws: a column per variable, then `effect`. Several terms are summed.

        `derivative` 1 or 2 gives that of a curve.

        >>> model.effect("hipcirc").columns.tolist()
        ['hipcirc', 'effect']
        """
        return views.effect_table(one_part(self._fit, parameter, which), self._support, derivative)

    def plot(
        self,
        which: Which | None = None,
        *,
        derivative: int = 0,
        off2int: bool = False,
        ax: Ax | None = None,
        parameter: str | None = None,
    ) -> Figure | Ax:
        """Draw the selected terms' effects. For glmboost without `which`, the coefficient paths.

        `off2int` adds the intercept, with the offset, to those paths.
        Returns the new figure, or `ax`, which must hold an Axes for each panel.

        >>> figure = model.plot()
        """
        if self._structure.linear and which is None and not derivative:
            return self.coef_path(off2int=off2int, parameter=parameter).plot(ax=ax)
        if flag("off2int", off2int):
            raise ValueError("off2int belongs to the coefficient paths of glmboost.")
        return views.plot(parts(self._fit, parameter, which), self._support, derivative, ax)

    def summary(self, *, parameter: str | None = None) -> Summary:
        """The settings, remarks on the fit, and each term's df and importance.

        >>> model.summary().to_frame().columns.tolist()
        ['df', 'lambda', 'selfreq', 'share']
        """
        return Summary(self._fit, narrowed(self._fit, parameter))

    def varimp(self, by: str = "term", *, parameter: str | None = None) -> Importance:
        """The fall in risk that each "term", or each "variable", brought about.

        >>> model.varimp("variable").to_frame()["share"].round(2).to_dict()
        {'age': 0.01, 'hipcirc': 0.57, 'waistcirc': 0.42}
        """
        return importance(narrowed(self._fit, parameter), by)

    def model_choice(
        self, min_share: float = 0.01, *, parameter: str | None = None
    ) -> pd.DataFrame:
        """For each variable: its `choice` ("none", "linear", "smooth" or "levels"), and shares.

        A kind of term counts only above `min_share` of the risk reduction. See `bdecomp`.

        >>> split = gb.gamboost("DEXfat ~ age + hipcirc", bodyfat, baselearner="bdecomp")
        >>> split.model_choice()["choice"].to_dict()
        {'age': 'linear', 'hipcirc': 'smooth'}
        """
        return model_choice(one_part(self._fit, parameter, None).fit, min_share)

    def coef_path(
        self, which: Which | None = None, *, off2int: bool = False, parameter: str | None = None
    ) -> Paths:
        """The coefficients after each iteration. `off2int` is that of `coef`.

        >>> model.coef_path("age").to_frame().shape
        (101, 2)
        """
        found, off2int = parts(self._fit, parameter, which), flag("off2int", off2int)
        coefficients.refuse_trees("coefficients", ((part.fit, part.terms) for part in found))
        if is_joint(self._structure, parameter):
            return coefficients.joint_paths(self._fit, found, off2int)
        return coefficients.coefficient_paths(found[0].fit, found[0].terms, off2int)

    def selection_path(self, *, parameter: str | None = None) -> Paths:
        """How often each term had been selected, after each iteration.

        >>> int(model.selection_path().to_frame().iloc[-1].sum())
        100
        """
        return coefficients.selection_paths(narrowed(self._fit, parameter))

    @numerics()
    def step(self, m: int) -> StepView:
        """Iteration m laid open: each term's fit to the pseudo-residuals.

        >>> model.step(1).to_frame()["rss"].idxmin()
        'bbs(hipcirc, df = 4)'
        """
        return step_view(self._fit, self._trained(), m)

    def explain(
        self, row: Covariates | pd.Series, *, offset: PerRow = None, parameter: str | None = None
    ) -> Contributions:
        """Split the link prediction of one row, a Series or a table, into its contributions.

        >>> parts = model.explain(bodyfat.iloc[0]).to_frame()["contribution"]
        >>> bool(np.isclose(parts.sum(), model.fitted().iloc[0]))
        True
        """
        rows, fit = self._rows(as_table(row)), one_part(self._fit, parameter, None).fit
        result = contributions(fit, rows, self._offset(fit, rows, offset, False))
        rows.warn_of_extrapolation()
        return result

    @overload
    def cvrisk(
        self, folds: GivenFolds | None = ..., *, grid: Grid | None = ...,
        extend: bool | int = ..., fun: None = ..., n_jobs: int | None = ..., seed: Seed = ...,
        progress: bool | None = ...,
    ) -> CVRisk[Self]: ...  # fmt: skip
    @overload
    def cvrisk(
        self, folds: GivenFolds | None = ..., *, grid: Grid | None = ...,
        fun: Callable[[Self], Done], n_jobs: int | None = ..., seed: Seed = ...,
        progress: bool | None = ...,
    ) -> list[Done]: ...  # fmt: skip
    @names_our_way
    def cvrisk(
        self,
        folds: GivenFolds | None = None,
        *,
        grid: Grid | None = None,
        extend: bool | int = False,
        fun: Callable[[Self], Done] | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> CVRisk[Self] | list[Done]:
        """Choose mstop by the out-of-bag risk: see the result's `mstop`, `mstop_1se` and `model`.

        Parameters
        ----------
        folds
            From `cv`, an n × B matrix of weights, or (train, test) pairs of positions. By default
            25 bootstrap draws, from `seed`.
        grid
            The iterations to compare. By default 0 to mstop. For a cyclic model, see `LSSModel`.
        extend
            Go on until the risk turns: up to 10,000 iterations, or up to this number.
        fun
            Return instead a list of `fun(refit)`, for each fold's model at the end of the grid.
        n_jobs
            The number of processes. By default all cores, unless the work is brief.

        Examples
        --------
        >>> tuned = model.cvrisk(gb.cv(model, type="kfold", seed=1))
        >>> tuned.model.mstop == tuned.mstop
        True
        """
        problem, workers = self._trained(), self._workers(n_jobs, progress)
        if folds is None:
            check_independence(problem)
            folds = default_folds(self, seed)
        splits, (entries, tune) = read_splits(folds, problem.sample), self._tuning(grid)
        if fun is None:
            grouped = isinstance(folds, Folds) and folds._grouped
            result = tune(problem, splits, grouped, entries, extend, self.__getitem__, workers)
            if isinstance(folds, Folds):
                check_coverage(folds, problem.weights)
            return result
        vectors = [split.weights for split in splits]
        if extend or not callable(fun):
            raise ValueError("fun must be a function of a model, and does not go with extend.")
        last, mstops = int(entries[-1].sum()), entries[-1].tolist() if entries.ndim > 1 else ()
        task = partial(self._on_refit, fun, problem.until(mstops), last)
        return workers.map(task, vectors, last, "cvrisk")

    def _tuning(self, grid: Grid | None) -> tuple[Array, Callable[..., CVRisk[Self]]]:
        return checked_grid(grid, len(self._fit.path)), cvrisk

    @numerics()
    def aic(self, method: str | None = None, *, df: str = "trace", k: float = 2) -> Criterion[Self]:
        """Choose mstop by "corrected" (the default for Gaussian), "gMDL" or "classical" AIC.

        `df` is the "trace" of the hat matrix or, for glmboost, "actset": the number of
        coefficients so far. The classical AIC charges `k` for each.

        >>> model.aic().mstop
        45
        """
        return aic(self._fit, self._trained(), method, df, number("k", k), self.__getitem__)

    @numerics()
    def hatvalues(self) -> Labelled:
        """The diagonal of the boosting hat matrix, whose sum is the model's df.

        >>> round(float(model.hatvalues().sum()), 1)
        7.4
        """
        _, diagonal = Hat(self._fit, self._trained()).traces_and_diagonal(True)
        return prediction.per_row_values(self._structure, diagonal, self._rows(None).index)

    def loglik(self) -> float:
        """The log-likelihood at mstop, for a family that has one.

        >>> round(model.loglik())
        -194
        """
        problem, risk = self._trained(), float(self._fit.path.risk[-1])
        if has_own_loss(self.family):
            raise ValueError(f"The loss of {self.family!r} is not known to be a log-likelihood.")
        return self.family.log_likelihood(problem.y, problem.weights, risk)

    @names_our_way
    def stabsel(
        self,
        q: int | None = None,
        cutoff: float | None = None,
        PFER: float | None = None,
        *,
        folds: GivenFolds | None = None,
        B: int | None = None,
        sampling_type: str = "SS",
        assumption: str | None = None,
        parameter: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Stability:
        """Stability selection. Give two of `q`, `cutoff` and `PFER`.

        Parameters
        ----------
        q, cutoff, PFER
            How many terms each fit selects; the share of fits that makes a term stable; and the
            expected number of false selections that is tolerated.
        folds, B
            Half-samples from `cv`, or how many to draw: 50 for "SS", and 100 for "MB".
        sampling_type, assumption
            "SS" also fits each fold's complement, and assumes "unimodal" (the default),
            "r-concave" or "none". "MB" assumes "none".
        parameter
            Count only this predictor's terms, in `q` and in the result.

        Examples
        --------
        >>> gb.glmboost("DEXfat ~ .", bodyfat).stabsel(q=3, PFER=1, seed=1).selected
        ['waistcirc', 'hipcirc']
        """
        problem = self._trained()
        paired, assumption, B = sampling(sampling_type, assumption, B)
        if folds is None:
            check_independence(problem)
            folds = cv(self, "subsampling", B, seed=seed)
        vectors = [split.weights for split in read_splits(folds, problem.sample)]
        k = None if parameter is None else position_of(self._structure, parameter)
        given, workers = (q, cutoff, PFER), self._workers(n_jobs, progress)
        return stabsel(self._fit, problem, vectors, paired, assumption, given, k, workers)

    @names_our_way
    def confint(
        self,
        which: Which | None = None,
        *,
        level: float = 0.95,
        B: int = 1000,
        B_mstop: int = 25,
        groups: PerRow = None,
        parameter: str | None = None,
        n_jobs: int | None = None,
        seed: Seed = None,
        progress: bool | None = None,
    ) -> Bands | Intervals:
        """Bootstrap bands for the selected terms' effects, or for glmboost's coefficients.

        Each of `B` refits chooses its own mstop, at most the model's, on `B_mstop` further
        samples (0 keeps mstop). With `groups`, whole groups are drawn. Boosted estimates are
        shrunken and selected, so these are not classical confidence intervals.

        >>> model.confint("hipcirc", B=10, B_mstop=2, seed=1).to_frame().columns.tolist()
        ['hipcirc', 'effect', 'lower', 'upper']
        """
        problem, level = self._trained(), number("level", level, 0, 1)
        bootstrap = Bootstrap(level, whole_number("B", B, 2), whole_number("B_mstop", B_mstop))
        if (codes := label_codes(problem.sample, groups, "groups")) is None:
            check_independence(problem)
        workers = self._workers(n_jobs, progress)
        _, k, fit, terms, _ = part = one_part(self._fit, parameter, which)
        draw = partial(bootstrap.estimates, problem, k, len(self._fit.path), codes, seed, workers)
        if columns := fit.structure.linear:
            return intervals(fit, columns, terms, draw, bootstrap)
        return bands(views.evaluated(part, self._support), draw, bootstrap)

    @numerics()
    def survfit(
        self,
        newdata: Covariates | None = None,
        times: ArrayLike | None = None,
        *,
        offset: PerRow = None,
    ) -> SurvivalCurves:
        """Each row's survival curve or, without rows, that of the average predictor.

        It serves `CoxPH` and the parametric laws. `times` are by default a Cox model's event times,
        and otherwise an even grid. Without rows, each stratum gets a curve.

        >>> cox = gb.gamboost("Surv(time, cens) ~ pnodes + horTh", gbsg2, gb.CoxPH())
        >>> curves = cox.survfit(gbsg2.head(3), times=[365, 1825])
        >>> curves.to_frame().shape, curves.median().tolist()
        ((2, 3), [1977.0, 1525.0, 1225.0])
        """
        require_curves(self._structure.family)
        if isinstance(self._structure.family, CoxPH):
            f = None if newdata is None else np.asarray(self.predict(newdata, offset=offset))
            fitted = np.asarray(self.fitted())
            return cox_curves(self._trained(), fitted, f, self._rows(newdata), times)
        predicted = self.predict(newdata, offset=offset)
        names = None if newdata is None else predicted.index
        return parametric_curves(self._fit, self._problem, np.asarray(predicted), names, times)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its training rows, to one file. `load` reads it.

        >>> model.save(folder / "bodyfat.gamboost")
        """
        support, problem = self._support, self._problem
        if problem:
            marks = fingerprint(self._structure, problem.sample.frame, problem.y)
            summaries = views.summaries(self._fit, problem.sample.frame, problem.weights)
            support = replace(summaries, fingerprint=marks, total_weight=self._total_weight())
        archive.write(path, self._fit, support)

    def _trained(self) -> Problem:
        if self._problem is None:
            raise ValueError("This needs the training rows. Load it with gb.load(path, data).")
        return self._problem.until(self._fit.path.mstops if self._structure.is_cyclic else ())

    def _total_weight(self) -> float | None:
        if self._problem:
            return float(self._problem.weights.sum())
        roles = self._structure.roles
        is_weighted = roles.weights is not None or roles.given_weights
        return self._support.total_weight or (None if is_weighted else self._structure.size)

    def _sample(self) -> Sample:
        return self._trained().sample

    def _rows(self, newdata: object) -> NewData:
        problem = self._trained() if newdata is None else self._problem
        return NewData(self._structure, newdata, problem.sample if problem else None)

    def _start(self, fit: Fit) -> float | Labelled:
        roles, classes = fit.structure.roles, fit.structure.classes
        if not roles.has_row_offset:
            return pd.Series(roles.class_offsets, classes) if roles.class_offsets else fit.offset
        start, index = np.array(self._offset(fit, rows := self._rows(None), None, True)), rows.index
        return pd.Series(start, index) if start.ndim == 1 else pd.DataFrame(start.T, index, classes)

    def _offset(self, fit: Fit, rows: NewData, given: PerRow, in_training: bool) -> Array | float:
        repeats_own = given is not None and self._problem and fit.structure.roles.adds_constant
        if repeats_own and np.array_equal(np.asarray(given), self._start(fit)):
            given = self._sample().offset  # `Model.offset` already holds the constant
        trained = self._sample().offset if in_training else None
        return prediction.offset_for(fit, rows, given, trained)

    def _workers(self, n_jobs: int | None, progress: bool | None) -> Workers:
        pool = self._pool
        return Workers(n_jobs, pool.progress if progress is None else progress, pool.pace)

    def _on_refit(
        self, fun: Callable[[Self], Done], problem: Problem, mstop: int, fold: Array
    ) -> Done:
        problem = problem.reweighted(fold)
        return fun(type(self)(boost(problem, mstop).fit, problem, self._pool, self._support))
