"""What a run must know of the wrappers around one of mocrb's environments."""

from collections.abc import Iterator
from typing import Any

import gymnasium
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit


def _wrappers(env: gymnasium.Env) -> Iterator[gymnasium.Wrapper]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def has_custom_wrapper(env: gymnasium.Env) -> bool:
    """Whether there is any but those of `gymnasium.make`, which change nothing and keep no state that matters."""
    return any(type(each) not in (OrderEnforcing, PassiveEnvChecker, TimeLimit) for each in _wrappers(env))


def time_limit(env: gymnasium.Env) -> int | None:
    return min((each._max_episode_steps for each in _wrappers(env) if isinstance(each, TimeLimit)), default=None)


class WrapperWatch:
    """Steps a wrapped environment, and compares what comes out with what the innermost one did."""

    def __init__(self, env: gymnasium.Env) -> None:
        self.env = env
        self.changed = False  # the world's ground truth no longer describes what the agent meets
        self.ended = False  # a wrapper has ended the run's only episode

    def step(self, slate: np.ndarray) -> tuple[Any, ...]:
        inner: Any = self.env.unwrapped
        inner_step, recorded = inner.step, []

        def recording_step(action: np.ndarray) -> tuple[Any, ...]:
            obs, _, _, truncated, info = outcome = inner_step(action)
            recorded.append((_regret_inputs(action, obs, info), truncated))
            return outcome

        chosen, inner.step = np.array(slate), recording_step
        try:
            obs, _, terminated, truncated, info = outcome = self.env.step(slate)
        finally:
            del inner.step
        inputs, out_of_trials = recorded[0] if len(recorded) == 1 else (None, False)
        self.changed |= inputs != _regret_inputs(chosen, obs, info)
        self.ended = not inner.world.returns and bool(terminated or (truncated and not out_of_trials))
        return outcome


def _regret_inputs(slate: np.ndarray, obs: Any, info: dict[str, Any]) -> list[bytes]:
    """Copies of what regret is computed from, since a wrapper may write into the arrays."""
    parts = (slate, info["clicks"], obs.get("user", -1), obs.get("available", -1))
    return [np.asarray(each, np.float32).tobytes() for each in parts]
