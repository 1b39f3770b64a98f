"""N parallel episodes of `RetentionRanking-v0`, each the life of one guest."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from gymnasium import spaces

from mocrb.envs.episodes import Episodes, unbounded
from mocrb.envs.slate_space import SlateSpace
from mocrb.envs.worlds import guest_summary
from mocrb.envs.worlds.guest_model import RETURNS, REVENUE, STARS, Guests, new_guests, offer, visit
from mocrb.storage import Arrays

if TYPE_CHECKING:
    from mocrb.envs.worlds.retention import RetentionWorld


class GuestEpisodes(Episodes):
    world: RetentionWorld

    def __init__(self, world: RetentionWorld, n_episodes: int) -> None:
        super().__init__(world, n_episodes)
        n_objectives = world.problem.n_objectives
        self.guests = Guests(
            weights=np.zeros((n_episodes, n_objectives)),
            trust=np.zeros(n_episodes),
            summary=np.zeros((n_episodes, n_objectives, len(guest_summary.COLUMNS)), np.float32),
            covariance=np.zeros((n_episodes, n_objectives, n_objectives)),
        )
        self.outcomes = np.zeros((n_episodes, len(RETURNS)))  # the vector rewards of the last step
        self.assessment["relevant"] = self.assessment["best_clicks"] = np.nan  # clicks are not the aim

    def arrays(self) -> Arrays:
        return super().arrays() | self.guests._asdict()

    def spaces(self) -> tuple[spaces.Dict, SlateSpace, spaces.Box]:
        observed, actions, _ = super().spaces()
        world, dearest = self.world, self.world.hotels.prices.max()
        own: dict[str, spaces.Space[Any]] = {
            name: unbounded(observed[name].shape) for name in observed if "context" in name
        }
        own["candidates"] = spaces.Box(0, self.n_items - 1, (world.n_candidates,), np.int64)
        own["prices"] = spaces.Box(0, dearest, (world.n_candidates,))
        own["visit"] = spaces.Discrete(world.options.max_visits + 1)
        return spaces.Dict(observed.spaces | own), actions, spaces.Box(0, np.array([dearest, 5, 1], np.float32))

    def restart(self, episodes: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        keys = np.array([rng.bit_generator.random_raw() for rng in rngs], np.uint64)
        new_guests(episodes, keys, self.state, self.guests, self.world.hotels.correlation, self.world.behaviour)

    def available(self) -> np.ndarray:
        return self._offer()[0]

    def observe(self, which: int | slice) -> dict[str, Any]:
        available, candidates = self._offer()
        candidates = candidates[which]
        observation = {
            "user": self.state.users.copy()[which],
            "available": available[which],
            "user_context": self.guests.summary[which].copy(),
            "candidates": candidates,
            "prices": self.world.listed_prices[candidates],
            "visit": self.state.trials.copy()[which],
        }
        if self.options.observation == "full":
            observation["contexts"] = self.full_contexts(observation["user_context"])
        return observation

    def step(self, slates: np.ndarray, which: int | slice) -> tuple[Any, dict[str, Any]]:
        world, shape = self.world, slates.shape
        clicks, shown = np.empty(shape, bool), np.empty(shape, bool)
        rewards, self.outcomes = np.zeros((*shape, world.problem.n_objectives)), np.zeros(self.outcomes.shape)
        filled = self.assessment, clicks, shown, rewards, self.outcomes, self.terminated
        visit(slates, self.state, self.guests, world.hotels, world.behaviour, world.examination, *filled)
        handed_out, clicks = self.outcomes.copy(), clicks[which]
        return handed_out[which, REVENUE], {
            "clicks": clicks,
            "aspect_rewards": rewards[which],
            "revealed": clicks.copy(),
            "shown": shown[which],
            "stars": handed_out[which, STARS],
        }

    def vector_reward(self, info: dict[str, Any], which: int | slice) -> np.ndarray:
        return self.outcomes[which].astype(np.float32)

    def _offer(self) -> tuple[np.ndarray, np.ndarray]:
        n_episodes = len(self.outcomes)
        available = np.zeros((n_episodes, self.n_items), np.int8)
        candidates = np.empty((n_episodes, self.world.n_candidates), np.int64)
        offer(self.state, self.options.repeat_clicks, available, candidates)
        return available, candidates
