"""stable-baselines3's PPO (Schulman et al., 2017) as an agent. torch is imported only when one is made.

With rho the ratio of an item's new to its old probability at its rank, and A its click less the critic's value, it
maximises the mean of min(rho A, clip(rho, 1 - clip_range, 1 + clip_range) A). With a discount, the ranks of a list
share one A: the generalised advantage estimate of the whole list's reward.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from mocrb import Feedback, InputError, Observation, Problem
from mocrb.agents.built_in import SharedRanking
from mocrb.agents.checks import available_in, best_list, checked, context_in, narrowed_to
from mocrb.agents.neural.visit_sequence import click_values
from mocrb.agents.state.declared import Saved
from mocrb.limits import require_memory
from mocrb.options import Options, option
from mocrb.threads import one_torch_thread


@dataclass(frozen=True)
class PpoSettings(Options):
    learning_rate: float = option(0.003, "Adam's step size", low=0, high=1, search=(3e-4, 0.03))
    n_steps: int = option(512, "the trials between updates", low=2)
    n_epochs: int = option(4, "the passes over those trials", low=1)
    batch_size: int = option(256, "the trials in a gradient step", low=2)
    clip_range: float = option(0.2, "how far an item's probability may move in an update", low=0, search=(0.1, 1))
    gamma: float = option(0.0, "the discount of each later visit", low=0, high=1)


class Ppo(SharedRanking):
    """PPO with a Plackett-Luce policy over scores from the user's and the items' contexts."""

    name = "ppo"
    Settings = PpoSettings
    settings: PpoSettings
    version = 2
    samples = needs_torch = True
    stored: ClassVar = {
        "rng": "rng",
        "trainer": "trainer",
        "n_waiting": "n_waiting",
        "observations": "observations",
        "slates": "slates",
        "clicks": "clicks",
        "click_values": "click_values",
        "starts": "starts",
    }

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        from mocrb.agents.neural.plackett_luce import Trainer

        if problem.item_context is None:
            raise InputError("ppo needs contexts that split into a user and an item part")
        n_steps, user_width = self.settings.n_steps, problem.n_objectives * problem.user_context_width
        require_memory(48 * n_steps * problem.n_items, "PPO's rollout")
        with one_torch_thread():
            self.trainer = Trainer(
                problem.item_context, user_width, problem.slate_size, self.rng, **vars(self.settings)
            )
        self.n_waiting = 0
        self.observations = np.zeros((n_steps, user_width + problem.n_items), np.float32)
        self.slates = np.zeros((n_steps, problem.slate_size), np.int64)
        self.clicks = np.zeros((n_steps, problem.slate_size), bool)
        self.click_values = np.ones((n_steps, problem.slate_size), np.float32)
        self.starts = np.zeros(n_steps, bool)  # of episodes

    def scores_among(self, obs: Observation, items: np.ndarray) -> np.ndarray:
        """The policy's logits. `act` samples a list from them."""
        with one_torch_thread():
            return narrowed_to(self.trainer.scores(context_in(obs, self.problem)), items)

    def act(self, obs: Observation) -> np.ndarray:
        """The top K after Gumbel noise is a Plackett-Luce sample."""
        return best_list(self, self.item_scores(obs) + self.rng.gumbel(size=self.problem.n_items), obs)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        """On-policy: feedback must come before the next update of the policy."""
        from mocrb.agents.neural.plackett_luce import NO_CHOICE

        slate, (clicks, _, _, shown) = checked(slate, feedback, self.problem)
        available, values, row = available_in(obs, self.problem), click_values(obs, self.problem), self.n_waiting
        self.observations[row] = np.concatenate([context_in(obs, self.problem).ravel(), available])
        self.slates[row] = np.where(shown & (available[slate] > 0), slate, NO_CHOICE)
        self.clicks[row], self.click_values[row], self.starts[row] = (
            clicks & shown,
            values[slate],
            obs.get("visit") == 0,
        )
        self.n_waiting = (row + 1) % len(self.clicks)
        if not self.n_waiting:
            with one_torch_thread():
                self.trainer.train(self.observations, self.slates, self.clicks * self.click_values, self.starts)

    def read(self, saved: Saved) -> dict[str, Any]:
        values = super().read(saved)
        saved.require_below("n_waiting", values["n_waiting"], self.settings.n_steps)
        saved.require_below("slates", values["slates"], self.problem.n_items, start=-1)
        return values
