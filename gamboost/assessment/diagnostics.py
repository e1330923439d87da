"""`diagnose`: the residuals against their law, against the predictor, and in space."""

import pandas as pd

from gamboost.plotting import assessment as plots
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled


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
