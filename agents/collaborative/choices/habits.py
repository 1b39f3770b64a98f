"""What past choices say of items that last from visit to visit.

loyalty    = 0.2 times the sum of 0.8^age over the user's choices of the item (Guadagni and Little, 1983)
popularity = log((1 + the item's choices) / (1 + those that it would have had if all chose at random))
"""

from typing import Any, ClassVar

import numpy as np

from mocrb.agents.state.declared import Declared, Saved
from mocrb.kernel import kernel
from mocrb.storage import Arrays

FADING, REMEMBERED = 0.8, 16  # per task, and in tasks
NONE = -1  # in the place of an item
_WEIGHTS, _NO_PAST = (1 - FADING) * FADING ** np.arange(REMEMBERED), np.full(REMEMBERED, NONE)


class Habits(Declared):
    stored: ClassVar = {"choices": "choices", "by_chance": "by_chance"}

    def __init__(self, n_items: int) -> None:
        self.choices, self.by_chance = np.zeros((2, n_items))
        self.latest: dict[int, np.ndarray] = {}  # by user, their chosen items, the latest first

    def loyalty(self, user: int, items: np.ndarray) -> np.ndarray:
        return _loyalty(items, self.latest.get(user, _NO_PAST))

    def popularity(self, items: np.ndarray) -> np.ndarray:
        return np.log((1 + self.choices[items]) / (1 + self.by_chance[items]))

    def learn(self, user: int | None, shown: np.ndarray, chosen: np.ndarray) -> None:
        self.choices[chosen] += 1
        self.by_chance[shown] += len(chosen) / len(shown)
        if user is not None:
            latest = np.concatenate([chosen if len(chosen) else [NONE], self.latest.get(user, _NO_PAST)])
            self.latest[user] = latest[:REMEMBERED]

    def dump(self) -> Arrays:
        latest = np.array(list(self.latest.values()), np.int64).reshape(-1, REMEMBERED)
        return super().dump() | {"users": np.array(list(self.latest), np.int64), "latest": latest}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,)).tolist()
        latest = saved.take("latest", np.int64, (len(users), REMEMBERED))
        return super().read(saved) | {"latest": dict(zip(users, latest, strict=True))}

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        self.latest = values["latest"]


@kernel
def _loyalty(items: np.ndarray, latest: np.ndarray) -> np.ndarray:
    loyalty = np.zeros(len(items))
    for age, chosen in enumerate(latest):
        for j in range(len(items)):
            loyalty[j] += _WEIGHTS[age] if items[j] == chosen else 0.0
    return loyalty
