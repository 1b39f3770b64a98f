"""The logic of the wrapper `CandidateView`. It reads observations and feedback, and nothing that is hidden."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded

from mocrb import Feedback, InputError
from mocrb.envs.adapters import Adapter
from mocrb.envs.episodes import Episodes, as_slates, unbounded
from mocrb.envs.slate_space import SlateSpace
from mocrb.item_features import RatingTotals, other_features, rating_features
from mocrb.kernel import kernel
from mocrb.limits import require_memory

ACTIONS = ("weights", "scores", "choices")
PRIOR_COUNT = 2  # a mean over a user's past starts as this many zeros


class Candidates(Adapter):
    """C candidates with F features each, for N episodes of U users."""

    def __init__(self, episodes: Episodes, observed: Any, actions: Any, action: str, size: int, flat: bool) -> None:
        super().__init__(episodes, observed, actions)
        problem, n_episodes = self.problem, self.n_episodes
        if action not in ACTIONS:
            raise InputError(f"action must be one of {', '.join(ACTIONS)}, not {action!r}")
        if not isinstance(size, int | np.integer) or size < problem.slate_size:
            raise InputError(f"size must be a whole number of at least the slate_size, {problem.slate_size}")
        if not (
            isinstance(observed, spaces.Dict) and "available" in observed.spaces and isinstance(actions, SlateSpace)
        ):
            raise InputError("CandidateView needs the environment's own observations and actions: apply it first")
        self.action, self.flat, self.has_prices = action, flat, "prices" in observed.spaces
        self.size = max(min(size, episodes.world.n_candidates), problem.slate_size)
        history = problem.history
        likes = np.bincount(history.items, history.liked, problem.n_items)[: problem.n_items]
        self.order = np.argsort(-likes, kind="stable")
        self.ratings, self.known = RatingTotals(problem), other_features(problem) if episodes.splits_contexts else None

        n_totals = problem.n_objectives + 1
        n_known = problem.n_objectives * problem.context_width if self.known is None else n_totals + self.known.shape[1]
        n_features = n_known + self.has_prices + 1
        n_traits = n_features + problem.n_objectives
        each = problem.n_users * (problem.n_items + 4 * n_traits) + 4 * problem.n_items * n_totals
        require_memory(n_episodes * each, f"the past feedback of {n_episodes:,} environments")
        self.totals = np.zeros((n_episodes, problem.n_items, n_totals), np.float32)
        self.clicked = np.zeros((n_episodes, problem.n_users, problem.n_items), bool)
        self.leads = np.zeros((n_episodes, problem.n_users, n_traits), np.float32)
        self.counts = np.zeros((n_episodes, problem.n_users, 2), np.float32)  # of visits and of clicks
        self.rows = np.arange(n_episodes)

        n_user = n_traits + 2 + (0 if self.known is None else problem.n_objectives * problem.user_context_width)
        parts = {"candidates": (self.size, n_features), "offered": (self.size,), "user": (n_user,)}
        self.observation_space = spaces.Dict({name: unbounded(each) for name, each in parts.items()})
        if flat:
            self.observation_space = spaces.flatten_space(self.observation_space)
        self.action_space = spaces.Box(-1, 1, (n_features if action == "weights" else self.size,))
        if action == "choices":
            self.action_space = SlateSpace(self.size, problem.slate_size)

    def restart(self, episode: int) -> None:
        self.clicked[episode] = self.leads[episode] = self.counts[episode] = 0
        self.totals[episode] = self.ratings.of_history

    def observations(self, observations: dict[str, np.ndarray]) -> Any:
        self.items, self.offered = _first_available(self.order, observations["available"], self.size)
        self.users = observations["user"].copy()
        self.features = self._features(observations)
        leads, counts = self.leads[self.rows, self.users], self.counts[self.rows, self.users]
        user = [leads / (counts[:, 1:] + PRIOR_COUNT), np.log1p(counts) / 4]
        if self.known is not None:
            user.append(observations["user_context"].reshape(self.n_episodes, -1))
        parts = {
            "candidates": self.features.copy(),
            "offered": self.offered.astype(np.float32),
            "user": np.hstack(user),
        }
        return np.hstack([each.reshape(self.n_episodes, -1) for each in parts.values()]) if self.flat else parts

    def actions(self, actions: np.ndarray) -> np.ndarray:
        slate_size = self.problem.slate_size
        if self.offered is None:
            raise ResetNeeded("call reset before step")
        if self.action == "choices":
            self.places = as_slates(actions, (self.n_episodes, slate_size), self.size)
        else:
            scores = self.numbers(actions).astype(float)
            if self.action == "weights":
                scores = (self.features @ scores[:, :, None])[..., 0]
            self.places = np.argsort(np.where(self.offered, -scores, np.inf), axis=1, kind="stable")[:, :slate_size]
        return self.items[self.rows[:, None], self.places]

    def learn(self, feedback: Feedback) -> None:
        """A click's lead is how far the item lay above the list's mean, in its features and its revealed rewards."""
        clicks, rewards, revealed, shown = feedback
        listed, own = (self.rows[:, None], self.places), (self.rows, self.users)
        ratings = self.ratings.of(rewards) * revealed[..., None]
        n_clicks, n_shown = clicks.sum(axis=1), shown.sum(axis=1)
        surprises = clicks - shown * (n_clicks / n_shown.clip(1))[:, None]
        self.leads[own] += (surprises[:, None] @ np.dstack([self.features[listed], ratings[..., :-1]]))[:, 0]
        self.counts[own] += np.column_stack([n_shown > 0, n_clicks])
        if self.problem.lasting_items:
            slates, clickers = self.items[listed], clicks.nonzero()[0]
            self.clicked[clickers, self.users[clickers], slates[clicks]] = True
            self.totals[revealed.nonzero()[0], slates[revealed]] += ratings[revealed]

    def _features(self, observations: dict[str, np.ndarray]) -> np.ndarray:
        """(N, C, F), and zeros for a place that is not offered."""
        rows, items = self.rows[:, None], self.items
        if self.known is None:
            columns = [observations["contexts"][rows, items].reshape(*items.shape, -1)]
        else:
            columns = [rating_features(self.totals[rows, items]), self.known[items]]
        if self.has_prices:
            prices = np.zeros(observations["available"].shape, np.float32)
            prices[rows, observations["candidates"]] = observations["prices"]
            columns.append(prices[rows, items])
        columns.append(self.clicked[rows, self.users[:, None], items])
        return np.dstack(columns) * self.offered[..., None]


@kernel
def _first_available(order: np.ndarray, available: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """(N, size) items in `order`, the available ones first, and (N, size) which of them are."""
    items, offered = np.empty((len(available), size), np.int64), np.zeros((len(available), size), np.int8)
    for n in range(len(available)):
        place = 0
        for wanted in (True, False):
            for item in order:
                if place == size:
                    break
                if (available[n, item] != 0) == wanted:
                    items[n, place], offered[n, place] = item, wanted
                    place += 1
    return items, offered
