"""From scores that may be a little off, to what `choose_by_rows` would make of the exact ones.

As there, rank k goes by `scores[rows[k]]`. A score moves by at most `slope` times the error of what it was made from.
"""

import numpy as np

from mocrb.choosing import BLOCK, marked
from mocrb.kernel import borrowing, kernel, vector_kernel

ROUNDING = 1e-6  # more than float32 arithmetic adds to a score near 1


@vector_kernel
def contenders(
    scores: np.ndarray, rows: np.ndarray, slope: float, doubts: np.ndarray, available: np.ndarray
) -> np.ndarray:
    """The available items that could be in the list, ascending. `doubts` (A,) are the items' greatest errors.

    Each score that cannot win becomes -inf.
    """
    n_items, stride = len(available), max(BLOCK, 4 * len(rows))
    tops, keep, steepest = np.empty(stride, np.float32), np.zeros(n_items, np.int8), np.float32(slope)
    for k in range(len(rows)):
        row, is_last = scores[rows[k]], True
        for below in range(k + 1, len(rows)):
            is_last &= rows[below] != rows[k]
        if not is_last:  # the last rank that has a row reaches deepest into it
            continue
        for place in range(stride):
            tops[place] = -np.inf
        for start in range(0, n_items, stride):
            for place in range(min(stride, n_items - start)):
                at = np.uint64(start + place)
                least = row[at] - steepest * doubts[at] if available[at] else np.float32(-np.inf)
                tops[place] = least if least > tops[place] else tops[place]
        bar = np.float32(_just_below(float(_reached_by(tops, k + 1)), slope))  # k + 1 items surely score more
        for item in range(n_items):
            could_win = (row[item] + steepest * doubts[item] >= bar) & (available[item] != 0)
            row[item] = row[item] if could_win else np.float32(-np.inf)
            keep[item] |= could_win
    return marked(keep)


@kernel
def fill_clearly(scores: np.ndarray, rows: np.ndarray, slope: float, items: np.ndarray, slate: np.ndarray) -> bool:
    """Give each rank its best remaining one of `items`. Returns False at a rank where rounding could decide."""
    is_placed = np.zeros(len(items), np.bool_)
    for k in range(len(rows)):
        winner, best, second = 0, -np.inf, -np.inf
        for n in range(len(items)):
            score = -np.inf if is_placed[n] else scores[rows[k], n]
            if score > best:
                winner, best, second = n, score, best
            elif not score <= second:
                second = score
        if not second < _just_below(best, slope):
            return False
        slate[k], is_placed[winner] = items[winner], True
    return True


@kernel
def _just_below(score: float, slope: float) -> float:
    return score - ROUNDING * (1 + slope + abs(score))


@borrowing
@vector_kernel
def _reached_by(values: np.ndarray, count: int) -> np.float32:
    """The `count`th highest of `values`."""
    bar = np.float32(-np.inf)
    for place in range(len(values)):
        if values[place] > bar:
            n_as_high = np.int32(0)
            for other in range(len(values)):
                n_as_high = np.int32(n_as_high + (values[other] >= values[place]))
            bar = values[place] if n_as_high >= count else bar
    return bar
