"""Valid samples, masks, `CandidateView`, and the wrappers on the native batch."""

import runpy
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from helpers import CHOICE_ID, LINEAR_ID, RATINGS_ID, RETENTION_ID, SMALL_WORLDS, TRADEOFF_ID, small_env
from scipy.stats import chisquare

from mocrb import ENV_IDS, InputError
from mocrb.envs import CandidateView, FlatUserObservation, QueryAction, ScoreAction
from mocrb.ratings import load_panel

# Tasks of two, three and four alternatives.
ROWS = [(user, task, n == 1, n + task, n % 2 + user) for user in range(4) for task in range(3) for n in range(2 + task)]
UNEVEN = load_panel(pd.DataFrame(ROWS, columns=["user", "task", "chosen", "price", "size"]))
WORLDS = {name: each | {"slate_size": 3, "trials": 6, "observation": "compact"} for name, each in SMALL_WORLDS.items()}
WORLDS[CHOICE_ID]["data"] = UNEVEN


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_samples_are_valid_lists_and_masks_are_what_is_available(env_id):
    env, envs = gym.make(env_id, **WORLDS[env_id]), gym.make_vec(env_id, 4, **WORLDS[env_id])
    obs, batch = env.reset(seed=0)[0], envs.reset(seed=0)[0]
    env.action_space.seed(0), envs.action_space.seed(0)
    for _ in range(6):
        masks = env.unwrapped.action_masks()
        assert np.array_equal(masks.reshape(3, -1), [obs["available"]] * 3) and masks.dtype == bool
        assert np.array_equal(envs.action_masks().reshape(4, 3, -1)[:, 1], batch["available"])
        slates = [env.action_space.sample(mask) for mask in (None, masks, (obs["available"],) * 3)]
        for slate, available in zip(
            [*slates, *envs.action_space.sample()], [obs["available"]] * 3 + [*batch["available"]], strict=True
        ):
            assert len(set(slate)) == 3 and available[slate[: available.sum()]].all() and slate in env.action_space
        obs, batch = env.step(slates[0])[0], envs.step(envs.action_space.sample())[0]


def test_each_valid_list_is_sampled_as_often():
    space, mask = small_env(LINEAR_ID, n_items=5, slate_size=2).action_space, np.array([1, 0, 1, 1, 1])
    space.seed(0)
    lists, counts = np.unique([space.sample(mask) for _ in range(1200)], axis=0, return_counts=True)
    assert len(lists) == 12 and 1 not in lists and chisquare(counts).pvalue > 1e-3
    assert list(space.sample(tuple(np.eye(5, dtype=np.int8)[[4, 2]]))) == [4, 2]
    with pytest.raises(InputError, match="5 entries"):
        space.sample(mask[:4])


def test_the_view_holds_the_candidates_and_this_users_past():
    env = CandidateView(small_env(TRADEOFF_ID, n_users=2, random_ctr=0.3), "choices", flat=False)
    inner, history = env.unwrapped, env.unwrapped.problem.history
    env.action_space.seed(0)

    def standard(ratings):
        return (ratings - history.aspects.mean(axis=0)) / history.aspects.std(axis=0)

    for seed in (0, 1):  # the second episode starts afresh
        ratings = [list(standard(history.aspects[history.items == item])) for item in range(inner.problem.n_items)]
        obs, leads, visits, clicked = env.reset(seed=seed)[0], [[], []], [0, 0], [set(), set()]
        for _ in range(25):
            user, items = (raw := inner.observe())["user"], np.flatnonzero(raw["available"])
            items = sorted(items, key=lambda item: -history.liked[history.items == item].sum())
            features = np.array(
                [[*np.mean(ratings[a], 0), np.log1p(len(ratings[a])) / 2, a in clicked[user]] for a in items]
            )
            lead, counts = sum(leads[user], np.zeros(10)) / (len(leads[user]) + 2), [visits[user], len(leads[user])]
            assert np.allclose(obs["candidates"], features, atol=1e-4) and obs["offered"].all()
            assert np.allclose(obs["user"], [*lead, *np.log1p(counts) / 4, *raw["user_context"].ravel()], atol=1e-4)

            obs, *_, info = env.step(places := env.action_space.sample())
            assert list(inner.last_trial[1]) == [items[each] for each in places]
            traits = np.hstack([features[places], standard(info["aspect_rewards"])])
            leads[user] += list((traits - traits.mean(axis=0))[info["clicks"]])
            visits[user] += 1
            clicked[user] |= set(inner.last_trial[1][info["clicks"]])
            for place, rating in zip(places, standard(info["aspect_rewards"]), strict=True):
                ratings[items[place]].append(rating)
        assert all(leads)


