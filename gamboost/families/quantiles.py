"""The median, a quantile, or several quantiles of a numeric response."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy

from gamboost.arrays import Array
from gamboost.errors import number
from gamboost.families.base import NO_NUISANCE, built_in, user_wrote
from gamboost.families.continuous import Location
from gamboost.families.loss import Loss
from gamboost.families.lss.base import LSSFamily
from gamboost.families.rowwise import KernelLoss
from gamboost.jit.compile import inlined, inner
from gamboost.jit.math import Real, where
from gamboost.jit.rows import Pair, loss_kernel
from gamboost.linalg.quantiles import weighted_median, weighted_quantile

_MOST_LEVELS = 99


class Quantile(Location):
    """Its gradient knows only each residual's sign, so steps take their unit from the residuals.

    That unit shrinks as the fit improves. A fixed one would hop around a strong signal.
    """

    shortens = False

    tau: float

    @staticmethod
    @inlined
    def row(y: Real, f: Real, below: float, at_zero: float, above: float) -> Pair:
        """The parameters are the negative gradient, by the residual's sign."""
        pull = where(y < f, below, where(y > f, above, at_zero))
        return pull * (y - f), pull

    def step_unit(self, y: Array, w: Array) -> tuple[float, float]:
        """Returns a cap and a factor. The gradient is multiplied by factor · Σ w min(|y − f|, cap).

        Under normal errors, a step of length 1 is then Newton's. The cap disarms outliers.
        A factor of 0 leaves the gradient as it is.
        """
        if not self.conventions.unit_free_quantiles or user_wrote(self, "ngradient"):
            return 0.0, 0.0
        level, jump = self.tau, self.row_parameters[2] - self.row_parameters[0]
        distances = np.abs(y - weighted_quantile(y, w, level))
        apart = (distances > 0) & (w > 0)
        cap = 3 * weighted_median(distances[apart], w[apart]) if apart.any() else np.inf
        z = scipy.special.ndtri(level)
        density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        mean_distance = 2 * density + z * (2 * level - 1)
        return cap, float(1 / (jump * density * mean_distance * w.sum()))

    def bind(self, y: Array, w: Array) -> Loss:
        return _InUnits(self, y, w)

    def bind_compiled(self, y: Array, w: Array) -> Loss:
        return KernelLoss(self, y, w, _in_units, self.step_unit(y, w))


class _InUnits(Loss):
    def __init__(self, family: Quantile, y: Array, w: Array) -> None:
        super().__init__(family, y, w)
        self._unit = family.step_unit(y, w)

    def ngradient(self, parameter: int = 0) -> Array:
        cap, factor = self._unit
        spread = self.w @ np.minimum(np.abs(self.y - self.f[0]), cap)
        return self.residuals(parameter) * (factor * spread if factor else 1)

    def residuals(self, parameter: int) -> Array:
        return self.scores()[0]


_quantile_rows = loss_kernel(Quantile.row)


@inner
def _in_units(y: Array, w: Array, f: Array, constants: Array, u: Array) -> float:
    risk = _quantile_rows(y, w, f, constants, u)
    cap, factor = constants[4], constants[5]
    if factor:
        spread = 0.0
        for i in range(w.size):
            spread += w[i] * min(abs(y[0, i] - f[i]), cap)
        for i in range(w.size):
            u[i] *= factor * spread
    return risk


@built_in
class Laplace(Quantile):
    """Absolute error, for the median.

    >>> gb.gamboost("DEXfat ~ hipcirc", bodyfat, family=gb.Laplace()).offset
    29.63
    """

    tau = 0.5
    row_parameters = -1.0, 0.0, 1.0

    def offset(self, y: Array, w: Array) -> float:
        return weighted_median(y, w)


@built_in
class QuantReg(Quantile):
    """The check loss, for the `tau` quantile. Boosting starts there, or at the level `qoffset`.

    Several levels get a predictor each, named as in "10%". Their predictions never cross.

    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat, gb.QuantReg(tau=0.9))
    >>> int((bodyfat["DEXfat"] < model.fitted()).sum()), len(bodyfat)
    (63, 71)
    >>> three = gb.gamboost("DEXfat ~ hipcirc", bodyfat, gb.QuantReg([0.1, 0.5, 0.9]))
    >>> three.predict({"hipcirc": [105]}).round().to_dict("records")
    [{'10%': 27.0, '50%': 31.0, '90%': 36.0}]
    """

    tau: Any = 0.5
    qoffset: float | None = None

    def __new__(
        cls, tau: object = 0.5, qoffset: float | None = None, *_: object, **__: object
    ) -> Any:
        is_several = cls is QuantReg and np.size(np.asarray(tau)) != 1
        return (
            Quantiles(tuple(np.ravel(np.asarray(tau))), qoffset)
            if is_several
            else super().__new__(cls)
        )

    def __post_init__(self) -> None:
        if np.ndim(self.tau) and np.size(self.tau) == 1:
            object.__setattr__(self, "tau", np.ravel(self.tau).item())
        number("tau", self.tau, 0, 1)
        if self.qoffset is not None:
            number("qoffset", self.qoffset, 0, 1, "[]")

    @property
    def row_parameters(self) -> tuple[float, ...]:
        return self.tau - 1, self.tau, self.tau

    def offset(self, y: Array, w: Array) -> float:
        level = self.tau if self.conventions.best_start else 0.5
        return weighted_quantile(y, w, level if self.qoffset is None else self.qoffset)


