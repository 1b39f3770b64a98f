import os

import pytest
from helpers import LINEAR_ID, small_env
from runner_helpers import OWN_AGENT, TINY, agents_results, go

from mocrb.agents import make_agent
from mocrb.runner import load_record, run
from mocrb.runner.setup import Setup
from mocrb.runner.sweep import job
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.workers import Workers


@pytest.mark.filterwarnings("ignore::UserWarning:distributed")
def test_one_core_two_cores_and_a_cluster_agree(table, tmp_path, no_figures, no_logs):
    from distributed import LocalCluster

    own = f"{tmp_path}/mine.py:Mine"
    (tmp_path / "mine.py").write_text(OWN_AGENT.replace("40", "self.problem.n_items").format("first = 0"))
    flags = f"--data {table} --agents mou-ucb collaborative {own}"
    flags += " --seeds 2 --slate-size 4 --trials 60 --tune 2"
    assert go(flags, tmp_path / "one") == go(f"{flags} --jobs 2", tmp_path / "two") == 0
    nowhere = {"MOCRB_CACHE_DIR": str(tmp_path / "none"), "MOCRB_DATA_DIR": ""}
    with LocalCluster(
        n_workers=1, threads_per_worker=2, host="127.0.0.1", dashboard_address=None, env=nowhere
    ) as cluster:
        assert go(f"{flags} --cluster {cluster.scheduler_address}", tmp_path / "cluster") == 0
        grid = f"{TINY} --agents random --seeds 1 --slate-size 2 3"
        assert go(f"{grid} --cluster {cluster.scheduler_address}", tmp_path / "far") == go(grid, tmp_path / "near") == 0
        ppo = f"--data {table} --agents ppo --n-steps 64 --seeds 1 --slate-size 4 --trials 200"
        assert go(f"{ppo} --cluster {cluster.scheduler_address}", tmp_path / "there") == 0
    assert (tmp_path / "far/results.csv").read_text() == (tmp_path / "near/results.csv").read_text()
    env = small_env(data=table, trials=200)  # in this process, since one more would load torch again
    here = run(env, make_agent("ppo", env.unwrapped.problem, 0, n_steps=64))
    assert here.repeats(load_record(tmp_path / "there/runs/ppo/seed-0").state())
    assert len({(tmp_path / name / "results.csv").read_text() for name in ("one", "two", "cluster")}) == 1
    assert not (tmp_path / "none").exists()


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize(
    ("fault", "cause"), [("1 / 0", "ZeroDivisionError"), ("exit(3)", "SystemExit"), ("os._exit(1)", "process died")]
)
def test_a_failed_run_is_reported_and_loses_no_others(fault, cause, jobs, tmp_path, no_figures, no_logs, capsys):
    fragile = f"import os; first = self.rng.bit_generator.seed_seq.entropy; first == 1 and {fault}"
    (tmp_path / "fragile.py").write_text(OWN_AGENT.format(fragile))
    assert (
        go(f"{TINY} --agents {tmp_path}/fragile.py:Mine random --seeds 3 --jobs {jobs}", out := tmp_path / "out") == 1
    )
    assert list(agents_results(out)["seed"]) == [0, 2, 0, 1, 2]
    assert cause in capsys.readouterr().err
    assert go(f"{TINY} --agents random --seeds 1", out) == 0 and cause in (out / "report.md").read_text()


def test_the_death_of_a_worker_costs_one_run():
    class Deadly:
        def __reduce__(self):
            return os._exit, (1,)

    setup, spec = Setup(small_env(LINEAR_ID)), AgentSpec.parse("random")
    with Workers(1) as workers, workers.map([job.Job(setup, spec, Deadly()), job.Job(setup, spec, 0)]) as done:
        died, finished = (outcome for _, outcome in done)
    assert died == job.DIED and finished.length == 300


def test_agents_with_and_without_torch_each_keep_one_worker():
    class ProcessId:
        """As a seed, it fails the run with the worker's id."""

        def __reduce__(self):
            return exec, ("import os; raise SystemExit(os.getpid())",)

    setup, specs = Setup(small_env(LINEAR_ID)), [AgentSpec.parse(name) for name in ("random", "ppo")]
    with Workers(1) as workers, workers.map([job.Job(setup, spec, ProcessId()) for spec in specs * 2]) as done:
        ids = {(each.spec.key, outcome.message) for each, outcome in done}
    assert len(ids) == len({message for _, message in ids}) == 2
