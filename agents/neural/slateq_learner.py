"""The network of `slateq`, and one step of its training.

The network turns the user's state s into weights a and w of an item's features x, and three numbers b, c and d:

    attraction v_i = exp(a' x_i + b)             P(i | s, list) = e_k v_i / (1 + sum over the list of e_k v)
    Q(s, i) = r_i + gamma (w' x_i + c)           Q(s, nothing) = gamma (c + d)

Here r_i, the first feature, is what a click on i earns, and e_k = k^-decay is the position bias of i's rank. The choice
model is fitted by maximum likelihood. The Q of what was taken moves towards its reward plus gamma times the value of
the next visit's best list.
"""

import copy
from typing import Any

import numpy as np
import torch
from torch import nn

from mocrb.agents.neural.network import Network, linear
from mocrb.agents.neural.replay import Visits
from mocrb.assortment import best_worths

HIDDEN = 64
VALUE_SCALE = 10.0  # a return is the sum of many rewards
MAX_LOGIT = 30.0


class Model(nn.Module):
    def __init__(self, n_state: int, n_features: int, slate_size: int, gamma: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            linear(n_state, HIDDEN, (2 / n_state) ** 0.5, rng),
            nn.SiLU(),
            linear(HIDDEN, HIDDEN, (2 / HIDDEN) ** 0.5, rng),
            nn.SiLU(),
            linear(HIDDEN, 2 * n_features + 3, 0.0, rng),
        )
        self.decay, self.log_ranks = nn.Parameter(torch.tensor(0.5)), torch.arange(1.0, slate_size + 1).log()
        self.gamma = gamma

    def position_logits(self) -> torch.Tensor:
        return -self.decay.abs() * self.log_ranks

    def forward(self, state: torch.Tensor, features: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """From (B, S) states and (B, n, F) features: the items' (B, n) logits and Q, and (B, 1) the Q of nothing."""
        weights, b, c, d = self.layers(state).split([2 * features.shape[2], 1, 1, 1], dim=1)
        ax, wx = (weights.view(len(state), 2, -1) @ features.mT).unbind(1)
        c = VALUE_SCALE * c
        return (ax + b).clamp(-MAX_LOGIT, MAX_LOGIT), features[..., 0] + self.gamma * (wx + c), self.gamma * (c + d)


class Learner(Network):
    """`model` learns. `target` follows it slowly and gives the targets. It also acts, as its weights are less noisy."""

    def __init__(self, n_state: int, n_features: int, slate_size: int, settings: Any, rng: np.random.Generator) -> None:
        self.settings, self.model = settings, Model(n_state, n_features, slate_size, settings.gamma, rng)
        self.target = copy.deepcopy(self.model).requires_grad_(False)
        optimizer = torch.optim.Adam(self.model.parameters(), settings.learning_rate, fused=True)
        super().__init__({"model": self.model, "target": self.target}, optimizer, moments=("exp_avg", "exp_avg_sq"))

    @torch.inference_mode()
    def predict(self, state: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, ...]:
        """The (B, n) attractions and Q of the items, the (B,) Q of nothing, and the (K,) position bias."""
        outputs = *self.target(torch.from_numpy(state), torch.from_numpy(features)), self.target.position_logits()
        logits, values, null_values, position_logits = (each.numpy().astype(float) for each in outputs)
        return np.exp(logits), values, null_values[:, 0], np.exp(position_logits)

    @torch.enable_grad()
    def train(self, visits: Visits, successors: Visits) -> None:
        # The value of the next visit's best list, or 0 if the user did not return.
        attractions, next_values, null_values, examination = self.predict(successors.state, successors.features)
        worths = best_worths(attractions, next_values, successors.offered, null_values, examination)
        to_come = self.settings.gamma * torch.from_numpy(worths * successors.is_return).float()[:, None]

        # Each row has the K ranks, and then "nothing". Where a user clicks several items, each is one choice.
        state, features, offered, clicks, _ = map(torch.from_numpy, visits)
        listed, shown = features[:, : clicks.shape[1]], offered[:, : clicks.shape[1]]
        taken = torch.hstack([clicks, ~clicks.any(1, keepdim=True)]).float()
        logits, values, null_value = self.model(state, listed)
        logits = nn.functional.pad((logits + self.model.position_logits()).masked_fill(~shown, -1e9), (0, 1))
        choice_loss = -(taken * logits.log_softmax(1)).sum(1).mean()
        errors = torch.hstack([values - listed[..., 0], null_value]) - to_come
        value_loss = (taken * errors.square()).sum(1).mean()

        self.optimizer.zero_grad()
        (choice_loss + value_loss / VALUE_SCALE).backward()
        self.optimizer.step()
        for slow, fast in zip(self.target.parameters(), self.model.parameters(), strict=True):
            slow.lerp_(fast.detach(), self.settings.target_rate)
