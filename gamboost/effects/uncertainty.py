"""Standard errors and intervals, by the delta method, for a function of a refit's predictors."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from gamboost.arrays import Array, in_chunks
from gamboost.effects.linear_predictor import LinearPredictor
from gamboost.effects.loadings import Loadings
from gamboost.families.base import Family
from gamboost.families.likelihood import nuisance_steps
from gamboost.fit.covariance import Covariance
from gamboost.fit.fit import Fit

Function = Callable[[Family, Array], Array]  # from layers × points to outputs × points
_CELLS = 2**19  # of the loadings that are held at a time
_STEP = 1e-5  # of a central difference
_DRAWS = 4000  # for a simultaneous band


class Linearised(NamedTuple):
    """The errors of some outputs at some points."""

    layers: Array  # the predictors' loadings: layers × points × columns
    slopes: Array | None  # outputs × points × layers, unless the outputs are the layers
    nuisance: Array  # for each output, the loadings of the parameters that it depends on
    nuisance_slopes: Array  # outputs × points × those parameters

    def loadings(self) -> Array:
        """Outputs × points × columns."""
        if self.slopes is None:
            return self.layers
        through_layers = (self.slopes.swapaxes(0, 1) @ self.layers.swapaxes(0, 1)).swapaxes(0, 1)
        return through_layers + self.nuisance_slopes @ self.nuisance

    def squares(self, weights: Array) -> Array:
        """The weighted sums of squares of the `loadings`, without forming those of each output."""
        if self.slopes is None:
            return np.einsum("aik,aik,k->ai", self.layers, self.layers, weights)
        by_point, slopes = self.layers.swapaxes(0, 1), self.slopes.swapaxes(0, 1)
        among = by_point * weights @ by_point.swapaxes(1, 2)
        found = np.einsum("ica,ica->ci", slopes @ among, slopes)
        if self.nuisance.size:
            weighted, own = self.nuisance * weights, self.nuisance_slopes
            between = np.tensordot(self.layers, weighted, (2, 2))
            found += 2 * np.einsum("cia,aicj,cij->ci", self.slopes, between, own)
            found += np.einsum("cij,cij->ci", own @ (weighted @ self.nuisance.swapaxes(1, 2)), own)
        return np.maximum(found, 0)


class Uncertain:
    """A function `of` a family and its layers f, whose loadings can be had at any points."""

    def __init__(
        self, family: Family, f: Array, loadings: Callable[[Array], Array], covariance: Covariance,
        of: Function | None,
    ) -> None:  # fmt: skip
        self._family, self._f, self._loadings, self._of = family, f, loadings, of
        self.covariance, self.values = covariance, of(family, f) if of else f

    @classmethod
    def at(
        cls, family: Family, predictors: Sequence[tuple[Fit, LinearPredictor]],
        of: Function | None = None, weights: Array | None = None,
    ) -> "Uncertain":  # fmt: skip
        """At the points of some predictors of a refit or, with `weights`, at their average."""
        each = [Loadings(predictor, covariance_of(fit)) for fit, predictor in predictors]
        f = np.vstack([predictor.values(fit.totals) for fit, predictor in predictors])
        covariance = covariance_of(predictors[0][0])

        def loadings(points: Array) -> Array:
            return np.concatenate([own.at(points) for own in each])

        if weights is None:
            return cls(family, f, loadings, covariance, of)
        f, mean = cls(family, np.nan_to_num(f), loadings, covariance, None).mean(
            weights / weights.sum()
        )
        return cls(family, f[:, None], lambda _: mean[:, None], covariance, of)

    def chunks(self, width: int = 0) -> Iterator[tuple[Array, Linearised]]:
        """Some points at a time, so that memory suffices for `width` numbers for each value."""
        layers, size = self._f.shape
        cells = max(layers * self.covariance.width, len(self.values) * max(width, 4 * layers))
        for points in in_chunks(size, cells, _CELLS):
            yield points, self._linearised(self._f[:, points], self._loadings(points))

    def _linearised(self, f: Array, loadings: Array) -> Linearised:
        if (of := self._of) is None:
            return Linearised(loadings, None, np.zeros(0), np.zeros(0))
        family, each = self._family, []
        for k, along in enumerate(np.eye(len(f))[:, :, None]):
            has_unit = not (family.per_class or family.link_scale_of(k))
            step = _STEP * ((np.linalg.norm(loadings[k], axis=1).mean() if has_unit else 1) or 1)
            each.append((of(family, f + step * along) - of(family, f - step * along)) / (2 * step))
        slopes, steps = np.stack(each, axis=2), nuisance_steps(family)
        places = np.tile(np.arange(len(steps)), (len(slopes), 1))
        if family.ordered_classes:  # a class lies between an even and an odd threshold
            classes = np.arange(len(slopes))[:, None]
            places = classes - (classes + np.arange(2)) % 2
            places, steps = (
                places.clip(0, len(steps) - 1),
                np.array([steps[j::2].sum(0) for j in (0, 1)]),
            )
        own = np.zeros((*slopes.shape[:2], len(steps)))
        for j, step in enumerate(steps):
            up, down = (of(family.with_nuisance(family.nuisance + x), f) for x in (step, -step))
            own[:, :, j] = (up - down) / (2 * step.max() or 1)
        return Linearised(loadings, slopes, self.covariance.nuisance[places], own)

    def mean(self, shares: Array) -> tuple[Array, Array]:
        """The outputs' weighted means over the points, and their loadings."""
        sums = sum(
            shares[points] @ x.loadings() for points, x in self.chunks(self.covariance.width)
        )
        shared = np.arange(width := self.covariance.width) < width - self.covariance.level_columns
        return self.values @ shares, sums * shared

    def ends(self, level: float, simultaneous: bool = False) -> tuple[Array, Array]:
        """Of a band that holds at each point, or at all at once."""
        variances, weighted = np.zeros((2, *self.values.shape))
        precisions = self.covariance.precisions
        for points, x in self.chunks():
            variances[:, points] = x.squares(np.ones(len(precisions)))
            is_even = not np.ptp(precisions)
            weighted[:, points] = (
                precisions[0] * variances[:, points] if is_even else x.squares(precisions)
            )
        level = self._pointwise(level, np.sqrt(variances)) if simultaneous else level
        margins = margin(variances, weighted, level)
        return self.values - margins, self.values + margins

    def _pointwise(self, level: float, errors: Array) -> float:
        """The level for each point that gives this one to all, by simulation."""
        draws = np.random.default_rng(0).standard_normal((self.covariance.width, _DRAWS))
        largest, errors = (
            np.zeros(_DRAWS),
            np.where(errors > 1e-9 * np.nanmax(errors), errors, np.inf),
        )
        for points, x in self.chunks(max(_DRAWS, len(draws))):
            z = (
                np.nan_to_num(x.loadings() / errors[:, points, None]).reshape(-1, len(draws))
                @ draws
            )
            largest = np.maximum(largest, np.abs(z).max(axis=0, initial=0))
        return max(level, float(2 * scipy.special.ndtr(np.quantile(largest, level)) - 1))


