"""Filter and refine: `ItemRidge`'s best list from quantised scores, with only a few items scored exactly.

1. The 16-bit table scores every item, with an error bound.
2. An item is ruled out for rank k if its upper bound is below the lower bounds of k others.
3. The rest are scored exactly. The list is the one that exact scores of all items would give.
"""

import math
from functools import cached_property

import numpy as np

from mocrb.agents.estimators.algebra import dot, quadratic_form
from mocrb.agents.estimators.instructions import prefetch
from mocrb.agents.estimators.quantised_table import QuantisedTable, blank_table, quantised_bounds
from mocrb.agents.estimators.ridge import GATHER_COST, ItemRidge
from mocrb.agents.estimators.ridge_table import Models
from mocrb.agents.estimators.utility import RankScores, UserUtility, rank_scores
from mocrb.choosing import BLOCK, count_marked, marked
from mocrb.kernel import expected_trials, in_place, is_compiled, kernel, vector_kernel

ROUNDING = 1e-6  # more than float32 arithmetic adds to a score near 1
# The 16-bit table holds unlearned models too, and each rank leaves a few items to score again. So it is faster only
# from this many entries, this share of the models learned, and this many items for each rank.
MIN_ENTRIES, MIN_LEARNED, MIN_ITEMS_PER_RANK = 500_000, 0.9, 100
ENTRIES_TO_REPAY_COMPILING = 5e10  # over all trials: about 45,000 trials at the paper's size


class Screen:
    def __init__(self, ridge: ItemRidge, slate_size: int) -> None:
        self.ridge, self.slate_size, self.table = ridge, slate_size, blank_table(*ridge.theta.shape)
        is_large = ridge.columns.size >= MIN_ENTRIES and ridge.lengths.shape[1] >= MIN_ITEMS_PER_RANK * slate_size
        self.min_learned = MIN_LEARNED * ridge.lengths.size if is_large else math.inf

    @cached_property
    def is_worth_compiling(self) -> bool:
        return expected_trials.get() * self.ridge.columns.size >= ENTRIES_TO_REPAY_COMPILING or is_compiled(_shortlist)

    def shortlist(
        self, context: np.ndarray, alpha: float, utility: UserUtility | None, available: np.ndarray
    ) -> tuple[np.ndarray | None, bool]:
        """Items, and whether they are the best list itself.

        If they are not, they ascend, and include every item that the list could hold. They are None where screening
        would not be faster than scoring all items.
        """
        ridge = self.ridge
        if not alpha or ridge.n_learned < self.min_learned or count_marked(available) * GATHER_COST <= len(available):
            return None, False
        if not self.is_worth_compiling:
            return None, False
        items, is_list = _shortlist(
            ridge.models, self.table, ridge.changed, ridge.parts(context), alpha, utility, available, self.slate_size
        )
        return items if len(items) >= self.slate_size else None, is_list


@kernel
def _shortlist(
    models: Models,
    table: QuantisedTable,
    changed: np.ndarray,
    parts: np.ndarray,
    alpha: float,
    utility: UserUtility | None,
    available: np.ndarray,
    slate_size: int,
) -> tuple[np.ndarray, bool]:
    quantised, errors = quantised_bounds(models, table, changed, parts, alpha)
    items, slate = _contenders(rank_scores(quantised, utility), errors, available), np.empty(slate_size, np.int64)
    exact = rank_scores(_exact_bounds(models, parts, alpha, items, quantised), utility)
    if exact.values.shape[1] >= slate_size and _fill_unless_tied(exact, items, slate):
        return slate, True
    return items, False


