"""The choice model's speed: a pass over a panel beside xlogit's fit, its scaling, and a ranker's pages with prices.

`python -m benchmarks.choice_speed [PART ...]`. The part `xlogit` needs the `peers` extra and the published panels.
"""

import argparse
import dataclasses
import itertools
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
import pandas as pd

from benchmarks.choice_peers import xlogit_with_hindsight
from benchmarks.choices import PANELS
from benchmarks.timing import interleaved, player, process, span, table, timer
from mocrb.agents import Ranker
from mocrb.ratings import Panel, load_panel
from mocrb.ratings.sources.simulated_panel import simulate_panel

SIZES = [(100, 8), (250, 12)]  # people and tasks per person, of the panels that are then made ten times as large


def environment(panel: Panel, **options: Any) -> gym.Env:
    return gym.make("mocrb:ChoiceRanking-v0", data=panel, **options)


def whole_pass(env: gym.Env, agent: str = "collaborative") -> float:
    """The CPU seconds in which a new agent acts on every task and learns from it, with the environment's steps."""
    start = time.process_time()
    player(agent, env).after(env.unwrapped.options.trials)
    return time.process_time() - start


def xlogit(rounds: int, panels: list[str]) -> None:
    def row(name: str) -> list[Any]:
        whole_pass(env := environment(panel := load_panel(name)))
        ours = partial(whole_pass, env)
        before, fit, after = interleaved(ours, lambda: xlogit_with_hindsight(panel)[1], ours, rounds=rounds)
        return [f"`{name}`", np.median([before, after]), np.median(fit), span((before + after) / 2 / fit)]

    header = ["seconds", "a pass of `collaborative`", "a fit of xlogit", "ratio (target 0.1)"]
    table("A whole online pass, beside one mixed-logit fit with 500 draws", header, map(row, panels))


def with_brands(panel: Panel) -> Panel:
    """The same tasks, whose alternatives are now items that last."""
    size = panel.most_alternatives
    return dataclasses.replace(panel, items=np.tile(np.arange(size), len(panel)), item_ids=tuple("ABCDEFGHIJ"[:size]))


def scaling(rounds: int, sizes: list[tuple[int, int]]) -> None:
    def row(size: tuple[int, int], items_last: bool, slate_size: int | None) -> list[Any]:
        people, tasks = size
        panels = [simulate_panel(*each) for each in (size, (10 * people, tasks), (people, 10 * tasks))]
        envs = [environment(with_brands(each) if items_last else each, slate_size=slate_size) for each in panels]
        whole_pass(envs[0])
        small, more_people, more_tasks = (partial(whole_pass, each) for each in envs)
        times = interleaved(small, more_people, small, more_tasks, small, rounds=rounds)
        base = times[::2].mean(axis=0)
        name = f"{people} x {tasks}, {'one guess' if slate_size else 'whole lists'}{', lasting items' * items_last}"
        return [name, np.median(base), span(times[1] / base), span(times[3] / base)]

    header = ["people x tasks", "seconds", "10x the people (target 12)", "10x the tasks per person (target 12)"]
    table("Scaling of a pass", header, itertools.starmap(row, itertools.product(sizes, (False, True), (None, 1))))


class Site:
    """Known users ask in turn for a page among new candidates, of which they click one."""

    def __init__(self, ranker: Ranker, n_candidates: int, n_columns: int) -> None:
        problem, rng = ranker.agent.problem, np.random.default_rng(0)
        ids = [rng.choice(problem.item_ids, n_candidates, replace=False).tolist() for _ in range(50)]
        names = ["price", *(f"column {number}" for number in range(1, n_columns))]
        frames = [
            pd.DataFrame({"item": each} | {name: rng.uniform(50, 300, len(each)) for name in names}) for each in ids
        ]
        self.ranker, self.users = ranker, itertools.cycle(problem.user_ids[:101])
        self.ids, self.frames = itertools.cycle(ids), itertools.cycle(frames)
        for _ in range(300):  # so that every user has weights of their own
            self.visit(self.frames)

    def rank(self, candidates: Iterator[Any]) -> None:
        self.ranker.rank(next(self.users), next(candidates))

    def visit(self, candidates: Iterator[Any]) -> None:
        page = self.ranker.rank(user := next(self.users), next(candidates))
        self.ranker.feedback(user, page.items, [min(page.items)], page=page.id)

    def rows(self, name: str) -> Iterator[list[Any]]:
        for call, action in (("`rank`", self.rank), ("`rank` and `feedback`", self.visit)):
            ids, frames = interleaved(timer(partial(action, self.ids)), timer(partial(action, self.frames)), rounds=31)
            yield [f"{call}, {name}", np.median(ids), np.median(frames), span(frames / ids)]


def pages() -> None:
    def rows() -> Iterator[list[Any]]:
        with tempfile.TemporaryDirectory() as folder:
            Ranker.fit("simulated").save(fitted := f"{folder}/fitted")
            yield from Site(Ranker.load(fitted), 100, 1).rows("100 candidates with a price")
            yield from Site(Ranker.load(fitted), 100, 8).rows("100 with 8 columns")
            yield from Site(Ranker.load(fitted), 10, 1).rows("10 with a price")
            yield from Site(Ranker.load(fitted), 1000, 1).rows("1,000 with a price")
            with Ranker.open(f"{folder}/journal", fitted) as ranker:
                yield from Site(ranker, 100, 1).rows("100 with a price, journalled")

    header = ["µs of CPU time", "ids", "a frame", "ratio (target 2, in the first row)"]
    table("Candidates with their own prices", header, rows())


def commands() -> None:
    def row(agent: str) -> list[Any]:
        with tempfile.TemporaryDirectory() as folder:
            flags = "--env", "ChoiceRanking-v0", "--agent", agent, "--out", f"{folder}/{{}}"
            seconds = process("train.py", *flags, repeats=2)[0]
        env = environment(load_panel("simulated"))
        return [f"`{agent}`", min(whole_pass(env, agent) for _ in range(2)), seconds]

    header = ["seconds", "a pass", "`train.py`, from start to end"]
    table("The simulated panel", header, map(row, ("collaborative", "hierarchical-logit", "random")))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=("xlogit", "scaling", "pages", "commands"), help="by default all")
    parser.add_argument("--panels", nargs="+", default=PANELS, help="for xlogit")
    parser.add_argument("--size", nargs=2, type=int, metavar=("PEOPLE", "TASKS"), help="for scaling")
    parser.add_argument("--rounds", type=int, default=3, help="of xlogit and scaling")
    asked = parser.parse_args()
    parts = {
        "xlogit": partial(xlogit, asked.rounds, asked.panels),
        "scaling": partial(scaling, asked.rounds, [asked.size] if asked.size else SIZES),
        "pages": pages,
        "commands": commands,
    }
    for part in asked.parts or parts:
        parts[part]()
