"""Rows with start times, of which several may be episodes of one subject."""

from collections.abc import Iterable, Iterator

import numpy as np

from gamboost.arrays import Array
from gamboost.families.responses import EVENT, STOP
from gamboost.frame.columns import Factor, Matrix
from gamboost.frame.reading import Sample

# Further columns of y, which come with start times or strata. Rows of one PROFILE have the same
# covariates, offset and stratum.
START, STRATUM, PROFILE = range(2, 5)


def require_order(start: Array, stop: Array, name: str) -> None:
    if len(wrong := np.flatnonzero(start >= stop)):
        example = f"{start[wrong[0]]:.16g} and {stop[wrong[0]]:.16g}"
        raise ValueError(
            f"The response {name!r} needs each start before its stop, unlike {len(wrong)} "
            f"row(s), such as {example}."
        )


def with_profiles(y: Array, strata: Array, sample: Sample, covariates: Iterable[str]) -> Array:
    """For a y that ends with its starts."""
    profiles = strata
    for values in _per_row_values(sample, covariates):
        if profiles.max() < len(y) - 1:
            pairs = profiles * len(y) + np.unique(values, return_inverse=True)[1]
            profiles = np.unique(pairs, return_inverse=True)[1]
    return np.column_stack([y, strata, profiles])


def count_episodes(y: Array) -> int:
    return int(np.isin(y[:, START], y[:, STOP]).sum())


def episode_shares(y: Array, w: Array) -> Array | None:
    """Where a row ends censored and one of its profile begins, the two are one follow-up."""
    profiles = y[:, PROFILE].astype(int)
    times, ranks = np.unique(y[:, [STOP, START]].T, return_inverse=True)
    keys, places = np.unique(ranks.reshape(2, -1) + len(times) * profiles, return_inverse=True)
    ends, starts = places.reshape(2, -1)
    joined = np.minimum(
        np.bincount(ends, w * (1 - y[:, EVENT]), len(keys)), np.bincount(starts, w, len(keys))
    )
    if not joined.any():
        return None
    total = np.maximum(np.bincount(profiles, w), 1e-300)
    return (1 - np.bincount(keys // len(times), joined) / total)[profiles]


def _per_row_values(sample: Sample, covariates: Iterable[str]) -> Iterator[Array]:
    """In an order, and with codes, that the same rows get however they are stored."""
    if sample.offset is not None:
        yield sample.offset
    for name in sorted(covariates):
        if isinstance(column := sample.frame.column(name), Factor):
            yield column.codes_in(sorted(column.labels))
        else:
            yield from column.values.T if isinstance(column, Matrix) else [column]
