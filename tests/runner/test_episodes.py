"""Runs and reports in a world whose episodes terminate."""

import json
import signal

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import RETENTION_ID, SMALL_WORLDS, curves, make, small_env
from runner_helpers import assert_same_run

from mocrb.envs import episode_returns
from mocrb.runner import compare, load_record, metrics, run


@pytest.mark.parametrize(
    "wrap", [lambda env: env, lambda env: gym.wrappers.TimeLimit(env, 4), gym.wrappers.RecordEpisodeStatistics]
)
def test_a_run_has_the_episodes_of_a_plain_loop(wrap):
    env = wrap(small_env(RETENTION_ID, vector_reward=True, disable_env_checker=True))
    record = run(env, make("random", env.unwrapped.problem), seed=4)
    lengths, returns = record.episodes()
    expected = episode_returns(env, make("random", env.unwrapped.problem).act, len(lengths), seed=4)
    assert record.length == 300 > lengths.sum() - 1 > 250 and np.allclose(returns, expected)
    measured = metrics(record)
    assert [measured[f"return_{name}"] for name in ("revenue", "stars", "retention")] == pytest.approx(expected.mean(0))
    assert (measured["episodes"], measured["episode_length"]) == (len(expected), pytest.approx(lengths.mean()))
    # A stretch has the whole of each episode that ends in it.
    late = lengths.cumsum() > 150
    assert metrics(record, 150)["episode_return"] == pytest.approx(expected[late, 0].mean())


@pytest.mark.parametrize(("name", "options"), [("slateq", {}), ("random", {"max_episode_steps": 7})])
def test_a_stopped_run_goes_on_exactly(name, options, tmp_path, monkeypatch):
    def train(out, stop_at=0):
        env = small_env(RETENTION_ID, **options)
        agent, calls = make(name, env.unwrapped.problem), iter(range(1, 999))
        with monkeypatch.context() as patch:
            act = type(agent).act
            patch.setattr(
                type(agent),
                "act",
                lambda *a: (next(calls) != stop_at or signal.raise_signal(signal.SIGINT), act(*a))[1],
            )
            run(env, agent, out=out, resume=True, delay=3)
        return next(calls) - 1

    train(tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "stopped", stop_at=133)
    assert train(tmp_path / "stopped") == 300 - 133
    assert_same_run(tmp_path / "whole", tmp_path / "stopped")
    last = curves(tmp_path / "whole")[f"agents, simulated/{name} episode_return"][-1]
    assert last == (300, pytest.approx(metrics(load_record(tmp_path / "whole"))["episode_return"]))


def test_a_tuned_grid_reports_each_episode_beside_the_oracles(tmp_path):
    options = SMALL_WORLDS[RETENTION_ID] | {"env": RETENTION_ID, "trials": 100, "max_visits": [1, 8]}
    results = compare(["linucb"], seeds=2, tune=1, out=tmp_path, jobs=1, progress=False, **options)
    assert set(results["agent"]) == {"linucb", "myopic oracle", "planning oracle"}
    assert results["caveats"].str.contains("MODELLED").all()
    returns = results.pivot_table("episode_return", ["max_visits", "seed"], "agent")
    assert list(returns["myopic oracle"][1]) == list(returns["planning oracle"][1])  # with no future, there is no plan

    folder = tmp_path / "settings/max_visits=8"
    episodes, columns = pd.read_csv(folder / "episodes.csv"), ["episode_return", "episode_length", "return_stars"]
    means = results[results["max_visits"] == 8].set_index(["agent", "seed"])[columns].sort_index()
    assert np.allclose(episodes.groupby(["agent", "seed"])[columns].mean(), means, atol=1e-4)
    assert (folder / "episode-return.png").exists() and (tmp_path / "episode_return-by-max_visits.png").exists()
    [tried] = json.loads((folder / "tuning/linucb.json").read_text())["tried"]
    assert tried["ctr"] > 1  # the score is a return, which no click rate could be
    assert "Simulated/max_visits=8 return" in curves(tmp_path / "tensorboard/linucb")
