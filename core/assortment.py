"""The best list for a user who takes at most one item, by a multinomial logit with position bias.

With attraction v, value q, and e_k for how much rank k is looked at, a list is worth

    (q_0 + sum over k of e_k v_k q_k) / (1 + sum over k of e_k v_k)

where taking nothing has an attraction of 1 and the value q_0. A list is worth more than x exactly if
q_0 - x + sum of e_k v_k (q_k - x) > 0, and sorting by v (q - x) maximises that sum. Dinkelbach's method repeats this
with x at the last list's worth, and ends at the exact optimum after a few rounds.
"""

import numpy as np

from mocrb.kernel import kernel


@kernel
def best_assortment(
    attractions: np.ndarray, values: np.ndarray, null_value: float, examination: np.ndarray, slate: np.ndarray
) -> float:
    """The worth of the best list of the (n,) items, whose places it writes to the (K,) `slate`.

    `examination` (K,) must not rise. With fewer than K items, the rest of `slate` is left as it was.
    """
    length, worth = min(len(slate), len(values)), null_value
    if not length:
        return worth
    gains = np.empty(length)
    for attempt in range(len(values) * length + 1):  # far more than it takes; NaN must not loop for ever
        for item in range(len(values)):  # an insertion into the sorted top K
            gain, k = attractions[item] * (values[item] - worth), min(item, length)
            while k and gain > gains[k - 1]:
                if k < length:
                    gains[k], slate[k] = gains[k - 1], slate[k - 1]
                k -= 1
            if k < length:
                gains[k], slate[k] = gain, item
        total, mass = null_value, 1.0
        for k in range(length):
            total += examination[k] * attractions[slate[k]] * values[slate[k]]
            mass += examination[k] * attractions[slate[k]]
        if attempt and total / mass <= worth:
            break
        worth = total / mass
    return worth


@kernel
def best_worths(
    attractions: np.ndarray, values: np.ndarray, offered: np.ndarray, null_values: np.ndarray, examination: np.ndarray
) -> np.ndarray:
    """(B,) `best_assortment` of each row of (B, n) items, among those that are `offered`."""
    worths, slate = np.empty(len(values)), np.empty(len(examination), np.int64)
    for row in range(len(values)):
        kept = offered[row]
        worths[row] = best_assortment(attractions[row][kept], values[row][kept], null_values[row], examination, slate)
    return worths
