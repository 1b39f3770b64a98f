"""From scores to a list of distinct, available items."""

import numpy as np

from mocrb.kernel import kernel, vector_kernel

BLOCK = 64  # items whose highest score is kept, so that a pick reads few of them
LOWEST = -3e38  # an available item's least score; -inf marks the others


@kernel
def choose(scores: np.ndarray, available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each rank's best remaining item, with ties settled by that rank's uniform draw.

    `scores` has a row per rank, or one for all. The list starts with -1 if a score is NaN.
    """
    n_items, n_blocks = len(available), -(-len(available) // BLOCK)
    slate = np.empty(len(draws), np.int64)
    row, tops = np.empty(n_blocks * BLOCK, scores.dtype), np.empty(n_blocks, scores.dtype)
    blocks = row.reshape(n_blocks, BLOCK)
    for item in range(n_items, len(row)):
        row[item] = -np.inf
    for k in range(len(slate)):
        if k < len(scores):
            if _mask(scores[k], available, row):
                slate[0] = -1
                return slate
            for above in range(k):
                row[slate[above]] = -np.inf
            for block in range(n_blocks):
                tops[block] = highest(blocks[block])
        best = highest(tops)
        if best == -np.inf:
            slate[k] = filler(slate, k)
            continue
        slate[k] = _tied(blocks, tops, best, draws[k])
        row[slate[k]] = -np.inf
        tops[slate[k] // BLOCK] = highest(blocks[slate[k] // BLOCK])
    return slate


@kernel
def filler(slate: np.ndarray, k: int) -> int:
    """The first item that is not among the k placed; for when no available item is left."""
    item = 0
    while _count(slate[:k], item):
        item += 1
    return item


@vector_kernel
def highest(values: np.ndarray) -> float:
    top = values[0]
    for i in range(len(values)):
        top = values[i] if values[i] > top else top
    return top


@kernel
def _mask(scores: np.ndarray, available: np.ndarray, row: np.ndarray) -> bool:
    lowest, excluded, has_nan = np.float32(LOWEST), np.float32(-np.inf), False
    for item in range(len(scores)):
        score = scores[item]
        has_nan |= score != score
        row[item] = (score if score > lowest else lowest) if available[item] else excluded
    return has_nan


@kernel
def _count(values: np.ndarray, wanted: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] == wanted
    return count


@kernel
def _tied(blocks: np.ndarray, tops: np.ndarray, best: float, draw: float) -> int:
    """One of the items that score `best`, each as likely as the others."""
    n_tied = 0
    for block in range(len(tops)):
        if tops[block] == best:
            n_tied += _count(blocks[block], best)
    skip = int(draw * n_tied)
    for block in range(len(tops)):
        if tops[block] == best:
            here = _count(blocks[block], best)
            if skip >= here:
                skip -= here
                continue
            for place in range(BLOCK):
                skip -= blocks[block, place] == best
                if skip < 0:
                    return block * BLOCK + place
    return 0
