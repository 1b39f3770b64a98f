"""The returns of a policy, episode by episode."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

EVALUATION_SEED = 2_000_000  # apart from the seeds that runs and tuning take


def episode_returns(
    env: gymnasium.Env, act: Callable[[Any], Any], episodes: int, seed: int = EVALUATION_SEED, gamma: float = 1.0
) -> np.ndarray:
    """Play whole episodes, with no learning. In `RetentionRanking-v0`, a seed gives every policy the same guests.

    :param env: one environment, wrapped or not.
    :param act: from an observation to an action.
    :param episodes: their number.
    :param seed: of the first reset.
    :param gamma: the discount.
    :return: (episodes,), or (episodes, D) for a vector reward.
    """
    returns = []
    for episode in range(episodes):
        obs, total, discount, ended = env.reset(seed=None if episode else seed)[0], np.zeros(()), 1.0, False
        while not ended:
            obs, reward, terminated, truncated, _ = env.step(act(obs))
            total, discount, ended = total + discount * np.asarray(reward), discount * gamma, terminated or truncated
        returns.append(total)
    return np.array(returns)
