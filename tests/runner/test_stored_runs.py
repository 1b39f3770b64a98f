"""Runs and sweeps of every released format still open.

`PYTHONPATH=tests python tests/runner/test_stored_runs.py` stores those of a new format.
"""

import itertools
import re
import shutil
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR_ID, small_env
from runner_helpers import agents_results, contents, edit_json, go

from mocrb.agents import load_agent
from mocrb.runner import load_record, metrics
from mocrb.runner.cli import train
from mocrb.runner.comparison import SweepOptions
from mocrb.runner.provenance import describe_env
from mocrb.runner.suite.playing import play
from mocrb.runner.suite.tasks import Suite, Task
from mocrb.storage import FORMAT_VERSION

STORED = Path(__file__).parents[1] / "stored"
TINY = "--env LinearUtilityRanking-v0 --n-users 4 --n-items 8 --n-objectives 2 --slate-size 2 --trials 50"
SWEEP = f"{TINY} --agents mou-ucb random --tune 2"
every_format = pytest.mark.parametrize(
    "stored", sorted(path.parent for path in STORED.glob("*/stopped")), ids=lambda path: path.name
)


def copy_for_this_machine(folder, copy, description):
    """Other versions of the libraries would be refused, whatever the format."""
    shutil.copytree(folder, copy)
    here = {name: each for name, each in describe_env(small_env(LINEAR_ID))["versions"].items() if name != "mocrb"}
    edit_json(copy / description, lambda each: each["versions"].update(here))
    return copy


@every_format
def test_a_stored_run_opens_and_resumes(stored, tmp_path):
    folder = copy_for_this_machine(stored / "stopped", tmp_path / "run", "run.json")
    assert load_agent(folder).utility_weights().any() and train.main(["--resume", str(folder)]) == 0
    resumed, finished = load_record(folder), load_record(stored / "record.npz")
    known = {name: value for name, value in metrics(finished).items() if not np.isnan(value)}
    assert np.array_equal(resumed.slates, finished.slates) and known.keys() >= {"regret", "cosine", "gini"}
    assert {name: metrics(resumed)[name] for name in known} == pytest.approx(known)
    assert finished.aspect_rewards == pytest.approx(resumed.rewards.sum(axis=1))
    assert finished.rewards.shape == resumed.rewards.shape


@every_format
def test_a_stored_run_whose_trials_are_not_its_own_is_refused(stored, tmp_path, capsys):
    folder = copy_for_this_machine(stored / "stopped", tmp_path / "run", "run.json")
    edit_json(folder / "run.json", lambda run: run.update(seed=1, id="another run's"))
    before = contents(folder)
    assert train.main(["--resume", str(folder)]) == 2 and contents(folder) == before
    assert re.search("did not come out as stored|not a checkpoint of this run", capsys.readouterr().err)


@every_format
def test_a_stored_sweep_opens_and_takes_more_seeds(stored, tmp_path, no_figures):
    folder = copy_for_this_machine(stored / "sweep", tmp_path / "sweep", "sweep.json")
    then = agents_results(folder)
    assert metrics(load_record(folder / "runs/mou-ucb/seed-1"))["ctr"] == pytest.approx(then["ctr"][1])
    assert go(f"{SWEEP} --seeds 3", folder) == 0
    now = agents_results(folder)
    assert len(now) == 6
    pd.testing.assert_frame_equal(now[now["seed"] < 2][then.columns].reset_index(drop=True), then)


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/worlds/*")), ids=lambda path: path.name)
def test_a_stored_run_on_a_panel_or_with_guests_opens_and_resumes(stored, tmp_path):
    folder = copy_for_this_machine(stored / "stopped", tmp_path / "run", "run.json")
    assert load_agent(folder).utility_weights().any()
    assert train.main(["--resume", str(folder), "--data", str(stored / "data.csv")]) == 0
    resumed, finished = load_record(folder), load_record(stored / "record.npz")
    assert np.array_equal(resumed.slates, finished.slates)
    assert metrics(resumed) == pytest.approx(metrics(finished), nan_ok=True)


def suite_of_one_task(folder):
    task = Task("tiny", {"env": LINEAR_ID, "n_users": 4, "n_items": 8, "slate_size": 2, "trials": 50}, "ctr", "")
    return Suite(1, 2, (task,), folder / "unused.json")


@pytest.mark.parametrize("stored", sorted(STORED.glob("*/suite")), ids=lambda path: path.parent.name)
def test_a_stored_suite_opens_and_takes_another_agent(stored, tmp_path, no_figures):
    folder = copy_for_this_machine(stored, tmp_path / "suite", "tiny/sweep.json")
    then = agents_results(folder / "tiny")["ctr"].tolist()
    played = play(suite_of_one_task(folder), ["mou-ucb", "random"], SweepOptions(out=folder, jobs=1, progress=False))
    assert played.agents["mou-ucb"] == {"tiny": pytest.approx(then)} and len(played.agents["random"]["tiny"]) == 2


def store_worlds(folder):
    rng = np.random.default_rng(0)
    offers = pd.DataFrame(itertools.product(range(6), range(10), "abc"), columns=["user", "task", "item"])
    offers[["price", "quality"]] = rng.random((len(offers), 2)).round(2)
    utility = offers["quality"] - offers["price"] + 0.3 * rng.gumbel(size=len(offers))
    offers["chosen"] = utility == utility.groupby(offers.index // 3).transform("max")
    reviews = pd.DataFrame(itertools.product(range(10), range(8)), columns=["user", "item"])
    reviews["overall"] = rng.integers(1, 6, len(reviews))
    reviews["rooms"] = (reviews["overall"] + rng.integers(-1, 2, len(reviews))).clip(1, 5)
    guests = "--env RetentionRanking-v0 --agent user-logistic --trials 50 --candidates 5 --no-embeddings"
    with chdir(folder):
        for name, table, flags in (
            ("panel", offers, "--env ChoiceRanking-v0 --agent collaborative"),
            ("retention", reviews, guests),
        ):
            (place := Path("worlds", name)).mkdir(parents=True)
            table.to_csv(place / "data.csv", index=False)
            store_run(f"{flags} --data {place}/data.csv", place)
            edit_json(place / "stopped/run.json", lambda run: run["source"].update(data="data.csv"))


def store_run(flags, folder):
    train.main([*flags.split(), "--out", str(folder / "finished")])
    (folder / "finished/record.npz").rename(folder / "record.npz")
    shutil.rmtree(folder / "finished")
    with patch("mocrb.runner.tensorboard_log.TensorBoardLog.catch_up", side_effect=[None] * 20 + [KeyboardInterrupt]):
        train.main([*flags.split(), "--out", str(folder / "stopped"), "--checkpoint-seconds", "0"])


def store_suite(folder):
    play(suite_of_one_task(folder), ["mou-ucb"], SweepOptions(out=folder / "suite"))


def store(folder):
    go(f"{SWEEP} --seeds 2", folder / "sweep")
    store_run(TINY, folder)
    store_worlds(folder)
    store_suite(folder)
    for path in [
        path for pattern in ("events.*", ".lock", "*.png", "*.pdf", "*.tex") for path in folder.rglob(pattern)
    ]:
        path.unlink()


if __name__ == "__main__":
    store(STORED / f"format-{FORMAT_VERSION}")
