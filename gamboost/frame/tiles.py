"""Work on raster layers, a block of cells at a time. Lazy layers are read by their chunks."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.lazy import is_of
from gamboost.frame.series import ordinary

Block: TypeAlias = tuple[slice, ...]
Chunks: TypeAlias = tuple[tuple[int, ...], ...]  # as in dask: their sizes along each axis
Done = TypeVar("Done")
Job: TypeAlias = Callable[[dict[str, Array]], Done]  # from the cells of a block, as columns
_CELLS = 2**16


class Layer(NamedTuple):
    source: Any  # in memory, or whatever reads itself when it is sliced
    axes: tuple[int, ...]  # of the raster, for each of its own
    chunks: tuple[int, ...]  # how it is stored, along its own axes

    @property
    def spans(self) -> dict[int, int]:
        """Its chunks' size, for each axis of the raster along which it varies."""
        each = zip(self.axes, self.chunks, self.source.shape, strict=True)
        return {axis: chunk for axis, chunk, size in each if size > 1}

    def within(self, tile: Block) -> Block:
        return tuple(tile[axis] if axis in self.spans else slice(0, 1) for axis in self.axes)

    def read(self, tile: Block) -> Array:
        return ordinary(self.source[(*self.within(tile), ...)])


def is_dask(values: object) -> bool:
    return is_of(values, "dask.array", "Array")


def dask_chunks(layers: Iterable[Layer], shape: tuple[int, ...]) -> Chunks:
    """The chunks of the dask layer with the most axes, and along other axes those of dask's choice.

    Of several such layers the finest leads, so that no task needs more than a few chunks.
    """
    from dask.array.core import normalize_chunks

    own: dict[int, tuple[int, ...]] = {}
    if on_dask := [layer for layer in layers if is_dask(layer.source)]:
        leading = max(on_dask, key=lambda layer: (len(layer.spans), layer.source.npartitions))
        each = zip(leading.axes, leading.source.chunks, strict=True)
        own = {axis: tuple(filter(None, sizes)) for axis, sizes in each if axis in leading.spans}
    return normalize_chunks(
        tuple(own.get(k, "auto") for k in range(len(shape))), shape, dtype=float
    )


def on_blocks(
    job: Job[Done], layers: Mapping[str, Layer], shape: tuple[int, ...], chunks: Chunks | None
) -> Iterator[tuple[Block, Done]]:
    """Where each block lies, and what the job makes of it."""
    if chunks:  # in one graph, since a layer may need all of another, as if standardised
        import dask

        lists = on_chunks(job, layers, chunks, lambda _, blocks: list(blocks), np.empty(1, object))
        return itertools.chain.from_iterable(dask.compute(*lists.to_delayed().ravel()))
    # A tile holds whole chunks of the stored layers, so that each is read once.
    spans = [layer.spans for layer in layers.values()]
    steps = [max((x[k] for x in spans if k in x), default=1) for k in range(len(shape))]
    tiles = _split(tuple(slice(0, n) for n in shape), _grown(steps, shape))
    return _in_turn(job, layers, tiles, shape)


def on_chunks(
    job: Job[Done], layers: Mapping[str, Layer], chunks: Chunks,
    join: Callable[[Block, Iterator[tuple[Block, Done]]], object], cell: Array,
) -> Any:  # fmt: skip
    """A dask array, of which `join` makes each chunk from the job's results on its blocks.

    A `cell` has the type and the length of its last axis. No layer is read or broadcast.
    """
    import dask
    import dask.array

    count = len(chunks)
    axes = {name: layer.axes for name, layer in layers.items()}
    others = {name: layer for name, layer in layers.items() if not is_dask(layer.source)}
    names = [name for name in layers if name not in others]

    def work(positions: Sequence[Array], pieces: Sequence[Any]) -> object:
        tile = tuple(slice(int(x[0]), int(x[-1]) + 1) for x in positions)
        parts = {name: layer.read(tile) for name, layer in others.items()}
        return join(tile, _of_tile(job, tile, axes, parts | dict(zip(names, pieces, strict=True))))

    # As a node of its own, the work, which holds the model, goes to each worker only once.
    arguments: list[Any] = [dask.delayed(work, traverse=False), None, count, None]
    for axis, sizes in enumerate(chunks):
        arguments += _unfused(dask.array.arange(sum(sizes), chunks=(sizes,))), (axis,)
    for layer in map(layers.__getitem__, names):
        own = tuple(chunks[axis] if axis in layer.spans else 1 for axis in layer.axes)
        source = layer.source.rechunk(own)
        is_shared = source.npartitions < math.prod(map(len, chunks))
        arguments += _unfused(source) if is_shared else source, layer.axes
    return dask.array.blockwise(
        _predict, tuple(range(count + 1)), *arguments, new_axes={count: len(cell)},
        align_arrays=False, meta=np.empty((0,) * (count + 1), cell.dtype),
    )  # fmt: skip


