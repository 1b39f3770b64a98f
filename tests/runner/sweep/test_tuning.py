import json

import numpy as np
import pytest
from helpers import LINEAR_ID, small_env
from runner_helpers import OWN_AGENT, TINY, agents_results, go
from scipy import stats

from mocrb.agents import make_agent
from mocrb.runner import load_record, metrics, run
from mocrb.runner.cli import train
from mocrb.runner.setup import Setup
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.tuning import Search

TUNABLE = """
from dataclasses import dataclass
from mocrb.options import Options, option

@dataclass(frozen=True)
class Settings(Options):
    first: int = option(0, "the first item shown", search=(1, 30))
    skips: tuple = option((1, 2), "added to it", kind=int, many=True)

Mine.Settings = Settings
"""


def test_tuning_gives_each_agent_the_budget_on_other_seeds(tmp_path, no_figures, no_logs):
    flags = f"{TINY} --agents mou-ucb,gamma=0.1 ranked-epsilon-greedy random --seeds 2 --tune 5"
    assert go(flags, tmp_path) == 0
    results, files = agents_results(tmp_path), sorted((tmp_path / "tuning").iterdir())
    assert len(files) == 2
    for path, chosen in zip(files, results["settings"][::2], strict=False):
        tuning = json.loads(path.read_text())
        assert len(tuning["tried"]) == 5 and not set(tuning["seeds"]) & set(results["seed"])
        assert max(tuning["tried"], key=lambda each: each["ctr"])["settings"].items() <= json.loads(chosen).items()
    env, first = small_env(LINEAR_ID, n_objectives=5, trials=200), json.loads(files[1].read_text())
    by_hand = [run(env, make_agent("ranked-epsilon-greedy", env.unwrapped.problem, n), seed=n) for n in first["seeds"]]
    assert first["tried"][0]["ctr"] == pytest.approx(np.mean([metrics(each)["expected_ctr"] for each in by_hand]))
    assert json.loads(results["settings"][0])["gamma"] == 0.1

    whole = files[0].read_text()  # as if killed in the third round
    files[0].write_text(json.dumps(json.loads(whole) | {"tried": json.loads(whole)["tried"][:2]}))
    assert go(flags, tmp_path) == 0 and files[0].read_text() == whole


def test_whole_numbers_are_tuned_and_lists_do_not_block_resuming(tmp_path, no_figures, no_logs):
    (tmp_path / "mine.py").write_text(
        OWN_AGENT.format("first = self.settings.first + sum(self.settings.skips)") + TUNABLE
    )
    flags, out = f"{TINY} --agents {tmp_path}/mine.py:Mine,skips=[3,4] --tune 3", tmp_path / "out"
    assert go(f"{flags} --seeds 1", out) == go(f"{flags} --seeds 2", out) == 0
    tried = [each["settings"]["first"] for each in json.loads(next(out.glob("tuning/*")).read_text())["tried"]]
    chosen = json.loads(agents_results(out)["settings"][1])
    assert tried[0] == 0 and len(set(tried)) == 3 and chosen["first"] in tried and chosen["skips"] == [3, 4]
    assert load_record(next(out.glob("runs/*Mine*/seed-1"))).slates[0, 0] == chosen["first"] + 7


def own_agent(folder, setting, first_line="first = 0"):
    body = f"\n    class Settings:\n        bonus: float = {setting}\n"
    (folder / "mine.py").write_text("from mocrb.options import option\n" + OWN_AGENT.format(first_line) + body)
    return f"{folder}/mine.py:Mine"


@pytest.mark.parametrize("default", [0, 1000, None])
def test_a_default_outside_the_range_is_tried_first_and_leaves_the_range_log_uniform(default, tmp_path):
    spec = AgentSpec.parse(own_agent(tmp_path, f"option({default}, low=0, search=(0.01, 3), kind=float)"))
    search, tried = Search(Setup(small_env()), spec, tmp_path), []
    for number in range(201):
        tried.append(search.ask(number)["bonus"])
        search.tell(None)  # with no score to follow, it draws at random
    assert tried[0] == default and min(tried[1:]) >= 0.01 and max(tried[1:]) <= 3
    assert stats.kstest(tried[1:], stats.loguniform(0.01, 3).cdf).pvalue > 0.01


def test_the_report_says_who_was_tuned(tmp_path, no_figures, no_logs):
    fails = "first = 0; assert self.rng.bit_generator.seed_seq.entropy < 10"  # on the tuning seeds alone
    mine = own_agent(tmp_path, "option(1, search=(0.01, 3))", fails)
    flags, out = f"{TINY} --seeds 1 --tune 2 --agents", tmp_path / "out"
    assert go(f"{flags} linucb,alpha=0.1 random {mine},label=Ours", out) == 0
    assert go(f"{flags} popularity,click_weight=2,label=Given", out) == 0  # the report covers the earlier agents too
    report = (out / "report.md").read_text()
    assert "Tuned with 2 tries on seeds 1000000 and 1000001: linucb,alpha=0.1 (regularization). " in report
    assert (
        "Not tuned: random (no search range); Ours (all its tries failed); "
        "Given (its settings were given, or have no search range).\n"
    ) in report


def test_a_saved_agent_is_not_said_to_be_tuned_or_tunable(tmp_path, no_figures, no_logs):
    assert train.main(f"{TINY} --agent linucb --out {tmp_path}/run".split()) == 0
    assert go(f"--checkpoint {tmp_path}/run --seeds 1", tmp_path / "out") == 0
    report = (tmp_path / "out/report.md").read_text()
    assert "Not tuned: linucb (a saved agent)." in report and "--tune" not in report
