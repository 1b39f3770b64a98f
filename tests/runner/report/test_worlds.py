"""One sweep over worlds whose headlines differ."""

import re

import pytest
from helpers import CHOICE_ID, RATINGS_ID, RETENTION_ID, SMALL_WORLDS, TRADEOFF_ID

from mocrb.runner.comparison import SweepOptions, conduct, plan
from mocrb.runner.report import across, figures, leaderboard
from mocrb.runner.sweep.charts import Charts


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    specs, settings = [], []
    for env in (RATINGS_ID, TRADEOFF_ID, CHOICE_ID, RETENTION_ID):
        quick = {} if env == CHOICE_ID else {"embeddings": False}
        specs, [setting] = plan(["random", "linucb"], SMALL_WORLDS[env] | quick | {"env": env, "trials": 120}, False)
        setting.varied["env"] = env
        settings.append(setting)
    with pytest.MonkeyPatch.context() as patch:
        for name in (each for each in vars(figures) if each.startswith("plot_")):
            patch.setattr(figures, name, lambda *_: None)
        return conduct(specs, settings, SweepOptions(2, out=tmp_path_factory.mktemp("a b%"), jobs=1, progress=False))


def test_each_world_is_judged_by_its_own_headline_and_no_figure_mixes_them(report):
    header = ["agent", "tripadvisor: CTR", "tradeoff: CTR", "choice: P@1", "retention: episode return"]
    assert across.headlines(report.parts).rows[0] == header and not list(report.out.glob("*-by-env*"))
    results = [part.sweep.agents for part in report.parts]
    wins = 0
    for agents, sweep, metric in zip(results, report.sweeps, ["ctr", "ctr", "p_at_1", "episode_return"], strict=True):
        means = {label: sum(run.metrics[metric] for run in runs.values()) / 2 for label, runs in agents.items()}
        best = max(means, key=means.get)
        assert leaderboard.standings(sweep)[0][:2] == (best, pytest.approx(means[best]))
        wins += best == "linucb"
    assert ["linucb", f"{2 - wins / 4:.2f}"] in across.mean_ranks(report.parts).rows


def test_every_table_and_figure_has_a_label_of_its_own(report):
    files = [each.read_text() for each in report.out.rglob("*.tex")]
    labels = [re.search(r"\\label\{((tab|fig):[\w:=+.-]+)\}", each, re.ASCII)[1] for each in files]
    n_figures = (report.out / "report.md").read_text().count("![")
    assert len(set(labels)) == len(files) and sum(each.startswith("fig:") for each in labels) == n_figures > 8


def test_a_caption_says_once_what_is_not_real(report):
    for path in report.out.rglob("*.tex"):
        caption = re.search(r"\\caption.*\\label", path.read_text())[0].lower()
        is_modelled = not re.search("TripAdvisor|Choice", str(path.relative_to(report.out)))
        assert (caption.count("simulated"), caption.count("modelled")) == (1, is_modelled)
    assert report.parts[1].short_caveats == ["Users, clicks and prices are MODELLED."]


def test_the_headlines_charts_have_short_titles(report):
    names = ["tripadvisor ctr", "tradeoff ctr", "choice P@1", "retention return"]
    assert list(Charts(report.sweeps).headlines) == [f"Simulated/{each}" for each in names]
