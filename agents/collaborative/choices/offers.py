"""What is on offer at one visit."""

from typing import Any, NamedTuple

import numpy as np

MAX_ALTERNATIVES = 23  # of a task that is learned from


class Offers(NamedTuple):
    """The attributes that n items have at this visit."""

    items: np.ndarray  # (n,) distinct and ascending
    names: tuple[str, ...]  # (I,)
    values: np.ndarray  # (n, I) finite float64, in the attributes' own units

    def only(self, places: np.ndarray) -> Offers:
        """`places` is a mask, or ascending rows."""
        return Offers(self.items[places], self.names, self.values[places])

    def around(self, shown: np.ndarray) -> Offers:
        """The offers of the items `shown`, and an even sample of the others, as far as a task has room for them."""
        if len(self.items) <= MAX_ALTERNATIVES:
            return self
        others = np.flatnonzero(~(kept := np.isin(self.items, shown)))
        room = max(MAX_ALTERNATIVES - int(kept.sum()), 0)
        kept[others[np.arange(room) * len(others) // max(room, 1)]] = True
        return self.only(kept)

    def as_lists(self) -> list[Any]:
        """For JSON."""
        return [self.items.tolist(), list(self.names), self.values.tolist()]

    @classmethod
    def from_lists(cls, items: list[int], names: list[str], values: list[list[float]]) -> Offers:
        return cls(np.array(items, np.int64), tuple(names), np.array(values, float).reshape(len(items), len(names)))


class Response(NamedTuple):
    """To the m offers that were shown."""

    items: np.ndarray  # (m,)
    ranks: np.ndarray  # (m,) from 0
    clicks: np.ndarray  # (m,) bool
    is_late: bool  # whether the list was learned from before, perhaps as one without a click

    @classmethod
    def among(
        cls, offers: Offers, slate: np.ndarray, clicks: np.ndarray, shown: np.ndarray, is_late: bool = False
    ) -> Response:
        """Of a longer list than a task has room for, it keeps the clicks and the highest ranks."""
        ranks = np.flatnonzero(shown & (slate[:, None] == offers.items).any(axis=1))
        if len(ranks) > MAX_ALTERNATIVES:
            ranks = np.sort(ranks[np.argsort(~clicks[ranks], kind="stable")[:MAX_ALTERNATIVES]])
        return cls(slate[ranks], ranks, clicks[ranks], is_late)
