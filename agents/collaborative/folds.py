"""Ways to hide a part of a history, so that the model can be asked to find it again."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mocrb import History, Problem
from mocrb.agents.collaborative.known_ratings import undated_first
from mocrb.groups import first_of_each

WINDOW, MOST_WINDOWS = 0.02, 12  # of a dated history, from its end backwards
LEAST_KNOWN = 0.5  # of the history, before a window
MOST_RANDOM_FOLDS = 6
USERS = 2_000  # per fold
STRANGER_SHARE = 0.15  # of a random fold's users: all their ratings are hidden
COLD_SHARE = 0.04  # of the items, if they have attributes: all their ratings are hidden


class Fold(NamedTuple):
    known: np.ndarray  # (ratings,) bool
    wanted: np.ndarray  # (ratings,) bool: the hidden ratings of the users who are asked


def cutoffs(history: History) -> list[tuple[float, float]]:
    """The first and the last time of each window, the latest first. Empty if too few dates tell the ratings apart."""
    if history.timestamps is None:
        return []
    times, size = np.sort(undated_first(history)), max(round(WINDOW * len(history)), 1)
    windows: list[tuple[float, float]] = []
    end = len(times)
    for _ in range(MOST_WINDOWS):
        if (start := times.searchsorted(times[max(end - size, 0)])) < LEAST_KNOWN * len(times):
            break
        windows.append((times[start], times[min(start + size, end) - 1]))
        end = start
    return windows


def windows_of(problem: Problem, rng: np.random.Generator) -> Iterator[Fold]:
    """What came next, given all that came before."""
    users, times = problem.history.users, undated_first(problem.history)
    for first, last in cutoffs(problem.history):
        window = (times >= first) & (times <= last) & (users < problem.n_users)
        yield Fold(times < first, window & np.isin(users, rng.permutation(np.unique(users[window]))[:USERS]))


def random_folds(problem: Problem, rng: np.random.Generator, with_cold_items: bool) -> Iterator[Fold]:
    """A fifth of some users' ratings, all of a few others', and perhaps all of a few items'."""
    users, items = problem.history.users, problem.history.items
    counts = np.bincount(users, minlength=problem.n_users)
    for _ in range(MOST_RANDOM_FOLDS):
        strangers = rng.permutation(np.flatnonzero(counts[: problem.n_users]))
        strangers = strangers[: round(STRANGER_SHARE * min(USERS, len(strangers) * 3 // 5))]
        chosen = rng.permutation(np.flatnonzero(counts[: problem.n_users] >= 3))
        rows = rng.permutation(np.flatnonzero(np.isin(users, chosen[: min(USERS, len(chosen) * 3 // 5)])))
        rows, hidden = rows[np.argsort(users[rows], kind="stable")], np.isin(users, strangers)
        hidden[rows] |= first_of_each(users[rows], np.round(counts / 5))
        cold = (rng.random(problem.n_all_items) < COLD_SHARE * with_cold_items)[items]
        yield Fold(~hidden & ~cold, hidden | cold & np.isin(users, users[hidden]))
