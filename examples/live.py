"""Train an agent, save it, and use it by ids with no environment."""

import gymnasium as gym

from mocrb.agents import Ranker, make_agent
from mocrb.runner import run

env = gym.make("mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact")
agent = make_agent("collaborative", env.unwrapped.problem, seed=0)
run(env, agent)
agent.save("runs/live.npz")

ranker = Ranker.load("runs/live.npz")
ranker.add_users(["ada"])
ranker.add_items(["new hotel"])
first = ranker.rank("ada")
ranker.feedback("ada", first.items, clicked=[first.items[2]], rewards={first.items[2]: [1.0, 0.8, 1.0, 0.8, 0.6]})
second = ranker.rank("ada")
print("on simulated data:", second.items, ranker.explain("ada", second.items[1]), sep="\n")
ranker.save("runs/live.npz")
