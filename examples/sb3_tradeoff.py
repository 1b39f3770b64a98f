"""Stock PPO learns what each user weighs. Rewards are real reviews, and users are modelled. It takes two minutes."""

import gymnasium as gym
from stable_baselines3 import PPO

from mocrb.envs import CandidateView
from mocrb.runner.sb3 import BatchVecEnv, RankingMetricsCallback

# A list changes nothing of later visits here, so there is no discount.
SETTINGS = {"gamma": 0, "n_steps": 256, "batch_size": 256, "n_epochs": 4, "policy_kwargs": {"log_std_init": -1}}

if __name__ == "__main__":
    envs = CandidateView(gym.make_vec("mocrb:TradeoffRanking-v0", 16, data="tripadvisor", observation="compact"))
    PPO("MlpPolicy", BatchVecEnv(envs), **SETTINGS, seed=0).learn(480_000, metrics := RankingMetricsCallback(32_000))
    print(f"CTR of modelled users, while it still explores: {metrics.latest['window/ctr']:.3f}")
