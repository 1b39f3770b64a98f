"""The state of N parallel episodes. A single environment is the case N = 1."""

from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from mocrb import InputError
from mocrb.envs.clicks import ASSESSMENT, Behaviour, Outlook, Progress, all_below
from mocrb.envs.draws import visitor
from mocrb.envs.worlds.base import RankingOptions, World
from mocrb.kernel import kernel
from mocrb.storage import Arrays

_INDEX = np.dtype(np.int64)


class Episodes:
    def __init__(self, world: World, options: RankingOptions, n_episodes: int) -> None:
        self.world, self.options = world, options
        problem = world.problem
        self.n_items = problem.n_items
        shares = np.arange(1.0, problem.n_users + 1) ** -(options.arrival_skew * (options.arrivals == "skewed"))
        self.visit_shares = shares / shares.sum()
        decay = options.position_decay if options.click_model == "position" else 0.0
        self.behaviour = Behaviour(
            shares=shares.cumsum() / shares.sum(),
            look=np.arange(1.0, options.slate_size + 1) ** -decay,
            stop=options.stop_probability if options.click_model == "cascade" else 0.0,
            reveal_all=world.reveal_all,
        )
        self.progress = self.keys, self.trials, self.users, self.clicked, self.spent = Progress(
            keys=np.zeros(n_episodes, np.uint64),
            trials=np.zeros(n_episodes, np.int64),
            users=np.zeros(n_episodes, np.int64),
            clicked=np.zeros((n_episodes, world.n_pairs), bool),
            spent=np.zeros((n_episodes, problem.n_users)),
        )
        self.assessment, ranks = np.zeros((n_episodes, len(ASSESSMENT))), (n_episodes, options.slate_size)
        self.outlook = Outlook(
            chances=np.zeros(ranks),
            expected=np.zeros(ranks),
            pairs=np.zeros(ranks, np.int64),
            best=np.zeros(ranks),
            assessment=self.assessment,
        )
        self._plain = tuple(self.progress), tuple(self.outlook), tuple(self.behaviour)
        self._rewards_shape, self._response_shape = (*ranks, problem.n_objectives), (3, *ranks)
        self._user_context = np.asarray(problem.user_context)

    def spaces(self) -> tuple[spaces.Dict, spaces.MultiDiscrete, spaces.Box]:
        """One episode's observation, action and vector-reward spaces."""
        problem, slate_size = self.world.problem, self.options.slate_size
        contexts = np.asarray(problem.user_context), np.asarray(problem.item_context)
        bound = max(1.0, *(np.abs(each).max() for each in contexts))
        observed: dict[str, spaces.Space[Any]] = {
            "user": spaces.Discrete(problem.n_users),
            "user_context": spaces.Box(-bound, bound, contexts[0].shape[1:]),
            "available": spaces.MultiBinary(problem.n_items),
        }
        if self.world.states_preferences:
            observed["preferences"] = spaces.Box(0, 1, (problem.n_objectives,))
        if self.options.observation == "full":
            shape = (problem.n_items, problem.n_objectives, problem.context_width)
            observed["contexts"] = spaces.Box(-bound, bound, shape)
        rewards = spaces.Box(0, slate_size, (problem.n_objectives,))
        return spaces.Dict(observed), spaces.MultiDiscrete([problem.n_items] * slate_size), rewards

    def restart(self, episode: int, rng: np.random.Generator) -> None:
        self.keys[episode] = rng.integers(2**64, dtype=np.uint64)
        self.trials[episode] = 0
        self.users[episode] = visitor(self.keys[episode], 0, self.behaviour.shares)
        self.clicked[episode] = self.spent[episode] = 0

    def available(self) -> np.ndarray:
        return self.world.available(self.progress)

    def observe(self, which: int | slice) -> dict[str, Any]:
        """One episode's observation, or a batch of them. No array is shared with another call's."""
        world, users = self.world, self.users.copy()[which]
        context = self._user_context.take(users, 0)
        observation = {"user": users, "available": world.available(self.progress)[which], "user_context": context}
        if world.states_preferences:
            observation["preferences"] = context[..., -1] = world.preferences(self.progress, which)
        if self.options.observation == "full":
            contexts = _join(context.reshape(-1, *context.shape[-2:]), self._item_halves)
            observation["contexts"] = contexts if context.ndim == 3 else contexts[0]
        return observation

    @cached_property
    def _item_halves(self) -> np.ndarray:
        """Each item's contexts, with zeros where the user's part goes."""
        problem = self.world.problem
        return np.pad(np.asarray(problem.item_context), ((0, 0), (0, 0), (problem.user_context_width, 0)))

    def slates(self, action: Any, shape: tuple[int, ...]) -> np.ndarray:
        """An action as (N, K) item indices."""
        action = np.asarray(action)
        if action.shape != shape:
            raise InputError(f"an action has the shape {shape}, not {action.shape}")
        if action.dtype != _INDEX:
            if action.dtype.kind not in "iuf" or not (np.isfinite(action) & (action == action.round())).all():
                raise InputError(f"an action holds item indices, which are whole numbers, not {action}")
            action = action.astype(np.float64).clip(-1, self.n_items).astype(np.int64)
        slates = np.ascontiguousarray(action if action.ndim == 2 else action[None])
        if not all_below(slates, self.n_items):
            raise InputError(f"an item index is out of range: they run from 0 to {self.n_items - 1}")
        return slates

    def step(self, slates: np.ndarray, which: int | slice) -> tuple[int, dict[str, Any]]:
        """Show each episode its list. Returns the number of clicks, and the `info` of episode `which`."""
        rewards, response = np.empty(self._rewards_shape), np.empty(self._response_shape, bool)
        return self.world.play(slates, rewards, response, self._plain), {
            "clicks": response[0, which],
            "aspect_rewards": rewards[which],
            "revealed": response[1, which],
            "shown": response[2, which],
        }

    def best_slate(self, episode: int) -> np.ndarray:
        """The list with the most expected clicks for the waiting user."""
        available = self.available()[episode]
        chances = np.where(
            available, self.world.click_chances(self.users[episode], self.trials[episode], available), -1
        )
        best = np.argpartition(-chances, self.options.slate_size - 1)[: self.options.slate_size]
        return best[np.argsort(-chances[best], kind="stable")]

    def state(self) -> Arrays:
        return self.progress._asdict()

    def restore(self, state: Arrays) -> None:
        """Kernels do not check indices, so a stored episode is checked first."""
        fits = all(
            (state[name].shape, state[name].dtype) == (own.shape, own.dtype) for name, own in self.state().items()
        )
        if not (fits and all_below(state["users"], self.world.problem.n_users) and (state["trials"] >= 0).all()):
            raise InputError("the stored episode does not belong to this environment")
        for name, array in self.state().items():
            array[...] = state[name]


@kernel
def _join(user_contexts: np.ndarray, item_halves: np.ndarray) -> np.ndarray:
    """Adding whole rows runs at the speed of a copy; writing each part in short strides does not."""
    n_items, n_objectives, width = item_halves.shape
    joined = np.empty((len(user_contexts), n_items, n_objectives, width), np.float32)
    own, rows = np.zeros(n_objectives * width, np.float32), item_halves.reshape(n_items, -1)
    for n in range(len(joined)):
        for i in range(n_objectives):
            for w in range(user_contexts.shape[2]):
                own[i * width + w] = user_contexts[n, i, w]
        out = joined[n].reshape(n_items, -1)
        for item in range(n_items):
            for j in range(len(own)):
                out[item, j] = own[j] + rows[item, j]
    return joined
