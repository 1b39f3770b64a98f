"""How well lists find ratings that their maker never saw: NDCG@10, for a ranker and for two rivals."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import Any, Self

import numpy as np

from mocrb import InputError
from mocrb.agents.estimators.ease import fit_ease
from mocrb.agents.live.ranker import Ranker
from mocrb.groups import first_of_each
from mocrb.ratings import Ratings

K, LEAST_RATINGS, SHARE = 10, 5, 0.2
LEAST_USERS = 30  # a mean over fewer is not reported
NO_ITEM = -1  # fills a list that ran out of items
INPUTS = ("likes", "ones", "stars")  # what a rival may be fitted on
PENALTIES = (3, 10, 30, 100, 300, 1000, 3000)  # of EASE
_CHUNK = 256  # users whose scores are held at a time


@dataclass(frozen=True, eq=False)
class HeldOut:
    """A fifth of the ratings of each user who has at least five is hidden. The liked ones among them are relevant.

    Lists are (n, K) positions in the table's `item_ids`, a row for each of `users`, chosen among the `items` that
    the user has no known rating of.

    :param table: all the ratings.
    :param hidden: (rows,) bool.
    :param users: (n,) positions in the table's `user_ids`, of those who are judged.
    """

    table: Ratings
    hidden: np.ndarray
    users: np.ndarray

    @classmethod
    def of(cls, table: Ratings, seed: int = 0, most_users: int | None = None) -> Self:
        """Hide each user's latest ratings, or a random fifth if there are no dates.

        :param most_users: judge a random sample of this size, where more users have a relevant rating.
        :raises InputError: if no user has one.
        """
        rng, counts = np.random.default_rng(seed), np.bincount(table.users)
        dates = [] if table.dates is None else [-table.dates]
        rows = np.lexsort((rng.random(len(table)), *dates, table.users))
        hidden = np.zeros(len(table), bool)
        hidden[rows] = first_of_each(table.users[rows], np.round(SHARE * counts) * (counts >= LEAST_RATINGS))
        if not len(users := np.unique(table.users[hidden & (table.overall > table.click_threshold)])):
            raise InputError(f"no user of {table.name} has {LEAST_RATINGS} ratings, with a liked one to hold out")
        return cls(table, hidden, np.sort(rng.permutation(users)[:most_users]))

    @cached_property
    def known_rows(self) -> np.ndarray:
        """(rows,) bool: the ratings that lists may be made from."""
        return ~self.hidden

    @cached_property
    def items(self) -> np.ndarray:
        """The positions of the items that lists may hold, ascending."""
        return np.arange(len(self.table.item_ids))

    @cached_property
    def known(self) -> Ratings:
        """The table without the hidden ratings, and with all its ids."""
        return with_rows(self.table, self.known_rows)

    @cached_property
    def inputs(self) -> dict[str, Any]:
        """Each of `INPUTS`, with every rating at its full weight."""
        return {name: self.input(name) for name in INPUTS}

    def input(self, name: str, weights: np.ndarray | float = 1.0) -> Any:
        """The known ratings as a sparse matrix, users x items: the liked ones as ones, all as ones, or the stars.

        :param weights: a factor for each known rating.
        """
        from scipy.sparse import csr_array

        table, overall = self.table, self.table.overall[self.known_rows]
        stars = overall / (np.abs(overall).mean() or 1)  # so that one range of penalties suits any scale
        values = weights * {"likes": overall > table.click_threshold, "ones": np.ones(len(stars)), "stars": stars}[name]
        rows, shape = np.flatnonzero(self.known_rows)[values != 0], (len(table.user_ids), len(table.item_ids))
        return csr_array((values[values != 0], (table.users[rows], table.items[rows])), shape, np.float32)

    @property
    def matrix(self) -> Any:
        """Which pairs have a known rating."""
        return self.inputs["ones"]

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

    def best_setting(self, lists_of: Callable[..., np.ndarray], *axes: Sequence[Any]) -> tuple[Any, ...]:
        """A value from each axis, for the highest NDCG of `lists_of(*values)`.

        It is chosen on the hidden ratings themselves, which favours the rival.
        """
        return coordinate_ascent(lambda *setting: self.ndcg(lists_of(*setting)).mean(), *axes)

    def popularity_lists(self) -> np.ndarray:
        """The items with the highest sum of the input that does best."""
        lists = cache(lambda name: self.lists_by_sum(self.inputs[name]))
        return lists(*self.best_setting(lists, INPUTS))

    def ease_lists(
        self, penalties: Sequence[float] = PENALTIES, most_items: int | None = None, search_items: int | None = None
    ) -> np.ndarray:
        """With the input and the penalty that do best.

        :param most_items: fit among this many of the most rated items alone: its time grows with their cube.
        :param search_items: fewer still, for the fits that only choose the input and the penalty.
        """
        by_ratings = self.items_by_sum(self.matrix)[:most_items]

        @cache
        def lists(n_items: int, name: str, penalty: float) -> np.ndarray:
            return self.lists_by_ease(self.inputs[name], penalty, by_ratings[:n_items])

        searched = partial(lists, len(by_ratings[:search_items]))
        return lists(len(by_ratings), *self.best_setting(searched, INPUTS, penalties))

    def items_by_sum(self, matrix: Any) -> np.ndarray:
        """`items`, from the highest sum of an input's column to the lowest."""
        return self.items[np.argsort(-matrix.sum(axis=0)[self.items], kind="stable")]

    def lists_by_sum(self, matrix: Any) -> np.ndarray:
        """The items with the highest sum of an input's column."""
        sums = matrix.sum(axis=0)[self.items]
        return self.lists_by(lambda users: np.tile(sums, (len(users), 1)), self.items)

    def lists_by_ease(self, matrix: Any, penalty: float, items: np.ndarray) -> np.ndarray:
        """Of EASE, fitted on an input's columns for `items`."""
        columns = matrix[:, items := np.sort(items)]
        weights = fit_ease(columns, penalty)
        return self.lists_by(lambda users: columns[users] @ weights, items)

    def lists_by(self, scores_of: Callable[[np.ndarray], np.ndarray], items: np.ndarray) -> np.ndarray:
        """From a function of some users that gives their scores of `items`. All that a user rated is left out."""
        lists, k, rated = self._no_lists(), min(K, len(items)), self.matrix[:, items]
        for start in range(0, len(lists), _CHUNK):
            scores = scores_of(users := self.users[start : start + _CHUNK])
            scores[rated[users].nonzero()] = -np.inf
            top = np.argpartition(-scores, k - 1)[:, :k]
            top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1), kind="stable"), 1)
            unrated = np.take_along_axis(scores, top, 1) > -np.inf
            lists[start : start + _CHUNK, :k] = np.where(unrated, items[top], NO_ITEM)
        return lists

    def _no_lists(self) -> np.ndarray:
        return np.full((len(self.users), K), NO_ITEM)


def with_rows(table: Ratings, rows: np.ndarray) -> Ratings:
    """Some rows of a table, with all its ids."""
    columns = {name: getattr(table, name) for name in ("users", "items", "overall", "aspects", "dates", "timestamps")}
    return dataclasses.replace(table, **{name: each[rows] for name, each in columns.items() if each is not None})


def coordinate_ascent(quality: Callable[..., float], *axes: Sequence[Any]) -> tuple[Any, ...]:
    """A value from each axis, such that no change of one raises `quality(*values)`. It starts from their middles."""
    quality_of = cache(lambda setting: quality(*setting))
    best, before = tuple(axis[len(axis) // 2] for axis in axes), None
    while best != before:
        before = best
        for n, axis in enumerate(axes):
            best = max([best, *((*best[:n], value, *best[n + 1 :]) for value in axis)], key=quality_of)
    return best
