"""One wrapper for a single environment and for the native batch. Its logic is written once, as an `Adapter`."""

import inspect
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array, iterate

from mocrb import Feedback, InputError
from mocrb.envs.episodes import Episodes
from mocrb.envs.slate_space import SlateBatchSpace, SlateSpace, action_masks


class Adapter:
    """Changes the observations or actions of N episodes. Its spaces are those of one. This base changes nothing."""

    offered: Any = None  # (N, n) int8: what a rank may hold, if it has a `SlateSpace` of its own

    def __init__(self, episodes: Episodes, observation_space: Any, action_space: Any) -> None:
        self.episodes, self.problem, self.n_episodes = episodes, episodes.world.problem, len(episodes.state.keys)
        self.observation_space, self.action_space = observation_space, action_space

    def restart(self, episode: int) -> None:
        """A new episode begins."""

    def observations(self, observations: Any) -> Any:
        return observations

    def actions(self, actions: np.ndarray) -> np.ndarray:
        """Those of the wrapped environment. They answer the last `observations`."""
        return actions

    def learn(self, feedback: Feedback) -> None:
        """The (N, ...) response to the last `actions`. Nothing was shown in an episode that did not step."""

    def numbers(self, actions: np.ndarray) -> np.ndarray:
        """Continuous actions, checked."""
        fits = actions.shape == (self.n_episodes, *self.action_space.shape) and actions.dtype.kind in "biuf"
        if not (fits and np.isfinite(actions := actions.astype(np.float32)).all()):
            raise InputError(f"an action holds finite numbers in the shape {self.action_space.shape}")
        return actions


class RankingWrapper(gymnasium.Wrapper, RecordConstructorArgs):
    """Applies `adapts` to one environment. Given the native batch, the constructor returns a `BatchWrapper`."""

    adapts: type[Adapter]

    def __new__(cls, env: Any = None, *arguments: Any, **options: Any) -> Any:
        if not isinstance(env, VectorEnv):
            return super().__new__(cls)
        given = inspect.signature(cls.__init__).bind(cls, env, *arguments, **options)
        given.apply_defaults()
        return BatchWrapper(env, cls.adapts, *given.args[2:], **given.kwargs)

    def __init__(self, env: Any, **options: Any) -> None:
        RecordConstructorArgs.__init__(self, **options)
        super().__init__(env)
        self.adapter = self.adapts(_episodes_of(env), env.observation_space, env.action_space, **options)
        self.observation_space, self.action_space = self.adapter.observation_space, self.adapter.action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        self.adapter.restart(0)
        return self.observation(observation), info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(self.action(action))
        self.adapter.learn(Feedback(*map(_as_batch, Feedback.from_info(info))))
        return self.observation(observation), reward, terminated, truncated, info

    def observation(self, observation: Any) -> Any:
        if self.observation_space is self.env.observation_space:
            return observation
        observations = self.adapter.observations(_each(_as_batch, observation))
        if isinstance(self.action_space, SlateSpace) and self.adapter.offered is not None:
            self.action_space.available = self.adapter.offered[0]
        return _each(lambda batch: batch[0], observations)

    def action(self, action: Any) -> np.ndarray:
        return self.adapter.actions(_as_batch(action))[0]

    def action_masks(self) -> np.ndarray:
        """As the environment's, where actions are lists."""
        return action_masks(self.action_space)


class BatchWrapper(VectorWrapper):
    """Applies an adapter to the native batch, with the results of a wrapper around each copy."""

    def __init__(self, env: Any, adapts: type[Adapter], *arguments: Any, **options: Any) -> None:
        super().__init__(env)
        spaces = env.single_observation_space, env.single_action_space
        self.adapter = adapter = adapts(_episodes_of(env), *spaces, *arguments, **options)
        self.single_observation_space, self.single_action_space = adapter.observation_space, adapter.action_space
        if adapter.observation_space is not env.single_observation_space:
            self.observation_space = batch_space(adapter.observation_space, env.num_envs)
        if adapter.action_space is not env.single_action_space:
            batched = SlateBatchSpace if isinstance(adapter.action_space, SlateSpace) else batch_space
            self.action_space = batched(adapter.action_space, env.num_envs)
        self._ended = np.zeros(env.num_envs, bool)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        mask = (options or {}).get("reset_mask", np.ones(self.num_envs, bool))
        observations, info = self.env.reset(seed=seed, options=options)
        self._restart(mask)
        return self._observe(observations), info

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        observations, rewards, terminated, truncated, info = self.env.step(self.adapter.actions(np.asarray(actions)))
        for each in (info, info.get("final_info", {})):
            if "clicks" in each:
                self.adapter.learn(Feedback.from_info(each))
        if self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            if "final_obs" in info and self.observation_space is not self.env.observation_space:
                info = info | {"final_obs": self._final_observations(observations, info["final_obs"])}
            self._restart(terminated | truncated)
        else:
            self._restart(self._ended)
            self._ended = terminated | truncated
        return self._observe(observations), rewards, terminated, truncated, info

    def action_masks(self) -> np.ndarray:
        """As the batch's, where actions are lists."""
        return action_masks(self.action_space)

    def _observe(self, observations: Any) -> Any:
        observations = self.adapter.observations(observations)
        if isinstance(self.action_space, SlateBatchSpace) and self.adapter.offered is not None:
            self.action_space.available = self.adapter.offered
        return observations

    def _restart(self, mask: np.ndarray) -> None:
        for episode in np.flatnonzero(mask).tolist():
            self.adapter.restart(episode)
            self._ended[episode] = False

    def _final_observations(self, observations: Any, finals: np.ndarray) -> np.ndarray:
        """The adapter takes whole batches, so the ended copies' last observations stand in for their new ones."""
        space, new = self.env.single_observation_space, iterate(self.env.observation_space, observations)
        rows = [row if final is None else final for row, final in zip(new, finals, strict=True)]
        empty: Any = create_empty_array(space, self.num_envs)
        batch = self.adapter.observations(concatenate(space, rows, empty))
        adapted = np.full(self.num_envs, None)
        for episode, row in enumerate(iterate(self.observation_space, batch)):
            adapted[episode] = None if finals[episode] is None else row
        return adapted


def _episodes_of(env: Any) -> Episodes:
    if not isinstance(episodes := getattr(env.unwrapped, "episodes", None), Episodes):
        raise InputError(
            f"this wrapper takes one of mocrb's environments or their native batch, not {type(env.unwrapped).__name__}."
            " In another vector environment, wrap each copy: gym.make_vec(..., wrappers=[...])"
        )
    return episodes


def _as_batch(value: Any) -> np.ndarray:
    return np.asarray(value)[None]


def _each(change: Callable[[Any], Any], observation: Any) -> Any:
    if isinstance(observation, dict):
        return {name: change(value) for name, value in observation.items()}
    return change(observation)
