import pytest
from helpers import LINEAR_ID, RETENTION_ID, small_env
from runner_helpers import stop_early
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from mocrb.agents import make_agent
from mocrb.runner import run


@pytest.mark.parametrize("agent_seed", [0, 1], ids=["the same trials", "other trials"])
def test_an_open_tensorboard_follows_a_resumed_run(agent_seed, tmp_path):
    stop_early(tmp_path)
    (tmp_path / "checkpoint.npz").unlink()  # as if killed before the first: the log runs ahead
    [log] = tmp_path.glob("events.*")
    log.write_bytes(log.read_bytes()[:-9])
    watching = EventAccumulator(str(tmp_path), tensor_size_guidance={"scalars": 0}).Reload()
    assert len(watching.Tensors("cumulative/ctr")) == 21

    env = small_env(LINEAR_ID)
    record = run(env, make_agent("mou-ucb", env.unwrapped.problem, agent_seed), out=tmp_path, resume=True)
    shown = watching.Reload().Tensors("cumulative/ctr")
    assert [each.step for each in shown] == list(range(6, 301, 6))
    assert [each.tensor_proto.float_val[0] for each in shown] == pytest.approx(
        [record.clicks[: each.step].mean() for each in shown]
    )


@pytest.mark.parametrize("env_id", [LINEAR_ID, RETENTION_ID])
def test_a_runs_charts_name_the_agent_can_be_searched_and_are_described(env_id, tmp_path):
    env = small_env(env_id)
    run(env, make_agent("mou-ucb", env.unwrapped.problem), out=tmp_path)
    log = EventAccumulator(str(tmp_path)).Reload()
    about = {tag: log.SummaryMetadata(tag).summary_description for tag in log.PluginTagToContent("scalars")}
    assert min(about).startswith("agents, simulated/mou-ucb ") and about["cumulative/p_at_3"] == about["precision/at_3"]
    assert all(each and "own metric" not in each for each in about.values())
    assert about["precision/at_3"].startswith("Precision") and "last tenth" in about["window/ctr"]
    assert env_id == RETENTION_ID or about["recall/at_3"].startswith("Recall")
