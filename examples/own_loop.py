"""Drive an agent from your own loop."""

import gymnasium as gym

from mocrb import Feedback
from mocrb.agents import make_agent

env = gym.make("mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact", render_mode="ansi")
agent = make_agent("collaborative", env.unwrapped.problem, seed=0)
obs, info = env.reset(seed=0)
clicks = 0.0
for _ in range(10_000):
    slate = agent.act(obs)
    next_obs, reward, terminated, truncated, info = env.step(slate)
    agent.update(obs, slate, Feedback.from_info(info))
    obs, clicks = next_obs, clicks + reward

print(env.render())
print(f"CTR on simulated data: {clicks / 100_000:.4f}")
