"""How much more often than predicted the very same offer was chosen before, by anyone.

    residual = the sum of (chosen - p) / (2 + the sum of p (1 - p)),  over its earlier showings

It is one Newton step for a random effect of the offer. It catches what the features miss, such as a round price, or
two attributes that go well together. Offers that never recur have 0.
"""

from typing import Any

import numpy as np

from mocrb.agents.collaborative.choices.basis import FIRST_ATTRIBUTE
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.storage import Arrays

PRIOR_PRECISION = 2.0
SLOTS = 2**16  # of the hash table. A new offer takes the place of the one in its slot


class OfferResiduals(Declared):
    def __init__(self) -> None:
        self.keys, self.sums = np.zeros(SLOTS, np.int64), np.zeros((SLOTS, 2))

    def of(self, keys: np.ndarray) -> np.ndarray:
        return _residuals(self.keys, self.sums, keys)

    def learn(self, keys: np.ndarray, clicks: np.ndarray, probabilities: np.ndarray, weight: float) -> None:
        _learn(self.keys, self.sums, keys, clicks, probabilities, weight)

    def dump(self) -> Arrays:
        used = self.keys != 0
        return {"keys": self.keys[used], "sums": self.sums[used]}

    def read(self, saved: Saved) -> dict[str, Any]:
        keys = saved.take("keys", np.int64, (None,))
        return {"keys": keys, "sums": saved.take("sums", np.float64, (len(keys), 2))}

    def load(self, values: dict[str, Any]) -> None:
        self.keys, self.sums = np.zeros(SLOTS, np.int64), np.zeros((SLOTS, 2))
        slots = values["keys"] % SLOTS
        self.keys[slots], self.sums[slots] = values["keys"], values["sums"]


@kernel
def keys_of(items: np.ndarray, values: np.ndarray, items_last: bool) -> np.ndarray:
    """(n,) hashes of a task's attributes as float32, and of its items if they last.

    A column of zeros changes none, so more may join.
    """
    keys, value = np.empty(len(items), np.int64), np.empty(1, np.float32)
    bits = value.view(np.uint32)
    for j, item in enumerate(items):
        key = _mixed(np.uint64(item * items_last + 1))
        for i in range(values.shape[1] - FIRST_ATTRIBUTE):
            value[0] = values[j, FIRST_ATTRIBUTE + i]
            if value[0]:
                key = _mixed(key + (np.uint64(i) << np.uint64(32)) + np.uint64(bits[0]))
        keys[j] = key
    return keys


@kernel
def _mixed(key: np.uint64) -> np.uint64:
    key *= np.uint64(0x9E3779B97F4A7C15)
    return key ^ (key >> np.uint64(32))


@kernel
def _residuals(known: np.ndarray, sums: np.ndarray, keys: np.ndarray) -> np.ndarray:
    residuals = np.empty(len(keys))
    for j, key in enumerate(keys):
        slot = key % SLOTS
        residuals[j] = sums[slot, 0] / (PRIOR_PRECISION + sums[slot, 1]) if known[slot] == key else 0.0
    return residuals


@kernel
def _learn(
    known: np.ndarray, sums: np.ndarray, keys: np.ndarray, clicks: np.ndarray, p: np.ndarray, weight: float
) -> None:
    for j, key in enumerate(keys):
        slot = key % SLOTS
        if known[slot] != key:
            known[slot], sums[slot, 0], sums[slot, 1] = key, 0.0, 0.0
        sums[slot, 0] += weight * (clicks[j] - p[j])
        sums[slot, 1] += weight * p[j] * (1 - p[j])