def _unfused(array: Any) -> Any:
    """The array behind a step that dask does not fuse, for chunks that several tasks need.

    Fusing would read a chunk once for each, and list all tasks even to compute a few.
    """
    return array.blocks[()]


def _predict(work: Callable[..., object], count: int, *arrays: Any) -> object:
    """One task. The first `count` arrays are its cells' positions along each axis."""
    return work(arrays[:count], arrays[count:])


def picked(values: Any, columns: int | Array) -> Any:
    """One or some positions along the last axis. Dask's own indexing would list all its chunks."""
    if not is_dask(values):
        return values[..., columns]
    take = partial(np.take, indices=columns, axis=-1)
    if isinstance(columns, int):
        return values.map_blocks(take, drop_axis=-1, meta=np.empty(0, values.dtype))
    chunks = *values.chunks[:-1], len(columns)
    return values.map_blocks(take, chunks=chunks, meta=np.empty(0, values.dtype))


def relative(block: Block, tile: Block) -> Block:
    """Where a block lies within its tile."""
    pairs = zip(block, tile, strict=True)
    return tuple(slice(x.start - span.start, x.stop - span.start) for x, span in pairs)


def _grown(steps: Sequence[int], shape: Sequence[int]) -> list[int]:
    """Multiples of the steps that hold enough cells to repay a call, the last axis first."""
    size = list(map(min, steps, shape))
    for axis in reversed(range(len(shape))):
        size[axis] = min(shape[axis], size[axis] * max(_CELLS // math.prod(size), 1))
    return size


def _split(whole: Block, size: Sequence[int]) -> Iterator[Block]:
    return itertools.product(*(
        [slice(start, min(start + step, span.stop)) for start in range(span.start, span.stop, step)]
        for span, step in zip(whole, size, strict=True)
    ))  # fmt: skip


def _in_turn(
    job: Job[Done], layers: Mapping[str, Layer], tiles: Iterator[Block], shape: tuple[int, ...]
) -> Iterator[tuple[Block, Done]]:
    """The results block by block, reading each tile when it is needed."""
    # An axis that few layers have, such as time, runs fastest, so that the others stay in memory.
    order = sorted(range(len(shape)), key=lambda k: -sum(k in x.spans for x in layers.values()))
    axes = {name: layer.axes for name, layer in layers.items()}
    places: dict[str, Block] = {}
    parts: dict[str, Array] = {}

    for tile in sorted(tiles, key=lambda tile: [tile[axis].start for axis in order]):
        for name, layer in layers.items():
            if places.get(name) != (place := layer.within(tile)):
                places[name], parts[name] = place, layer.read(tile)
        yield from _of_tile(job, tile, axes, parts)


def _of_tile(
    job: Job[Done], tile: Block, axes: Mapping[str, tuple[int, ...]], parts: Mapping[str, Any]
) -> Iterator[tuple[Block, Done]]:
    shape = [span.stop - span.start for span in tile]
    spread = {name: _spread(ordinary(part), axes[name], shape) for name, part in parts.items()}
    for block in _split(tile, _grown([1] * len(shape), shape)):
        inside = relative(block, tile)
        yield block, job({name: values[inside].ravel() for name, values in spread.items()})


def _spread(part: Any, axes: tuple[int, ...], shape: list[int]) -> Array:
    """A view with the raster's axes."""
    absent = [axis for axis in range(len(shape)) if axis not in axes]
    ordered = np.asarray(part).transpose(np.argsort(axes).tolist())
    return np.broadcast_to(np.expand_dims(ordered, absent), shape)
