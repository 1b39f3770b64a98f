"""The agent we recommend: the paper's utility over aspect rewards, with what it learns shared."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, InputError, Observation, Problem
from mocrb.agents.built_in import SharedRanking
from mocrb.agents.checks import available_in, checked, context_in, user_in
from mocrb.agents.collaborative.choices.offers import Offers, Response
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
    version = 5
    stored: ClassVar = {"rng": "rng", "model": "model"}

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        uses = [name for name in ("extended", "dated") if getattr(self.settings, name)]
        self.model = CollaborativeModel(problem, self.settings.exploration, self.settings.without, uses)
        self._ranges = np.array(problem.ranges or [(0.0, 1.0)] * problem.n_objectives).T

    def scores_among(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        if not self.problem.is_choice:
            return self.model.scores(self._visitor(obs), items)
        offers, scores = self._offers(obs), np.zeros(self.problem.n_items)
        scores[offers.items] = self.model.choices.scores(user_in(obs, self.problem), offers, None)
        return scores[items]

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        slate, feedback = checked(slate, feedback, self.problem)
        if self.problem.is_choice:
            response = Response.among(offers := self._offers(obs), slate, feedback.clicks, feedback.shown)
            self.model.choices.learn(user_in(obs, self.problem), offers, None, response)
        else:
            self.model.learn(self._visitor(obs), slate, feedback)
        if self.model.choices.logit.is_stale:
            self.model.choices.logit.refit()
        if self.model.interactions.is_stale:
            self.model.refit()

    def utility_weights(self) -> np.ndarray:
        users = range(self.problem.n_users)
        if self.problem.is_choice:
            return np.array([self.model.choices.slopes(user, *self._ranges) for user in users])
        return np.array([self.model.reward_weights(user) for user in users])

    def explain(self, obs: Observation, item: int) -> Explanation:
        """Why this user would be shown an item. It changes nothing.

        :param obs: an observation.
        :param item: the item's index.
        :raises InputError: for an index out of range, or in a choice problem for an item that is not available.
        """
        if not 0 <= item < self.problem.n_items:
            raise InputError(f"item {item} is out of range: items run from 0 to {self.problem.n_items - 1}")
        offers = self._offers(obs) if self.problem.is_choice else None
        if offers and item not in offers.items:
            raise InputError(f"item {item} is not available")
        return self.model.explain(self._visitor(obs), item, offers)

    def _offers(self, obs: Observation) -> Offers:
        """In the attributes' own units, as a site would give them."""
        problem = self.problem
        return Offers.observed(problem.objectives, available_in(obs, problem), context_in(obs, problem), self._ranges)

    def _visitor(self, obs: Observation) -> Visitor:
        preferences = obs.get("preferences")
        if preferences is not None:
            preferences = np.array(preferences, np.float32)
            if preferences.shape != (self.problem.n_objectives,) or not np.isfinite(preferences).all():
                raise InputError(f"the observation's preferences must be {self.problem.n_objectives} finite numbers")
        context = context_in(obs, self.problem)  # one of zeros says nothing, and is not worth a regression
        return Visitor(user_in(obs, self.problem), context if np.count_nonzero(context) else None, preferences)
