"""Radial basis functions: a kriging smoother in any number of variables."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from gamboost.arrays import Array
from gamboost.errors import number, one_of, some, whole_number
from gamboost.frame.columns import Matrix
from gamboost.frame.expression import Variables, title
from gamboost.frame.frame import Frame
from gamboost.learners.basis.basis import MOST_COLUMNS, Basis, check_width, numbered
from gamboost.learners.basis.by import By
from gamboost.learners.basis.encoders import Composite, Numbers
from gamboost.learners.term import Context, Term, Variable, as_variables, learner, strength
from gamboost.linalg.penalties import Penalty
from gamboost.linalg.rounding import grid_cells
from gamboost.linalg.storage import SparseRows

_FARTHEST = 0.001  # by default, the correlation between the two most distant rows


@learner
def brad(
    *x: Variable,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    knots: ArrayLike = 100,
    df: float | None = None,
    lambda_: float | None = None,
    args: Mapping[str, object] | None = None,
) -> Term:
    """A smooth surface from a Matérn covariance of the distance, in the variables' own units.

    It has no intercept, and fades to 0 far from the knots.

    Parameters
    ----------
    *x
        Numeric variables in one unit, such as projected coordinates.
    by, index, df, lambda_
        As in `bbs`.
    knots
        A matrix with a column per variable, a vector for one variable, or the most to pick. They
        are then centres of a grid's cells that hold rows, each the farthest from those before it.
    args
        A mapping that may set the `smoothness` (1.5) and the range `theta`. By default, the two
        most distant rows have the correlation 0.001.

    Examples
    --------
    >>> gb.brad("lon", "lat", knots=50, args={"smoothness": 2.5})
    brad(lon, lat, knots = 50, args = list(smoothness = 2.5))
    """
    variables, modifier = as_variables(x), By.of(by)
    df, lambda_ = strength(df, lambda_)
    wanted = _checked_knots(knots, variables)
    (smoothness, theta) = _covariance(args or {})

    def build(context: Context) -> Basis:
        points = np.column_stack([context.frame.numbers(variable) for variable in variables])
        if len(points := np.unique(points, axis=0)) == 1:
            return context.inert(variables[0], modifier.after(variables))
        centres = _spread_out(points, wanted) if isinstance(wanted, int) else wanted
        scale = theta or _diameter(points) / _scaled_range(smoothness)
        encoder = Radial(tuple(map(Numbers, variables)), centres, smoothness, scale)
        basis = Basis(encoder, numbered(len(centres)), Penalty.ridge(len(centres)), "smooth")
        return modifier.finish(basis, context, df, lambda_, default=4)

    return Term(modifier.after(variables), build).indexed(index)


class Radial(Composite, concept="radial"):
    """The covariances with the knots, times the inverse root of those among the knots."""

    knots: Array
    smoothness: float
    theta: float

    def _with_knots(self, points: Array) -> Array:
        return matern(
            scipy.spatial.distance.cdist(points, self.knots) / self.theta, self.smoothness
        )

    @cached_property
    def inverse_root(self) -> Array:
        values, vectors = np.linalg.eigh(self._with_knots(self.knots))
        kept = values > 1e-12 * values[-1]  # knots may repeat, or nearly
        return vectors[:, kept] / np.sqrt(values[kept]) @ vectors[:, kept].T

    def rows(self, frame: Frame) -> SparseRows:
        points = np.hstack([part.rows(frame).values for part in self.parts])
        return SparseRows.dense(self._with_knots(points) @ self.inverse_root)


def matern(r: Array, smoothness: float) -> Array:
    if smoothness == 1.5:  # the default, which needs no Bessel function
        return (1 + r) * np.exp(-r)
    r = np.maximum(r, 1e-20)
    return (
        2
        * (r / 2) ** smoothness
        * scipy.special.kv(smoothness, r)
        / scipy.special.gamma(smoothness)
    )


def _scaled_range(smoothness: float) -> float:
    return scipy.optimize.brentq(lambda r: matern(np.array(r), smoothness) - _FARTHEST, 0, 100)


def _diameter(points: Array) -> float:
    """The longest distance between two points. Only those far from the centre can be its ends."""
    cdist = scipy.spatial.distance.cdist
    radii = np.linalg.norm(points - points.mean(0), axis=1)
    least = cdist(points[[radii.argmax()]], points).max()
    outer = points[radii + radii.max() >= (1 - 1e-6) * least]
    return max(cdist(outer[k : k + 100], outer[k:]).max() for k in range(0, len(outer), 100))


def _spread_out(points: Array, count: int) -> Array:
    """Knots: up to `count` far-apart centres of grid cells, so that no file holds a row's place."""
    cells, centres = grid_cells(points, round(3 * count ** (1 / points.shape[1])))
    picked = [int(((cells - cells.mean(axis=0)) ** 2).sum(axis=1).argmin())]
    distances = np.full(len(cells), np.inf)
    while len(picked) < min(count, len(cells)):
        distances = np.minimum(distances, ((cells - cells[picked[-1]]) ** 2).sum(axis=1))
        picked.append(int(distances.argmax()))
    return centres[np.sort(picked)]


def _checked_knots(knots: ArrayLike | Matrix, variables: Variables) -> int | Array:
    names = [title(variable) for variable in variables]
    if isinstance(knots, pd.DataFrame) and set(names) <= set(knots.columns):
        knots = knots[names]
    given = np.array(knots.values if isinstance(knots, Matrix) else knots, float)
    if given.size == 1 and given.ndim < 2:
        return whole_number("knots", given.item(), 1, MOST_COLUMNS)
    given = given[:, None] if given.ndim == 1 else given
    if not given.size or given.shape[1:] != (len(names),) or not np.isfinite(given).all():
        raise ValueError(
            f"knots must be a count, or finite with a column for each of {some(names)}."
        )
    check_width(len(given))
    return given


def _covariance(args: object) -> tuple[float, float | None]:
    """The smoothness, and θ if it is given."""
    if not isinstance(args, Mapping) or args.keys() - {"Covariance", "smoothness", "theta"}:
        raise ValueError("args must be a list with the names Covariance, smoothness or theta.")
    one_of("Covariance", args.get("Covariance", "Matern"), ["Matern"])
    smoothness = number("smoothness", args.get("smoothness", 1.5), 0.1, 10, "[]")
    return smoothness, None if args.get("theta") is None else number("theta", args["theta"])