@vector_kernel
def _contenders(scores: RankScores, errors: np.ndarray, available: np.ndarray) -> np.ndarray:
    """The available items that could be in the list, ascending. Each score that cannot win becomes -inf.

    `errors` (A,) bound the errors of the estimates behind the scores.
    """
    rows, slope = scores.rows, scores.lipschitz
    n_items, stride = len(available), max(BLOCK, 4 * len(rows))
    tops, keep, steepest = np.empty(stride, np.float32), np.zeros(n_items, np.int8), np.float32(slope)
    for k in range(len(rows)):
        row, is_last = scores.values[rows[k]], True
        for below in range(k + 1, len(rows)):
            is_last &= rows[below] != rows[k]
        if not is_last:  # of the ranks that share a row, the last needs the most contenders
            continue
        for place in range(stride):
            tops[place] = -np.inf
        for start in range(0, n_items, stride):
            for place in range(min(stride, n_items - start)):
                at = np.uint64(start + place)
                lower = row[at] - steepest * errors[at] if available[at] else np.float32(-np.inf)
                tops[place] = lower if lower > tops[place] else tops[place]
        # k + 1 items surely score more than this.
        threshold = np.float32(_just_below(float(_nth_highest(tops, k + 1)), slope))
        for item in range(n_items):
            could_win = (row[item] + steepest * errors[item] >= threshold) & (available[item] != 0)
            row[item] = row[item] if could_win else np.float32(-np.inf)
            keep[item] |= could_win
    return marked(keep)


@vector_kernel
def _exact_bounds(
    models: Models, parts: np.ndarray, alpha: float, items: np.ndarray, quantised: np.ndarray
) -> np.ndarray:
    """The columns `items` of `quantised`, computed from the models themselves wherever they are above -inf.

    The result has no columns if a pass over the float32 table would be faster.
    """
    inverse, theta, slot_of, prior = models.inverse, models.theta, models.slot_of, models.prior
    n_wanted, z = 0, np.empty(len(prior))
    for group in range(len(theta)):
        for item in items:
            if quantised[group, item] > -np.inf and n_wanted * GATHER_COST <= quantised.size:
                n_wanted += 1
                prefetch(inverse[group, max(slot_of[group, item], 0)])
                prefetch(theta[group, max(slot_of[group, item], 0)])
    exact = np.empty((len(theta), len(items) if n_wanted * GATHER_COST <= quantised.size else 0), np.float32)
    for group in range(len(theta)):
        for n in range(exact.shape[1]):
            item, exact[group, n] = items[n], -np.inf
            if quantised[group, item] > -np.inf:
                slot, z[-1] = slot_of[group, item], models.lengths[group, item]
                for i in range(parts.shape[-1]):
                    z[i] = parts[group, i] if parts.ndim == 2 else parts[item, min(group, parts.shape[1] - 1), i]
                variance = quadratic_form(inverse[group, slot] if slot >= 0 else prior, z)
                mean = dot(theta[group, slot], z) if slot >= 0 else 0.0
                exact[group, n] = mean + alpha * math.sqrt(max(variance, 0.0))
    return exact


@kernel
def _fill_unless_tied(scores: RankScores, items: np.ndarray, slate: np.ndarray) -> bool:
    """Give each rank its best remaining one of `items`. Returns False at a rank where rounding could decide."""
    is_placed = np.zeros(len(items), np.bool_)
    for k in range(len(slate)):
        winner, best, second = 0, -np.inf, -np.inf
        for n in range(len(items)):
            score = -np.inf if is_placed[n] else scores.values[scores.rows[k], n]
            if score > best:
                winner, best, second = n, score, best
            elif not score <= second:
                second = score
        if not second < _just_below(best, scores.lipschitz):
            return False
        slate[k], is_placed[winner] = items[winner], True
    return True


@kernel
def _just_below(score: float, slope: float) -> float:
    return score - ROUNDING * (1 + slope + abs(score))


@in_place
@vector_kernel
def _nth_highest(values: np.ndarray, count: int) -> np.float32:
    """The `count`th highest of `values`."""
    threshold = np.float32(-np.inf)
    for place in range(len(values)):
        if values[place] > threshold:
            n_as_high = np.int32(0)
            for other in range(len(values)):
                n_as_high = np.int32(n_as_high + (values[other] >= values[place]))
            threshold = values[place] if n_as_high >= count else threshold
    return threshold
