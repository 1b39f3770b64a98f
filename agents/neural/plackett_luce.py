"""A Plackett-Luce policy over lists, in the form that stable-baselines3's PPO trains.

P(item a at rank k) = exp(s_a) / sum of exp(s_b) over the available items b not yet placed
s_a = user_tower(user's context)' item_tower(a's context) + a's bias
"""

from collections.abc import Generator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import RolloutBufferSamples, Schedule
from torch import nn

from mocrb.agents.neural.network import Network, linear
from mocrb.threads import one_torch_thread

HIDDEN, FACTORS = 64, 16
BIAS = 10  # the few weights of what all users like learn this much faster than the towers
GAE_LAMBDA = 0.8
EXCLUDED = -1e9  # finite, so that gradients stay so
NO_CHOICE = -1  # a rank that was not shown
# The name in a file, and the policy's attribute.
_LAYERS = {"user_tower": "user_tower", "item_tower": "item_tower", "item_bias": "item_bias", "critic": "critic"}


def log_probabilities(scores: torch.Tensor, available: torch.Tensor, slates: torch.Tensor) -> torch.Tensor:
    """(B, K): of each rank's item, drawn by softmax of (B, A) `scores` from what is left. A list's is the sum."""
    chosen = slates != NO_CHOICE
    items = slates.where(chosen, scores.shape[1])  # a spare column takes the ranks that chose nothing
    scores = nn.functional.pad(scores.masked_fill(~available, EXCLUDED), (0, 1), value=EXCLUDED)
    placed = scores.gather(1, items)
    never_placed = scores.scatter(1, items, EXCLUDED).logsumexp(1, keepdim=True)
    left = torch.logaddexp(never_placed, placed.flip(1).logcumsumexp(1).flip(1))
    return (placed - left) * chosen


