"""The fitted model. Each of its parts checks the arguments of some calls, and hands the work on."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Self

import pandas as pd

from gamboost.arrays import Array
from gamboost.effects.partial.tables import complete_summary
from gamboost.files import archive
from gamboost.files.fingerprint import fingerprint
from gamboost.model.assessing import Assessing
from gamboost.model.explaining import Explaining
from gamboost.model.exporting import Exporting
from gamboost.model.predicting import Predicting
from gamboost.model.reading import Reading
from gamboost.model.reporting import Reporting
from gamboost.model.resampled import Resampled
from gamboost.model.revising import Revising
from gamboost.resampling.cvrisk import CVRisk
from gamboost.resampling.cyclic import Grid, checked_grid, checked_mstops, cyclic_risk
from gamboost.resampling.parallel import Workers


class Model(Predicting, Explaining, Reading, Reporting, Assessing, Resampled, Revising, Exporting):
    """What `gamboost`, `glmboost` and `load` return. No call ever changes a model.

    `model[m]` is a new model at iteration m, shorter or longer. `which` picks terms by 0-based
    position, by label, by a variable's or a base-learner's name, or by a list of these. "" is all.
    `parameter` picks one predictor of an `LSSModel`.

    >>> model = gb.gamboost("DEXfat ~ age + hipcirc", bodyfat)
    >>> model[20].mstop, model[500].mstop, model.mstop
    (20, 500, 100)
    """

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, without its training rows, to one file. `load` reads it.

        >>> model.save(folder / "bodyfat.gamboost")
        """
        bare = self._without_rows()
        archive.write(path, bare._fit, bare._summary)

    def _without_rows(self) -> Self:
        """The model as a file holds it."""
        summary = self._summary
        if problem := self._problem:
            summary = replace(
                complete_summary(self._fit, problem.sample),
                fingerprint=fingerprint(self._structure, problem.sample.frame, problem.y),
                total_weight=self._total_weight(),
                inflation=self._inflation,
            )
        return type(self)(self._fit.without_rows(), None, Workers(), summary.without_rows())


class LSSModel(Model):
    """What `gamboostLSS` and `glmboostLSS` return: a `Model` with a predictor for each parameter.

    Calls that take `parameter` read that predictor alone. Without it they read all: predictions
    get a column for each, `coef` an entry, and labels a prefix, as in "sigma: bbs(x)".

    A cyclic model has an mstop for each parameter. `model[m]` takes one number for all, or a
    mapping. The `grid` of `cvrisk` is a list of such entries, or a mapping to the values to
    combine. By default it has up to ten values for each of two parameters, and fewer for more.
    Several quantiles share theirs.

    >>> both = gb.gamboostLSS("DEXfat ~ hipcirc + age", bodyfat)
    >>> both[{"sigma": 20}].mstop
    {'mu': 100, 'sigma': 20}
    """

    @property  # type: ignore[override]
    def mstop(self) -> int | dict[str, int]:
        """By parameter or, for a noncyclic model, the total of the updates."""
        return self._mstops if self._structure.is_cyclic else len(self._fit.path)

    @mstop.setter
    def mstop(self, value: int | Mapping[str, int]) -> None:
        raise AttributeError(f"No call changes a model. Write model = model[{value}].")

    @property
    def nu(self) -> dict[str, float]:  # type: ignore[override]
        """The step lengths, by parameter."""
        return {predictor.parameter: predictor.nu for predictor in self._structure.predictors}

    @property
    def offset(self) -> dict[str, float | pd.Series]:
        """Where boosting started, by parameter and on its link scale."""
        return dict(zip(self.parameters, map(self._start, self._fit.each), strict=True))

    @property
    def _mstops(self) -> dict[str, int]:
        return dict(zip(self.parameters, self._fit.path.mstops, strict=True))

    def _way_to(self, mstop: object) -> tuple[int, int, Sequence[int]]:
        if not self._structure.is_cyclic:
            return super()._way_to(mstop)
        mstops = checked_mstops(mstop, self._mstops)
        return self._fit.path.shared_with(mstops), sum(mstops), mstops

    def _tuning(self, grid: Grid | None) -> tuple[Array, Callable[..., CVRisk[Self]]]:
        if not self._structure.is_cyclic:
            return super()._tuning(grid)
        return checked_grid(grid, self._mstops, self._structure.family.is_separable), cyclic_risk
