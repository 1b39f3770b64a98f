"""What each item of a user's profile says of them: how they rated it, and how lately they met it.

    stars   = (the rating - the user's mean) / the standard deviation of all ratings, or 0 for a click
    recency = 0.7^(the user's later ratings and clicks), or 0 without a date

A user's mean has three pseudo-ratings at the mean of all ratings, so that even a first rating has a sign.
"""

import numpy as np

from mocrb.agents.collaborative.interactions import Interactions
from mocrb.agents.collaborative.known_ratings import KnownRatings
from mocrb.agents.collaborative.largest import largest_in_groups
from mocrb.agents.collaborative.query import NO_WEIGHTS, RECENCY, STARS

PSEUDO_RATINGS, LEAST_DEVIATION = 3, 0.1
FADING, DATED = 0.7, 10  # only that many of the latest items have a recency
RECENCIES = np.append(FADING ** np.arange(DATED), 0)  # by the number of later items


class ProfileWeights:
    def __init__(self, ratings: KnownRatings, interactions: Interactions) -> None:
        self.ratings, self.interactions, history = ratings, interactions, ratings.problem.history
        self.mean, self.deviation = scale_of(history.overall)
        self._of_history = self.weigh(*(each[ratings.rows] for each in (history.users, history.overall, history.times)))
        self.cached: dict[int, np.ndarray] = {}  # of users with later ratings or clicks, until they have more

    def of(self, user: int, profile: np.ndarray) -> np.ndarray:
        """(m, 2) for the m items that `Interactions.profile` gave."""
        clicks, later = self.interactions.clicked.get(user, {}), self.ratings.later.get(user, {})
        if not clicks and not later:
            return self._of_history[self.ratings.span_of(user)]
        if user not in self.cached:
            rated, items = self.ratings.stars_and_times(user), profile.tolist()
            overall, times = np.array([rated.get(item, (np.nan, np.nan)) for item in items]).T
            times = np.fmax(times, [clicks.get(item) or np.nan for item in items])
            self.cached[user] = self.weigh(np.zeros(len(items), np.int64), overall, times)
        return self.cached[user]

    def weigh(self, users: np.ndarray, overall: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(n, 2) of the items of ascending users. `overall` is NaN for a click, and `times` for what has no date."""
        weights, starts = np.empty((len(users), 2), np.float32), np.flatnonzero(np.diff(users, prepend=-1, append=-1))
        weights[:, STARS] = centred(users, overall, self.mean, self.deviation)
        weights[:, RECENCY] = RECENCIES[largest_in_groups(times, starts, DATED)]
        return weights


def with_session(profile: np.ndarray, weights: np.ndarray, recent: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """A profile and its weights, with a session's items as its latest clicks. Nothing is stored."""
    items = np.array([*dict.fromkeys([*profile.tolist(), *recent])])
    if weights is NO_WEIGHTS:
        return items, weights
    weights = np.pad(weights, ((0, len(items) - len(profile)), (0, 0)))
    weights[:, RECENCY] *= FADING ** len(recent)
    for n_later, item in enumerate(recent[::-1][:DATED]):
        weights[items == item, RECENCY] = FADING**n_later
    return items, weights


def scale_of(overall: np.ndarray) -> tuple[float, float]:
    """The mean and the standard deviation of a history's ratings."""
    return (float(overall.mean()), max(float(overall.std()), LEAST_DEVIATION)) if len(overall) else (0.5, 0.25)


def centred(users: np.ndarray, overall: np.ndarray, mean: float, deviation: float) -> np.ndarray:
    rated = ~np.isnan(overall)
    excess = np.where(rated, overall - mean, 0)
    biases = np.bincount(users, excess) / (np.bincount(users, rated) + PSEUDO_RATINGS)
    return rated * (excess - biases[users]) / deviation
