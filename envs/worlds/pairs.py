"""Worlds in which each pair of a user and an item has a fixed click probability, kept in a sparse table."""

from typing import NamedTuple

import numpy as np

from mocrb.envs.clicks import UNAVAILABLE, EpisodeState
from mocrb.envs.worlds.base import World
from mocrb.kernel import in_place, kernel


class Pairs(NamedTuple):
    """The user-item pairs that can be clicked or are unavailable. No other pair is ever clicked."""

    start: np.ndarray  # (U + 1,) where each user's pairs begin
    items: np.ndarray  # (pairs,) ascending within a user
    probabilities: np.ndarray  # (pairs,) or UNAVAILABLE
    best_first: np.ndarray  # (pairs,) each user's positions, by falling probability
    totals: np.ndarray  # (U,) of each user's probabilities
    repeat_clicks: bool


class PairWorld(World):
    pairs: Pairs

    def set_pairs(self, users: np.ndarray, items: np.ndarray, probabilities: np.ndarray) -> None:
        """The pairs are sorted by user, and then by item."""
        n_users, best_first = self.problem.n_users, np.lexsort((-probabilities, users))
        totals = np.bincount(users, probabilities[best_first].clip(0), n_users)
        start = np.searchsorted(users, np.arange(n_users + 1))
        self.pairs = Pairs(start, items, probabilities, best_first, totals, self.options.repeat_clicks)
        self.n_pairs, self.possible_clicks = len(items), int((probabilities > 0).sum())
        excluded = probabilities == UNAVAILABLE
        self._excluded_start = np.searchsorted(users[excluded], np.arange(n_users + 1))
        self._excluded_items = items[excluded]

    def available(self, state: EpisodeState) -> np.ndarray:
        available = np.empty((len(state.users), self.problem.n_items), np.int8)
        _mark_available(available, state.users, self._excluded_start, self._excluded_items)
        if not self.pairs.repeat_clicks:
            _withdraw_clicked(available, state.users, state.clicked, self.pairs.start, self.pairs.items)
        return available

    def look_up(self, state: EpisodeState, slates: np.ndarray, truth: np.ndarray, assessment: np.ndarray) -> None:
        """Fill `truth` and `assessment` as `show` must, with `realised` equal to `expected`."""
        _look_up(slates, state.users, state.clicked, state.spent, self.pairs, truth, assessment)

    def click_probabilities(self, users: np.ndarray, trials: np.ndarray, items: np.ndarray) -> np.ndarray:
        dense = np.zeros((len(users), self.problem.n_items))
        for row, user in zip(dense, users, strict=True):
            own = slice(*self.pairs.start[user : user + 2])
            row[self.pairs.items[own]] = self.pairs.probabilities[own].clip(0)
        return np.take_along_axis(dense, items, axis=1)

    def mean_probabilities(self, shares: np.ndarray, trial: int) -> np.ndarray:
        weighted = self.pairs.probabilities.clip(0) * shares.repeat(np.diff(self.pairs.start))
        return np.bincount(self.pairs.items, weighted, self.problem.n_items)


@in_place
@kernel
def _look_up(
    slates: np.ndarray,
    users: np.ndarray,
    clicked: np.ndarray,
    spent: np.ndarray,
    pairs: Pairs,
    truth: np.ndarray,
    assessment: np.ndarray,
) -> None:
    n_episodes, slate_size = slates.shape
    for n in range(n_episodes):
        user = users[n]
        first, end = pairs.start[user], pairs.start[user + 1]
        for k in range(slate_size):
            pair = truth[n, k].pair = _find(pairs.items, first, end, slates[n, k])
            is_withdrawn = pair >= 0 and not pairs.repeat_clicks and clicked[n, pair]
            truth[n, k].expected = 0.0 if pair < 0 else UNAVAILABLE if is_withdrawn else pairs.probabilities[pair]
            truth[n, k].realised, truth[n, k].best = truth[n, k].expected, 0
        rank = 0
        for place in range(first, end):
            pair = pairs.best_first[place]
            if rank == slate_size or pairs.probabilities[pair] <= 0:
                break
            if pairs.repeat_clicks or not clicked[n, pair]:
                truth[n, rank].best = pairs.probabilities[pair]
                rank += 1
        relevant = pairs.totals[user] - (0.0 if pairs.repeat_clicks else spent[n, user])
        assessment[n].relevant = relevant if rank else 0.0  # the subtraction may leave a rounding error


@in_place
@kernel
def _find(items: np.ndarray, low: int, high: int, item: int) -> int:
    """The position of `item` in `items[low:high]`, or -1."""
    if low + item < high and items[low + item] == item:  # no search where a user has every item
        return low + item
    while low < high:
        middle = (low + high) >> 1
        if items[middle] == item:
            return middle
        low, high = (middle + 1, high) if items[middle] < item else (low, middle)
    return -1


@in_place
@kernel
def _mark_available(available: np.ndarray, users: np.ndarray, start: np.ndarray, excluded: np.ndarray) -> None:
    for n in range(len(available)):
        for item in range(available.shape[1]):
            available[n, item] = 1
        for place in range(start[users[n]], start[users[n] + 1]):
            available[n, excluded[place]] = 0


@in_place
@kernel
def _withdraw_clicked(
    available: np.ndarray, users: np.ndarray, clicked: np.ndarray, start: np.ndarray, items: np.ndarray
) -> None:
    for n in range(len(available)):
        first, own = start[users[n]], available[n]
        flags = clicked[n, first : start[users[n] + 1]]
        if len(flags) == len(own):  # the user has every item, so this loop is vectorised
            for item in range(len(own)):
                own[item] &= not flags[item]
        else:
            for place in range(len(flags)):
                own[items[first + place]] &= not flags[place]
