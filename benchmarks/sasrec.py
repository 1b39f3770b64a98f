"""RecTools' SASRec in a backtest. Its half-life and its epochs are chosen on a window before the first cutoff.

It reads each user's ratings in their order, and learns to predict the liked ones. SASRec has no clock, so the dates
reach it as the weights of its loss, which decay with age. Visitors whom it cannot rank get recent likes.
"""

import hashlib
import itertools
import json
import math
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mocrb.agents.live.backtest import CUTOFFS, WIDTH, Backtest, Window
from mocrb.agents.live.held_out import NO_ITEM, K

MODEL = {"n_blocks": 2, "n_heads": 2, "n_factors": 64, "dropout_rate": 0.2, "lr": 0.001}
HALF_LIVES = (math.inf, 0.15, 0.02, 0.005)
PATIENCE, MAX_EPOCHS = 8, 100
PATIENCE_BATCHES = 300  # at least, because an epoch of a few hundred users teaches little
MAX_SESSION_LENGTH = 200


class NotTrainedError(Exception):
    """A run is not in the folder, and there is no interpreter to train it."""


class Curve(NamedTuple):
    """A row for each epoch."""

    ndcg: np.ndarray  # (epochs, visitors)
    seconds: np.ndarray  # (epochs,) of CPU time in training, up to that epoch's end

    @property
    def best_epoch(self) -> int:
        """From 0."""
        return int(self.ndcg.mean(axis=1).argmax())


@dataclass(frozen=True)
class SASRec:
    """Trains it in another process.

    :param python: an interpreter that has RecTools, or None to use `folder` alone.
    :param folder: keeps each run's lists and seconds, so that it is trained once.
    """

    python: str | None
    folder: Path

    def validate(self, backtest: Backtest) -> tuple[Window, dict[float, Curve]]:
        """The window just before the first cutoff, and a curve on it for each half-life, with early stopping."""
        [window] = Backtest.of(backtest.windows[0].table, [CUTOFFS[0] - WIDTH]).windows
        return window, {half_life: self._curve(window, half_life) for half_life in HALF_LIVES}

    def test(self, backtest: Backtest, half_life: float, epochs: int) -> Curve:
        """Trained from scratch for each window. The visitors are pooled, and the seconds summed."""
        ndcg, seconds = zip(*(self._curve(window, half_life, epochs) for window in backtest.windows), strict=True)
        return Curve(np.hstack(ndcg), np.sum(seconds, axis=0))

    def seconds(self, window: Window, half_life: float, epochs: int) -> float:
        """Of CPU time in training alone, measured now."""
        with closing(self._train(window, half_life, _model_for(window))) as training:
            return next(itertools.islice(training, epochs - 1, None))["seconds"]

    def _curve(self, window: Window, half_life: float, epochs: int | None = None) -> Curve:
        """Without `epochs`, it stops early, once the NDCG on the window has stalled."""
        known, settings = window.known, {"half_life": half_life, "epochs": epochs, "model": _model_for(window)}
        patience = max(PATIENCE, PATIENCE_BATCHES * settings["model"]["batch_size"] // len(known.user_ids))
        visitors = sorted(window.table.user_ids[user] for user in window.users)
        key = json.dumps([settings, patience, len(known), known.click_threshold, sorted(known.item_ids), visitors])
        path = self.folder / f"{hashlib.sha256(key.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            run = []
            with closing(self._train(window, half_life, settings["model"])) as training:
                for epoch in training:
                    run.append(epoch | {"ndcg": window.ndcg(_lists(window, epoch["lists"])).tolist()})
                    stalled = len(run) > np.argmax([np.mean(each["ndcg"]) for each in run]) + patience
                    if len(run) == (epochs or MAX_EPOCHS) or (stalled and not epochs):
                        break
            self.folder.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps({"table": known.name, "ratings": len(known), **settings, "run": run}))
        run = json.loads(path.read_text())["run"]
        ndcg = [window.ndcg(_lists(window, epoch["lists"])) for epoch in run]
        return Curve(np.array(ndcg), np.array([epoch["seconds"] for epoch in run]))

    def _train(self, window: Window, half_life: float, model: dict[str, Any]) -> Iterator[dict[str, Any]]:
        """After each epoch, the `seconds` so far and the `lists` by the visitors' ids."""
        if self.python is None:
            raise NotTrainedError
        known = window.known
        weights = window.decay(half_life) * (known.overall > known.click_threshold)
        interactions = {
            "user_id": [known.user_ids[user] for user in known.users],
            "item_id": [known.item_ids[item] for item in known.items],
            "datetime": known.dates.tolist(),
            "weight": (weights / weights.mean()).tolist(),
        }
        visitors = [window.table.user_ids[user] for user in window.users[~window.strangers]]
        with tempfile.TemporaryDirectory() as folder:
            task = Path(folder, "task.json")
            task.write_text(json.dumps({"interactions": interactions, "visitors": visitors, "k": K, "model": model}))
            command = [self.python, Path(__file__).with_name("sasrec_training.py"), task]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                try:
                    yield from map(json.loads, process.stdout)
                finally:
                    process.kill()
        raise RuntimeError("SASRec's training failed, with the error above")


def _model_for(window: Window) -> dict[str, Any]:
    """Sessions hold all the ratings of 95% of the users, if they can. With few users, batches are smaller."""
    counts = np.bincount(window.known.users)
    length = int(np.clip(np.percentile(counts, 95), 2, MAX_SESSION_LENGTH))
    return MODEL | {"session_max_len": length, "batch_size": 128 if len(counts) > 2000 else 32}


def _lists(window: Window, by_user: dict[str, list[str]]) -> np.ndarray:
    table, lists = window.table, window.recent_lists()
    numbers = {name: item for item, name in enumerate(table.item_ids)}
    for row, user in zip(lists, window.users, strict=True):
        if names := by_user.get(table.user_ids[user]):
            row[:] = [numbers[name] for name in names] + [NO_ITEM] * (K - len(names))
    return lists
