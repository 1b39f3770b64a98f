import os
import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from helpers import CHOICE_ID, LINEAR_ID, RATINGS_ID, SMALL, TRADEOFF_ID, as_frame, small_env, twins_env
from scipy.special import expit
from scipy.stats import chisquare

from mocrb import ENV_IDS, InputError

each_env = pytest.mark.parametrize("env_id", ENV_IDS)
each_with_random_visits = pytest.mark.parametrize("env_id", [RATINGS_ID, LINEAR_ID, TRADEOFF_ID])


def steps(env, n, seed=0, action_seed=0):
    env.reset(seed=seed)
    env.action_space.seed(action_seed)
    return [env.step(env.action_space.sample()) for _ in range(n)]


@each_with_random_visits
@pytest.mark.parametrize("options", [{}, {"observation": "compact", "repeat_clicks": False, "click_model": "cascade"}])
def test_gymnasiums_checker_has_no_warning(env_id, options):
    with warnings.catch_warnings(action="error"):
        check_env(small_env(env_id, **options).unwrapped)


@each_env
@pytest.mark.filterwarnings(
    "ignore:.*(shape|image|CnnPolicy|resolution)"
)  # advice on flat inputs, which the wrappers give
def test_sb3s_checker_passes(env_id):
    from stable_baselines3.common.env_checker import check_env as sb3_check_env

    env = small_env(env_id)
    sb3_check_env(env.unwrapped)
    assert type(steps(env, 1)[0][1]) is float


@each_with_random_visits
def test_a_seed_decides_the_episode_and_a_pickle_continues_it(env_id):
    env = small_env(env_id, click_model="position", repeat_clicks=False)
    assert data_equivalence(steps(env, 50), steps(env, 50), exact=True)
    copy, actions = pickle.loads(pickle.dumps(env)), [env.action_space.sample() for _ in range(30)]
    assert data_equivalence(*([each.step(a) for a in actions] for each in (env, copy)), exact=True)


@each_with_random_visits
def test_users_are_uniform_and_depend_on_the_seed_alone(env_id):
    def users(seed, action_seed, **options):
        env = small_env(env_id, observation="compact", **options)
        return [step[0]["user"] for step in steps(env, 2000, seed, action_seed)]

    assert users(0, 0) == users(0, 1, click_model="cascade", slate_size=2) != users(1, 0)
    assert chisquare(np.bincount(users(0, 0))).pvalue > 1e-3


@each_with_random_visits
def test_skewed_arrivals_follow_zipfs_law(env_id):
    env = small_env(env_id, observation="compact", arrivals="skewed", arrival_skew=1.5)
    shares = np.arange(1, env.unwrapped.problem.n_users + 1) ** -1.5
    visits = np.bincount([step[0]["user"] for step in steps(env, 3000)], minlength=len(shares))
    assert chisquare(visits, 3000 * shares / shares.sum()).pvalue > 1e-3


@each_env
def test_reset_refuses_options(env_id):
    with pytest.raises(InputError, match="'user' would do nothing"):
        small_env(env_id).reset(options={"user": 3})


@each_env
def test_the_docstring_names_every_option(env_id):
    env = small_env(env_id).unwrapped
    assert [name for name in vars(env.options) if f"`{name}`" not in env.__doc__] == []


@each_with_random_visits
def test_contexts_are_the_users_part_then_the_items(env_id):
    env = small_env(env_id)
    obs, problem = env.reset(seed=0)[0], env.unwrapped.problem
    assert obs["contexts"].shape == (problem.n_items, problem.n_objectives, 26)
    assert (obs["contexts"][..., :13] == problem.user_context[obs["user"]]).all()
    assert np.array_equal(obs["contexts"][..., 13:], problem.item_context)
    assert "contexts" not in small_env(env_id, observation="compact").reset()[0]


@each_env
@pytest.mark.parametrize(
    "action",
    [[0, 1, 2], [[0, 1, 2, 3]], [0, 1, 2, 2.5], [0, 1, 2, -1], [0, 1, 2, 999], [0, 1, 2, np.nan], list("abcd")],
)
def test_a_bad_action_raises_and_changes_nothing(env_id, action):
    env = small_env(env_id).unwrapped
    env.reset(seed=0)
    with pytest.raises(InputError):
        env.step(action)
    assert env.step([0.0, 1.0, 2.0, 3.0])[0]["user"] == steps(env, 1)[0][0]["user"]


