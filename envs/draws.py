"""Counter-based random numbers: each depends only on its episode, its trial, its stream and its index.

With no state to advance, one draw cannot shift another: the visits are the same for every agent, and a
batch of episodes gives what each would give alone.
"""

from typing import cast

import numpy as np

from mocrb.kernel import in_place, kernel

# The streams of an episode, of which there may be eight. A world may use the last three as it likes.
# They are NumPy's integers, since numba would compile a kernel anew for each plain one.
USERS, EXAMINATIONS, CLICKS, STOPS, NOISE, CANDIDATES, REVIEWS = cast(list[int], list(np.arange(7)))


@kernel
def uniform(key: np.uint64, trial: int | np.int64, stream: int, index: int | np.int64) -> float:
    """A number in [0, 1), by SplitMix64's mixing function."""
    z = key
    for word in (trial, (index << 3) + stream):
        z += np.uint64(word + 1) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
    return float(z >> np.uint64(11)) * 2.0**-53


@kernel
def uniforms(keys: np.ndarray, trials: np.ndarray, stream: int, count: int) -> np.ndarray:
    """(N, count) numbers in [0, 1), for N episodes at their (N,) trials."""
    drawn = np.empty((len(keys), count))
    for n in range(len(keys)):
        for index in range(count):
            drawn[n, index] = uniform(keys[n], trials[n], stream, index)
    return drawn


@in_place
@kernel
def visitor(key: np.uint64, trial: int, cumulative_shares: np.ndarray) -> int:
    """The trial's user, by a binary search in the (U,) running sum of the users' shares of the visits."""
    draw, low, high = uniform(key, trial, USERS, np.int64(0)), 0, len(cumulative_shares) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if draw < cumulative_shares[middle] else (middle + 1, high)
    return low
