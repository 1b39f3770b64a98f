"""What a newcomer would run first."""

import copy
import dataclasses
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import pytest

from mocrb.agents import AGENTS, Ranker
from mocrb.agents.baselines.random import Random
from mocrb.agents.live.fitting import fit_agent
from mocrb.runner import metrics, run
from mocrb.runner.cli import evaluate, train

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCKS = [(page, code) for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


FITTED = {}


@pytest.fixture(autouse=True)
def with_one_fit_of_each_table(monkeypatch):
    """Several pages start with the same fit, which takes seconds."""

    def copy_of_the_fit(ratings):
        if ratings not in FITTED:
            FITTED[ratings] = fit_agent(ratings)
        return copy.deepcopy(FITTED[ratings])

    monkeypatch.setattr("mocrb.agents.live.ranker.fit_agent", copy_of_the_fit)


def the_agent_has_learned(names):
    env = gym.make(names["env"].spec)
    ours, floor = (
        metrics(run(env, each, learn=False, trials=1000))["ctr"]
        for each in (names["agent"], Random(names["agent"].problem, 0))
    )
    assert ours > 1.5 * floor


def the_ranker_was_saved_with_its_newcomers(names):
    problem = (ranker := Ranker.load("hotels")).agent.problem
    assert len(names["items"]) == 5 and ranker.explain("ada", names["items"][1]).clicked_before
    assert (problem.user_ids[-1], problem.item_ids[-1]) == ("ada", "Alpina")


# What a page's first block promises, beyond running without a warning.
PROMISES = {"README.md": the_agent_has_learned, "live.md": the_ranker_was_saved_with_its_newcomers}


@pytest.mark.parametrize(("page", "code"), BLOCKS, ids=[page.name for page, _ in BLOCKS])
def test_the_docs_code_runs(page, code, caplog, no_figures):
    exec(code, names := {})
    assert not [each.message for each in caplog.records if each.name == "mocrb" and each.levelname == "WARNING"]
    if page.name in PROMISES and code == next(first for each, first in BLOCKS if each == page):
        PROMISES[page.name](names)


def test_the_table_of_agents_has_every_agent_and_its_true_defaults():
    table = (ROOT / "docs/agents.md").read_text().partition("\n## ")[0]
    rows = dict(re.findall(r"^\| `([\w-]+)` \|.*\|(.*)\|$", table, re.MULTILINE))
    assert rows.keys() == AGENTS.keys()
    for name, cell in rows.items():
        stated = {setting: float(value) for setting, value in re.findall(r"`(\w+)` ([\d.]+)", cell)}
        fields = dataclasses.fields(AGENTS[name].Settings)
        assert stated.items() <= {each.name: each.default for each in fields}.items()
        assert "--help" in cell or {each.name for each in fields if each.metadata["search"]} <= stated.keys()


@pytest.mark.parametrize("command", [train, evaluate], ids=["train", "evaluate"])
def test_the_docs_commands_use_flags_that_exist(command, capsys):
    with pytest.raises(SystemExit):
        command.main(["--help"])
    pattern = rf"python {command.__name__.rpartition('.')[2]}\.py ([^`#\n]*)"
    lines = " ".join(line for page in PAGES for line in re.findall(pattern, page.read_text()))
    used, known = (set(re.findall(r"--[\w-]+", text)) for text in (lines, capsys.readouterr().out))
    assert "--data" in used and used <= known


@pytest.mark.parametrize(
    ("script", "least"),
    [
        ("own_loop", 0.1),
        ("own_agent", 0.2),
        ("sb3_ppo", 0.005),
        ("multi_objective", 10),
        ("own_env", 1.5),
        ("own_world", 0.6),
    ],
)
def test_an_example_prints_its_score(script, least, capsys, no_figures):
    runpy.run_path(str(ROOT / f"examples/{script}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.rpartition("on simulated data:")[2]) > least


@pytest.mark.parametrize(("script", "low", "high"), [("sb3_retention", 5, 30), ("sb3_tradeoff", 0.05, 0.3)])
def test_a_long_example_runs_when_cut_short(script, low, high, data_dir, monkeypatch, capsys):
    """`python -m benchmarks.retention` trains them in full."""
    from stable_baselines3 import PPO

    path, learn, make_vec = ROOT / f"examples/{script}.py", PPO.learn, gym.make_vec
    monkeypatch.setattr(PPO, "learn", lambda model, _, *more: learn(model, 1, *more))
    monkeypatch.setattr(gym, "make_vec", lambda name, n, **given: make_vec(name, n // 8, embeddings=False, **given))
    runpy.run_path(str(path), run_name="__main__")
    assert low < float(capsys.readouterr().out.split()[-1]) < high and len(path.read_text().splitlines()) <= 15


def test_the_morl_example_draws_both_fronts(data_dir, capsys):
    pytest.importorskip("morl_baselines")
    runpy.run_path(str(ROOT / "examples/morl_front.py"))["main"](iterations=3, guests=5)
    assert re.search("planning oracle: hypervolume.*PGMORL: hypervolume", capsys.readouterr().out, re.DOTALL)
    assert Path("front.png").exists()


def test_the_live_example(capsys):
    runpy.run_path(str(ROOT / "examples/live.py"))
    assert re.search(r"new hotel.*\nExplanation", capsys.readouterr().out)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_a_wheel_works_beside_folders_called_envs_and_agents(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__"))
    flags = ["-q", "--no-deps", "--no-compile", "--no-build-isolation", "--target", site]
    subprocess.run([sys.executable, "-m", "pip", "install", *flags, source], check=True)
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"bin", "mocrb"}
    for name in ("envs", "agents"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the wrong package')")

    def output(*command):
        env = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout

    code = "import gymnasium, sys; gymnasium.make('mocrb:TripAdvisorRanking-v0', embeddings=False)"
    code += "; print(sys.modules['mocrb'].__file__)"
    assert output(sys.executable, "-c", code).startswith(str(site))
    assert "SIMULATED" in output(site / "bin/mocrb-train", "--agent", "random", "--trials", "10", "--no-embeddings")
    assert "--tune" in output(site / "bin/mocrb-evaluate", "--help")
