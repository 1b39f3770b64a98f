"""What reports need of a sweep's runs. The records themselves would not fit in memory."""

from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np

from mocrb.envs import World
from mocrb.runner.measures import WINDOW, Tally, metrics, regret_curve
from mocrb.runner.people import People
from mocrb.runner.provenance import Description
from mocrb.runner.record import Record
from mocrb.runner.sweep.grid import Setting
from mocrb.runner.sweep.references import REFERENCES


@dataclass(frozen=True)
class Result:
    settings: dict[str, Any]  # of the agent, after any tuning
    metrics: dict[str, float]
    points: np.ndarray
    curves: dict[str, np.ndarray]  # at `points`
    trade_offs: np.ndarray  # (I, I) the mean rewards shown, in the second half, to users who care most about the row's
    people: People | None = None  # where the world replays a panel
    episodes: np.ndarray = field(
        default_factory=lambda: np.empty((0, 1))
    )  # (n, 1 + D) each one's length and vector return

    @classmethod
    def of(cls, record: Record, settings: dict[str, Any], world: World | None = None) -> Self:
        points = record.points
        totals = np.array([record.clicks.mean(axis=1).cumsum()[points - 1], points])
        lately = totals - np.pad(totals, ((0, 0), (WINDOW, 0)))[:, :-WINDOW]
        curves = {"ctr": totals[0] / points, "regret": regret_curve(record)[points - 1]}
        curves |= {"window_ctr": lately[0] / lately[1], "cosine": record.cosines}
        people = People.of(record, world.problem.n_users) if world and world.replays_people else None
        if people:  # whose CTR and regret say nothing
            curves = {"p_at_1": record.clicks[:, 0].cumsum()[points - 1] / points}
        curves = _episode_curves(record) if record.returns else curves
        return cls(
            settings, metrics(record), points, curves, _trade_offs(record), people, np.column_stack(record.episodes())
        )


Runs = dict[int, Result]  # of one agent, by seed


@dataclass(eq=False)
class Sweep:
    """All that one setting's folder holds, with the agents and seeds of earlier commands."""

    setting: Setting
    folder: Path
    description: Description
    results: dict[str, Runs] = field(default_factory=dict)  # by label
    failures: list[str] = field(default_factory=list)
    earlier_failures: list[str] = field(default_factory=list)  # of runs that were not asked for this time

    @property
    def agents(self) -> dict[str, Runs]:
        """Without the best lists."""
        return {label: runs for label, runs in self.results.items() if label not in REFERENCES}

    def label(self, key: str) -> str:
        return self.description["labels"].get(key, key)


def _episode_curves(record: Record) -> dict[str, np.ndarray]:
    tally, names = Tally(), ("episode_return", "episode_length")
    so_far, lately = zip(*(tally.add(record, *each) for each in pairwise([0, *record.points.tolist()])), strict=True)
    curves = {"episode_return": np.array([each["episode_return"] for each in so_far])}
    return curves | {f"window_{name}": np.array([each[name] for each in lately]) for name in names}


def _trade_offs(record: Record) -> np.ndarray:
    late = slice(record.length // 2, None)
    cares = record.priorities[late] == np.arange(len(record.objectives))[:, None]
    counts = cares @ record.revealed[late].sum(axis=1)
    return cares @ record.aspect_rewards[late] / np.where(counts, counts, np.nan)[:, None]
