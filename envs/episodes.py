"""N parallel episodes of a world. A single environment is the case N = 1."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from mocrb import InputError
from mocrb.envs.clicks import ASSESSMENT, TRUTH, ClickModel, EpisodeState, simulate_visits
from mocrb.envs.draws import visitor
from mocrb.envs.slate_space import SlateSpace
from mocrb.envs.worlds.base import World
from mocrb.kernel import in_place, kernel
from mocrb.storage import Arrays

_INDEX, _BOOL = np.dtype(np.int64), np.dtype(bool)


class Episodes:
    def __init__(self, world: World, n_episodes: int) -> None:
        options, problem = world.options, world.problem
        self.world, self.options, self.n_items = world, options, problem.n_items
        shares = np.arange(1.0, problem.n_users + 1) ** -(options.arrival_skew * (options.arrivals == "skewed"))
        self.visit_shares = shares / shares.sum()
        decay = options.position_decay if options.click_model == "position" else 0.0
        self.click_model = ClickModel(
            cumulative_shares=shares.cumsum() / shares.sum(),
            examination=np.arange(1.0, options.slate_size + 1) ** -decay,
            stop=options.stop_probability if options.click_model == "cascade" else 0.0,
            reveal_all=world.reveal_all,
        )
        self.state = EpisodeState(
            keys=np.zeros(n_episodes, np.uint64),
            trials=np.zeros(n_episodes, np.int64),
            users=np.zeros(n_episodes, np.int64),
            clicked=np.zeros((n_episodes, world.n_pairs), bool),
            spent=np.zeros((n_episodes, problem.n_users)),
        )
        self.truth = np.zeros((n_episodes, options.slate_size), TRUTH)
        self.assessment = np.zeros(n_episodes, ASSESSMENT)
        self.terminated = np.zeros(n_episodes, bool)  # by the last step
        self.splits_contexts = problem.user_context is not None and problem.item_context is not None
        if self.splits_contexts:
            self._user_context = np.asarray(problem.user_context, np.float32)
        else:
            world.contexts(self.state)  # a world that has neither kind is refused here

    def spaces(self) -> tuple[spaces.Dict, SlateSpace, spaces.Box]:
        """One episode's observation, action and vector-reward spaces."""
        problem, slate_size = self.world.problem, self.options.slate_size
        shape = (problem.n_items, problem.n_objectives, problem.context_width)
        observed: dict[str, spaces.Space[Any]] = {
            "user": spaces.Discrete(problem.n_users),
            "available": spaces.MultiBinary(problem.n_items),
        }
        if self.splits_contexts:
            contexts = np.asarray(problem.user_context), np.asarray(problem.item_context)
            bound = max(1.0, *(np.abs(each).max() for each in contexts))
            observed["user_context"] = spaces.Box(-bound, bound, contexts[0].shape[1:])
            if self.options.observation == "full":
                observed["contexts"] = spaces.Box(-bound, bound, shape)
        else:
            observed["contexts"] = spaces.Box(0, 1, shape)
        if self.world.states_preferences:
            observed["preferences"] = spaces.Box(0, 1, (problem.n_objectives,))
        rewards = spaces.Box(0, slate_size, (problem.n_objectives,))
        return spaces.Dict(observed), SlateSpace(problem.n_items, slate_size), rewards

    def restart(self, episodes: np.ndarray, rngs: Sequence[np.random.Generator]) -> None:
        """Begin these (n,) episodes anew, each with a key from its own generator."""
        state = self.state
        for episode, rng in zip(episodes.tolist(), rngs, strict=True):
            state.keys[episode] = rng.integers(2**64, dtype=np.uint64)
            state.users[episode] = visitor(state.keys[episode], 0, self.click_model.cumulative_shares)
        state.trials[episodes] = state.clicked[episodes] = state.spent[episodes] = 0
        if (visitors := self.world.visitors(state)) is not None:
            state.users[episodes] = visitors[episodes]

    def available(self) -> np.ndarray:
        return self.world.available(self.state)

    def observe(self, which: int | slice) -> dict[str, Any]:
        """One episode's observation, or a batch of them. No array is shared with another call's."""
        world, users = self.world, self.state.users.copy()[which]
        observation = {"user": users, "available": world.available(self.state)[which]}
        if not self.splits_contexts:
            return observation | {"contexts": world.contexts(self.state)[which]}
        observation["user_context"] = context = self._user_context.take(users, 0)
        if world.states_preferences:
            observation["preferences"] = context[..., -1] = world.preferences(self.state)[which]
        if self.options.observation == "full":
            observation["contexts"] = self.full_contexts(context)
        return observation

    def full_contexts(self, user_context: np.ndarray) -> np.ndarray:
        """(..., A, I, width) from one episode's `user_context`, or from a batch of them."""
        contexts = _join(user_context.reshape(-1, *user_context.shape[-2:]), self._padded_item_contexts)
        return contexts if user_context.ndim == 3 else contexts[0]

    @cached_property
    def _padded_item_contexts(self) -> np.ndarray:
        """Each item's contexts, with zeros where the user's part goes."""
        problem = self.world.problem
        return np.pad(np.asarray(problem.item_context), ((0, 0), (0, 0), (problem.user_context_width, 0)))

    def step(self, slates: np.ndarray, which: int | slice) -> tuple[Any, dict[str, Any]]:
        """Show each episode its list. Returns the scalar reward and the `info` of episode `which`, or of all."""
        state, truth, assessment, shape = self.state, self.truth, self.assessment, slates.shape
        rewards = self.world.show(state, slates, truth, assessment)
        clicks, revealed, shown = np.empty(shape, _BOOL), np.empty(shape, _BOOL), np.empty(shape, _BOOL)
        n_clicks = simulate_visits(slates, state, self.click_model, truth, assessment, rewards, clicks, revealed, shown)
        if (visitors := self.world.visitors(state)) is not None:
            state.users[:] = visitors
        if (scalars := self.world.scalar_rewards(clicks)) is not None:
            reward: Any = scalars[which]
        else:
            reward = n_clicks if which == 0 else clicks.sum(axis=1, dtype=np.float64)
        return reward, {
            "clicks": clicks[which],
            "aspect_rewards": rewards[which],
            "revealed": revealed[which],
            "shown": shown[which],
        }

    def vector_reward(self, info: dict[str, Any], which: int | slice) -> np.ndarray:
        """Of the last step, which gave this `info` for `which`."""
        return info["aspect_rewards"].sum(axis=-2, dtype=np.float32)

    def best_slate(self) -> np.ndarray:
        """The list with the most expected clicks for the first episode's user."""
        state, slate_size = self.state, self.options.slate_size
        items, values = np.flatnonzero(self.available()[0]), np.full(self.n_items, -1.0)
        values[items] = self.world.click_probabilities(state.users[:1], state.trials[:1], items[None])[0]
        best = np.argpartition(-values, slate_size - 1)[:slate_size]
        return best[np.argsort(-values[best], kind="stable")]

    def arrays(self) -> Arrays:
        """All that says where the episodes stand."""
        return self.state._asdict()

    def restore(self, stored: Arrays) -> None:
        """Go on from stored `arrays`. Kernels do not check indices, so they are checked first."""
        arrays = self.arrays()
        fits = all((stored[name].shape, stored[name].dtype) == (own.shape, own.dtype) for name, own in arrays.items())
        if not (fits and _all_below(stored["users"], self.world.problem.n_users) and (stored["trials"] >= 0).all()):
            raise InputError("the stored episode does not belong to this environment")
        for name, own in arrays.items():
            own[...] = stored[name]


