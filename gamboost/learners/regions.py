"""Regions from a GeoDataFrame: which are neighbours, and their outlines. This needs shapely."""

from dataclasses import KW_ONLY
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.errors import some
from gamboost.frame.columns import label
from gamboost.learners.basis.basis import check_width
from gamboost.learners.basis.encoders import Indicators

# As shares of the map's extent:
_TOLERANCE = 1e-8  # between two borders that are meant to be one
_DETAIL = 2e-4  # that is kept for drawing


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
