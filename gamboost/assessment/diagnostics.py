"""`diagnose`: the residuals against their distribution, the predictor, space and time."""

from functools import partial

import numpy as np
import pandas as pd

from gamboost.arrays import Array
from gamboost.assessment.autocorrelation import Autocorrelation
from gamboost.assessment.proportional_hazards import ProportionalHazards
from gamboost.assessment.shuffles import SHUFFLES, envelope, standardised
from gamboost.jit.compile import kernel
from gamboost.plotting import assessment as plots
from gamboost.plotting.look import Labels, Look
from gamboost.results import Ax, Figure, Tabled, as_html, as_text

MOST_ROWS = 5000  # of more, a sample is taken
_OVERDISPERSED = 1.15  # the quantile residuals' standard deviation, beyond which intervals suffer
_CLASSES = 12
_ROUNDING = 1e-9  # of a class's width. On a grid, many distances lie on the edge of a class.
_BLOCK = 16  # rows whose shuffles stay in the fastest cache


class Diagnostics(Tabled):
    """From `diagnose`. `to_frame` has each row's `predictor` and `residual`, of the given `type`.

    With coordinates, `correlogram` has Moran's I for each class of distance. Independent residuals
    stay between its `lower` and `upper` in 19 classes of 20.

    With a time, `autocorrelation` has the same for each lag, beside its mean `distance` in time.

    For `CoxPH`, `proportional_hazards` has the `statistic`, `df` and `p` of a test for each term,
    and of a "global" one. A small p says that the effect changes with time.
    """

    type: str
    correlogram: pd.DataFrame | None
    _places: pd.DataFrame | None
    _scale: str
    _serial: Autocorrelation | None
    _hazards: ProportionalHazards | None

    @property
    def autocorrelation(self) -> pd.DataFrame | None:
        """A row for each lag, or None without a time."""
        return self._serial.table if self._serial else None

    @property
    def proportional_hazards(self) -> pd.DataFrame | None:
        """A row for each tested term and a last one for all, or None if there is no test."""
        return self._hazards.table if self._hazards else None

    def plot(self, *, ax: Ax | None = None, labels: Labels = None, **style: object) -> Figure | Ax:
        """Two panels, two more with coordinates, and one with a time.

        `CoxPH` adds each term's effect over time, or of more than seven those with the least p.
        """
        spatial = None
        if self._places is not None and self.correlogram is not None:
            spatial = self._places, self.correlogram
        serial = (self._serial.table, self._serial.step) if self._serial else None
        courses = self._hazards.courses if self._hazards else []
        look = Look.of(labels, None, style)
        return plots.diagnostics(
            self._table, self.type, self._scale, spatial, serial, courses, ax, look
        )

    @property
    def _are_too_wide(self) -> bool:
        """Do quantile residuals vary enough to matter, and more than chance explains?"""
        residuals = self._table["residual"][np.isfinite(self._table["residual"])]
        bound = max(_OVERDISPERSED, 1 + 3 / np.sqrt(2 * len(residuals) or 1))
        return self.type == "quantile" and bool(residuals.std() > bound)

    def _lines(self) -> list[str]:
        residuals, table = self._table["residual"], self.correlogram
        moments = f"mean {residuals.mean():.3g}, standard deviation {residuals.std():.3g}"
        lines = [f"{len(residuals)} {self.type} residuals: {moments}"]
        if self._are_too_wide:
            lines += [
                "They vary more than the distribution allows, which would give 1.",
                "If counts are overdispersed, intervals are too narrow: try NBinomial().",
            ]
        if table is not None:
            above = (table["moran"] > table["upper"]).sum()
            lines.append(f"Moran's I exceeds its envelope at {above} of {len(table)} distances")
        return lines

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame() if self.correlogram is None else self.correlogram

    def _sections(self) -> list[tuple[list[str], pd.DataFrame]]:
        checks = [(x.lines(), x.table) for x in (self._serial, self._hazards) if x]
        return [(self._lines(), self._excerpt()), *checks]

    def __repr__(self) -> str:
        return "\n\n".join(as_text(*section) for section in self._sections())

    def _repr_html_(self) -> str:
        return "".join(as_html(*section) for section in self._sections())


def correlogram(values: Array, places: Array, rng: np.random.Generator) -> pd.DataFrame:
    """Up to a third of the map's diagonal. Rows in one place form a class of their own."""
    if len(values) > MOST_ROWS:
        rows = rng.choice(len(values), MOST_ROWS, replace=False)
        values, places = values[rows], places[rows]
    reach = float(np.hypot(*np.ptp(places, axis=0))) / 3
    if not reach:
        raise ValueError("All rows have the same coordinates, so there are no distances.")
    z = standardised(values)
    orders = np.column_stack([z, *(rng.permutation(z) for _ in range(SHUFFLES))])
    widths = (places - places.min(axis=0)) * (_CLASSES / reach)
    by_x = np.argsort(widths[:, 0])
    x, y = widths[by_x].T.copy()
    pairs, distances = np.zeros(_CLASSES + 1, np.int64), np.zeros(_CLASSES + 1)
    products = np.zeros((_CLASSES + 1, SHUFFLES + 1))
    _sum_pairs(x, y, orders[by_x], pairs, distances, products)
    table = []
    for k in np.flatnonzero(pairs):
        moran, *shuffled = products[k] / pairs[k]
        distance = distances[k] / pairs[k] * reach / _CLASSES
        table.append((distance, pairs[k], moran, *envelope(shuffled)))
    return pd.DataFrame(table, columns=["distance", "pairs", "moran", "lower", "upper"])


@partial(kernel, disjoint=True)
def _sum_pairs(
    x: Array, y: Array, orders: Array, pairs: Array, distances: Array, products: Array
) -> None:
    """By class of distance, whose width is 1. The rows are sorted by x."""
    reach = _CLASSES + _ROUNDING
    for start in range(0, x.size, _BLOCK):
        end = min(start + _BLOCK, x.size)
        for i in range(start + 1, x.size):
            if x[i] - x[end - 1] > reach:
                break
            for j in range(start, min(i, end)):
                square = (x[i] - x[j]) ** 2 + (y[i] - y[j]) ** 2
                if square < reach * reach:
                    distance = np.sqrt(square)
                    k = min(int(distance - _ROUNDING) + 1, _CLASSES) if square > 0 else 0
                    pairs[k] += 1
                    distances[k] += distance
                    for s in range(orders.shape[1]):
                        products[k, s] += orders[i, s] * orders[j, s]
