"""The few largest of many values, without sorting them all."""

import numpy as np

from mocrb.kernel import kernel


@kernel
def largest(values: np.ndarray, places: np.ndarray) -> int:
    """Fill `places` with those of the largest values, in descending order, and return how many there are.

    Of equal values the first wins. NaN is passed over.
    """
    n_kept = 0
    for new, value in enumerate(values):
        if value == value and (n_kept < len(places) or value > values[places[-1]]):
            n_kept = min(n_kept + 1, len(places))
            rank = n_kept - 1
            while rank and values[places[rank - 1]] < value:
                places[rank] = places[rank - 1]
                rank -= 1
            places[rank] = new
    return n_kept


@kernel
def largest_in_groups(values: np.ndarray, starts: np.ndarray, most: int) -> np.ndarray:
    """(n,) each value's rank in its group from 0, or `most` if it is not among the `most` largest.

    Group g is `values[starts[g] : starts[g + 1]]`.
    """
    ranks, places = np.full(len(values), most), np.empty(most, np.int64)
    for group in range(len(starts) - 1):
        for rank in range(largest(values[starts[group] : starts[group + 1]], places)):
            ranks[starts[group] + places[rank]] = rank
    return ranks
