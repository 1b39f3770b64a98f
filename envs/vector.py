"""Many episodes in one batched step, with the results that `SyncVectorEnv` would give."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.utils import seeding
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from mocrb import Feedback, InputError
from mocrb.envs import rendering
from mocrb.envs.episodes import as_slates, make_episodes
from mocrb.envs.ranking import RankingEnv
from mocrb.envs.slate_space import SlateBatchSpace, action_masks
from mocrb.limits import require_memory

_ALL = slice(None)


class VectorRankingEnv(VectorEnv[dict[str, Any], np.ndarray, np.ndarray]):
    """Copies of a `RankingEnv` that step as one batch. Every array gains a first axis of `num_envs`.

    :param num_envs: the number of copies
    :param autoreset_mode: when a copy whose episode has ended starts the next, as in `SyncVectorEnv`
    :param max_episode_steps: truncates episodes sooner than `trials`, as a `TimeLimit` on each copy would
    :param options: those of `RankingEnv`, its `world` included
    :raises InputError: for a bad option, or copies that would not fit in memory
    """

    action_space: SlateBatchSpace

    def __init__(
        self,
        num_envs: int = 1,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **options: Any,
    ) -> None:
        if num_envs < 1:
            raise InputError(f"num_envs must be at least 1, not {num_envs}")
        # -1 means no limit, as in `gym.make`.
        limit = math.inf if max_episode_steps is None or max_episode_steps == -1 else max_episode_steps
        if limit < 1:
            raise InputError(f"max_episode_steps must be at least 1, not {max_episode_steps}")
        single = RankingEnv(**options)
        self._length = min(single.options.trials, limit)
        self.num_envs, self.autoreset_mode = num_envs, AutoresetMode(autoreset_mode)
        self.metadata = single.metadata | {"autoreset_mode": self.autoreset_mode}
        self.render_mode, self.options, self.world = single.render_mode, single.options, single.world
        self.problem, self.reward_space, self.reward_dim = (single.problem, single.reward_space, single.reward_dim)
        # A batched Box holds two bounds and two masks beside each observation.
        numbers = sum(np.size(each) for each in single.episodes.observe(0).values())
        remembered = sum(each.nbytes for each in single.episodes.arrays().values())
        require_memory(num_envs * (14 * numbers + remembered), f"{num_envs} environments")
        self.single_observation_space, self.single_action_space = (single.observation_space, single.action_space)
        self.observation_space = batch_space(single.observation_space, num_envs)
        self.action_space = SlateBatchSpace(single.action_space, num_envs)

        self.episodes = make_episodes(self.world, num_envs)
        self._seeded = [seeding.np_random() for _ in range(num_envs)]  # each copy's generator and its seed
        self._started = np.zeros(num_envs, bool)
        self._ended = np.zeros(num_envs, bool)
        self._last = np.full(num_envs, None)  # each copy's `rendering.Visit`

    @property  # type: ignore[misc]
    def np_random(self) -> Any:
        """Each copy's generator, as in `SyncVectorEnv`."""
        return tuple(rng for rng, _ in self._seeded)

    @property
    def np_random_seed(self) -> Any:
        """Each copy's seed, as in `SyncVectorEnv`."""
        return tuple(seed for _, seed in self._seeded)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Copy n gets `seed + n`, or its entry of a list. `options["reset_mask"]` resets only some."""
        if unknown := (options or {}).keys() - {"reset_mask"}:
            raise InputError(f"reset takes no option but 'reset_mask'; give {min(unknown)!r} to gym.make_vec")
        seeds: Sequence[int | None] = [None] * self.num_envs
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int) else seed
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        if len(seeds) != self.num_envs or len(mask) != self.num_envs:
            raise InputError(f"a list of seeds, or a reset_mask, needs {self.num_envs} entries")
        for n in np.flatnonzero(mask).tolist():
            if seeds[n] is not None:
                self._seeded[n] = seeding.np_random(seeds[n])
            self._started[n] = True
        self._restart(mask)
        return self._observe(), {}

    def step(self, actions: np.ndarray) -> tuple[dict[str, Any], np.ndarray, np.ndarray, np.ndarray, dict]:
        episodes, active = self.episodes, ~self._ended
        if not self._started.all() or (self.autoreset_mode is AutoresetMode.DISABLED and not active.all()):
            raise ResetNeeded("call reset before step")
        slates = as_slates(actions, (self.num_envs, self.options.slate_size), episodes.n_items)
        self._users, self._slates = episodes.state.users.copy(), slates
        rewards, info = episodes.step(slates, _ALL)  # ended episodes step too; their results are masked below
        if self.render_mode:
            feedback = map(Feedback._make, zip(*Feedback.from_info(info), strict=True))
            trials = episodes.state.trials.tolist()
            visits = map(rendering.Visit, trials, self._users.tolist(), slates.copy(), feedback, strict=True)
            self._last = np.fromiter(visits, object)
        if self.options.vector_reward:
            rewards = episodes.vector_reward(info, _ALL)
        rewards[self._ended] = 0

        self._restart(self._ended)
        terminated, truncated = episodes.terminated & active, episodes.state.trials >= self._length
        self._ended = terminated | truncated
        if self.autoreset_mode is AutoresetMode.SAME_STEP and (ended := self._ended.copy()).any():
            final = np.full(self.num_envs, None)
            observed = episodes.observe(_ALL)
            for n in np.flatnonzero(ended):
                final[n] = {name: batch[n] for name, batch in observed.items()}
            ending: dict[str, Any] = {"final_obs": final, "_final_obs": ended.copy()}
            final_info = _masked({name: batch.copy() for name, batch in info.items()}, ended)
            ending |= {"final_info": final_info, "_final_info": ended.copy()}
            info = _masked(info, ~ended) | ending
            self._restart(ended)
        else:
            info = _masked(info, active)
        return self._observe(), rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """(N, K * A) bool: each copy's, as `RankingEnv.action_masks` gives it."""
        return action_masks(self.action_space)

    @property
    def last_trial(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each copy's, as `RankingEnv.last_trial` gives it."""
        return self._users, self._slates, self.episodes.assessment.view(np.float64).reshape(self.num_envs, -1)

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        return tuple(rendering.MODES[self.render_mode](self.world, visit) for visit in self._last)

    def _observe(self) -> dict[str, Any]:
        observations = self.episodes.observe(_ALL)
        self.action_space.available = observations["available"]
        return observations

    def _restart(self, mask: np.ndarray) -> None:
        if len(copies := np.asarray(mask).nonzero()[0]):
            self.episodes.restart(copies, [self._seeded[n][0] for n in copies.tolist()])
            self._ended[copies], self._last[copies] = False, None


def _masked(info: dict[str, np.ndarray], mask: np.ndarray) -> dict[str, Any]:
    """Gymnasium's form of a batched info: `_name` says which copies have `name`, and the rest are blanked."""
    [blank] = (~mask).nonzero()
    if len(blank) == len(mask):
        return {}
    for batch in info.values() if len(blank) else ():
        batch[blank] = 0
    return info | {f"_{name}": mask.copy() for name in info}
