"""A journal's experiment, for a log's report."""

import math
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import pandas as pd

from mocrb.agents.live.experiment import Effect, ExperimentResult
from mocrb.runner.intervals import span
from mocrb.runner.report.tables import Table
from mocrb.runner.tensorboard_log import EventFile
from mocrb.text import printable


def verdict(result: ExperimentResult) -> str:
    winner = {"challenger": "the challenger wins", "current": "the current ranker wins", None: "undecided"}
    state = "running" if result.is_running else "ended"
    return f"experiment, {state}: {winner[result.winner]} after {result.pages:,} pages"


def table(result: ExperimentResult) -> Table:
    rows = [["measure", "advantage", "95% interval", "clicks or reviews"]]
    for number, (name, (size, low, high, n)) in enumerate(_effects(result).items()):
        digits, kind = (3, "f") if number else (1, "%")
        cells = ["", ""] if math.isnan(size) else [f"{size:+.{digits}{kind}}", span(low, high, digits, "+", kind)]
        rows.append([name, *cells, f"{n:,}"])
    return Table(rows, "The challenger against the current ranker")


def as_frame(results: Sequence[ExperimentResult]) -> pd.DataFrame:
    rows = [(each.pages, name, *effect) for each in results for name, effect in _effects(each).items()]
    return pd.DataFrame(rows, columns=["pages", "measure", *Effect._fields])


def write_curves(folder: Path, results: Sequence[ExperimentResult]) -> None:
    """A step is a page. The estimate and each end of its interval are a run, so that one chart has all three."""
    about = "The challenger's advantage, between the ends of its 95% interval. A step is a page."
    for part in ("size", "low", "high"):
        with closing(EventFile(folder / part)) as file:
            for result in results:
                values = {
                    printable(f"experiment/{name}"): getattr(each, part) for name, each in _effects(result).items()
                }
                finite = {tag: value for tag, value in values.items() if math.isfinite(value)}
                file.write(step=result.pages, summary=file.summary(finite, dict.fromkeys(finite, about)))


def _effects(result: ExperimentResult) -> dict[str, Effect]:
    return {"clicks": result.clicks} | {f"{name} rating": each for name, each in result.objectives.items()}
