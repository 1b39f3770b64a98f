"""How users respond to lists, for N parallel episodes. All environments step through here.

A step is one kernel call, since a call costs more than its work. Python hands it the named tuples as plain ones, which
numba dispatches three times as fast.
"""

from typing import NamedTuple

import numpy as np

from mocrb.envs.draws import CLICKS, LOOKS, STOPS, uniform, visitor
from mocrb.kernel import borrowing, kernel

# Columns of what the environment knows about a trial and keeps from the agent.
ASSESSMENT = ("relevant", "expected_clicks", "best_clicks", "new_clicks")
UNAVAILABLE = -1.0  # in place of a chance


class Progress(NamedTuple):
    """Where each episode stands."""

    keys: np.ndarray  # (N,) of the episodes' random draws
    trials: np.ndarray  # (N,) played so far
    users: np.ndarray  # (N,) waiting for a list
    clicked: np.ndarray  # (N, the world's pairs)
    spent: np.ndarray  # (N, U) the sum of the expected chances of each user's clicked pairs


class Outlook(NamedTuple):
    """What a world makes of N lists, before the users walk down them. Chances assume a look."""

    chances: np.ndarray  # (N, K) of a click, given the rewards that were drawn
    expected: np.ndarray  # (N, K) the same over all rewards that might have been drawn, or UNAVAILABLE
    pairs: np.ndarray  # (N, K) each item's column in `Progress.clicked`, or -1 if it is never clicked
    best: np.ndarray  # (N, K) `expected` of the best available list
    assessment: np.ndarray  # (N, 4); the world fills the first column, and the visit the others


class Behaviour(NamedTuple):
    """Who visits, and how they read a list."""

    shares: np.ndarray  # (U,) the running sum of the users' shares of the visits
    look: np.ndarray  # (K,) chance that a rank is looked at
    stop: float  # chance that a click ends the visit
    reveal_all: bool  # rewards are revealed for every shown item, not only the clicked ones


@borrowing
@kernel
def simulate_visits(
    slates: np.ndarray,
    rewards: np.ndarray,
    response: np.ndarray,
    progress: Progress,
    outlook: Outlook,
    behaviour: Behaviour,
) -> int:
    """Walk down the (N, K) lists, then draw the next users. Returns the number of clicks.

    `response` (3, N, K) gets clicks, revealed and shown. The (N, K, I) `rewards` are zeroed where not revealed.
    """
    (n_episodes, slate_size), look, stop, n_clicks = slates.shape, behaviour.look, behaviour.stop, 0
    for n in range(n_episodes):
        key, trial = progress.keys[n], progress.trials[n]
        best, reach = 0.0, 1.0
        for k in range(slate_size):
            best += reach * look[k] * outlook.best[n, k]
            reach *= 1 - stop * look[k] * outlook.best[n, k]

        expected, new, reach, left = 0.0, 0, 1.0, False
        for k in range(slate_size):
            pair, offered = outlook.pairs[n, k], outlook.expected[n, k] != UNAVAILABLE
            for above in range(k):
                offered &= slates[n, above] != slates[n, k]
            shown, click = offered and not left, False
            if offered and pair >= 0:
                expected += reach * look[k] * outlook.expected[n, k]
                reach *= 1 - stop * look[k] * outlook.expected[n, k]
                looked = shown and uniform(key, trial, LOOKS, k) < look[k]
                click = looked and uniform(key, trial, CLICKS, k) < outlook.chances[n, k]
            if click:
                n_clicks += 1
                if not progress.clicked[n, pair]:
                    new += 1
                    progress.clicked[n, pair] = True
                    progress.spent[n, progress.users[n]] += outlook.expected[n, k]
                left = uniform(key, trial, STOPS, k) < stop
            revealed = click or (shown and behaviour.reveal_all)
            response[0, n, k], response[1, n, k], response[2, n, k] = click, revealed, shown
            if not revealed:
                for i in range(rewards.shape[2]):
                    rewards[n, k, i] = 0

        outlook.assessment[n, 1], outlook.assessment[n, 2], outlook.assessment[n, 3] = expected, best, new
        progress.trials[n] += 1
        progress.users[n] = visitor(key, trial + 1, behaviour.shares)
    return n_clicks


@borrowing
@kernel
def all_below(slates: np.ndarray, n_items: int) -> bool:
    inside = True
    for item in slates.flat:
        inside &= 0 <= item < n_items
    return inside
