"""The report of results that are made up by hand."""

import numpy as np
import pandas as pd
import pytest
from helpers import LINEAR_ID, SMALL_WORLDS
from scipy import stats

from mocrb.runner.comparison import plan
from mocrb.runner.report import across, columns
from mocrb.runner.report.report import Report
from mocrb.runner.sweep.result import Result, Sweep
from mocrb.runner.sweep.sweep_folder import describe_sweep

NOISE = np.array([-0.01, 0, 0.01, 0])
CTR = [  # by setting
    {"a": 0.5 + NOISE, "b": 0.47 + 2 * NOISE, "c": 0.1 - NOISE, "best possible": 0.9 + NOISE},
    {"a": 0.2 + NOISE, "b": 0.2 + NOISE, "c": 0.6 - NOISE},
    {"a": 0.3 + NOISE, "b": 0.2 - NOISE, "c": 0.1 - NOISE},
    {"a": 0.4 + NOISE, "b": 0.3 - NOISE, "c": 0.1 + 3 * NOISE, "late": 0.9 + 0 * NOISE},
]


@pytest.fixture
def report(tmp_path, no_figures):
    def runs(ctr):
        return {n: Result({}, {"ctr": x, "regret": 100 - 100 * x}, None, {}, None) for n, x in enumerate(ctr.tolist())}

    grid = SMALL_WORLDS[LINEAR_ID] | {"env": LINEAR_ID, "slate_size": [2, 4], "delay": [0, 5]}
    specs, settings = plan("random", grid, progress=False)
    sweeps = [Sweep(each, tmp_path / each.name, describe_sweep(each.setup, specs, 0)) for each in settings]
    for sweep, agents in zip(sweeps, CTR, strict=True):
        sweep.results = {label: runs(ctr) for label, ctr in agents.items()}
    return Report(sweeps, tmp_path)


def test_mean_ranks_and_a_metric_against_an_option(report):
    ranks = [["a", "1.38", "1.38"], ["b", "2.12", "2.12"], ["c", "2.50", "2.50"]]  # a has 1, 2.5, 1 and 1
    assert across.mean_ranks(report.parts).rows == [["mean rank by", "CTR", "regret"], *ranks]
    table = across.Trend(report.parts, "slate_size").table(columns.CTR)
    half = stats.t.ppf(0.975, 3) * stats.sem(NOISE)
    assert table.rows[1] == ["a", f"0.3500 ± {half:.4f}", f"0.3500 ± {half:.4f}"] and "SIMULATED" in table.caption
    assert table.rows[3][1] == f"0.3500 ± {half:.4f}" and table.rows[3][2] == f"0.1000 ± {half:.4f}"


def test_ties_allow_for_the_comparisons_of_the_whole_grid(report, tmp_path):
    report.write()
    differences = pd.read_csv(tmp_path / "differences.csv").query("metric == 'ctr'")
    close = differences.query("agent == 'a' and minus == 'b' and slate_size == 2 and delay == 0").iloc[0]
    assert len(differences) == 3 + 3 + 3 + 6 and close["p"] == pytest.approx(
        stats.ttest_rel(CTR[0]["a"], CTR[0]["b"])[1]
    )
    assert close["p_holm"] == pytest.approx(close["p"] * (differences["p"] >= close["p"]).sum())
    assert report.parts[1].table("results").bold == {(3, 1), (3, 2)}  # the highest CTR, and the lowest regret
    latex = (tmp_path / "slate_size=2, delay=0/tables/results.tex").read_text()
    assert r"a & \textbf{0.5000 $\pm$" in latex and "\\midrule\nbest possible & 0.9000" in latex


def test_a_difference_that_is_significant_only_alone_is_a_tie(report):
    for seed, run in report.sweeps[0].results["b"].items():
        run.metrics["ctr"] = 0.485 + 2 * NOISE[seed]
    found = report.differences.between(report.sweeps[0], "b", "a", "ctr")
    assert found.mean == pytest.approx(-0.015) and found.p < 0.05 < found.p_holm
    assert {row for row, column in report.parts[0].table("results").bold if column == 1} == {1, 2}
    assert report.parts[0].table_of_differences().rows[1][1].endswith("(tie)")
