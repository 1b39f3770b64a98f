"""Vector environments, wrappers, stable-baselines3 and MO-Gymnasium."""

import itertools
import multiprocessing

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import (
    CHOICE_ID,
    LINEAR_ID,
    RETENTION_ID,
    SMALL_WORLDS,
    TRADEOFF_ID,
    curves,
    random_problem,
    small_env,
    twins_env,
)
from scipy.stats import chisquare
from stable_baselines3 import A2C, PPO, SAC
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.env_util import make_vec_env
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mocrb import ENV_IDS, InputError
from mocrb.agents import make_agent
from mocrb.agents.neural.plackett_luce import NO_CHOICE, log_probabilities
from mocrb.envs import FlatUserObservation, QueryAction, ScoreAction
from mocrb.ratings.sources.simulated_panel import simulate_panel
from mocrb.runner import metrics, run
from mocrb.runner.sb3 import RankingMetricsCallback


def options_for(env_id):
    if env_id == CHOICE_ID:
        return {"data": simulate_panel(n_users=9, n_tasks=5, n_alternatives=30), "slate_size": 4, "trials": 7}
    if env_id == RETENTION_ID:
        return SMALL_WORLDS[env_id] | {"slate_size": 4, "trials": 7, "repeat_clicks": False, "return_logit": 1.5}
    own = SMALL_WORLDS[env_id] | ({"drift": "slow", "preferences": "stated"} if env_id == TRADEOFF_ID else {})
    return own | {"slate_size": 4, "trials": 7, "repeat_clicks": False, "click_model": "position", "arrivals": "skewed"}


def rollout(envs, mode=AutoresetMode.NEXT_STEP):
    rng, results = np.random.default_rng(0), [envs.reset(seed=11)]
    for step in range(30):
        results.append(envs.step(rng.integers(30, size=(3, 4))))
        if step == 2:  # from here on, the copies end at different steps
            results.append(envs.reset(options={"reset_mask": np.array([False, True, False])}))
        elif mode is AutoresetMode.DISABLED and (ended := results[-1][2] | results[-1][3]).any():
            results.append(envs.reset(options={"reset_mask": ended}))
    envs.close()
    return results


@pytest.mark.parametrize("env_id", ENV_IDS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_the_native_vector_equals_sync(env_id, mode):
    native = gym.make_vec(env_id, 3, autoreset_mode=mode, **options_for(env_id))
    sync = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, **options_for(env_id))
    assert type(native).__module__.startswith("mocrb") and native.observation_space == sync.observation_space
    for ours, theirs in zip(rollout(native, mode), rollout(sync, mode), strict=True):
        assert data_equivalence(ours, theirs, exact=True)


def test_the_native_vector_takes_a_time_limit_and_knows_its_seeds():
    native, sync = (
        gym.make_vec(LINEAR_ID, 3, mode, max_episode_steps=4, **options_for(LINEAR_ID)) for mode in (None, "sync")
    )
    native.reset(seed=3)
    assert native.np_random_seed == (3, 4, 5)
    with pytest.raises(InputError, match="'user'"):
        native.reset(options={"user": 1})
    results = rollout(native)
    assert data_equivalence(results, rollout(sync), exact=True) and list(results[5][3]) == [True, False, True]
    assert [rng.random() for rng in native.np_random] == [rng.random() for rng in sync.np_random]


@pytest.mark.parametrize("env_id", [LINEAR_ID, TRADEOFF_ID])
def test_async_equals_native(env_id):
    # Workers get their environments as pickles, as with "spawn", but the libraries are imported only once.
    multiprocessing.set_forkserver_preload(["mocrb.envs", "mocrb.ratings", "numba", "pandas"])
    forked = gym.make_vec(env_id, 3, "async", {"context": "forkserver"}, **options_for(env_id))
    assert data_equivalence(rollout(forked), rollout(gym.make_vec(env_id, 3, **options_for(env_id))), exact=True)


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_mo_gymnasium(env_id):
    import mo_gymnasium as mo
    from mo_gymnasium.wrappers import vector

    options = options_for(env_id) | {"vector_reward": True, "trials": 40, "click_model": "independent"}
    options |= {"return_logit": 50} if env_id == RETENTION_ID else {}
    actions = np.arange(320).reshape(40, 2, 4) % 30
    env = mo.make(env_id, **options)
    weight = np.arange(env.unwrapped.reward_dim, dtype=np.float32)
    env = mo.wrappers.LinearReward(mo.wrappers.MORecordEpisodeStatistics(env), weight)
    env.reset(seed=0)
    results = [env.step(action[0]) for action in actions]
    total = sum(each[4]["aspect_rewards"].sum(axis=0) for each in results)
    if env_id == RETENTION_ID:
        revenue = sum(
            env.unwrapped.world.hotels.prices[a[0]] @ r[4]["clicks"] for a, r in zip(actions, results, strict=True)
        )
        total = np.array([revenue, sum(each[4]["stars"] for each in results), 40])
    assert total.any() and np.allclose(results[-1][4]["episode"]["r"], total)
    assert sum(each[1] for each in results) == pytest.approx(total @ weight, rel=1e-5)

    for envs in (vector.MOSyncVectorEnv([lambda: mo.make(env_id, **options)] * 2), gym.make_vec(env_id, 2, **options)):
        envs = vector.MORecordEpisodeStatistics(envs)
        envs.reset(seed=0)
        infos = [envs.step(action)[4] for action in actions]
        assert np.allclose(infos[-1]["episode"]["r"][0], total)


