"""Oracles: they read the ground truth, to show what a list could earn."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from mocrb import Observation
from mocrb.envs.worlds.planning import Oracle


class BestPossible:
    """Each user's own best list."""

    def __init__(self, env: Any) -> None:
        self.episodes = env.unwrapped.episodes

    def act(self, obs: Observation) -> np.ndarray:
        return self.episodes.best_slate()


class BestCommon(BestPossible):
    """One order of the items for all users, by their click probability over all visits."""

    stage = -1

    def act(self, obs: Observation) -> np.ndarray:
        episodes, world = self.episodes, self.episodes.world
        if (stage := world.stage(trial := episodes.state.trials[0])) != self.stage:
            means = world.mean_probabilities(episodes.visit_shares, trial)
            self.stage, self.order = stage, np.argsort(-means, kind="stable")
        available, slate_size = obs["available"][self.order] > 0, episodes.options.slate_size
        places = np.flatnonzero(available)[:slate_size]
        if len(places) < slate_size:
            places = np.argsort(~available, kind="stable")[:slate_size]
        return self.order[places]


REFERENCES: dict[str, Callable[[Any], Any]] = {
    "best possible": BestPossible,
    "best common list": BestCommon,
    "myopic oracle": partial(Oracle, gamma=0),
    "planning oracle": Oracle,
}
MEANINGS = {
    "best possible": "shows each user the list with the most expected clicks",
    "best common list": "has one order of the items for all users",
    "myopic oracle": "shows the list that earns most at this visit",
    "planning oracle": "shows the one that earns most over the guest's life, by dynamic programming",
}
