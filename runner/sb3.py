"""For stable-baselines3: the runner's metrics in its log, and the native batch as its `VecEnv`."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices

from mocrb import Feedback, InputError
from mocrb.envs import VectorRankingEnv
from mocrb.runner.measures import Tally
from mocrb.runner.record import Record, snapshot
from mocrb.runner.tags import tagged


class RankingMetricsCallback(BaseCallback):
    """Logs CTR, MRR and the rest under the runner's TensorBoard tags while stable-baselines3 trains.

    Pass it as `model.learn(..., callback=...)`. The model's environments must be mocrb's, under any wrappers
    that keep their `info`; with others, the first step raises `AttributeError`. The `cumulative/` tags cover all
    training so far, and the `window/` tags its last five points. Regret and recall are those of the innermost
    environment. NDCG and the three measures of the objectives are left out.

    :param every: the trials between points, counted over all environments.
    :ivar latest: the last point's values, by tag, such as `latest["window/ctr"]`.
    :raises InputError: if `every` is less than 1.
    """

    def __init__(self, every: int = 1_000) -> None:
        if every < 1:
            raise InputError(f"every must be at least 1, not {every}")
        super().__init__()
        self.every, self.tally = every, Tally()
        self.trials: list[tuple] = []
        self.latest: dict[str, float] = {}

    def _init_callback(self) -> None:
        self.problem = self.training_env.get_attr("problem", 0)[0]

    def _on_step(self) -> bool:
        last_trials = self.training_env.get_attr("last_trial")
        for (user, slate, assessment), info in zip(last_trials, self.locals["infos"], strict=True):
            self.trials.append(snapshot(user, slate, Feedback.from_info(info), assessment))
        if len(self.trials) >= self.every:
            self._log()
        return True

    def _on_training_end(self) -> None:
        if self.trials:
            self._log()

    def _log(self) -> None:
        record = Record.blank(self.problem, len(self.trials))
        record.extend(self.trials)
        self.trials = []
        self.latest = tagged(*self.tally.add(record, 0, record.length))
        for tag, value in self.latest.items():
            self.logger.record(tag, value, exclude=() if tag.endswith("/ctr") else ("stdout", "log"))
        self.logger.dump(self.num_timesteps)


class BatchVecEnv(VecEnv):
    """The native batch as a stable-baselines3 `VecEnv`, with the episode statistics that `Monitor` would add.

    :param envs: from `gym.make_vec`, under any of mocrb's wrappers. It must not reset in the same step, as it is reset
        here: leave `autoreset_mode` as it is.
    :raises InputError: for anything else.
    """

    def __init__(self, envs: Any) -> None:
        if not (isinstance(envs, VectorEnv) and isinstance(envs.unwrapped, VectorRankingEnv)):
            raise InputError("BatchVecEnv takes the native batch that gym.make_vec gives, wrapped or not")
        if envs.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            raise InputError("BatchVecEnv resets the copies itself: leave out autoreset_mode")
        self.envs: Any = envs
        self.native = envs.unwrapped
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.returns, self.lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)

    def reset(self) -> Any:
        observations, _ = self.envs.reset(seed=self._seeds)
        self._reset_seeds()
        self.returns[:] = self.lengths[:] = 0
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, info = self.envs.step(self.actions)
        names, ended = [name for name in info if not name.startswith("_")], terminated | truncated
        infos = [{name: _row(info[name], n) for name in names} for n in range(self.num_envs)]
        if rewards.ndim > 1:
            raise InputError("stable-baselines3 needs a scalar reward: leave out vector_reward")
        self.returns += rewards
        self.lengths += 1
        if ended.any():
            for n in np.flatnonzero(ended).tolist():
                infos[n]["episode"] = {"r": self.returns[n], "l": self.lengths[n]}
                infos[n]["terminal_observation"] = _row(observations, n)
                infos[n]["TimeLimit.truncated"] = bool(truncated[n] and not terminated[n])
            self.returns[ended] = self.lengths[ended] = 0
            observations, _ = self.envs.reset(options={"reset_mask": ended})
        return observations, rewards.astype(np.float32), ended, infos

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """The copies share all attributes but `last_trial`."""
        if attr_name == "last_trial":
            trials = list(zip(*self.native.last_trial, strict=True))
            return [trials[n] for n in self._get_indices(indices)]
        return [getattr(self._owner(attr_name), attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        if len(set(self._get_indices(indices))) < self.num_envs:
            raise InputError("the copies of a batch share their attributes, so one cannot be set for only some")
        setattr(self._owner(attr_name), attr_name, value)

    def env_method(
        self, method_name: str, *arguments: Any, indices: VecEnvIndices = None, **keywords: Any
    ) -> list[Any]:
        """For a method of the batch that gives a result per copy, such as `action_masks`."""
        results = getattr(self._owner(method_name), method_name)(*arguments, **keywords)
        return [results[n] for n in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor for _ in self._get_indices(indices)]

    def get_images(self) -> Any:
        return self.envs.render()

    def close(self) -> None:
        self.envs.close()

    def _owner(self, name: str) -> Any:
        return self.envs if hasattr(self.envs, name) else self.native


def _row(batch: Any, n: int) -> Any:
    return {name: _row(each, n) for name, each in batch.items()} if isinstance(batch, dict) else batch[n]
