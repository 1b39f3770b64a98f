"""Random numbers that depend on the episode, the trial and their purpose alone.

With no state to advance, one draw cannot shift another: the visits are the same for every agent, and a
batch of episodes gives what each would give alone.
"""

from typing import cast

import numpy as np

from mocrb.kernel import kernel

# Separate streams within an episode. There is room for eight. numba would compile a kernel anew for each plain int.
USERS, LOOKS, CLICKS, STOPS, NOISE, CANDIDATES, REVIEWS = cast(list[int], list(np.arange(7)))


@kernel
def uniform(key: np.uint64, trial: int, stream: int, index: int | np.int64) -> float:
    """A number in [0, 1), by SplitMix64's mixing function."""
    z = key
    for word in (trial, (index << 3) + stream):
        z += np.uint64(word + 1) * np.uint64(0x9E3779B97F4A7C15)
        z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        z ^= z >> np.uint64(31)
    return float(z >> np.uint64(11)) * 2.0**-53


@kernel
def visitor(key: np.uint64, trial: int, shares: np.ndarray) -> int:
    """`shares` (U,) is the running sum of the users' shares of the visits."""
    draw, low, high = uniform(key, trial, USERS, np.int64(0)), 0, len(shares) - 1
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if draw < shares[middle] else (middle + 1, high)
    return low
