"""Stock PPO through the query wrapper. See it learn with `tensorboard --logdir runs/sb3`."""

import gymnasium as gym
from stable_baselines3 import PPO

from mocrb.envs import FlatUserObservation, QueryAction
from mocrb.runner.sb3 import BatchVecEnv, RankingMetricsCallback

# Short episodes, so that SB3's own reward curve starts early. A list changes no later visit here, so gamma is 0.
envs = gym.make_vec("mocrb:TripAdvisorRanking-v0", 32, data="simulated", observation="compact", trials=200)
envs = BatchVecEnv(FlatUserObservation(QueryAction(envs)))
model = PPO(
    "MlpPolicy", envs, gamma=0.0, n_steps=64, batch_size=512, learning_rate=2e-3, seed=0, tensorboard_log="runs/sb3"
)
model.learn(20_000, callback=(callback := RankingMetricsCallback()), tb_log_name="ppo-simulated")
print(f"CTR on simulated data: {callback.latest['window/ctr']:.4f}")
