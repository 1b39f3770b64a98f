"""The agent we recommend: the paper's utility over aspect rewards, with what it learns shared."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, InputError, Observation, Problem
from mocrb.agents.built_in import SharedRanking
from mocrb.agents.checks import checked, context_in, user_in
from mocrb.agents.collaborative.model import CollaborativeModel, Explanation, parts
from mocrb.agents.collaborative.query import Visitor
from mocrb.options import Options, option


@dataclass(frozen=True)
class CollaborativeSettings(Options):
    exploration: float = option(1.0, "optimism, in standard deviations", low=0, high=100, search=(0.05, 3))
    without: str = option("nothing", f"for ablations, a part to switch off: {', '.join(parts())}")
    extended: bool = option(False, "also use dislikes, attributes per user and fatigue, as `Ranker.fit` does")
    dated: bool = option(False, "also use trends and items' ages, as `Ranker.fit` does if its table has dates")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.without not in ("nothing", *parts()):
            raise InputError(f"without must be one of nothing, {', '.join(parts())}, not {self.without!r}")


class Collaborative(SharedRanking):
    """Recommended: a user's utility, learned together across items, users and ranks."""

    name = "collaborative"
    Settings = CollaborativeSettings
    settings: CollaborativeSettings
    version = 4
    stored: ClassVar = {"rng": "rng", "model": "model"}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        uses = [name for name in ("extended", "dated") if getattr(self.settings, name)]
        self.model = CollaborativeModel(problem, self.settings.exploration, self.settings.without, uses)

    def scores_among(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        return self.model.scores(self._visitor(obs), items)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        self.model.learn(self._visitor(obs), *checked(slate, feedback, self.problem))
        if self.model.interactions.is_stale:
            self.model.refit()

    def utility_weights(self) -> np.ndarray:
        return np.array([self.model.reward_weights(user) for user in range(self.problem.n_users)])

    def explain(self, obs: Observation, item: int) -> Explanation:
        """Why this user would be shown an item. It changes nothing.

        :param obs: an observation.
        :param item: the item's index.
        :raises InputError: for an index out of range.
        """
        if not 0 <= item < self.problem.n_items:
            raise InputError(f"item {item} is out of range: items run from 0 to {self.problem.n_items - 1}")
        return self.model.explain(self._visitor(obs), item)

    def _visitor(self, obs: Observation) -> Visitor:
        preferences = obs.get("preferences")
        if preferences is not None:
            preferences = np.array(preferences, np.float32)
            if preferences.shape != (self.problem.n_objectives,) or not np.isfinite(preferences).all():
                raise InputError(f"the observation's preferences must be {self.problem.n_objectives} finite numbers")
        context = context_in(obs, self.problem)  # one of zeros says nothing, and is not worth a regression
        return Visitor(user_in(obs, self.problem), context if np.count_nonzero(context) else None, preferences)
