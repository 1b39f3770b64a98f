"""A sweep in TensorBoard at a glance: a leaderboard, and a run for each agent with its mean over the seeds so far.

The seeds' own logs are not among these runs. Past 40 runs TensorBoard draws no intervals, and past 500 nothing.
"""

import shutil
from collections.abc import Mapping, Sequence
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np

from mocrb.runner import hparams
from mocrb.runner.intervals import margin
from mocrb.runner.run_folder import file_name
from mocrb.runner.sweep.agent_spec import AgentSpec
from mocrb.runner.sweep.charts import Charts
from mocrb.runner.sweep.job import Live
from mocrb.runner.sweep.references import REFERENCES
from mocrb.runner.sweep.result import Sweep
from mocrb.runner.tags import meaning
from mocrb.runner.tensorboard_log import EventFile, assignments, at_a_glance, data_summary, run_name
from mocrb.storage import read_json, write_json

OVERVIEW_FOLDER, _RUNNING_FOLDER, _BOARD_FOLDER, _SHOWN_FILE = "tensorboard", "running", "leaderboard", "shown.json"
SETTINGS_ON_A_PAGE = 8  # of the leaderboard


class Overview:
    """All of it follows from the records, so what is out of date is written over or removed."""

    def __init__(self, out: Path, sweeps: Sequence[Sweep]) -> None:
        self.folder, self.sweeps, self.charts = out.absolute() / OVERVIEW_FOLDER, sweeps, Charts(sweeps)
        self.names = _folder_names([label for each in sweeps for label in each.agents])
        self.pages = list(batched(sweeps, SETTINGS_ON_A_PAGE, strict=False))
        self.files: dict[str, EventFile] = {}
        shutil.rmtree(self.folder / _RUNNING_FOLDER, ignore_errors=True)  # of a sweep that was killed
        shown = read_json(path, "overview") if (path := self.folder / _SHOWN_FILE).exists() else {}
        self.layout = [self.names, list(self.charts.headlines)]
        is_new = shown.get("layout") != self.layout
        self.seeds: dict[str, list[int]] = {} if is_new else shown["seeds"]  # in each mean that is on disk
        self.has_settings = not is_new and shown["has_settings"]
        if is_new:
            for old in list(self.folder.glob("*/events.out.tfevents.*.mocrb")):
                old.unlink()
            path.unlink(missing_ok=True)
            for name in self.names.values():  # all at once: TensorBoard hands out its colours in the order of arrival
                self._file(name).flush()
        for page in self.pages:
            changes = [self._write_curves(each, label) for each in page for label in each.agents]
            if is_new or any(changes):
                self._write_leaderboard(page)
        if is_new:  # after the leaderboard: TensorBoard opens on the first tab that has data, and stays there
            board = self._file(_BOARD_FOLDER)
            board.write(summary=self.charts.layout())
            for each in sweeps:
                board.write_text(self.charts.tag(each, "data", "data"), data_summary(each.description))
            board.flush()

    def show_settings(self, chosen: Sequence[tuple[Sweep, AgentSpec]]) -> None:
        """Once tuning is over: TensorBoard keeps a run's first hyperparameters for good."""
        if self.has_settings:
            return
        planned = {(each, each.label(spec.key)): spec.all_settings for each, spec in chosen}
        rows = {}
        for label, name in self.names.items():
            known = {e: runs[min(runs)].settings for e in self.sweeps if (runs := e.results.get(label))}
            known |= {each: planned[each, label] for each in self.sweeps if (each, label) in planned}
            lines = [": ".join(filter(None, [e.setting.name, assignments(own)])) for e, own in known.items() if own]
            self._file(name).write_text("settings", lines or ["none"])
            changed = {setting for each, own in known.items() for setting in each.chosen(label, own)}
            rows[label] = hparams.foremost(_merged(list(known.values())), changed)
        if len({setting for row in rows.values() for setting in row}) > hparams.SETTINGS_SHOWN:
            rows = {label: hparams.numbered(row) for label, row in rows.items()}
        if not any(rows.values()):  # a table without a column is not shown
            rows = {label: {"agent": label} for label in rows}
        for label, row in rows.items():
            self._file(self.names[label]).write(summary=hparams.row(label, row))
        cells = {name: [e[name] for e in rows.values() if name in e] for row in rows.values() for name in row}
        self._file(_BOARD_FOLDER).write(summary=hparams.columns(cells, self.charts.headlines))
        for each in self.files.values():
            each.flush()
        self.has_settings = True

    def show(self, sweep: Sweep, label: str) -> None:
        """Bring an agent in one setting up to date."""
        if label not in REFERENCES and self._write_curves(sweep, label):
            self._write_leaderboard(next(page for page in self.pages if sweep in page))

    def live(self, sweep: Sweep, label: str, seed: int) -> Live | None:
        """Where a long run shows itself until it joins the mean."""
        if label in REFERENCES:
            return None
        place = f"{self.names[label]}, seed {seed}", *[sweep.folder.name] * bool(sweep.setting.name)
        tags = {name: self.charts.tag(sweep, name) for name in at_a_glance(sweep.description)}
        return Live(self.folder / _RUNNING_FOLDER / ", ".join(place), tags)

    def close(self) -> None:
        shutil.rmtree(self.folder / _RUNNING_FOLDER, ignore_errors=True)
        for each in self.files.values():
            each.close()
        shown = {"layout": self.layout, "seeds": self.seeds, "has_settings": self.has_settings}
        write_json(self.folder / _SHOWN_FILE, "overview", shown)

    def _write_curves(self, sweep: Sweep, label: str) -> bool:
        """Returns whether they had changed."""
        runs, key = sweep.results[label], f"{label}/{sweep.setting.name}"
        if not runs or self.seeds.get(key) == sorted(runs):
            return False
        curves, about, first = dict[str, np.ndarray](), dict[str, str](), runs[min(runs)]

        def add(tag: str, values: np.ndarray, what: str) -> None:
            curves[tag], about[tag] = values, f"{meaning(name)} {what}"

        for name in first.curves:
            values = np.array([run.curves[name] for run in runs.values()])
            mean, half, band = values.mean(axis=0), np.nan_to_num(margin(values)), self.charts.band(sweep, name)
            add(band.value, mean, "The mean over the finished seeds.")
            if name in at_a_glance(sweep.description):
                add(band.lower, mean - half, "The low end of the 95% interval over seeds.")
                add(band.upper, mean + half, "The high end of the 95% interval over seeds.")
                for seed in (seed for seed in runs if seed not in self.seeds.get(key, ())):
                    add(self.charts.tag(sweep, name, f"seed {seed}"), runs[seed].curves[name], "One seed.")
        self._file(self.names[label]).write_curves(first.points, curves, about)
        self.seeds[key] = sorted(runs)
        return True

    def _write_leaderboard(self, page: tuple[Sweep, ...]) -> None:
        from mocrb.runner.report import leaderboard

        tag = self.charts.leaderboard(str(self.pages.index(page) + 1) * (len(self.pages) > 1))
        png = leaderboard.draw(page, [self.charts.names[each] for each in page])
        finished = sum(len(runs) for each in self.sweeps for runs in each.agents.values())
        about = "The agents with the highest means in each setting, with 95% intervals. A step is a finished run."
        self._file(_BOARD_FOLDER).write_image(tag, png, finished, about)

    def _file(self, name: str) -> EventFile:
        if name not in self.files:
            self.files[name] = EventFile(self.folder / name, rewrites=name != _BOARD_FOLDER)
        return self.files[name]


def _merged(settings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """An agent's settings over a grid. One that tuning set differently in each shows as its range."""
    merged = {}
    for name in settings[0] if settings else ():
        values = [each[name] for each in settings if name in each]
        if all(each == values[0] for each in values):
            merged[name] = values[0]
        else:
            merged[name] = f"{hparams.brief(min(values), 2)}..{hparams.brief(max(values), 2)}"
    return merged


def _folder_names(labels: Sequence[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        taken = {"", _RUNNING_FOLDER, _BOARD_FOLDER, _SHOWN_FILE, *(each.casefold() for each in names.values())}
        names[label] = file_name(f" {label}") if run_name(label).casefold() in taken else run_name(label)
    return names
