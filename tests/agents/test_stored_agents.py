"""Agents of every released format still open.

`PYTHONPATH=tests python tests/agents/test_stored_agents.py` stores those of a new format.
"""

from pathlib import Path

import numpy as np
import pytest
from helpers import play, small_env
from scipy.stats import spearmanr

from mocrb.agents import AGENTS, load_agent, make_agent
from mocrb.ratings.sources.simulated import simulate_ratings
from mocrb.storage import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"
EARLY = {"ppo": {"n_steps": 4, "batch_size": 4}, "neural-linear": {"train_every": 4, "hidden_units": 8}}


def scores(agent):
    problem = agent.problem
    return agent.scores({"user": 1, "user_context": problem.user_context[1], "available": np.ones(problem.n_items)})


@pytest.mark.parametrize("path", sorted(STORED.glob("*/agents/*.npz")), ids=lambda path: path.stem)
def test_a_stored_agent_scores_as_it_did(path):
    with np.load(path.parents[1] / "scores.npz") as expected:
        now, then = scores(load_agent(path)), expected[path.stem]
    if path == STORED / "format-1/agents/collaborative.npz":  # its model has more features now; see test_upgrades.py
        assert spearmanr(now[0], then[0]).statistic > 0.9
    else:
        np.testing.assert_allclose(now, then, rtol=1e-4, atol=1e-5)


def test_every_agent_has_a_stored_file():
    assert {path.stem for path in STORED.glob("*/agents/*.npz")} == AGENTS.keys()


def store(folder, names=AGENTS):
    env, expected = small_env(data=simulate_ratings(8, 40, 80, n_aspects=1), slate_size=2), {}
    for name in names:
        agent = make_agent(name, env.unwrapped.problem, 0, **EARLY.get(name, {}))
        play(env, agent, 10)
        agent.save(folder / f"agents/{name}.npz")
        expected[name] = scores(agent)
    np.savez(folder / "scores.npz", **expected)


def test_todays_agents_can_be_stored(tmp_path):
    store(tmp_path)
    for name in AGENTS:
        test_a_stored_agent_scores_as_it_did(tmp_path / f"agents/{name}.npz")


if __name__ == "__main__":
    store(STORED / f"format-{FORMAT_VERSION}")
