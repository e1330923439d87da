"""`diagnose`: the residuals against their distribution, against the predictor, and in space."""

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array
from gamboost.plotting import assessment as plots
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled

MOST_ROWS = 5000  # of more, a sample is taken
_CLASSES = 12
_SHUFFLES = 199


class Diagnostics(Tabled):
    """From `diagnose`. `to_frame` has each row's `predictor` and `residual`, of the given `type`.

    With coordinates, `correlogram` has Moran's I for each class of distance. Independent residuals
    stay between its `lower` and `upper` in 19 classes of 20.
    """

    type: str
    correlogram: pd.DataFrame | None
    _places: pd.DataFrame | None
    _scale: str

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """Two panels or, with coordinates, four."""
        spatial = None
        if self._places is not None and self.correlogram is not None:
            spatial = self._places, self.correlogram
        look = Look.of(labels, None, style)
        return plots.diagnostics(self._table, self.type, self._scale, spatial, ax, look)

    def _lines(self) -> list[str]:
        residuals, table = self._table["residual"], self.correlogram
        moments = f"mean {residuals.mean():.3g}, standard deviation {residuals.std():.3g}"
        lines = [f"{len(residuals)} {self.type} residuals: {moments}"]
        if table is not None:
            above = (table["moran"] > table["upper"]).sum()
            lines.append(f"Moran's I exceeds its envelope at {above} of {len(table)} distances")
        return lines

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame() if self.correlogram is None else self.correlogram


def correlogram(values: Array, places: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Up to a third of the map's diagonal. Rows in one place form a class of their own."""
    if len(values) > MOST_ROWS:
        rows = rng.choice(len(values), MOST_ROWS, replace=False)
        values, places = values[rows], places[rows]
    reach = float(np.hypot(*np.ptp(places, axis=0))) / 3
    if not reach:
        raise ValueError("All rows have the same coordinates, so there are no distances.")
    first, second = scipy.spatial.KDTree(places).query_pairs(reach, output_type="ndarray").T
    distances = np.hypot(*(x[first] - x[second] for x in places.T))
    classes = np.minimum(np.ceil(distances / reach * _CLASSES), _CLASSES).astype(np.int8)
    z = (values - values.mean()) / (values.std() or np.nan)
    orders = np.column_stack([z, *(rng.permutation(z) for _ in range(_SHUFFLES))])
    table = []
    for pairs in (np.flatnonzero(classes == k) for k in np.unique(classes)):
        entries = np.full(len(pairs), 1 / len(pairs)), (first[pairs], second[pairs])
        neighbours = scipy.sparse.csr_array(entries, (len(z), len(z)))
        moran, *shuffled = np.einsum("ij,ij->j", orders, neighbours @ orders)
        envelope = np.quantile(shuffled, [0.025, 0.975], method="weibull")
        table.append((distances[pairs].mean(), len(pairs), moran, *envelope))
    return pd.DataFrame(table, columns=["distance", "pairs", "moran", "lower", "upper"])
