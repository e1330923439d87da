"""Moran's I by distance, with the range that shuffling the rows' places gives."""

import numpy as np
import pandas as pd
import scipy

from gamboost.arrays import Array

MOST_ROWS = 5000  # of more, a sample is taken
_CLASSES = 12
_SHUFFLES = 199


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
