"""The file that comes with a version of the suite: each task's scale, and the built-in agents' results."""

from typing import Any, NamedTuple

import numpy as np

import mocrb
from mocrb.runner.provenance import code_digest
from mocrb.runner.suite.playing import Played, Values
from mocrb.runner.suite.tasks import Suite
from mocrb.storage import read_json, write_json


class Scale(NamedTuple):
    """A task's metric at the scores 0 and 1."""

    random: float
    best_known: float

    def scores(self, values: list[float]) -> np.ndarray:
        return (np.array(values) - self.random) / (self.best_known - self.random)


class Entry(NamedTuple):
    """An agent's results, and what made them."""

    values: Values
    mocrb: str
    code: str

    @classmethod
    def of_this_code(cls, values: Values) -> Entry:
        return cls(values, mocrb.__version__, code_digest())


def read_stored(suite: Suite) -> tuple[dict[str, Scale], dict[str, Entry]]:
    """By task, and by agent."""
    stored = read_json(suite.stored, "suite")
    scales = {task: Scale(**each) for task, each in stored["scales"].items()}
    return scales, {agent: Entry(**each) for agent, each in stored["agents"].items()}


def store(suite: Suite, played: Played) -> None:
    """Add or replace these agents' results. The first call sets the scales, which then stay, as cited scores must."""
    scales, entries = read_stored(suite) if suite.stored.exists() else (_scales(suite, played), {})
    entries |= {agent: Entry.of_this_code(values) for agent, values in played.agents.items()}
    content: dict[str, Any] = {"suite_version": suite.version}
    content["scales"] = {task: each._asdict() for task, each in scales.items()}
    write_json(suite.stored, "suite", content | {"agents": {agent: e._asdict() for agent, e in entries.items()}})


def _scales(suite: Suite, played: Played) -> dict[str, Scale]:
    results = played.agents | played.oracles
    return {
        task.name: Scale(*(float(np.mean(results[each][task.name])) for each in ("random", task.best_known)))
        for task in suite.tasks
    }
