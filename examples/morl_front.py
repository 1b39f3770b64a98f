"""PGMORL (Xu et al., 2020) from morl-baselines, with its front beside the planning oracle's. See docs/retention.md."""

import gymnasium as gym
import mo_gymnasium as mo_gym
import moocore
import numpy as np
import torch
from matplotlib.figure import Figure
from morl_baselines.multi_policy.pgmorl.pgmorl import PGMORL

from mocrb.envs import CandidateView, episode_returns

WORLD, OPTIONS = "mocrb:RetentionRanking-v0", {"data": "tripadvisor", "vector_reward": True}
COPIES, STEPS = 64, 128


def train(iterations: int) -> list[torch.nn.Module]:
    """Six policies learn side by side. For the last third, PGMORL picks which go on, and with which weights."""
    torch.manual_seed(0)
    (judged_on := CandidateView(mo_gym.make(WORLD, **OPTIONS))).reset(seed=COPIES)
    gym.register("RetentionView-v0", lambda **more: CandidateView(mo_gym.make(WORLD, **OPTIONS, **more)))
    settings = {"warmup_iterations": 2 * iterations // 3, "evolutionary_iterations": iterations // 3}
    settings |= {"num_envs": COPIES, "steps_per_iteration": STEPS, "update_epochs": 3, "num_minibatches": 16}
    settings |= {"gamma": 0.97, "gae_lambda": 0.9, "learning_rate": 1e-3, "clip_vloss": False}
    settings |= {"delta_weight": 0.5, "num_performance_buffer": 3, "performance_buffer_size": 1}
    agent = PGMORL("RetentionView-v0", origin=np.zeros(3), seed=0, log=False, **settings)
    # PGMORL's own copies are slow, and it normalises their observations but not those that it evaluates on.
    batch = CandidateView(gym.make_vec(WORLD, COPIES, autoreset_mode="SameStep", **OPTIONS))
    for each in (first := list(agent.agents)):
        each.envs = batch
    agent.train(6 * iterations * COPIES * STEPS, judged_on, ref_point=np.zeros(3))
    return [each.networks.actor_mean for each in (*first, *agent.agents)]


def main(iterations: int = 42, guests: int = 300, path: str = "front.png") -> None:
    env = CandidateView(mo_gym.make(WORLD, **OPTIONS))
    # PGMORL judged each policy on five guests. Here all meet the oracle's guests, whom they did not train on.
    policies = [each.requires_grad_(False) for each in train(iterations)]
    returns = [episode_returns(env, lambda obs, act=act: act(torch.tensor(obs)), guests) for act in policies]
    fronts = {
        "planning oracle": np.array(env.unwrapped.pareto_front(episodes=guests)),
        "PGMORL": moocore.filter_dominated(np.mean(returns, axis=1), maximise=True),
    }
    figure = Figure(figsize=(7, 3), dpi=150, layout="constrained")
    for axes, part, name in zip(figure.subplots(1, 2, sharey=True), (1, 2), ("stars", "return visits"), strict=True):
        for label, front in fronts.items():
            axes.scatter(front[:, part], front[:, 0], label=label)
        axes.set(xlabel=f"{name} per guest", xlim=0, ylim=0)
    figure.axes[0].set_ylabel("revenue per guest")
    figure.axes[0].legend(loc="lower left")
    figure.suptitle(env.unwrapped.world.name, size=10)
    figure.savefig(path)
    for label, front in fronts.items():
        print(f"{label}: hypervolume {moocore.hypervolume(front, ref=0, maximise=True):,.0f}\n{front.round(1)}")


if __name__ == "__main__":
    main()
