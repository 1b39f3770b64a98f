"""From scores to a list of distinct, available items."""

from typing import Any

import numpy as np

from mocrb.kernel import borrowing, kernel, vector_kernel

BLOCK = 64  # items whose highest score is kept, so that a pick reads few of them
LOWEST = -3e38  # an available item's least score; -inf marks the others


@kernel
def choose(scores: np.ndarray, available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each rank's best remaining item, with ties settled by that rank's uniform draw.

    `scores` has a row per rank, or one for all. The list starts with -1 if a score is NaN.
    """
    rows = np.empty(len(draws), np.int64)
    for k in range(len(rows)):
        rows[k] = k if k < len(scores) else len(scores) - 1
    return choose_by_rows(scores, rows, available, draws)


@kernel
def choose_by_rows(scores: np.ndarray, rows: np.ndarray, available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`choose`, where rank k goes by `scores[rows[k]]`. Neighbours that share a row share the work."""
    n_items, n_blocks = len(available), -(-len(available) // BLOCK)
    slate = np.empty(len(draws), np.int64)
    row, tops = np.empty(n_blocks * BLOCK, scores.dtype), np.empty(n_blocks, scores.dtype)
    for item in range(n_items, len(row)):
        row[item] = -np.inf
    for k in range(len(slate)):
        if k == 0 or rows[k] != rows[k - 1]:
            if _mask(scores[rows[k]], available, row):
                slate[0] = -1
                return slate
            for above in range(k):
                row[slate[above]] = -np.inf
            _find_tops(row, tops, np.int64(0), n_blocks)
        best = highest(tops)
        slate[k] = filler(slate, k) if best == -np.inf else _tied(row, tops, best, draws[k])
        row[slate[k]] = -np.inf
        _find_tops(row, tops, slate[k] // BLOCK, slate[k] // BLOCK + 1)
    return slate


@borrowing
@kernel
def count_marked(flags: np.ndarray) -> int:
    """How many of the bytes are not 0."""
    total: Any = 0
    for start in range(0, len(flags) - 127, 128):
        count = np.uint8(0)  # a narrow sum runs on wide vectors
        for place in range(128):
            count = np.uint8(count + (flags[np.uint64(start + place)] != 0))
        total += np.int64(count)
    for place in range(len(flags) // 128 * 128, len(flags)):
        total += flags[place] != 0
    return total


@kernel
def marked(flags: np.ndarray) -> np.ndarray:
    """The places of the bytes that are not 0."""
    places = np.empty(count_marked(flags), np.int64)
    find_marked(flags, places)
    return places


@borrowing
@kernel
def find_marked(flags: np.ndarray, places: np.ndarray) -> None:
    """Fill `places`, which is as long as `count_marked` says. Reading whole words passes quickly over zeros."""
    words, found = flags[: len(flags) // 32 * 32].view(np.uint64), 0
    for block in range(len(words) // 4):
        any_set = np.uint64(0)
        for word in range(4):
            any_set |= words[np.uint64(4 * block + word)]
        for place in range(32 * block, 32 * block + 32 if any_set else 0):
            if flags[np.uint64(place)]:
                places[found], found = place, found + 1
    for place in range(8 * len(words), len(flags)):
        if flags[place]:
            places[found], found = place, found + 1


@borrowing
@kernel
def filler(slate: np.ndarray, k: int) -> int:
    """The first item that is not among the k placed; for when no available item is left."""
    for item in range(k):
        is_placed = False
        for above in range(k):
            is_placed |= slate[above] == item
        if not is_placed:
            return item
    return k


@borrowing
@vector_kernel
def highest(values: np.ndarray) -> float:
    top = values[0]
    for i in range(len(values)):
        top = values[i] if values[i] > top else top
    return top


@borrowing
@kernel
def _mask(scores: np.ndarray, available: np.ndarray, row: np.ndarray) -> bool:
    lowest, excluded, has_nan = np.float32(LOWEST), np.float32(-np.inf), False
    for item in range(len(scores)):
        score = scores[item]
        has_nan |= score != score
        row[item] = (score if score > lowest else lowest) if available[item] else excluded
    return has_nan


@borrowing
@vector_kernel
def _find_tops(row: np.ndarray, tops: np.ndarray, first: int | np.int64, end: int) -> None:
    for block in range(first, end):
        start = np.uint64(block * BLOCK)  # unsigned, which spares the test for a negative index
        top = row[start]
        for place in range(BLOCK):
            score = row[start + np.uint64(place)]
            top = score if score > top else top
        tops[block] = top


@kernel
def _tied(row: np.ndarray, tops: np.ndarray, best: float, draw: float) -> int:
    """One of the items that score `best`, each as likely as the others."""
    counts, n_tied = np.empty(len(tops), np.int64), 0
    for block in range(len(tops)):
        count = 0
        if tops[block] == best:
            for place in range(BLOCK):
                count += row[np.uint64(block * BLOCK + place)] == best
        counts[block] = count
        n_tied += count
    skip, block = np.int64(draw * n_tied), 0
    while skip >= counts[block]:
        skip -= counts[block]
        block += 1
    item = block * BLOCK - 1
    while skip >= 0:
        item += 1
        skip -= row[item] == best
    return item
