"""The sweeps of docs/results.md that the suite lacks: `python -m benchmarks.experiments [PART...]`.

Each goes to a folder in `OUT`, with its report and figures, and resumes there. MOCRB_DATA_DIR must hold tables/ with
the `.inter` files and beeradvocate.parquet.
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import FOR_TRADEOFFS
from benchmarks.tuning import COLLABORATIVE_FILTERS, PAPER, REPLAY, SEARCHES, TABLES, TRADEOFF, VOWPAL_WABBIT, tuned
from mocrb import Feedback, Observation, Problem
from mocrb.agents.collaborative.agent import Collaborative
from mocrb.agents.collaborative.model import BLOCKS, parts
from mocrb.runner import compare
from mocrb.runner.provenance import code_digest

OUT = Path("runs/results", code_digest()[:8])  # results of other code are never mixed in
BEERS = {"data": TABLES / "beeradvocate.parquet"}
OURS = {"collaborative": "collaborative"}


class WithoutHistory(Collaborative):
    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        super().__init__(dataclasses.replace(problem, history=None), seed, **settings)


class WithRandomStars(Collaborative):
    """Every reward that it is shown, and every one in its history, is replaced by one to five random stars."""

    def __init__(self, problem: Problem, seed: int | None = None, **settings: Any) -> None:
        stars = np.random.default_rng(seed).integers(5, size=problem.history.aspects.shape) / 4
        history = dataclasses.replace(problem.history, aspects=stars)
        super().__init__(dataclasses.replace(problem, history=history), seed, **settings)

    def update(self, obs: Observation, slate: np.ndarray, feedback: Feedback) -> None:
        stars = self.rng.integers(5, size=feedback.aspect_rewards.shape) / 4 * feedback.revealed[:, None]
        super().update(obs, slate, feedback._replace(aspect_rewards=stars))


def sweep(name: str, agents: Any, seeds: int = 5, **options: Any) -> None:
    compare(agents, out=OUT / name, seeds=seeds, **options)


def among(agents: dict[str, Any], *names: str) -> dict[str, Any]:
    return {name: agents[name] for name in names}


def replay() -> None:
    sweep("replay", OURS | tuned("replay") | {"random": "random"}, 10, **REPLAY)


def tradeoff() -> None:
    untuned = {"hierarchical-logit": "hierarchical-logit", "Vowpal Wabbit": (VOWPAL_WABBIT, FOR_TRADEOFFS)}
    sweep("tradeoff", OURS | tuned("tradeoff") | untuned | {"random": "random"}, 10, **TRADEOFF)


def tradeoff_variants() -> None:
    agents = OURS | among(tuned("tradeoff"), "user-logistic", "mou-ucb-centred")
    variants = {"beers": BEERS, "chebyshev": {"utility": "chebyshev"}, "drift": {"drift": "slow"}}
    variants |= {"delay": {"delay": 500}, "beers-delay": BEERS | {"delay": 500}}
    for name, options in variants.items():
        sweep(f"tradeoff-{name}", agents, **TRADEOFF | options)


def protocols() -> None:
    sweep("discovery", OURS | tuned("discovery") | {"random": "random"}, **SEARCHES["discovery"].options)
    agents = OURS | among(tuned("replay"), "svd", "ease", "mou-ucb")
    sweep("click-models", agents, click_model=["position", "cascade"], **REPLAY)


def other_tables() -> None:
    for table in ("yahoo", "opentable", "itm"):
        sweep(table, OURS | tuned(table), **SEARCHES[table].options)
    sweep("beers", [*OURS, *COLLABORATIVE_FILTERS], **BEERS)


def paper() -> None:
    agents = tuned("replay")
    sweep("list-lengths", among(agents, *PAPER[:2]), slate_size=[5, 20], **REPLAY)
    utilities = {e: ("mou-ucb", agents["mou-ucb"][1] | {"utility": e}) for e in ("frozen", "mean")}
    sweep("mou-ucb-utility", among(agents, "mou-ucb") | utilities, **REPLAY)
    sweep("mou-ucb-no-embeddings", among(agents, "mou-ucb"), embeddings=False, **REPLAY)
    sweep("mou-ucb-leaking", among(agents, "mou-ucb"), features="all", **REPLAY)


def linear() -> None:
    for world in ("linear", "monotone"):
        options, agents = SEARCHES[world].options, OURS | tuned(world) | {"mou-ucb, default": "mou-ucb"}
        sweep(world, agents | {"random": "random"}, **options)
        sweep(f"long-{world}", among(agents, "mou-ucb", "mou-ucb, default"), 3, trials=100_000, **options)


def ablations() -> None:
    agents = OURS | {"without history": "benchmarks.experiments:WithoutHistory"}
    agents |= {"random stars": "benchmarks.experiments:WithRandomStars"}
    in_use = {each.part for each in BLOCKS if not each.needs}
    idle = {each.part for each in BLOCKS} - in_use | {"contexts"}  # they need `Ranker.fit`, or attributes
    changes = [*(f"without={part}" for part in parts() if part not in idle), "exploration=0"]
    agents |= {each: f"collaborative,{each}" for each in changes}
    sweep("ablations", agents, env=["TripAdvisorRanking-v0", "TradeoffRanking-v0"], data="tripadvisor")


if __name__ == "__main__":
    usual = (replay, tradeoff, tradeoff_variants, protocols, other_tables, paper, linear, ablations)
    by_name = {each.__name__: each for each in usual}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=by_name, help="by default all")
    for part in parser.parse_args().parts or by_name:
        by_name[part]()
