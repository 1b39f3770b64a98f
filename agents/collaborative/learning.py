"""What one list teaches of clicks, in a few kernel calls. `CollaborativeModel` packs the tuples."""

from typing import Any

import numpy as np

from mocrb.agents.collaborative.browsing import CLICKED, likeliest, note, weigh_evidence
from mocrb.agents.collaborative.click_odds import update_odds
from mocrb.agents.collaborative.features import parts_of, stacked
from mocrb.agents.collaborative.nearness import nearness, profile_of
from mocrb.kernel import borrowing, kernel

SHOWN, REVEALED, MISSES, REVEALED_MISSES = range(4)


@borrowing
@kernel
def count_reveals(reveals: np.ndarray, clicks: np.ndarray, revealed: np.ndarray, shown: np.ndarray) -> None:
    for k in range(len(shown)):
        reveals[SHOWN] += shown[k]
        reveals[REVEALED] += shown[k] and revealed[k]
        reveals[MISSES] += shown[k] and not clicks[k]
        reveals[REVEALED_MISSES] += shown[k] and revealed[k] and not clicks[k]


@kernel
def features_by_rank(
    inputs: Any, slate: np.ndarray, known: bool, rewards: np.ndarray, revealed: np.ndarray, typical: np.ndarray
) -> np.ndarray:
    """(F, K). If rewards are `known`, the revealed ones replace their predictions."""
    items, places = _distinct(slate)
    of_items = stacked(parts_of(inputs, nearness(inputs[0], profile_of(inputs[0], inputs[1], items), items), items))
    features = np.empty((len(of_items), len(slate)), np.float32)
    for k in range(len(slate)):
        for row in range(len(features)):
            features[row, k] = of_items[row, places[k]]
        for i in range(len(typical) if known and revealed[k] else 0):
            features[1 + i, k] = rewards[k, i] - typical[i]
    return features


@kernel
def learn_clicks(odds: Any, browsing: Any, pairs: Any, impressions: Any, known: bool, news: np.ndarray) -> int:
    """Marks in `news` (2, K) the rewards and the clicks that are no repeats. Returns the number of such rewards."""
    (slate, features, clicks, revealed, shown), (table, columns), n_rewards = impressions, pairs, 0
    exposures, (persistence, decay) = note(table, columns, clicks), likeliest(browsing[0])
    chances = update_odds(odds, slate, features, exposures, persistence, decay, clicks, shown)
    weigh_evidence(browsing, chances, exposures, clicks, shown)
    for k in range(len(slate)):
        # A repeated click reveals the same review again, unless every showing reveals one.
        new = shown[k] and (known or exposures[k] != CLICKED)
        news[0, k], news[1, k] = new and revealed[k], new and clicks[k]
        n_rewards += news[0, k]
    return n_rewards


@kernel
def _distinct(slate: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct items, ascending, and each rank's place among them."""
    items, places, n = np.empty(len(slate), np.int64), np.empty(len(slate), np.int64), 0
    for k in range(len(slate)):
        place = 0
        while place < n and items[place] < slate[k]:
            place += 1
        if place == n or items[place] != slate[k]:
            for later in range(n, place, -1):
                items[later] = items[later - 1]
            for above in range(k):
                places[above] += places[above] >= place
            items[place], n = slate[k], n + 1
        places[k] = place
    return items[:n], places
