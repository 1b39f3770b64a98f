"""How well lists find what users liked next, when their maker knew only what came before: NDCG@10 in a backtest."""

import dataclasses
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mocrb import InputError
from mocrb.agents.live.held_out import HeldOut, with_rows
from mocrb.ratings import Ratings
from mocrb.ratings.table import Attributes

# These five are shares of the rows.
CUTOFFS, WIDTH = (0.80, 0.84, 0.88, 0.92, 0.96), 0.02
MAX_WIDTH = 0.1  # of a window that equal dates have widened
LIKES_HALF_LIFE, EASE_HALF_LIFE = 0.02, 0.15
EASE_PENALTY = 300


class Window(HeldOut):
    """The ratings of a span of dates are hidden. Earlier ones are known, and later ones play no part.

    Lists hold only items that have an earlier rating. A like of another item still counts in the ideal list.
    """

    @cached_property
    def known_rows(self) -> np.ndarray:
        return self._dates < self._dates[self.hidden].min()

    @cached_property
    def items(self) -> np.ndarray:
        return np.unique(self.table.items[self.known_rows])

    @cached_property
    def known(self) -> Ratings:
        """The table as it was at the cutoff: even an id would tell of a user or an item that is yet to come."""
        return _without_unused_ids(with_rows(self.table, self.known_rows))

    @cached_property
    def strangers(self) -> np.ndarray:
        """(n,) bool: those of `users` who have no earlier rating."""
        return ~np.isin(self.users, self.table.users[self.known_rows])

    @cached_property
    def ages(self) -> np.ndarray:
        """Of each known rating: the known ratings with a later date, as a share of the table's rows."""
        dates = self._dates[self.known_rows]
        return (len(dates) - np.bincount(dates).cumsum()[dates]) / len(self.table)

    def decay(self, half_life: float) -> np.ndarray:
        """A weight for each known rating, which halves with each `half_life` of its age."""
        return 0.5 ** (self.ages / half_life)

    def recent_lists(self, half_life: float = LIKES_HALF_LIFE, name: str = "likes") -> np.ndarray:
        """Recent likes: the items with the highest decayed sum of the input `name`."""
        return self.lists_by_sum(self.input(name, self.decay(half_life)))

    def fading_ease_lists(
        self,
        half_life: float = EASE_HALF_LIFE,
        name: str = "likes",
        penalty: float = EASE_PENALTY,
        most_items: int | None = None,
        fallback: np.ndarray | None = None,
    ) -> np.ndarray:
        """EASE on the decayed input `name`. At a `half_life` of infinity it is plain EASE.

        :param most_items: fit among this many items alone, those with the most weight of ratings.
        :param fallback: the lists for users who have no input; by default recent likes.
        """
        decay = self.decay(half_life)
        matrix, items = self.input(name, decay), self.items_by_sum(self.input("ones", decay))[:most_items]
        has_input = np.diff(matrix[:, items].indptr)[self.users, None] > 0
        fallback = self.recent_lists() if fallback is None else fallback
        return np.where(has_input, self.lists_by_ease(matrix, penalty, items), fallback)

    @property
    def _dates(self) -> np.ndarray:
        assert self.table.dates is not None
        return self.table.dates


@dataclass(frozen=True, eq=False)
class Backtest:
    """A table's windows. A visitor is a user who likes something in a window, and counts once for each such window."""

    windows: tuple[Window, ...]

    @classmethod
    def of(
        cls,
        table: Ratings,
        cutoffs: Sequence[float] = CUTOFFS,
        most_windows: int | None = None,
        most_visitors: int | None = None,
    ) -> Self:
        """At each cutoff, a window of the next 2% of the rows by date. Anonymous authors are never judged.

        :param cutoffs: ascending shares of the dated rows. Undated rows are older than all of them.
        :param most_windows: keep only this many, the latest.
        :param most_visitors: judge a random sample of each window's visitors, of at most this size in all.
        :raises InputError: if the table has no dates or too few distinct ones, or no window has a visitor.
        """
        likes = table.overall > table.click_threshold
        if table.anonymous is not None:
            likes &= ~table.anonymous[table.users]
        spans = [rows for rows in _spans(table, cutoffs) if (rows & likes).any()][-(most_windows or 0) :]
        if not spans:
            raise InputError(f"no named user of {table.name} likes anything just after a cutoff")
        rng, size = np.random.default_rng(0), most_visitors and most_visitors // len(spans)
        samples = [np.sort(rng.permutation(np.unique(table.users[rows & likes]))[:size]) for rows in spans]
        return cls(tuple(Window(table, rows, users) for rows, users in zip(spans, samples, strict=True)))

    @cached_property
    def users(self) -> np.ndarray:
        """(visitors,) positions in the table's `user_ids`, window after window."""
        return np.concatenate([window.users for window in self.windows])

    @cached_property
    def groups(self) -> dict[str, np.ndarray]:
        """(visitors,) bool for each group that is reported."""
        strangers = np.concatenate([window.strangers for window in self.windows])
        return {"all visitors": np.ones_like(strangers), "known users": ~strangers, "strangers": strangers}

    def n_users(self, group: str) -> int:
        """The different users among a group's visitors."""
        return len(np.unique(self.users[self.groups[group]]))

    def ndcg(self, lists_of: Callable[[Window], np.ndarray]) -> np.ndarray:
        """(visitors,) the NDCG@10 of the lists that a function makes for each window."""
        return np.concatenate([window.ndcg(lists_of(window)) for window in self.windows])


def _spans(table: Ratings, cutoffs: Sequence[float]) -> list[np.ndarray]:
    """The rows of each window, as (rows,) bool.

    The order within a date is unknown, so a window takes whole dates. It is left out if it then has too many rows,
    overlaps the one before, or has no dated row before it.
    """
    if table.dates is None:
        raise InputError(f"{table.name} has no dates")
    dates = np.sort(table.dates if table.timestamps is None else table.dates[~np.isnan(table.timestamps)])
    spans, taken = [], dates[:1]
    for cutoff in cutoffs:
        window = dates[round(cutoff * len(dates)) : round((cutoff + WIDTH) * len(dates))]
        if len(window) and window[0] > taken[-1]:
            rows = (window[0] <= table.dates) & (table.dates <= window[-1])
            if rows.sum() <= MAX_WIDTH * len(dates):
                spans.append(rows)
                taken = window
    if not spans:
        raise InputError(f"{table.name} has too few distinct dates ({len(np.unique(dates)):,})")
    return spans


def _without_unused_ids(table: Ratings) -> Ratings:
    (users, user_column), (items, item_column) = (np.unique(e, return_inverse=True) for e in (table.users, table.items))

    def attributes_of(kept: np.ndarray, attributes: Attributes | None) -> Attributes | None:
        return attributes and dataclasses.replace(attributes, values=attributes.values[kept])

    return dataclasses.replace(
        table,
        users=user_column,
        items=item_column,
        user_ids=tuple(table.user_ids[user] for user in users),
        item_ids=tuple(table.item_ids[item] for item in items),
        anonymous=None if table.anonymous is None else table.anonymous[users],
        user_attributes=attributes_of(users, table.user_attributes),
        item_attributes=attributes_of(items, table.item_attributes),
    )
