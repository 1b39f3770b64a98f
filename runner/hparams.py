"""Rows for TensorBoard's HParams tab, which has room for four short cells before the first metric."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from mocrb.text import printable

SETTINGS_SHOWN = 3
_CELL_WIDTH = 16  # letters


def foremost(settings: Mapping[str, Any], chosen: Collection[str], room: int = SETTINGS_SHOWN) -> dict[str, Any]:
    """As many as there is room for, the chosen ones first."""
    return {name: settings[name] for name in sorted(settings, key=lambda name: name not in chosen)[:room]}


def numbered(settings: Mapping[str, Any]) -> dict[str, str]:
    """For agents whose settings have different names: a column for each name would hide the metrics."""
    cells = {}
    for number, (name, value) in enumerate(settings.items(), start=1):
        text = brief(value)
        room = max(_CELL_WIDTH - len(text) - 1, 5)
        cells[f"setting {number}"] = f"{name if len(name) <= room else name[: room - 1] + '.'}={text}"
    return cells


def brief(value: Any, digits: int = 3) -> str:
    return f"{float(f'{value:.{digits}g}'):g}" if isinstance(value, float) else str(value)


def row(name: str, cells: Mapping[str, Any]) -> Any:
    """The summary that makes a run a row. Runs with one name share a row, which has their mean."""
    from tensorboard.plugins.hparams.summary_v2 import hparams_pb

    shown = {printable(key): _cell(each) for key, each in cells.items()}
    return hparams_pb(shown, trial_id=printable(name))


def columns(cells: Mapping[str, Collection[Any]], metrics: Mapping[str, str]) -> Any:
    """The summary that limits the table to these columns: each cell's values, and each tag's heading."""
    from tensorboard.plugins.hparams import summary_v2 as hp

    def domain(values: Collection[Any]) -> Any:
        if all(type(each) in (int, float) for each in values):
            return hp.RealInterval(float(min(values)), float(max(values)))
        return hp.Discrete(set(values)) if len(set(map(type, values))) == 1 else None

    shown = [hp.HParam(printable(name), domain(list(map(_cell, values)))) for name, values in cells.items()]
    return hp.hparams_config_pb(shown, [hp.Metric(tag, display_name=name) for tag, name in metrics.items()])


def _cell(value: Any) -> int | float | str:
    """TensorBoard hides a row whose text JSON would escape."""
    return value if isinstance(value, int | float) else re.sub(r'[^ -~]|["\\]', "?", str(value))
