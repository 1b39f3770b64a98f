import os
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import LINEAR_ID, curves, same_state, small_env
from runner_helpers import ROOT, assert_same_run, contents, interrupted_after
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams.metadata import parse_session_start_info_plugin_data

from mocrb import InputError
from mocrb.agents import AGENTS, Agent, load_agent, make_agent
from mocrb.agents.baselines.random import Random
from mocrb.runner import load_record, metrics, run
from mocrb.runner.measures import cosine


def test_a_runs_folder(tmp_path):
    env = small_env(LINEAR_ID, trials=500)
    agent = make_agent("mou-ucb", env.unwrapped.problem, 0, alpha=0.4)
    record, logged = run(env, agent, out=tmp_path), curves(tmp_path)
    assert [step for step, _ in logged["cumulative/ctr"]] == list(range(10, 501, 10))
    assert logged["cumulative/ctr"][19][1] == pytest.approx(record.clicks[:200].mean())
    assert logged["window/ctr"][19][1] == pytest.approx(record.clicks[150:200].mean())
    assert logged["cumulative/cosine"][-1][1] == pytest.approx(
        cosine(agent.utility_weights(), env.unwrapped.world.true_weights(0))
    )
    assert {tag.split("/")[0] for tag in logged} == {
        "agents, simulated",
        "cumulative",
        "window",
        "clicks_per_rank",
        "aspect_reward",
        "precision",
        "recall",
    }
    log = EventAccumulator(str(tmp_path)).Reload()
    [content] = log.PluginTagToContent("hparams").values()
    assert parse_session_start_info_plugin_data(content).hparams["alpha"].number_value == 0.4
    assert b"SIMULATED" in log.Tensors("data")[0].tensor_proto.string_val[0]
    assert metrics(load_record(tmp_path)) == metrics(record) and same_state(load_agent(tmp_path), agent)

    before = contents(tmp_path)
    with pytest.raises(InputError, match="never overwritten"):
        run(env, agent, out=tmp_path)
    with pytest.raises(InputError, match="seed differed"):
        run(env, agent, out=tmp_path, resume=True, seed=1)
    assert before == contents(tmp_path)


@pytest.mark.parametrize("name", AGENTS)
def test_ctrl_c_then_resume_equals_an_unbroken_run(name, tmp_path):
    def play(env, out, **options):
        quick = {"n_steps": 32, "batch_size": 16} if name == "ppo" else {}
        run(env, make_agent(name, env.unwrapped.problem, 3, **quick), seed=3, out=tmp_path / out, **options)

    options = {"repeat_clicks": False, "click_model": "position"}
    play(small_env(**options), "whole")
    with pytest.raises(KeyboardInterrupt), interrupted_after(133):
        play(small_env(**options), "broken")
    with np.load(tmp_path / "broken/checkpoint.npz") as checkpoint:
        assert len(checkpoint["extra.record.users"]) == 133
    play(small_env(**options), "broken", resume=True)
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


def test_an_agent_that_cannot_be_saved_still_runs_and_says_so(tmp_path, caplog):
    class Notes(Agent):
        def scores(self, obs):
            self.notes["contexts"] = obs["contexts"].shape
            return np.zeros((4, 80))

        def update(self, obs, slate, feedback):
            pass

    env = small_env()
    agent = Notes(env.unwrapped.problem)
    agent.notes = {"lock": object()}
    assert run(env, agent, trials=5, out=tmp_path).length == 5
    assert "Notes.notes holds an object of the class object" in caplog.text and not (tmp_path / "agent.npz").exists()


def fail(*_):
    raise RuntimeError("a fault of the agent")


MISCHIEF = {
    "gains an attribute": lambda agent: setattr(agent, "seen", [object()]),
    "cannot give its state": lambda agent: setattr(agent, "state", fail),
    "has no weights": lambda agent: setattr(agent, "utility_weights", fail),
    "has weights of another shape": lambda agent: setattr(agent, "utility_weights", lambda: np.ones(3)),
    "changes directory": lambda agent: os.chdir(ROOT.anchor),
}


@pytest.mark.parametrize("name", MISCHIEF)
def test_no_agent_can_lose_the_record_of_a_finished_run(name, tmp_path, monkeypatch):
    class Mischievous(Random):
        def update(self, obs, slate, feedback):
            if env.unwrapped.episodes.state.trials[0] == 10:
                MISCHIEF[name](self)

    monkeypatch.chdir(tmp_path)
    env = small_env(LINEAR_ID)
    record = run(env, Mischievous(env.unwrapped.problem, 0), trials=20, out="run", checkpoint_seconds=0)
    assert np.array_equal(load_record(tmp_path / "run").slates, record.slates) and record.length == 20
    assert np.isnan(record.cosines).all() and not (tmp_path / "run/checkpoint.npz").exists()


def test_a_run_that_died_while_saving_its_agent_has_its_record_and_regains_the_agent(tmp_path, monkeypatch):
    def play(**options):
        run(env, agent := make_agent("mou-ucb", env.unwrapped.problem, 0), out=tmp_path, **options)
        return agent

    env = small_env(LINEAR_ID)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Agent, "save", lambda *_: sys.exit())
        play()
    assert load_record(tmp_path).length == 300
    agent = play(resume=True)
    assert same_state(agent, load_agent(tmp_path)) and agent.utility_weights().any()


def test_a_wrapper_with_state_resumes_exactly(tmp_path):
    class Deaf(gym.Wrapper):
        def reset(self, *, seed=None, options=None):
            self.rng = np.random.default_rng(seed)
            return super().reset(seed=seed)

        def step(self, slate):
            *others, info = super().step(slate)
            return *others, info | {"clicks": info["clicks"] & (self.rng.random(4) < 0.5)}

    def play(out, **options):
        env = small_env(LINEAR_ID)
        run(Deaf(env), make_agent("mou-ucb", env.unwrapped.problem, 0), out=tmp_path / out, **options)

    play("whole")
    with pytest.raises(KeyboardInterrupt), interrupted_after(133):
        play("broken")
    play("broken", resume=True)
    assert_same_run(tmp_path / "whole", tmp_path / "broken")
