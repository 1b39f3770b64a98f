"""A run's TensorBoard log, which follows from its record.

A resumed run adds a file and leaves the old ones, since an open TensorBoard waits for ever on a file that is gone.
"""

import math
import textwrap
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mocrb.runner.measures import Tally, tagged
from mocrb.runner.record import Record
from mocrb.text import printable

GLANCE = "agents"  # TensorBoard opens the alphabetically first groups of tags, so this one is seen first


def at_a_glance(description: Mapping[str, Any]) -> tuple[str, ...]:
    """The metrics to show first. Regret counts clicks, so it goes with CTR."""
    return ("ctr", "regret") if description["headline"] == "ctr" else (description["headline"],)


class EventFile:
    def __init__(self, folder: Path, rewrites: bool = False) -> None:
        """In a file that `rewrites`, a tag's points take the place of its earlier ones from their step on."""
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        folder.mkdir(parents=True, exist_ok=True)
        self.event = Event
        self.writer = RecordWriter((folder / f"events.out.tfevents.{time.time_ns()}.mocrb").open("xb"))
        self.write(file_version="brain.Event:1" if rewrites else "brain.Event:2")

    def write(self, **fields: Any) -> None:
        self.writer.write(self.event(**{"wall_time": time.time()} | fields).SerializeToString())

    def summary(self, values: Mapping[str, float]) -> Any:
        summary = self.event().summary
        for tag, value in values.items():
            if not math.isnan(value):
                summary.value.add(tag=tag, simple_value=value)
        return summary

    def write_text(self, tag: str, description: Mapping[str, Any]) -> None:
        """The data's summary. Indented, it is a code block: ids and column names are not read as Markdown."""
        from tensorboard.plugins.text.summary_v2 import text_pb

        lines = map(printable, description["summary"] or [description["data"]])
        self.write(summary=text_pb(tag, textwrap.indent("\n".join(lines), "    ")))

    def write_curves(self, points: np.ndarray, curves: Mapping[str, np.ndarray]) -> None:
        self.write(step=int(points[-1]) + 1, summary={})  # so that the first point is a step back
        for number, point in enumerate(points.tolist()):
            self.write(step=point, summary=self.summary({tag: each[number] for tag, each in curves.items()}))
        self.flush()

    def flush(self) -> None:
        self.writer.flush()

    def close(self) -> None:
        self.writer.close()


class TensorBoardLog(EventFile):
    def __init__(self, folder: Path, description: Mapping[str, Any], alone: bool = False) -> None:
        """A run that is `alone` has no sweep to show its CTR and regret at a glance, and does so itself."""
        self.on_disk = _points_in(sorted(folder.glob("events.out.tfevents.*")))  # they may run ahead of the checkpoint
        super().__init__(folder)
        self.tally, self.last_point, self.glance = Tally(), 0, at_a_glance(description) * alone
        if not self.on_disk:
            self._write_settings(folder, description)

    def catch_up(self, record: Record) -> None:
        """Write the points that the record has reached since the last call."""
        points = record.points
        for number in range(*points.searchsorted([self.last_point, record.length], side="right")):
            point = int(points[number])
            cumulative, window = self.tally.add(record, self.last_point, point)
            values = tagged(cumulative | {"cosine": record.cosines[number]}, window)
            summary = self.summary(values | {f"{GLANCE}/{name}": cumulative[name] for name in self.glance})
            if self.on_disk.get(point) != summary:
                if self.on_disk and point <= max(self.on_disk):
                    self._withdraw(point)
                self.write(step=point, summary=summary)
            self.last_point = point
        self.flush()

    def _write_settings(self, folder: Path, description: Mapping[str, Any]) -> None:
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        settings = description["env_options"] | description["settings"] | {"delay": description.get("delay", 0)}
        settings |= {name: description[name] for name in ("agent", "seed", "trials", "env", "data")}
        hparams = {name: each if isinstance(each, int | float) else printable(each) for name, each in settings.items()}
        trial_id = printable(Path(*folder.resolve().parts[-4:]))
        self.write(summary=hparams_pb(hparams, trial_id=trial_id))
        self.write_text("data", description)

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
