"""A choice panel through both commands."""

import json

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from helpers import CHOICE_ID, curves
from runner_helpers import assert_same_run, go, interrupted_after
from scipy import stats

from mocrb import InputError
from mocrb.agents import make_agent
from mocrb.ratings.sources.simulated_panel import simulate_panel
from mocrb.runner import compare, load_record, metrics, run
from mocrb.runner.cli import evaluate, train
from mocrb.runner.people import People, hits_by_tasks_seen, pseudo_values


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    """Twenty people with ten tasks each, whose choices are in a column with an unusual name."""
    panel, (users, tasks, _) = simulate_panel(20, 10), np.indices((20, 10, 4)).reshape(3, -1)
    table = pd.DataFrame(panel.values, columns=panel.attributes).assign(user=users, task=tasks, took=panel.chosen)
    table.to_csv(path := tmp_path_factory.mktemp("panel") / "stays.csv", index=False)
    return path


@pytest.fixture(scope="module")
def grid(file, tmp_path_factory):
    flags = f"--env {CHOICE_ID} --data {file} --chosen-column took --slate-size 1 4 --seeds 2"
    assert go(f"{flags} --agents collaborative random", out := tmp_path_factory.mktemp("grid")) == 0
    return out


def by_person(folder):
    records = [load_record(folder / f"seed-{seed}") for seed in range(2)]
    return np.mean([np.bincount(each.users, each.clicks[:, 0]) / 10 for each in records], axis=0)


def test_intervals_and_tests_are_over_people(grid):
    ours, random = (by_person(grid / "settings/slate_size=4/runs" / name) for name in ("collaborative", "random"))
    low, high = stats.ttest_1samp(ours, 0).confidence_interval()
    report = (grid / "report.md").read_text()
    assert f"{ours.mean():.4f} ± {(high - low) / 2:.4f}" in report and "over people" in report
    assert "CTR" not in report and "best possible" not in report
    row = pd.read_csv(grid / "differences.csv").query("metric == 'p_at_1' and slate_size == 4")
    assert row["p"].item() == pytest.approx(stats.ttest_rel(ours, random).pvalue)


def test_people_with_unequal_numbers_of_tasks_get_the_jackknifes_error():
    rng = np.random.default_rng(0)
    tasks = rng.integers(1, 30, 400)
    hits = rng.binomial(tasks, rng.random(400))
    values = pseudo_values([People(np.append(tasks, 0), {"p_at_1": np.append(hits, 0)}, None, None)], "p_at_1")
    without_one = (hits.sum() - hits) / (tasks.sum() - tasks)
    assert values.mean() == pytest.approx(hits.sum() / tasks.sum())
    assert stats.sem(values) == pytest.approx(np.sqrt(399) * without_one.std(), rel=0.01)


def test_the_report_draws_how_people_differ(grid):
    folder = grid / "settings/slate_size=4"
    assert all((folder / f"{name}.png").exists() for name in ("weights", "tasks-seen", "p-at-1"))
    record = load_record(folder / "runs/collaborative/seed-0")
    hits = hits_by_tasks_seen([People.of(record, 20)])
    assert np.array_equal(np.transpose(hits), [record.clicks[record.users == user, 0] for user in range(20)])
    assert record.weights.shape == (20, 6) and np.median(record.weights[:, 0]) < 0  # of the price
    assert "Results/slate_size=4 P@1" in curves(grid / "tensorboard/collaborative")


def test_a_run_resumes_exactly_and_its_agent_is_scored_in_sample(file, tmp_path, no_figures):
    flags = ["--env", CHOICE_ID, "--data", str(file), "--chosen-column", "took", "--agent", "collaborative", "--out"]
    assert train.main([*flags, str(tmp_path / "whole")]) == 0
    with interrupted_after(77):
        assert train.main([*flags, str(tmp_path / "broken")]) == 130
    assert train.main(["--resume", str(tmp_path / "broken")]) == 0
    assert_same_run(tmp_path / "whole", tmp_path / "broken")
    assert evaluate.main(f"--checkpoint {tmp_path}/whole --seeds 1 --jobs 1 --out {tmp_path}/again".split()) == 0
    assert (
        "IN-SAMPLE: learning is off, but the agent was trained on the choices"
        in (tmp_path / "again/report.md").read_text()
    )


def test_tuning_aims_at_p_at_1_on_another_panel(tmp_path, no_figures):
    panel, other = simulate_panel(10, 5), simulate_panel(10, 5, 3, seed=1)
    options = {"env": CHOICE_ID, "seeds": 1, "tune": 1, "jobs": 1, "progress": False, "data": panel}
    with pytest.raises(InputError, match="the panel that is reported"):
        compare(["pooled-logit"], tuning_data=panel, out=tmp_path / "same", **options)
    assert not (tmp_path / "same").exists()
    compare(["pooled-logit"], tuning_data=other, out=tmp_path, **options)
    scores = []
    for seed in (1_000_000, 1_000_001):
        env = gym.make(CHOICE_ID, data=other)
        scores.append(metrics(run(env, make_agent("pooled-logit", env.unwrapped.problem, seed), seed=seed))["p_at_1"])
    [tried] = json.loads((tmp_path / "tuning/pooled-logit.json").read_text())["tried"]
    assert tried["ctr"] == pytest.approx(np.mean(scores))
    assert gym.make(CHOICE_ID).unwrapped.world.for_tuning().checksum != simulate_panel().checksum
