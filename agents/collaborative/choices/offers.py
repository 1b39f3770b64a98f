"""What is on offer at one visit."""

from typing import Any, NamedTuple

import numpy as np

from mocrb.kernel import kernel

MAX_ALTERNATIVES = 23  # of a task that is learned from


class Offers(NamedTuple):
    """The attributes that n items have at this visit."""

    items: np.ndarray  # (n,) distinct and ascending
    names: tuple[str, ...]  # (I,)
    values: np.ndarray  # (n, I) finite float64, in the attributes' own units

    @classmethod
    def observed(
        cls, names: tuple[str, ...], available: np.ndarray, contexts: np.ndarray, ranges: np.ndarray
    ) -> Offers:
        """From an observation's (A, I, 1) `contexts`, whose 0 and 1 stand for the (2, I) `ranges`."""
        items = available.nonzero()[0]
        return cls(items, names, _unscaled(items, contexts, ranges))

    def only(self, places: np.ndarray) -> Offers:
        """`places` is a mask, or ascending rows."""
        rows = places.nonzero()[0] if places.dtype == bool else places
        if places.dtype == bool and len(rows) == len(places):
            return self
        return Offers(self.items.take(rows), self.names, self.values.take(rows, 0))

    def around(self, shown: np.ndarray) -> Offers:
        """The offers of the items `shown`, and an even sample of the others, as far as a task has room for them."""
        return self if len(self.items) <= MAX_ALTERNATIVES else self.only(_sample(self.items, shown))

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
        ranks = (shown & _is_in(slate, offers.items)).nonzero()[0]
        if len(ranks) > MAX_ALTERNATIVES:
            ranks = np.sort(ranks[np.argsort(~clicks[ranks], kind="stable")[:MAX_ALTERNATIVES]])
        return cls(slate[ranks], ranks, clicks[ranks], is_late)


@kernel
def _unscaled(items: np.ndarray, contexts: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    values = np.empty((len(items), contexts.shape[1]))
    for j, item in enumerate(items):
        for i in range(values.shape[1]):
            values[j, i] = ranges[0, i] + (ranges[1, i] - ranges[0, i]) * contexts[item, i, 0]
    return values


@kernel
def _is_in(items: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin`, which takes far longer over so few."""
    found = np.empty(len(items), np.bool_)
    for j, item in enumerate(items):
        found[j] = False
        for other in others:
            found[j] |= item == other
    return found


@kernel
def _sample(items: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """(n,) a mask of the items shown, and of others at even steps, up to MAX_ALTERNATIVES in all."""
    kept, others, n_others = _is_in(items, shown), np.empty(len(items), np.int64), 0
    for j in range(len(items)):
        others[n_others] = j
        n_others += not kept[j]
    room = MAX_ALTERNATIVES - (len(items) - n_others)
    for step in range(room):
        kept[others[step * n_others // room]] = True
    return kept
