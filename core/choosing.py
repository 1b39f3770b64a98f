"""From scores to a list of distinct, available items."""

import numpy as np

from mocrb.kernel import in_place, kernel, vector_kernel

BLOCK = 64  # each block's highest score is kept, so that a pick reads few items
LOWEST = -3e38  # an available item's least score; -inf marks the others


@kernel
def choose(scores: np.ndarray, available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """Each rank's best remaining item, with ties broken by that rank's uniform draw.

    `scores` has a row per rank, or one for all. The list starts with -1 if a score is NaN.
    """
    rows = np.empty(len(draws), np.int64)
    for k in range(len(rows)):
        rows[k] = k if k < len(scores) else len(scores) - 1
    return choose_by_rows(scores, rows, available, draws)


@kernel
def choose_by_rows(scores: np.ndarray, rows: np.ndarray, available: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """`choose`, where rank k's scores are `scores[rows[k]]`. Adjacent ranks with the same row reuse its maxima."""
    n_items, n_blocks = len(available), -(-len(available) // BLOCK)
    slate = np.empty(len(draws), np.int64)
    row, maxima = np.empty(n_blocks * BLOCK, scores.dtype), np.empty(n_blocks, scores.dtype)
    for item in range(n_items, len(row)):
        row[item] = -np.inf
    for k in range(len(slate)):
        if k == 0 or rows[k] != rows[k - 1]:
            if _mask(scores[rows[k]], available, row):
                slate[0] = -1
                return slate
            for above in range(k):
                row[slate[above]] = -np.inf
            _block_maxima(row, maxima, np.int64(0), n_blocks)
        best = highest(maxima)
        slate[k] = filler(slate, k) if best == -np.inf else _break_tie(row, maxima, best, draws[k])
        row[slate[k]] = -np.inf
        _block_maxima(row, maxima, slate[k] // BLOCK, slate[k] // BLOCK + 1)
    return slate


@in_place
@kernel
def count_marked(flags: np.ndarray) -> int:
    """How many of the bytes are not 0."""
    total = 0
    for place in range(len(flags)):
        total += flags[place] != 0
    return total


@kernel
def marked(flags: np.ndarray) -> np.ndarray:
    """The indices of the bytes that are not 0. Reading whole words passes quickly over zeros."""
    places = np.empty(count_marked(flags), np.int64)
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
    return places


@in_place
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


@in_place
@vector_kernel
def highest(values: np.ndarray) -> float:
    top = values[0]
    for i in range(len(values)):
        top = values[i] if values[i] > top else top
    return top


@in_place
@kernel
def _mask(scores: np.ndarray, available: np.ndarray, row: np.ndarray) -> bool:
    lowest, excluded, has_nan = np.float32(LOWEST), np.float32(-np.inf), False
    for item in range(len(scores)):
        score = scores[item]
        has_nan |= score != score
        row[item] = (score if score > lowest else lowest) if available[item] else excluded
    return has_nan


@in_place
@vector_kernel
def _block_maxima(row: np.ndarray, maxima: np.ndarray, first: int | np.int64, end: int) -> None:
    for block in range(first, end):
        start = np.uint64(block * BLOCK)  # unsigned, which spares the test for a negative index
        top = row[start]
        for place in range(BLOCK):
            score = row[start + np.uint64(place)]
            top = score if score > top else top
        maxima[block] = top


@kernel
def _break_tie(row: np.ndarray, maxima: np.ndarray, best: float, draw: float) -> int:
    """One of the items that score `best`, each as likely as the others."""
    counts, n_tied = np.empty(len(maxima), np.int64), 0
    for block in range(len(maxima)):
        count = 0
        if maxima[block] == best:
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