def covariance_of(refit: Fit) -> Covariance:
    assert refit.covariance is not None
    return refit.covariance


def margin(variances: Array, weighted: Array, level: float) -> Array:
    """Half an interval's width. `weighted` has each squared loading times its precision."""
    precisions = np.divide(weighted, variances, np.zeros(variances.shape), where=variances > 0)
    # Few distinct values, since a quantile of Student's t is slow to find.
    distinct, places = np.unique(np.log(precisions.clip(1e-5, 1)).round(9), return_inverse=True)
    if len(distinct) > 200:
        grid = np.linspace(distinct[0], distinct[-1], 200)
        found = np.interp(distinct, grid, scipy.special.stdtrit(np.exp(-2 * grid), (1 + level) / 2))
    else:
        found = scipy.special.stdtrit(np.exp(-2 * distinct), (1 + level) / 2)
    return found[places].reshape(variances.shape) * np.sqrt(variances)


def interval_table(
    values: Array, loadings: Array, covariance: Covariance, level: float
) -> dict[str, Array]:
    """`estimate`, `se`, `lower` and `upper`, for values with a row of loadings each."""
    variances = np.square(loadings).sum(axis=-1)
    half = margin(variances, np.square(loadings) @ covariance.precisions, level)
    return {
        "estimate": values,
        "se": variances**0.5,
        "lower": values - half,
        "upper": values + half,
    }
