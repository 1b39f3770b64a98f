"""What was liked lately, and the item's age. Time is counted in ratings, so it suits any table and survives a pause.

    recent likes = log(0.5 + the sum of 2^(-age / half-life) over the item's likes)        for each of four half-lives
    item age     = log(0.01 + the mean age of the item's ratings, or 0 without any)

A rating's age is the number of later ratings, as a share of the history. The weights of the four half-lives are the
table's time scale. A live click counts as half a like, less the clicks that the model expected of that showing. So an
item gains nothing from merely being shown.
"""

from typing import Any, ClassVar

import numpy as np

from mocrb import History, Problem
from mocrb.agents.collaborative.features.block import Feature, ItemTable
from mocrb.agents.collaborative.known_ratings import undated_first
from mocrb.agents.collaborative.query import Impressions, Visitor

HALF_LIVES = np.array([0.0025, 0.01, 0.04, 0.16])
PSEUDO_LIKES, PSEUDO_AGE = 0.5, 0.01
CLICK = 0.5  # in likes
TICK = HALF_LIVES[0] / 8  # every item ages at once, whenever this many ratings have come


class Trend(ItemTable):
    name, needs = "trend", "dated"
    features = (
        *(Feature(f"likes, half-life {each:.2%}", 0.25, 0.4) for each in HALF_LIVES),
        Feature("item age", -0.3, 0.3),
    )
    stored: ClassVar = {"clicks": "clicks", "n_pending": "n_pending"}
    fitted: ClassVar = {"likes": (np.float64, HALF_LIVES.shape), "counts": (np.float64, ()), "ages": (np.float64, ())}

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.clicks, self.n_pending = np.zeros((problem.n_items, len(HALF_LIVES))), 0  # ratings since the last tick
        self.size = max(len(problem.history), 1)
        self.times = np.sort(undated_first(problem.history))

    def fit(self, graph: Any) -> None:
        history, n_items = self.problem.history, self.problem.n_all_items
        self.likes = np.zeros((n_items, len(HALF_LIVES)))
        self.counts, self.ages = np.zeros((2, n_items))  # of the ratings, and the sum of their ages
        self._count(history, 1.0)

    def prepare(self) -> None:
        self.table = np.empty((len(self.features), self.problem.n_items), np.float32)
        self._refresh(slice(self.problem.n_items))

    def learn(self, visitor: Visitor, impressions: Impressions) -> None:
        self.clicks[impressions.items] += CLICK * impressions.surprises[:, None]
        self._refresh(impressions.items)

    def replace_ratings(self, old: History, new: History) -> None:
        self.n_pending += max(len(new) - len(old), 0)
        if not self.is_fitted:
            return self._tick()
        if len(old):
            self._count(old, -1.0)
        self._count(new, 1.0)
        if self.n_pending < TICK * self.size:
            return self._refresh(new.items)
        self._tick()
        self.prepare()

    def _count(self, ratings: History, sign: float) -> None:
        """Ratings of one date share the middle of its ages. Those after the history's last are as new as can be."""
        times, places = np.unique(undated_first(ratings), return_inverse=True)  # a search in order stays in the cache
        earlier = (self.times.searchsorted(times, "left") + self.times.searchsorted(times, "right"))[places] / 2
        ages = (len(self.times) - earlier) / self.size
        for likes, half_life in zip(self.likes.T, HALF_LIVES, strict=True):
            np.add.at(likes, ratings.items, sign * ratings.liked * np.exp2(-ages / half_life))
        np.add.at(self.counts, ratings.items, sign)
        np.add.at(self.ages, ratings.items, sign * ages)

    def _tick(self) -> None:
        passed, self.n_pending = self.n_pending / self.size, 0
        self.clicks *= (fading := np.exp2(-passed / HALF_LIVES))
        if self.is_fitted:
            self.likes *= fading
            self.ages += passed * self.counts

    def _refresh(self, items: np.ndarray | slice) -> None:
        self.table[:-1, items] = np.log(PSEUDO_LIKES + np.maximum(self.likes[items] + self.clicks[items], 0)).T
        self.table[-1, items] = np.log(PSEUDO_AGE + np.maximum(self.ages[items], 0) / np.maximum(self.counts[items], 1))
