import pickle

import numpy as np
import pytest
from helpers import LINEAR_ID, curves, small_env
from runner_helpers import TINY, go
from scipy import stats
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from mocrb.runner import load_record
from mocrb.runner.setup import Setup
from mocrb.runner.sweep import job, overview
from mocrb.runner.sweep.agent_spec import AgentSpec


def values(log, tag):
    return [each.tensor_proto.float_val[0] for each in log.Reload().Tensors(tag)]


def test_an_open_tensorboard_shows_the_mean_so_far_after_every_run(tmp_path, no_figures, monkeypatch, capsys):
    log = EventAccumulator(str(tmp_path / "tensorboard/random"), tensor_size_guidance={"scalars": 0})
    real, seen = overview.Overview.show, []

    def show(self, sweep, label):
        real(self, sweep, label)
        if label == "random" and sweep.results[label] and sweep.setting.name == "trials=200":
            seen.append(values(log, "Simulated/trials=200 ctr"))

    monkeypatch.setattr(overview.Overview, "show", show)
    for seeds in (2, 3):
        assert go(f"{TINY} --trials 200 2 --agents random --seeds {seeds}", tmp_path) == 0
    assert f"--logdir {tmp_path}/tensorboard" in capsys.readouterr().out.partition("means over")[0]
    records = map(load_record, sorted(tmp_path.glob("settings/trials=200/runs/random/*")))
    ctr = np.array([[each.clicks[:stop].mean() for stop in range(4, 201, 4)] for each in records])
    assert np.array(seen) == pytest.approx(np.array([ctr[:n].mean(axis=0) for n in (1, 2, 3)]))
    assert (
        values(log, "seed 1, simulated/trials=200 ctr") == pytest.approx(ctr[1])
        and len(values(log, "Simulated/trials=2 ctr")) == 2
    )
    low, _ = stats.ttest_1samp(ctr[:, -1], 0).confidence_interval()
    assert values(log, "intervals, simulated/trials=200 ctr, low")[-1] == pytest.approx(low, rel=1e-5)
    first = sorted(log.PluginTagToContent("scalars"))[:2]  # what it opens on
    assert first == [f"Simulated/trials={n} ctr" for n in (2, 200)]


def test_a_long_run_shows_itself_before_it_ends(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(job, "LIVE_SECONDS", -1)
    monkeypatch.setattr(job.EventFile, "flush", lambda file: (file.file.flush(), seen.append(curves(tmp_path / "a"))))
    rest = AgentSpec.parse("random"), 0, job.Live(tmp_path / "a", {"ctr": "agents/ctr"})
    record = job._play(pickle.dumps(Setup(small_env(LINEAR_ID))), pickle.dumps(rest))
    assert seen[8]["agents/ctr"][-1] == (60, pytest.approx(record.clicks[:60].mean())) and not (tmp_path / "a").exists()
