"""What a log says of some policies, and of its own days: tables, figures, CSV files and TensorBoard curves."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from mocrb.agents.live.experiment import ExperimentResult
from mocrb.offline import Log
from mocrb.offline.by_day import by_day
from mocrb.offline.estimation import column
from mocrb.runner.csv_files import write_csv
from mocrb.runner.intervals import span
from mocrb.runner.report import log_experiment
from mocrb.runner.report.tables import Table, plain
from mocrb.runner.tensorboard_log import EventFile
from mocrb.storage import write_text
from mocrb.text import printable

LOG_FILE = "estimates.csv"
METHOD = (
    "IPS weighs each shown item by the policy's probability of showing it there, over the logger's. SNIPS divides by "
    "the sum of those weights. DR, the doubly robust estimate, corrects a model with them. All assume that a click "
    "depends on the user, the item and the position, and not on the rest of the page. Intervals take a user's pages "
    "together."
)


class LogReport:
    def __init__(
        self, log: Log, estimates: Mapping[str, pd.DataFrame], experiment: Sequence[ExperimentResult] = ()
    ) -> None:
        """`estimates` are by the policy's name. `experiment` is the latest one, at growing numbers of pages."""
        self.experiment = experiment
        self.log, self.estimates, self.days = log, estimates, by_day(log)
        self.answered = {name: table for name, table in estimates.items() if table["ctr"].notna().any()}
        self.measures = {"ctr": "CTR"} | {f"reward_{name}": name for name in log.objectives}
        self.notes = [line for name, table in estimates.items() for line in _notes(name, table["note"])]
        n_users = len(pd.unique(log.users[log.users >= 0]))
        self.summary = [
            f"log: {log.name}",
            f"{len(log):,} shown items on {log.n_pages:,} pages; {n_users:,} known users; "
            f"{log.clicks.sum():,} clicks, a CTR of {log.clicks.mean():.4f}",
            f"aspects: {', '.join(log.objectives) or 'none'}",
            *log.notes,
            *map(log_experiment.verdict, experiment[-1:]),
        ]
        self.tables = dict(self._tables())

    def write(self, out: Path) -> None:
        every = pd.concat(self.estimates, names=["policy"]).reset_index()
        _write_frame(out / LOG_FILE, every.assign(log=self.log.name, caveats=" ".join(self.log.notes)))
        if not self.days.empty:
            _write_frame(out / "by_day.csv", self.days.set_axis(self.days.index.astype(str)).reset_index())
            self._write_curves(out)
        if self.experiment:
            _write_frame(out / "experiment.csv", log_experiment.as_frame(self.experiment))
            log_experiment.write_curves(out / "experiment", self.experiment)
        parts = [f"# Estimates from {plain(self.log.name)}", *map(plain, self.summary[1:])]
        parts += [f"**{plain(each)}**" for each in self.notes]
        for table in self.tables.values():
            parts += [f"## {plain(table.caption)}", table.markdown()]
        write_text(out / "report.md", "\n\n".join([*parts, METHOD, *self._figures(out)]) + "\n")

    def _tables(self) -> Iterator[tuple[str, Table]]:
        if self.experiment:
            yield "experiment", log_experiment.table(self.experiment[-1])
        header = ["policy", "estimator", "CTR", "95% interval", "minus the logger's", "95% interval"]
        rows = [[*header, "effective rows", "unsupported"]]
        for policy, table in self.estimates.items():
            for estimator, row in table.iterrows() if policy in self.answered else [("", table.iloc[0])]:
                overlap = _text(row["effective_n"], ",.0f"), _text(row["unsupported"], ".1%")
                cells = _cells(row, "ctr") if policy in self.answered else ["cannot answer", "", "", ""]
                rows.append([policy, estimator, *cells, *overlap])
        yield "ctr", Table(rows, "Clicks per shown item")
        rows = [
            [policy, objective, *_cells(table.loc["dr"], f"reward_{objective}")]
            for policy, table in self.answered.items()
            for objective in self.log.objectives
            if table[f"reward_{objective}"].notna().any()
        ]
        if rows:
            yield ("rewards", Table([["policy", "objective", "reward", *header[3:]], *rows], "Mean rewards, by DR"))

    def _figures(self, out: Path) -> Iterator[str]:
        from mocrb.runner.report import log_figures
        from mocrb.runner.report.style import Style

        style = Style({}, [*self.estimates, *self.log.objectives])
        if self.experiment and self.experiment[-1].clicks.n:
            log_figures.plot_experiment(out / "experiment", style, log_experiment.as_frame(self.experiment))
            yield "![The challenger's advantage, with 95% intervals that hold at all readings](experiment.png)"
        rewards = {name: label for name, label in self.measures.items() if name != "ctr"}
        for name, measures in (("ctr", {"ctr": "CTR"}), ("rewards", rewards)):
            if name in self.tables and self.answered:
                log_figures.plot_estimates(out / name, style, self.answered, measures)
                yield f"![{self.tables[name].caption}, with 95% intervals]({name}.png)"
            if not self.days.empty and (known := {n: e for n, e in measures.items() if self.days[n].notna().any()}):
                log_figures.plot_days(out / f"{name}_by_day", style, self.days, known)
                yield f"![The log itself by day, with 95% intervals]({name}_by_day.png)"

    def _write_curves(self, out: Path) -> None:
        """A step is a day, counted from the first, and its wall time is that day."""
        tags = {"ctr": "by_day/ctr", "pages": "by_day/pages"}
        tags |= {f"reward_{name}": printable(f"by_day_reward/{name}") for name in self.log.objectives}
        about = dict.fromkeys(tags.values(), "Of the log's own pages on each day, in UTC. A step is a day.")
        with closing(EventFile(out)) as file:
            for day, row in self.days.iterrows():
                summary = file.summary({tag: row[name] for name, tag in tags.items()}, about)
                file.write(step=(day - self.days.index[0]).days, wall_time=day.timestamp(), summary=summary)


def _notes(policy: str, notes: pd.Series) -> Iterator[str]:
    """Each distinct note, with its estimators unless all have it."""
    for note, rows in notes[notes != ""].groupby(notes, sort=False):
        yield f"{policy}: {note}" if len(rows) == len(notes) else f"{policy} ({', '.join(rows.index)}): {note}"


def _cells(row: pd.Series, measure: str) -> list[str]:
    value, low, high, difference, *ends = (
        row[column(measure, part)] for part in ("", "low", "high", "difference", "difference_low", "difference_high")
    )
    return [_text(value, ".4f"), span(low, high, 4), _text(difference, "+.4f"), span(ends[0], ends[1], 4, "+")]


def _text(value: float, spec: str) -> str:
    return "" if math.isnan(value) else format(value, spec)


def _write_frame(path: Path, frame: pd.DataFrame) -> None:
    write_csv(path, [frame.columns, *frame.itertuples(index=False)])
