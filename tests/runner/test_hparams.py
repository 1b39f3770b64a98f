from helpers import LINEAR_ID, small_env
from runner_helpers import TINY, go
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugins.hparams import metadata

from mocrb.agents import make_agent
from mocrb.runner import hparams, run
from mocrb.runner.sweep.overview import _merged


def row(folder):
    tags = EventAccumulator(str(folder)).Reload().PluginTagToContent("hparams")
    start = metadata.parse_session_start_info_plugin_data(tags[metadata.SESSION_START_INFO_TAG])
    return start.group_name, {name: getattr(each, each.WhichOneof("kind")) for name, each in start.hparams.items()}


def test_a_run_shows_what_was_changed_and_leaves_room_for_its_ctr(tmp_path):
    env = small_env(LINEAR_ID, trials=5)
    run(env, make_agent("mou-ucb", env.unwrapped.problem, gamma=0.5), out=tmp_path)
    cells = row(tmp_path)[1]
    assert len(cells) == 4 and cells.items() >= {"agent": "mou-ucb", "gamma": 0.5}.items()


def test_a_grid_has_a_row_for_each_agent_and_its_runs_one_for_each_setting(tmp_path, no_figures):
    assert go(f"{TINY} --agents mou-ucb,gamma=0.5 cascade-linucb --seeds 1 --slate-size 2 3", tmp_path) == 0
    cells = {"setting 1": "gamma=0.5", "setting 2": "alpha=0.2", "setting 3": "regularization=1"}
    assert row(tmp_path / "tensorboard/mou-ucb,gamma=0.5") == ("mou-ucb,gamma=0.5", cells)
    own = row(tmp_path / "settings/slate_size=3/runs/mou-ucb,gamma=0.5/seed-0")
    assert own == ("mou-ucb,gamma=0.5, slate_size=3", cells | {"slate_size": 3})


def test_a_cell_keeps_its_value_whole():
    assert hparams.numbered({"popularity_weight": 0.351234}) == {"setting 1": "popularit.=0.351"}
    assert _merged([{"a": 0.5, "b": 1}, {"a": 0.125, "b": 1}]) == {"a": "0.12..0.5", "b": 1}
