"""MO-Gymnasium: a reward per aspect, and a trade-off of your choice."""

import mo_gymnasium as mo_gym
import numpy as np
from mo_gymnasium.wrappers import LinearReward, MORecordEpisodeStatistics

env = mo_gym.make(
    "mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact", vector_reward=True, trials=500
)
env = LinearReward(MORecordEpisodeStatistics(env), weight=np.array([0.6, 0.1, 0.1, 0.1, 0.1]))
env.reset(seed=0)
env.action_space.seed(0)
truncated, weighted = False, 0.0
while not truncated:
    obs, reward, terminated, truncated, info = env.step(env.action_space.sample())
    weighted += reward

for objective, total in zip(env.unwrapped.problem.objectives, info["episode"]["r"], strict=True):
    print(f"{objective}: {total:.1f}")
print(f"weighted return on simulated data: {weighted:.1f}")
