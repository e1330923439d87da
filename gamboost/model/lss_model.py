"""A model with several predictors: its settings go by parameter, and so may its mstop."""

from collections.abc import Callable, Mapping, Sequence
from typing import Self

import pandas as pd

from gamboost.arrays import Array
from gamboost.model.model import Model
from gamboost.resampling.cvrisk import CVRisk
from gamboost.resampling.cyclic import Grid, checked_grid, checked_mstops, cyclic_risk


class LSSModel(Model):
    """What `gamboostLSS` and `glmboostLSS` return: a `Model` with a predictor for each parameter.

    Calls that take `parameter` read that predictor alone. Without it they read all: predictions
    get a column for each, `coef` an entry, and labels a prefix, as in "sigma: bbs(x)".

    A cyclic model has an mstop for each parameter. `model[m]` takes one number for all, or a
    mapping. The `grid` of `cvrisk` is a list of such entries, or a mapping to the values to
    combine. By default it has up to ten values for each of two parameters, or six for three.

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
        return checked_grid(grid, self._mstops), cyclic_risk
