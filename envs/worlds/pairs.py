"""Worlds in which each user-item pair has one expected chance of a click throughout."""

from typing import NamedTuple

import numpy as np

from mocrb.envs.clicks import UNAVAILABLE, Outlook, Progress
from mocrb.envs.worlds.base import World
from mocrb.kernel import borrowing, kernel


class Pairs(NamedTuple):
    """The user-item pairs that can be clicked or are unavailable. Any other pair is shown in vain."""

    start: np.ndarray  # (U + 1,) where each user's pairs begin
    items: np.ndarray  # (pairs,) ascending within a user
    click_chance: np.ndarray  # (pairs,) or UNAVAILABLE
    best_first: np.ndarray  # (pairs,) each user's positions, by falling chance
    totals: np.ndarray  # (U,) of each user's chances
    repeat_clicks: bool


class PairWorld(World):
    pairs: Pairs

    def set_pairs(self, users: np.ndarray, items: np.ndarray, chances: np.ndarray, repeat_clicks: bool) -> None:
        """The pairs are sorted by user, and then by item."""
        n_users, best_first = self.problem.n_users, np.lexsort((-chances, users))
        totals = np.bincount(users, chances[best_first].clip(0), n_users)
        start = np.searchsorted(users, np.arange(n_users + 1))
        self.pairs = Pairs(start, items, chances, best_first, totals, repeat_clicks)
        self.n_pairs, self.possible_clicks = len(items), int((chances > 0).sum())
        barred = chances == UNAVAILABLE
        self._barred = np.searchsorted(users[barred], np.arange(n_users + 1)), items[barred]

    def available(self, progress: Progress) -> np.ndarray:
        available = np.empty((len(progress.users), self.problem.n_items), np.int8)
        _mark_available(available, progress.users, *self._barred)
        if not self.pairs.repeat_clicks:
            _withdraw_clicked(available, progress.users, progress.clicked, self.pairs.start, self.pairs.items)
        return available

    def click_chances(self, user: int, trial: int, among: np.ndarray | None = None) -> np.ndarray:
        own, chances = slice(*self.pairs.start[user : user + 2]), np.zeros(self.problem.n_items)
        chances[self.pairs.items[own]] = self.pairs.click_chance[own].clip(0)
        return chances

    def mean_chances(self, shares: np.ndarray, trial: int) -> np.ndarray:
        weighted = self.pairs.click_chance.clip(0) * shares.repeat(np.diff(self.pairs.start))
        return np.bincount(self.pairs.items, weighted, self.problem.n_items)


@borrowing
@kernel
def look_up(slates: np.ndarray, progress: Progress, outlook: Outlook, pairs: Pairs) -> None:
    """Fill `outlook`, as if a click's chance did not depend on the rewards that are drawn."""
    n_episodes, slate_size = slates.shape
    for n in range(n_episodes):
        user, clicked = progress.users[n], progress.clicked[n]
        first, end = pairs.start[user], pairs.start[user + 1]
        for k in range(slate_size):
            pair = outlook.pairs[n, k] = _find(pairs.items, first, end, slates[n, k])
            is_spent = pair >= 0 and not pairs.repeat_clicks and clicked[pair]
            outlook.expected[n, k] = 0.0 if pair < 0 else UNAVAILABLE if is_spent else pairs.click_chance[pair]
            outlook.chances[n, k], outlook.best[n, k] = outlook.expected[n, k], 0
        rank = 0
        for place in range(first, end):
            pair = pairs.best_first[place]
            if rank == slate_size or pairs.click_chance[pair] <= 0:
                break
            if pairs.repeat_clicks or not clicked[pair]:
                outlook.best[n, rank] = pairs.click_chance[pair]
                rank += 1
        relevant = pairs.totals[user] - (0.0 if pairs.repeat_clicks else progress.spent[n, user])
        outlook.assessment[n, 0] = relevant if rank else 0.0  # not what rounding leaves of nothing


@borrowing
@kernel
def _find(items: np.ndarray, low: int, high: int, item: int) -> int:
    if low + item < high and items[low + item] == item:  # as where a user has every item
        return low + item
    while low < high:
        middle = (low + high) >> 1
        if items[middle] == item:
            return middle
        low, high = (middle + 1, high) if items[middle] < item else (low, middle)
    return -1


@borrowing
@kernel
def _mark_available(available: np.ndarray, users: np.ndarray, start: np.ndarray, barred: np.ndarray) -> None:
    for n in range(len(available)):
        for item in range(available.shape[1]):
            available[n, item] = 1
        for place in range(start[users[n]], start[users[n] + 1]):
            available[n, barred[place]] = 0


@borrowing
@kernel
def _withdraw_clicked(
    available: np.ndarray, users: np.ndarray, clicked: np.ndarray, start: np.ndarray, items: np.ndarray
) -> None:
    for n in range(len(available)):
        first, own = start[users[n]], available[n]
        flags = clicked[n, first : start[users[n] + 1]]
        if len(flags) == len(own):  # the user has every item, and this runs on vectors
            for item in range(len(own)):
                own[item] &= not flags[item]
        else:
            for place in range(len(flags)):
                own[items[first + place]] &= not flags[place]
