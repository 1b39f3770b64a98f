"""Rules of a few lines for `RetentionRanking-v0`, which a learner or a planner should beat."""

from typing import Any

import numpy as np

from mocrb import Feedback, Observation
from mocrb.assortment import best_assortment
from mocrb.envs.worlds.guest_summary import RECENT_STARS, SHARE_OF_VISITS, WEIGHT
from mocrb.item_features import RatingTotals, rating_features


def _best_list(obs: Observation, appeal: np.ndarray, values: np.ndarray, null_value: float) -> np.ndarray:
    """Under the world's default choice model."""
    places = np.empty(3, np.int64)
    best_assortment(np.exp(1.5 * appeal + 0.5), values, null_value, 1 / np.arange(1, 4), places)
    return obs["candidates"][places]


class FixedBlend:
    """An oracle that maximises the expected price plus `blend` times the utility of the stay, at every visit."""

    def __init__(self, env: Any, blend: float, null_value: float) -> None:
        self.guests, self.hotels = env.unwrapped.episodes.guests, (hotels := env.unwrapped.world.hotels)
        self.held_out = np.add.reduceat(hotels.standardised, hotels.start[:-1]) / np.diff(hotels.start)[:, None]
        self.blend, self.null_value = blend, null_value

    def act(self, obs: Observation) -> np.ndarray:
        weights, hotels = self.guests.weights[0], obs["candidates"]
        values = obs["prices"] + self.blend * self.held_out[hotels] @ weights
        return _best_list(obs, self.hotels.means[hotels] @ weights, values, self.null_value)


class PublicRule:
    """The same from public information: the summary's weights, and each hotel's mean stay so far.

    The blend falls with the guest's recent stars, by the factor exp(-`easing` stars), and over their last ten visits.
    """

    def __init__(self, env: Any, blend: float, easing: float) -> None:
        self.ratings, self.blend, self.easing = RatingTotals(env.unwrapped.problem), blend, easing
        self.history = rating_features(self.ratings.of_history)[:, :-1]
        self.stays = np.column_stack([self.history, np.ones(len(self.history))])  # the history counts as one

    def act(self, obs: Observation) -> np.ndarray:
        summary, hotels = obs["user_context"].astype(float), obs["candidates"]
        blend = (
            self.blend * np.exp(-self.easing * summary[0, RECENT_STARS]) * min(5 * (1 - summary[0, SHARE_OF_VISITS]), 1)
        )
        utilities = self.stays[hotels, :-1] @ summary[:, WEIGHT] / self.stays[hotels, -1]
        return _best_list(obs, self.history[hotels] @ summary[:, WEIGHT], obs["prices"] + blend * utilities, 0.0)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        self.stays[slate[feedback.revealed]] += self.ratings.of(feedback.aspect_rewards[feedback.revealed])
