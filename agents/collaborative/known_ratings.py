"""The ratings that the agent knows: its problem's history, and those that it has been given since."""

import itertools
from typing import Any

import numpy as np

from mocrb import History, Problem
from mocrb.agents.state.declared import Declared, Saved
from mocrb.limits import MAX_ROWS
from mocrb.storage import Arrays

DAY = 86_400  # seconds


class KnownRatings(Declared):
    """Ratings by user, at a cost per new rating that does not grow with the history.

    A later rating of a pair replaces the earlier one. Users from `problem.n_users` on are newcomers here, and
    not the history's unscored users, who have those numbers there.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.n_users, history = problem, problem.n_users, problem.history
        rows = np.flatnonzero(history.users < problem.n_users)
        self.rows = rows[np.argsort(history.users[rows], kind="stable")]
        self.items = history.items[self.rows]
        self.start = np.searchsorted(history.users[self.rows], np.arange(problem.n_users + 1))
        self.later: dict[int, dict[int, tuple[Any, ...]]] = {}  # by user and item, `History`'s other fields
        self.n_since = 0

    def items_of(self, user: int) -> np.ndarray:
        """The items that the user has rated, the history's unscored ones included. Never write to them."""
        items, later = self.items[self.span_of(user)], self.later.get(user)
        return items if later is None else np.union1d(items, list(later))

    def of(self, user: int) -> History:
        """The user's ratings, in no order."""
        history, rows, later = self.problem.history, self.rows[self.span_of(user)], self.later.get(user, {})
        kept = select(history, rows[~np.isin(history.items[rows], list(later))])
        return joined(kept, self._as_history({user: later}))

    def stars_and_times(self, user: int) -> dict[int, tuple[float, float]]:
        """By item, the user's overall rating and its time, which may be NaN. This is much quicker than `of`."""
        history, rows = self.problem.history, self.rows[self.span_of(user)]
        times = np.full(len(rows), np.nan) if history.timestamps is None else history.timestamps[rows]
        values = zip(history.overall[rows].tolist(), times.tolist(), strict=True)
        later = {item: (rating[0], rating[-1]) for item, rating in self.later.get(user, {}).items()}
        return dict(zip(history.items[rows].tolist(), values, strict=True)) | later

    def outdated(self, ratings: History) -> np.ndarray:
        """(n,) bool: those that are dated before the known rating of their pair. Midnight stands for its whole day."""
        result, until = np.zeros(len(ratings), bool), ratings.times + (DAY - 1) * (ratings.times % DAY == 0)
        rows = np.flatnonzero(~np.isnan(until))
        rows = rows[np.argsort(ratings.users[rows], kind="stable")].tolist()
        for user, own in itertools.groupby(rows, ratings.users.item):
            known = self.stars_and_times(user)
            for row in own:
                result[row] = (item := ratings.items.item(row)) in known and until[row] < known[item][1]
        return result

    def add(self, ratings: History) -> History:
        """Take in ratings of distinct pairs. Returns those that they replace."""
        replaced = [History.empty(self.problem.n_objectives)]
        values = ratings.overall, ratings.aspects, ratings.liked, ratings.times
        for user, item, *rating in zip(ratings.users.tolist(), ratings.items.tolist(), *values, strict=True):
            if item in self.items_of(user):
                replaced.append(select(own := self.of(user), own.items == item))
            self.n_since += item not in self.later.setdefault(user, {})
            self.later[user][item] = tuple(rating)
        return joined(*replaced)

    def since(self) -> History:
        """The ratings that are not in the problem's history."""
        return self._as_history(self.later)

    def dump(self) -> Arrays:
        times = (since := self.since()).times
        return vars(since) | {"dated": ~np.isnan(times), "timestamps": times[~np.isnan(times)]}

    def read(self, saved: Saved) -> dict[str, Any]:
        users = saved.take("users", np.int64, (None,))
        items, liked = saved.take("items", np.int64, users.shape), saved.take("liked", bool, users.shape)
        saved.require_below("users", users, self.problem.n_users + MAX_ROWS)
        saved.require_below("items", items, self.problem.n_items)
        overall = saved.take("overall", np.float64, users.shape)
        aspects = saved.take("aspects", np.float64, (len(users), self.problem.n_objectives))
        dated, timestamps = saved.take("dated", bool, users.shape), np.full(len(users), np.nan)
        timestamps[dated] = saved.take("timestamps", np.float64, (dated.sum(),))
        return {"since": History(users, items, overall, aspects, liked, timestamps)}

    def load(self, values: dict[str, Any]) -> None:
        self.later, self.n_since = {}, 0
        self.add(values["since"])

    def span_of(self, user: int) -> slice:
        """Of the user's ratings in the history, among `rows` and `items`."""
        return slice(self.start.item(user), self.start.item(user + 1)) if 0 <= user < self.n_users else slice(0)

    def _as_history(self, later: dict[int, dict[int, tuple[Any, ...]]]) -> History:
        rows = [(user, item, *rating) for user, own in later.items() for item, rating in own.items()]
        return History(*map(np.array, zip(*rows, strict=True))) if rows else History.empty(self.problem.n_objectives)


def select(history: History, rows: np.ndarray) -> History:
    return History(**{name: column[rows] for name, column in vars(history).items() if column is not None})


def joined(*histories: History) -> History:
    columns = [(each.users, each.items, each.overall, each.aspects, each.liked, each.times) for each in histories]
    return History(*map(np.concatenate, zip(*columns, strict=True)))


def latest(history: History) -> History:
    """Each pair's last rating, by user and then by item."""
    pairs = history.users * (history.items.max(initial=0) + 1) + history.items
    return select(history, len(pairs) - 1 - np.unique(pairs[::-1], return_index=True)[1])


def undated_first(history: History) -> np.ndarray:
    """(n,) the ratings' times, with minus infinity for those that have none."""
    return np.fmax(history.times, -np.inf)
