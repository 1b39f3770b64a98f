import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR_ID, RATINGS_ID, SMALL, TRADEOFF_ID, as_frame, small_env
from runner_helpers import TINY, agents_results, contents, go

from mocrb import InputError
from mocrb.agents import make_agent
from mocrb.runner import compare, metrics, run
from mocrb.runner.comparison import plan

FLAGS = f"{TINY} --trials 50 --agents linucb random --seeds 2"


def names(**options):
    return [each.name for each in plan("random", options, progress=False)[1]]


def test_a_grid_is_every_combination_and_each_is_the_run_that_it_would_be_alone(tmp_path, no_figures, no_logs):
    assert go(f"{FLAGS} --slate-size 2 4 --click-model independent cascade --delay 0 5", tmp_path) == 0
    results = pd.read_csv(tmp_path / "results.csv").set_index(["slate_size", "click_model", "delay", "agent", "seed"])
    assert len(results) == 8 * 4 * 2 and results.index.is_unique and (results["n_users"] == 8).all()
    env = small_env(LINEAR_ID, n_objectives=5, trials=50, slate_size=2, click_model="cascade")
    alone = metrics(run(env, make_agent("linucb", env.unwrapped.problem, 1), seed=1, delay=5))
    assert results.loc[2, "cascade", 5, "linucb", 1]["regret"] == pytest.approx(alone["regret"])
    assert results.xs("best possible", level="agent")["regret"].abs().max() < 1e-9
    report = (tmp_path / "report.md").read_text()
    assert report.count("\n## ") == 1 + 8 and "| mean rank by |" in report and "| CTR, by delay | 0 | 5 |" in report


def test_a_sweep_grows_into_a_grid_and_never_loses_or_mixes_a_setting(tmp_path, no_figures, no_logs, capsys):
    out, grid = tmp_path / "out", f"{FLAGS} --tune 2 --slate-size 2 4 --monotone false true"
    assert go(f"{FLAGS} --tune 2", out) == go(f"{FLAGS} --tune 2 --slate-size 4 2", out) == 0
    finished = {path: path.stat().st_mtime_ns for path in out.rglob("record.npz")}
    assert go(grid, out) == go(grid, tmp_path / "whole") == 0
    assert (out / "results.csv").read_text() == (tmp_path / "whole/results.csv").read_text()
    assert len(finished) == 16 and finished == {path: path.stat().st_mtime_ns for path in finished}
    assert agents_results(out).query("agent == 'linucb'").groupby(["slate_size", "monotone"]).ngroups == 4

    before = contents(out)
    for other, cause in [
        ("--slate-size 3 4", "slate_size differed (2 then"),
        ("--delay 1", "delay"),
        ("--alpha 9", "alpha"),
    ]:
        assert go(f"{grid} {other}", out) == 2 and cause in capsys.readouterr().err
    assert go(grid, out) == 0 and contents(out) == before


def test_an_option_goes_to_the_environments_that_have_it():
    shared = {"data": SMALL, "embeddings": False, "slate_size": 2, "vary_world": True, "n_users": 3}
    assert names(env=[RATINGS_ID, TRADEOFF_ID, LINEAR_ID], drift=["none", "slow", "none"], **shared) == [
        RATINGS_ID,
        f"{TRADEOFF_ID}, drift=none",
        f"{TRADEOFF_ID}, drift=slow",
        LINEAR_ID,
    ]
    frames = [as_frame(SMALL), as_frame(SMALL)[5:]]
    assert len(set(names(data=frames, embeddings=False, slate_size=np.array([2, 3])))) == 4


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"slate_size": [2, 0]}, "slate_size must be at least 1"),
        ({"slate_size": []}, "at least one value"),
        ({"slatesize": 2}, "no option 'slatesize'"),
        ({"drift": ["slow", "none"]}, "no setting 'drift'"),
        ({"trials": range(1, 999), "delay": range(10**4)}, "past the limit of 1,000"),
        ({"trials": 5, "env_options": {"trials": 6}}, "given twice"),
        ({"seeds": 0}, "seeds must be"),
        ({"agents": []}, "at least one agent"),
        ({"agents": [object]}, "subclass of mocrb.agents.Agent"),
        ({"agents": ["random,label=A", "linucb,label=A"]}, "two agents are both 'A'"),
        ({"agents": {"best possible": "random"}}, "two agents"),
    ],
)
def test_a_mistake_is_refused_before_any_run(options, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        compare(env=LINEAR_ID, out=tmp_path, progress=False, **options)
    assert not list(tmp_path.iterdir())
