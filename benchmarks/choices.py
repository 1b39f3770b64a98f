"""The tables of docs/results.md on real people's choices: `python -m benchmarks.choices [PART...]`."""

import argparse
from typing import Any

import numpy as np

from benchmarks.choice_peers import xlogit_with_hindsight
from benchmarks.experiments import OUT
from benchmarks.timing import table
from benchmarks.tuning import PAPER, tuned
from mocrb import Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.ratings import load_panel
from mocrb.runner.comparison import SweepOptions, conduct, plan
from mocrb.runner.intervals import Estimate
from mocrb.runner.report.differences import sample
from mocrb.runner.suite.tasks import SUITE

[CHOICES] = (task.options for task in SUITE.tasks if task.name == "choices")
PANELS = CHOICES["data"]
# The defaults of these were chosen on other real panels, which suits them better than tuning on simulated people.
AT_DEFAULTS = ["collaborative", "hierarchical-logit", "pooled-logit"]


class WithoutResiduals(Collaborative):
    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        self.model.choices.residuals.learn = lambda *_: None  # type: ignore[method-assign]


def p_at_1(name: str, untuned: list[str], search: str, seeds: int, **options: Any) -> None:
    """Each agent's, and then the first agent's lead over the second, person by person."""
    agents = {each: each for each in untuned} | {f"{label}, tuned": each for label, each in tuned(search).items()}
    specs, settings = plan(agents, {**CHOICES, **options}, progress=False)
    sweeps = conduct(specs, settings, SweepOptions(seeds, out=OUT / name, progress=False)).sweeps
    people = {label: [sample(each.agents[label], "p_at_1") for each in sweeps] for label in agents}
    first, second, *_ = people.values()
    people["the first less the second"] = [ours - theirs for ours, theirs in zip(first, second, strict=True)]
    rows = [[label, *(Estimate.of(each).text(3) for each in row)] for label, row in people.items()]
    ratios = [ours.mean() / theirs.mean() for ours, theirs in zip(first, second, strict=True)]
    rows.append([f"the first over the second: {np.mean(ratios):.3f}", *(f"{each:.3f}" for each in ratios)])
    table(f"{name}: P@1", ["", *PANELS], rows)


def whole_lists() -> None:
    """In the folder of `benchmarks.suite`, whose runs are not made again."""
    variants = ["mou-ucb,utility=mean", "benchmarks.choices:WithoutResiduals"]
    p_at_1("suite/choices", [*AT_DEFAULTS, *PAPER, *variants, "random"], "choices", SUITE.seeds)


def one_guess() -> None:
    p_at_1("choices-one-guess", AT_DEFAULTS, "one guess", 3, slate_size=1)


def xlogit() -> None:
    rows = [
        [name, f"{hits.mean():.3f}", f"{seconds:.0f}"]
        for name in PANELS
        for hits, seconds in [xlogit_with_hindsight(load_panel(name))]
    ]
    table("xlogit, with hindsight", ["", "P@1", "seconds to fit"], rows)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (whole_lists, one_guess, xlogit)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="by default all")
    for part in parser.parse_args().parts or parts:
        parts[part]()
