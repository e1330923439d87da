"""Where to split: the admissible cut of a number, or division of levels, that explains most."""

from gamboost.arrays import Array
from gamboost.jit.compile import kernel
from gamboost.trees.node import ROWS, SCORE, SIZE, TIE, WEIGHT, Node, between, sum_by_level

MOST_SEARCHED = 30  # levels in a node, up to which the best of all divisions is found


@kernel
def best_cut(node: Node, x: Array, ordered: Array, least: float) -> tuple[float, float]:
    """The gain, and the largest value on the left. `ordered` holds positions in the node."""
    best = cut = size = weight = score = 0.0
    for k in range(node.rows.size - 1):
        size += node.sizes[ordered[k]]
        weight += node.weights[ordered[k]]
        score += node.scores[ordered[k]]
        # Few cuts beat the best so far, and this test needs no division.
        if score * score * node.weight > (1 + TIE) * best * weight * (node.weight - weight):
            here, following = x[node.rows[ordered[k]]], x[node.rows[ordered[k + 1]]]
            gain = between(node, weight, score)
            if here < following and least <= size <= node.size - least and gain > best:
                best, cut = gain, here
    return best, cut


@kernel
def best_division(
    node: Node, codes: Array, least: float, sums: Array, ranked: Array, sides: Array
) -> float:
    """The gain. `sides` gets the levels that go left; absent ones follow most of the rows."""
    sum_by_level(node, codes, sums)
    ranked = ranked[: _rank_by_falling_mean(sums, ranked)]
    # Unless `least` forbids it, the best division is a cut in this order (Fisher 1958).
    best, count = _best_prefix(node, sums, ranked, least, 0.0, 0.0, 0.0)
    for k in range(ranked.size):
        sides[ranked[k]] = k < count
    if ranked.size <= MOST_SEARCHED:
        best = _searched(node, sums, ranked, least, best, sides)
    first, lead = ranked[0], 0.0
    for level in ranked:
        first = min(first, level)
    stays = sides[first]  # on the left
    for level in ranked:
        sides[level] = sides[level] == stays
        lead += sums[level, ROWS] if sides[level] else -sums[level, ROWS]
    for level in range(len(sums)):
        if not sums[level, ROWS]:
            sides[level] = lead > 0
    return best


@kernel
def _rank_by_falling_mean(sums: Array, work: Array) -> int:
    """The levels that occur, by Shell's sort, which needs no memory. Returns their number."""
    count = 0
    for level in range(len(sums)):
        if sums[level, ROWS]:
            work[count] = level
            count += 1
    gap = count
    while gap > 1:
        gap = gap // 3 + 1
        for k in range(gap, count):
            level, place = work[k], k
            mean = sums[level, SCORE] / sums[level, WEIGHT]
            while place >= gap:
                before = work[place - gap]
                if sums[before, SCORE] / sums[before, WEIGHT] >= mean:
                    break
                work[place], place = before, place - gap
            work[place] = level
    return count


@kernel
def _best_prefix(
    node: Node, sums: Array, levels: Array, least: float, size: float, weight: float, score: float
) -> tuple[float, int]:
    """The most that a side with these sums gains by taking the first few `levels`, and how many."""
    best, count = 0.0, 0
    for k in range(levels.size + 1):
        gain = between(node, weight, score) if score > 0 else 0.0
        if gain > best and least <= size <= node.size - least:
            best, count = gain, k
        if k < levels.size:
            size += sums[levels[k], SIZE]
            weight += sums[levels[k], WEIGHT]
            score += sums[levels[k], SCORE]
    return best, count


@kernel
def _searched(
    node: Node, sums: Array, ranked: Array, least: float, best: float, sides: Array
) -> float:
    """Branch and bound, with the result of trying every division.

    The bits of `chosen` are those of the first `decided` levels that join the higher side. No way
    to go on gains more than the best prefix of the other levels would, if it were admissible.
    """
    chosen, decided, first_code = 0, 0, 1 << 62
    while True:
        size = weight = score = barred = heaviest = 0.0
        for k in range(ranked.size):
            if k >= decided:
                heaviest = max(heaviest, sums[ranked[k], SIZE])
            elif chosen >> k & 1:
                size += sums[ranked[k], SIZE]
                weight += sums[ranked[k], WEIGHT]
                score += sums[ranked[k], SCORE]
            else:
                barred += sums[ranked[k], SIZE]
        bound, _ = _best_prefix(node, sums, ranked[decided:], -1.0, size, weight, score)
        most = node.size - least
        feasible = max(size, barred) <= most and min(size, barred) + heaviest <= most
        if feasible and bound > 0 and bound >= (1 - TIE) * best:
            if decided < ranked.size:
                chosen, decided = chosen | 1 << decided, decided + 1
                continue
            code = _place_in_enumeration(ranked, chosen)
            if bound > (1 + TIE) * best or code < first_code:
                best, first_code = bound, code
                for k in range(ranked.size):
                    sides[ranked[k]] = chosen >> k & 1
        if not chosen:
            return best
        while not chosen >> (decided - 1):
            decided -= 1
        chosen ^= 1 << (decided - 1)


@kernel
def _place_in_enumeration(ranked: Array, chosen: int) -> int:
    """Ties go to the first division in R's order: the first level stays, and bits move others."""
    code = 0
    for k in range(ranked.size):
        earlier = 0
        for other in ranked:
            earlier += other < ranked[k]
        code |= (chosen >> k & 1) << earlier
    return code ^ ((1 << ranked.size) - 1) if code & 1 else code
