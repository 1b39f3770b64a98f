"""The suite, on two tiny tasks, and the stored results of the real one."""

import json
import re

import pandas as pd
import pytest
from helpers import LINEAR_ID
from runner_helpers import OWN_AGENT

from mocrb.agents import AGENTS
from mocrb.runner import metrics, run, run_suite
from mocrb.runner.cli import evaluate
from mocrb.runner.comparison import SweepOptions, plan
from mocrb.runner.suite.card import Card
from mocrb.runner.suite.playing import Played, play
from mocrb.runner.suite.stored import read_stored, store
from mocrb.runner.suite.tasks import SUITE, Suite, Task

LINEAR = {"env": LINEAR_ID, "n_users": 8, "n_items": 40, "slate_size": 4, "trials": 200}
TASKS = (
    Task("modelled", LINEAR, "ctr", "best possible"),
    Task("two tables", LINEAR | {"world_seed": [1, 2]}, "p_at_1", "linucb", modelled=False),
)
HOW = {"jobs": 1, "progress": False}


@pytest.fixture(scope="module", autouse=True)
def without_each_tasks_figures():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mocrb.runner.report.report.Report._figures", lambda *_: [])
        patch.setattr("mocrb.runner.report.report.Report._across_settings", lambda *_: [])
        yield


@pytest.fixture(scope="module")
def stored_suite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("suite")
    suite = Suite(7, 2, TASKS, folder / "stored.json")
    store(suite, play(suite, ["random", "linucb"], SweepOptions(out=folder / "runs", **HOW)))
    return suite


@pytest.fixture
def tiny(stored_suite, monkeypatch, tmp_path):
    monkeypatch.setattr("mocrb.runner.suite.scoring.SUITE", stored_suite)
    monkeypatch.chdir(tmp_path)
    return stored_suite


def test_a_score_runs_from_random_to_the_best_known_policy(tmp_path):
    suite = Suite(7, 2, TASKS, tmp_path / "stored.json")
    agents = {"random": {"modelled": [0.1, 0.3], "two tables": [0.5, 0.5]}, "linucb": {"two tables": [0.6, 0.8]}}
    store(suite, Played(tmp_path, agents, {"best possible": {"modelled": [0.5, 0.7]}}, []))
    card = Card(suite, {"mine": {"modelled": [0.3, 0.5], "two tables": [0.4, 0.8]}})
    assert [row.label for row in card.rows] == ["mine (this run)", "random", "linucb"]  # which has no mean
    scores = {name: each.tolist() for name, each in card.rows[0].scores.items()}
    expected = {"modelled": [0.25, 0.75], "two tables": [-0.5, 1.5], "mean": [-0.125, 1.125]}
    assert scores == {name: pytest.approx(each) for name, each in expected.items()}
    assert card.table().rows[3] == ["linucb", "", "", "1.000 ± 6.353"]  # t = 12.706, and the standard error is 0.5

    # Cited scores stay comparable when the best known policy gets better.
    store(suite, Played(tmp_path, {"linucb": {"two tables": [0.9, 0.9]}}, {}, []))
    assert Card(suite, {}).rows[-1].scores["two tables"] == pytest.approx([2, 2])


def test_your_own_agent_gets_a_card_beside_the_stored_results(tiny, tmp_path, capsys):
    (tmp_path / "my_agent.py").write_text(OWN_AGENT.format("first = 0"))
    assert evaluate.main(["--suite", "--agents", "my_agent.py:Mine,label=Ours_1", "linucb", "--jobs", "1"]) == 0
    printed, [folder] = capsys.readouterr().out, (tmp_path / "runs").iterdir()
    assert "version 7" in printed and "Users are modelled in modelled." in printed
    assert re.search(r"Ours_1 \(this run\)( +-?\d\.\d+ ± \d+\.\d+){3}", printed)

    scores = pd.read_csv(folder / "scores.csv")
    again, stored = (rows["value"].tolist() for _, rows in scores[scores["agent"] == "linucb"].groupby("stored"))
    assert again == stored and len(again) == 4
    runs = pd.read_csv(folder / "two tables/results.csv").query("agent == 'Ours_1'")
    ours = scores.query("agent == 'Ours_1' and task == 'two tables'")
    assert len(runs) == 4 and ours["value"].tolist() == pytest.approx(runs.groupby("seed")["p_at_1"].mean().tolist())
    assert r"Ours\_1 (this run)" in (latex := (folder / "score-card.tex").read_text()) and r"\label{" in latex
    assert (folder / "score-card.pdf").read_bytes().startswith(b"%PDF")


def test_an_agent_that_fails_in_a_task_keeps_its_other_scores_and_has_no_mean(tiny, tmp_path):
    fails = "first = 0; assert not (self.problem.item_context == SECOND).all(), 'not here'"
    _, [setting] = plan(["random"], LINEAR | {"world_seed": 2}, progress=False)
    second = setting.setup.world.problem.item_context.tolist()
    (tmp_path / "my_agent.py").write_text(OWN_AGENT.format(fails) + f"\nSECOND = np.array({second}, np.float32)")
    with pytest.raises(RuntimeError, match=r"two tables: failed: world_seed=2, my_agent.py:Mine, seed 0: .*not here"):
        run_suite(["my_agent.py:Mine"], out="card", **HOW)
    scores = pd.read_csv("card/scores.csv")
    assert scores[~scores["stored"]]["task"].tolist() == ["modelled"] * 2
    assert re.search(r"Mine \(this run\) \|  \| [-\d]", (tmp_path / "card/score-card.md").read_text())


@pytest.mark.parametrize("flag", ["--trials 5", "--seeds 1", "--data simulated", "--tune 3", "--alpha 1", "--log x"])
def test_nothing_may_change_the_tasks(flag, capsys):
    assert evaluate.main(["--suite", *flag.split()]) == 2
    assert f"fixed: leave out {flag.split()[0]}." in capsys.readouterr().err


def test_a_folder_of_other_files_or_of_another_version_is_refused(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("mine")
    assert evaluate.main(["--suite", "--out", str(tmp_path)]) == 2
    assert "is not empty" in capsys.readouterr().err
    marker = {"format": "mocrb suite folder", "format_version": 3, "suite_version": 0}
    (tmp_path / "suite.json").write_text(json.dumps(marker))
    assert evaluate.main(["--suite", "--out", str(tmp_path)]) == 2
    assert "suite_version differed (0 then, 1 now)" in capsys.readouterr().err


def test_every_built_in_agent_has_stored_results_that_need_no_data(tmp_path, monkeypatch):
    monkeypatch.setenv("MOCRB_DATA_DIR", str(tmp_path / "nothing"))
    scores = run_suite(out=tmp_path / "card", progress=False)
    tasks = scores.groupby("agent")["task"].nunique().to_dict()
    assert tasks == dict.fromkeys(AGENTS, len(SUITE.tasks)) | {"ppo": len(SUITE.tasks) - 1}  # it plays no panel
    assert set(scores["suite"]) == {SUITE.version} and scores["mocrb"].str.fullmatch(r"\d+\.\d+\.\d+").all()


@pytest.mark.parametrize("task", SUITE.tasks, ids=lambda task: task.name)
def test_the_tasks_are_still_those_of_the_stored_results(task, data_dir):
    """If this fails, a world or its data has changed, and the suite needs a new version."""
    [spec], settings = plan(["popularity"], task.options, progress=False)
    values = [metrics(run(each.setup.env, spec.make(each.setup.env, 0)))[task.metric] for each in settings]
    assert sum(values) / len(values) == pytest.approx(read_stored(SUITE)[1]["popularity"].values[task.name][0])
