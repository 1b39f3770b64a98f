"""`TripAdvisorRanking-v0`: users who click and rate as they did in a table of ratings."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mocrb.envs.clicks import UNAVAILABLE, Behaviour, Outlook, Progress, simulate_visits
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.vector import VectorRankingEnv
from mocrb.envs.worlds.base import TableWorldOptions
from mocrb.envs.worlds.pairs import Pairs, PairWorld, look_up
from mocrb.kernel import borrowing, kernel
from mocrb.options import option
from mocrb.ratings.features.dataset import prepare

LEAK = "WARNING: features='all' leaks the scored ratings into the contexts"


@dataclass(frozen=True)
class ReplayOptions(TableWorldOptions):
    features: str = option(
        "history",
        "'all' also builds contexts from the scored ratings; it leaks, and exists to measure that",
        choices=("history", "all"),
    )


class ReplayWorld(PairWorld):
    Options = ReplayOptions

    def __init__(self, options: ReplayOptions) -> None:
        ratings = options.load()
        dataset = prepare(ratings, options.slate_size, options.features, options.embeddings)
        self.name, self.caveats = ratings.title, (LEAK,) * (options.features == "all")
        self.problem, self.summary = dataset.problem, dataset.summary + self.caveats
        self.checksum, self.simulated = ratings.checksum, ratings.simulated

        scored, history = dataset.scored, self.problem.history
        known = (history.users < self.problem.n_users) & (history.items < self.problem.n_items)
        users = np.concatenate([scored.users, history.users[known]])
        items = np.concatenate([scored.items, history.items[known]])
        click_chance = np.concatenate([scored.liked, np.full(known.sum(), UNAVAILABLE)])
        order = np.lexsort((items, users))
        self.set_pairs(users[order], items[order], click_chance[order], options.repeat_clicks)
        rewards = np.concatenate([scored.aspects, np.zeros_like(history.aspects[known])])[order]
        rewards = np.vstack([rewards, np.zeros(rewards.shape[1])])  # the last row is that of the pair -1
        self._plain = tuple(self.pairs), rewards

    def play(self, slates: np.ndarray, rewards: np.ndarray, response: np.ndarray, episodes: tuple) -> int:
        return _play(slates, rewards, response, episodes, self._plain)


class TripAdvisorRanking(RankingEnv):
    """`TripAdvisorRanking-v0`: the paper's protocol, which replays a table of ratings.

    ## Description
    The table is split into a history, which agents may know, and scored ratings, which they may not. A shown
    item is clicked if the user's scored overall rating of it is above the click threshold, and the click
    reveals their aspect ratings in [0, 1]. An item that they did not rate is never clicked, and one that they
    rated in the history is unavailable. A click thus says that the user rated the item, and the objectives
    hardly matter: `TradeoffRanking-v0` is the world in which they do.

    ## Arguments
    Beside those that all environments share:

    - `data` ("simulated"): "tripadvisor", a path, a data frame, or `Ratings` from `load_ratings`
    - `embeddings` (True): False sets the contexts' id embeddings to zero
    - `features` ("history"): "all" also builds contexts from the scored ratings, which leaks them
    """

    world_class = ReplayWorld


class VectorTripAdvisorRanking(VectorRankingEnv):
    """A native batch of `TripAdvisorRanking` episodes; `VectorRankingEnv` has the parameters."""

    single_class = TripAdvisorRanking


@borrowing
@kernel
def _play(slates: np.ndarray, rewards: np.ndarray, response: np.ndarray, episodes: Any, world: Any) -> int:
    progress, outlook, pair_rewards = Progress(*episodes[0]), Outlook(*episodes[1]), world[1]
    look_up(slates, progress, outlook, Pairs(*world[0]))
    for n in range(rewards.shape[0]):
        for k in range(rewards.shape[1]):
            for i in range(rewards.shape[2]):
                rewards[n, k, i] = pair_rewards[outlook.pairs[n, k], i]
    return simulate_visits(slates, rewards, response, progress, outlook, Behaviour(*episodes[2]))
