"""`cv()`: weight vectors that replace a model's weights, and the groups that they keep whole."""

from collections.abc import Iterable
from typing import Protocol, runtime_checkable

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike, DTypeLike

from gamboost.arrays import Array
from gamboost.boosting.problem import Problem
from gamboost.conventions import DEFAULT
from gamboost.errors import number, one_of, warn, whole_number
from gamboost.frame.columns import as_numbers, read_numbers
from gamboost.frame.frame import require_finite
from gamboost.frame.reading import Sample
from gamboost.frame.weights import PerRow, check_weights, per_row
from gamboost.learners.brandom import RandomEffect
from gamboost.plotting import charts
from gamboost.plotting.look import Labels, Look
from gamboost.plotting.maps import fold_map
from gamboost.resampling.row_values import Coordinates, label_codes, read_places
from gamboost.resampling.schemes import Seed, Units, generator
from gamboost.results import Ax, Figure, Result

_MOST_MAPS = 25
_LEAST_LEVELS = 5
_MOST_WEIGHTS, _USUAL_FOLDS = 10**8, 100


@runtime_checkable
class HasSample(Protocol):
    def _trained(self) -> Problem: ...

    @property
    def _every_row(self) -> Problem: ...


class Folds(Result):
    """From `cv`. `numpy.asarray` gives the n × B matrix of weights, 0 for a held-out row."""

    _weights: Array
    _index: pd.Index | None  # None if the folds were drawn for unlabelled rows
    type: str
    _grouped: bool
    _held: Array  # unlike the weights, it tells the rows to score from those in a buffer
    _places: pd.DataFrame | None

    @property
    def held_out(self) -> pd.DataFrame:
        """Which rows each fold scores. Those in a buffer have the weight 0 too, but are not."""
        return pd.DataFrame(self._held, self._index, copy=True).rename_axis(columns="fold")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._weights.shape

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self._weights, dtype, copy=copy)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._weights, self._index, copy=True).rename_axis(columns="fold")

    def plot(self, *, ax: Ax | None = None, labels: Labels = None) -> Figure | Ax:
        """Each row's weight in each fold or, with coordinates, a map of each of the first 25."""
        if self._places is None:
            return charts.matrix(self._weights.T, "row", "fold", "weight", ax)
        roles = (self._weights == 0).astype(int) + self._held
        return fold_map(self._places, roles.T[:_MOST_MAPS], ax, Look.of(labels, None, {}))

    def _lines(self) -> list[str]:
        held, (size, count) = self._held.sum(axis=0), self.shape
        line = f"{count} {self.type} folds of {size} rows; {held.min()} to {held.max()} held out"
        near = (self._weights == 0).sum(axis=0) - held
        return [line + f", and {near.min()} to {near.max()} in the buffer" * bool(near.any())]

    def _excerpt(self) -> pd.DataFrame:
        return pd.DataFrame()


def cv(
    model: HasSample | ArrayLike,
    type: str = "bootstrap",
    B: int | None = None,
    *,
    prob: float = 0.5,
    strata: PerRow = None,
    groups: PerRow = None,
    coordinates: Coordinates | None = None,
    buffer: float | None = None,
    seed: Seed = None,
) -> Folds:
    """Draw folds for `Model.cvrisk` or `Model.stabsel`.

    Parameters
    ----------
    model
        A model, the rows' weights, or the number of rows.
    type
        "bootstrap" (the default), "subsampling" or "kfold".
    B
        The number of folds: by default 25, and 10 for "kfold".
    prob
        The share that subsampling keeps.
    strata
        A column's name, or a label per row. Each stratum is spread evenly over the folds.
    groups
        Likewise. A group's rows are kept or held out together, as a subject's episodes must be.
        By default they are the levels of the model's random effect.
    coordinates
        Two columns, by name or as arrays. For spatial folds, see `spatial_blocks` too.
    buffer
        Rows within this distance of a held-out row are neither fitted nor scored. It is in the
        unit of the `coordinates`.
    seed
        For `numpy.random.default_rng`.

    Examples
    --------
    >>> model = gb.gamboost("DEXfat ~ hipcirc", bodyfat)
    >>> gb.cv(model, type="kfold", B=5, seed=1)
    5 kfold folds of 71 rows; 14 to 15 held out
    """
    one_of("type", type, ["bootstrap", "kfold", "subsampling"])
    count = whole_number("B", (10 if type == "kfold" else 25) if B is None else B, 1)
    sample = _sample_of(model)
    rng = generator(seed)
    check_size(len(sample.weights), count)
    problem = model._trained() if isinstance(model, HasSample) else None
    structure = problem.structure if problem else None
    labels = [label_codes(sample, structure, *x) for x in [(strata, "strata"), (groups, "groups")]]
    if isinstance(model, HasSample) and groups is None:
        labels[1] = random_groups(model._every_row)
    if problem and labels[1] is None:
        require_independent_rows(problem)
    units = Units.of(
        sample.weights, labels[0], labels[1], structure.conventions if structure else DEFAULT
    )
    share = number("prob", prob, 0, 1)
    draws: Iterable[Array]
    if type == "kfold":
        count = min(count, len(units)) if B is None and groups is None and units.grouped else count
        draws = units.kfold(rng, count)
    else:
        draw = units.bootstrap if type == "bootstrap" else lambda rng: units.subsample(rng, share)
        draws = (draw(rng) for _ in range(count))
    weights = np.fromiter(draws, (float, (len(sample.weights),)), count).T
    held = weights == 0
    places = None if coordinates is None else read_places(sample, structure, coordinates)
    if buffer is not None:
        if places is None:
            raise ValueError('buffer needs coordinates, such as ("lon", "lat").')
        counted = held & (sample.weights > 0)[:, None]
        weights = _buffered(weights, counted, places, number("buffer", buffer, ends="[)"))
    weights.flags.writeable = False
    index = sample.index[sample.used] if isinstance(model, HasSample | pd.Series) else None
    return Folds(weights, index, type, units.grouped, held, places)


