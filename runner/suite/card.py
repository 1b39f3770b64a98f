"""The score card: each agent's scores from 0 to 1, as a table, a figure and a CSV file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb.runner.csv_files import write_csv
from mocrb.runner.intervals import Estimate, texts
from mocrb.runner.report.tables import Table, plain
from mocrb.runner.suite.playing import Values
from mocrb.runner.suite.stored import Entry, read_stored
from mocrb.runner.suite.tasks import Suite
from mocrb.storage import write_text

MEAN = "mean"


class Row(NamedTuple):
    agent: str
    is_stored: bool
    entry: Entry
    scores: dict[str, np.ndarray]  # seed by seed: of each task that it finished, and their MEAN if it finished all

    @property
    def label(self) -> str:
        return self.agent if self.is_stored else f"{self.agent} (this run)"


class Card:
    def __init__(self, suite: Suite, played: Mapping[str, Values]) -> None:
        self.suite, (self.scales, stored) = suite, read_stored(suite)
        rows = [self._row(agent, False, Entry.of_this_code(values)) for agent, values in played.items()]
        rows += [self._row(agent, True, entry) for agent, entry in stored.items()]
        self.rows = sorted(rows, key=lambda row: -row.scores[MEAN].mean() if MEAN in row.scores else np.inf)
        self.columns = [MEAN, *(task.name for task in suite.tasks)]

    def _row(self, agent: str, is_stored: bool, entry: Entry) -> Row:
        scores = {task: self.scales[task].scores(values) for task, values in entry.values.items()}
        if len(scores) == len(self.suite.tasks):
            scores[MEAN] = np.mean(list(scores.values()), axis=0)
        return Row(agent, is_stored, entry, scores)

    def estimates(self, column: str) -> list[Estimate]:
        return [Estimate.of(row.scores.get(column, [])) for row in self.rows]

    def notes(self) -> list[str]:
        versions = sorted({row.entry.mocrb for row in self.rows if row.is_stored})
        best: dict[str, list[str]] = {}
        for task in self.suite.tasks:
            best.setdefault(task.best_known, []).append(task.name)
        ones = "; ".join(f"{policy} in {' and '.join(tasks)}" for policy, tasks in best.items())
        return [
            f"The mocrb suite, version {self.suite.version}: means over {self.suite.seeds} seeds, with 95% intervals.",
            f"A score of 0 is random, and 1 is the best known policy: {ones}.",
            f"Stored results are from mocrb {' and '.join(versions)}, with each agent's default settings.",
            f"Users are modelled in {', '.join(self.suite.modelled)}.",
        ]

    def table(self) -> Table:
        columns = ([name, *texts(self.estimates(name), 3)] for name in self.columns)
        labels = ["agent", *(row.label for row in self.rows)]
        return Table([list(row) for row in zip(labels, *columns, strict=True)], " ".join(self.notes()))

    def records(self) -> list[dict[str, Any]]:
        """One for each agent, task and seed."""
        return [
            {"agent": row.agent, "stored": row.is_stored, "task": task.name, "seed": seed, "score": float(score)}
            | {"metric": task.metric, "value": row.entry.values[task.name][seed]}
            | {"modelled": task.modelled, "suite": self.suite.version}
            | {"mocrb": row.entry.mocrb, "code": row.entry.code}
            for row in self.rows
            for task in self.suite.tasks
            for seed, score in enumerate(row.scores.get(task.name, ()))
        ]

    def write(self, folder: Path) -> None:
        from mocrb.runner.suite.figure import draw

        records, table = self.records(), self.table()
        write_csv(folder / "scores.csv", [list(records[0]), *(each.values() for each in records)])
        write_text(folder / "score-card.tex", table.latex(f"tab:mocrb-suite-{self.suite.version}"))
        draw(self, folder / "score-card")
        parts = ["# Score card", plain(table.caption), table.markdown(), "![The score card](score-card.png)"]
        write_text(folder / "score-card.md", "\n\n".join(parts) + "\n")
