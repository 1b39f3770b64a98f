"""Stock PPO learns to keep guests. Stays are real reviews, and guests are modelled. It takes about two minutes."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from mocrb.envs import CandidateView
from mocrb.runner.sb3 import BatchVecEnv

SETTINGS = {"gamma": 0.98, "gae_lambda": 0.9, "n_steps": 32, "batch_size": 1024, "n_epochs": 4, "learning_rate": 1e-3}

if __name__ == "__main__":
    envs = BatchVecEnv(CandidateView(gym.make_vec("mocrb:RetentionRanking-v0", 256, data="tripadvisor")))
    model = PPO("MlpPolicy", envs, **SETTINGS, seed=0).learn(1_200_000)
    print(f"revenue per modelled guest: {evaluate_policy(model, envs, 1024)[0]:.1f}")