@built_in
class Quantiles(LSSFamily):
    """`QuantReg` at several levels. Each is fitted as if alone, and a row's values are sorted.

    Sorting never takes them further from the true quantiles (Chernozhukov et al. 2010).
    """

    tau: tuple[float, ...]
    qoffset: float | None = None
    is_likelihood = shortens = False
    has_scale = is_separable = True

    def __post_init__(self) -> None:
        levels = sorted(float(QuantReg(x, self.qoffset).tau) for x in self.tau)
        object.__setattr__(self, "tau", tuple(levels))
        if not 1 < len(levels) == len(self.links) <= _MOST_LEVELS:
            raise ValueError(f"tau must hold 1 to {_MOST_LEVELS} levels that differ, not {levels}.")

    def __repr__(self) -> str:
        return f"QuantReg(tau={list(self.tau)}, qoffset={self.qoffset})"

    @cached_property
    def links(self) -> dict[str, str]:  # type: ignore[override]
        return {f"{100 * level:g}%": "identity" for level in self.tau}

    @property
    def exposed_predictors(self) -> tuple[int, ...]:  # type: ignore[override]
        return tuple(range(1, len(self.tau)))

    @property
    def each(self) -> list[QuantReg]:
        return [QuantReg(x, self.qoffset).with_conventions(self.conventions) for x in self.tau]

    def parameter(self, name: str) -> QuantReg:
        return self.each[self.parameters.index(name)]

    def loss(self, y: Array, f: Array) -> Array:
        return np.sum([own.loss(y, x) for own, x in zip(self.each, f.T, strict=True)], axis=0)

    def ngradient(self, y: Array, f: Array) -> Array:
        return np.transpose([own.ngradient(y, x) for own, x in zip(self.each, f.T, strict=True)])

    def held_out_loss(self, y: Array, f: Array) -> Array:
        return self.loss(y, self.response(f))

    def response(self, f: Array) -> Array:
        """A row that lacks one value lacks all, since their order is unknown."""
        return np.sort(f, axis=1) + 0 * f.sum(axis=1, keepdims=True)

    def offset(self, y: Array, w: Array) -> Any:
        return [own.offset(y, w) for own in self.each]

    def starting_values(
        self, y: Array, w: Array, given: Sequence[float | None], known: Array | None,
        fisher: bool, plain: bool,
    ) -> list[float]:  # fmt: skip
        pairs = zip(self.each, given, strict=True)
        return [own.best_constant(y, w, known) if x is None else x for own, x in pairs]

    def beside_exposure(self, y: Array, w: Array, known: Array, k: int) -> tuple[float, float]:
        return self.each[k].best_constant(y, w, known), 1.0

    def loss_on(self, y: Array, w: Array, plain: bool) -> Loss:
        return _SumOfLosses(self, [own.loss_on(y, w, plain) for own in self.each])


class _SumOfLosses(Loss):
    """One for each predictor, so that a step needs only its own."""

    def __init__(self, family: Quantiles, each: list[Loss]) -> None:
        super().__init__(family, each[0].y, each[0].w)
        self._each = each

    def at(self, f: tuple[Array, ...], nuisance: Array) -> Self:
        return self._of([own.at((x,), nuisance) for own, x in zip(self._each, f, strict=True)])

    def moved(self, parameter: int, length: float, direction: Array) -> Self:
        each = self._each.copy()
        each[parameter] = each[parameter].moved(0, length, direction)
        return self._of(each)

    def _of(self, each: list[Loss]) -> Self:
        found = self.placed(tuple(own.f[0] for own in each), NO_NUISANCE)
        found._each, found.risk = each, sum(own.risk for own in each)
        return found

    def ngradient(self, parameter: int = 0) -> Array:
        return self._each[parameter].ngradient()

    def residuals(self, parameter: int) -> Array:
        return self._each[parameter].residuals(0)
