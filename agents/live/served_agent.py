"""Any agent in live use, through the observations and feedback that an environment would give it."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from mocrb import Feedback, InputError
from mocrb.agents.base import Agent
from mocrb.agents.built_in import list_and_scores
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.choices.offers import Offers
from mocrb.agents.collaborative.known_ratings import KnownRatings
from mocrb.agents.collaborative.query import ANONYMOUS
from mocrb.agents.live.arguments import NAMELESS, Facts
from mocrb.agents.live.newcomers import with_newcomers
from mocrb.agents.live.served import Request, Response, Served

GUEST = f"{NAMELESS}guest"  # the one user whom an agent sees in place of all who are unknown


class ServedAgent(Served):
    """Such an agent has arrays by user and by item, so a newcomer costs a copy of it."""

    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._read_history(agent)

    def add_ratings(self, users: list[str], items: list[str], time: float, **columns: list[Any]) -> NoReturn:
        self.refuse("add_ratings")

    def forget_users(self, ids: list[str]) -> None:
        self.refuse("forget_users")

    def read_offers(self, frame: Any) -> NoReturn:
        self.refuse("a data frame of candidates")

    def similar(self, item_id: str, k: int) -> NoReturn:
        self.refuse("similar")

    def explain(self, user_id: str, item_id: str, weights: Mapping[str, float], offers: Offers | None) -> Any:
        if weights or not isinstance(self.agent, Collaborative):
            self.refuse("weights" if weights else "explain")
        obs = self._observe(self.catalogue.users.get(user_id, ANONYMOUS))
        return self.agent.explain(obs, *self.catalogue.find([item_id]))

    def refuse(self, what: str) -> NoReturn:
        raise InputError(f"{what} needs collaborative, which Ranker.fit gives; this ranker has {self.agent.name}")

    def _rated(self, user: int) -> np.ndarray:
        return self.ratings.items_of(user)

    def _best(
        self, user: int, items: np.ndarray, available: np.ndarray, request: Request, as_page: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        if request.weights or request.recent:
            self.refuse("weights" if request.weights else "recent")
        obs, scores, slate = (
            self._observe(user),
            np.empty((1, len(self.catalogue.all_items))),
            self.catalogue.all_items[:0],
        )
        left, stream = np.zeros(len(self.catalogue.all_items), np.int8), self.agent.rng.bit_generator.state
        left[items] = available
        while len(slate) < request.k:  # a page longer than the agent's lists is several of them
            more, scores = list_and_scores(self.agent, obs | {"available": left.copy()})
            slate, left[more] = np.append(slate, more)[: request.k], 0
        if not as_page:
            self.agent.rng.bit_generator.state = stream
        if not np.isin(slate, items[available]).all():
            raise InputError(f"{self.agent.name} chose an item that was not available")
        return np.atleast_2d(scores)[:, items], np.searchsorted(items, slate)

    def _learn(self, user: int, response: Response) -> None:
        """A click without a review counts as rated like the history's typical liked item: most agents need rewards."""
        obs, size = self._observe(user), self.agent.problem.slate_size
        n_ranks = -(-len(response.slate) // size) * size
        slate, shown, clicks = (np.pad(each, (0, n_ranks - len(each))) for each in response[:3])
        revealed, rewards = clicks.copy(), np.outer(clicks, self.typical_rewards)
        for rank, (overall, *aspects) in response.reviews.items():
            row = np.array(aspects, float)
            rewards[rank] = np.where(np.isnan(row), np.nanmean(row) if overall is None else overall, row)
            revealed[rank] = shown[rank] = True
        obs["available"][response.slate] = 1
        for part in np.arange(n_ranks).reshape(-1, size):
            self.agent.update(obs, slate[part], Feedback(clicks[part], rewards[part], revealed[part], shown[part]))

    def _add_users(self, facts: Facts) -> None:
        self._move_to(with_newcomers(self.agent.problem, "user", facts))

    def _adopt(self, agent: Agent) -> None:
        super()._adopt(agent)
        self._read_history(agent)

    def _read_history(self, agent: Agent) -> None:
        problem, history = agent.problem, agent.problem.history
        self.ratings = KnownRatings(problem)
        self.guest = problem.user_ids.index(GUEST) if GUEST in problem.user_ids else None
        liked = history.aspects[history.liked]
        self.typical_rewards = liked.mean(axis=0) if len(liked) else np.ones(problem.n_objectives)

    def _observe(self, user: int) -> dict[str, Any]:
        if user == ANONYMOUS and self.guest is None:
            self._add_users({GUEST: {}})
        problem, user = self.agent.problem, self.guest or 0 if user == ANONYMOUS else user
        available, own, rated = (
            self.catalogue.offered.astype(np.int8),
            np.asarray(problem.user_context)[user],
            self._rated(user),
        )
        available[rated[rated < problem.n_items]] = 0
        obs = {"user": user, "user_context": own, "available": available}
        if self.agent.observation == "full":
            halves = np.broadcast_to(own, (problem.n_items, *own.shape)), np.asarray(problem.item_context)
            obs["contexts"] = np.concatenate(halves, axis=-1)
        return obs