class PlackettLucePolicy(BasePolicy):
    """An observation is the user's flattened context, followed by `available`."""

    items: torch.Tensor
    mean_items: torch.Tensor

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.MultiDiscrete,
        lr_schedule: Schedule,
        use_sde: bool,
        item_context: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(observation_space, action_space)
        items = torch.tensor(item_context, dtype=torch.float32).flatten(1)
        self.register_buffer("items", items, persistent=False)
        self.register_buffer(
            "mean_items", torch.tensor(item_context.mean(axis=1), dtype=torch.float32), persistent=False
        )
        self.user_width = observation_space.shape[0] - len(items)

        def tower(inputs: int, outputs: int, last_spread: float) -> nn.Sequential:
            return nn.Sequential(linear(inputs, HIDDEN, 0.5, rng), nn.Tanh(), linear(HIDDEN, outputs, last_spread, rng))

        self.user_tower = tower(self.user_width, FACTORS, 0.05)
        self.item_tower = tower(items.shape[1], FACTORS, 0.05)
        self.item_bias = linear(item_context.shape[-1], 1, 0.0, rng)
        self.critic = tower(self.user_width, 1, 0.0)
        self.optimizer = torch.optim.Adam(self.parameters(), lr_schedule(1), eps=1e-5)

    def item_vectors(self) -> torch.Tensor:
        return torch.cat([self.item_tower(self.items), BIAS * self.item_bias(self.mean_items)], dim=1)

    def scores(self, user_context: torch.Tensor, item_vectors: torch.Tensor) -> torch.Tensor:
        return nn.functional.pad(self.user_tower(user_context), (0, 1), value=1.0) @ item_vectors.T

    def evaluate_actions(self, obs: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        """A value and a log-probability per trial and rank. Given no entropy, PPO estimates it from the latter."""
        user_context, available = obs[:, : self.user_width], obs[:, self.user_width :] > 0
        scores = self.scores(user_context, self.item_vectors())
        logs = log_probabilities(scores, available, actions.long())
        return self.critic(user_context).expand_as(logs).flatten(), logs.flatten(), None

    def _predict(self, observation: Any, deterministic: bool = False) -> torch.Tensor:
        raise NotImplementedError("the agent samples lists itself, from its own random stream")


class RankBuffer(RolloutBuffer):
    """SB3 sees the K ranks as K environments, so that without a discount each click is credited to its item.

    The ranks of a trial share one observation, which is stored once. Minibatches are whole trials.
    """

    def __init__(self, n_steps: int, slate_size: int, gamma: float, rng: np.random.Generator) -> None:
        super().__init__(n_steps, spaces.Discrete(1), spaces.Discrete(1), "cpu", GAE_LAMBDA, gamma, slate_size)
        self.rng = rng

    def fill(
        self,
        policy: PlackettLucePolicy,
        observations: np.ndarray,
        slates: np.ndarray,
        rewards: np.ndarray,
        starts: np.ndarray,
    ) -> None:
        with torch.no_grad():
            values, logs, _ = policy.evaluate_actions(torch.tensor(observations), torch.tensor(slates))
        self.observations, self.actions = observations, slates
        self.values, self.log_probs = (each.reshape(slates.shape).numpy() for each in (values, logs))
        if self.gamma:  # what follows is the whole list's doing. The critic learns the return per rank
            self.rewards = np.repeat(rewards.mean(axis=1, keepdims=True), self.n_envs, axis=1)
            self.rewards[-1] = self.values[-1]  # what follows the last trial is not known yet, so it has no advantage
            self.episode_starts[:] = starts[:, None]
        else:
            self.rewards = np.where(slates == NO_CHOICE, self.values, rewards)  # no advantage where nothing was shown
        self.compute_returns_and_advantage(torch.zeros(self.n_envs), np.ones(self.n_envs))

    def get(self, batch_size: int | None = None) -> Generator[RolloutBufferSamples]:
        order, size = self.rng.permutation(self.buffer_size), batch_size or self.buffer_size
        for trials in np.split(order, range(size, len(order), size)):
            per_rank = (each[trials].ravel() for each in (self.values, self.log_probs, self.advantages, self.returns))
            yield RolloutBufferSamples(
                *map(self.to_torch, (self.observations[trials], self.actions[trials], *per_rank))
            )


class Trainer(Network):
    """SB3's PPO without an environment: the runner's loop brings the rollouts."""

    def __init__(self, item_context: np.ndarray, user_width: int, slate_size: int, rng: Any, **settings: Any) -> None:
        self.model = model = PPO(
            PlackettLucePolicy,  # type: ignore[arg-type]
            None,  # type: ignore[arg-type]
            policy_kwargs={"item_context": item_context, "rng": rng},
            device="cpu",
            _init_setup_model=False,
            **settings,
        )
        model.observation_space = spaces.Box(-np.inf, np.inf, (user_width + len(item_context),))
        model.action_space, model.n_envs = spaces.MultiDiscrete([len(item_context)] * slate_size), 1
        model._setup_model()
        model.set_logger(Logger(None, []))
        self.policy: Any = model.policy
        layers = {name: getattr(self.policy, attribute) for name, attribute in _LAYERS.items()}
        super().__init__(layers, self.policy.optimizer, moments=("exp_avg", "exp_avg_sq"))
        self.buffer = model.rollout_buffer = RankBuffer(model.n_steps, slate_size, model.gamma, rng)
        self._refresh()

    def scores(self, user_context: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            return self.policy.scores(torch.tensor(user_context.ravel(), dtype=torch.float32), self.vectors).numpy()

    def train(self, observations: np.ndarray, slates: np.ndarray, rewards: np.ndarray, starts: np.ndarray) -> None:
        self.buffer.fill(self.policy, observations, slates, rewards, starts)
        with torch.enable_grad():
            self.model.train()
        self._refresh()

    def load(self, values: dict[str, Any]) -> None:
        super().load(values)
        with one_torch_thread():
            self._refresh()

    def _refresh(self) -> None:
        with torch.no_grad():
            self.vectors = self.policy.item_vectors()
