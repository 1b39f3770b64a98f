"""How well lists find ratings that their maker never saw: NDCG@10, for a ranker and for two rivals."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from mocrb import InputError
from mocrb.agents.estimators.ease import fit_ease
from mocrb.agents.live.ranker import Ranker
from mocrb.groups import first_of_each
from mocrb.ratings import Ratings

K, LEAST_RATINGS, SHARE = 10, 5, 0.2
NO_ITEM = -1  # fills a list that ran out of items
_CHUNK = 256  # users whose scores are held at a time


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A fifth of the ratings of each user who has at least five is hidden. The liked ones among them are relevant.

    Lists are (n, K) positions in the table's `item_ids`, a row for each of `users`, chosen among all the items that
    the user has no known rating of.

    :param table: all the ratings.
    :param hidden: (rows,) bool.
    :param users: (n,) positions in the table's `user_ids`, of those who are judged.
    """

    table: Ratings
    hidden: np.ndarray
    users: np.ndarray

    @classmethod
    def of(cls, table: Ratings, seed: int = 0, by_date: bool = True, most_users: int | None = None) -> Self:
        """Hide each user's latest ratings, or a random fifth if there are no dates or `by_date` is off.

        :param most_users: judge a random sample of this size, where more users have a relevant rating.
        :raises InputError: if no user has one.
        """
        rng, counts = np.random.default_rng(seed), np.bincount(table.users)
        dates = [] if table.dates is None or not by_date else [-table.dates]
        rows = np.lexsort((rng.random(len(table)), *dates, table.users))
        hidden = np.zeros(len(table), bool)
        hidden[rows] = first_of_each(table.users[rows], np.round(SHARE * counts) * (counts >= LEAST_RATINGS))
        if not len(users := np.unique(table.users[hidden & (table.overall > table.click_threshold)])):
            raise InputError(f"no user of {table.name} has {LEAST_RATINGS} ratings, with a liked one to hold out")
        return cls(table, hidden, np.sort(rng.permutation(users)[:most_users]))

    @cached_property
    def known(self) -> Ratings:
        """The table without the hidden ratings, and with all its ids."""
        columns = {name: getattr(self.table, name) for name in ("users", "items", "overall", "aspects", "dates")}
        kept = {name: column[~self.hidden] for name, column in columns.items() if column is not None}
        return dataclasses.replace(self.table, **kept)

    @cached_property
    def matrix(self) -> Any:
        """The known ratings as a sparse matrix of ones, users x items."""
        from scipy.sparse import csr_array

        known, shape = self.known, (len(self.table.user_ids), len(self.table.item_ids))
        return csr_array((np.ones(len(known), np.float32), (known.users, known.items)), shape)

    def ndcg(self, lists: np.ndarray) -> np.ndarray:
        """(n,) each user's NDCG@10."""
        table, n_items = self.table, len(self.table.item_ids)
        relevant = self.hidden & (table.overall > table.click_threshold)
        pairs = table.users[relevant] * n_items + table.items[relevant]
        hits, gains = np.isin(self.users[:, None] * n_items + lists, pairs), 1 / np.log2(np.arange(2, K + 2))
        n_relevant = np.bincount(table.users[relevant])[self.users]
        return (hits & (lists != NO_ITEM)) @ gains / gains.cumsum()[np.minimum(n_relevant, K) - 1]

    def ranker_lists(self, ranker: Ranker, weights: Mapping[str, float] | None = None) -> np.ndarray:
        """Of a ranker that was fitted on `known`."""
        numbers, lists = {name: item for item, name in enumerate(self.table.item_ids)}, self._no_lists()
        rankings = ranker.rank_many([self.table.user_ids[user] for user in self.users], k=K, weights=weights)
        for row, ranking in zip(lists, rankings, strict=True):
            row[: len(ranking.items)] = [numbers[name] for name in ranking.items]
        return lists

    def popularity_lists(self) -> np.ndarray:
        """The items that most users liked."""
        known = self.known
        likes = np.bincount(known.items[known.overall > known.click_threshold], minlength=len(known.item_ids))
        return self.lists_by(lambda rows: np.tile(likes.astype(np.float32), (rows.shape[0], 1)))

    def ease_lists(self, penalties: Sequence[float] = (50, 500), most_items: int | None = None) -> np.ndarray:
        """Under the penalty that does best on the hidden ratings themselves, which favours EASE.

        :param most_items: fit among this many of the most rated items alone: its time grows with their cube.
        """
        head = np.sort(np.argsort(-self.matrix.sum(axis=0), kind="stable")[:most_items])

        def lists(penalty: float) -> np.ndarray:
            weights = fit_ease(self.matrix[:, head], penalty)

            def scores(rows: Any) -> np.ndarray:
                result = np.full(rows.shape, -1e9, np.float32)
                result[:, head] = rows[:, head] @ weights
                return result

            return self.lists_by(scores)

        return max(map(lists, penalties), key=lambda each: self.ndcg(each).mean())

    def lists_by(self, scores_of: Any) -> np.ndarray:
        """From a function of some users' sparse rows of `matrix` that gives their scores, (users, items)."""
        lists, k = self._no_lists(), min(K, len(self.table.item_ids))
        for start in range(0, len(lists), _CHUNK):
            rows = self.matrix[self.users[start : start + _CHUNK]]
            scores = scores_of(rows)
            scores[rows.nonzero()] = -np.inf
            top = np.argpartition(-scores, k - 1)[:, :k]
            top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), kind="stable"), 1)
            lists[start : start + _CHUNK, :k] = np.where(np.take_along_axis(scores, top, 1) > -np.inf, top, NO_ITEM)
        return lists

    def _no_lists(self) -> np.ndarray:
        return np.full((len(self.users), K), NO_ITEM)
