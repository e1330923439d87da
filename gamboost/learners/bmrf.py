"""Markov random fields: effects of regions that resemble their neighbours, and their shapes."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from gamboost.arrays import Array, DenseOrSparse
from gamboost.errors import flag, some
from gamboost.frame.columns import Factor, Level, as_factor, label
from gamboost.frame.expression import title
from gamboost.learners.basis.basis import Basis, check_width
from gamboost.learners.basis.by import By
from gamboost.learners.basis.contrasts import encode_factor
from gamboost.learners.basis.encoders import Indicators
from gamboost.learners.term import Context, Term, Variable, as_variables, is_map, learner, strength
from gamboost.linalg.penalties import Penalty

# As shares of the map's extent:
_TOLERANCE = 1e-8  # between two borders that are meant to be one
_DETAIL = 2e-4  # that is kept for drawing


@learner
def bmrf(
    *x: Variable,
    bnd: Mapping[Any, Iterable[Level] | Level] | pd.DataFrame | DenseOrSparse | None = None,
    by: Variable | None = None,
    index: Variable | ArrayLike | None = None,
    df: float | None = None,
    lambda_: float | None = None,
    center: bool = False,
) -> Term:
    """An effect per region, penalised on the differences between neighbours.

    Parameters
    ----------
    *x
        The region. A region of `bnd` without rows gets its effect from its neighbours.
    bnd
        A GeoDataFrame of polygons, which names the regions in a column of the variable's name,
        or else in its index. Neighbours share a length of border, and the effect is drawn as a
        map. Or a mapping from each region to its neighbours. Or a square data frame labelled by
        region: either the penalty (neighbour counts on the diagonal, −1 for neighbours) or a 0/1
        adjacency matrix. A bare matrix follows the order of the factor's levels.
    by, index, df, lambda_
        As in `bbs`.
    center
        Leave out the constant.

    Examples
    --------
    >>> gb.bmrf("region", bnd={"north": ["south"], "south": ["north"]}, df=1.5)
    bmrf(region, bnd = list(north = c("south"), south = c("north")), df = 1.5)
    """
    (region,) = as_variables(x, 1)
    modifier = By.of(by)
    df, lambda_ = strength(df, lambda_)
    center = flag("center", center)
    if bnd is None or not (isinstance(bnd, Mapping) or is_map(bnd) or len(np.shape(bnd)) == 2):
        raise ValueError("bnd must be a GeoDataFrame, a matrix, or a mapping of neighbours.")

    def build(context: Context) -> Basis:
        factor = as_factor(context.frame.variable(region), title(region))
        column = context.frame.scope.column_names([region])[0]
        if shapes := RegionShapes.of(bnd, column) if is_map(bnd) else None:
            regions, matrix = shapes.names, shapes.adjacency()
        else:
            regions, matrix = (
                _of_mapping(bnd) if isinstance(bnd, Mapping) else _of_matrix(bnd, factor)
            )
        if unknown := factor[factor.codes_in(regions) < 0].observed().labels:
            hint = f" Its column {column!r}, or else its index, must name them." * bool(shapes)
            facts = f"bnd lacks the region {some(unknown)} of {title(region)!r}"
            raise ValueError(f"{facts}. It has {some(regions)}.{hint}")
        if context.is_constant(region):
            return context.inert(region, modifier.after((region,)))
        if not matrix.diagonal().any():
            matrix = np.diag(matrix.sum(axis=1)) - matrix
        if islands := [name for name, row in zip(regions, matrix, strict=True) if not row.any()]:
            context.warn(
                f"The island {some(islands)} has no neighbour, so its effect is not smoothed, and "
                "takes one of the df. To link it, give bnd as a mapping of neighbours."
            )
        encoder, _, names = encode_factor(region, Factor(factor.codes, regions), "contr.dummy")
        basis = Basis(
            shapes.drawn(encoder) if shapes else encoder, names, Penalty.given(matrix), "levels"
        )
        if center:
            basis = basis.reparametrised(basis.penalty.spectral_centring())
        return modifier.finish(basis, context, df, lambda_, default=4)

    return Term(modifier.after((region,)), build).indexed(index)


def _of_mapping(neighbours: Mapping[Level, Any]) -> tuple[tuple[str, ...], Array]:
    position = {label(region): j for j, region in enumerate(neighbours)}
    check_width(len(position))
    adjacency = np.zeros((len(position), len(position)))
    for region, others in neighbours.items():
        for other in [others] if np.isscalar(others) else others:
            if label(other) not in position:
                raise ValueError(f"{other!r} is a neighbour of {region!r}, but no key of bnd.")
            adjacency[position[label(region)], position[label(other)]] = 1
    np.fill_diagonal(adjacency, 0)
    keys = tuple(position)
    for i, j in np.argwhere(adjacency > adjacency.T)[:1]:
        raise ValueError(f"bnd makes {keys[j]!r} a neighbour of {keys[i]!r}, but not the reverse.")
    return keys, adjacency


def _of_matrix(bnd: Any, factor: Factor) -> tuple[tuple[str, ...], Array]:
    labelled = isinstance(bnd, pd.DataFrame)
    regions = tuple(map(label, bnd.columns) if labelled else factor.labels)
    if np.shape(bnd) != (len(regions), len(regions)):
        raise ValueError(f"bnd must be square, with a row for each of {len(regions)} regions.")
    check_width(len(regions))
    if labelled and set(map(label, bnd.index)) == set(regions):
        bnd = bnd.set_axis(list(map(label, bnd.index))).loc[list(regions)]
    return regions, np.array(bnd.toarray() if sparse.issparse(bnd) else bnd, float)


class Regions(Indicators, concept="regions"):
    """Levels that can be drawn."""

    _: KW_ONLY
    points: Array
    rings: Array  # for each: its level, and its number of points
    aspect: float


class RegionShapes(NamedTuple):
    names: tuple[str, ...]
    shapes: Array
    in_degrees: bool

    @classmethod
    def of(cls, table: Any, column: str) -> "RegionShapes":
        """The regions, named by that column or else by the index. Each may have several rows."""
        import shapely

        keys = table[column] if column in getattr(table, "columns", ()) else table.index
        if pd.isna(keys).any():
            raise ValueError(f"Some shapes in bnd have no {column!r}.")
        codes, names = pd.factorize(np.array([label(key) for key in keys.tolist()], object))
        check_width(len(names))
        given = shapely.make_valid(np.array(table.geometry, object))
        shapes = np.array([shapely.union_all(given[codes == code]) for code in range(len(names))])
        if flat := names[~(shapely.area(shapes) > 0)].tolist():
            raise ValueError(f"bnd must hold polygons, but {some(flat)} has no area.")
        return cls(tuple(names), shapes, bool(table.crs and table.crs.is_geographic))

    @property
    def _extent(self) -> float:
        import shapely

        return float(np.ptp(shapely.total_bounds(self.shapes).reshape(2, 2), axis=0).max())

    def adjacency(self) -> Array:
        """The 0/1 matrix of the regions that share a length of border, and not just a point."""
        import shapely

        tolerance = _TOLERANCE * self._extent
        grown = shapely.buffer(self.shapes, tolerance, quad_segs=1)
        i, j = shapely.STRtree(grown).query(grown, "intersects")
        i, j = i[i < j], j[i < j]
        matrix = np.zeros((len(grown),) * 2)
        shared = shapely.intersection(grown[i], grown[j])
        matrix[i, j] = matrix[j, i] = shapely.length(shared) > 1000 * tolerance
        return matrix

    def drawn(self, plain: Indicators) -> Regions:
        import shapely

        # Normalising makes holes run against their polygon, which is how a path leaves them empty.
        simple = shapely.normalize(shapely.simplify(self.shapes, _DETAIL * self._extent))
        polygons, levels = shapely.get_parts(simple, return_index=True)
        rings, owners = shapely.get_rings(polygons, return_index=True)
        points, counts = shapely.get_coordinates(rings), shapely.get_num_coordinates(rings)
        latitude = np.radians(points[:, 1].min() + points[:, 1].max()) / 2
        aspect = float(1 / np.cos(latitude)) if self.in_degrees else 1.0
        rings = np.column_stack([levels[owners], counts])
        return Regions(plain.variable, plain.levels, points=points, rings=rings, aspect=aspect)
