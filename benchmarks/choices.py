"""The tables of docs/results.md on real people and on the harder trade-off settings:
`python -m benchmarks.choices [PART...]`. Sweeps go to runs/results/NAME, and resume there.
"""

import argparse
import json
from functools import cache
from typing import Any

import numpy as np

from benchmarks.choice_peers import xlogit_with_hindsight
from benchmarks.experiments import OUT, PAPER, TRADEOFF
from benchmarks.timing import table
from mocrb import Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.ratings import load_panel
from mocrb.runner import compare
from mocrb.runner.comparison import SweepOptions, conduct, plan
from mocrb.runner.intervals import Estimate
from mocrb.runner.report.differences import sample

PANELS = ["camera", "electricity", "cars_us", "yogurt", "margarine"]
CHOICES, HARD = {"env": "ChoiceRanking-v0"}, {"n_users": 4000, "trials": 20_000, "reveal": "clicked"}
SEEDS, TRIES = 3, 8
# The defaults of these were chosen on other real panels, which suits them better than tuning on simulated people.
AT_DEFAULTS = ["collaborative", "hierarchical-logit", "pooled-logit", "random"]
TUNED = {name: name for name in (*PAPER, "mou-ucb-centred", "user-logistic", "shared-lints")}
TUNED["Vowpal Wabbit"] = "benchmarks.choice_peers:VowpalWabbit"


class WithoutResiduals(Collaborative):
    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self.model.choices.residuals.learn = lambda *_: None  # type: ignore[method-assign]


@cache
def tuned(slate_size: int) -> dict[str, tuple[str, dict[str, Any]]]:
    """On simulated people. Tuning on each panel's behalf would repeat the same search five times."""
    options = {"slate_size": slate_size, "seeds": 1, "tune": TRIES, "progress": False}
    settings = compare(TUNED, out=OUT / f"choices-tuning-{slate_size}", **CHOICES | options).set_index("agent")
    return {label: (name, json.loads(settings["settings"][label])) for label, name in TUNED.items()}


def p_at_1(name: str, agents: dict[str, Any], slate_size: int, panels: list[str] = PANELS) -> None:
    """Each agent's, and then the first agent's lead over the second, person by person."""
    specs, settings = plan(agents, CHOICES | {"data": panels, "slate_size": slate_size}, progress=False)
    sweeps = conduct(specs, settings, SweepOptions(SEEDS, out=OUT / name, progress=False)).sweeps
    people = {label: [sample(each.agents[label], "p_at_1") for each in sweeps] for label in agents}
    first, second, *_ = people.values()
    people["the first less the second"] = [ours - theirs for ours, theirs in zip(first, second, strict=True)]
    rows = [[label, *(Estimate.of(each).text(3) for each in row)] for label, row in people.items()]
    ratios = [ours.mean() / theirs.mean() for ours, theirs in zip(first, second, strict=True)]
    rows.append([f"the first over the second: {np.mean(ratios):.3f}", *(f"{each:.3f}" for each in ratios)])
    table(f"{name}: P@1", ["", *panels], rows)


def whole_lists() -> None:
    p_at_1("choices", {name: name for name in AT_DEFAULTS} | tuned(1000), 1000)


def one_guess() -> None:
    p_at_1("choices-one-guess", {name: name for name in AT_DEFAULTS} | tuned(1), 1)


def ablations() -> None:
    agents = {"collaborative": "collaborative", "without residuals": "benchmarks.choices:WithoutResiduals"}
    p_at_1("choices-residuals", agents, 1000)
    untuned = ["mou-ucb", "mou-ucb,utility=mean", "mou-ucb,utility=frozen", *PAPER[1:]]
    p_at_1("choices-untuned", {name: name for name in untuned}, 1000)


def xlogit() -> None:
    rows = [
        [name, f"{hits.mean():.3f}", f"{seconds:.0f}"]
        for name in PANELS
        for hits, seconds in [xlogit_with_hindsight(load_panel(name))]
    ]
    table("xlogit, with hindsight", ["", "P@1", "seconds to fit"], rows)


def harder_tradeoffs() -> None:
    agents = ["collaborative", "pooled-logit", "user-logistic", "mou-ucb-centred", "shared-lints", "random"]
    compare([*agents, "hierarchical-logit,em_steps=3"], out=OUT / "tradeoff-hard", seeds=SEEDS, **TRADEOFF | HARD)
    agents, worlds = (
        ["collaborative", "benchmarks.experiments:WithoutHistory"],
        [TRADEOFF["env"], "TripAdvisorRanking-v0"],
    )
    compare(agents, out=OUT / "without-history", **TRADEOFF | {"env": worlds})


if __name__ == "__main__":
    parts = {each.__name__: each for each in (whole_lists, one_guess, ablations, xlogit, harder_tradeoffs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="by default all")
    for part in parser.parse_args().parts or parts:
        parts[part]()
