"""Stock PPO through the query wrapper. See it learn with `tensorboard --logdir runs/sb3`."""

import gymnasium as gym
from stable_baselines3 import PPO

from mocrb.envs import FlatUserObservation, QueryAction
from mocrb.runner.sb3 import RankingMetricsCallback

# Short episodes, so that SB3's own reward curve starts early.
env = gym.make("mocrb:TripAdvisorRanking-v0", data="simulated", observation="compact", trials=200)
env = FlatUserObservation(QueryAction(env))
model = PPO("MlpPolicy", env, gamma=0.0, seed=0, tensorboard_log="runs/sb3")
callback = RankingMetricsCallback()
model.learn(20_000, callback=callback, tb_log_name="ppo-simulated")
print(f"CTR on simulated data: {callback.latest['window/ctr']:.4f}")
