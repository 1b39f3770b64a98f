"""A sweep in TensorBoard at a glance: a run for each agent, with its mean over the seeds so far and each seed.

The seeds' own logs are not among these runs. Past 40 runs TensorBoard draws no intervals, and past 500 nothing.
"""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb.runner.intervals import margin
from mocrb.runner.run_folder import file_name
from mocrb.runner.sweep.job import Live
from mocrb.runner.sweep.references import REFERENCES
from mocrb.runner.sweep.result import Sweep
from mocrb.runner.tensorboard_log import GLANCE, EventFile, at_a_glance
from mocrb.storage import read_json, write_json
from mocrb.text import printable

OVERVIEW_FOLDER, _RUNNING_FOLDER, _SHOWN_FILE = "tensorboard", "running", "shown.json"


class Overview:
    """All of it follows from the records, so what is out of date is written over or removed."""

    def __init__(self, out: Path, sweeps: Sequence[Sweep]) -> None:
        self.folder = out.absolute() / OVERVIEW_FOLDER
        self.names = _folder_names([label for each in sweeps for label in each.results if label not in REFERENCES])
        self.files: dict[str, EventFile] = {}
        shutil.rmtree(self.folder / _RUNNING_FOLDER, ignore_errors=True)  # of a sweep that was killed
        shown = read_json(path, "overview") if (path := self.folder / _SHOWN_FILE).exists() else {}
        self.layout = [self.names, [each.setting.name for each in sweeps]]
        self.seeds: dict[str, list[int]] = shown.get("seeds", {})  # in each mean that is on disk
        if shown.get("layout") != self.layout:
            for old in list(self.folder.glob("*/events.out.tfevents.*.mocrb")):
                old.unlink()
            path.unlink(missing_ok=True)
            self.seeds.clear()
            bands = _bands(sweeps)
            for label in self.names:  # all at once: TensorBoard hands out its colours in the order of arrival
                self._file(label).write(summary=bands)
                self._file(label).flush()
        for each in sweeps:
            for label in each.results:
                self.show(each, label)

    def show(self, sweep: Sweep, label: str) -> None:
        """Bring an agent's curves in one setting up to date."""
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        runs, seeds = sweep.results[label], self.seeds
        if label in REFERENCES or not runs or seeds.get(key := f"{label}/{sweep.setting.name}") == sorted(runs):
            return
        curves, first = dict[str, np.ndarray](), runs[min(runs)]
        for name in first.curves:
            values = np.array([run.curves[name] for run in runs.values()])
            mean, half = values.mean(axis=0), np.nan_to_num(margin(values))
            if name in at_a_glance(sweep.description):
                curves |= dict(zip(_band(sweep, name), (mean, mean - half, mean + half), strict=True))
                new = (seed for seed in runs if seed not in seeds.get(key, ()))
                curves |= {_tag(f"seed {seed}", sweep, name): runs[seed].curves[name] for seed in new}
            else:
                curves[_tag("details", sweep, name)] = mean
        if key not in seeds:
            self._file(label).write_text(_tag("data", sweep, ""), sweep.description)
            # In one column, so that those of CTR and regret stay on the screen.
            chosen = ", ".join(
                f"{n}={x:.3g}" if isinstance(x, float) else f"{n}={x}" for n, x in first.settings.items()
            )
            hparams = {"agent": printable(label)} | ({} if sweep.setting.name else {"settings": printable(chosen)})
            self._file(label).write(summary=hparams_pb(hparams, trial_id=printable(label)))
        self._file(label).write_curves(first.points, curves)
        seeds[key] = sorted(runs)

    def live(self, sweep: Sweep, label: str, seed: int) -> Live | None:
        """Where a long run shows itself until it joins the mean."""
        if label in REFERENCES:
            return None
        place = f"{self.names[label]}, seed {seed}", *[sweep.folder.name] * bool(sweep.setting.name)
        tags = {name: _tag(GLANCE, sweep, name) for name in at_a_glance(sweep.description)}
        return Live(self.folder / _RUNNING_FOLDER / ", ".join(place), tags)

    def close(self) -> None:
        shutil.rmtree(self.folder / _RUNNING_FOLDER, ignore_errors=True)
        for each in self.files.values():
            each.close()
        write_json(self.folder / _SHOWN_FILE, "overview", {"layout": self.layout, "seeds": self.seeds})

    def _file(self, label: str) -> EventFile:
        if label not in self.files:
            self.files[label] = EventFile(self.folder / self.names[label], rewrites=True)
        return self.files[label]


class _Band(NamedTuple):
    value: str
    lower: str
    upper: str


def _tag(group: str, sweep: Sweep, name: str) -> str:
    if nature := sweep.setting.setup.nature:
        group = f"{group} ({nature})"
    return printable("/".join(filter(None, [group, sweep.setting.name, name])))


def _band(sweep: Sweep, name: str) -> _Band:
    return _Band(_tag(GLANCE, sweep, name), *(_tag("interval", sweep, f"{name}, {end}") for end in ("low", "high")))


def _folder_names(labels: Sequence[str]) -> dict[str, str]:
    """TensorBoard calls a run by its folder, so these keep as much of each label as file systems allow."""
    names: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        name = re.sub(r'[\\/:*?"<>|]', "-", printable(label))[-40:].strip(". ")
        taken = {"", _RUNNING_FOLDER, _SHOWN_FILE, *(each.casefold() for each in names.values())}
        names[label] = file_name(f" {label}") if name.casefold() in taken else name
    return names


def _bands(sweeps: Sequence[Sweep]) -> Any:
    """For the Custom Scalars tab, the only one that can draw an interval. Its own writer would need TensorFlow."""
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.plugins.custom_scalar import layout_pb2, metadata
    from tensorboard.util.tensor_util import make_tensor_proto

    layout = layout_pb2.Layout()
    for sweep in sweeps:
        title = ": ".join(filter(None, [sweep.description["data"], sweep.setting.name]))
        category = layout.category.add(title=printable(title))
        for name in at_a_glance(sweep.description) if sweep.setting.setup.has_truth else ["ctr"]:
            category.chart.add(title=f"{name}, with its 95% interval over seeds").margin.series.add(
                **_band(sweep, name)._asdict()
            )
    tensor, about = make_tensor_proto(layout.SerializeToString()), metadata.create_summary_metadata()
    return Summary(value=[Summary.Value(tag=metadata.CONFIG_SUMMARY_TAG, tensor=tensor, metadata=about)])
