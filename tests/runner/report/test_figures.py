import re

import numpy as np
import pytest
from helpers import TRADEOFF_ID, small_env
from matplotlib.figure import Figure
from runner_helpers import go

from mocrb.agents import AGENTS, make_agent
from mocrb.runner import run
from mocrb.runner.intervals import Estimate
from mocrb.runner.report import figures, style
from mocrb.runner.report.clusters import Clusters
from mocrb.runner.report.front import pareto_front
from mocrb.runner.report.style import Style
from mocrb.runner.sweep.result import Result


@pytest.fixture
def drawn(monkeypatch):
    """The figures, which are not saved."""
    found = []
    monkeypatch.setattr(Figure, "savefig", lambda f, *_, format, **__: format == "png" and found.append(f))
    return found


def results(**clicks):
    points = np.arange(1, 4)
    return {
        label: {0: Result({}, {f"clicks_at_{k}": x for k, x in enumerate(each, 1)}, points, {"ctr": each}, None)}
        for label, each in clicks.items()
    }


def test_each_agent_has_one_look_which_is_its_own_in_grey_too():
    labels = [*AGENTS, *(f"own {number}" for number in range(20))]
    looks = Style(dict(zip(labels, labels, strict=True)), []).lines
    for shown in (("linestyle", "marker"), ("linestyle", "color")):
        assert len({tuple(look[name] for name in shown) for look in looks.values()}) == len(labels) + 2
    assert Style({"Ours": "ease,a=1", "Other": "ease,a=2"}, []).lines["Ours"] == looks["ease"]


def test_new_built_in_agents_leave_the_looks_of_the_released_ones():
    looks = Style({name: name for name in AGENTS}, []).lines
    assert [looks[name]["color"] for name in ("ease", "collaborative", "ppo")] == ["#882255", "#D55E00", "#E69F00"]


def test_a_legend_follows_the_curves_and_coinciding_ones_both_show(tmp_path, drawn):
    runs = results(_low=[3, 2, 1], high=[1, 2, 3], twin=[1, 2, 3])
    figures.plot_curves(tmp_path / "ctr", Style({e: e for e in runs}, []), runs, "ctr", "CTR")
    assert [each.get_text() for each in drawn[0].legends[0].get_texts()] == ["high", "twin", "_low"]
    assert not drawn[0].get_suptitle() and not drawn[0].axes[0].get_title()
    _, high, twin = drawn[0].axes[0].lines
    assert high.get_marker() != twin.get_marker() and high.get_color() != twin.get_color()


@pytest.mark.parametrize("clicks", [[31, 33, 35], [0, 0, 0], [2, 30, 45], [0, 1, 4000], [0.1, 10, 4000]])
def test_the_axis_of_clicks_has_ticks(clicks, tmp_path, drawn):
    figures.plot_ranks(tmp_path / "ranks", Style({"a": "a"}, []), results(a=clicks), 3, "clicks")
    low, high = (axes := drawn[0].axes[0]).get_ylim()
    assert sum(low <= each <= high for each in axes.get_yticks()) >= 3


@pytest.mark.filterwarnings("error")  # a missing glyph, or a layout that collapsed
def test_long_names_and_letters_without_a_font_stay_readable(tmp_path, drawn, monkeypatch, caplog):
    monkeypatch.setattr(style.font_manager, "findSystemFonts", list)
    style.fonts_for.cache_clear()
    names, ones = ["the quality of the breakfast " * 9 + "A", "価", "c"], np.ones((3, 3))
    figures.plot_clusters(tmp_path / "a", Style({}, names), Clusters(ones[0], ones, ones, None, None), names, "")
    drawn[0].set_layout_engine("constrained")
    drawn[0].draw_without_rendering()
    shown = [each.get_text() for each in drawn[0].axes[1].get_xticklabels()]
    assert shown == ["the qual…kfast A", r"\u4fa1", "c"] and "no installed font has 価" in caplog.text
    assert drawn[0].axes[0].get_position().width > 0.4


def test_the_front_by_hand():
    means = np.array([[0.1, 1, 0], [0.5, 0.8, 0.8], [0.9, 0, 1], [0.2, 0.3, 0.3]])  # the first rises with the price
    front = pareto_front(means, n_candidates=4, slate_size=2)
    assert front.objective == 1
    assert np.unique(front.points.round(9), axis=0) == pytest.approx(np.array([[0.4, 0.9], [0.9, 0.4]]))


def test_trade_offs_are_the_late_rewards_shown_to_each_kind_of_user():
    env = small_env(TRADEOFF_ID, click_model="cascade")
    record = run(env, make_agent("random", env.unwrapped.problem, 0))
    cares = env.unwrapped.world.true_weights(0).argmax(axis=1)
    rows = [record.rewards[t][record.revealed[t]] for t in range(150, 300) if cares[record.users[t]] == cares[0]]
    assert Result.of(record, {}).trade_offs[cares[0]] == pytest.approx(np.concatenate(rows).mean(axis=0), rel=1e-5)


def test_the_report_of_the_trade_off_world(table, tmp_path):
    flags = f"--env {TRADEOFF_ID} --data {table} --no-embeddings --n-users 8 --slate-size 4 --trials 60 --seeds 2"
    assert go(f"{flags} --agents random", out := tmp_path / "out") == 0
    report = (out / "report.md").read_text()
    headings = ("Pareto regret", "hypervolume", "expected utility", "NDCG@4", "Gini", "| best common list |")
    assert all(each in report for each in (*headings, "Rewards are real reviews", "MODELLED", "not the world"))
    assert all("MODELLED" in each.read_text() for each in out.glob("tables/*.tex"))
    assert (images := re.findall(r"\]\((.*)\.png\)", report)) == ["ctr", "ranks", "regret", "trade-offs"]
    assert all(b"/MediaBox [ 0 0 237.6 " in (out / f"{name}.pdf").read_bytes() for name in images)


@pytest.mark.parametrize(("values", "joined"), [([10, 5], True), (["a", "b"], False), ([True, False], False)])
def test_lines_join_only_the_values_of_a_number(values, joined, tmp_path, drawn):
    estimates = {"a": [Estimate(1, 0.1), Estimate(2, 0.1)]}
    figures.plot_trend(tmp_path / "trend", Style({"a": "a"}, []), values, estimates, "option", "CTR")
    [line] = drawn[0].axes[0].lines
    assert (line.get_linestyle() != "None") == joined and list(line.get_ydata()) == ([2, 1] if joined else [1, 2])
