import dataclasses

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from helpers import CHOICE_ID, make, play
from scipy.stats import chisquare

from mocrb import InputError
from mocrb.agents import AGENTS
from mocrb.ratings import Panel
from mocrb.ratings.sources.simulated_panel import simulate_panel

# Ada chooses the bus, then nothing, and then both the bus and the train.
TRIPS = pd.DataFrame(
    [
        (1, "bus", 2, 1), (1, "car", 10, 0),
        (2, "car", 8, 0), (2, "train", 6, 0),
        (3, "bus", 4, 1), (3, "car", 9, 0), (3, "train", 5, 1),
    ],
    columns=["task", "item", "price", "chosen"],
).assign(user="ada")  # fmt: skip


def episode(env, seed=0):
    """Each observation, with the places of the alternatives that were chosen."""
    obs, seen, truncated = env.reset(seed=seed)[0], [], False
    while not truncated:
        next_obs, _, terminated, truncated, info = env.step(np.arange(env.unwrapped.problem.slate_size))
        seen.append((obs, info["clicks"].nonzero()[0]))
        obs = next_obs
        assert not terminated
    return seen


def test_a_hand_worked_panel():
    env = gym.make(CHOICE_ID, data=TRIPS)
    obs, problem = env.reset(seed=0)[0], env.unwrapped.problem
    assert problem.objectives == ("price", "item=bus", "item=car", "item=train") and problem.ranges[0] == (2, 10)
    assert obs["available"].tolist() == [1, 1, 0]
    assert obs["contexts"][..., 0].tolist() == [[0, 1, 0, 0], [1, 0, 1, 0], [0, 0, 0, 0]]
    steps = [env.step(slate) for slate in ([1, 2, 0], [0, 1, 2], [1, 2, 0])]
    assert [each[1] for each in steps] == [1 / 3, 0, 1 / 2] and [each[3] for each in steps] == [False, False, True]
    assert [each[4]["clicks"].tolist() for each in steps] == [[0, 0, 1], [0, 0, 0], [0, 1, 1]]
    assert steps[0][4]["shown"].tolist() == steps[0][4]["revealed"].tolist() == [1, 0, 1]
    assert steps[2][4]["aspect_rewards"][:, 0].tolist() == [7 / 8, 3 / 8, 2 / 8]


def test_one_guess_says_only_whether_it_was_taken():
    env = gym.make(CHOICE_ID, data=TRIPS, slate_size=1, trials=99)
    env.reset(seed=0)
    assert [env.step([each])[1] for each in (1, 1, 2)] == [0, 0, 1] and env.unwrapped.options.trials == 3


@pytest.mark.filterwarnings("error")
def test_the_default_is_labelled_simulated_and_passes_gymnasiums_checker():
    check_env(env := gym.make(CHOICE_ID).unwrapped)
    assert "SIMULATED" in env.world.name and env.world.run_name.startswith("simulated")


def test_an_episode_has_each_task_once_and_each_persons_in_order():
    env = gym.make(CHOICE_ID, data=(panel := simulate_panel(12, 6)))
    seen, (low, high) = episode(env), np.transpose(env.unwrapped.problem.ranges)
    by_person = sorted(seen, key=lambda each: each[0]["user"])
    chosen = [low + (high - low) * obs["contexts"][place[0], :, 0] for obs, place in by_person]
    assert np.allclose(chosen, panel.values[panel.chosen], atol=1e-4)
    users = [[obs["user"] for obs, _ in episode(env, seed)] for seed in (1, 0)]
    assert users[0] != users[1] == [obs["user"] for obs, _ in seen] != sorted(users[1])


def test_a_cheat_cannot_use_an_alternatives_place():
    """Here the chosen one is always listed first, and half of the tasks have only two alternatives."""
    sizes = np.tile([2, 4], 300)
    start = np.append(0, sizes.cumsum())
    rows = {"values": np.zeros((start[-1], 1)), "chosen": np.isin(np.arange(start[-1]), start)}
    panel = Panel(name="sorted", users=np.arange(600), start=start, user_ids=range(600), attributes=("x",), **rows)
    seen = episode(gym.make(CHOICE_ID, data=panel))
    assert chisquare(np.bincount([place[0] for _, place in seen], minlength=4)).pvalue > 1e-3
    assert np.mean([obs["available"].argmax() == place[0] for obs, place in seen]) == pytest.approx(3 / 8, abs=0.06)


def test_a_cheat_cannot_see_a_choice_before_it_is_made():
    """With every person's last choice changed, all that an agent is given stays the same, but for those clicks."""
    panel = simulate_panel(10, 5)
    chosen = panel.chosen.reshape(10, 5, 4).copy()
    chosen[:, -1] = np.roll(chosen[:, -1], 1, axis=1)
    envs = [gym.make(CHOICE_ID, data=each) for each in (panel, dataclasses.replace(panel, chosen=chosen.ravel()))]
    first, second = (vars(each.unwrapped.problem) for each in envs)
    assert not first.pop("history") and not second.pop("history") and first == second
    same = [
        [data_equivalence(*pair) for pair in zip(*each, strict=True)] for each in zip(*map(episode, envs), strict=True)
    ]
    assert np.sum(same, axis=0).tolist() == [50, 40]


@pytest.mark.parametrize("name", [name for name, cls in AGENTS.items() if not cls.needs_torch])
def test_every_agent_plays_tasks_of_unequal_size_with_no_choice_or_several(name):
    env = gym.make(CHOICE_ID, data=pd.concat([TRIPS.assign(user=user) for user in range(10)]))
    slates, obs = play(env, agent := make(name, env.unwrapped.problem), 30)
    assert (np.sort(slates) == [0, 1, 2]).all() and np.isfinite(agent.scores(obs)).all()


@pytest.mark.parametrize("options", [{"repeat_clicks": False}, {"arrivals": "skewed"}])
def test_options_that_would_change_the_record_are_refused(options):
    with pytest.raises(InputError, match="as they were recorded"):
        gym.make(CHOICE_ID, **options)
