"""All columns of a refit: those of its terms, then a constant for each *layer*.

A layer is a predictor, or the predictor of one class.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise

import numpy as np

from gamboost.arrays import Array, in_chunks
from gamboost.fit.fit import Structure
from gamboost.inference.refit.blocks import Block, least_df
from gamboost.inference.refit.products import Products
from gamboost.linalg.blocks import LEAST_COLUMNS, product

_CELLS = 2**23  # of the columns that are held at a time
_ROWS_PER_DF = 5


class RefitColumns:
    def __init__(self, structure: Structure, blocks: Sequence[Block], weights: Array) -> None:
        self.structure, self.size = structure, len(weights)
        self.layers = len(structure.predictors) * structure.outputs
        centred = [_is_centred(structure, k, blocks) for k in range(len(structure.predictors))]
        # The baseline hazard, or the thresholds, may stand in the constant's place.
        self.constants = np.repeat(centred, structure.outputs) * structure.family.has_constant
        blocks = [
            x.centred() if centred[structure.parameter_of(x.term)] else x.uncentred()
            for x in blocks
        ]
        if not structure.linear:
            blocks = _without_shared(structure, blocks, weights / weights.sum())
        self.blocks = [block for block in blocks if block.width]
        self.least_df = sum(least_df(structure, block.term) for block in self.blocks)
        # Where rows are few for the terms, a gentle bend is lost in the noise anyway.
        ample = weights.sum() * self.layers / max(_ROWS_PER_DF * self.least_df, 1)
        self.bend_share = float(np.clip(ample, 0.5, 1))
        edges = [0, *accumulate(block.width for block in self.blocks)]
        self.spans, self.width = [slice(*x) for x in pairwise(edges)], edges[-1] + self.layers
        self.penalty = np.concatenate([*(x.penalty for x in self.blocks), np.zeros(self.layers)])
        self.squares = np.concatenate([*(x.squares for x in self.blocks), self.constants])
        first = [np.full(x.width, self.layers_of(x).start) for x in self.blocks]
        self.layer = np.concatenate([*first, np.arange(self.layers)])  # of each column
        widths = [*(x.width for x in self.blocks), self.layers]
        self.block = np.repeat(np.arange(len(widths)), widths)  # likewise; the constants come last

    def by_block(self, values: Array) -> Array:
        """The sums over each block's columns."""
        return np.bincount(self.block, values)[:-1]

    def layers_of(self, block: Block) -> slice:
        first = self.structure.parameter_of(block.term)
        return slice(first, first + self.structure.outputs)

    @cached_property
    def constraints(self) -> Array:
        """C, where Cθ ≥ 0."""
        each = [
            np.pad(x.matrix @ block.vectors, [(0, 0), (span.start, self.width - span.stop)])
            for block, span in zip(self.blocks, self.spans, strict=True)
            if (x := block.basis.constraint)
        ]
        return np.vstack([np.zeros((0, self.width)), *each])

    @cached_property
    def is_constrained(self) -> Array:
        return np.count_nonzero(self.constraints, axis=0) > 0

    @cached_property
    def widest_factor(self) -> int | None:
        """Any block of many levels on which the information is diagonal before centring."""
        if self.structure.random_terms or self.layers > self.constants.sum():
            return None
        widths = [x.width * (x.has_separate_levels and not x.basis.constraint) for x in self.blocks]
        return int(np.argmax(widths)) if max(widths, default=0) >= LEAST_COLUMNS else None

    @cached_property
    def products(self) -> Products:
        each: list[list[tuple[Block, slice]]] = [[] for _ in self.structure.predictors]
        for block, span in zip(self.blocks, self.spans, strict=True):
            each[self.structure.parameter_of(block.term)].append((block, span))
        constants = np.pad(np.diag(1.0 * self.constants), [(0, 0), (self.width - self.layers, 0)])
        return Products(each, constants, self.size)

    def on(self, rows: Array) -> Array:
        """Layers × rows × columns."""
        x = np.zeros((self.layers, len(rows), self.width))
        x[:, :, -self.layers :] = np.diag(self.constants)[:, None]
        for block, span in zip(self.blocks, self.spans, strict=True):
            x[self.layers_of(block), :, span] = block.on(rows)
        return x

    def chunks(self) -> Iterator[tuple[Array, Array]]:
        """Some rows at a time, with their columns."""
        for rows in in_chunks(self.size, self.layers * self.width, _CELLS):
            yield rows, self.on(rows)

    def totals(self, theta: Array) -> dict[int, Array]:
        """The terms' coefficients, for a vector or for each column of a matrix."""
        pairs = zip(self.blocks, self.spans, strict=True)
        return {block.term: product(block.vectors, theta[span]) for block, span in pairs}

    def offsets(self, theta: Array) -> Array:
        """Likewise the layers' constants, which take back the centring."""
        found = np.diag(self.constants) @ theta[self.width - self.layers : self.width]
        for block, span in zip(self.blocks, self.spans, strict=True):
            found[self.layers_of(block)] -= block.means @ theta[span]
        return found


def _is_centred(structure: Structure, k: int, blocks: Sequence[Block]) -> bool:
    """False if predictor k goes through the origin, or through a start that was given."""
    if not (structure.roles.of(k).has_given_start and structure.family.has_constant):
        return True
    terms = structure.predictors[k].terms
    is_within = any(x.is_constant.any() for x in blocks if x.term in terms)
    return is_within or "constant" in structure.terms.kinds[terms]


def _without_shared(structure: Structure, blocks: list[Block], shares: Array) -> list[Block]:
    """No data can split a line between bols(x) and bbs(x), so the simpler term gets all of it."""
    done: list[tuple[set[tuple[int, str]], Block]] = []
    for block in sorted(blocks, key=lambda x: (len(x.basis.variables), x.width)):
        k = structure.parameter_of(block.term)
        read = {(k, name) for name in structure.columns([block.term])}
        others = [x for theirs, x in done if read & theirs and x.is_free.any()]
        if others and (count := np.count_nonzero(block.is_free)):
            gram = _free_gram([block, *others], shares)
            cross, theirs = gram[:count, count:], gram[count:, count:]
            taken = cross @ np.linalg.pinv(theirs, 1e-10, hermitian=True) @ cross.T
            left, rotation = np.linalg.eigh(gram[:count, :count] - taken)
            (is_shared := np.zeros(block.width, bool))[block.is_free] = left < 1e-9
            block = block.rotated(rotation).without(is_shared)
        done.append((read, block))
    return sorted((block for _, block in done), key=lambda block: block.term)


def _free_gram(blocks: Sequence[Block], shares: Array) -> Array:
    width = sum(int(block.is_free.sum()) for block in blocks)
    gram = np.zeros((width, width))
    for rows in in_chunks(len(shares), width * len(blocks[0].means), _CELLS):
        x = np.concatenate([block.on(rows, block.is_free) for block in blocks], axis=2)
        flat = (x * np.sqrt(shares[rows, None])).reshape(-1, width)
        gram += flat.T @ flat
    return gram