class TooManyFolds(ValueError):
    pass


def check_size(rows: int, folds: int) -> None:
    """Refuse more folds than fit the memory, since each holds a weight for every row."""
    if folds > (most := max(_USUAL_FOLDS, _MOST_WEIGHTS // rows)):
        raise TooManyFolds(f"With {rows} rows, there can be at most {most} folds. Use fewer.")


def random_groups(problem: Problem) -> Array | None:
    """Each row's level of the first random effect, or of a coarser one in which that is nested.

    One with levels enough for folds goes before one without.
    """
    structure, each = problem.structure, []
    for term in structure.linear.wholes if structure.linear else range(len(structure.labels)):
        if isinstance(basis := structure.terms[term], RandomEffect):
            assert problem.designs.frame is not None
            each.append(basis.on_levels(problem.designs.frame, lacking_is_new=True)[0])
    if not (enough := [codes for codes in each if codes.max() >= _LEAST_LEVELS - 1]):
        return max(each, key=np.max, default=None)
    found = enough[0]
    for codes in enough[1:]:
        outer = np.zeros(found.max() + 1, int)
        outer[found] = codes
        found = codes if (outer[found] == codes).all() else found
    return found


def default_folds(model: HasSample, seed: Seed) -> Folds:
    """A bootstrap would make one large group of two copies of a level, so those get k-fold."""
    problem = model._trained()
    if Units.of(problem.weights).too_heavy_to_bootstrap or random_groups(problem) is not None:
        return k_folds(model, 10, seed)
    return cv(model, seed=seed)


def tuning_folds(model: HasSample, seed: Seed) -> Folds:
    """What a ridge on the levels gains shows only where a held-out row's level is known."""
    problem = model._trained()
    if problem.structure.random_terms or random_groups(problem) is None:
        return k_folds(model, 5, seed)
    rows = np.arange(len(model._every_row.y))
    return cv(model, "kfold", min(5, len(problem.y)), groups=rows, seed=seed)


def k_folds(model: HasSample, most: int, seed: Seed) -> Folds:
    problem = model._trained()
    units = Units.of(problem.weights, None, random_groups(problem))
    return cv(model, "kfold", min(most, len(units)), seed=seed)


def check_coverage(folds: Folds, weights: Array) -> None:
    if (
        folds.type == "bootstrap"
        and not folds._grouped
        and Units.of(weights).too_heavy_to_bootstrap
    ):
        warn('A bootstrap hardly ever holds out rows of large weight. Use cv(type="kfold").')


def _buffered(weights: Array, held: Array, places: pd.DataFrame, reach: float) -> Array:
    points, kept = places.to_numpy(), weights.copy()
    for fold, own in enumerate(held.T):
        distances, _ = scipy.spatial.KDTree(points[own]).query(points)
        kept[distances <= reach, fold] = 0
        if not kept[:, fold].any():
            raise ValueError(
                f"A buffer of {reach:g} leaves fold {fold} no row to fit. Its unit is that of the "
                "coordinates. Narrow it, or hold out blocks: groups=gb.spatial_blocks(x, y)."
            )
    return kept


def _sample_of(model: HasSample | ArrayLike) -> Sample:
    if isinstance(model, HasSample):
        return model._every_row.sample
    if not np.ndim(model):
        return Sample.of_weights(np.ones(whole_number("The number of rows", model, 2)))
    weights = read_numbers(model, "weights")
    check_weights(weights)
    return Sample.of_weights(weights, model.index if isinstance(model, pd.Series) else None)


def require_independent_rows(problem: Problem) -> None:
    """Refuse rows that start where another stops: only the analyst knows their subjects."""
    y = problem.y
    if count := problem.family.count_episodes(y):
        raise ValueError(
            f"{count} row(s) start where another stops, and may be episodes of one subject. "
            'Name the subjects with groups=, as in gb.cv(model, groups="id"). If each row is '
            f"a subject, give groups=range({len(y)})."
        )


def spatial_blocks(x: PerRow, y: PerRow, n: int = 5, *, size: float | None = None) -> pd.Series:
    """Number the cells of a grid over two coordinates, for use as `groups=`.

    The grid has n × n cells, or square cells with sides of `size`. A row without coordinates
    gets a missing value.

    >>> gb.spatial_blocks([0, 1, 9, 10], [0, 1, 0, 10], n=2).tolist()
    [0, 0, 1, 2]
    """
    first = read_numbers(x, "x")
    index = x.index if isinstance(x, pd.Series) else pd.RangeIndex(len(first))
    points = np.column_stack([first, as_numbers(per_row(y, "y", index), "y")])
    require_finite(points, "x or y")
    known = ~np.isnan(points).any(axis=1)
    if not known.any():
        raise ValueError("No row has both coordinates.")
    points = points[known] - points[known].min(axis=0)
    if size is None:
        count = whole_number("n", n, 1)
        extent = points.max(axis=0)
        cells = np.minimum(points * count // np.where(extent > 0, extent, 1), count - 1)
    else:
        cells = points // number("size", size)
    blocks = pd.Series(pd.NA, index, dtype="Int64", name="block")
    blocks[known] = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    return blocks.astype(int) if known.all() else blocks
