import gymnasium as gym
import numpy as np
import pytest
from helpers import CHOICE_ID, play
from scipy.optimize import minimize
from scipy.special import softmax

from mocrb import Feedback
from mocrb.agents import load_agent, make_agent
from mocrb.agents.baselines import logit
from mocrb.ratings.sources.simulated_panel import simulate_panel


def seen_by(agent, env, trials):
    """Play, and return each task's user, rewards, and the alternatives among which the choice is known to lie."""
    obs, tasks = env.reset(seed=0)[0], []
    for _ in range(trials):
        next_obs, _, _, _, info = env.step(slate := agent.act(obs))
        agent.update(obs, slate, Feedback.from_info(info))
        among = slate[info["clicks"]] if info["clicks"].any() else np.setdiff1d(range(4), slate)
        tasks.append((obs["user"], obs["contexts"][..., 0], np.isin(range(4), among)))
        obs = next_obs
    return tasks


def mode(tasks, mean, precision):
    _, x, among = map(np.array, zip(*tasks, strict=True))

    def loss(w):
        return (w - mean) @ precision @ (w - mean) / 2 - np.log((softmax(x @ w, axis=1) * among).sum(axis=1)).sum()

    return minimize(loss, mean, tol=1e-8).x


@pytest.mark.parametrize("slate_size", [4, 1])
def test_the_pooled_logit_has_the_mode_that_scipy_finds(slate_size):
    env = gym.make(CHOICE_ID, data=simulate_panel(20, 8), slate_size=slate_size)
    tasks = seen_by(agent := make_agent("pooled-logit", env.unwrapped.problem, 0), env, 160)
    assert agent.utility_weights()[0] == pytest.approx(mode(tasks, np.zeros(6), np.eye(6) / 36), abs=0.03)


def test_the_hierarchical_logit_is_at_a_fixed_point_of_laplace_em():
    env = gym.make(CHOICE_ID, data=simulate_panel(5, 8))
    tasks = seen_by(agent := make_agent("hierarchical-logit", env.unwrapped.problem, 0, em_steps=200), env, 40)
    modes, scatter = agent.utility_weights(), 36 * np.eye(6)
    for user, weights in enumerate(modes):
        own = [each for each in tasks if each[0] == user]
        assert weights == pytest.approx(mode(own, agent.mean, agent.precision), abs=0.08)
        curvature = sum(x.T @ (np.diag(p := softmax(x @ weights)) - np.outer(p, p)) @ x for _, x, _ in own)
        scatter += np.outer(weights - agent.mean, weights - agent.mean) + np.linalg.inv(curvature + agent.precision)
    assert agent.mean == pytest.approx(modes.mean(axis=0), abs=0.03)
    assert np.linalg.inv(agent.precision) == pytest.approx(scatter / 6, abs=0.2)


@pytest.mark.parametrize("name", ["pooled-logit", "hierarchical-logit", "collaborative"])
def test_a_loaded_agent_goes_on_as_the_original_on_a_panel(name, tmp_path):
    env = gym.make(CHOICE_ID, data=simulate_panel(10, 8))
    play(env, agent := make_agent(name, env.unwrapped.problem, 0), 33)
    agent.save(tmp_path)
    loaded = load_agent(tmp_path)
    for each in (agent, loaded):
        obs = play(env, each, 50, seed=1)[1]
    assert np.array_equal(agent.scores(obs), loaded.scores(obs)) and loaded.problem.ranges == agent.problem.ranges


def test_the_work_for_a_user_with_many_tasks_grows_linearly(monkeypatch):
    fitted, fit = [], logit.posterior_mode
    monkeypatch.setattr(logit, "posterior_mode", lambda *each: fitted.append(len(each[1])) or fit(*each))
    monkeypatch.setattr(logit, "EXACT_TASKS", 10)
    env = gym.make(CHOICE_ID, data=simulate_panel(1, 800))
    tasks = seen_by(agent := make_agent("hierarchical-logit", env.unwrapped.problem, 0, em_steps=1), env, 800)
    assert sum(fitted) < 20 * 800  # a fit after each task would read 400 times 800
    assert agent.utility_weights()[0] == pytest.approx(mode(tasks, agent.mean, agent.precision), abs=0.2)
