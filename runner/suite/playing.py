"""The suite's runs: an ordinary sweep for each task."""

from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from mocrb.runner.comparison import SweepOptions, conduct, plan
from mocrb.runner.provenance import require_same
from mocrb.runner.report.report import Report
from mocrb.runner.run_folder import locked
from mocrb.runner.suite.tasks import Suite, Task
from mocrb.runner.sweep.references import REFERENCES
from mocrb.runner.sweep.sweep_folder import describe_sweep, short_digest
from mocrb.runner.terminal import print_lines
from mocrb.storage import read_json, write_json

MARKER = "suite.json"

Values = dict[str, list[float]]  # an agent's: each task's metric, seed by seed


class Played(NamedTuple):
    folder: Path
    agents: dict[str, Values]  # by label. An agent lacks a task in which a run of it failed
    oracles: dict[str, Values]
    failures: list[str]


def play(suite: Suite, agents: Any, how: SweepOptions) -> Played:
    """All data is loaded and every agent is checked before the first run."""
    plans = {} if agents is None else {task.name: plan(agents, task.options, progress=False) for task in suite.tasks}
    asked = [describe_sweep(each.setup, specs, 0) for specs, settings in plans.values() for each in settings]
    folder = Path(how.out or f"runs/suite-{suite.version}-{short_digest(asked)}")
    played = Played(folder, {each.label or each.key: {} for specs, _ in plans.values() for each in specs}, {}, [])
    with locked(folder, MARKER, resume=True):
        _claim(folder, suite)
        for number, task in enumerate(suite.tasks if plans else (), start=1):
            if how.progress:
                print_lines(f"Task {number} of {len(plans)}: {task.name}")
            in_its_folder = replace(how, seeds=suite.seeds, out=folder / task.name, progress=False)
            _note(played, task, conduct(*plans[task.name], in_its_folder), suite.seeds)
    return played


def _claim(folder: Path, suite: Suite) -> None:
    now = {"suite_version": suite.version}
    if (folder / MARKER).exists():
        require_same(f"the suite in {folder}", read_json(folder / MARKER, "suite folder"), now)
    write_json(folder / MARKER, "suite folder", now)


def _note(played: Played, task: Task, report: Report, n_seeds: int) -> None:
    played.failures.extend(f"{task.name}: {each}" for each in report.failures)
    for label in report.sweeps[0].results:
        runs = [each.results.get(label, {}) for each in report.sweeps]
        if all(seed in each for each in runs for seed in range(n_seeds)):
            values = [fmean(each[seed].metrics[task.metric] for each in runs) for seed in range(n_seeds)]
            if label in REFERENCES:
                played.oracles.setdefault(label, {})[task.name] = values
            elif label in played.agents:  # and not one of an earlier command in this folder
                played.agents[label][task.name] = values
