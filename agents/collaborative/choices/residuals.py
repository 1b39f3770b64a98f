"""How much more often than predicted the very same offer was chosen before, by anyone.

    residual = the sum of (chosen - p) / (2 + the sum of p (1 - p)),  over its earlier showings

It is one Newton step for a random effect of the offer. It catches what the features miss, such as a round price, or
two attributes that go well together. Offers that never recur have 0.
"""

from typing import Any

import numpy as np

from mocrb.agents.collaborative.choices.basis import FIRST_ATTRIBUTE, RESIDUAL
from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.storage import Arrays

PRIOR_PRECISION = 2.0
SLOTS = 2**16  # of the hash table. A new offer takes the place of the one in its slot


class OfferResiduals(Declared):
    """An offer is a row of a task's `values`, with its item if `items_last`."""

    def __init__(self, items_last: bool) -> None:
        self.items_last, self.keys, self.sums = items_last, np.zeros(SLOTS, np.int64), np.zeros((SLOTS, 2))

    def fill(self, items: np.ndarray, values: np.ndarray) -> None:
        """Write the column RESIDUAL."""
        _fill(self.keys, self.sums, self.items_last, items, values)

    def learn(
        self, items: np.ndarray, values: np.ndarray, shown: np.ndarray, clicks: np.ndarray, p: np.ndarray, weight: float
    ) -> None:
        """`clicks` are those of the rows `shown`. `p` has each row's predicted probability."""
        _learn(self.keys, self.sums, self.items_last, items, values, shown, clicks, p, weight)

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
def _keys(items_last: bool, items: np.ndarray, values: np.ndarray) -> np.ndarray:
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
def _fill(known: np.ndarray, sums: np.ndarray, items_last: bool, items: np.ndarray, values: np.ndarray) -> None:
    for j, key in enumerate(_keys(items_last, items, values)):
        slot = key % SLOTS
        values[j, RESIDUAL] = sums[slot, 0] / (PRIOR_PRECISION + sums[slot, 1]) if known[slot] == key else 0.0


@kernel
def _learn(
    known: np.ndarray,
    sums: np.ndarray,
    items_last: bool,
    items: np.ndarray,
    values: np.ndarray,
    shown: np.ndarray,
    clicks: np.ndarray,
    p: np.ndarray,
    weight: float,
) -> None:
    keys = _keys(items_last, items, values)
    for k, j in enumerate(shown):
        slot = keys[j] % SLOTS
        if known[slot] != keys[j]:
            known[slot], sums[slot, 0], sums[slot, 1] = keys[j], 0.0, 0.0
        sums[slot, 0] += weight * (clicks[k] - p[j])
        sums[slot, 1] += weight * p[j] * (1 - p[j])
