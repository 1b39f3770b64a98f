import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR_ID, SMALL_WORLDS
from runner_helpers import ROOT, TINY, go, write_files

from mocrb.agents import Agent, make_agent
from mocrb.runner import compare, load_record, metrics, run
from mocrb.runner.cli import train
from mocrb.runner.setup import OwnEnv

SMALL = SMALL_WORLDS[LINEAR_ID] | {"env": LINEAR_ID, "slate_size": 4, "trials": 50, "jobs": 1, "progress": False}
# As packages usually do it: the class is in a module that no `import` statement names.
REGISTER = "import gymnasium\ngymnasium.register('Town-v0', entry_point='town.cafes:Cafes')"


@pytest.fixture
def town(tmp_path, monkeypatch):
    cafes = (ROOT / "examples/own_env.py").read_text().partition("\ngym.register")[0]
    write_files(tmp_path, {"town/__init__.py": REGISTER, "town/cafes.py": cafes})
    monkeypatch.chdir(tmp_path)
    yield "--env town:Town-v0 --trials 100"
    gym.registry.pop("Town-v0", None)


def test_compare_is_the_command_and_a_new_label_runs_nothing_again(tmp_path, no_figures, capsys):
    agents = ["linucb,alpha=0.5,label=Ours, α=0.5", "random"]  # noqa: RUF001
    frame = compare(agents, seeds=2, out=tmp_path, **SMALL | {"n_objectives": 5})
    assert not capsys.readouterr().out and frame.attrs["folder"] == str(tmp_path)
    pd.testing.assert_frame_equal(frame.drop(columns="caveats"), pd.read_csv(tmp_path / "results.csv").iloc[:, :-1])
    assert frame["agent"].unique().tolist() == [agents[0][23:], "random", "best possible", "best common list"]

    finished = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("record.npz")}
    assert go(f"{TINY} --trials 50 --seeds 2 --agents linucb,alpha=0.5,label=New", tmp_path) == 0
    assert go(f"{TINY} --trials 50 --seeds 2 --agents random", tmp_path) == 0
    assert finished == {path: path.stat().st_mtime_ns for path in tmp_path.rglob("record.npz")}
    assert pd.read_csv(tmp_path / "results.csv")["agent"][0] == "New"
    assert {path.parent.name for path in tmp_path.glob("tensorboard/*/events.*")} == {"New", "random", "leaderboard"}


def test_compare_takes_a_class_that_has_no_file_and_raises_for_a_failed_run(tmp_path, no_figures):
    class Fixed(Agent):
        observation = "compact"

        class Settings:
            first = 0

        def scores(self, obs):
            return np.tile(-((np.arange(40) - 6 // self.settings.first) % 40), (4, 1))

        def update(self, obs, slate, feedback):
            pass

    with pytest.raises(RuntimeError, match="Broken, seed 0: ZeroDivisionError"):
        compare({"Sound": (Fixed, {"first": 2}), "Broken": Fixed}, seeds=1, out=tmp_path, **SMALL)
    assert load_record(next(tmp_path.glob("runs/*first*/seed-0"))).slates[0].tolist() == [3, 4, 5, 6]
    assert pd.read_csv(tmp_path / "results.csv")["agent"][0] == "Sound"


def test_an_environment_of_ones_own_is_tuned_and_reported_without_what_needs_a_truth(
    town, tmp_path, no_figures, capsys
):
    flags, out = f"{town} --agents linucb random --seeds 2 --tune 2 --env-options reach=0.1 reach=0.4", tmp_path / "out"
    assert go(flags, out) == 0
    results, report = pd.read_csv(out / "results.csv"), (out / "report.md").read_text()
    assert len(results) == 8 and results[["regret", "r_at_1", "ndcg_at_1", "hypervolume"]].isna().all(axis=None)
    assert "±" in report and "Gini" in report and not any(each in report for each in ("regret", "R@", "best possible"))

    row = results.query("agent == 'linucb' and reach == 0.4 and seed == 1").iloc[0]
    env = OwnEnv.find("town:Town-v0")._replace(options={"reach": 0.4}).make()
    agent = make_agent("linucb", env.unwrapped.problem, 1, **json.loads(row["settings"]))
    assert row["ctr"] == pytest.approx(metrics(run(env, agent, trials=100, seed=1))["ctr"])

    assert go(f"{flags} slate_size=2", out) == 2 and "slate_size differed" in capsys.readouterr().err
    with (tmp_path / "town/cafes.py").open("a") as file:
        file.write("N_USERS = 5")
    assert go(flags, out) == 2 and "the code of town.cafes differed" in capsys.readouterr().err


def test_a_ready_made_environment_from_a_folder_that_warm_workers_have_not_seen(
    town, tmp_path, no_figures, monkeypatch
):
    compare("random", seeds=1, **SMALL)
    write_files(tmp_path / "elsewhere", {"late_cafes.py": (tmp_path / "town/cafes.py").read_text()})
    monkeypatch.syspath_prepend(tmp_path / "elsewhere")
    frame = compare("random", env=__import__("late_cafes").Cafes(), trials=20, seeds=1, jobs=1, progress=False)
    assert frame[["env", "slate_size"]].to_numpy().tolist() == [["Cafes", 3]]


def test_a_run_in_an_environment_of_ones_own_resumes_and_is_scored(town, tmp_path, no_figures, capsys):
    assert train.main(f"{town} --env-options reach=0.4 --agent linucb --out first".split()) == 0
    assert "regret" not in capsys.readouterr().out
    assert train.main(["--resume", "first"]) == 2 and "add --env town:Town-v0" in capsys.readouterr().err
    assert train.main(["--resume", "first", "--env", "town:Town-v0"]) == 0
    assert go("--checkpoint first --env town:Town-v0 --seeds 1", tmp_path / "scored") == 0
    assert pd.read_csv("scored/results.csv").loc[0, ["reach", "trials"]].tolist() == [0.4, 100]