@pytest.mark.parametrize(
    "options",
    [
        {"slate_size": 0},
        {"slate_size": 81},
        {"trials": 2.5},
        {"click_model": "x"},
        {"repeat_clicks": "no"},
        {"colour": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        small_env(**options)


def test_clicks_and_rewards_follow_the_table():
    env, table = small_env(observation="compact"), as_frame(SMALL).set_index(["user", "item"])
    problem, rng, obs = env.unwrapped.problem, np.random.default_rng(0), env.reset(seed=0)[0]
    n_clicks = 0
    for _ in range(300):
        slate, user = rng.permutation(np.flatnonzero(obs["available"]))[:4], problem.user_ids[obs["user"]]
        obs, reward, _, _, info = env.step(slate)
        rows = table.reindex([(user, problem.item_ids[item]) for item in slate])
        liked = (rows["overall"] > 2.5).to_numpy()
        stars = rows.T.fillna(rows["overall"]).T.to_numpy()[:, 1:]
        assert np.array_equal(info["clicks"], liked) and np.array_equal(info["revealed"], liked)
        assert np.allclose(info["aspect_rewards"], np.where(liked[:, None], stars / 5, 0))
        n_clicks += reward
    assert n_clicks > 100


def test_a_repeated_item_earns_nothing_and_the_episode_is_truncated():
    env = twins_env([5, 2, 3, 1], slate_size=4, trials=2)
    env.reset(seed=0)
    _, reward, terminated, truncated, info = env.step([0, 0, 1, 2])
    assert (reward, terminated, truncated) == (2.0, False, False)
    assert list(info["shown"]) == [1, 0, 1, 1] and list(info["clicks"]) == [1, 0, 0, 1]
    assert info["aspect_rewards"].tolist() == [[1, 0.2], [0, 0], [0, 0], [0.6, 0.2]]
    assert env.step([0, 1, 2, 3])[2:4] == (False, True)


def test_under_discovery_a_click_counts_once_until_reset():
    env = twins_env([5, 2, 3, 1], slate_size=2, repeat_clicks=False)
    for _ in range(2):
        assert env.reset(seed=0)[0]["available"].all()
        results = [env.step([0, 1]) for _ in range(30)]
        assert sum(each[1] for each in results) == 2  # once for each twin
        assert list(results[-1][0]["available"]) == [0, 1, 1, 1] and list(results[-1][4]["shown"]) == [0, 1]


def test_under_discovery_the_clicks_left_to_find_are_those_of_the_available_items():
    env = gym.make(LINEAR_ID, n_users=2, n_items=6, slate_size=6, repeat_clicks=False).unwrapped
    for seed in range(2):
        obs = env.reset(seed=seed)[0]
        for _ in range(1500):
            left = env.world.user_probabilities(obs["user"], 0) @ obs["available"]
            obs = env.step(np.arange(6))[0]
            assert abs(env.last_trial[2][0] - left) <= 1e-9 * left
        assert left == 0


@each_env
def test_later_steps_leave_what_a_step_returned(env_id):
    env = small_env(env_id, repeat_clicks=env_id == CHOICE_ID)
    before = pickle.dumps(kept := steps(env, 20))
    steps(env, 20, seed=1)
    assert data_equivalence(kept, pickle.loads(before), exact=True)


def test_vector_reward_sums_the_aspects():
    env = twins_env([5, 2, 3, 1], slate_size=3, vector_reward=True, disable_env_checker=True)
    env.reset(seed=0)
    reward = env.step([0, 1, 2])[1]
    assert np.allclose(reward, [1.6, 0.4]) and reward in env.unwrapped.reward_space and env.unwrapped.reward_dim == 2


@pytest.mark.parametrize(
    ("options", "clicks", "shown"),
    [
        ({"click_model": "position"}, [1, 0, 1 / 3, 1 / 4], [1, 1, 1, 1]),
        ({"click_model": "position", "position_decay": 2}, [1, 0, 1 / 9, 1 / 16], [1, 1, 1, 1]),
        ({"click_model": "cascade"}, [1, 0, 0, 0], [1, 0, 0, 0]),
        ({"click_model": "cascade", "stop_probability": 0.5}, [1, 0, 0.5, 0.25], [1, 0.5, 0.5, 0.25]),
    ],
)
def test_click_models(options, clicks, shown):
    env = twins_env([5, 1, 4, 4], slate_size=4, **options)
    env.reset(seed=0)
    infos = [env.step([0, 1, 2, 3])[4] for _ in range(4000)]
    assert np.mean([info["clicks"] for info in infos], axis=0) == pytest.approx(clicks, abs=0.025)
    assert np.mean([info["shown"] for info in infos], axis=0) == pytest.approx(shown, abs=0.025)
    assert env.unwrapped.last_trial[2][1] == pytest.approx(sum(clicks))


def test_leaving_after_a_click_is_a_draw_of_its_own():
    env = small_env(LINEAR_ID, observation="compact", click_model="cascade", stop_probability=0.5, slate_size=2)
    env.reset(seed=0)
    infos = [env.step([0, 1])[4] for _ in range(6000)]
    assert np.mean([info["shown"][1] for info in infos if info["clicks"][0]]) == pytest.approx(0.5, abs=0.08)


def test_a_rating_at_the_click_threshold_is_no_click():
    env = twins_env([2.5, 2.6, 5], slate_size=2)
    env.reset(seed=0)
    assert list(env.step([0, 1])[4]["clicks"]) == [False, True]


@pytest.mark.parametrize("damage", [{"users": [8]}, {"users": [-1]}, {"trials": [-1]}, {"clicked": [[False]]}])
def test_a_stored_episode_that_does_not_fit_is_refused(damage):
    episodes = small_env(LINEAR_ID).unwrapped.episodes
    episodes.restore(stored := episodes.state._asdict())
    with pytest.raises(InputError, match="does not belong"):
        episodes.restore(stored | {name: np.array(each) for name, each in damage.items()})


@pytest.mark.parametrize("monotone", [False, True])
def test_linear_utility_is_the_papers_model(monotone):
    env = gym.make(LINEAR_ID, monotone=monotone, slate_size=2).unwrapped
    world, obs, rows = env.world, env.reset(seed=0)[0], []
    for _ in range(6000):
        user, context = obs["user"], obs["contexts"][7, 0]
        obs, *_, info = env.step([7, 8])
        probabilities = expit(info["aspect_rewards"] @ world.model.weights[user] + world.model.intercepts[user])
        rows.append(
            (context, info["aspect_rewards"][0, 0], info["clicks"].sum(), probabilities.sum(), env.last_trial[2][1])
        )
        assert info["revealed"].all() and info["aspect_rewards"].min() >= 0 and info["aspect_rewards"].max() <= 1
    contexts, rewards, clicks, probabilities, expected = map(np.array, zip(*rows, strict=True))
    noise = rewards - contexts @ np.linalg.lstsq(contexts.astype(float), rewards, rcond=1e-6)[0]
    assert noise.std() == pytest.approx(0.1 / np.sqrt(3), rel=0.03) and rewards.std() > 1.05 * noise.std()
    assert clicks.mean() == pytest.approx(probabilities.mean(), abs=0.015)
    assert expected.mean() == pytest.approx(probabilities.mean(), abs=0.003)

    probabilities = world.pairs.probabilities.reshape(50, 200)
    assert probabilities.mean() == pytest.approx(0.1, abs=0.015) and np.sort(probabilities)[
        :, -10:
    ].mean() == pytest.approx(0.4, abs=0.04)
    assert len(set(world.true_weights(0).argmax(axis=1))) == 5
    assert (world.true_weights(0) >= 0).all() == monotone == (world.model.intercepts < 0).all()


def test_linear_utility_can_reveal_clicks_only():
    infos = [step[4] for step in steps(small_env(LINEAR_ID, reveal="clicked"), 50)]
    assert all(np.array_equal(info["aspect_rewards"].any(axis=1), info["clicks"]) for info in infos)


def test_rendering_shows_clicks_and_stars():
    env = twins_env([5, 2, 3, 1], slate_size=3, render_mode="ansi")
    env.reset(seed=0)
    env.step([2, 1, 2])
    rows = [line.split() for line in env.render().splitlines()[2:]]
    _, b, c, _ = env.unwrapped.problem.item_ids
    assert rows == [["1", c, "click", "★★★☆☆", "★☆☆☆☆"], ["2", b, "-"], ["3", c, "not", "shown"]]


def test_record_video(tmp_path):
    env = gym.wrappers.RecordVideo(
        twins_env([5, 2, 3, 1], slate_size=2, trials=3, render_mode="rgb_array"), str(tmp_path / "v")
    )
    env.reset(seed=0)
    frames = [(env.step(action), env.render())[1] for action in ([0, 1], [1, 3])]
    env.close()
    assert frames[0].shape == frames[1].shape and frames[0].dtype == np.uint8 and (frames[0] != frames[1]).any()
    assert next((tmp_path / "v").glob("*.mp4")).stat().st_size > 1000


def test_the_default_data_says_it_is_simulated_and_its_embeddings_are_trained_once(tmp_path):
    code = f"import sys, gymnasium; gymnasium.make('mocrb:{RATINGS_ID}'); print('numba' in sys.modules)"
    command, env = [sys.executable, "-c", code], os.environ | {"MOCRB_CACHE_DIR": str(tmp_path)}
    racers = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert sorted(each.communicate()[0] for each in racers) == ["False\n", "True\n"]  # one trains, by a kernel
    later = subprocess.run(command, env=env, capture_output=True, text=True, check=True)
    assert later.stdout == "False\n" and later.stderr.count("\n") == 1
    assert "simulated" in later.stderr and 'data="tripadvisor"' in later.stderr
