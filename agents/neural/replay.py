"""The latest visits in their order, so that each one's successor is the next row."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from mocrb.agents.state.declared import Declared, Saved
from mocrb.limits import require_memory
from mocrb.storage import Arrays


class Visits(NamedTuple):
    """B visits of n candidates each. The first K candidates are the list."""

    state: Any  # (B, S)
    features: Any  # (B, n, F)
    offered: Any  # (B, n) false for a rank that was not shown, and for padding
    clicks: Any  # (B, K)
    is_return: Any  # (B,) whether the row before is the same episode's


class Replay(Declared):
    stored: ClassVar = {"rng": "rng", "n_added": "n_added"}

    def __init__(
        self, size: int, n_state: int, n_kept: int, n_features: int, slate_size: int, rng: np.random.Generator
    ) -> None:
        require_memory(4 * size * (n_state + n_kept * (n_features + 1)), f"a buffer_size of {size:,}")
        self.size, self.n_kept, self.rng, self.n_added = size, n_kept, rng, 0
        self.rows = Visits(
            np.zeros((size, n_state), np.float32),
            np.zeros((size, n_kept, n_features), np.float32),
            np.zeros((size, n_kept), bool),
            np.zeros((size, slate_size), bool),
            np.zeros(size, bool),
        )

    def add(
        self, state: np.ndarray, features: np.ndarray, shown: np.ndarray, clicks: np.ndarray, is_return: bool
    ) -> None:
        rows, row = self.rows, self.n_added % self.size
        rows.state[row], rows.clicks[row], rows.is_return[row] = state, clicks, is_return
        rows.features[row, : len(features)], rows.offered[row, len(features) :] = features, False
        rows.offered[row, : len(shown)], rows.offered[row, len(shown) : len(features)] = shown, True
        self.n_added += 1

    def sample(self, count: int) -> tuple[Visits, Visits]:
        """Some visits, and those that came next. The newest has no successor yet."""
        rows = self.rng.integers(max(self.n_added - self.size, 0), self.n_added - 1, count)
        visits, successors = (Visits(*(each[at % self.size] for each in self.rows)) for at in (rows, rows + 1))
        return visits, successors

    def dump(self) -> Arrays:
        return super().dump() | {name: each[: self.n_added] for name, each in self.rows._asdict().items()}

    def read(self, saved: Saved) -> dict[str, Any]:
        values = super().read(saved)
        saved.require(values["n_added"] >= 0, "n_added")
        for name, each in self.rows._asdict().items():
            values[name] = saved.take(name, each.dtype, each[: values["n_added"]].shape)
        return values

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        for name, each in self.rows._asdict().items():
            each[: self.n_added] = values[name]
