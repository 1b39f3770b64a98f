"""A run's TensorBoard log, which follows from its record.

A resumed run adds a file and leaves the old ones, since an open TensorBoard waits for ever on a file that is gone.
"""

import math
import re
import textwrap
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np

from mocrb.runner.measures import Tally
from mocrb.runner.record import Record
from mocrb.runner.tags import meaning, tagged
from mocrb.text import printable

GLANCE = "agents"  # TensorBoard opens the alphabetically first groups of tags, so this one is seen first


def at_a_glance(description: Mapping[str, Any]) -> tuple[str, ...]:
    """The metrics to show first. Regret counts clicks, so it goes with CTR."""
    return ("ctr", "regret") if description["headline"] == "ctr" else (description["headline"],)


def run_name(label: str) -> str:
    """TensorBoard calls a run by its folder, so this keeps as much of a label as file systems allow."""
    return re.sub(r'[\\/:*?"<>|]', "-", printable(label))[-40:].strip(". ")


def data_summary(description: Mapping[str, Any]) -> list[str]:
    return description["summary"] or [description["data"]]


def assignments(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def _with_checksum(data: bytes) -> bytes:
    """As in a TFRecord. TensorBoard's own writer computes it in Python, which is much of a short run's time."""
    crc = google_crc32c.value(data)
    return data + (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")


class EventFile:
    def __init__(self, folder: Path, rewrites: bool = False) -> None:
        """In a file that `rewrites`, a tag's points take the place of its earlier ones from their step on."""
        from tensorboard.compat.proto.event_pb2 import Event

        folder.mkdir(parents=True, exist_ok=True)
        self.event, self.described = Event, set[str]()
        self.file = (folder / f"events.out.tfevents.{time.time_ns()}.mocrb").open("xb")
        self.write(file_version="brain.Event:1" if rewrites else "brain.Event:2")

    def write(self, **fields: Any) -> None:
        event = self.event(**{"wall_time": time.time()} | fields).SerializeToString()
        self.file.write(_with_checksum(len(event).to_bytes(8, "little")) + _with_checksum(event))

    def summary(self, values: Mapping[str, float], about: Mapping[str, str] | None = None) -> Any:
        """A tag's description from `about` goes with its first point."""
        summary = self.event().summary
        for tag, value in values.items():
            if not math.isnan(value):
                added = summary.value.add(tag=tag, simple_value=value)
                if about and tag not in self.described:
                    self.described.add(tag)
                    added.metadata.summary_description = about[tag]
                    # Without these two, TensorBoard's fast loader drops the description.
                    added.metadata.plugin_data.plugin_name, added.metadata.data_class = "scalars", "DATA_CLASS_SCALAR"
        return summary

    def write_text(self, tag: str, lines: Iterable[str]) -> None:
        """Indented, it is a code block: ids and column names are not read as Markdown."""
        from tensorboard.plugins.text.summary_v2 import text_pb

        self.write(summary=text_pb(tag, textwrap.indent("\n".join(map(printable, lines)), "    ")))

    def write_image(self, tag: str, png: bytes, step: int, about: str) -> None:
        from tensorboard.plugins.image.metadata import create_summary_metadata
        from tensorboard.util.tensor_util import make_tensor_proto

        size = (str(int.from_bytes(png[start : start + 4])).encode() for start in (16, 20))  # in its header
        value = {"tag": tag, "tensor": make_tensor_proto([*size, png]), "metadata": create_summary_metadata("", about)}
        self.write(step=step, summary={"value": [value]})
        self.flush()

    def write_curves(self, points: np.ndarray, curves: Mapping[str, np.ndarray], about: Mapping[str, str]) -> None:
        self.write(step=int(points[-1]) + 1, summary={})  # so that the first point is a step back
        for number, point in enumerate(points.tolist()):
            self.write(step=point, summary=self.summary({tag: each[number] for tag, each in curves.items()}, about))
        self.flush()

    def flush(self) -> None:
        self.file.flush()

    def close(self) -> None:
        self.file.close()


class TensorBoardLog(EventFile):
    def __init__(self, folder: Path, description: Mapping[str, Any], hparams: Any, glance: Mapping[str, str]) -> None:
        """`hparams` is the run's row in the HParams tab. `glance` has the tags of its first charts, by metric."""
        self.on_disk = _points_in(sorted(folder.glob("events.out.tfevents.*")))  # they may run ahead of the checkpoint
        super().__init__(folder)
        self.tally, self.last_point, self.glance = Tally(), 0, glance
        if not self.on_disk:
            run = {name: description[name] for name in ("agent", "seed", "trials")}
            env = {"env": description["env"]} | description["env_options"] | {"delay": description.get("delay", 0)}
            self.write(summary=hparams)
            self.write_text("settings", map(assignments, [run | description["settings"], env]))
            self.write_text("data", data_summary(description))

    def catch_up(self, record: Record) -> None:
        """Write the points that the record has reached since the last call."""
        points = record.points
        for number in range(*points.searchsorted([self.last_point, record.length], side="right")):
            point = int(points[number])
            cumulative, window = self.tally.add(record, self.last_point, point)
            values = tagged(cumulative | {"cosine": record.cosines[number]}, window)
            about = {tag: meaning(tag) for tag in values.keys() - self.described}
            for metric, tag in self.glance.items():
                values[tag], about[tag] = cumulative.get(metric, math.nan), meaning(metric)
            summary = self.summary(values, about)
            if self.on_disk.get(point) != summary:
                if self.on_disk and point <= max(self.on_disk):
                    self._withdraw(point)
                self.write(step=point, summary=summary)
            self.last_point = point
        self.flush()

    def _withdraw(self, point: int) -> None:
        """The points on disk differ from here on. TensorBoard drops them at a restart event, unless it is the first."""
        for _ in range(2):
            self.write(step=point, session_log={"status": "START"})
        self.on_disk = {}


def _points_in(files: list[Path]) -> dict[int, Any]:
    """The summaries that TensorBoard shows, by step."""
    points: dict[int, Any] = {}
    for path in files:
        from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

        for event in LegacyEventFileLoader(str(path)).Load():
            if event.HasField("session_log"):
                points = {step: each for step, each in points.items() if step < event.step}
            elif event.step:
                points[event.step] = event.summary
    return points