def test_score_action_shows_the_best_available_items():
    env = ScoreAction(twins_env([5, 5, 1, 1], slate_size=2, repeat_clicks=False))
    env.reset(seed=0)
    assert list(env.action([0.5, 0.9, -1, 0.1])) == [1, 0]
    for _ in range(20):
        env.step([0.5, 0.9, -1, 0.1])
    assert list(env.action([0.5, 0.9, -1, 0.1])) == [3, 2]
    with pytest.raises(InputError):
        env.step([np.nan, 0, 0, 0])


@pytest.mark.parametrize("per_objective", [False, True])
def test_query_action_ranks_by_the_product_with_item_contexts(per_objective):
    env = FlatUserObservation(QueryAction(small_env(LINEAR_ID), per_objective))
    check_env(env)
    assert env.reset(seed=0)[0].shape == (39,)
    query, items = env.action_space.sample(), env.unwrapped.problem.item_context
    env.step(query)
    scores = (items * query.reshape(-1, 13)).sum(axis=(1, 2))
    assert np.array_equal(env.unwrapped.last_trial[1], np.argsort(-scores)[:4])


@pytest.mark.parametrize(
    ("algorithm", "settings"), [(PPO, {"n_steps": 32}), (A2C, {}), (SAC, {"learning_starts": 180})]
)
def test_stock_sb3_trains_and_logs_the_runners_tags(algorithm, settings, tmp_path):
    options = {"n_users": 5, "n_items": 30, "observation": "compact", "trials": 32}
    envs = make_vec_env(
        f"mocrb:{LINEAR_ID}", 2, 0, env_kwargs=options, wrapper_class=lambda env: FlatUserObservation(QueryAction(env))
    )
    model = algorithm("MlpPolicy", envs, tensorboard_log=str(tmp_path / "sb3"), seed=0, **settings)
    before = torch.nn.utils.parameters_to_vector(model.policy.parameters()).clone()
    model.learn(320, callback=RankingMetricsCallback(every=64))
    assert (before != torch.nn.utils.parameters_to_vector(model.policy.parameters())).any()

    theirs = EventAccumulator(str(next((tmp_path / "sb3").iterdir()))).Reload()
    clicks = sum(sum(env.get_wrapper_attr("episode_returns")) for env in envs.envs)
    assert theirs.Scalars("cumulative/ctr")[-1].value == pytest.approx(clicks / 3200)
    env = gym.make(LINEAR_ID, **options)
    run(env, make_agent("random", env.unwrapped.problem), out=tmp_path / "ours")
    ours = set(curves(tmp_path / "ours"))
    # The first is defined within one episode. The others ask the world, which may be in another process.
    left_out = ["share_found", "expected_utility", "pareto_regret", "hypervolume"]
    left_out += [f"ndcg_at_{k}" for k in (1, 3, 5, 10)]
    missing = {tag.partition("/")[2] for tag in ours - set(theirs.Tags()["scalars"]) if not tag.startswith("agents")}
    assert missing == set(left_out)


@pytest.mark.parametrize("available", [[1, 1, 1, 1, 1], [1, 0, 1, 1, 1], [0, 1, 0, 1, 0]])
def test_plackett_luce_probabilities_sum_to_one(available):
    items = np.flatnonzero(available)
    slates = [[*each, NO_CHOICE, NO_CHOICE][:3] for each in itertools.permutations(items, min(3, len(items)))]
    scores = torch.tensor([[2.0, 9.0, -1.0, 0.5, 0.0]], requires_grad=True)
    logs = log_probabilities(scores.expand(len(slates), -1), torch.tensor([available]) > 0, torch.tensor(slates)).sum(1)
    assert logs.exp().sum().item() == pytest.approx(1, abs=1e-5)
    logs[0].backward()
    assert scores.grad.isfinite().all() and not scores.grad[0][np.array(available) == 0].any()


def test_ppo_samples_from_the_distribution_that_it_learns_by():
    problem = random_problem(np.random.default_rng(0), n_items=4, slate_size=2)
    agent = make_agent("ppo", problem, seed=0)
    agent.trainer.vectors *= 8  # far from uniform
    obs = {"user": 0, "user_context": problem.user_context[0], "available": np.array([1, 1, 0, 1])}
    slates = list(itertools.permutations([0, 1, 3], 2))
    scores, mask = torch.tensor(agent.scores(obs)[:1]).expand(6, -1), torch.tensor(obs["available"][None] > 0)
    expected = log_probabilities(scores, mask, torch.tensor(slates)).sum(1).exp().double().numpy()
    drawn = [tuple(agent.act(obs)) for _ in range(3000)]
    assert expected.max() > 2 * expected.min() and agent.trainer.model.gamma == 0
    assert chisquare([drawn.count(each) for each in slates], 3000 * expected / expected.sum()).pvalue > 1e-3


def test_ppo_learns():
    env = small_env(LINEAR_ID, observation="compact", trials=6000)
    record = run(env, make_agent("ppo", env.unwrapped.problem, seed=0, n_steps=128, batch_size=128))
    assert metrics(record, 5000)["expected_ctr"] > 1.4 * env.unwrapped.world.pairs.probabilities.mean()
