"""An agent of your own. It also runs as `python evaluate.py --agents examples/own_agent.py:ClickRate popularity`."""

import gymnasium as gym
import numpy as np

from mocrb import Feedback, Observation, Problem
from mocrb.agents import Agent
from mocrb.runner import metrics, run


class ClickRate(Agent):
    """Ranks items by their smoothed click rate."""

    observation = "compact"  # it does not read `contexts`

    def __init__(self, problem: Problem, seed: int | None = None) -> None:
        super().__init__(problem, seed)
        self.clicks, self.impressions = np.ones(problem.n_items), np.full(problem.n_items, 100.0)

    def scores(self, obs: Observation) -> np.ndarray:
        return np.tile(self.clicks / self.impressions, (self.problem.slate_size, 1))

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        self.impressions[slate[feedback.shown]] += 1
        self.clicks[slate[feedback.clicks]] += 1


if __name__ == "__main__":
    env = gym.make("mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact")
    record = run(env, ClickRate(env.unwrapped.problem, seed=0), seed=0)
    print(f"CTR on simulated data: {metrics(record)['ctr']:.4f}")
