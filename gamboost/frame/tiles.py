"""Work on raster layers, a block of cells at a time. Lazy layers are read by their chunks."""

import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from gamboost.arrays import Array
from gamboost.frame.series import ordinary

Block: TypeAlias = tuple[slice, ...]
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


def is_dask(values: object) -> bool:
    return "dask.array" in sys.modules and isinstance(values, sys.modules["dask.array"].Array)


def on_blocks(
    job: Job[Done], layers: Mapping[str, Layer], shape: tuple[int, ...]
) -> Iterator[tuple[Block, Done]]:
    """Where each block lies, and what the job makes of it."""
    each = list(layers.values())
    has_dask = any(is_dask(layer.source) for layer in each)
    # Dask keeps a chunk while any tile needs it. Without it, a tile must hold whole chunks.
    choose = min if has_dask else max
    leading = [layer.spans for layer in each if is_dask(layer.source) or not has_dask]
    steps = [choose((x[k] for x in leading if k in x), default=1) for k in range(len(shape))]
    size = _grown(steps, shape)
    tiles = _split(tuple(slice(0, n) for n in shape), size)
    return _by_dask(job, layers, tiles, size) if has_dask else _in_turn(job, layers, tiles, shape)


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
    # An axis that few layers have, such as time, runs fastest, so that the others stay in memory.
    """The results block by block, reading each tile when it is needed."""
    order = sorted(range(len(shape)), key=lambda k: -sum(k in x.spans for x in layers.values()))
    axes = {name: layer.axes for name, layer in layers.items()}
    places: dict[str, Block] = {}
    parts: dict[str, Array] = {}

    for tile in sorted(tiles, key=lambda tile: [tile[axis].start for axis in order]):
        for name, layer in layers.items():
            if places.get(name) != (place := layer.within(tile)):
                places[name], parts[name] = place, ordinary(layer.source[(*place, ...)])
        yield from _of_tile(job, tile, axes, parts)


def _by_dask(
    job: Job[Done], layers: Mapping[str, Layer], tiles: Iterator[Block], size: list[int]
) -> Iterator[tuple[Block, Done]]:
    """The results from one graph, since a layer may need all of another, as if standardised."""
    import dask

    def reader(layer: Layer) -> Callable[[Block], object]:
        if not is_dask(layer.source):
            whole = dask.delayed(layer.source, traverse=False)
            return lambda tile: dask.delayed(operator.getitem)(whole, (*layer.within(tile), ...))
        steps = [size[axis] for axis in layer.axes]
        pieces = layer.source.rechunk(tuple(steps)).to_delayed(optimize_graph=False)
        return lambda tile: pieces[
            tuple(x.start // step for x, step in zip(layer.within(tile), steps, strict=True))
        ]

    readers = {name: reader(layer) for name, layer in layers.items()}
    axes = {name: layer.axes for name, layer in layers.items()}
    # As a node of its own, the job, which holds the model, goes to each worker only once.
    work = partial(
        dask.delayed(lambda *args: list(_of_tile(*args))), dask.delayed(job, traverse=False)
    )

    tasks = [
        work(tile, axes, {name: read(tile) for name, read in readers.items()}) for tile in tiles
    ]
    return itertools.chain.from_iterable(dask.compute(*tasks))


def _of_tile(
    job: Job[Done], tile: Block, axes: Mapping[str, tuple[int, ...]], parts: Mapping[str, Any]
) -> Iterator[tuple[Block, Done]]:
    shape = [span.stop - span.start for span in tile]
    spread = {name: _spread(ordinary(part), axes[name], shape) for name, part in parts.items()}
    for block in _split(tile, _grown([1] * len(shape), shape)):
        pairs = zip(block, tile, strict=True)
        inside = tuple(slice(x.start - span.start, x.stop - span.start) for x, span in pairs)
        yield block, job({name: values[inside].ravel() for name, values in spread.items()})


def _spread(part: Any, axes: tuple[int, ...], shape: list[int]) -> Array:
    """A view with the raster's axes."""
    absent = [axis for axis in range(len(shape)) if axis not in axes]
    ordered = np.asarray(part).transpose(np.argsort(axes).tolist())
    return np.broadcast_to(np.expand_dims(ordered, absent), shape)
