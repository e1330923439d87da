"""What a model holds, and what all its calls need of that."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.boosting.random_effects import with_random_effects
from gamboost.boosting.strategy import choose_strategy
from gamboost.effects.average_effect import AverageEffects
from gamboost.effects.partial.band import Band
from gamboost.effects.prediction import tables
from gamboost.effects.prediction.new_data import NewData
from gamboost.effects.summaries.coefficients import Labelled
from gamboost.effects.summaries.summary import overview
from gamboost.effects.training_summary import TrainingSummary
from gamboost.effects.which import (
    Part,
    Which,
    column_named,
    listed,
    of_parameter,
    parts,
    resolved,
    whole_part,
)
from gamboost.errors import Unavailable, flag, number, one_of, whole_number
from gamboost.families.base import Family, RowContext
from gamboost.families.loss import Loss
from gamboost.fit.fit import Choice, Fit
from gamboost.fit.path import Estimate
from gamboost.frame.reading import Sample, ZeroWeights
from gamboost.frame.weights import PerRow
from gamboost.inference.distribution_inputs import DistributionInputs, precisions_in, trials_in
from gamboost.inference.refit.refits import Refits
from gamboost.inference.refit.separate import refits_of
from gamboost.linalg.threads import numerics
from gamboost.resampling.folds import tuning_folds
from gamboost.resampling.parallel import Workers
from gamboost.resampling.schemes import Seed
from gamboost.resampling.splits import Split, read_splits
from gamboost.results import Mstop, as_html, as_text
from gamboost.training import call
from gamboost.training.checks.convergence import check_centred, check_end
from gamboost.training.inflation import inflation
from gamboost.training.procedure import among_candidates
from gamboost.training.sample import later_problem
from gamboost.training.tuning import needs_folds, tuned
from gamboost.training.whole_fit import continued


class Core:
    __iter__ = None  # indexing alone would make it iterable, without end

    def __init__(
        self,
        fit: Fit,
        problem: Problem | None,
        workers: Workers,
        summary: TrainingSummary | None = None,
    ) -> None:
        self._fit, self._structure = fit, fit.structure
        self._problem = problem
        self._pool = workers
        self._summary = summary or TrainingSummary.of(self._sample(), fit.structure)

    def __getitem__(self, mstop: Mstop) -> Self:
        return self._at(Choice("given"), mstop)

    def _at(self, choice: Choice, mstop: Mstop) -> Self:
        """The model at another mstop, with a record of how that was chosen."""
        self._require_path("model[m]")
        shared, count, mstops = self._way_to(mstop)
        fit = self._fit.with_steps(self._fit.path.steps[:shared])
        if shared < count:
            fit = continued(fit, self._trained().until(mstops), count, self._pool.progress)
        elif fit.spreads and count < len(self._fit.path):
            fit = with_random_effects(fit, self._trained())
        return type(self)(fit.stopped_by(choice), self._problem, self._pool, self._summary)

    def _tuned(self, splits: list[Split], seed: Seed, workers: Workers) -> Self:
        """Without `splits`, it draws folds if it needs them."""
        given = bool(splits)
        if not given and needs_folds(problem := self._trained()):
            splits = read_splits(tuning_folds(self, seed), problem)
        fit, problem = tuned(self._trained(), splits, replace(workers, threads=False))
        fit = replace(fit, choices=self._fit.choices, candidates=self._fit.candidates)
        check_centred(problem)
        check_end(fit, problem)
        choice = Choice("tune", options={"folds": len(splits), "given": given}, rows=splits)
        pool = replace(self._pool, threads=None)
        return type(self)(fit.stopped_by(choice), problem, pool, self._summary)

    def _way_to(self, mstop: object) -> tuple[int, int, Sequence[int]]:
        """The steps that another mstop shares with this model, all its steps, and its cycle."""
        count = whole_number("The iteration", mstop)
        return min(count, len(self._fit.path)), count, ()

    def __getstate__(self) -> dict[str, object]:
        caches = "_refits", "_every_row", "_with_candidates", "_fixed_part"
        return {name: x for name, x in vars(self).items() if name not in caches}

    def __repr__(self) -> str:
        return as_text(*overview(self._fit))

    def _repr_html_(self) -> str:
        return as_html(*overview(self._fit))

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
        return list(of_parameter(self._fit, parameter).structure.labels)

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
    def reproduce(self) -> str | None:
        """It is "mboost" if the model follows that package's conventions, as older files do."""
        return self._structure.conventions.name

    @property
    def offset(self) -> float | Labelled:
        """Where boosting started: a number, or the sum of all offsets by row or by class."""
        return self._start(self._fit)

    def selected(self, *, parameter: str | None = None) -> Array:
        """Each iteration's term, as a position in `terms`, or in `terms_of(parameter)`.

        >>> model.selected()[:5].tolist()
        [1, 2, 1, 2, 1]
        """
        return of_parameter(self._fit, parameter).path.selected.copy()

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

    def _trained(self) -> Problem:
        """The training problem. A model that was loaded without its rows raises an error."""
        if self._problem is None:
            raise Unavailable("This needs the training rows. Load it with gb.load(path, data).")
        return self._problem.until(self._fit.path.mstops if self._structure.is_cyclic else ())

    @cached_property
    @numerics()
    def _every_row(self) -> Problem:
        """The training problem with its rows of weight 0, for calls that give a value per row."""
        return with_zero_weight_rows(
            self._trained(), self._fit.path.end, self._average_effects("average")
        )

    def _final_loss(self, problem: Problem) -> Loss:
        """The plain loss on the training rows, at mstop."""
        end = self._fit.path.end
        if end.nuisance.size:  # for which the plain loss would need a full search
            nuisance = self._trained().in_bag().loss(end).nuisance
            loss = problem.bind(plain=True)
            loss = loss.for_fisher_steps() if problem.is_fisher else loss
            return loss.at(problem.predictors(end), nuisance)
        return problem.loss(end, plain=True)

    def _require_path(self, call: str) -> None:
        if not self._fit.covariance:
            return
        advice = f"Use {call} on the boosted model."
        if call in ("aic()", "hatvalues()"):  # which a tuned model refuses too
            advice = (
                f"{call} is for a boosted model before tune() and refit(). "
                "A refit has loglik(), and each term's df in its summary()."
            )
        raise ValueError(f"A refit has no iterations. {advice}")

    @cached_property
    def _with_candidates(self) -> Self:
        """With the terms that deselection removed, since inference must allow for that choice."""
        if not self._fit.candidates:
            return self
        return type(self)(*among_candidates(self._fit, self._trained()), self._pool)

    @cached_property
    def _refits(self) -> Refits:
        return refits_of(self._trained())

    def _refit_for(self, terms: Collection[int] = ()) -> Fit:
        """The refit that serves some terms. It may be this model itself."""
        own = self._fit.covariance
        if own and not (own.splits and set(terms) - (own.terms.keys() - set(own.partial))):
            return self._fit
        return self._refits.fit(terms)

    def _band(self, level: float | None, simultaneous: bool = False) -> Band | None:
        if flag("simultaneous", simultaneous) and level is None:
            raise ValueError("simultaneous goes with bands, as in bands=0.95.")
        if level is None:
            return None
        return Band(number("bands", level, 0, 1), simultaneous, self._refit_for, self._structure)

    def _parts(
        self, model: "Core", parameter: str | None, which: Which | None, type: str
    ) -> list[Part]:
        """What was asked of this model, as parts of one that may have further terms."""
        if which is not None and model is not self:
            own = of_parameter(self._fit, parameter).structure
            asked = {x: resolved(own, x) for x in listed(which)}
            named = [x for x, terms in asked.items() if column_named(own, terms, x)]
            others = (term for x, terms in asked.items() if x not in named for term in terms)
            which = [*named, *(own.labels[term] for term in others)]
            known = of_parameter(model._fit, parameter).structure.positions
            which = [x for x in which if x in named or x in known]
        if type != "mean":
            return parts(model._fit, parameter, which)
        if parameter is not None:
            raise ValueError('type="mean" belongs to the response, and to no parameter.')
        return [whole_part(model._fit, which)]

    def _total_weight(self) -> float | None:
        if self._problem:
            return float(self._problem.weights.sum())
        roles = self._structure.roles
        is_weighted = roles.weights is not None or roles.given_weights
        return self._summary.total_weight or (None if is_weighted else self._structure.size)

    def _sample(self) -> Sample:
        return self._trained().sample

    def _rows(
        self, newdata: object, unseen: str | None = None, further: Iterable[object] = ()
    ) -> NewData:
        """The rows of `newdata`, or for None the training rows.

        A lazy table collects the columns of the selected terms, of the offset, and any that the
        `further` arguments name.
        """
        problem = self._every_row if newdata is None else self._problem
        if newdata is None and self._sample().complete is not None:
            unseen = "average"  # a level may occur only in rows of weight 0
        training = problem.sample if problem else None
        structure = self._structure

        def expected() -> Iterator[str]:  # which only a lazy table asks for
            yield from structure.columns(self._fit.totals) + structure.offset_columns
            yield from (name for name in further if isinstance(name, str))

        return NewData(structure, newdata, training, self._average_effects(unseen), expected())

    def _average_effects(self, unseen: str | None) -> AverageEffects:
        unseen = self._structure.unseen if unseen is None else unseen
        return AverageEffects(
            self._summary, one_of("unseen", unseen, ["error", "average"]) == "average"
        )

    def _start(self, fit: Fit) -> float | Labelled:
        """One predictor's value before the first step: a number, by class, or by row."""
        if not fit.structure.roles.has_row_offset:
            by_class = fit.path.start.class_offsets
            return pd.Series(by_class, fit.structure.classes) if by_class else fit.offset
        rows = self._rows(None)
        if (start := np.array(self._offset(fit, rows, None))).ndim == 1:
            return pd.Series(start, rows.index)
        return pd.DataFrame(start.T, rows.index, fit.structure.classes)

    def _offset(self, fit: Fit, rows: NewData, given: PerRow) -> Array | float:
        """One predictor's offset on some rows: the `given` one, or else the model's."""
        repeats_own = given is not None and self._problem and fit.structure.roles.adds_constant
        if repeats_own and np.array_equal(np.asarray(given), self._start(fit)):
            given = self._every_row.sample.offset  # `Model.offset` already holds the constant
        trained = self._every_row.sample.offset if rows.are_training else None
        return tables.offset_for(fit, rows, given, trained)

    def _offsets(self, rows: NewData, given: PerRow) -> tuple[Array | float, ...]:
        """Those of all predictors. The `given` one goes to those that take the rows' offset."""
        return tuple(
            self._offset(own, rows, given if self._structure.roles.takes_offset(k) else None)
            for k, own in enumerate(self._fit.each)
        )

    def _inputs(self, rows: NewData, offset: PerRow, trials: PerRow) -> DistributionInputs:
        """All that the response's distribution in some rows depends on."""
        fit = self._fit
        offsets = self._offsets(rows, offset)
        counts = trials_in(fit, rows, trials, self._every_row.y if rows.are_training else None)
        reads_offset = offset is None and not self._structure.roles.given_offset
        weights = self._every_row.weights if rows.are_training else None
        precisions = precisions_in(fit, rows, weights)
        return DistributionInputs(
            fit,
            rows,
            offsets,
            reads_offset,
            counts,
            self._total_weight(),
            precisions,
            weights=weights,
        )

    @cached_property
    @numerics()
    def _inflation(self) -> float:
        """Of the spread of new rows. A file holds it."""
        if self._problem is None:
            return self._summary.inflation
        problem, averages = self._trained(), self._average_effects(None)
        rows = NewData(self._structure, None, problem.sample, averages)
        trials = trials_in(self._fit, rows, None, problem.y)
        precisions = precisions_in(self._fit, rows, problem.weights)
        counts = None if trials is None else trials.astype(np.int64)
        return inflation(self._fit, problem, RowContext(self._structure.levels, counts, precisions))

    def _workers(self, n_jobs: int | None, progress: bool | None) -> Workers:
        progress = self._pool.progress if progress is None else progress
        if (threads := self._pool.threads) is None:  # the fit was not made here
            threads = choose_strategy(
                self._trained().sharing(), 0, len(self._fit.path)
            ).frees_the_gil
        return Workers(n_jobs, progress, self._pool.pace, threads)


def with_zero_weight_rows(
    problem: Problem, estimate: Estimate, averages: AverageEffects
) -> Problem:
    """The problem with its rows of weight 0, unless the model cannot read them, as with −999."""
    structure, sample = problem.structure, problem.sample
    if sample.complete is None or (source := sample.source) is None:
        return problem
    data = tuple(call.matrix(sample).values()) if structure.from_matrix else call.table(sample)
    given = source.weights, source.offset, source.objects
    try:
        whole = later_problem(structure, data, *given, averages, ZeroWeights.RESTORED)
        whole.predictors(estimate)
    except ValueError:
        return problem
    return whole