def own_world():
    runpy.run_path(str(Path(__file__).parents[2] / "examples/own_world.py"))
    return gym.make(gym.registry.pop(next(reversed(gym.registry))), slate_size=3)


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
@pytest.mark.parametrize("env_id", [*ENV_IDS, "own"])
def test_scores_and_weights_show_the_best_candidates_in_every_world(env_id):
    inner = own_world() if env_id == "own" else gym.make(env_id, **WORLDS[env_id])
    check_env(flat := CandidateView(inner, size=12), skip_render_check=True, skip_close_check=True)
    for action in ("scores", "weights"):
        env = CandidateView(inner, action, size=12, flat=False)
        obs, _ = env.reset(seed=1)[0], env.action_space.seed(0)
        assert np.array_equal(flat.reset(seed=1)[0], np.concatenate([each.ravel() for each in obs.values()]))
        for _ in range(3):
            numbers, offered, raw = env.action_space.sample(), obs["offered"] > 0, inner.unwrapped.observe()
            assert offered.sum() == min(raw["available"].sum(), 12) and not obs["candidates"][~offered].any()
            scores = numbers if action == "scores" else obs["candidates"] @ numbers
            best = np.flatnonzero(offered)[np.argsort(-scores[offered], kind="stable")[:3]]
            slate = env.action(numbers)[: len(best)]
            assert list(slate) == list(env.adapter.items[0, best])
            if env_id == CHOICE_ID:
                assert np.array_equal(obs["candidates"][best, :2], raw["contexts"][slate, :, 0])
            if env_id == RETENTION_ID:
                assert list(obs["candidates"][best, -2]) == [
                    raw["prices"][raw["candidates"] == each][0] for each in slate
                ]
            obs, _, terminated, _, info = env.step(numbers)
            assert info["shown"].sum() == len(best)
            obs = env.reset()[0] if terminated else obs


STACKS = {
    "weights": (RETENTION_ID, CandidateView),
    "choices": (CHOICE_ID, partial(CandidateView, action="choices", flat=False)),
    "query": (RATINGS_ID, lambda env: FlatUserObservation(QueryAction(env, True))),
    "scores": (TRADEOFF_ID, ScoreAction),
}


@pytest.mark.parametrize(("env_id", "wrap"), STACKS.values(), ids=STACKS)
@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_wrapped_batch_equals_wrapped_copies(env_id, wrap, mode):
    native = wrap(gym.make_vec(env_id, 3, autoreset_mode=mode, **WORLDS[env_id]))
    sync = gym.make_vec(env_id, 3, "sync", {"autoreset_mode": mode}, [wrap], **WORLDS[env_id])
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    assert data_equivalence(native.reset(seed=5), sync.reset(seed=5))
    native.action_space.seed(0)
    for _ in range(16):
        actions = native.action_space.sample().round()  # with many ties
        ours, theirs = native.step(actions), sync.step(actions)
        assert data_equivalence(ours, theirs)
        if mode is AutoresetMode.DISABLED and (ended := ours[2] | ours[3]).any():
            assert data_equivalence(*(each.reset(options={"reset_mask": ended}) for each in (native, sync)))


def test_bad_wrapping_and_bad_actions_are_refused():
    env, panel = small_env(LINEAR_ID), small_env(CHOICE_ID)
    for wrap, cause in {
        lambda: CandidateView(env, "best"): "action must be",
        lambda: CandidateView(env, size=3): "size must be",
        lambda: CandidateView(ScoreAction(env)): "apply it first",
        lambda: QueryAction(panel): "use CandidateView",
        lambda: ScoreAction(gym.make_vec(LINEAR_ID, 2, "sync")): "wrap each copy",
        lambda: ScoreAction(env).action_masks(): "only actions that are lists",
    }.items():
        with pytest.raises(InputError, match=cause):
            wrap()
    for action, bad in {"scores": [np.nan] * 40, "weights": [1.0], "choices": [0, 1, 2, 40]}.items():
        (view := CandidateView(env, action)).reset(seed=0)
        with pytest.raises(InputError):
            view.step(bad)
    assert not env.unwrapped.episodes.state.trials.any()


def test_stable_baselines3_gets_from_the_batch_what_it_gets_from_copies():
    from stable_baselines3.common.env_util import make_vec_env

    from mocrb.runner.sb3 import BatchVecEnv

    wrap, options = partial(CandidateView, action="choices"), WORLDS[RETENTION_ID] | {"render_mode": None}
    ours = BatchVecEnv(wrap(gym.make_vec(RETENTION_ID, 3, **options)))
    theirs, endings = make_vec_env(RETENTION_ID, 3, 7, env_kwargs=options, wrapper_class=wrap), set()
    ours.seed(7)
    assert np.array_equal(ours.reset(), theirs.reset())
    for step in range(30):
        assert np.array_equal(ours.env_method("action_masks"), theirs.env_method("action_masks"))
        (*mine, infos), (*expected, expected_infos) = (
            each.step((np.arange(9).reshape(3, 3) + step) % 20) for each in (ours, theirs)
        )
        assert all(map(np.allclose, mine, expected, strict=True))
        for info, expected_info in zip(infos, expected_infos, strict=True):
            assert np.array_equal(info["clicks"], expected_info["clicks"]) and ("episode" in info) == (
                "episode" in expected_info
            )
            if "episode" in info:
                assert info["episode"] == pytest.approx(
                    {name: expected_info["episode"][name] for name in "rl"}, abs=1e-5
                )
                assert np.allclose(info["terminal_observation"], expected_info["terminal_observation"])
                endings.add((info["TimeLimit.truncated"], expected_info["TimeLimit.truncated"]))
    assert endings == {(True, True), (False, False)}
    with pytest.raises(InputError, match="native batch"):
        BatchVecEnv(small_env(LINEAR_ID))