def make_episodes(world: World, n_episodes: int) -> Episodes:
    return (world.Episodes or Episodes)(world, n_episodes)


def unbounded(shape: Any) -> spaces.Box:
    """Any float32 numbers. Gymnasium's checker warns of infinite bounds."""
    return spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max, shape)


def as_slates(action: Any, shape: tuple[int, ...], n_items: int) -> np.ndarray:
    """An action as (N, K) item indices."""
    action = np.asarray(action)
    if action.shape != shape:
        raise InputError(f"an action has the shape {shape}, not {action.shape}")
    if action.dtype != _INDEX:
        if action.dtype.kind not in "iuf" or not (np.isfinite(action) & (action == action.round())).all():
            raise InputError(f"an action holds item indices, which are whole numbers, not {action}")
        action = action.astype(np.float64).clip(-1, n_items).astype(np.int64)
    slates = np.ascontiguousarray(action if action.ndim == 2 else action[None])
    if not _all_below(slates, n_items):
        raise InputError(f"an item index is out of range: they run from 0 to {n_items - 1}")
    return slates


@in_place
@kernel
def _all_below(indices: np.ndarray, stop: int) -> bool:
    inside = True
    for index in indices.flat:
        inside &= 0 <= index < stop
    return inside


@kernel
def _join(user_contexts: np.ndarray, padded_items: np.ndarray) -> np.ndarray:
    """(N, A, I, width) contexts. Adding whole padded rows is faster than copying each part in short strides."""
    n_items, n_objectives, width = padded_items.shape
    joined = np.empty((len(user_contexts), n_items, n_objectives, width), np.float32)
    own, rows = np.zeros(n_objectives * width, np.float32), padded_items.reshape(n_items, -1)
    for n in range(len(joined)):
        for i in range(n_objectives):
            for w in range(user_contexts.shape[2]):
                own[i * width + w] = user_contexts[n, i, w]
        out = joined[n].reshape(n_items, -1)
        for item in range(n_items):
            for j in range(len(own)):
                out[item, j] = own[j] + rows[item, j]
    return joined
