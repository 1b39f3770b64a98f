"""Which ratings are scored, and which are the history that contexts may be built from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mocrb import InputError
from mocrb.groups import first_of_each
from mocrb.ratings.table import Ratings

MIN_HISTORY_SHARE = 0.1  # of the scored users' ratings
MOVED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Split:
    """Users and items are renumbered: the scored ones first, and each part by a hash of the ids.

    Exports are often numbered in order of appearance, so that one user's items are neighbours. Neither
    that order nor the rows' may reach an agent.
    """

    scored: np.ndarray  # (n,) bool per row
    users: np.ndarray  # (n,) new number per row
    items: np.ndarray
    user_order: np.ndarray  # the table's position of each new number
    item_order: np.ndarray
    n_users: int  # scored
    n_items: int
    n_moved: int = 0  # ratings that passed the filter and went to the history

    @classmethod
    def of(cls, ratings: Ratings, scored: np.ndarray, users: np.ndarray, items: np.ndarray, n_moved: int = 0) -> Self:
        """From flags that mark the scored rows, users and items."""
        user_order = np.lexsort((_hashes(ratings.user_ids, b"user"), ~users))
        item_order = np.lexsort((_hashes(ratings.item_ids, b"item"), ~items))
        return cls(
            scored=scored,
            users=np.argsort(user_order)[ratings.users],
            items=np.argsort(item_order)[ratings.items],
            user_order=user_order,
            item_order=item_order,
            n_users=int(users.sum()),
            n_items=int(items.sum()),
            n_moved=n_moved,
        )


def _hashes(ids: Sequence[str], side: bytes) -> np.ndarray:
    """`side` keeps user 7 and item 7 from landing in like places."""
    digests = (hashlib.blake2b(each.encode(), digest_size=8, person=side).digest() for each in ids)
    return np.frombuffer(b"".join(digests), ">u8")


def split_ratings(ratings: Ratings) -> Split:
    """The paper's filter, once for users and once for items. It never looks at a rating's value."""
    user_counts = np.bincount(ratings.users, minlength=len(ratings.user_ids))
    is_scored_user = user_counts >= ratings.min_user_ratings
    if ratings.anonymous is not None:
        is_scored_user &= ~ratings.anonymous
    by_scored_user = is_scored_user[ratings.users]
    item_counts = np.bincount(ratings.items[by_scored_user], minlength=len(ratings.item_ids))
    is_scored_item = item_counts >= ratings.min_item_ratings
    scored = by_scored_user & is_scored_item[ratings.items]
    if not scored.any():
        raise InputError(
            f"{ratings.name}: no rating passes the filter. It keeps users with at least "
            f"{ratings.min_user_ratings} ratings (the most here is {user_counts.max(initial=0)}), then items "
            f"with at least {ratings.min_item_ratings} of those (the most is {item_counts.max(initial=0)}). "
            "Lower min_user_ratings or min_item_ratings."
        )
    is_scored_user &= np.bincount(ratings.users[scored], minlength=len(is_scored_user)) > 0

    n_filtered = int(scored.sum())
    if n_filtered > (1 - MIN_HISTORY_SHARE) * by_scored_user.sum():
        scored[_earliest_rows(ratings, np.flatnonzero(scored))] = False

    return Split.of(ratings, scored, is_scored_user, is_scored_item, n_filtered - int(scored.sum()))


def _earliest_rows(ratings: Ratings, rows: np.ndarray) -> np.ndarray:
    """The first fifth of each user's `rows`: by date, and by a fixed random order within equal dates."""
    rows = rows[np.lexsort((ratings.items[rows], ratings.users[rows]))]  # the file's row order must not matter
    users = ratings.users[rows]
    dates = np.zeros(len(rows)) if ratings.dates is None else ratings.dates[rows]
    rows = rows[np.lexsort((np.random.default_rng(0).random(len(rows)), dates, users))]
    return rows[first_of_each(users, np.round(MOVED_SHARE * np.bincount(users)))]
